# shellcheck shell=bash
# The file systems that the controller and each node have to themselves.

# mount_own FOLDER TMPFS-OPTIONS
mount_own() {
    cover "$1" -t tmpfs -o "$2" tmpfs
}

# cover FOLDER MOUNT-ARGUMENT...
# Mounts over FOLDER, but keeps in sight what the cluster needs from below it. Those folders
# are opened first, and bound back through the descriptors.
cover() {
    local folder=$1 path descriptor
    local -A kept=()
    shift
    for path in "$DIR" "$CHECKOUT" "$LAB" "$STATE"; do
        if [[ $path == "$folder"/* && -d $path ]]; then
            exec {descriptor}<"$path"
            kept[$path]=$descriptor
        fi
    done

    mount "$@" "$folder"
    for path in "${!kept[@]}"; do
        descriptor=${kept[$path]}
        mount --no-canonicalize --rbind -o X-mount.mkdir "/proc/self/fd/$descriptor" "$path"
        exec {descriptor}<&-
    done
}

# /sys lists the network devices of whoever mounted it, and UCX looks for them there.
mount_sys() {
    mount -t sysfs -o ro sysfs /sys
}
