//! The end of a program's output, which tells two failures apart where their signature does not.

use std::collections::BTreeSet;

use itertools::Itertools;
use regex::regex;

use crate::diagnosis::{job, signature};
use crate::model::{CaseResult, FailureKind, Verdict};

/// How many of each stream's last lines are compared.
const LINES: usize = 3;
/// The reason of these kinds of failure has the message, and their output has nothing to add.
const TOLD_BY_REASON: [&str; 5] = ["build", "mpi-build", "fell_back", "library", "job_size"];

/// The last lines of each rank in a case's first failing attempt, without what varies between runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LastLines(BTreeSet<String>);

impl LastLines {
    /// `None` if the case's signatures identify its failure.
    pub fn where_needed(case: &CaseResult) -> Option<Self> {
        if case.verdict == Verdict::Regressed {
            return None;
        }
        let others = case.also_failed.iter().map(|symptom| &symptom.signature);
        let is_vague = |name: &String| {
            signature::is_of_job(name)
                && !TOLD_BY_REASON.iter().any(|kind| *name == signature::of_job(kind))
        };
        let is_needed = case.signature.iter().chain(others).any(is_vague)
            || case.failures.iter().any(signature::identifies_nothing)
            // The signature of an exit leaves out the numbers in its message, which may say how badly it failed.
            || case.failures.iter().any(|failure| failure.kind == FailureKind::Exit)
            || (case.verdict == Verdict::Hung
                && case.stacks.iter().all(|group| group.frames.is_empty()));
        is_needed.then(|| Self::of(case))
    }

    fn of(case: &CaseResult) -> Self {
        let of_failures = case.failures.iter().flat_map(|failure| &failure.host);
        let names = case.host_names().iter().chain(of_failures).chain(case.params.get("mpi"));
        let names = names.map(String::as_str).collect_vec();
        let streams = case.excerpt.iter().flat_map(|text| job::lines_of_ranks(text));
        let endings = streams.flat_map(|lines| {
            // What an MPI says of an abort differs between its versions.
            let own = lines.take_while(|line| !regex!(r"(?i)\bMPI_Abort\b").is_match(line));
            own.map(|line| lasting(line, &names)).filter(|line| !line.is_empty()).tail(LINES)
        });
        Self(endings.collect())
    }
}

/// Whole numbers stay, since "1 of 500 checks failed" is not "500 of 500 checks failed". So do exponents.
fn lasting(line: &str, names: &[&str]) -> String {
    let varying = regex!(
        r"(?xi-u)
          \x1b\[[0-9;]*m                                                  # colours
        | \[[\w.-]+:[\d:\ ]+\] | \[\ *\d+\] | ==\d+==                     # [host:pid], [0], ==pid==
        | (?:^|[\ \t=:'`(\x22])[.~]*/[[:graph:]]+                         # paths
        | \b(?:mon|tue|wed|thu|fri|sat|sun),?\ +(?:\w+\ +\w+)(?:\ \d{4})? # dates
        | \d{4}[-/]\d\d[-/]\d\dT? | \d+:\d\d:\d\d(?:[.,]\d+)?Z?
        | \b(?:\d+[hm])*\d+(?:\.\d+)?\ ?(?:[num]?s|[num]?secs?|(?:milli|micro)?seconds?|min|minutes?)\b
        | \b(?:pid|tid|process|rank|thread|port|seed|job|time|elapsed)[\ :=\x23]*\d+(?:\.\d+)*
        | \b(?:host(?:name)?|node)[\ :=]+[\w.-]+
        | \d+(?:\.\d+)+                                                   # measurements, versions
        | \b0x[0-9a-f]+\b | \b[0-9a-f]{10,}\b                             # addresses, hashes"
    );
    let line = varying.replace_all(line, " ");
    let words = line.split(|it: char| !it.is_alphanumeric() && !"_-+".contains(it));
    words.filter(|word| word.contains(char::is_alphanumeric) && !names.contains(word)).join(" ")
}
