# yaml-language-server: $schema=../../schemas/inventory.json
# Two SPARC machines that have an MPI, but no compiler and no debugger. Their programs are
# cross-built on this machine, and their cores are unwound here.
hosts:
  here:
    local: true
    mpi:
      # The same MPI and version as theirs, behind a cross compiler. The emulator lets the harness
      # check that what it builds will load.
      mpich-sparc64:
        mpiexec: mpiexec.mpich
        mpicc: /opt/sparc64/bin/mpicc
        emulator: [qemu-sparc64, -L, /opt/sparc64/sysroot]
  t5120:
    ssh: build@t5120
    tags: [sparc]                   # `where: {tags: [sparc]}` keeps a scenario off the emulator
    mpi:
      mpich: {prefix: /opt/mpich}   # built for by mpich-sparc64, which matches it
  t5220:
    ssh: build@t5220
    tags: [sparc]
    workdir: /var/tmp/harness       # its /tmp is too small for cores
    mpi:
      mpich-next:
        prefix: /opt/mpich-next
        # Another version is not matched by itself, so name the builder.
        build_with: {host: here, mpi: mpich-sparc64}
