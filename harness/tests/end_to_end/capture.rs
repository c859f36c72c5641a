//! Programs that really crash, abort, hang and leave early, through a real sshd.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::lab::{ALL_FIVE, DEBIANS, Lab, assert_case, checkout, hanging, line_of, misbehaving};

const SOURCE: &str = "harness/tests/programs/misbehave.c";

fn ranks(case: &Value) -> Vec<u64> {
    case["failures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|failure| failure["rank"].as_u64().unwrap())
        .collect()
}

#[apply(test!)]
fn a_crash_gives_rank_signal_line_and_core_under_every_mpi() {
    let run = Lab::over_ssh(ALL_FIVE).run(misbehaving(&["ok", "segv", "abort"]));
    assert_eq!(run.status, 1);
    for case in run.cases_with(&[("mode", "ok")]) {
        assert_case(case, "passed", &[]);
        assert_eq!(case["libraries"][0]["sha256"].as_str().unwrap().len(), 64);
        assert_eq!(case["notes"], json!([]));
    }
    let line = line_of(SOURCE, "the null store");
    let crashes = run.cases_with(&[("mode", "segv")]);
    for case in &crashes {
        assert_case(
            case,
            "crashed",
            &["rank 1", "SIGSEGV", &format!("send_header at misbehave.c:{line}")],
        );
        assert_eq!(ranks(case), [1], "rank 0 was only cleaned up");
        let failure = &case["failures"][0];
        let seen = ["kind", "signal", "code", "address", "host", "phase", "culprit_function"]
            .map(|key| &failure[key]);
        assert_eq!(
            seen,
            ["crash", "SIGSEGV", "SEGV_MAPERR", "0x10", "box", "running", "send_header"]
        );
        assert_eq!(
            (&failure["frames"][0]["file"], &failure["frames"][0]["line"]),
            (&json!("misbehave.c"), &json!(line))
        );
        assert!(failure["pid"].as_u64().unwrap() > 1);
        assert_eq!(failure["signature"], crashes[0]["signature"]);
        run.whole_core(failure);
        let core = run.folder.join(failure["core"].as_str().unwrap());
        assert_eq!(core.metadata().unwrap().permissions().mode() & 0o077, 0, "a core is private");
    }
    for case in run.cases_with(&[("mode", "abort")]) {
        assert_case(case, "crashed", &["rank 1", "SIGABRT", "misbehave_alone"]);
        assert_ne!(case["signature"], crashes[0]["signature"]);
    }
}

#[apply(test!)]
fn failures_without_a_signal_fail_with_their_own_reasons_under_every_mpi() {
    let expected = [
        ("exit-139", "rank 1 exited with status 139"),
        ("mpi-abort", "rank 1 aborted: MPI_Abort with code 7"),
        ("mpi-error", "fatal MPI error"),
        ("leave-early", "rank 1 left early"),
    ];
    let run = Lab::over_ssh(ALL_FIVE).run(misbehaving(&expected.map(|(mode, _)| mode)));
    for (mode, reason) in expected {
        for case in run.cases_with(&[("mode", mode)]) {
            assert_case(case, "failed", &[reason]);
            assert_eq!(ranks(case), [1], "{case:#}");
            assert_eq!(case["failures"][0]["signal"], Value::Null);
        }
    }
}

#[apply(test!)]
fn the_expected_output_is_not_enough() {
    let run =
        Lab::over_ssh(DEBIANS).run(misbehaving(&["segv-at-the-end", "all-leave-early", "mute"]));
    for mpi in DEBIANS {
        let case = |mode| run.case(&[("mpi", mpi), ("mode", mode)]);
        assert!(run.file(case("segv-at-the-end"), "output.txt").contains("ring ok"));
        assert_case(case("segv-at-the-end"), "crashed", &["after MPI_Finalize"]);
        assert_case(case("all-leave-early"), "failed", &["left early"]);
        assert_case(case("mute"), "failed", &["does not match `ring ok`"]);
    }
}

#[apply(slow_test!)]
fn ranks_that_crash_together_all_keep_whole_cores() {
    let run = Lab::over_ssh(DEBIANS).run(misbehaving(&["two-bugs"]));
    for case in run.cases() {
        assert_case(
            case,
            "crashed",
            &["rank 0 died", "send_header", "rank 1 died", "read_trailer"],
        );
        let sizes: Vec<_> = case["failures"]
            .as_array()
            .unwrap()
            .iter()
            .map(|failure| run.whole_core(failure))
            .collect();
        assert!(sizes.len() == 2 && sizes.iter().any(|size| *size > 200 << 20), "{sizes:?}");
    }
}

#[apply(test!)]
fn a_hang_is_stopped_and_located_under_every_mpi() {
    let run = Lab::over_ssh(ALL_FIVE).run(hanging("timeout"));
    let line = line_of(SOURCE, "the lost receive");
    for case in run.cases() {
        assert_case(
            case,
            "hung",
            &["after 2m", "rank 0 in MPI_Barrier", &format!("at misbehave.c:{line}")],
        );
        assert_eq!(case["failures"], json!([]));
    }
}

#[apply(test!)]
fn a_process_that_detaches_itself_does_not_outlive_its_case() {
    let lab = Lab::over_ssh(DEBIANS);
    let mut scenario = misbehaving(&["daemon"]);
    scenario["programs"]["ring"]["args"] =
        json!(["{{ mode }}", format!("{}/{{{{ mpi }}}}.pid", lab.folder)]);
    let run = lab.run(scenario);
    assert_eq!(run.status, 0, "{}", run.printed);
    for mpi in DEBIANS {
        let pid = std::fs::read_to_string(lab.folder.join(format!("{mpi}.pid"))).unwrap();
        assert!(
            std::fs::read_link(format!("/proc/{}/exe", pid.trim())).is_err(),
            "{pid} still runs"
        );
    }
}

#[apply(test!)]
fn separate_rank_zeros_are_not_a_job() {
    let lab = Lab::empty();
    let crossed = json!({
        "hydra-starts-openmpi": {"mpiexec": "mpiexec.mpich", "mpicc": "mpicc.openmpi"},
        "openmpi-starts-mpich": {"mpiexec": "mpiexec.openmpi", "mpicc": "mpicc.mpich"},
    });
    lab.inventory(json!({"box": lab.ssh_host("box", crossed)}));
    let run = lab.run(misbehaving(&["ok"]));
    assert_eq!(run.cases().len(), 2);
    for case in run.cases() {
        assert!(run.file(case, "output.txt").contains("ring ok"));
        assert_case(case, "failed", &["wrong job size", "rank 0 of 1"]);
    }
}

#[apply(test!)]
fn a_script_between_launcher_and_program_hides_no_crash() {
    let lab = Lab::over_ssh(&["mpich"]);
    let program = lab.compile("mpich", "misbehave", &[checkout(SOURCE).as_str()]);
    let run = lab.run(json!({
        "programs": {"wrapped": {"command": format!("{program} {{{{ mode }}}} 2>/dev/null | cat; echo ring ok"), "expect": "ring ok"}},
        "matrix": {"program": "wrapped"},
        "vars": {"mode": ["segv", "segv-at-the-end", "ok"]},
    }));
    for mode in ["segv", "segv-at-the-end"] {
        let case = run.case(&[("mode", mode)]);
        assert_case(case, "crashed", &["rank 1", "SIGSEGV", "send_header"]);
        run.whole_core(&case["failures"][0]);
    }
    assert_case(run.case(&[("mode", "ok")]), "passed", &[]);
}

#[apply(test!)]
fn a_host_that_allows_no_core_still_gives_the_signal_and_says_why() {
    let lab = Lab::empty();
    let mut host = lab.ssh_host("box", crate::lab::installs(&["openmpi"]));
    host["setup"] = json!("ulimit -H -c 0 2>/dev/null || ulimit -c 0");
    lab.inventory(json!({"box": host}));
    let run = lab.run(misbehaving(&["segv"]));
    let failure = &run.case(&[])["failures"][0];
    assert_eq!((&failure["signal"], &failure["core"]), (&json!("SIGSEGV"), &Value::Null));
    assert!(failure["core_note"].as_str().unwrap().contains("limit"), "{failure:#}");
    assert_eq!(failure["culprit_module"], "misbehave", "the rank's own banner still has a stack");
}

#[apply(test!)]
fn a_flood_keeps_its_head_and_tail_and_the_crash_after_it() {
    let mut scenario = misbehaving(&["flood"]);
    scenario["programs"]["ring"]["args"] = json!(["{{ mode }}", "100"]);
    let run = Lab::over_ssh(&["mpich"]).run(scenario);
    let case = run.case(&[]);
    assert_case(case, "crashed", &["SEGV_MAPERR at 0x10"]);
    let output = run.file(case, "output.txt");
    assert!(
        output.len() < 5 << 20
            && ["the first line", "bytes left out", "the last line"]
                .iter()
                .all(|text| output.contains(text))
    );
}

#[apply(test!)]
fn no_byte_from_a_rank_acts_in_a_report() {
    let run = Lab::over_ssh(&["mpich"]).run(misbehaving(&["garbage"]));
    assert_case(run.case(&[]), "failed", &["status 1"]);
    let junit = std::fs::read_to_string(run.folder.join("junit.xml")).unwrap();
    assert!(junit.contains("/etc/passwd") && !junit.contains("[[ATTACHMENT|/etc/passwd"));
    assert!(run.printed.contains("[2J") && !run.printed.contains(['\x1b', '\0']));
}
