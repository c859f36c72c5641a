# yaml-language-server: $schema=../../schemas/inventory.json
# Debian's MPICH and Open MPI on eight ports, all on this machine and without root. The first run that uses an
# install downloads it. Try: harness run scenarios/smoke.yaml -i inventory/examples/debian-ports.yaml
hosts:
  here:
    local: true
    workdir: ~/.cache    # all sixteen take 6 GB, and /tmp may be small
    mpi:
      mpich-amd64: {packages: {debian: bookworm, arch: amd64, mpi: mpich}}
      mpich-i386: {packages: {debian: bookworm, arch: i386, mpi: mpich}}
      mpich-arm64: {packages: {debian: bookworm, arch: arm64, mpi: mpich}}
      mpich-armhf: {packages: {debian: bookworm, arch: armhf, mpi: mpich}}
      mpich-ppc64el: {packages: {debian: bookworm, arch: ppc64el, mpi: mpich}}
      mpich-s390x: {packages: {debian: bookworm, arch: s390x, mpi: mpich}}
      mpich-mips64el: {packages: {debian: bookworm, arch: mips64el, mpi: mpich}}
      mpich-riscv64: {packages: {debian: trixie, arch: riscv64, mpi: mpich}}
      openmpi-amd64: {packages: {debian: bookworm, arch: amd64, mpi: openmpi}}
      openmpi-i386: {packages: {debian: bookworm, arch: i386, mpi: openmpi}}
      openmpi-arm64: {packages: {debian: bookworm, arch: arm64, mpi: openmpi}}
      openmpi-armhf: {packages: {debian: bookworm, arch: armhf, mpi: openmpi}}
      openmpi-ppc64el: {packages: {debian: bookworm, arch: ppc64el, mpi: openmpi}}
      openmpi-s390x: {packages: {debian: bookworm, arch: s390x, mpi: openmpi}}
      openmpi-mips64el: {packages: {debian: bookworm, arch: mips64el, mpi: openmpi}}
      # Its cases over TCP hang, because of the emulator. docs/reference/architectures.md says why.
      openmpi-riscv64: {packages: {debian: trixie, arch: riscv64, mpi: openmpi}}
