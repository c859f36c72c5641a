# Has each kind of mapping that an inventory can have.
hosts:
  here:
    local: true
    mpi:
      built: {build: {git: /src/mpich}, build_with: {host: here, mpi: built}}
clusters:
  batch: {hosts: here, slurm: {partition: debug}}
