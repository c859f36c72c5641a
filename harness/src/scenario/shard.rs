//! `--shard K/N`: one of N jobs that together run every case once.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Subject;
use crate::spelling;

const MOST_SHARDS: u32 = 1000;

/// What a job finds on the hosts, and another job may find otherwise. Without these, and without the
/// host, the jobs agree on each case's shard, and the builds that are compared share one.
const DISCOVERED: [&str; 3] = ["mpi", "arch", "bits"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// Counted from 1.
    pub number: u32,
    pub count: u32,
}

impl Shard {
    /// Stored baselines are matched shard by shard, so this must not change between versions.
    pub fn holds(self, case: &Subject) -> bool {
        let chosen = case.params.iter().filter(|(key, _)| !DISCOVERED.contains(&key.as_str()));
        let words = chosen.sorted().flat_map(|(key, value)| [key.as_str(), value]);
        let digest = Sha256::digest([case.scenario].into_iter().chain(words).join("\0"));
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]) % self.count
            == self.number - 1
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split('/').map(|number| spelling::count(number.trim()));
        match numbers.collect_tuple() {
            Some((Ok(number), Ok(count))) if number <= count && count <= MOST_SHARDS => {
                Ok(Self { number, count })
            }
            _ => Err(format!(
                "expected K/N, such as 2/4, with K from 1 to N and N up to {MOST_SHARDS}"
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
