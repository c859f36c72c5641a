# yaml-language-server: $schema=../../schemas/inventory.json
# For scenarios/knem.yaml: one machine with the knem module loaded and a DMA engine.
hosts:
  smp:
    ssh: build@smp.example.org
    mpi:
      # Configured with --with-device=ch3:nemesis:tcp --with-nemesis-local-lmt=knem.
      mpich-knem: {prefix: /usr/local/mpi-knem, benchmarks: [~/osu_benchmarks]}
      # The same release without knem, as a control.
      mpich-plain: {prefix: /usr/local/mpi-plain, benchmarks: [~/osu_benchmarks_plain]}
