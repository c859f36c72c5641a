//! Summarises cases, so that a large run's measurements and stacks can stay on disk.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::Symptoms;
use crate::model::{CaseResult, HostFacts, Side, Timing, Verdict};

/// The parts of a case's result that are needed to match and compare it.
#[derive(Clone, Debug, Default)]
pub struct CaseSummary {
    pub id: String,
    pub scenario: String,
    pub name: String,
    /// The case's `params`, without `mpi`.
    pub params: BTreeMap<String, String>,
    pub install: Option<String>,
    pub family: Option<String>,
    pub host: Option<String>,
    /// This is equal for machines whose timings may be compared.
    pub hardware: Option<String>,
    pub side: Option<Side>,
    pub verdict: Verdict,
    pub reason: String,
    pub not_in_install: bool,
    pub known: Option<String>,
    pub symptoms: Symptoms,
    /// Of the MPI libraries that its ranks loaded, or else of its install's.
    pub checksums: BTreeSet<String>,
    pub has_measurements: bool,
    pub why_untimed: Option<&'static str>,
    /// How the case's own run judged its timings.
    pub timing: Option<Timing>,
}

impl CaseSummary {
    pub fn of(case: CaseResult, hosts: &IndexMap<String, HostFacts>) -> Self {
        let names = case.host_names();
        let nodes: Option<Vec<_>> =
            names.iter().map(|name| hosts.get(name).filter(|host| host.error.is_none())).collect();
        let mut params: BTreeMap<_, _> =
            case.params.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let install = params.remove("mpi");
        let mut owners = nodes.iter().flatten().copied().chain(hosts.values());
        let facts = install.as_ref().and_then(|name| owners.find_map(|host| host.install(name)));
        let libraries = match facts {
            Some(install) if case.libraries.is_empty() => install.library.as_slice(),
            _ => &case.libraries,
        };
        Self {
            checksums: libraries.iter().filter_map(|library| library.sha256.clone()).collect(),
            family: facts.map(|install| install.build.family.clone()),
            hardware: nodes
                .filter(|nodes| !nodes.is_empty())
                .map(|nodes| nodes.into_iter().map(hardware).sorted().dedup().join(" and ")),
            symptoms: Symptoms::of(&case, facts.map(AsRef::as_ref)),
            has_measurements: !case.measurements.is_empty(),
            why_untimed: case.why_untimed(),
            params,
            install,
            id: case.id,
            scenario: case.scenario,
            name: case.name,
            host: case.host,
            side: case.side,
            verdict: case.verdict,
            reason: case.reason,
            not_in_install: case.not_in_install,
            known: case.known,
            timing: case.timing,
        }
    }

    pub fn ran(&self) -> bool {
        !matches!(self.verdict, Verdict::Skipped | Verdict::Error)
    }

    /// Whether its job ran to its end, so that its measurements are whole.
    pub fn finished(&self) -> bool {
        matches!(self.verdict, Verdict::Passed | Verdict::Regressed)
    }
}

/// A machine that does not name its processor matches no other machine.
fn hardware(host: &HostFacts) -> String {
    let unnamed = || format!("an unnamed processor of {}", host.node);
    let processor = host.processor.clone().unwrap_or_else(unnamed);
    format!("{} x {processor} ({})", host.processors, host.machine)
}
