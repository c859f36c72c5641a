//! Summarises cases, so that a large run's measurements and stacks can stay on disk.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::diagnosis::signature;
use crate::model::{CaseResult, HostFacts, InstallFacts, Side, Timing, Verdict};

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
    pub signatures: Signatures,
    /// See [`Signatures::job_reasons`].
    pub job_reasons: Vec<String>,
    pub attempts: u32,
    pub failed_attempts: u32,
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
        let mut params: BTreeMap<_, _> = case.params.clone().into_iter().collect();
        let install = params.remove("mpi");
        let mut owners = nodes.iter().flatten().copied().chain(hosts.values());
        let facts = install.as_ref().and_then(|name| owners.find_map(|host| host.install(name)));
        Self {
            family: facts.map(|install| install.build.family.clone()),
            hardware: nodes
                .filter(|nodes| !nodes.is_empty())
                .map(|nodes| nodes.into_iter().map(hardware).sorted().dedup().join(" and ")),
            signatures: Signatures::of(&case),
            job_reasons: Signatures::job_reasons(&case, facts.map(AsRef::as_ref)),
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
            attempts: case.attempts,
            failed_attempts: case.failed_attempts,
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

/// The signatures of every way in which a case failed.
#[derive(Clone, Debug, Default)]
pub struct Signatures {
    pub all: Vec<String>,
    /// Pairs of a present signature and the one that an earlier release gave to the same failure.
    pub former: Vec<(String, String)>,
}

impl Signatures {
    pub fn of(case: &CaseResult) -> Self {
        let own = case.attempts_by_signature().into_iter().map(|(it, _)| it);
        // A probe goes on after a wrong result, but a rank's failure names only the first check that failed.
        let checks = case.failed_checks.iter().map(|check| signature::of_check(check));
        let former = own.clone().flat_map(|now| {
            case.names_of(now).skip(1).map(move |then| (now.to_owned(), then.to_owned()))
        });
        Self {
            former: former.collect(),
            all: own.map(String::from).chain(checks).unique().collect(),
        }
    }

    /// All failed builds share one signature, as do all wrong outputs. Only these words tell them apart.
    pub fn job_reasons(case: &CaseResult, install: Option<&InstallFacts>) -> Vec<String> {
        // Two installs on one host have two prefixes, and a reason may name a file under either.
        let prefix = install.and_then(|it| Some(it.library.as_ref()?.folder().rsplit_once('/')?.0));
        let without_prefix = |reason: String| match prefix {
            Some(prefix) if !prefix.is_empty() => reason.replace(&format!("{prefix}/"), "PREFIX/"),
            _ => reason,
        };
        let later = case.later_failures.iter();
        let attempts = later.clone().map(|it| (it.signature.as_deref(), it.reason.clone()));
        let others = later.flat_map(|it| &it.also_failed).chain(&case.also_failed);
        let others = others.map(|it| (Some(it.signature.as_str()), it.reason.clone()));
        let all = [(case.signature.as_deref(), case.reason_without_rate())].into_iter();
        let all = all.chain(attempts).chain(others);
        all.filter(|(name, _)| name.is_some_and(signature::is_of_job))
            .map(|it| without_prefix(it.1))
            .collect()
    }

    /// Whether there are any, and the base had each of them.
    pub fn are_among<'a>(&self, of_base: impl Iterator<Item = &'a String> + Clone) -> bool {
        let is_old = |now: &String| {
            let was_named = |then: &String| self.former.contains(&(now.clone(), then.clone()));
            of_base.clone().any(|then| signature::same_bug(then, now) || was_named(then))
        };
        !self.all.is_empty() && self.all.iter().all(is_old)
    }
}

/// A machine that does not name its processor matches no other machine.
fn hardware(host: &HostFacts) -> String {
    let unnamed = || format!("an unnamed processor of {}", host.node);
    let processor = host.processor.clone().unwrap_or_else(unnamed);
    format!("{} x {processor} ({})", host.processors, host.machine)
}
