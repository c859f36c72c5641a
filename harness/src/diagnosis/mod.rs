//! Works out what happened from what a job left behind. Only `postmortem` opens files or starts processes.
//!
//! `job` and `shim` hold an attempt's records. `logs`, `sanitizer`, `core_file`, `elf`, `unwinders` and `signal` read
//! the evidence. `failed_ranks` finds the ranks to blame, `culprit` the frame, and `hang` where a hung job waits.
//! `signature`, `reason` and `hint` name and explain a failure, and `verdict` judges the attempt.
//! `load` finds out whether other work disturbed a timed job.
//! `kernel_log` picks a job's lines out of its host's log.

pub mod core_file;
pub mod culprit;
pub mod elf;
pub mod failed_ranks;
pub mod hang;
pub mod hint;
pub mod job;
pub mod kernel_log;
pub mod load;
pub mod logs;
pub mod postmortem;
pub mod reason;
pub mod sanitizer;
pub mod shim;
pub mod signal;
pub mod signature;
pub mod unwinders;
pub mod verdict;
