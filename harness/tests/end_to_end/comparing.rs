//! Baselines, interleaved pairs and limits. The jobs are real, but the benchmark is a stand-in that
//! prints chosen numbers, so that no test depends on noise.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::gate::Running;
use crate::lab::{Lab, Run, assert_case, checkout, install, misbehaving, printed, wait_until};

/// One MPICH under two names, `old` and `new`, each with its own cues for `tests/programs/stand_in.c`.
pub fn lab() -> Lab {
    let lab = Lab::empty();
    let source = checkout("harness/tests/programs/stand_in.c");
    lab.compile("mpich", "benchmarks/osu_latency", &[source.as_str()]);
    fs::write(lab.proc_stat(), "cpu0 0 0 0 1 0 0 0 0\n").unwrap();
    let named = |name: &str| {
        let mut entry = install("mpich");
        entry["benchmarks"] = json!([lab.folder.join("benchmarks")]);
        entry["env"] = json!({"STAND_IN": lab.folder.join(name), "STAND_IN_STAT": lab.proc_stat()});
        entry
    };
    let installs = json!({"old": named("old"), "new": named("new")});
    lab.inventory(json!({"box": lab.local_host("box", installs)}));
    lab
}

pub fn cue(lab: &Lab, install: &str, words: &str) {
    lab.write(install, words);
    lab.write(&format!("{install}.log"), "");
}

pub fn attempts(lab: &Lab, install: &str) -> usize {
    fs::read(lab.folder.join(format!("{install}.log"))).unwrap().len()
}

pub fn interleaved(compare: &str) -> String {
    format!("matrix: {{program: osu_latency}}\ncompare: {{base: old, candidate: new, {compare}}}")
}

pub fn of<'a>(run: &'a Run, install: &str) -> &'a Value {
    run.case(&[("mpi", install)])
}

/// Its exit code, and the kind of each change.
pub fn compare(lab: &Lab, base: &str, run: &str) -> (i32, Vec<String>) {
    let output = lab.harness(&["compare", base, run, "--json"]).output().unwrap();
    let json: Value = serde_json::from_slice(&output.stdout).unwrap();
    let kinds = json["changes"].as_array().unwrap().iter().map(|change| &change["kind"]);
    (output.status.code().unwrap(), kinds.map(|kind| kind.as_str().unwrap().into()).collect())
}

#[apply(test!)]
fn compare_tells_new_failures_fixes_and_lost_coverage_across_renamed_installs() {
    let lab = lab();
    lab.write("test.yaml", "matrix: {program: osu_latency}");
    let run = |install: &str, words: &str| {
        cue(&lab, install, words);
        lab.run_with(&["test.yaml", "--only", &format!("mpi={install}")]).folder.into_string()
    };
    let (passed, crashed) = (run("old", "1"), run("new", "crash"));
    assert_eq!(compare(&lab, &passed, &crashed), (1, vec!["new_failure".into()]));
    assert_eq!(compare(&lab, &crashed, &passed), (0, vec!["fix".into()]));
    assert_eq!(compare(&lab, &crashed, &crashed), (0, vec![]));
    assert_eq!(compare(&lab, &passed, &passed), (0, vec!["inconclusive".into()]));

    let skipped = lab.run("matrix: {program: osu_latency, mpi: gone}").folder;
    let output = lab.harness(&["compare", &passed, skipped.as_str()]).output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(printed(&output).contains("is skipped now: no host has an MPI called `gone`"));
    assert_eq!(compare(&lab, skipped.as_str(), &passed), (3, vec![]));
}

#[apply(test!)]
fn a_baseline_fails_only_what_is_slow_again_and_stays_with_the_run() {
    let lab = lab();
    cue(&lab, "old", "1 3 1");
    let base = lab.run("matrix: {program: osu_latency, mpi: old}\nrepeat: 3");
    let largest = of(&base, "old")["measurements"].as_array().unwrap().last().unwrap();
    assert_eq!((&largest["value"], &largest["samples"]), (&json!(1.0), &json!([1.0, 3.0, 1.0])));

    lab.write("test.yaml", "matrix: {program: osu_latency, mpi: new}");
    cue(&lab, "new", "9");
    let slow = lab.run_with(&["test.yaml", "--baseline", "results/latest"]);
    assert_case(
        of(&slow, "new"),
        "regressed",
        &["9.0 times the latency from 65536 to 4194304 bytes"],
    );
    assert_eq!((slow.status, attempts(&lab, "new")), (1, 8));
    assert_eq!(of(&slow, "new")["baseline"]["measurements"], of(&base, "old")["measurements"]);
    assert_eq!(compare(&lab, base.folder.as_str(), "results/latest"), (1, vec!["slowdown".into()]));

    cue(&lab, "new", "9 1");
    let hiccup = lab.run_with(&["test.yaml", "--baseline", base.folder.as_str()]);
    assert_case(of(&hiccup, "new"), "passed", &["no slower than old"]);

    fs::remove_dir_all(&base.folder).unwrap();
    let report = lab.harness(&["report", slow.folder.as_str()]).output().unwrap();
    assert!(
        printed(&report).contains("1 case ran in both: 1 became slower"),
        "{}",
        printed(&report)
    );
    let refused =
        lab.harness(&["run", "test.yaml", "--baseline", base.folder.as_str(), "--out", "out"]);
    assert_eq!({ refused }.output().unwrap().status.code(), Some(2));
    assert!(!lab.folder.join("out").exists());
}

#[apply(test!)]
fn interleaved_pairs_survive_a_kill_and_find_the_sizes_that_are_slower() {
    let lab = lab();
    cue(&lab, "old", "1");
    cue(&lab, "new", "1.1 1.1 1.1 wait 1.1");
    lab.write("test.yaml", interleaved("pairs: 12"));
    let running = Running::start(lab.harness(&["run", "test.yaml"]));
    wait_until("the fourth pair has begun", || attempts(&lab, "new") == 4);
    running.signal(Signal::KILL);
    running.wait();
    wait_until("the host has cleaned up", || lab.leftovers().is_empty());

    let run = lab.run_with(&["--resume", "results/latest"]);
    assert_case(of(&run, "old"), "passed", &[]);
    let words =
        ["than old in 12 pairs of jobs", "1.10 times the latency from 65536 to 4194304 bytes"];
    assert_case(of(&run, "new"), "regressed", &words);
    assert_eq!(
        (run.status, attempts(&lab, "new"), &of(&run, "new")["attempts"]),
        (1, 13, &json!(12))
    );
}

#[apply(test!)]
fn a_crash_or_a_missing_side_is_no_comparison() {
    let lab = lab();
    cue(&lab, "old", "1 crash");
    cue(&lab, "new", "1");
    let run = lab.run(interleaved(""));
    assert_case(of(&run, "old"), "crashed", &["SIGSEGV"]);
    assert_case(of(&run, "new"), "passed", &["too noisy"]);

    // The case that is run again brings its other side along.
    cue(&lab, "old", "1");
    cue(&lab, "new", "crash");
    let again = lab.run_with(&["--failed", "results/latest"]);
    assert_case(of(&again, "new"), "crashed", &["SIGSEGV"]);
    assert_eq!(again.json["comparison"]["changes"][0]["kind"], "new_failure");

    let run = lab.run("matrix: {program: osu_latency}\ncompare: {base: gone, candidate: old}");
    assert_case(of(&run, "old"), "error", &["the base, gone, cannot run: no host has an MPI"]);
    assert_eq!(run.status, 3);
}

#[apply(test!)]
fn a_limit_that_is_broken_or_checks_nothing_does_not_pass() {
    let lab = lab();
    cue(&lab, "old", "5");
    for (limit, verdict, words) in [
        ("metric: latency, sizes: {max: 32K}, at_most: 2", "passed", ""),
        ("metric: latency, at_most: 2", "regressed", "above its limit of 2 us from 65536 to"),
        ("metric: bandwidth, at_least: 2", "error", "bandwidth matched no measurement"),
    ] {
        let run =
            lab.run(format!("matrix: {{program: osu_latency, mpi: old}}\nlimits: {{{limit}}}"));
        assert_case(of(&run, "old"), verdict, &[words]);
    }
}

#[apply(slow_test!)]
fn open_ended_pairs_stop_once_the_result_is_clear() {
    let lab = lab();
    cue(&lab, "old", "1");
    cue(&lab, "new", "1.02");
    let run = lab.run(interleaved(""));
    assert_case(of(&run, "new"), "passed", &["no slower than old in 12 pairs of jobs"]);
    assert_eq!((run.status, attempts(&lab, "old"), attempts(&lab, "new")), (0, 12, 12));
}

#[apply(slow_test!)]
fn a_slowdown_within_the_drift_fails_only_where_the_scenario_says_that_the_machine_is_quiet() {
    let lab = lab();
    cue(&lab, "old", "1");
    cue(&lab, "new", "1.5");
    let base = lab.run("matrix: {program: osu_latency, mpi: old}\nrepeat: 3").folder;
    for (drift, status, kind) in [("300%", 0, "suspected_slowdown"), ("20%", 1, "slowdown")] {
        let scenario =
            format!("matrix: {{program: osu_latency, mpi: new}}\ncompare: {{drift: {drift}}}");
        lab.write("test.yaml", scenario);
        let run = lab.run_with(&["test.yaml", "--baseline", base.as_str()]);
        assert_eq!(
            (run.status, &run.json["comparison"]["changes"][0]["kind"]),
            (status, &json!(kind))
        );
        assert_eq!(compare(&lab, base.as_str(), "results/latest"), (status, vec![kind.into()]));
    }
}

#[apply(slow_test!)]
fn programs_that_are_not_timed_run_once_on_each_side() {
    let lab = lab();
    let mut scenario = misbehaving(&["ok"]);
    scenario["compare"] = json!({"base": "old", "candidate": "new"});
    let run = lab.run(scenario);
    assert!(
        run.status == 0 && run.cases().iter().all(|case| case["attempts"] == 1),
        "{}",
        run.printed
    );
    assert_eq!(run.json["comparison"]["matched"], 1);
}

#[apply(test!)]
fn new_only_lets_through_only_what_the_base_has_in_the_same_cell() {
    let lab = lab();
    let run = |install: &str, modes: &[&str], does: Option<&str>, more: &[&str]| {
        let mut scenario = misbehaving(modes);
        scenario["matrix"]["mpi"] = install.into();
        scenario["cores"] = json!({"size": 0});
        if let Some(mode) = does {
            scenario["programs"]["ring"]["args"] = json!([mode, "{{ mode }}"]);
        }
        lab.write("test.yaml", scenario.to_string());
        lab.run_with(&[&["test.yaml"], more].concat())
    };
    let base = run("old", &["ok", "segv"], None, &[]).folder;
    let flags = ["--baseline", base.as_str(), "--new-only"];
    let same = run("new", &["ok", "segv"], None, &flags);
    assert_eq!(same.status, 0, "{}", same.printed);
    assert_case(same.case(&[("mode", "segv")]), "crashed", &[]);
    assert!(same.printed.contains("no failure is new, and the base has 1"), "{}", same.printed);
    assert_eq!(lab.run_with(&["--resume", "results/latest"]).status, 0);

    let spread = run("new", &["ok", "segv"], Some("segv"), &flags);
    assert_eq!(spread.status, 1);
    assert!(spread.printed.contains("1 failure is new, and the base has 1"), "{}", spread.printed);

    let page = std::fs::read_to_string(spread.folder.join("report.html")).unwrap();
    assert!(page.contains("Failed, since 1 failure is new"));

    let fewer = run("new", &["ok"], None, &flags);
    assert_eq!(fewer.status, 3, "{}", fewer.printed);
    assert!(fewer.printed.contains("1 case ran only with the base"), "{}", fewer.printed);

    let refused = lab.harness(&["run", "test.yaml", "--new-only"]).output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert!(printed(&refused).contains("--new-only needs a base"));
}

#[apply(slow_test!)]
fn new_only_takes_the_base_of_a_compare_and_tells_two_wrong_outputs_apart() {
    let lab = lab();
    for (old, new, status) in [("a", "a", 0), ("a", "b", 1), ("a", "fine", 0), ("fine", "a", 1)] {
        lab.write("old", old);
        lab.write("new", new);
        let program = json!({"command": "cat \"$STAND_IN\"", "expect": null, "reject": "^[ab]"});
        let scenario = json!({
            "programs": {"app": program},
            "matrix": {"program": "app", "ranks": 1},
            "compare": {"base": "old", "candidate": "new"},
        });
        lab.write("test.yaml", scenario.to_string());
        let run = lab.run_with(&["test.yaml", "--new-only"]);
        assert_eq!(run.status, status, "{old} then {new}: {}", run.printed);
    }
}
