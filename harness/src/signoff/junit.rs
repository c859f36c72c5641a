//! A sign-off as `junit.xml`. It has a failure if and only if the answer is no-go.

use std::io::Write;

use itertools::Itertools;
use junit_report::{
    Duration, OffsetDateTime, Report, TestCase, TestCaseBuilder, TestResult, TestSuite,
};

use super::render::{Record, cell_lines, heading, reason_line};
use super::{Cell, CellState, Decision, Reason, ReasonKind};
use crate::report::junit::{attachments, attribute, content, from_workspace};
use crate::support::checksum;

#[derive(Clone, Copy)]
enum Outcome {
    Passed,
    Failed,
    Skipped,
}

pub fn write(record: &Record, file: &mut dyn Write) -> anyhow::Result<()> {
    let Decision { go, reasons, known, inherited, cells, .. } = &record.decision;
    let mut suite = TestSuite::new("signoff");
    suite.set_timestamp(OffsetDateTime::from_unix_timestamp(record.decided.as_second())?);
    let outcome = if *go { Outcome::Passed } else { Outcome::Failed };
    let message = format!("{}; {}", record.verdict(), record.versions());
    suite.add_testcase(test(("decision", "go or no-go"), outcome, &message, &record.brief()));
    // A missing cell fails as a cell.
    let blocking = reasons.iter().filter(|reason| reason.kind != ReasonKind::MissingCoverage);
    let blocking = blocking.map(|reason| of_reason(record, reason, Outcome::Failed));
    let accepted = known.iter().chain(inherited).map(|it| of_reason(record, it, Outcome::Skipped));
    let mut tests = blocking.chain(accepted).chain(cells.iter().map(of_cell)).collect_vec();
    // GitLab merges tests of one name, as those of a case that failed in two runs would be.
    for alike in tests.iter_mut().into_group_map_by(|test| test.name.clone()).into_values() {
        alike.into_iter().zip(1..).skip(1).for_each(|(test, n)| test.name += &format!(" ({n})"));
    }
    suite.add_testcases(tests);
    let mut report = Report::new();
    report.add_testsuite(suite);
    Ok(report.write_xml(file)?)
}

fn of_reason(record: &Record, reason: &Reason, outcome: Outcome) -> TestCase {
    let case = record.case(reason.run.as_ref(), reason.case.as_ref());
    let name = case.map_or(&reason.text, |case| &case.title);
    let message = format!("{}: {}", heading(reason.kind), reason.text);
    let mut test = test((&reason.kind.to_string(), name), outcome, &message, &reason_line(reason));
    if let Some((run, case)) = reason.run.as_ref().zip(case) {
        test.set_system_out(&attachments(&from_workspace(run), &case.evidence));
    }
    test
}

fn of_cell(cell: &Cell) -> TestCase {
    let outcome = match cell.state {
        CellState::Covered => Outcome::Passed,
        CellState::Missing => Outcome::Failed,
        CellState::Excepted => Outcome::Skipped,
    };
    let why = cell.why.as_deref().unwrap_or("the policy's `except` leaves it out");
    test(("coverage", &cell.name(true)), outcome, why, &cell_lines(cell).join("\n"))
}

/// Jenkins shows the `message`, and GitLab the `body`.
fn test((class, name): (&str, &str), outcome: Outcome, message: &str, body: &str) -> TestCase {
    // The hash keeps apart names that are cut short, or that differ only in punctuation.
    let (short, hash) = (attribute(name), checksum::of(name.as_bytes()));
    let name = format!("{} [{hash:.8}]", &short[..short.floor_char_boundary(200)]);
    let (message, body) = (attribute(message), content(body));
    let mut test = match outcome {
        Outcome::Passed => TestCaseBuilder::success(&name, Duration::ZERO),
        Outcome::Failed => TestCaseBuilder::failure(&name, Duration::ZERO, class, &message),
        Outcome::Skipped => TestCaseBuilder::skipped_with_cause(&name, class, &message),
    };
    let mut test = test.set_classname(&format!("signoff.{class}")).set_trace(&body).build();
    match &mut test.result {
        TestResult::SkippedWithCause { cause, .. } => *cause = Some(body),
        TestResult::Success => test.set_system_out(&body),
        _ => {}
    }
    test
}
