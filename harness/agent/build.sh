# shellcheck shell=sh disable=SC2154 # `id` and `job` are set in jobs.sh
# Builds programs into a cache whose entries are named by their content. An entry is built where it
# will stay, since paths end up inside programs, and appears all at once as a link.

# is_cached KEY EXECUTABLE...
is_cached() {
    entry=$harness_workdir/cache/$1
    shift
    [ -d "$entry" ] || return
    for made; do
        [ -x "$entry/$made" ] || return
    done
    touch -c "$entry/.."
}

# describe_entry FOLDER: prints what distinguishes two builds that have the same key.
describe_entry() {
    cat "$1/.harness-rebuild" "$1/.harness-inputs" 2>/dev/null || true
}

# is_current REBUILD KEY EXECUTABLE...: it is cached, and the files that it read are known and unchanged.
# A run with --rebuild passes its name as REBUILD, and accepts only what it has built itself.
is_current() {
    rebuild=$1
    shift
    is_cached "$@" || return
    [ -z "$rebuild" ] || [ "$(cat "$entry/.harness-rebuild")" = "$rebuild" ] || return
    [ -f "$entry/.harness-paths" ] &&
        [ "$(checksum_files <"$entry/.harness-paths")" = "$(cat "$entry/.harness-inputs")" ]
}

# Removes what no run has used for 30 days, and the records of attempts after a week. Each use sets the time of an entry's
# folder or file.
prune_cache() {
    use_job "$harness_id"
    # They are moved first, so that none is ever seen half removed.
    find "$harness_workdir/cache/" -maxdepth 1 ! -type l \( -mtime +30 \( -name 'build-*' -o -name 'mpi-*' \
        -o -name 'git-*' -o -name 'sample-*' -o -name 'sha256-*' -o -name 'apt-*' -o -name 'deb-*' -o -name conda \) \
        -o -mtime +7 \( -name 'failed-*' -o -name 'unstarted-*' -o -name 'attempt-*' \) \) -exec mv {} "$here" \;
    for entry in "$harness_workdir"/cache/????????????????????; do
        [ ! -L "$entry" ] || [ -e "$entry" ] || rm -f "$entry"
    done
} 2>/dev/null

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

# use_tools NAME CODE [NAME CODE]...: puts these scripts first on PATH.
use_tools() {
    mkdir "$build/bin"
    while [ $# -gt 0 ]; do
        printf %s "$2" >"$build/bin/$1"
        shift 2
    done
    chmod +x "$build"/bin/*
    export HARNESS_PATH="$PATH"
    export PATH="$build/bin:$PATH"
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

# has_a_benchmark NAME...: fails unless the build made a program with one of these names, where `find_listed` looks.
has_a_benchmark() {
    find -L . -maxdepth 7 -type f -perm -100 2>/dev/null | sed 's|.*/||' | grep -q -x -F -e "$(printf '%s\n' "$@")" ||
        ! echo "error: the build made no benchmark that the harness knows"
}

# publish KEY EXECUTABLE...
publish() {
    key=$1
    shift
    for made; do
        is_program "$build/files/$made" || ! echo "the build made no executable $made" || return
    done
    # Another run may have finished first. A link that leads nowhere was left by a cleaner of /tmp.
    is_published "$key" "$@" && return
    true >"$build/published"
    ln -sfn "build-$id/files" "$harness_workdir/cache/$key" || is_published "$key" "$@"
}

is_published() {
    is_cached "$@" && [ "$(describe_entry "$entry")" = "$(describe_entry "$build/files")" ]
}

# pack KEY: makes a tar file of a cache entry, for a host that cannot build it.
pack() {
    tar -cf "$job/download" -C "$harness_workdir/cache/$1/" .
}
