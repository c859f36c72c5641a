description: What every release has to pass.
matrix:
  mpi: candidate
  program: [startup, thresholds, alignment]
  transport: sm
sizes: {max: 256KiB}
timeout: 5m
# By default, GitLab refuses a job's artifacts if they pass 100 MB.
cores: {size: 20MiB, per_signature: 1}
