//! A run holds its own inputs: copies of the files that its command line named.

use std::fs;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::Run;
use crate::model::{EarlierRun, Input, Inputs, Verdict, WantedNodes};

impl Inputs {
    /// Copies the files into the run's folder, each with its `sources` around it as they stood.
    pub fn store(&mut self, folder: &Utf8Path, sources: &[Vec<Utf8PathBuf>]) -> Result<()> {
        for (number, (scenario, sources)) in self.scenarios.iter_mut().zip(sources).enumerate() {
            scenario.store(folder, &format!("inputs/scenario-{}", number + 1), sources)?;
        }
        self.known.iter_mut().try_for_each(|known| known.store(folder, "inputs/known", &[]))?;
        self.inventory.iter_mut().try_for_each(|inventory| inventory.store(folder, "inputs", &[]))
    }

    /// Copies each source of benchmarks. `files` lists each one's files: the tarball, or those in the folder.
    pub fn store_benchmarks(&mut self, folder: &Utf8Path, files: &[&[Utf8PathBuf]]) -> Result<()> {
        for (number, (source, files)) in self.benchmarks.iter_mut().zip(files).enumerate() {
            let top = source.path.canonicalize_utf8()?;
            let under = Utf8PathBuf::from(format!("inputs/benchmarks-{}", number + 1));
            source.stored = under.join(top.file_name().unwrap_or_default());
            for file in *files {
                let relative = file.strip_prefix(top.parent().unwrap_or(&top))?;
                copy(file, folder, &under.join(relative))?;
            }
        }
        Ok(())
    }

    /// Narrows these to the failures and errors of `earlier`, whose inputs fill in what was not given.
    pub fn for_failures_of(self, earlier: &Run, has_own_inventory: bool) -> Self {
        let failed = earlier.outcomes().filter(|(_, outcome)| {
            outcome.verdict.is_failure() || outcome.verdict == Verdict::Error
        });
        let (old, has_own_scenarios) = (earlier.inputs(), !self.scenarios.is_empty());
        let (inventory, inventory_folder) = match has_own_inventory {
            true => (self.inventory, self.inventory_folder),
            false => (old.inventory, old.inventory_folder),
        };
        let failures = earlier
            .cases()
            .flatten()
            .filter(|it| (it.verdict.is_failure() || it.cut_off_failure) && !it.hosts.is_empty());
        let failed_on = failures.map(|case| (case.id, case.hosts)).collect();
        Self {
            wanted_nodes: WantedNodes { failed_on, ..self.wanted_nodes },
            cases: Some(failed.map(|(id, _)| id.to_owned()).collect()),
            retried: Some(EarlierRun {
                folder: earlier.folder.clone(),
                started: earlier.header.started,
            }),
            scenarios: if has_own_scenarios { self.scenarios } else { old.scenarios },
            repetition: self.repetition.or(old.repetition),
            benchmarks: if self.benchmarks.is_empty() { old.benchmarks } else { self.benchmarks },
            known: self.known.or(old.known),
            baseline: self.baseline.or(old.baseline),
            new_only: self.new_only || old.new_only,
            require: [old.require, self.require].concat(),
            revisions: [if has_own_inventory { Vec::new() } else { old.revisions }, self.revisions]
                .concat(),
            inventory,
            inventory_folder,
            ..self
        }
    }
}

impl Input {
    fn store(&mut self, folder: &Utf8Path, under: &str, sources: &[Utf8PathBuf]) -> Result<()> {
        let absolute = |path: &Utf8Path| camino::absolute_utf8(path).map(|path| normalised(&path));
        let own = absolute(&self.path)?;
        let files = sources.iter().map(|path| Ok((path.clone(), absolute(path)?)));
        let files = files.collect::<Result<Vec<_>>>()?;
        let top =
            own.ancestors().skip(1).find(|top| files.iter().all(|(_, path)| path.starts_with(top)));
        let stored = |path: &Utf8Path| {
            Utf8Path::new(under).join(path.strip_prefix(top.unwrap_or("/".into())).unwrap_or(path))
        };
        self.stored = stored(&own);
        for (original, path) in files.iter().chain([&(self.path.clone(), own.clone())]) {
            copy(original, folder, &stored(path))?;
        }
        Ok(())
    }
}

/// Copies a file to `relative` in the run's folder, and keeps its time.
fn copy(original: &Utf8Path, folder: &Utf8Path, relative: &Utf8Path) -> Result<()> {
    let copy = folder.join(relative);
    let copied = || {
        fs::create_dir_all(copy.parent().unwrap_or(folder))?;
        fs::copy(original, &copy)?;
        fs::File::open(&copy)?.set_modified(fs::metadata(original)?.modified()?)
    };
    copied().with_context(|| format!("cannot copy {original} into {folder}"))
}

/// An absolute path without `..`, which never climbs above the root.
pub fn normalised(path: &Utf8Path) -> Utf8PathBuf {
    let mut clean = Utf8PathBuf::from("/");
    for component in path.components() {
        match component {
            camino::Utf8Component::ParentDir => drop(clean.pop()),
            camino::Utf8Component::Normal(name) => clean.push(name),
            _ => {}
        }
    }
    clean
}
