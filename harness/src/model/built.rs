//! What a run records of an MPI that is built from source or made from packages.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use regex::regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Package, PackageOrigin, Source, SourceBuild};
use crate::support::text::without_credentials;

/// The source and the outcome of one build of an MPI.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Built {
    pub state: BuildState,
    /// The tarball's path, the repository's address without a user or a password, or whose packages they are.
    pub source: String,
    /// As it was given.
    pub revision: Option<String>,
    pub commit: Option<String>,
    /// Of the tarball, or of the list of packages.
    pub sha256: Option<String>,
    pub configure: Vec<String>,
    pub steps: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Package>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_packages: bool,
    /// The host that built it, or had it in its cache. Other nodes have a copy.
    pub host: Option<String>,
    pub prefix: Option<String>,
    /// Its prefix, less the name of the run that last had `--rebuild`.
    #[serde(skip)]
    pub key: String,
    /// This run has `--rebuild`, so what it finds in the cache is its own work.
    #[serde(skip)]
    pub is_rebuilt: bool,
    /// Of a build that ended badly.
    #[serde(skip)]
    pub log: Option<Arc<str>>,
}

/// How far the build of an MPI has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "State")]
pub enum BuildState {
    /// Nothing has asked for it.
    #[default]
    Unbuilt,
    Built,
    Cached,
    /// The source is at fault.
    Failed,
    /// The host, the network or the time limit is at fault.
    Error,
}

impl Built {
    pub fn planned(build: &SourceBuild) -> Self {
        let (source, revision) = match &build.source {
            Source::Upload(path) => (path.to_string(), None),
            Source::Tarball(path) => (path.clone(), None),
            Source::Git { repository, revision } => {
                (without_credentials(repository), Some(revision.clone()))
            }
            Source::Packages(packages) => (packages.to_string(), None),
        };
        let (configure, steps) = (build.configure.clone(), build.steps.clone());
        let from_packages = matches!(build.source, Source::Packages(_));
        Self { source, revision, configure, steps, from_packages, ..Self::default() }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.state, BuildState::Built | BuildState::Cached)
    }

    /// The packages that a release is about: the MPI's own, and the user's.
    pub fn main_packages(&self) -> impl Iterator<Item = &Package> {
        let is_main = |it: &&Package| it.origin == PackageOrigin::File || it.is_of_an_mpi();
        self.packages.iter().filter(is_main)
    }

    pub fn has_debug_packages(&self) -> bool {
        self.packages.iter().any(|package| package.name.ends_with("-dbgsym"))
    }

    /// A sentence, if Debian's debug symbols of the MPI's library are not among its packages.
    pub fn lack_of_debug_symbols(&self) -> Option<String> {
        let has = |name: String| self.packages.iter().any(|package| package.name == name);
        let is_library = |name: &&str| regex!(r"^lib(mpich|openmpi)\d+(t64)?$").is_match(name);
        let mut libraries = self.packages.iter().map(|it| it.name.as_str()).filter(is_library);
        let name = libraries.find(|name| !has(format!("{name}-dbgsym")))?;
        Some(format!(
            "neither the archive nor `files` has {name}-dbgsym, so frames inside the MPI have no lines"
        ))
    }

    /// The commit or the checksum.
    pub fn content(&self) -> Option<&String> {
        self.commit.as_ref().or(self.sha256.as_ref())
    }
}

impl fmt::Display for Built {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        if self.main_packages().next().is_some() {
            return write!(f, ": {}", self.main_packages().join(", "));
        }
        match (&self.revision, self.content()) {
            (Some(name), Some(commit)) if commit.starts_with(name) => write!(f, " at {commit:.12}"),
            (Some(name), Some(commit)) => write!(f, " at {name} ({commit:.12})"),
            (Some(name), None) => write!(f, " at {name}"),
            (None, Some(checksum)) => write!(f, " (SHA-256 {checksum:.12})"),
            (None, None) => Ok(()),
        }
    }
}
