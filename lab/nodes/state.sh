# shellcheck shell=bash
# What the parts of a running cluster share: its settings, and how a node is started.

# This is on the cluster's own /run, so it names nothing outside one.
STATE=/run/lab-cluster
NODE_HOME=/run/home

# The controller writes these once; a reboot needs them again.
load_settings() {
    [[ -f $STATE/settings ]] || die "this works only under lab/cluster"
    { read -r DIR && read -r SCHEDULER && read -r SHARED && read -r LAB; } <"$STATE/settings"
}

save_settings() {
    printf '%s\n' "$DIR" "$SCHEDULER" "$SHARED" "$LAB" >"$STATE/settings"
}

runs_sshd() {
    [[ $SCHEDULER == none || $1 == login ]]
}

# power_on NAME
# The network namespace outlives a boot, as a cable does. The others are new each time.
power_on() {
    setsid --fork env --ignore-environment --default-signal \
        PATH=/usr/sbin:/usr/bin:/sbin:/bin "HOME=$NODE_HOME" \
        nsenter "--net=/run/netns/$1" unshare --mount --uts --ipc --pid --fork \
        "$CHECKOUT/lab/nodes/init" "$1" </dev/null &>>"$DIR/logs/$1.log"
}

# await_boot NAME
await_boot() {
    await "$1" "$1 did not start" test -s "$STATE/up/$1"
}

# await NAME COMPLAINT CONDITION...
# On failure it shows the end of that node's log.
await() {
    local name=$1 complaint=$2 deadline=$((SECONDS + 60))
    shift 2
    until "$@"; do
        if ((SECONDS > deadline)) || [[ -e $STATE/failed/$name ]]; then
            tail -n 20 "$DIR/logs/$name.log" >&2
            die "$complaint; the whole log is $DIR/logs/$name.log"
        fi
        sleep 0.05
    done
}
