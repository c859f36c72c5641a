# yaml-language-server: $schema=../schemas/scenario.json
name: imb
description: The Intel MPI Benchmarks, point to point and collective.
programs:
  imb-pairs: {uses: IMB-MPI1, args: [PingPong, PingPing, Sendrecv, Exchange]}
  imb-collectives: {uses: IMB-MPI1, args: [Barrier, Bcast, Scatter, Gather, Allreduce, Alltoall]}
matrix:
  program: [imb-pairs, imb-collectives]
  transport: [sm, tcp]
iterations: 100
timeout: 5m
