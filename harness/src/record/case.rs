//! One case as the journal and `run.json` give it.

use std::fmt;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::evidence::failure::{Failure, StackGroup};
use crate::mpi::Proof;
use crate::programs::Measurement;
use crate::scenario::Params;
use crate::survey::Library;
use crate::target::ByteOrder;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseResult {
    pub id: String,
    pub name: String,
    pub scenario: String,
    /// The host or cluster. A case that nothing could serve may have none.
    pub host: Option<String>,
    pub params: Params,
    pub verdict: Verdict,
    /// One line for a person.
    pub reason: String,
    /// It was planned and has not finished.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
    /// That of the first failure, of the hang, or of whatever else failed the case.
    pub signature: Option<String>,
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
    /// The MPI libraries that its ranks loaded.
    pub libraries: Vec<Library>,
    pub command: Option<String>,
    pub seconds: f64,
    pub attempts: u32,
    pub failed_attempts: u32,
    /// The known issue that explains its failure.
    pub known: Option<String>,
    pub last_size: Option<u64>,
    pub measurements: Vec<Measurement>,
    pub failures: Vec<Failure>,
    pub stacks: Vec<StackGroup>,
    /// The end of what a failing attempt printed.
    pub excerpt: Option<String>,
    /// Its files, relative to the run's folder.
    pub evidence: Vec<Utf8PathBuf>,
    /// For each stored core, the program that left it, under `sysroots/`.
    pub executables: indexmap::IndexMap<Utf8PathBuf, StoredProgram>,
}

/// Paths relative to the run's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredProgram {
    pub sysroot: Utf8PathBuf,
    pub executable: Option<Utf8PathBuf>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    /// A rank died of a signal of its own.
    Crashed,
    Hung,
    Failed,
    Regressed,
    /// The harness could not carry the case out.
    #[default]
    Error,
    Skipped,
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Crashed | Self::Hung | Self::Failed | Self::Regressed)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
