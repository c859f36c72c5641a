//! What the survey says of hosts and installs that it cannot use, and which installs it passes over.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::lab::{Lab, assert_case, checkout, install, printed, succeed};

#[apply(test!)]
fn a_survey_that_runs_out_of_time_names_the_limit_and_blames_no_path() {
    let lab = Lab::empty();
    // A `setup` that never ends stands in for a slow host.
    let mut host = lab.local_host("old", json!({"mpich": {"setup": "sleep 600"}}));
    host["survey_timeout"] = json!("1s");
    lab.inventory(json!({"old": host}));
    let words = ["the host is slow", "longer than 1s", "`survey_timeout`"];
    assert_case(lab.run("matrix: {program: startup}").case(&[]), "error", &words);

    let doctor = lab.harness(&["doctor"]).output().unwrap();
    let said = printed(&doctor);
    assert_eq!(doctor.status.code(), Some(3));
    assert!(said.contains("`survey_timeout`"), "{said}");
    assert!(!said.contains("`mpicc`") && !said.contains("ssh HOST"), "{said}");
}

#[apply(test!)]
fn a_wrapper_without_its_compiler_is_quoted_with_the_variable_that_names_another() {
    let lab = Lab::empty();
    let lacking = |mpi, variable: &str| {
        let mut entry = install(mpi);
        entry["env"] = json!({variable: "absent-cc"});
        entry
    };
    let mpi =
        json!({"openmpi": lacking("openmpi", "OMPI_CC"), "mpich": lacking("mpich", "MPICH_CC")});
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
    let quoted = "unable to find the specified compiler absent-cc in your PATH";
    let said = printed(&lab.harness(&["doctor"]).output().unwrap());
    assert!(said.contains(quoted) && said.contains("set OMPI_CC"), "{said}");
    let run = lab.run("matrix: {program: startup}");
    assert_case(run.case(&[("mpi", "openmpi")]), "failed", &[quoted, "set OMPI_CC"]);
    assert_case(run.case(&[("mpi", "mpich")]), "failed", &["absent-cc", "set MPICH_CC"]);
}

#[apply(test!)]
fn a_pass_says_so_if_the_survey_found_no_library_to_check_the_ranks_against() {
    let lab = Lab::empty();
    let launcher =
        crate::architectures::script(&lab, "bare/bin/mpiexec", r#"exec mpiexec.mpich "$@""#);
    let mpi = json!({"bare": {"mpiexec": launcher}, "mpich": install("mpich")});
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
    let program = lab.compile("mpich", "short", &[checkout("lab/bench/short.c").as_str()]);
    let run = lab.run(json!({
        "programs": {"short": {"command": [program], "expect": "ok"}},
        "matrix": {"program": "short", "mpi": ["bare", "mpich"]},
    }));
    let has_the_note = ["bare", "mpich"].map(|mpi| {
        let case = run.case(&[("mpi", mpi)]);
        assert_case(case, "passed", &[]);
        case["notes"].to_string().contains("since the survey found no library")
    });
    assert_eq!(has_the_note, [true, false], "{}", run.printed);
}

#[apply(test!)]
fn a_misspelt_mpi_is_skipped_with_a_suggestion() {
    let cases = Lab::local(&["mpich"]).plan("matrix: {program: startup, mpi: [opnempi, mvapich]}");
    assert_case(&cases[0], "skipped", &["did you mean `openmpi`?"]);
    assert!(!cases[1]["reason"].as_str().unwrap().contains("did you mean"), "{:#}", cases[1]);
}

#[apply(test!)]
fn a_build_is_described_by_its_own_library_and_not_by_its_launchers_tools() {
    let i386 = install("mpich-i386");
    let lab = Lab::empty();
    let narrow = i386["mpicc"].as_str().unwrap();
    let with_compiler = |name: &str, code: String| {
        let mpicc = crate::architectures::script(&lab, &format!("{name}/mpicc"), &code);
        json!({"mpiexec": "mpiexec.mpich", "mpicc": mpicc})
    };
    let both =
        format!(r#"case " $* " in *" -m32 "*) exec {narrow} "$@" ;; esac; exec mpicc.mpich "$@""#);
    let alone = json!({"narrow": with_compiler("narrow", format!(r#"exec {narrow} "$@""#))});
    lab.inventory(json!({
        "alone": lab.local_host("alone", alone),
        "both": lab.local_host("both", json!({"both": with_compiler("both", both)})),
    }));
    let facts: Value =
        serde_json::from_slice(&lab.harness(&["doctor", "--json"]).output().unwrap().stdout)
            .unwrap();
    let build = &facts["hosts"][0]["installs"][0];
    assert_eq!(build["device"], "ch3:nemesis");
    assert!(build["configure"].as_str().unwrap().contains("i386-linux-gnu"), "{build:#}");

    // Only the 64-bit build has UCX.
    let cases = lab
        .plan("{where: {hosts: both}, matrix: {program: startup, transport: ucx, bits: [32, 64]}}");
    assert_case(&cases[0], "skipped", &["ucx"]);
    assert!(cases[1]["command"].is_string(), "{:#}", cases[1]);
}

#[apply(test!)]
fn only_the_installs_that_a_case_can_use_are_surveyed() {
    let lab = Lab::empty();
    let log = lab.write("surveyed", "");
    let entry = |name: &str| {
        let mut entry = install("mpich");
        entry["setup"] = json!(format!("echo {name} >>{log}"));
        entry
    };
    let mut mpi = json!({"old": entry("old"), "new": entry("new"), "next": entry("next")});
    lab.inventory(json!({"here": lab.local_host("here", mpi.clone())}));
    let surveyed = |scenario: &str, flags: &[&str]| {
        lab.write("surveyed", "");
        lab.write("test.yaml", scenario);
        let plan = succeed(&mut lab.harness(&[&["plan", "test.yaml"], flags].concat()));
        assert!(!plan.contains("not surveyed"), "{plan}");
        std::fs::read_to_string(&log).unwrap().lines().sorted().join(" ")
    };
    let with = |axes: &str| format!("matrix: {{program: startup, {axes}}}");
    assert_eq!(surveyed(&with("mpi: OLD"), &[]), "old");
    assert_eq!(surveyed(&with("mpi: 'ne*'"), &["--only=mpi=*t"]), "next");
    assert_eq!(surveyed(&with("mpi: new, built_with: old"), &[]), "new old");
    assert_eq!(surveyed(&with("mpi: mpich"), &[]), "new next old");
    assert_eq!(surveyed(&with("bits: 64"), &["--only=mpi=new"]), "new next old");
    let compared = with("ranks: 2") + "\ncompare: {base: old, candidate: new}";
    assert_eq!(surveyed(&compared, &["--only=mpi=new"]), "new old");

    let run = lab.run(with("mpi: old"));
    assert_case(run.case(&[]), "passed", &[]);
    assert_eq!(run.json["hosts"][0]["installs"].as_array().unwrap().len(), 1);
    assert_eq!(run.json["hosts"][0]["unused_installs"], json!(["new", "next"]));

    // Any other install may be the one that can build for an install without a compiler.
    let launcher = crate::architectures::script(&lab, "bare/mpiexec", "exec mpiexec.mpich \"$@\"");
    mpi["old"] = json!({"mpiexec": launcher});
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
    assert_eq!(surveyed(&with("mpi: old"), &[]), "new next");
}
