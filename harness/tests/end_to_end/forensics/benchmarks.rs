//! The fault library in unmodified benchmarks: NetPIPE under both launcher families, OSU under
//! MVAPICH and IMB under Intel MPI.

use serde_json::{Value, json};

use super::{assert_mentions, failures};
use crate::lab::{Lab, Run, assert_case, installs};

/// Runs `program` with each kind of fault, in rank 1. `checking` is the variant that checks its data.
fn assert_every_fault_is_diagnosed(mpis: &[&str], program: Value, checking: Value, last_size: u64) {
    let lab = Lab::empty();
    let mut host = lab.ssh_host("box", installs(mpis));
    host["slots"] = json!(4);
    lab.inventory(json!({"box": host}));
    for mpi in mpis {
        lab.faults(mpi);
    }
    let scenario = |fault: &str, program: &Value, cues: &[&str]| {
        json!({
            "programs": {"benchmark": program},
            "matrix": {"program": "benchmark"},
            "vars": {"fault": fault, "at": cues},
            "env": {
                "LD_PRELOAD": format!("{}/{{{{ mpi }}}}/faults.so", lab.folder),
                "FAULT": "{{ fault }}", "FAULT_AT": "{{ at }}", "FAULT_SIZE": 4096,
            },
            "sizes": {"min": 1024, "max": 8192},
            "iterations": 5,
        })
    };
    let mut hang = scenario("hang", &program, &["size"]);
    hang["silence"] = json!("6s");
    lab.write("segv.yaml", scenario("segv", &program, &["size", "init", "finalize"]).to_string());
    lab.write("corrupt.yaml", scenario("corrupt", &checking, &["size"]).to_string());
    lab.write("hang.yaml", hang.to_string());
    let run = lab.run_with(&["segv.yaml", "corrupt.yaml", "hang.yaml"]);
    for mpi in mpis {
        assert_diagnoses(&run, mpi, last_size);
    }
}

fn assert_diagnoses(run: &Run, mpi: &str, last_size: u64) {
    let case = |fault, at| run.case(&[("mpi", mpi), ("fault", fault), ("at", at)]);
    for (at, phase, words) in [
        ("size", "running", "bytes)"),
        ("init", "startup", "during start-up"),
        ("finalize", "finalize", "inside MPI_Finalize"),
    ] {
        let case = case("segv", at);
        assert_case(
            case,
            "crashed",
            &["rank 1 died of SIGSEGV", "injected_segv at faults.c", words],
        );
        let [failure] = failures(case) else { panic!("{case:#}") };
        assert_eq!(failure["phase"], phase);
        assert_mentions(&failure["source_line"], "*nowhere = 1;");
        run.whole_core(failure);
    }
    assert_eq!(case("segv", "size")["last_size"], last_size, "{:#}", case("segv", "size"));
    assert_eq!(case("segv", "init")["last_size"], Value::Null);
    let first_bad =
        ["size", "init", "finalize"].map(|at| case("segv", at)["first_bad_size"].as_u64());
    assert_eq!(first_bad, [Some(4096), None, None]);
    assert!(case("segv", "finalize")["last_size"].as_u64() >= Some(8192));

    let corrupt = case("corrupt", "size");
    assert_case(corrupt, "failed", &["found wrong data"]);
    assert!(failures(corrupt).iter().all(|failure| failure["kind"] == "wrong_data"), "{corrupt:#}");

    let hung = case("hang", "size");
    assert_case(hung, "hung", &["silent for 6s: rank 1 in ", "(faults.so)", "; rank 0 in MPI_"]);
    assert_eq!(
        [&hung["stacks"][0]["ranks"], &hung["stacks"][1]["ranks"]],
        [&json!([1]), &json!([0])]
    );
    assert_eq!(hung["last_size"], last_size, "{hung:#}");
    assert!(run.file(hung, "stacks.txt").contains("injected_hang"));
}

#[apply(slow_test!)]
fn faults_in_netpipe() {
    let checking = json!({"uses": "netpipe", "args": ["-i"]});
    assert_every_fault_is_diagnosed(
        &["openmpi", "mpich"],
        json!({"uses": "netpipe"}),
        checking,
        4093,
    );
}

#[apply(test!)]
fn faults_in_osu() {
    let checking = json!({"uses": "osu_bw", "args": ["-c"]});
    assert_every_fault_is_diagnosed(&["mvapich"], json!({"uses": "osu_bw"}), checking, 2048);
}

/// Of the programs that Intel ships built, only IMB-MT can check its data.
#[apply(slow_test!)]
fn faults_in_imb() {
    let program = json!({"uses": "IMB-MPI1", "args": ["PingPong"]});
    let checking = json!({"uses": "IMB-MT", "args": ["PingPongMT", "-check", "on"]});
    assert_every_fault_is_diagnosed(&["intel"], program, checking, 2048);
}
