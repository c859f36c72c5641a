# shellcheck shell=sh disable=SC2154 # `job` and `here` are set in jobs.sh
# Replies with what a finished job left behind: its records, its output, its cores and the kernel's log.

# collect_job ID BYTES RANK_0_BYTES: the records, and the first bytes of each stream.
collect_job() {
    use_job "$1"
    reply here "$here"
    reply_file status "$here/status" overdue "$here/overdue" quiet "$here/quiet" failed "$here/failed"
    reply_head output "$here/output" "$2"
    [ ! -e "$here/rdma-before" ] || reply_counters
    reply_file load-before "$here/load-before" load-after "$here/load-after"
    reply_directory
    part loaded
    if cd "$here"; then
        LC_ALL=C grep -s -F 'relocation processing: ' /dev/null rank-*/loader.*
        cd "$harness_workdir" || return
    fi
    for record in "$here"/rank-*; do
        [ -e "$record/wrapper" ] || continue
        reply rank "${record##*/}"
        reply_file pid "$record/pid" end "$record/end" shim "$record/shim" load "$record/load" \
            forced "$record/forced" no-stack "$record/no-stack"
        case ${record##*/} in rank-0 | rank-0-*) bytes=$3 ;; *) bytes=$2 ;; esac
        for name in stdout stderr stack; do
            reply_head "$name" "$record/$name" "$bytes"
        done
        for file in "$record"/cores/* "$fresh"/core* "$fresh"/qemu_*.core; do
            [ ! -f "$file" ] || part core
        done
    done
    return 0
}

# Sets `fresh` to the ranks' fresh directory. A job that spans nodes has it beside the nodes' folders, so
# the nodes share it if they see each other's.
reply_directory() {
    fresh=$here/ranks/cwd
    [ -d "$job/cwd" ] || return 0
    fresh=$job/cwd
    set -- "$job"/on-*
    reply nodes-seen $#
    set -- "$fresh"/*
    [ ! -e "$1" ] || part has-files
}

# reply_head NAME FILE BYTES
reply_head() {
    [ -f "$2" ] && [ -s "$2" ] || return 0
    part "$1"
    LC_ALL=C head -c "$3" "$2"
}

# reply_tail FILE BYTES
reply_tail() {
    reply listing "$(ls -ln "$1")"
    part tail
    tail -c "$2" "$1"
    save_reports "$1" "$(wc -c <"$1")"
    reply_head reports "$1.reports" 262144
}

# save_reports FILE SIZE: copies sanitizers' reports from the first SIZE bytes of a long output, whose
# middle is left out. Each call goes on a little before the place where the last one ended.
save_reports() (
    from=0
    [ ! -s "$1.searched" ] || read -r from <"$1.searched"
    tail -c +$((from + 1)) "$1" | head -c $(($2 - from)) | tr -d '\000' |
        LC_ALL=C grep -a -E -m 100 -A 20 ': runtime error: |ERROR: [A-Za-z]+Sanitizer' |
        grep -a -E 'runtime error: |Sanitizer|^ +#[0-9]+ 0x' >>"$1.reports"
    echo $(($2 > 4096 ? $2 - 4096 : 0)) >"$1.searched"
) 2>/dev/null

harness_old_kernel_line=$(dmesg 2>/dev/null | tail -n 1)

# reply_kernel ID: the end of the kernel's log, with the line that ended it at login.
reply_kernel() {
    use_job "$1"
    reply_file oom-kills-before "$here/oom-kills"
    # shellcheck disable=SC2034 # the next job must not take this one's kill for its own
    harness_counted_at=
    part oom-kills
    grep '^oom_kill ' /proc/vmstat
    reply old-line "$harness_old_kernel_line"
    part kernel-log
    dmesg 2>/dev/null | tail -n 400
}

# examine_core RECORD PID EXECUTABLE [unwind]: finds a rank's core, unwinds it and compresses it.
# The core may have filled the disk, so no part of the reply goes through a file.
examine_core() {
    cwd=$1/cores
    [ ! -f "$1/directory" ] || IFS= read -r cwd <"$1/directory"
    if ! why=$(find_core "$cwd" "$2" "${3##*/}" "$1/pid" "$1"); then
        reply no-core "$why"
        return
    fi
    reply_file origin "$1/core.origin"
    mv "$1/core.kept" "$1/core"
    reply listing "$(ls -lnL "$1/core")"
    # Both run at once. `cat` holds back the reply of pack_core until reply_stack has finished.
    pack_core "$1/core" | { [ -z "$4" ] || reply_stack "$1/core" "$3"; cat; }
}

# pack_core CORE
pack_core() {
    if why=$({ gzip -1 -c <"$1" >"$1.gz"; } 2>&1); then
        reply packed "$(ls -ln "$1.gz")"
    else
        rm -f "$1.gz"
        reply not-packed "$why"
    fi
}

# reply_stack CORE EXECUTABLE
reply_stack() {
    if text=$(unwind_core "$1" "$2" 2>&1); then part stack; else part no-stack; fi
    printf '%s\n' "$text" | head -c 4194304
}

# resolve_file PATH SYSROOT: where a file that a rank loaded really is. Sets `located`, and fails if there is no such file.
resolve_file() {
    reply file "$1"
    if [ -n "$2" ] && [ -e "$2$1" ]; then located=$2$1; else located=$1; fi
    [ -f "$located" ] && part real && readlink -f "$located"
}

# locate_file PATH SYSROOT: the same, with its size.
locate_file() {
    ! resolve_file "$1" "$2" || reply listing "$(ls -lnL "$located")"
}

# inspect_library PATH SYSROOT
inspect_library() {
    resolve_file "$1" "$2" || return 0
    set -- "$located"
    reply_head header "$1" 4096
    # Reading a large library costs as much as several jobs. Any change to it changes its ctime.
    state=$(stat -L -c '%d %i %s %y %z' "$1") || state=$id
    kept="$harness_workdir/cache/sha256-$harness_node $state"
    [ -s "$kept" ] || { sha256sum <"$1" >"$here/sha256" && mv "$here/sha256" "$kept"; }
    reply_file sha256 "$kept"
} 2>/dev/null

# reply_source FILE LINE
reply_source() {
    [ ! -f "$1" ] || reply source "$(sed -n "$2p" "$1")"
}

# reply_functions MODULE SYSROOT ADDRESS: each function at an address, and below it its file and line.
reply_functions() {
    part functions
    [ ! -e "$2$1" ] || set -- "$2$1" "$2" "$3"
    # eu-addr2line also fails when it has printed a function that has no line.
    DEBUGINFOD_URLS='' eu-addr2line -C -f -i --debuginfo-path=":.debug:$2/usr/lib/debug" -e "$1" "$3" | grep . ||
        addr2line -C -f -i -e "$1" "$3"
} 2>/dev/null
