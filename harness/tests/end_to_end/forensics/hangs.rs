//! Jobs that stop making progress, on hosts with and without the means to look at a live process.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::json;

use super::hosts::{mount_on_host, path_without, put_before_sshd, require_mount_namespace};
use super::{MISBEHAVE, failures, files_under};
use crate::lab::{
    DEBIANS, Lab, assert_case, checkout, hanging, installs, line_of, misbehaving, succeed,
};

fn lost_receive() -> String {
    format!("MPI_Recv at misbehave.c:{}", line_of(MISBEHAVE, "the lost receive"))
}

#[apply(test!)]
fn a_silent_job_leads_with_its_odd_rank_and_leaves_no_shared_memory() {
    let lab = Lab::empty();
    let mut host = lab.ssh_host("box", installs(DEBIANS));
    host["slots"] = json!(4);
    lab.inventory(json!({"box": host}));
    let shared_memory = lab.folder.join("shm");
    fs::create_dir(&shared_memory).unwrap();
    require_mount_namespace();
    mount_on_host(&lab, "box", &format!("--bind {shared_memory} /dev/shm"));
    let mut scenario = hanging("silence");
    scenario["matrix"]["ranks"] = json!(4);
    let run = lab.run(scenario);
    for case in run.cases() {
        let odd_one =
            format!("silent for 2m: rank 3 in {}; ranks 0-2 in MPI_Barrier", lost_receive());
        assert_case(case, "hung", &[&odd_one]);
        let groups = case["stacks"].as_array().unwrap().iter().map(|group| &group["ranks"]);
        assert_eq!(groups.collect_vec(), [&json!([3]), &json!([0, 1, 2])]);
    }
    let signature = run.cases().iter().map(|case| &case["signature"]).all_equal_value().unwrap();
    assert!(signature.as_str().unwrap().starts_with("v1-hang-MPI_Barrier-MPI_Recv-"));
    assert_eq!(files_under(&shared_memory), [""; 0]);
}

#[apply(slow_test!)]
fn gdb_alone_or_forced_cores_find_the_same_hang() {
    let lab = Lab::empty();
    let mut gdb_only = lab.ssh_host("gdb-only", installs(&["mpich"]));
    gdb_only["setup"] = path_without(&lab, &["eu-stack"]);
    let mut no_ptrace = lab.ssh_host("denied", installs(DEBIANS));
    no_ptrace["slots"] = json!(4);
    let (deny, source) =
        (lab.folder.join("deny"), checkout("lab/faults/deny-ptrace/deny-ptrace.c"));
    succeed(Command::new("cc").args(["-o", deny.as_str(), source.as_str()]));
    put_before_sshd(&lab, "denied", deny.as_str());
    lab.inventory(json!({"denied": no_ptrace, "gdb-only": gdb_only}));
    let run = lab.run(hanging("silence"));

    assert_eq!(run.cases().len(), 3);
    assert!(run.printed.contains("harness debug"), "{}", run.printed);
    for case in run.cases() {
        assert_case(case, "hung", &["rank 0 in MPI_Barrier", &lost_receive()]);
        assert_eq!(case["signature"], run.cases()[0]["signature"]);
        assert!(failures(case).is_empty(), "the harness's own signal is no crash: {case:#}");
        let id = case["id"].as_str().unwrap();
        if case["host"] == "denied" {
            let debug = ["debug", "results/latest", "--case", id, "--rank", "1"];
            let stack = succeed(lab.harness(&debug).args(["--", "-batch", "-ex", "bt"]));
            assert!(stack.contains("wait_for_nobody"), "{stack}");
        }
    }
}

#[apply(test!)]
fn a_crash_that_leaves_the_others_stuck_is_a_crash() {
    let lab = Lab::over_ssh(&["mpich"]);
    let program = lab.compile("mpich", "misbehave", &[checkout(MISBEHAVE).as_str()]);
    let mut careless = misbehaving(&["segv"]);
    careless["launcher_args"] = json!(["-disable-auto-cleanup"]);
    lab.write("careless.yaml", careless.to_string());
    // The launcher sees only this script, which outlives the crash and hides it.
    let hidden = json!({
        "programs": {"hidden": {"command": format!("{program} segv; echo silence >../../give-up; sleep 600"), "expect": null}},
        "matrix": {"program": "hidden"},
        "silence": "2m",
    });
    lab.write("hidden.yaml", hidden.to_string());
    let run = lab.run_with(&["careless.yaml", "hidden.yaml"]);
    for case in run.cases() {
        assert_case(case, "crashed", &["rank 1 died of SIGSEGV", "send_header at misbehave.c"]);
        assert_eq!(failures(case).len(), 1, "{case:#}");
    }
}
