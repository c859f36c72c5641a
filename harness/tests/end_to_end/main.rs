//! The real binary against real MPIs, a real sshd and real signals. `lab/test` installs what these
//! need. They form one test program, so that it is linked once.
#![allow(clippy::unwrap_used)]

mod architectures;
mod capture;
mod core_collectors;
mod lab;
mod probes;
mod sparc64;
mod transports;
