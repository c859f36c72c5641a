# shellcheck shell=bash
# What every lab script starts with: strict mode, where things are, and how to speak.

set -euo pipefail
shopt -s inherit_errexit

CHECKOUT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
LAB=$(realpath -m "${HARNESS_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/mpi-harness-lab}")
export CHECKOUT HARNESS_LAB=$LAB

# Messages go to standard error, because some scripts answer on standard output.
say() {
    printf 'lab: %s\n' "$*" >&2
}

die() {
    say "$*"
    exit 1
}

usage() {
    printf 'usage: %s\n' "$*" >&2
    exit 2
}

have() {
    command -v "$1" >/dev/null
}

# leave_out WHAT WHY
# A person can work with part of the lab. CI must not go green on part of it.
leave_out() {
    if [[ ${CI:-} == true ]]; then
        die "CI may not leave out $1: $2"
    fi
    say "left out: $1 ($2)"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo: $*"
    fi
}
