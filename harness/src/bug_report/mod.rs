//! `harness bug-report`: writes a report for an MPI's maintainers, and an archive of its evidence. Every text in either
//! has been through the scrubber. Only cores and their programs are copied as they are.
//!
//! `files` collects the evidence, `contrast` finds similar cases, `base` says how the base did, and `privacy` sets up
//! the scrubber. `markdown` and `archive` write the two files.

mod archive;
mod base;
mod contrast;
mod files;
mod markdown;
mod privacy;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};

use crate::narrow::render::{self, Narrowing};
use crate::narrow::reproducer::{Reproducer, StoredCase};
use crate::report::AnalysedRun;
use crate::scrub::Scrubber;
use crate::store;
use contrast::Contrast;
use files::Files;
use itertools::Itertools;

pub const MARKDOWN: &str = "bug-report.md";
pub const ARCHIVE: &str = "bug-report.tar.gz";

/// Whether to replace the names of hosts and users, and whether to include cores.
#[derive(Clone, Copy)]
pub struct Options {
    pub anonymise: bool,
    pub cores: bool,
}

/// All that goes into the report on one case.
pub struct BugReport<'a> {
    stored: &'a StoredCase<'a>,
    options: Options,
    patterns: Vec<String>,
    contrast: Contrast,
    /// Whether the base fails too, in sentences.
    bases: Vec<String>,
    narrowing: Option<Narrowing>,
    files: Files,
    scrubber: Scrubber,
}

impl<'a> BugReport<'a> {
    /// `environment` holds the variables of the machine on which the harness runs.
    pub fn gather(
        stored: &'a StoredCase<'a>,
        analysed: &AnalysedRun,
        options: Options,
        environment: &[(String, String)],
    ) -> anyhow::Result<Self> {
        let (run, case) = (stored.run, &stored.case);
        let mut files = Files::of_case(&run.folder, case, options.cores);
        let narrowed = Utf8Path::new(render::FOLDER).join(&case.id);
        let narrowing = files::read(&run.folder, &narrowed.join(render::FILE))
            .ok()
            .and_then(|text| serde_json::from_slice::<Narrowing>(&text).ok());
        match narrowing {
            Some(_) => files.add_reproducer(&run.folder, &narrowed),
            None => add_own_reproducer(stored, &mut files)?,
        }
        let patterns = analysed.patterns_of(case).into_iter();
        let patterns = patterns.unique_by(|it| &it.signature).map(|it| it.finding.clone()).unique();
        let mut report = Self {
            patterns: patterns.collect(),
            contrast: Contrast::of(run, case)?,
            bases: base::sentences(run, case)?,
            scrubber: privacy::scrubber(stored, options.anonymise, environment),
            stored,
            options,
            narrowing,
            files,
        };
        report.learn()?;
        Ok(report)
    }

    fn learn(&mut self) -> anyhow::Result<()> {
        for (_, text) in self.files.evidence.iter().chain(&self.files.script) {
            self.scrubber.learn(text);
        }
        for (name, text, _) in &self.files.sources {
            // In C, what is assigned to `token` is an expression.
            match name.extension() {
                Some("c" | "h") => self.scrubber.learn_from_code(text),
                _ => self.scrubber.learn(text),
            }
        }
        for (_, facts) in self.facts()? {
            privacy::learn_json(&mut self.scrubber, &facts);
        }
        self.contrast.commands().for_each(|command| self.scrubber.learn(command));
        Ok(())
    }

    pub fn write(&self, folder: &Utf8Path) -> anyhow::Result<[Utf8PathBuf; 2]> {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {folder}"))?;
        let (text, paths) = (self.markdown(), [MARKDOWN, ARCHIVE].map(|name| folder.join(name)));
        store::replace(&paths[1], |file| self.archive(&text, file))?;
        store::replace(&paths[0], |file| Ok(file.write_all(text.as_bytes())?))?;
        Ok(paths)
    }

    pub fn has_cores(&self) -> bool {
        !self.files.binaries.is_empty()
    }

    /// Each file that is not in the archive, and why.
    pub fn left_out(&self) -> &[String] {
        &self.files.left_out
    }
}

/// A case whose sources are gone is still worth reporting, with its command line alone.
fn add_own_reproducer(stored: &StoredCase, files: &mut Files) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = Utf8Path::from_path(scratch.path()).context("a path is not UTF-8")?;
    let case = &stored.case;
    let attempts = if case.failed_attempts < case.attempts { case.attempts } else { 1 };
    let written = Reproducer::new(stored, folder)
        .and_then(|reproducer| reproducer.write(&reproducer.given(), case, None, attempts));
    match written {
        Ok(_) => files.add_reproducer(folder, "".into()),
        Err(error) => files.left_out.push(format!("the reproducer: {error:#}")),
    }
    Ok(())
}
