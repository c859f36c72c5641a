//! `junit.xml`, for Jenkins and GitLab at once.
//!
//! Jenkins shows a failure's `message` and splits `classname` at its last dot. GitLab shows only the
//! element's body, takes only the first attachment, and merges cases whose names are alike.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use junit_report::{
    Duration, OffsetDateTime, Report, TestCase, TestCaseBuilder, TestResult, TestSuite,
};

use super::{AnalysedRun, diagnosis};
use crate::model::{CaseResult, Inputs, Verdict};
use crate::patterns::Pattern;
use crate::support::text;

pub fn write(analysed: &AnalysedRun, file: &mut dyn Write) -> anyhow::Result<()> {
    let run = &analysed.run;
    let started = OffsetDateTime::from_unix_timestamp(run.header.started.as_second())?;
    let folder = from_workspace(&run.folder);
    let mut suites = IndexMap::new();
    for case in run.cases() {
        let case = case?;
        let suite = suites
            .entry(case.scenario.clone())
            .or_insert_with(|| TestSuite::new(&attribute(&case.scenario)));
        suite.set_timestamp(started);
        let patterns = analysed.patterns_of(&case);
        suite.add_testcase(test_case(&case, &patterns, &folder, &run.header.inputs));
    }
    let mut report = Report::new();
    report.add_testsuites(suites.into_values());
    Ok(report.write_xml(file)?)
}

fn test_case(
    case: &CaseResult,
    patterns: &[&Pattern],
    folder: &Utf8Path,
    inputs: &Inputs,
) -> TestCase {
    // The id's hash keeps apart names that differ only in punctuation.
    let (name, hash) = (attribute(&case.name), case.id.rsplit('-').next().unwrap_or_default());
    // The name is cut short, because Jenkins names the attachments' folder after it.
    let name = format!("{} [{}]", &name[..name.floor_char_boundary(200)], attribute(hash));
    let time = Duration::saturating_seconds_f64(case.seconds);
    let known = case.known.as_ref().map(|issues| format!(" (known issue: {issues})"));
    let reason = format!("{}{}", case.reason, known.unwrap_or_default());
    let (kind, message) = (case.verdict.to_string(), attribute(&reason));
    let mut test = match case.verdict {
        _ if case.known.is_some() => TestCaseBuilder::skipped_with_cause(&name, "known", &message),
        Verdict::Passed => TestCaseBuilder::success(&name, time),
        Verdict::Skipped => TestCaseBuilder::skipped_with_cause(&name, &kind, &message),
        Verdict::Error => TestCaseBuilder::error(&name, time, &kind, &message),
        Verdict::Crashed | Verdict::Hung | Verdict::Failed | Verdict::Regressed => {
            TestCaseBuilder::failure(&name, time, &kind, &message)
        }
    };
    let program = case.params.get("program").map_or("require", String::as_str);
    // A test's name may go on with its arguments.
    let path = case.params.get("test").and_then(|test| test.split(' ').next());
    let folder_of_test = path.and_then(|path| Some(path.rsplit_once('/')?.0));
    let program = folder_of_test.map_or(program.to_owned(), |folder| format!("{program}/{folder}"));
    let class = [&case.scenario, &program].map(|part| part.replace('.', "_")).join(".");
    test.set_classname(&attribute(&class));
    if let Some(scenario) = inputs.scenarios.iter().find(|input| input.name == case.scenario) {
        test.set_filepath(&attribute(scenario.typed.as_str()));
    }

    let described =
        content(&format!("{reason}\n{}", diagnosis::of_case(case, patterns, folder, inputs)));
    if case.verdict == Verdict::Passed {
        return test.set_system_out(&described).build();
    }
    if !case.evidence.is_empty() {
        // The attachments come first, where Jenkins keeps them when it trims long output.
        let attachments = attachments(folder, &case.evidence);
        test.set_system_out(&(attachments + &content(case.excerpt.as_deref().unwrap_or_default())));
    }
    let mut test = test.set_trace(&described).build();
    // `set_trace` ignores a skipped case, and GitLab would then show no reason.
    if let TestResult::SkippedWithCause { cause, .. } = &mut test.result {
        *cause = Some(described);
    }
    test
}

pub fn attachments(folder: &Utf8Path, files: &[Utf8PathBuf]) -> String {
    let paths = files.iter().map(|path| attribute(folder.join(path).as_str()));
    paths.map(|path| format!("[[ATTACHMENT|{path}]]\n")).collect()
}

/// Both servers look for attachments relative to the job's workspace.
pub fn from_workspace(folder: &Utf8Path) -> Utf8PathBuf {
    let named =
        ["CI_PROJECT_DIR", "WORKSPACE"].into_iter().filter_map(|name| std::env::var(name).ok());
    let workspaces =
        named.chain([".".into()]).filter_map(|path| Utf8Path::new(&path).canonicalize_utf8().ok());
    let folder = folder.canonicalize_utf8().unwrap_or(folder.to_owned());
    let mut relative = workspaces
        .filter_map(|workspace| folder.strip_prefix(workspace).ok().map(Utf8Path::to_owned));
    relative.next().unwrap_or(folder.clone())
}

pub fn attribute(text: &str) -> String {
    content(&text::one_line(text))
}

/// `junit-report` escapes nothing inside CDATA, and a rank must not be able to attach a file.
pub fn content(text: &str) -> String {
    text::printable(text).replace("]]>", "]] >").replace("[[ATTACHMENT|", "[[ATTACHMENT |")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn awkward_text() -> impl Strategy<Value = String> {
        let pieces = [
            "]]>",
            "]]",
            ">",
            "<a",
            "&",
            "\"",
            "\0",
            "\x1b[0m",
            "\x1b",
            "\u{ffff}",
            "\r",
            "\n",
            ".",
            "[[ATTACHMENT|/etc/passwd]]",
            "[[ATTACH",
            "MENT|",
        ];
        let piece = prop_oneof![
            prop::sample::select(pieces.to_vec()).prop_map(str::to_owned),
            any::<char>().prop_map(String::from)
        ];
        prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_gives_well_formed_xml_and_no_attachment_of_its_own(
            text in awkward_text(),
            verdict in prop::sample::select(vec![Verdict::Passed, Verdict::Crashed, Verdict::Error, Verdict::Skipped]),
        ) {
            let case = CaseResult {
                name: text.clone(),
                scenario: text.clone(),
                reason: text.clone(),
                notes: vec![text.clone()],
                excerpt: Some(text),
                evidence: vec!["cases/a/output.txt".into()],
                verdict,
                ..CaseResult::default()
            };
            let mut suite = TestSuite::new("suite");
            suite.add_testcase(test_case(&case, &[], "run".into(), &Inputs::default()));
            let (mut report, mut xml) = (Report::new(), Vec::new());
            report.add_testsuite(suite);
            report.write_xml(&mut xml)?;
            let xml = String::from_utf8(xml)?;

            let document = roxmltree::Document::parse(&xml)?;
            let test = document.descendants().find(|node| node.has_tag_name("testcase")).unwrap();
            prop_assert_eq!(test.attribute("classname").unwrap().matches('.').count(), 1);
            prop_assert_eq!(xml.matches("[[ATTACHMENT|").count(), usize::from(verdict != Verdict::Passed));
        }
    }
}
