# shellcheck shell=sh disable=SC2317 # program.sh calls the last functions
# What the launcher starts in place of each rank. It runs the program and keeps a record of it, because
# launchers blame the wrong rank, lose output and hide signals. With arguments, it runs those as a child
# of MPI_Comm_spawn.
#
# It opens no descriptor above 2: the launcher may have given one to the rank. Until the program has
# started, it sets only variables named harness_*: any other may be in the program's environment.

main() {
    # Slurm's variable comes last: inside an allocation, ranks started by mpirun inherit a stale one.
    harness_rank=${OMPI_COMM_WORLD_RANK:-${OMPI_MCA_ns_nds_vpid:-${MV2_COMM_WORLD_RANK:-${PMI_RANK:-}}}}
    harness_rank=${harness_rank:-${PMIX_RANK:-${PMI_ID:-${MPIRUN_RANK:-${SLURM_PROCID:-unknown}}}}}
    read -r harness_node </proc/sys/kernel/hostname
    harness_job=${0%/*} harness_started_in=$PWD
    harness_here=$harness_job/on-$harness_node
    [ ! -e "$harness_here/singleton" ] || harness_rank=0
    [ $# -eq 0 ] || harness_rank=spawned
    # The folder is usually made already. A second process with this rank must make its own.
    harness_record=$harness_here/rank-$harness_rank
    set -C
    if ! echo $$ 2>/dev/null >"$harness_record/wrapper"; then
        harness_record=$harness_record-$$
        mkdir -p "$harness_record/cores" && echo $$ >"$harness_record/wrapper"
    fi
    set +C
    cd "$harness_record" || exit 125

    # Both a SIGSEGV and exit(139) give 139, but only for a signal does the shell write a line.
    exec 2>shell
    [ ! -e "$harness_here/proc-stat" ] || note_load_before 2>/dev/null
    (become_program "$@")
    status=$? here=$harness_here record=$harness_record
    [ ! -e "$here/proc-stat" ] || note_load_after 2>/dev/null

    if [ "$status" -eq 0 ] && ! left_early; then
        [ -e "$here/stopping" ] || write_end
        # Any other process ignores this signal.
        read -r supervisor <"$here/started" && kill -s URG "$supervisor" 2>/dev/null
        exit 0
    fi
    # A rank without the shim dumps core in the shared folder, where the next rank's core would replace it.
    for core in "$here/ranks/cwd/core" "$harness_job/cwd/core"; do
        [ ! -f "$core" ] || ln "$core" cores/shared 2>/dev/null
    done
    # A rank that the harness stopped did not fail.
    is_failure=
    [ -e "$here/stopping" ] || is_failure=yes
    [ "$status" -ne 143 ] || true >terminated
    [ -z "$is_failure" ] || echo "${record##*/}" >>"$here/failed"
    # A scheduler that ends its job sends SIGTERM to one process after another. It may be about to reach this wrapper,
    # and then the rank has not failed by itself.
    [ ! -e terminated ] || sleep 0.5
    [ -z "$is_failure" ] || write_end
    # A probe's ranks have nothing left to do after MPI_Finalize, and a launcher may take seconds over ending them.
    [ "$status" -ne 1 ] || [ ! -e "$here/probe" ] || ! grep -qs ' finalized$' shim || exit 0
    delay_launcher
    exit "$status"
}

# A timed job records what else its machine does, and starts no process for that. The first rank to start copies the
# processors' times, and so does the last to end. `diagnosis/load.rs` reads the records.
note_load_before() {
    read_ticks "$PPID"
    harness_launcher_ticks=$harness_ticks
    set -C
    if true >"$harness_here/load-before"; then copy_processors >>"$harness_here/load-before"; fi
    set +C
}

note_load_after() {
    while read -r name processors && [ "$name" != Cpus_allowed_list: ]; do :; done <"/proc/$$/status"
    read_ticks "$PPID"
    launcher="$PPID $harness_launcher_ticks $harness_ticks"
    read_ticks $$
    echo "$launcher $((harness_ticks + harness_childrens_ticks)) $processors" >load
    for other in "$here"/rank-*; do
        [ -e "$other/load" ] || [ ! -e "$other/wrapper" ] || return 0
    done
    copy_processors >>"$here/load-after"
}

# read_ticks PID: sets the processor time of a process, and that of the children which it has waited for.
read_ticks() {
    harness_line=
    read -r harness_line <"/proc/$1/stat"
    # shellcheck disable=SC2086 # the fields after the command's name
    set -- ${harness_line##*) }
    harness_ticks=$((${12:-0} + ${13:-0})) harness_childrens_ticks=$((${14:-0} + ${15:-0}))
}

copy_processors() {
    read -r harness_file <"$harness_here/proc-stat"
    while read -r harness_line && [ "${harness_line#cpu}" != "$harness_line" ]; do
        echo "$harness_line"
    done <"$harness_file"
}

write_end() {
    signal=
    # The signal is named on the host, because the numbers differ between architectures.
    [ "$status" -le 128 ] || signal=$(kill -l "$status" 2>/dev/null)
    reported=silently
    [ ! -s shell ] || reported=reported
    echo "$status $reported $signal" >end
}

left_early() {
    inside=
    [ ! -f shim ] || while read -r _ event _; do
        case $event in init) inside=yes ;; finalized) inside= ;; esac
    done <shim
    [ -n "$inside" ]
}

# Once this wrapper exits, the launcher kills the other ranks. Some may be about to hit the same
# fault, or be writing their cores.
delay_launcher() {
    true >>end
    sleep 0.1
    await_dying "$here"
    await_release "$here"
}

# Runs in the process that becomes the program.
become_program() {
    exec </dev/null >>"$harness_record/stdout" 2>>"$harness_record/stderr"
    # `$$` is still the wrapper's.
    cd -P /proc/self && echo "${PWD##*/}" >"$harness_record/pid"
    # shellcheck disable=SC1091 # written for a job that spans nodes
    [ ! -e "$harness_here/environment" ] || . "$harness_here/environment"
    export HARNESS_JOB="${harness_job##*/job-}:rank"
    unset -f main
    # shellcheck disable=SC1091 # written for each job
    . "$harness_job/program.sh"
}

# work_in FOLDER
work_in() {
    case $1 in \~/*) set -- "$HOME/${1#??}" ;; esac
    cd -- "$1" || exit 125
    pwd >"$harness_record/directory"
}

# work_in_fresh FOLDER: one that belongs to this job, and that its ranks share.
work_in_fresh() {
    [ -d "$1" ] || mkdir -p "$1"
    work_in "$1"
}

# need_file PATH
need_file() {
    [ -e "$1" ] || { echo "the test needs the file ${1##*/}, which is not there" >&2 && exit 125; }
}

# use_own_tools FOLDER: a test that calls a plain mpiexec or mpicc must get those of the install that built it.
use_own_tools() {
    export HARNESS_PATH="$PATH"
    export PATH="$1:$PATH"
}

# place_input NAME: moves the record's file `input` here. Another rank may be reading its own copy.
place_input() {
    [ -e "$1" ] || mv -f "$harness_record/input" "$1"
}

# become_child [COMMAND...]: for a child of MPI_Comm_spawn, which stays where its launcher was asked to
# start it.
become_child() {
    [ $# -gt 0 ] || return 0
    # shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef
    [ "$harness_started_in" -ef "$harness_here" ] || work_in "$harness_started_in"
    exec "$@"
}

# allow_core KIB: as much as the hard limit and the free disk allow.
# shellcheck disable=SC3045 # dash, bash and BusyBox all have these options
allow_core() {
    ulimit -S -c "$(($1 * 2))" 2>/dev/null || ulimit -S -c "$(ulimit -H -c)"
}

# instrument SHIM [emulated]: has the loader list what it loads, and preloads the shim.
instrument() {
    # These variables cannot hold a path with a separator in it. The wrapper's folder is the record.
    case $harness_record in *[\ :,]*) harness_record=/proc/$$/cwd ;; esac
    harness_preload=${1:+${harness_record}/../../../$1${LD_PRELOAD:+:}}${LD_PRELOAD:-}
    export HARNESS_SHIM="$harness_record/shim"
    export ASAN_OPTIONS="verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}"
    export UBSAN_OPTIONS="print_stacktrace=1${UBSAN_OPTIONS:+:$UBSAN_OPTIONS}"
    if [ -n "${2:-}" ]; then
        # For the guest's loader alone, not the emulator's.
        unset LD_PRELOAD
        QEMU_SET_ENV=${QEMU_SET_ENV:+$QEMU_SET_ENV,}${harness_preload:+LD_PRELOAD=$harness_preload,}
        export QEMU_SET_ENV="${QEMU_SET_ENV}HARNESS_EMULATED=1,LD_DEBUG=reloc,LD_DEBUG_OUTPUT=$harness_record/loader"
        return
    fi
    # Where core_pattern is a plain file name, the shim makes the core go to the rank's own folder.
    harness_pattern=
    [ ! -r /proc/sys/kernel/core_pattern ] || read -r harness_pattern </proc/sys/kernel/core_pattern
    case $harness_pattern in [\|@]* | */*) ;; *) export HARNESS_CORES="$harness_record/cores" ;; esac
    [ -z "$harness_preload" ] || export LD_PRELOAD="$harness_preload"
    [ -n "${LD_DEBUG:-}" ] || export LD_DEBUG=reloc LD_DEBUG_OUTPUT="$harness_record/loader"
}

main "$@"
