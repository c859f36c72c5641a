//! Python's errors in loading a compiled module, and the stack that its fault handler prints.

use super::{Format, Hit, Kind, ParseState, Reporter, Role, Style, fill, frame_owner, rule, stack};
use crate::model::FailureKind;

const OTHER_MPI: &str = "The module was built against another MPI, or another release of it, than the one that was \
    loaded. Compare `ldd` of the module with its build, or build it again.";
const OTHER_LIBRARY: &str = "The module was built against another release of a library than the one that was loaded. \
    Compare `ldd` of the module with its build, or build it again.";
const NO_LIBRARY: &str = "A library that the module needs is missing. Run `ldd` on the module, and check that the MPI \
    that it was built against is installed and on the library path.";
const NO_MODULE: &str = "The Python that the launcher started does not have this module. Check which one it is on each node.";

pub static FORMAT: Format = Format::new(
    &[
        "ImportError",
        "ModuleNotFoundError",
        "OSError",
        "load MPI library",
        "most recent call first",
        "Fatal Python",
        "\", line ",
    ],
    &[
        rule(
            r"\b(?:ImportError|OSError): [^\n]{0,400}?\s(?:(?:undefined symbol|[Ss]ymbol not found[^:\n']{0,30}):? '?(?<symbol>\w+)|(?<musl>\w+): symbol not found$)",
            |hit, state| {
                let symbol =
                    hit.get("symbol").or(hit.get("musl")).unwrap_or_default().to_ascii_lowercase();
                let is_mpis = ["mpi", "opal_", "orte_"].iter().any(|part| symbol.contains(part));
                failed(hit, state, if is_mpis { OTHER_MPI } else { OTHER_LIBRARY });
            },
        ),
        rule(
            r"\b(?:ImportError|OSError): [^\n]{0,400}?version [`'][\w.]+' not found",
            |hit, state| failed(hit, state, OTHER_LIBRARY),
        ),
        rule(
            r"\b(?:ImportError|OSError): [^\n]{0,400}?(?:cannot open shared object|wrong ELF class|Library not loaded|Error loading shared library|cannot allocate memory in static TLS)|RuntimeError: cannot load MPI library",
            |hit, state| failed(hit, state, NO_LIBRARY),
        ),
        // Builds look for optional modules with `python -c`, and go on without them.
        rule(
            r#"File "<string>", line 1, in <module>\s[^:]{0,200}Error: No module named"#,
            |_, _| {},
        ),
        rule(
            r"\b(?:ModuleNotFound|Import)Error: (?:No module named '?\w*mpi4py|cannot import name '?MPI\b)",
            |hit, state| failed(hit, state, NO_MODULE),
        ),
        // Builds survive other missing modules, so this counts only if a process then exits.
        rule(r"\b(?:ModuleNotFound|Import)Error: No module named", |hit, state| {
            state.fail_job(
                Kind::LaunchError,
                Role::Precursor,
                hit,
                hit.sentence(),
                Some(NO_MODULE),
            );
        }),
        // The interpreter's own errors start with the name of a function, and end in `abort`.
        rule(r"Fatal Python error: \w+_\w+: ", |hit, state| {
            state.begin(Reporter::Runtime, FailureKind::Abort, hit).saying(hit.sentence());
        }),
        rule(
            r"(?:(?<other>Thread)|Current thread|Stack) (?:0x[[:xdigit:]]+ (?:\[[^\]\n]*\] )?)?\(most recent call first\):",
            thread,
        ),
        rule(r#"File "(?<file>[^"\n]+)", line (?<line>\d+) in (?<function>\S+)"#, |hit, state| {
            let function = hit.get("function");
            if let Some(report) = frame_owner::owner(state, Style::Python, hit) {
                report.stack.append(
                    None,
                    stack::frame(function, None, hit.get("file"), hit.number("line")),
                );
                report.stack.last_frame_at = hit.moment();
                // Without `-v`, nothing else names the case.
                fill(
                    &mut report.failure.test,
                    hit.owned("function")
                        .filter(|name| regex::regex!("^test[_A-Z]").is_match(name)),
                );
            }
        }),
    ],
);

fn failed(hit: &Hit, state: &mut ParseState, hint: &'static str) {
    state.fail_job(Kind::LaunchError, Role::Plain, hit, hit.sentence(), Some(hint));
}

/// Every thread's stack is printed, and only the current one is wanted.
fn thread(hit: &Hit, state: &mut ParseState) {
    let mut own = state.reports.iter_mut().filter(|report| {
        report.reporter == Reporter::Runtime && report.place.origin.may_be(hit.place.origin)
    });
    if hit.get("other").is_some() {
        own.filter(|report| report.stack.style == Some(Style::Python))
            .for_each(|report| report.stack.close());
    } else if let Some(report) = own.find(|report| {
        report.stack.is_untouched() && hit.place.line.abs_diff(report.place.line) < 1000
    }) {
        report.stack.open(Style::Python, hit);
    }
}
