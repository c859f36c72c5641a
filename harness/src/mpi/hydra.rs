//! Hydra, the launcher of MPICH, MVAPICH and Intel MPI. It runs as root, has no limit of slots,
//! binds nothing by default and forwards the whole environment.

use super::Reports;
use super::build::file_name;
use super::job::Draft;
use super::pattern::Pattern;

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

/// How a launcher is told the number of ranks on each node.
pub(super) enum HostList {
    WithCounts,
    /// Intel's launcher accepts counts and ignores them.
    OnceForEachRank,
}

pub(super) fn place_ranks(draft: &mut Draft, list: HostList) {
    let job = draft.job;
    draft.option(&["-n", &job.ranks.to_string()], &["n", "np"]);
    let rivals = ["hosts", "host", "hostlist", "f", "hostfile", "machinefile", "machine"];
    if job.nodes.is_empty() || job.has_option(&rivals) {
        return;
    }
    match list {
        HostList::WithCounts => draft.args(&["-hosts", &job.hosts_with_counts()]),
        HostList::OnceForEachRank => {
            draft.args(&["-hosts", &job.host_of_each_rank()]);
            draft.option(&["-ppn", "1"], &["ppn", "perhost", "grr", "rr"]);
        }
    }
}
