# shellcheck shell=sh disable=SC2154,SC2034 # the agent is one script, in several files
# The shell that stays open on a host. The controller sends it commands, one request at a time.
#
# A reply goes to standard output, cut into named parts by lines that start with a random marker, so that neither a
# start-up file nor a file's content can be mistaken for one. The events of background jobs go to standard error. When
# standard input ends, for whatever reason, the shell cleans up and exits.
#
# The user's `setup` runs in this shell, hence the prefix on variables that outlive a request.

# The controller has put the text of the agent's functions in `harness_functions`. This code defines
# them, at the start and again after each `setup`, which may have replaced some.
#
# Where the host has `setsid`, each `sh` that they start, and so each of the user's build steps, gets
# a process group of its own. A step's `kill 0` then ends that step alone.
harness_setsid=$(command -v setsid)
# shellcheck disable=SC2016 # for `eval`
harness_define='\unalias -a
[ -z "$harness_setsid" ] || alias sh="\"\$harness_setsid\" sh"
eval "$harness_functions"
unalias -a'
eval "$harness_define"

exec 8<&0 9>&2

part() {
    printf '\n%s part %s\n' "$harness_marker" "$1"
}

# reply NAME TEXT
reply() {
    printf '\n%s part %s\n%s' "$harness_marker" "$1" "$2"
}

# reply_file NAME FILE [NAME FILE]...: replies with a few short lines of each, in one write and with no new process.
reply_file() {
    harness_text=
    while [ $# -gt 1 ]; do
        if [ -f "$2" ]; then
            harness_text="$harness_text
$harness_marker part $1
"
            while IFS= read -r harness_line; do
                harness_text="$harness_text$harness_line
"
            done <"$2"
        fi
        shift 2
    done
    printf %s "$harness_text"
}

end_reply() {
    printf '\n%s end %s\n' "$harness_marker" "$1"
}

# send_event JOB EVENT
send_event() {
    printf '\n%s %s %s\n' "$harness_marker" "$1" "$2" >&9
}

# receive FILE BYTES: appends raw bytes from the controller. A shell reads its input ahead, so the
# controller sends them only once it has seen `ready`. All of them are read even if the disk is
# full, or the rest would be run as commands.
receive() {
    part ready
    { head -c "$2" <&8 || kill $$; } | { cat >>"$1" || ! cat >/dev/null; }
}

# send FILE SKIP COUNT, both in MiB.
send() {
    [ -f "$1" ] && [ -r "$1" ] || ! echo "cannot read $1" || return
    part content
    dd if="$1" bs=1048576 skip="$2" count="$3" 2>/dev/null
}

# run_setup CODE: the user's own shell code, usually written with bash and a login shell in mind.
run_setup() {
    case $1 in *module* | *ml\ *) find_modules ;; esac
    case $1 in */share/spack/setup-env.sh*) find_spack "${1%%/share/spack/setup-env.sh*}" ;; esac
    command -v source >/dev/null 2>&1 || eval 'source() { harness_file=$1; shift; . "$harness_file"; }'
    # The redirection of the output is undone afterwards, and with it any that the code has made.
    eval_setup "$1" </dev/null >&2 8<&- 9>&-
    harness_status=$?
    # The code's own variables and functions stay, unless they would change what the agent does.
    set +aCefmu
    unset IFS
    unset -f alias cat cd chmod command cp cut date dd df echo env find flock grep gzip head id jobs kill ln ls \
        mkdir mv nice printf read rm rmdir sed sh sleep sort tail tar test tr true unalias wait wc
    eval "$harness_define"
    [ "$harness_status" -eq 0 ] || echo "setup exited with status $harness_status"
    return "$harness_status"
}

# A `return` in the user's code ends only this function.
eval_setup() {
    command eval "$1"
}

# `module` is a shell function, which a shell started by sshd has not inherited.
find_modules() {
    for harness_file in "${MODULESHOME:-/usr/share/modules}/init/sh" /etc/profile.d/modules.sh \
        /etc/profile.d/lmod.sh /usr/share/lmod/lmod/init/sh; do
        command -v module >/dev/null 2>&1 && return
        # shellcheck disable=SC1090
        [ ! -r "$harness_file" ] || . "$harness_file"
    done
}

# find_spack CODE: the code ends in Spack's root. Spack's script finds itself by bash's means, or by the
# files that `$$` has open, and in dash's subshell it has neither.
find_spack() {
    harness_file=$(printf %s "${1##* }" | tr -d "\"'")
    case $harness_file in [/~$]*) command eval "SPACK_ROOT=$harness_file" && export SPACK_ROOT ;; esac
}

# exec_on_node NODE CODE REMOTE_SHELL...: replaces this shell with one that runs CODE on a node of the batch job.
exec_on_node() {
    harness_node=$1 harness_text=$2 harness_line=$(uname -n)
    shift 2
    # Either name may lack the domain.
    case $harness_node. in "$harness_line".*) exec sh -c "$harness_text" 8<&- 9>&- ;; esac
    case $harness_line in "$harness_node".*) exec sh -c "$harness_text" 8<&- 9>&- ;; esac
    exec "$@" "$harness_node" "$harness_text" 8<&- 9>&-
}

use_prefix() {
    case $1 in /usr | /usr/ | /) return 0 ;; esac
    PATH=$1/bin:$PATH
    for harness_file in "$1/lib/release" "$1/lib" "$1/lib64"; do
        [ ! -d "$harness_file" ] || export LD_LIBRARY_PATH="$harness_file${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    done
}

# open_workdir PARENT OWNER: all that the harness writes on this host goes into one private folder.
open_workdir() {
    harness_owner=$2
    case $1 in
        "") set -- "${TMPDIR:-/tmp}" ;;
        \~/*) set -- "$HOME/${1#??}" ;;
    esac
    harness_uid=$(id -u)
    harness_workdir=${1%/}/harness-$harness_uid
    [ -d "$harness_workdir" ] || { mkdir -p "$1" && (umask 077 && mkdir -p "$harness_workdir"); } || return
    # shellcheck disable=SC3067 # dash, bash and BusyBox all have -O
    if [ -L "$harness_workdir" ] || [ ! -O "$harness_workdir" ]; then
        echo "$harness_workdir belongs to someone else; set another workdir"
        return 1
    fi
    chmod 700 "$harness_workdir" && cd "$harness_workdir" && { [ -d cache ] || mkdir -p cache; } || return
    read -r harness_node </proc/sys/kernel/hostname || ! echo "the host has no Linux /proc" || return
    # An input that never ends, for launchers. Hydra passes an end of file on to its proxy, and dies
    # of SIGPIPE if a short job is over by then.
    if mkfifo "idle-$harness_owner"; then exec 6<>"idle-$harness_owner" && rm "idle-$harness_owner"; else exec 6</dev/null; fi
    watch_controller </dev/null >/dev/null 2>&1 8<&- 9>&- &
    harness_watchdog=$!
    # In a trap, bash gives a bare `return` the status from before the trap. All that a trap calls must name its status.
    trap 'trap "" HUP PIPE TERM USR1 USR2 XCPU; { kill "$harness_watchdog"; abandon_all_jobs; } >/dev/null 2>&1' EXIT
    # Grid Engine warns with the last three before it kills a job.
    trap 'exit 1' HUP PIPE TERM USR1 USR2 XCPU
    reply workdir "$harness_workdir"
    reply home "$HOME"
    reply_file boot_id /proc/sys/kernel/random/boot_id
}

# A cut link or a frozen controller sends no end of file, and a shell that is killed runs no trap.
# The controller sends a request every five seconds, so a minute without one means that it is gone.
watch_controller() {
    inherited=${!:-}
    # A child that has only just been forked still has this handler, and would lose a SIGTERM.
    trap '[ "${!:-}" = "$inherited" ] || kill -s KILL $!; wait; exit' TERM
    trap '' HUP
    idle=0 switches=
    while [ "$idle" -lt 12 ] && [ -d "/proc/$$" ]; do
        sleep 5 &
        wait $!
        before=$switches
        switches=$(grep ^voluntary_ctxt_switches "/proc/$$/status")
        if [ -n "$before" ] && [ "$switches" = "$before" ]; then idle=$((idle + 1)); else idle=0; fi
    done
    [ "$idle" -lt 12 ] || kill -s KILL $$
    abandon_all_jobs
}
