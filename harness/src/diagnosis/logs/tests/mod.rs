//! Each log under `tests/data/logs` must give its answer, even after it has been wrapped, quoted or prefixed.

mod causes;

use std::fs;

use camino::Utf8Path;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};

use super::lines::LONGEST_LINE;
use super::state::MOST_REPORTS;
use super::*;

/// An answer that leaves one of these out says that the log supports no value for it.
const NEVER_GUESSED: &str =
    "signal code address host rank pid culprit_function culprit_module last_size";

struct Fixture {
    name: String,
    log: String,
    answer: Map<String, Value>,
}

/// As `harness triage` reads.
fn read(log: &str) -> Triage {
    read_in_chunks(log.as_bytes(), usize::MAX)
}

fn fixtures() -> Vec<Fixture> {
    fixtures_in("").into_iter().chain(fixtures_in("builds")).collect()
}

fn fixtures_in(subfolder: &str) -> Vec<Fixture> {
    let folder = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/logs").join(subfolder);
    let paths = folder.read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path());
    let fixtures: Vec<Fixture> = paths
        .filter(|path| path.extension() == Some("log"))
        .sorted()
        .map(|path| Fixture {
            name: path.file_stem().unwrap().to_owned(),
            log: fs::read_to_string(&path).unwrap(),
            answer: serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap())
                .unwrap(),
        })
        .collect();
    assert!(!fixtures.is_empty());
    fixtures
}

/// A triage in the shape of an answer: the log's own fields over those of its first failure.
fn summary(triage: &Triage) -> Value {
    let first = triage.failures.first().cloned().unwrap_or_default();
    let culprit = crate::diagnosis::culprit::find(&first.frames).map(|index| &first.frames[index]);
    let mut summary = json!(first);
    summary["culprit_file"] = json!(culprit.and_then(|frame| frame.file.as_ref()));
    summary["culprit_line"] = json!(culprit.and_then(|frame| frame.line));
    summary["culprit_offset"] = json!(culprit.and_then(|frame| frame.offset));
    summary["frames"] = json!(first.frames.len());
    summary["kind"] = json!(triage.kind);
    summary["last_size"] = json!(triage.last_size);
    summary["size_in_flight"] = json!(triage.size_in_flight);
    summary["message"] = json!(first.message.as_ref().or(triage.message.as_ref()));
    summary["hint"] = json!(triage.hint);
    summary["failures"] = json!(triage.failures.len());
    summary["warnings"] = json!(triage.warnings.len());
    summary["tests"] = json!(triage.failed_tests.join(", "));
    summary["effects"] = json!(triage.effects.len());
    summary["error_lines"] = json!(triage.error_lines.len());
    summary
}

/// Reads every fixture that `treat` accepts, and compares the keys that `matters` accepts.
fn check(treat: impl Fn(&str) -> Option<String>, matters: impl Fn(&str) -> bool) {
    check_these(fixtures(), treat, matters);
}

fn check_these(
    fixtures: Vec<Fixture>,
    treat: impl Fn(&str) -> Option<String>,
    matters: impl Fn(&str) -> bool,
) {
    let mut wrong = Vec::new();
    for Fixture { name, log, answer } in fixtures {
        let Some(log) = treat(&log) else { continue };
        let summary = summary(&read(&log));
        let keys = answer.keys().map(String::as_str).chain(NEVER_GUESSED.split(' '));
        for key in keys.unique().filter(|key| matters(key)) {
            let (expected, got) = (answer.get(key).unwrap_or(&Value::Null), &summary[key]);
            let is_right = match (key, expected.as_str().zip(got.as_str())) {
                ("hint" | "message" | "kernel_line", Some((part, whole))) => whole.contains(part),
                _ => expected == got,
            };
            if !is_right {
                wrong.push(format!("{name}: {key} is {got}, not {expected}"));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

fn check_with_each_line(treat: impl Fn(&str) -> String) {
    check(|log| Some(log.lines().map(&treat).join("\n")), |_| true);
}

#[test]
fn every_log_gives_its_answer() {
    check(|log| Some(log.to_owned()), |_| true);
}

#[test]
fn line_endings_and_colours_change_nothing() {
    check_with_each_line(|line| format!("{line}\r"));
    check_with_each_line(|line| format!("{line}\n"));
    check_with_each_line(|line| format!("\x1b[1;31m{}\x1b[0m", line.replace(": ", ":\x1b[m ")));
}

#[test]
fn prefixes_change_nothing() {
    for prefix in [
        "> ",
        ">> > ",
        "2024-05-06T07:08:09.1234567Z ",
        "[  112s] ",
        "#9 44.18 ",
        "BUILDSTDERR: ",
        "## ",
        "9711s ",
        "build (arm)\tRun tests\t2025-03-04T10:11:12.1234567Z ",
        "head-1  | ",
        "2025-05-01T08:00:00.000001Z 01E ",
        "E       ",
        " KL> ",
        "</I>&gt;<i> ",
        "    ",
    ] {
        check_with_each_line(|line| format!("{prefix}{line}"));
    }
}

#[test]
fn escapes_for_html_or_for_mail_change_nothing() {
    check_with_each_line(|line| {
        line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    });
    let encode = |line: &str| {
        let bytes = line.bytes().map(|byte| match byte {
            b'=' | 128.. => format!("={byte:02X}"),
            _ => char::from(byte).into(),
        });
        bytes.chunks(25).into_iter().map(|mut piece| piece.join("")).join("=\n")
    };
    let header = "Content-Transfer-Encoding: quoted-printable";
    check(|log| Some(format!("{header}\n\n{}", log.lines().map(encode).join("\n"))), |_| true);
}

#[test]
fn a_mailer_may_wrap_any_line() {
    let wrap = |line: &str, width: usize| {
        let mut column = 0;
        let words = line.split_inclusive(' ').map(|word| {
            let breaks = column > 0 && column + word.len() > width;
            column = word.len() + if breaks { 0 } else { column };
            format!("{}{word}", if breaks { "\n> " } else { "" })
        });
        format!("> {}", words.format(""))
    };
    // Rows, and what is kept of a line for people to read, do end where the line now ends.
    let needs_lines =
        |key: &str| matches!(key, "message" | "hint" | "source_line" | "warnings" | "last_size");
    for width in [66, 72, 78] {
        let wrapped = |log: &str| Some(log.lines().map(|line| wrap(line, width)).join("\n"));
        // So do a test runner's results.
        check_these(fixtures_in(""), wrapped, |key| !needs_lines(key));
    }
}

#[test]
fn a_banner_survives_the_loss_of_every_line_break() {
    let has_a_banner =
        |log: &&str| log.contains("Process received signal") || log.contains("Caught signal 11");
    // Prefixes are taken off only at the start of a line.
    let has_no_prefix = |log: &&str| !log.starts_with("head-1  | ");
    let flatten = |log: &str| log.split_whitespace().join(" ");
    check_these(
        fixtures_in(""),
        |log| Some(log).filter(has_a_banner).filter(has_no_prefix).map(flatten),
        |key| NEVER_GUESSED.split(' ').contains(&key) || key == "kind",
    );
}

fn read_in_chunks(log: &[u8], size: usize) -> Triage {
    let mut reader = Reader::default();
    log.chunks(size).for_each(|chunk| reader.feed(chunk));
    reader.finish()
}

#[test]
fn chunking_changes_nothing() {
    for Fixture { name, log, .. } in fixtures() {
        let whole = read(&log);
        for size in [1, 7, 100] {
            assert_eq!(read_in_chunks(log.as_bytes(), size), whole, "{name} in chunks of {size}");
        }
    }
}

#[test]
fn a_failure_is_found_anywhere_in_an_endless_line() {
    let banner = "[n1:00042] *** Process received signal *** [n1:00042] Signal: Bus error (10) ";
    for padding in (LONGEST_LINE - banner.len()..LONGEST_LINE).step_by(3) {
        let log = format!("{} {banner}{}", "x".repeat(padding), "y".repeat(2 * LONGEST_LINE));
        let triage = read_in_chunks(log.as_bytes(), 1000);
        assert_eq!(triage.failures[0].signal.as_deref(), Some("SIGBUS"), "after {padding}");
        assert_eq!(triage, read(&log));
    }
}

#[test]
fn failures_beyond_the_cap_are_counted() {
    let banners =
        (1..=600).map(|pid| format!("[n1:{pid}:0:{pid}] Caught signal 11 (Segmentation fault)\n"));
    let triage = read(&banners.collect::<String>());
    assert_eq!(triage.failures.len(), MOST_REPORTS);
    assert_eq!(triage.omitted_failures, 600 - MOST_REPORTS);
    assert_eq!(triage.failures[0].pid, Some(1));

    let triage = read("srun: error: n1: tasks 0-3999999999: Bus error\n");
    assert_eq!(triage.failures.len() + triage.omitted_failures, 4_000_000_000);
}

#[test]
fn victims_do_not_crowd_out_the_rank_that_crashed() {
    let boxes = (0..600).map(|rank| {
        let signal = if rank == 500 { "11 (Segmentation fault)" } else { "9 (Killed)" };
        format!("=   RANK {rank} PID 1{rank} RUNNING AT n1\n=   KILLED BY SIGNAL: {signal}\n")
    });
    let triage = read(&boxes.collect::<String>());
    assert_eq!(triage.failures.iter().map(|failure| failure.rank).collect_vec(), [Some(500)]);
    assert_eq!(triage.omitted_failures, 0);
}

#[test]
fn shuffled_frames_go_to_their_own_process() {
    let fixture = fixtures().into_iter().find(|fixture| fixture.name == "ompi-interleaved-ranks");
    let offsets = |failure: &Failure| failure.frames.iter().map(|frame| frame.offset).collect_vec();
    let triage = read(&fixture.unwrap().log);
    let first = [None, Some(0x12d8), Some(0x1636), None, Some(0x6e90), None];
    assert_eq!(offsets(&triage.failures[0]), first);
    assert_eq!(offsets(&triage.failures[1]), [None, Some(0x12d8), Some(0x1636), None]);
}

#[test]
fn a_run_reads_its_jobs_as_triage_does_but_looks_for_no_tests() {
    for Fixture { name, log, .. } in fixtures_in("") {
        let outline = |triage: Triage| {
            let failures = triage
                .failures
                .into_iter()
                .map(|it| (it.kind, it.signal, it.rank, it.pid, it.message));
            (triage.kind, failures.collect_vec())
        };
        assert_eq!(outline(super::read(&log)), outline(read(&log)), "{name}");
    }
    assert_eq!(super::read("FAIL: sums\nAborting with internal error\n"), Triage::default());
    assert!(std::ptr::eq(
        formats::FORMATS[formats::IN_A_RUN.count_ones() as usize].cues,
        formats::limits::FORMAT.cues
    ));
}

#[test]
fn every_pattern_compiles_and_none_matches_nothing() {
    let of_formats = formats::FORMATS.iter().flat_map(|format| format.rules()).map(|(_, it)| it);
    let of_runners = runners::RUNNERS.iter().flat_map(|runner| runner.rules()).map(|(_, it)| it);
    for pattern in of_formats.chain(of_runners) {
        assert!(!pattern.is_match(b"\n"), "{pattern}");
    }
}

/// Fixtures cut up and spliced, with bytes and huge numbers dropped in.
fn mutated_logs() -> impl Strategy<Value = Vec<u8>> {
    let corpus = fixtures().into_iter().flat_map(|fixture| fixture.log.into_bytes()).collect_vec();
    let piece = (any::<Index>(), 0..600_usize).prop_map(move |(start, length)| {
        corpus[start.index(corpus.len())..].iter().copied().take(length).collect_vec()
    });
    let noise = prop::sample::select(
        &["18446744073709551615", "4294967295", "é", "\n", "\x1b[", "[7] ", "<stderr>:", "("][..],
    );
    let part = prop_oneof![
        4 => piece,
        1 => noise.prop_map(|text| text.as_bytes().to_vec()),
        1 => prop::collection::vec(any::<u8>(), 0..20),
    ];
    prop::collection::vec(part, 0..12).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_bytes_raise_no_alarm(log in prop::collection::vec(any::<u8>(), 0..2000)) {
        prop_assert_eq!(read_in_chunks(&log, 64).kind, Kind::None);
    }

    #[test]
    fn a_damaged_log_gives_one_answer_however_it_is_chunked(log in mutated_logs(), size in 1..200_usize) {
        let whole = read_in_chunks(&log, usize::MAX);
        prop_assert!(whole.kind != Kind::None || whole.failures.is_empty());
        prop_assert_eq!(read_in_chunks(&log, size), whole);
    }
}
