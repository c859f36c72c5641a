//! Reads a stored case's scenario and inventory. They are read as plain YAML trees, since checking them would need
//! files that a run does not store, such as an `ssh_config`.

use anyhow::{Context, ensure};
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use crate::config::inventory::names_in;
use crate::model::{CaseResult, HostFacts, Input, InstallFacts};
use crate::schedulers;
use crate::store::{Run, normalised};
use crate::support::yaml::{self, Tree};

/// One case of a stored run, with the scenario and the inventory that it came from.
pub struct StoredCase<'a> {
    pub run: &'a Run,
    pub case: CaseResult,
    pub scenario: Tree,
    /// `Null` if the run had no inventory, and so ran on this machine.
    pub inventory: Tree,
    /// The stored scenario, relative to the run's folder.
    path: &'a Utf8Path,
}

impl<'a> StoredCase<'a> {
    pub fn open(run: &'a Run, case: CaseResult) -> anyhow::Result<Self> {
        let inputs = &run.header.inputs;
        let input = inputs.scenarios.iter().find(|input| input.name == case.scenario);
        let input =
            input.with_context(|| format!("{} has no scenario {}", run.folder, case.scenario))?;
        let read = |input: &Input| {
            let path = run.folder.join(&input.stored);
            ensure!(is_within(&run.folder, &input.stored), "{path} is not a file of the run");
            Ok(yaml::load(&path)?.tree())
        };
        Ok(Self {
            scenario: read(input)?,
            inventory: inputs.inventory.as_ref().map(read).transpose()?.unwrap_or_default(),
            path: &input.stored,
            run,
            case,
        })
    }

    /// Returns "" if the case has no such parameter.
    pub fn param(&self, name: &str) -> &str {
        self.case.params.get(name).map_or("", String::as_str)
    }

    pub fn count(&self, axis: &str) -> u32 {
        self.param(axis).parse().unwrap_or(1).max(1)
    }

    pub fn place(&self) -> &str {
        self.case.host.as_deref().unwrap_or_default()
    }

    /// `Null` unless the case ran on a cluster.
    pub fn cluster(&self) -> &Tree {
        self.inventory.get("clusters").get(self.place())
    }

    /// `Null` for a host that only a hostfile names.
    pub fn host_entry(&self, name: &str) -> &Tree {
        let hosts = self.inventory.get("hosts");
        let is_its_own =
            |key: &&str| names_in(key).is_ok_and(|names| names.iter().any(|it| it == name));
        hosts.get(hosts.entries().into_iter().map(|(key, _)| key).find(is_its_own).unwrap_or(name))
    }

    pub fn has_a_scheduler(&self) -> bool {
        let queues =
            schedulers::KINDS.iter().filter_map(|kind| Some(kind.queue.as_ref()?.key.name));
        queues.chain(["allocation"]).any(|key| self.cluster().has(key))
    }

    /// The inventory's hosts that it ran on, the launching one first. Under a scheduler, the login host.
    pub fn inventory_hosts(&self) -> Vec<&str> {
        if !self.case.hosts.is_empty() && !self.has_a_scheduler() {
            return self.case.hosts.iter().map(String::as_str).collect();
        }
        let (members, allowed) = (self.cluster().get("hosts").texts(), self.scenario.get("where"));
        if members.is_empty() {
            return vec![self.place()];
        }
        let listed = allowed.get("hosts").texts();
        let is_whole = listed.is_empty() || allowed.get("clusters").texts().contains(&self.place());
        let is_usable = |host: &&str| {
            let tags = self.host_entry(host).get("tags").texts();
            allowed.get("tags").texts().iter().all(|tag| tags.contains(tag))
                && (is_whole || listed.contains(host))
        };
        members.into_iter().filter(is_usable).take(self.count("nodes") as usize).collect()
    }

    /// The machines that the case ran on. An older run does not record a scheduler's nodes, so those are taken to be
    /// the hosts that the inventory lacks.
    pub fn hosts(&self) -> Vec<&'a HostFacts> {
        let hosts = &self.run.hosts;
        if !self.case.hosts.is_empty() {
            return self.case.hosts.iter().filter_map(|name| hosts.get(name)).collect();
        }
        if !self.has_a_scheduler() {
            return self.inventory_hosts().iter().filter_map(|name| hosts.get(*name)).collect();
        }
        let failed =
            self.case.failures.iter().filter_map(|failure| hosts.get(failure.host.as_ref()?));
        let nodes = hosts.values().filter(|host| !self.inventory.get("hosts").has(&host.name));
        let all = failed.chain(nodes).unique_by(|host| &host.name);
        all.take(self.count("nodes") as usize).collect()
    }

    pub fn install(&self) -> Option<&'a InstallFacts> {
        self.install_named(self.param("mpi"))
    }

    pub fn install_named(&self, name: &str) -> Option<&'a InstallFacts> {
        self.hosts().first()?.install(name).map(AsRef::as_ref)
    }

    /// The name of the install that built the program.
    pub fn builder(&self) -> &str {
        self.param(if self.scenario.get("matrix").has("built_with") { "built_with" } else { "mpi" })
    }

    /// What the failing attempt printed, or the log of the build that failed.
    pub(super) fn output(&self) -> String {
        let mut files = self.case.evidence.iter().filter(|path| is_within(&self.run.folder, path));
        let file = files.find(|path| path.ends_with("output.txt") || path.ends_with("build.log"));
        let text = file.and_then(|path| std::fs::read_to_string(self.run.folder.join(path)).ok());
        text.or(self.case.excerpt.clone()).unwrap_or_default()
    }

    /// The run's copy of a source, as an absolute path. One that was named by an absolute path is
    /// stored under the end of that path.
    pub(super) fn copy_of(&self, typed: &str) -> anyhow::Result<Utf8PathBuf> {
        let (top, typed) = (self.run.folder.canonicalize_utf8()?, Utf8Path::new(typed));
        let beside = self.path.parent().unwrap_or(self.path);
        let candidates = if typed.is_relative() {
            vec![normalised(&top.join(beside).join(typed))]
        } else {
            let copies = top.join(self.path.components().take(2).collect::<Utf8PathBuf>());
            let whole = normalised(typed);
            let ends = (1..=whole.components().count()).map(|skipped| {
                copies.join(whole.components().skip(skipped).collect::<Utf8PathBuf>())
            });
            ends.collect()
        };
        let is_stored =
            |path: &Utf8PathBuf| path.strip_prefix(&top).is_ok_and(|path| is_within(&top, path));
        let copy = candidates.into_iter().find(is_stored);
        copy.with_context(|| format!("{} has no copy of {typed}", self.run.folder))
    }
}

/// Whether `relative` is there, and is reached from `folder` without `..` or a symbolic link.
pub fn is_within(folder: &Utf8Path, relative: &Utf8Path) -> bool {
    let mut path = folder.to_owned();
    relative.components().all(|component| {
        path.push(component);
        matches!(component, Utf8Component::Normal(_))
            && path.symlink_metadata().is_ok_and(|metadata| !metadata.is_symlink())
    })
}
