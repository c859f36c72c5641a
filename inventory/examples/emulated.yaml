# yaml-language-server: $schema=../../schemas/inventory.json
# One x86_64 runner that also tests its own builds for i386 and s390x. `arch` and `bits` choose among them by what
# their binaries are. For Debian's packages, debian-ports.yaml is shorter.
hosts:
  runner:
    local: true
    mpi:
      mpich: {mpiexec: mpiexec.mpich, mpicc: mpicc.mpich}
      openmpi: {mpiexec: mpiexec.openmpi, mpicc: mpicc.openmpi}

      # i386 runs natively. Hydra starts ranks of any architecture, but Open MPI needs its own launcher.
      mpich-i386: {mpiexec: mpiexec.mpich, mpicc: /opt/mpich-i386/bin/mpicc}
      openmpi-i386: {mpiexec: /opt/openmpi-i386/bin/mpiexec, mpicc: /opt/openmpi-i386/bin/mpicc}

      # Results are marked as emulated, and their timings do not count.
      mpich-s390x:
        mpiexec: mpiexec.mpich
        mpicc: /opt/mpich-s390x/bin/mpicc
        emulator: [qemu-s390x, -L, /opt/s390x]    # put before each rank's program
        sysroot: /opt/s390x                       # the guest's libraries; default: what -L names
