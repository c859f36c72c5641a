# shellcheck shell=sh
# How the scripts in this folder speak to the controller. They are sent only to a host that installs packages.

export LC_ALL=C

progress() {
    echo "progress: $1"
}

fail() {
    echo "error: $1" >&2
    exit 1
}
