//! The command line of Open MPI's `mpiexec`, which may be of another release than the library.

use itertools::Itertools;

use super::parameters::{MCA_OPTIONS, is_set_by_user, mca};
use super::transports;
use crate::mpi::job::LaunchBuilder;
use crate::mpi::version::Version;

/// The first launcher with `--bind-to`. Earlier ones bind nothing by default.
const BINDING: Version = Version(1, 7, 4);
/// Earlier ones count no slots.
const OVERSUBSCRIBE: Version = Version(1, 7, 5);
const PLM_FRAMEWORK: Version = Version(1, 3, 0);
const ROOT_OPTION: Version = Version(1, 8, 2);
const ROOT_VARIABLES: Version = Version(4, 0, 0);
/// Before it, a host is named once for each of its slots.
const COUNTS_IN_HOST_LIST: Version = Version(3, 0, 0);

pub(super) fn configure(draft: &mut LaunchBuilder) {
    let job = draft.job;
    let release = draft.build.launcher_release();
    place_ranks(draft, release);
    if job.as_root && release >= ROOT_VARIABLES {
        draft.switch("OMPI_ALLOW_RUN_AS_ROOT", true);
        draft.switch("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", true);
    } else if job.as_root && release >= ROOT_OPTION {
        draft.option(&["--allow-run-as-root"], &["allow-run-as-root"]);
    }
    if !job.is_plain {
        if job.oversubscribed {
            mca(draft, "mpi_yield_when_idle", "1");
        }
        transports::choose(draft);
    }
    for (name, value) in job.mca {
        if !job.names_set_by(MCA_OPTIONS).contains(name.as_str()) {
            draft.args(&["--mca", name, value]);
        }
    }
}

fn place_ranks(draft: &mut LaunchBuilder, release: Version) {
    let job = draft.job;
    draft.option(&["-n", &job.ranks.to_string()], &["n", "np", "c"]);
    if !job.nodes.is_empty() {
        let hosts = if release >= COUNTS_IN_HOST_LIST {
            job.hosts_with_counts()
        } else {
            job.host_of_each_rank()
        };
        draft.option(&["--host", &hosts], &["host", "H", "hostfile", "machinefile"]);
        if !job.node_ssh.is_empty() {
            let agent = if release >= PLM_FRAMEWORK { "plm_rsh_agent" } else { "pls_rsh_agent" };
            mca(draft, agent, &job.node_ssh.join(" "));
        }
        // The other nodes' daemons are started by a login that has not run the install's set-up.
        if let Some(prefix) = job.prefix {
            draft.option(&["--prefix", prefix], &["prefix", "noprefix"]);
        }
    }
    if release < BINDING || job.is_plain {
        return;
    }
    // Always, since Open MPI counts cores where the inventory's slots may be hardware threads.
    if release >= OVERSUBSCRIBE
        && !job.launcher_args.iter().any(|word| word.to_ascii_lowercase().contains("oversubscribe"))
    {
        draft.args(&["--oversubscribe"]);
    }
    let binds_by_parameter = ["hwloc_base_binding_policy", "hwloc_default_binding_policy"]
        .iter()
        .any(|name| is_set_by_user(job, name));
    if job.must_not_bind() && !binds_by_parameter {
        let conflicting = [
            "bind-to",
            "bind-to-core",
            "bind-to-socket",
            "bind-to-none",
            "cpu-set",
            "cpu-list",
            "rankfile",
        ];
        draft.option(&["--bind-to", "none"], &conflicting);
    }
}
