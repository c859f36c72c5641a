//! What the C and C++ libraries print just before they call `abort`.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, Hit, rule, tidy};
use crate::evidence::logs::stack::Style;
use crate::evidence::logs::story::{Story, Witness};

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
            last_words,
        ),
        rule(
            r"\b(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): (?:invalid|double|corrupted|unaligned|memory|unsorted|smallbin|largebin|mismatching|too many)",
            last_words,
        ),
        rule(
            r"double free or corruption \(|corrupted (?:size vs\. prev_size|double-linked list)|Fatal glibc error:[^\n\[]{0,300}",
            last_words,
        ),
        rule(r"[^\s:]+:\d+: [^\n]{0,300}?Assertion [`'][^\n]{0,400}?' failed\.", last_words),
        // musl's and the BSDs' `assert`.
        rule(r"Assertion failed: [^\n]{1,300}?(?:\(\S+: \S+: \d+\)|, line \d+\.)", last_words),
        rule(r"terminate called (?:after throwing|without an active)", last_words),
        rule(r"what\(\):", |hit, story| {
            if let Some(message) = story
                .resume(Witness::LastWords, hit)
                .and_then(|sighting| sighting.failure.message.as_mut())
            {
                *message = tidy(&format!("{message}: {}", hit.rest()));
            }
        }),
        rule(r"======= Backtrace: =========", |hit, story| {
            if let Some(sighting) = story.resume(Witness::LastWords, hit) {
                sighting.stack.open(Style::Symbols, hit);
            }
        }),
    ],
);

fn last_words(hit: &Hit, story: &mut Story) {
    story
        .begin(Witness::LastWords, FailureKind::Abort, hit)
        .dying_of("SIGABRT")
        .saying(hit.sentence());
}
