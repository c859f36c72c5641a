# yaml-language-server: $schema=../../schemas/inventory.json
# Fedora keeps each MPI behind an environment module. An install's `setup` runs in a shell of its
# own, so one module never leaks into another install.
hosts:
  fedora-x86:
    ssh: mockbuild@x86.example.org
    setup: . /etc/profile.d/modules.sh    # a command over SSH reads no profile
    mpi:
      openmpi: {setup: module load mpi/openmpi-x86_64}
      mpich: {setup: module load mpi/mpich-x86_64}
  fedora-power:
    ssh: mockbuild@power.example.org
    setup: . /etc/profile.d/modules.sh
    slots: 8                              # leave the rest of a shared machine alone
    mpi:
      openmpi: {setup: module load mpi/openmpi-ppc64le}
      mpich: {setup: module load mpi/mpich-ppc64le}
