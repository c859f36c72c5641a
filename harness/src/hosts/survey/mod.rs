//! Connects to hosts and finds out what each has. It draws no conclusion about any case.
//!
//! `session` holds a host's connection. `host` and `install` are the two surveys, and `binary` describes a program.
//! `ownership` decides whose a library is. `builds` makes MPIs from source or packages, and `build_log` and `named_files` read a
//! build's log and steps.

mod binary;
pub mod build_log;
mod builds;
mod host;
mod install;
pub mod named_files;
mod ownership;
pub mod session;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tracing::debug;

use super::remote::{AllocatedNode, Allocation, Error};
use crate::config::inventory::{Cluster, Inventory, NodeSource};
use crate::model::HostFacts;
use crate::schedulers::{GrantedNode, NodeRequest};
use crate::support::script::Script;
pub use builds::{BuildMode, BuildRequest, Commit, History, Mirror, conda_versions, provide};
pub use host::space;
pub use install::{enter, programs_in};
pub use session::{HostSession, SurveyError};

const NODE_SSH_LIMIT: Duration = Duration::from_secs(20);

/// What the scenarios will ask of the installs.
#[derive(Clone, Debug, Default)]
pub struct SurveyRequest {
    /// The names of the declared installs that need no survey.
    pub unused_installs: BTreeSet<String>,
    /// The file names of benchmarks.
    pub programs: BTreeSet<String>,
    pub commands: BTreeSet<String>,
    /// Sets of compiler flags, such as `-m32`, that may or may not work.
    pub flags: BTreeSet<Vec<String>>,
}

/// Surveys, all at once, what is wanted of the chosen hosts and is not known yet.
pub async fn survey(
    sessions: &mut [HostSession],
    inventory: &Inventory,
    chosen: impl Fn(usize) -> bool,
    wants: &SurveyRequest,
    tell: &dyn Fn(&str),
) {
    for cluster in inventory.clusters.iter().filter(|cluster| cluster.batch.is_some()) {
        let is_due = |node: &usize| {
            chosen(*node) && sessions[*node].node.is_none() && sessions[*node].facts.is_none()
        };
        let nodes: Vec<usize> = cluster.hosts.iter().copied().filter(is_due).collect();
        if nodes.first() == cluster.hosts.first() {
            allocate(sessions, cluster, &nodes, tell).await;
        }
    }
    let due = sessions.iter_mut().enumerate().filter(|(index, session)| {
        chosen(*index)
            && session.facts.as_ref().is_none_or(|facts| host::lacks_an_install(facts, wants))
            && (session.node.is_some() || inventory.stands_alone(*index))
    });
    join_all(due.map(|(_, session)| survey_host(session, wants))).await;
    builds::forget_other_revisions(sessions, inventory);
}

/// Waits while every host stops its jobs and removes their files. Compute nodes go before their login
/// host, which releases the allocation.
pub async fn leave(sessions: &[HostSession]) {
    for is_node in [true, false] {
        let due = sessions.iter().filter(|session| session.node.is_some() == is_node);
        join_all(due.map(HostSession::close)).await;
    }
}

/// What looks wrong in the inventory, now that the hosts are known.
pub fn warnings(inventory: &Inventory, sessions: &[HostSession]) -> Vec<String> {
    let of_hosts = sessions.iter().filter_map(|session| {
        let facts = session.facts.as_ref().filter(|facts| facts.error.is_none())?;
        session.entry.doubt_about_slots(facts.processors)
    });
    let of_clusters = inventory.clusters.iter().filter_map(|cluster| {
        Some(format!("cluster {}: {}", cluster.name, cluster.warning.as_ref()?))
    });
    let of_nodes = inventory.clusters.iter().flat_map(|cluster| {
        let surveyed = cluster.hosts.iter().flat_map(|host| &sessions[*host].facts);
        let has_others = surveyed.clone().any(|facts| facts.error.is_none());
        surveyed.filter_map(move |HostFacts { name, error, .. }| {
            let (cluster, error) = (&cluster.name, error.as_ref()?);
            has_others.then(|| format!("cluster {cluster} has to do without {name}: {error}"))
        })
    });
    of_hosts
        .chain(of_clusters)
        .chain(of_nodes)
        .map(|warning| format!("warning: {warning}"))
        .collect()
}

/// For each of a cluster's other hosts, why the launcher's own SSH cannot reach it, if it cannot.
pub async fn check_node_ssh(
    sessions: &[HostSession],
    cluster: &Cluster,
) -> Vec<(String, Option<String>)> {
    let Some((launcher, others)) = cluster.hosts.split_first().filter(|_| cluster.uses_ssh())
    else {
        return Vec::new();
    };
    let mut checks = Vec::new();
    for node in others.iter().map(|host| &sessions[*host]) {
        if node.facts.as_ref().is_some_and(|facts| facts.error.is_none()) {
            let refusal = log_in(&sessions[*launcher], node, cluster).await.err();
            checks.push((node.entry.name.clone(), refusal.map(|error| error.to_string())));
        }
    }
    checks
}

/// Logs in from one of a cluster's nodes to another, as a launcher would.
pub async fn log_in(
    launcher: &HostSession,
    to: &HostSession,
    cluster: &Cluster,
) -> Result<(), Error> {
    let Some(HostFacts { address, node, .. }) = &to.facts else {
        return Err(Error::Refused("it was not surveyed".into()));
    };
    let ssh = if cluster.node_ssh.is_empty() { &["ssh".to_owned()][..] } else { &cluster.node_ssh };
    let words = ssh.iter().map(String::as_str).chain([address.as_str(), "uname", "-n"]);
    let connection = launcher.connection().await?;
    let reply = connection.task(Script::new().call("exec", words), NODE_SSH_LIMIT).await?;
    if !reply.checked()?.log.lines().any(|line| line == node) {
        return Err(Error::Refused(format!("{address} leads to another machine than {node}")));
    }
    Ok(())
}

/// Gives each of a batch cluster's `nodes` a real node, while they last.
async fn allocate(
    sessions: &mut [HostSession],
    cluster: &Cluster,
    nodes: &[usize],
    tell: &dyn Fn(&str),
) {
    let Some(batch) = &cluster.batch else { return };
    let allocation = async {
        let login = sessions[batch.login].connect().await?;
        match batch.source.clone() {
            NodeSource::Queue(queue) => {
                let request =
                    NodeRequest { count: nodes.len(), needed: batch.needed, named: &batch.wanted };
                Allocation::take(login, queue, request, tell).await
            }
            NodeSource::Current(job) => Ok(Allocation::of(login, job.map_err(Error::Refused)?)),
        }
    };
    match allocation.await.map(Arc::new) {
        Ok(allocation) => {
            for (index, GrantedNode { name, slots }) in nodes.iter().zip(&allocation.nodes) {
                let HostSession { entry, node, .. } = &mut sessions[*index];
                (entry.name, entry.address) = (name.clone(), Some(name.clone()));
                entry.slots = entry.slots.or(*slots);
                *node =
                    Some(AllocatedNode { allocation: Arc::clone(&allocation), name: name.clone() });
            }
        }
        Err(error) => nodes.iter().for_each(|index| {
            sessions[*index].facts = Some(unusable(&sessions[*index], &error.clone().into()))
        }),
    }
}

async fn survey_host(session: &mut HostSession, wants: &SurveyRequest) {
    let facts = async {
        session.connect().await?;
        match host::survey(session, wants).await {
            Err(SurveyError::Remote(Error::Lost(_))) => host::survey(session, wants).await,
            outcome => outcome,
        }
    };
    let facts = facts.await.unwrap_or_else(|error| unusable(session, &error));
    debug!(host = facts.name, installs = facts.installs.len(), error = facts.error, "surveyed");
    session.facts = Some(facts);
}

fn unusable(session: &HostSession, error: &SurveyError) -> HostFacts {
    HostFacts {
        name: session.entry.name.clone(),
        error: Some(error.to_string()),
        is_too_slow: error.is_timeout(),
        ..HostFacts::default()
    }
}
