//! A cached build is used only while all that it read is unchanged, and goes when it is old.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::candidate::{built_by, copy_open_mpi};
use crate::lab::{Lab, Run, assert_case, succeed};
use crate::toy_mpi::{CRASH, Toy, barrier};

fn offers_to_rebuild(run: &Run) -> bool {
    run.case(&[])["notes"].to_string().contains("--rebuild")
}

#[apply(test!)]
fn a_program_is_built_again_when_a_header_changes_or_on_request() {
    let lab = Lab::empty();
    let (prefix, _) = copy_open_mpi(&lab);
    let (log, header) = (lab.folder.join("builds"), lab.write("include/extra.h", ""));
    let folder = header.parent().unwrap();
    let scenario = built_by(&format!("echo >>{log}; $MPICC -I{folder} -include extra.h barrier.c"));
    let run = |flags: &[&str]| {
        let run = lab.run_with(&[&["test.yaml"], flags].concat());
        assert_case(run.case(&[]), "passed", &[]);
        (fs::read(&log).unwrap().len(), offers_to_rebuild(&run))
    };
    lab.write("test.yaml", scenario.to_string());
    assert_eq!([run(&[]), run(&[]), run(&["--rebuild"])], [(1, false), (1, true), (2, false)]);

    for changed in [header.clone(), prefix.join("include/mpi.h")] {
        fs::write(&header, "").unwrap();
        fs::write(changed, "#error injected\n").unwrap();
        assert_case(lab.run(&scenario).case(&[]), "failed", &["injected"]);
    }
}

#[apply(test!)]
fn a_program_is_built_again_when_a_new_header_hides_the_old_or_an_archive_changes() {
    let lab = Lab::local(&["mpich"]);
    let archive = |value: u32| {
        lab.write("value.c", format!("int value = {value};"));
        let code = "cc -c value.c && ar rc libvalue.a value.o";
        succeed(Command::new("sh").args(["-c", code]).current_dir(&lab.folder));
    };
    archive(1);
    lab.write("later/word.h", "#define WORD \"old\"");
    lab.write("earlier/other.h", "");
    let code = "#include <stdio.h>\n#include <word.h>\nextern int value;\n\
                int main(void) { printf(\"%s %d\\n\", WORD, value); return 0; }";
    let top = &lab.folder;
    let flags = format!("-MMD -isystem {top}/earlier -isystem {top}/later -L{top} -l:libvalue.a");
    let program = json!({"source": lab.write("p.c", code), "cflags": Vec::from_iter(flags.split(' ')), "expect": null});
    let scenario = json!({"programs": {"p": program}, "matrix": {"program": "p", "ranks": 1}});
    let prints = |words| {
        let run = lab.run(&scenario);
        assert!(run.file(run.case(&[]), "output.txt").contains(words), "{words}");
    };
    prints("old 1");
    archive(2);
    prints("old 2");
    lab.write("earlier/word.h", "#define WORD \"new\"");
    prints("new 2");
}

#[apply(test!)]
fn an_mpi_is_built_again_when_its_patch_changes_or_on_request() {
    let lab = Lab::empty();
    let toy = Toy::new(lab.folder.join("toy"));
    let write_patch = |name: &str, fault: &str| {
        toy.commit(name, fault);
        lab.write("fix.patch", toy.git(&["diff", "start", name]) + "\n")
    };
    let patch = write_patch("harmless", "(void)0");
    let script = lab.write("apply", format!("git apply {patch}"));
    let install = |first_step: String| {
        let steps =
            [&first_step, r#"./autogen.sh && ./configure --prefix="$PREFIX" && make install"#];
        json!({"build": {"git": toy.folder, "revision": "start", "steps": steps}, "env": {"FIX": patch}})
    };
    let mpi = json!({"named": install("git apply \"$FIX\"".into()), "hidden": install(format!("sh {script}"))});
    lab.inventory(json!({"box": lab.local_host("box", mpi)}));
    lab.write("test.yaml", barrier().to_string());
    let only = |mpi: &str, flags: &[&str]| {
        lab.run_with(&[&["test.yaml", "--only", &format!("mpi={mpi}")], flags].concat())
    };
    assert_eq!(lab.run_with(&["test.yaml"]).status, 0);

    write_patch("crash", CRASH);
    assert_case(only("named", &[]).case(&[]), "crashed", &[]);
    let stale = only("hidden", &[]);
    assert!(
        offers_to_rebuild(&stale) && stale.printed.contains("cannot know every file"),
        "{}",
        stale.printed
    );
    assert_case(only("hidden", &["--rebuild"]).case(&[]), "crashed", &[]);
    let later = only("hidden", &[]);
    assert_case(later.case(&[]), "crashed", &[]);
    assert!(later.printed.contains("Using the cached build"), "{}", later.printed);
}

#[apply(test!)]
fn entries_that_no_run_has_used_for_a_month_are_removed() {
    let lab = Lab::empty();
    let toy = Toy::new(lab.folder.join("toy"));
    let run_with_option = |option: &str| -> Value {
        let mut entry = toy.install();
        entry["build"]["configure"] = json!([option]);
        lab.inventory(json!({"box": lab.local_host("box", json!({"toy": entry}))}));
        let run = lab.run(barrier());
        assert_case(run.case(&[]), "passed", &[]);
        run.json["hosts"][0]["installs"][0]["built"].clone()
    };
    let in_cache = |code: &str| {
        let code = format!("cd {}/*/cache && {code}", lab.workdir("box"));
        succeed(Command::new("sh").args(["-ec", &code]))
    };
    let age = || in_cache(r#"for it in *; do touch -h -r "$it" -d '-20 days' "$it"; done"#);
    run_with_option("--old");
    let kept = run_with_option("--kept");
    age();
    run_with_option("--kept");
    age();
    in_cache("mkdir attempt-old attempt-new && touch -d '-8 days' attempt-old");
    let last = run_with_option("--kept");
    assert_eq!((&last["state"], &last["prefix"]), (&json!("cached"), &kept["prefix"]));
    // One MPI is left, with its program and its shim.
    let count = |pattern: &str| in_cache(&format!("ls -d {pattern}")).lines().count();
    assert_eq!(["mpi-*", "git-*", "build-*", &"?".repeat(20)].map(count), [1, 1, 2, 2]);
    assert_eq!(in_cache("ls -d attempt-*").trim(), "attempt-new");
}
