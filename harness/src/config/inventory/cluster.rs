//! Reads an inventory's clusters.

use std::fs;

use camino::Utf8Path;
use itertools::Itertools;

use super::{Batch, Cluster, Host, hostfile, keys, ranges};
use crate::schedulers::KINDS;
use crate::support::values::{self, unknown};
use crate::support::yaml::{Node, Result};

const LARGEST_HOSTFILE: u64 = 16 << 20;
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
    let mut logins = Vec::new();
    let (listed, members) = match fields.get("hostfile") {
        Some(file) => {
            let others = KINDS.iter().map(|kind| kind.key.name).chain(["hosts"]).collect_vec();
            fields.refuse(&others, "cannot go with `hostfile`")?;
            (file, file.parse(|path| from_hostfile(&folder.join(path), hosts, &mut logins))?)
        }
        None => {
            let listed = fields.required("hosts")?;
            (listed, listed.each(|node| node.parse(|text| named(text, hosts)))?.concat())
        }
    };
    if hosts.iter().any(|host| name.text().is_ok_and(|name| name == host.name)) {
        return Err(name.error("a host has this name too"));
    }
    if members.is_empty() || !members.iter().all_unique() {
        return Err(listed.error("a cluster needs at least one host, and each only once"));
    }
    let mut batch = None;
    for (kind, settings) in KINDS.iter().filter_map(|it| Some((it, fields.get(it.key.name)?))) {
        let (key, scheduler) = (kind.key.name, (kind.read)(settings)?);
        if members.len() > 1 {
            let title = scheduler.title();
            return Err(listed.error(format!("a {title} cluster lists only its login host")));
        }
        let why = format!("cannot go with `{key}`, which starts the ranks without SSH");
        fields.refuse(&["node_ssh"], &why)?;
        if batch.replace(Batch { login: members[0], scheduler }).is_some() {
            return Err(settings.error("a cluster has only one scheduler"));
        }
    }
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
    let unreadable = |error| format!("cannot open {path}: {error}");
    let file = fs::metadata(path).map_err(unreadable)?;
    if !file.is_file() || file.len() > LARGEST_HOSTFILE {
        return Err(format!("{path} is not a file of at most 16 MiB"));
    }
    let text = fs::read_to_string(path).map_err(unreadable)?;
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
