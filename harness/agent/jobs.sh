# shellcheck shell=sh disable=SC2154 # the harness_ variables are set in shell.sh
# Background jobs: an MPI job, a build, a survey. Each has a folder, and every process that it starts
# carries its id in the environment, so that none outlives it. watch.sh enforces its time limit,
# cleanup.sh removes it, and attempts.sh keeps a record of it if it has no verdict by then.
#
# Three processes run a job: the supervisor, and its children the leader (the job's own code) and the
# watcher. The job's state is the last of these whose file is in its folder:
#
#   State      File       Events                    Next
#   open       owner-*                              waiting, or removed
#   waiting    started    waiting, ready            running; finished if it is stopped or its prolog fails
#   running    leader     succeeded, failing,       overdue, stopping or ended
#                         silent, loud
#   overdue    overdue    timeout, silence, stuck   stopping, or ended
#   stopping   stopping   examined, if overdue      ended; a rank that dies from now on has not failed
#   ended      status                               finished, once every process of the job is killed
#   finished              finished                  removed
#
# A job in any state can be removed. One whose supervisor or watcher has been killed would stay in its
# state for ever, so the controller calls check_job whenever it has had no event for a while.
#
# The controller directs a job through files in its folder:
#   timed      wait until no other run is timing a benchmark on this machine
#   prolog     the job spans nodes: run this, send `ready`, and wait for `go`
#   hold       neither a failed rank nor the time limit may end the job until this is gone
#   give-up    another node has given up, for this reason
#   case       the job is an attempt at this case, and the journal has no verdict on it yet
#   epilog     run this when the job is discarded

# use_job ID: sets `job` to its folder, and `here` to this node's share of it.
use_job() {
    id=$1
    job=$harness_workdir/job-$1
    here=$job/on-$harness_node
}

# open_job ID [RANKS]: makes the job's folders, with one mkdir for all its ranks.
open_job() {
    use_job "$1"
    count=${2:-0}
    set -- "$here/ranks/cwd"
    [ "$count" -gt 0 ] || set -- "$here"
    while [ $((count -= 1)) -ge 0 ]; do set -- "$@" "$here/rank-$count/cores"; done
    [ -d "$here" ] || LC_ALL=C mkdir -p "$@" || return 1
    true >"$here/owner-$harness_owner"
}

# open_job_ahead ID RANKS: opens a job while its case still waits for a slot.
open_job_ahead() {
    open_job "$@" && echo yes >"$here/ahead"
}

# start_job ID LIMIT SILENCE CODE, with both times in seconds and 0 for no limit on silence.
# If this fails, nothing was started.
start_job() {
    use_job "$1"
    [ ! -e "$here/ahead" ] || true >"$here/ahead"
    true >"$here/started" || return 1
    read -r harness_now _ </proc/uptime
    [ ! -e "$job/rank.sh" ] || note_oom_kills
    supervise "$2" "$3" "$4" </dev/null >/dev/null 2>&1 8<&- &
    echo $! >>"$here/started"
    reply supervisor $!
}

# check_job ID SUPERVISOR: sends an event if the supervisor or the watcher is gone. It never overtakes `finished`.
check_job() {
    use_job "$1"
    if ! check_child $$ "$2"; then
        send_event "$id" unsupervised
    elif [ ! -e "$here/status" ] && [ -s "$here/watcher" ] && read -r watcher <"$here/watcher"; then
        check_child "$2" "$watcher" || send_event "$id" unwatched
    fi
}

# check_child PARENT PID: continues the process if it is suspended, and fails if it has ended.
check_child() {
    read -r stat 2>/dev/null <"/proc/$2/stat" || return 1
    # shellcheck disable=SC2086 # the fields after the command's name
    set -- "$1" "$2" ${stat##*) }
    [ "$4" = "$1" ] && [ "$3" != Z ] || return 1
    [ "$3" != T ] || kill -s CONT "$2"
}

# Records the kernel's count of OOM kills before the job. Jobs that start within one second can share a reading.
note_oom_kills() {
    if [ "${harness_now%.*}" != "${harness_counted_at:-}" ]; then
        harness_counted_at=${harness_now%.*}
        harness_oom_kills=$(LC_ALL=C grep '^oom_kill ' /proc/vmstat)
    fi
    echo "$harness_oom_kills" >"$here/oom-kills"
}

supervise() {
    trap - EXIT HUP TERM INT QUIT
    # The job's status must be written even if nobody listens to its events any more.
    trap : PIPE
    export HARNESS_JOB="$id:"
    # For code that has run the user's `setup`, which may have used the short names.
    # shellcheck disable=SC2034
    harness_id=$id
    if cd "$here" && await_turn; then
        [ -e "$job/rank.sh" ] || exec 6</dev/null
        # A subshell shows no HARNESS_JOB in /proc, so `kill_processes` knows it by descriptor 7.
        (eval "$3") >>output 2>&1 <&6 6<&- 7<started 9>&- &
        leader=$!
        echo "$leader" >leader
        is_wanted || kill -s KILL "$leader"
        watch "$1" "$2" 7<&- &
        watcher=$!
        echo "$watcher" >watcher
        await_leader
        echo "$status" >status
        if [ -e overdue ]; then
            # The watcher is left to finish if it is taking stacks.
            if [ -e examined ]; then kill -s KILL "$watcher"; else wait "$watcher"; fi
        fi
        if [ "$status" -ne 0 ] || [ -e failed ] || [ -e overdue ]; then
            await_dying "$here"
            # Ranks may have outlived their launcher.
            note_mpi_files
        fi
    fi
    has_left_nothing || kill_processes
    remove_mpi_files
    exec 7<&-
    send_event "$id" finished
    # The watcher ends when its sleep is killed. Neither may be orphaned, since in a container nothing
    # may be there to reap them.
    wait
}

# Sets `status`. Each rank that passes sends a signal. After the last one, the next job may start while this job's
# launcher exits, unless an empty `end` shows that the disk is full.
await_leader() {
    # bash can lose a child that ends just as a trap interrupts `wait`, and then waits for ever.
    [ -n "${BASH_VERSION:-}" ] ||
        trap 'woken=yes; [ -e failed ] || ! have_all_ended || [ ! -s "$record/end" ] || send_event "$id" succeeded' URG
    woken=yes status=255
    while [ -n "$woken" ] && [ "$status" -gt 128 ]; do
        woken=
        wait "$leader"
        status=$?
    done
    trap - URG
}

await_turn() {
    # Every user can lock /proc, each machine has its own, and nothing is left behind.
    if [ -e timed ] && command -v flock; then
        exec 7</proc
        flock -n 7 || { send_event "$id" waiting && flock 7; }
    fi
    if [ -e prolog ]; then
        # shellcheck disable=SC1091 # written for each job
        (. ./prolog) >>output 2>&1 7<&- 9>&- || return 1
        send_event "$id" ready
        while [ ! -e go ] && is_wanted; do sleep 0.02; done
    fi
    is_wanted
}

is_wanted() {
    [ -d "$here" ] && [ ! -e "$here/stopping" ]
}

# share_environment ID: saves the environment for this node's ranks, since the launcher's login runs no `setup`.
share_environment() {
    forget_scheduled_job
    unset PWD OLDPWD
    export -p >"$harness_workdir/job-$1/on-$harness_node/environment"
}

# replay_job ID: what a finished job printed, and its status.
replay_job() {
    use_job "$1"
    tail -c 33554432 "$here/output"
    reply_file overdue "$here/overdue"
    read -r harness_status <"$here/status" || ! echo "cannot write in $job; is the disk full?" || return 1
    return "$harness_status"
}
