//! An MPI launcher's hostfile: Open MPI's `n1 slots=4`, Hydra's `n1:4`, or a line for each slot.

use std::fs;

use camino::Utf8Path;
use indexmap::IndexMap;
use indexmap::map::Entry;
use regex::regex;

use super::addresses::{address, destination, is_ipv6};
use super::ranges;
use super::{Host, Ssh};
use crate::model::MOST_HOSTS;
use crate::support::values;

pub const ANSIBLE: &str = "this looks like an Ansible inventory, which the harness does not read; write its hosts in \
    YAML, as `hosts: {\"n[01-03]\": {ssh: \"ssh://me@n[01-03]:2222\"}}`, and a group as `clusters: {rack: {hosts: \"n[01-03]\"}}`";

/// One host of a hostfile.
#[derive(Debug, Default)]
pub struct Listed {
    pub name: String,
    pub user: Option<String>,
    pub port: Option<u16>,
    slots: Option<u32>,
    /// Hydra's count, which people also write for a port.
    after_colon: Option<u32>,
}

/// The line that shows a text to be one of Ansible's INI files: a group's heading, or one of its variables.
pub fn ansible_line(text: &str) -> Option<usize> {
    let is_ansibles = regex!(
        r"^\u{feff}?\s*(?:\[[A-Za-z_][\w.-]*(?::vars|:children)?\]\s*(?:[#;].*)?$|[^#:]*\bansible_\w+=)"
    );
    text.lines().position(|line| is_ansibles.is_match(line)).map(|index| index + 1)
}

pub(super) fn read(path: &Utf8Path) -> Result<String, String> {
    let unreadable = |error| format!("cannot open {path}: {error}");
    let file = fs::metadata(path).map_err(unreadable)?;
    if !file.is_file() || file.len() > 16 << 20 {
        return Err(format!("{path} is not a file of at most 16 MiB"));
    }
    fs::read_to_string(path).map_err(unreadable)
}

/// Each host once. An error starts with its line.
pub fn hosts(text: &str) -> Result<Vec<Listed>, String> {
    if let Some(number) = ansible_line(text) {
        return Err(format!("{number}: {ANSIBLE}"));
    }
    let line_breaks = |comment: &regex::Captures| comment[0].matches('\n').collect::<String>();
    let text = regex!(r"(?:#|//).*|/\*(?s:.*?)\*/")
        .replace_all(text.trim_start_matches('\u{feff}'), line_breaks);
    let mut hosts = IndexMap::<String, Listed>::new();
    for (line, number) in text.lines().zip(1..) {
        let at_line = |why| format!("{number}: {why}");
        let Some(host) = host(line).map_err(at_line)? else { continue };
        match hosts.entry(host.name.clone()) {
            Entry::Occupied(known) => known.into_mut().add(host).map_err(at_line)?,
            Entry::Vacant(place) => _ = place.insert(host),
        }
        if hosts.len() > MOST_HOSTS {
            return Err(at_line(format!("this is past the limit of {MOST_HOSTS} hosts")));
        }
    }
    Ok(hosts.into_values().collect())
}

/// Other options, such as `binding`, are about placing ranks, which the scenario does.
fn host(line: &str) -> Result<Option<Listed>, String> {
    let line =
        regex!(r"\s*([=:])\s*").replace_all(line, |found: &regex::Captures| match &found[1] {
            // An IPv6 address may end in a colon.
            ":" if line.contains("::") => found[0].to_owned(),
            sign => sign.to_owned(),
        });
    let mut words = line.split_whitespace();
    let Some(first) = words.next() else { return Ok(None) };
    let (user, place) =
        first.rsplit_once('@').map_or((None, first), |(user, place)| (Some(user), place));
    let (name, count) = name_and_count(place)?;
    let after_colon = count.map(values::count).transpose()?;
    let mut host =
        Listed { name, user: user.map(str::to_owned), port: None, slots: after_colon, after_colon };
    let mut most = None;
    for word in words {
        let Some((option, value)) = word.split_once('=') else {
            return Err(format!("expected an option such as slots=4, not `{word}`"));
        };
        match option.to_ascii_lowercase().replace('-', "_").as_str() {
            "slots" | "cpu" | "count" => host.slots = Some(values::count(value)?),
            "max_slots" | "slots_max" | "max_cpu" | "cpu_max" | "max_count" | "count_max" => {
                most = Some(values::count(value)?)
            }
            "user" | "username" | "user_name" => host.user = Some(value.to_owned()),
            "port" => {
                let port = value.parse().ok().filter(|port| *port != 0);
                host.port =
                    Some(port.ok_or_else(|| format!("`{value}` is not a port from 1 to 65535"))?);
            }
            _ => {}
        }
    }
    if let Some(user) = &host.user {
        destination(user)?;
    }
    host.slots = host.slots.or(most);
    Ok(Some(host))
}

fn name_and_count(text: &str) -> Result<(String, Option<&str>), String> {
    if is_ipv6(text) {
        return Ok((text.to_owned(), None));
    }
    if let Some(found) =
        regex!(r"^\[(.+)\](?::(.*))?$").captures(text).filter(|found| is_ipv6(&found[1]))
    {
        return Ok((found[1].to_owned(), found.get(2).map(|count| count.as_str())));
    }
    if text.contains('[') {
        ranges::expand(text)?;
        return Err(format!(
            "a hostfile has one host on each line; write `{text}` under `hosts` in the inventory"
        ));
    }
    let (name, count) =
        text.split_once(':').map_or((text, None), |(name, count)| (name, Some(count)));
    Ok((address(name)?, count))
}

impl Listed {
    /// Takes in another line for the same host.
    fn add(&mut self, again: Self) -> Result<(), String> {
        fn differ<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
            one.zip(other).is_some_and(|(one, other)| one != other)
        }
        if differ(self.port, again.port) || differ(self.user.as_ref(), again.user.as_ref()) {
            let name = again.name;
            return Err(format!(
                "an earlier line gives `{name}` another user or port; give each login a name under `hosts`"
            ));
        }
        self.slots = Some(self.slots.unwrap_or(1).saturating_add(again.slots.unwrap_or(1)));
        self.after_colon = self.after_colon.max(again.after_colon);
        (self.user, self.port) = (self.user.take().or(again.user), self.port.or(again.port));
        Ok(())
    }

    /// The host as it would be if the inventory said nothing of it.
    pub fn new_host(&self) -> Host {
        let is_here = self.name == "localhost" && self.user.is_none() && self.port.is_none();
        let ssh =
            (!is_here).then(|| Ssh { destination: self.name.clone(), port: None, config: None });
        Host { name: self.name.clone(), ssh, ..Host::default() }
    }

    /// Fills in what the inventory has left at its default.
    pub fn complete(&self, host: &mut Host) {
        if host.slots.is_none() {
            (host.slots, host.count_after_colon) = (self.slots, self.after_colon);
        }
        // Launchers take what follows a colon in their list of hosts for a count.
        if host.address.is_none() && !is_ipv6(&self.name) {
            host.address = Some(self.name.clone());
        }
        if let Some(ssh) = host.ssh.as_mut().filter(|ssh| ssh.destination == self.name) {
            ssh.destination =
                self.user.iter().map(|user| format!("{user}@")).collect::<String>() + &self.name;
            ssh.port = self.port.or(ssh.port);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each host as `destination port address slots`.
    fn outline(text: &str) -> Vec<String> {
        let outline = |listed: &Listed| {
            let mut host = listed.new_host();
            listed.complete(&mut host);
            let Ssh { destination, port, .. } = host.ssh.unwrap();
            let (address, slots) = (host.address.unwrap_or("-".into()), host.slots.unwrap_or(0));
            format!("{destination} {} {address} {slots}", port.unwrap_or(0))
        };
        hosts(text).unwrap().iter().map(outline).collect()
    }

    #[test]
    fn every_launchers_form_gives_its_slots() {
        let text = "\u{feff}# rack\r\na slots=4 max_slots=8\r\nme@b:2 binding=user:0,1 # old\n\
                    \nc\nd\nd\ne slots = 3\nf cpu-max=5 username=you\ng : 6\n";
        let expected =
            ["a 0 a 4", "me@b 0 b 2", "c 0 c 0", "d 0 d 2", "e 0 e 3", "you@f 0 f 5", "g 0 g 6"];
        assert_eq!(outline(text), expected);
    }

    #[test]
    fn logins_comments_and_ipv6_are_read_as_open_mpi_does() {
        let text = "// rack\na port=2222 user_name=me // x\n/* b\nc */ d\nd user-name=you Port=23\n\
                    me@fd00::1 slots=2\n[fd00::2]:4\nfd00:: slots=3\nlocalhost port=2200\n";
        let expected = [
            "me@a 2222 a 0",
            "you@d 23 d 2",
            "me@fd00::1 0 - 2",
            "fd00::2 0 - 4",
            "fd00:: 0 - 3",
            "localhost 2200 localhost 0",
        ];
        assert_eq!(outline(text), expected);
    }

    #[test]
    fn a_mistake_has_its_line() {
        for (line, expected) in [
            ("b:many", "many"),
            ("b slots=0", "from 1"),
            ("b c", "expected an option"),
            ("-oProxyCommand=x", "not a host name"),
            ("$(id)@b", "for an option"),
            ("b user_name=-oX", "for an option"),
            ("b port=65536", "not a port"),
            ("a port=23", "another user or port"),
            ("n[01:03]", "n[01-03]"),
            ("n[01-03]", "one host on each line"),
            ("[compute]", "Ansible"),
            ("b ansible_port=2222", "Ansible"),
        ] {
            let message = hosts(&format!("a port=22 /* x\n*/\n{line}")).unwrap_err();
            assert!(message.starts_with("3: ") && message.contains(expected), "{message}");
        }
    }
}
