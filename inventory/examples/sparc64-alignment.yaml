# yaml-language-server: $schema=../../schemas/inventory.json
# For scenarios/sparc64-alignment.yaml: two SPARC nodes, and this machine as the control.
hosts:
  here:
    local: true
  cluster1: &sparc
    mpi:
      openmpi-1.4.3: {prefix: /usr/mpi/gcc/openmpi-1.4.3}
      # With the older install's benchmarks. Its cases note the mismatch.
      openmpi-1.4.4:
        prefix: /usr/mpi/gcc/openmpi-1.4.4
        benchmarks: [/usr/mpi/gcc/openmpi-1.4.3/tests]
  cluster2: *sparc
clusters:
  t5120: {hosts: [cluster1, cluster2]}
