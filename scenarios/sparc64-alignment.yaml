# yaml-language-server: $schema=../schemas/scenario.json
# osu_latency under Open MPI 1.4 died of SIGBUS in its first barrier, on two SPARC nodes. The case with
# osu_latency, sparc64, 64 bits and 2 nodes is that job. The rest show whether it takes SPARC, two nodes,
# 64 bits or that program. Add `--require arch=sparc64` where there must be such a machine.
# Inventory: inventory/examples/sparc64-alignment.yaml
name: sparc64-alignment
description: Small and misaligned messages, on a processor that traps a misaligned access.
matrix:
  program: [osu_latency, latency, alignment]
  arch: [sparc64, x86_64]   # x86_64 is the control; put your own machine's in its place
  bits: [64, 32]
  nodes: [2, 1]
exclude:
  - {arch: x86_64, bits: 32}
timeout: 10m
