description: What every release has to pass.
matrix:
  mpi: candidate
  program: [startup, thresholds, alignment]
  transport: sm
sizes: {max: 256KiB}
timeout: 5m
