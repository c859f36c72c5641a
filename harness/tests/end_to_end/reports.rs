//! `report.html` in Chromium, `summary.md` through GitHub's parser, and `measurements.csv`.

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::lab::{Lab, Run, checkout, installs, misbehaving, succeed, wait_until};

const HOSTILE: &str = "</script></title></pre></select>\" x-injected='' ' x-injected><x-injected>\
    <img src=beacon>\n```\n</details>\n\n<x-injected> `` [a](beacon) ![a](beacon) @all {{ 7 }} \x1b[2J";

fn local_lab() -> Lab {
    let lab = Lab::empty();
    lab.inventory(json!({"box": lab.local_host("box", installs(&["mpich"]))}));
    lab
}

pub fn in_browser(script: &str, arguments: &[&str]) {
    let script = checkout("harness/tests/browser").join(script);
    succeed(Command::new("/usr/bin/python3").args(["-B", script.as_str()]).args(arguments));
}

fn read(folder: &Utf8Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

fn rows_of_csv(folder: &Utf8Path) -> Vec<HashMap<String, String>> {
    let mut table = csv::Reader::from_path(folder.join("measurements.csv")).unwrap();
    table.deserialize().try_collect().unwrap()
}

#[track_caller]
fn assert_verdict(folder: &Utf8Path, headline: &str, words: &[&str]) {
    let (page, summary) = (read(folder, "report.html"), read(folder, "summary.md"));
    assert!(page.contains(&format!(" {headline}</h1>")), "the page does not say {headline}");
    assert!(summary.starts_with(&format!("## {headline}: ")), "{summary}");
    for word in words {
        assert!(page.contains(word) && summary.contains(word), "no {word:?}: {summary}");
    }
}

/// The journal of a finished run of the scenario `made`, on that day of January.
fn journal(day: u32, cases: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let time = format!("2026-01-{day:02}T00:00:00Z");
    let inputs = json!({"scenarios": [{"name": "made"}]});
    let header = json!({"run": {"format": 1, "harness": "0", "started": time, "inputs": inputs}});
    let cases = cases.into_iter().zip(0..).map(|(mut case, number)| {
        (case["id"], case["name"]) = (format!("c{number}").into(), format!("case {number}").into());
        case["scenario"] = "made".into();
        json!({"case": case})
    });
    [header].into_iter().chain(cases).chain([json!({"finished": time})]).collect()
}

fn store(lab: &Lab, name: &str, entries: &[Value]) {
    let lines: String = entries.iter().map(|entry| format!("{entry}\n")).collect();
    lab.write(&format!("results/{name}/journal.jsonl"), lines);
}

fn report(lab: &Lab, name: &str, entries: &[Value]) -> Utf8PathBuf {
    store(lab, name, entries);
    succeed(&mut lab.harness(&["report", &format!("results/{name}")]));
    lab.folder.join("results").join(name)
}

/// With timings in the baseline, the verdict would depend on the machine's load.
fn against_untimed(lab: &Lab, base: &Utf8Path, scenarios: &[&str]) -> Run {
    let journal = read(base, "journal.jsonl");
    let mut untimed =
        journal.split_inclusive('\n').filter(|line| !line.contains("\"scenario\":\"timing"));
    lab.write("base/journal.jsonl", untimed.join(""));
    lab.run_with(&[scenarios, &["--baseline", "base"]].concat())
}

#[apply(test!)]
fn a_real_run_reads_and_filters_in_a_browser_and_under_jenkins_policy() {
    let lab = local_lab();
    let timing = json!({
        "matrix": {"program": "latency", "transport": ["sm", "knem"]},
        "sizes": {"max": 64},
        "iterations": 2,
    });
    lab.write("timing.yaml", timing.to_string());
    let mut ring = misbehaving(&["ok", "segv"]);
    ring["programs"]["ring"]["args"] = json!(["ok", "{{ mode }}"]);
    lab.write("ring.yaml", ring.to_string());
    let good = lab.run_with(&["timing.yaml", "ring.yaml"]);
    assert_eq!(good.status, 0, "{}", good.printed);
    assert_verdict(&good.folder, "Passed", &["3 of 4 cases passed", "1 case had to be skipped"]);

    lab.write("ring.yaml", misbehaving(&["ok", "segv"]).to_string());
    let run = against_untimed(&lab, &good.folder, &["timing.yaml", "ring.yaml"]);
    assert_eq!(run.status, 1, "{}", run.printed);
    assert_verdict(
        &run.folder,
        "Failed",
        &["1 of 4 cases failed", "send_header at misbehave.c", "1 broke"],
    );
    in_browser("check_report.py", &["content", run.folder.as_str()]);

    let (rows, case) = (rows_of_csv(&run.folder), run.case(&[("transport", "sm")]));
    for (row, point) in rows.iter().zip_eq(case["measurements"].as_array().unwrap()) {
        assert_eq!([&row["case"], &row["params.transport"]], [case["id"].as_str().unwrap(), "sm"]);
        assert_eq!(row["size"], point["size"].to_string());
        assert_eq!(row["value"].parse().ok(), point["value"].as_f64());
    }
    assert!(!rows.is_empty());
}

#[apply(slow_test!)]
fn a_run_at_two_word_sizes_is_used_by_mouse_keyboard_and_touch_on_any_screen() {
    let lab = Lab::local(&["mpich", "mpich-i386"]);
    let matrix = json!({"program": "latency", "transport": ["sm", "knem", "xpmem"]});
    let timing = json!({"matrix": matrix, "sizes": {"max": 64}, "iterations": 2});
    lab.write("timing.yaml", timing.to_string());
    lab.write("old.yaml", misbehaving(&["abort"]).to_string());
    let mut ring = misbehaving(&["ok", "segv", "mute"]);
    ring["matrix"]["ranks"] = json!([2, 3]);
    let broken = ring.to_string();
    ring["programs"]["ring"]["args"] = json!(["ok", "{{ mode }}"]);
    lab.write("ring.yaml", ring.to_string());
    let base = lab.run_with(&["old.yaml", "timing.yaml", "ring.yaml"]);

    lab.write("ring.yaml", broken);
    let run = against_untimed(&lab, &base.folder, &["old.yaml", "timing.yaml", "ring.yaml"]);
    in_browser("use_report.py", &[run.folder.as_str()]);
}

#[apply(test!)]
fn an_interrupted_run_says_so() {
    let lab = local_lab();
    lab.write("test.yaml", misbehaving(&["hang"]).to_string());
    let harness = lab.harness(&["run", "test.yaml"]).stdout(Stdio::piped()).spawn().unwrap();
    let journal = lab.folder.join("results/latest/journal.jsonl");
    wait_until("it has planned", || {
        fs::read_to_string(&journal).is_ok_and(|text| text.contains("{\"planned\""))
    });
    kill_process(Pid::from_child(&harness), Signal::TERM).unwrap();
    let run = lab.finished(&harness.wait_with_output().unwrap());
    assert_eq!(run.status, 143);
    assert_verdict(&run.folder, "Incomplete", &["did not reach its end", "1 case did not finish"]);
    assert!(rows_of_csv(&run.folder).is_empty());
}

#[apply(test!)]
fn the_verdict_names_what_was_not_proved() {
    let lab = Lab::empty();
    let of = |verdict: &str| json!({"verdict": verdict});
    let forced = json!({"verdict": "passed", "proof": "forced"});
    let known = json!({"verdict": "crashed", "known": "an old bug"});
    for (cases, headline, words) in [
        (vec![], "Nothing ran", ["There was no case"; 2]),
        (vec![of("skipped")], "Nothing ran", ["Every case was skipped"; 2]),
        (vec![forced], "Passed", ["with no proof that the transport", "unproven"]),
        (vec![of("passed"), known], "Passed", ["but known issues", "an old bug"]),
        (
            vec![of("passed"), of("error")],
            "Incomplete",
            ["1 of 2 cases passed", "1 case could not"],
        ),
        (vec![of("hung"), of("error")], "Failed", ["1 of 2 cases failed", "1 case could not"]),
    ] {
        assert_verdict(&report(&lab, "run", &journal(1, cases)), headline, &words);
    }
}

/// Adds to every string that the journal's format leaves free, and gives each case files that are not its own.
fn poison(value: &mut Value) {
    let fixed = "verdict kind phase proof target launcher_target byte_order devices metric started \
        planned finished";
    match value {
        Value::String(text) => *text = format!("={text}{HOSTILE}"),
        Value::Array(items) => items.iter_mut().for_each(poison),
        Value::Object(fields) => {
            let is_free = |key: &str| !fixed.split_whitespace().contains(&key);
            fields.iter_mut().filter(|(key, _)| is_free(key)).for_each(|(_, value)| poison(value));
            if let Some(evidence) = fields.get_mut("evidence") {
                *evidence = json!(["../outside/output.txt", "/outside", "javascript:a()", HOSTILE]);
                fields["params"][HOSTILE] = fields["id"].clone();
            }
        }
        _ => {}
    }
}

#[apply(test!)]
fn hostile_text_stays_text() {
    let lab = Lab::empty();
    let stored = read(&checkout("harness/tests/data/runs/format-1"), "journal.jsonl");
    let mut entries: Vec<Value> = stored.lines().map(serde_json::from_str).try_collect().unwrap();
    entries.iter_mut().for_each(poison);
    entries[0]["run"]["started"] = "2026-01-01T00:00:00Z".into();
    store(&lab, "<x-injected>", &entries);
    entries[0]["run"]["started"] = "2026-01-02T00:00:00Z".into();
    let passing =
        entries.iter().map(|entry| entry.to_string().replace("\"crashed\"", "\"passed\"") + "\n");
    lab.write("results/run/base/journal.jsonl", passing.collect::<String>());
    entries[0]["run"]["inputs"]["baseline"] =
        json!({"typed": HOSTILE, "name": HOSTILE, "stored": "base"});
    for case in entries.iter_mut().filter_map(|entry| entry.get_mut("case")) {
        case["baseline"] = json!({"name": HOSTILE, "measurements": case["measurements"]});
    }
    let folder = report(&lab, "run", &entries);
    in_browser("check_report.py", &["hostile", folder.as_str()]);

    let mut github = Command::new("cmark-gfm");
    github.args(["--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough"]);
    let rendered = succeed(github.arg(folder.join("summary.md")));
    assert!(rendered.contains("&lt;x-injected&gt;"), "{rendered}");
    for markup in ["<x-injected", "<img", "<a ", "\x1b"] {
        assert!(!rendered.contains(markup), "{markup}: {rendered}");
    }
    assert_eq!(rendered.matches("<details>").count(), rendered.matches("</details>").count());

    let rows = rows_of_csv(&folder);
    assert_eq!(rows[0]["baseline"], rows[0]["value"]);
    assert!(rows[0]["params.program"].starts_with("'=latency"));
    assert!(rows.iter().flat_map(HashMap::values).all(|cell| !cell.starts_with('=')));
}

#[apply(test!)]
fn a_large_run_is_bounded_and_keeps_its_failures() {
    let lab = Lab::empty();
    let cases = (0..2500).map(|number| {
        let params = json!({"program": "p", "seed": number.to_string()});
        match number {
            ..2380 => json!({"params": params, "verdict": "passed"}),
            _ => json!({"params": params, "verdict": "failed", "reason": format!("{number}{}", "𝕏`".repeat(999))}),
        }
    });
    let folder = report(&lab, "run", &journal(1, cases));
    let (page, summary) = (read(&folder, "report.html"), read(&folder, "summary.md"));
    assert!(page.contains("Left out: 500 cases.") && page.contains("Left out: 20 findings."));
    assert_eq!(page.matches("<a class=\"failed\"").count(), 120);
    assert!(summary.len() < 65_536 && summary.contains("And 110 more."), "{summary}");
}

#[apply(test!)]
fn trends_take_the_newest_earlier_runs_and_pass_over_the_rest() {
    let lab = Lab::empty();
    let run_of = |day, verdict: &str| journal(day, [json!({"verdict": verdict})]);
    for day in 1..=18 {
        store(
            &lab,
            &format!("day-{day:02}"),
            &run_of(day, if day < 17 { "passed" } else { "hung" }),
        );
    }
    store(&lab, "later", &run_of(30, "passed"));
    store(&lab, "damaged", &[run_of(19, "passed"), vec![json!({"case": 7})]].concat());
    lab.write("results/garbage/journal.jsonl", [0xff; 64]);
    let mut other = run_of(20, "passed");
    other[0]["run"]["inputs"]["scenarios"][0]["name"] = "other".into();
    store(&lab, "other", &other);
    std::os::unix::fs::symlink("day-18", lab.folder.join("results/latest")).unwrap();

    let page = read(&report(&lab, "now", &run_of(21, "crashed")), "report.html");
    let table = page.split("id=\"runs\"").nth(1).unwrap().split("</table>").next().unwrap();
    let names = table.split("class=\"case\">").skip(1).map(|cell| cell.split('<').next().unwrap());
    let expected = (4..=18).map(|day| format!("day-{day:02}")).chain(["now".into()]);
    assert_eq!(names.collect_vec(), expected.collect_vec());
    assert!(page.contains("Left out: 4 runs") && page.contains("has failed 3 times in a row"));
}
