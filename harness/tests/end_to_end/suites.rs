//! Programs that have `tests`, and the keys `reject` and `measure`. The suites here are our own, built from
//! `programs/suite/act.c`. `dependents.rs` runs other projects' suites.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::lab::{DEBIANS, Lab, Run, assert_case, checkout, line_of, printed, succeed};

const ACT: &str = "harness/tests/programs/suite/act.c";

fn cmake_project() -> Value {
    let steps = ["cmake -B build", "cmake --build build"];
    let source = checkout("harness/tests/programs/suite");
    json!({"programs": {"project": {"source": source, "build": steps, "tests": {"ctest": "build"}}}, "matrix": {"program": "project"}})
}

/// Each of `lists` is a folder and its `testlist`. Any program there is made from `act.c`, except `broken`.
fn testlist_suite(lab: &Lab, lists: &[(&str, &str)]) -> Value {
    for (folder, list) in lists {
        lab.write(&format!("suite/{folder}/testlist"), list);
        lab.write(&format!("suite/{folder}/act.c"), fs::read(checkout(ACT)).unwrap());
        lab.write(&format!("suite/{folder}/broken.c"), "not C");
        lab.write(&format!("suite/{folder}/Makefile"), "all: broken act\n");
    }
    json!({"programs": {"suite": {"source": "suite", "tests": {"testlist": "testlist"}}}, "matrix": {"program": "suite"}})
}

fn names(cases: &[Value]) -> Vec<&str> {
    cases.iter().map(|case| case["params"]["test"].as_str().unwrap()).sorted().collect()
}

fn test<'a>(run: &'a Run, name: &str) -> &'a Value {
    run.case(&[("test", name)])
}

#[apply(test!)]
fn each_test_of_a_cmake_project_is_judged_by_its_own_rules() {
    let lab = Lab::over_ssh(DEBIANS);
    let run = lab.run(cmake_project());
    assert_eq!(run.cases().len(), 2 * 32, "{}", run.printed);
    for case in run.cases() {
        let name = case["params"]["test"].as_str().unwrap();
        assert_case(case, name.split('.').next().unwrap(), &[]);
    }
    let test = |name| run.case(&[("test", name), ("mpi", "mpich")]);
    let place = format!("act.c:{}", line_of(ACT, "the crash"));
    assert_case(test("crashed.inside"), "crashed", &["rank 1 ", &place]);
    assert_case(test("skipped.user"), "skipped", &["failed.setup did not pass"]);
    assert!(run.file(test("failed.unbuilt"), "build.log").contains("broken.c"));
    assert_eq!(test("passed.plain")["params"]["ranks"], "3");
}

#[apply(test!)]
fn a_chosen_test_brings_its_fixtures_into_runs_shards_and_trials() {
    let lab = Lab::local(&["mpich"]);
    let mut scenario = cmake_project();
    scenario["matrix"]["transport"] = json!(["sm", "tcp"]);
    let all = lab.plan(&scenario);
    assert_eq!(names(&all).iter().filter(|name| **name == "passed.script").count(), 1);
    let shard = |part| {
        let plan = succeed(&mut lab.harness(&["plan", "test.yaml", "--json", "--shard", part]));
        serde_json::from_str::<Value>(&plan).unwrap()["cases"].as_array().unwrap().clone()
    };
    let shards = ["1/3", "2/3", "3/3"].map(shard);
    assert_eq!(names(&shards.concat()), names(&all));
    for names in shards.iter().map(|cases| names(cases)) {
        assert!(
            ["passed.setup", "passed.user", "passed.after"]
                .iter()
                .map(|it| names.contains(it))
                .all_equal()
        );
    }

    let with_fixtures = ["crashed.user", "passed.cleanup", "passed.setup"];
    lab.write("test.yaml", cmake_project().to_string());
    let run = lab.run_with(&["test.yaml", "--only", "test=crashed.us*"]);
    assert_eq!(names(run.cases()), with_fixtures);
    assert_eq!(names(lab.run_with(&["--failed", run.folder.as_str()]).cases()), with_fixtures);
    let id = test(&run, "crashed.user")["id"].as_str().unwrap();
    let narrowed = succeed(&mut lab.harness(&["narrow", run.folder.as_str(), "--case", id]));
    assert!(narrowed.contains("2 ranks"), "{narrowed}");
}

#[apply(test!)]
fn each_line_of_a_testlist_is_a_case() {
    let lab = Lab::local(&["mpich"]);
    let inner = "act 3 arg=ranks=3 arg=env=A arg=need=testlist env=A=b\nact 1 arg=say=oops\nact 2 arg=crash\n\
        act 1 arg=hang timeLimit=2\nact 2 arg=exit=77\nact 2 arg=exit=1 resultTest=TestStatus\nbroken 1\n";
    let mut scenario = testlist_suite(
        &lab,
        &[(".", "sub\nact 1\nact 2 xfail=ticket1\nbroken 1 novel=1\n"), ("sub", inner)],
    );
    let run = lab.run(&scenario);
    for (name, verdict, words) in [
        ("sub/act 3 ranks=3 env=A need=testlist A=b", "passed", "3 ranks"),
        ("sub/act 1 say=oops", "failed", "`oops` beside `No Errors`"),
        ("sub/act 2 crash", "crashed", "rank 1 "),
        ("sub/act 1 hang", "hung", "after 2s"),
        ("sub/act 2 exit=77", "skipped", "status 77"),
        ("sub/act 2 exit=1", "passed", "as the suite allows"),
        ("sub/broken", "failed", "would not build"),
        ("act 1", "passed", ""),
        ("act 2", "skipped", "xfail=ticket1"),
        ("broken", "skipped", "novel=1"),
    ] {
        assert_case(test(&run, name), verdict, &[words]);
    }
    lab.write("known.yaml", "- {reason: oops, link: bug 7, params: {test: 'sub/act 1 s*'}}");
    let known = lab.run_with(&["test.yaml", "--only", "test=*oops", "--known", "known.yaml"]);
    assert_eq!(known.status, 0, "{}", known.printed);
    let junit = fs::read_to_string(run.folder.join("junit.xml")).unwrap();
    assert_eq!(junit.matches("classname=\"test.suite/sub\"").count(), 7);

    let id = test(&run, "sub/act 2 crash")["id"].as_str().unwrap();
    succeed(&mut lab.harness(&["narrow", run.folder.as_str(), "--case", id]));
    let by_hand =
        Command::new(run.folder.join(format!("narrow/{id}/reproduce.sh"))).output().unwrap();
    assert!(printed(&by_hand).contains("the same failure, in attempt"), "{}", printed(&by_hand));

    // `make` fails on the broken test, before it comes to the other.
    scenario["programs"]["suite"]["build"] = json!("make");
    scenario["matrix"]["test"] = json!("act 1");
    let partly_built = lab.run(&scenario);
    assert_case(partly_built.case(&[]), "passed", &[]);
    assert!(partly_built.case(&[])["notes"].to_string().contains("would not build"));

    // Tests that are skipped, or not compiled yet, do not explain this failure.
    scenario["programs"]["suite"]["build"] = json!("make library");
    assert_case(lab.run(&scenario).case(&[]), "failed", &["would not build"]);
}

#[apply(test!)]
fn a_resumed_run_remembers_that_a_fixture_was_not_set_up() {
    let lab = Lab::local(&["mpich"]);
    lab.write("test.yaml", cmake_project().to_string());
    let run = lab.run_with(&["test.yaml", "--only", "test=skipped.user"]);
    // The journal is cut where an interruption after the set-up would have left it.
    let path = run.folder.join("journal.jsonl");
    let journal = fs::read_to_string(&path).unwrap();
    let before = journal.split_inclusive('\n').take_while(|line| !line.contains("is not set up"));
    fs::write(&path, before.collect::<String>()).unwrap();
    let resumed = lab.run_with(&["--resume", run.folder.as_str()]);
    assert_case(test(&resumed, "skipped.user"), "skipped", &["failed.setup did not pass"]);
}

#[apply(test!)]
fn a_suite_that_yields_no_test_is_no_pass() {
    let lab = Lab::local(&["mpich"]);
    let mut scenario = testlist_suite(&lab, &[(".", "# none yet\n")]);
    let empty = lab.run(&scenario);
    assert_case(empty.case(&[]), "error", &["lists no test"]);
    assert_eq!(empty.status, 3);

    lab.write("suite/testlist", "act 1\n");
    scenario["matrix"]["test"] = json!("other*");
    assert_case(lab.run(&scenario).case(&[]), "error", &["chooses none of the 1"]);

    scenario["matrix"]["test"] = json!(["act", "other*"]);
    assert!(
        lab.run(&scenario).printed.contains("`test: other*` in the scenario test matches no case")
    );

    let mut not_cmake = scenario.clone();
    not_cmake["programs"]["suite"]["tests"] = json!({"ctest": "."});
    assert_case(lab.run(not_cmake).case(&[]), "error", &["there is no ./CTestTestfile.cmake"]);

    scenario["matrix"]["test"] = json!("*");
    let mut with_steps = |steps| {
        scenario["programs"]["suite"]["build"] = steps;
        lab.write("test.yaml", scenario.to_string());
    };
    with_steps(json!(["make act; make broken"]));
    assert_case(lab.run_with(&["test.yaml"]).case(&[]), "failed", &["would not build"]);
    with_steps(json!(["make broken", "true"]));
    let unbuilt = lab.run_with(&["test.yaml", "--only", "test=act"]);
    assert!(unbuilt.file(unbuilt.case(&[]), "build.log").contains("broken.c"));
    with_steps(json!(["true"]));
    let mended = lab.run_with(&["test.yaml", "--failed", unbuilt.folder.as_str()]);
    assert_case(test(&mended, "act"), "passed", &[]);
    assert_eq!(mended.status, 0);
}

#[apply(test!)]
fn a_test_that_the_candidate_lacks_is_lost_coverage() {
    let lab = Lab::local(DEBIANS);
    let mut scenario = testlist_suite(&lab, &[(".", "act 1\n"), ("more", "act 1\n")]);
    scenario["programs"]["suite"]["build"] =
        json!("! mpicc -show | grep -q mpich || echo more >>testlist");
    let run = lab.run(scenario);
    assert_eq!(names(run.cases()), ["act", "act", "more/act"]);
    let policy = json!({"candidate": "openmpi", "base": "mpich", "require": [{"test": "act"}]});
    lab.write("policy.yaml", policy.to_string());
    let signoff =
        lab.harness(&["signoff", "results/latest", "--policy", "policy.yaml"]).output().unwrap();
    assert!(
        regex::regex!("Lost coverage\n.*more/act").is_match(&printed(&signoff)),
        "{}",
        printed(&signoff)
    );

    let bisection = printed(
        &lab.harness(&[
            "bisect",
            "test.yaml",
            "--mpi",
            "mpich,openmpi",
            "--only",
            "test=act",
            "--repeat",
            "1",
        ])
        .output()
        .unwrap(),
    );
    assert!(bisection.contains("GOOD"), "{bisection}");
}

#[apply(test!)]
fn a_scenario_can_list_tests_of_its_sources_or_of_the_host() {
    let lab = Lab::local(&["mpich"]);
    let installed = lab.compile("mpich", "installed", &[checkout(ACT).as_str()]);
    testlist_suite(&lab, &[(".", "")]);
    let built = json!([
        {"name": "own", "executable": "act", "args": ["ranks=3", "env=A", "need=act.c"], "ranks": 3, "env": {"A": "b"}, "directory": "."},
        {"name": "slow", "executable": "act", "args": ["hang"], "timeout": "2s"},
        {"name": "unbuilt", "executable": "broken"},
        {"name": "script", "executable": "/bin/sh", "args": ["-c", "exec ./act"], "directory": "."},
    ]);
    let on_host = json!([{"name": "there", "executable": installed}, {"name": "absent", "executable": "/absent"}]);
    let by_args = json!([{"name": "quiet"}, {"name": "noisy", "args": ["say=x is NaN"]}]);
    let programs = json!({
        "built": {"source": "suite", "build": "make", "tests": built, "expect": null},
        "host": {"tests": on_host, "expect": "No Errors"},
        "compiled": {"source": checkout(ACT), "tests": by_args, "expect": "No Errors", "reject": "NaN|WARNING"},
    });
    let run = lab
        .run(json!({"programs": programs, "matrix": {"program": ["built", "host", "compiled"]}}));
    for (name, verdict, words) in [
        ("own", "passed", "3 ranks"),
        ("slow", "hung", "after 2s"),
        ("unbuilt", "failed", "would not build"),
        ("script", "passed", ""),
        ("there", "passed", ""),
        ("absent", "skipped", "no command /absent"),
        ("quiet", "passed", ""),
        ("noisy", "failed", "x is NaN"),
    ] {
        assert_case(test(&run, name), verdict, &[words]);
    }
}

#[apply(test!)]
fn a_programs_own_figures_meet_limits_and_baselines() {
    let lab = Lab::local(&["mpich"]);
    let measure = json!([
        {"metric": "time", "unit": "s", "pattern": "took (\\S+) s", "better": "lower"},
        {"metric": "score", "unit": "points", "pattern": "(?<size>\\w+) gave (\\S+)", "better": "higher"},
    ]);
    let run = |time: &str, score: &str, more: &[&str]| {
        let args = [format!("say=took {time} s"), format!("say=4K gave {score}")];
        let program =
            json!({"source": checkout(ACT), "args": args, "expect": null, "measure": measure});
        let limits = json!([{"metric": "time", "at_most": 100}]);
        let matrix = json!({"program": "app", "ranks": 1});
        lab.write(
            "test.yaml",
            json!({"programs": {"app": program}, "matrix": matrix, "limits": limits}).to_string(),
        );
        lab.run_with(&[&["test.yaml"], more].concat())
    };
    let base = run("1.5D0", "1000", &["--repeat", "8"]);
    let measured = &base.case(&[])["measurements"];
    assert_eq!((&measured[0]["value"], &measured[1]["size"]), (&json!(1.5), &json!(4096)));

    let against = ["--baseline", base.folder.as_str()];
    assert_case(run("0.01", "100000", &against).case(&[]), "passed", &[]);
    assert_case(run("1.5", "10", &against).case(&[]), "regressed", &["score"]);
    assert_case(run("101", "1000", &[]).case(&[]), "regressed", &["101", "100"]);
    assert_case(run("NaN", "1000", &[]).case(&[]), "failed", &["impossible"]);
    assert_case(run("NaN s, then took 1", "1000", &[]).case(&[]), "failed", &["impossible"]);
    assert_case(run("", "1000", &[]).case(&[]), "failed", &["has no time"]);
}
