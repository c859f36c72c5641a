//! Finds the other cases of a run that differ least from a failing case, since they tell most about its cause.

use std::io;

use itertools::Itertools;

use crate::diagnosis::signature::same_bug;
use crate::model::{CaseResult, Params, Verdict};
use crate::store::Run;

const MOST_SHOWN: usize = 8;

/// The most similar cases that passed, and those that failed in the same way.
#[derive(Default)]
pub struct Contrast {
    pub passed: Nearest,
    /// The cases with the same signature, in any scenario.
    pub failed: Nearest,
}

/// The number of cases of one kind, and the few that differ least.
#[derive(Default)]
pub struct Nearest {
    pub count: usize,
    pub cases: Vec<Neighbour>,
}

/// Another case, described by how it differs from the reported one.
pub struct Neighbour {
    /// Its own value, for each key in which it differs.
    pub differences: Params,
    pub attempts: u32,
    pub failed_attempts: u32,
    /// Its MPI, and its host's system.
    pub platform: String,
    command: Option<String>,
}

impl Contrast {
    pub fn of(run: &Run, case: &CaseResult) -> io::Result<Self> {
        let mut contrast = Self::default();
        for other in run.cases().filter_ok(|other| other.id != case.id) {
            let other = other?;
            let is_same = |own: &String| {
                other.attempts_by_signature().iter().any(|(signature, _)| same_bug(signature, own))
            };
            if case.signature.iter().any(is_same) {
                contrast.failed.add(Neighbour::new(run, case, other));
            } else if other.verdict == Verdict::Passed && other.scenario == case.scenario {
                contrast.passed.add(Neighbour::new(run, case, other));
            }
        }
        Ok(contrast)
    }

    pub fn commands(&self) -> impl Iterator<Item = &String> {
        self.passed.cases.iter().chain(&self.failed.cases).flat_map(|case| &case.command)
    }
}

impl Nearest {
    fn add(&mut self, case: Neighbour) {
        self.count += 1;
        self.cases.push(case);
        self.cases.sort_by_key(|case| case.differences.len());
        self.cases.truncate(MOST_SHOWN);
    }
}

impl Neighbour {
    fn new(run: &Run, case: &CaseResult, other: CaseResult) -> Self {
        let values = |case: &CaseResult| {
            let mut values = case.params.clone();
            values.extend(case.host.clone().map(|host| ("host".into(), host)));
            values
        };
        let (own, mut differences) = (values(case), values(&other));
        differences.retain(|key, value| own.get(key) != Some(value));
        // Another scenario's variables may be secrets that the scrubber has not learnt.
        if other.scenario != case.scenario {
            let axes = crate::config::scenario::AXES.iter().chain(&["host"]);
            let shown =
                axes.filter_map(|axis| Some((axis.to_string(), differences.get(axis)?.clone())));
            differences =
                [("scenario".into(), other.scenario.clone())].into_iter().chain(shown).collect();
        }
        let host = other.host_names().first().and_then(|name| run.hosts.get(name));
        let install = host.zip(other.params.get("mpi")).and_then(|(host, mpi)| host.install(mpi));
        let platform = [
            install.map(|install| install.build.title()),
            host.and_then(|host| host.distribution.clone()),
            host.map(|host| format!("Linux {}", host.kernel)),
        ];
        Self {
            attempts: other.attempts,
            failed_attempts: other.failed_attempts,
            platform: platform.iter().flatten().join(", "),
            command: other.command,
            differences,
        }
    }
}
