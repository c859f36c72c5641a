candidate: candidate
known: known.yaml
require:
  - arch: [amd64, i386]
    program: [startup, thresholds, alignment]
    transport: sm
