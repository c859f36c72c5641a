//! PETSc's signal handler. It calls `MPI_Abort`, which would hide the signal.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, Hit, rule};
use crate::evidence::logs::story::{Story, Witness};

pub static FORMAT: Format = Format::new(
    &["PETSC ERROR"],
    &[rule(
        r"\[(?<rank>\d+)\]PETSC ERROR: Caught signal number (?<number>\d+) (?<name>[A-Za-z]+)",
        caught_signal,
    )],
);

fn caught_signal(hit: &Hit, story: &mut Story) {
    let sighting = story.begin(Witness::Runtime, FailureKind::Crash, hit);
    if hit.get("name") == Some("BUS") {
        sighting.dying_of("SIGBUS");
    }
}
