//! The built-in probes: their arguments, and the lines by which they report.

use super::probe_list::{PROBES, Probe};
use super::reading::{Metric, check_sizes};
use super::request::{ProgramRun, Ranks, doubling};
use super::rows::whole_lines;
use super::{
    BenchmarkFamily, Completeness, Invocation, Origin, RankOutput, Reading, Request, Test,
};

const DEFAULT_MIN: u64 = 1;
const DEFAULT_MAX: u64 = 4 << 20;

/// The suite of built-in probes.
pub struct Probes;

impl BenchmarkFamily for Probes {
    fn names(&self) -> Vec<&'static str> {
        PROBES.iter().map(|probe| probe.name).collect()
    }

    fn is_timed(&self, name: &str) -> bool {
        Probe::named(name).is_timed
    }

    fn origin(&self, name: &str) -> Origin {
        Probe::named(name).origin()
    }

    fn tests(&self, name: &str, components: &[String]) -> Vec<Test> {
        Probe::named(name).tests(components)
    }

    fn attaches_a_debugger(&self, name: &str) -> bool {
        name == "debugger"
    }

    fn size_options(&self) -> Vec<&'static str> {
        vec!["--min", "--max"]
    }

    fn point_to_point_tables(&self) -> &'static [&'static str] {
        &["bandwidth", "latency"]
    }

    fn invocation(&self, job: ProgramRun) -> Result<Invocation, String> {
        job.need_ranks(Ranks::AtLeast(Probe::named(job.name).fewest_ranks))?;
        job.need_numbers_to_fit_an_int()?;
        let mut invocation = Invocation::default();
        for (option, value) in options(job) {
            if let (None, Some(value)) = (job.option(&[option]), value) {
                invocation.set(option, value);
            }
        }
        Ok(invocation.followed_by_own_args(job))
    }

    fn read(&self, job: ProgramRun, ranks: &[RankOutput], reading: &mut Reading) -> Completeness {
        let read = |(rank, output)| RankReport::read(job, rank, output, reading);
        let accounts: Vec<_> = (0..).zip(ranks).map(read).collect();
        // One rank that sees another job size is enough to make it wrong.
        let job_sizes = accounts.iter().filter_map(|account| Some(account.started_as?.1));
        reading.job_size = job_sizes.min_by_key(|&size| size == job.request.ranks);
        let expected = if self.is_timed(job.name) { timed_sizes(job) } else { Vec::new() };
        if accounts.first().is_some_and(|first| first.started_as.is_some()) {
            reading.expect_sizes(expected.iter().copied());
        }

        for rank in 0..job.request.ranks {
            accounts.get(rank as usize).unwrap_or(&RankReport::default()).check(rank, job)?;
        }
        if reading.skipped.is_some() {
            return Ok(());
        }
        if accounts.iter().all(|account| account.checks.unwrap_or(0) == 0) {
            return Err(format!("{} checked nothing", job.name));
        }
        let seen: Vec<_> =
            reading.measurements.iter().filter_map(|measurement| measurement.size).collect();
        check_sizes(job.name, &seen, &expected)
    }
}

fn timed_sizes(job: ProgramRun) -> Vec<u64> {
    let [min, max, _] = options(job).map(|(option, value)| job.number(&[option]).or(value));
    let request = Request { min_size: min, max_size: max, ..Request::default() };
    let sizes = ProgramRun { request: &request, ..job }.sizes_or(DEFAULT_MIN, DEFAULT_MAX);
    let (min, max) = sizes.unwrap_or((DEFAULT_MIN, DEFAULT_MAX));
    doubling(min, max).collect()
}

fn options(job: ProgramRun) -> [(&'static str, Option<u64>); 3] {
    let Request { min_size, max_size, iterations, .. } = *job.request;
    [("--min", min_size), ("--max", max_size), ("--iterations", iterations)]
}

/// What one rank's probe printed.
#[derive(Default)]
struct RankReport {
    /// Its rank and its job's size.
    started_as: Option<(u32, u32)>,
    checks: Option<u64>,
}

impl RankReport {
    fn read(job: ProgramRun, rank: u32, output: &RankOutput, reading: &mut Reading) -> RankReport {
        let mut account = RankReport::default();
        for line in whole_lines(&output.stdout) {
            // The MPI may have left a line of its own unfinished.
            let said = line.split_once("probe: ").and_then(|(_, said)| said.split_once(' '));
            let Some((verb, text)) = said else { continue };
            match (verb, &text.split(' ').collect::<Vec<_>>()[..]) {
                ("start", &[name, "rank", rank, "of", size]) if name == job.name => {
                    account.started_as = rank.parse().ok().zip(size.parse().ok());
                }
                ("done", &[name, "checks", checks]) if name == job.name => {
                    account.checks = checks.parse().ok()
                }
                ("measure", &[metric, unit, size, value]) => {
                    if let (Ok(size), Ok(value)) = (size.parse(), value.parse()) {
                        let metric = Metric(metric, unit);
                        reading.measure(job.name, metric, job.request.ranks, Some(size), value);
                        reading.last_size = Some(size);
                    }
                }
                ("next", &[size]) => reading.next_size = size.parse().ok(),
                ("size", &[size]) => {
                    (reading.last_size, reading.next_size) =
                        (size.parse().ok().or(reading.last_size), None);
                }
                ("wrong", _) => {
                    let (check, message) = text.split_once(": ").unwrap_or((job.name, text));
                    reading.found_wrong(rank, check, message);
                }
                ("untested", _) => reading.untested.push(text.to_owned()),
                ("skip", _) => reading.skipped = Some(text.to_owned()),
                _ => {}
            }
        }
        account
    }

    fn check(&self, rank: u32, job: ProgramRun) -> Result<(), String> {
        let Some((own_rank, size)) = self.started_as else {
            return Err(format!("rank {rank} never said that it had started"));
        };
        let ranks = job.request.ranks;
        if (own_rank, size) != (rank, ranks) {
            return Err(format!(
                "rank {rank} of {ranks} took itself for rank {own_rank} of {size}"
            ));
        }
        self.checks.map(drop).ok_or_else(|| format!("rank {rank} never said that it was done"))
    }
}
