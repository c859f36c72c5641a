# shellcheck shell=sh disable=SC2154 # `id`, `job`, `here` and `leader` are set in jobs.sh
# Watches a running job from its folder, and ends it when its time is up. None of this
# needs the controller, except to keep the nodes of one job in step.

# watch LIMIT SILENCE
watch() {
    read -r started _ </proc/uptime
    seconds=0 quiet=0 failing=0 sizes=
    tick=1
    while [ ! -e status ] && LC_ALL=C sleep "$tick" && [ ! -e status ]; do
        # A job whose folder has been deleted could never be found again.
        [ -d "$here" ] || { kill -s KILL "$leader"; return 0; }
        true >ticked
        read -r now _ </proc/uptime
        # Under load a tick takes longer.
        seconds=$((seconds + tick))
        [ $((${now%.*} - ${started%.*} - 1)) -le "$seconds" ] || seconds=$((${now%.*} - ${started%.*} - 1))
        # A survey or a build needs less care than an MPI job, and on an emulated host each tick takes a tenth of a second.
        if [ -e "$job/rank.sh" ] || [ $(($1 - seconds)) -lt 10 ]; then tick=1; else tick=10; fi
        watch_output "$2"
        # A child that a rank left behind may hold the launcher's pipes open.
        ! have_all_ended || kill_processes rank
        if [ -e failed ]; then
            if [ -e hold ]; then send_event "$id" failing; else failing=$((failing + 1)); fi
        fi

        if [ -s give-up ]; then
            give_up "$(cat give-up)"
        elif [ "$failing" -gt 3 ]; then
            # A launcher does not always notice that a rank has failed.
            give_up stuck
        elif [ "$seconds" -ge "$1" ]; then
            give_up timeout
        elif [ "$2" -gt 0 ] && [ "$quiet" -ge "$2" ] && [ ! -e prolog ]; then
            give_up silence
        else
            continue
        fi
        return 0
    done
}

have_all_ended() {
    for record in rank-*; do
        [ -e "$record/end" ] || return 1
    done
}

# Counts the ticks since anything was printed, which for an MPI job are seconds. The middle of a very large output is freed
# as it comes, since only its head and tail will be read.
watch_output() {
    before=$sizes
    sizes=$(ls -ln output rank-*/stdout rank-*/stderr)
    if [ "$sizes" = "$before" ]; then
        [ $((quiet += 1)) -ne "$1" ] || send_event "$id" silent
        return 0
    fi
    [ "$1" -eq 0 ] || [ "$quiet" -lt "$1" ] || send_event "$id" loud
    quiet=0
    while read -r _ _ _ _ size _ _ _ file; do
        [ "${size:-0}" -gt 33554432 ] || continue
        save_reports "$file" "$size"
        fallocate -p -o 8388608 -l $((size - 16777216)) "$file"
    done <<SIZES
$sizes
SIZES
}

# give_up WHY
give_up() {
    echo "$1" >overdue
    echo "$quiet" >quiet
    send_event "$id" "$1"
    await_dying "$here"
    true >stopping
    # Taking the stacks may kill the ranks.
    note_mpi_files
    [ "$1" = stuck ] || take_stacks
    true >examined
    send_event "$id" examined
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
        ! kill -s "$signal" "$pid" || ! kill -s CONT "$pid" || true >"$record/forced"
    done
    for record in rank-*; do
        tries=0
        # The wrapper writes an empty `end` when the dump is over.
        while [ -e "$record/forced" ] && [ ! -e "$record/end" ] && [ $((tries += 1)) -lt 40 ]; do
            sleep 0.05
        done
    done
    await_dying "$here"
}
