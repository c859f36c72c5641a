//! NetPIPE 3.7 and 5.x, which share a name and a way of choosing sizes, and little else.

use regex::regex;

use super::reading::{MEBI_IN_MEGA, Metric, no_results};
use super::request::{ProgramRun, Ranks};
use super::rows::lines_of_all;
use super::{
    BenchmarkFamily, Completeness, Invocation, Origin, RankOutput, Reading, Request, SourceTree,
    locations,
};

/// How 5.x begins its last line. 3.7 has none.
pub const CLOSING_WORDS: &str = "Completed with";

const DEFAULT_END: u64 = 10_000_000;

/// An option's spellings start with the one that the harness uses.
struct Version {
    start: &'static [&'static str],
    end: &'static [&'static str],
    repeats: &'static [&'static str],
    perturbation: &'static [&'static str],
    /// Flags that turn perturbation off.
    unperturbed: &'static [&'static str],
    /// A flag that moves the start, and where to.
    moves_start: (&'static str, u64),
    ranks: Ranks,
    first_row_number: usize,
    /// It ends the sweep after a transfer that takes this long.
    transfer_limit_us: f64,
    /// What its "Mbps" is in 10^6 bits a second.
    megabit: f64,
}

const VERSION_3: Version = Version {
    start: &["-l"],
    end: &["-u"],
    repeats: &["-n"],
    perturbation: &["-p"],
    unperturbed: &["-i"],
    moves_start: ("-i", 5),
    ranks: Ranks::Two,
    first_row_number: 0,
    transfer_limit_us: 1e6,
    megabit: MEBI_IN_MEGA,
};

const VERSION_5: Version = Version {
    start: &["--start", "-start"],
    end: &["--end", "-end"],
    repeats: &["--repeats", "--repeat", "-repeats", "-repeat"],
    perturbation: &["--pert", "--perturbation", "-pert"],
    unperturbed: &["--fac2", "--factorsof2", "--quick", "--quicker", "--quickest"],
    moves_start: ("--workload", 1 << 20),
    ranks: Ranks::Pairs,
    first_row_number: 1,
    transfer_limit_us: 10e6,
    megabit: 1.0,
};

/// The NetPIPE suite.
pub struct NetPipe;

impl BenchmarkFamily for NetPipe {
    fn names(&self) -> Vec<&'static str> {
        vec!["netpipe"]
    }

    fn origin(&self, _name: &str) -> Origin {
        // Debian's NPopenmpi2 is another program, which tests one-sided calls.
        let mut file_names = locations::packaged_names("NPmpi");
        file_names.extend(["NPopenmpi", "NPmpich2", "NPmpich"].map(String::from));
        Origin::Installed { file_names }
    }

    fn source_tree(&self) -> Option<SourceTree> {
        // Its makefile ignores the `CFLAGS` of the environment, and its C is older than compilers now assume.
        Some(SourceTree {
            file_prefix: "netpipe",
            steps: &[r#"make mpi CFLAGS="$CFLAGS -std=gnu99""#],
        })
    }

    fn size_options(&self) -> Vec<&'static str> {
        let versions = [VERSION_3, VERSION_5];
        versions.iter().flat_map(|it| [it.start, it.end, it.perturbation].concat()).collect()
    }

    fn point_to_point_tables(&self) -> &'static [&'static str] {
        &["netpipe"]
    }

    fn invocation(&self, job: ProgramRun) -> Result<Invocation, String> {
        let version = version_of(job);
        job.need_ranks(version.ranks)?;
        job.need_numbers_to_fit_an_int()?;
        let Sweep { start, end, perturbation } = Sweep::of(job);
        if start > end {
            return Err(format!("netpipe has no size from {start} to {end} bytes"));
        }

        // The scenario's arguments go first, because some of them reset the start.
        let mut invocation = Invocation::default().followed_by_own_args(job);
        let Request { min_size, max_size, iterations, .. } = *job.request;
        // The end goes before the start, which 5.x checks against it at once.
        let options = [
            (version.end, min_size.or(max_size).map(|_| end)),
            (version.start, min_size.map(|_| start)),
            (version.perturbation, (start == end).then_some(perturbation)),
            (version.repeats, iterations),
        ];
        for (spellings, value) in options {
            if let (None, Some(value)) = (job.option(spellings), value) {
                invocation.set(spellings[0], value);
            }
        }
        if min_size == Some(0) {
            invocation.notes.push("netpipe sends no empty message".to_owned());
        }
        Ok(invocation)
    }

    fn read(&self, job: ProgramRun, ranks: &[RankOutput], reading: &mut Reading) -> Completeness {
        let version = version_of(job);
        let progress = ranks
            .first()
            .map_or("", |rank| if is_version_5(job) { &rank.stdout } else { &rank.stderr });
        let sizes = Sweep::of(job).sizes(job);
        let rows = rows_in(progress, version, &sizes);

        for row in &rows {
            row.record(job, reading);
        }
        if let Some(row) = rows.last().filter(|row| row.is_finished()) {
            let next = row.number.saturating_add(1).saturating_sub(version.first_row_number);
            let gave_up = row.microseconds >= Some(version.transfer_limit_us);
            reading.expect_sizes(sizes.get(next).copied().filter(|_| !gave_up));
        }
        for (rank, line) in lines_of_all(ranks) {
            if let Some(start) = line.find("Integrity check failed") {
                reading.found_wrong(rank, "integrity", &line[start..]);
            } else if line.contains("Need at least two processes") {
                reading.job_size = Some(1);
            }
        }

        let Some(last) = rows.last() else { return Err(no_results(job.name, ranks)) };
        for (number, row) in (version.first_row_number..).zip(&rows) {
            if row.number != number {
                return Err(format!("netpipe has no row before the one for {} bytes", row.size));
            }
            if !row.is_finished() {
                return Err(format!("netpipe began {} bytes and did not finish", row.size));
            }
        }

        let end = sizes.last().copied().unwrap_or(0);
        let is_short = rows.len() < sizes.len();
        let gave_up =
            is_short && last.microseconds.is_some_and(|time| time >= version.transfer_limit_us);
        let is_whole = match is_version_5(job) {
            true => regex!(r"Completed with .* latency\n").is_match(progress),
            false => !is_short || gave_up,
        };
        if !is_whole && is_short {
            return Err(format!("netpipe stops at {} bytes, short of {end}", last.size));
        }
        if !is_whole {
            return Err("netpipe never said that it had completed".to_owned());
        }
        if is_short {
            let why = if gave_up { "it stops once a transfer is slow" } else { "it ended there" };
            reading.untested.push(format!("netpipe above {} bytes: {why}", last.size));
        }
        Ok(())
    }
}

fn is_version_5(job: ProgramRun) -> bool {
    job.has_marker(CLOSING_WORDS)
}

fn version_of(job: ProgramRun) -> &'static Version {
    if is_version_5(job) { &VERSION_5 } else { &VERSION_3 }
}

struct Sweep {
    start: u64,
    end: u64,
    perturbation: u64,
}

impl Sweep {
    fn of(job: ProgramRun) -> Sweep {
        let version = version_of(job);
        // Of two arguments that set the same thing, the later one holds.
        let last_of = |spellings: &[&str]| {
            let mut args = job.request.args.iter();
            args.rposition(|arg| spellings.iter().any(|spelling| arg.starts_with(spelling)))
        };
        let (mover, moved_start) = version.moves_start;
        let start = match job.number(version.start) {
            Some(_) if last_of(&[mover]) > last_of(version.start) => moved_start,
            Some(start) => start,
            None => {
                job.request.min_size.unwrap_or(if job.has_flag(&[mover]) { moved_start } else { 1 })
            }
        };
        let start = start.max(1);
        let asked_end = job.sizes_or(1, DEFAULT_END).map_or(DEFAULT_END, |(_, max)| max);
        let end = job.number(version.end).unwrap_or(asked_end);
        let perturbation = match job.number(version.perturbation) {
            _ if last_of(version.unperturbed) > last_of(version.perturbation) => 0,
            Some(perturbation) => perturbation,
            None if start == end => 0,
            None => 3,
        };
        Sweep { start, end, perturbation }
    }

    /// The size of each row. The step doubles at every other stride, and once it is wide enough, each
    /// size is run with a neighbour on either side.
    fn sizes(&self, job: ProgramRun) -> Vec<u64> {
        let only_doubles = job.has_flag(&["--fac2", "--factorsof2"]);
        let mut sizes = Vec::new();
        let (mut size, mut step, mut strides) =
            (self.start, (self.start / 2).max(1), usize::from(self.start > 1));
        while size <= self.end.min(u32::MAX.into()) {
            if only_doubles {
                step = size;
            } else if strides > 2 && strides % 2 == 1 {
                step *= 2;
            }
            let is_perturbed = self.perturbation > 0 && step - 1 > self.perturbation;
            if is_perturbed {
                let offset = self.perturbation;
                sizes.extend([size.saturating_sub(offset), size, size + offset]);
            } else {
                sizes.push(size);
            }
            // 5.x counts rows where 3.7 counts strides.
            strides += if is_perturbed && is_version_5(job) { 3 } else { 1 };
            size += step;
        }
        sizes
    }
}

/// A size is announced before its transfers, and its results follow on the same line.
struct Row {
    number: usize,
    size: u64,
    megabits_a_second: Option<f64>,
    microseconds: Option<f64>,
    failures: Option<u64>,
}

fn rows_in(progress: &str, version: &Version, sizes: &[u64]) -> Vec<Row> {
    let announcement = regex!(r"([0-9]+): +([0-9.]+) +(bytes|[KMG]?B) +[0-9]+ times -->");
    let timing = regex!(
        r"(-?(?:[0-9.]+|inf|nan)) +([KMGT]?)bps +in +(-?(?:[0-9.]+|inf|nan)) +([num]?)secs?\b.*\n"
    );
    let failures = regex!(r"([0-9]+) failures.*\n|Integrity check passed\n");

    // Whatever the MPI prints during the transfers comes between an announcement and its results.
    let rows = announcement.captures_iter(progress).zip(announcement.split(progress).skip(1));
    rows.filter_map(|(announced, results)| {
        let (_, [number, size, unit]) = announced.extract();
        let number: usize = number.parse().ok()?;
        let printed_size = (size.parse::<f64>().ok()? * scale_of(unit)).round() as u64;
        // 5.x prints large sizes to three decimals, so the last digits come from the sweep.
        let index = number.checked_sub(version.first_row_number);
        let exact_size = index.and_then(|index| sizes.get(index).copied());
        let size =
            exact_size.filter(|size| size.abs_diff(printed_size) as f64 <= scale_of(unit) / 2e3);

        let timing = timing.captures(results).map(|found| found.extract::<4>().1);
        let in_units_of = |base: f64, value: &str, prefix| {
            Some(value.parse::<f64>().ok()? * (scale_of(prefix) / base))
        };
        Some(Row {
            number,
            size: size.unwrap_or(printed_size),
            megabits_a_second: timing.and_then(|[rate, prefix, ..]| in_units_of(1e6, rate, prefix)),
            microseconds: timing.and_then(|[.., time, prefix]| in_units_of(1e-6, time, prefix)),
            failures: failures
                .captures(results)
                .and_then(|found| found.get(1).map_or("0", |it| it.as_str()).parse().ok()),
        })
    })
    .collect()
}

fn scale_of(unit: &str) -> f64 {
    const PREFIXES: [(char, f64); 7] =
        [('n', 1e-9), ('u', 1e-6), ('m', 1e-3), ('K', 1e3), ('M', 1e6), ('G', 1e9), ('T', 1e12)];
    PREFIXES.iter().find(|(prefix, _)| unit.starts_with(*prefix)).map_or(1.0, |&(_, scale)| scale)
}

impl Row {
    fn is_finished(&self) -> bool {
        self.microseconds.is_some() || self.failures.is_some()
    }

    fn record(&self, job: ProgramRun, reading: &mut Reading) {
        let size = Some(self.size);
        if !self.is_finished() {
            reading.size_in_flight = size;
            return;
        }
        if let (Some(megabits), Some(microseconds)) = (self.megabits_a_second, self.microseconds) {
            let megabytes = megabits * version_of(job).megabit / 8.0;
            reading.measure(job.name, Metric::LATENCY, job.request.ranks, size, microseconds);
            reading.measure(job.name, Metric::BANDWIDTH, job.request.ranks, size, megabytes);
        }
        let wrong = self.failures.filter(|count| *count > 0).map(|count| {
            ("integrity", format!("netpipe counted {count} failures at {} bytes", self.size))
        });
        reading.finish_row(size, wrong);
    }
}
