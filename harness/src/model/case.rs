//! One case as the journal and `run.json` give it.

use camino::Utf8PathBuf;
use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ByteOrder, Failure, KnownIssue, Library, Measurement, Params, Proof, Rate, Side, StackGroup,
    Symptom, Timing, Verdict,
};

/// One case: what it is, its verdict and its evidence.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CaseResult {
    pub id: String,
    pub name: String,
    pub scenario: String,
    /// The host or cluster. A case that nothing could serve may have none.
    pub host: Option<String>,
    /// A cluster's nodes that it ran on, the launcher's first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    pub params: Params,
    /// Which of the two installs under its scenario's `compare` it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side: Option<Side>,
    pub verdict: Verdict,
    /// One line for a person.
    pub reason: String,
    /// It was planned and has not finished.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
    /// It is an error, and one of its attempts had failed but was cut off before its verdict.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_off_failure: bool,
    /// The install lacks the binding or the package file that the case tests.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_in_install: bool,
    /// That of the first failure, of the hang, or of whatever else failed the case.
    pub signature: Option<String>,
    /// The ways in which it failed that `reason` does not mention.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_failed: Vec<Symptom>,
    pub hint: Option<String>,
    /// What could not be proved, and what else a reader should know.
    pub notes: Vec<String>,
    pub proof: Option<Proof>,
    pub proof_evidence: Option<String>,
    pub emulated: bool,
    pub byte_order: Option<ByteOrder>,
    pub oversubscribed: bool,
    /// Whether its measurements count as performance.
    pub timed: bool,
    /// What else its host did, if that is why `timed` is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disturbance: Option<String>,
    /// How many of its attempts passed while other work disturbed them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disturbed_attempts: Option<std::num::NonZeroU32>,
    /// The MPI libraries that its ranks loaded. For `abi`, the core library of the install under test.
    pub libraries: Vec<Library>,
    pub command: Option<String>,
    pub seconds: f64,
    pub attempts: u32,
    pub failed_attempts: u32,
    /// Of a case that had several attempts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_rate: Option<Rate>,
    /// In how many of several attempts each signature was seen.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub signatures: IndexMap<String, u32>,
    /// Failing attempts after the first, which the other fields describe.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub later_failures: Vec<FailedAttempt>,
    /// The known issues that explain its failure, for a person.
    pub known: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub known_issues: Vec<KnownIssue>,
    /// Every data check that failed. `failures` has only each rank's first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<String>,
    pub last_size: Option<u64>,
    /// The size that was being sent when it failed.
    pub first_bad_size: Option<u64>,
    pub measurements: Vec<Measurement>,
    /// What its timings were compared with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Counterpart>,
    /// The result of that comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    pub failures: Vec<Failure>,
    pub stacks: Vec<StackGroup>,
    /// The end of what a failing attempt printed.
    pub excerpt: Option<String>,
    /// Its files, relative to the run's folder.
    #[schemars(with = "Vec<String>")]
    pub evidence: Vec<Utf8PathBuf>,
    /// For each stored core, the program that left it, under `sysroots/`.
    #[schemars(with = "IndexMap<String, StoredProgram>")]
    pub executables: IndexMap<Utf8PathBuf, StoredProgram>,
}

/// A failing attempt of a case, after the first one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FailedAttempt {
    /// Counted from 1.
    pub attempt: u32,
    pub verdict: Verdict,
    pub reason: String,
    pub signature: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_failed: Vec<Symptom>,
    pub failures: Vec<Failure>,
    pub stacks: Vec<StackGroup>,
    /// Its files, relative to the run's folder.
    #[schemars(with = "Vec<String>")]
    pub evidence: Vec<Utf8PathBuf>,
}

/// The same case in a baseline run, or under the other install of an interleaved pair.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counterpart {
    /// Its name in a chart's legend.
    pub name: String,
    pub install: Option<String>,
    /// The SHA-256 of each MPI library that its ranks loaded.
    pub checksums: Vec<String>,
    pub measurements: Vec<Measurement>,
}

/// The stored copy of a program that left a core. Paths are relative to the run's folder.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StoredProgram {
    #[schemars(with = "String")]
    pub sysroot: Utf8PathBuf,
    #[schemars(with = "Option<String>")]
    pub executable: Option<Utf8PathBuf>,
}

impl CaseResult {
    /// The machines that it ran on, the launcher's first.
    pub fn host_names(&self) -> &[String] {
        if self.hosts.is_empty() { self.host.as_slice() } else { &self.hosts }
    }

    /// The same for cases that failed alike, however often.
    pub fn reason_without_rate(&self) -> String {
        let rate = self.failure_rate.map(|rate| format!("; {rate}")).unwrap_or_default();
        self.reason.replace(&rate, "")
    }

    /// Why its measurements do not count as performance.
    pub fn why_untimed(&self) -> Option<&'static str> {
        match self {
            Self { timed: true, .. } => None,
            Self { disturbance: Some(_), .. } => Some("other work on its host disturbed it"),
            Self { emulated: true, .. } => Some("it ran under an emulator"),
            Self { oversubscribed: true, .. } => Some("it ran with more ranks than slots"),
            _ => Some("it was built with a sanitizer, or is no benchmark"),
        }
    }

    /// One of its signatures, and then those that earlier versions gave the same failure.
    pub fn names_of<'a>(&'a self, signature: &'a str) -> impl Iterator<Item = &'a str> {
        let later = self.later_failures.iter().flat_map(|attempt| &attempt.failures);
        let same = self
            .failures
            .iter()
            .chain(later)
            .filter(move |it| it.signature.as_deref() == Some(signature));
        [signature].into_iter().chain(same.flat_map(|it| &it.former_signatures).map(String::as_str))
    }

    /// Every signature that it showed, with the number of attempts that did.
    pub fn attempts_by_signature(&self) -> Vec<(&str, u32)> {
        let counted = self.signatures.iter().map(|(name, count)| (name.as_str(), *count));
        let of_processes = self.failures.iter().flat_map(|failure| &failure.signature);
        let others = self.also_failed.iter().map(|symptom| &symptom.signature);
        let own = self.signature.iter().chain(of_processes).filter(|_| self.signatures.is_empty());
        let uncounted = own.chain(others).map(|name| (name.as_str(), self.failed_attempts.max(1)));
        counted.chain(uncounted).unique_by(|(name, _)| *name).collect()
    }
}
