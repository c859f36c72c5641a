# shellcheck shell=sh disable=SC2154 # the controller sets the variables below
# Makes an install of Debian's MPICH or Open MPI for one port. It runs under `sh -eu`, after apt.sh and
# relocate.sh, in a scratch folder whose own/ holds the user's packages.
#
#     prefix, cache            where the install goes, and the host's cache
#     suite, port, family      bookworm, s390x, mpich
#     triplet, multiarch       the port's GNU name and library folder, which differ for i386
#     emulator, qemu_suite     QEMU's name for the port, or nothing if it runs natively; where QEMU comes from
#     mirror, keyring          empty for the host's own
#     readdir                  the text of readdir.c, if the MPI would need it under an emulator
#     packages                 the MPI's packages and the user's `extra`, by name

main() {
    command -v apt-get >/dev/null || fail "the host has no apt-get, so it cannot read Debian's archive"
    root=$prefix/root tools=$prefix/tools
    own_mirror=$(hosts_mirror) hosts_port=$(dpkg --print-architecture)
    [ -n "${mirror:=$own_mirror}" ] || fail "the host's apt has no Debian archive among its sources; give \`mirror\`"

    list_own_packages
    fetch_mpi
    fetch_debug_symbols
    add_own_packages
    fetch_tools

    progress "making it run from $prefix"
    relocate
    check_own_library
}

# Lists, in `own-packages`, those of the user's files that are for this port and this MPI. A folder may hold others too.
# shellcheck disable=SC2016 # the placeholders are dpkg's
list_own_packages() {
    true >own-packages
    [ -d own ] || return 0
    for file in own/*/*; do
        fields=$(dpkg-deb --show --showformat '${Architecture} ${Package} ${Version}' "$file") ||
            fail "${file##*/} is not a Debian package"
        case $family:$fields in
            mpich:*openmpi* | openmpi:*mpich*) ;;
            *:"$port "* | *:"all "*) echo "$fields $file" >>own-packages ;;
        esac
    done
    grep -q "^$port " own-packages || fail "none of \`files\` is a package for $port and $family"
    twice=$(cut -d ' ' -f 2 own-packages | sort | uniq -d | head -n 1)
    [ -z "$twice" ] || fail "\`files\` has more than one $twice; keep only the one to be tested"
}

# Prints what the user's packages depend on, one on each line.
# shellcheck disable=SC2016
own_dependencies() {
    while read -r _ _ _ file; do
        dpkg-deb --show --showformat '${Pre-Depends},${Depends}\n' "$file"
    done <own-packages | tr , '\n'
}

# Passes on the dependencies that none of the user's packages meets.
# shellcheck disable=SC2016
not_met_by_own() {
    names=$(while read -r _ _ _ file; do
        dpkg-deb --show --showformat '${Package},${Provides},' "$file"
    done <own-packages | sed 's/([^)]*)//g' | tr , ' ')
    awk -v names=" $names " 'NF {
        for (at = split($0, choices, "|"); at > 0; at--) {
            split(choices[at], words, " ")
            sub(/:.*/, "", words[1])
            if (index(names, " " words[1] " ")) next
        }
        print
    }'
}

fetch_mpi() {
    open_archive "$mirror" "$suite" "$port" "$keyring"
    archive_has_a_c_library || fail "$suite in $mirror has no port $port"
    # The compilers come for the host instead. hwloc's plug-ins only find graphics cards and other devices.
    leave_out g++ gcc gfortran gfortran-mod-14 gfortran-mod-15 gfortran-mod-16 ssh-client libhwloc-plugins
    # shellcheck disable=SC2086 # one word for each package
    needs=$({ printf '%s\n' $packages libc6-dev libc-bin && own_dependencies; } | not_met_by_own | paste -sd ,)
    resolve "$needs"
    # The archive's own version must not supply a file that the user's package lacks.
    awk 'FILENAME == ARGV[1] { own[$2]; next } !($1 in own)' own-packages wanted >others
    mv others wanted
    fetch "$family for $port" mpi "$root"
}

# They are in an archive of their own, which not every mirror has. The controller says what is missing.
fetch_debug_symbols() {
    symbols=$(awk '$2 ~ /^lib.*mpi|^lib(ucx|pmix|fabric)[0-9]/ && $2 !~ /-dev$/ { print $2 "-dbgsym=" $3 }' "$prefix/packages")
    [ -n "$symbols" ] || return 0
    if ! open_archive "$mirror-debug" "$suite-debug" "$port" "$keyring" >debug.log 2>&1; then
        progress "going on without the archive of debug symbols: $(sed -n 's/^E: //p' debug.log | head -n 1)"
        return 0
    fi
    for package in $symbols; do
        archive download --print-uris "$package" 2>/dev/null || true
    done | read_uris >wanted
    fetch "debug symbols" mpi "$root"
}

add_own_packages() {
    while read -r _ package version file; do
        checksum=$(sha256sum <"$file" | cut -c 1-64)
        add_package "$file" "$checksum" "$root"
        echo "own $package $version $checksum" >>"$prefix/packages"
    done <own-packages
}

# A library under a new soname is not what the archive's -dev package links programs against.
check_own_library() {
    linked=$(readlink -f "$root/usr/lib/$multiarch/libmpi.so")
    grep -E "^[^ ]* lib${family}[0-9][^ -]* " own-packages | while read -r _ package _ file; do
        dpkg-deb --fsys-tarfile "$file" | tar --list | grep -q "/${linked##*/}\$" ||
            fail "programs would be linked against ${linked##*/}, which your $package does not have; add your -dev package to \`files\`"
    done
}

# The compilers are the suite's own, since only those are sure to read its Fortran modules.
fetch_tools() {
    open_hosts_archive "$suite"
    leave_out libc6-dev "libc6-dev-$port-cross" "libc6-$port-cross"
    cross=-$(echo "$triplet" | tr _ -)
    [ "$port" != "$hosts_port" ] || cross=''
    resolve "gcc$cross, g++$cross, gfortran$cross, patchelf"
    fetch "the compilers for $port" tool "$tools"

    [ -n "$emulator" ] || return 0
    [ "$qemu_suite" = "$suite" ] || open_hosts_archive "$qemu_suite"
    # Either is linked statically.
    resolve 'qemu-user (>= 1:9.1) | qemu-user-static'
    fetch qemu-user tool qemu
    for qemu in "qemu/usr/bin/qemu-$emulator-static" "qemu/usr/bin/qemu-$emulator"; do
        [ ! -f "$qemu" ] || ln -f "$qemu" "$prefix/qemu-$emulator"
    done
    [ -x "$prefix/qemu-$emulator" ] || fail "the QEMU of $qemu_suite cannot run $port"
}

# open_hosts_archive SUITE: the archive of an unofficial port has nothing for the host's architecture.
open_hosts_archive() {
    open_archive "$mirror" "$1" "$hosts_port" "$keyring"
    archive_has_a_c_library || open_archive "$own_mirror" "$1" "$hosts_port"
}
