# yaml-language-server: $schema=../schemas/scenario.json
# This needs two installs on each host, named `released` and `candidate` in the inventory. Then:
#
#   harness run scenarios/release.yaml --new-only
#   harness signoff results/latest --policy policy.yaml
#
# It leaves the transport to the MPI. To test each one that you ship, give the same `harness run` another scenario.
name: release
description: The MPI standard, the package, the ABI and the speed of a candidate, against the last release.
compare: {base: released, candidate: candidate}
matrix:
  program:
    # These are timed in pairs of jobs, so the host should have no other work.
    - latency
    - bandwidth
    # As in standard.yaml.
    - messages
    - types
    - collectives
    - nonblocking
    - windows
    - topologies
    - io
    - communicators
    - errors
    - spawn
    - sessions
    - tools
    # As in packaging.yaml.
    - fortran-mpif
    - fortran-mpi
    - fortran-f08
    - cxx
    - cxx-bindings
    - pkg-config
    - pkg-config-cxx
    - pkg-config-fortran
    - cmake
    - defaults
    - startup
    - thresholds
    - threads
    - abi
  ranks: [1, 2, 3, 4, 5]
# Only the probes of the standard run at several job sizes, and at the same ones as in standard.yaml.
exclude:
  - {program: collectives, ranks: 1}
  - {program: messages, ranks: [2, 4, 5]}
  - {program: [types, errors, tools], ranks: [1, 3, 4, 5]}
  - {program: [spawn, sessions], ranks: [1, 2, 4, 5]}
  - {program: communicators, ranks: [1, 2, 3, 4]}
  - {program: topologies, ranks: [3, 4]}
  - {program: topologies, test: distributed, ranks: [1, 2]}
  - {program: [windows, io], ranks: [2, 4, 5]}
  - {program: windows, test: [detach, requests, derived-types, no-check, unnamed], ranks: 1}
  - {program: io, test: ["*/*", "e*", independent, nonblocking, shared-pointer, consistency, large-offsets, management, refused-opens], ranks: 1}
  - program: nonblocking
    test: ["*-in-place", "large-*", "above-*", "partitioned*", freed-handles, empty-allreduce, reduce-scatter-user-op,
           iscatterv, persistent-scatter, persistent-allgather, matched, cancel]
    ranks: [1, 2, 3, 5]
  - program: [latency, bandwidth, "fortran-*", "cxx*", "pkg-config*", cmake, startup, thresholds, threads]
    ranks: [1, 3, 4, 5]
  - {program: defaults, ranks: [3, 4, 5]}
  - {program: defaults, test: [mpiexec, tcp], ranks: 1}
timeout: 5m
silence: 1m
