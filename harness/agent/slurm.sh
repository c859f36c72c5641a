# shellcheck shell=sh disable=SC2154 # `id` and `here` are set in jobs.sh
# One Slurm allocation, held by a job on the login host. Discarding that job releases it.

# allocate NODES PARTITION SALLOC_ARGUMENTS...: as many of NODES as the partition has.
allocate() {
    wanted=$1 partition=$2
    shift 2
    forget_slurm
    echo "scancel --user=$(id -u) --name=harness-$id" >"$here/farewell"
    there=$(sinfo --noheader --Node ${partition:+"--partition=$partition"} --format='%N %P' |
        if [ -n "$partition" ]; then cat; else grep '\*$'; fi | sort -u | wc -l)
    [ "$there" -eq 0 ] || [ "$wanted" -le "$there" ] || wanted=$there
    # shellcheck disable=SC2016 # for the shell inside the allocation
    exec salloc --nodes="$wanted" --exclusive ${partition:+"--partition=$partition"} "$@" --job-name="harness-$id" \
        sh -c 'scontrol show hostnames "$SLURM_JOB_NODELIST" >nodes && env | grep ^SLURM_ >granting &&
            mv granting granted && exec sleep 2147483647'
}

# tell_allocation ID
tell_allocation() {
    use_job "$1"
    tell_file granted "$here/granted"
    tell_file nodes "$here/nodes"
}

# tell_allocation_state SLURM_JOB_ID: Slurm tells why a job ended only once its processes are gone.
tell_allocation_state() {
    patience=0
    while state=$(squeue --noheader --states=all --jobs="$1" --format=%T 2>&1); [ "$state" = COMPLETING ]; do
        [ $((patience += 1)) -le 40 ] || break
        sleep 1
    done
    tell state "$state"
}
