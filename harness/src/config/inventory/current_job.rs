//! `allocation: current`: the batch job that the harness itself runs in, read from this process's surroundings.

use std::process::Command;
use std::sync::Arc;

use super::addresses::address;
use super::{hostfile, ranges};
use crate::model::MOST_HOSTS;
use crate::schedulers::{self, CurrentJob, Grant, JobEnvironment, OverSsh, Queue};
use crate::support::values;

struct ThisProcess(Vec<(String, String)>);

impl JobEnvironment for ThisProcess {
    fn variables(&self) -> &Grant {
        &self.0
    }

    fn file(&self, path: &str) -> Result<String, String> {
        hostfile::read(path.into())
    }

    fn output(&self, command: &[&str]) -> Result<String, String> {
        let shown = command.join(" ");
        let output = Command::new(command[0]).args(&command[1..]).output();
        match output.map_err(|error| format!("cannot run `{shown}`: {error}"))? {
            it if it.status.success() => Ok(String::from_utf8_lossy(&it.stdout).into_owned()),
            it => Err(format!("`{shown}` failed: {}", String::from_utf8_lossy(&it.stderr).trim())),
        }
    }

    fn hosts_in(&self, list: &str) -> Result<Vec<String>, String> {
        ranges::expand(list)
    }
}

/// `settings` are those under a scheduler's key. With `node_ssh`, the scheduler only names the nodes.
pub(super) fn read(
    settings: Option<Arc<dyn Queue>>,
    node_ssh: &[String],
) -> Result<CurrentJob, String> {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        Some((values::identifier(name.to_str()?).ok()?, value.into_string().ok()?))
    });
    let (kind, mut job) = schedulers::current_job(&ThisProcess(variables.collect()))?;
    let title = kind.title;
    if job.nodes.len() > MOST_HOSTS {
        return Err(format!("this {title} job is past the limit of {} nodes", MOST_HOSTS));
    }
    for node in &job.nodes {
        address(&node.name).map_err(|why| format!("cannot read this {title} job: {why}"))?;
    }
    match settings {
        Some(queue) if queue.title() != title => {
            return Err(format!(
                "the cluster has settings for {}, and this is a {title} job",
                queue.title()
            ));
        }
        Some(queue) => job.scheduler = queue,
        None if node_ssh.is_empty() => {}
        None => job.scheduler = Arc::new(OverSsh(node_ssh.to_vec())),
    }
    Ok(job)
}
