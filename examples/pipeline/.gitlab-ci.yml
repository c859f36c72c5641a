# Tests a candidate MPI in shards, against the last release, and signs it off. See docs/reference/pipelines.md.
#
# Needs a runner tagged `mpi` that has harness, ssh, curl and tar, and two CI/CD variables of the
# type File: MPI_SSH_KEY, a private key that ends in a newline, and MPI_KNOWN_HOSTS.
stages: [test, signoff, release]

default:
  tags: [mpi]

variables:
  LAST_RELEASE:
    value: ""
    description: The tag of the last release, whose runs are the baseline. Empty for the first.
  RELEASES: $CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/mpi-signoff

test:
  stage: test
  parallel: 2
  script:
    # ssh refuses a key that others can read.
    - chmod 400 "$MPI_SSH_KEY"
    - |
      if [ -n "$LAST_RELEASE" ]; then
        baseline=baseline-$CI_NODE_INDEX
        mkdir -p "$baseline"
        curl --fail --silent --show-error --location --header "JOB-TOKEN: $CI_JOB_TOKEN" \
          --output "$baseline/runs.tar.gz" "$RELEASES/$LAST_RELEASE/runs.tar.gz"
        tar -xzf "$baseline/runs.tar.gz" -C "$baseline"
      fi
    # Each job has its own folder, since the artifacts of all are unpacked into one.
    - >-
      harness run release.yaml -i hosts.yaml --known known.yaml
      --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --out "results/shard-$CI_NODE_INDEX"
      ${LAST_RELEASE:+--baseline "$baseline/results/shard-$CI_NODE_INDEX"}
  # A shard may have nothing to run. The sign-off knows whether anything is missing.
  allow_failure:
    exit_codes: 4
  artifacts:
    when: always
    paths: [results/]
    reports:
      junit: results/*/junit.xml

signoff:
  stage: signoff
  # A no-go should leave its record too.
  when: always
  script:
    - harness signoff results/shard-* --policy policy.yaml --out signoff
  artifacts:
    when: always
    paths: [signoff/]

# Artifacts expire, so a release's runs and its record go to the package registry.
release:
  stage: release
  rules:
    - if: $CI_COMMIT_TAG
  script:
    - tar -czf runs.tar.gz results signoff
    - >-
      curl --fail --silent --show-error --location --header "JOB-TOKEN: $CI_JOB_TOKEN"
      --upload-file runs.tar.gz "$RELEASES/$CI_COMMIT_TAG/runs.tar.gz"
