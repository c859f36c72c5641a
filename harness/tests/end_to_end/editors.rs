//! What editors, shells and terminals are given: schemas, completions, man pages and colour.

use std::fs;
use std::process::Command;

use regex::regex;

use crate::files::{KINDS, mistake, validator, validator_of};
use crate::lab::{Lab, checkout, misbehaving, printed, succeed};
use crate::packager::with_harness;

#[apply(test!)]
fn a_file_with_every_key_is_read_and_follows_its_schema() {
    let lab = Lab::empty();
    for kind in KINDS {
        let path = checkout(&format!("harness/tests/data/every-key/{kind}.yaml"));
        succeed(validator_of(kind).arg(&path));
        assert_eq!(mistake(&lab, kind, &path), None);
    }
}

#[apply(test!)]
fn every_shipped_file_names_its_schema_and_follows_it() {
    let lab = Lab::empty();
    succeed(&mut lab.harness(&["init"]));
    for (folder, kind) in [("scenarios", "scenario"), ("inventory", "inventory")] {
        let tops = [checkout(folder), lab.folder.join(folder)];
        let files = tops.iter().flat_map(walkdir::WalkDir::new).map(|it| it.unwrap().into_path());
        let files: Vec<_> =
            files.filter(|path| path.extension() == Some("yaml".as_ref())).collect();
        for file in &files {
            let text = fs::read_to_string(file).unwrap();
            let named = regex!(r"^# yaml-language-server: \$schema=(.*)").captures(&text).unwrap();
            let schema = file.with_file_name(&named[1]);
            assert!(schema.ends_with(format!("{kind}.json")) && schema.is_file(), "{file:?}");
        }
        succeed(validator_of(kind).args(files));
    }
    succeed(validator_of("policy").arg(lab.folder.join("policy.yaml")));
    let misspelt = lab.write("misspelt.yaml", "matrix: {program: latency, transprot: sm}");
    assert!(
        printed(&validator_of("scenario").arg(misspelt).output().unwrap()).contains("transprot")
    );
}

#[apply(test!)]
fn run_json_names_its_schema_and_follows_it() {
    let lab = Lab::over_ssh(&["mpich"]);
    let run = lab.run(misbehaving(&["ok", "segv"]));
    let schema = run.folder.join(run.json["$schema"].as_str().unwrap());
    assert_eq!(fs::read_to_string(&schema).unwrap(), succeed(&mut lab.harness(&["schema", "run"])));
    succeed(validator(&schema).arg(run.folder.join("run.json")));
    let wrong = lab.write("wrong.json", run.json.to_string().replace("\"crashed\"", "\"dead\""));
    assert!(printed(&validator(&schema).arg(wrong).output().unwrap()).contains("dead"));
}

#[apply(test!)]
fn bash_completes_commands_and_flags() {
    let lab = Lab::empty();
    let code = r#"eval "$(harness completions bash)"
        COMP_WORDS=(harness "$@") COMP_CWORD=$#
        _harness harness "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [(&["sig"][..], "signoff\n"), (&["run", "--unt"], "--until-failure\n")]
    {
        let mut bash = with_harness("bash", &lab.folder);
        assert_eq!(succeed(bash.args(["-c", code, "bash"]).args(typed)), offered);
    }
}

#[apply(test!)]
fn the_man_pages_have_the_flags_and_examples() {
    let lab = Lab::empty();
    succeed(&mut lab.harness(&["man", "man1"]));
    for (page, words) in
        [("harness", "harness-triage(1)"), ("harness-run", "--failed results/latest")]
    {
        let mut groff = Command::new("groff");
        groff.args(["-man", "-Tascii", "-P-cbou", "-rLL=200n"]);
        let shown = succeed(groff.arg(lab.folder.join(format!("man1/{page}.1"))));
        assert!(shown.contains(words), "{shown}");
    }
}

#[apply(test!)]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let lab = Lab::empty();
    let stored = checkout("harness/tests/data/runs/format-1");
    succeed(Command::new("cp").args(["-R", stored.as_str(), lab.folder.join("run").as_str()]));
    for command in ["harness report run", "harness --help", "harness plan missing.yaml"] {
        let is_coloured = |variables: &[(&str, &str)]| {
            let mut terminal = with_harness("script", &lab.folder);
            terminal.args(["--quiet", "--command", command, "/dev/null"]).env("TERM", "xterm");
            for name in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE"] {
                terminal.env_remove(name);
            }
            terminal.envs(variables.iter().copied()).output().unwrap().stdout.contains(&0x1b)
        };
        assert!(is_coloured(&[]) && !is_coloured(&[("NO_COLOR", "1")]), "{command}");
    }
}
