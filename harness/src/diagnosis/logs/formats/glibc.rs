//! What the C and C++ libraries print just before they call `abort`.

use super::{Format, Hit, ParseState, Reporter, Style, rule, tidy};
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &[
        "free()",
        "alloc()",
        "double free",
        "corrupted ",
        "munmap_chunk",
        "malloc_consolidate",
        "detected ***",
        "glibc error",
        "Assertion",
        "terminate called",
        "what():",
        "= Backtrace",
    ],
    &[
        rule(
            r"\*\*\* (?:glibc detected|stack smashing detected|buffer overflow detected) \*\*\*[^\n\[]{0,300}|\*\*\* Error in `[^\n\[]{0,300}",
            abort_message,
        ),
        rule(
            r"\b(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): (?:invalid|double|corrupted|unaligned|memory|unsorted|smallbin|largebin|mismatching|too many)",
            abort_message,
        ),
        rule(
            r"double free or corruption \(|corrupted (?:size vs\. prev_size|double-linked list)|Fatal glibc error:[^\n\[]{0,300}",
            abort_message,
        ),
        rule(r"[^\s:]+:\d+: [^\n]{0,300}?Assertion [`'][^\n]{0,400}?' failed\.", abort_message),
        // musl's and the BSDs' `assert`.
        rule(r"Assertion failed: [^\n]{1,300}?(?:\(\S+: \S+: \d+\)|, line \d+\.)", abort_message),
        rule(r"terminate called (?:after throwing|without an active)", abort_message),
        rule(r"what\(\):", |hit, state| {
            let report = state.resume(Reporter::AbortMessage, hit);
            if let Some(message) = report.and_then(|report| report.failure.message.as_mut()) {
                *message = tidy(&format!("{message}: {}", hit.rest()));
            }
        }),
        rule(r"======= Backtrace: =========", |hit, state| {
            if let Some(report) = state.resume(Reporter::AbortMessage, hit) {
                report.stack.open(Style::Symbols, hit);
            }
        }),
    ],
);

fn abort_message(hit: &Hit, state: &mut ParseState) {
    let report = state.begin(Reporter::AbortMessage, FailureKind::Abort, hit);
    report.dying_of("SIGABRT").saying(hit.sentence());
}
