candidate: candidate
# Pin `version` or `checksums` too, or a stale install of that name would be signed off.
known: known.yaml
require:
  - arch: amd64
    program: &programs [startup, thresholds, alignment]
    transport: sm
  # MPICH is built with ch3 there, which shows nothing of shared memory in these programs.
  - arch: i386
    program: *programs
    transport: sm
    accept: forced
