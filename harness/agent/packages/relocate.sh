# shellcheck shell=sh disable=SC2154 # debian.sh sets the variables
# Makes unpacked Debian packages work where they are, and gives the install a `bin` folder like any other's.
#
#     PREFIX/root    the port's packages
#     PREFIX/tools   the compilers' packages, for the host
#     PREFIX/bin     mpiexec, mpicc and the MPI's other tools
#
# Files are hard links into the cache, so each one that changes is replaced and never written to.

relocate() {
    libraries=$root/usr/lib/$multiarch
    environment >"$root/environment"
    mkdir -p "$prefix/bin" "$prefix/share"
    loader=$(loader_of "$root")
    ln -s "$loader" "$root/loader"

    elf_programs "$tools/usr/bin" "$tools/usr/lib/gcc" "$tools/usr/lib/gcc-cross" "$tools/usr/libexec" >programs
    wrap_programs '' "$(loader_of "$tools") --library-path $(echo "$tools"/usr/lib/*-linux-* | tr ' ' :)"
    write_compilers
    add_compilers_libraries

    if [ -n "$emulator" ]; then prepare_emulation; else prepare_native_use; fi
    write_mpi_tools
    relocate_paths
}

# Without these, the MPI would take the host's compilers, plug-ins and settings for its own.
environment() {
    echo "export HWLOC_PLUGINS_PATH=$libraries/hwloc FI_PROVIDER_PATH=$libraries/libfabric UCX_MODULE_DIR=$libraries/ucx"
    if [ "$family" = mpich ]; then
        echo "export MPICH_CC=$prefix/gcc MPICH_CXX=$prefix/g++ MPICH_FC=$prefix/gfortran MPICH_F77=$prefix/gfortran"
    else
        echo "export OMPI_CC=$prefix/gcc OMPI_CXX=$prefix/g++ OMPI_FC=$prefix/gfortran"
        echo "export OPAL_DESTDIR=$root PMIX_DESTDIR=$root PRTE_DESTDIR=$root"
        echo "export PMIX_MCA_mca_base_component_path=$libraries/pmix2/lib/pmix"
    fi
}

# loader_of FOLDER: the dynamic loader of the C library there.
loader_of() {
    for file in "$1"/usr/lib/*-linux-*/ld-linux*.so.[0-9] "$1"/usr/lib/*-linux-*/ld*.so.[0-9]; do
        [ ! -f "$file" ] || { echo "$file" && return; }
    done
    fail "there is no dynamic loader in $1"
}

# elf_programs PATH...
elf_programs() {
    { find "$@" -type f -perm -100 ! -name '*.so*' ! -name '*.elf' 2>/dev/null || true; } | while read -r file; do
        [ "$(head -c 4 "$file" | tr -d '\000\177')" != ELF ] || echo "$file"
    done
}

# write_script FILE LINE...
write_script() {
    script=$1
    shift
    printf '%s\n' '#!/bin/sh' "$@" >"$script"
    chmod +x "$script"
}

# wrap_programs FIRST_LINE LOADER: has the suite's own loader start each file that `programs` lists. They start
# each other by their paths, so the scripts take their places.
wrap_programs() {
    while read -r program; do
        mv "$program" "$program.elf"
        write_script "$program" "$1" "exec $2 --argv0 \"\$0\" $program.elf \"\$@\""
    done <programs
}

# A native program names the suite's loader and libraries itself. Only the old kind of run path also serves
# the libraries and plug-ins that it loads. It comes last, so that a run path of the user's comes first.
write_compilers() {
    if [ -n "$emulator" ]; then
        printf '*link:\n+ -rpath-link %s\n\n' "$libraries"
    else
        printf '*link:\n+ %%{!static:%%{!shared:-dynamic-linker %s}}\n\n' "$loader"
        printf '*endfile:\n+ -rpath-link %s --disable-new-dtags -rpath %s\n\n' "$libraries" "$libraries"
    fi >"$prefix/specs"
    # A cross compiler finds its own assembler and linker. A native one would take the host's.
    [ "$port" = "$hosts_port" ] && binutils=" -B$tools/usr/bin/" || binutils=''
    for compiler in gcc g++ gfortran; do
        # shellcheck disable=SC2016 # for the script
        write_script "$prefix/$compiler" '[ -z "$HARNESS_PRELOAD" ] || export LD_PRELOAD="$HARNESS_PRELOAD"' \
            "exec $tools/usr/bin/$triplet-$compiler --sysroot=$root -B$libraries$binutils -specs=$prefix/specs \"\$@\""
    done
}

# A program may need run-time libraries that the MPI does not.
add_compilers_libraries() {
    for name in gcc_s stdc++ gfortran quadmath gomp atomic asan ubsan; do
        for file in "$tools/usr/$triplet/lib/lib$name".so.* "$tools/usr/lib/$multiarch/lib$name".so.*; do
            [ ! -e "$file" ] || [ -e "$libraries/${file##*/}" ] || cp -al "$file" "$libraries"
        done
    done
}

# Under `qemu -L`, the loader of some ports finds no library by searching folders. It does through its cache.
prepare_emulation() {
    "$prefix/qemu-$emulator" "$root/usr/sbin/ldconfig" -X -i -r "$root"
    [ -n "$readdir" ] || return 0
    printf %s "$readdir" | "$prefix/gcc" -shared -fPIC -o "$root/readdir.so" -x c -
    echo "$root/readdir.so" >"$root/etc/ld.so.preload"
}

# A library that the packages lack must not come from the host. So the loader loses the names of the host's
# cache and folders, and each library its run path, which would also make the loader ignore the program's.
prepare_native_use() {
    sed -i --follow-symlinks 's|/etc/ld\.so\.cache|/etc/ld.so.none_|g; s|/lib/|/nil/|g' "$loader"
    find "$root/usr/lib" -type f -name '*.so*' | while read -r file; do
        [ -z "$("$tools/usr/bin/patchelf" --print-rpath "$file" 2>/dev/null)" ] || patch_copy "$file" --remove-rpath
    done
    elf_programs "$root/usr/bin" "$libraries" | while read -r file; do
        ! grep -q 'libmpi[a-z]*\.so' "$file" || is_an_mpi_tool "$file" ||
            patch_copy "$file" --set-interpreter "$loader" --force-rpath --set-rpath "$libraries"
    done
}

# patch_copy FILE OPTION...
patch_copy() {
    patched=$1
    shift
    "$tools/usr/bin/patchelf" "$@" --output "$patched.new" "$patched"
    chmod --reference="$patched" "$patched.new"
    mv "$patched.new" "$patched"
}

is_an_mpi_tool() {
    case ${1##*/} in
        mpiexec* | mpirun* | mpichversion | mpivars | hydra_* | orte* | opal* | ompi[-_]* | prte* | prun) ;;
        *) false ;;
    esac
}

# What a build preloads is for the host's architecture, so it goes past the MPI's wrapper to the compiler.
write_mpi_tools() {
    elf_programs "$root/usr/bin" "$libraries" | while read -r file; do
        ! is_an_mpi_tool "$file" || echo "$file"
    done >programs
    wrap_programs ". $root/environment" "${emulator:+$prefix/qemu-$emulator -L $root }$loader --library-path $libraries"

    for name in mpiexec mpirun mpicc mpicxx mpic++ mpifort mpif90 mpif77 mpichversion mpivars ompi_info orted prted; do
        for tool in "$root/usr/bin/$name" "$root/usr/bin/$name.$family"; do
            [ -x "$tool" ] || continue
            # shellcheck disable=SC2016 # for the script
            case $family:$name in
                openmpi:mpi[cf]*) aside='export HARNESS_PRELOAD="$LD_PRELOAD" && unset LD_PRELOAD' ;;
                *) aside='' ;;
            esac
            write_script "$prefix/bin/$name" ". $root/environment" "$aside" "exec $tool \"\$@\""
        done
    done
    [ -x "$prefix/bin/mpiexec" ] || fail "the packages have no mpiexec.$family"
}

# MPICH's compiler wrappers and every pkg-config file name /usr.
relocate_paths() {
    for file in "$root"/usr/bin/mpi[cf]*.mpich "$libraries"/pkgconfig/*.pc "$libraries"/*/lib/pkgconfig/*.pc; do
        [ -L "$file" ] || [ ! -f "$file" ] || sed -Ei "s%([= \"']|-[IL])/usr([/ \"']|\$)%\1$root/usr\2%g; 1s%$root%%" "$file"
    done
    ln -s "$libraries/pkgconfig" "$prefix/share/pkgconfig"
    ln -s "$root/usr/include/$multiarch/mpi" "$prefix/include"
}
