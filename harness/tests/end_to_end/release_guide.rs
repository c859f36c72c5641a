//! Follows `docs/guide.md` to the letter: its files and its commands come from the page.

use std::fs;

use camino::Utf8Path;
use regex::regex;
use serde_json::Value;

use crate::lab::{Lab, checkout, printed};
use crate::packager::{LIBRARY, install_build, reasons, record, sha256sum, with_harness};

/// The last release has this wherever the candidate must not be found slower, so that noise cannot fail a go.
const SLOW: &[&str] = &["-DINJECT_SLOW_CLOCK"];

/// Saves a page's files and runs its commands. Gives their exit codes, and what they printed.
pub fn follow(lab: &Lab, page: &Utf8Path) -> (Vec<i32>, String) {
    let guide = fs::read_to_string(page).unwrap();
    let (mut codes, mut transcript) = (Vec::new(), String::new());
    for block in regex!(r"(?ms)^```(yaml|sh)\n(.*?)^```").captures_iter(&guide) {
        if &block[1] == "yaml" {
            let name = block[2].lines().next().unwrap().strip_prefix("# ").unwrap();
            lab.write(name, &block[2]);
            continue;
        }
        for command in block[2].lines() {
            let mut shell = with_harness("sh", &lab.folder);
            shell.env("HOME", &lab.folder).env("TMPDIR", &lab.folder);
            let output = shell.args(["-c", command]).output().unwrap();
            transcript += &format!("$ {command}\n{}", printed(&output));
            codes.extend(output.status.code());
        }
    }
    (codes, transcript)
}

/// Gives the sign-off's record, and the exit code of each command.
fn follow_the_guide(lab: Lab, released: &[&str], candidate: &[&str]) -> (Value, Vec<i32>) {
    install_build(&lab, "mpi/released", released);
    let library = install_build(&lab, "mpi/candidate", candidate).join(LIBRARY);
    let (codes, transcript) = follow(&lab, &checkout("docs/guide.md"));
    assert!(!codes.contains(&2), "the guide has a mistake: {transcript}");
    let record = record(&lab.folder.join("signoffs/latest"));
    assert_eq!(record["libraries"][0]["sha256"], sha256sum(&library));
    let stricter = crate::packager::record(&lab.folder.join("signoffs/stricter"));
    assert_eq!(record["go"], stricter["go"], "{:#} {:#}", record["reasons"], stricter["reasons"]);
    (record, codes)
}

/// `harness init` keeps this short scenario and policy in place of its own, which take minutes. The part `modes` has a real
/// fault under Debian's MPICH, so there is still something to inherit.
fn lab_with_few_probes() -> Lab {
    let lab = Lab::empty();
    let scenario = "
compare: {base: released, candidate: candidate}
matrix: {program: [latency, messages, thresholds, threads, abi], test: modes}
sizes: {max: 256KiB}";
    lab.write("scenarios/release.yaml", scenario);
    let policy = "
candidate: candidate
base: released
inherited: accept
require: [{program: [thresholds, threads]}, {program: latency, compared: true}]";
    lab.write("policy.yaml", policy);
    lab
}

fn first_reason(record: &Value) -> &str {
    record["reasons"][0]["text"].as_str().unwrap()
}

#[apply(slow_test!)]
fn a_sound_build_is_a_go() {
    let (record, codes) = follow_the_guide(Lab::empty(), SLOW, &[]);
    assert_eq!(record["go"], true, "{:#}", record["reasons"]);
    assert!(record["inherited"].to_string().contains("spawn"));
    assert!(codes.iter().all(|code| *code == 0), "{codes:?}");
}

#[apply(slow_test!)]
fn an_injected_crash_is_a_no_go() {
    let (record, _) = follow_the_guide(lab_with_few_probes(), SLOW, &["-DINJECT_CRASH"]);
    assert_eq!(reasons(&record), ["failure", "missing_coverage"]);
    assert!(first_reason(&record).contains("SIGSEGV"));
}

#[apply(slow_test!)]
fn an_injected_slowdown_is_a_no_go() {
    let (record, _) = follow_the_guide(lab_with_few_probes(), &[], SLOW);
    assert_eq!(reasons(&record), ["slowdown", "missing_coverage"]);
    assert!(first_reason(&record).starts_with("release: latency"));
}

#[apply(slow_test!)]
fn a_build_that_has_lost_its_threads_is_a_no_go_though_nothing_fails() {
    let (record, _) = follow_the_guide(lab_with_few_probes(), SLOW, &["-DINJECT_NO_THREADS"]);
    assert_eq!(reasons(&record), ["missing_coverage", "lost_coverage"]);
    assert!(first_reason(&record).contains("does not provide MPI_THREAD_MULTIPLE"));
}
