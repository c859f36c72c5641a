//! The OSU Micro-Benchmarks, 3.x to 7.5: which there are, and the sizes that each will sweep.
//!
//! `output` reads their tables.

mod output;

use super::request::{ProgramRun, Ranks, warm_up_for};
use super::{BenchmarkFamily, Completeness, Invocation, RankOutput, Reading, SourceTree};

/// `-m MIN:MAX`: collectives by 5.3, everything from 5.4.
pub const SIZE_RANGE: &str = "[MIN:]MAX";
/// `-m MIN:MAX:FACTOR`, in the 7.5 that MVAPICH ships.
pub const SIZE_FACTOR: &str = "[:INCR]";
/// `-m MAX`, in older collectives. The first letter's case varies.
pub const LARGEST_SIZE: &str = "aximum message size to SIZE";
/// `-i`, in collectives that are older than `-x`.
pub const ITERATIONS: &str = "iterations per message size";
pub const ITERATIONS_IN_SYNOPSIS: &str = "[-i ITER]";
/// `-x` and `-i`, from 5.0.
pub const WARM_UP: &str = "number of warmup";
/// The same two in an `osu_mbw_mr` whose usage text leaves them out.
pub const WARM_UP_IN_MBW_MR: &str = "r:x:i:vh";
/// `-M`, which lowers a collective's largest size.
pub const MEMORY_LIMIT: &str = "maximum memory consumption";
/// `-w`, in the one-sided benchmarks of releases that can use `MPI_Win_allocate`.
pub const WINDOW_KIND: &str = "use MPI_Win_create to";
const SIZE_OPTIONS: &[&str] = &["-m", "--message-size"];

const MIB: u64 = 1 << 20;

/// What a group of benchmarks prints.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// A row for each size, up to 4 MiB.
    Transfer,
    /// A row for each size, up to 1 MiB.
    Collective,
    /// One row, at the size of the datatype.
    Atomic,
    /// One row, with no size.
    Barrier,
    /// One sentence.
    Startup,
}

#[rustfmt::skip]
const GROUPS: &[(Shape, Ranks, &[&str])] = &[
    (Shape::Transfer, Ranks::Two, &[
        "osu_latency", "osu_bw", "osu_bibw", "osu_latency_mt", "osu_latency_mp", "osu_partitioned_latency",
        "osu_latency_persistent", "osu_bw_persistent", "osu_bibw_persistent",
        "osu_put_latency", "osu_put_bw", "osu_put_bibw", "osu_get_latency", "osu_get_bw",
        "osu_acc_latency", "osu_get_acc_latency",
    ]),
    // A rank with no partner can hang the job.
    (Shape::Transfer, Ranks::Pairs, &["osu_multi_lat", "osu_mbw_mr"]),
    (Shape::Transfer, Ranks::AtLeast(2), &["osu_bw_fan_in", "osu_bw_fan_out"]),
    (Shape::Collective, Ranks::AtLeast(2), &[
        "osu_allgather", "osu_iallgather", "osu_allgather_persistent",
        "osu_allgatherv", "osu_iallgatherv", "osu_allgatherv_persistent",
        "osu_allreduce", "osu_iallreduce", "osu_allreduce_persistent",
        "osu_alltoall", "osu_ialltoall", "osu_alltoall_persistent",
        "osu_alltoallv", "osu_ialltoallv", "osu_alltoallv_persistent",
        "osu_alltoallw", "osu_ialltoallw", "osu_alltoallw_persistent",
        "osu_bcast", "osu_ibcast", "osu_bcast_persistent",
        "osu_gather", "osu_igather", "osu_gather_persistent",
        "osu_gatherv", "osu_igatherv", "osu_gatherv_persistent",
        "osu_reduce", "osu_ireduce", "osu_reduce_persistent",
        "osu_reduce_scatter", "osu_ireduce_scatter", "osu_reduce_scatter_persistent",
        "osu_reduce_scatter_block", "osu_ireduce_scatter_block",
        "osu_scatter", "osu_iscatter", "osu_scatter_persistent",
        "osu_scatterv", "osu_iscatterv", "osu_scatterv_persistent",
    ]),
    // The default neighbourhood is a ring, with a different rank on each side.
    (Shape::Collective, Ranks::AtLeast(3), &[
        "osu_neighbor_allgather", "osu_ineighbor_allgather", "osu_neighbor_allgatherv", "osu_ineighbor_allgatherv",
        "osu_neighbor_alltoall", "osu_ineighbor_alltoall", "osu_neighbor_alltoallv", "osu_ineighbor_alltoallv",
        "osu_neighbor_alltoallw", "osu_ineighbor_alltoallw",
    ]),
    (Shape::Atomic, Ranks::Two, &["osu_cas_latency", "osu_fop_latency"]),
    (Shape::Barrier, Ranks::AtLeast(2), &["osu_barrier", "osu_ibarrier", "osu_barrier_persistent"]),
    (Shape::Startup, Ranks::AtLeast(1), &["osu_hello", "osu_init"]),
];

/// The OSU suite.
pub struct Osu;

impl BenchmarkFamily for Osu {
    fn names(&self) -> Vec<&'static str> {
        GROUPS.iter().flat_map(|(_, _, names)| names.iter().copied()).collect()
    }

    fn is_timed(&self, name: &str) -> bool {
        name != "osu_hello"
    }

    fn is_one_sided(&self, name: &str) -> bool {
        let prefixes = ["osu_put_", "osu_get_", "osu_acc_", "osu_cas_", "osu_fop_"];
        prefixes.iter().any(|it| name.starts_with(it))
    }

    fn source_tree(&self) -> Option<SourceTree> {
        Some(SourceTree { file_prefix: "osu_", steps: &["make"] })
    }

    fn size_options(&self) -> Vec<&'static str> {
        SIZE_OPTIONS.into()
    }

    fn point_to_point_tables(&self) -> &'static [&'static str] {
        &[
            "osu_bw",
            "osu_bibw",
            "osu_latency",
            "osu_put_latency",
            "osu_put_bw",
            "osu_put_bibw",
            "osu_get_latency",
            "osu_get_bw",
        ]
    }

    fn invocation(&self, job: ProgramRun) -> Result<Invocation, String> {
        let (shape, ranks) = group_of(job.name);
        let has_own_neighbourhood = job.option(&["-N", "--nhbr"]).is_some();
        job.need_ranks(if has_own_neighbourhood { Ranks::AtLeast(2) } else { ranks })?;
        job.need_numbers_to_fit_an_int()?;

        let mut invocation = Invocation::default();
        if matches!(shape, Shape::Transfer | Shape::Collective) {
            set_sizes(job, &mut invocation)?;
        }
        if shape != Shape::Startup {
            set_iterations(job, &mut invocation);
        }
        // By default the MPI allocates the window, in memory that the ranks of a node share.
        let has_own_window = job.option(&["-w", "--win-options"]).is_some();
        let can_choose = self.is_one_sided(job.name) && job.has_marker(WINDOW_KIND);
        if job.request.avoids_shared_windows && can_choose && !has_own_window {
            invocation.set("-w", "create");
        }
        Ok(invocation.followed_by_own_args(job))
    }

    fn read(&self, job: ProgramRun, ranks: &[RankOutput], reading: &mut Reading) -> Completeness {
        output::read(job, ranks, reading)
    }
}

fn group_of(name: &str) -> (Shape, Ranks) {
    let group = GROUPS.iter().find(|(_, _, names)| names.contains(&name));
    group.map(|&(shape, ranks, _)| (shape, ranks)).expect("a job's name comes from the groups")
}

fn set_sizes(job: ProgramRun, invocation: &mut Invocation) -> Result<(), String> {
    let name = job.name;
    let (None, Some((min, max))) = (job.option(SIZE_OPTIONS), job.sizes_or(1, default_max(name)))
    else {
        return Ok(());
    };
    let sweep = Sweep::of(job);
    let element = if name.contains("reduce") { 4 } else { 1 };
    if sweep.max < min || !sweep.sizes_from(sweep.min.max(1)).any(|size| size >= element) {
        return Err(format!("this {name} has no size from {min} to {max} bytes"));
    }

    if job.has_marker(SIZE_RANGE) {
        // Both ends, always: MVAPICH's 7.5 dies of SIGSEGV on a lone maximum.
        invocation.set("-m", format!("{min}:{max}"));
        if min > element && !min.is_multiple_of(element) {
            invocation.notes.push(format!(
                "{name} reduces whole {element}-byte elements, so it rounds {min} bytes"
            ));
        }
    } else if job.has_marker(LARGEST_SIZE) {
        invocation.set("-m", max);
        if min > 1 {
            invocation.notes.push(format!(
                "this {name} takes no smallest size: it runs powers of two up to {max}"
            ));
        }
    } else {
        invocation.notes.push(format!("this {name} takes no sizes: it runs its whole sweep"));
    }
    Ok(())
}

fn set_iterations(job: ProgramRun, invocation: &mut Invocation) {
    let (None, Some(iterations)) = (job.option(&["-i", "--iterations"]), job.request.iterations)
    else {
        return;
    };
    let takes_warm_up = job.has_marker(WARM_UP) || job.has_marker(WARM_UP_IN_MBW_MR);
    if !(takes_warm_up || job.has_marker(ITERATIONS) || job.has_marker(ITERATIONS_IN_SYNOPSIS)) {
        invocation.notes.push(format!("this {} takes no number of iterations", job.name));
        return;
    }
    invocation.set("-i", iterations);
    if takes_warm_up && job.option(&["-x", "--warmup"]).is_none() {
        invocation.set("-x", warm_up_for(iterations));
    }
}

fn default_max(name: &str) -> u64 {
    if group_of(name).0 == Shape::Collective { MIB } else { 4 * MIB }
}

/// The sizes that this build will run, with the arguments that it gets.
#[derive(Clone, Copy)]
struct Sweep {
    min: u64,
    max: u64,
    factor: u64,
}

impl Sweep {
    fn of(job: ProgramRun) -> Sweep {
        let default = Sweep { min: 1, max: default_max(job.name), factor: 2 };
        let asked = match (job.option(SIZE_OPTIONS), job.sizes_or(default.min, default.max)) {
            (Some(text), _) => default.with_option(text),
            (None, Some((min, max))) => Sweep { min, max, ..default },
            (None, None) => default,
        };
        match (job.has_marker(SIZE_RANGE), job.has_marker(LARGEST_SIZE)) {
            (true, _) => asked,
            (false, true) => Sweep { max: asked.max, ..default },
            (false, false) => default,
        }
    }

    /// Reads `[MIN:]MAX[:FACTOR]`, in which a part may be empty, or a power such as `2^20`.
    fn with_option(self, text: &str) -> Sweep {
        let number = |part: &str| match part.split_once('^') {
            Some((base, exponent)) => base.parse::<u64>().ok()?.checked_pow(exponent.parse().ok()?),
            None => part.parse().ok(),
        };
        let (min, max, factor) = match text.split(':').map(number).collect::<Vec<_>>()[..] {
            [max] => (None, max, None),
            [min, max] => (min, max, None),
            [min, max, factor] => (min, max, factor),
            _ => return self,
        };
        Sweep {
            min: min.unwrap_or(self.min),
            max: max.unwrap_or(self.max),
            factor: factor.unwrap_or(2).max(2),
        }
    }

    fn sizes_from(self, first: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(first.max(1)), move |size| size.checked_mul(self.factor))
            .take_while(move |&size| size <= self.max)
    }

    /// The same sweep, cut where the buffers of a collective would pass its memory limit.
    fn within_memory_limit(self, job: ProgramRun) -> Sweep {
        if group_of(job.name).0 != Shape::Collective || !job.has_marker(MEMORY_LIMIT) {
            return self;
        }
        let limit = job.number(&["-M", "--mem-limit"]).unwrap_or(512 * MIB).max(MIB);
        let has_a_buffer_for_each_rank =
            ["gather", "scatter", "alltoall"].iter().any(|word| job.name.contains(word))
                && !job.name.contains("reduce");
        let buffers = if has_a_buffer_for_each_rank { job.request.ranks.max(1) } else { 1 };
        Sweep { max: self.max.min(limit / u64::from(buffers)), ..self }
    }
}
