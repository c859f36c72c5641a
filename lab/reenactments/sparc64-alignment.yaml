# lab/five-bugs fills in @DIR@.
name: injected-sparc64-alignment
description: >-
  INJECTED: a misaligned store at the first message, on every architecture alike. NetPIPE under MPICH
  stands in for osu_latency under Open MPI, and shared memory in one sparc64 machine for two nodes.
matrix:
  program: netpipe
  mpi: mpich
  transport: sm
env:
  LD_PRELOAD: "@DIR@/faults/{{ mpi }}-{{ arch }}.so"
  FAULT: misaligned
  FAULT_SIZE: 0
  FAULT_RANK: all
sizes: {max: 8}
iterations: 2
