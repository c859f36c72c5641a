//! What a run was given: its files and its flags.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseResult, InstallFacts, Margins, Repetition, Shard};
use crate::support::script;

/// The files and flags of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Inputs {
    pub scenarios: Vec<Input>,
    /// `None` for this machine.
    pub inventory: Option<Input>,
    /// Where the inventory stood. An `ssh_config` is not copied, and stays relative to that.
    #[schemars(with = "Option<String>")]
    pub inventory_folder: Option<Utf8PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known: Option<Input>,
    /// A run's folder, of which only the journal is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Input>,
    /// Whether only a failure that the base lacks fails the run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub new_only: bool,
    /// The tarballs and folders from which every install builds its benchmarks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub benchmarks: Vec<Input>,
    #[schemars(with = "Vec<String>")]
    pub only: Vec<Filter>,
    pub require: Vec<String>,
    /// Each as `INSTALL=REVISION`, in place of the inventory's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub revisions: Vec<Revision>,
    /// With `--rebuild`: the name under which the hosts know this run's builds from older ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebuild: Option<i64>,
    /// With `--refresh`: the name under which the hosts know this run's packages from older ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh: Option<i64>,
    /// The MPIs that the run built, where these inputs are a stored run's.
    #[serde(skip)]
    pub builds: Vec<Arc<InstallFacts>>,
    /// The ids of the only cases to run, when these are an earlier run's failures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cases: Option<Vec<String>>,
    /// The run whose failures these are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried: Option<EarlierRun>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub shard: Option<Shard>,
    #[serde(flatten)]
    pub wanted_nodes: WantedNodes,
    /// In place of the scenarios' own.
    #[serde(flatten)]
    pub repetition: Repetition,
}

/// The nodes on which a cluster's cases are to run, if the cluster has them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WantedNodes {
    /// From `--nodes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// With `--failed`, by the case's id: the nodes on which it failed. A resumed run adds those of `every_node`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_on: BTreeMap<String, Vec<String>>,
}

impl WantedNodes {
    /// Empty if any will do.
    pub fn of<'a>(&self, mut cases: impl Iterator<Item = &'a String>) -> &[String] {
        match cases.find_map(|id| self.failed_on.get(id)) {
            Some(nodes) if self.nodes.is_empty() => nodes,
            _ => &self.nodes,
        }
    }

    /// Those that a scheduler is to be asked for.
    pub fn all(&self) -> Vec<String> {
        let of_cases = self.failed_on.values().flatten().filter(|_| self.nodes.is_empty());
        self.nodes.iter().chain(of_cases).unique().cloned().collect()
    }
}

/// One file that a run was given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Input {
    /// The scenario's name.
    pub name: String,
    pub description: Option<String>,
    /// What the scenario counts as a slowdown.
    #[serde(skip_serializing_if = "Margins::are_default")]
    pub margins: Margins,
    /// Whether the scenario compares two installs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_sides: bool,
    /// As it was typed.
    #[schemars(with = "String")]
    pub typed: Utf8PathBuf,
    /// Relative to the run's folder.
    #[schemars(with = "String")]
    pub stored: Utf8PathBuf,
    /// Where to read it now: the user's own file, or an earlier run's copy.
    #[serde(skip)]
    pub path: Utf8PathBuf,
}

/// A reference to another run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EarlierRun {
    #[schemars(with = "String")]
    pub folder: Utf8PathBuf,
    /// This tells it from every other run, wherever it is moved.
    #[schemars(with = "String")]
    pub started: Timestamp,
}

impl Inputs {
    /// Whether some of the scenarios' cases were left out on purpose.
    pub fn is_partial(&self) -> bool {
        !self.only.is_empty() || self.cases.is_some() || self.shard.is_some()
    }

    pub fn margins_of(&self, scenario: &str) -> Margins {
        let input = self.scenarios.iter().find(|input| input.name == scenario);
        input.map(|input| input.margins).unwrap_or_default()
    }

    /// The command that runs one case again, from the folder in which the run was started.
    pub fn rerun_command(&self, case: &CaseResult) -> Option<String> {
        let CaseResult { id, hosts, .. } = case;
        let scenario = self.scenarios.iter().find(|input| input.name == case.scenario)?;
        let command = run_command(
            &scenario.typed,
            self.inventory.as_ref().map(|inventory| inventory.typed.as_path()),
            self.baseline.as_ref().map(|run| run.typed.as_path()),
            &self.revisions,
            self.benchmarks.iter().map(|source| source.typed.as_path()),
            hosts,
        );
        let Repetition { repeat, duration, until_failure } = self.repetition;
        let flags = [
            repeat.map(|count| format!(" --repeat {count}")),
            duration.map(|time| format!(" --duration {}s", time.as_secs_f64())),
            until_failure.then(|| " --until-failure".into()),
        ];
        let flags: String = flags.into_iter().flatten().collect();
        Some(format!("{command} --only id={id}{flags}"))
    }
}

/// `harness run`, ready to be pasted into a shell.
pub fn run_command<'a>(
    scenario: &Utf8Path,
    inventory: Option<&Utf8Path>,
    baseline: Option<&Utf8Path>,
    revisions: &[Revision],
    benchmarks: impl Iterator<Item = &'a Utf8Path>,
    nodes: &[String],
) -> String {
    let mut words = vec![script::path(scenario)];
    words.extend(inventory.map(|path| format!("-i {}", script::path(path))));
    words.extend(baseline.map(|path| format!("--baseline {}", script::path(path))));
    words.extend(revisions.iter().map(|pair| script::words(["--revision", &pair.to_string()])));
    words.extend(benchmarks.map(|path| format!("--benchmarks {}", script::path(path))));
    if !nodes.is_empty() {
        words.push(script::words(["--nodes", &nodes.join(",")]));
    }
    format!("harness run {}", words.join(" "))
}

impl Input {
    pub fn at(path: &Utf8Path) -> Self {
        Self { typed: path.to_owned(), path: path.to_owned(), ..Self::default() }
    }
}

/// One `--only KEY=VALUE`. It is stored as it is typed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Filter {
    pub key: String,
    pub value: String,
}

/// One `--revision INSTALL=REVISION`. It is stored as it is typed.
#[derive(Clone, Debug)]
pub struct Revision {
    pub install: String,
    pub revision: String,
}

impl Filter {
    pub fn new(key: &str, value: &str) -> Self {
        Self { key: key.to_owned(), value: value.to_owned() }
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
        Ok(Self::new(key, value))
    }
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (install, revision) = text.rsplit_once('=').ok_or("expected INSTALL=REVISION")?;
        Ok(Self { install: install.to_owned(), revision: revision.to_owned() })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.install, self.revision)
    }
}

stored_as_text!(Filter);
stored_as_text!(Revision);
