//! The Intel MPI Benchmarks, 3.x to 2021: their arguments, and what a run with them must cover.
//!
//! `tables` parses the output, and `output` checks it and takes its measurements.

mod output;
mod tables;

use itertools::Itertools;

use super::request::{ProgramRun, Ranks, doubling, warm_up_for};
use super::{BenchmarkFamily, Completeness, Invocation, RankOutput, Reading, SourceTree};

/// `-iter`, which 3.0 lacks. The C++ versions keep their option names without the dash.
pub const ITERATIONS: &str = "-iter";
pub const ITERATION_POLICY: &str = "iter_policy";
const SIZE_OPTIONS: &[&str] = &["-msglen", "-msglog", "-msgsz", "-count"];

/// The one with a command line and an output of its own.
const THREADED: &str = "IMB-MT";
const SIZES_FILE: &str = "imb-sizes.txt";

const THREADED_BENCHMARKS: &[&str] = &[
    "PingPongMT",
    "PingPingMT",
    "SendRecvMT",
    "ExchangeMT",
    "UniBandMT",
    "BiBandMT",
    "BarrierMT",
    "BcastMT",
    "ReduceMT",
    "AllReduceMT",
];

/// The IMB suite.
pub struct Imb;

impl BenchmarkFamily for Imb {
    fn names(&self) -> Vec<&'static str> {
        vec!["IMB-MPI1", "IMB-NBC", "IMB-RMA", "IMB-P2P", "IMB-EXT", "IMB-IO", THREADED]
    }

    fn is_one_sided(&self, name: &str) -> bool {
        matches!(name, "IMB-RMA" | "IMB-EXT")
    }

    fn source_tree(&self) -> Option<SourceTree> {
        // Without `-w`, a makefile that has `-Werror` would stop at a newer compiler's warnings.
        Some(SourceTree {
            file_prefix: "IMB_",
            steps: &[r#"CPPFLAGS="-w ${CPPFLAGS:-}" make CC=mpicc CXX=mpicxx"#],
        })
    }

    fn size_options(&self) -> Vec<&'static str> {
        SIZE_OPTIONS.into()
    }

    fn point_to_point_tables(&self) -> &'static [&'static str] {
        &["PingPong"]
    }

    fn invocation(&self, job: ProgramRun) -> Result<Invocation, String> {
        job.need_ranks(Ranks::AtLeast(if job.name == "IMB-IO" { 1 } else { 2 }))?;
        job.need_numbers_to_fit_an_int()?;
        let invocation = if job.name == THREADED { threaded_options(job) } else { options(job) };
        Ok(invocation.followed_by_own_args(job))
    }

    fn read(&self, job: ProgramRun, ranks: &[RankOutput], reading: &mut Reading) -> Completeness {
        output::read(job, ranks, reading)
    }
}

fn options(job: ProgramRun) -> Invocation {
    let mut invocation = Invocation::default();
    // Not -msglog, which old versions lack, which knows only powers of two, and which always adds 0.
    if let Some(sizes) = listed_sizes(job) {
        invocation.set("-msglen", SIZES_FILE);
        invocation.inputs.push((SIZES_FILE.to_owned(), sizes.iter().join("\n") + "\n"));
    }
    if let (None, Some(iterations)) = (job.option(&["-iter"]), job.request.iterations) {
        if job.has_marker(ITERATIONS) || job.has_marker(ITERATION_POLICY) {
            invocation.set("-iter", iterations);
        } else {
            invocation.notes.push(format!("this {} takes no number of iterations", job.name));
        }
    }
    invocation
}

fn threaded_options(job: ProgramRun) -> Invocation {
    let mut invocation = Invocation::default();
    if let Some(sizes) = listed_sizes(job) {
        invocation.set("-count", threaded_counts(job).iter().join(","));
        let element = threaded_element_size(job);
        if job.request.min_size.is_some()
            && sizes.iter().any(|&size| size == 0 || !size.is_multiple_of(element))
        {
            invocation.notes.push(format!(
                "{THREADED} sends whole {element}-byte elements, so sizes are rounded up"
            ));
        }
    }
    if let (None, Some(iterations)) = (job.option(&["-repeat"]), job.request.iterations) {
        invocation.set("-repeat", iterations);
        if job.option(&["-warmup"]).is_none() {
            invocation.set("-warmup", warm_up_for(iterations));
        }
    }
    invocation
}

/// The sizes that the harness gives it, unless the scenario's own arguments set them.
fn listed_sizes(job: ProgramRun) -> Option<Vec<u64>> {
    if job.option(SIZE_OPTIONS).is_some() {
        return None;
    }
    let (min, max) = job.sizes_or(0, if job.name == "IMB-IO" { 1 << 24 } else { 1 << 22 })?;
    Some(doubling(min, max).collect())
}

/// The sizes of each table before rounding, given the range in the run's heading.
/// Empty if they are in a file of the scenario's own.
fn expected_sizes(job: ProgramRun, announced: Option<(u64, u64)>) -> Vec<u64> {
    if job.name == THREADED {
        let element = threaded_element_size(job);
        return threaded_counts(job).iter().map(|count| count.saturating_mul(element)).collect();
    }
    match (listed_sizes(job), announced) {
        (Some(sizes), _) => sizes,
        (None, Some((min, max))) if job.option(&["-msglen"]).is_none() => {
            // The heading says 0 whatever the lower end of -msglog is.
            let lower_end =
                job.option(&["-msglog"]).and_then(|range| range.split_once(':')?.0.parse().ok());
            let first_power =
                lower_end.and_then(|exponent| 1u64.checked_shl(exponent)).unwrap_or(0);
            doubling(min, max).filter(|&size| size == 0 || size >= first_power).collect()
        }
        (None, _) => Vec::new(),
    }
}

fn threaded_element_size(job: ProgramRun) -> u64 {
    if job.option(&["-datatype"]) == Some("char") { 1 } else { 4 }
}

fn threaded_counts(job: ProgramRun) -> Vec<u64> {
    if let Some(counts) = job.option(&["-count"]) {
        return counts.split(',').filter_map(|count| count.parse().ok()).collect();
    }
    let Some(sizes) = listed_sizes(job) else { return vec![1, 2, 4, 8] };
    sizes.iter().map(|size| size.div_ceil(threaded_element_size(job)).max(1)).dedup().collect()
}

/// IMB-MT prints no list of what it will run, so that is worked out from its arguments.
fn threaded_benchmarks(job: ProgramRun) -> Vec<&'static str> {
    if job.option(&["-input"]).is_some() {
        return Vec::new();
    }
    let (mut chosen, mut included, mut excluded) = (Vec::new(), Vec::new(), Vec::new());
    let mut list = &mut chosen;
    for word in job.request.args.iter().flat_map(|arg| arg.split(',')) {
        match word {
            "-include" => list = &mut included,
            "-exclude" => list = &mut excluded,
            _ if word.starts_with('-') => list = &mut chosen,
            _ => list.extend(
                THREADED_BENCHMARKS.iter().copied().find(|name| name.eq_ignore_ascii_case(word)),
            ),
        }
    }
    if chosen.is_empty() {
        chosen.extend(THREADED_BENCHMARKS);
    }
    chosen.into_iter().chain(included).filter(|name| !excluded.contains(name)).collect()
}
