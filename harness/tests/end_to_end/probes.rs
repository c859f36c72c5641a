//! The built-in probes: they pass where the MPI is right, and fail on injected and on real faults.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_case, checkout, line_of};
use crate::transports::{case_of, run_all, run_denied, write_all};

/// A scenario whose ranks all store a word at an odd address.
pub fn misaligned_store() -> Value {
    let source = checkout("harness/tests/programs/misaligned.c");
    json!({"programs": {"store": {"source": source, "expect": "stored"}}, "matrix": {"program": "store"}})
}

pub fn at_the_misaligned_store() -> String {
    let line = line_of("harness/tests/programs/misaligned.c", "the misaligned store");
    format!("write_length at misaligned.c:{line}")
}

fn failed_checks(case: &Value) -> Vec<&str> {
    case["failures"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|failure| failure["check"].as_str())
        .collect()
}

#[apply(test!)]
fn every_probe_passes_on_a_right_mpi_and_fails_under_its_injected_fault() {
    let lab = Lab::local(&["mvapich"]);
    let run = lab.run_with(&[checkout("scenarios/portability.yaml").as_str()]);
    for case in run.cases() {
        assert_case(case, "passed", &[]);
    }

    let faults = [
        ("latency", "size", 1024, "payload"),
        ("bandwidth", "size", 1024, "payload"),
        ("startup", "size", 1, "greeting"),
        ("startup", "init", 1, "initialized"),
        ("startup", "finalize", 1, "finalized"),
        ("thresholds", "size", 1024, "payload"),
        ("alignment", "size", 1024, "payload"),
        ("datatypes", "size", 1024, "contiguous"),
        ("collectives", "size", 1, "allreduce-sum-int"),
        ("onesided", "size", 1024, "get"),
        ("threads", "size", 1024, "payload"),
        ("large", "size", 1024, "offset"),
        ("external32", "size", 1, "pack-int"),
    ];
    let library = lab.faults("mvapich");
    let run = run_all(&lab, faults.map(|(probe, at, size, _)| {
        json!({
            "matrix": {"program": probe},
            "env": {"LD_PRELOAD": library, "FAULT": "corrupt", "FAULT_AT": at, "FAULT_SIZE": size},
            "sizes": {"max": 8192},
        })
    }));
    for (index, (.., check)) in faults.iter().enumerate() {
        let case = case_of(&run, index);
        assert_case(case, "failed", &[]);
        assert!(failed_checks(case).contains(check), "expected {check}: {case:#}");
    }
}

#[apply(test!)]
fn every_probe_in_parts_fails_under_its_injected_fault() {
    // Each has the function that does nothing, if the fault is not corrupted data.
    let faults = [
        ("messages", "completion", None, "request-free-active"),
        ("types", "queries", Some("MPI_Type_set_name"), "type-name"),
        ("nonblocking", "collectives", Some("MPI_Iallreduce"), "iallreduce"),
        ("windows", "created", Some("MPI_Put"), "put"),
        ("topologies", "graphs", Some("MPI_Graph_neighbors"), "graph-neighbors"),
        ("io", "independent", Some("MPI_File_write_at"), "write-at-contiguous"),
        ("communicators", "groups", Some("MPI_Group_union"), "group-union"),
        ("errors", "file-handlers", Some("MPI_File_call_errhandler"), "file-call-errhandler"),
        ("spawn", "single", Some("MPI_Comm_disconnect"), "disconnect"),
        ("sessions", "alone", Some("MPI_Session_get_num_psets"), "pset-list"),
        ("tools", "descriptions", Some("MPI_T_cvar_get_index"), "cvar-index"),
        ("fortran-mpif", "with-c", Some("MPI_Allreduce"), "c-init-in-place"),
        ("fortran-mpi", "with-c", Some("MPI_Allreduce"), "c-init-in-place"),
        ("fortran-f08", "with-c", Some("MPI_Allreduce"), "c-init-in-place"),
        ("cxx", "", None, "string"),
        ("cxx-bindings", "", None, "string"),
        ("pkg-config", "", None, "payload"),
        ("pkg-config-cxx", "", None, "payload"),
        ("cmake", "", None, "payload"),
        ("defaults", "mpiexec", None, "payload"),
    ];
    let lab = Lab::local(&["mvapich"]);
    let library = lab.faults_in_any_function("mvapich");
    let scenarios = faults.iter().flat_map(|(probe, part, function, _)| {
        let mut matrix = json!({"program": probe});
        if !part.is_empty() {
            matrix["test"] = json!(part);
        }
        let mut env = match function {
            Some(function) => json!({"FAULT": "no-op", "FAULT_FUNCTION": function}),
            None => json!({"FAULT": "corrupt"}),
        };
        env["LD_PRELOAD"] = json!(library);
        [json!({"matrix": matrix}), json!({"matrix": matrix, "env": env})]
    });
    let run = run_all(&lab, scenarios);
    for (index, (.., check)) in faults.iter().enumerate() {
        let (sound, faulty) = (case_of(&run, 2 * index), case_of(&run, 2 * index + 1));
        let has_it =
            |case: &Value| case["failed_checks"].to_string().contains(&format!("\"{check}\""));
        assert!(!has_it(sound) && sound["verdict"] != "skipped", "{sound:#}");
        assert!(has_it(faulty) && faulty["verdict"] != "passed", "expected {check}: {faulty:#}");
    }
}

/// MVAPICH has no package file for Fortran, so this one runs under Open MPI 5.
#[apply(test!)]
fn the_fortran_program_from_pkg_config_fails_under_its_injected_fault() {
    let lab = Lab::local(&["openmpi5"]);
    let matrix = json!({"program": "pkg-config-fortran"});
    let env = json!({"LD_PRELOAD": lab.faults("openmpi5"), "FAULT": "corrupt"});
    let run = run_all(&lab, [json!({"matrix": matrix}), json!({"matrix": matrix, "env": env})]);
    assert_case(case_of(&run, 0), "passed", &[]);
    assert_case(case_of(&run, 1), "failed", &["payload"]);
}

#[apply(test!)]
fn the_debugger_probe_names_the_step_that_fails() {
    let lab = Lab::local(&["mpich"]);
    let run = run_denied(&lab, &[], &write_all(&lab, [json!({"matrix": {"program": "debugger"}})]));
    assert_case(run.case(&[]), "failed", &["attach"]);
    assert_eq!(failed_checks(run.case(&[])), ["attach", "attach"]);
}

#[apply(slow_test!)]
fn portability_finds_the_real_external32_faults_and_no_others() {
    let faults = [
        ("mpich-s390x", "external32-int", "02 01 00 00"),
        ("mpich-i386", "external32-long-double", "not supported"),
        ("openmpi", "external32-long-double", "pack-long-double"),
        ("openmpi5", "external32-long-double", "pack-long-double"),
    ];
    let lab = Lab::local(&["mpich", "mpich-s390x", "mpich-i386", "openmpi", "openmpi5"]);
    let scenario = checkout("scenarios/portability.yaml");
    let only = ["--only", "program=external32-int", "--only", "program=external32-long-double"];
    let run = lab.run_with(&[&[scenario.as_str()], only.as_slice()].concat());
    for case in run.cases() {
        let params = &case["params"];
        match faults
            .iter()
            .find(|(mpi, program, _)| params["mpi"] == *mpi && params["program"] == *program)
        {
            Some((.., words)) => assert_case(case, "failed", &[words]),
            None => assert_case(case, "passed", &[]),
        }
    }
}

#[apply(test!)]
fn a_sanitized_build_finds_on_x86_the_store_that_sparc_would_trap() {
    let mut sanitized = misaligned_store();
    sanitized["sanitize"] = json!("alignment");
    let run = run_all(&Lab::local(&["mpich"]), [misaligned_store(), sanitized]);
    assert_case(case_of(&run, 0), "passed", &[]);
    assert_case(case_of(&run, 1), "failed", &["misaligned address", &at_the_misaligned_store()]);
}
