//! The `harness` command. Its interfaces are the command line, the YAML files and a run's folder;
//! `docs/architecture.md` is the map of the code.

mod cli;
mod evidence;
mod mpi;
mod postmortem;
mod programs;
mod target;

pub use cli::main;
