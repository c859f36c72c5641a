//! The signal handler and fatal errors of UCX, and of MXM before it. `UCX  ERROR` alone is not a
//! failure.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, Hit, rule, tidy};
use crate::evidence::logs::stack::{self, Style};
use crate::evidence::logs::story::{Doubt, Sighting, Story, Witness};

/// `[host:pid:thread:tid]`. The pid is padded with spaces, and old versions have no tid.
macro_rules! prefixed {
    ($pattern:literal) => {
        concat!(r"\[(?<host>[\w.-]+):\s*(?<pid>\d+)\s*:\s*\w+(?::\s*(?<tid>\d+))?\s*\] ", $pattern)
    };
}

pub static FORMAT: Format = Format::new(
    &["Caught", "= backtrace", "backtrace (tid", "()  ", "() /", "Assertion", "Fatal:"],
    &[
        rule(
            prefixed!(
                r"Caught signal (?<number>\d+) \((?<signal>[^:()]{1,60})(?:: (?<code>(?:[^()]|\(\d\)){1,80}?)(?: at address (?<address>\(nil\)|0x[[:xdigit:]]+))?\))?"
            ),
            caught_signal,
        ),
        rule(
            concat!(
                "(?:",
                prefixed!(r")?(?<source>[\w+-]+\.(?:c|h|cc|inl):\d+) (?<words>Assertion|Fatal:)")
            ),
            fatal_error,
        ),
        rule(r"==== backtrace (?:\(tid:\s*(?<tid>\d+)\) )?====", backtrace),
        rule(
            r"\b(?<index>\d+) 0x[[:xdigit:]]{8,16} (?<function>[^\s()]+(?:\x20[^\s()\d][^\s()]*)*)\(\) (?<file>\S*):(?<line>\d+)",
            |hit, story| {
                let frame =
                    stack::frame(hit.get("function"), None, hit.get("file"), hit.number("line"));
                stack::add(story, Style::Symbols, hit, frame);
            },
        ),
        rule(r"^==> \d+[\x20\t]", |hit, story| {
            if let Some(sighting) = story.resume(Witness::Transport, hit) {
                sighting.failure.source_line = Some(tidy(hit.rest()));
            }
        }),
    ],
);

const CODES: &[(&str, &str)] = &[
    ("address not mapped", "SEGV_MAPERR"),
    ("invalid permissions", "SEGV_ACCERR"),
    ("invalid address alignment", "BUS_ADRALN"),
    ("nonexistent physical address", "BUS_ADRERR"),
    ("object-specific", "BUS_OBJERR"),
    ("illegal opcode", "ILL_ILLOPC"),
    ("illegal operand", "ILL_ILLOPN"),
    ("illegal addressing mode", "ILL_ILLADR"),
    ("illegal trap", "ILL_ILLTRP"),
    ("privileged opcode", "ILL_PRVOPC"),
    ("privileged register", "ILL_PRVREG"),
    ("integer divide by zero", "FPE_INTDIV"),
    ("integer overflow", "FPE_INTOVF"),
    ("floating-point divide by zero", "FPE_FLTDIV"),
    ("floating-point overflow", "FPE_FLTOVF"),
    ("floating-point underflow", "FPE_FLTUND"),
    ("floating-point inexact", "FPE_FLTRES"),
    ("floating-point invalid", "FPE_FLTINV"),
    ("Sent by the kernel", "SI_KERNEL"),
    ("tkill", "SI_TKILL"),
    ("kill", "SI_USER"),
];

fn caught_signal(hit: &Hit, story: &mut Story) {
    let words = hit.owned("code").unwrap_or_default();
    let code = CODES.iter().find(|(start, _)| words.starts_with(start));
    begin(FailureKind::Crash, hit, story).failure.code = code.map(|(_, name)| (*name).to_owned());
}

fn fatal_error(hit: &Hit, story: &mut Story) {
    let [source, words] = ["source", "words"].map(|group| hit.get(group).unwrap_or_default());
    begin(FailureKind::Abort, hit, story).saying(tidy(&format!("{source} {words}{}", hit.rest())));
}

fn begin<'a>(kind: FailureKind, hit: &Hit, story: &'a mut Story) -> &'a mut Sighting {
    let sighting = story.begin(Witness::Transport, kind, hit);
    sighting.thread = hit.number("tid");
    sighting
}

/// Stacks come in any order, tied to their process only by the thread's id or the launcher's tag.
fn backtrace(hit: &Hit, story: &mut Story) {
    let thread = hit.number("tid");
    let owner = story.sightings.iter_mut().find(|sighting| {
        sighting.witness == Witness::Transport
            && sighting.stack.is_untouched()
            && sighting.place.origin.may_be(hit.place.origin)
            && (thread.is_none() || sighting.thread.is_none() || thread == sighting.thread)
    });
    match owner {
        Some(sighting) => sighting.stack.open(Style::Symbols, hit),
        // An excerpt that starts at the stack.
        None => {
            let sighting = begin(FailureKind::Crash, hit, story);
            sighting.doubt = Some(Doubt::Echo);
            sighting.stack.open(Style::Symbols, hit);
        }
    }
}
