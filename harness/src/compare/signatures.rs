//! A case's signatures, and whether a base had them.

use itertools::Itertools;

use crate::diagnosis::signature;
use crate::model::{CaseResult, InstallFacts};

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
