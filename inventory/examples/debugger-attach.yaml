# yaml-language-server: $schema=../../schemas/inventory.json
# For scenarios/debugger-attach.yaml: one MPI on hosts that differ in one thing at a time.
hosts:
  vendor-x86-64: &host
    mpi:
      mvapich: {prefix: /opt/mvapich}
  vendor-i386: *host        # the same kernel release, for another word size
  mainline-x86-64: *host    # the same distribution, with another kernel
  other-x86-64: *host       # another distribution
