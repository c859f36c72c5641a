//! The keys that a condition can name, apart from a scenario's variables.

use std::sync::Arc;

use crate::model::{CaseResult, HostFacts, InstallFacts};

/// What a key describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum About {
    Variable,
    Case,
    Install,
    Host,
}

/// A property of a case that a condition can name, and how to read its value.
pub struct Key {
    pub name: &'static str,
    pub about: About,
    pub source: Source,
}

pub enum Source {
    Param,
    Case(fn(&CaseResult) -> Option<String>),
    Install(fn(&InstallFacts) -> Option<String>),
    Host(fn(&HostFacts) -> Option<String>),
}

const fn key(name: &'static str, about: About, source: Source) -> Key {
    Key { name, about, source }
}

const fn of_install(name: &'static str, read: fn(&InstallFacts) -> Option<String>) -> Key {
    key(name, About::Install, Source::Install(read))
}

const fn of_host(name: &'static str, read: fn(&HostFacts) -> Option<String>) -> Key {
    key(name, About::Host, Source::Host(read))
}

/// When explanations fit equally well, the one whose key is earlier in this list is given first.
pub const KEYS: &[Key] = &[
    key("program", About::Case, Source::Param),
    key("bits", About::Install, Source::Param),
    key("arch", About::Install, Source::Param),
    key("byte_order", About::Install, Source::Case(|case| Some(case.byte_order?.to_string()))),
    key("transport", About::Case, Source::Param),
    key("nodes", About::Case, Source::Param),
    key("ranks", About::Case, Source::Param),
    key("emulated", About::Install, Source::Case(|case| Some(case.emulated.to_string()))),
    of_install("mpi_family", |install| Some(install.build.family.clone())),
    of_install("mpi_version", |install| {
        Some(format!("{} {}", install.build.family, install.build.version.as_ref()?))
    }),
    of_install("mpi_device", |install| install.build.device.clone()),
    key("mpi", About::Case, Source::Param),
    of_host("ptrace_scope", |host| {
        Some(host.devices.ptrace_scope.map_or("none".into(), |scope| scope.to_string()))
    }),
    of_host("kernel", |host| Some(host.kernel.clone())),
    of_host("distribution", |host| host.distribution.clone()),
    of_host("infiniband", |host| {
        Some(host.devices.infiniband.iter().any(|port| port.active).to_string())
    }),
    of_host("memlock", |host| Some(host.limits.memlock.clone())),
    of_host("root", |host| Some(host.root.to_string())),
    of_host("processor", |host| host.processor.clone()),
    key("oversubscribed", About::Case, Source::Case(|case| Some(case.oversubscribed.to_string()))),
    key(
        "node",
        About::Case,
        Source::Case(|it| (!it.hosts.is_empty()).then(|| it.hosts.join(" + "))),
    ),
    key("host", About::Case, Source::Case(|case| case.host.clone())),
    key("scenario", About::Case, Source::Case(|case| Some(case.scenario.clone()))),
];

impl Key {
    /// `hosts` are those that the case ran on. Where they differ, the value names all that they have.
    pub fn value(&self, case: &CaseResult, hosts: &[&HostFacts]) -> Option<String> {
        let over_hosts = |read: &dyn Fn(&HostFacts) -> Option<String>| {
            let mut values = hosts.iter().map(|host| read(host)).collect::<Option<Vec<_>>>()?;
            values.sort();
            values.dedup();
            Some(values.join(" + ")).filter(|value| !value.is_empty())
        };
        match self.source {
            Source::Param => case.params.get(self.name).cloned(),
            Source::Case(read) => read(case),
            Source::Host(read) => over_hosts(&read),
            Source::Install(read) => {
                over_hosts(&|host| read(host.install(case.params.get("mpi")?).map(Arc::as_ref)?))
            }
        }
    }
}

/// Whether a condition on `key` is only a less useful name for the cases that a condition on `other` selects. For
/// example, a host's name says less than its kernel.
pub fn restates(key: &str, (other, about): (&str, About)) -> bool {
    match key {
        "scenario" => other != key,
        "host" => matches!(about, About::Host | About::Install),
        "node" => {
            matches!(about, About::Host | About::Install) || matches!(other, "host" | "nodes")
        }
        "mpi" => about == About::Install,
        "mpi_version" => other == "mpi_family",
        "mpi_device" => matches!(other, "mpi_family" | "arch"),
        "oversubscribed" => matches!(other, "ranks" | "arch"),
        // Hosts of different architectures differ in most of these minor facts too.
        "ptrace_scope" | "infiniband" | "memlock" | "root" | "processor" => other == "arch",
        _ => false,
    }
}
