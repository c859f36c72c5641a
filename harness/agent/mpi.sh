# shellcheck shell=sh disable=SC2154 # `id` and `job` are set in jobs.sh
# Makes an MPI from its source or from packages. A launcher expects the same path on every node, so an install goes
# straight to the prefix that its key names, under a lock, and counts only once `.ready` is in it.

# hold_lock PATH: takes a lock until this job ends. The lock is a link to the job's own folder in the cache, which works
# on a shared file system too. A job that is discarded loses that folder, and so the lock.
hold_lock() {
    use_job "$harness_id"
    lock=$1.lock build=$harness_workdir/cache/build-$id
    mkdir -p "$build" || return
    while date >"$build/pulse" && sleep 5; do :; done >/dev/null 2>&1 &
    still=0 pulse=
    until refusal=$(ln -sn "build-$id" "$lock" 2>&1); do
        if holder=$(readlink "$lock"); then
            await_holder
        elif ! ln -sn . "$build/trial"; then
            echo "$refusal"
            return 1
        fi
        rm -f "$build/trial"
    done
    trap release_lock EXIT
}

# An install that was begun under the lock and not published goes with it.
release_lock() {
    holds_lock || return 0
    [ ! -L "$build/unfinished" ] || rm -rf "${lock%.lock}"
    rm "$lock"
}

holds_lock() {
    [ "$(readlink "$lock")" = "build-$id" ]
}

# The holder rewrites `pulse` every five seconds. If that stops for two minutes, its host has gone down.
await_holder() {
    before=$pulse
    pulse=$holder$(cat "$lock/pulse" 2>/dev/null)
    if [ "$pulse" = "$before" ]; then still=$((still + 1)); else still=0; fi
    # Only one waiting job may break the lock, or a second would break the lock that the first has just taken.
    if { [ ! -d "$lock" ] || [ "$still" -ge 120 ]; } && mkdir "$lock-$holder" 2>/dev/null; then
        [ "$(readlink "$lock")" != "$holder" ] || rm -rf "$lock" "$harness_workdir/cache/build-${holder##*-}"
        rmdir "$lock-$holder"
    else
        sleep 1
    fi
}

# reply_toolchain COMPILER...: describes the compilers that configure would choose, and those that it is given.
reply_toolchain() {
    part toolchain
    uname -m
    for compiler in "${CC:-gcc}" cc "${CXX:-g++}" "${FC:-gfortran}" "$@"; do
        # shellcheck disable=SC2086 # a compiler may come with options
        LC_ALL=C $compiler --version 2>/dev/null
    done
    printf '%s\n' "${CC:-}" "${CFLAGS:-}" "${CPPFLAGS:-}" "${CXXFLAGS:-}" \
        "${FCFLAGS:-}" "${LDFLAGS:-}" "${LIBS:-}"
}

# reply_tarball FILE
reply_tarball() {
    if [ ! -f "$1" ]; then
        echo "there is no $1 there; a tarball on the controller is given relative to the inventory"
        return 1
    fi
    checksum=$(sha256sum <"$1") && reply content "${checksum%% *}"
}

# use_mirror MIRROR REPOSITORY: enters this host's copy of the repository, which is made if need be.
use_mirror() {
    unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
    export GIT_TERMINAL_PROMPT=0
    hold_lock "$1" || return
    if [ ! -d "$1" ]; then
        git clone --quiet --mirror --config gc.auto=0 -- "$2" "$build/git" && mv "$build/git" "$1" || return
    fi
    # A fetch that was killed leaves git's own locks behind.
    cd "$1" && touch . && find . -name '*.lock' -exec rm {} +
}

# reply_commit REVISION: resolves a revision. Only a full hash is sure to mean what it did at the last fetch.
reply_commit() {
    commit=$(git rev-parse --quiet --verify "$1^{commit}")
    if [ "$commit" != "$1" ]; then
        git fetch --quiet --prune origin || return
        ! git fetch --quiet origin HEAD 2>/dev/null || git update-ref --no-deref HEAD FETCH_HEAD
        commit=$(git rev-parse --quiet --verify "$1^{commit}") ||
            { git fetch --quiet origin "$1" 2>/dev/null && commit=$(git rev-parse 'FETCH_HEAD^{commit}'); } ||
            { part unknown && echo "$1" && return 1; }
    fi
    reply content "$commit"
}

# reply_history ONE OTHER: the two commits' common ancestor, and what leads from there to each.
reply_history() {
    base=$(git merge-base "$1" "$2") || ! echo "$1 and $2 have no common ancestor" || return
    reply_commits --no-walk "$base" && reply_commits --ancestry-path "$base..$1" &&
        reply_commits --ancestry-path "$base..$2"
}

reply_commits() {
    part commits
    git -c log.showSignature=false log --topo-order --format='%H %P%x09%s' "$@" --
}

# is_mpi_ready PREFIX. Listing the folder makes an NFS client forget what it did not find there before.
is_mpi_ready() {
    ls "$1" >/dev/null 2>&1 && [ -e "$1/.ready" ] && touch -c "$1"
}

# reply_rebuild KEY [REBUILD]: which run with --rebuild last built this key. Each builds at a prefix of
# its own, since other runs may be using the build before it.
reply_rebuild() {
    [ $# -eq 1 ] || echo "$2" >"$1.rebuild" || return
    touch -c "$1.rebuild"
    reply_file rebuild "$1.rebuild"
}

# reply_mpi PREFIX
reply_mpi() {
    if is_mpi_ready "$1"; then part ready; elif [ -d "$1.lock" ]; then part busy; fi
}

# begin_mpi PREFIX: takes the lock, and ends the job if another job has built the MPI meanwhile.
begin_mpi() {
    hold_lock "$1" || return
    ! is_mpi_ready "$1" || { part ready && exit 0; }
    unset DESTDIR GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
    destination=$1
    ln -s "$1" "$build/unfinished" && rm -rf "$1" && mkdir "$1" "$build/source" && cd "$build/source" || return
}

# unpack_tarball FILE SHA256
unpack_tarball() {
    checksum=$(sha256sum <"$1") || return
    [ "${checksum%% *}" = "$2" ] || ! echo "the tarball has changed since the run began" || return
    step tar -xof "$1" || fail_build
    set -- *
    [ $# -ne 1 ] || [ ! -d "$1" ] || cd "./$1" || return
}

# check_out MIRROR REPOSITORY COMMIT. Submodules may be given relative to the repository's own address.
check_out() {
    step git clone --quiet --shared --no-checkout "$1" . && git remote set-url origin "$2" &&
        step git checkout --quiet --detach "$3" &&
        GIT_TERMINAL_PROMPT=0 step git submodule --quiet update --init --recursive
}

# usual_steps OPTION...
usual_steps() {
    command -v make >/dev/null || ! echo "the host has no make" || return
    for generator in ./autogen.pl ./autogen.sh; do
        [ -e configure ] || [ ! -e "$generator" ] || step "$generator" || fail_build
    done
    step ./configure --prefix="$destination" "$@" || fail_build
    step make -j "$harness_slots" || fail_build
    step make install || fail_build
}

# own_mpi_step CODE OPTION...
own_mpi_step() {
    printf '$ %s\n' "$1"
    code=$1
    shift
    PREFIX=$destination JOBS=$harness_slots sh -ec "$code" step "$@" || fail_build
}

# Blames the source. A build that ends badly without this call is blamed on the host or the network.
fail_build() {
    reply failed "$(df -Pk "$build")"
    exit 1
}

publish_mpi() {
    [ -n "$(ls "$destination")" ] || ! echo "error: the steps installed nothing under \$PREFIX" ||
        fail_build
    holds_lock || ! echo "another run took this build over while the host stood still" || return
    # After a power cut, `.ready` must not be there without the files.
    sync -f "$destination" 2>/dev/null
    rm "$build/unfinished" && true >"$destination/.ready"
}

# install_packages PREFIX SCRIPT: runs one of the scripts in packages/, beside the uploaded files.
install_packages() {
    begin_mpi "$1" && tar -xof "$job/upload" && printf %s "$2" >"$build/script" || return
    sh -eu "$build/script" && publish_mpi
}

# pack_mpi PREFIX: makes a tar file of the install, for the other nodes of a cluster.
pack_mpi() {
    cd "$1" && tar -cf "$job/download" ./*
}

# unpack_mpi PREFIX
unpack_mpi() {
    begin_mpi "$1" && tar -xof "$job/upload" -C "$1" && publish_mpi
}
