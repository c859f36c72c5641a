# shellcheck shell=sh disable=SC2154 # `id` and `job` are set in jobs.sh
# Builds programs into a cache whose entries are named by their content. An entry is built where it
# will stay, since paths end up inside programs, and appears all at once as a link.

# is_cached KEY EXECUTABLE...
is_cached() {
    entry=$harness_workdir/cache/$1
    shift
    for made; do
        [ -x "$entry/$made" ] || return
    done
}

# unpack [TARBALL]: enters a new folder that holds the uploaded files.
unpack() {
    use_job "$harness_id"
    build=$harness_workdir/cache/build-$id
    mkdir -p "$build/files" && cd "$build/files" && tar -xf "$job/upload" || return
    [ -n "${1:-}" ] || return 0
    mkdir ../tarball && tar -xof "./$1" -C ../tarball && rm "./$1" || return
    # Most tarballs hold one folder, and the build starts inside it.
    set -- ../tarball/*
    if [ $# -ne 1 ] || [ ! -d "$1" ]; then set -- ../tarball; fi
    cp -pR . "$1" && cd .. && rm -r files && mv "${1#../}" files && cd files || return
}

# step COMMAND...
step() {
    printf '$ %s\n' "$*"
    "$@"
}

# own_step CODE
own_step() {
    printf '$ %s\n' "$1"
    sh -ec "$1"
}

# publish KEY EXECUTABLE...
publish() {
    key=$1
    shift
    for made; do
        is_program "$build/files/$made" || ! echo "the build made no executable $made" || return
    done
    # Another run may have finished first. A link that leads nowhere was left by a cleaner of /tmp.
    is_cached "$key" "$@" && return
    rm -f "$harness_workdir/cache/$key"
    true >"$build/published"
    ln -sn "build-$id/files" "$harness_workdir/cache/$key" || is_cached "$key" "$@"
}

# pack KEY: for a host that cannot build it.
pack() {
    tar -cf "$job/download" -C "$harness_workdir/cache/$1/" .
}
