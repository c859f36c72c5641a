//! `harness narrow` on real benchmarks with injected faults. What it writes is run again.

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::cluster::in_cluster;
use crate::lab::{Lab, Run, checkout, installs, misbehaving, printed, wait_until};

fn lab_with(mpi: &str) -> Lab {
    let lab = Lab::empty();
    lab.inventory(json!({"box": lab.local_host("box", installs(&[mpi]))}));
    lab
}

fn injected(lab: &Lab, mpi: &str, program: Value, size: u64) -> Value {
    json!({
        "programs": {"benchmark": program},
        "matrix": {"program": "benchmark"},
        "env": {"LD_PRELOAD": lab.faults(mpi), "FAULT": "segv", "FAULT_SIZE": size},
        "iterations": 2,
    })
}

fn narrow(lab: &Lab, run: &Run, flags: &[&str], status: i32) -> Value {
    let output =
        lab.harness(&["narrow", run.folder.as_str(), "--json"]).args(flags).output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{}", printed(&output));
    // A host that was still being logged in to when the budget ran out cleans up by itself.
    wait_until("the host is clean", || lab.leftovers().is_empty());
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_sizes(found: &Value, finding: &str, good: u64, bad: u64) {
    let sizes = ["size_finding", "last_good_size", "first_bad_size"].map(|key| found[key].clone());
    assert_eq!(sizes, [json!(finding), json!(good), json!(bad)], "{found:#}");
}

fn settings_that_matter(found: &Value) -> Vec<&str> {
    let settings = found["settings"].as_array().unwrap().iter();
    settings.filter(|it| it["matters"] != false).map(|it| it["name"].as_str().unwrap()).collect()
}

/// Runs the printed command and the script. `words` is what the launcher says of the failure.
fn assert_both_reproduce(lab: &Lab, found: &Value, words: &str) -> Run {
    let command = shlex::split(found["rerun"].as_str().unwrap()).unwrap();
    let again = lab.run_with(&command[2..].iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(again.case(&[])["signature"], found["signature"], "{}", again.printed);

    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", "ulimit -c 0; \"$0\"", found["script"].as_str().unwrap()])
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1) && printed(&output).contains(words),
        "{}",
        printed(&output)
    );
    again
}

#[apply(slow_test!)]
fn a_probe_is_narrowed_to_the_byte_and_to_the_settings_that_matter() {
    let lab = Lab::over_ssh(&["mpich"]);
    let mut scenario = injected(&lab, "mpich", json!({"uses": "latency"}), 4096);
    scenario["matrix"]["ranks"] = json!(3);
    scenario["vars"] = json!({"colour": "blue"});
    scenario["env"]["SPARE"] = json!("{{ colour }}");
    let run = lab.run(scenario);
    let found = narrow(&lab, &run, &[], 0);
    assert_sizes(&found, "exact", 4095, 4096);
    assert_eq!([&found["ranks"], &found["confidence"]], [&json!(2), &json!(0.99)]);
    assert_eq!(settings_that_matter(&found), ["env FAULT", "env FAULT_SIZE", "env LD_PRELOAD"]);

    let left = walkdir::WalkDir::new(run.folder.join("narrow")).into_iter().map(Result::unwrap);
    let left: Vec<_> = left.map(|entry| entry.file_name().to_str().unwrap().to_owned()).collect();
    assert!(!left.iter().any(|name| name.contains("core") || name.starts_with('.')), "{left:?}");
    let again = assert_both_reproduce(&lab, &found, "signal 11");
    assert!(again.case(&[])["command"].as_str().unwrap().contains("--min 4096 --max 4096"));

    let report = crate::lab::succeed(&mut lab.harness(&["bug-report", run.folder.as_str()]));
    let report = std::fs::read_to_string(report.lines().next().unwrap()).unwrap();
    assert!(report.contains("passes at 4095 bytes, fails at 4096 bytes"), "{report}");
}

#[apply(slow_test!)]
fn each_benchmark_is_narrowed_to_what_it_really_sends() {
    for (mpi, program, finding, good, bad) in [
        ("mpich", json!({"uses": "netpipe"}), "exact", 50000, 50001),
        ("mvapich", json!({"uses": "osu_bw", "args": ["-m", "1:65536"]}), "exact", 50000, 50001),
        ("intel", json!({"uses": "IMB-MPI1", "args": ["Allreduce"]}), "rounded", 50000, 50004),
    ] {
        let lab = lab_with(mpi);
        let found = narrow(&lab, &lab.run(injected(&lab, mpi, program, 50001)), &[], 0);
        assert_sizes(&found, finding, good, bad);
        assert_both_reproduce(&lab, &found, "BAD TERMINATION");
    }
}

#[apply(slow_test!)]
fn a_variable_is_the_size_of_ones_own_program() {
    let lab = lab_with("mpich");
    let source =
        lab.write("limit.c", std::fs::read(checkout("harness/tests/programs/limit.c")).unwrap());
    let run = lab.run(json!({
        "programs": {"limit": {"source": source, "args": ["{{ n }}", 4097, 2], "expect": "ring ok"}},
        "matrix": {"program": "limit", "ranks": 4},
        "vars": {"n": 8192},
    }));
    std::fs::remove_file(source).unwrap();
    let found = narrow(&lab, &run, &[], 0);
    assert_sizes(&found, "exact", 4096, 4097);
    assert_eq!([&found["ranks"], &found["size_variable"]], [&json!(2), &json!("n")]);
    assert_both_reproduce(&lab, &found, "signal 11");
}

#[apply(slow_test!)]
fn a_job_across_nodes_comes_down_to_one() {
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(&["n1", "n2"], &["mpich"]);
        let mut node = inventory["hosts"]["n1"].clone();
        node["setup"] = json!("export FROM_SETUP=1");
        inventory["hosts"] = json!({"n[1-2]": node});
        inventory["clusters"]["rack"]["hosts"] = json!("n[1-2]");
        cluster.use_inventory(&inventory);
        let mut scenario = misbehaving(&["all-segv"]);
        scenario["matrix"]["nodes"] = json!(2);
        let found = narrow(&cluster.lab, &cluster.lab.run(scenario), &[], 0);
        assert_eq!([&found["nodes"], &found["first_bad_size"]], [&json!(1), &Value::Null]);
        let script = cluster.lab.folder.join(found["script"].as_str().unwrap());
        assert!(std::fs::read_to_string(script).unwrap().contains("export FROM_SETUP=1"));
        cluster.assert_left_clean(&["n1", "n2"]);
    });
}

/// Fails while the file `broken` is there, and waits while `stuck` is.
fn switchable(lab: &Lab) -> Run {
    let broken = lab.write("broken", "");
    let code = format!(
        "cd {}; while [ -e stuck ]; do : >waiting; sleep 0.1; done; [ ! -e broken ] || exit 7",
        lab.folder
    );
    let run = lab.run(json!({
        "programs": {"app": {"command": code, "expect": null}},
        "matrix": {"program": "app", "ranks": 1},
    }));
    assert!(run.status == 1 && broken.exists(), "{}", run.printed);
    run
}

#[apply(test!)]
fn nothing_is_claimed_of_a_failure_that_does_not_come_again() {
    let lab = lab_with("mpich");
    let run = switchable(&lab);
    std::fs::remove_file(lab.folder.join("broken")).unwrap();
    let found = narrow(&lab, &run, &[], 1);
    assert_eq!([&found["reproduced"], &found["ranks"]], [&json!(false), &Value::Null]);
    assert_eq!(found["failure_rate"]["of"], 20);
    assert_eq!(run.folder.join("narrow").read_dir().unwrap().count(), 0);

    let id = run.case(&[])["id"].as_str().unwrap();
    let output =
        lab.harness(&["narrow", run.folder.as_str(), "--case", &id[1..]]).output().unwrap();
    assert!(
        output.status.code() == Some(2)
            && printed(&output).contains(&format!("did you mean `{id}`"))
    );
}

#[apply(test!)]
fn the_budget_and_ctrl_c_end_it_with_what_is_unfinished() {
    let lab = lab_with("mpich");
    let run = switchable(&lab);
    lab.write("stuck", "");
    let mut command = lab.harness(&["narrow", run.folder.as_str()]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("a trial has started", || lab.folder.join("waiting").exists());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(
        printed(&output).contains("unfinished:  confirming the failure"),
        "{}",
        printed(&output)
    );

    let found = narrow(&lab, &run, &["--budget", "1s"], 3);
    assert_eq!(
        [&found["stopped"], &found["unfinished"][0]],
        ["the budget of 1s was spent", "confirmation"]
    );
}
