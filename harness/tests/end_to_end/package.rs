//! The whole package: its ABI, its bindings and compilers, and what it does with no settings. The faults are
//! those of real builds from Debian and conda-forge, unless a test says otherwise.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::candidate::copy_open_mpi;
use crate::lab::{DEBIANS, Lab, Run, assert_case, cache, checkout, install, line_of, succeed};

/// Each is the name to give, and the lab's name for the install.
fn lab_with(installs: &[(&str, &str)]) -> Lab {
    let mpi: Value = installs.iter().map(|(name, own)| (name.to_string(), install(own))).collect();
    let lab = Lab::empty();
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
    lab
}

fn run_shipped(lab: &Lab, scenario: &str, only: &[&str]) -> Run {
    let scenario = checkout(&format!("scenarios/{scenario}.yaml"));
    let only = only.iter().flat_map(|value| ["--only", value]);
    lab.run_with(&[scenario.as_str()].into_iter().chain(only).collect::<Vec<_>>())
}

#[apply(slow_test!)]
fn symbols_lost_under_one_soname_fail_the_comparison() {
    let after_4_0_2 = |candidate| {
        let lab = lab_with(&[("released", "releases/openmpi-4.0.2"), ("candidate", candidate)]);
        run_shipped(&lab, "abi", &["program=abi", "program=startup"])
    };

    let broken = after_4_0_2("releases/openmpi-4.0.3");
    let case = broken.case(&[("program", "abi"), ("built_with", "released")]);
    assert_case(case, "failed", &["libmpi_usempif08.so.40 has lost 63 public symbols"]);
    assert!(broken.file(case, "abi.txt").contains("gone: ompi_f08_mpi_double_precision\n"));
    assert_case(broken.case(&[("program", "startup")]), "passed", &[]);

    let mended = after_4_0_2("releases/openmpi-4.0.4");
    assert_case(mended.case(&[("program", "abi")]), "passed", &["none was lost"]);
}

#[apply(test!)]
fn compatible_releases_pass_and_a_program_runs_with_the_library_that_did_not_build_it() {
    let lab = lab_with(&[
        ("4.1.1", "releases/openmpi-4.1.1"),
        ("4.1.2", "releases/openmpi-4.1.2"),
        ("debian", "openmpi"),
        ("mpich", "mpich"),
    ]);
    let programs = ["abi", "startup"];
    let run = lab.run(json!({"matrix": {"program": programs, "mpi": "*", "built_with": "4.1.1"}}));
    let case =
        |program, mpi| run.case(&[("program", program), ("mpi", mpi), ("built_with", "4.1.1")]);
    let own = cache().join("openmpi-4.1.2/lib").canonicalize_utf8().unwrap();
    for (mpi, folder) in [("4.1.2", own.as_str()), ("debian", "/usr/lib/")] {
        assert_case(case("abi", mpi), "passed", &["none was lost"]);
        assert_case(case("startup", mpi), "passed", &[]);
        assert!(case("startup", mpi)["libraries"][0]["path"].as_str().unwrap().contains(folder));
    }
    let cell = json!({"arch": "amd64", "program": programs, "built_with": "4.1.1"});
    lab.write("policy.yaml", json!({"candidate": "4.1.2", "require": [cell]}).to_string());
    let signoff =
        succeed(&mut lab.harness(&["signoff", "results/latest", "--policy", "policy.yaml"]));
    assert!(signoff.contains("GO: 2 of 2"), "{signoff}");
    assert_case(case("abi", "4.1.1"), "skipped", &["no other install"]);
    assert_case(case("startup", "mpich"), "skipped", &["must be rebuilt"]);
    assert!(case("abi", "mpich").to_string().contains("libmpi.so.40 is now libmpich.so.12"));
}

/// The candidate is a stand-in: Debian's MPICH for s390x, with one name overwritten in its library.
#[apply(test!)]
fn the_libraries_of_another_architecture_are_compared_without_running_them() {
    let (lab, wrapper) = (Lab::empty(), install("mpich-s390x")["mpicc"].clone());
    let debian = cache().join("mpich-s390x/root/usr");
    let prefix = |name: &str, symbol: &[u8]| {
        let mut library = fs::read(debian.join("lib/s390x-linux-gnu/libmpich.so.12")).unwrap();
        let found =
            regex::bytes::Regex::new("MPI_Cart_map\0").unwrap().find(&library).unwrap().range();
        library[found].copy_from_slice(symbol);
        lab.write(&format!("{name}/lib/libmpich.so.12"), library);
        let shown = succeed(Command::new(wrapper.as_str().unwrap()).arg("-show"));
        let headers = shown.split_whitespace().find_map(|word| word.strip_prefix("-I")).unwrap();
        let prefix = lab.folder.join(name);
        std::os::unix::fs::symlink(headers, prefix.join("include")).unwrap();
        fs::create_dir(prefix.join("bin")).unwrap();
        fs::copy("/usr/bin/mpiexec.hydra", prefix.join("bin/mpiexec")).unwrap();
        json!({"prefix": prefix})
    };
    let mpi =
        json!({"old": prefix("old", b"MPI_Cart_map\0"), "new": prefix("new", b"MPI_Cart_mop\0")});
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
    let run = lab.run(json!({"matrix": {"program": "abi", "mpi": "new", "built_with": "old"}}));
    assert_case(run.case(&[("arch", "s390x")]), "failed", &["has lost", "MPI_Cart_map"]);
}

#[apply(slow_test!)]
fn a_module_that_is_not_shipped_fails() {
    let lab = lab_with(&[
        ("without", "releases/mpich-4.1.1-h846660c_100"),
        ("with", "releases/mpich-4.1.2-h846660c_104"),
    ]);
    let run = run_shipped(&lab, "packaging", &["program=fortran-f08", "test=reductions"]);
    assert_case(run.case(&[("mpi", "without")]), "failed", &["mpi_f08"]);
    assert_case(run.case(&[("mpi", "with")]), "passed", &[]);
}

/// The candidate is a stand-in for a build without Fortran: Debian's MPICH, with only two of its tools.
#[apply(test!)]
fn a_binding_that_the_base_had_is_not_skipped() {
    let lab = Lab::empty();
    let bin = lab.folder.join("bin");
    fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink("/usr/bin/mpicc.mpich", bin.join("mpicc")).unwrap();
    let candidate = json!({"mpiexec": "mpiexec.mpich", "mpicc": bin.join("mpicc")});
    let mpi = json!({"released": install("mpich"), "candidate": candidate});
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
    let mut scenario = json!({"matrix": {"program": "fortran-mpi", "test": "with-c"}});
    let of_candidate = [("mpi", "candidate")];

    let alone = lab.run(&scenario);
    assert_case(alone.case(&of_candidate), "skipped", &["no Fortran compiler wrapper"]);
    let only =
        |mpi: &str, more: &[&str]| lab.run_with(&[&["test.yaml", "--only", mpi], more].concat());
    let base = only("mpi=released", &[]);
    let after = only("mpi=candidate", &["--baseline", base.folder.as_str()]);
    assert_case(after.case(&of_candidate), "failed", &["no Fortran", "released"]);

    scenario["compare"] = json!({"base": "released", "candidate": "candidate"});
    assert_case(lab.run(&scenario).case(&of_candidate), "failed", &["no Fortran", "released"]);
}

/// The faults are injected into a copy of Debian's Open MPI.
#[apply(slow_test!)]
fn a_lost_or_damaged_file_of_one_language_fails() {
    let lab = Lab::empty();
    let (prefix, candidate) = copy_open_mpi(&lab);
    let wrapper = |name: &str, code: &str| {
        let path = lab.write(&format!("candidate/bin/{name}"), format!("#!/bin/sh\n{code}\n"));
        succeed(Command::new("chmod").arg("+x").arg(path));
    };
    let showing = |compiler: &str| {
        format!(
            r#"set -- {compiler} "$@"; case $* in *-show) echo "${{*%-show}}" ;; *) exec "$@" ;; esac"#
        )
    };
    let flags = format!("-I{prefix}/include -L{prefix}/lib -lmpi");
    wrapper("mpicc", &showing(&format!("gcc -Wl,--no-as-needed {flags}")));
    wrapper("mpicxx", &showing(&format!("g++ -DOMPI_SKIP_MPICXX {flags}")));
    let mpi = json!({"released": install("openmpi"), "candidate": candidate});
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
    let fails = |program: &str, words: &str| {
        let compare = json!({"base": "released", "candidate": "candidate"});
        let mut scenario = json!({"matrix": {"program": program}, "compare": compare});
        if program == "fortran-f08" {
            scenario["matrix"]["test"] = json!("with-c");
        }
        let run = lab.run(scenario);
        let case = run.case(&[("mpi", "candidate")]);
        assert_case(case, "failed", &[]);
        assert!(case.to_string().contains(words), "{case:#}");
    };

    fails("cxx-bindings", "no MPI:: namespace in mpi.h, which the base");
    fails("pkg-config-cxx", "no pkg-config file for C++, which the base");
    // Its `Version` is 1, which 4.1.4 contains.
    fails("pkg-config", "package-release");
    wrapper("mpifort", &showing("/nowhere/gfortran"));
    fails("fortran-f08", "runs /nowhere/gfortran");
    wrapper("mpifort", &showing(&format!("gfortran {flags}")));
    lab.write("candidate/include/mpi_f08.mod", "garbage\n");
    fails("fortran-f08", "does not compile");
}

#[apply(test!)]
fn no_install_is_compared_with_itself() {
    let lab = lab_with(&[("one", "mpich"), ("same", "mpich")]);
    let run = lab.run(json!({"matrix": {"program": "abi", "mpi": "same", "built_with": "one"}}));
    assert_case(run.case(&[]), "skipped", &["one install"]);
}

#[apply(slow_test!)]
fn a_crash_in_fortran_or_cxx_has_its_rank_and_line() {
    let lab = Lab::local(DEBIANS);
    let source = |name| json!({"source": checkout(&format!("harness/tests/programs/{name}")), "expect": null});
    let programs = json!({"fortran": source("crash.f90"), "cpp": source("crash.cpp")});
    let run = lab.run(json!({"programs": programs, "matrix": {"program": ["fortran", "cpp"]}}));
    for (program, file) in [("fortran", "crash.f90"), ("cpp", "crash.cpp")] {
        let line = line_of(&format!("harness/tests/programs/{file}"), "the crash");
        for mpi in DEBIANS {
            let case = run.case(&[("program", program), ("mpi", mpi)]);
            assert_case(case, "crashed", &["rank 1 ", &format!("{file}:{line}")]);
        }
    }
}

#[apply(test!)]
fn build_steps_get_the_compilers_of_their_own_install() {
    let lab = Lab::local(DEBIANS);
    let steps = [
        "mpifort -o app crash.f90 && mpicxx -o other crash.cpp && $FC -o third crash.f90",
        "ldd app other third | grep -o 'libmpi[a-z]*\\.so' | grep -v 'fort\\|cxx' | sort -u >libraries",
        "printf '#!/bin/sh\\necho %s\\n' \"$(xargs <libraries)\" >show && chmod +x show",
    ];
    for file in ["crash.f90", "crash.cpp"] {
        let text = fs::read(checkout(&format!("harness/tests/programs/{file}"))).unwrap();
        lab.write(&format!("source/{file}"), text);
    }
    let program = json!({"source": "source", "build": steps, "executable": "show", "expect": null});
    let run =
        lab.run(json!({"programs": {"app": program}, "matrix": {"program": "app", "ranks": 1}}));
    for (mpi, library) in [("openmpi", "\nlibmpi.so\n"), ("mpich", "\nlibmpich.so\n")] {
        let output = run.file(run.case(&[("mpi", mpi)]), "output.txt");
        assert!(output.contains(library), "{output}");
    }
}

/// One interface with an IPv4 and an IPv6 address, both from the ranges for documentation.
const DUAL_STACK: &str = "ip link set lo up && ip link add eth0 type veth peer name peer0 &&
    ip address add 192.0.2.1/24 dev eth0 && ip address add 2001:db8::1/64 dev eth0 nodad &&
    ip link set peer0 up && ip link set eth0 up && exec \"$@\"";

#[apply(slow_test!)]
fn tcp_on_a_host_with_ipv4_and_ipv6_fails_where_a_pinned_loopback_passes() {
    let lab = lab_with(&[("faulty", "openmpi5"), ("sound", "releases/openmpi-5.0.5")]);
    lab.write("pinned.yaml", "matrix: {program: startup, transport: tcp}");
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", DUAL_STACK, "sh"]);
    command.args([env!("CARGO_BIN_EXE_harness"), "run", "pinned.yaml"]);
    command.arg(checkout("scenarios/packaging.yaml"));
    command.args(["--only", "program=defaults", "--only", "program=startup"]);
    let run = lab.finished(&command.current_dir(&lab.folder).output().unwrap());
    assert_case(run.case(&[("mpi", "faulty"), ("program", "startup")]), "passed", &[]);
    assert_case(run.case(&[("mpi", "faulty"), ("test", "tcp")]), "failed", &["MPI_Init"]);
    for case in run.cases_with(&[("mpi", "sound")]) {
        assert_case(case, "passed", &[]);
    }
}

#[apply(slow_test!)]
fn the_standard_scenario_finds_a_saturating_sum_and_a_spawn_that_fails() {
    let lab = lab_with(&[("faulty", "openmpi"), ("sound", "releases/openmpi-4.0.4")]);
    let run = run_shipped(&lab, "standard", &["program=collectives", "ranks=2"]);
    let has_it = |mpi| run.case(&[("mpi", mpi)])["failed_checks"].to_string().contains("sum-");
    assert!(has_it("faulty") && !has_it("sound"), "{}", run.printed);

    let lab = lab_with(&[("faulty", "mpich"), ("sound", "releases/mpich-4.3")]);
    let run = run_shipped(&lab, "standard", &["program=spawn", "test=single", "test=multiple"]);
    assert_case(run.case(&[("mpi", "faulty"), ("test", "single")]), "failed", &["spawn"]);
    for case in run.cases_with(&[("mpi", "sound")]) {
        assert_case(case, "passed", &[]);
    }
}
