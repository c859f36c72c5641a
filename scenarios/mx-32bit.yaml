# yaml-language-server: $schema=../schemas/scenario.json
# NetPIPE under Open MPI 1.2 on Myrinet MX worked as a 64-bit program, and crashed in MPI_Init as a
# 32-bit one. The cases with netpipe, mx/mtl and 2 nodes are that pair. Shared memory is the control. Add
# `--require transport=mx` on a cluster that must have it.
# Inventory: inventory/examples/mx-32bit.yaml
name: mx-32bit
description: Start-up and messages over Myrinet MX, in both word sizes.
programs:
  # NetPIPE 3's options. For NetPIPE 5, write --end and --repeats.
  netpipe-short: {uses: netpipe, args: [-u, 1024, -n, 20]}
matrix:
  program: [netpipe, netpipe-short, startup]
  transport: [mx, sm]
  bits: [32, 64]
  nodes: [2, 1]
exclude:
  - {transport: sm, nodes: 2}
  # The whole sweep is slow, and the control needs only its start.
  - {transport: sm, program: netpipe}
  - {transport: mx, program: netpipe-short}
timeout: 10m
