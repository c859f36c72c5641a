//! Decisions on constructed runs, with builds, ports and histories that no test lab has.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::date;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::ReasonKind::*;
use super::*;
use crate::config::policy::{self, Port};
use crate::model::{
    Built, CaseResult, Counterpart, EarlierRun, HostFacts, InstallFacts, KnownIssue, Library,
    MpiBuild, Package, PerfOutcome, Proof, Side, Timing,
};
use crate::support::yaml;

/// A case, as `KEY=VALUE` words that change a passing one. `lib` is one digit of a checksum.
fn case(words: &str) -> (CaseResult, IndexMap<String, HostFacts>) {
    let defaults =
        "program=ring mpi=new arch=amd64 host=a lib=1 version=4.2 verdict=passed attempts=1";
    let all = defaults.split(' ').chain(words.split_whitespace());
    let words: IndexMap<_, _> =
        all.map(|word| word.split_once('=').unwrap_or((word, ""))).collect();
    let Port { target, abi } = Port::named(words["arch"]).unwrap();
    let library = |digit: &str| Library {
        sha256: (digit != "?").then(|| digit.repeat(64)),
        path: format!("/opt/{}/lib/libmpi.so", words["mpi"]),
        abi,
        ..Library::default()
    };
    let version = Some(words["version"].to_owned());
    let install = InstallFacts {
        name: words["mpi"].into(),
        build: MpiBuild { family: "mpich".into(), version, ..MpiBuild::default() },
        target: Some(target),
        library: Some(library(words["lib"])),
        built: words.get("launcher").map(|version| {
            let (name, version, sha256) = ("mpich".into(), (*version).into(), version.repeat(64));
            Built {
                packages: vec![Package { name, version, sha256, ..Package::default() }],
                ..Built::default()
            }
        }),
        ..InstallFacts::default()
    };
    let own = ["program", "mpi", "transport", "mode", "built_with"].into_iter();
    let own = own.filter_map(|key| Some((key, (*words.get(key)?).to_owned())));
    let params = own.chain([("arch", target.arch.to_string()), ("bits", target.bits.to_string())]);
    let params: IndexMap<_, _> = params.map(|(key, value)| (key.to_owned(), value)).collect();
    let issue = words.get("known").map(|expires| KnownIssue {
        title: None,
        link: "bug 7".into(),
        expires: expires.parse().ok(),
    });
    let loaded = words.get("loaded").unwrap_or(&words["lib"]);
    let against = words.get("against");
    let case = CaseResult {
        id: format!("{}-{}-{}", params.values().join("-"), words["arch"], words["host"]),
        host: Some(words["host"].into()),
        verdict: serde_json::from_value(words["verdict"].into()).unwrap(),
        attempts: words["attempts"].parse().unwrap(),
        byte_order: Some(target.byte_order),
        command: words.contains_key("launched").then(|| "mpiexec".into()),
        emulated: words.contains_key("emulated"),
        proof: words.contains_key("forced").then_some(Proof::Forced),
        libraries: (!loaded.is_empty()).then(|| library(loaded)).into_iter().collect(),
        known: issue.as_ref().map(KnownIssue::to_string),
        known_issues: issue.into_iter().collect(),
        timing: against.map(|_| Timing { outcome: PerfOutcome::NoSlower, ..Timing::default() }),
        baseline: against.and_then(|it| it.split_once(':')).map(|(name, digit)| Counterpart {
            install: Some(name.into()),
            checksums: vec![digit.repeat(64)],
            ..Counterpart::default()
        }),
        side: words.contains_key("paired").then_some(Side::Candidate),
        failed_checks: words
            .get("wrong")
            .iter()
            .flat_map(|it| it.split('+'))
            .map(Into::into)
            .collect(),
        signature: words.get("printed").map(|_| "v1-job-unexpected_output-25f33f".into()),
        reason: words.get("printed").copied().unwrap_or_default().into(),
        params: params.into_iter().collect(),
        ..CaseResult::default()
    };
    let node = words.get("node").copied().unwrap_or_default().into();
    let host = HostFacts { node, installs: vec![Arc::new(install)], ..HostFacts::default() };
    (case, IndexMap::from([(words["host"].to_owned(), host)]))
}

/// The runs follow each other, and `change` may then alter them.
fn decided(policy: &str, runs: &[&[&str]], change: impl FnOnce(&mut Vec<GivenRun>)) -> Decision {
    let policy =
        yaml::parse("policy.yaml".into(), &format!("{{candidate: new, {policy}}}")).unwrap();
    let policy = policy::from_yaml(&policy).unwrap();
    let observer = Observer { policy: &policy, known: None, today: date(2030, 6, 1) };
    let observed = |(case, hosts)| observer.case(&case, &hosts);
    let run = |(cases, number): (&&[&str], i64)| GivenRun {
        folder: format!("run{number}").into(),
        sha256: number.to_string(),
        started: Timestamp::from_second(10 * number).unwrap(),
        finished: Timestamp::from_second(10 * number + 5).ok(),
        complete: true,
        cases: cases.iter().map(|words| observed(case(words))).collect(),
        ..GivenRun::default()
    };
    let mut runs = runs.iter().zip(1..).map(run).collect();
    change(&mut runs);
    decide(&policy, &runs)
}

fn kinds(decision: &Decision) -> Vec<ReasonKind> {
    assert_eq!(decision.go, decision.reasons.is_empty());
    decision.reasons.iter().map(|reason| reason.kind).dedup().collect()
}

#[track_caller]
fn check(policy: &str, runs: &[&[&str]], expected: &[ReasonKind], words: &str) {
    let decision = decided(policy, runs, |_| {});
    assert_eq!(kinds(&decision), expected, "{:#?}", decision.reasons);
    let said = decision.reasons.iter().chain(&decision.known).map(|reason| &reason.text).join("\n");
    assert!(said.contains(words), "{said}");
}

const RING: &str = "require: {arch: amd64, program: ring}";

#[test]
fn a_cell_needs_a_pass_that_counts() {
    check(RING, &[&[""]], &[], "");
    for (instead, words) in [
        ("program=other", "no run has such a case"),
        ("verdict=skipped", "skipped"),
        ("verdict=error", "error"),
        ("emulated", "emulator"),
        ("forced", "unproven"),
        ("loaded=", "not known"),
        ("loaded=?", "not known"),
        ("mpi=old", "no run has such a case"),
        ("built_with=old", "only as old built it"),
        ("verdict=crashed known", "a known issue is no coverage"),
    ] {
        check(RING, &[&[instead, "program=bystander"]], &[MissingCoverage], words);
    }
    check(&format!("accept: [emulated, forced], {RING}"), &[&["emulated forced"]], &[], "");
    check("require: {program: ring, built_with: old}", &[&["built_with=old"]], &[], "");
    let abi = decided(
        "require: {program: abi}",
        &[&["program=abi built_with=old printed=rebuilt"]],
        |_| {},
    );
    assert!(abi.go && abi.notes[0].ends_with("rebuilt"), "{:?}", abi.notes);
    let users_own = "program=abi built_with=old launched";
    check("require: {program: abi}", &[&[users_own]], &[MissingCoverage], "only as old built it");
    let overridden = "accept: forced, require: {program: ring, accept: []}";
    check(overridden, &[&["forced"]], &[MissingCoverage], "");
    check("require: {program: ring, compared: true}", &[&[""]], &[MissingCoverage], "timings");
}

#[test]
fn no_port_stands_in_for_another() {
    let pairs = "amd64 i386, x86_64 i386, i386 amd64, x32 i386, i386 x32, ppc64el ppc64, ppc64 powerpc, \
                 armel armhf, arm64 armhf, mips64el mips64, mipsel mips, mipsel mipsn32el";
    for (wanted, tested) in pairs.split(", ").filter_map(|pair| pair.split_once(' ')) {
        let policy = format!("require: {{arch: {wanted}}}");
        check(&policy, &[&[&format!("arch={tested}")]], &[MissingCoverage], "no run has");
        check(&policy, &[&[&format!("arch={wanted}")]], &[], "");
    }
}

#[test]
fn blocks_multiply_and_exceptions_take_cells_out() {
    let block = "arch: [amd64, i386], transport: [sm, tcp]";
    let runs: &[&[&str]] = &[&["transport=sm", "transport=tcp"], &["arch=i386 lib=2 transport=sm"]];
    check(&format!("require: {{{block}}}"), runs, &[MissingCoverage], "arch=i386 transport=tcp");
    check(&format!("require: {{{block}, except: {{bits: 32, transport: tcp}}}}"), runs, &[], "");
    check(&format!("require: {{{block}}}, except: {{arch: i686}}"), runs, &[], "");
    let nothing_left = format!("require: {{{block}}}, except: {{bits: [32, 64]}}");
    check(&nothing_left, runs, &[MissingCoverage], "no cell");
    check("require: {vars: {mode: [a, b]}}", &[&["mode=a"]], &[MissingCoverage], "mode=b");
    let excepted = format!("{RING}, except: {{program: x}}");
    check(&excepted, &[&["", "program=x verdict=hung"]], &[Failure], "hung");
}

#[test]
fn an_error_in_a_cell_is_a_hole_until_that_test_has_run() {
    let first: &[&str] = &["mode=a", "mode=b verdict=error", "program=optional verdict=error"];
    check(RING, &[first], &[MissingCoverage], "is an error");
    check(RING, &[first, &["mode=b host=b"]], &[], "");
}

#[test]
fn a_failure_of_the_build_blocks_whatever_passes() {
    for failure in [
        "verdict=crashed",
        "verdict=hung program=optional",
        "verdict=crashed loaded=",
        "verdict=failed loaded=9",
        "verdict=crashed host=b lib=?",
        "verdict=crashed mpi=renamed",
        "verdict=crashed emulated arch=s390x lib=2",
    ] {
        check(RING, &[&[failure], &[""]], &[Failure], "");
    }
    check(RING, &[&["verdict=regressed"], &[""]], &[Slowdown], "");
    let cut_off = decided(RING, &[&["verdict=error"], &[""]], |runs| {
        runs[0].cases[0].cut_off_failure = true;
    });
    assert_eq!(kinds(&cut_off), [Failure]);
}

#[test]
fn failures_of_other_builds_do_not_block() {
    check(RING, &[&["", "mpi=old lib=2 verdict=crashed"]], &[], "");
    let pinned = format!("base: old, checksums: {{amd64: '{}'}}, {RING}", "1".repeat(64));
    check(&pinned, &[&["", "mpi=old verdict=crashed"]], &[], "");
    check(RING, &[&["lib=2 verdict=crashed loaded="], &[""]], &[], "");
    let versioned = format!("version: '4.2*', {RING}");
    check(&versioned, &[&[""], &["lib=2 version=4.3 verdict=hung"]], &[], "");
}

#[test]
fn two_builds_are_never_pooled() {
    let both = "require: {arch: amd64, transport: [sm, tcp]}";
    let (sm, tcp) = ("transport=sm", "transport=tcp lib=2");
    check(both, &[&[sm], &[tcp]], &[MissingCoverage], "another build");
    check(RING, &[&[""], &["lib=2 verdict=skipped"]], &[MissingCoverage], "another build");
    // Nothing shows that the other host's library is the newer one.
    let stale: &[&[&str]] = &[&["verdict=crashed"], &["lib=2 host=b"]];
    check(RING, stale, &[Failure, Build, MissingCoverage], "pin one");
    let namesakes: &[&[&str]] = &[&["verdict=crashed"], &["lib=2 node=another"]];
    check(RING, namesakes, &[Failure, Build, MissingCoverage], "pin one");
    let pinned = |digit: &str| format!("checksums: {{amd64: '{}'}}, {RING}", digit.repeat(64));
    check(&pinned("2"), stale, &[], "");
    check(&pinned("1"), stale, &[Failure, MissingCoverage], "another build");
    check(&pinned("3"), stale, &[Build, MissingCoverage], "pinned for amd64");
    let at_once = decided(RING, &[&[""], &["lib=2"]], |runs| runs[0].finished = runs[1].finished);
    assert_eq!(kinds(&at_once), [Build, MissingCoverage]);
    check(RING, &[&["", "arch=i386 lib=2 version=4.1"]], &[Build], "not one release");
}

#[test]
fn the_base_must_be_there_and_be_another_build() {
    check(&format!("base: odl, {RING}"), &[&["", "mpi=old lib=2"]], &[Build], "are: new, old");
    check(&format!("base: old, {RING}"), &[&["", "mpi=old"]], &[Build], "the base's library");
}

#[test]
fn timings_count_only_against_another_build_and_the_base_if_there_is_one() {
    let (compared, old) = ("require: {program: ring, compared: true}", "mpi=old lib=2");
    check(compared, &[&["against=new:3"]], &[], "");
    check(compared, &[&["against=new:1"]], &[MissingCoverage], "another build");
    let with_base = format!("base: old, {compared}");
    check(&with_base, &[&["against=old:2", old]], &[], "");
    check(&with_base, &[&["against=new:2", old]], &[], "");
    check(&with_base, &[&["against=new:3", old]], &[MissingCoverage], "not the base");
}

#[test]
fn pairs_against_the_candidates_own_library_count_only_if_it_is_pinned() {
    let compared = "require: {program: ring, compared: true}";
    check(compared, &[&["paired against=old:2"]], &[], "");
    check(compared, &[&["paired against=old:1"]], &[MissingCoverage], "another build");
    let pinned = format!("checksums: {{amd64: {}}}, {compared}", "1".repeat(64));
    check(&pinned, &[&["paired against=old:1"]], &[], "");
}

#[test]
fn known_issues_are_listed_until_they_expire() {
    check(RING, &[&["", "program=x verdict=crashed known=2030-06-01"]], &[], "bug 7");
    check(RING, &[&["", "program=x verdict=crashed known=2030-05-31"]], &[ExpiredIssue], "bug 7");
}

#[test]
fn a_failure_is_inherited_only_from_the_same_test_with_every_signature() {
    let policy = format!("base: old, inherited: accept, {RING}");
    let with = |policy: &str, now: &str, before: &[&str]| {
        let now = format!("program=io verdict=failed {now}");
        let before =
            before.iter().map(|it| format!("program=io verdict=failed mpi=old lib=2 {it}"));
        let before = before.collect_vec();
        let before = before.iter().map(String::as_str).collect_vec();
        let decision = decided(policy, &[&before, &["", &now]], |_| {});
        assert_eq!(decision.inherited.len(), usize::from(decision.go));
        decision.go
    };
    assert!(with(&policy, "wrong=seek", &["wrong=seek+read"]));
    assert!(!with(&policy, "wrong=seek+read", &["wrong=seek host=b", "wrong=read host=c"]));
    assert!(with(&policy, "wrong=seek", &["wrong=seek", "wrong=seek+read"]));
    assert!(!with(&policy, "wrong=seek", &["wrong=seek", "verdict=passed"]));
    assert!(!with(&policy, "wrong=seek", &["wrong=seek", "wrong=read"]));
    assert!(!with(&format!("base: old, {RING}"), "wrong=seek", &["wrong=seek"]));
    assert!(!with(&policy, "wrong=seek+read", &["wrong=seek"]));
    assert!(!with(&policy, "", &[""]));
    assert!(with(&policy, "printed=warning", &["printed=warning"]));
    assert!(with(&policy, "printed=/opt/new/a.pc", &["printed=/opt/old/a.pc"]));
    assert!(!with(&policy, "printed=errors", &["printed=warning"]));
    assert!(!with(&policy, "wrong=seek", &["wrong=seek host=b", "verdict=passed"]));
    assert!(!with(&policy, "wrong=seek verdict=regressed", &["wrong=seek verdict=regressed"]));
    for elsewhere in ["program=other", "arch=i386", "transport=tcp", "mpi=third"] {
        assert!(!with(&policy, "wrong=seek", &[&format!("wrong=seek {elsewhere}")]), "{elsewhere}");
    }
    let both: &[&str] = &["verdict=failed wrong=seek", "verdict=failed wrong=seek mpi=old lib=2"];
    check(&policy, &[both], &[MissingCoverage], "failed");
}

#[test]
fn each_failure_and_each_fix_says_what_the_last_release_did() {
    use last_release::EarlierResult::*;
    let old = [
        "a verdict=failed wrong=x",
        "b",
        "c verdict=failed wrong=y",
        "e verdict=failed",
        "f verdict=failed",
    ]
    .map(|it| format!("mpi=old lib=2 version=4.1 program={it}"));
    let failing =
        ["a", "b", "c", "d", "f host=b"].map(|it| format!("verdict=failed wrong=x program={it}"));
    let all = old.iter().chain(&failing).map(String::as_str).chain(["program=e", "program=f", ""]);
    let decision = decided(&format!("base: old, {RING}"), &[&all.collect_vec()], |_| {});
    let results = decision.reasons.iter().map(|it| it.base.as_ref().map(|base| base.result));
    assert_eq!(
        results.collect_vec(),
        [Some(SameFailure), Some(Passed), Some(OtherFailure), None, Some(OtherFailure)]
    );
    assert!(matches!(&decision.fixed[..], [fix] if fix.case.starts_with("e-new")));
    let titles = [decision.candidate, decision.base].map(|build| build.unwrap().title());
    assert_eq!(titles, ["mpich 4.2 (new)", "mpich 4.1 (old)"]);
}

#[test]
fn a_baseline_names_the_last_release_but_excuses_nothing_without_a_base() {
    let failure = "program=io verdict=failed wrong=x";
    let runs: &[&[&str]] = &[&[&format!("{failure} lib=2 version=4.1")], &["", failure]];
    let decision = decided(&format!("inherited: accept, {RING}"), runs, |runs| {
        runs[0].baseline = runs.remove(0).cases;
    });
    assert_eq!(kinds(&decision), [Failure]);
    assert_eq!(decision.base.unwrap().release, "mpich 4.1");
}

#[test]
fn attempts_add_up_for_one_test_and_count_once() {
    let soak = "require: {program: ring, attempts: 100}";
    check(soak, &[&["attempts=60"], &["attempts=40"]], &[], "");
    check(soak, &[&["attempts=60", "attempts=60 mode=b"]], &[MissingCoverage], "only 60 of 100");
    let copies = decided(soak, &[&["attempts=60"]], |runs| runs.push(runs[0].clone()));
    assert_eq!(kinds(&copies), [MissingCoverage]);
}

#[test]
fn no_part_of_the_story_may_be_left_out() {
    let with = |change: &dyn Fn(&mut Vec<GivenRun>)| kinds(&decided(RING, &[&[""], &[""]], change));
    assert_eq!(with(&|runs| runs[0].complete = false), [IncompleteRun]);
    let retry = |runs: &mut Vec<GivenRun>, started| {
        runs[1].inputs.cases = Some(Vec::new());
        runs[1].inputs.retried = Some(EarlierRun { folder: "first".into(), started });
    };
    assert_eq!(with(&|runs| retry(runs, Timestamp::MIN)), [IncompleteRun]);
    assert_eq!(with(&|runs| retry(runs, Timestamp::from_second(10).unwrap())), []);
    let shards = |runs: &mut Vec<GivenRun>, shards: [&str; 2]| {
        runs.iter_mut().zip(shards).for_each(|(run, shard)| run.inputs.shard = shard.parse().ok());
    };
    assert_eq!(with(&|runs| shards(runs, ["1/2", "2/2"])), []);
    assert_eq!(with(&|runs| shards(runs, ["1/2", "1/2"])), [IncompleteRun]);
    let of_two_builds = decided(RING, &[&["lib=2"], &[""]], |runs| shards(runs, ["1/2", "2/2"]));
    assert_eq!(kinds(&of_two_builds), [IncompleteRun]);
    assert!(decided(RING, &[&["lib=2"], &[""]], |runs| runs[0].complete = false).go);
}

#[test]
fn what_passed_before_must_run_now() {
    let (policy, before) = (format!("base: old, {RING}"), "mpi=old lib=2 program=threads");
    check(&policy, &[&["", before, "program=threads verdict=skipped"]], &[LostCoverage], "skipped");
    check(&policy, &[&["", before]], &[LostCoverage], "no run has it");
    check(&policy, &[&["", before, "program=threads forced"]], &[LostCoverage], "only forced");
    check(&policy, &[&["", before], &["program=threads host=b"]], &[], "");
    check(&format!("{policy}, except: {{program: threads}}"), &[&["", before]], &[], "");
    let stored = decided(RING, &[&[""], &[before]], |runs| {
        runs[0].baseline = runs.pop().unwrap().cases;
    });
    assert_eq!(kinds(&stored), [LostCoverage]);
}

fn any_run() -> impl Strategy<Value = Vec<String>> {
    let choices: [&[&str]; 6] = [
        &["", "arch=i386 lib=3", "lib=2", "lib=?", "lib=2 version=4.3"],
        &["", "", "host=b"],
        &["", "", "", "mpi=old"],
        &["", "program=other"],
        &["", "", "", "loaded=", "loaded=2"],
        &["", "", "", "verdict=crashed", "verdict=regressed", "verdict=error", "verdict=skipped"],
    ];
    let case = choices.map(prop::sample::select).prop_map(|words| words.join(" "));
    prop::collection::vec(case, 1..3)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    /// Only a rebuild gets past a failure: the go is then for another library, and never with a pin.
    #[test]
    fn adding_a_run_never_cancels_a_failure(
        runs in prop::collection::vec(any_run(), 2..5),
        added in any::<prop::sample::Index>(),
        is_pinned: bool,
    ) {
        let pins = format!("checksums: {{amd64: '{}', i386: '{}'}},", "1".repeat(64), "3".repeat(64));
        let policy = format!("{} {RING}", if is_pinned { &pins } else { "" });
        let runs = runs.iter().map(|run| run.iter().map(String::as_str).collect_vec()).collect_vec();
        let runs = runs.iter().map(Vec::as_slice).collect_vec();
        let before = decided(&policy, &runs, |runs| drop(runs.remove(added.index(runs.len()))));
        let after = decided(&policy, &runs, |_| {});
        let failures = |decision: &Decision| {
            let failures = decision.reasons.iter().filter(|reason| reason.kind <= Slowdown);
            failures.map(|reason| (reason.run.clone(), reason.case.clone())).collect_vec()
        };
        let is_kept = |old: &TestedLibrary| after.libraries.iter().any(|new| new.sha256 == old.sha256);
        if is_pinned || before.libraries.iter().all(is_kept) {
            prop_assert!(failures(&before).iter().all(|failure| failures(&after).contains(failure)));
            prop_assert!(failures(&before).is_empty() || !after.go);
        }
    }
}

#[test]
fn one_library_in_two_sets_of_packages_is_not_one_build() {
    let (policy, sm) = ("require: {transport: [sm, tcp]}", "transport=sm launcher=1");
    check(policy, &[&[sm], &["transport=tcp launcher=1"]], &[], "");
    check(policy, &[&[sm], &["transport=tcp launcher=2"]], &[Build], "differ in mpich 1");
}
