# shellcheck shell=sh disable=SC2154 # the harness_ variables are set in shell.sh
# Background jobs: an MPI job, a build, a survey. Each has a folder, and every process that it starts
# carries its id in the environment, so that none outlives it. watch.sh enforces its time limit.
#
# The controller steers a job through files in its folder:
#   timed      wait until no other run is timing a benchmark on this machine
#   prelude    the job spans nodes: run this, say `ready`, and wait for `go`
#   hold       neither a failed rank nor the time limit may end the job until this is gone
#   give-up    another node has given up, for this reason
#   case       the job is an attempt at this case, and has no verdict yet
#   farewell   run this when the job is discarded

# use_job ID: sets `job` to its folder, and `here` to this node's share of it.
use_job() {
    id=$1
    job=$harness_workdir/job-$1
    here=$job/on-$harness_node
}

# open_job ID [RANKS]: one mkdir here spares each rank its own.
open_job() {
    use_job "$1"
    count=${2:-0}
    set -- "$here"
    while [ $((count -= 1)) -ge 0 ]; do set -- "$@" "$here/rank-$count/cwd"; done
    [ -d "$here" ] || LC_ALL=C mkdir -p "$@" || return
    true >"$here/owner-$harness_owner"
}

# start_job ID LIMIT SILENCE CODE, with both times in seconds and 0 for no limit on silence.
start_job() {
    use_job "$1"
    true >"$here/started" || return
    note_oom_kills
    supervise "$2" "$3" "$4" </dev/null >/dev/null 2>&1 8<&- &
    echo $! >>"$here/started"
}

# The kernel's count before the job. Jobs that start within one second can share a reading.
note_oom_kills() {
    read -r harness_now _ </proc/uptime
    if [ "${harness_now%.*}" != "${harness_counted_at:-}" ]; then
        harness_counted_at=${harness_now%.*}
        harness_oom_kills=$(LC_ALL=C grep '^oom_kill ' /proc/vmstat)
    fi
    echo "$harness_oom_kills" >"$here/oom-kills"
}

supervise() {
    trap - EXIT HUP PIPE TERM INT QUIT
    export HARNESS_JOB="$id:"
    # For code that has run the user's `setup`, which may have used the short names.
    # shellcheck disable=SC2034
    harness_id=$id
    if cd "$here" && await_turn; then
        [ -e "$job/rank.sh" ] || exec 6</dev/null
        (eval "$3") >>output 2>&1 <&6 6<&- 7<&- 9>&- &
        leader=$!
        echo "$leader" >leader
        is_wanted || kill -s KILL "$leader"
        watch "$1" "$2" 7<&- &
        watcher=$!
        await_leader
        echo "$status" >status
        if [ -e overdue ]; then
            # The watcher is left to finish if it is taking stacks.
            if [ -e examined ]; then kill -s KILL "$watcher"; else wait "$watcher"; fi
        elif [ "$status" -eq 0 ] && [ ! -s failed ] && has_left_nothing; then
            kill -s KILL "$sleeper"
            finish
            return
        fi
        await_dying "$here"
    fi
    sweep
    finish
}

# The watcher ends when its sleep is killed. Neither may be orphaned, since in a container nothing may
# be there to reap them.
finish() {
    exec 7<&-
    announce "$id" finished
    wait
}

# Sets `status`. Each rank that passes sends a signal, and after the last one the next job can be on its
# way while this one's launcher winds up.
await_leader() {
    # bash can lose a child that ends just as a trap interrupts `wait`, and then waits for ever.
    [ -n "${BASH_VERSION:-}" ] ||
        trap 'woken=yes; [ -s failed ] || ! have_all_ended || announce "$id" succeeded' URG
    woken=yes status=255
    while [ -n "$woken" ] && [ "$status" -gt 128 ]; do
        woken=
        wait "$leader"
        status=$?
    done
    trap - URG
}

# Searching every process would cost a short job as much as its launcher does. Whatever it has left must
# have one of the few pids given out since it began. Sets `sleeper` to the watcher's child.
has_left_nothing() {
    pid=$leader sleeper=
    # The shell's other descendants are about other jobs, unless it is the pid 1 that adopts orphans.
    others=" $$ "
    [ ! -e ticked ] && [ ! -e prelude ] && [ $$ != 1 ] || return
    # A process that was not there when its turn came may have left a child meanwhile.
    while read -r _ _ _ _ last </proc/loadavg && [ "$pid" != "$last" ]; do
        [ "$last" -gt "$pid" ] && [ $((last - leader)) -lt 100 ] || return
        while [ "$pid" != "$last" ]; do
            if [ $((pid += 1)) -eq "$watcher" ] || [ ! -d "/proc/$pid" ]; then continue; fi
            read -r _ _ _ parent _ <"/proc/$pid/stat" || continue
            case $others in
                *" $parent "*) others="$others$pid " ;;
                *) [ "$parent" = "$watcher" ] && sleeper=$pid || return ;;
            esac
        done
    done
    [ "$pid" = "$last" ] && [ -n "$sleeper" ]
}

await_turn() {
    # Every user can lock /proc, each machine has its own, and nothing is left behind.
    if [ -e timed ] && command -v flock; then
        exec 7</proc
        flock -n 7 || { announce "$id" waiting && flock 7; }
    fi
    if [ -e prelude ]; then
        # shellcheck disable=SC1091 # written for each job
        (. ./prelude) >>output 2>&1 7<&- 9>&- || return
        announce "$id" ready
        while [ ! -e go ] && is_wanted; do sleep 0.02; done
    fi
    is_wanted
}

is_wanted() {
    [ -d "$here" ] && [ ! -e "$here/stopping" ]
}

# share_environment ID: for this node's ranks, whose launcher's login has run no `setup`.
share_environment() {
    forget_slurm
    unset PWD OLDPWD
    export -p >"$harness_workdir/job-$1/on-$harness_node/environment"
}

# replay_job ID: what a finished job printed, and its status.
replay_job() {
    use_job "$1"
    tail -c 33554432 "$here/output"
    tell_file overdue "$here/overdue"
    read -r harness_status <"$here/status" || ! echo "cannot write in $job; is the disk full?" || return
    return "$harness_status"
}

# The ranks go first: a launcher that sees them die removes its files in /dev/shm and /tmp.
stop_job() {
    use_job "$1"
    [ ! -e "$here/status" ] || return 0
    true >"$here/stopping"
    rm -f "$here/hold"
    patience=60
    for record in "$here"/rank-*; do
        [ ! -e "$record/end" ] && pid_of "$record" && kill -s KILL "$pid"
        [ ! -e "$record/wrapper" ] || [ -e "$here/attendant" ] || patience=0
    done
    while [ ! -e "$here/status" ] && [ $((patience += 1)) -lt 60 ]; do
        sleep 0.05
    done
    end_leader "$1"
}

end_leader() {
    use_job "$1"
    [ -e "$here/status" ] || { read -r leader <"$here/leader" && kill -s KILL "$leader"; }
    return 0
}

# sweep [rank]: kills what is left of the job, or of its ranks alone, however it detached itself.
# A process that has cleared its environment is known by its standard error. Each round may find
# children of the last one's.
# shellcheck disable=SC2120 # watch.sh gives the argument
sweep() {
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        found=
        # shellcheck disable=SC2013 # names under /proc have no spaces
        for file in $(unset HARNESS_JOB && LC_ALL=C exec grep -l -s -F "HARNESS_JOB=$id:${1:-}" /proc/[0-9]*/environ); do
            file=${file#/proc/}
            # The watcher's sleep is always there, and has no children to look for.
            read -r name <"/proc/${file%/*}/comm"
            kill -s KILL "${file%/*}" && [ "$name" != sleep ] && found=yes
        done
        for file in /proc/[0-9]*/fd/2; do
            [ -f "$file" ] || continue
            for record in "$here"/rank-*; do
                # shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef
                [ "$file" -ef "$record/stderr" ] || continue
                file=${file#/proc/}
                kill -s KILL "${file%%/*}" && found=yes
            done
        done
        [ -n "$found" ] || return 0
    done
}

# remove_job ID [judged]: stops it if it still runs.
remove_job() {
    # This makes the shell forget the jobs that are done, which it would search for ever.
    jobs >/dev/null
    use_job "$1"
    [ -z "${2:-}" ] || true >"$here/case"
    if [ -z "${2:-}" ] || [ -e "$here/prelude" ] || [ -e "$here/ticked" ] || [ -s "$here/failed" ]; then
        discard_job "$1" </dev/null >/dev/null 2>&1 8<&- 9>&- &
        return
    fi
    # A job that passed within a second has left little, and starting `rm` for it would slow the next.
    # Without `started` going first, a folder that is half gone would look like a running job's.
    harness_spent="${harness_spent:-} job-$1/on-*/started job-$1"
    [ $((harness_spent_count += 1)) -lt 8 ] || remove_spent_jobs
}

remove_spent_jobs() {
    [ -n "${harness_spent:-}" ] || return 0
    # shellcheck disable=SC2086 # names and patterns without spaces
    { cd "$harness_workdir" && LC_ALL=C exec nice rm -rf $harness_spent; } >/dev/null 2>&1 8<&- 9>&- &
    harness_remover=$! harness_spent='' harness_spent_count=0
}

discard_job() {
    use_job "$1"
    leave_word
    # shellcheck disable=SC1091 # written for each job
    [ ! -e "$here/farewell" ] || (. "$here/farewell")
    if [ ! -s "$here/status" ] && [ -e "$here/started" ]; then
        stop_job "$1"
        sweep
    fi
    # On a shared file system, the last node to leave removes the rest.
    [ ! -e "$here/prelude" ] || rm -rf "$here"
    set -- "$job"/on-*
    # The supervisor may write its last file just as the folder goes.
    if [ -d "$here" ] || [ ! -d "$1" ]; then LC_ALL=C rm -rf "$job" || rm -rf "$job"; fi
    build=$harness_workdir/cache/build-$id
    [ ! -d "$build" ] || [ -e "$build/published" ] || rm -rf "$build"
}

abandon_all_jobs() {
    remove_spent_jobs
    [ -z "${harness_remover:-}" ] || wait "$harness_remover"
    for harness_file in "$harness_workdir"/job-*/"on-$harness_node/owner-$harness_owner"; do
        # A new login may be claiming the job at this moment. Whoever removes the file has it.
        rm "$harness_file" || continue
        harness_file=${harness_file%/*/*}
        discard_job "${harness_file##*/job-}" &
    done
    wait
}

# An attempt that is discarded before its verdict leaves word of how far it had come, so that a later
# try at its case cannot turn a failure into a pass.
leave_word() {
    [ -s "$here/case" ] && read -r name <"$here/case" || return 0
    if [ -s "$here/failed" ] || [ -s "$here/overdue" ]; then
        true >"$harness_workdir/cache/failed-$name"
    elif [ -s "$here/status" ] && [ ! -e "$here/attendant" ] && [ ! -e "$here/stopping" ]; then
        read -r status <"$here/status"
        case $status in 0) word=unchecked ;; *) word=failed ;; esac
        true >"$harness_workdir/cache/$word-$name"
    fi
}

# take_word CASE: what leave_word left.
take_word() {
    for word in failed unchecked; do
        [ ! -e "$harness_workdir/cache/$word-$1" ] || { part "$word" && rm "$harness_workdir/cache/$word-$1"; }
    done
    return 0
}

# reclaim_job ID: after a new login, takes over a job that has finished on this node alone, and ends
# any other that the lost login has left.
reclaim_job() {
    use_job "$1"
    if ! rm "$here"/owner-* 2>/dev/null; then
        patience=0
        while [ -d "$here" ] && [ $((patience += 1)) -lt 200 ]; do sleep 0.05; done
    elif [ -s "$here/status" ] && [ ! -e "$here/prelude" ]; then
        open_job "$1" && part finished
        return
    fi
    discard_job "$1" >/dev/null 2>&1
}
