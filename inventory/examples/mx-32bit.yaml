# yaml-language-server: $schema=../../schemas/inventory.json
# For scenarios/mx-32bit.yaml: two Myrinet nodes, with a build of Open MPI and NetPIPE for each word size.
hosts:
  myri1: &myrinet
    setup: export PATH=$PATH:/opt/mx/bin    # so that mx_info is recorded
    mpi:
      openmpi-32: {prefix: /opt/openmpi/1.2-32, benchmarks: [/opt/netpipe/32/NPmpi]}
      openmpi-64: {prefix: /opt/openmpi/1.2-64, benchmarks: [/opt/netpipe/64/NPmpi]}
  myri2: *myrinet
clusters:
  myrinet: {hosts: [myri1, myri2]}
