//! The real binary against real MPIs, a real sshd and real signals. `lab/test` installs what these
//! need. They form one test program, so that it is linked once.
#![allow(clippy::unwrap_used)]

mod architectures;
mod capture;
mod chaos;
mod cluster;
mod core_collectors;
mod gate;
mod interruptions;
mod lab;
mod nodes;
mod probes;
mod scheduling;
mod sparc64;
mod transports;
