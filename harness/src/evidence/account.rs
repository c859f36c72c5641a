//! The ranks that failed by themselves, each with one account of how. Ranks that were cleaned up, or
//! that only lost a peer, are not blamed.

mod sources;

use itertools::Itertools;

use self::sources::Sources;
use super::failure::{Failure, FailureKind};
use super::job::{JobRecord, RankRecord, is_sent_from_outside};
use super::{hint, logs};
use crate::programs::WrongData;

pub struct Account<'a> {
    pub record: &'a RankRecord,
    pub failure: Failure,
}

/// First one first.
pub fn accounts<'a>(job: &'a JobRecord, wrong: &[WrongData]) -> Vec<Account<'a>> {
    let from_launcher =
        if job.went_wrong() { logs::read(&job.launcher_output).failures } else { Vec::new() };
    let accounts = job.ranks.iter().filter_map(|record| {
        let wrong = wrong.iter().find(|wrong| Some(wrong.rank) == record.rank);
        let failure = Sources::of_suspect(job, record, &from_launcher, wrong)?.merge()?;
        Some(Account { record, failure })
    });
    // A rank that lost its record took the launcher down before any other could write one.
    let accounts = accounts
        .sorted_by_key(|account| (account.failure.signal.is_none(), account.record.failure_order));
    without_victims(job, accounts.collect())
}

fn without_victims<'a>(job: &JobRecord, accounts: Vec<Account<'a>>) -> Vec<Account<'a>> {
    let is_killed = |account: &Account| {
        account.failure.kind == FailureKind::Crash
            && account.failure.signal.as_deref().is_some_and(is_sent_from_outside)
    };
    let lost_a_peer = |account: &Account| hint::blames_a_peer(&account.failure);
    // MPI_Abort has the launcher kill the others before its own rank has ended.
    let came_first = |one: &Account, other: &Account| {
        one.record.failure_order < other.record.failure_order
            || (one.failure.signal.is_none() && one.failure.kind != FailureKind::Exit)
    };
    // A benchmark that finds wrong data has all its ranks exit with an error.
    let found_wrong_data =
        accounts.iter().any(|account| account.failure.kind == FailureKind::WrongData);
    let is_victim = |account: &Account| {
        let causes = || {
            accounts.iter().filter(|other| !std::ptr::eq(*other, account) && !lost_a_peer(other))
        };
        (is_killed(account) && causes().any(|other| came_first(other, account)))
            || (lost_a_peer(account) && (job.is_hung() || causes().next().is_some()))
            || (found_wrong_data && account.failure.kind == FailureKind::Exit)
    };
    let blamed = accounts.iter().map(|account| !is_victim(account)).collect_vec();
    accounts
        .into_iter()
        .zip(blamed)
        .filter_map(|(account, blamed)| blamed.then_some(account))
        .collect()
}
