//! The signal handler of PSM, PSM2 and PSM3. It exits, so the launcher sees no signal.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, Hit, rule};
use crate::evidence::logs::stack::Style;
use crate::evidence::logs::story::{Story, Witness};
use crate::target::Arch;

pub static FORMAT: Format = Format::new(
    &["PC="],
    &[rule(
        r":(?<pid>\d+) terminated with signal (?<number>\d+) at PC=[[:xdigit:]]+ SP=[[:xdigit:]]+\.(?: Backtrace:)?",
        caught_signal,
    )],
);

fn caught_signal(hit: &Hit, story: &mut Story) {
    story.begin(Witness::Transport, FailureKind::Crash, hit).stack.open(Style::Symbols, hit);
    // The handler prints these registers on no other machine.
    story.mention(Arch::X86_64);
}
