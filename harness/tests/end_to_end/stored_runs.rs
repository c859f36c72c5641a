//! A stored run opens, whole, in every later release. The runs under `tests/data/runs` are never edited.

use std::process::Command;

use serde_json::{Value, json};

use crate::lab::{Lab, checkout, misbehaving, printed, succeed};

/// Later releases may add fields, and may change none.
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                let path = format!("{path}.{key}");
                assert_holds(now.get(key).unwrap_or_else(|| panic!("{path} is gone")), then, &path);
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_holds(now, then, &format!("{path}[]")));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

/// A copy of the stored run as `results/latest`, with only the journal to rebuild its reports from.
fn unpack(lab: &Lab, name: &str) -> Value {
    let copy = lab.folder.join("results/latest");
    std::fs::create_dir(lab.folder.join("results")).unwrap();
    succeed(
        Command::new("cp").arg("-R").arg(checkout("harness/tests/data/runs").join(name)).arg(&copy),
    );
    let stored = serde_json::from_slice(&std::fs::read(copy.join("run.json")).unwrap()).unwrap();
    for report in ["run.json", "junit.xml"] {
        std::fs::remove_file(copy.join(report)).unwrap();
    }
    stored
}

#[test]
fn format_1_opens_whole() {
    let lab = Lab::empty();
    let mut stored = unpack(&lab, "format-1");
    // They are not stored facts, but are worked out afresh from the cases.
    stored.as_object_mut().unwrap().remove("patterns");
    let run = lab.finished(&lab.harness(&["report", "results/latest"]).output().unwrap());
    assert_eq!(run.status, 0);
    assert_holds(&run.json, &stored, "run");
    for verdict in ["passed", "crashed", "hung", "failed", "error", "skipped"] {
        assert!(run.cases().iter().any(|case| case["verdict"] == verdict), "no case has {verdict}");
    }
    let page = std::fs::read_to_string(run.folder.join("report.html")).unwrap();
    assert!(run.cases().iter().all(|case| page.contains(case["id"].as_str().unwrap())));
}

#[test]
fn format_1_is_compared_with_a_run_of_today() {
    let lab = Lab::over_ssh(&["mpich"]);
    let stored = checkout("harness/tests/data/runs/format-1");
    let mut scenario = misbehaving(&["ok", "segv"]);
    (scenario["name"], scenario["matrix"]["transport"]) = ("stored".into(), "sm".into());
    // The same case as then, and now it is sound.
    scenario["programs"]["ring"]["args"] = json!(["ok", "{{ mode }}"]);
    lab.run(scenario);
    let output = lab.harness(&["compare", stored.as_str(), "results/latest", "--json"]).output();
    let comparison: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let kinds = comparison["changes"].as_array().unwrap().iter().map(|change| &change["kind"]);
    assert_eq!(
        kinds.collect::<Vec<_>>(),
        ["lost_coverage", "lost_coverage", "lost_coverage", "fix"]
    );
    assert_eq!(comparison["matched"], 2);
}

#[test]
fn a_later_format_is_refused_by_name() {
    let lab = Lab::empty();
    unpack(&lab, "format-1");
    let journal = std::fs::read_to_string(lab.folder.join("results/latest/journal.jsonl")).unwrap();
    lab.write("results/latest/journal.jsonl", journal.replacen("\"format\":1", "\"format\":99", 1));
    let output = lab.harness(&["report", "results/latest"]).output().unwrap();
    assert!(output.status.code() == Some(2) && printed(&output).contains("format 99"));
}
