//! The exceptions into which mpi4py and MPI.jl turn an MPI error. MPICH's error stack may follow.

use super::{Format, Reporter, Style, rule};
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &["MPI.Exception", "MPIError("],
    &[rule(
        r"^(?:ERROR:\x20)?(?:LoadError:\x20)*(?<words>(?:mpi4py\.MPI\.Exception|MPIError\(\d+\)):\x20[^\n]+)",
        |hit, state| {
            let report = state.begin(Reporter::MpiLibrary, FailureKind::MpiError, hit);
            report.failure.message =
                hit.owned("words").map(|words| words.replace(", error stack:", ""));
            report.stack.open(Style::ErrorStack, hit);
        },
    )],
);
