# yaml-language-server: $schema=schemas/policy.json
# What a release must show in a run of scenarios/release.yaml. docs/reference/signoff.md has every key.
candidate: candidate
base: released
# Pin the candidate's version too, or a stale install of that name could be signed off.
# version: 5.0.11
known: known.yaml
# A failure does not block if the last release has it too. It still covers nothing.
inherited: accept
# Beside these, every test that passed with the last release must have run with the candidate.
# Some probes are not listed, since today's MPIs fail in all their cases. A new failure in one still blocks.
# To require each of your architectures, add them to every line: {arch: [amd64, arm64], program: ...}
require:
  - {program: [startup, nonblocking, windows, io, communicators, defaults]}
  - {program: abi, built_with: released}
  - {program: [latency, bandwidth], compared: true}
