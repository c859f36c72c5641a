//! What differs between batch schedulers. A scheduler here only reads its settings or its job's variables, and writes
//! shell code; `hosts/remote/allocation.rs` runs that code.
//!
//! To add one, write its [`Kind`] in a file beside `pbs.rs`, and add that to [`KINDS`]. Its nodes are then reached by
//! `ssh`. One that has its own way to start a command on a node also implements [`Scheduler`].

mod flux;
mod grid_engine;
mod lsf;
mod pbs;
mod slurm;
mod ssh;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::sync::Arc;

use itertools::Itertools;

use crate::mpi::{JobSpec, Launch};
use crate::support::script::Script;
use crate::support::text::in_prose;
use crate::support::yaml::keys::Key;
use crate::support::yaml::{ConfigError, Node};
pub use ssh::OverSsh;

/// Flux is often started inside another scheduler's job, and Slurm can imitate the variables of PBS.
pub static KINDS: [Kind; 5] = [flux::KIND, slurm::KIND, pbs::KIND, lsf::KIND, grid_engine::KIND];

/// A scheduler that the harness knows.
pub struct Kind {
    /// Its name in a sentence.
    pub title: &'static str,
    /// Every job of its has this variable.
    pub variable: &'static str,
    /// Reads the job that the harness runs in.
    pub current_job: fn(&dyn JobEnvironment) -> Result<CurrentJob, String>,
    /// If the harness can also ask it for nodes.
    pub queue: Option<QueueKey>,
    /// Shell functions that its scripts call. Every host is sent them.
    pub functions: &'static str,
    /// Shell code that unsets the variables which tie a process to one job or one node.
    pub forget_job: &'static str,
}

/// The cluster's key that selects a scheduler's queue, and holds its settings.
pub struct QueueKey {
    pub key: Key,
    pub read: fn(&Node) -> Result<Arc<dyn Queue>, ConfigError>,
}

/// The variables that a scheduler set when it granted an allocation.
pub type Grant = [(String, String)];

/// What a process inside a batch job can see.
pub trait JobEnvironment {
    fn variables(&self) -> &Grant;
    fn file(&self, path: &str) -> Result<String, String>;
    /// What a command prints.
    fn output(&self, command: &[&str]) -> Result<String, String>;
    /// The names in a list such as `n[1-4],spare`.
    fn hosts_in(&self, list: &str) -> Result<Vec<String>, String>;

    /// An empty variable counts as unset.
    fn variable(&self, name: &str) -> Result<&str, String> {
        let value = value_in(self.variables(), name);
        if value.is_empty() { Err(format!("{name} is not set")) } else { Ok(value) }
    }
}

/// One node of an allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct GrantedNode {
    pub name: String,
    /// `None` if the job has all of its processors.
    pub slots: Option<u32>,
}

/// The batch job that the harness itself runs in.
#[derive(Clone, Debug)]
pub struct CurrentJob {
    pub scheduler: Arc<dyn Scheduler>,
    pub grant: Vec<(String, String)>,
    pub nodes: Vec<GrantedNode>,
}

/// How the nodes of an allocation are used. Its scripts run on the login host unless they say otherwise.
pub trait Scheduler: Debug + Send + Sync {
    /// Replaces the shell with one on the node that runs `code`, with the same standard streams.
    fn exec_on_node(&self, grant: &Grant, node: &str, code: &str) -> Script;

    /// Runs on each node, so that an MPI's launcher there sees the whole allocation.
    fn launcher_environment(&self, grant: &Grant) -> Script;

    /// How a job is started in the allocation, given how the MPI's own launcher would start it.
    fn launch(&self, own: Launch, _job: &JobSpec) -> Launch {
        own
    }

    /// Whether launchers reach the other nodes by SSH, and know nothing of the allocation.
    fn uses_ssh(&self) -> bool {
        false
    }

    /// Whether a node runs only as many remote commands as it has slots. The harness's shell is one, and so is each
    /// launcher's daemon.
    fn counts_remote_commands(&self) -> bool {
        false
    }

    /// Replies with the allocation's state, in a part named `state`. `None` if the scheduler is not asked.
    fn query_state(&self, _grant: &Grant) -> Option<Script> {
        None
    }

    /// A sentence, if this state means that the allocation is no longer running.
    fn ending(&self, _grant: &Grant, _state: &str) -> Option<String> {
        None
    }
}

/// The nodes that a new allocation is to have.
#[derive(Clone, Copy)]
pub struct NodeRequest<'a> {
    /// This many, or else all that are in service.
    pub count: usize,
    /// Those of the widest case, which are worth waiting for.
    pub needed: usize,
    /// These, where they are in service.
    pub named: &'a [String],
}

/// A scheduler from which the harness asks for nodes, with one cluster's settings.
pub trait Queue: Scheduler {
    /// Its name in a sentence.
    fn title(&self) -> &'static str;

    /// The least number of nodes to ask for.
    fn width(&self) -> u32;

    /// Asks for the nodes, and holds them for as long as it runs.
    /// Once it has them it writes `$here/nodes`, with a name on each line, and then `$here/granted`, with a `NAME=VALUE`
    /// on each line. Code that it writes to `$here/epilog` runs when the allocation is to be released.
    fn allocate(&self, request: NodeRequest) -> Script;
}

/// The job that this environment belongs to, and its scheduler.
pub fn current_job(
    environment: &dyn JobEnvironment,
) -> Result<(&'static Kind, CurrentJob), String> {
    let Some(kind) = KINDS.iter().find(|kind| environment.variable(kind.variable).is_ok()) else {
        let variables = in_prose(&KINDS.iter().map(|it| it.variable.into()).collect_vec(), "or");
        return Err(format!(
            "the harness is not running in a batch job, since it sees no {variables} (start it from the job's script)"
        ));
    };
    let job = (kind.current_job)(environment).and_then(|job| match job.nodes[..] {
        [] => Err("it lists no node".into()),
        _ => Ok(job),
    });
    Ok((kind, job.map_err(|why| format!("cannot read this {} job: {why}", kind.title))?))
}

impl CurrentJob {
    fn over_ssh(nodes: Vec<GrantedNode>) -> Self {
        Self { scheduler: Arc::new(OverSsh::default()), grant: Vec::new(), nodes }
    }
}

fn value_in<'a>(grant: &'a Grant, name: &str) -> &'a str {
    grant.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
}

/// Adds up the slots of a node that is listed more than once.
fn count_slots<'a>(listed: impl IntoIterator<Item = (&'a str, u32)>) -> Vec<GrantedNode> {
    let mut slots = indexmap::IndexMap::<_, u32>::new();
    for (name, count) in listed {
        let sum = slots.entry(name).or_default();
        *sum = sum.saturating_add(count);
    }
    let node = |(name, slots): (&str, _)| GrantedNode { name: name.into(), slots: Some(slots) };
    slots.into_iter().map(node).collect()
}
