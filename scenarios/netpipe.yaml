# yaml-language-server: $schema=../schemas/scenario.json
name: netpipe
description: NetPIPE's timing sweep and its integrity check, at sizes that are not powers of two.
programs:
  # NetPIPE 3 takes -i. For NetPIPE 5, write --integrity.
  netpipe-integrity: {uses: netpipe, args: [-i]}
matrix:
  program: [netpipe, netpipe-integrity]
  transport: [sm, tcp]
sizes: {max: 4MiB}
iterations: 20
timeout: 10m
