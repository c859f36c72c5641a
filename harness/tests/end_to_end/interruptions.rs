//! Nothing that has finished is lost, whatever happens to the harness, a link, a host or a disk.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::in_cluster;
use crate::gate::{Gates, Running};
use crate::lab::{Lab, Run, assert_case, misbehaving, printed, succeed, wait_until};

/// A run in which case `done` has passed and case `stuck` is running.
fn halfway(lab: &Lab, gates: &Gates) -> Running {
    gates.open("done");
    let running = Running::scenario(lab, &gates.scenario(&["done", "stuck"]), &["--jobs", "1"]);
    gates.await_arrivals("stuck", 1);
    wait_until("junit.xml shows the case that has finished", || {
        let junit = std::fs::read_to_string(lab.folder.join("results/latest/junit.xml")).unwrap();
        roxmltree::Document::parse(&junit).unwrap();
        junit.contains(r#"tests="2" errors="1""#)
    });
    running
}

fn assert_halfway(run: &Run) {
    assert_eq!(run.json["complete"], false);
    assert_case(run.case(&[("gate", "done")]), "passed", &[]);
    assert_case(run.case(&[("gate", "stuck")]), "error", &["before this case had finished"]);
}

#[apply(test!)]
fn sigint_and_sigterm_stop_the_jobs_and_write_the_reports() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let lab = Lab::over_ssh(&["mpich"]);
        let gates = Gates::new(&lab.folder);
        let running = halfway(&lab, &gates);
        running.signal(signal);
        let run = lab.finished(&running.wait());
        assert_eq!(run.status, status);
        assert_halfway(&run);

        // A rank that the harness stopped has not failed.
        gates.open("stuck");
        let run = lab.run_with(&["--resume", "results/latest"]);
        assert_eq!(run.status, 0, "{}", run.printed);
    }
}

#[apply(test!)]
fn after_sigkill_the_host_cleans_up_and_the_run_goes_on() {
    let lab = Lab::over_ssh(&["openmpi"]);
    let gates = Gates::new(&lab.folder);
    let running = halfway(&lab, &gates);
    let refused = lab.harness(&["run", "--resume", "results/latest"]).output().unwrap();
    assert!(refused.status.code() == Some(2) && printed(&refused).contains("still running"));
    running.signal(Signal::KILL);
    running.wait();
    wait_until("the host has cleaned up", || lab.leftovers().is_empty());

    let journal = lab.folder.join("results/latest/journal.jsonl");
    std::fs::write(
        &journal,
        std::fs::read_to_string(&journal).unwrap() + "{\"case\":{\"id\":\"half a li",
    )
    .unwrap();
    for gone in
        ["results/latest/run.json", "results/latest/junit.xml", "test.yaml", "inventory/hosts.yaml"]
    {
        std::fs::remove_file(lab.folder.join(gone)).unwrap();
    }
    assert_halfway(&lab.finished(&lab.harness(&["report", "results/latest"]).output().unwrap()));

    gates.open("stuck");
    let run = lab.run_with(&["--resume", "results/latest"]);
    assert_eq!((run.status, &run.json["complete"]), (0, &json!(true)), "{}", run.printed);
    assert_eq!((gates.arrivals("done").len(), gates.arrivals("stuck").len()), (1, 2));
}

#[apply(test!)]
fn a_failed_attempt_survives_an_interruption() {
    let lab = Lab::over_ssh(&["mpich"]);
    let gates = Gates::new(&lab.folder);
    let mut scenario = gates.scenario(&["a"]);
    let script = scenario["programs"]["wait"]["command"][2].as_str().unwrap();
    scenario["programs"]["wait"]["command"][2] =
        json!(format!(r#"mkdir "$0.once" && exit 9; {script}"#));
    let running = Running::scenario(&lab, &scenario, &["--repeat", "5"]);
    gates.await_arrivals("a", 1);
    running.signal(Signal::INT);
    assert_case(lab.finished(&running.wait()).case(&[]), "failed", &["status 9"]);
    gates.open("a");
    assert_eq!(lab.run_with(&["--resume", "results/latest"]).status, 1);
}

#[apply(test!)]
fn a_failure_that_had_no_verdict_yet_is_not_resumed_into_a_pass() {
    let lab = Lab::over_ssh(&["mpich"]);
    let gates = Gates::new(&lab.folder);
    let mut scenario = gates.scenario(&["a"]);
    let script = scenario["programs"]["wait"]["command"][2].as_str().unwrap();
    scenario["programs"]["wait"]["command"][2] = json!(format!(r#"{script}; ! mkdir "$0.once""#));
    let running = Running::scenario(&lab, &scenario, &[]);
    gates.await_arrivals("a", 1);
    running.signal(Signal::STOP);
    gates.open("a");
    let rank = format!("/proc/{}/exe", gates.arrivals("a")[0]);
    wait_until("the job has ended", || {
        std::fs::read_link(&rank).is_err()
            && !lab.leftovers().iter().any(|left| left.contains("rank.sh"))
    });
    running.signal(Signal::KILL);
    running.wait();
    wait_until("the host has cleaned up", || lab.leftovers().is_empty());
    assert_case(lab.run_with(&["--resume", "results/latest"]).case(&[]), "error", &["had failed"]);
}

#[apply(test!)]
fn a_host_that_was_down_is_lost_neither_to_only_nor_to_failed() {
    let lab = Lab::empty();
    let host = |setup: &str| json!({"here": {"local": true, "workdir": lab.workdir("here"), "setup": setup}});
    lab.inventory(host("false"));
    lab.write("test.yaml", "programs: {t: {command: 'true', expect: null}}\nmatrix: {program: t}");
    let down = lab.run_with(&["test.yaml", "--only", "mpi=mpich", "--only", "bits=64"]);
    assert_case(down.case(&[]), "error", &["setup"]);

    lab.inventory(host("true"));
    let up = lab.run_with(&["--failed", down.folder.as_str(), "-i", "inventory/hosts.yaml"]);
    assert_case(up.case(&[("mpi", "mpich")]), "passed", &[]);

    lab.write(
        "other.yaml",
        "programs: {t: {command: 'true', expect: null}}\nmatrix: {program: t, mpi: none}",
    );
    let changed = lab.run_with(&["other.yaml", "--failed", down.folder.as_str()]);
    assert_case(changed.case(&[]), "error", &["no longer in the plan"]);
}

#[apply(test!)]
fn failed_runs_only_the_failures_again() {
    let lab = Lab::over_ssh(&["mpich"]);
    let first = lab.run(misbehaving(&["ok", "exit-139"]));
    std::fs::remove_file(lab.folder.join("test.yaml")).unwrap();
    let second = lab.run_with(&["--failed", first.folder.as_str()]);
    assert_ne!(second.folder, first.folder);
    assert_eq!(second.case(&[])["id"], first.case(&[("mode", "exit-139")])["id"]);
    assert_case(second.case(&[]), "failed", &["139"]);
}

#[apply(test!)]
fn the_host_enforces_the_time_limit_while_the_controller_is_frozen() {
    let lab = Lab::over_ssh(&["mpich"]);
    let gates = Gates::new(&lab.folder);
    let mut scenario = gates.scenario(&["a"]);
    scenario["timeout"] = json!("10s");
    let running = Running::scenario(&lab, &scenario, &[]);
    gates.await_arrivals("a", 1);
    running.signal(Signal::STOP);
    wait_until("the rank is gone", || {
        std::fs::read_link(format!("/proc/{}/exe", gates.arrivals("a")[0])).is_err()
    });
    running.signal(Signal::CONT);
    assert_case(lab.finished(&running.wait()).case(&[]), "hung", &["after 10s"]);
}

#[apply(test!)]
fn a_dropped_connection_is_retried_unless_the_host_rebooted_or_the_job_had_failed() {
    in_cluster(&["--nodes", "1"], |cluster| {
        cluster.use_inventory(&cluster.rack(&["n1"], &["mpich"]));
        let (lab, gates) = (&cluster.lab, Gates::new(&cluster.shared));
        let run_with_fault = |gate: &str, scenario: &Value, fault: &dyn Fn()| {
            let running = Running::scenario(lab, scenario, &["--jobs", "1"]);
            gates.await_arrivals(gate, 1);
            fault();
            gates.open(gate);
            lab.finished(&running.wait())
        };
        gates.open("next");

        let run = run_with_fault("drop", &gates.scenario(&["drop"]), &|| {
            cluster.node("n1", &["drop"]);
            gates.await_arrivals("drop", 2);
        });
        assert_case(run.case(&[]), "passed", &[]);
        assert!(
            run.case(&[])["notes"].to_string().contains("tried again")
                && run.case(&[])["attempts"] == 1
        );

        let run = run_with_fault("boot", &gates.scenario(&["boot", "next"]), &|| {
            drop(cluster.node("n1", &["reboot"]))
        });
        assert_case(run.case(&[("gate", "boot")]), "error", &["n1 rebooted"]);
        assert_case(run.case(&[("gate", "next")]), "passed", &[]);

        // It fails once, while the controller cannot hear of it, and would pass if tried again.
        let mut scenario = gates.scenario(&["flaky"]);
        let script = scenario["programs"]["wait"]["command"][2].as_str().unwrap();
        scenario["programs"]["wait"]["command"][2] =
            json!(format!(r#"{script}; ! mkdir "$0.once""#));
        let run = run_with_fault("flaky", &scenario, &|| {
            cluster.node("n1", &["freeze"]);
            gates.open("flaky");
            wait_until("the job has ended", || {
                !cluster
                    .shell("n1", "cat $(dirname /tmp/harness-0/job-*/rank.sh)/on-*/status; true")
                    .is_empty()
            });
            cluster.node("n1", &["drop"]);
            cluster.node("n1", &["thaw"]);
        });
        // Either the new login collects the failure, or the old one had already cleared it away.
        match gates.arrivals("flaky").len() {
            1 => assert_case(run.case(&[]), "failed", &["status 1"]),
            _ => assert_case(run.case(&[]), "error", &["cannot turn that into a pass"]),
        }
        cluster.assert_left_clean(&["n1"]);
    });
}

#[apply(slow_test!)]
fn a_dead_or_frozen_host_is_given_up_and_cleans_up_while_the_others_carry_on() {
    in_cluster(&["--nodes", "3"], |cluster| {
        let nodes = ["n1", "n2", "n3"];
        cluster.use_inventory(&cluster.rack(&nodes, &["mpich"]));
        let gates = Gates::new(&cluster.shared);
        gates.open("b");
        let mut scenario = gates.scenario(&["a", "b"]);
        scenario["matrix"]["ranks"] = json!(2);
        let running = Running::scenario(&cluster.lab, &scenario, &[]);
        gates.await_arrivals("a", 6);
        cluster.node("n1", &["cut"]);
        cluster.node("n2", &["freeze"]);
        gates.open("a");
        let run = cluster.lab.finished(&running.wait());
        assert_eq!(run.status, 3);
        for case in run.cases() {
            match case["host"].as_str().unwrap() {
                "n3" => assert_case(case, "passed", &[]),
                _ => assert_case(case, "error", &["did not answer for 30 s"]),
            }
        }
        // Neither has been told that the controller is gone.
        for node in ["n1", "n2"] {
            wait_until("the watchdog has cleaned up", || {
                cluster.shell(node, "ls /tmp/harness-0") == "cache\n"
            });
        }
    });
}

#[apply(test!)]
fn a_full_disk_at_either_end_is_an_error_that_harms_no_earlier_result() {
    in_cluster(&["--nodes", "1"], |cluster| {
        cluster.use_inventory(&cluster.rack(&["n1"], &["mpich"]));
        let (lab, gates) = (&cluster.lab, Gates::new(&cluster.shared));
        let fill = |folder: &str| format!("cat /dev/zero >{folder}/filler 2>/dev/null; true");

        cluster.node("n1", &["shrink", "4m"]);
        let running = halfway(lab, &gates);
        cluster.shell("n1", &fill("/tmp"));
        gates.open("stuck");
        let run = lab.finished(&running.wait());
        assert_case(run.case(&[("gate", "done")]), "passed", &[]);
        assert_case(run.case(&[("gate", "stuck")]), "error", &["full"]);
        cluster.shell("n1", "rm /tmp/filler");

        for file in ["stuck.open", "stuck.in"] {
            std::fs::remove_file(gates.path(file)).unwrap();
        }
        let results = lab.folder.join("results");
        succeed(Command::new("mount").args([
            "-t",
            "tmpfs",
            "-o",
            "size=2m",
            "small",
            results.as_str(),
        ]));
        let running = halfway(lab, &gates);
        succeed(Command::new("sh").args(["-c", &fill(results.as_str())]));
        gates.open("stuck");
        let output = running.wait();
        assert!(
            output.status.code() == Some(3) && printed(&output).contains("No space left"),
            "{}",
            printed(&output)
        );
        assert_case(lab.finished(&output).case(&[("gate", "done")]), "passed", &[]);
        succeed(Command::new("umount").arg(&results));
    });
}

#[apply(test!)]
fn a_job_whose_folder_is_cleaned_away_is_ended() {
    let lab = Lab::over_ssh(&["mpich"]);
    let gates = Gates::new(&lab.folder);
    let running = Running::scenario(&lab, &gates.scenario(&["shut"]), &[]);
    gates.await_arrivals("shut", 1);
    // Renamed, since the job may be writing in it.
    std::fs::rename(lab.workdir("box"), lab.folder.join("cleaned-away")).unwrap();
    let run = lab.finished(&running.wait());
    assert_case(run.case(&[]), "error", &[]);
    let rank = format!("/proc/{}/cwd", gates.arrivals("shut")[0]);
    assert!(std::fs::read_link(rank).is_err());
}
