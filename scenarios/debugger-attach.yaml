# yaml-language-server: $schema=../schemas/scenario.json
# A debugger could not read the link map of MVAPICH's processes, on one vendor's kernel on x86-64 with
# InfiniBand. The probe does what that debugger did, to each rank on every host. Give it hosts that differ:
# the pattern then names the fact that parts those which fail from the rest, and the two transports show
# whether the driver has a share in it.
# Inventory: inventory/examples/debugger-attach.yaml
name: debugger-attach
description: Can a debugger attach to a rank, read its link map and stop it at a breakpoint?
matrix:
  program: debugger
  transport: [openib, sm]
timeout: 2m
