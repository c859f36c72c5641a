use crate::compare::{Difference, Symptoms};
use crate::diagnosis::signature;
use crate::model::{CaseResult, Failure, FailureKind, Frame, Verdict};

fn failed(failure: Failure, output: &str) -> CaseResult {
    CaseResult {
        verdict: Verdict::Failed,
        signature: Some(signature::of_failure(&failure)),
        failures: vec![failure],
        excerpt: Some(format!("--- rank 0, standard output\n{output}\n")),
        attempts: 1,
        failed_attempts: 1,
        ..CaseResult::default()
    }
}

fn exited(output: &str) -> CaseResult {
    failed(Failure { kind: FailureKind::Exit, exit_status: Some(1), ..Failure::default() }, output)
}

fn crashed(output: &str) -> CaseResult {
    let frames = vec![Frame { function: Some("send".into()), ..Frame::default() }];
    failed(Failure { signal: Some("SIGSEGV".into()), frames, ..Failure::default() }, output)
}

fn difference(base: &CaseResult, case: &CaseResult) -> Option<Difference> {
    let [base, case] = [base, case].map(|it| Symptoms::of(it, None));
    let difference = case.difference_from(&base);
    assert_eq!(case.are_inherited_from([&base]), difference.is_none());
    difference
}

#[test]
fn a_signature_that_identifies_nothing_needs_the_same_last_lines() {
    let unexpected = |output: &str| CaseResult {
        signature: Some(signature::of_job("unexpected_output")),
        failures: Vec::new(),
        ..exited(output)
    };
    let stackless = |output: &str| failed(Failure::default(), output);
    let aborted = |output: &str| {
        let message = Some("MPI_Abort with code 1".into());
        failed(Failure { kind: FailureKind::Abort, message, ..Failure::default() }, output)
    };
    let kinds: [&dyn Fn(&str) -> CaseResult; 4] = [&exited, &unexpected, &stackless, &aborted];
    for (then, now, is_same) in [
        ("1 of 500 checks failed: rounding", "500 of 500 checks failed: data corrupt", false),
        ("1 of 500 checks failed", "500 of 500 checks failed", false),
        ("residual 1.5e-9 too large", "residual 2.5e+3 too large", false),
        ("residual too large", "NaN everywhere", false),
        ("I/O failed", "I/Q failed", false),
        ("rounding\ndone", "corrupt\ndone", false),
        ("start\nrounding", "start", false),
        ("rounding", "", false),
        ("", "", true),
        ("failed after 0.52 s, pid 411", "failed after 12 ms, pid 90210", true),
        ("[a:411] no /tmp/x1/in at 0x7f00", "[b:52] no /opt/new/in at 0x55aa", true),
        ("2026-01-02T10:00:01Z rank 0: bad", "2026-03-04T11:30:59Z rank 3: bad", true),
        ("Mon Jan  5 10:00:01 2026 größe", "Tue Feb 10 11:00:02 2026 größe", true),
        ("bad\nAbort(1): called MPI_Abort", "bad\n-----\nMPI_ABORT was invoked\nNOTE", true),
    ] {
        for kind in kinds {
            let expected = (!is_same).then_some(Difference::LastLines);
            assert_eq!(difference(&kind(then), &kind(now)), expected, "{then} -> {now}");
        }
        assert_eq!(difference(&crashed(then), &crashed(now)), None);
    }
}

#[test]
fn an_exit_whose_message_has_other_numbers_is_not_inherited() {
    let with_message = |text: &str| {
        let message = Some(text.to_owned());
        failed(
            Failure {
                kind: FailureKind::Exit,
                exit_status: Some(1),
                message,
                ..Failure::default()
            },
            text,
        )
    };
    let [few, all] =
        ["error: 1 of 500 checks failed", "error: 500 of 500 checks failed"].map(with_message);
    assert_eq!(few.signature, all.signature);
    assert_eq!(difference(&few, &all), Some(Difference::LastLines));
    assert_eq!(difference(&few, &few), None);
}

#[test]
fn a_failure_at_a_smaller_size_is_not_inherited() {
    let at = |(last_size, first_bad_size)| CaseResult { last_size, first_bad_size, ..crashed("") };
    let (small, large) = ((Some(32), Some(64)), (Some(512), Some(1024)));
    let (at_the_start, at_the_end) = ((None, None), (Some(4096), None));
    for (then, now, expected) in [
        (large, small, Some(Difference::FirstBadSize(64, 1024))),
        (at_the_end, small, Some(Difference::LastGoodSize(Some(32), 4096))),
        (large, at_the_start, Some(Difference::LastGoodSize(None, 512))),
        (small, large, None),
        (small, small, None),
        (small, at_the_end, None),
        (at_the_start, small, None),
    ] {
        assert_eq!(difference(&at(then), &at(now)), expected, "{then:?} -> {now:?}");
    }
}

#[test]
fn a_significantly_more_frequent_failure_is_not_inherited() {
    let often =
        |(failed_attempts, attempts)| CaseResult { failed_attempts, attempts, ..crashed("") };
    for (then, now, is_worse) in [
        ((1, 6), (6, 6), true),
        ((10, 1000), (40, 1000), true),
        ((1, 6), (2, 6), false),
        ((1, 6), (1, 1), false),
        ((6, 6), (1, 6), false),
        ((1, 1), (100, 100), false),
    ] {
        let expected = is_worse.then_some(Difference::Rate(now, then));
        assert_eq!(difference(&often(then), &often(now)), expected);
    }
    let mixed = |segv, bus| CaseResult {
        signatures: [("segv".into(), segv), ("bus".into(), bus)].into(),
        ..often((20, 20))
    };
    assert_eq!(difference(&mixed(19, 1), &mixed(2, 18)), Some(Difference::Rate((18, 20), (1, 20))));
}
