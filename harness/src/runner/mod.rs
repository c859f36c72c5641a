//! Carries out a plan on the hosts and tells a listener what happens. It sees no scenario file.

mod attempt;
mod autopsy;
mod build;
mod collect;
mod cores;
mod files;
mod launch;
mod slots;
mod sysroot;

use std::num::NonZeroU32;
use std::time::Instant;

use camino::Utf8Path;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use tracing::Instrument;

use crate::evidence::signature;
use crate::plan::{Case, Work};
use crate::record::{CaseResult, Verdict};
use crate::remote;
use crate::survey::Site;
use build::Builds;
use files::CaseFiles;
use slots::Slots;

pub enum Event<'a> {
    Started(&'a Case),
    Finished(&'a CaseResult),
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Cases at once, in all.
    pub jobs: Option<NonZeroU32>,
    /// In place of the scenarios' `repeat`.
    pub repeat: Option<u32>,
    pub until_failure: bool,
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
                    let result = self
                        .case(case, work, listener)
                        .instrument(tracing::info_span!("case", id = case.id))
                        .await;
                    listener(Event::Finished(&result));
                },
            )
        });
        join_all(queues).await;
    }

    /// One failing attempt fails the case, and the first of them keeps its evidence.
    async fn case(&self, case: &Case, work: &Work, listener: &impl Fn(Event)) -> CaseResult {
        let files = CaseFiles::new(self.folder, &case.id);
        let blank = CaseResult { pending: false, ..case.result() };
        let witness = match self.builds.provide(self, work).await {
            Ok(witness) => witness,
            Err(trouble) => return trouble.into_result(blank, &files),
        };
        let _turn = self.slots.for_case(work).await;
        listener(Event::Started(case));

        let started = Instant::now();
        let endless = if self.options.until_failure && case.scenario.repeat == 1 {
            u32::MAX
        } else {
            case.scenario.repeat
        };
        let (mut kept, mut attempts, mut failed_attempts) = (blank.clone(), 0, 0);
        while attempts < self.options.repeat.unwrap_or(endless) {
            let evidence = (failed_attempts == 0).then_some(&files);
            let attempt = attempt::Attempt {
                runner: self,
                case,
                work,
                witness: witness.as_deref(),
                files: evidence,
            };
            let result = attempt
                .run(blank.clone())
                .await
                .unwrap_or_else(|trouble| trouble.into_result(blank.clone(), &files));
            let verdict = result.verdict;
            attempts += 1;
            match (failed_attempts, verdict) {
                (0, _) => kept = result,
                (_, Verdict::Error) => kept.notes.push(format!(
                    "attempt {attempts} could not be carried out: {}",
                    result.reason
                )),
                _ => {}
            }
            failed_attempts += u32::from(verdict.is_failure());
            if matches!(verdict, Verdict::Error | Verdict::Skipped)
                || (verdict.is_failure() && self.options.until_failure)
            {
                break;
            }
        }
        if attempts > 1 && failed_attempts > 0 {
            kept.reason += &format!("; {failed_attempts} of {attempts} attempts failed");
        }
        CaseResult {
            attempts,
            failed_attempts,
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            ..kept
        }
    }
}

impl Trouble {
    fn into_result(self, blank: CaseResult, files: &CaseFiles) -> CaseResult {
        let Self::Build(log) = &self else {
            return CaseResult { verdict: Verdict::Error, reason: self.to_string(), ..blank };
        };
        CaseResult {
            verdict: Verdict::Failed,
            reason: format!("{self}: {}", crate::evidence::reason::compiler_complaint(log)),
            signature: Some(signature::of_job("build")),
            excerpt: Some(files::last_lines(log)),
            evidence: files.write("build.log", log).into_iter().collect(),
            ..blank
        }
    }
}

impl From<std::io::Error> for Trouble {
    fn from(error: std::io::Error) -> Self {
        Self::Local(format!("cannot store the case's evidence: {error}"))
    }
}
