hosts:
  here: {local: true, workdir: /var/tmp, mpi: {mpich: {mpiexec: mpiexec.mpich}}}
  down: {local: true, setup: "false"}
