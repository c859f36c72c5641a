//! Reads an inventory's clusters.

use std::sync::Arc;

use camino::Utf8Path;
use itertools::Itertools;

use super::{Batch, Cluster, Host, NodeSource, current_job, hostfile, keys, ranges};
use crate::schedulers::{KINDS, Queue, QueueKey};
use crate::support::values::{self, unknown};
use crate::support::yaml::{Fields, Node, Result};

const MIXED_LOGINS: &str = "its hostfile gives the nodes different users or ports, and the launcher has one ssh \
    command for all of them; put those in an ssh config on the first node, and name it in `node_ssh`";

/// A hostfile adds those of its hosts that `hosts` lacks.
pub(super) fn read(
    name: &Node,
    entry: &Node,
    hosts: &mut Vec<Host>,
    folder: &Utf8Path,
) -> Result<Cluster> {
    let fields = entry.fields(keys::cluster())?;
    if let Some(allocation) = fields.get("allocation") {
        refuse_a_hosts_name(name, hosts)?;
        return of_current_job(name.parse(values::name)?, allocation, &fields, hosts);
    }
    let mut logins = Vec::new();
    let (listed, members) = match fields.get("hostfile") {
        Some(file) => {
            let others = queue_keys().map(|it| it.key.name).chain(["hosts"]).collect_vec();
            fields.refuse(&others, "cannot go with `hostfile`")?;
            (file, file.parse(|path| from_hostfile(&folder.join(path), hosts, &mut logins))?)
        }
        None => {
            let listed = fields.required("hosts")?;
            (listed, listed.each(|node| node.parse(|text| named(text, hosts)))?.concat())
        }
    };
    refuse_a_hosts_name(name, hosts)?;
    if members.is_empty() || !members.iter().all_unique() {
        return Err(listed.error("a cluster needs at least one host, and each only once"));
    }
    let batch = queue(&fields)?.map(|queue| {
        if members.len() > 1 {
            return Err(
                listed.error(format!("a {} cluster lists only its login host", queue.title()))
            );
        }
        hosts[members[0]].is_scheduled = true;
        Ok(Batch {
            login: members[0],
            source: NodeSource::Queue(queue),
            wanted: Vec::new(),
            needed: 1,
        })
    });
    let batch = batch.transpose()?;
    // The launcher is given a list of names, so what the hostfile says of logins must reach its ssh in another way.
    let (node_ssh, warning) =
        match (fields.optional("node_ssh", node_ssh)?, logins.iter().skip(1).all_equal_value()) {
            (Some(given), _) => (given, None),
            (None, Ok(options)) if !options.is_empty() => {
                ([&["ssh".to_owned()], &options[..]].concat(), None)
            }
            _ if logins.iter().skip(1).all(Vec::is_empty) => (Vec::new(), None),
            _ => (Vec::new(), Some(MIXED_LOGINS.to_owned())),
        };
    Ok(Cluster {
        name: name.parse(values::name)?,
        hosts: if batch.is_some() { Vec::new() } else { members },
        node_ssh,
        warning,
        batch,
    })
}

fn refuse_a_hosts_name(name: &Node, hosts: &[Host]) -> Result<()> {
    name.parse(|name| match hosts.iter().any(|host| host.name == name) {
        true => Err("a host has this name too".into()),
        false => Ok(()),
    })
}

fn queue_keys() -> impl Iterator<Item = &'static QueueKey> {
    KINDS.iter().filter_map(|kind| kind.queue.as_ref())
}

/// The settings under a scheduler's key.
fn queue(fields: &Fields) -> Result<Option<Arc<dyn Queue>>> {
    let mut queue = None;
    for (kind, settings) in queue_keys().filter_map(|it| Some((it, fields.get(it.key.name)?))) {
        let why = format!("cannot go with `{}`, which starts the ranks without SSH", kind.key.name);
        fields.refuse(&["node_ssh"], &why)?;
        if queue.replace((kind.read)(settings)?).is_some() {
            return Err(settings.error("a cluster has only one scheduler"));
        }
    }
    Ok(queue)
}

/// The nodes take their settings from a local host that `hosts` names, or else have the defaults.
fn of_current_job(
    name: String,
    allocation: &Node,
    fields: &Fields,
    hosts: &mut Vec<Host>,
) -> Result<Cluster> {
    allocation.parse(|text| match text.eq_ignore_ascii_case("current") {
        true => Ok(()),
        false => Err(unknown("allocation", text, ["current"])),
    })?;
    fields.refuse(&["hostfile"], "cannot go with `allocation`, since the job has its own nodes")?;
    let local = |listed: &Node| {
        match listed.each(|it| it.parse(|text| named(text, hosts)))?.concat()[..] {
        [host] if hosts[host].ssh.is_none() => Ok(host),
        _ => Err(listed.error("with `allocation`, list one host that has `local: true`; the job's nodes take its settings")),
    }
    };
    let login = fields.optional("hosts", local)?.unwrap_or_else(|| {
        hosts.push(Host { name: format!("the script of {name}"), ..Host::default() });
        hosts.len() - 1
    });
    hosts[login].is_scheduled = true;
    // A scheduler removes its job's `TMPDIR`, with the builds and records that a resumed run needs.
    hosts[login].workdir.get_or_insert("/tmp".into());
    let node_ssh = fields.optional("node_ssh", node_ssh)?.unwrap_or_default();
    let source = NodeSource::Current(current_job::read(queue(fields)?, &node_ssh));
    Ok(Cluster {
        name,
        hosts: Vec::new(),
        node_ssh,
        warning: None,
        batch: Some(Batch { login, source, wanted: Vec::new(), needed: 1 }),
    })
}

fn named(text: &str, hosts: &[Host]) -> Result<Vec<usize>, String> {
    let names = || hosts.iter().map(|host| host.name.as_str());
    let position = |name: String| {
        names().position(|host| host == name).ok_or_else(|| unknown("host", &name, names()))
    };
    // A host's own name may have a space in it.
    if let Some(index) = names().position(|host| host == text) {
        return Ok(vec![index]);
    }
    let list = regex::regex!(r"\[[^\]]*\]|\s").replace_all(text, |found: &regex::Captures| {
        match &found[0] {
            brackets if brackets.starts_with('[') => brackets.to_owned(),
            _ => ",".to_owned(),
        }
    });
    ranges::expand(&list)?.into_iter().map(position).collect()
}

/// The inventory's settings for a host override the hostfile's. `logins` gets ssh's options for each host.
fn from_hostfile(
    path: &Utf8Path,
    hosts: &mut Vec<Host>,
    logins: &mut Vec<Vec<String>>,
) -> Result<Vec<usize>, String> {
    let text = hostfile::read(path)?;
    let listed = hostfile::hosts(&text).map_err(|why| format!("{path}:{why}"))?;
    let join = |listed: hostfile::Listed| {
        let index = hosts.iter().position(|host| host.name == listed.name).unwrap_or_else(|| {
            hosts.push(listed.new_host());
            hosts.len() - 1
        });
        listed.complete(&mut hosts[index]);
        let options = [("-l", listed.user), ("-p", listed.port.map(|port| port.to_string()))];
        logins.push(
            options
                .into_iter()
                .filter_map(|(option, value)| Some([option.to_owned(), value?]))
                .flatten()
                .collect(),
        );
        index
    };
    Ok(listed.into_iter().map(join).collect())
}

/// Launchers cut this command at spaces and colons, and have no way to quote.
fn node_ssh(node: &Node) -> Result<Vec<String>> {
    let words = node.each(|word| {
        let text = word.text()?;
        if text.contains(':') || (node.is_list() && text.contains(char::is_whitespace)) {
            let why = "a launcher cannot pass a space or a colon to ssh; put this in an ssh_config";
            return Err(word.error(why));
        }
        Ok(text.split_whitespace().map(str::to_owned).collect_vec())
    })?;
    Ok(words.concat())
}
