//! One allocation from a batch scheduler, held for all of a run's cases, and the way to each of its nodes.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tracing::info;

use super::{Connection, Error, Job, JobEvent};
use crate::schedulers::{CurrentJob, GrantedNode, NodeRequest, Queue, Scheduler};
use crate::support::script::Script;
use crate::support::values;

/// In effect no limit: the scheduler enforces the allocation's own.
const HOLD_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);
const STATE_LIMIT: Duration = Duration::from_secs(120);
const LONGEST_POLL: Duration = Duration::from_secs(2);
/// A wait in the queue that is longer than this is announced.
const SHORT_WAIT: Duration = Duration::from_secs(5);

/// Nodes that a scheduler has granted. If the harness asked for them, they are released when the connection to the
/// login host ends, however that happens.
pub struct Allocation {
    login: Arc<Connection>,
    scheduler: Arc<dyn Scheduler>,
    grant: Vec<(String, String)>,
    pub nodes: Vec<GrantedNode>,
}

/// One compute node of an allocation.
#[derive(Clone)]
pub struct AllocatedNode {
    pub allocation: Arc<Allocation>,
    pub name: String,
}

impl Allocation {
    /// `login` is a shell on this machine.
    pub fn of(login: Arc<Connection>, job: CurrentJob) -> Self {
        let CurrentJob { scheduler, grant, nodes } = job;
        Self { login, scheduler, grant, nodes }
    }

    /// Waits in the queue for as long as it takes. A smaller partition gives fewer nodes.
    pub async fn take(
        login: Arc<Connection>,
        scheduler: Arc<dyn Queue>,
        request: NodeRequest<'_>,
        tell: &dyn Fn(&str),
    ) -> Result<Self, Error> {
        let mut job = Job::fresh(&login);
        job.start(Script::new(), &scheduler.allocate(request), HOLD_LIMIT, None).await?;
        info!(nodes = request.count, "waiting for {}", scheduler.title());

        let poll = Script::new()
            .call("use_job", [&job.id])
            .code("reply_file granted \"$here/granted\" nodes \"$here/nodes\"");
        let mut pause = Duration::from_millis(50);
        let mut announcement = Some(Instant::now() + SHORT_WAIT);
        let reply = loop {
            if let Ok(Ok(JobEvent::Finished)) = tokio::time::timeout(pause, job.next_event()).await
            {
                let log = login.request(Script::new().call("replay_job", [&job.id])).await?;
                let why = format!("{} gave no allocation: {}", scheduler.title(), log.last_lines());
                return Err(Error::Refused(why));
            }
            let reply = login.request(poll.clone()).await?;
            if reply.parts().has("granted") {
                break reply;
            }
            if announcement.take_if(|due| *due <= Instant::now()).is_some() {
                tell(&format!(
                    "Waiting in {}'s queue, as the job harness-{}",
                    scheduler.title(),
                    job.id
                ));
            }
            pause = LONGEST_POLL.min(pause * 2);
        };
        // Dropping the job would release the allocation.
        std::mem::forget(job);

        let text = |part| reply.parts().text(part).unwrap_or_default();
        let variable = |line: &str| {
            let (name, value) = line.split_once('=')?;
            Some((values::identifier(name).ok()?, value.to_owned()))
        };
        let node = |name: &str| GrantedNode { name: name.to_owned(), slots: None };
        let grant = text("granted").lines().filter_map(variable).collect();
        let nodes = text("nodes").lines().map(node).collect();
        Ok(Self { login, scheduler, grant, nodes })
    }

    /// A sentence, if the allocation is known to be no longer running.
    pub async fn ending(&self) -> Option<String> {
        let Self { scheduler, grant, login, .. } = self;
        match login.task(scheduler.query_state(grant)?, STATE_LIMIT).await {
            Ok(reply) => scheduler.ending(grant, &reply.parts().text("state")?),
            Err(Error::Lost(why)) => {
                Some(format!("the allocation was lost with its login host: {why}"))
            }
            Err(Error::Refused(_)) => None,
        }
    }
}

impl AllocatedNode {
    /// Replaces the login host's shell with one on the node, which says when it is listening.
    pub(super) fn enter(&self, marker: &str) -> Script {
        let Allocation { scheduler, grant, .. } = &*self.allocation;
        // The user's login shell may read this, and that may be tcsh.
        scheduler.exec_on_node(grant, &self.name, &format!("echo; echo {marker} end 0; exec sh"))
    }

    pub(super) fn environment(&self) -> Script {
        self.allocation.scheduler.launcher_environment(&self.allocation.grant)
    }
}
