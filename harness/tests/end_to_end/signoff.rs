//! `signoff` on real runs. The rules themselves are tested beside their code.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::lab::{Lab, checkout, install, misbehaving, printed, succeed};
use crate::packager::{install_build, reasons, record, sha256sum};
use crate::reports::in_browser;

/// Gives the record, having checked that the exit code, the output and the files agree.
fn sign_off(lab: &Lab, policy: &str, runs: &[&str]) -> Value {
    lab.write("policy.yaml", policy);
    let output =
        lab.harness(&["signoff", "--json", "--policy", "policy.yaml"]).args(runs).output().unwrap();
    assert!(output.stderr.is_empty(), "{}", printed(&output));
    let record = record(&lab.folder.join("signoffs/latest"));
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), record);
    assert_eq!(output.status.code(), Some(i32::from(record["go"] == false)));
    let text = fs::read_to_string(lab.folder.join("signoffs/latest/signoff.txt")).unwrap();
    assert_eq!(text.starts_with("GO"), record["go"] == true, "{text}");
    let script = checkout("harness/tests/signoff_agrees.py");
    succeed(Command::new("/usr/bin/python3").arg(script).arg(lab.folder.join("signoffs/latest")));
    record
}

#[apply(test!)]
fn an_install_that_was_not_surveyed_is_not_replaced_by_another_of_its_family() {
    let lab = Lab::empty();
    let installs = json!({"mpich": install("mpich"), "old": install("mpich")});
    lab.inventory(json!({"here": lab.local_host("here", installs)}));
    let run = lab.run("matrix: {program: startup, mpi: old}");
    let is_a_go = |name: &str| {
        let policy = format!("candidate: {name}\nrequire: {{program: startup}}\n");
        sign_off(&lab, &policy, &[run.folder.as_str()])["go"] == true
    };
    assert_eq!((is_a_go("old"), is_a_go("mpich")), (true, false));
}

#[apply(test!)]
fn shards_of_three_ports_are_signed_off_by_checksum() {
    let (i386, s390x) = (install("mpich-i386"), install("mpich-s390x"));
    let lab = Lab::empty();
    let installs = json!({"new-amd64": install("mpich"), "new-i386": i386, "new-s390x": s390x});
    lab.inventory(json!({"here": lab.local_host("here", installs)}));
    lab.write("test.yaml", "matrix: {program: startup, ranks: [2, 3]}");
    let shard = |part| lab.run_with(&["test.yaml", "--shard", part]);
    let runs = [shard("1/2"), shard("2/2")];
    assert_eq!(runs.each_ref().map(|run| (run.status, run.cases().len())), [(0, 3); 2]);
    let folders = runs.each_ref().map(|run| run.folder.as_str());

    let policy = "candidate: new-*\nrequire: {arch: [amd64, i386, s390x], ranks: [2, 3]}\n";
    let emulated = sign_off(&lab, policy, &folders);
    assert_eq!(reasons(&emulated), ["missing_coverage"]);
    assert!(
        emulated["reasons"][0]["text"]
            .as_str()
            .unwrap()
            .starts_with("arch=s390x ranks=2: passed under")
    );

    let policy = format!("{policy}accept: emulated");
    assert_eq!(
        reasons(&sign_off(&lab, &policy, &folders[..1])),
        ["incomplete_run", "missing_coverage"]
    );
    let go = sign_off(&lab, &policy, &[folders[0], folders[1], "results/latest"]);
    assert_eq!(go["go"], true, "{go:#}");
    assert_eq!(go["policy"]["sha256"], sha256sum(&lab.folder.join("policy.yaml")));
    let journals = runs.each_ref().map(|run| sha256sum(&run.folder.join("journal.jsonl")));
    assert_eq!(
        go["runs"].as_array().unwrap().iter().map(|run| &run["sha256"]).collect_vec(),
        journals.each_ref()
    );
    let libraries = go["libraries"].as_array().unwrap();
    assert_eq!(
        libraries.iter().map(|library| &library["arch"]).collect_vec(),
        ["amd64", "i386", "s390x"]
    );
    for (library, cells) in libraries.iter().zip(go["cells"].as_array().unwrap().chunks(2)) {
        assert_eq!(library["sha256"], sha256sum(library["path"].as_str().unwrap().into()));
        assert!(cells.iter().all(|cell| cell["evidence"][0]["sha256"] == library["sha256"]));
    }
}

#[apply(test!)]
fn a_retry_that_passes_cancels_nothing_and_only_a_known_issue_does() {
    let lab = Lab::empty();
    lab.inventory(json!({"here": lab.local_host("here", json!({"new": install("mpich")}))}));
    let mut scenario = misbehaving(&["ok"]);
    scenario["programs"]["flaky"] = scenario["programs"]["ring"].clone();
    scenario["matrix"]["program"] = json!(["ring", "flaky"]);
    let healthy = scenario.clone();
    scenario["programs"]["flaky"]["args"] = json!(["segv"]);
    let first = lab.run(scenario);
    lab.write("test.yaml", healthy.to_string());
    let retry = lab.run_with(&["test.yaml", "--failed", "results/latest"]);
    assert_eq!((first.status, retry.status), (1, 0));
    let both = [first.folder.as_str(), retry.folder.as_str()];

    let policy = "candidate: mpich\nrequire: {arch: amd64, program: flaky}\n";
    assert_eq!(reasons(&sign_off(&lab, policy, &both)), ["failure"]);
    assert_eq!(reasons(&sign_off(&lab, policy, &both[1..])), ["incomplete_run"]);

    let signature = &first.case(&[("program", "flaky")])["signature"];
    let with_issue = |expires: &str| {
        lab.write(
            "known.yaml",
            format!("- {{signature: {signature}, link: bug 7, expires: {expires}}}"),
        );
        sign_off(&lab, &format!("{policy}known: known.yaml"), &both)
    };
    assert_eq!(reasons(&with_issue("2001-01-01")), ["expired_issue"]);
    let go = with_issue("2999-01-01");
    assert!(go["go"] == true && go["known"][0]["signature"] == *signature, "{go:#}");

    let refused = |arguments: &[&str]| {
        let output =
            lab.harness(&["signoff", "--policy", "policy.yaml"]).args(arguments).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        printed(&output)
    };
    assert!(refused(&["inventory"]).contains("not a run's folder"));
    assert!(refused(&[both[0], "--out", "signoffs/latest"]).contains("never overwrites"));
    assert!(refused(&[both[0], "--out", both[0]]).contains("holds a run"));
}

/// Two builds, each of which has bugs of its own and one that they share. A name is markup, as a user's may be.
#[apply(slow_test!)]
fn the_page_tells_new_from_fixed_and_inherited_and_links_to_the_evidence() {
    let lab = Lab::empty();
    let entry = |name: &str, defines: &[&str], bugs: &str| json!({"prefix": install_build(&lab, name, defines), "env": {"BUGS": bugs}});
    let released = entry("released", &["-DINJECT_SLOW_CLOCK"], "old shared");
    let installs =
        json!({"released": released, "candidate": entry("candidate", &[], "<b>new shared")});
    lab.inventory(json!({"here": lab.local_host("here", installs)}));
    let app = lab.compile("mpich", "app", &[checkout("harness/tests/programs/barrier.c").as_str()]);
    let command = format!("for bug in $BUGS; do [ $bug != \"$MODE\" ] || exit 3; done; {app}");
    let sides = json!({"base": "released", "candidate": "candidate"});
    let bugs = json!({
        "programs": {"app": {"command": command, "expect": null}},
        "matrix": {"program": "app", "ranks": 1},
        "vars": {"mode": ["old", "<b>new", "shared", "sound"]},
        "env": {"MODE": "{{ mode }}"},
        "compare": sides,
    });
    let rest =
        json!({"matrix": {"program": ["abi", "latency"]}, "sizes": {"max": 4}, "compare": sides});
    lab.write("bugs.yaml", bugs.to_string());
    lab.write("rest.yaml", rest.to_string());
    assert_eq!(lab.run_with(&["bugs.yaml", "rest.yaml", "--new-only"]).status, 1);
    let policy = "
candidate: candidate
base: released
inherited: accept
require:
  - {arch: [amd64, s390x], program: latency, compared: true}
  - {program: abi}
  - {arch: amd64, program: app, vars: {mode: shared}}
except: {arch: s390x, why: no such machine}";
    let record = sign_off(&lab, policy, &["results/latest"]);
    assert_eq!(reasons(&record), ["failure", "missing_coverage"], "{record:#}");
    in_browser("check_signoff.py", &[lab.folder.as_str()]);
}

#[apply(test!)]
fn the_release_scenario_has_every_case_of_the_standard_and_the_package_and_one_of_the_abi() {
    let lab = Lab::empty();
    let installs = json!({"released": install("openmpi"), "candidate": install("mpich")});
    lab.inventory(json!({"here": lab.local_host("here", installs)}));
    let files =
        ["release", "standard", "packaging"].map(|it| checkout(&format!("scenarios/{it}.yaml")));
    let plan: Value =
        serde_json::from_str(&succeed(lab.harness(&["plan", "--json"]).args(files))).unwrap();
    let (release, others): (Vec<_>, Vec<_>) =
        plan["cases"].as_array().unwrap().iter().partition(|case| case["scenario"] == "release");
    let release = release.iter().map(|case| &case["params"]).collect_vec();
    assert!(others.len() > 100 && others.iter().all(|case| release.contains(&&case["params"])));
    let abi = release.iter().filter(|params| params["program"] == "abi").exactly_one().unwrap();
    assert_eq!([&abi["mpi"], &abi["built_with"]], ["candidate", "released"]);
}
