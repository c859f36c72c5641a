use std::convert::Infallible;

use itertools::Itertools;

use crate::compare::ChangeKind::*;
use crate::compare::{CaseSummary, ChangeKind, Comparison, Signatures, Symptoms, matches};
use crate::model::{CaseResult, Verdict};

/// `INSTALL@HOST RESULT`. An install's family and a host's hardware are their names less the digits.
/// A result is `passed`, `skipped`, `error`, or the signatures of a crash, with `known` among them.
fn case(text: &str) -> CaseSummary {
    let (name, result) = text.split_once(' ').unwrap();
    let (install, host) = name.split_once('@').unwrap();
    let kind = |name: &str| Some(name.trim_end_matches(char::is_numeric).to_owned());
    let verdict = serde_json::from_value(result.into()).unwrap_or(Verdict::Crashed);
    let failure = if verdict.is_failure() { result } else { "" };
    let words = || failure.split_whitespace().map(str::to_owned);
    CaseSummary {
        id: name.into(),
        name: name.into(),
        params: [("bits".into(), "64".into())].into(),
        install: Some(install.into()),
        family: kind(install),
        host: Some(host.into()),
        hardware: kind(host),
        reason: result.into(),
        known: words().find(|word| word == "known"),
        symptoms: Symptoms {
            verdict,
            signatures: Signatures {
                all: words().filter(|word| word != "known").collect(),
                former: Vec::new(),
            },
            ..Symptoms::default()
        },
        has_measurements: true,
        verdict,
        ..CaseSummary::default()
    }
}

fn cases(text: &str) -> Vec<CaseSummary> {
    text.split_terminator(", ").map(case).collect()
}

fn compared(base: &[CaseSummary], later: &[CaseSummary]) -> Comparison {
    let Ok(comparison) =
        Comparison::new("base".into(), &matches(base, later), |_, _| Ok::<_, Infallible>(None));
    comparison
}

#[track_caller]
fn check(rows: &[(&str, &str, &[ChangeKind])]) {
    for (base, later, expected) in rows {
        let changes = compared(&cases(base), &cases(later)).changes;
        let kinds = changes.iter().map(|change| change.kind).collect_vec();
        assert_eq!(kinds, *expected, "{base} -> {later}: {changes:#?}");
    }
}

#[test]
fn one_case_whatever_its_install_and_host_are_called() {
    check(&[
        ("mpich1@a passed", "intel@b passed", &[]),
        ("mpich1@a passed", "mpich2@b segv", &[NewFailure]),
        ("mpich1@a segv", "mpich2@a passed", &[Fix]),
        ("mpich1@a segv.1f", "mpich2@a segv", &[]),
        ("mpich1@a segv bus", "mpich2@a segv", &[]),
        ("mpich1@a segv", "mpich2@a segv bus", &[ChangedSignature]),
        ("mpich1@a segv known", "mpich2@a bus", &[ChangedSignature]),
        ("mpich1@a passed", "mpich2@a segv known", &[KnownFailure]),
        ("mpich1@a passed", "mpich2@a regressed", &[Slowdown]),
        ("mpich1@a skipped", "mpich2@a segv", &[NewFailure]),
        ("", "mpich2@a segv", &[NewFailure]),
        ("mpich1@a passed", "mpich2@a skipped", &[LostCoverage]),
        ("mpich1@a segv", "mpich2@a error", &[LostCoverage]),
        ("mpich1@a passed", "", &[LostCoverage]),
        ("mpich1@a skipped", "", &[]),
        ("mpich1@a skipped", "mpich2@a error", &[Inconclusive]),
    ]);
}

#[test]
fn like_is_paired_with_like() {
    let swapped = &[NewFailure, Fix][..];
    check(&[
        ("mpich1@a segv, mpich2@a passed", "mpich2@a segv, mpich1@a passed", swapped),
        ("mpich1@a segv, intel1@a passed", "intel2@a segv, mpich2@a passed", swapped),
        ("mpich1@a1 segv, mpich1@a2 passed", "mpich2@a2 segv, mpich2@a1 passed", swapped),
        ("mpich1@a1 segv, mpich1@b1 passed", "mpich2@b2 segv, mpich2@a2 passed", swapped),
        ("mpich1@a segv, intel1@a passed", "intel2@a passed, mpich2@a segv", &[]),
        ("mpich1@a segv", "mpich1@a segv, mpich2@a segv", &[NewFailure]),
        ("mpich1@a passed, intel1@a passed", "mpich2@a passed", &[LostCoverage]),
    ]);
}

#[test]
fn an_ambiguous_match_hides_nothing_and_claims_no_fix() {
    check(&[
        ("mpich1@a segv, mpich2@a passed", "mpich3@a segv, mpich4@a passed", &[NewFailure]),
        ("mpich1@a segv, mpich2@a bus", "mpich3@a segv, mpich4@a segv", &[ChangedSignature; 2]),
        ("mpich1@a segv, mpich2@a segv", "mpich3@a segv, mpich4@a passed", &[Fix]),
        ("mpich@a1 passed, mpich@a2 passed", "mpich@a3 passed", &[LostCoverage]),
    ]);
}

#[test]
fn a_skipped_case_without_its_word_size_explains_the_loss() {
    let skipped = CaseSummary { params: [].into(), ..case("mpich@a skipped") };
    let comparison = compared(&cases("mpich1@a passed"), &[skipped]);
    assert_eq!((comparison.matched, comparison.changes.len()), (0, 1));
    assert_eq!(comparison.changes[0].case.as_deref(), Some("mpich@a"));
}

#[test]
fn timings_need_like_hardware_and_cases_that_were_timed() {
    let references = |base: CaseSummary, later: CaseSummary| {
        let (base, later) = ([base], [later]);
        matches(&base, &later)[0].references(&later[0]).map(|found| found.map(|found| found.len()))
    };
    let (base, later) = (|| case("mpich@a1 passed"), || case("mpich@a2 passed"));
    assert_eq!(references(base(), later()), Some(Ok(1)));
    assert_eq!(references(case("mpich@a1 segv"), later()), None);
    for (base, later, why) in [
        (base(), case("mpich@b passed"), "the hardware was a, and is b"),
        (base(), CaseSummary { why_untimed: Some("emulated"), ..later() }, "emulated"),
        (CaseSummary { why_untimed: Some("emulated"), ..base() }, later(), "in the base, emulated"),
    ] {
        assert_eq!(references(base, later), Some(Err(why.into())));
    }
}

#[test]
fn a_second_install_of_the_family_is_timed_against_the_same_base() {
    let (base, later) =
        (cases("mpich1@a passed"), cases("mpich1@a passed, mpich2@a passed, intel@a passed"));
    let matches = matches(&base, &later);
    let timed =
        matches.iter().flat_map(|it| it.later.iter().filter(|case| it.references(case).is_some()));
    assert_eq!(timed.map(|case| &case.id).collect_vec(), ["mpich1@a", "mpich2@a"]);
}

#[test]
fn one_more_failed_check_is_a_change() {
    let failed = |checks: &[&str]| {
        let failed_checks = checks.iter().map(|check| (*check).to_owned()).collect();
        let case = CaseResult { verdict: Verdict::Failed, failed_checks, ..CaseResult::default() };
        [CaseSummary::of(case, &Default::default())]
    };
    let changes = compared(&failed(&["pack-int"]), &failed(&["pack-int", "pack-double"])).changes;
    assert_eq!(changes.iter().map(|change| change.kind).collect_vec(), [ChangedSignature]);
}
