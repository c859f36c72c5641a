# shellcheck shell=sh disable=SC2154 # `id` and `here` are set in jobs.sh
# One Slurm allocation, held by a job on the login host. Discarding that job releases it.

# allocate_in_slurm COUNT NEEDED NAMES PARTITION PATTERN SALLOC_ARGUMENTS...: as many of COUNT nodes as the partition has in
# service, and at least NEEDED if it is that large. NAMES has one on each line. The pattern chooses the grant's variables.
allocate_in_slurm() {
    wanted=$1 needed=$2 named=$3 partition=${4:-${SALLOC_PARTITION:-}} granted=$5
    shift 5
    forget_slurm
    echo "forget_slurm; scancel --user=$(id -u) --name=harness-$id" >"$here/epilog"
    there=$(list_slurm_nodes | wc -l)
    [ "$there" -eq 0 ] || [ "$wanted" -le "$there" ] || wanted=$there
    # A job that asks for a node which is down or drained would stay in the queue.
    list_slurm_nodes '^(idle|alloc|mix|comp|plnd|resv|maint|pow_up|pow_dn)[~#%!$+-]?$' >"$here/in-service"
    usable=$(wc -l <"$here/in-service")
    [ "$usable" -ge "$needed" ] || usable=$needed
    [ "$there" -eq 0 ] || [ "$wanted" -le "$usable" ] || wanted=$usable
    [ -z "$named" ] || named=$(grep -x -F -e "$named" "$here/in-service" | head -n "$wanted" | tr '\n' ,)
    [ -z "$named" ] || set -- "--nodelist=${named%,}" "$@"
    # shellcheck disable=SC2016 # for the shell inside the allocation
    exec salloc --nodes="$wanted" --exclusive ${partition:+"--partition=$partition"} "$@" --job-name="harness-$id" \
        sh -c 'cd "$0" && scontrol show hostnames "$SLURM_JOB_NODELIST" >nodes && env | grep -E "$1" >granting &&
            mv granting granted && exec sleep 2147483647' "$here" "$granted"
}

# list_slurm_nodes [PATTERN]: those of `partition`, or else of the default one, whose state matches the pattern.
list_slurm_nodes() {
    sinfo --noheader --Node ${partition:+"--partition=$partition"} --format='%N %t %P' |
        awk -v "state=${1:-.}" -v "is_named=${partition:+1}" '$2 ~ state && (is_named || /[*]$/) { print $1 }' | sort -u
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
