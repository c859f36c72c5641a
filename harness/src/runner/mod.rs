//! Carries out a plan on the hosts and tells a listener what happens. It sees no scenario file.

mod attempt;
mod autopsy;
mod build;
mod case;
mod collect;
mod cores;
mod files;
mod launch;
mod series;
mod slots;
mod sysroot;
mod wrapper;

use std::num::NonZeroU32;

use camino::Utf8Path;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use tracing::Instrument;

use crate::plan::Case;
use crate::record::CaseResult;
use crate::remote;
use crate::scenario::Repetition;
use crate::survey::Site;
use build::Builds;
use case::CaseRun;
use slots::Slots;

pub enum Event<'a> {
    Started(&'a Case),
    /// What a case that has more attempts to come would be recorded as, if the run ended now.
    Interim(&'a Case, &'a mut CaseResult),
    Finished(&'a Case, &'a mut CaseResult),
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Cases at once, in all.
    pub jobs: Option<NonZeroU32>,
    /// In place of the scenarios' own.
    pub repetition: Repetition,
    /// The same again when the run is resumed.
    pub run_id: i64,
    pub resumed: bool,
}

pub struct Runner<'a> {
    sites: &'a [Site],
    folder: &'a Utf8Path,
    options: Options,
    slots: Slots,
    builds: Builds,
    cores: cores::Tally,
}

/// Why an attempt has no verdict of its own.
#[derive(Clone, Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Remote(#[from] remote::Error),
    /// The compiler's or the build steps' log.
    #[error("the program would not build")]
    Build(String),
    #[error("{0}")]
    Local(String),
}

impl<'a> Runner<'a> {
    pub fn new(sites: &'a [Site], folder: &'a Utf8Path, options: Options) -> Self {
        Self {
            slots: Slots::new(sites, options.jobs),
            builds: Builds::default(),
            cores: cores::Tally::default(),
            sites,
            folder,
            options,
        }
    }

    /// What a case of this run is called where a host leaves word of it.
    fn name_on_hosts(&self, case: &Case) -> String {
        format!("{}-{}", self.options.run_id, case.id)
    }

    /// Dropping the future stops the jobs.
    pub async fn run<'c>(&self, cases: impl Iterator<Item = &'c Case>, listener: &impl Fn(Event)) {
        let runnable = cases.filter_map(|case| Some((case, case.work()?)));
        let queues = runnable
            .into_group_map_by(|(_, work)| work.nodes.iter().map(|node| node.host).collect_vec());
        // Each queue keeps one case more in flight than its host can run, ready for the next free slot.
        let queues = queues.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).map(|(hosts, queue)| {
            stream::iter(queue).for_each_concurrent(
                self.slots.of(hosts[0]) as usize + 1,
                |(case, work)| async move {
                    let mut result = CaseRun::new(self, case, work)
                        .run(listener)
                        .instrument(tracing::info_span!("case", id = case.id))
                        .await;
                    listener(Event::Finished(case, &mut result));
                },
            )
        });
        join_all(queues).await;
    }
}

impl From<std::io::Error> for Trouble {
    fn from(error: std::io::Error) -> Self {
        Self::Local(format!("cannot store the case's evidence: {error}"))
    }
}
