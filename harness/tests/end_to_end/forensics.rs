//! Crashes and hangs, explained: what is said of them, what is kept, and what is said to be missing.

mod benchmarks;
mod budgets;
mod hangs;
mod hosts;

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde_json::{Value, json};

use self::hosts::{MemoryCgroup, path_without};
use crate::lab::{
    DEBIANS, Lab, assert_case, checkout, installs, line_of, misbehaving, printed, succeed,
};

const MISBEHAVE: &str = "harness/tests/programs/misbehave.c";
const WIRE: &str = "harness/tests/programs/wire.c";

/// A scenario that runs `tests/programs/casualty.c` in each of `modes`.
pub fn casualty(modes: &[&str], argument: impl AsRef<str>) -> Value {
    let source = checkout("harness/tests/programs/casualty.c");
    let args = ["{{ mode }}", argument.as_ref()];
    json!({
        "programs": {"casualty": {"source": source, "args": args, "expect": null}},
        "matrix": {"program": "casualty"},
        "vars": {"mode": modes},
    })
}

/// `wire.c` as a stripped library, and its debug file beside it.
fn stripped_library(lab: &Lab) -> (Utf8PathBuf, Utf8PathBuf) {
    let source = checkout(WIRE);
    let arguments = ["-shared", "-fPIC", "-Wl,--build-id", source.as_str()];
    let library = lab.compile("mpich", "lib/libwire.so", &arguments);
    let split = r#"objcopy --only-keep-debug "$0" "$0.debug" && objcopy -S --add-gnu-debuglink="$0.debug" "$0""#;
    succeed(Command::new("sh").args(["-c", split, library.as_str()]));
    (library.clone(), format!("{library}.debug").into())
}

fn failures(case: &Value) -> &[Value] {
    case["failures"].as_array().unwrap()
}

#[track_caller]
fn assert_mentions(value: &Value, words: &str) {
    assert!(value.to_string().contains(words), "expected {words:?} in {value:#}");
}

fn files_under(folder: &Utf8Path) -> Vec<String> {
    let found = succeed(Command::new("find").args([folder.as_str(), "-type", "f"]));
    found.lines().map(String::from).collect()
}

#[apply(test!)]
fn record_banner_core_and_kernel_line_become_one_account() {
    let run = Lab::over_ssh(&["openmpi", "mvapich"]).run(misbehaving(&["segv"]));
    for case in run.cases() {
        let [failure] = failures(case) else { panic!("{case:#}") };
        assert_eq!([&failure["code"], &failure["address"]], ["SEGV_MAPERR", "0x10"]);
        assert_eq!(failure["frames"][0]["function"], "send_header", "no handler's frames");
        assert_mentions(&failure["source_line"], "header[4] = 1;");
        assert_mentions(&failure["hint"], "null pointer plus an offset of 16");
        let instruction = failure["instruction"].as_str().unwrap();
        assert!(!cfg!(target_arch = "x86_64") || instruction.starts_with("movl"), "{instruction}");
        assert!(run.printed.contains(instruction) && run.printed.contains("| header[4] = 1;"));

        // The kernel's log may be closed to us, is rate-limited, and skips a process with a handler.
        let log = Command::new("dmesg").output().map(|log| printed(&log)).unwrap_or_default();
        let words = format!("[{}]: segfault at 10 ", failure["pid"]);
        if log.lines().rev().take(40).any(|line| line.contains(&words)) {
            assert_mentions(&failure["kernel_line"], &words);
            assert!(run.file(case, "kernel.txt").contains(&words));
        }
    }
    assert!(run.file(run.case(&[("mpi", "openmpi")]), "output.txt").contains("received signal"));
}

/// `dmesg` is a stand-in, which gives the rank's fault among those of other programs.
#[apply(test!)]
fn the_kernels_log_is_kept_without_other_programs_faults() {
    let lab = Lab::local(&["mpich"]);
    let fault = "segfault at 10 ip 0000000000401000 sp 00007ffe00000000 error 6";
    let pid = lab.folder.join("pid");
    let dmesg = format!(
        "#!/bin/sh\necho '[1.0] booted'\n[ -s {pid} ] || exit 0\n\
         printf '[2.0] %s\\n' 'other[1]: {fault}' 'Code: 01' 'eth0: link down' \"sh[$(cat {pid})]: {fault}\" 'Code: 02'\n"
    );
    succeed(Command::new("chmod").arg("+x").arg(lab.write("bin/dmesg", dmesg)));
    let command = json!(["sh", "-c", format!("echo $$ >{pid}; kill -SEGV $$")]);
    let programs = json!({"app": {"command": command, "expect": null}});
    let scenario = json!({"programs": programs, "matrix": {"program": "app", "ranks": 1}});
    lab.write("test.yaml", scenario.to_string());
    let path = format!("{}/bin:{}", lab.folder, std::env::var("PATH").unwrap());
    let run = lab.finished(&lab.harness(&["run", "test.yaml"]).env("PATH", path).output().unwrap());
    let case = run.case(&[]);
    let own = format!("[2.0] sh[{}]: {fault}", case["failures"][0]["pid"]);
    let log = run.file(case, "kernel.txt");
    let lines: Vec<_> = log.lines().skip(1).collect();
    assert_eq!(lines, ["[2.0] eth0: link down", &own, "[2.0] Code: 02"]);
}

#[apply(test!)]
fn crashes_inside_the_mpi_are_blamed_on_it_and_told_apart() {
    let run = Lab::over_ssh(DEBIANS).run(casualty(&["pack", "size"], ""));
    for case in run.cases() {
        assert_case(case, "crashed", &["rank 1", "SIGSEGV"]);
        let failure = &failures(case)[0];
        let module = failure["culprit_module"].as_str().unwrap();
        assert!(module.starts_with("libmpi") || module.starts_with("libopen-pal"), "{failure:#}");
        assert_mentions(&failure["frames"], "casualty.c");
        assert!(failure["instruction"].is_string(), "{failure:#}");
    }
    for mpi in DEBIANS {
        let signature = |mode| &run.case(&[("mpi", mpi), ("mode", mode)])["signature"];
        assert_ne!(signature("pack"), signature("size"));
    }
}

#[apply(test!)]
fn bugs_in_a_stripped_library_differ_and_each_is_the_same_under_both_mpis() {
    let lab = Lab::over_ssh(DEBIANS);
    let (library, debug_file) = stripped_library(&lab);
    fs::remove_file(debug_file).unwrap();
    let run = lab.run(casualty(&["encode", "seal"], library));
    let signatures = ["encode", "seal"].map(|mode| {
        let cases = run.cases_with(&[("mode", mode)]);
        cases.iter().for_each(|case| assert_case(case, "crashed", &["in libwire.so+0x"]));
        cases.iter().map(|case| &case["signature"]).all_equal_value().unwrap()
    });
    assert_ne!(signatures[0], signatures[1]);
}

#[apply(test!)]
fn many_dead_ranks_are_one_finding() {
    let mut scenario = misbehaving(&["all-segv"]);
    scenario["matrix"]["ranks"] = json!(6);
    let run = Lab::over_ssh(&["openmpi"]).run(scenario);
    let case = run.case(&[]);
    // On a busy machine the launcher may kill a slow rank before it gets there.
    assert!(failures(case).len() > 1, "{case:#}");
    assert!(failures(case).iter().all(|failure| failure["signature"] == case["signature"]));
    assert_eq!(case["reason"].as_str().unwrap().matches("died of").count(), 1, "{case:#}");
    assert_eq!(run.printed.matches("| header[4] = 1;").count(), 1, "{}", run.printed);
}

#[apply(test!)]
fn a_kill_for_memory_is_named_as_such() {
    let cgroup = MemoryCgroup::new(32 << 20);
    let lab = Lab::over_ssh(DEBIANS);
    let run = lab.run(casualty(&["memory"], cgroup.members()));
    for case in run.cases() {
        assert_case(case, "failed", &["rank 1 ran out of memory"]);
        let [failure] = failures(case) else { panic!("{case:#}") };
        assert_eq!(failure["kind"], "oom");
    }
}

#[apply(test!)]
fn debuginfod_gives_lines_and_its_cache_stays_in_the_work_directory() {
    let lab = Lab::empty();
    let (library, debug_file) = stripped_library(&lab);
    let notes = succeed(Command::new("readelf").args(["-n", library.as_str()]));
    let id = notes.split_once("Build ID: ").unwrap().1.lines().next().unwrap();
    // The client speaks file: URLs too, so no server is needed.
    lab.write(&format!("served/buildid/{id}/debuginfo"), fs::read(&debug_file).unwrap());
    fs::remove_file(debug_file).unwrap();
    let mut host = lab.ssh_host("box", installs(&["mpich"]));
    host["setup"] = json!(format!("export DEBUGINFOD_URLS=file://{}/served", lab.folder));
    lab.inventory(json!({"box": host}));

    let run = lab.run(casualty(&["encode"], library));
    let place = format!("store_length at wire.c:{}", line_of(WIRE, "the first bug"));
    assert_case(run.case(&[]), "crashed", &[&place]);
    assert!(files_under(&lab.workdir("box")).iter().any(|path| path.contains(id)));
    assert_eq!(files_under(&lab.folder.join("ssh-box/home")), [""; 0]);
}

#[apply(test!)]
fn debug_files_give_lines_on_any_host_and_in_gdb_after_the_host_is_gone() {
    let lab = Lab::empty();
    let (library, _) = stripped_library(&lab);
    let mut bare = lab.ssh_host("bare", installs(&["mpich"]));
    bare["setup"] = path_without(&lab, &["eu-stack", "gdb", "gdb-multiarch"]);
    lab.inventory(json!({"box": lab.ssh_host("box", installs(&["mpich"])), "bare": bare}));
    let run = lab.run(casualty(&["encode"], &library));

    for gone in [&lab.workdir("box"), &lab.workdir("bare"), library.parent().unwrap()] {
        fs::remove_dir_all(gone).unwrap();
    }
    fs::rename(&run.folder, lab.folder.join("moved away")).unwrap();
    let debug = |arguments: &[&str]| {
        let arguments = [&["debug", "moved away"], arguments, &["--", "-batch", "-ex", "bt"]];
        let output = lab.harness(&arguments.concat()).output().unwrap();
        (output.status.code().unwrap(), printed(&output))
    };
    let line = format!("wire.c:{}", line_of(WIRE, "the first bug"));
    assert_eq!(run.cases().len(), 2);
    for case in run.cases() {
        assert_case(case, "crashed", &[&format!("store_length at {line}")]);
        let id = case["id"].as_str().unwrap();
        let (status, said) = debug(&["--case", id]);
        let frames = ["store_length", &line, "call_library", "casualty.c:"];
        assert!(status == 0 && frames.iter().all(|text| said.contains(text)), "{said}");

        let (status, said) = debug(&["--case", id, "--rank", "0"]);
        assert!(status == 2 && said.contains("no core of rank 0, only rank-1.core.gz"), "{said}");
        let (status, said) = debug(&[]);
        assert!(status == 2 && said.contains("--case") && said.contains(id), "{said}");
    }
}
