//! Work requests that an RDMA adapter completed with an error, as Open MPI, MVAPICH, UCX and the mlx5 driver report them.

use super::ucx::{self, prefixed};
use super::{Format, Hit, ParseState, Reporter, Uncertainty, rule, tidy};
use crate::diagnosis::hint;
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &["error polling", "CQ with", "with error", "completion with", "(synd ", "retry count"],
    &[
        rule(
            r"(?:\[\[?[\d,]+\]?,(?<rank>\d+)\]\[[^\]\s]+\] from (?<host>[\w.-]+) to: \S+ )?(?<words>error polling (?:\w+ )?CQ with status [A-Z\s>]+?status number \d+)",
            fatal,
        ),
        rule(
            r"(?:\[(?<host>[\w.-]+):mpi_rank_(?<rank>\d+)\][^\n]{0,200}?|\[(?<old>\d+)\] Abort: [^\n]{0,80}?|Abort: )(?<words>Got completion with error \w+(?:, (?:vendor )?code=\w+)?)",
            fatal,
        ),
        // UCX's fatal messages have no level, and are followed by a stack.
        rule(
            prefixed!(
                r"\w+\.c:\d+ (?<words>[A-Z][a-z][^\n]{0,80} on \S+ \(synd \w+|(?:[Ss]end|[Rr]eceive) completion with error)"
            ),
            |hit, state| {
                let message =
                    tidy(&format!("{}{}", hit.get("words").unwrap_or_default(), hit.rest()));
                ucx::begin(FailureKind::Abort, hit, state).saying(message);
            },
        ),
        rule(
            r"UCX (?:ERROR|DIAG) [^\n]{0,80}?(?:\(synd |completion with error)|Completion with error at (?:client|server)|mlx5: \S+: got completion with error|The InfiniBand retry count between two MPI processes",
            |hit, state| {
                state.suspect(
                    hit,
                    hint::explain_message(&hit.sentence())
                        .or(hint::explain_message("retry exceeded")),
                )
            },
        ),
    ],
);

fn fatal(hit: &Hit, state: &mut ParseState) {
    let words = hit.owned("words").unwrap_or_default().replace("> ", "");
    let report = state.begin(Reporter::MpiLibrary, FailureKind::MpiError, hit);
    report.failure.rank = report.failure.rank.or(hit.number("old"));
    // After one error the queue's other requests are flushed, as they are when the peer has died.
    report.doubt =
        (words.contains("FLUSHED") || words.contains("error 5,")).then_some(Uncertainty::Relayed);
    report.saying(words);
}
