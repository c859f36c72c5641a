//! Warnings about a transport, after which a job usually carries on over a slower one.

use super::{Format, Hit, ParseState, rule};

pub static FORMAT: Format = Format::new(
    &[
        "OpenFabrics",
        "high-performance",
        "completion queue",
        "UD-capable",
        "locked memory",
        "RLIMIT_MEMLOCK",
        "UCX  ",
        "knem",
        "kernel CMA",
        "alling back",
        "can't open",
        ": Unable to",
        ": Failed to",
        "unable to open",
    ],
    &[
        rule(
            r"There was an error initializing an OpenFabrics device|No OpenFabrics connection schemes reported|There is at least (?:one|non-excluded one) OpenFabrics device found|OpenFabrics \(openib\) BTL failed to initialize",
            warn_with_help,
        ),
        rule(
            r"A high-performance Open MPI point-to-point messaging module was unable to find",
            warn_with_help,
        ),
        rule(
            r"Failed to create a completion queue|Open MPI has detected that there are UD-capable Verbs devices(?: on your system, but none of them)?",
            warn_with_help,
        ),
        rule(r"component_(?:find|repository_open): unable to open", warn),
        rule(r"RLIMIT_MEMLOCK is \d+ bytes", warn),
        rule(
            r"UCX (?:ERROR [^\n]{0,200}(?:locked memory|ibv_\w+)|WARN (?:transports?|network devices?) [^\n]{0,100}not available)",
            warn,
        ),
        rule(
            r"failed to open the /dev/knem device|(?:Linux kernel CMA|[Kk]nem) support was requested",
            warn_with_help,
        ),
        rule(
            r"(?:rank|pid)\d+\.[^\s:]+: (?:PSM[23]? can't open|Unable to|Failed to)|PSM[23]? can't open",
            warn,
        ),
        rule(r"[Ff]alling back (?:to|on) [^\n]{0,40}(?i:tcp|socket|shared memory|ethernet)", warn),
    ],
);

fn warn_with_help(hit: &Hit, state: &mut ParseState) {
    state.warn(hit.help_sentence());
}

fn warn(hit: &Hit, state: &mut ParseState) {
    state.warn(hit.sentence());
}
