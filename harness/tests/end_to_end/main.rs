//! The real binary against real MPIs, a real sshd and real signals. `lab/test` installs what these
//! need. They form one test program, so that it is linked once.
#![allow(clippy::unwrap_used)]

mod benchmarks;
mod capture;
mod commands;
mod core_collectors;
mod hosts;
mod lab;
mod programs;
