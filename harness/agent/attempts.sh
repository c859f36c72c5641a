# shellcheck shell=sh disable=SC2154 # `id`, `job` and `here` are set in jobs.sh
# Keeps a record of an attempt that is discarded before the journal has its verdict. The cache gets one of these:
#
#   failed-CASE            a rank or the launcher had failed, or the time was up
#   unstarted-ID           the launcher never ran
#   attempt-ID-on-NODE/    its folder, for the controller to check: the job had ended with status 0,
#                          or, if the folder holds `stopped`, it was stopped before anything had failed
#
# If it leaves none, nothing is known of it, and the controller lets no later attempt at the case pass.

# Runs before any process of the job is killed, so that every death which it sees is the job's own.
examine_attempt() {
    case_name=
    [ -s "$here/case" ] && read -r case_name <"$here/case" || return 0
    if [ -e "$here/started" ] && [ ! -e "$here/status" ] && [ ! -e "$here/stopping" ] && ! has_failed; then
        await_records
        true >"$here/stopping" || return 0
        if await_records; then true >"$here/stopped"; else echo unrecorded >>"$here/failed"; fi
    fi
    ! has_failed || true >"$harness_workdir/cache/failed-$case_name"
}

has_failed() {
    ! has_a_failed_rank && [ ! -e "$here/overdue" ] || return 0
    [ -s "$here/status" ] && [ ! -e "$here/secondary" ] && read -r status <"$here/status" || return 1
    [ "$status" != 0 ] && { [ "$status" != 137 ] || [ ! -e "$here/stopping" ]; }
}

# A rank that SIGTERM ended counts only if its wrapper has outlived it and written `end`. A full disk leaves the list empty.
has_a_failed_rank() {
    [ -e "$here/failed" ] || return 1
    [ -s "$here/failed" ] || return 0
    while read -r name || [ -n "$name" ]; do
        [ -e "$here/$name/terminated" ] && [ ! -e "$here/$name/end" ] || return 0
    done <"$here/failed"
    return 1
}

# Gives each rank that is ending a second to be recorded. Fails if a rank is dumping core, has died and still has no
# record, or has an empty `end`, which its wrapper writes for a failure once the job is stopping.
await_records() {
    tries=0
    while :; do
        find_dying "$here"
        [ "$dying" != dumping ] || return 1
        empty=
        for record in "$here"/rank-*; do
            [ ! -e "$record/end" ] || [ -s "$record/end" ] || empty=yes
            [ -e "$record/end" ] || ! is_unrecorded "$record" || empty=yes
        done
        if [ -z "$dying$empty" ] || [ $((tries += 1)) -gt 20 ]; then break; fi
        sleep 0.05
    done
    [ -z "$empty" ]
}

# is_unrecorded RECORD: the program has ended, and its wrapper has yet to record how.
is_unrecorded() {
    [ -s "$1/pid" ] && read -r pid <"$1/pid" && read -r wrapper <"$1/wrapper" &&
        [ ! -e "/proc/$pid/cwd" ] && [ -e "/proc/$wrapper/cwd" ]
}

# Runs once the job's processes are gone.
keep_attempt() {
    if [ ! -e "$here/leader" ]; then
        # The folder may have been opened ahead, with no case yet.
        if [ -n "$case_name" ] || [ -s "$here/ahead" ]; then
            [ -e "$here/secondary" ] || [ -e "$here/status" ] || true >"$harness_workdir/cache/unstarted-$id"
        fi
        return 0
    fi
    [ -n "$case_name" ] && [ ! -e "$harness_workdir/cache/failed-$case_name" ] || return 0
    if [ ! -e "$here/stopped" ]; then
        read -r status <"$here/status" && { [ "$status" = 0 ] || [ -e "$here/secondary" ]; } || return 0
    fi
    find "$here" -type f -size +2048 ! -name 'std???' ! -name output ! -name 'loader.*' ! -name 'core*' -exec rm -f {} +
    # Without a status, a later login would signal the pids in the folder, which other processes may have by then.
    true >>"$here/status" && mv "$here" "$harness_workdir/cache/attempt-$id-on-$harness_node"
}

# reclaim_attempt ID launcher|secondary: ends an attempt that an earlier login has left, and replies with its state:
# `unstarted`, or `finished` or `stopped` with its folder back in place and owned by this login.
reclaim_attempt() {
    use_job "$1"
    if ! rm "$here"/owner-* 2>/dev/null; then
        tries=0
        while is_being_discarded && [ $((tries += 1)) -lt 200 ]; do sleep 0.05; done
    elif [ -s "$here/status" ] && [ ! -e "$here/prolog" ] && [ ! -e "$here/stopped" ]; then
        open_job "$1" || return 1
        part finished
        return 0
    fi
    # After a reboot, say, the agent has not stopped the job, and its pids may belong to other processes.
    # shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef
    [ ! -e "$here/started" ] || { read -r pid <"$here/started" && [ "/proc/$pid/cwd" -ef "$here" ]; } ||
        true >>"$here/status"
    discard_job "$1" >/dev/null 2>&1
    [ ! -e "$harness_workdir/cache/unstarted-$id" ] || part unstarted
    # Where nodes share their work directory, this one may take over from a node that the run no longer has.
    for kept in "$harness_workdir/cache/attempt-$id-on-$harness_node" "$harness_workdir/cache/attempt-$id"-on-* ""; do
        if [ -e "$kept/secondary" ]; then role=secondary; else role=launcher; fi
        [ ! -d "$kept" ] || [ "$role" != "$2" ] || break
    done
    [ -d "$kept" ] && [ ! -d "$here" ] && mkdir -p "$job" && true >"$kept/owner-$harness_owner" &&
        mv "$kept" "$here" || return 0
    if [ -e "$here/stopped" ]; then part stopped; else part finished; fi
}

# This node's folder goes first, and then the job's, unless another node's is in it. A record that was put back between
# the two would be removed.
is_being_discarded() {
    set -- "$job"/on-*
    [ -d "$here" ] || { [ -d "$job" ] && [ ! -d "$1" ]; }
}

# reply_failure CASE
reply_failure() {
    [ ! -e "$harness_workdir/cache/failed-$1" ] || part failed
}

# forget_attempt CASE ID: removes an attempt's record, once the journal has its outcome.
forget_attempt() {
    rm -f "$harness_workdir/cache/failed-$1" "$harness_workdir/cache/unstarted-$2"
}
