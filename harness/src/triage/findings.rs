//! Groups failures by signature, so that one bug is one finding in however many tests and logs it shows.

use itertools::Itertools;
use serde::Serialize;

use crate::diagnosis::logs::{self, Kind, Triage};
use crate::diagnosis::{reason, signature};
use crate::model::{Failure, FailureKind};

#[derive(Serialize)]
pub struct Finding<'a> {
    pub signature: String,
    pub kind: Kind,
    /// What happened, as the first log shows it.
    pub text: String,
    pub hint: Option<&'a str>,
    pub files: Vec<&'a str>,
    pub tests: Vec<&'a str>,
    /// The processes in the first log.
    #[serde(skip)]
    pub failures: Vec<Failure>,
}

/// The findings in the most files come first.
pub fn of_logs<'a>(logs: impl Iterator<Item = (&'a str, &'a Triage)>) -> Vec<Finding<'a>> {
    let mut findings: Vec<Finding> = Vec::new();
    for found in logs.flat_map(|(file, triage)| of_log(file, triage)) {
        match findings
            .iter_mut()
            .find(|known| signature::same_bug(&known.signature, &found.signature))
        {
            Some(known) => {
                known.files.extend(found.files);
                known.tests.extend(found.tests);
            }
            None => findings.push(found),
        }
    }
    for finding in &mut findings {
        finding.files.dedup();
        finding.tests = finding.tests.iter().copied().unique().collect();
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.files.len()));
    findings
}

fn of_log<'a>(file: &'a str, triage: &'a Triage) -> Vec<Finding<'a>> {
    let of_job =
        |kind, signature, message: &str, hint: &'a Option<String>, test: Option<&'a str>| Finding {
            signature,
            kind,
            text: job_sentence(kind, message),
            hint: hint.as_deref(),
            files: vec![file],
            tests: Vec::from_iter(test),
            failures: Vec::new(),
        };
    // The job's message says more than the status with which its processes then ended.
    let is_the_jobs = |failure: &Failure| {
        failure.kind == FailureKind::LaunchError
            && triage.job_failures.iter().any(|job| job.test == failure.test)
    };
    let bugs = reason::by_signature(&triage.failures).into_iter().filter_map(|same| {
        let same = same.into_iter().filter(|failure| !is_the_jobs(failure)).collect_vec();
        let first = *same.first()?;
        let failures = same
            .iter()
            .copied()
            .filter(|failure| failure.test == first.test)
            .cloned()
            .collect_vec();
        let is_plain_test = first.kind == FailureKind::Exit && first.test.is_some();
        let text = if is_plain_test {
            let status = first.exit_status.map(|status| format!(" with exit status {status}"));
            let message = first.message.as_ref().map(|message| format!(": {message}"));
            format!("failed{}{}", status.unwrap_or_default(), message.unwrap_or_default())
        } else {
            reason::of_failures(&failures)
        };
        Some(Finding {
            signature: first.signature.clone().unwrap_or_default(),
            kind: if is_plain_test { Kind::TestFailure } else { logs::kind_of(first) },
            text,
            hint: first.hint.as_deref(),
            files: vec![file],
            tests: same.iter().filter_map(|failure| failure.test.as_deref()).collect(),
            failures,
        })
    });
    let jobs = triage.job_failures.iter().map(|job| {
        of_job(
            job.kind,
            job.signature.clone().unwrap_or_default(),
            &job.message,
            &job.hint,
            job.test.as_deref(),
        )
    });
    let mut findings = bugs.chain(jobs).collect_vec();
    if findings.is_empty() && triage.kind != Kind::None {
        let message = triage.message.as_deref().unwrap_or_default();
        findings.push(of_job(
            triage.kind,
            signature::of_test("test", ""),
            message,
            &triage.hint,
            None,
        ));
    }
    findings
        .sort_by_key(|finding| (finding.kind != triage.kind, finding.kind == Kind::TestFailure));
    findings
}

fn job_sentence(kind: Kind, message: &str) -> String {
    match kind {
        Kind::LaunchError => format!("the job could not start: {message}"),
        Kind::Timeout => format!("the job ran out of time: {message}"),
        _ => format!("the tests failed, and the log does not say which: {message}"),
    }
}
