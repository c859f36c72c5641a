//! The limits on time and memory that batch systems and CI systems enforce, beyond those in `timeout` and `slurm`.

use super::timeout::{HINT, ended_from_outside};
use super::{Format, Hit, Kind, ParseState, Role, rule};
use crate::diagnosis::hint::OUT_OF_MEMORY;

const TIME_OR_MEMORY: &str = "Grid Engine does not say which limit it was. Compare `ru_wallclock` and \
    `maxvmem` in `qacct -j` with what the job asked for.";

pub static FORMAT: Format = Format::new(
    &[
        "job killed",
        "limit exceeded",
        "exceeded its",
        "has exceeded",
        "virtual memory limit",
        "State: TIMEOUT",
        "OUT_OF_MEMORY",
        ", TIMEOUT",
        "TERM_",
        "exceeds job",
        "wallclock",
        "enforced",
        "timed out",
        "has been exceeded",
        "due to timeout",
        "took longer",
        "timeout was exceeded",
        "execution time",
        "OOMKilled",
        "ran longer",
        "No output has",
        "be stuck",
        "expired for",
        "Failed: Timeout",
        "+ Timeout +",
        "Timeout (",
    ],
    &[
        // Slurm's `salloc`, `seff` and mails.
        rule(
            r"has exceeded its time limit|State: TIMEOUT\b|Run time [\d:-]+, TIMEOUT\b",
            ended_from_outside,
        ),
        rule(
            r"exceeded virtual memory limit|(?:State:|Run time [\d:-]+,) OUT_OF_MEMORY",
            out_of_memory,
        ),
        // PBS and Torque.
        rule(r"job killed: p?cput|[Jj]ob exceeded its walltime limit", ended_from_outside),
        rule(
            r"job killed: (?:p?v?mem|swap)\b|Cgroup mem(?:sw|ory)? limit exceeded|has exceeded memory allocation|[Jj]ob exceeded (?:its|a) memory (?:resource )?limit",
            out_of_memory,
        ),
        // LSF.
        rule(r"TERM_CPULIMIT: job killed", ended_from_outside),
        rule(r"TERM_(?:MEMLIMIT|SWAP): job killed", out_of_memory),
        // Grid Engine.
        rule(
            r#"exceeded (?:hard|soft) wallclock time|exceeds job (?:master )?(?:hard|soft) limit "[hs]_(?:rt|cpu)"|execd enforced h_(?:rt|cpu) limit"#,
            ended_from_outside,
        ),
        rule(
            r#"exceeds job (?:master )?(?:hard|soft) limit "\w*(?:mem|rss|data)\w*"|execd enforced h_(?:vmem|rss) limit"#,
            out_of_memory,
        ),
        rule(r"qmaster enforced h_rt, h_cpu, or h_vmem limit", |hit, state| {
            if !state.has_met_a_limit() {
                state.fail_job(Kind::Timeout, Role::Limit, hit, hit.line(), Some(TIME_OR_MEMORY));
            }
        }),
        // Jenkins.
        rule(
            r"Build timed out \(after|^Timeout has been exceeded|Cancelling nested steps due to timeout",
            ended_from_outside,
        ),
        // GitLab.
        rule(
            r"execution took longer than \d|could not run to completion because the timeout was exceeded",
            ended_from_outside,
        ),
        rule(r"(?:ERROR: Job failed[^\n]{0,300}|[Rr]eason: .?)OOMKilled", out_of_memory),
        // GitHub Actions, Azure Pipelines and Travis.
        rule(
            r"has exceeded the maximum execution time|The action (?:'[^\n]{0,200}' )?has timed out|ran longer than the maximum time|No output has been received in the last",
            ended_from_outside,
        ),
        // The Open Build Service and mock.
        rule(
            r"Job seems to be stuck here, killed|Timeout\(\d+\) expired for command",
            ended_from_outside,
        ),
        // autopkgtest, which goes on with a command of many hundred characters.
        rule(r"ERROR: timed out on command", |hit, state| {
            let message = "autopkgtest timed out on the test's command".into();
            state.fail_job(Kind::Timeout, Role::Limit, hit, message, Some(HINT));
        }),
        // pytest-timeout.
        rule(r"Failed: Timeout \(?>[\d.]+s|\+\+\+ Timeout \+\+\+", |hit, state| {
            state.fail_job(Kind::Timeout, Role::Plain, hit, hit.sentence(), Some(HINT));
        }),
        // Python's fault handler.
        rule(r"\bTimeout \(\d+:\d\d:[\d.]+\)!", |hit, state| {
            state.fail_job(Kind::Timeout, Role::Plain, hit, hit.matched(), Some(HINT));
        }),
    ],
);

pub fn out_of_memory(hit: &Hit, state: &mut ParseState) {
    state.fail_job(Kind::Oom, Role::Limit, hit, hit.line(), Some(OUT_OF_MEMORY));
}
