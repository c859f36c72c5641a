//! The real binary against real MPIs, a real sshd and real signals. `lab/test` installs what these
//! need. They form one test program, so that it is linked once.
#![allow(clippy::unwrap_used)]

#[macro_use]
extern crate macro_rules_attribute;
#[macro_use]
mod runner;

mod architectures;
mod as_saved;
mod batch_jobs;
mod benchmark_sources;
mod benchmarks;
mod bisect;
mod bug_reports;
mod builds;
mod cache;
mod candidate;
mod capture;
mod chaos;
mod cluster;
mod commands;
mod comparing;
mod containment;
mod core_collectors;
mod cut_off;
mod dependents;
mod disturbances;
mod editors;
mod files;
mod five_bugs;
mod forensics;
mod from_packages;
mod gate;
mod guests;
mod host_lists;
mod hosts;
mod housekeeping;
mod installation;
mod interruptions;
mod known_issues;
mod lab;
mod leftovers;
mod manual;
mod narrowing;
mod nodes;
mod oversized;
mod package;
mod packager;
mod patterns;
mod pipelines;
mod probes;
mod programs;
mod release_guide;
mod releases;
mod reports;
mod scheduling;
mod signoff;
mod site_software;
mod soak;
mod sparc64;
mod spreading;
mod stored_runs;
mod suites;
mod survey;
mod toy_mpi;
mod transports;
mod triage;
mod verdicts;

fn main() {
    runner::run_all()
}
