# yaml-language-server: $schema=../schemas/scenario.json
name: smoke
description: Does each MPI start, carry messages and stop? Needs nothing but the MPI and its compiler.
matrix:
  program: [startup, latency, bandwidth]
  transport: [sm, tcp]
sizes: {max: 1MiB}
iterations: 10
timeout: 1m
