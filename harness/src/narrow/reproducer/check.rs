//! The end of `reproduce.sh`, which runs the job and tells its failure from any other by its status and its output.

use std::time::Duration;

use itertools::Itertools;
use regex::{Regex, regex};

use crate::config::scenario::{Program, Scenario};
use crate::diagnosis::{signal, signature};
use crate::model::{CaseResult, Failure, FailureKind, Verdict};
use crate::support::script::{Script, quote};

const MOST_WORDS: usize = 8;
const SUCCEEDED: &str = r#"[ "$status" -eq 0 ]"#;
const FAILED: &str = r#"[ "$status" -ne 0 ]"#;
/// The second is for a job that had to be killed.
const TIMED_OUT: &str = r#"{ [ "$status" -eq 124 ] || [ "$status" -eq 137 ]; }"#;
const NO_CRASH: &str =
    "! grep -Eq 'Segmentation fault|Bus error|Illegal instruction|Aborted' reproduce.log";

/// One failure, with what its job printed in the original run. The script looks only for words that are there.
pub struct Expected<'a> {
    pub case: &'a CaseResult,
    pub program: &'a Program,
    pub output: &'a str,
}

impl Expected<'_> {
    pub fn is_a_build_failure(&self) -> bool {
        self.is_of_job("build")
    }

    /// Runs `job` up to `attempts` times, and exits as `git bisect run` expects.
    pub fn script(&self, job: &str, scenario: &Scenario, attempts: u32) -> Script {
        let mut end = String::from("JOB");
        while job.contains(&end) {
            end.push('_');
        }
        let same = self.same_failure().map(|signs| signs.join(" &&\n        "));
        let passed = self.passed().join(" &&\n        ");
        let judgement = match same {
            Some(same) => format!(
                "is_the_same_failure() {{\n    {same}\n}}\nhas_passed() {{\n    {passed}\n}}"
            ),
            None => "echo 'reproduce.sh: a script cannot check for this failure, so read the output' >&2\n\
                is_the_same_failure() { false; }\nhas_passed() { false; }"
                .into(),
        };
        Script::new()
            .code(format_args!("\ncat >reproduce-job.sh <<'{end}'\n{job}\n{end}\n\n{judgement}\n"))
            .set("attempts", attempts.max(1))
            .set("seconds", self.time_limit(scenario).as_secs().max(1))
            .code(include_str!("attempts.sh").lines().skip(1).join("\n"))
    }

    /// A job that fell silent is given as long as it had in the run.
    fn time_limit(&self, scenario: &Scenario) -> Duration {
        let silence = if self.case.verdict == Verdict::Hung { scenario.silence } else { None };
        let taken = Duration::try_from_secs_f64(self.case.seconds).unwrap_or_default();
        silence.map_or(scenario.timeout, |silence| taken.max(silence).min(scenario.timeout))
    }

    /// Shell conditions that must all hold. `None` if the failure shows in neither the status nor the output.
    fn same_failure(&self) -> Option<Vec<String>> {
        let Self { case, program, .. } = self;
        if let Some(failure) = case.failures.first() {
            return self.of_process(failure);
        }
        let explanation = case.reason.split_once(": ").map_or("", |(_, words)| words);
        let signs = if case.verdict == Verdict::Hung {
            vec![TIMED_OUT.into()]
        } else if self.is_of_job("unexpected_output") {
            vec![SUCCEEDED.into(), lacks(program.expect.as_ref()?)]
        } else if self.is_of_job("rejected_output") {
            vec![finds(program.reject.as_ref()?)]
        } else if ["build", "launch", "launcher", "killed"].iter().any(|kind| self.is_of_job(kind))
        {
            let message = Failure { message: Some(explanation.into()), ..Failure::default() };
            vec![FAILED.into(), self.words(&message)?]
        } else {
            return None;
        };
        Some(signs)
    }

    fn of_process(&self, failure: &Failure) -> Option<Vec<String>> {
        let words = self.words(failure);
        let status = failure.exit_status.filter(|status| *status != 0);
        let signs = match (failure.kind, &failure.signal, status) {
            // A launcher's status does not tell a signal from an exit with that number.
            (_, Some(name), _) => {
                let names = [name.clone()].into_iter().chain(signal::description(name));
                let names = names.map(|name| format!("-e {}", quote(&name))).join(" ");
                vec![format!("grep -Fq {names} reproduce.log")]
            }
            (FailureKind::Exit | FailureKind::Abort, _, Some(status)) => {
                vec![format!(r#"[ "$status" -eq {status} ]"#), NO_CRASH.into()]
            }
            // Hydra exits 0 after a rank has left early, and Open MPI's launcher 1.
            (FailureKind::EarlyExit, ..) => {
                let expect = self.program.expect.as_ref().filter(|it| !it.is_match(self.output));
                vec![r#"[ "$status" -le 1 ]"#.into(), lacks(expect?)]
            }
            _ => return Some(vec![words?]),
        };
        Some(signs.into_iter().chain(words).collect())
    }

    /// The check, function, address and message, as far as the job printed them. Only a small address recurs.
    fn words(&self, failure: &Failure) -> Option<String> {
        let address = failure.address.as_ref().filter(|address| address.len() <= "0xffff".len());
        let names = [failure.check.as_ref(), failure.culprit_function.as_ref(), address];
        let message = signature::lasting_words(failure);
        let words = names.into_iter().flatten().map(String::as_str).chain(message.split(' '));
        let is_printed = |word: &&str| {
            let whole = Regex::new(&format!(r"\b{}\b", regex::escape(word)));
            word.len() > 2 && whole.is_ok_and(|whole| whole.is_match(self.output))
        };
        let words = words.filter(is_printed).unique().take(MOST_WORDS).map(quote).join(" ");
        (!words.is_empty()).then(|| format!("printed {words}"))
    }

    fn passed(&self) -> Vec<String> {
        if self.is_a_build_failure() {
            return vec![SUCCEEDED.into()];
        }
        let Program { expect, reject, .. } = self.program;
        let of_output = expect.iter().map(finds).chain(reject.iter().map(lacks));
        [SUCCEEDED.into()].into_iter().chain(of_output).collect()
    }

    fn is_of_job(&self, kind: &str) -> bool {
        self.case.signature == Some(signature::of_job(kind))
    }
}

/// Only GNU grep reads Perl's syntax, so that is asked for only where the pattern needs it.
fn finds(pattern: &Regex) -> String {
    match regex!(r"\\[[:alnum:]]|\(\?|[*+?}]\?|\n").is_match(pattern.as_str()) {
        true => format!(
            "grep -Pzq -e {} reproduce.log",
            quote(&format!("(?m){pattern}").replace('\n', "\\n"))
        ),
        false => format!("grep -Eq -e {} reproduce.log", quote(pattern.as_str())),
    }
}

/// An error of grep is no evidence.
fn lacks(pattern: &Regex) -> String {
    format!("{{ {}; [ $? -eq 1 ]; }}", finds(pattern))
}
