# shellcheck shell=sh disable=SC2154 # `id` and `here` are set in jobs.sh
# One Slurm allocation, held by a job on the login host. Discarding that job releases it.

# allocate_in_slurm NODES PARTITION PATTERN SALLOC_ARGUMENTS...: as many of NODES as the partition has. The
# pattern chooses the variables that make the grant.
allocate_in_slurm() {
    wanted=$1 partition=${2:-${SALLOC_PARTITION:-}} granted=$3
    shift 3
    forget_slurm
    echo "forget_slurm; scancel --user=$(id -u) --name=harness-$id" >"$here/epilog"
    there=$(sinfo --noheader --Node ${partition:+"--partition=$partition"} --format='%N %P' |
        if [ -n "$partition" ]; then cat; else grep '\*$'; fi | cut -d ' ' -f 1 | sort -u | wc -l)
    [ "$there" -eq 0 ] || [ "$wanted" -le "$there" ] || wanted=$there
    # shellcheck disable=SC2016 # for the shell inside the allocation
    exec salloc --nodes="$wanted" --exclusive ${partition:+"--partition=$partition"} "$@" --job-name="harness-$id" \
        sh -c 'cd "$0" && scontrol show hostnames "$SLURM_JOB_NODELIST" >nodes && env | grep -E "$1" >granting &&
            mv granting granted && exec sleep 2147483647' "$here" "$granted"
}

# reply_slurm_state SLURM_JOB_ID: Slurm reports why a job ended only once its processes are gone.
reply_slurm_state() {
    forget_slurm
    tries=0
    while state=$(squeue --noheader --states=all --jobs="$1" --format=%T 2>&1); [ "$state" = COMPLETING ]; do
        [ $((tries += 1)) -le 40 ] || break
        sleep 1
    done
    reply state "$state"
}

# Unsets the variables that would tie Slurm's commands to another job, or hide this job from them.
forget_slurm() {
    for harness_file in $(env | sed -n -E 's/^((SLURM|SCANCEL_|SQUEUE_|SINFO_)[A-Z0-9_]*)=.*/\1/p'); do
        case $harness_file in SLURM_CONF | SLURM_CONF_SERVER) ;; *) unset "$harness_file" ;; esac
    done
}
