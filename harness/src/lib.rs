//! The `harness` command. Its interfaces are the command line, the YAML files and a run's folder;
//! `docs/architecture.md` is the map of the code.

mod analysis;
mod baseline;
mod checksum;
mod cli;
mod elf;
mod evidence;
mod inventory;
mod known;
mod mpi;
mod plan;
mod policy;
mod postmortem;
mod programs;
mod record;
mod remote;
mod report;
mod reproducer;
mod runner;
mod scenario;
mod script;
mod scrub;
mod spelling;
mod statistics;
mod survey;
mod target;
mod text;
mod yaml;

pub use cli::main;
