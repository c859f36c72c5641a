//! A gdb session, on a core or a live process. It prints the innermost frame when it stops and
//! again with the stack, and may print every other thread's stack too.

use std::slice;

use super::numbered_frames;
use crate::evidence::failure::{FailureKind, Frame};
use crate::evidence::logs::format::{Format, Hit, rule, tidy};
use crate::evidence::logs::stack::Style;
use crate::evidence::logs::story::{Doubt, Story, Witness, fill};
use crate::evidence::{culprit, signal};

const FAULTS: [&str; 6] = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGSYS"];

pub static FORMAT: Format = Format::new(
    &[
        "Program terminated",
        "with signal",
        "received signal",
        "Program received",
        "[New ",
        "dumped core",
        "(Thread 0x",
        "(LWP ",
    ],
    &[
        rule(r"\[New (?:LWP|Thread|process) (?<id>\d+)\]", |hit, story| {
            // Threads are listed in any order, and the process has the id of the oldest.
            story.oldest_thread = story.oldest_thread.into_iter().chain(hit.number("id")).min();
        }),
        rule(
            r"Program terminated with signal (?:(?<number>\d+), )?(?<signal>SIG\w+|[A-Z][a-z]+(?: error)?)",
            stopped,
        ),
        rule(
            r#"(?:Program|Thread (?<thread>\d+)(?:\.\d+)?(?: "[^"\n]*")?) received signal (?<signal>SIG\w+),"#,
            stopped,
        ),
        rule(r"Thread (?<thread>\d+) \((?:Thread|LWP|process) [^\n:]{1,100}\):", |hit, story| {
            if let Some(sighting) = story.resume(Witness::Debugger, hit) {
                sighting.stack.start_again(hit);
                sighting.stack.is_of_another_thread =
                    hit.number("thread") != sighting.thread.or(Some(1));
            }
        }),
        rule(r"Process (?<pid>\d+) \([^()\n]+\) of user \d+ dumped core", |hit, story| {
            story
                .begin(Witness::Debugger, FailureKind::Crash, hit)
                .stack
                .open(Style::Numbered, hit);
        }),
    ],
);

fn stopped(hit: &Hit, story: &mut Story) {
    let pid = story.oldest_thread.take();
    let name = hit.get("signal").and_then(signal::from_text);
    // A live session that goes on after the fault reports the same signal again, as the end.
    let is_the_end = hit.tail().contains("no longer exists");
    if is_the_end && story.resume(Witness::Debugger, hit).is_some() {
        return;
    }
    let sighting = story.begin(Witness::Debugger, FailureKind::Crash, hit);
    (sighting.failure.pid, sighting.thread) = (pid, hit.number("thread"));
    sighting.stack.open(Style::Gdb, hit);
    sighting.stack.stand_in = numbered_frames::where_gdb_stopped(hit.tail());
    // Ctrl-C, a breakpoint or a signal that the program uses for its own ends.
    if name.is_some_and(|name| !FAULTS.contains(&name))
        || name.is_none() && hit.get("number").is_none()
    {
        (sighting.doubt, sighting.failure.signal, sighting.signal_number) =
            (Some(Doubt::Alive), None, None);
    }
}

/// Makes room for a stack that starts again at `#0`, or that no heading announced.
pub fn begin_stack(first: &Frame, hit: &Hit, story: &mut Story) {
    let sighting = match story.resume(Witness::Debugger, hit) {
        Some(sighting) if sighting.stack.expects(Style::Gdb, hit) => sighting,
        _ => {
            let sighting = story.begin(Witness::Debugger, FailureKind::Crash, hit);
            sighting.doubt = Some(Doubt::Alive);
            sighting
        }
    };
    sighting.stack.start_again(hit);
    if sighting.doubt.is_none() && culprit::find(slice::from_ref(first)).is_some() {
        fill(
            &mut sighting.failure.source_line,
            first.line.and_then(|line| listed_source(line, hit.tail())),
        );
    }
}

/// Where it stops, gdb lists the line of source under its number, if it can find the file.
fn listed_source(line: u32, after_the_frame: &str) -> Option<String> {
    let number = line.to_string();
    let mut listed =
        after_the_frame.lines().take(4).filter_map(|text| text.split_once([' ', '\t']));
    let (_, source) = listed.find(|(first_word, _)| *first_word == number)?;
    Some(tidy(source))
        .filter(|source| !source.contains("No such file") && !source.starts_with("in "))
}
