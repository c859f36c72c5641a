//! The programs that the harness knows: where to find each, its arguments, and what its output says.
//!
//! Nothing here does I/O. A new family of benchmarks implements [`BenchmarkFamily`] and takes a line in [`BENCHMARK_FAMILIES`].
//!
//! The families are `osu`, `imb`, `netpipe` and `probes` with its `probe_list`, and `locations` says where they are installed. `request` is
//! what a program is asked to do, `parts` are a probe's tests, `rows` and `reading` are what it printed, and `samples` joins several attempts.
//! `measure` reads the timings of a user's own program.

mod imb;
mod locations;
mod measure;
mod netpipe;
mod osu;
mod parts;
mod probe_list;
mod probes;
mod reading;
mod request;
mod rows;
mod samples;
#[cfg(test)]
mod tests;

use std::fmt;

pub use locations::{Origin, SYSTEM_WIDE, SourceTree, UNDER_PREFIX};
pub use measure::Measure;
pub use parts::{Start, Test};
pub use reading::{Reading, WrongData};
pub use request::{Invocation, Request};
pub use rows::RankOutput;
pub use samples::{MOST_SAMPLES, Samples};

use request::ProgramRun;

const BENCHMARK_FAMILIES: &[&dyn BenchmarkFamily] =
    &[&osu::Osu, &imb::Imb, &netpipe::NetPipe, &probes::Probes];

/// Fixed strings to look for in an installed binary. Those found tell which options that build
/// understands, at less cost than a job that asks it. They are printable ASCII.
pub const DIALECT_MARKERS: &[&str] = &[
    osu::SIZE_RANGE,
    osu::SIZE_FACTOR,
    osu::LARGEST_SIZE,
    osu::ITERATIONS,
    osu::ITERATIONS_IN_SYNOPSIS,
    osu::WARM_UP,
    osu::WARM_UP_IN_MBW_MR,
    osu::MEMORY_LIMIT,
    osu::WINDOW_KIND,
    imb::ITERATIONS,
    imb::ITERATION_POLICY,
    netpipe::CLOSING_WORDS,
];

/// The error is why a program's output is not that of a whole run.
type Completeness = Result<(), String>;

/// A family of programs that share their options and the format of their output.
trait BenchmarkFamily: Sync {
    fn names(&self) -> Vec<&'static str>;

    fn is_timed(&self, _name: &str) -> bool {
        true
    }

    fn is_one_sided(&self, _name: &str) -> bool {
        false
    }

    fn attaches_a_debugger(&self, _name: &str) -> bool {
        false
    }

    fn tests(&self, _name: &str, _components: &[String]) -> Vec<Test> {
        Vec::new()
    }

    fn origin(&self, name: &str) -> Origin {
        Origin::Installed { file_names: locations::packaged_names(name) }
    }

    fn source_tree(&self) -> Option<SourceTree> {
        None
    }

    /// The options that win over a scenario's `sizes`. Each takes a value.
    fn size_options(&self) -> Vec<&'static str>;

    /// Collectives cut their messages up, so only these tables show what size really travelled.
    fn point_to_point_tables(&self) -> &'static [&'static str];

    fn invocation(&self, job: ProgramRun) -> Result<Invocation, String>;

    /// Puts what the output says into `reading`.
    fn read(&self, job: ProgramRun, ranks: &[RankOutput], reading: &mut Reading) -> Completeness;
}

/// A benchmark or a built-in probe.
#[derive(Clone)]
pub struct KnownProgram {
    family: &'static dyn BenchmarkFamily,
    name: &'static str,
}

/// The canonical name of every known program.
pub fn names() -> impl Iterator<Item = &'static str> {
    KnownProgram::all().map(|known| known.name)
}

/// Each benchmark that is looked for on a host, with the names that its file may have.
pub fn installed() -> impl Iterator<Item = (&'static str, Vec<String>)> {
    KnownProgram::all().filter_map(|known| match known.origin() {
        Origin::Installed { file_names } => Some((known.name, file_names)),
        _ => None,
    })
}

/// The source of each family that a user can supply, with the benchmarks that it holds.
pub fn source_trees() -> impl Iterator<Item = (SourceTree, Vec<&'static str>)> {
    BENCHMARK_FAMILIES.iter().filter_map(|family| Some((family.source_tree()?, family.names())))
}

impl KnownProgram {
    /// Letter case does not matter, and `-` is the same as `_`.
    pub fn named(name: &str) -> Option<KnownProgram> {
        let plain = |name: &str| name.to_ascii_lowercase().replace('-', "_");
        let wanted = plain(name);
        KnownProgram::all().find(|known| plain(known.name) == wanted)
    }

    fn all() -> impl Iterator<Item = KnownProgram> {
        BENCHMARK_FAMILIES.iter().flat_map(|&family| {
            family.names().into_iter().map(move |name| KnownProgram { family, name })
        })
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it reports timings, which other work on the host would disturb.
    pub fn is_timed(&self) -> bool {
        self.family.is_timed(self.name)
    }

    /// Whether all that it measures is one-sided operations.
    pub fn is_one_sided(&self) -> bool {
        self.family.is_one_sided(self.name)
    }

    pub fn attaches_a_debugger(&self) -> bool {
        self.family.attaches_a_debugger(self.name)
    }

    /// Empty for a program that is one test. `components` are those of the install.
    pub fn tests(&self, components: &[String]) -> Vec<Test> {
        self.family.tests(self.name, components)
    }

    pub fn origin(&self) -> Origin {
        self.family.origin(self.name)
    }

    pub fn size_options(&self) -> Vec<&'static str> {
        self.family.size_options()
    }

    /// The largest message that is sure to have travelled whole.
    pub fn largest_message(&self, reading: &Reading) -> Option<u64> {
        let tables = self.family.point_to_point_tables();
        let rows = reading.measurements.iter();
        let sent = rows.filter(|row| row.ranks > 1 && tables.contains(&row.table.as_str()));
        sent.filter_map(|row| row.size).max()
    }

    /// `markers` are the [`DIALECT_MARKERS`] that its binary holds. The error says what the program cannot do.
    pub fn invocation(&self, request: &Request, markers: &[String]) -> Result<Invocation, String> {
        if let (Some(min), Some(max)) = (request.min_size, request.max_size)
            && min > max
        {
            return Err(format!("no size is at least {min} and at most {max} bytes"));
        }
        self.family.invocation(ProgramRun { name: self.name, request, markers })
    }

    /// Reads the output of the job that [`KnownProgram::invocation`] described. `ranks` is indexed by rank.
    pub fn read(&self, request: &Request, markers: &[String], ranks: &[RankOutput]) -> Reading {
        let ranks: Vec<_> = ranks.iter().map(rows::without_diagnostics).collect();
        let mut reading = Reading::default();
        let job = ProgramRun { name: self.name, request, markers };
        reading.incomplete = self.family.read(job, &ranks, &mut reading).err();
        reading.check_that_time_passed();
        reading.without_repeats()
    }
}

impl PartialEq for KnownProgram {
    fn eq(&self, other: &KnownProgram) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for KnownProgram {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
