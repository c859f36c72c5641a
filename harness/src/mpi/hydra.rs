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

pub(super) fn place_ranks(draft: &mut Draft) {
    let job = draft.job;
    draft.option(&["-n", &job.ranks.to_string()], &["n", "np"]);
    if !job.nodes.is_empty() {
        let rivals = ["hosts", "host", "hostlist", "f", "hostfile", "machinefile", "machine"];
        draft.option(&["-hosts", &job.hosts_with_counts()], &rivals);
    }
}
