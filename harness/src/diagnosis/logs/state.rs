//! What the formats have found so far. A handler, a debugger, the kernel, a shell and the launcher may all report the
//! same crash, so each report is kept apart until the end.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;

use super::Kind;
use super::hit::Hit;
use super::prefix::Place;
use super::stack::Stack;
use crate::diagnosis::job::is_sent_from_outside;
use crate::diagnosis::signal;
use crate::model::{Arch, Failure, FailureKind};

/// How many processes each reporter may describe. Any more are only counted.
pub const MOST_REPORTS: usize = 256;
const MOST_WARNINGS: usize = 16;
const MOST_JOB_FAILURES: usize = 64;

/// The reports and other facts that have been read from a log so far.
#[derive(Default)]
pub struct ParseState {
    pub reports: Vec<CrashReport>,
    /// How many processes each reporter has described, kept or not.
    pub counts: HashMap<Quota, usize>,
    /// What went wrong with a job as a whole.
    pub job_failures: Vec<JobFailure>,
    /// A limit that LSF reported before the job's output. It belongs after that output.
    pub limit_at_the_end: Option<JobFailure>,
    pub failed_cases: Vec<FrameworkTest>,
    /// The case that is running, or whose output a framework is showing.
    pub case: Option<FrameworkTest>,
    /// The number and name of each test that CTest has started and not yet judged.
    pub running: Vec<(u32, Option<String>)>,
    /// Goes up wherever a runner may begin to repeat earlier output.
    pub copy: u64,
    /// Whether this is the output of one of the harness's own jobs.
    pub is_of_a_run: bool,
    pub warnings: Vec<String>,
    pub architectures: Vec<Arch>,
    /// Where the program said that it was about to call `MPI_Finalize`.
    pub finalizing_since: Option<Place>,
    /// The lowest id among the threads that gdb has listed for the core that it is opening.
    pub oldest_thread: Option<u32>,
    /// The messages of processes that found themselves in a job of one rank, with their places.
    pub lone_ranks: Vec<(String, Place)>,
}

/// A reporter, and whether it reports a process that merely exited or was killed. Those are counted apart, so that a
/// thousand of them cannot crowd out the one that crashed.
pub type Quota = (Reporter, bool);

/// What a log says of one job.
#[derive(Default)]
pub struct LoggedJob {
    pub reports: Vec<CrashReport>,
    /// How many processes each reporter has described, kept or not.
    pub counts: HashMap<Quota, usize>,
    pub failures: Vec<JobFailure>,
    pub failed_cases: Vec<FrameworkTest>,
    pub finalizing_since: Option<Place>,
}

/// One of the tests that a framework such as pytest runs inside one process.
#[derive(Clone)]
pub struct FrameworkTest {
    pub name: String,
    pub message: Option<String>,
    pub place: Place,
}

/// How a failure of the whole job bears on the failures of its processes.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It explains plain exits and kills, and nothing else.
    Plain,
    /// A limit that was enforced from outside. It also explains the aborts beside it.
    Limit,
    /// Each process was a job of its own, which explains whatever follows.
    SeparateJobs,
    /// It is no failure by itself, but is the likely cause of one that follows.
    Precursor,
}

pub struct JobFailure {
    pub kind: Kind,
    pub role: Role,
    pub place: Place,
    /// The case that was running.
    pub test: Option<String>,
    pub message: String,
    pub hint: Option<&'static str>,
}

/// What printed a report, the most reliable first. A reporter describes each process once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reporter {
    Sanitizer,
    /// The signal handler of UCX or PSM, which runs before the MPI library's.
    Transport,
    MpiLibrary,
    /// A language's or a framework's signal handler.
    Runtime,
    /// What a process prints just before it calls `abort`.
    AbortMessage,
    Debugger,
    Kernel,
    Emulator,
    Shell,
    Launcher,
    /// Whatever says only that something failed: a launcher's summary, `make`, CTest.
    Supervisor,
    /// A test's result.
    TestRunner,
}

/// What one reporter printed about one process.
pub struct CrashReport {
    pub reporter: Reporter,
    pub place: Place,
    pub failure: Failure,
    /// Named at the end, when the log may have revealed its architecture.
    pub signal_number: Option<i32>,
    pub code_number: Option<i32>,
    /// The thread that failed, as this reporter numbers it.
    pub thread: Option<u32>,
    pub doubt: Option<Uncertainty>,
    pub stack: Stack,
    /// What it was counted against, once it has been.
    pub quota: Option<Quota>,
    /// The value of [`ParseState::copy`] when it began.
    pub copy: u64,
    /// The process says that it is repeating itself.
    pub is_repeat: bool,
    is_surplus: bool,
}

/// Why a report may not be a failure of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Uncertainty {
    /// It may be of a launcher or a wrapper that only passed on a rank's signal or status.
    Relayed,
    /// It is from a launcher that also lists the processes that it killed itself.
    Victim,
    /// A debugger's stack with no mention of a signal, perhaps of a process that is alive.
    Alive,
}

impl ParseState {
    /// Starts a report, and fills it in from the hit's groups.
    pub fn begin(&mut self, reporter: Reporter, kind: FailureKind, hit: &Hit) -> &mut CrashReport {
        self.count_latest();
        let failure = Failure { kind, test: self.case_at(hit.place), ..Failure::default() };
        let mut report =
            CrashReport { copy: self.copy, ..CrashReport::new(reporter, hit.place, failure) };
        report.learn(hit);
        if reporter < Reporter::Launcher {
            fill(&mut report.failure.rank, hit.place.origin.rank());
        }
        let index = self.reports.len();
        self.reports.push(report);
        &mut self.reports[index]
    }

    /// Counts the latest report, now that its format has filled it in.
    fn count_latest(&mut self) {
        let Some(mut latest) = self.reports.pop_if(|latest| latest.quota.is_none()) else {
            return;
        };
        let is_minor = latest.failure.kind == FailureKind::Exit
            || matches!(latest.signal_number, Some(9 | 15))
            || is_clean_up(&latest.failure);
        let count =
            self.counts.entry(*latest.quota.insert((latest.reporter, is_minor))).or_default();
        latest.is_surplus = *count >= MOST_REPORTS;
        *count = count.saturating_add(1);
        // One surplus report stays for now, so that its further lines go to no other process.
        if latest.is_surplus {
            self.reports
                .retain(|earlier| !earlier.is_surplus || earlier.reporter != latest.reporter);
        }
        self.reports.push(latest);
    }

    /// If no more reports like the latest can be kept, adds `more` to their count and returns true.
    pub fn count_if_full(&mut self, more: usize) -> bool {
        self.count_latest();
        let full = self.reports.last().filter(|latest| latest.is_surplus);
        let count = full.and_then(|latest| self.counts.get_mut(&latest.quota?));
        count.map(|count| *count = count.saturating_add(more)).is_some()
    }

    /// Takes out all that was said at these places.
    pub fn take_job(&mut self, is_its: impl Fn(Place) -> bool) -> LoggedJob {
        self.count_latest();
        let mut reports: Vec<_> =
            self.reports.extract_if(.., |report| is_its(report.place)).collect();
        let mut counts = HashMap::new();
        for (quota, taken) in reports.iter().filter_map(|report| report.quota).counts() {
            let total = self.counts.remove(&quota).unwrap_or(taken);
            let left = self.reports.iter().filter(|report| report.quota == Some(quota)).count();
            self.counts.insert(quota, left);
            counts.insert(quota, total.saturating_sub(left));
        }
        reports.retain(|report| !report.is_surplus);
        self.lone_ranks.retain(|(_, place)| !is_its(*place));
        LoggedJob {
            reports,
            counts,
            failures: self.job_failures.extract_if(.., |failure| is_its(failure.place)).collect(),
            failed_cases: self.failed_cases.extract_if(.., |case| is_its(case.place)).collect(),
            finalizing_since: self.finalizing_since.take_if(|place| is_its(*place)),
        }
    }

    /// The tests that CTest runs at once each have cases of their own.
    fn case_at(&self, place: Place) -> Option<String> {
        let is_its = |case: &&FrameworkTest| {
            case.place.label == place.label || !self.is_running(place.label)
        };
        self.case.as_ref().filter(is_its).map(|case| case.name.clone())
    }

    /// Whether a line's label is the number of a test that CTest is running.
    pub fn is_running(&self, label: Option<u32>) -> bool {
        self.running.iter().any(|(number, _)| Some(*number) == label)
    }

    /// Starts a launcher's report that a process ended, by the signal `number` or else with a `status`.
    pub fn launcher_saw(&mut self, hit: &Hit) -> &mut CrashReport {
        let kind = if hit.get("number").is_some() { FailureKind::Crash } else { FailureKind::Exit };
        self.begin(Reporter::Launcher, kind, hit)
    }

    /// The latest report by this reporter to which a further line can belong.
    pub fn resume(&mut self, reporter: Reporter, hit: &Hit) -> Option<&mut CrashReport> {
        let index = self.position(reporter, hit)?;
        Some(&mut self.reports[index])
    }

    /// As [`ParseState::resume`], for a line that shows a failure even if the report's beginning was cut off.
    pub fn resume_or_begin(
        &mut self,
        reporter: Reporter,
        kind: FailureKind,
        hit: &Hit,
    ) -> &mut CrashReport {
        let Some(index) = self.position(reporter, hit) else {
            return self.begin(reporter, kind, hit);
        };
        self.reports[index].learn(hit);
        &mut self.reports[index]
    }

    fn position(&self, reporter: Reporter, hit: &Hit) -> Option<usize> {
        let (host, rank, pid) = (hit.get("host"), hit.number("rank"), pid_of(hit));
        self.reports.iter().rposition(|CrashReport { reporter: teller, place, failure, .. }| {
            *teller == reporter
                && (pid.is_none() || pid == failure.pid)
                && agree(rank, failure.rank)
                && same_host(host, failure.host.as_deref())
                && (pid.is_some() || place.origin.may_be(hit.place.origin))
        })
    }

    pub fn fail_job(
        &mut self,
        kind: Kind,
        role: Role,
        hit: &Hit,
        message: String,
        hint: Option<&'static str>,
    ) {
        let (place, test) = (hit.place, self.case_at(hit.place));
        // Every rank may say the same.
        let is_told = |told: &JobFailure| {
            (told.kind, told.role, told.hint, told.place.label) == (kind, role, hint, place.label)
                && place.line.abs_diff(told.place.line) < 50
        };
        if !self.job_failures.iter().any(is_told) {
            self.job_failures.truncate(MOST_JOB_FAILURES - 1);
            self.job_failures.push(JobFailure { kind, role, place, test, message, hint });
        }
    }

    pub fn has_met_a_limit(&self) -> bool {
        self.job_failures.iter().any(|failure| failure.role == Role::Limit)
    }

    /// Notes that a batch job's output ends here.
    pub fn end_output(&mut self, place: Place) {
        if let Some(limit) = self.limit_at_the_end.take() {
            let place = Place { line: place.line, ..Place::default() };
            self.job_failures.truncate(MOST_JOB_FAILURES - 1);
            self.job_failures.push(JobFailure { place, test: self.case_at(place), ..limit });
        }
    }

    /// Notes an error that a job can survive, but that is the likely cause if it does not.
    pub fn suspect(&mut self, hit: &Hit, hint: Option<&'static str>) {
        self.warn(hit.sentence());
        self.fail_job(Kind::None, Role::Precursor, hit, hit.sentence(), hint);
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn mention(&mut self, arch: Arch) {
        if !self.architectures.contains(&arch) {
            self.architectures.push(arch);
        }
    }
}

impl CrashReport {
    pub fn new(reporter: Reporter, place: Place, failure: Failure) -> Self {
        Self {
            reporter,
            place,
            failure,
            signal_number: None,
            code_number: None,
            thread: None,
            doubt: None,
            stack: Stack::default(),
            quota: None,
            copy: 0,
            is_repeat: false,
            is_surplus: false,
        }
    }

    /// Takes what is not yet known from the hit's groups.
    pub fn learn(&mut self, hit: &Hit) {
        let failure = &mut self.failure;
        fill(&mut failure.host, hit.owned("host"));
        fill(&mut failure.rank, hit.number("rank"));
        fill(&mut failure.pid, pid_of(hit));
        fill(&mut failure.signal, hit.get("signal").and_then(signal::from_text).map(str::to_owned));
        fill(&mut failure.address, hit.hex("address").map(|address| format!("{address:#x}")));
        fill(&mut failure.exit_status, hit.number("status"));
        fill(&mut self.signal_number, hit.number("number"));
    }

    pub fn saying(&mut self, message: String) -> &mut Self {
        self.failure.message = Some(message);
        self
    }

    pub fn dying_of(&mut self, signal: &str) -> &mut Self {
        self.failure.signal = Some(signal.to_owned());
        self
    }
}

/// Whether a process died of one of the signals with which a job is ended from outside.
pub fn is_clean_up(failure: &Failure) -> bool {
    failure.kind == FailureKind::Crash
        && failure.signal.as_deref().is_some_and(is_sent_from_outside)
}

/// Open MPI prints a pid of 0 when it does not know it.
fn pid_of(hit: &Hit) -> Option<u32> {
    hit.number("pid").filter(|pid| *pid != 0)
}

pub fn fill<T>(known: &mut Option<T>, told: Option<T>) {
    if known.is_none() {
        *known = told;
    }
}

/// Whether two values can be the same: they are, or one is not known.
pub fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

/// Runners name one test with and without its folder, its file, its class or its extension.
pub fn same_test(one: &str, other: &str) -> bool {
    let extends = |long: &str, short: &str| {
        let has_more_before =
            long.strip_suffix(short).is_some_and(|start| start.ends_with(['/', '.']));
        let extension = long.strip_prefix(short).and_then(|end| end.strip_prefix('.'));
        has_more_before
            || matches!(extension, Some("test" | "sh" | "py" | "pl" | "exe" | "tap" | "t"))
    };
    let dotted = |name| {
        if str::contains(name, "::") {
            Cow::Owned(str::replace(name, "::", "."))
        } else {
            Cow::Borrowed(name)
        }
    };
    let (one, other) = (dotted(one), dotted(other));
    one == other || extends(&one, &other) || extends(&other, &one)
}

/// Whether two things can have happened in the same test.
pub fn may_share_a_test(one: &Option<String>, other: &Option<String>) -> bool {
    one.as_ref().zip(other.as_ref()).is_none_or(|(one, other)| same_test(one, other))
}

/// Some reporters cut a host's name at the first dot.
pub fn same_host(one: Option<&str>, other: Option<&str>) -> bool {
    let extends = |long: &str, short: &str| {
        long.strip_prefix(short).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    one.zip(other).is_none_or(|(one, other)| extends(one, other) || extends(other, one))
}
