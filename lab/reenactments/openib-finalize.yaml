# lab/five-bugs fills in @DIR@.
name: injected-openib-finalize
description: >-
  INJECTED: in every third job, a rank on the third node crashes inside MPI_Finalize. TCP under MVAPICH
  stands in for InfiniBand under Open MPI, and 4 ranks for 16.
programs:
  imb: {uses: IMB-MPI1, args: [-npmin, 4, bcast, scatter, sendrecv, exchange]}
matrix:
  program: imb
  transport: tcp
  nodes: 4
  ranks: 4
env:
  LD_PRELOAD: "@DIR@/faults/{{ mpi }}.so"
  FAULT: segv
  FAULT_AT: finalize
  FAULT_RANK: 2
  FAULT_EVERY: 3
  FAULT_TALLY: /tmp/jobs-started
sizes: {min: 1KiB, max: 2KiB}
iterations: 2
repeat: 6
timeout: 1m
