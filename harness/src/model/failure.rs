//! A process that failed by itself, as `run.json` and `triage --json` give it.

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One failed process. What is not known is `None`, never guessed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failure {
    pub kind: FailureKind,
    /// By name, as on the machine that delivered it: `SIGBUS`.
    pub signal: Option<String>,
    /// The signal's `si_code` by name: `BUS_ADRALN`.
    pub code: Option<String>,
    /// The address that faulted, in lower-case hex without padding.
    pub address: Option<String>,
    pub exit_status: Option<i32>,
    pub host: Option<String>,
    pub rank: Option<u32>,
    /// It was a child of `MPI_Comm_spawn`, and has no rank in the job.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spawned: bool,
    pub pid: Option<u32>,
    /// The test in which it failed. Only `triage` gives this: in a run, each test is a case.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub test: Option<String>,
    pub phase: Option<Phase>,
    /// The process's own message: an assertion, an MPI error, the first wrong byte.
    pub message: Option<String>,
    /// The stable name of the data check that failed.
    pub check: Option<String>,
    pub culprit_function: Option<String>,
    /// A file name without its folder: `libmpi.so.12`.
    pub culprit_module: Option<String>,
    /// Where the program called `MPI_Abort`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_site: Option<Frame>,
    /// The text of the faulting line of source.
    pub source_line: Option<String>,
    pub instruction: Option<String>,
    /// What the kernel logged about this process.
    pub kernel_line: Option<String>,
    /// What such a failure usually means.
    pub hint: Option<String>,
    pub signature: Option<String>,
    /// The broader signatures that earlier versions gave it. Known issues that have them still match.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_signatures: Vec<String>,
    /// Relative to the run's folder.
    #[schemars(with = "Option<String>")]
    pub core: Option<Utf8PathBuf>,
    /// Why there is no whole core, and how to get one.
    pub core_note: Option<String>,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

/// How a process failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// A fatal signal other than SIGABRT.
    #[default]
    Crash,
    /// SIGABRT, an assertion, `MPI_Abort` or a sanitizer's stop.
    Abort,
    /// A fatal MPI error after start-up.
    MpiError,
    /// A failure without a signal, up to and including `MPI_Init`.
    LaunchError,
    Oom,
    /// A status other than 0, with no better explanation.
    Exit,
    /// Status 0, but before `MPI_Finalize`.
    EarlyExit,
    /// A data check failed.
    WrongData,
}

/// How far a rank had come.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Before `MPI_Init` returned.
    Startup,
    Running,
    /// Inside `MPI_Finalize`.
    Finalize,
    /// After `MPI_Finalize` returned.
    Exit,
}

/// One frame of a stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Frame {
    pub function: Option<String>,
    /// The source file's name without its folder.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// A file name without its folder.
    pub module: Option<String>,
    /// The program counter's distance from the start of the module, so that it does not depend on
    /// the load address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// The source file as the debug information names it, where that has a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

/// The ranks of a hung job that wait in the same place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StackGroup {
    pub ranks: Vec<u32>,
    /// From the MPI call, where there is one, out to `main`.
    pub frames: Vec<Frame>,
}
