//! Hydra, the launcher of MPICH and MVAPICH, and mpd before it. Hydra's box can show a process that
//! Hydra itself killed, and its exit string decodes the bitwise OR of every rank's status.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, Hit, rule};
use crate::evidence::logs::story::{Doubt, fill};
use crate::evidence::logs::story::{Story, Witness};
use crate::evidence::signal;

const SIGKILL: i32 = 9;

pub static FORMAT: Format = Format::new(
    &[
        "EXIT CODE",
        "RUNNING AT",
        "EXIT STRING",
        "APPLICATION",
        "status of rank",
        "collective abort",
        "terminated badly",
        "process manager error",
    ],
    &[
        rule(
            r"(?:PID (?<pid>\d+) RUNNING AT (?:\S+@)?(?<host>\S+)\s[^=]{0,80}= )?EXIT CODE: (?<code>\d+)",
            the_box,
        ),
        rule(
            r"TERMINATED WITH THE EXIT STRING: (?<words>[^()]{0,60})\(signal (?<or>\d+)\)",
            exit_string,
        ),
        rule(
            r"(?:in job \d+ (?<host>\S+)_\d+ caused collective abort of all ranks )?[Ee]xit status of rank (?<rank>\d+): (?:killed by signal (?<number>\d+)|return code (?<status>\d+))",
            |hit, story| story.launcher_saw(hit).doubt = Some(Doubt::Victim),
        ),
        // It is fall-out, but a log that holds nothing else should not look healthy.
        rule(
            r"one of the processes terminated badly|process manager error waiting for completion",
            |hit, story| {
                story.warn(hit.sentence());
            },
        ),
    ],
);

/// The code is a raw wait status: a signal, plus 128 if there is a core. But an exit status is
/// shown in the same way, so only the numbers of the usual signals are taken for signals.
fn the_box(hit: &Hit, story: &mut Story) {
    let Some(code) = hit.number::<i32>("code") else { return };
    let sighting = story.begin(Witness::Launcher, FailureKind::Exit, hit);
    sighting.doubt = Some(Doubt::Echo);
    if code < 256 && matches!(code & 127, 4 | 6..=11 | 15) {
        (sighting.failure.kind, sighting.signal_number) = (FailureKind::Crash, Some(code & 127));
    } else {
        // Early versions did not decode an exit status.
        sighting.failure.exit_status = Some(if code < 256 { code } else { code >> 8 });
    }
}

fn exit_string(hit: &Hit, story: &mut Story) {
    let Some(combined) = hit.number::<i32>("or") else { return };
    let name = hit.get("words").and_then(signal::from_text).map(str::to_owned);
    // Where SIGBUS is 10, it too gives 11 when ORed with SIGKILL.
    let may_hide_sigbus =
        story.architectures.iter().any(|arch| signal::name(10, Some(*arch)) == Some("SIGBUS"));
    let sighting = story.resume_or_begin(Witness::Launcher, FailureKind::Crash, hit);
    sighting.doubt = Some(Doubt::Echo);
    match sighting.signal_number {
        Some(number) if number == combined => fill(&mut sighting.failure.signal, name),
        // The box showed a victim, so its pid and host are not the culprit's.
        Some(SIGKILL) => {
            (sighting.failure.pid, sighting.failure.host, sighting.signal_number) =
                (None, None, None);
            // SIGSEGV has all of SIGKILL's bits. Any other number could have been several signals.
            match name.filter(|name| name == "SIGSEGV" && !may_hide_sigbus) {
                Some(name) => sighting.failure.signal = Some(name),
                None => {
                    _ = sighting
                        .saying(format!("a signal that gives {combined} when ORed with SIGKILL"))
                }
            }
        }
        // With no box, an exit status of 1 reads "Hangup".
        None if sighting.failure.kind == FailureKind::Crash && combined <= 3 => {
            (sighting.failure.kind, sighting.failure.exit_status) =
                (FailureKind::Exit, Some(combined));
        }
        None if sighting.failure.kind == FailureKind::Crash => {
            (sighting.failure.signal, sighting.signal_number) = (name, Some(combined));
        }
        _ => {}
    }
}
