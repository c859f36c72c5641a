//! qemu-user's word that its guest died. The number is the guest's.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, rule};
use crate::evidence::logs::story::Witness;

pub static FORMAT: Format = Format::new(
    &["uncaught"],
    &[rule(r"uncaught target signal (?<number>\d+) \((?<signal>[^()]{1,60})\)", |hit, story| {
        story.begin(Witness::Emulator, FailureKind::Crash, hit);
    })],
);
