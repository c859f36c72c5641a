//! Where a scenario's cases can go: the hosts and clusters that its `where` allows.

use std::sync::Arc;

use itertools::Itertools;

use crate::config::inventory::{Cluster, Inventory};
use crate::config::scenario::{Scenario, Where};
use crate::support::values::unknown;
use crate::support::yaml::{ConfigError, Node};

/// The host or the cluster on which a case runs.
#[derive(Clone)]
pub struct Place<'a> {
    pub name: &'a str,
    /// As many as the case has nodes. The first one launches.
    pub hosts: Vec<usize>,
    pub cluster: Option<&'a Cluster>,
    /// All the hosts that the case may use, with `hosts` among them.
    pub pool: Arc<[usize]>,
    /// The case's `node_group`, if it is one of those that together have every node.
    pub group: Option<usize>,
}

impl Place<'_> {
    /// Leaves out the nodes that did not answer, unless the case needs them.
    pub fn with_usable_nodes(self, is_usable: impl Fn(usize) -> bool) -> Self {
        let pool: Arc<[usize]> = self.pool.iter().copied().filter(|it| is_usable(*it)).collect();
        match pool.get(..self.hosts.len()) {
            Some(first) => Self { hosts: first.to_vec(), pool, ..self },
            None => self,
        }
    }

    /// Groups that together have every node of a cluster. The last may overlap the one before it.
    pub fn in_groups(self) -> Vec<Self> {
        if self.cluster.is_none() {
            return vec![self];
        }
        let (width, all) = (self.hosts.len(), self.pool.len());
        let starts = (0..all).step_by(width).map(|start| start.min(all - width));
        let group = |(start, number)| Self {
            hosts: self.pool[start..][..width].to_vec(),
            group: Some(number),
            ..self.clone()
        };
        starts.zip(1..).map(group).collect()
    }
}

/// A name in `where` that the inventory lacks is a mistake, not a reason to skip.
pub fn check_names(scenario: &Scenario, inventory: &Inventory) -> Result<(), ConfigError> {
    let check = |kind, listed: &[Node], known: Vec<&str>| {
        listed.iter().try_for_each(|node| {
            node.parse(|name| {
                if known.contains(&name) { Ok(()) } else { Err(unknown(kind, name, known.clone())) }
            })
        })
    };
    let hosts = inventory.hosts.iter().map(|host| host.name.as_str());
    let clusters = inventory.clusters.iter().map(|cluster| cluster.name.as_str());
    check("host", &scenario.place.hosts, hosts.collect())?;
    check("cluster", &scenario.place.clusters, clusters.collect())
}

/// The places where the scenarios have cases, of those whose names `allow` accepts.
pub fn places_in_use<'a>(
    scenarios: &[Arc<Scenario>],
    inventory: &'a Inventory,
    allow: impl Fn(&str) -> bool,
) -> Vec<Place<'a>> {
    let all = scenarios.iter().flat_map(|scenario| {
        let sizes = scenario.matrix.nodes.iter();
        sizes.flat_map(|&nodes| places(&scenario.place, inventory, nodes).unwrap_or_default())
    });
    all.filter(|place| allow(place.name)).collect()
}

/// A job on one node goes to each host. It goes to a cluster only if that is named or has a scheduler,
/// since the cluster's hosts run it already.
pub fn places<'a>(
    allowed: &Where,
    inventory: &'a Inventory,
    nodes: u32,
) -> Result<Vec<Place<'a>>, String> {
    let anywhere = allowed.hosts.is_empty() && allowed.clusters.is_empty();
    let lists = |listed: &[Node], name: &str| {
        listed.iter().any(|node| node.text().is_ok_and(|text| text == name))
    };
    let tagged =
        |host: &usize| allowed.tags.iter().all(|tag| inventory.hosts[*host].tags.contains(tag));

    let hosts = inventory.hosts.iter().enumerate().filter(|(index, host)| {
        nodes == 1
            && tagged(index)
            && inventory.stands_alone(*index)
            && (anywhere || lists(&allowed.hosts, &host.name))
    });
    let hosts = hosts.map(|(index, host)| Place {
        name: &host.name,
        hosts: vec![index],
        cluster: None,
        pool: [index].into(),
        group: None,
    });

    let clusters = inventory.clusters.iter().filter_map(|cluster| {
        let login = cluster.batch.as_ref().map(|batch| &inventory.hosts[batch.login].name);
        let named = lists(&allowed.clusters, &cluster.name)
            || login.is_some_and(|login| lists(&allowed.hosts, login));
        let usable = |host: &usize| {
            tagged(host)
                && (anywhere || named || lists(&allowed.hosts, &inventory.hosts[*host].name))
        };
        if !named && nodes == 1 && cluster.batch.is_none() {
            return None;
        }
        let pool: Arc<[usize]> = cluster.hosts.iter().copied().filter(usable).collect();
        let hosts = pool.get(..nodes as usize)?.to_vec();
        Some(Place { name: &cluster.name, hosts, cluster: Some(cluster), pool, group: None })
    });

    let places = hosts.chain(clusters).collect_vec();
    if !places.is_empty() {
        return Ok(places);
    }
    let kind = if nodes == 1 { "host".to_owned() } else { format!("cluster of {nodes} nodes") };
    let among = if anywhere { "the inventory" } else { "`where`" };
    let tags = allowed.tags.iter().map(|tag| format!("`{tag}`")).join(" and ");
    let tagged = if tags.is_empty() { "" } else { " tagged " };
    Err(format!("{among} has no {kind}{tagged}{tags} (add one)"))
}
