//! Intel MPI's launcher, which prints a box for every rank, those that it killed included.

use crate::evidence::logs::format::{Format, Hit, rule};
use crate::evidence::logs::story::{Doubt, Story};
use crate::target::Arch;

pub static FORMAT: Format = Format::new(
    &["RUNNING AT", "BY SIGNAL", "EXIT STATUS"],
    &[rule(
        r"RANK (?<rank>\d+) PID (?<pid>\d+) RUNNING AT (?<host>\S+)\s[^=]{0,80}= (?:KILLED BY SIGNAL: (?<number>\d+)(?: \((?<signal>[^()]{1,60})\))?|EXIT STATUS: (?<status>-?\d+))",
        the_box,
    )],
);

fn the_box(hit: &Hit, story: &mut Story) {
    story.launcher_saw(hit).doubt = Some(Doubt::Victim);
    story.mention(Arch::X86_64);
}
