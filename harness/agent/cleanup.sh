# shellcheck shell=sh disable=SC2154 # `id`, `job` and `here` are set in jobs.sh
# Stops a job, and removes its processes, its folder, and the files that its MPI keeps elsewhere.

# The ranks go first: a launcher that sees them die removes its files in /dev/shm and /tmp.
stop_job() {
    use_job "$1"
    [ ! -e "$here/status" ] || return 0
    true >"$here/stopping"
    rm -f "$here/hold"
    note_mpi_files
    tries=60
    for record in "$here"/rank-*; do
        [ ! -e "$record/end" ] && pid_of "$record" && kill -s KILL "$pid"
        [ ! -e "$record/wrapper" ] || [ -e "$here/secondary" ] || tries=0
    done
    while [ ! -e "$here/status" ] && [ $((tries += 1)) -lt 60 ]; do
        sleep 0.05
    done
    end_leader "$1"
}

end_leader() {
    use_job "$1"
    [ -e "$here/status" ] || { read -r leader <"$here/leader" && kill -s KILL "$leader"; }
    return 0
}

# job_processes [rank]: prints /proc/PID/environ for each process of the job, or of its ranks alone.
# It replaces the subshell that calls it.
job_processes() {
    unset HARNESS_JOB && LC_ALL=C exec grep -l -s -F "HARNESS_JOB=$id:${1:-}" /proc/[0-9]*/environ
}

# Succeeds if a short job has left nothing but its watcher, whose sleep it then kills. This starts no process. Pids are given
# out in order, so only those after the leader's can be the job's. One that descends from the login's shell through such new
# processes belongs to another job, and any other makes this fail.
has_left_nothing() {
    [ -s "$here/status" ] && [ ! -e "$here/prolog" ] && [ $$ -ne 1 ] && read -r now _ </proc/uptime || return 1
    # In a longer job the pids may have wrapped around.
    [ $((${now%.*} - ${harness_now%.*})) -le 1 ] && [ "$watcher" -gt "$leader" ] || return 1
    pid=$leader others=" $$ " sleeper=
    # A process may fork and exit while the others are looked at, so the last pid is read again.
    while read -r _ _ _ _ last </proc/loadavg && [ "$last" -ge "$watcher" ] && [ $((last - leader)) -lt 200 ]; do
        if [ "$pid" -eq "$last" ]; then
            [ -n "$sleeper" ] && kill -s KILL "$sleeper"
            return $?
        fi
        [ "$pid" -lt "$last" ] || return 1
        while [ "$pid" -lt "$last" ]; do
            if [ $((pid += 1)) -eq "$watcher" ] || [ ! -e "/proc/$pid" ] || ! read -r stat <"/proc/$pid/stat"; then continue; fi
            # shellcheck disable=SC2086 # the fields after the command's name
            set -- ${stat##*) }
            case $others in
                *" $2 "*) others="$others$pid " ;;
                *) [ "$2" = "$watcher" ] && [ -z "$sleeper" ] && sleeper=$pid || return 1 ;;
            esac
        done
    done
    return 1
}

# kill_processes [rank]: kills what is left of the job, or of its ranks alone, however it detached itself.
# It looks in several rounds, since a process may fork before it is killed.
# shellcheck disable=SC2120 # watch.sh gives the argument
kill_processes() {
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        found=
        for file in $(job_processes "${1:-}"); do
            file=${file#/proc/}
            # The watcher's sleep is always there, and has no children to look for.
            read -r name <"/proc/${file%/*}/comm"
            kill -s KILL "${file%/*}" && [ "$name" != sleep ] && found=yes
        done
        # A subshell, or a process that has cleared its environment, is known by a file that it has open.
        if [ -n "${1:-}" ]; then
            kill_holders 2 "$here"/rank-*/stderr
        elif [ -e "$job/rank.sh" ]; then
            kill_holders 2 "$here"/rank-*/stderr "$here/output"
        else
            kill_holders 7 "$here/started"
        fi
        [ -n "$found" ] || return 0
    done
}

# kill_holders DESCRIPTOR FILE...: sets `found` if some process has one of the files open as that descriptor.
kill_holders() {
    descriptor=$1
    shift
    for file in /proc/[0-9]*; do
        [ -f "$file/fd/$descriptor" ] || continue
        for held; do
            # shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef
            [ "$file/fd/$descriptor" -ef "$held" ] && kill -s KILL "${file#/proc/}" && found=yes
        done
    done
}

# An MPI that is killed leaves its shared memory and its session folder behind. This lists them while the job's
# processes still run: the mapped files whose names an MPI gives, and the session folders that are named after one of
# the processes. A program's own files are never listed.
note_mpi_files() {
    [ -e "$job/rank.sh" ] || return 0
    names='sm_segment\.|vader_segment\.|osc_sm\.|osc_rdma\.|open_mpi\.|mpich_shar_tmp|mpich_vci|Intel_MPI_'
    names="$names|ucx_shm_posix_|psm[23]?_shm|fi_shm_|ib_shmem|ib_pool|slot_shmem|mv2_|mvp_"
    # shellcheck disable=SC2119 # all of the job's processes
    pids=$(job_processes | cut -d / -f 3 | tr '\n' '|')
    set --
    for file in $(echo "$pids" | tr '|' ' '); do set -- "$@" "/proc/$file/maps" "/proc/$file/environ"; done
    [ $# -gt 0 ] || return 0
    # The launcher may be dead already.
    ! read -r file <"$here/leader" || pids="$pids$file|"
    cat "$@" | tr '\0' '\n' | LC_ALL=C sed -n -E -e '/ \(deleted\)$/d' \
        -e "s#^[0-9a-f-]+ rw-s [^/]*((/.*)?/($names)[^/]*)\$#\\1#p" \
        -e "s#^(PMIX_SERVER_TMPDIR|OMPI_MCA_orte_jobfam_session_dir)=(/.*/(pid|ompi|dvm|prte[^/]*)\\.(${pids%|})(\\.[0-9]+)?)\$#\\2#p" |
        sort -u >>"$here/mpi-files"
}

# Removes what note_mpi_files listed, unless a process of another job has it mapped.
remove_mpi_files() {
    [ -s "$here/mpi-files" ] || return 0
    while IFS= read -r file; do
        if [ -d "$file" ]; then
            rm -rf "$file"
            # Open MPI 4 shares this parent between its jobs, and the last of them removes it.
            case $file in */ompi.*/pid.*) rmdir "${file%/*}" ;; esac
        elif [ -f "$file" ] && ! LC_ALL=C grep -q -s -F " $file" /proc/[0-9]*/maps; then
            rm -f "$file"
        fi
    done <"$here/mpi-files"
}

# remove_job ID [released]: stops it if it still runs. An attempt is released once the journal has its verdict.
remove_job() {
    # This makes the shell forget the jobs that are done, which it would search for ever.
    jobs >/dev/null
    use_job "$1"
    [ -z "${2:-}" ] || true >"$here/case"
    if [ -z "${2:-}" ] || [ ! -s "$here/status" ] || [ -e "$here/prolog" ] || [ -e "$here/ticked" ] ||
        [ -e "$here/failed" ]; then
        # Only one process may discard a job: the one that succeeds in removing the owner's file. A second one would take
        # the half-removed folder for a running job's, and wait for it.
        owner=$here/owner-$harness_owner
        [ -e "$owner" ] || [ -s "$here/case" ] || owner=
        { { [ -z "$owner" ] || rm "$owner"; } && discard_job "$1"; } </dev/null >/dev/null 2>&1 8<&- 9>&- &
        list_removers $!
        return 0
    fi
    # A job that ended before its first tick has left little, and starting `rm` for it would slow the next.
    # `started` is removed first, or a half-removed folder would look like a running job's.
    harness_finished="${harness_finished:-} job-$1/on-*/started job-$1"
    [ $((harness_finished_count += 1)) -lt 8 ] || remove_finished_jobs
}

remove_finished_jobs() {
    [ -n "${harness_finished:-}" ] || return 0
    # shellcheck disable=SC2086 # names and patterns without spaces
    { cd "$harness_workdir" && LC_ALL=C exec nice rm -rf $harness_finished; } >/dev/null 2>&1 8<&- 9>&- &
    harness_remover=$! harness_finished='' harness_finished_count=0
    list_removers $!
}

# list_removers [PID]: sets `harness_removers` to the processes that are still removing jobs, with this new one.
list_removers() {
    # shellcheck disable=SC2086 # pids
    set -- ${harness_removers:-} "$@"
    harness_removers=
    for pid; do
        ! check_child $$ "$pid" || harness_removers="$harness_removers $pid"
    done
}

# Waits, for ten seconds at most, until the files of every removed job are gone from the disk.
await_removals() {
    remove_finished_jobs
    tries=0
    while list_removers && [ -n "$harness_removers" ] && [ $((tries += 1)) -lt 100 ]; do sleep 0.1; done
}

discard_job() {
    use_job "$1"
    examine_attempt
    # shellcheck disable=SC1091 # written for each job
    [ ! -e "$here/epilog" ] || (. "$here/epilog")
    if [ -e "$here/started" ]; then
        stop_job "$1"
        # The supervisor does the same, unless it has been killed.
        kill_processes
        remove_mpi_files
    fi
    keep_attempt
    # On a shared file system, the last node to leave removes the rest.
    [ ! -e "$here/prolog" ] || rm -rf "$here"
    set -- "$job"/on-*
    # The supervisor may write its last file just as the folder goes.
    if [ -d "$here" ] || [ ! -d "$1" ]; then LC_ALL=C rm -rf "$job" || rm -rf "$job"; fi
    build=$harness_workdir/cache/build-$id
    # shellcheck disable=SC2034 # for release_lock
    [ ! -L "$build/unfinished" ] || { lock=$(readlink "$build/unfinished").lock && release_lock; }
    [ ! -d "$build" ] || [ -e "$build/published" ] || rm -rf "$build"
}

abandon_all_jobs() {
    remove_finished_jobs
    [ -z "${harness_remover:-}" ] || wait "$harness_remover"
    for harness_file in "$harness_workdir"/job-*/"on-$harness_node/owner-$harness_owner"; do
        # A new login may be claiming the job at this moment. The shell that removes the file owns the job.
        rm "$harness_file" || continue
        harness_file=${harness_file%/*/*}
        discard_job "${harness_file##*/job-}" &
    done
    wait
}
