//! Benchmarks that each install builds from a source: Debian's NetPIPE, and stand-ins for OSU and IMB.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use camino::Utf8PathBuf;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::architectures::script;
use crate::cluster::in_cluster;
use crate::gate::Running;
use crate::lab::{
    ALL_FIVE, DEBIANS, Lab, Run, assert_case, checkout, install, installs, printed, succeed,
    wait_until,
};

/// NetPIPE's own tarball, under a name that does not say what it is.
fn netpipe() -> Utf8PathBuf {
    install("sources/netpipe")["source"].as_str().unwrap().into()
}

/// NetPIPE's clock counts microseconds. On i386, a trial shorter than that can come out with a negative time.
fn short(matrix: Value) -> Value {
    json!({"matrix": matrix, "sizes": {"max": 16}, "iterations": 200})
}

fn run_with_source(lab: &Lab, scenario: &Value, source: &str) -> Run {
    lab.write("test.yaml", scenario.to_string());
    lab.run_with(&["test.yaml", "--benchmarks", source])
}

fn use_inventory(lab: &Lab, mpi: Value, benchmarks: Value) {
    let hosts = json!({"here": lab.local_host("here", mpi)});
    lab.write(
        "inventory/hosts.yaml",
        json!({"hosts": hosts, "benchmarks": benchmarks}).to_string(),
    );
}

fn builds(run: &Run) -> usize {
    run.printed.matches("Building ").count()
}

#[track_caller]
fn assert_built_and_passed(case: &Value) {
    assert_case(case, "passed", &["output complete"]);
    assert!(case["command"].as_str().unwrap().contains("/cache/"), "{case:#}");
}

#[apply(test!)]
fn one_flag_builds_netpipe_once_for_each_install_that_needs_it() {
    let (lab, source) = (Lab::over_ssh(DEBIANS), netpipe());
    let plan =
        || succeed(&mut lab.harness(&["plan", "test.yaml", "--benchmarks", source.as_str()]));
    let unneeded = short(json!({"program": ["osu_bw", "latency"], "mpi": "mpich"}));
    let run = run_with_source(&lab, &unneeded, source.as_str());
    assert_case(run.case(&[("program", "osu_bw")]), "skipped", &["--benchmarks SOURCE"]);
    assert_eq!(builds(&run), 0, "{}", run.printed);

    lab.write("test.yaml", short(json!({"program": "netpipe"})).to_string());
    assert_eq!(plan().matches("a run first builds tarball").count(), 2);
    let flags = ["test.yaml", "--benchmarks", source.as_str()];
    let run = lab.run_with(&[&flags[..], &["--only", "mpi=mpich"]].concat());
    assert_eq!(builds(&run), 1, "{}", run.printed);
    let planned = plan();
    assert!(planned.contains(run.case(&[])["command"].as_str().unwrap()), "{planned}");
    assert!(planned.contains("a run first builds tarball with openmpi"), "{planned}");

    for (more, expected) in [(&[][..], 1), (&[], 0), (&["--rebuild"], 2)] {
        let run = lab.run_with(&[&flags, more].concat());
        assert_eq!((builds(&run), run.cases().len()), (expected, 2), "{}", run.printed);
        run.cases().iter().for_each(assert_built_and_passed);
    }
}

#[apply(slow_test!)]
fn netpipe_is_built_and_runs_under_every_mpi_and_architecture() {
    let foreign = ["mpich-i386", "openmpi-i386", "mpich-s390x", "openmpi-s390x"];
    let lab = Lab::over_ssh(&[ALL_FIVE, &foreign].concat());
    let run = run_with_source(&lab, &short(json!({"program": "netpipe"})), netpipe().as_str());
    assert_eq!((builds(&run), run.cases().len()), (9, 9), "{}", run.printed);
    run.cases().iter().for_each(assert_built_and_passed);
    assert_eq!(run.cases_with(&[("arch", "s390x")]).len(), 2);
    assert_eq!(run.cases_with(&[("bits", "32")]).len(), 2);
}

#[apply(slow_test!)]
fn each_word_size_has_its_own_build_and_steps_that_ignore_it_fail() {
    let lab = Lab::empty();
    let of_i386 = install("mpich-i386")["mpicc"].clone();
    let code = format!(
        "#!/bin/sh\ncase \" $* \" in *' -m32 '*) exec {of_i386} \"$@\" ;; esac\nexec mpicc.mpich \"$@\"\n"
    );
    let mpicc = lab.write("both/mpicc", code);
    fs::set_permissions(&mpicc, PermissionsExt::from_mode(0o755)).unwrap();
    let mpi = json!({"both": {"mpiexec": "mpiexec.mpich", "mpicc": mpicc}});
    let scenario = short(json!({"program": "netpipe", "bits": [32, 64]}));

    use_inventory(&lab, mpi.clone(), json!({"source": netpipe()}));
    let run = lab.run(&scenario);
    assert_eq!((builds(&run), run.cases().len()), (2, 2), "{}", run.printed);
    run.cases().iter().for_each(assert_built_and_passed);

    use_inventory(
        &lab,
        mpi,
        json!({"source": netpipe(), "build": "cc src/netpipe.c src/tcp.c -DTCP -o NPmpi"}),
    );
    let run = lab.run(&scenario);
    assert_case(run.case(&[("bits", "32")]), "failed", &["x86_64", "$CFLAGS"]);
}

#[apply(test!)]
fn a_benchmark_that_one_release_builds_runs_with_another() {
    let lab = Lab::local(&["openmpi", "openmpi5"]);
    let matrix = json!({"program": "netpipe", "mpi": "openmpi5", "built_with": "openmpi"});
    let run = run_with_source(&lab, &short(matrix), netpipe().as_str());
    assert_built_and_passed(run.case(&[]));
    assert!(builds(&run) == 1 && run.printed.contains("with openmpi on"), "{}", run.printed);
}

#[apply(slow_test!)]
fn a_build_on_the_first_node_is_copied_to_the_others() {
    let source = netpipe();
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(&["n1", "n2"], &["openmpi"]);
        inventory["benchmarks"] = json!([{"source": source}]);
        inventory["hosts"]["n2"]["workdir"] = json!("/tmp/elsewhere");
        cluster.use_inventory(&inventory);
        let matrix = json!({"program": "netpipe", "nodes": 2, "transport": "tcp"});
        let run = cluster.lab.run(short(matrix));
        assert_built_and_passed(run.case(&[]));
        assert_eq!(builds(&run), 1, "{}", run.printed);
    });
}

#[apply(test!)]
fn a_build_that_fails_or_makes_no_benchmark_fails_its_cases_with_the_log() {
    let lab = Lab::empty();
    let broken = "echo 'checking for x... not found'; echo 'int x = y;' >x.c; $CC -c x.c";
    for (steps, words) in [(broken, "undeclared"), ("make tcp", "made no benchmark")] {
        let mut mpi = installs(&["mpich"]);
        mpi["mpich"]["benchmarks"] = json!([{"source": netpipe(), "build": steps}]);
        lab.inventory(json!({"here": lab.local_host("here", mpi)}));
        let run = lab.run(short(json!({"program": "netpipe", "transport": ["sm", "tcp"]})));
        assert_eq!((run.status, builds(&run), run.cases().len()), (1, 1, 2), "{}", run.printed);
        for case in run.cases() {
            assert_case(case, "failed", &["would not build", words]);
            assert!(run.file(case, "build.log").contains(steps) && case["command"].is_null());
        }
    }
}

/// Folders that are laid out and built as OSU and IMB are. The second one's program crashes.
fn write_stand_ins(lab: &Lab) {
    let program = |name| fs::read(checkout("harness/tests/programs").join(name)).unwrap();
    lab.write("osu/c/mpi/pt2pt/standard/osu_latency.c", program("stand_in.c"));
    let configure = r#"#!/bin/sh -e
echo 'int main(void) { return 0; }' >conftest.c && $CC conftest.c -o conftest
./conftest || [ -n "$host_alias" ]
cd c/mpi/pt2pt/standard
printf 'all:\n\tcd %s && %s -c osu_latency.c && %s osu_latency.o -o osu_latency\n' "$PWD" "$CC" "$CXX" >"$OLDPWD/Makefile"
"#;
    let configure = lab.write("osu/configure", configure);
    fs::set_permissions(configure, PermissionsExt::from_mode(0o755)).unwrap();
    lab.write("imb/src_c/IMB_init.c", "");
    lab.write("imb/imb.cpp", program("crash.cpp"));
    lab.write("imb/Makefile", "CXX = mpiicpc\nall:\n\t$(CXX) $(CXXFLAGS) imb.cpp -o IMB-MPI1\n");
}

#[apply(test!)]
fn the_layouts_of_osu_and_imb_need_no_steps_and_each_serves_its_own_benchmarks() {
    let lab = Lab::empty();
    write_stand_ins(&lab);
    let mut mpi = installs(&["openmpi", "mpich-s390x"]);
    // No C++ wrapper is beside this one.
    let only_c = format!("exec {} \"$@\"", mpi["mpich-s390x"]["mpicc"]);
    mpi["mpich-s390x"]["mpicc"] = json!(script(&lab, "only-c/mpicc", &only_c));
    let mut host = lab.local_host("here", mpi);
    host["benchmarks"] = json!([{"source": "../imb"}, {"source": "../osu"}]);
    lab.inventory(json!({"here": host}));
    let run = lab.run(json!({
        "matrix": {"program": ["osu_latency", "osu_bw", "IMB-MPI1"]},
        "env": {"STAND_IN": lab.write("cues", "2")},
    }));
    run.cases_with(&[("program", "osu_latency")]).into_iter().for_each(assert_built_and_passed);
    for case in run.cases_with(&[("program", "osu_bw")]) {
        assert_case(case, "skipped", &["osu made no osu_bw"]);
    }
    let imb = |mpi| run.case(&[("program", "IMB-MPI1"), ("mpi", mpi)]);
    assert_case(imb("openmpi"), "crashed", &["imb.cpp"]);
    assert_case(imb("mpich-s390x"), "failed", &["mpich-s390x has no mpicxx"]);
    assert!(succeed(&mut lab.harness(&["doctor"])).contains(lab.folder.join("osu").as_str()));
}

#[apply(test!)]
fn a_resumed_run_builds_from_its_own_copy_of_the_source() {
    let lab = Lab::local(&["mpich"]);
    write_stand_ins(&lab);
    let cues = lab.write("cues", "wait 2");
    let scenario = json!({"matrix": {"program": "osu_latency"}, "env": {"STAND_IN": cues}});
    let running = Running::scenario(&lab, &scenario, &["--benchmarks", "osu"]);
    let log = lab.folder.join("cues.log");
    wait_until("the job waits", || fs::read(&log).is_ok_and(|log| !log.is_empty()));
    running.signal(Signal::TERM);
    assert_eq!(running.wait().status.code(), Some(143));

    fs::remove_dir_all(lab.folder.join("osu")).unwrap();
    fs::remove_dir_all(lab.workdir("here")).unwrap();
    let run = lab.run_with(&["--resume", "results/latest"]);
    assert!(builds(&run) == 1 && run.case(&[])["command"].is_string(), "{}", run.printed);
    assert_eq!(fs::read(log).unwrap().len(), 2, "{}", run.printed);
}

#[apply(slow_test!)]
fn the_flag_reaches_failed_narrow_and_bisect() {
    let lab = Lab::empty();
    let (mut mpi, faults) = (json!({"old": install("mvapich")}), lab.faults("mvapich"));
    mpi["new"] = install("mvapich");
    mpi["new"]["env"]["FAULT"] = json!("segv");
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
    let mut scenario = short(json!({"program": "netpipe"}));
    scenario["env"] = json!({"LD_PRELOAD": faults, "FAULT_SIZE": 8});
    succeed(Command::new("cp").arg(netpipe()).arg(lab.folder.join("np.tgz")));
    let run = run_with_source(&lab, &scenario, "np.tgz");
    assert_case(run.case(&[("mpi", "new")]), "crashed", &["injected_segv"]);
    assert!(run.printed.contains("--benchmarks np.tgz"), "{}", run.printed);

    let answer = |arguments: &[&str]| {
        let output = lab.harness(arguments).output().unwrap();
        assert!(output.status.success(), "{}", printed(&output));
        printed(&output)
    };
    let bisection = answer(&["bisect", "test.yaml", "--mpi", "old,new", "--benchmarks", "np.tgz"]);
    assert!(bisection.contains("first bad build is new"), "{bisection}");

    fs::remove_file(lab.folder.join("np.tgz")).unwrap();
    let again = lab.run_with(&["--failed", "results/latest"]);
    assert_case(again.case(&[]), "crashed", &["injected_segv"]);
    let narrowing = answer(&["narrow", "results/latest", "--json"]);
    let is_found = narrowing.contains(r#""first_bad_size": 8"#);
    assert!(is_found && narrowing.contains("inputs/benchmarks-1/np.tgz"), "{narrowing}");
}

#[apply(test!)]
fn a_source_that_cannot_be_read_is_refused_before_anything_runs() {
    let lab = Lab::local(&["mpich"]);
    lab.write("test.yaml", "matrix: {program: netpipe}");
    for (source, words) in [("gone.tgz", "cannot open"), ("test.yaml", "neither a folder nor")] {
        let output = lab.harness(&["run", "test.yaml", "--benchmarks", source]).output().unwrap();
        assert!(output.status.code() == Some(2) && printed(&output).contains(words), "{output:?}");
    }
}
