# shellcheck shell=sh disable=SC2154 # `build` is set in build.sh
# Finds what a build reads from outside its own folder, to check the cache and to detect another MPI's files.

# use_search_paths PREFIX: pkg-config, CMake and a bare `mpicc` find this install first. The compiler
# gets no paths, since those would hide a wrapper or a package file that lacks them.
use_search_paths() {
    [ -n "$1" ] || return 0
    export PATH="$1/bin:$PATH" CMAKE_PREFIX_PATH="$1${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
    for folder in "$1"/share/pkgconfig "$1"/lib/*-linux-*/pkgconfig "$1"/lib*/pkgconfig; do
        [ ! -d "$folder" ] || export PKG_CONFIG_PATH="$folder${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
    done
}

# watch_inputs TRACER_SOURCE: has every process of the build list what it reads. A host whose own C
# compiler cannot build the tracer lists nothing.
watch_inputs() {
    watch=$build/watch
    mkdir "$watch"
    true >"$watch/read"
    tracer=$harness_workdir/cache/sample-tracer-$({ printf %s "$1" && uname -mn; } | cksum | tr ' ' -)
    if ! ln "$tracer" "$watch/tracer.so" 2>/dev/null; then
        printf %s "$1" >"$watch/tracer.c"
        (cd "$watch" && cc -shared -fPIC -o tracer.so tracer.c -ldl) >/dev/null 2>&1 || return 0
        ln "$watch/tracer.so" "$tracer" 2>/dev/null || true
    fi
    # LD_PRELOAD cannot hold a path with a space or a colon in it.
    exec 3<"$watch"
    read -r pid _ </proc/self/stat
    untraced=${LD_PRELOAD:-}
    export HARNESS_INPUTS="$watch/read" LD_PRELOAD="/proc/$pid/fd/3/tracer.so${untraced:+:$untraced}"
    export ASAN_OPTIONS="verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}"
}

# Prints those paths on standard input that are outside the build's folder, /proc, /sys, /dev and /run.
outside_paths() {
    LC_ALL=C sort -u | BUILD=$build/ INSIDE=$(readlink -f "$build")/ awk '
        index($0, ENVIRON["BUILD"]) != 1 && index($0, ENVIRON["INSIDE"]) != 1 && !/^\/(proc|sys|dev|run)\//'
}

# named_files WORD...: prints the files that these shell words name, and the patches in the folders that they name.
named_files() {
    for word; do
        (
            # shellcheck disable=SC2034 # what a step installs is not its input
            PREFIX=.
            eval "set -- $word"
            for path; do
                case $path in /*) ;; *=[/~]*) path=${path#*=} ;; -?/*) path=${path#??} ;; esac
                case $path in \~/*) path=$HOME/${path#??} ;; esac
                case $path in / | /dev* | /proc* | /sys* | [!/]* | "") continue ;; esac
                if [ -f "$path" ]; then
                    printf '%s\n' "$path"
                else
                    find -L "$path" -maxdepth 2 -type f \( -name '*.patch' -o -name '*.diff' -o -name series \)
                fi
            done
        ) 2>/dev/null || true
    done
}

# Prints a checksum for each file that standard input lists and that exists.
checksum_files() (
    set -f
    IFS='
'
    # shellcheck disable=SC2013,SC2046 # one for each line
    set -- $(for file in $(LC_ALL=C sort -u); do [ ! -f "$file" ] || printf '%s\n' "$file"; done)
    [ $# -eq 0 ] || cksum "$@" 2>/dev/null || true
)

# Stores what the build read, and the headers and libraries that it looked for in vain. Shared libraries
# are left out, since a program loads them afresh. So are the system's own programs, for their size.
record_inputs() {
    unset HARNESS_INPUTS
    [ -s "$watch/read" ] || return 0
    outside_paths <"$watch/read" >"$watch/paths"
    while IFS= read -r file; do
        if [ -f "$file" ]; then
            printf '%s\n' "$file" >>"$watch/inputs"
            case $file in *.so | *.so.*) continue ;; /usr/* | /bin/*) [ ! -x "$file" ] || continue ;; esac
        else
            case $file in *.h | *.hh | *.hpp | *.inc | *.mod | *.a | *.pc) ;; *) continue ;; esac
        fi
        printf '%s\n' "$file"
    done <"$watch/paths" >"$build/files/.harness-paths"
    checksum_files <"$build/files/.harness-paths" >"$build/files/.harness-inputs"
}

# refuse_other_mpis NAME PREFIX LIBRARY PATTERN COMPILER FLAG...: fails if the build used an MPI's header, or a library
# that PATTERN matches, from a folder that is neither the install's nor one that its compiler uses.
refuse_other_mpis() {
    name=$1 prefix=$2 library=$3 pattern=$4 parts='mpi\.h'
    shift 4
    case $prefix in /usr | /usr/ | /) prefix= ;; esac
    # A distribution spreads these over folders that its C compiler never names.
    [ -z "$prefix" ] || [ ! -f "$prefix/include/mpi.h" ] ||
        parts="$parts|mpif\.h|mpi(_f08)?\.mod|mpi(cc|cxx|CC|c\+\+|f77|f90|fort)(\.[a-z]+)?"
    # A linker also opens the libraries that those need, by their sonames. The loader's choice is checked later.
    grep -s -E -e "/($parts)\$" -e "$pattern" "$watch/inputs" | grep -v '\.so\.' >"$watch/of-mpis" || return 0
    own=${library%/*} is_asked=
    while IFS= read -r file <&4; do
        ! is_own_input "$file" || continue
        [ -n "$is_asked" ] || own="$own
$(compilers_folders "$@" 2>/dev/null)"
        is_asked=yes
        is_own_input "$file" || ! echo "error: the build used $file, which belongs to another MPI than $name" || return
    done 4<"$watch/of-mpis"
}

is_own_input() {
    real=$(readlink -f "$1")
    if [ -n "$prefix" ]; then
        case $(readlink -f "${1%/*}")/ in "$(readlink -f "$prefix")"/*) return 0 ;; esac
    fi
    printf '%s\n' "$own" | grep -q -x -F -e "${real%/*}"
}

# compilers_folders COMPILER FLAG...: the folders from which the install's compiler takes MPI's files by default.
compilers_folders() (
    set +e
    cd "$watch" && sample_source >sample.c && true >own || exit
    HARNESS_INPUTS=$watch/own "$@" -o sample sample.c >&2
    # An install with headers of its own must not use another install's mpi.h.
    set -- "$prefix"/include/mpi*.h
    grep -E -e "/($parts)\$" -e "$pattern" own | while IFS= read -r file; do
        [ -f "$file" ] || continue
        [ "${file##*/}" != mpi.h ] || [ -z "$prefix" ] || [ ! -f "$1" ] || cmp -s "$file" "$prefix/include/mpi.h" || continue
        file=$(readlink -f "$file") && printf '%s\n' "${file%/*}"
    done
)
