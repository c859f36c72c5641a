//! Jobs across the nodes of a cluster, by SSH and through a real Slurm.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::{Cluster, in_cluster};
use crate::gate::{Gates, Running};
use crate::lab::{DEBIANS, Run, assert_case, misbehaving, printed, wait_until};

const NODES: &[&str] = &["n1", "n2"];

/// Debian's MPICH now and then hangs in MPI_Finalize across nodes, so it is never asked to get there.
pub fn across_two_nodes(modes: &[&str]) -> Value {
    let mut scenario = misbehaving(modes);
    scenario["matrix"]["nodes"] = json!(2);
    if modes.contains(&"ok") {
        scenario["exclude"] = json!([{"mpi": "mpich", "mode": "ok"}]);
    }
    scenario
}

pub fn assert_both_nodes_gave_cores(run: &Run) {
    for case in run.cases_with(&[("mode", "all-segv")]) {
        assert_case(case, "crashed", &["ranks 0-1", "send_header"]);
        assert_ne!(case["hosts"][0], case["hosts"][1]);
        for failure in case["failures"].as_array().unwrap() {
            assert_eq!(failure["host"], case["hosts"][failure["rank"].as_u64().unwrap() as usize]);
            run.whole_core(failure);
        }
    }
}

#[apply(test!)]
fn evidence_comes_from_every_node_without_a_shared_file_system() {
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(NODES, DEBIANS);
        inventory["hosts"]["n2"]["workdir"] = json!("/tmp/elsewhere");
        cluster.use_inventory(&inventory);
        let run = cluster.lab.run(across_two_nodes(&["ok", "all-segv"]));
        assert_case(run.case(&[("mode", "ok")]), "passed", &[]);
        assert_eq!(run.cases()[0]["host"], "rack");
        assert_both_nodes_gave_cores(&run);

        let mut scenario = across_two_nodes(&["hang"]);
        scenario["silence"] = json!("8s");
        for case in cluster.lab.run(scenario).cases() {
            assert_case(
                case,
                "hung",
                &["silent for 8s", "rank 0 in MPI_Barrier", "rank 1 in MPI_Recv"],
            );
        }
        cluster.assert_left_clean(NODES);
    });
}

#[apply(test!)]
fn a_hostfile_saved_on_windows_is_a_cluster() {
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(NODES, DEBIANS);
        let rack = inventory["clusters"]["rack"].as_object_mut().unwrap();
        rack.remove("hosts");
        rack.insert("hostfile".into(), json!("machines"));
        cluster.use_inventory(&inventory);
        cluster.lab.write("inventory/machines", "\u{feff}n1 slots=1\r\nn2:1 # Hydra's\r\n");
        let run = cluster.lab.run(across_two_nodes(&["ok", "all-segv"]));
        assert_case(run.case(&[("mode", "ok")]), "passed", &[]);
        assert_both_nodes_gave_cores(&run);
    });
}

#[apply(test!)]
fn what_a_setup_starts_for_a_short_job_does_not_outlive_it() {
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(NODES, &["mpich"]);
        let once = "if mkdir /tmp/once-$HARNESS_JOB; then setsid sleep 900 >/dev/null & fi";
        inventory["hosts"]["n1"]["mpi"]["mpich"]["setup"] = json!(once);
        cluster.use_inventory(&inventory);
        let mut scenario = crate::hosts::shell("true");
        (scenario["matrix"]["nodes"], scenario["matrix"]["ranks"]) = (json!(2), json!(2));
        scenario["repeat"] = json!(3);
        assert_case(cluster.lab.run(scenario).case(&[]), "passed", &[]);
        cluster.assert_left_clean(NODES);
    });
}

#[apply(test!)]
fn nodes_may_share_their_work_directory() {
    in_cluster(&["--shared"], |cluster| {
        cluster.use_inventory(&cluster.rack(NODES, &["openmpi"]));
        let run = cluster.lab.run(across_two_nodes(&["ok", "all-segv"]));
        assert_case(run.case(&[("mode", "ok")]), "passed", &[]);
        assert_both_nodes_gave_cores(&run);
        cluster.assert_left_clean(NODES);
    });
}

#[apply(test!)]
fn a_benchmark_on_the_first_node_is_staged_and_its_transport_proven() {
    in_cluster(&[], |cluster| {
        cluster.shell("n1", "mkdir /tmp/only-here && cp /usr/bin/NPopenmpi /tmp/only-here");
        let mut inventory = cluster.rack(NODES, &["openmpi"]);
        inventory["hosts"]["n1"]["mpi"]["openmpi"]["benchmarks"] = json!(["/tmp/only-here"]);
        cluster.use_inventory(&inventory);
        let run = cluster.lab.run("matrix: {program: netpipe, nodes: [2, 3], transport: [tcp, sm]}\nsizes: {max: 16}\niterations: 2");
        let case = run.case(&[("nodes", "2"), ("transport", "tcp")]);
        assert_case(case, "passed", &["transport proven"]);
        assert!(case["timed"] == true && case["command"].as_str().unwrap().contains("/cache/"));
        assert_case(
            run.case(&[("nodes", "2"), ("transport", "sm")]),
            "skipped",
            &["within one node"],
        );
        assert_case(
            run.case(&[("nodes", "3"), ("transport", "tcp")]),
            "skipped",
            &["no cluster of 3 nodes"],
        );
    });
}

#[apply(test!)]
fn doctor_checks_the_launchers_own_ssh() {
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(NODES, &["mpich"]);
        let doctor = |inventory: &Value| {
            cluster.use_inventory(inventory);
            let output = cluster.lab.harness(&["doctor"]).output().unwrap();
            (output.status.code().unwrap(), printed(&output))
        };
        let (status, said) = doctor(&inventory);
        assert!(status == 0 && said.contains("reaches n2"), "{said}");
        inventory["clusters"]["rack"]["node_ssh"] = json!("ssh -F /dev/null -o BatchMode=yes");
        let (status, said) = doctor(&inventory);
        assert!(
            status == 3 && said.contains("cannot reach n2: Host key verification failed"),
            "{said}"
        );
    });
}

fn queue(cluster: &Cluster) -> String {
    cluster.shell("login", "squeue --noheader --format='%j %T'")
}

#[apply(test!)]
fn slurm_gives_the_same_evidence_from_one_allocation_under_either_launcher() {
    in_cluster(&["--slurm"], |cluster| {
        for (mpi, slurm) in
            [(DEBIANS, json!({"partition": "debug"})), (&["openmpi"], json!({"mpi": "pmix"}))]
        {
            cluster.use_inventory(&cluster.batch(mpi, slurm.clone()));
            let run = cluster.lab.run(across_two_nodes(&["ok", "all-segv"]));
            let passed = run.case(&[("mode", "ok")]);
            assert_case(passed, "passed", &[]);
            assert_eq!(
                passed["command"].as_str().unwrap().contains(" srun "),
                slurm["mpi"].is_string()
            );
            assert_both_nodes_gave_cores(&run);
            let surveyed: Vec<_> =
                run.json["hosts"].as_array().unwrap().iter().map(|host| &host["node"]).collect();
            assert_eq!(surveyed, NODES);
            wait_until("the allocation is released", || queue(cluster).is_empty());
        }
        assert_eq!(cluster.shell("login", "squeue --noheader --states=all").lines().count(), 2);
        cluster.assert_left_clean(&["login", "n1", "n2"]);

        cluster.use_inventory(&cluster.batch(&["mpich"], json!({"partition": "nonesuch"})));
        let run = cluster.lab.run(misbehaving(&["ok"]));
        assert_case(run.case(&[]), "error", &["invalid partition"]);
    });
}

#[apply(test!)]
fn under_slurm_intels_launcher_needs_no_ssh_and_the_users_variables_hide_nothing() {
    crate::lab::install("intel");
    in_cluster(&["--slurm"], |cluster| {
        let mut inventory = cluster.batch(&["intel"], json!({"args": "--chdir=/"}));
        inventory["hosts"]["login"]["setup"] = json!("export SCANCEL_PARTITION=other");
        cluster.use_inventory(&inventory);
        let mut scenario = crate::hosts::shell("echo \"$PMI_RANK on $(uname -n)\"");
        scenario["matrix"] = json!({"program": "shell", "nodes": 2, "ranks": 2});
        scenario["programs"]["shell"]["expect"] = json!("0 on n1\\s+1 on n2");
        assert_case(cluster.lab.run(scenario).case(&[]), "passed", &[]);
        wait_until("the allocation is released", || queue(cluster).is_empty());
    });
}

/// Slurm sets such variables from 23.11. Here they are injected.
#[apply(test!)]
fn launchers_get_what_salloc_says_about_calling_srun() {
    in_cluster(&["--slurm"], |cluster| {
        let said = "HYDRA_LAUNCHER_EXTRA_ARGS=--quiet OMPI_MCA_plm_slurm_args=--verbose";
        let (folder, salloc) = (&cluster.shared, cluster.shared.join("salloc"));
        let wrapper = format!("#!/bin/sh\n{said} exec /usr/bin/salloc \"$@\"\n");
        fs::write(&salloc, wrapper).unwrap();
        fs::set_permissions(&salloc, fs::Permissions::from_mode(0o755)).unwrap();
        let mut inventory = cluster.batch(&["mpich"], json!({}));
        inventory["hosts"]["login"]["setup"] = json!(format!("PATH='{folder}':$PATH"));
        cluster.use_inventory(&inventory);
        let mut scenario =
            crate::hosts::shell("echo \"$HYDRA_LAUNCHER_EXTRA_ARGS $OMPI_MCA_plm_slurm_args\"");
        scenario["programs"]["shell"]["expect"] = json!("--quiet --verbose");
        assert_case(cluster.lab.run(scenario).case(&[]), "passed", &[]);
    });
}

#[apply(test!)]
fn slurm_waits_in_the_queue_and_releases_whatever_happens() {
    in_cluster(&["--slurm"], |cluster| {
        cluster.use_inventory(&cluster.batch(&["mpich"], json!({})));
        let gates = Gates::new(&cluster.shared);
        cluster.shell(
            "login",
            "sbatch --nodes=2 --exclusive --job-name=other --output=/dev/null --wrap='sleep 600'",
        );
        let is_pending = || {
            queue(cluster)
                .lines()
                .any(|job| job.starts_with("harness-") && job.ends_with("PENDING"))
        };

        let mut interrupted = Running::scenario(&cluster.lab, &gates.scenario(&["a"]), &[]);
        wait_until("it is queued", is_pending);
        interrupted.await_notice("Waiting in Slurm's queue, as the job harness-");
        interrupted.signal(Signal::INT);
        assert_eq!(interrupted.wait().status.code(), Some(130));
        wait_until("it has left the queue", || !queue(cluster).contains("harness-"));

        let killed = Running::scenario(&cluster.lab, &gates.scenario(&["a"]), &[]);
        wait_until("it is queued", is_pending);
        assert!(gates.arrivals("a").is_empty());
        cluster.shell("login", "scancel --name=other");
        gates.await_arrivals("a", 1);
        killed.signal(Signal::KILL);
        wait_until("the allocation is released", || queue(cluster).is_empty());
        cluster.assert_left_clean(&["login", "n1"]);
    });
}

/// Starts two cases, lets `fault` take the allocation from under the first, and expects errors.
fn assert_losing_the_allocation_is_an_error(fault: impl FnOnce(&Cluster), words: &str) {
    in_cluster(&["--slurm"], |cluster| {
        cluster.use_inventory(&cluster.batch(&["mpich"], json!({})));
        let gates = Gates::new(&cluster.shared);
        let running =
            Running::scenario(&cluster.lab, &gates.scenario(&["a", "b"]), &["--jobs", "1"]);
        gates.await_arrivals("a", 1);
        fault(cluster);
        let run = cluster.lab.finished(&running.wait());
        assert_eq!(run.status, 3, "{}", run.printed);
        run.cases().iter().for_each(|case| assert_case(case, "error", &[words]));
    });
}

#[apply(test!)]
fn slurm_preemption_is_an_error() {
    let urgent =
        "sbatch --partition=urgent --nodes=2 --exclusive --output=/dev/null --wrap='sleep 600'";
    assert_losing_the_allocation_is_an_error(
        |cluster| drop(cluster.shell("login", urgent)),
        "pre-empted",
    );
}

#[apply(slow_test!)]
fn slurm_node_failure_is_an_error() {
    assert_losing_the_allocation_is_an_error(
        |cluster| drop(cluster.node("n1", &["halt"])),
        "lost a node",
    );
}

#[apply(slow_test!)]
fn slurm_time_limit_is_an_error() {
    let shorten = "scontrol update JobId=$(squeue --noheader --format=%i) EndTime=now+2";
    assert_losing_the_allocation_is_an_error(
        |cluster| drop(cluster.shell("login", shorten)),
        "time limit",
    );
}
