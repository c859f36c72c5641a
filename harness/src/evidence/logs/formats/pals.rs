//! PALS, the launcher of HPE Cray systems.

use crate::evidence::logs::format::{Format, rule};

pub static FORMAT: Format = Format::new(
    &["died from", "from signal", "exited with code"],
    &[rule(
        r"(?<host>[\w.-]+): rank (?<rank>\d+) (?:died from signal (?<number>\d+)|exited with code (?<status>\d+))",
        |hit, story| story.launcher_saw(hit),
    )],
);
