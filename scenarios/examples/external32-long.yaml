# yaml-language-server: $schema=../../schemas/scenario.json
# For `harness bisect`: Open MPI packed 8 bytes until 4.1.2. `lab/bisect` shows it on real releases.
description: MPI_Pack_external writes a long as 4 bytes, as external32 prescribes.
programs:
  pack-long: {uses: external32, args: [pack-long]}
matrix:
  program: pack-long
repeat: 5
