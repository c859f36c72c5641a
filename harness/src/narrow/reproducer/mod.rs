//! Writes a reproducer for one case of a stored run: a folder with a scenario that has only this case, a shell script
//! that needs no harness, and the program's sources. It needs no host.
//!
//! `stored` reads the case's inputs, `scenario` and `script` write the two files, and `sizing` finds out how the
//! program is given a message size. For the script, `prefix` makes the install a variable, and `check` recognises the
//! failure.

mod check;
mod prefix;
mod scenario;
mod script;
mod sizing;
mod stored;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::{Context, ensure};
use camino::{Utf8Path, Utf8PathBuf};

use super::search::TrialJob;
use crate::config::scenario::{Language, ProgramKind, Scenario, Sources, Steps, load};
use crate::model::CaseResult;
use crate::support::yaml::Tree;
pub use stored::{StoredCase, is_within};

pub const SCENARIO: &str = "scenario.yaml";
pub const SCRIPT: &str = "reproduce.sh";
pub const SOURCES: &str = "source";

/// A folder into which one case, or a smaller job made from it, is written.
pub struct Reproducer<'a> {
    stored: &'a StoredCase<'a>,
    folder: Utf8PathBuf,
    /// The case's entry under `programs`, if it has one.
    program: Tree,
}

impl<'a> Reproducer<'a> {
    /// Puts the sources into `folder`, from the run's own copies.
    pub fn new(stored: &'a StoredCase<'a>, folder: &Utf8Path) -> anyhow::Result<Self> {
        let program = stored.scenario.get("programs").get(stored.param("program")).clone();
        let copies = program.get("source").texts().into_iter().map(|typed| stored.copy_of(typed));
        let copies = copies.collect::<anyhow::Result<Vec<_>>>()?;
        let mut reproducer = Self { stored, folder: camino::absolute_utf8(folder)?, program };
        reproducer.program.replace("source", Tree::list(copies));

        let scenario = load(&reproducer.write_scenario(&reproducer.given(), None, 1)?)?;
        if let Some(sources) = sources_of(&scenario) {
            let top = stored.run.folder.canonicalize_utf8()?;
            for path in &sources.originals {
                let inside = path.strip_prefix(&top).is_ok_and(|path| is_within(&top, path));
                ensure!(inside, "{path} leads out of the run's folder");
            }
            let listed = reproducer.unpack(sources).context("cannot copy the program's sources")?;
            reproducer.program.replace("source", Tree::list(listed));
        }
        Ok(reproducer)
    }

    pub fn test(&self) -> Option<&String> {
        self.stored.case.params.get("test")
    }

    /// Returns the file's path. `wait` replaces the scenario's `silence`.
    pub fn write_scenario(
        &self,
        job: &TrialJob,
        wait: Option<Duration>,
        attempts: u32,
    ) -> anyhow::Result<Utf8PathBuf> {
        let (path, text) = (self.folder.join(SCENARIO), self.tree(job, wait, attempts).to_yaml()?);
        fs::write(&path, text).with_context(|| format!("cannot write {path}"))?;
        Ok(path)
    }

    /// Writes both files for a job that has failed as `failure` says, and returns its launch command.
    pub fn write(
        &self,
        job: &TrialJob,
        failure: &CaseResult,
        wait: Option<Duration>,
        attempts: u32,
    ) -> anyhow::Result<String> {
        let scenario = load(&self.write_scenario(job, wait, attempts)?)?;
        let (script, command) = script::write(self.stored, &scenario, failure, attempts)?;
        let path = self.folder.join(SCRIPT);
        fs::write(&path, script)
            .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(0o755)))
            .with_context(|| format!("cannot write {path}"))?;
        Ok(command)
    }

    /// Unpacks the sources, and returns what a scenario in the folder has to list as `source`.
    fn unpack(&self, sources: &Sources) -> std::io::Result<Vec<String>> {
        let folder = self.folder.join(SOURCES);
        tar::Archive::new(sources.archive.as_slice()).unpack(&folder)?;
        let mut names = folder
            .read_dir_utf8()?
            .map(|entry| Ok(format!("{SOURCES}/{}", entry?.file_name())))
            .collect::<std::io::Result<Vec<_>>>()?;
        names.sort();
        Ok(match &sources.steps {
            // The first file names the program.
            Steps::Compile { files, .. } => {
                let headers = names.into_iter().filter(|name| Language::of(name).is_none());
                files.iter().map(|file| format!("{SOURCES}/{file}")).chain(headers).collect()
            }
            Steps::Own { tarball: None, .. } => vec![SOURCES.into()],
            // A tarball is unpacked only if it is listed itself, and nothing may be listed twice.
            Steps::Own { tarball: Some(tarball), .. } => {
                fs::rename(folder.join(tarball), self.folder.join(tarball))?;
                let rest = (names.len() > 1).then(|| SOURCES.to_owned());
                [tarball.clone()].into_iter().chain(rest).collect()
            }
        })
    }
}

fn sources_of(scenario: &Scenario) -> Option<&Sources> {
    match &scenario.matrix.programs.first()?.kind {
        ProgramKind::Built(sources) => Some(sources),
        _ => None,
    }
}
