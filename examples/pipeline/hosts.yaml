# The job that builds the candidate installs it under this prefix on each host.
hosts:
  amd64-box:
    ssh_config: ssh_config
    mpi:
      candidate: {prefix: /opt/mpi/candidate}
  i386-box:
    ssh_config: ssh_config
    mpi:
      candidate: {prefix: /opt/mpi/candidate}
