# lab/five-bugs fills in @DIR@.
name: injected-mx-32bit
description: >-
  INJECTED: a crash inside MPI_Init, in 32-bit programs only. Shared memory and TCP stand in for
  Myrinet MX.
programs:
  netpipe-integrity: {uses: netpipe, args: [-i]}
matrix:
  program: [netpipe, netpipe-integrity, startup]
  transport: [sm, tcp]
  bits: [32, 64]
env:
  LD_PRELOAD: "@DIR@/faults/{{ mpi }}.so"
  FAULT: segv
  FAULT_AT: init
  FAULT_RANK: 0
  FAULT_BITS: 32
sizes: {max: 16}
iterations: 2
cores: {per_signature: 1}
