# shellcheck shell=sh
# Tells whether a rank is in the middle of dying. Killing it then would cut its core short.
# Both the rank's wrapper and the shell that supervises the job load this.

# pid_of RECORD: sets `pid` to the rank's MPI process, which a wrapper script may have started.
pid_of() {
    pid=
    [ ! -f "$1/pid" ] || read -r pid <"$1/pid"
    [ ! -f "$1/shim" ] || while read -r recorded event _; do
        [ "$event" != init ] || pid=$recorded
    done <"$1/shim"
    [ -n "$pid" ]
}

# Sets `dying` to `dumping`, to `handling` or to nothing, for the worst of the ranks in folder $1.
# shellcheck disable=SC2034
find_dying() {
    dying=
    for peer in "$1"/rank-*; do
        if [ -e "$peer/end" ] || ! pid_of "$peer"; then continue; fi
        read -r stat 2>/dev/null <"/proc/$pid/stat" || stat=Z
        # shellcheck disable=SC2086 # the fields after the command's name
        set -- ${stat##*) }
        if [ "$1" = Z ]; then
            # The rank has ended. Its wrapper is about to record how, unless that has ended too. A zombie has no cwd.
            read -r wrapper <"$peer/wrapper"
            [ ! -e "/proc/$wrapper/cwd" ] || dying=${dying:-handling}
        # PF_SIGNALED or PF_EXITING in the flags; ILL, ABRT, BUS, FPE or SEGV blocked, as in their handlers.
        elif [ $(($7 & 0x400)) -ne 0 ]; then
            dying=dumping
        elif [ $((($7 & 0x4) | (${30} & 0x6e8))) -ne 0 ]; then
            dying=${dying:-handling}
        fi
    done
}

# Waits until no rank in folder $1 is dying: ten minutes for a core, five seconds for a handler,
# since a healthy program may keep those signals blocked too.
await_dying() {
    tries=0
    while find_dying "$1"; do
        tries=$((tries + 1))
        case $dying in
            dumping) [ "$tries" -lt 12000 ] || return 0 ;;
            handling) [ "$tries" -lt 100 ] || return 0 ;;
            *) return 0 ;;
        esac
        sleep 0.05
    done
}

# In a job on several nodes, ranks may be dying on another node. The controller removes `hold` once it has asked every
# node. If the controller is gone, the wait ends after a minute.
await_release() {
    tries=0
    while [ -e "$1/hold" ] && [ $((tries += 1)) -lt 600 ]; do
        sleep 0.1
    done
}
