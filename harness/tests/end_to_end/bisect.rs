//! `harness bisect`: across the toy MPI's history, with injected faults, and across real releases.

use std::fs;
use std::process::Output;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::gate::{Gates, Running};
use crate::lab::{Lab, checkout, install, installs, printed};
use crate::toy_mpi::{CRASH, TYPO, Toy, barrier};

const EXIT: &str = "exit(7)";

fn lab_with_a_history(commits: &[(&str, &str)]) -> (Lab, Toy) {
    let lab = Lab::empty();
    let toy = Toy::new(lab.folder.join("toy"));
    commits.iter().for_each(|(name, fault)| drop(toy.commit(name, fault)));
    lab.inventory(json!({"box": lab.local_host("box", json!({"toy": toy.install()}))}));
    lab.write("test.yaml", barrier().to_string());
    (lab, toy)
}

fn bisect(lab: &Lab, arguments: &str) -> Output {
    let words: Vec<_> = ["bisect", "test.yaml"].into_iter().chain(arguments.split(' ')).collect();
    let output = lab.harness(&words).output().unwrap();
    assert_eq!(lab.leftovers(), [""; 0]);
    output
}

/// `bisect.json` of a bisection into `out`, which must have exited with `status`.
#[track_caller]
fn report(lab: &Lab, output: &Output, status: i32) -> Value {
    assert_eq!(output.status.code(), Some(status), "{}", printed(output));
    serde_json::from_slice(&fs::read(lab.folder.join("out/bisect.json")).unwrap()).unwrap()
}

fn subjects(builds: &Value) -> Vec<&str> {
    builds.as_array().unwrap().iter().map(|build| build["subject"].as_str().unwrap()).collect()
}

#[apply(test!)]
fn an_injected_crash_is_traced_past_a_broken_commit_and_into_a_merged_branch() {
    let (lab, toy) = lab_with_a_history(&[("a", "")]);
    toy.git(&["switch", "--quiet", "--create", "topic"]);
    let [_, culprit, _] =
        [("b", ""), ("culprit", CRASH), ("c", CRASH)].map(|(name, fault)| toy.commit(name, fault));
    toy.git(&["switch", "--quiet", "main"]);
    toy.commit("typo", TYPO);
    toy.commit("d", "");
    toy.git(&["merge", "--quiet", "--message", "merge", "topic"]);

    let output =
        bisect(&lab, "--good start --bad main --repeat 2 --confidence 80 --out out --json");
    let found = report(&lab, &output, 0);
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), found);
    assert_eq!((&found["first_bad"], subjects(&found["merges"])), (&json!(culprit), vec!["merge"]));
    assert!(found["signature"].as_str().unwrap().contains("segv-MPI_Barrier"), "{found:#}");
    assert_eq!(found["swapped_ends"], false);
    let trial = |subject| {
        found["trials"]
            .as_array()
            .unwrap()
            .iter()
            .find(|trial| trial["build"]["subject"] == subject)
            .unwrap()
    };
    assert_eq!(trial("typo")["result"], "untestable");

    // A trial is an ordinary run, which knows its commit.
    let again =
        lab.run_with(&["--failed", &format!("out/{}", trial("culprit")["run"].as_str().unwrap())]);
    assert_eq!(again.json["hosts"][0]["installs"][0]["built"]["commit"], culprit);
    assert!(
        again.status == 1 && again.printed.contains(&format!("toy={culprit}")),
        "{}",
        again.printed
    );
}

#[apply(test!)]
fn builds_that_fail_in_another_way_leave_a_range() {
    let (lab, _toy) = lab_with_a_history(&[("other", "exit(9)"), ("late", EXIT)]);
    let output = bisect(&lab, "--good start --bad main --repeat 2 --confidence 80 --out out");
    assert_eq!(subjects(&report(&lab, &output, 3)["suspects"]), ["other", "late"]);
    let said = printed(&output);
    assert!(said.contains("one of 2") && said.contains("fails in another way"), "{said}");
}

#[apply(slow_test!)]
fn good_and_bad_the_wrong_way_round_are_noticed() {
    let (lab, toy) = lab_with_a_history(&[]);
    let [broken, mended] =
        [("broken", EXIT), ("mended", "")].map(|(name, fault)| toy.commit(name, fault));
    for (range, field, answer, is_swapped) in [
        ("--good broken --bad start", "first_bad", &broken, true),
        ("--good broken --bad mended", "first_fixed", &mended, true),
        ("--good mended --bad broken", "first_fixed", &mended, false),
    ] {
        drop(fs::remove_dir_all(lab.folder.join("out")));
        let output = bisect(&lab, &format!("{range} --repeat 2 --confidence 50 --out out"));
        let found = report(&lab, &output, 0);
        assert_eq!([&found[field], &found["swapped_ends"]], [&json!(answer), &json!(is_swapped)]);
        let warning = format!("the wrong way round: the good end {broken:.12} fails");
        for stream in [&output.stdout, &output.stderr] {
            assert_eq!(String::from_utf8_lossy(stream).contains(&warning), is_swapped, "{range}");
        }
    }
}

#[apply(slow_test!)]
fn a_fault_injected_into_every_third_attempt_is_not_taken_for_a_pass() {
    let (lab, toy) = lab_with_a_history(&[("a", "")]);
    let fault = format!("if (is_a_third_call(\"{}/calls\")) {EXIT}", lab.folder);
    let [culprit, ..] = ["culprit", "b", "c", "d"].map(|name| toy.commit(name, &fault));
    let output = bisect(&lab, "--good start --bad main --repeat 6 --confidence 95 --out out");
    let found = report(&lab, &output, 0);
    assert_eq!(found["first_bad"], culprit);
    assert!(found["confidence"].as_f64().unwrap() >= 0.95, "{found:#}");
    let rate = &found["failure_rate"];
    assert_eq!(rate["of"].as_u64().unwrap(), 3 * rate["failed"].as_u64().unwrap());
}

#[apply(slow_test!)]
fn a_merge_is_to_blame_when_both_its_parents_pass() {
    let (lab, toy) = lab_with_a_history(&[("a", "")]);
    toy.git(&["switch", "--quiet", "--create", "topic", "start"]);
    toy.commit("b", "");
    toy.git(&["switch", "--quiet", "main"]);
    toy.git(&["merge", "--quiet", "--no-commit", "topic"]);
    let merge = toy.commit("merge", EXIT);
    let output = bisect(&lab, "--good a --bad main --repeat 2 --confidence 80 --out out");
    assert_eq!(report(&lab, &output, 0)["first_bad"], merge);
    assert!(printed(&output).contains("neither parent"), "{}", printed(&output));

    for (arguments, status, words) in [
        ("--good a --bad b", 2, "common ancestor"),
        ("--good a --bad a", 2, "the same commit"),
        ("--good a --bad nothing", 2, "no revision `nothing`"),
        ("--mpi tyo", 2, "did you mean `toy`"),
        ("--mpi toy", 2, "two installs or more"),
        ("--good a --bad main --out out", 2, "never overwrites"),
        ("--good start --bad a --repeat 2", 1, "Both ends pass"),
    ] {
        let output = bisect(&lab, arguments);
        assert!(
            output.status.code() == Some(status) && printed(&output).contains(words),
            "{}",
            printed(&output)
        );
    }
}

#[apply(test!)]
fn ctrl_c_says_what_is_known() {
    let lab = Lab::empty();
    let gates = Gates::new(&lab.folder);
    let script =
        r#"case $AGE in 1) echo fine ;; 2) echo $$ >>"$0.in"; sleep 600 ;; *) exit 7 ;; esac"#;
    let program = json!({"command": ["sh", "-c", script, gates.path("two")], "expect": "fine"});
    lab.write(
        "test.yaml",
        json!({"programs": {"p": program}, "matrix": {"program": "p", "ranks": 1}}).to_string(),
    );
    let entry = |age: &str| json!({"mpiexec": "mpiexec.mpich", "mpicc": "mpicc.mpich", "env": {"AGE": age}});
    let mpi = json!({"jan": entry("1"), "feb": entry("2"), "mar": entry("3"), "apr": {"prefix": "/nowhere"}});
    lab.inventory(json!({"box": lab.local_host("box", mpi)}));

    let arguments =
        ["bisect", "test.yaml", "--mpi", "jan,feb,mar,apr", "--repeat", "1", "--out", "out"];
    let running = Running::start(lab.harness(&arguments));
    gates.await_arrivals("two", 1);
    running.signal(Signal::INT);
    let output = running.wait();
    let known = report(&lab, &output, 130);
    assert_eq!(
        (&known["before"]["name"], &known["suspects"]),
        (&json!("jan"), &json!([{"name": "feb"}, {"name": "mar"}]))
    );
    assert!(printed(&output).contains("Stopped early, with 2 builds left"), "{}", printed(&output));
    assert_eq!(lab.leftovers(), [""; 0]);
}

/// Nothing is injected here.
#[apply(slow_test!)]
fn open_mpi_4_1_2_fixed_the_external32_size_of_a_long() {
    let mut mpi = installs(&["openmpi"]);
    for name in ["4.1.3", "4.0.5", "4.1.2", "4.1.1"].map(|release| format!("openmpi-{release}")) {
        let entry = install(&format!("releases/{name}"));
        mpi[name] = entry;
    }
    let lab = Lab::empty();
    lab.inventory(json!({"box": lab.local_host("box", mpi)}));
    fs::copy(checkout("scenarios/examples/external32-long.yaml"), lab.folder.join("test.yaml"))
        .unwrap();
    let found = report(&lab, &bisect(&lab, "--out out"), 0);
    assert_eq!(
        (&found["first_fixed"], &found["before"]["name"]),
        (&json!("openmpi-4.1.2"), &json!("openmpi-4.1.1"))
    );
    assert!(found["signature"].as_str().unwrap().contains("pack-long"), "{found:#}");

    let said = printed(&bisect(&lab, "--mpi openmpi-4.1.3,openmpi-4.1.2 --repeat 1"));
    assert!(said.contains("Open MPI 4.1.3 is listed before Open MPI 4.1.2"), "{said}");
}
