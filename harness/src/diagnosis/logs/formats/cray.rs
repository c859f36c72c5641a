//! The launchers of Cray systems: PALS, and ALPS before it.

use super::{Format, Kind, Reporter, Role, rule};
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &["died from", "from signal", "exited with code", "PE RANK", "launch failed on"],
    &[
        rule(
            r"(?<host>[\w.-]+): rank (?<rank>\d+) (?:died from signal (?<number>\d+)|exited with code (?<status>\d+))",
            |hit, state| _ = state.launcher_saw(hit),
        ),
        rule(r"^launch failed on [\w.-]+: ", |hit, state| {
            state.fail_job(Kind::LaunchError, Role::Plain, hit, hit.line(), None);
        }),
        rule(r"PE RANK (?<rank>\d+) exit signal (?<signal>\w+(?: error)?)", |hit, state| {
            state.begin(Reporter::Launcher, FailureKind::Crash, hit);
        }),
    ],
);
