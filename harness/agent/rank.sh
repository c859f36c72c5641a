# shellcheck shell=sh disable=SC2317 # program.sh calls the last three functions
# What the launcher starts in place of each rank. It runs the program in a folder of its own and
# keeps a record of it, because launchers blame the wrong rank, lose output and hide signals.
#
# It opens no descriptor above 2: the launcher may have given one to the rank.

main() {
    job=${0%/*}
    # Slurm's comes last: inside an allocation, ranks started by mpirun inherit a stale one.
    rank=${OMPI_COMM_WORLD_RANK:-${OMPI_MCA_ns_nds_vpid:-${MV2_COMM_WORLD_RANK:-${PMI_RANK:-}}}}
    rank=${rank:-${PMIX_RANK:-${PMI_ID:-${MPIRUN_RANK:-${SLURM_PROCID:-unknown}}}}}
    read -r node </proc/sys/kernel/hostname
    here=$job/on-$node
    # The folder is usually made already. A second process with this rank must make its own.
    record=$here/rank-$rank
    set -C
    if ! echo $$ 2>/dev/null >"$record/wrapper"; then
        record=$record-$$
        mkdir -p "$record/cwd" && echo $$ >"$record/wrapper"
    fi
    set +C
    cd "$record" || exit 125

    # Both a SIGSEGV and exit(139) give 139, but only for a signal does the shell write a line.
    exec 2>shell
    (become_program "$record")
    status=$?

    if [ "$status" -eq 0 ] && ! left_early; then
        [ -e "$here/stopping" ] || write_end
        # Any other process ignores this signal.
        read -r supervisor <"$here/started" && kill -s URG "$supervisor" 2>/dev/null
        exit 0
    fi
    # A rank that the harness stopped did not fail.
    if [ ! -e "$here/stopping" ]; then
        echo "${record##*/}" >>"$here/failed"
        write_end
    fi
    hold_back
    exit "$status"
}

write_end() {
    signal=
    # Named here, because the numbers differ between architectures.
    [ "$status" -le 128 ] || signal=$(kill -l "$status" 2>/dev/null)
    reported=silently
    [ ! -s shell ] || reported=reported
    echo "$status $reported $signal" >end
}

left_early() {
    inside=
    [ ! -f witness ] || while read -r _ event _; do
        case $event in init) inside=yes ;; finalized) inside= ;; esac
    done <witness
    [ -n "$inside" ]
}

# Once this wrapper exits, the launcher kills the other ranks. Some may be about to hit the same
# fault, or be writing their cores.
hold_back() {
    true >>end
    sleep 0.1
    await_dying "$here"
    await_release "$here"
}

# Runs in the process that becomes the program.
become_program() {
    harness_record=$1
    exec </dev/null >>"$1/stdout" 2>>"$1/stderr"
    # `$$` is still the wrapper's.
    cd -P /proc/self && echo "${PWD##*/}" >"$1/pid"
    # shellcheck disable=SC1091 # written for a job that spans nodes
    [ ! -e "$1/../environment" ] || . "$1/../environment"
    cd "$1/cwd" || exit 125
    harness_job=${0%/*}
    export HARNESS_JOB="${harness_job##*/job-}:rank"
    set --
    # shellcheck disable=SC1091 # written for each job
    . "${0%/*}/program.sh"
}

# work_in FOLDER: for a program that cannot run in a folder of its own. Its core lands there too.
work_in() {
    case $1 in \~/*) set -- "$HOME/${1#??}" ;; esac
    cd -- "$1" || exit 125
    pwd >"$harness_record/directory"
}

# allow_core KIB: as much as the hard limit and the free disk allow.
# shellcheck disable=SC3045 # dash, bash and BusyBox all have these options
allow_core() {
    ulimit -S -c "$(($1 * 2))" 2>/dev/null || ulimit -S -c "$(ulimit -H -c)"
}

# instrument WITNESS [emulated]: has the loader list what it loads, and preloads the witness.
instrument() {
    # These variables cannot hold a path with a separator in it. The wrapper's folder is the record.
    case $harness_record in *[\ :,]*) harness_record=/proc/$$/cwd ;; esac
    harness_preload=${1:+${harness_record}/../../../$1${LD_PRELOAD:+:}}${LD_PRELOAD:-}
    export HARNESS_WITNESS="$harness_record/witness"
    export ASAN_OPTIONS="verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}"
    export UBSAN_OPTIONS="print_stacktrace=1${UBSAN_OPTIONS:+:$UBSAN_OPTIONS}"
    if [ -n "${2:-}" ]; then
        # For the guest's loader alone, not the emulator's.
        unset LD_PRELOAD
        QEMU_SET_ENV=${QEMU_SET_ENV:+$QEMU_SET_ENV,}${harness_preload:+LD_PRELOAD=$harness_preload,}
        export QEMU_SET_ENV="${QEMU_SET_ENV}LD_DEBUG=reloc,LD_DEBUG_OUTPUT=$harness_record/loader"
        return
    fi
    [ -z "$harness_preload" ] || export LD_PRELOAD="$harness_preload"
    [ -n "${LD_DEBUG:-}" ] || export LD_DEBUG=reloc LD_DEBUG_OUTPUT="$harness_record/loader"
}

main
