# shellcheck shell=bash
# What the lab's SSH hosts share: fresh keys, and a client that trusts only those.

# make_keys DIR NAME...
# Writes DIR/client_key, DIR/host_key, and a DIR/known_hosts that gives that host key to each NAME.
make_keys() {
    local dir=$1 key name
    shift
    [[ $dir != *[\"\'\\%\$$'\n']* ]] || die "ssh would misread a quote, backslash, % or \$ in $dir"

    mkdir -p "$dir"
    for key in client_key host_key; do
        rm -f "$dir/$key" "$dir/$key.pub"
        ssh-keygen -q -t ed25519 -N '' -C "lab-$key" -f "$dir/$key"
    done
    for name; do
        echo "$name $(<"$dir/host_key.pub")"
    done >"$dir/known_hosts"
}

# client_options DIR
client_options() {
    cat <<CONFIG
    IdentityFile "$1/client_key"
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile "$1/known_hosts"
    GlobalKnownHostsFile /dev/null
    StrictHostKeyChecking yes
    BatchMode yes
CONFIG
}
