//! The banner of Open MPI's signal handler. Since 1.2 each line starts with `[host:pid]`.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, Hit, rule};
use crate::evidence::logs::stack::Style;
use crate::evidence::logs::story::{Sighting, fill};
use crate::evidence::logs::story::{Story, Witness};

macro_rules! prefixed {
    ($pattern:literal) => {
        concat!(r"\[(?<host>[\w.-]+):(?<pid>\d+)\] ", $pattern)
    };
}
pub(super) use prefixed;

pub static FORMAT: Format = Format::new(
    &[
        "Process received",
        "signal ***",
        "Signal:",
        "Signal code",
        "Failing at",
        "] [ ",
        "] [1",
        "End of error",
    ],
    &[
        rule(prefixed!(r"\*\*\* Process received signal"), |hit, story| {
            story.begin(Witness::MpiLibrary, FailureKind::Crash, hit);
        }),
        rule(prefixed!(r"Signal: (?<signal>[^()\[\]]{0,60})\((?<number>\d+)\)"), |hit, story| {
            process(hit, story);
        }),
        // The code's text varies between versions and can be empty, so only its number is read.
        rule(prefixed!(r"Signal code:[^\[\]]{0,80}?\((?<code>-?\d+)\)"), |hit, story| {
            fill(&mut process(hit, story).code_number, hit.number("code"));
        }),
        rule(
            prefixed!(r"Failing at address: (?<address>\(nil\)|(?:0x)?[[:xdigit:]]+)"),
            |hit, story| {
                process(hit, story);
            },
        ),
        rule(concat!("(?:", prefixed!(r")?\[(?<index>\s\d|\d{2,3})\]")), frame_number),
        rule(prefixed!(r"\*\*\* End of error message"), |hit, story| {
            if let Some(sighting) = story.resume(Witness::MpiLibrary, hit) {
                sighting.stack.close();
            }
        }),
        rule(
            r"Signal:(?<number>\d+) info\.si_errno:\d+\([^)]*\) si_code:(?<code>-?\d+)(?:\((?<name>\w*)\))?",
            version_1_0,
        ),
        rule(r"Failing at addr:(?<address>\(nil\)|(?:0x)?[[:xdigit:]]+)", |hit, story| {
            process(hit, story);
        }),
    ],
);

fn process<'a>(hit: &Hit, story: &'a mut Story) -> &'a mut Sighting {
    story.resume_or_begin(Witness::MpiLibrary, FailureKind::Crash, hit)
}

/// A frame is three writes: the prefix, the number and the rest. Another rank's can come between.
fn frame_number(hit: &Hit, story: &mut Story) {
    let Some(number) = hit.get("index").and_then(|index| index.trim().parse().ok()) else { return };
    let is_next = |Sighting { witness, failure, stack, .. }: &Sighting| {
        let begins = number == 0 && stack.is_untouched() && failure.kind == FailureKind::Crash;
        *witness == Witness::MpiLibrary && (begins || stack.is_about_to_print(number))
    };
    let has_prefix = hit.get("pid").is_some();
    let named =
        story.resume(Witness::MpiLibrary, hit).filter(|_| has_prefix).map(|named| is_next(named));
    let sighting = match (named, story.sightings.iter().rposition(is_next)) {
        (Some(true), _) | (Some(false), None) => process(hit, story),
        // Only a frame may start an account: other output is numbered in this way too.
        (None, _) if has_prefix && hit.rest().trim().is_empty() => process(hit, story),
        (None, _) if has_prefix => return,
        (_, Some(index)) => &mut story.sightings[index],
        (None, None) => return,
    };
    sighting.stack.announce(number, hit);
}

fn version_1_0(hit: &Hit, story: &mut Story) {
    let sighting = story.begin(Witness::MpiLibrary, FailureKind::Crash, hit);
    sighting.code_number = hit.number("code");
    sighting.stack.open(Style::Symbols, hit);
    if hit.get("name").is_some_and(|name| name.starts_with("BUS_")) {
        sighting.dying_of("SIGBUS");
    }
}
