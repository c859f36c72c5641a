//! The text that `harness triage` prints.

use itertools::Itertools;

use super::findings::{self, Finding};
use crate::diagnosis::logs::{Kind, Triage};
use crate::diagnosis::reason;
use crate::report::diagnosis::{self, labelled};
use crate::support::text::{indented, printable};

const MOST_FINDINGS: usize = 20;
const MOST_TESTS: usize = 4;
const NOTHING: &str = "no failure was recognised, which does not prove that there was none";

/// The answer for one file.
pub fn describe(triage: &Triage) -> String {
    let findings = findings::of_logs([("", triage)].into_iter());
    let is_one_job = triage.failed_tests.is_empty() && triage.job_failures.is_empty();
    let mut lines = match &triage.message {
        _ if is_one_job && !triage.failures.is_empty() => {
            vec![reason::of_failures(&triage.failures)]
        }
        _ if !findings.is_empty() => findings.iter().take(MOST_FINDINGS).map(sentence).collect(),
        Some(message) => {
            vec![format!("the build failed, but the cause was not recognised: {message}")]
        }
        None => vec![NOTHING.into()],
    };
    let progress = reason::progress(triage.last_size, triage.size_in_flight);
    lines[0].extend(progress.map(|progress| format!(" ({progress})")));
    if findings.len() > MOST_FINDINGS && !is_one_job {
        lines.push(format!("and {} more, which --json lists", findings.len() - MOST_FINDINGS));
    }
    // Of a test that merely failed, its line has said all.
    let is_explained =
        |finding: &&Finding| finding.kind != Kind::TestFailure || finding.tests.is_empty();
    let shown = findings
        .iter()
        .filter(is_explained)
        .flat_map(|finding| finding.failures.clone())
        .collect_vec();

    let is_a_cause = |message: &&String| lines.iter().all(|line| !line.contains(message.as_str()));
    let cause = match triage.kind {
        Kind::Crash | Kind::TestFailure => None,
        _ => triage.message.as_ref().filter(is_a_cause),
    };
    let of_jobs = triage.job_failures.iter().filter_map(|job| job.hint.as_ref());
    let is_new = |hint: &&String| shown.iter().all(|failure| failure.hint.as_ref() != Some(hint));
    let meanings = triage.hint.iter().chain(of_jobs).filter(is_new).unique();
    let omitted = (triage.omitted_failures > 0)
        .then(|| format!("{} more processes or tests failed", triage.omitted_failures));
    let warnings =
        triage.warnings.iter().filter(|warning| Some(*warning) != triage.message.as_ref());
    let facts = (cause.into_iter().map(|text| ("cause", text)))
        .chain(meanings.map(|text| ("meaning", text)))
        .chain(triage.effects.iter().map(|text| ("effect", text)))
        .chain(omitted.iter().map(|text| ("note", text)))
        .chain(warnings.map(|text| ("warning", text)));
    let facts = labelled(&facts.map(|(label, text)| (label, text.clone())).collect_vec());
    let mut text = format!("{}\n{}{facts}", lines.join("\n"), diagnosis::of_failures(&shown));
    if !triage.error_lines.is_empty() {
        text += &format!(
            "\nThe last lines that look like errors:\n{}",
            indented(&triage.error_lines.join("\n"), "  ")
        );
    }
    printable(&text)
}

/// The answer for several files: each finding once, and then the files that have none.
pub fn describe_all(logs: &[(&str, &Triage)], findings: &[Finding]) -> String {
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let mut text =
        format!("{} in {}\n", counted(findings.len(), "finding"), counted(logs.len(), "file"));
    for finding in findings {
        let mut facts =
            vec![("files", format!("{}: {}", finding.files.len(), finding.files.join(", ")))];
        let details = diagnosis::of_failures(&finding.failures);
        if details.is_empty() {
            facts.extend(finding.hint.map(|hint| ("meaning", hint.to_owned())));
            facts.push(("signature", finding.signature.clone()));
        }
        let details = format!("{}{}", labelled(&facts), details.trim_start_matches('\n'));
        text += &format!("\n{}\n{}", sentence(finding), indented(&details, "  "));
    }
    let unexplained = logs.iter().filter(|(_, triage)| triage.kind == Kind::None);
    let (silent, others): (Vec<&(&str, &Triage)>, Vec<_>) = unexplained.partition(|(_, it)| {
        it.message.is_none() && it.error_lines.is_empty() && it.warnings.is_empty()
    });
    if !silent.is_empty() {
        text += &format!("\n{}: {NOTHING}\n", silent.iter().map(|(file, _)| file).join(", "));
    }
    for (file, triage) in others {
        text += &format!("\n{file}: {}", describe(triage).replace("\n\n", "\n"));
    }
    printable(&text)
}

fn sentence(Finding { kind, text, tests, .. }: &Finding) -> String {
    let named = tests.iter().take(MOST_TESTS).join(", ");
    match tests.len() {
        0 => text.clone(),
        1 if *kind == Kind::TestFailure && text.starts_with("failed") => {
            format!("test {named} {text}")
        }
        1 => format!("test {named}: {text}"),
        2..=MOST_TESTS => format!("tests {named}: {text}"),
        count => format!("tests {named} and {} more: {text}", count - MOST_TESTS),
    }
}
