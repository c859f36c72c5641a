# yaml-language-server: $schema=../schemas/inventory.json
# This machine, with whatever MPIs are found on it. See examples/ and docs/reference/inventory.md for more.
hosts:
  here:
    local: true
    # For scenarios/release.yaml, name the last release and the candidate:
    # mpi:
    #   released: {prefix: /opt/openmpi/4.1.6}
    #   candidate: {prefix: /opt/openmpi/5.0.11}
