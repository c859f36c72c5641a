# yaml-language-server: $schema=../../schemas/scenario.json
description: A program of your own, with a bug in it.
programs:
  ring: {source: ring.c, expect: ring ok}
matrix:
  program: ring
  transport: sm
