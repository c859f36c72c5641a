//! Reads an inventory file.

use camino::Utf8Path;
use itertools::Itertools;

use super::{Cluster, Host, Install, Inventory, Slurm, Ssh, build};
use crate::spelling;
use crate::yaml::{self, Fields, Mistake, Node, unknown};

/// Paths on the controller are relative to `folder`.
pub fn load(path: &Utf8Path, folder: &Utf8Path) -> Result<Inventory, Mistake> {
    inventory(&yaml::load(path)?, folder)
}

fn inventory(root: &Node, folder: &Utf8Path) -> Result<Inventory, Mistake> {
    if let Some(key) = root.key("matrix") {
        return Err(key.mistake("this is a scenario, not an inventory"));
    }
    let fields = root.fields(&["hosts", "clusters"])?;
    let listed = fields.required("hosts")?;
    let hosts = fields.map("hosts", |name, entry| host(name, entry, listed, folder))?;
    if hosts.is_empty() {
        return Err(listed.mistake("an inventory needs at least one host"));
    }
    let clusters = fields.map("clusters", |name, entry| cluster(name, entry, &hosts))?;
    Ok(Inventory { hosts, clusters })
}

fn host(name: &Node, entry: &Node, hosts: &Node, folder: &Utf8Path) -> Result<Host, Mistake> {
    let fields = entry.fields(&[
        "local",
        "ssh",
        "ssh_config",
        "address",
        "slots",
        "workdir",
        "setup",
        "tags",
        "mpi",
    ])?;
    let installs = fields.optional("mpi", |listed| {
        let installs = fields.map("mpi", |name, entry| install(name, entry, hosts, folder))?;
        if installs.is_empty() {
            return Err(
                listed.mistake("list an install, or leave `mpi` out to have them discovered")
            );
        }
        Ok(installs)
    })?;
    Ok(Host {
        name: name.parse(spelling::name)?,
        ssh: ssh(name, &fields, folder)?,
        address: fields.optional("address", |node| node.parse(address))?,
        slots: fields.optional("slots", |node| node.parse(spelling::count))?,
        workdir: fields.optional("workdir", |node| node.parse(host_path))?,
        setup: fields.optional("setup", Node::string)?,
        tags: fields.list("tags", |node| node.parse(spelling::name))?,
        installs,
    })
}

fn ssh(name: &Node, fields: &Fields, folder: &Utf8Path) -> Result<Option<Ssh>, Mistake> {
    if fields.optional("local", Node::flag)? == Some(true) {
        return fields
            .refuse(&["ssh", "ssh_config"], "cannot go with `local: true`")
            .map(|()| None);
    }
    let config = fields.optional("ssh_config", |node| {
        node.parse(|text| {
            let home = std::env::var("HOME").unwrap_or_default();
            let path = text
                .strip_prefix("~/")
                .map_or(folder.join(text), |rest| Utf8Path::new(&home).join(rest));
            path.canonicalize_utf8().map_err(|error| format!("cannot open {path}: {error}"))
        })
    })?;
    Ok(Some(Ssh { destination: fields.get("ssh").unwrap_or(name).parse(destination)?, config }))
}

fn install(name: &Node, entry: &Node, hosts: &Node, folder: &Utf8Path) -> Result<Install, Mistake> {
    let fields = entry.fields(&[
        "prefix",
        "setup",
        "mpiexec",
        "mpicc",
        "benchmarks",
        "emulator",
        "sysroot",
        "env",
        "build_with",
        "build",
    ])?;
    let build = fields.optional("build", |node| {
        fields.refuse(&["prefix"], "cannot go with `build`, which installs into the `workdir`")?;
        build::read(node, folder)
    })?;
    let emulator = fields.list("emulator", Node::string)?;
    let loader_prefix = emulator.iter().skip_while(|word| *word != "-L").nth(1).cloned();
    Ok(Install {
        name: name.parse(spelling::name)?,
        build,
        prefix: fields.optional("prefix", |node| node.parse(host_path))?,
        setup: fields.optional("setup", Node::string)?,
        mpiexec: fields.optional("mpiexec", |node| node.parse(tool))?,
        mpicc: fields.optional("mpicc", |node| node.parse(tool))?,
        benchmarks: fields.list("benchmarks", |node| node.parse(host_path))?,
        sysroot: fields.optional("sysroot", |node| node.parse(host_path))?.or(loader_prefix),
        emulator,
        env: fields
            .map("env", |name, value| Ok((name.parse(spelling::identifier)?, value.string()?)))?,
        build_with: fields.optional("build_with", |node| builder(node, hosts))?,
    })
}

fn builder(entry: &Node, hosts: &Node) -> Result<(String, String), Mistake> {
    let fields = entry.fields(&["host", "mpi"])?;
    let names = hosts.entries()?.iter().filter_map(|(name, _)| name.text().ok());
    let host = fields.required("host")?.parse(|name| match hosts.key(name) {
        Some(_) => Ok(name.to_owned()),
        None => Err(unknown("host", name, names)),
    })?;
    Ok((host, fields.required("mpi")?.parse(spelling::name)?))
}

fn cluster(name: &Node, entry: &Node, hosts: &[Host]) -> Result<Cluster, Mistake> {
    let fields = entry.fields(&["hosts", "node_ssh", "slurm"])?;
    let names = || hosts.iter().map(|host| host.name.as_str());
    if names().contains(&name.text()?) {
        return Err(name.mistake("a host has this name too"));
    }
    let listed = fields.required("hosts")?;
    let members = listed.each(|node| {
        node.parse(|name| {
            names().position(|host| host == name).ok_or_else(|| unknown("host", name, names()))
        })
    })?;
    if members.is_empty() || !members.iter().all_unique() {
        return Err(listed.mistake("a cluster needs at least one host, and each only once"));
    }
    let slurm = fields.optional("slurm", |node| {
        if members.len() > 1 {
            return Err(listed.mistake("a Slurm cluster lists only its login host"));
        }
        fields
            .refuse(&["node_ssh"], "cannot go with `slurm`, which starts the ranks without SSH")?;
        let fields = node.fields(&["partition", "args", "mpi"])?;
        Ok(Slurm {
            login: members[0],
            partition: fields.optional("partition", |node| node.parse(spelling::name))?,
            args: fields.list("args", Node::string)?,
            mpi: fields.optional("mpi", |node| node.parse(spelling::identifier))?,
        })
    })?;
    Ok(Cluster {
        name: name.parse(spelling::name)?,
        hosts: if slurm.is_some() { Vec::new() } else { members },
        node_ssh: fields.optional("node_ssh", node_ssh)?.unwrap_or_default(),
        slurm,
    })
}

/// Launchers cut this command at spaces and colons, and have no way to quote.
fn node_ssh(node: &Node) -> Result<Vec<String>, Mistake> {
    let words = node.each(|word| {
        word.parse(|text| {
            match text.contains(':') || (node.is_list() && text.contains(char::is_whitespace)) {
                true => Err(
                    "a launcher cannot pass a space or a colon to ssh; put this in an ssh_config"
                        .into(),
                ),
                false => Ok(text.split_whitespace().map(str::to_owned).collect_vec()),
            }
        })
    })?;
    Ok(words.concat())
}

/// ssh pastes the user and the host into a `ProxyCommand`, where a shell reads them.
fn destination(text: &str) -> Result<String, String> {
    let plain = text.chars().all(|c| c.is_alphanumeric() || "@._-:/[]%+".contains(c));
    let like_an_option = text.split(['@', '/']).any(|part| part.starts_with('-'));
    if text.is_empty() || !plain || like_an_option {
        return Err(format!(
            "ssh could take `{text}` for an option or a command; write [user@]host or \
             ssh://[user@]host[:port], and put options in an ssh_config"
        ));
    }
    Ok(text.to_owned())
}

fn address(text: &str) -> Result<String, String> {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !plain || !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(format!("`{text}` is not a host name or an IPv4 address"));
    }
    Ok(text.to_owned())
}

/// A relative path on a host would depend on where its login shell starts.
pub(super) fn host_path(text: &str) -> Result<String, String> {
    if !text.starts_with('/') && !text.starts_with("~/") {
        return Err(format!("`{text}` is a path on the host, so it must start with `/` or `~/`"));
    }
    if text.chars().any(char::is_control) {
        return Err("a path cannot hold a control character or a line break".into());
    }
    Ok(text.to_owned())
}

fn tool(text: &str) -> Result<String, String> {
    if text.contains('/') { host_path(text) } else { spelling::name(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Inventory, String> {
        let root = yaml::parse("hosts.yaml".into(), text).unwrap();
        inventory(&root, "".into()).map_err(|mistake| mistake.to_string())
    }

    #[test]
    fn a_host_is_reached_by_its_name_unless_it_is_local() {
        let inventory =
            read("hosts:\n  here: {local: true}\n  n1:\n  n2: {ssh: me@box}\n").unwrap();
        let destinations =
            inventory.hosts.iter().map(|host| Some(host.ssh.as_ref()?.destination.as_str()));
        assert_eq!(destinations.collect_vec(), [None, Some("n1"), Some("me@box")]);
    }

    #[test]
    fn the_sysroot_defaults_to_the_emulators() {
        let inventory =
            read("hosts: {a: {mpi: {m: {emulator: [qemu-s390x, -L, /opt/s390x]}}}}").unwrap();
        assert_eq!(
            inventory.hosts[0].installs.as_ref().unwrap()[0].sysroot.as_deref(),
            Some("/opt/s390x")
        );
    }

    #[test]
    fn mistakes() {
        for (text, expected) in [
            ("hosts: {-oProxyCommand=x: }", "dash"),
            ("hosts: {a: {ssh: -oProxyCommand=x}}", "for an option"),
            ("hosts: {a: {ssh: me@-x}}", "for an option"),
            ("hosts: {a: {ssh: 'a$(id)'}}", "for an option"),
            ("hosts: {a: {local: true, ssh: b}}", "cannot go with"),
            ("hosts: {a: {slot: 2}}", "did you mean `slots`?"),
            ("hosts: {a: {slots: 0}}", "from 1"),
            ("hosts: {a: {workdir: scratch}}", "must start with"),
            ("hosts: {a: {ssh_config: missing}}", "cannot open"),
            ("hosts: {a: {mpi: {m: {env: {A-B: 1}}}}}", "letters, digits"),
            ("hosts: {node1: }\nclusters: {c: {hosts: [node2]}}", "did you mean `node1`?"),
            ("hosts: {a: }\nclusters: {c: {hosts: [a, a]}}", "only once"),
            ("hosts: {a: {mpi: {m: {build: {}}}}}", "needs `tarball` or `git`"),
            ("hosts: {a: {mpi: {m: {build: {tarball: gone.tar}}}}}", "cannot open"),
            ("hosts: {a: {mpi: {m: {build: {tarball: 'https://x/m.tar'}}}}}", "downloads no"),
            ("hosts: {a: {mpi: {m: {build: {tarball: /t, git: /g}}}}}", "cannot go with"),
            ("hosts: {a: {mpi: {m: {prefix: /p, build: {git: /g}}}}}", "cannot go with"),
            ("hosts: {a: {mpi: {m: {build: {git: '--upload-pack=a:b'}}}}}", "not a repository"),
            ("hosts: {a: {mpi: {m: {build: {git: /g, revision: a..b}}}}}", "not a branch"),
            ("hosts: {a: {mpi: {m: {build: {git: /g, configure: [--prefix=/p]}}}}}", "chooses"),
            ("hosts: {a: {mpi: {m: {build: {git: /g, configure: --a --b}}}}}", "give a list"),
            ("hosts: {}", "at least one host"),
            ("matrix: {program: latency}", "this is a scenario"),
        ] {
            let message = read(text).unwrap_err();
            assert!(message.contains(expected) && message.contains("hosts.yaml:"), "{message}");
        }
    }
}
