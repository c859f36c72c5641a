//! Tells failures apart by their last lines of output. An exit status or an `MPI_Abort` has one signature whatever
//! caused it, and a program that is given too few ranks or too small a size may end in that way too.

use std::collections::HashSet;

use itertools::Itertools;

use crate::diagnosis::job;
use crate::model::{CaseResult, Verdict};

/// How many of each stream's last lines are compared. The very last may come from the MPI.
const LINES: usize = 3;

/// The lines that the original case printed when it failed, without their numbers.
#[derive(Default)]
pub struct SeenLines(HashSet<String>);

impl SeenLines {
    pub fn learn(&mut self, result: &CaseResult) {
        self.0.extend(result.excerpt.iter().flat_map(|text| text.lines()).map(without_numbers));
    }

    /// Changes the signature of a failure whose output ends in a line that the original case never printed.
    pub fn tell_apart(&self, result: &mut CaseResult) {
        let has_a_place =
            result.failures.iter().any(|it| it.signal.is_some() || it.check.is_some());
        if result.verdict != Verdict::Failed || has_a_place {
            return;
        }
        let streams = result.excerpt.iter().flat_map(|text| job::lines_of_ranks(text));
        let mut endings = streams.flat_map(|lines| lines.tail(LINES));
        if let Some(line) = endings.find(|line| !self.0.contains(&without_numbers(line))) {
            result.reason = format!("{}, after printing: {line}", result.reason);
            result.signature = result.signature.take().map(|same| format!("other-words-{same}"));
            result.failures.clear();
        }
    }
}

fn without_numbers(line: &str) -> String {
    line.split_whitespace().filter(|word| !word.contains(|it: char| it.is_ascii_digit())).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_about_usage_is_not_the_failure() {
        let failure = |excerpt: &str| CaseResult {
            verdict: Verdict::Failed,
            signature: Some("v1-abort-main-000000".into()),
            excerpt: Some(excerpt.into()),
            ..CaseResult::default()
        };
        let mut words = SeenLines::default();
        words.learn(&failure("--- rank 3, standard error\nmismatch at 9000\nAbort(1) on node 3\n"));
        for (excerpt, is_the_same) in [
            (
                "--- rank 1, standard error\nmismatch at 5000\nAbort(1) on node 1\n--- launcher\nbye\n",
                true,
            ),
            ("--- rank 0, standard error\nneed 2 ranks\nAbort(1) on node 0\n", false),
            ("--- rank 0, standard output\n--- FAILED ---\n", false),
        ] {
            let mut result = failure(excerpt);
            words.tell_apart(&mut result);
            assert_eq!(result.signature == failure("").signature, is_the_same, "{excerpt}");
        }
    }
}
