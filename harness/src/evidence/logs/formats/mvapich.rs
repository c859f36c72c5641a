//! MVAPICH2's signal handler, and its launcher `mpirun_rsh`. The number in `mpispawn_3` is not a
//! rank, and "MPI process died?" is only what the survivors say.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, Hit, rule};
use crate::evidence::logs::story::{Story, Witness};

pub static FORMAT: Format = Format::new(
    &["error_sighandler", "print_backtrace", "(rank:"],
    &[
        rule(
            r"\[(?<host>[\w.-]+):mpi_rank_(?<rank>\d+)\]\[error_sighandler\] Caught error: (?<signal>[^()]{0,60})\(signal (?<number>\d+)\)",
            |hit, story| _ = story.begin(Witness::MpiLibrary, FailureKind::Crash, hit),
        ),
        rule(
            r"\[(?<host>[\w.-]+):mpi_rank_(?<rank>\d+)\]\[print_backtrace\] (?<index>\d+):",
            frame_number,
        ),
        rule(
            r"(?:\[(?<host>[\w.-]+):mpispawn_\d+\]\[\w+\] )?MPI process \(rank: (?<rank>\d+), pid: (?<pid>\d+)\) (?:terminated with signal (?<number>\d+)|exited with status (?<status>\d+))",
            |hit, story| _ = story.launcher_saw(hit),
        ),
    ],
);

fn frame_number(hit: &Hit, story: &mut Story) {
    if let (Some(sighting), Some(number)) =
        (story.resume(Witness::MpiLibrary, hit), hit.number("index"))
    {
        sighting.stack.announce(number, hit);
    }
}
