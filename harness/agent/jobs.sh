# shellcheck shell=sh disable=SC2154 # the harness_ variables are set in shell.sh
# Background jobs: an MPI job, a build, a survey. Each has a folder and a time limit that is enforced
# here, and every process that it starts carries its id in the environment, so that none outlives it.

harness_jobs=

# use_job ID: sets `job` to its folder, and `here` to this node's share of it.
use_job() {
    id=$1
    job=$harness_workdir/job-$1
    here=$job/on-$harness_node
}

open_job() {
    use_job "$1"
    case "$harness_jobs " in *" $1 "*) return 0 ;; esac
    harness_jobs="$harness_jobs $1"
    mkdir -p "$here"
}

# start_job ID LIMIT SILENCE CODE, with both times in seconds and 0 for no limit on silence.
start_job() {
    use_job "$1"
    supervise "$2" "$3" "$4" </dev/null >/dev/null 2>&1 8<&- &
}

# replay_job ID: what a finished job printed, and its status.
replay_job() {
    use_job "$1"
    tail -c 33554432 "$here/output"
    tell_file overdue "$here/overdue"
    read -r harness_status <"$here/status" || ! echo "cannot write in $job; is the disk full?" || return
    return "$harness_status"
}

supervise() {
    trap - EXIT HUP PIPE TERM INT QUIT
    cd "$here" || return
    export HARNESS_JOB="$id:"
    (eval "$3") >>output 2>&1 9>&- &
    leader=$!
    echo "$leader" >leader
    watch "$1" "$2" &
    watcher=$!
    wait "$leader"
    echo $? >status
    # The watcher is left to finish if it is taking stacks.
    if [ -e overdue ] && [ ! -e examined ]; then wait "$watcher"; else kill "$watcher"; fi
    [ ! -s failed ] || await_dying "$here"
    sweep
    announce "$id" finished
}

watch() {
    read -r started _ </proc/uptime
    grep '^oom_kill ' /proc/vmstat >oom-kills
    seconds=0 quiet=0 failing=0 sizes=
    while sleep 1; do
        read -r now _ </proc/uptime
        # Under load a tick takes more than its second.
        seconds=$((seconds + 1))
        [ $((${now%.*} - ${started%.*} - 1)) -le "$seconds" ] || seconds=$((${now%.*} - ${started%.*} - 1))
        mind_output

        # A launcher does not always notice that a rank has failed.
        [ ! -s failed ] || failing=$((failing + 1))
        if [ "$failing" -gt 3 ]; then
            give_up stuck
        elif [ "$seconds" -ge "$1" ]; then
            give_up timeout
        elif [ "$2" -gt 0 ] && [ "$quiet" -ge "$2" ]; then
            give_up silence
        else
            continue
        fi
        return
    done
}

# Counts the seconds since anything was printed. The middle of a flood is freed as it comes, since
# only its head and tail will be read.
mind_output() {
    before=$sizes
    sizes=$(ls -ln output rank-*/stdout rank-*/stderr)
    if [ "$sizes" = "$before" ]; then quiet=$((quiet + 1)) && return; fi
    quiet=0
    while read -r _ _ _ _ size _ _ _ file; do
        [ "${size:-0}" -le 33554432 ] || fallocate -p -o 8388608 -l $((size - 16777216)) "$file"
    done <<SIZES
$sizes
SIZES
}

# give_up WHY
give_up() {
    echo "$1" >overdue
    await_dying "$here"
    : >stopping
    [ "$1" = stuck ] || take_stacks
    : >examined
    await_release "$here"
    stop_job "$id"
}

# Every rank's stack is taken before any rank is touched. Where no debugger can attach, the ranks are
# made to dump core, with a signal that MPIs do not catch.
take_stacks() {
    count=0
    for record in rank-*; do
        if [ -e "$record/end" ] || [ -e emulated ] || ! pid_of "$record"; then continue; fi
        { unwind_process "$pid" >"$record/stack" 2>"$record/no-stack" || rm "$record/stack"; } &
        [ $(((count += 1) % 8)) -ne 0 ] || wait
    done
    wait
    # qemu-user writes no core of its guest for XCPU.
    if [ -e emulated ]; then signal=TRAP; else signal=XCPU; fi
    for record in rank-*; do
        if [ -e "$record/end" ] || [ -e "$record/stack" ] || ! pid_of "$record"; then continue; fi
        ! kill -s "$signal" "$pid" || ! kill -s CONT "$pid" || : >"$record/forced"
    done
    for record in rank-*; do
        patience=0
        # The wrapper writes an empty `end` when the dump is over.
        while [ -e "$record/forced" ] && [ ! -e "$record/end" ] && [ $((patience += 1)) -lt 40 ]; do
            sleep 0.05
        done
    done
    await_dying "$here"
}

# The ranks go first: a launcher that sees them die removes its files in /dev/shm and /tmp.
stop_job() {
    use_job "$1"
    [ -f "$here/leader" ] && [ ! -e "$here/status" ] || return 0
    : >"$here/stopping"
    rm -f "$here/hold"
    patience=60
    for record in "$here"/rank-*; do
        [ ! -e "$record/end" ] && pid_of "$record" && kill -s KILL "$pid"
        [ ! -d "$record" ] || patience=0
    done
    while [ ! -e "$here/status" ] && [ $((patience += 1)) -lt 60 ]; do
        sleep 0.05
    done
    [ -e "$here/status" ] || { read -r leader <"$here/leader" && kill -s KILL "$leader"; }
}

# Kills what is left of the job, however it detached itself. A process that has cleared its
# environment is known by its standard error. Each round may find children of the last one's.
sweep() {
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        found=
        # shellcheck disable=SC2013 # names under /proc have no spaces
        for file in $(unset HARNESS_JOB && grep -l -s -F "HARNESS_JOB=$id:" /proc/[0-9]*/environ); do
            file=${file#/proc/}
            kill -s KILL "${file%/*}" && found=yes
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
        sleep 0.02
    done
}

# remove_job ID: stops it if it still runs.
remove_job() {
    harness_status=$harness_jobs harness_jobs=
    for harness_file in $harness_status; do
        [ "$harness_file" = "$1" ] || harness_jobs="$harness_jobs $harness_file"
    done
    discard_job "$1" </dev/null >/dev/null 2>&1 8<&- 9>&- &
}

discard_job() {
    use_job "$1"
    if [ -f "$here/leader" ] && [ ! -e "$here/status" ]; then
        stop_job "$1"
        sweep
    fi
    rm -rf "$job"
    build=$harness_workdir/cache/build-$1
    [ ! -d "$build" ] || [ -e "$build/published" ] || rm -rf "$build"
}

remove_all_jobs() {
    for harness_file in $harness_jobs; do
        discard_job "$harness_file" &
    done
    wait
}
