# shellcheck shell=bash
# A real Grid Engine on the cluster's nodes, with the queue all.q and the parallel environment `mpi`.

use_grid_engine() {
    export SGE_ROOT=$STATE/grid-engine SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445
    PATH=$LAB/grid-engine/bin/$("$LAB/grid-engine/util/arch"):$PATH
}

configure_grid_engine() {
    [[ -d $LAB/grid-engine ]] || die "there is no Grid Engine; lab/install unpacks it"
    use_grid_engine
    local common=$SGE_ROOT/default/common spool=$SGE_ROOT/qmaster
    mkdir -p "$common" "$spool"
    ln --symbolic "$LAB"/grid-engine/{bin,lib,utilbin,util} "$SGE_ROOT"
    echo login >"$common/act_qmaster"
    cat >"$common/bootstrap" <<CONFIG
admin_user none
default_domain none
ignore_fqdn true
spooling_method classic
spooling_lib libspoolc
spooling_params $common;$spool
binary_path $SGE_ROOT/bin
qmaster_spool_dir $spool
security_mode none
listener_threads 2
worker_threads 2
scheduler_threads 1
CONFIG
    # Root may run jobs, and each node has a spool of its own.
    sed -E -e 's/^(min_[ug]id) .*/\1 0/' -e 's|^(execd_spool_dir) .*|\1 /run/execd|' -e 's|^(mailer) .*|\1 /bin/true|' \
        -e 's/^(load_report_time) .*/\1 00:00:01/' "$LAB/grid-engine/default-configuration" >"$SGE_ROOT/configuration"
}

# start_grid_engine NAME
start_grid_engine() {
    use_grid_engine
    if [[ $1 != login ]]; then
        await "$1" "the master does not know $1" test -e "$SGE_ROOT/ready"
        mkdir /run/execd
        sge_execd
        return
    fi
    make_grid_engines_spool
    sge_qmaster
    await login "sge_qmaster does not answer" qconf -sh
    local nodes
    nodes=$(awk '$2 ~ /^n[0-9]/ { print $2 }' /etc/hosts | paste -s -d ,)
    qconf -ah "$nodes"
    qconf -as "$nodes,login"
    set_in_grid_engine -msconf schedule_interval=0:0:1 flush_submit_sec=1 flush_finish_sec=1
    # shellcheck disable=SC2016  # The word is Grid Engine's.
    set_in_grid_engine '-ap mpi' slots=9999 allocation_rule='$fill_up' control_slaves=TRUE job_is_first_task=FALSE
    set_in_grid_engine '-aq all.q' "hostlist=$nodes" slots=2 pe_list=mpi load_thresholds=NONE shell=/bin/sh notify=60
    : >"$SGE_ROOT/ready"
}

make_grid_engines_spool() {
    # Debian's programs load their spooling library from /usr/lib/gridengine, so this node is shown it there.
    mkdir /run/lib
    ln --symbolic "$SGE_ROOT"/lib/* /run/lib/gridengine
    mount -t overlay -o lowerdir=/run/lib:/usr/lib overlay /usr/lib
    spoolinit classic libspoolc "$SGE_ROOT/default/common;$SGE_ROOT/qmaster" init
    spooldefaults configuration "$SGE_ROOT/configuration"
    spooldefaults complexes "$SGE_ROOT/util/resources/centry"
    spooldefaults usersets "$SGE_ROOT/util/resources/usersets"
    spooldefaults managers root
}

# set_in_grid_engine QCONF-OPTIONS NAME=VALUE...
# qconf offers its defaults only to an editor.
set_in_grid_engine() {
    local options=$1 setting
    shift
    for setting; do
        echo "s|^${setting%%=*} .*|${setting%%=*} ${setting#*=}|"
    done >/run/edits
    # qconf takes a file whose time has not changed for one that was not edited.
    # shellcheck disable=SC2016  # The editor's own argument.
    printf '#!/bin/sh\nsed -i -f /run/edits "$1" && touch -d tomorrow "$1"\n' >/run/editor
    chmod +x /run/editor
    # shellcheck disable=SC2086  # An option and its argument.
    EDITOR=/run/editor qconf $options
}

# grid_engine_has_idle_nodes COUNT
grid_engine_has_idle_nodes() {
    [[ $("$CHECKOUT/lab/nodes/bin/node" login exec qstat -g c | awk '$1 == "all.q" { print $5 }') == $((2 * $1)) ]]
}
