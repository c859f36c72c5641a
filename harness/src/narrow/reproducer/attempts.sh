# shellcheck shell=sh disable=SC2154,SC2317 # check.rs writes the variables and the callers, and leaves this line out
printed() {
    for word; do grep -Fqw -e "$word" reproduce.log || return; done
}
conclude() {
    cat reproduce.log
    echo "reproduce.sh: $2" >&2
    exit "$1"
}
# Ctrl-C does not reach the job, which timeout puts in a process group of its own.
trap 'kill $!; wait; exit 130' INT TERM
for attempt in $(seq "$attempts"); do
    timeout -k 10 "$seconds" sh ./reproduce-job.sh >reproduce.log 2>&1 &
    wait $!
    status=$?
    if is_the_same_failure; then conclude 1 "the same failure, in attempt $attempt"; fi
    has_passed || conclude 125 "neither a pass nor the same failure: the job's status was $status"
done
conclude 0 "no failure in $attempts attempt(s)"
