//! The command line as a pipeline uses it: flags, exit codes, and the files that a run leaves.

use std::fs;
use std::process::Command;

use camino::Utf8Path;
use serde_json::{Value, json};

use crate::hosts::shell;
use crate::lab::{Lab, Run, assert_case, checkout, misbehaving, printed, succeed};

/// A case for each status, whose rank exits with it.
fn exiting(statuses: &[u8]) -> Value {
    let mut scenario = shell("exit {{ status }}");
    scenario["vars"] = json!({"status": statuses});
    scenario
}

fn ids(cases: &[Value]) -> Vec<&str> {
    cases.iter().map(|case| case["id"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_exit(run: &Run, status: i32, verdicts: &[&str]) {
    let seen: Vec<_> = run.cases().iter().map(|case| case["verdict"].as_str().unwrap()).collect();
    assert_eq!((run.status, seen.as_slice()), (status, verdicts), "{}", run.printed);
}

#[apply(test!)]
fn only_and_require_decide_the_exit_code() {
    let lab = Lab::local(&["mpich"]);
    let mut scenario = exiting(&[0, 1]);
    scenario["matrix"]["mpi"] = json!(["mpich", "absent"]);
    lab.write("test.yaml", scenario.to_string());
    let run =
        |flags: &str| lab.run_with(&format!("test.yaml {flags}").split(' ').collect::<Vec<_>>());

    assert_exit(&run("--only status=0 --require mpi=mpich,status=0"), 0, &["passed", "skipped"]);
    assert_exit(&run("--only mpi=absent"), 4, &["skipped", "skipped"]);
    assert_exit(
        &run("--only status=0 --require transport=cma"),
        3,
        &["passed", "skipped", "error"],
    );
    let failure_wins = run("--only status=0 --only status=1 --require mpi=absent");
    assert_exit(&failure_wins, 1, &["passed", "failed", "error", "error"]);

    scenario["require"] = json!([{"mpi": "absent"}]);
    lab.write("test.yaml", scenario.to_string());
    let unmet = run("--only status=0");
    assert_exit(&unmet, 3, &["passed", "error"]);
    assert_case(
        &unmet.cases()[1],
        "error",
        &["mpi=absent is required, but no host has an MPI called"],
    );
}

#[apply(test!)]
fn a_required_case_that_skips_itself_while_running_is_an_error() {
    let lab = Lab::local(&["mpich"]);
    let source = lab.write(
        "single.c",
        "#include <mpi.h>\nint MPI_Init_thread(int *argc, char ***argv, int wanted, int *given)\n\
         { *given = MPI_THREAD_SINGLE; return PMPI_Init(argc, argv); }\n",
    );
    let without_threads = lab.compile("mpich", "single.so", &["-shared", "-fPIC", source.as_str()]);
    let run = lab.run(json!({
        "matrix": {"program": "threads"},
        "env": {"LD_PRELOAD": without_threads},
        "require": {"program": "threads"},
    }));
    assert_exit(&run, 3, &["error"]);
    assert_case(
        run.case(&[]),
        "error",
        &["program=threads is required, but", "MPI_THREAD_MULTIPLE"],
    );
    assert_eq!(run.case(&[])["attempts"], 1);
}

#[apply(test!)]
fn the_printed_rerun_command_runs_that_case_alone() {
    let lab = Lab::local(&["mpich"]);
    fs::rename(lab.folder.join("inventory/hosts.yaml"), lab.folder.join("Jo's hosts.yaml"))
        .unwrap();
    let mut scenario = exiting(&[0, 7]);
    scenario["require"] = json!({"status": 0});
    lab.write("my tests/exit codes.yaml", scenario.to_string());
    let first =
        lab.run_with(&["my tests/exit codes.yaml", "-i", "Jo's hosts.yaml", "--repeat", "2"]);
    let command =
        first.printed.lines().find_map(|line| line.trim().strip_prefix("rerun:")).unwrap();

    let folder = Utf8Path::new(env!("CARGO_BIN_EXE_harness")).parent().unwrap();
    let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
    let output = Command::new("sh")
        .args(["-c", command])
        .env("PATH", path)
        .current_dir(&lab.folder)
        .output();
    let second = lab.finished(&output.unwrap());
    assert_exit(&second, 1, &["failed"]);
    assert_eq!(second.case(&[])["id"], first.case(&[("status", "7")])["id"]);
    assert_eq!(second.case(&[])["attempts"], 2);
    assert!(
        second.folder != first.folder && first.folder.join("run.json").exists(),
        "`latest` moved on"
    );
    assert!(lab.folder.join("results/latest").read_link_utf8().unwrap().is_relative());
}

#[apply(test!)]
fn out_never_overwrites_a_run_and_the_folder_can_be_moved() {
    let lab = Lab::local(&["mpich"]);
    lab.write("test.yaml", exiting(&[0]).to_string());
    let run = || lab.harness(&["run", "test.yaml", "--out", "deep/nightly"]).output().unwrap();
    let read = |folder: &str| fs::read(lab.folder.join(folder).join("run.json")).unwrap();
    assert!(run().status.success());
    let before = read("deep/nightly");
    let second = run();
    assert_eq!(second.status.code(), Some(2));
    assert!(printed(&second).contains("already holds a run"));
    assert_eq!(read("deep/nightly"), before);
    assert!(!lab.folder.join("results").exists());

    fs::rename(lab.folder.join("deep/nightly"), lab.folder.join("archived")).unwrap();
    fs::remove_file(lab.folder.join("archived/run.json")).unwrap();
    assert!(succeed(&mut lab.harness(&["report", "archived"])).contains("1 passed"));
    assert_eq!(read("archived"), before);
}

#[apply(test!)]
fn one_failing_attempt_fails_a_repeated_case_and_keeps_its_output() {
    let lab = Lab::local(&["mpich"]);
    let tally = lab.folder.join("tally");
    let mut scenario =
        shell(&format!("echo >>{tally}; n=$(wc -l <{tally}); echo attempt $n; [ $n != 2 ]"));
    scenario["repeat"] = json!(3);
    lab.write("test.yaml", scenario.to_string());
    for (flags, attempts) in [(&[][..], 3), (&["--repeat", "4"], 4), (&["--until-failure"], 2)] {
        lab.write("tally", "");
        let run = lab.run_with(&[&["test.yaml"], flags].concat());
        let case = run.case(&[]);
        assert_case(case, "failed", &[&format!("1 of {attempts} attempts failed")]);
        assert_eq!((&case["attempts"], &case["failed_attempts"]), (&json!(attempts), &json!(1)));
        assert!(run.file(case, "output.txt").contains("attempt 2"));
    }
}

#[apply(test!)]
fn a_plan_runs_nothing_and_gives_the_ids_and_commands_of_the_run() {
    let lab = Lab::local(&["mpich"]);
    let mark = lab.folder.join("ran");
    let mut scenario = shell(&format!("touch {mark}"));
    scenario["matrix"]["transport"] = json!(["sm", "mx/mtl"]);
    let planned = lab.plan(&scenario);
    let text = succeed(&mut lab.harness(&["plan", "test.yaml"]));
    assert!(!mark.exists() && !lab.folder.join("results").exists());
    let (command, reason) =
        (planned[0]["command"].as_str().unwrap(), planned[1]["reason"].as_str().unwrap());
    for words in [
        "RUN test: shell mpich sm ranks=1 on here",
        command,
        "SKIPPED",
        reason,
        "2 cases: 1 to run",
    ] {
        assert!(text.contains(words), "{words}\n{text}");
    }

    // Neither the order of the matrix nor a setting is part of a case's id.
    scenario["matrix"]["transport"] = json!(["mx/mtl", "sm"]);
    scenario["timeout"] = json!("3m");
    let run = lab.run(scenario);
    assert_eq!(ids(run.cases()), [ids(&planned)[1], ids(&planned)[0]]);
    let case = run.case(&[("transport", "sm")]);
    assert_eq!(case["params"], planned[0]["params"]);
    assert_eq!(run.file(case, "command.txt").trim(), command);

    fs::remove_file(&mark).unwrap();
    // As on a terminal, the input stays open. Hydra may die of SIGPIPE when it passes an end of file on.
    let (input, _open) = std::io::pipe().unwrap();
    succeed(Command::new("sh").args(["-c", command]).stdin(input));
    assert!(mark.exists(), "the command line works as it is printed");
}

#[apply(test!)]
fn a_mistake_exits_2_with_its_place_and_touches_no_host() {
    let lab = Lab::over_ssh(&["mpich"]);
    lab.write(
        "good.yaml",
        "matrix: {program: latency}\nvars: {size: [1, 2]}\nsizes: {max: '{{ size }}'}\n",
    );
    lab.write("key.yaml", "matrix:\n  program: latency\n  transprot: sm\n");
    lab.write("value.yaml", "matrix:\n  program: osu_latancy\n");
    lab.write("where.yaml", "matrix: {program: latency}\nwhere: {hosts: bax}\n");
    lab.write("hosts.yaml", "hosts:\n  box: {}\n  box: {}\n");
    for (arguments, expected) in [
        ("good.yaml key.yaml", &["key.yaml:3", "transprot: sm", "did you mean `transport`?"][..]),
        ("value.yaml", &["value.yaml:2", "did you mean `osu_latency`?"]),
        ("where.yaml", &["where.yaml:2", "did you mean `box`?"]),
        ("missing.yaml", &["missing.yaml", "No such file"]),
        ("good.yaml good.yaml", &["both called `good`"]),
        ("inventory/hosts.yaml", &["give it with -i"]),
        ("good.yaml -i hosts.yaml", &["hosts.yaml:3", "duplicate key `box`"]),
        ("good.yaml --only cma", &["expected KEY=VALUE"]),
        ("good.yaml --only sise=1", &["did you mean `size`?"]),
        ("good.yaml --only host=bax", &["did you mean `box`?"]),
        ("good.yaml --only scenario=god", &["did you mean `good`?"]),
        ("good.yaml --require transport=knen", &["did you mean `knem`?"]),
        ("good.yaml --repeat 0", &["--repeat"]),
    ] {
        for command in ["run", "plan"] {
            let output = lab.harness(&[command]).args(arguments.split(' ')).output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            assert_eq!(
                (output.status.code(), output.stdout.len()),
                (Some(2), 0),
                "{arguments}: {said}"
            );
            assert!(expected.iter().all(|words| said.contains(words)), "{arguments}: {said}");
        }
    }
    assert!(!lab.folder.join("results").exists() && !lab.folder.join("ssh-box/sshd.log").exists());
}

#[apply(test!)]
fn junit_attaches_files_that_exist_relative_to_the_workspace() {
    let lab = Lab::local(&["mpich"]);
    let run = lab.run(misbehaving(&["segv"]));
    let attachments = || -> Vec<String> {
        let junit = fs::read_to_string(run.folder.join("junit.xml")).unwrap();
        junit
            .split("[[ATTACHMENT|")
            .skip(1)
            .map(|rest| rest.split_once("]]").unwrap().0.into())
            .collect()
    };
    let names: Vec<_> =
        attachments().iter().map(|path| path.rsplit('/').next().unwrap().to_owned()).collect();
    assert_eq!(names, ["output.txt", "stacks.txt", "mpi.txt", "command.txt", "rank-1.core.gz"]);
    let exist_under = |top: &Utf8Path| {
        attachments().iter().all(|path| !path.starts_with('/') && top.join(path).is_file())
    };
    assert!(exist_under(&lab.folder));
    for variable in ["CI_PROJECT_DIR", "WORKSPACE"] {
        let workspace = lab.folder.parent().unwrap();
        succeed(lab.harness(&["report", "results/latest"]).env(variable, workspace));
        assert!(exist_under(workspace), "{variable}");
    }
}

#[apply(test!)]
fn logs_go_to_standard_error_and_only_when_asked_for() {
    let lab = Lab::local(&["mpich"]);
    lab.write("test.yaml", exiting(&[0]).to_string());
    let log = |flags: &[&str]| {
        let output = lab.harness(&["run", "test.yaml"]).args(flags).output().unwrap();
        assert!(
            output.status.success() && !printed(&output).contains('\x1b'),
            "{}",
            printed(&output)
        );
        assert!(!String::from_utf8_lossy(&output.stdout).contains("connecting"));
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(log(&[]), "");
    let (brief, full) = (log(&["-v"]), log(&["-vv"]));
    assert!(brief.contains("connecting") && !brief.contains("mpiexec"), "{brief}");
    assert!(full.contains("mpiexec.mpich"), "{full}");
}

#[apply(test!)]
fn an_answer_that_cannot_be_written_is_no_success() {
    let lab = Lab::local(&["mpich"]);
    assert_eq!(lab.run(shell("true").to_string()).status, 0);
    for command in [["report", "results/latest"], ["plan", "test.yaml"]] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let output = lab.harness(&command).stdout(full).output().unwrap();
        let said = printed(&output);
        assert!(!output.status.success() && said.contains("No space left"), "{command:?}: {said}");
    }
}

#[apply(test!)]
fn init_writes_a_folder_of_scenarios_that_can_be_planned_and_replaces_nothing() {
    let lab = Lab::over_ssh(&["mpich"]);
    let own = fs::read(lab.folder.join("inventory/hosts.yaml")).unwrap();
    let said = succeed(&mut lab.harness(&["init"]));
    assert!(said.contains(" kept inventory/hosts.yaml"), "{said}");
    assert_eq!(fs::read(lab.folder.join("inventory/hosts.yaml")).unwrap(), own);

    let plan = succeed(&mut lab.harness(&["plan", "scenarios", "scenarios/examples"]));
    let shipped = checkout("scenarios").read_dir_utf8().unwrap().map(|it| it.unwrap().into_path());
    for scenario in shipped.filter(|path| path.is_file()) {
        assert!(plan.contains(&format!(" {}: ", scenario.file_stem().unwrap())), "{scenario}");
        let text = fs::read_to_string(&scenario).unwrap();
        for example in text.lines().filter_map(|line| line.strip_prefix("# Inventory: ")) {
            assert!(lab.folder.join(example).is_file(), "{example}");
        }
    }
}
