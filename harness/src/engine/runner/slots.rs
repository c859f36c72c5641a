//! Decides which cases may run now. Every queue is first come, first served, so a wide job does not starve.

use std::num::NonZeroU32;

use itertools::Itertools;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::hosts::survey::HostSession;
use crate::plan::{Node, Work};

const DISK_SHARES: u32 = 1 << 24;

/// The semaphores that limit each host's ranks and files, and the number of cases at once.
pub struct Slots {
    hosts: Vec<(u32, Semaphore)>,
    cases: Option<Semaphore>,
    /// By host. An attempt has a share for as long as its files are there, which is longer than it has slots.
    disks: Vec<Semaphore>,
}

/// The slots are free again when this is dropped.
pub type Permits<'a> = Vec<SemaphorePermit<'a>>;

impl Slots {
    pub fn new(sessions: &[HostSession], cases_at_once: Option<NonZeroU32>) -> Self {
        let semaphore = |count: u32| Semaphore::new((count as usize).min(Semaphore::MAX_PERMITS));
        let facts = sessions.iter().map(|session| session.facts.as_ref());
        let counts = facts.map(|facts| facts.map_or(1, |facts| facts.slots.clamp(1, 1 << 20)));
        Self {
            hosts: counts.map(|count| (count, semaphore(count))).collect(),
            cases: cases_at_once.map(|count| semaphore(count.get())),
            disks: sessions.iter().map(|_| semaphore(DISK_SHARES)).collect(),
        }
    }

    pub fn of(&self, host: usize) -> u32 {
        self.hosts[host].0
    }

    /// How many of a node's slots the case takes.
    pub fn share(&self, work: &Work, node: Node) -> u32 {
        let all = self.of(node.host);
        if work.is_exclusive() { all } else { node.ranks.min(all) }
    }

    /// Every case takes its hosts in the same order, so two cases cannot deadlock.
    pub async fn for_case(&self, work: &Work) -> Permits<'_> {
        let mut permits = Vec::new();
        for node in work.nodes.iter().sorted_by_key(|node| node.host) {
            permits.extend(self.hosts[node.host].1.acquire_many(self.share(work, *node)).await);
        }
        if let Some(cases) = &self.cases {
            permits.extend(cases.acquire().await);
        }
        permits
    }

    /// With `alone`, this waits until no other attempt has files on the case's hosts, and keeps new ones out.
    pub async fn for_files(&self, work: &Work, alone: bool) -> Permits<'_> {
        let mut permits = Vec::new();
        for host in work.nodes.iter().map(|node| node.host).sorted().dedup() {
            let shares = if alone { DISK_SHARES } else { 1 };
            permits.extend(self.disks[host].acquire_many(shares).await);
        }
        permits
    }

    /// A compiler would disturb a benchmark as much as a rank would.
    pub async fn for_build(&self, host: usize) -> Permits<'_> {
        self.hosts[host].1.acquire().await.into_iter().collect()
    }
}
