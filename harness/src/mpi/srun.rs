//! Slurm's `srun` in place of the MPI's own launcher.

use itertools::Itertools;

use super::{Job, Launch};

/// Of a launch by the MPI's own launcher only the settings remain, all of them as variables.
pub(super) fn in_place_of(launch: Launch, job: &Job, plugin: &str) -> Launch {
    let parameters = launch.args.iter().tuple_windows().filter(|(option, _, _)| *option == "--mca");
    let parameters = parameters
        .map(|(_, name, value)| (format!("OMPI_MCA_{name}"), value.clone()))
        .collect_vec();
    let most = job.nodes.iter().map(|(_, ranks)| *ranks).max().unwrap_or(job.ranks);
    let args = [
        format!("--mpi={plugin}"),
        format!("--nodes={}", job.nodes.len()),
        format!("--nodelist={}", job.nodes.iter().map(|(address, _)| address).join(",")),
        format!("--ntasks={}", job.ranks),
        format!("--ntasks-per-node={most}"),
        "--kill-on-bad-exit=1".into(),
    ];
    let choices = [
        job.oversubscribed.then_some("--overcommit"),
        job.must_not_bind().then_some("--cpu-bind=none"),
    ];
    Launch {
        launcher: Some("srun"),
        args: args
            .into_iter()
            .chain(choices.into_iter().flatten().map(str::to_owned))
            .chain(job.launcher_args.iter().cloned())
            .collect(),
        env: [launch.env, parameters].concat(),
    }
}
