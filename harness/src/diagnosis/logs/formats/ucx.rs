//! The signal handler and fatal errors of UCX, and of MXM before it. `UCX  ERROR` alone is not a
//! failure.

use super::{
    CrashReport, Format, Hit, ParseState, Reporter, Style, Uncertainty, frame_owner, rule, stack,
    tidy,
};
use crate::model::FailureKind;

/// `[host:pid:thread:tid]`. The pid is padded with spaces, and old versions have no tid.
macro_rules! prefixed {
    ($pattern:literal) => {
        concat!(r"\[(?<host>[\w.-]+):\s*(?<pid>\d+)\s*:\s*\w+(?::\s*(?<tid>\d+))?\s*\] ", $pattern)
    };
}
pub(super) use prefixed;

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
            |hit, state| {
                let frame =
                    stack::frame(hit.get("function"), None, hit.get("file"), hit.number("line"));
                frame_owner::add(state, Style::Symbols, hit, frame);
            },
        ),
        rule(r"^==> \d+[\x20\t]", |hit, state| {
            if let Some(report) = state.resume(Reporter::Transport, hit) {
                report.failure.source_line = Some(tidy(hit.rest()));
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

fn caught_signal(hit: &Hit, state: &mut ParseState) {
    let words = hit.owned("code").unwrap_or_default();
    let code = CODES.iter().find(|(start, _)| words.starts_with(start));
    begin(FailureKind::Crash, hit, state).failure.code = code.map(|(_, name)| (*name).to_owned());
}

fn fatal_error(hit: &Hit, state: &mut ParseState) {
    let [source, words] = ["source", "words"].map(|group| hit.get(group).unwrap_or_default());
    begin(FailureKind::Abort, hit, state).saying(tidy(&format!("{source} {words}{}", hit.rest())));
}

pub fn begin<'a>(kind: FailureKind, hit: &Hit, state: &'a mut ParseState) -> &'a mut CrashReport {
    let report = state.begin(Reporter::Transport, kind, hit);
    report.thread = hit.number("tid");
    report
}

/// Stacks come in any order, tied to their process only by the thread's id or the launcher's tag.
fn backtrace(hit: &Hit, state: &mut ParseState) {
    let thread = hit.number("tid");
    let owner = state.reports.iter_mut().find(|report| {
        report.reporter == Reporter::Transport
            && report.stack.is_untouched()
            && report.place.origin.may_be(hit.place.origin)
            && (thread.is_none() || report.thread.is_none() || thread == report.thread)
    });
    match owner {
        Some(report) => report.stack.open(Style::Symbols, hit),
        // An excerpt that starts at the stack.
        None => {
            let report = begin(FailureKind::Crash, hit, state);
            report.doubt = Some(Uncertainty::Relayed);
            report.stack.open(Style::Symbols, hit);
        }
    }
}
