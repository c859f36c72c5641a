# shellcheck shell=sh disable=SC2154 # the controller sets the variables below
# Makes a conda environment with the host's own client. It runs under `sh -eu`, in a scratch folder whose own/
# holds the user's packages.
#
#     prefix, cache    where the install goes, and the host's cache
#     mirror           the channel

# The client keeps its settings, and writes nothing outside the cache.
use_client() {
    client=$(command -v micromamba || command -v mamba || command -v conda) ||
        fail "the host has no micromamba, mamba or conda on its PATH"
    [ ! -f "${CONDARC:=${HOME:-}/.condarc}" ] || export CONDARC
    export CONDA_PKGS_DIRS="$cache/conda" MAMBA_ROOT_PREFIX="$cache/conda/root" HOME="$cache/conda/home"
    export XDG_CACHE_HOME="$HOME" CONDA_LOCAL_REPODATA_TTL=0
    mkdir -p "$HOME" "$MAMBA_ROOT_PREFIX"
    touch "$CONDA_PKGS_DIRS"
}

# main SPEC...
main() {
    use_client
    progress "resolving and downloading $*"
    rmdir "$prefix"
    "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel "$mirror" "$@"
    [ ! -d own ] || "$client" install --yes --quiet --offline --prefix "$prefix" "$PWD"/own/*/*
    for record in "$prefix"/conda-meta/*.json; do
        name=${record##*/}
        list_package "${name%.json}"
    done >"$prefix/packages"
}

# list_package NAME-VERSION-BUILD
list_package() {
    name=${1%-*-*} role=mpi file=$(find own -name "$1.*" 2>/dev/null || true)
    if [ -n "$file" ]; then
        role=own checksum=$(sha256sum <"$file" | cut -c 1-64)
    else
        # The package's own checksum is the least indented. The others are those of its files.
        checksum=$(sed -En 's/^ {1,4}"sha256": "([0-9a-f]*)".*/\1/p' "$prefix/conda-meta/$1.json")
    fi
    echo "$role $name ${1#"$name"-} $checksum"
}

# list_versions SPEC: prints the client's answer as JSON.
list_versions() {
    use_client
    "$client" search --json --override-channels --channel "$mirror" "$1"
}
