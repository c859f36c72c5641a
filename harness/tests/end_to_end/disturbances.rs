//! Timings on a host that has other work. All but the last test inject that work into a stand-in for `/proc/stat`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::comparing::{attempts, compare, cue, interleaved, lab, of};
use crate::lab::{Lab, PROC_STAT, assert_case, printed};

fn largest(case: &Value) -> &Value {
    case["measurements"].as_array().unwrap().last().unwrap()
}

#[apply(test!)]
fn a_disturbed_attempt_is_repeated_and_the_jobs_own_work_disturbs_nothing() {
    let lab = lab();
    cue(&lab, "old", "9b 1w 9s 2");
    let run = lab.run("matrix: {program: osu_latency, mpi: old}\nrepeat: 2");
    let case = of(&run, "old");
    assert_eq!((&case["timed"], &largest(case)["samples"]), (&json!(true), &json!([1.0, 2.0])));
    assert_eq!([&case["attempts"], &case["disturbed_attempts"]], [4, 2]);
    assert!(run.printed.contains(&format!("NOTE {PROC_STAT} is set")), "{}", run.printed);
}

#[apply(slow_test!)]
fn timings_that_stay_disturbed_are_not_compared_and_are_no_baseline() {
    let lab = lab();
    lab.write("test.yaml", "matrix: {program: osu_latency, mpi: new}");
    cue(&lab, "new", "1");
    let quiet = lab.run_with(&["test.yaml", "--repeat", "3"]).folder;

    cue(&lab, "new", "23b");
    let busy = lab.run_with(&["test.yaml", "--baseline", quiet.as_str()]);
    let case = of(&busy, "new");
    assert_case(case, "passed", &["other work used 1.0 of the 1 processor of box", "not compared"]);
    assert_eq!((busy.status, attempts(&lab, "new"), &case["timed"]), (0, 4, &json!(false)));
    assert_eq!(largest(case)["value"], 23.0);
    assert!(busy.printed.contains("(not timed: other work used"), "{}", busy.printed);
    assert_eq!(
        compare(&lab, quiet.as_str(), busy.folder.as_str()),
        (0, vec!["inconclusive".into()])
    );

    cue(&lab, "new", "1");
    let after = lab.run_with(&["test.yaml", "--repeat", "3", "--baseline", busy.folder.as_str()]);
    assert_case(of(&after, "new"), "passed", &["not compared: in the base, other work"]);

    cue(&lab, "new", "23s");
    let limit = "limits: {metric: latency, at_most: 2}";
    let limited = lab.run(format!("matrix: {{program: osu_latency, mpi: new}}\n{limit}"));
    assert_case(of(&limited, "new"), "error", &["could not be checked", "hypervisor stole 100%"]);
}

#[apply(test!)]
fn a_crash_in_a_repeat_fails_the_case() {
    let lab = lab();
    cue(&lab, "old", "1b crash");
    let run = lab.run("matrix: {program: osu_latency, mpi: old}");
    assert_case(of(&run, "old"), "crashed", &["SIGSEGV"]);
    assert_eq!(attempts(&lab, "old"), 2);
}

#[apply(slow_test!)]
fn a_disturbed_pair_is_left_out_and_a_busy_host_covers_no_compared_cell() {
    let lab = lab();
    let policy = "candidate: new\nrequire: {program: osu_latency, compared: true}";
    lab.write("policy.yaml", policy);
    let sign_off = || {
        let mut command = lab.harness(&["signoff", "results/latest", "--policy", "policy.yaml"]);
        printed(&command.output().unwrap())
    };
    cue(&lab, "old", "1 50b 1");
    cue(&lab, "new", "1 2 1 50s 1");
    let run = lab.run(interleaved(""));
    assert_case(of(&run, "new"), "passed", &["no slower than old in 12 pairs"]);
    assert_eq!(largest(of(&run, "new"))["samples"], json!(vec![1.0; 12]));
    assert_eq!([attempts(&lab, "old"), attempts(&lab, "new")], [14, 14]);

    cue(&lab, "old", "1");
    cue(&lab, "new", "23b");
    let run = lab.run(interleaved(""));
    assert_case(of(&run, "new"), "passed", &["not compared: other work"]);
    assert!(run.cases().iter().all(|case| case["timed"] == false && case["attempts"] == 4));
    let said = sign_off();
    assert!(
        said.contains("its timings do not count: other work") && said.contains("NO-GO"),
        "{said}"
    );
}

/// Whatever else this machine does only adds to the neighbours' work.
#[apply(slow_test!)]
fn real_neighbours_on_every_processor_are_noticed() {
    let lab = Lab::over_ssh(&["mpich"]);
    let measure = json!({"metric": "time", "unit": "s", "pattern": "took (.)", "better": "lower"});
    let program =
        json!({"command": "sleep 1; echo took 1", "expect": "took", "measure": [measure]});
    let scenario = json!({"programs": {"app": program}, "matrix": {"program": "app", "ranks": 1}});
    lab.write("test.yaml", scenario.to_string());
    // Each ends by itself if this test does.
    let spin = |_| {
        let code = "while kill -0 $PPID; do :; done";
        Command::new("sh").args(["-c", code]).stderr(Stdio::null()).spawn().unwrap()
    };
    let processors = std::fs::read_to_string("/proc/stat").unwrap().matches("\ncpu").count();
    let neighbours: Vec<_> = (0..processors).map(spin).collect();
    let output = lab.harness(&["run", "test.yaml"]).env_remove(PROC_STAT).output();
    for mut neighbour in neighbours {
        neighbour.kill().and_then(|()| neighbour.wait()).unwrap();
    }
    let run = lab.finished(&output.unwrap());
    let case = run.case(&[]);
    assert_case(case, "passed", &["processor", "of box"]);
    assert_eq!((&case["timed"], &case["disturbed_attempts"]), (&json!(false), &json!(4)));
    assert_eq!(run.json["notes"], json!([]));
}
