# yaml-language-server: $schema=../schemas/scenario.json
# IMB under Open MPI 1.3, with 16 ranks on 4 nodes over openib, now and then crashed in MPI_Finalize after
# its last result. The case with openib+sm is that job. The controls are the same without shared memory
# and over TCP, and a bare start and stop on each host. For a rarer fault, soak:
# `--only transport=openib+sm --duration 8h`.
# Inventory: inventory/examples/openib-finalize.yaml
name: openib-finalize
description: Shutting down after collectives over InfiniBand, again and again.
programs:
  imb16: {uses: IMB-MPI1, args: [-npmin, 16, bcast, scatter, sendrecv, exchange]}
matrix:
  program: [imb16, startup]
  transport: [openib+sm, openib, tcp+sm, sm]
  ranks: [16, 2]
  nodes: [4, 1]
exclude:
  - {program: imb16, ranks: 2}
  - {program: imb16, nodes: 1}
  - {program: imb16, transport: sm}
  - {program: startup, ranks: 16}
  - {program: startup, nodes: 4}
  - {program: startup, transport: [openib+sm, tcp]}
mca: {btl_openib_max_btls: 1}
repeat: 20
duration: 1h
timeout: 15m
