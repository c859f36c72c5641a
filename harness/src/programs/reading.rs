//! What comes back from a program, and what it means.

use serde::{Deserialize, Serialize};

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
