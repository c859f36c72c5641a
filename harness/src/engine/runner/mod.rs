//! Carries out a plan on the hosts, and sends events to a listener. It sees no scenario file.
//!
//! For each `case`, `nodes` chooses among a cluster's nodes, `build` provides the programs, `slots` waits for room, and
//! `series` adds up the attempts.
//! An `attempt` goes through `wrapper`, `launch`, `collect`, `crash_collection` and `judge`, with `proof` and `libraries`
//! for those checks. `files`, `cores` and `sysroot` store the evidence, and `symbols` names addresses. `pairs` and
//! `perf_checks` compare timings, `bindings` what two installs offer, and `abi` their libraries. `disturbances` counts
//! the attempts that other work disturbed.
//! `suites` lists and builds a suite's tests, and `turns` keeps them in order.
//! `cut_off` and `reclaim` deal with attempts that an interruption left without a verdict.
//! `benchmarks` uses `build` before there is a runner, for the benchmarks that are built from source.

mod abi;
mod attempt;
pub mod benchmarks;
mod bindings;
mod build;
mod case;
mod collect;
mod cores;
pub mod crash_collection;
mod cut_off;
pub mod disturbances;
mod files;
mod judge;
mod launch;
mod libraries;
mod nodes;
mod pairs;
pub mod perf_checks;
mod proof;
mod reclaim;
mod series;
mod slots;
mod suites;
mod symbols;
mod sysroot;
mod turns;
mod wrapper;

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;

use camino::Utf8Path;
use futures_util::future::{OptionFuture, join, join_all};
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use tokio::sync::Mutex;
use tracing::Instrument;

use crate::config::inventory::Inventory;
use crate::hosts::remote;
use crate::hosts::survey::HostSession;
use crate::model::{CaseResult, Repetition, Side, Verdict, WantedNodes};
use crate::plan::{Alternatives, Case, PlanContext, Readiness, Work};
use crate::scrub::Mask;
use crate::store::{AttemptEntry, AttemptState, UnclearedAttempts};
use build::Builds;
use case::CaseRun;
use nodes::{Claims, Unplaced};
use pairs::Pairs;
pub use perf_checks::PerfChecks;
use slots::Slots;
pub use suites::list_tests;
use turns::{Locks, Order};

/// What the runner reports about a case.
pub enum CaseEvent<'a> {
    Started(&'a Case),
    /// What a case that has more attempts to come would be recorded as, if the run ended now.
    Interim(&'a Case, &'a mut CaseResult),
    Finished(&'a Case, &'a mut CaseResult),
    /// Something to say of the run as a whole.
    Note(&'a str),
}

/// The settings that apply to all of a run's cases.
#[derive(Clone)]
pub struct Options {
    /// Cases at once, in all.
    pub jobs: Option<NonZeroU32>,
    /// In place of the scenarios' own.
    pub repetition: Repetition,
    /// It stays the same when the run is resumed.
    pub run_id: i64,
    pub resumed: bool,
    /// The name of this run, if it may use no earlier run's builds.
    pub rebuild: Option<i64>,
    pub wanted_nodes: WantedNodes,
    /// Whether a case may leave the first nodes of its cluster unasked.
    pub spreads: bool,
}

/// The runner's view of the attempts in the run's journal.
pub struct AttemptLog<'a> {
    /// From before the run was resumed.
    pub uncleared: &'a UnclearedAttempts,
    /// Gives whether the entry was written. If it was not, the caller of [`Runner::run`] ends the run.
    pub append: &'a dyn Fn(&AttemptEntry) -> bool,
}

/// What all the cases of a run share while they run.
pub struct Runner<'a> {
    attempts: AttemptLog<'a>,
    sessions: &'a [HostSession],
    folder: &'a Utf8Path,
    options: &'a Options,
    world: PlanContext<'a>,
    claims: Claims,
    perf_checks: PerfChecks<'a>,
    mask: Arc<Mask>,
    slots: Rc<Slots>,
    builds: Builds<'a>,
    locks: Locks,
    cores: cores::Tally,
}

/// Why an attempt has no verdict of its own.
#[derive(Clone, Debug, thiserror::Error)]
enum AttemptError {
    #[error(transparent)]
    Remote(#[from] remote::Error),
    /// The build failed. This is its log.
    #[error("the program would not build")]
    Build(String),
    /// The build found that the install lacks what the program tests, or that the host lacks a tool for it.
    #[error("{why}")]
    Untestable { why: String, not_in_install: bool },
    /// A host could not prepare the job, so nothing was launched.
    #[error("{0}")]
    NotStarted(String),
    #[error("{0}")]
    Local(String),
}

type Result<T, E = AttemptError> = std::result::Result<T, E>;

impl<'a> Runner<'a> {
    pub fn new(
        (inventory, sessions): (&'a Inventory, &'a [HostSession]),
        folder: &'a Utf8Path,
        options: &'a Options,
        perf_checks: PerfChecks<'a>,
        mask: Arc<Mask>,
        attempts: AttemptLog<'a>,
    ) -> Self {
        let slots = Rc::new(Slots::new(sessions, options.jobs));
        Self {
            attempts,
            builds: Builds::new(sessions, Rc::clone(&slots), options.rebuild),
            slots,
            world: PlanContext::new(inventory, sessions),
            claims: Claims::default(),
            locks: Locks::default(),
            cores: cores::Tally::default(),
            sessions,
            folder,
            options,
            perf_checks,
            mask,
        }
    }

    /// What a case of this run is called where a host records its failure.
    fn name_on_hosts(&self, case: &Case) -> String {
        format!("{}-{}", self.options.run_id, case.id)
    }

    /// Never returns if the journal cannot be written, so that nothing is launched or released without its entry.
    async fn enter_attempt(&self, case: &Case, job: &str, state: AttemptState) {
        // A resumed run may ask other nodes about an attempt than those on which it ran.
        let mut earlier = self.attempts.uncleared.get(&case.id).into_iter().flatten();
        let ran_on = earlier.find(|it| it.job == job).map(|it| &it.hosts);
        let hosts = ran_on.or(case.work().map(|work| &work.hosts)).cloned().unwrap_or_default();
        let entry = AttemptEntry { case: case.id.clone(), job: job.to_owned(), state, hosts };
        if !(self.attempts.append)(&entry) {
            std::future::pending::<()>().await;
        }
    }

    /// Dropping the future stops the jobs. `settled` are the cases that had finished before the run was resumed.
    pub async fn run(
        &'a self,
        cases: &[&'a Case],
        settled: &[(&'a Case, Verdict)],
        listener: &impl Fn(CaseEvent),
    ) {
        let order = &Order::new(cases, settled);
        let listener = &|event: CaseEvent| {
            if let CaseEvent::Finished(case, result) = &event {
                order.finish(case, result.verdict);
            }
            listener(event);
        };
        let due: HashSet<_> = cases.iter().map(|case| &case.id).collect();
        let partner = |case| self.perf_checks.partner(case).filter(|other| due.contains(&other.id));
        // A base runs when its candidate does.
        let leading =
            cases.iter().filter(|it| it.side() != Some(Side::Base) || partner(it).is_none());
        let queues = leading.filter_map(|case| Some((*case, case.work()?))).into_group_map_by(
            |(_, work)| match work.alternatives.as_deref() {
                Some(Alternatives { pool, is_pinned: false, .. }) => (Arc::clone(pool), pool.len()),
                _ => (work.nodes.iter().map(|node| node.host).collect(), 1),
            },
        );
        // Each queue keeps one case more in flight than its launching hosts can run, ready for the next free slot.
        let queues = queues.into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
        let queues = queues.map(|((hosts, launchers), queue)| {
            let slots = hosts[..launchers].iter().map(|host| self.slots.of(*host) as usize);
            stream::iter(queue).for_each_concurrent(slots.sum::<usize>() + 1, |(case, work)| {
                self.run_one((case, work), partner(case), order, listener)
                    .instrument(tracing::info_span!("case", id = case.id))
            })
        });
        let comparisons = cases.iter().filter_map(|case| match &case.readiness {
            Readiness::Comparable(pair) => Some(abi::run(self, case, pair, listener)),
            _ => None,
        });
        let comparisons = stream::iter(comparisons).for_each(|comparison| comparison);
        join(join_all(queues), comparisons).await;
    }

    async fn run_one(
        &'a self,
        (case, work): (&Case, &Work),
        base: Option<&Case>,
        order: &Order<'_>,
        listener: &impl Fn(CaseEvent),
    ) {
        let both = [case].into_iter().chain(base).collect_vec();
        for case in &both {
            let Err(reason) = order.wait(case).await else { continue };
            for case in &both {
                let (verdict, reason) = (Verdict::Skipped, reason.clone());
                listener(CaseEvent::Finished(
                    case,
                    &mut CaseResult { verdict, reason, ..case.blank_result() },
                ));
            }
            return;
        }
        let _turn = OptionFuture::from(self.locks.of_test(case).map(Mutex::lock_owned)).await;
        let placement = match self.place(&both, work, |note| listener(CaseEvent::Note(note))).await
        {
            Ok(placement) => placement,
            Err(Unplaced { reason, hosts, is_pending }) => {
                for case in both {
                    let mut uncleared = self.attempts.uncleared.get(&case.id).into_iter().flatten();
                    let mut result = CaseResult {
                        reason: reason.clone(),
                        pending: is_pending,
                        cut_off_failure: uncleared.any(AttemptEntry::has_failed),
                        // A further `--resume` must find them.
                        hosts: if is_pending { hosts.clone() } else { Vec::new() },
                        ..case.result()
                    };
                    listener(CaseEvent::Finished(case, &mut result));
                }
                return;
            }
        };
        let placed =
            if placement.cases.is_empty() { both } else { placement.cases.iter().collect() };
        // Boxed, so that the many cases which wait for a large cluster's nodes stay small.
        Box::pin(async {
            let mut runs =
                placed.iter().filter_map(|case| Some(CaseRun::new(self, case, case.work()?)));
            match (runs.next(), runs.next()) {
                (Some(run), Some(base)) => {
                    Box::pin(Pairs::new(self, base, run).run(listener)).await
                }
                (Some(run), None) => run.run(listener).await,
                (None, _) => {}
            }
        })
        .await;
    }
}

impl From<std::io::Error> for AttemptError {
    fn from(error: std::io::Error) -> Self {
        Self::Local(format!("cannot store the case's evidence: {error}"))
    }
}
