//! The log formats: one file for each program whose messages a log may hold. `frame_text` is a helper for frames.

mod backtrace;
mod benchmark_checks;
mod binding_errors;
mod cray;
mod fallback;
mod flux;
mod fortran;
mod frame_text;
mod gdb;
mod glibc;
mod gpu;
mod hydra;
mod intel_mpi;
mod job_status;
mod julia;
mod kernel;
mod launch;
pub(super) mod limits;
mod mpich;
mod mpich_internal;
mod mvapich;
mod numbered_frames;
mod open_mpi_banner;
mod open_mpi_errors;
mod open_mpi_launcher;
mod petsc;
mod psm;
mod python;
mod python_errors;
mod qemu;
mod sanitizer;
mod shell;
mod slurm;
mod timeout;
mod ucx;
mod verbs;

pub use self::timeout::HINT as TIMED_OUT;
use super::format::{Format, rule};
use super::hit::{Hit, tidy};
use super::stack::{self, Style};
use super::state::{CrashReport, ParseState, Reporter, Role, Uncertainty, fill};
use super::{Kind, frame_owner};

pub static FORMATS: &[&Format] = &[
    &open_mpi_banner::FORMAT,
    &open_mpi_errors::FORMAT,
    &open_mpi_launcher::FORMAT,
    &mpich::FORMAT,
    &mvapich::FORMAT,
    &hydra::FORMAT,
    &intel_mpi::FORMAT,
    &cray::FORMAT,
    &slurm::FORMAT,
    &ucx::FORMAT,
    &psm::FORMAT,
    &fortran::FORMAT,
    &petsc::FORMAT,
    &python::FORMAT,
    &sanitizer::FORMAT,
    &glibc::FORMAT,
    &gdb::FORMAT,
    &kernel::FORMAT,
    &qemu::FORMAT,
    &shell::FORMAT,
    &backtrace::FORMAT,
    &numbered_frames::FORMAT,
    &launch::FORMAT,
    &timeout::FORMAT,
    &fallback::FORMAT,
    // A run does not use those from here on.
    &limits::FORMAT,
    &job_status::FORMAT,
    &binding_errors::FORMAT,
    &flux::FORMAT,
    &julia::FORMAT,
    &python_errors::FORMAT,
    &mpich_internal::FORMAT,
    &verbs::FORMAT,
    &gpu::FORMAT,
    &benchmark_checks::FORMAT,
];

/// The formats by which a run reads its own jobs. One more would change the signatures in users' known issues.
pub const IN_A_RUN: u64 = (1 << 25) - 1;

// A set of formats is the bits of a `u64`.
const _: () = assert!(FORMATS.len() <= 64);
