//! One Slurm allocation for many cases, and a shell on each of its nodes by way of `srun`.

use std::sync::Arc;
use std::time::Duration;

use tracing::info;

use super::{Connection, Error, Job, News};
use crate::inventory::Slurm;
use crate::script::{self, Script};
use crate::spelling;

/// The allocation's own limit is Slurm's business.
const HOLD_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);
const STATE_LIMIT: Duration = Duration::from_secs(120);
const LONGEST_POLL: Duration = Duration::from_secs(2);

/// It is released when the connection to the login host ends, however that happens.
pub struct Allocation {
    login: Arc<Connection>,
    id: String,
    /// What `salloc` set.
    environment: Vec<(String, String)>,
    pub nodes: Vec<String>,
}

/// The way to one compute node.
#[derive(Clone)]
pub struct Step {
    pub allocation: Arc<Allocation>,
    pub node: String,
}

impl Allocation {
    /// Waits in the queue for as long as it takes. A smaller partition gives fewer nodes.
    pub async fn take(login: Arc<Connection>, slurm: &Slurm, nodes: usize) -> Result<Self, Error> {
        let arguments = [nodes.to_string(), slurm.partition.clone().unwrap_or_default()];
        let allocate = Script::new().call("allocate", arguments.iter().chain(&slurm.args));
        let mut job = Job::new(&login, Job::fresh_id());
        job.start(Script::new(), &allocate, HOLD_LIMIT, None).await?;
        info!(nodes, "waiting for Slurm");

        let mut pause = Duration::from_millis(50);
        let reply = loop {
            if tokio::time::timeout(pause, job.next_news())
                .await
                .is_ok_and(|news| news.is_ok_and(|news| news == News::Finished))
            {
                let log = login.request(Script::new().call("replay_job", [&job.id])).await?;
                return Err(Error::Refused(format!(
                    "Slurm gave no allocation: {}",
                    log.last_words()
                )));
            }
            let reply = login.request(Script::new().call("tell_allocation", [&job.id])).await?;
            if reply.parts().has("granted") {
                break reply;
            }
            pause = LONGEST_POLL.min(pause * 2);
        };
        // Dropping the job would release the allocation.
        std::mem::forget(job);

        let lines = |part| {
            reply
                .parts()
                .text(part)
                .unwrap_or_default()
                .lines()
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let variable = |line: &String| {
            let (name, value) = line.split_once('=')?;
            Some((spelling::identifier(name).ok()?, value.to_owned()))
        };
        let environment: Vec<_> = lines("granted").iter().filter_map(variable).collect();
        let id =
            environment.iter().find(|(name, _)| name == "SLURM_JOB_ID").map(|(_, id)| id.clone());
        Ok(Self { id: id.unwrap_or_default(), nodes: lines("nodes"), environment, login })
    }

    /// A sentence, if the allocation is no longer running.
    pub async fn ending(&self) -> Option<String> {
        let id = &self.id;
        let state = match self
            .login
            .task(Script::new().call("tell_allocation_state", [id]), STATE_LIMIT)
            .await
        {
            Ok(reply) => reply.parts().text("state").unwrap_or_default(),
            Err(error) => {
                return Some(format!("Slurm job {id} was lost with its login host: {error}"));
            }
        };
        let what = match state.as_str() {
            "PREEMPTED" | "SUSPENDED" | "REQUEUED" => "was pre-empted",
            "TIMEOUT" | "DEADLINE" => "reached its time limit",
            "NODE_FAIL" => "lost a node",
            "CANCELLED" => "was cancelled",
            "COMPLETING" | "COMPLETED" | "FAILED" | "OUT_OF_MEMORY" => "has ended",
            _ if state.contains("Invalid job id") => "has ended",
            // Still running, or Slurm is too busy to say.
            _ => return None,
        };
        Some(format!("the allocation, Slurm job {id}, {what} ({state})"))
    }
}

impl Step {
    /// Replaces the login host's shell with one on the node, which says when it is listening.
    pub(super) fn enter(&self) -> Script {
        let (job, node) =
            (format!("--jobid={}", self.allocation.id), format!("--nodelist={}", self.node));
        let listen = r#"printf '\n%s end 0\n' "$HARNESS_MARKER"; unset HARNESS_MARKER; exec sh"#;
        let options = [
            "--overlap",
            "--nodes=1",
            "--ntasks=1",
            "--mpi=none",
            "--cpu-bind=none",
            "--export=ALL",
            "--chdir=/",
        ];
        let words = script::words(
            [job.as_str(), &node].into_iter().chain(options).chain(["sh", "-c", listen]),
        );
        Script::new()
            .code("forget_slurm; export HARNESS_MARKER=\"$harness_marker\"")
            .code(format_args!("exec srun {words} 8<&- 9>&-"))
    }

    /// A launcher must see the whole allocation, not the one-node step that its shell runs in.
    pub(super) fn environment(&self) -> Script {
        Script::new()
            .code("forget_slurm")
            .export(&self.allocation.environment)
            .code("export SLURM_OVERLAP=1")
            // Given a list of hosts, Intel's launcher would otherwise reach them by SSH.
            .code("export I_MPI_HYDRA_BOOTSTRAP=\"${I_MPI_HYDRA_BOOTSTRAP:-slurm}\"")
    }
}
