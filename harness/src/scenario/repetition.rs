//! How many attempts a case gets.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The first limit that is reached ends the case. With none there is one attempt.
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
