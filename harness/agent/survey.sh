# shellcheck shell=sh disable=SC2154 # the harness_ variables are set in shell.sh, others by the controller
# Finds out what a host has. It only reports; the controller draws the conclusions.

# shellcheck disable=SC3045 # dash, bash and BusyBox all have these options of ulimit
survey_host() {
    reply node "$harness_node"
    reply uid "$harness_uid"
    part uname && uname -rm
    part processors
    OMP_NUM_THREADS='' OMP_THREAD_LIMIT='' nproc 2>/dev/null || grep -c ^processor /proc/cpuinfo
    part limits && ulimit -H -c && ulimit -H -l && ulimit -s && ulimit -n
    reply_head header /bin/sh 20
    for file in /etc/os-release /etc/redhat-release /proc/cpuinfo /proc/sys/kernel/yama/ptrace_scope; do
        [ ! -r "$file" ] || { part "${file##*/}" && head -n 40 "$file"; }
    done
    read -r line </proc/meminfo && reply meminfo "$line"
    reply_file core_pattern /proc/sys/kernel/core_pattern
    part shm && df -Pk /dev/shm 2>/dev/null
    part disk && df -Pk . 2>/dev/null
    for tool in cc gdb eu-stack flock gzip tar sha256sum; do
        ! command -v "$tool" >/dev/null 2>&1 || reply tool "$tool"
    done
    survey_devices
}

survey_devices() {
    for device in knem xpmem mx0 open-mx; do
        [ -e "/dev/$device" ] || continue
        if [ -r "/dev/$device" ] && [ -w "/dev/$device" ]; then reply usable "$device"; else reply denied "$device"; fi
    done
    for file in /sys/class/infiniband/*/ports/*/state; do
        [ ! -r "$file" ] || reply port "$file $(cat "$file" "${file%/*}/link_layer" 2>/dev/null)"
    done
    [ ! -r /proc/net/route ] || while read -r interface _; do
        [ "$interface" = Iface ] || reply interface "$interface"
    done </proc/net/route
    for tool in ibv_devinfo mx_info; do
        ! command -v "$tool" >/dev/null 2>&1 || reply "$tool" "$("$tool" 2>&1)"
    done
    [ ! -r /dev/knem ] || reply knem "$(read_knem)"
}

# Every launcher on PATH, then in the places where distributions, OFED and Intel put theirs.
# Debian's plain `mpiexec` and `mpicc` are separate alternatives, so the suffixed ones come first.
discover_launchers() {
    IFS=:
    # shellcheck disable=SC2086
    set -- $PATH
    unset IFS
    for folder; do
        reply_launchers on-path "$folder"
    done
    for folder in /usr/lib64/*mpi*/bin /usr/lib64/mvapich*/bin /usr/lib/*mpi*/bin /usr/lib64/mpi/*/*/bin \
        /usr/mpi/*/*/bin /usr/local/*mpi*/bin /usr/local/mvapich*/bin /opt/*mpi*/bin /opt/*mpi*/*/bin \
        /opt/mvapich*/bin /opt/mvapich*/*/bin /opt/intel/oneapi/mpi/*/bin /opt/intel/impi/*/intel64/bin; do
        reply_launchers off-path "$folder"
    done
}

reply_launchers() {
    case $2 in /*) ;; *) return 0 ;; esac
    for file in "$2"/mpiexec.*mpi* "$2"/mpiexec.mvapich* "$2"/mpiexec "$2"/mpirun; do
        is_program "$file" || continue
        reply "$1" "$file
$(readlink -f "$file")"
        case ${file##*/} in mpiexec) return 0 ;; esac
    done
}

# find_tools PREFIX MPIEXEC MPICC MPICXX MPIFORT, any of them empty: sets variables of those names.
# A tool that is not named is the other one's sibling, never another MPI's that is on PATH.
find_tools() {
    prefix=$1 tool=
    [ -z "$3" ] || find_tool "$3" || ! echo "there is no compiler $3" || return
    mpicc=$tool
    if [ -n "$2" ]; then
        find_tool "$2"
    else
        { [ -z "$prefix" ] && [ -n "$mpicc" ] && { find_sibling "$mpicc" mpiexec || find_sibling "$mpicc" mpirun; }; } ||
            find_tool "${prefix:+$prefix/bin/}mpiexec" || find_tool "${prefix:+$prefix/bin/}mpirun"
    fi || ! echo "there is no launcher ${2:-${prefix:+$prefix/bin/}mpiexec}" || return
    mpiexec=$tool
    [ -n "$mpicc" ] || ! find_sibling "$mpiexec" mpicc || mpicc=$tool
    real=$(readlink -f "$mpiexec")
    prefix=${prefix:-${real%/*/*}}
    reply mpiexec "$mpiexec"
    reply launcher "$real"
    reply prefix "$prefix"
    ! cd -P "$prefix/" 2>/dev/null || { reply real-prefix "$PWD" && cd "$here"; } || return
    for file in "$prefix"/lib/release/libmpi.so.* "$prefix"/lib*/libmpi.so.* "$prefix"/lib*/libmpich.so.* \
        "$prefix"/lib*/libmpi?*.so.* "$prefix"/lib*/libopen-pal.so.*; do
        [ ! -f "$file" ] || reply installed "$file"
    done
    reply_head header "$real" 20
    version=$("$mpiexec" --version 2>&1)
    reply version "$version"
    [ -n "$mpicc" ] || return 0
    reply mpicc "$mpicc"
    find_wrapper "$4" mpicxx mpic++ mpiCC || ! echo "there is no compiler $4" || return
    mpicxx=$tool
    find_wrapper "$5" mpifort mpif90 mpif77 || ! echo "there is no compiler $5" || return
    mpifort=$tool
    [ -z "$mpicxx" ] || reply mpicxx "$mpicxx"
    [ -z "$mpifort" ] || reply mpifort "$mpifort"
    compiler=$("$mpicc" -show 2>&1 && "$mpicc" --version 2>&1)
    reply compiler "$compiler"
    build_files=$(describe_build_files 2>/dev/null)
    reply build-files "$build_files"
}

# find_wrapper DECLARED NAME...: sets `tool` to the declared one, or else the first that is named as `mpicc` is,
# such as mpifort.mpich beside mpicc.mpich. An install may have none.
find_wrapper() {
    [ -z "$1" ] || { find_tool "$1"; return; }
    shift
    tool=
    case ${mpicc##*/} in *mpicc*) ;; *) return 0 ;; esac
    for name; do
        ! find_tool "${mpicc%mpicc*}$name${mpicc##*mpicc}" || break
    done
}

# The install's headers, wrappers and package files, the names of its libraries, and the variables
# through which a build finds others.
describe_build_files() {
    set -- "$mpicc" ${mpicxx:+"$mpicxx"} ${mpifort:+"$mpifort"}
    for folder in "$prefix" "${mpicc%/*/*}"; do
        set -- "$@" "$folder"/bin/mpicxx* "$folder"/bin/mpif* "$folder"/share/openmpi/*-wrapper-data.txt \
            "$folder"/include/mpi*.h "$folder"/include/mpi*.mod "$folder"/lib*/mpi*.mod \
            "$folder"/lib*/pkgconfig/*m[pv][ia]*.pc
        printf '%s\n' "$folder"/lib*/libmpi*
        [ "$prefix" != "${mpicc%/*/*}" ] || break
    done
    for word in $compiler; do
        case $word in -I/*) set -- "$@" "${word#-I}"/mpi*.h ;; esac
    done
    cksum "$@"
    printf '%s\n' "${CPATH:-}" "${C_INCLUDE_PATH:-}" "${LIBRARY_PATH:-}" "${LD_RUN_PATH:-}" \
        "${PKG_CONFIG_PATH:-}" "${CPPFLAGS:-}" "${LDFLAGS:-}"
}

# reply_component_path INHERITED: where the install's own `setup` or `env` sends Open MPI for plug-ins.
reply_component_path() {
    [ "${OMPI_MCA_mca_base_component_path:-}" = "$1" ] || reply component-path "${OMPI_MCA_mca_base_component_path:-}"
}

is_program() {
    [ -f "$1" ] && [ -x "$1" ]
}

# find_tool NAME: sets `tool` to the file that `exec` would start, or fails and empties it. `command -v` would name the
# shell's own `true` or `echo`.
find_tool() {
    tool=$1
    IFS=:
    # shellcheck disable=SC2086
    case $tool in
        \~/*) tool=${tool#??} && set -- "$HOME" ;;
        /*) tool=${tool#?} && set -- "" ;;
        */*) set -- . ;;
        *) set -- $PATH ;;
    esac
    unset IFS
    for folder; do
        is_program "$folder/$tool" && tool=$folder/$tool && return 0
    done
    tool=
    return 1
}

# find_sibling TOOL NAME: mpicc.mpich for mpiexec.mpich.
find_sibling() {
    case ${1##*/} in
        *.hydra) find_tool "${1%/*}/$2" ;;
        *.*) find_tool "${1%/*}/$2.${1##*.}" ;;
        *) find_tool "${1%/*}/$2" ;;
    esac
}

# is_among_versions TEXT...: whether the launcher or the library has printed one of these about itself.
is_among_versions() {
    for text; do
        case $version$library_version in *"$text"*) return 0 ;; esac
    done
    return 1
}

# ask NAME TOOL ARGUMENTS...
ask() {
    name=$1 tool=$2
    shift 2
    for folder in ${mpicc:+"${mpicc%/*}"} "${mpiexec%/*}"; do
        [ -x "$folder/$tool" ] || continue
        [ "$folder" = "${mpicc%/*}" ] || reply beside-launcher "$name"
        part "answer $name"
        "$folder/$tool" "$@" 2>&1
        return 0
    done
}

# Only glibc's loader can be told to list a program's libraries; a static program would really run. A MIPS program names
# its loader after its symbols.
has_glibcs_loader() {
    head -c 4096 "$1" | grep -q -E '/ld(-linux|64\.so|\.so)' ||
        head -c 4194304 "$1" | LC_ALL=C tr -cs ' -~' '\n' | grep -q -E '/lib(32|64)?/ld\.so\.1$'
}

# Lists what a program loads, without running it. It replaces the subshell that calls it. The controller defines `emulate`.
trace() {
    if [ -n "${emulated:-}" ]; then
        export QEMU_SET_ENV=LD_TRACE_LOADED_OBJECTS=1 && emulate "$1" 2>&1
    else
        export LD_TRACE_LOADED_OBJECTS=1 && exec "$1" 2>&1
    fi
}

# reply_binary FILE: sets `loads`.
reply_binary() {
    reply_head header "$1" 20
    loads=
    ! has_glibcs_loader "$1" || loads=$(trace "$1")
    reply loads "$loads"
}

# try_compiler FLAGS...: a minimal program shows what this compiler really builds, and against what.
try_compiler() {
    reply sample "$*"
    kept=$harness_workdir/cache/sample-$(describe_toolchain "$@" | sha256sum)
    kept=${kept%  -}
    if [ -f "$kept" ] && ln -f "$kept" sample 2>/dev/null; then
        touch -c sample
    else
        sample_source >sample.c
        if ! log=$("$mpicc" "$@" -o sample sample.c -ldl 2>&1); then
            reply unbuilt "$log"
            return 0
        fi
        [ "${kept##*-}" = "" ] || ln sample "$kept" 2>/dev/null
    fi
    reply_binary ./sample
    if log=$(emulate ./sample only-load version 2>/dev/null); then
        library_version=$log
        reply library-version "$log"
    else
        log=$(emulate ./sample only-load 2>&1) || reply unrunnable "$log"
    fi
}

# ask_dependencies SYSROOT: the versions of the PMIx, UCX and libfabric that the sample's MPI loads, itself or through a
# plug-in. Some of those libraries sleep when they are loaded, so this is best run in the background.
ask_dependencies() {
    [ -x sample ] || return 0
    opal=
    case $loads in *libopen-pal*" => /"*) opal=${loads#*libopen-pal*" => "} && opal=${opal%%" (0x"*} && opal=${opal%/*} ;; esac
    [ -z "$opal" ] || [ ! -d "$1$opal" ] || opal=$1$opal
    set --
    for folder in ${opal:+"$opal"/openmpi "$opal"/openmpi/lib/openmpi*}; do
        set -- "$@" "$folder"/mca_pmix_*.so "$folder"/mca_pml_ucx.so "$folder"/mca_mtl_ofi.so
    done
    case $library_version in
        Intel*) set -- "$prefix"/libfabric/lib/libfabric.so.1 "$prefix"/opt/mpi/libfabric/lib/libfabric.so.1 libfabric.so.1 ;;
    esac
    versions=$(emulate ./sample only-load dependencies '' "$@" 2>/dev/null) && reply dependencies "$versions"
}

# With one argument the program only loads. With two it asks the library what it is, which needs no MPI_Init. Any more
# are files in which it seeks the functions that give a version, with '' for itself. 18 is libfabric's FI_TYPE_VERSION.
sample_source() {
    printf '%s\n' '#include <dlfcn.h>' '#include <mpi.h>' '#include <stdio.h>' \
        'static void ask(void *library, const char *name, const char *function, int is_tostr) {' \
        '    void *found = library ? dlsym(library, function) : NULL;' \
        '    unsigned unused = 0;' \
        '    if (found) printf("%s %s\n", name,' \
        '        is_tostr ? ((char *(*)(void *, int))found)(&unused, 18) : ((char *(*)(void))found)()); }' \
        'int main(int argc, char **argv) {' \
        '    int at;' '#if MPI_VERSION >= 3' '    static char text[65536];' '#endif' \
        '    for (at = 3; at < argc; at++) {' \
        '        void *library = dlopen(*argv[at] ? argv[at] : NULL, RTLD_LAZY);' \
        '        ask(library, "PMIx", "PMIx_Get_version", 0);' \
        '        ask(library, "PMIx", "OPAL_MCA_PMIX3X_PMIx_Get_version", 0);' \
        '        ask(library, "UCX", "ucp_get_version_string", 0);' \
        '        ask(library, "libfabric", "fi_tostr", 1); }' \
        '#if MPI_VERSION >= 3' \
        '    if (argc == 3) return MPI_Get_library_version(text, &at) || puts(text) < 0;' \
        '#endif' \
        '    return argc > 1 ? 0 : MPI_Init(&argc, &argv) || MPI_Finalize(); }'
}

# Prints all that decides what the compiler makes. Installing or relinking a library changes its folder's time.
describe_toolchain() {
    sample_source
    printf '%s\n' "$harness_node" "$mpicc" "$compiler" "$build_files" "$@" "$PATH" "${LD_LIBRARY_PATH:-}"
    set -- "$mpicc" "$prefix"/include "$prefix"/lib* "$prefix"/lib/*-linux-*
    for word in $compiler; do
        case $word in -[IL]/*) set -- "$@" "${word#??}" ;; esac
    done
    stat -L -c '%i %z' "$@" 2>&1
}

# Without a compiler, the MPI's own programs show its library.
reply_own_programs() {
    for file in ompi_info mpichversion mpivars impi_info IMB-MPI1; do
        [ -x "${mpiexec%/*}/$file" ] || continue
        reply own-program "$file"
        reply_binary "${mpiexec%/*}/$file"
    done
}

# reply_plugins FOLDER...
reply_plugins() {
    for folder; do
        for file in "$folder"/ucx/*.so* "$folder"/libfabric/*.so* "$folder"/prov/*.so* \
            "$folder"/libfabric/prov/*.so* "$folder"/lib*-fi.so*; do
            [ ! -f "$file" ] || reply plugin "$file"
        done
    done
}

# find_programs ORIGIN PATH...: `wanted` holds the file names, and `markers` a pattern on each line.
find_programs() {
    origin=$1
    shift
    for folder; do
        if [ -d "$folder" ]; then
            for name in $wanted; do
                reply_program "$origin" "$folder/$name"
            done
        else
            case " $wanted " in *" ${folder##*/} "*) reply_program "$origin" "$folder" ;; esac
        fi
    done
}

# find_listed PATH: a benchmark, or a folder with benchmarks at any depth.
find_listed() {
    [ -e "$1" ] || reply missing "$1"
    [ -d "$1" ] || find_programs listed "$1"
    find -L "$1" -maxdepth 6 -type d 2>/dev/null | while IFS= read -r listed; do
        find_programs listed "$listed"
    done
}

find_on_path() {
    IFS=:
    # shellcheck disable=SC2086
    set -- $PATH
    unset IFS
    find_programs elsewhere "$@"
}

# The libraries that a program loads by default show which MPI it was built against.
reply_program() {
    is_program "$2" || return 0
    # shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef
    [ ! "$2" -ef "${last_program:-}" ] || return 0
    last_program=$2
    reply program "$2"
    reply origin "$1"
    reply_binary "$2"
    [ -z "$loads" ] || [ "${LD_LIBRARY_PATH:-}" = "$library_path_alone" ] ||
        loads=$(LD_LIBRARY_PATH=$library_path_alone && trace "$2")
    reply loads-alone "$loads"
    part checksum && cksum <"$2"
    part markers
    # As one line of text. BusyBox's grep would end a line at every NUL, and take minutes over them.
    LC_ALL=C tr -cs ' -~' '\001' <"$2" | MARKERS=$markers awk '{
        count = split(ENVIRON["MARKERS"], markers, "\n")
        for (at = 1; at <= count; at++) if (index($0, markers[at])) print markers[at]
    }'
}

reply_command() {
    reply command "$1"
    find_tool "$1" || return 0
    reply path "$tool"
    part checksum && cksum <"$tool"
    reply_binary "$tool"
}
