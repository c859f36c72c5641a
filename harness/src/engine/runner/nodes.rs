//! Chooses the nodes for each of a cluster's cases when its turn comes, so that cases run side by side.
//!
//! A cluster's nodes are cut into groups of the job's width, and a case takes the least busy group that has room. It
//! claims that room before its programs are there. `slots` still decides when it may start.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use futures_util::future::try_join_all;
use itertools::Itertools;
use tokio::sync::Notify;

use super::Runner;
use crate::config::inventory::Cluster;
use crate::hosts::survey;
use crate::plan::{Case, Node, Readiness, Work};
use crate::store::AttemptEntry;

/// What the cases that are under way have claimed of each host.
#[derive(Default)]
pub struct Claims {
    /// By host: the slots that are claimed now, and the number of claims so far.
    hosts: RefCell<HashMap<usize, (u32, u32)>>,
    released: Notify,
    /// By a launcher's host and another node: why the one cannot log in to the other, if it cannot.
    logins: RefCell<HashMap<[usize; 2], Option<String>>>,
    told: RefCell<HashSet<String>>,
}

/// One case's share of its hosts, until this is dropped.
struct Claim<'a> {
    claims: &'a Claims,
    shares: Vec<(usize, u32)>,
}

/// Where a case runs.
pub struct Placement<'a> {
    _claim: Claim<'a>,
    /// The case and then its base, if it has one. Empty if they run as they were planned.
    pub cases: Vec<Case>,
}

/// A case must run on certain nodes of its cluster, and cannot.
pub struct Unplaced {
    pub reason: String,
    pub hosts: Vec<String>,
    /// It can be resumed when they are back.
    pub is_pending: bool,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        for (host, slots) in &self.shares {
            self.claims.hosts.borrow_mut().entry(*host).or_default().0 -= slots;
        }
        self.claims.released.notify_waiters();
    }
}

impl Runner<'_> {
    /// `cases` are one case, or a candidate and its base, which get the same nodes. `tell` hears once of each group
    /// of nodes that is passed over.
    pub(super) async fn place(
        &self,
        cases: &[&Case],
        work: &Work,
        tell: impl Fn(&str),
    ) -> Result<Placement<'_>, Unplaced> {
        let planned = work.nodes.iter().map(|node| node.host).collect_vec();
        let as_planned = || Placement { _claim: self.claim(work, &planned), cases: Vec::new() };
        let Some(cluster) =
            cases[0].host.as_deref().and_then(|it| self.world.inventory.cluster(it))
        else {
            return Ok(as_planned());
        };
        // An attempt that was cut off has its records where it ran.
        let cut_off = cases.iter().find_map(|case| self.attempts.uncleared.get(&case.id)?.last());
        let wanted = match cut_off {
            Some(AttemptEntry { hosts, .. }) if hosts.is_empty() => &work.hosts,
            Some(AttemptEntry { hosts, .. }) => hosts,
            None => self.options.wanted_nodes.of(cases.iter().map(|case| &case.id)),
        };
        let chosen = self.choose(cases, work, (cluster, wanted), tell).await;
        let mut placement = chosen.unwrap_or_else(as_planned);

        let used = &placement.cases.first().and_then(Case::work).unwrap_or(work).hosts;
        if wanted.is_empty() || used.iter().all(|name| wanted.contains(name)) {
            return Ok(placement);
        }
        let hosts = wanted.to_vec();
        let is_there =
            |name: &&String| cluster.hosts.iter().any(|it| self.sessions[*it].entry.name == **name);
        let absent = wanted.iter().filter(|name| !is_there(name)).join(", ");
        let (wanted, used) = (wanted.join(", "), used.join(", "));
        // A scheduler may never grant those nodes again, so a case may go elsewhere unless they are what it tests.
        let has_a_scheduler = cluster.batch.is_some();
        if !has_a_scheduler
            || cases[0].scenario.place.every_node
            || !self.options.wanted_nodes.nodes.is_empty()
        {
            let (name, width) = (&cluster.name, work.nodes.len());
            let why = match (absent.is_empty(), has_a_scheduler) {
                (false, true) => format!(
                    "this allocation has no {absent} (check the name, and that the node is in service)"
                ),
                (false, false) => format!("the cluster {name} has no {absent}"),
                _ if hosts.len() < width => format!("it needs {width} nodes"),
                _ => format!("the cluster {name} cannot run it there"),
            };
            let reason = format!("it has to run on {wanted}, but {why}");
            let is_pending = cut_off.is_some() || self.options.resumed;
            return Err(Unplaced { reason, hosts, is_pending });
        }
        if placement.cases.is_empty() {
            placement.cases.extend(cases.iter().copied().cloned());
        }
        for case in &mut placement.cases {
            if let Readiness::Runnable(work) = &mut case.readiness {
                work.notes.push(format!(
                    "it ran on {used}, because it could not run on {wanted} in this allocation"
                ));
            }
        }
        Ok(placement)
    }

    /// `None` if there is no choice, or no group will do.
    async fn choose(
        &self,
        cases: &[&Case],
        work: &Work,
        (cluster, wanted): (&Cluster, &[String]),
        tell: impl Fn(&str),
    ) -> Option<Placement<'_>> {
        let alternatives = work.alternatives.as_ref()?;
        let (width, wanted) = (work.nodes.len(), self.nodes_named(wanted, &alternatives.pool));
        let nodes = match wanted.len() >= width {
            true => &wanted[..],
            false if alternatives.is_pinned || !self.options.spreads => return None,
            false => &alternatives.pool,
        };
        // Cases choose in the order of the plan, so a wide one does not starve.
        let _turn = self.locks.named(format!("nodes of {}", cluster.name)).lock_owned().await;
        let nodes =
            nodes.iter().copied().filter(|it| !self.sessions[*it].is_given_up()).collect_vec();
        let mut groups = nodes.chunks_exact(width).zip(0..).collect_vec();
        while !groups.is_empty() {
            let released = self.claims.released.notified();
            let free = groups
                .iter()
                .filter_map(|&(group, number)| Some((self.load(work, group)?, number, group)));
            let mut refused = HashSet::new();
            for (_, number, group) in free.sorted().collect_vec() {
                let why = match self.moved(cases, work, (cluster, group)).await {
                    Ok(cases) => return Some(Placement { _claim: self.claim(work, group), cases }),
                    Err(why) => why,
                };
                let names = group.iter().map(|host| &self.sessions[*host].entry.name).join(", ");
                let note =
                    format!("cluster {}: some cases could not use {names}: {why}", cluster.name);
                if self.claims.told.borrow_mut().insert(note.clone()) {
                    tell(&note);
                }
                refused.insert(number);
            }
            groups.retain(|(_, number)| !refused.contains(number));
            if !groups.is_empty() {
                released.await;
            }
        }
        None
    }

    /// Those of `pool` that have these names, in the order of the names.
    pub(super) fn nodes_named(&self, names: &[String], pool: &[usize]) -> Vec<usize> {
        if names.is_empty() {
            return Vec::new();
        }
        let by_name: HashMap<_, _> =
            pool.iter().map(|it| (&self.sessions[*it].entry.name, *it)).collect();
        names.iter().filter_map(|name| by_name.get(name)).copied().unique().collect()
    }

    /// How busy a group is, and then how often it has been used. `None` if it has no room for the case.
    fn load(&self, work: &Work, group: &[usize]) -> Option<(u32, u32)> {
        let hosts = self.claims.hosts.borrow();
        self.shares(work, group).try_fold((0, 0), |(busy, used), (host, slots)| {
            let (claimed, claims) = hosts.get(&host).copied().unwrap_or_default();
            (claimed + slots <= self.slots.of(host)).then_some((busy + claimed, used + claims))
        })
    }

    /// The cases as they are on a group of nodes, or why they cannot go there. Nothing for the planned group.
    async fn moved(
        &self,
        cases: &[&Case],
        work: &Work,
        (cluster, group): (&Cluster, &[usize]),
    ) -> Result<Vec<Case>, String> {
        let is_planned = work.nodes.iter().map(|node| &node.host).eq(group);
        let moved = match is_planned {
            true => Vec::new(),
            false => cases.iter().map(|case| case.moved_to(group, &self.world)).try_collect()?,
        };
        // A node that has been lost would be the least busy for ever, and turn every case into an error.
        let connections = group.iter().map(|host| self.sessions[*host].connection());
        try_join_all(connections).await.map_err(|error| error.to_string())?;
        // Only the cluster's first node is required to be able to log in to the others.
        if !is_planned && cluster.uses_ssh() {
            for node in &group[1..] {
                self.check_login([group[0], *node], cluster).await?;
            }
        }
        Ok(moved)
    }

    async fn check_login(&self, pair: [usize; 2], cluster: &Cluster) -> Result<(), String> {
        if !self.claims.logins.borrow().contains_key(&pair) {
            let [launcher, node] = pair.map(|host| &self.sessions[host]);
            let refusal = survey::log_in(launcher, node, cluster).await.err().map(|error| {
                format!("{} cannot log in to {}: {error}", launcher.entry.name, node.entry.name)
            });
            self.claims.logins.borrow_mut().insert(pair, refusal);
        }
        self.claims.logins.borrow()[&pair].clone().map_or(Ok(()), Err)
    }

    fn shares(&self, work: &Work, hosts: &[usize]) -> impl Iterator<Item = (usize, u32)> {
        let nodes = work.nodes.iter().zip(hosts).map(|(node, &host)| Node { host, ..*node });
        nodes.map(|node| (node.host, self.slots.share(work, node)))
    }

    fn claim(&self, work: &Work, hosts: &[usize]) -> Claim<'_> {
        let shares = self.shares(work, hosts).collect_vec();
        for (host, slots) in &shares {
            let mut hosts = self.claims.hosts.borrow_mut();
            let (claimed, claims) = hosts.entry(*host).or_default();
            (*claimed, *claims) = (*claimed + slots, *claims + 1);
        }
        Claim { claims: &self.claims, shares }
    }
}
