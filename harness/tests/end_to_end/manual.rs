//! The examples and the links of the README and the manual. Their command lines are parsed by a test in
//! `cli`, and the release guide is followed by its own.

use std::fs;

use camino::Utf8PathBuf;
use regex::regex;
use serde_json::{Value, json};

use crate::files::{KINDS, mistake, validator_of};
use crate::lab::{DEBIANS, Lab, checkout, succeed};

fn pages() -> Vec<(Utf8PathBuf, String)> {
    let manual = walkdir::WalkDir::new(checkout("docs")).into_iter();
    let manual = manual.map(|entry| Utf8PathBuf::try_from(entry.unwrap().into_path()).unwrap());
    let paths = manual.filter(|path| path.extension() == Some("md")).chain([checkout("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The kind of file that an example is a part of, and a whole one with that part.
fn whole(mut part: Value) -> Option<(&'static str, Value)> {
    let Some(keys) = part.as_object() else { return Some(("known", part)) };
    let has = |key| keys.contains_key(key);
    let host = |mpi| json!({"hosts": {"here": {"mpi": mpi}}});
    Some(match keys.values().next()? {
        _ if has("hosts") || has("clusters") => ("inventory", part),
        _ if keys.values().any(|value| value.get("packages").is_some()) => {
            ("inventory", host(part))
        }
        _ if has("candidate") => ("policy", part),
        _ if has("build") => ("inventory", host(json!({"any": part}))),
        first if first.get("prefix").or(first.get("mpicc")).is_some() => ("inventory", host(part)),
        // A job of GitLab's.
        first if first.get("script").is_some() => return None,
        _ if has("matrix") => ("scenario", part),
        _ => {
            part["matrix"] = json!({"program": "latency"});
            part["vars"] = json!({"threshold": 131072});
            part["env"] = json!({"THRESHOLD": "{{ threshold }}"});
            ("scenario", part)
        }
    })
}

#[apply(test!)]
fn every_yaml_example_is_read_without_a_mistake_and_follows_its_schema() {
    let lab = Lab::empty();
    for name in [
        "ring.c",
        "ring.h",
        "solver-1.2.tar.gz",
        "mpich-4.0.2.tar.gz",
        "known.yaml",
        "arpack.tar.gz",
        "mpich.tar.xz",
        "osu-micro-benchmarks-7.5.tar.gz",
        "mpi-benchmarks.tar.gz",
        "NetPIPE-3.7.2/makefile",
        "../build/libmpich12.deb",
    ] {
        lab.write(&format!("examples/{name}"), "");
    }
    lab.write("examples/machines", "n1 slots=4");
    let mut files = Vec::new();
    for (page, text) in pages() {
        for block in regex!(r"(?ms)^```yaml\n(.*?)^```").captures_iter(&text) {
            let Some((kind, file)) = whole(serde_saphyr::from_str(&block[1]).unwrap()) else {
                continue;
            };
            let file = lab.write(&format!("examples/{}.yaml", files.len()), format!("{file:#}"));
            mistake(&lab, kind, &file).inspect(|said| panic!("{page}: {said}"));
            files.push((kind, file));
        }
    }
    for kind in KINDS {
        succeed(validator_of(kind).args(files.iter().filter(|it| it.0 == kind).map(|it| &it.1)));
    }
}

#[apply(test!)]
fn the_readmes_crash_is_what_its_command_prints() {
    let lab = Lab::over_ssh(DEBIANS);
    let readme = fs::read_to_string(checkout("README.md")).unwrap();
    let shown =
        regex!(r"(?s)```console\n\$ harness run (\S+)\n(.*?)```").captures(&readme).unwrap();
    let run = lab.run_with(&[checkout(&shown[1]).as_str()]);
    // The rest has times, pids and paths.
    let lasting = regex!(r"CRASHED rank|#\d|\d \| |meaning:|signature:|pattern:|^2 cases");
    let lines: Vec<_> = shown[2].lines().filter(|line| lasting.is_match(line)).collect();
    assert!(
        lines.len() > 5 && lines.iter().all(|line| run.printed.contains(line)),
        "{}",
        run.printed
    );
}

#[apply(test!)]
fn every_link_leads_to_a_file_and_a_heading() {
    for (page, text) in pages() {
        for link in regex!(r"\]\(([^:#)]*)(?:#([^)]*))?\)").captures_iter(&text) {
            let file =
                if link[1].is_empty() { page.clone() } else { page.with_file_name(&link[1]) };
            assert!(file.exists(), "{page}: {}", &link[0]);
            let Some(anchor) = link.get(2) else { continue };
            let target = fs::read_to_string(file).unwrap().to_lowercase();
            let mut headings = regex!(r"(?m)^#+ (.*)").captures_iter(&target);
            let slug =
                |heading: &str| regex!(r"[^\w -]").replace_all(heading, "").replace(' ', "-");
            assert!(headings.any(|it| slug(&it[1]) == anchor.as_str()), "{page}: {}", &link[0]);
        }
    }
}
