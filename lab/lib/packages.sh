# shellcheck shell=bash
# Packages for this machine: from its own apt, and from conda-forge.

# install_packages PACKAGE...
# Asks for root only when something is missing, and never removes a package to make room.
install_packages() {
    have dpkg-query || die "the lab installs Debian or Ubuntu packages, and this machine is neither"

    local package missing=()
    for package; do
        if [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0

    say "installing the missing packages: ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0)
    # One dead third-party source fails the update, and need not stop the install.
    as_root "${apt[@]}" update >&2 || say "apt-get update failed; trying with the lists that are there"
    as_root "${apt[@]}" install --no-install-recommends --no-remove "${missing[@]}" >/dev/null
}

# Prints the first conda client on PATH, or fails.
conda_client() {
    type -P micromamba || type -P mamba || type -P conda
}

is_x86_64() {
    [[ $(uname -m) == x86_64 ]]
}

# Prints why conda-forge's MPIs cannot be had here, or nothing if they can.
conda_obstacle() {
    if ! is_x86_64; then
        echo "the lab uses conda-forge's x86_64 builds"
    elif ! conda_client >/dev/null; then
        echo "no micromamba, mamba or conda is on PATH"
    fi
}

# The quickstart and the whole lab share this part, so they must ask for it in the same words.
build_mvapich() {
    build mvapich packages '{conda: mvapich=4.1}'
}
