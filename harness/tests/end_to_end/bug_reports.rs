//! `harness bug-report`: what it tells, and what it must never give away.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::Command;

use serde_json::json;

use crate::lab::{Lab, checkout, install, installs, misbehaving, printed, succeed};
use crate::packager::install_build;

struct Report {
    markdown: String,
    /// By name.
    files: BTreeMap<String, String>,
    warnings: String,
}

fn report(lab: &Lab, command: &mut Command) -> Report {
    let output = command.args(["--out", "report"]).output().unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    let archive = std::fs::File::open(lab.folder.join("report/bug-report.tar.gz")).unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive));
    let files = archive.entries().unwrap().map(Result::unwrap).map(|mut entry| {
        assert!(entry.header().entry_type().is_file());
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        (entry.path().unwrap().display().to_string(), String::from_utf8_lossy(&content).into())
    });
    Report {
        files: files.collect(),
        markdown: std::fs::read_to_string(lab.folder.join("report/bug-report.md")).unwrap(),
        warnings: String::from_utf8_lossy(&output.stderr).into(),
    }
}

impl Report {
    #[track_caller]
    fn assert_says(&self, phrases: &[&str]) {
        for phrase in phrases {
            assert!(self.markdown.contains(phrase), "no {phrase} in\n{}", self.markdown);
        }
    }

    #[track_caller]
    fn assert_nowhere(&self, phrases: &[&str]) {
        assert_eq!(self.files["bug-report/bug-report.md"], self.markdown);
        for ((name, text), phrase) in itertools::iproduct!(&self.files, phrases) {
            assert!(
                !name.contains(phrase) && !text.contains(phrase),
                "{phrase} is in {name}:\n{text}"
            );
        }
    }

    fn file(&self, ending: &str) -> Option<&String> {
        self.files.iter().find(|(name, _)| name.ends_with(ending)).map(|(_, text)| text)
    }
}

/// The upstream version of a Debian package.
fn packaged_version(package: &str) -> String {
    let format = ["--show", "--showformat", "${source:Upstream-Version}", package];
    succeed(Command::new("dpkg-query").args(format))
}

/// The text of `reproduce.sh`, from the last report's archive, which is unpacked.
fn unpacked_script(lab: &Lab) -> String {
    succeed(Command::new("tar").args(["-xf", "report/bug-report.tar.gz"]).current_dir(&lab.folder));
    std::fs::read_to_string(lab.folder.join("bug-report/reproducer/reproduce.sh")).unwrap()
}

/// The exit status of `script`, in the place of the unpacked one.
fn by_hand(lab: &Lab, script: &str) -> i32 {
    let path = lab.write("bug-report/reproducer/reproduce.sh", script);
    let output =
        Command::new("sh").args(["-c", "ulimit -c 0; \"$0\"", path.as_str()]).output().unwrap();
    eprintln!("{}", printed(&output).lines().last().unwrap_or_default());
    output.status.code().unwrap()
}

fn report_on(lab: &Lab, case: &serde_json::Value) -> Report {
    let id = case["id"].as_str().unwrap();
    report(lab, &mut lab.harness(&["bug-report", "results/latest", "--case", id]))
}

#[apply(slow_test!)]
fn the_base_is_named_and_one_line_of_the_script_chooses_the_mpi() {
    let lab = Lab::empty();
    let [old, new] = [("mpi", &[][..]), ("mpi-new", &["-DINJECT_CRASH"])]
        .map(|(prefix, defines)| install_build(&lab, prefix, defines));
    let mpi = json!({"old": {"prefix": old}, "new": {"prefix": new, "setup": "prefix=/other", "env": {"TOP": new.join("etc")}}});
    lab.inventory(json!({"box": lab.local_host("box", mpi)}));
    let mut scenario = misbehaving(&["exit-139"]);
    scenario["matrix"] = json!({"program": ["ring", "thresholds"], "mpi": ["old", "new"]});
    scenario["compare"] = json!({"base": "old", "candidate": "new"});
    let run = lab.run(&scenario);
    let on = |program, mpi| report_on(&lab, run.case(&[("program", program), ("mpi", mpi)]));
    on("ring", "old").assert_says(&["the base install's own"]);
    on("ring", "new")
        .assert_says(&["The base fails too, in the same way: old (MPICH 4.0.2) failed 1 of 1"]);
    on("thresholds", "new").assert_says(&["The base passes: old (MPICH 4.0.2) failed 0 of 1"]);

    let script = unpacked_script(&lab);
    assert_eq!(script.matches(new.as_str()).count(), 1, "{script}");
    let with = |prefix: &str| by_hand(&lab, &script.replace(new.as_str(), prefix));
    assert_eq!([new.as_str(), old.as_str(), "/nowhere"].map(with), [1, 0, 125], "{script}");

    scenario["programs"]["ring"]["args"] = json!(["abort", "{{ mode }}"]);
    scenario["matrix"] = json!({"program": "ring", "mpi": "new", "ranks": [1, 2]});
    scenario.as_object_mut().unwrap().remove("compare");
    lab.write("test.yaml", scenario.to_string());
    let later = lab.run_with(&["test.yaml", "--baseline", run.folder.as_str()]);
    let on = |ranks| report_on(&lab, later.case(&[("ranks", ranks)]));
    on("2").assert_says(&["The base fails in another way (v1-exit-139", "in the baseline run of"]);
    on("1").assert_says(&["The base did not run this case"]);
}

#[apply(slow_test!)]
fn a_program_that_another_install_built_is_reproduced_with_both_prefixes() {
    let lab = Lab::empty();
    let (old, new) = (install("releases/openmpi-4.1.1"), install("openmpi5"));
    lab.inventory(json!({"box": lab.local_host("box", json!({"old": old, "new": new}))}));
    let mut scenario = misbehaving(&["segv"]);
    scenario["matrix"] = json!({"program": "ring", "mpi": "new", "built_with": "old"});
    report_on(&lab, lab.run(scenario).case(&[]));
    let script = unpacked_script(&lab);
    assert_eq!(by_hand(&lab, &script), 1, "{script}");
    let [old, new] = [&old, &new].map(|install| install["prefix"].as_str().unwrap());
    assert_eq!([old, new].map(|prefix| script.matches(prefix).count()), [1, 1], "{script}");
    let program = lab.folder.join("bug-report/reproducer/work/misbehave");
    assert!(
        succeed(Command::new("readelf").arg("-d").arg(program)).contains(&format!("{new}/lib"))
    );
}

#[apply(slow_test!)]
fn the_script_tells_its_own_failure_from_every_other() {
    for (mpi, modes) in [
        ("mpich", ["segv", "assert", "mpi-error", "mute", "hang"]),
        ("openmpi5", ["segv", "abort", "exit-139", "mpi-abort", "leave-early"]),
    ] {
        let lab = Lab::local(&[mpi]);
        let mut scenario = misbehaving(&modes);
        scenario["programs"]["ring"]["args"] = json!(["{{ mode }}", "timeout"]);
        let run = lab.run(scenario);
        for own in modes {
            report_on(&lab, run.case(&[("mode", own)]));
            let script = unpacked_script(&lab);
            for mode in
                modes.into_iter().filter(|mode| *mode != "hang" || own == "hang").chain(["ok"])
            {
                let mut script = script.replace(&format!(" {own} timeout"), &format!(" {mode}"));
                if mode == "hang" {
                    script = regex::regex!("seconds=.*").replace(&script, "seconds=2").into();
                }
                let expected = if mode == own {
                    1
                } else if mode == "ok" {
                    0
                } else {
                    125
                };
                assert_eq!(
                    by_hand(&lab, &script),
                    expected,
                    "{mpi}, {own} against {mode}: {script}"
                );
            }
        }
    }
}

#[apply(slow_test!)]
fn the_script_knows_wrong_data_and_a_failed_build() {
    let lab = Lab::local(&["mpich"]);
    lab.write("broken.c", "int main(void) { return missing_name; }");
    let run = lab.run(json!({
        "programs": {"broken": {"source": "broken.c", "expect": null}},
        "matrix": {"program": ["broken", "thresholds"]},
        "sizes": {"max": 1024},
        "env": {"LD_PRELOAD": lab.faults("mpich"), "FAULT": "corrupt", "FAULT_SIZE": 512},
    }));
    report_on(&lab, run.case(&[("program", "thresholds")]));
    let script = unpacked_script(&lab);
    let with = |fault| by_hand(&lab, &script.replace("FAULT=corrupt", fault));
    assert_eq!(["FAULT=corrupt", "FAULT=segv"].map(with), [1, 125], "{script}");

    report_on(&lab, run.case(&[("program", "broken")]));
    let script = unpacked_script(&lab);
    assert_eq!(by_hand(&lab, &script), 1, "{script}");
    for (source, status) in [("int main(void) { return 0; }", 0), ("#error other", 125)] {
        lab.write("bug-report/reproducer/source/broken.c", source);
        assert_eq!(by_hand(&lab, &script), status, "{script}");
    }
}

/// The package managers say which versions are there.
#[apply(slow_test!)]
fn each_mpi_is_reported_with_the_libraries_that_it_loads() {
    let lab = Lab::local(&["openmpi", "openmpi5", "mvapich"]);
    let programs = json!({"app": {"command": ["false"], "expect": null}});
    let run = lab.run(json!({"programs": programs, "matrix": {"program": "app", "ranks": 1}}));
    let from_conda = |mpi, package: &str| {
        let records = format!("{}/conda-meta", install(mpi)["prefix"].as_str().unwrap());
        let names = std::fs::read_dir(records).unwrap().map(|it| it.unwrap().file_name());
        let mut names = names.map(|name| name.into_string().unwrap());
        let version =
            |name: String| Some(name.strip_prefix(package)?.split('-').next()?.to_owned());
        names.find_map(version).unwrap()
    };
    let gcc = succeed(Command::new("gcc").arg("-dumpversion"));
    for (mpi, label, version) in [
        ("openmpi", "Compiled by", format!("gcc {}.", gcc.trim())),
        ("openmpi", "PMIx", packaged_version("libpmix2")),
        ("openmpi", "UCX", packaged_version("libucx0")),
        ("openmpi", "libfabric", packaged_version("libfabric1")),
        ("openmpi5", "PMIx", from_conda("openmpi5", "libpmix-")),
        ("openmpi5", "UCX", from_conda("openmpi5", "ucx-")),
        ("openmpi5", "libfabric", from_conda("openmpi5", "libfabric1-")),
        ("mvapich", "PMIx", "no shared library".into()),
    ] {
        report_on(&lab, run.case(&[("mpi", mpi)]))
            .assert_says(&[&format!("**{label}:** {version}")]);
    }
}

#[apply(test!)]
fn a_crash_is_reported_without_its_host_and_reproduced_from_the_archive() {
    let lab = Lab::empty();
    lab.inventory(json!({"zeus": lab.ssh_host("zeus", installs(&["mpich"]))}));
    let run = lab.run(misbehaving(&["ok", "all-segv"]));
    std::fs::remove_dir_all(lab.folder.join("ssh-zeus")).unwrap();
    let case = run.case(&[("mode", "all-segv")]);

    let plain = report(&lab, &mut lab.harness(&["bug-report", "results/latest"]));
    plain.assert_says(&[
        "# MPICH 4.0.2, ",
        "crashed (SIGSEGV) in send_header",
        case["failures"][0]["source_line"].as_str().unwrap(),
        case["libraries"][0]["sha256"].as_str().unwrap(),
        run.json["hosts"][0]["kernel"].as_str().unwrap(),
        "--with-device=ch4:ucx",
        "| mode=ok | MPICH 4.0.2",
        "### zeus",
        "No base was compared",
        &format!("**UCX:** {}", packaged_version("libucx0")),
        &format!(
            "**Compiler:** {}",
            succeed(Command::new("gcc").arg("--version")).lines().next().unwrap()
        ),
    ]);
    assert!(
        plain.file("stacks.txt").unwrap().contains("send_header")
            && plain.file(".core.gz").is_none()
    );
    assert_eq!(by_hand(&lab, &unpacked_script(&lab)), 1);

    let anonymous =
        report(&lab, &mut lab.harness(&["bug-report", "results/latest", "--anonymise"]));
    let node = run.json["hosts"][0]["node"].as_str().unwrap();
    anonymous.assert_nowhere(&[
        "zeus",
        "ssh_config",
        &format!("\"{node}\""),
        case["id"].as_str().unwrap(),
    ]);
    anonymous.assert_says(&["### host1", "on host1", "send_header"]);

    let whole = report(&lab, &mut lab.harness(&["bug-report", "results/latest", "--cores"]));
    assert!(whole.file(".core.gz").is_some() && whole.file("/misbehave").is_some());
    assert!(whole.warnings.contains("cannot be scrubbed"));
}

#[apply(test!)]
fn no_secret_gets_out_and_hostile_text_stays_text() {
    let lab = Lab::empty();
    let mut host = lab.local_host("box", installs(&["mpich"]));
    host["setup"] = json!("export SITE_PASSWORD='canary 1'; : https://me:canary2@mirror.test/x");
    host["mpi"]["mpich"]["env"] = json!({"LICENSE_KEY": "canary3"});
    lab.inventory(json!({"box": host}));
    let code = "env; echo \"$SITE_PASSWORD\" $API_TOKEN $CI_SECRET; echo '```'; \
        echo '<img src=x> @all `a`' >&2; exit 7; :";
    lab.write("test.yaml", json!({
        "name": "<b>@all",
        "programs": {"app": {"command": code, "args": ["--password", "canary4"], "expect": null}},
        "matrix": {"program": "app", "ranks": 1},
        "vars": {"t": "canary5", "mark": "<i>@all"},
        "env": {"API_TOKEN": "{{ t }}", "UCX_TLS": "self", "MARK": "{{ mark }}"},
    }).to_string());
    let controller = [("CI_SECRET", "canary6"), ("PROJECT", "canary 7")];
    lab.finished(&lab.harness(&["run", "test.yaml"]).envs(controller).output().unwrap());

    // Written later, in another environment.
    let report = report(&lab, &mut lab.harness(&["bug-report", "results/latest"]));
    report.assert_nowhere(&["canary"]);
    assert!(report.file("output.txt").unwrap().contains("UCX_TLS=self"));
    let mut fence = None;
    for line in report.markdown.lines() {
        match fence {
            Some(open) if line == open => fence = None,
            Some(_) => {}
            None if line.starts_with("```") => {
                fence = Some(line.trim_end_matches(char::is_alphabetic))
            }
            None => {
                assert!(!line.contains("@all") && !line.replace("\\<", "").contains('<'), "{line}")
            }
        }
    }
    assert_eq!(fence, None);
    report.assert_says(&["<img src=x> @all", "\\<i\\>"]);
}

#[apply(test!)]
fn an_edited_run_leads_to_no_other_file_and_gives_its_device_reports() {
    let lab = Lab::empty();
    succeed(
        Command::new("cp")
            .arg("-R")
            .arg(checkout("harness/tests/data/runs/format-1"))
            .arg(lab.folder.join("run")),
    );
    let (outside, id) =
        (lab.write("outside.txt", "canary"), "stored-ring-mpich-sm-here-7ebd21d35b8b");
    for name in [&format!("cases/{id}/stacks.txt"), "inputs/scenario-1/misbehave.c"] {
        std::fs::remove_file(lab.folder.join("run").join(name)).unwrap();
        std::os::unix::fs::symlink(&outside, lab.folder.join("run").join(name)).unwrap();
    }
    let journal = std::fs::read_to_string(lab.folder.join("run/journal.jsonl")).unwrap();
    let paths =
        format!("\"{outside}\",\"cases/{id}/../../../outside.txt\",\"cases/{id}/output.txt\"");
    let journal = journal
        .replace(&format!("\"cases/{id}/output.txt\""), &paths)
        .replace("\"mx_info\":null", "\"mx_info\":\"MX Version: 1.2.1\"")
        .replace("\"ibv_devinfo\":null", "\"ibv_devinfo\":\"hca_id: mlx4_0\"");
    lab.write("run/journal.jsonl", journal);

    let report = report(&lab, &mut lab.harness(&["bug-report", "run", "--case", id, "--cores"]));
    report.assert_nowhere(&["canary"]);
    assert!(report.file("output.txt").is_some() && report.warnings.contains("stacks.txt"));
    report.assert_says(&["MX Version: 1.2.1", "hca_id: mlx4_0", "The command that was run"]);

    let several = lab.harness(&["bug-report", "run"]).output().unwrap();
    assert!(several.status.code() == Some(2) && printed(&several).contains(id));
}
