# shellcheck shell=sh
# shellcheck disable=SC2030,SC2031 # Functions read the variables of the subshell that calls them.
# Finds a rank's core wherever this host puts cores, and changes no setting to do so.
# Only functions are defined here. Their bodies are subshells, so no variable escapes.

# find_core RANK_DIR PID NAME SINCE [INTO]
# RANK_DIR was the rank's working directory, NAME is its program's file name, and SINCE is a file
# that was made when it started. INTO is a folder of the rank's own, by default RANK_DIR, and its core
# may be in INTO/cores already. Brings the core to INTO/core.kept, or prints one sentence on why there is
# none and returns 1.
#
# A file's name only makes it a candidate. It is the rank's core if the pid inside it is the rank's
# and it is no older than SINCE. A core outside those folders is left in place, so core.kept may be a hard
# link and must not be changed. INTO/core.origin then names the original, for a report to say
# where cores pile up.
find_core() (
    exec </dev/null
    set +efu
    export LC_ALL=C
    pid=$2 name=$3 into=${5:-.}
    case $4 in /*) since=$4 ;; *) since=$PWD/$4 ;; esac
    [ -z "${5:-}" ] || ! core_keep "$into"/cores/* || return 0
    CDPATH='' cd -- "$1" 2>/dev/null || core_missing "The rank's working directory $1 is gone."
    root=$(core_system_root)
    pattern=$(core_pattern)

    core_is_ours "$into"/core.kept && return 0
    # qemu-user writes its guest's core itself, whatever the pattern.
    core_keep qemu_*_"$pid".core && return 0
    case $pattern in
        [\|@]*systemd*coredump*) core_from_systemd ;;
        \|*apport*) core_from_apport ;;
        \|*abrt*) core_from_abrt ;;
        [\|@]*) core_missing "This host hands cores to ${pattern#?}, which the harness cannot ask for them; look there, or have kernel.core_pattern set to core." ;;
        *) core_from_file ;;
    esac
)

core_pattern() { cat /proc/sys/kernel/core_pattern 2>/dev/null || echo core; }

# The prefix of /etc, /usr and /var. It is empty, except in tests.
core_system_root() { :; }

# shellcheck disable=SC3045 # dash, bash and BusyBox all have it.
core_hard_limit() { ulimit -H -c; }

# The functions below run inside find_core, in RANK_DIR, and read its variables.

# Prints why there is no core, and ends the subshell that calls it.
core_missing() {
    printf '%s\n' "$1"
    exit 1
}

core_from_file() (
    glob=$(core_glob)
    IFS=
    # With core_uses_pid, the kernel adds the pid to a pattern that has none.
    # shellcheck disable=SC2086 # The glob is to be expanded, and an empty IFS keeps it in one piece.
    set -- $glob $glob."$pid"
    core_keep "$@" && return 0

    # Ranks share a folder, so it may be another rank's.
    for file; do
        if core_is_recent "$file" && core_describe "$file" | grep -q " emulator "; then
            core_missing "The emulator wrote no core of $name, only one of itself; use qemu-user 11 or later, or a real machine."
        fi
    done
    core_check_limit
    case $pattern in */*) folder=${pattern%/*}/ ;; *) folder=./ ;; esac
    case $folder in
        *%*) core_missing "No core matches kernel.core_pattern, $pattern; the kernel makes no folders, so check that this one exists and is writable." ;;
        /* | ./) ;;
        *) core_missing "kernel.core_pattern, $pattern, needs a folder $folder in the rank's working directory; have it set to core or to an absolute path." ;;
    esac
    [ "$folder" != ./ ] || folder=$PWD
    [ -d "$folder" ] || core_missing "kernel.core_pattern puts cores in $folder, which does not exist; create it."
    [ -w "$folder" ] || core_missing "kernel.core_pattern puts cores in $folder, which this user cannot write to; make it writable."
    if df -Pk "$folder" 2>/dev/null | awk 'NR == 2 && $2 > 0 && $4 < 1024 { full = 1 } END { exit !full }'; then
        core_missing "There is no room for a core in $folder; free some."
    fi
    case $pattern in
        /*%[pPiI]*) ;;
        /*) core_missing "No core of this rank is at $pattern, where ranks can overwrite each other's; have %p added to kernel.core_pattern." ;;
    esac
    [ ! -f "$pattern" ] ||
        core_missing "The file named $pattern is no core of this rank, and may have replaced it; have %p added to kernel.core_pattern."
    core_missing "The kernel left no core at ${pattern:-an empty pattern}; check that $name is not setuid, and changes neither its directory nor its core limit."
)

# Only the pid and the host's name are known for sure: %e, for one, is the name of the thread.
core_glob() (
    PATTERN=$pattern HOST=$(uname -n) awk -v pid="$pid" 'BEGIN {
        pattern = ENVIRON["PATTERN"]
        for (at = 1; at <= length(pattern); at++) {
            text = substr(pattern, at, 1)
            if (text == "%") {
                field = substr(pattern, ++at, 1)
                if (field ~ /[cCdeEfFgiIPstu]/) { printf "*"; continue }
                text = field == "p" ? pid : field == "h" ? ENVIRON["HOST"] : field == "%" ? "%" : ""
            }
            gsub(/[[*?\\]/, "?", text)
            printf "%s", text
        }
    }'
)

core_check_limit() {
    [ "$(core_hard_limit)" != 0 ] ||
        core_missing "The hard limit on core size is 0; raise it for this user, in /etc/security/limits.conf or with the container's --ulimit core=-1."
}

core_from_systemd() (
    core_await systemd-coredum core_ask_systemd && return 0
    core_check_limit
    command -v coredumpctl >/dev/null ||
        core_missing "Cores go to systemd-coredump, but there is no coredumpctl here; in a container, run 'coredumpctl list' on the machine outside."
    core_missing "systemd-coredump has no core of pid $pid that this user may read; see 'coredumpctl info $pid', and Storage and ProcessSizeMax in coredump.conf."
)

core_ask_systemd() (
    trap 'rm -f "$into"/core.unpacked' EXIT
    coredumpctl --no-pager --since="@$(date -r "$since" +%s)" --output="$into"/core.unpacked dump "$pid" >/dev/null 2>&1 &&
        core_keep "$into"/core.unpacked && return 0
    # A user who may not read the journal may still read the file: core.COMMAND.UID.BOOT.PID.TIME.
    for file in "$root"/var/lib/systemd/coredump/core.*."$pid".*; do
        core_is_recent "$file" || continue
        core_keep "$file" && return 0
        case $file in *.zst) tool=zstd ;; *.lz4) tool=lz4 ;; *.xz) tool=xz ;; *) continue ;; esac
        "$tool" -dc <"$file" >"$into"/core.unpacked 2>/dev/null && core_keep "$into"/core.unpacked && return 0
    done
    return 1
)

core_from_apport() (
    core_await apport core_ask_apport && return 0
    core_check_limit
    core_check_collector apport
    core_missing "apport kept no core of pid $pid; see /var/log/apport.log, or have kernel.core_pattern set to core."
)

# Older versions write to the working directory. A report is made for packaged programs only.
core_ask_apport() (
    core_keep_whole core core."$pid" "$root"/var/lib/apport/coredump/core.*."$pid".* && return 0
    trap 'rm -rf "$into"/core.report' EXIT
    for report in "$root"/var/crash/*.crash; do
        core_is_recent "$report" || continue
        grep -qs "^ Pid:[[:space:]]*$pid\$" "$report" || continue
        rm -rf "$into"/core.report
        apport-unpack "$report" "$into"/core.report >/dev/null 2>&1 && core_keep_whole "$into"/core.report/CoreDump && return 0
    done
    return 1
)

core_from_abrt() (
    core_await abrt-hook-ccpp core_ask_abrt && return 0
    core_check_collector abrt
    core_missing "abrt kept no core of pid $pid that this user may read; set MakeCompatCore = yes in /etc/abrt/plugins/CCpp.conf, and allow cores with ulimit -c."
)

core_ask_abrt() (
    folder=$(sed -n 's/^ *DumpLocation *= *//p' "$root/etc/abrt/abrt.conf" 2>/dev/null | tail -n 1)
    core_keep_whole core core."$pid" "$root${folder:-/var/spool/abrt}"/ccpp-*-"$pid"/coredump \
        "$root"/var/tmp/abrt/ccpp-*-"$pid"/coredump
)

# The pattern belongs to the kernel, so a container sees that of the machine outside.
core_check_collector() {
    program=${pattern#?}
    [ -e "$root${program%% *}" ] ||
        core_missing "Cores go to $1 on the machine outside this container; have kernel.core_pattern set to core there."
}

# core_await PROCESS_NAME ATTEMPT
# A collector is still at work when the rank has gone. Tries for a minute at most, and for only two
# seconds after the collector was last seen.
core_await() (
    waited=0 idle=0
    until "$2"; do
        if core_collector_runs "$1"; then idle=0; else idle=$((idle + 1)); fi
        [ "$idle" -le 2 ] && [ "$waited" -lt 60 ] || return 1
        sleep 1
        waited=$((waited + 1))
    done
)

# Where /proc hides other users' processes, it may be running.
core_collector_runs() ( [ ! -r /proc/1/comm ] || cat /proc/[0-9]*/comm 2>/dev/null | grep -qx "$1" )

# core_keep CANDIDATE...
core_keep() (
    for file; do
        core_is_ours "$file" || continue
        case ${file#"$into"/} in
            /* | *../*)
                rm -f "$into"/core.kept
                ln -- "$file" "$into"/core.kept 2>/dev/null || cp -- "$file" "$into"/core.kept 2>/dev/null || rm -f "$into"/core.kept
                # Under a pattern without a pid, the next rank may just have replaced it.
                core_is_ours "$into"/core.kept || { rm -f "$into"/core.kept && continue; }
                printf '%s\n' "$file" >"$into"/core.origin
                ;;
            *) mv -f -- "$file" "$into"/core.kept || continue ;;
        esac
        return 0
    done
    return 1
)

# As core_keep, for files that a collector may still be writing.
core_keep_whole() (
    for file; do
        description=$(core_describe "$file") || continue
        [ "$(wc -c <"$file")" -ge "${description##* }" ] && core_keep "$file" && return 0
    done
    return 1
)

core_is_ours() ( core_is_recent "$1" && core_describe "$1" | grep -q "^$pid program " )

# "Not older" rather than "newer", because a rank can die within one tick of the file system's clock.
core_is_recent() { [ -f "$1" ] && [ -z "$(find "$since" -newer "$1" 2>/dev/null)" ]; }

# Prints the pid in a core, "emulator" or "program", and the size that the whole core has.
core_describe() (
    file=$1
    [ -f "$file" ] && [ -r "$file" ] || return 1
    case $(od -An -tx1 -N6 <"$file" | tr -d ' ') in
        7f454c460101) word=4 order=little ;;
        7f454c460102) word=4 order=big ;;
        7f454c460201) word=8 order=little ;;
        7f454c460202) word=8 order=big ;;
        *) return 1 ;;
    esac
    [ "$(core_number 16 2)" = 4 ] || return 1
    first_segment=$(core_number $((24 + word)) "$word")
    segment_count=$(core_number $((32 + 3 * word)) 2)
    last_segment=$((first_segment + (segment_count - 1) * (8 + 6 * word)))
    size=$(($(core_number $((last_segment + word)) "$word") + $(core_number $((last_segment + 4 * word)) "$word")))

    # The first segment holds the notes. NT_PRPSINFO (3) is among the first, and on every architecture
    # ends in four ids, of which the pid is the first, 16 bytes of name and 80 of command line.
    note=$(core_number $((first_segment + word)) "$word")
    for _ in 1 2 3 4; do
        end=$((note + 20 + ($(core_number $((note + 4)) 4) + 3) / 4 * 4))
        if [ "$(core_number $((note + 8)) 4)" = 3 ]; then
            command=$(dd if="$file" bs=1 skip=$((end - 80)) count=80 2>/dev/null | tr '\000' ' ')
            command=${command%% *}
            # A long path loses its end there, and the name then shows the emulator.
            [ ${#command} -lt 79 ] || command=$(dd if="$file" bs=1 skip=$((end - 96)) count=15 2>/dev/null | tr -d '\000')
            case ${command##*/} in "$name") kind=program ;; qemu-* | *-binfmt-P) kind=emulator ;; *) kind=program ;; esac
            echo "$(core_number $((end - 112)) 4) $kind $size"
            return 0
        fi
        note=$end
    done
    return 1
)

# core_number OFFSET BYTES, from core_describe's file; 0 beyond its end.
core_number() (
    od -An -v -tu1 -j "$1" -N "$2" -- "$file" 2>/dev/null | awk -v order="$order" '
        { for (at = 1; at <= NF; at++) value = value * 256 + $(order == "big" ? at : NF + 1 - at) }
        END { printf "%.0f\n", (value < 1e15 ? value : 0) }'
)
