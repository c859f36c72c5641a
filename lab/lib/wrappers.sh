# shellcheck shell=bash
# Writes the small scripts that make an unpacked MPI look like an installed one.

# write_wrapper FILE WORD...
# FILE runs the WORDs, followed by its own arguments.
write_wrapper() {
    local file=$1
    shift
    mkdir -p "$(dirname "$file")"
    printf '#!/bin/sh\nexec %s "$@"\n' "${*@Q}" >"$file"
    chmod +x "$file"
}

# write_mpicc FILE LIBRARY COMPILER [FLAG...]
# The library comes after the caller's files, or the linker would drop it as unneeded.
write_mpicc() {
    local file=$1 library=$2
    shift 2
    mkdir -p "$(dirname "$file")"
    cat >"$file" <<SCRIPT
#!/bin/sh
case \$1 in
    -show | -showme | --showme) echo ${*@Q} -l$library ;;
    *) exec ${*@Q} "\$@" -l$library ;;
esac
SCRIPT
    chmod +x "$file"
}
