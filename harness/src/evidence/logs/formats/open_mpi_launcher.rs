//! What `mpirun` and `prterun` say of the first rank that they saw fail.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, Hit, rule};
use crate::evidence::logs::story::Doubt;
use crate::evidence::logs::story::{Story, Witness};

pub static FORMAT: Format = Format::new(
    &["noticed", "exited on", "Process name:", "non-zero", "exited due", "due to process"],
    &[
        rule(
            r"noticed that (?:process|job) rank (?<rank>\d+) with PID (?<pid>\d+) on node (?:(?<host>\S+) )?exited on signal (?<number>\d+)(?: \((?<signal>[^()]{1,60}))?",
            death,
        ),
        rule(
            r"Process name: \[(?:\[\d+,\d+\]|[^\s,]+),(?<rank>\d+)\] Exit code: (?<status>\d+)",
            death,
        ),
        rule(r"Primary job terminated normally, but \d+ process(?:es)? returned", |hit, story| {
            // It comes before the sentence that names the process, and often without it.
            let sighting = story.begin(Witness::Supervisor, FailureKind::Exit, hit);
            sighting.doubt = Some(Doubt::Echo);
        }),
        rule(
            r"has exited due to process rank (?<rank>\d+) with PID (?<pid>\d+) on node (?<host>\S+) (?:(?<early>exiting)|calling)",
            |hit, story| {
                let message = hit.get("early").map(|_| "exited without MPI_Finalize".to_owned());
                story.launcher_saw(hit).failure.message = message;
            },
        ),
    ],
);

fn death(hit: &Hit, story: &mut Story) {
    story.launcher_saw(hit);
}
