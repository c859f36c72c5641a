//! The real binary against real MPIs, a real sshd and real signals. `lab/test` installs what these
//! need. They form one test program, so that it is linked once.
#![allow(clippy::unwrap_used)]

mod capture;
mod chaos;
mod cluster;
mod core_collectors;
mod forensics;
mod gate;
mod interruptions;
mod lab;
mod nodes;
mod scheduling;
mod stored_runs;
mod triage;
