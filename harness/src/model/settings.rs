//! Those settings of a scenario or a command line that a run stores.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which of the two installs in a comparison a case has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Base,
    Candidate,
}

/// What counts as a slowdown, in fractions of the base's time: 0.05 is 5% slower.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Margins {
    /// The smallest slowdown that matters.
    pub tolerance: f64,
    /// How much slower than a stored run the same build may be, for the machine's own reasons.
    pub drift: f64,
}

impl Default for Margins {
    /// On two shared cores, the medians of identical batches have differed by 3.45 times.
    fn default() -> Self {
        Self { tolerance: 0.05, drift: 3.0 }
    }
}

impl Margins {
    pub fn are_default(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How many attempts a case gets. The first limit that is reached ends the case. With none there is one attempt.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Repetition {
    pub repeat: Option<u32>,
    /// No attempt starts once the case's attempts have taken this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Duration>,
    pub until_failure: bool,
}

impl Repetition {
    /// A count or a duration here replaces both of `other`'s.
    pub fn or(self, other: Self) -> Self {
        let limits = if self.repeat.is_some() || self.duration.is_some() {
            self
        } else {
            // `repeat: 1` only spells out the default.
            Self { repeat: other.repeat.filter(|count| *count > 1), ..other }
        };
        Self { until_failure: self.until_failure || other.until_failure, ..limits }
    }

    pub fn most_attempts(self) -> u32 {
        let is_open_ended = self.until_failure || self.duration.is_some();
        self.repeat.unwrap_or(if is_open_ended { u32::MAX } else { 1 })
    }
}
