//! Grid Engine: `qrsh -inherit` reaches the nodes of a job whose parallel environment has `control_slaves`.

use std::sync::Arc;

use itertools::Itertools;

use super::{CurrentJob, Grant, JobEnvironment, Kind, Scheduler, count_slots};
use crate::support::script::{self, Script};
use crate::support::values;

pub const KIND: Kind = Kind {
    title: "Grid Engine",
    variable: "SGE_JOB_SPOOL_DIR",
    current_job,
    queue: None,
    functions: "",
    forget_job: "unset PE_HOSTFILE SGE_JOB_SPOOL_DIR SGE_ROOT",
};

#[derive(Debug)]
struct GridEngine {
    /// The content of `PE_HOSTFILE`, which only the job's first node has.
    hostfile: String,
}

/// A line of the file is `HOST SLOTS QUEUE PROCESSORS`. A job without a parallel environment has one slot and no file.
fn current_job(environment: &dyn JobEnvironment) -> Result<CurrentJob, String> {
    let Ok(path) = environment.variable("PE_HOSTFILE") else {
        return Ok(CurrentJob::over_ssh(count_slots([(environment.variable("HOSTNAME")?, 1)])));
    };
    let hostfile = environment.file(path)?;
    let lines = hostfile.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let counted = lines.map(|(line, number)| match line.split_whitespace().next_tuple() {
        Some((name, slots)) if let Ok(slots) = values::count(slots) => Ok((name, slots)),
        _ => Err(format!("{path}:{number} does not start with a host and its number of slots")),
    });
    let nodes = counted.process_results(|counted| count_slots(counted))?;
    Ok(CurrentJob { scheduler: Arc::new(GridEngine { hostfile }), grant: Vec::new(), nodes })
}

impl Scheduler for GridEngine {
    fn exec_on_node(&self, _: &Grant, node: &str, code: &str) -> Script {
        let place = script::words([node, code]);
        Script::new().code(format_args!(
            "exec_on_node {place} \"$(command -v qrsh || echo \"$SGE_BINARY_PATH/qrsh\")\" -inherit -V"
        ))
    }

    fn launcher_environment(&self, _: &Grant) -> Script {
        // Grid Engine makes `TMPDIR` for the job, and removes it.
        Script::new()
            .code("export PE_HOSTFILE=\"$TMPDIR/harness-nodes\"")
            .write("\"$PE_HOSTFILE\"", &self.hostfile)
    }

    fn counts_remote_commands(&self) -> bool {
        true
    }
}
