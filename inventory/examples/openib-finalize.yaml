# yaml-language-server: $schema=../../schemas/inventory.json
# For scenarios/openib-finalize.yaml: four nodes with OFED, which installs IMB under its Open MPI.
hosts:
  ib1: &node
    address: ib1-10g    # its name on the fast network
    slots: 4
    mpi:
      openmpi: {prefix: /usr/mpi/gcc/openmpi-1.3.1rc4}
  ib2: {<<: *node, address: ib2-10g}
  ib3: {<<: *node, address: ib3-10g}
  ib4: {<<: *node, address: ib4-10g}
clusters:
  rack: {hosts: [ib1, ib2, ib3, ib4]}
