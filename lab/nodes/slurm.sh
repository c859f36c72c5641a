# shellcheck shell=bash
# A real Slurm on the cluster's nodes, with timeouts that a test can wait for.

SLURMCTLD_PORT=6817
SLURMD_PORT=6818

# configure_slurm NODES
configure_slurm() {
    mkdir -p "$STATE"/slurm/{etc,state}
    (umask 077 && head -c 128 /dev/urandom >"$STATE/slurm/munge.key")

    cat >"$STATE/slurm/etc/slurm.conf" <<CONFIG
ClusterName=lab
SlurmctldHost=login
SlurmUser=root
SlurmctldPort=$SLURMCTLD_PORT
SlurmdPort=$SLURMD_PORT
StateSaveLocation=$STATE/slurm/state
SlurmdSpoolDir=/run/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
MailProg=/bin/true

# Control groups belong to the whole machine, so Slurm gets none.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none

SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SchedulerParameters=sched_interval=1,bf_interval=1
MpiDefault=none

KillWait=2
MessageTimeout=5
SlurmdTimeout=10
ReturnToService=2

SlurmdParameters=config_overrides
NodeName=n[1-$1] CPUs=2
PartitionName=debug Nodes=ALL PriorityTier=1 Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
CONFIG
    echo CgroupPlugin=cgroup/v1 >"$STATE/slurm/etc/cgroup.conf"
    mount --bind "$STATE/slurm/etc" /etc/slurm
}

# start_slurm NAME
start_slurm() {
    mkdir /run/{munge,slurmd}
    munged --force "--key-file=$STATE/slurm/munge.key" \
        --log-file=/run/munge/log --pid-file=/run/munge/pid --seed-file=/run/munge/seed

    if [[ $1 == login ]]; then
        slurmctld -D &
        await login "slurmctld does not listen" listens_on "$SLURMCTLD_PORT"
        return
    fi
    slurmd -D &
    await "$1" "slurmd does not listen" listens_on "$SLURMD_PORT"
}

listens_on() {
    [[ $(ss --no-header --listening --tcp "sport = $1") ]]
}

# slurm_has_idle_nodes COUNT
slurm_has_idle_nodes() {
    [[ $("$CHECKOUT/lab/nodes/bin/node" login exec sinfo --noheader --partition debug --format '%t %D') == "idle $1" ]]
}
