//! Time limits that ran out: a launcher's, a batch system's or a test driver's.

use super::{Format, Hit, Kind, ParseState, Role, rule};

pub const HINT: &str =
    "The job hung, or only needed longer. Every rank's stack, taken before the limit, tells which.";

pub static FORMAT: Format = Format::new(
    &[
        "time limit",
        "user-provided",
        "TIMED",
        "TIME LIMIT",
        "DUE TO",
        "ending due",
        "walltime",
        "TERM_RUNLIMIT",
        "***Timeout",
        "of inactivity",
        "timeout: sending",
    ],
    &[
        // Open MPI.
        rule(r"The user-provided time limit for job execution has been reached", timed_out),
        // Hydra, and Intel MPI's version of it.
        rule(r"APPLICATION TIMED OUT|job ending due to (?:application )?timeout", timed_out),
        // Slurm, PBS and LSF.
        rule(
            r"DUE TO TIME LIMIT|job killed: walltime|TERM_RUNLIMIT: job killed",
            ended_from_outside,
        ),
        // sbuild.
        rule(r"Build killed with signal \w+ after \d+ minutes of inactivity", ended_from_outside),
        // CTest and coreutils.
        rule(r"\*\*\*Timeout |timeout: sending signal", timed_out),
    ],
);

fn timed_out(hit: &Hit, state: &mut ParseState) {
    state.fail_job(Kind::Timeout, Role::Plain, hit, hit.line(), Some(HINT));
}

pub fn ended_from_outside(hit: &Hit, state: &mut ParseState) {
    state.fail_job(Kind::Timeout, Role::Limit, hit, hit.line(), Some(HINT));
}
