//! What came of comparing a case's timings with another's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Better;

/// The result of comparing a case's timings with those of a base.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Timing {
    pub outcome: PerfOutcome,
    /// One line for a person.
    pub text: String,
    /// Of an interleaved comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairs: Option<usize>,
    /// The worst first. Each interval lies above 1, but they are established only where the outcome is `slower`.
    pub slowdowns: Vec<Slowdown>,
    /// Whether some range is estimated to be slower, however wide its interval.
    #[serde(skip)]
    pub looks_slower: bool,
}

/// Whether a case is slower than its base. The worst outcome comes last.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Pace")]
pub enum PerfOutcome {
    NoSlower,
    #[default]
    Inconclusive,
    /// Slower, but within what a machine drifts by between runs.
    Suspected,
    Slower,
}

/// One metric over one range of message sizes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Slowdown {
    pub table: String,
    pub metric: String,
    pub ranks: u32,
    pub min_size: Option<u64>,
    pub max_size: Option<u64>,
    /// How many times as long the same work takes, so that above 1 is worse for every metric.
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
    /// That of the interval from `low` to `high`: 0.95, or 0.9 or less where there were few attempts.
    pub confidence: f64,
    /// Which values of the metric are the better ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub better: Option<Better>,
    /// The benchmark printed 0 at one of these sizes, so the ratio there is only a bound.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub clipped: bool,
}

impl Timing {
    pub const NOTHING_TIMED: &str = "nothing was timed, since the program measures nothing";

    pub fn not_compared(why: &str) -> Self {
        Self { text: format!("timings were not compared: {why}"), ..Self::default() }
    }
}
