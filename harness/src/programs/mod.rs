//! The programs that the harness knows: where to find each, its arguments, and what its output says.

use serde::{Deserialize, Serialize};

/// What a scenario asks of a program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub ranks: u32,
    pub min_size: Option<u64>,
    pub max_size: Option<u64>,
    pub iterations: Option<u64>,
    /// The scenario's own `args`.
    pub args: Vec<String>,
}

/// How to start a program for a [`Request`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    pub args: Vec<String>,
    /// Files to write into each rank's working directory first, by name.
    pub inputs: Vec<(String, String)>,
    /// What was asked for and this version of the program cannot do.
    pub notes: Vec<String>,
}

/// What one rank printed. A rank that never started has an empty one.
#[derive(Clone, Debug, Default)]
pub struct RankOutput {
    pub stdout: String,
    pub stderr: String,
}

/// What a job's output says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub measurements: Vec<Measurement>,
    /// The last size that was finished.
    pub last_size: Option<u64>,
    /// The size that had been announced and not finished, where the program tells.
    pub size_in_flight: Option<u64>,
    /// The number of ranks that the program believed it had, where it tells.
    pub job_size: Option<u32>,
    /// Data checks that failed, first one first.
    pub wrong: Vec<WrongData>,
    /// Why the output is not that of a whole run: "the table stops at 65536 bytes, short of 4194304".
    pub incomplete: Option<String>,
    /// Why the program found that it could test nothing here.
    pub skipped: Option<String>,
    /// Parts that it could not test.
    pub untested: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WrongData {
    pub rank: u32,
    /// Stable across sizes, ranks and runs.
    pub check: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// `osu_bw`, `PingPong`.
    pub table: String,
    /// `latency`, `bandwidth`.
    pub metric: String,
    /// `us`, or `MB/s` with 10^6 bytes to the MB.
    pub unit: String,
    pub ranks: u32,
    /// A barrier has none.
    pub size: Option<u64>,
    pub value: f64,
}
