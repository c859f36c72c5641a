//! Small runs, with the exact sentences that they must give. `planted` has the random runs.

mod planted;

use std::sync::Arc;

use super::*;
use crate::model::{ByteOrder, FailedAttempt, Failure, InstallFacts, Phase, Verdict};

const BUG: &str = "v1-segv-send-0a4f5f";

/// A case that passed, from words such as `bits=32 host=n1`.
fn passing(words: &str) -> CaseResult {
    let pairs = words.split_whitespace().filter_map(|word| word.split_once('='));
    let mut params: IndexMap<String, String> =
        pairs.map(|(key, value)| (key.into(), value.into())).collect();
    let is_big = |arch: &String| arch.starts_with('s');
    CaseResult {
        verdict: Verdict::Passed,
        attempts: 1,
        host: params.shift_remove("host"),
        scenario: params.shift_remove("scenario").unwrap_or_default(),
        emulated: params.shift_remove("emulated").is_some(),
        byte_order: params
            .get("arch")
            .map(|arch| if is_big(arch) { ByteOrder::Big } else { ByteOrder::Little }),
        params: params.into_iter().collect(),
        ..CaseResult::default()
    }
}

fn failing(words: &str) -> CaseResult {
    repeated(words, 1, 1)
}

fn repeated(words: &str, failed_attempts: u32, attempts: u32) -> CaseResult {
    let case = CaseResult { attempts, failed_attempts, ..passing(words) };
    match failed_attempts {
        0 => case,
        _ => CaseResult { verdict: Verdict::Crashed, signature: Some(BUG.into()), ..case },
    }
}

fn signed(signature: &str, case: CaseResult) -> CaseResult {
    CaseResult { signature: Some(signature.into()), ..case }
}

fn between(good: u64, bad: u64, words: &str) -> CaseResult {
    CaseResult { last_size: Some(good), first_bad_size: Some(bad), ..failing(words) }
}

/// Every combination of some keys' values, as words.
fn matrix(axes: &[(&str, &str)]) -> Vec<String> {
    let words = axes
        .iter()
        .map(|(key, values)| values.split(' ').map(|value| format!("{key}={value}")).collect_vec());
    words.multi_cartesian_product().map(|words| words.join(" ")).collect()
}

fn failing_with(cause: &[&str], axes: &[(&str, &str)]) -> Vec<CaseResult> {
    let case =
        |words: &String| repeated(words, cause.iter().all(|it| words.contains(it)).into(), 1);
    matrix(axes).iter().map(case).collect()
}

/// Hosts n1 to n4, of which the even ones have another kernel. Each has three installs.
fn hosts() -> IndexMap<String, HostFacts> {
    let install = |name: &str, family: &str, version: &str| {
        let mut install = InstallFacts { name: name.into(), ..InstallFacts::default() };
        (install.build.family, install.build.version) = (family.into(), Some(version.into()));
        Arc::new(install)
    };
    let host = |number: usize| HostFacts {
        name: format!("n{number}"),
        kernel: ["2.6.9", "6.1"][number % 2].into(),
        installs: vec![
            install("mpich", "mpich", "4.0.2"),
            install("old", "openmpi", "4.1.1"),
            install("new", "openmpi", "4.1.2"),
        ],
        ..HostFacts::default()
    };
    (1..=4).map(host).map(|host| (host.name.clone(), host)).collect()
}

fn patterns(cases: impl IntoIterator<Item = CaseResult>) -> Vec<Pattern> {
    find(cases.into_iter(), &hosts())
}

fn texts(cases: impl IntoIterator<Item = CaseResult>) -> Vec<String> {
    let own = patterns(cases).into_iter().filter(|pattern| pattern.signature.starts_with(BUG));
    own.map(|pattern| pattern.text).collect()
}

#[test]
fn one_value_is_stated_with_its_counts_and_untested_cases_are_no_evidence() {
    let axes = [("bits", "32 64"), ("program", "a b c"), ("transport", "sm tcp")];
    let mut cases = failing_with(&["bits=32"], &axes);
    for verdict in [Verdict::Skipped, Verdict::Error] {
        cases.push(CaseResult { verdict, ..passing("bits=32 program=d transport=mx") });
    }
    let [pattern] = &patterns(cases)[..] else { panic!() };
    assert_eq!(pattern.text, "Fails only with bits=32 (6 cases), and passes otherwise (6 cases).");
    assert_eq!(pattern.when, IndexMap::from([("bits".to_owned(), vec!["32".to_owned()])]));
    assert!(!pattern.tentative);
}

#[test]
fn a_small_clean_split_is_tentative_even_among_other_programs() {
    let tentative = |condition, passes| {
        format!(
            "Fails only with {condition} (1 case), and passes otherwise ({passes}). More cases would show whether that is the cause."
        )
    };
    assert_eq!(texts([failing("bits=32"), passing("bits=64")]), [tentative("bits=32", "1 case")]);
    let cases = failing_with(&["=32", "=c"], &[("program", "a b c"), ("bits", "32 64")]);
    assert_eq!(texts(cases), [tentative("program=c and bits=32", "5 cases")]);
}

#[test]
fn a_condition_that_only_lists_the_failing_cases_is_not_stated() {
    assert_eq!(texts(failing_with(&["a=1", "b=2"], &[("a", "1 2 3"), ("b", "1 2 3")])), [""; 0]);
    let seeds = (0..20).map(|seed| repeated(&format!("seed={seed}"), (seed % 7 == 3).into(), 1));
    assert_eq!(texts(seeds), [""; 0]);
}

#[test]
fn equal_fits_are_separate_patterns_that_name_each_other_and_the_deciding_case() {
    let cases = [
        passing("mpi=a arch=x86_64"),
        passing("mpi=b arch=x86_64"),
        failing("mpi=c arch=s390x emulated=true"),
        failing("mpi=d arch=sparc64 emulated=true"),
    ];
    let counts = "(2 cases), and passes otherwise (2 cases)";
    let test = "a case with byte_order=big and emulated=false";
    assert_eq!(
        texts(cases),
        [
            format!(
                "Fails only with byte_order=big {counts}. The cause could also be emulated=true: try \
                 {test}. The same cases have arch=s390x or sparc64, mpi=c or d."
            ),
            format!(
                "Fails only with emulated=true {counts}. The cause could also be byte_order=big: try {test}."
            )
        ]
    );
    let narrow = texts([passing("arch=x86_64 bits=32"), failing("arch=aarch64 bits=32")]);
    assert!(narrow[0].starts_with("Fails only with arch=arm "), "{narrow:?}");

    let sparc = texts([passing("arch=x86_64"), failing("arch=sparc64")]);
    assert!(sparc[0].contains("a case with byte_order=big and another arch"), "{sparc:?}");
}

#[test]
fn a_fact_is_preferred_to_a_name_and_a_name_serves_where_no_fact_does() {
    let keys = |cause: &[&str], hosts| {
        let found = patterns(failing_with(cause, &[("host", hosts), ("mpi", "mpich old new")]));
        found.iter().map(|pattern| pattern.when.keys().join("+")).join(" ")
    };
    assert_eq!(keys(&["n2"], "n1 n2 n3"), "kernel");
    assert_eq!(keys(&["n2"], "n1 n2 n3 n4"), "host");
    assert_eq!(keys(&["old"], "n1 n2 n3"), "mpi_version");
    assert_eq!(keys(&["mpich"], "n1 n2 n3"), "mpi");
}

#[test]
fn a_variable_may_have_the_name_of_a_fact() {
    let found = patterns(failing_with(&["n2"], &[("host", "n1 n2"), ("kernel", "fft lu")]));
    assert_eq!(found[0].when["surveyed_kernel"], ["2.6.9"]);
}

#[test]
fn a_cluster_has_the_facts_of_its_nodes_and_a_bad_node_is_named() {
    let on = |nodes: [&str; 2], case| CaseResult { hosts: nodes.map(Into::into).into(), ..case };
    let found = texts([on(["n2", "n4"], failing("host=a")), on(["n1", "n3"], passing("host=b"))]);
    assert!(found[0].starts_with("Fails only with kernel=2.6.9 (1 case)"), "{found:?}");

    let struck = |nodes: &[&str]| {
        let later_failures = nodes.iter().map(|node| {
            let (host, signature) = (Some((*node).to_owned()), Some(BUG.to_owned()));
            let failures = vec![Failure { host, signature, ..Failure::default() }];
            FailedAttempt { failures, ..FailedAttempt::default() }
        });
        let case = on(["n1", "n2"], repeated("host=rack", 9, 50));
        texts([CaseResult { later_failures: later_failures.collect(), ..case }]).concat()
    };
    assert!(struck(&["n2"; 8]).contains("on the node n2 in all 8 attempts"));
    assert!(!struck(&["n2"; 3]).contains("on the node"));
    assert!(!struck(&[&["n2"; 8][..], &["n1"]].concat()).contains("on the node"));
}

#[test]
fn an_intermittent_failure_counts_attempts_and_allows_for_luck() {
    let cases =
        [("tcp", [5, 0, 4, 3]), ("sm", [0; 4])].into_iter().flat_map(|(transport, failed)| {
            let case =
                move |(n, failed)| repeated(&format!("transport={transport} n={n}"), failed, 20);
            failed.into_iter().enumerate().map(case)
        });
    let expected = "Fails only with transport=tcp (3 of 4 cases, in 12 of 80 attempts), and passes otherwise (4 cases).";
    assert_eq!(texts(cases), [expected]);
    let against_none = |failed| patterns([repeated("a=1", failed, 20), repeated("a=2", 0, 20)]);
    assert!(against_none(2).is_empty());
    assert!(against_none(5)[0].tentative && !against_none(10)[0].tentative);
}

#[test]
fn a_stray_failure_does_not_hide_the_rule() {
    let mut cases = failing_with(&["=32"], &[("bits", "32 64"), ("n", "a b c d e f g h i j k l")]);
    cases[20] = failing("bits=64 n=i");
    let expected = "Fails more often with bits=32 (12 cases) than otherwise (1 of 12 cases).";
    assert_eq!(texts(cases), [expected]);
}

#[test]
fn a_failure_everywhere_has_no_condition() {
    let [pattern] = &patterns(failing_with(&[], &[("bits", "32 64")]))[..] else { panic!() };
    assert!(pattern.when.is_empty());
    assert_eq!(pattern.text, "Fails in every case that ran (2 cases).");
}

#[test]
fn a_case_that_died_of_another_bug_counts_only_if_it_came_further() {
    let in_phase = |phase, case| CaseResult {
        failures: vec![Failure { phase: Some(phase), ..Failure::default() }],
        ..case
    };
    let beside_one_that_died_in = |phase| {
        let other = signed("other", in_phase(phase, failing("bits=64")));
        texts([in_phase(Phase::Running, failing("bits=32")), other]).concat()
    };
    assert_eq!(beside_one_that_died_in(Phase::Startup), "");
    assert!(beside_one_that_died_in(Phase::Finalize).starts_with("Fails only with bits=32"));
    let other_at = |good| signed("other", between(good, 2 * good, "bits=64"));
    assert!(texts([between(8, 16, "bits=32"), other_at(16)])[0].contains("only with bits=32"));
    let twice = texts([between(8, 16, "bits=32 n=1"), between(8, 16, "bits=32 n=2"), other_at(8)]);
    assert!(twice[0].contains("leaves out 1 case"), "{twice:?}");
}

#[test]
fn a_signature_without_its_line_is_the_same_bug() {
    let with_line = signed(&format!("{BUG}.9b04"), failing("bits=32 n=1"));
    let found = texts([with_line, failing("bits=32 n=2"), passing("bits=64 n=1")]);
    assert!(found.len() == 1 && found[0].contains("bits=32 (2 cases)"), "{found:?}");
}

#[test]
fn the_failing_size_follows_a_variable_only_if_it_moves_with_it() {
    let follows = |points: &[(&str, u64, u64)]| {
        let case =
            |(value, good, bad): &(&str, u64, u64)| between(*good, *bad, &format!("t={value}"));
        patterns(points.iter().map(case))[0].size_follows.is_some()
    };
    assert!(follows(&[("128KiB", 65536, 131072), ("2M", 1 << 20, 2 << 20)]));
    assert!(follows(&[("3000", 2048, 4096), ("100000", 65536, 131072)]), "between two sizes");
    assert!(follows(&[("4096", 4096, 8192), ("16384", 16384, 32768)]), "above the threshold");
    assert!(follows(&[("4096", 3075, 4093), ("8192", 6147, 8189)]), "with a header");
    assert!(follows(&[("1", 512, 1024), ("4", 2048, 4096), ("16", 8192, 16384)]), "in KiB");
    assert!(!follows(&[("3000", 2048, 4096), ("4000", 2048, 4096)]), "constant");
    assert!(!follows(&[("4000", 3075, 4093), ("4090", 2048, 4096)]), "constant, in two sweeps");
    assert!(!follows(&[("1", 512, 1024), ("2", 65536, 131072)]), "unrelated");
    assert!(!follows(&[("131072", 1 << 20, 2 << 20), ("2097152", 65536, 131072)]), "reversed");

    let knem = [between(65536, 131072, "t=128K"), between(1 << 20, 2 << 20, "t=2M")];
    let expected = "Fails in every case that ran (2 cases). The first bad size follows t: 131072 and 2097152 bytes.";
    assert_eq!(texts(knem.clone()), [expected]);
    let with_one_out_of_reach = patterns(knem.into_iter().chain([passing("t=1G")]));
    assert_eq!(with_one_out_of_reach[0].when["t"], ["128K", "2M"]);
    assert_eq!(with_one_out_of_reach[0].size_follows.as_deref(), Some("t"));
}
