//! What a sign-off needs of a run and of each case. It is small, so that all of them fit in memory.

use std::fmt;

use camino::Utf8PathBuf;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use crate::compare::Symptoms;
use crate::config::policy::{Exception, Port, Weakness};
use crate::config::scenario::Subject;
use crate::model::{Inputs, Package, Params, PerfOutcome, Timing, Verdict};

/// A run that was given to the sign-off.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GivenRun {
    pub folder: Utf8PathBuf,
    /// The checksum of the run's journal.
    pub sha256: String,
    /// The start time identifies a run: its copies share it, and no other run does.
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    pub complete: bool,
    #[serde(skip)]
    pub inputs: Inputs,
    #[serde(skip)]
    pub cases: Vec<Observation>,
    /// The cases of the run that it was compared with.
    #[serde(skip)]
    pub baseline: Vec<Observation>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// One case, reduced to what a sign-off needs.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub id: String,
    pub title: String,
    pub scenario: String,
    pub host: Option<String>,
    pub params: Params,
    pub role: Role,
    pub port: Option<Port>,
    pub verdict: Verdict,
    pub reason: String,
    pub cut_off_failure: bool,
    pub signature: Option<String>,
    pub symptoms: Symptoms,
    pub waiver: Option<Waiver>,
    pub attempts: u32,
    /// Its files, relative to its run's folder.
    pub evidence: Vec<Utf8PathBuf>,
    /// It is a case of the run's baseline, of which the run keeps no files.
    pub is_in_baseline: bool,
    pub weaknesses: Vec<Weakness>,
    /// Whether it is the built-in `abi`, which launches nothing. A user's program may have the same name.
    pub compares_abis: bool,
    /// Whether its measurements count as timings.
    pub timed: bool,
    pub disturbance: Option<String>,
    pub timing: Option<Timing>,
    pub compared_with: Option<ComparedBuild>,
    /// What its first host calls itself.
    pub node: Option<String>,
    /// The MPI libraries that the case's ranks loaded.
    pub loaded: Vec<TestedLibrary>,
    /// Its install's own library. For a cluster, that of each host.
    pub installed: Vec<TestedLibrary>,
}

/// A key that is equal for cases of one test, whatever their hosts and installs are called.
pub type Test<'a> = (&'a str, Option<Port>, Vec<(&'a String, &'a String)>);

/// The build with which a case's timings were compared.
#[derive(Clone, Debug, Default)]
pub struct ComparedBuild {
    pub name: String,
    pub role: Role,
    pub checksums: Vec<String>,
}

/// Whether the policy names a case's install as the candidate, as the base, or not at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Candidate,
    Base,
    #[default]
    Other,
}

/// A known issue that explains a failure.
#[derive(Clone, Debug)]
pub struct Waiver {
    pub issue: String,
    pub has_expired: bool,
}

/// An MPI library that a case loaded or an install has.
#[derive(Clone, Debug, Serialize)]
pub struct TestedLibrary {
    #[serde(rename = "arch")]
    pub port: Port,
    pub sha256: Option<String>,
    pub build_id: Option<String>,
    pub path: String,
    pub family: Option<String>,
    pub version: Option<String>,
    /// The MPI's packages and the user's own, if its install was made from packages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Package>,
}

impl Observation {
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            id: &self.id,
            scenario: &self.scenario,
            host: self.host.as_deref(),
            params: &self.params,
            family: None,
        }
    }

    pub fn is_under<'a>(&self, mut exceptions: impl Iterator<Item = &'a Exception>) -> bool {
        exceptions.any(|exception| exception.matches(&self.subject(), self.port))
    }

    /// The install that built its program, if that is not the one that ran it.
    pub fn other_builder(&self) -> Option<&String> {
        if self.compares_abis {
            return None;
        }
        self.params.get("built_with").filter(|builder| Some(*builder) != self.params.get("mpi"))
    }

    pub fn has_failed(&self) -> bool {
        self.verdict.is_failure() || self.cut_off_failure
    }

    /// Why a comparison of its timings, if there was one, did not show them to be no slower.
    pub fn doubt_about_timing(&self) -> Option<&str> {
        Some(&self.timing.as_ref().filter(|timing| timing.outcome != PerfOutcome::NoSlower)?.text)
    }

    pub fn test(&self) -> Test<'_> {
        let params = self.params.iter().filter(|(key, _)| *key != "mpi");
        (&self.scenario, self.port, params.sorted().collect())
    }
}

impl GivenRun {
    /// Whether it was over before `later` began.
    pub fn precedes(&self, later: &Self) -> bool {
        self.finished.unwrap_or(self.started).max(self.started) < later.started
    }
}

impl TestedLibrary {
    /// The family and the version, such as `mpich 4.0.2`.
    pub fn release(&self) -> String {
        [&self.family, &self.version].into_iter().flatten().join(" ")
    }
}

impl fmt::Display for TestedLibrary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checksum = self.sha256.as_deref().unwrap_or("no checksum");
        write!(f, "{} for {} ({checksum:.12})", self.release(), self.port)
    }
}
