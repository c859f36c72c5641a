//! Reads an inventory file.

use camino::Utf8Path;
use indexmap::IndexSet;
use itertools::{Either, Itertools};

use super::addresses::{address, destination, host_path};
use super::ranges::{self, Pattern};
use super::{
    Host, Inventory, Ssh, benchmarks, build, check_size, cluster, hostfile, keys, packages,
};
use crate::model::{Install, MOST_HOSTS};
use crate::support::values::{self, unknown};
use crate::support::yaml::{self, Fields, Node, Result};

/// Paths on the controller are relative to `folder`.
pub fn load(path: &Utf8Path, folder: &Utf8Path) -> Result<Inventory> {
    yaml::load(path).and_then(|root| inventory(&root, folder)).map_err(|mistake| {
        let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20);
        let text =
            is_small.then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default();
        let is_ansibles =
            hostfile::ansible_line(&text).is_some() || regex::regex!(r"(?m)^all:").is_match(&text);
        let is_ours = regex::regex!(r"(?m)^(?:hosts|clusters):").is_match(&text);
        if is_ansibles && !is_ours {
            yaml::ConfigError::in_file(path, hostfile::ANSIBLE)
        } else {
            mistake
        }
    })
}

fn inventory(root: &Node, folder: &Utf8Path) -> Result<Inventory> {
    if let Some(key) = root.key("matrix") {
        return Err(key.error("this is a scenario, not an inventory"));
    }
    if root.text().is_ok() {
        return Err(root.error(
            "this is not an inventory; name a hostfile in one, as `clusters: {rack: {hostfile: FILE}}`",
        ));
    }
    let fields = root.fields(keys::INVENTORY)?;
    let names = host_names(&fields)?;
    let mut bytes = 0;
    let hosts = fields.map("hosts", |key, entry| {
        let of = key.parse(|text| Ok(Pattern::new(text)?.count()))?;
        let member = |index| host(&Member { key, index, of }, entry, &names, folder);
        bytes = member(0)?.bytes().saturating_mul(of).saturating_add(bytes);
        check_size(bytes).map_err(|why| key.error(why))?;
        (0..of).map(member).collect()
    });
    let mut hosts = hosts.map(|lists: Vec<Vec<Host>>| lists.concat())?;
    let clusters =
        fields.map("clusters", |name, entry| cluster::read(name, entry, &mut hosts, folder))?;
    if hosts.is_empty() {
        return Err(fields.required("hosts")?.error("an inventory needs at least one host"));
    }
    let for_all = fields.list("benchmarks", |node| benchmarks::entry(node, folder))?;
    check_size(bytes.saturating_add(format!("{for_all:?}").len().saturating_mul(hosts.len())))
        .map_err(|why| root.error(why))?;
    hosts.iter_mut().for_each(|host| host.benchmarks.extend_from_slice(&for_all));
    Ok(Inventory { hosts, clusters, ..Inventory::default() })
}

/// The name of every host under `hosts`.
fn host_names(fields: &Fields) -> Result<Vec<String>> {
    let mut names = IndexSet::new();
    fields.map("hosts", |key, _| {
        key.parse(|text| {
            match ranges::expand(text)?.into_iter().find(|name| !names.insert(name.clone())) {
                Some(name) => Err(format!("`{name}` is listed twice")),
                None if names.len() > MOST_HOSTS => {
                    Err(format!("this is past the limit of {MOST_HOSTS} hosts"))
                }
                None => Ok(()),
            }
        })
    })?;
    Ok(names.into_iter().collect())
}

/// One of the hosts that a key of `hosts` stands for.
struct Member<'a> {
    key: &'a Node,
    index: usize,
    of: usize,
}

impl Member<'_> {
    /// Reads this host's share of a value that has a range of the same length.
    fn own(&self, node: &Node, read: fn(&str) -> Result<String, String>) -> Result<String> {
        node.parse(|text| match Pattern::new(text)? {
            all if all.count() == self.of => read(&all.name(self.index)),
            all => Err(format!(
                "this stands for {}, and the name for {}; give both the same range",
                all.count(),
                self.of
            )),
        })
    }
}

fn host(member: &Member, entry: &Node, hosts: &[String], folder: &Utf8Path) -> Result<Host> {
    let fields = entry.fields(keys::HOST)?;
    let installs = fields.optional("mpi", |listed| {
        let installs = fields.map("mpi", |name, entry| install(name, entry, hosts, folder))?;
        if installs.is_empty() {
            return Err(listed.error("list an install, or leave `mpi` out to have them discovered"));
        }
        Ok(installs)
    })?;
    Ok(Host {
        name: member.own(member.key, values::name)?,
        ssh: ssh(member, &fields, folder)?,
        address: fields.optional("address", |node| member.own(node, address))?,
        slots: fields.parsed("slots", values::count)?,
        count_after_colon: None,
        workdir: fields.parsed("workdir", host_path)?,
        setup: fields.optional("setup", Node::string)?,
        survey_timeout: fields.parsed("survey_timeout", values::duration)?,
        tags: fields.list("tags", |node| node.parse(values::name))?,
        benchmarks: fields.list("benchmarks", |node| benchmarks::entry(node, folder))?,
        installs,
        is_scheduled: false,
    })
}

fn ssh(member: &Member, fields: &Fields, folder: &Utf8Path) -> Result<Option<Ssh>> {
    if fields.optional("local", Node::flag)? == Some(true) {
        fields.refuse(&["ssh", "ssh_config"], "cannot go with `local: true`")?;
        return Ok(None);
    }
    let config = fields.optional("ssh_config", |node| {
        node.parse(|text| build::on_the_controller_or_at_home(text, folder))
    })?;
    let destination = member.own(fields.get("ssh").unwrap_or(member.key), destination)?;
    Ok(Some(Ssh { destination, port: None, config }))
}

fn install(name: &Node, entry: &Node, hosts: &[String], folder: &Utf8Path) -> Result<Install> {
    let fields = entry.fields(keys::INSTALL)?;
    let build = fields.optional("build", |node| {
        fields.refuse(&["prefix"], "cannot go with `build`, which installs into the `workdir`")?;
        build::read(node, folder)
    })?;
    let packages = fields.optional("packages", |node| {
        let made = ["build", "prefix", "emulator", "sysroot"];
        fields.refuse(
            &made,
            "cannot go with `packages`, from which the host makes the whole install",
        )?;
        packages::read(node, folder)
    })?;
    let emulator = fields.list("emulator", Node::string)?;
    let loader_prefix = emulator.iter().skip_while(|word| *word != "-L").nth(1).cloned();
    let listed = fields.list("benchmarks", |node| match node.text() {
        Ok(_) => node.parse(host_path).map(Either::Left),
        Err(_) => benchmarks::entry(node, folder).map(Either::Right),
    })?;
    let (benchmarks, benchmark_sources) = listed.into_iter().partition_map(|either| either);
    Ok(Install {
        name: name.parse(values::name)?,
        build: build.or(packages),
        native_root: None,
        prefix: fields.parsed("prefix", host_path)?,
        setup: fields.optional("setup", Node::string)?,
        mpiexec: fields.parsed("mpiexec", tool)?,
        mpicc: fields.parsed("mpicc", tool)?,
        mpicxx: fields.parsed("mpicxx", tool)?,
        mpifort: fields.parsed("mpifort", tool)?,
        benchmarks,
        benchmark_sources,
        sysroot: fields.parsed("sysroot", host_path)?.or(loader_prefix),
        emulator,
        env: fields
            .map("env", |name, value| Ok((name.parse(values::identifier)?, value.string()?)))?,
        build_with: fields.optional("build_with", |node| builder(node, hosts))?,
    })
}

fn builder(entry: &Node, hosts: &[String]) -> Result<(String, String)> {
    let fields = entry.fields(keys::BUILD_WITH)?;
    let host = fields.required("host")?.parse(|name| {
        let known = hosts.iter().find(|host| *host == name).cloned();
        known.ok_or_else(|| unknown("host", name, hosts.iter().map(String::as_str)))
    })?;
    Ok((host, fields.required("mpi")?.parse(values::name)?))
}

fn tool(text: &str) -> Result<String, String> {
    if text.contains('/') { host_path(text) } else { values::name(text) }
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
    fn a_hostfile_in_place_of_an_inventory_is_shown_its_place() {
        for hostfile in ["n1 slots=4\nn2 slots=4\n", "n1:4\nn2:4\n"] {
            assert!(read(hostfile).err().unwrap().contains("{hostfile: FILE}"));
        }
    }

    #[test]
    fn the_sysroot_defaults_to_the_emulators() {
        let text = "hosts: {a: {mpi: {m: {emulator: [qemu-s390x, -L, /opt/s390x]}}}}";
        let installs = read(text).unwrap().hosts.remove(0).installs.unwrap();
        assert_eq!(installs[0].sysroot.as_deref(), Some("/opt/s390x"));
    }

    #[test]
    fn a_range_gives_each_host_its_own_names_and_a_hostfile_its_slots() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "n02:8\nspare:2\n").unwrap();
        let inventory = read(&format!(
            "hosts:\n  n[01-02]: {{ssh: 'me@n[01-02]', address: 'ib[7-8]'}}\n\
             clusters: {{all: {{hosts: 'n[01-02]'}}, listed: {{hostfile: {}}}}}",
            file.path().display()
        ));
        let Inventory { hosts, clusters, .. } = inventory.unwrap();
        let outline = |Host { name, ssh, address, slots, .. }| {
            format!("{name} {} {} {slots:?}", ssh.unwrap().destination, address.unwrap())
        };
        let expected =
            ["n01 me@n01 ib7 None", "n02 me@n02 ib8 Some(8)", "spare spare spare Some(2)"];
        assert_eq!(hosts.into_iter().map(outline).collect_vec(), expected);
        assert_eq!([&clusters[0].hosts, &clusters[1].hosts], [&[0, 1], &[1, 2]]);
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
            ("hosts: {a: {mpi: {m: {packages: {arch: s390x}}}}}", "needs `debian` or `conda`"),
            ("hosts: {a: {mpi: {m: {packages: {debian: sid}}}}}", "`mpi`"),
            ("hosts: {a: {mpi: {m: {packages: {debian: 12, mpi: mpich}}}}}", "such as bookworm"),
            ("hosts: {a: {mpi: {m: {packages: {debian: sid, mpi: mvapich}}}}}", "MPI of Debian's"),
            (
                "hosts: {a: {mpi: {m: {packages: {debian: sid, mpi: mpich, arch: s309x}}}}}",
                "`s390x`?",
            ),
            ("hosts: {a: {mpi: {m: {packages: {conda: mpich, arch: s390x}}}}}", "cannot go with"),
            ("hosts: {a: {mpi: {m: {packages: {conda: mpich, files: []}}}}}", "list a file"),
            ("hosts: {a: {mpi: {m: {packages: {conda: --help}}}}}", "not a conda package"),
            (
                "hosts: {a: {mpi: {m: {packages: {conda: mpich, files: /*.conda}}}}}",
                "no file matches",
            ),
            (
                "hosts: {a: {mpi: {m: {packages: {conda: mpich, mirror: 'a [b]'}}}}}",
                "not an archive",
            ),
            ("hosts: {a: {mpi: {m: {packages: {conda: mpich}, prefix: /p}}}}", "cannot go with"),
            ("hosts: {a: {mpi: {m: {benchmarks: {build: make}}}}}", "`source`"),
            ("hosts: {a: {mpi: {m: {benchmarks: [/a, {source: gone}]}}}}", "cannot open"),
            ("hosts: {a: {benchmarks: /opt/osu}}", "write `{source: PATH}`"),
            ("hosts: {a: }\nbenchmarks: {source: 'https://x/osu.tar'}", "downloads no"),
            ("hosts: {'n[1-2]': , n2: }", "listed twice"),
            ("hosts: {'n[1-2]': {ssh: login}}", "the same range"),
            ("hosts: {'a[1-3000]': , 'b[1-3000]': }", "limit of 4096"),
            ("hosts: {n1: }\nclusters: {c: {hosts: 'n[1-2]'}}", "unknown host `n2`"),
            ("hosts: {'n[01:03]': }", "write `n[01-03]`"),
            ("hosts: {a: {ssh: 'me@n[1:3]'}}", "Ansible"),
            ("clusters: {c: {hostfile: missing}}", "cannot open"),
            ("clusters: {c: {allocation: curent}}", "did you mean `current`?"),
            ("hosts: {a: }\nclusters: {c: {allocation: current, hosts: a}}", "`local: true`"),
            ("hosts: {}", "at least one host"),
            ("matrix: {program: latency}", "this is a scenario"),
        ] {
            let message = read(text).unwrap_err();
            assert!(message.contains(expected) && message.contains("hosts.yaml:"), "{message}");
        }
    }
}
