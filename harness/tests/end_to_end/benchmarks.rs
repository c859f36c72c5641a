//! Real OSU, IMB and NetPIPE, the built-in probes, and the scenarios that ship with the harness.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::lab::{ALL_FIVE, DEBIANS, Lab, Run, assert_case, checkout, install, succeed};

/// Large enough for every MPI to use a single copy.
const LARGEST: u64 = 256 << 10;

fn over_three_transports(mpis: &[&str], program: Value, own: Value) -> Run {
    Lab::over_ssh(mpis).run(json!({
        "programs": own,
        "matrix": {"program": program, "transport": ["sm", "tcp", "cma"]},
        "sizes": {"min": LARGEST / 2, "max": LARGEST},
        "iterations": 2,
        "silence": "30s",
    }))
}

#[track_caller]
fn assert_measured(case: &Value, table: &str, (metric, unit): (&str, &str)) {
    // Over TCP, Debian's MPICH now and then hangs once all its rows are out, harness or no harness.
    let may_hang = case["params"]["mpi"] == "mpich" && case["params"]["transport"] == "tcp";
    if may_hang && case["verdict"] == "hung" {
        assert_case(case, "hung", &["MPI_Finalize"]);
    } else {
        assert_case(case, "passed", &["output complete"]);
    }
    assert!(case["proof"] == "proven" || case["proof"] == "forced", "{case:#}");
    assert!(case["last_size"].as_u64().unwrap() >= LARGEST, "{case:#}");
    for size in [LARGEST / 2, LARGEST] {
        let mut rows = case["measurements"].as_array().unwrap().iter();
        let row = rows
            .find(|row| row["table"] == table && row["metric"] == metric && row["size"] == size);
        let is_sound = |row: &Value| {
            row["unit"] == unit && row["ranks"] == 2 && row["value"].as_f64() > Some(0.0)
        };
        assert!(row.is_some_and(is_sound), "no {metric} at {size}: {case:#}");
    }
}

const LATENCY: (&str, &str) = ("latency", "us");
const BANDWIDTH: (&str, &str) = ("bandwidth", "MB/s");

#[apply(slow_test!)]
fn the_probes_measure_every_mpi_over_sm_tcp_and_cma() {
    let run = over_three_transports(ALL_FIVE, json!(["latency", "bandwidth"]), Value::Null);
    for (probe, metric) in [("latency", LATENCY), ("bandwidth", BANDWIDTH)] {
        run.cases_with(&[("program", probe)])
            .iter()
            .for_each(|case| assert_measured(case, probe, metric));
    }
}

#[apply(test!)]
fn osu_is_found_under_mvapich_and_measured() {
    let run = over_three_transports(&["mvapich"], json!(["osu_latency", "osu_bw"]), Value::Null);
    for (program, metric) in [("osu_latency", LATENCY), ("osu_bw", BANDWIDTH)] {
        run.cases_with(&[("program", program)])
            .iter()
            .for_each(|case| assert_measured(case, program, metric));
    }
}

#[apply(test!)]
fn imb_is_found_under_intel_mpi_and_measured() {
    let own = json!({"imb": {"uses": "IMB-MPI1", "args": ["PingPong", "Allreduce"]}});
    for case in over_three_transports(&["intel"], json!("imb"), own).cases() {
        assert_measured(case, "PingPong", BANDWIDTH);
        assert_measured(case, "Allreduce", LATENCY);
    }
}

#[apply(test!)]
fn netpipe_is_paired_with_each_mpi_and_measured() {
    let run =
        over_three_transports(&["openmpi", "mpich", "openmpi5"], json!("netpipe"), Value::Null);
    run.cases().iter().for_each(|case| assert_measured(case, "netpipe", BANDWIDTH));
}

#[apply(test!)]
fn tcp_traffic_counts_though_it_came_early_or_the_sender_has_hung_up() {
    let run = Lab::over_ssh(&["mvapich"]).run(json!({
        "programs": {"linger": {"source": checkout("harness/tests/programs/linger.c"), "expect": null}},
        "matrix": {"program": "linger", "transport": "tcp"},
    }));
    let case = run.case(&[]);
    assert!(
        case["proof_evidence"].as_str().unwrap().contains("4.06 MiB received over TCP"),
        "{case:#}"
    );
}

#[apply(test!)]
fn a_crash_after_the_last_row_is_no_pass() {
    for (mpi, program) in [("mvapich", "osu_bw"), ("mpich", "netpipe")] {
        let lab = Lab::over_ssh(&[mpi]);
        let run = lab.run(json!({
            "matrix": {"program": program},
            "sizes": {"min": 64, "max": 64},
            "iterations": 2,
            "env": {"LD_PRELOAD": lab.faults(mpi), "FAULT": "segv", "FAULT_AT": "finalize"},
        }));
        let case = run.case(&[]);
        assert_case(case, "crashed", &["rank 1", "SIGSEGV", "injected_segv"]);
        assert_eq!(
            (&case["last_size"], &case["failures"][0]["phase"]),
            (&json!(64), &json!("finalize"))
        );
    }
}

#[apply(test!)]
fn a_cut_off_table_is_no_pass_though_every_rank_exits_0() {
    let mut mvapich = install("mvapich");
    let lab = Lab::empty();
    let real = format!(
        "{}/libexec/osu-micro-benchmarks/mpi/pt2pt/osu_bw",
        mvapich["prefix"].as_str().unwrap()
    );
    let short = lab.write("osu/osu_bw", format!("#!/bin/sh\nexec '{real}' -m 1:64 -i 2 -x 1\n"));
    std::fs::set_permissions(&short, PermissionsExt::from_mode(0o755)).unwrap();
    mvapich["benchmarks"] = json!([short.parent()]);
    lab.inventory(json!({"box": lab.ssh_host("box", json!({"mvapich": mvapich}))}));
    let run = lab.run(json!({"matrix": {"program": "osu_bw"}}));
    let case = run.case(&[]);
    assert_case(case, "failed", &["incomplete output", "64 bytes"]);
    assert_eq!((run.status, &case["failures"]), (1, &json!([])));
}

#[apply(test!)]
fn every_shipped_scenario_has_a_plan_without_errors() {
    let lab = Lab::over_ssh(ALL_FIVE);
    let files =
        checkout("scenarios").read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|path| path.extension() == Some("yaml"));
    let plan: Value =
        serde_json::from_str(&succeed(lab.harness(&["plan", "--json"]).args(files))).unwrap();
    let cases = plan["cases"].as_array().unwrap();
    for case in cases {
        let is_explained = case["verdict"] == "skipped" && case["reason"] != "";
        assert!(case["command"].is_string() || is_explained, "{case:#}");
    }
    for (scenario, mpi) in
        [("smoke", "openmpi"), ("netpipe", "mpich"), ("osu", "mvapich"), ("imb", "intel")]
    {
        let own = cases
            .iter()
            .filter(|case| case["scenario"] == scenario && case["params"]["mpi"] == mpi);
        let runs: Vec<_> = own.map(|case| case["command"].is_string()).collect();
        assert!(!runs.is_empty() && !runs.contains(&false), "{scenario} under {mpi}");
    }
}

#[apply(test!)]
fn the_knem_scenario_runs_its_controls_and_says_why_it_skips_knem() {
    let run = Lab::over_ssh(&[DEBIANS, &["mvapich"]].concat())
        .run_with(&[checkout("scenarios/knem.yaml").as_str()]);
    assert_eq!(run.status, 0, "{}", run.printed);
    for case in run.cases() {
        let params = &case["params"];
        if params["transport"] == "knem" {
            // A machine that has knem runs these.
            if case["verdict"] != "passed" {
                assert_case(case, "skipped", &["knem"]);
            }
        } else if params["program"] == "bandwidth" || params["mpi"] == "mvapich" {
            assert_case(case, "passed", &["complete to 4194304 bytes"]);
        }
    }
}
