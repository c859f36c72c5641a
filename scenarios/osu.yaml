# yaml-language-server: $schema=../schemas/scenario.json
name: osu
description: The OSU micro-benchmarks, point to point, one-sided and collective.
matrix:
  program:
    - osu_latency
    - osu_bw
    - osu_bibw
    - osu_put_latency
    - osu_get_bw
    - osu_barrier
    - osu_bcast
    - osu_allreduce
    - osu_alltoall
  transport: [sm, tcp]
# The bandwidth tests send 64 messages in each iteration.
iterations: 10
timeout: 5m
