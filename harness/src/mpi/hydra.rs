//! Hydra, the launcher of MPICH, MVAPICH and Intel MPI. It runs as root, has no limit of slots,
//! binds nothing by default and forwards the whole environment.

use super::Reports;
use super::job::LaunchBuilder;
use super::pattern::Pattern;
use crate::support::text::file_name;

static VERSION: Pattern = Pattern::new(r"(?m)^\s*Version:[ \t]+(\S+)");
static CONFIGURE: Pattern = Pattern::new(r"(?m)^\s*Configure options:(.*)");

pub(super) fn is_launcher(reports: &Reports) -> bool {
    reports.launcher_version.contains("HYDRA build details")
        || file_name(&reports.launcher) == "mpiexec.hydra"
}

pub(super) fn version(reports: &Reports) -> Option<&str> {
    VERSION.first(&reports.launcher_version)
}

/// Hydra is configured with the arguments of the MPI that it came with.
pub(super) fn configure_arguments(reports: &Reports) -> Option<&str> {
    CONFIGURE.first(&reports.launcher_version)
}

/// Whose version of Hydra it is.
pub(super) enum Dialect {
    Mpich,
    /// It has its own variables, and it accepts counts in a host list and ignores them.
    Intel,
}

pub(super) fn place_ranks(draft: &mut LaunchBuilder, dialect: Dialect) {
    let job = draft.job;
    draft.option(&["-n", &job.ranks.to_string()], &["n", "np"]);
    if let Some((ssh, arguments)) = job.node_ssh.split_first().filter(|_| job.spans_nodes()) {
        let names = match dialect {
            Dialect::Mpich => ["HYDRA_LAUNCHER_EXEC", "HYDRA_LAUNCHER_EXTRA_ARGS"],
            Dialect::Intel => {
                ["I_MPI_HYDRA_BOOTSTRAP_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"]
            }
        };
        // Hydra does not search PATH for a launcher that it is given.
        if ssh != "ssh" {
            draft.env(names[0], ssh);
        }
        draft.env(names[1], &arguments.join(" "));
    }
    let conflicting = ["hosts", "host", "hostlist", "f", "hostfile", "machinefile", "machine"];
    if job.nodes.is_empty() || job.has_option(&conflicting) {
        return;
    }
    match dialect {
        Dialect::Mpich => draft.args(&["-hosts", &job.hosts_with_counts()]),
        Dialect::Intel => {
            draft.args(&["-hosts", &job.host_of_each_rank()]);
            draft.option(&["-ppn", "1"], &["ppn", "perhost", "grr", "rr"]);
        }
    }
}
