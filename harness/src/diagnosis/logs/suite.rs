//! Follows a test runner through a log, and gives each test the reports that stand in its output. What belongs to no
//! test stays in the [`ParseState`].

use itertools::Itertools;

use super::event::{Event, Level, Outcome, Step, TestStatus};
use super::prefix::Place;
use super::state::{FrameworkTest, LoggedJob, ParseState, Reporter, Role, fill, same_test};
use crate::diagnosis::reason;

/// The most tests, and the most cases of one job, that are kept. Any more are only counted.
pub const MOST_TESTS: usize = 256;
/// Past half of this, a test keeps only its first reports.
const MOST_REPORTS: usize = 4096;
const FIRST_REPORTS: usize = 8;

/// The tests of a log that failed, or whose output shows a failure.
#[derive(Default)]
pub struct LoggedTests {
    pub tests: Vec<Test>,
    pub omitted: usize,
    /// The first step of the build that failed, unless a later one ran tests.
    pub step: Option<Step>,
    open: Option<Section>,
    outer: Option<Section>,
    /// The latest result, and its line.
    latest: Option<(Outcome, u64)>,
    /// The line at which a test's output last ended.
    boundary: Option<u64>,
    in_failed_cases: bool,
    reports_kept: usize,
}

pub struct Test {
    pub name: String,
    pub outcome: Outcome,
    /// The first line of its output, if its start was printed.
    pub since: u64,
    /// Its first result, or else the end of its output.
    pub place: Place,
    pub job: LoggedJob,
}

/// The output of one test, as it is being read.
struct Section {
    outcome: Outcome,
    since: u64,
}

impl LoggedTests {
    pub fn apply(&mut self, event: Event, place: Place, state: &mut ParseState) {
        let section = |name, level| {
            let outcome = Outcome { name: Some(name), level, ..Outcome::default() };
            Some(Section { outcome, since: place.line })
        };
        match event {
            Event::Start(name) => {
                self.end(place, state);
                self.open = section(name, Level::Test);
            }
            Event::StartOuter(name) => {
                self.end_outer(place, state);
                self.outer = section(name, Level::Outer);
            }
            Event::StartNumbered(number, name) => {
                self.end(place, state);
                match state.running.iter().position(|(running, _)| *running == number) {
                    Some(index) if name.is_some() => state.running[index].1 = name,
                    None if state.running.len() < MOST_TESTS => state.running.push((number, name)),
                    _ => {}
                }
            }
            Event::Result(outcome) => self.judge(outcome, place, state),
            Event::OutputFollows(within) => {
                let latest = self.latest.take_if(|(_, line)| place.line.abs_diff(*line) <= within);
                if let Some((outcome, _)) = latest
                    && self.open.is_none()
                {
                    self.open = Some(Section { outcome, since: place.line });
                }
            }
            Event::End => self.end(place, state),
            Event::Echo => state.copy += 1,
            Event::RestWasExpected => {
                self.end(place, state);
                let is_unjudged = |test: &mut Test| test.outcome.verdict == TestStatus::Unjudged;
                for mut test in self.tests.extract_if(.., is_unjudged).collect::<Vec<_>>() {
                    test.outcome.verdict = TestStatus::Accepted;
                    self.keep(test.outcome, test.since, test.place, test.job, state);
                }
            }
            Event::StartCase(name) => {
                state.case = Some(FrameworkTest { name, message: None, place })
            }
            Event::EndCase => state.case = None,
            Event::CaseFailed(name, message) => {
                state.copy += 1;
                self.fail_case(FrameworkTest { name, message, place }, state);
            }
            Event::FailedCasesFollow(they_do) => {
                (self.in_failed_cases, state.case) = (they_do, None)
            }
            Event::CaseHeading(name) if self.in_failed_cases => {
                self.apply(Event::CaseFailed(name, None), place, state)
            }
            Event::CaseHeading(name) => self.apply(Event::StartCase(name), place, state),
            Event::Exception(text) => {
                let current = state.case.as_ref();
                let is_current = |case: &&mut FrameworkTest| {
                    current.is_some_and(|it| same_test(&it.name, &case.name))
                };
                // Of chained exceptions, the last is the one that failed the case.
                if let Some(case) = state.failed_cases.iter_mut().rfind(is_current) {
                    case.message = Some(text);
                }
            }
            Event::StepFailed(step) => {
                // The `make` of a test's own script may fail in the middle of the test's output.
                if !state.is_running(place.label)
                    && self.open.as_ref().is_none_or(Section::is_judged)
                {
                    self.end(place, state);
                }
                if self.step.as_ref().is_none_or(|first| step.runs_tests && !first.runs_tests) {
                    self.step = Some(step);
                }
            }
            Event::Nothing => {}
        }
    }

    /// Ends whatever the log left unfinished.
    pub fn finish(&mut self, state: &mut ParseState) {
        let place = Place { line: u64::MAX, ..Place::default() };
        self.end(place, state);
        let mut running = std::mem::take(&mut state.running);
        running.retain(|(_, name)| name.is_some());
        // A limit that CTest did not print ended the tests that were running.
        let limit = state
            .job_failures
            .iter_mut()
            .find(|it| it.role == Role::Limit && it.place.label.is_none());
        let mut limit_line = None;
        match (limit, &running[..]) {
            (Some(limit), [_]) => limit_line = Some(limit.place.line),
            (Some(limit), [_, ..]) => {
                limit.test = Some(running.iter().flat_map(|(_, name)| name).join(", "))
            }
            _ => {}
        }
        for (number, name) in running {
            let job = state
                .take_job(|place| place.label == Some(number) || Some(place.line) == limit_line);
            self.keep(Outcome { name, ..Outcome::default() }, 0, place, job, state);
        }
        self.end_outer(place, state);
    }

    fn fail_case(&mut self, case: FrameworkTest, state: &mut ParseState) {
        let is_same = |known: &FrameworkTest| {
            same_test(&known.name, &case.name)
                && (known.place.label == case.place.label || !state.is_running(case.place.label))
        };
        match state.failed_cases.iter().position(is_same) {
            Some(index) => {
                let known = &mut state.failed_cases[index];
                fill(&mut known.message, case.message.clone());
                if case.name.len() > known.name.len() {
                    known.name.clone_from(&case.name);
                }
            }
            None if state.failed_cases.len() < MOST_TESTS => state.failed_cases.push(case.clone()),
            None => self.omitted += 1,
        }
        state.case = Some(case);
    }

    fn judge(&mut self, mut outcome: Outcome, place: Place, state: &mut ParseState) {
        if outcome.needs_company && self.boundary.is_none_or(|line| place.line.abs_diff(line) > 3) {
            return;
        }
        // The wording of a result that names no test is common, so it counts only for a test that has started.
        if outcome.name.is_none()
            && outcome.level == Level::Test
            && self.open.as_ref().is_none_or(Section::is_judged)
        {
            return;
        }
        if outcome.level == Level::TestOrCase {
            let is_in_a_test = |open: &Section| open.outcome.level == Level::Test;
            if self.open.as_ref().is_some_and(is_in_a_test) || state.is_running(place.label) {
                if let Some(name) = outcome.name
                    && outcome.verdict == TestStatus::Failed
                {
                    self.fail_case(FrameworkTest { name, message: None, place }, state);
                }
                state.case = None;
                return;
            }
            if outcome.name.is_none() {
                return self.end(place, state);
            }
        }
        let is_outer = outcome.level == Level::Outer;
        if is_outer {
            self.end(place, state);
        }
        let slot = if is_outer { &mut self.outer } else { &mut self.open };
        let is_its_own = |open: &mut Section| {
            let names = open.outcome.name.as_ref().zip(outcome.name.as_ref());
            names.is_none_or(|(open, judged)| same_test(open, judged))
        };
        let own = slot.take_if(is_its_own);
        if own.as_ref().is_some_and(|own| own.is_judged() && outcome.output_follows && !is_outer) {
            // One more line about a test whose output is being shown. That output goes on.
            self.keep(outcome, 0, place, LoggedJob::default(), state);
            self.open = own;
            return;
        }
        let since = match &own {
            Some(own) => own.since,
            None => {
                let was_open = self.open.is_some();
                let boundary = if was_open { place.line } else { self.boundary.unwrap_or(0) };
                boundary.max(place.line.saturating_sub(outcome.reach))
            }
        };
        let began = own.as_ref().map_or(0, |own| own.since);
        fill(&mut outcome.name, own.and_then(|own| own.outcome.name));
        if is_outer {
            self.end_outer(place, state)
        } else {
            self.end(place, state)
        }

        let others = numbers_running(state, outcome.number);
        let job = state.take_job(|place| match place.label {
            Some(label) if Some(label) == outcome.number => true,
            Some(label) if others.contains(&label) => false,
            _ => place.line >= since,
        });
        state.running.retain(|(number, _)| Some(*number) != outcome.number);
        self.keep(outcome.clone(), began, place, job, state);
        match outcome.output_follows {
            true if is_outer => self.outer = Some(Section { outcome, since: place.line }),
            true => self.open = Some(Section { outcome, since: place.line }),
            false => self.latest = Some((outcome, place.line)),
        }
    }

    fn end(&mut self, place: Place, state: &mut ParseState) {
        if let Some(section) = self.open.take() {
            self.close(section, place, state);
        }
        if let Some(label) = state.case.as_ref().map(|case| case.place.label)
            && !state.is_running(label)
        {
            state.case = None;
        }
        state.lone_ranks.retain(|(_, place)| {
            state.running.iter().any(|(number, _)| Some(*number) == place.label)
        });
        (self.boundary, self.latest) = (Some(place.line), None);
        state.copy += 1;
    }

    fn end_outer(&mut self, place: Place, state: &mut ParseState) {
        self.end(place, state);
        if let Some(section) = self.outer.take() {
            self.close(section, place, state);
        }
    }

    fn close(&mut self, Section { outcome, since }: Section, place: Place, state: &mut ParseState) {
        let others = numbers_running(state, None);
        let job = state.take_job(|place| {
            place.line >= since && place.label.is_none_or(|label| !others.contains(&label))
        });
        if !job.is_empty() {
            self.keep(outcome, since, place, job, state);
        }
    }

    fn keep(
        &mut self,
        mut outcome: Outcome,
        since: u64,
        place: Place,
        mut job: LoggedJob,
        state: &mut ParseState,
    ) {
        let name = outcome.name.clone().unwrap_or_default();
        if outcome.verdict == TestStatus::Accepted {
            demote_to_warnings(&name, &mut job, state);
            (outcome.status, outcome.signal, outcome.signal_number) = (None, None, None);
        }
        if outcome.verdict <= TestStatus::Accepted && job.is_empty() {
            return;
        }
        let index = match self.tests.iter().position(|test| same_test(&test.name, &name)) {
            Some(index) => index,
            None if self.tests.len() < MOST_TESTS => {
                self.tests.push(Test {
                    name,
                    outcome: outcome.clone(),
                    since,
                    place,
                    job: LoggedJob::default(),
                });
                self.tests.len() - 1
            }
            None => return self.omitted += usize::from(job.is_empty() || !outcome.output_follows),
        };
        if self.reports_kept + job.reports.len() > MOST_REPORTS / 2 {
            job.reports.truncate(FIRST_REPORTS.min(MOST_REPORTS.saturating_sub(self.reports_kept)));
        }
        self.reports_kept += job.reports.len();
        let test = &mut self.tests[index];
        test.outcome.verdict = test.outcome.verdict.max(outcome.verdict);
        fill(&mut test.outcome.status, outcome.status);
        fill(&mut test.outcome.signal, outcome.signal);
        fill(&mut test.outcome.signal_number, outcome.signal_number);
        fill(&mut test.outcome.message, outcome.message);
        test.job.append(job);
    }
}

impl Section {
    fn is_judged(&self) -> bool {
        self.outcome.verdict != TestStatus::Unfinished
    }
}

impl LoggedJob {
    fn is_empty(&self) -> bool {
        self.reports.is_empty() && self.failures.is_empty() && self.failed_cases.is_empty()
    }

    /// Adds another copy or another part of the same test's output.
    pub fn append(&mut self, more: Self) {
        self.reports.extend(more.reports);
        for (quota, count) in more.counts {
            let known = self.counts.entry(quota).or_default();
            *known = count.max(*known);
        }
        self.failures.extend(more.failures);
        self.failures.truncate(FIRST_REPORTS);
        for case in more.failed_cases {
            let is_new = self.failed_cases.iter().all(|known| !same_test(&known.name, &case.name));
            if is_new && self.failed_cases.len() < MOST_TESTS {
                self.failed_cases.push(case);
            }
        }
        fill(&mut self.finalizing_since, more.finalizing_since);
    }
}

fn numbers_running(state: &ParseState, except: Option<u32>) -> Vec<u32> {
    state
        .running
        .iter()
        .map(|(number, _)| *number)
        .filter(|number| Some(*number) != except)
        .collect()
}

/// A test that passes may have provoked its abort, so that becomes a warning. No test means to have a sanitizer's
/// finding, or to run as separate jobs.
fn demote_to_warnings(name: &str, job: &mut LoggedJob, state: &mut ParseState) {
    let report = job
        .reports
        .extract_if(.., |report| report.reporter != Reporter::Sanitizer)
        .reduce(|first, _| first);
    let failure = job
        .failures
        .extract_if(.., |failure| failure.role != Role::SeparateJobs)
        .reduce(|first, _| first);
    let case = job.failed_cases.drain(..).next().map(|case| format!("{} failed", case.name));
    let shown = report
        .map(|report| reason::of_failures(&[report.failure]))
        .or(failure.map(|failure| failure.message))
        .or(case);
    if let Some(shown) = shown {
        state.warn(format!(
            "test {name} did not count as failed, although its output shows this: {shown}"
        ));
    }
}
