//! The launchers of Cray systems: PALS, and ALPS before it.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, rule};
use crate::evidence::logs::story::Witness;

pub static FORMAT: Format = Format::new(
    &["died from", "from signal", "exited with code", "PE RANK"],
    &[
        rule(
            r"(?<host>[\w.-]+): rank (?<rank>\d+) (?:died from signal (?<number>\d+)|exited with code (?<status>\d+))",
            |hit, story| _ = story.launcher_saw(hit),
        ),
        rule(r"PE RANK (?<rank>\d+) exit signal (?<signal>\w+(?: error)?)", |hit, story| {
            story.begin(Witness::Launcher, FailureKind::Crash, hit);
        }),
    ],
);
