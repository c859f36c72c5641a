//! The survey of one host: its own facts, then its installs, declared or discovered.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use regex::regex;

use super::session::Result;
use super::{HostSession, SurveyRequest, builds, install};
use crate::hosts::remote::Parts;
use crate::model::{
    Access, Devices, HostFacts, InfinibandPort, Install, InstallFacts, Limits, Space, Target,
};
use crate::support::script::Script;

const INSTALLS_AT_ONCE: usize = 8;

/// Whether an earlier survey passed over an install that is wanted now.
pub fn lacks_an_install(facts: &HostFacts, wants: &SurveyRequest) -> bool {
    facts.installs.iter().any(|it| it.is_unused && !wants.unused_installs.contains(&it.name))
}

/// Of a host that is known already, this surveys only the installs that were passed over.
pub async fn survey(session: &HostSession, wants: &SurveyRequest) -> Result<HostFacts> {
    if let Some(known) = &session.facts {
        let complete = known.installs.iter().map(async |facts| match facts.is_unused {
            true => of_install(session, facts.entry.clone(), wants).await.map(Arc::new),
            false => Ok(Arc::clone(facts)),
        });
        let installs = stream::iter(complete).buffered(INSTALLS_AT_ONCE).try_collect().await?;
        return Ok(HostFacts { installs, ..known.clone() });
    }
    let connection = session.connection().await?;
    let own = session.survey_step(Script::new().code("survey_host; prune_cache"));
    let installs = async {
        let Some(declared) = session.entry.installs.clone() else {
            let reply = session.survey_step(Script::new().code("discover_launchers")).await?;
            return installs(session, launchers(reply.parts()), wants).await.map(name_discovered);
        };
        installs(session, declared, wants).await
    };
    let (reply, installs) = tokio::try_join!(own, installs)?;
    let facts = describe(reply.parts());
    Ok(HostFacts {
        name: session.entry.name.clone(),
        address: session.entry.address.clone().unwrap_or(facts.node.clone()),
        slots: session.entry.slots.unwrap_or(facts.processors),
        workdir: connection.workdir.clone(),
        boot_id: connection.boot_id.clone(),
        installs: installs.into_iter().map(Arc::new).collect(),
        ..facts
    })
}

async fn installs(
    session: &HostSession,
    entries: Vec<Install>,
    wants: &SurveyRequest,
) -> Result<Vec<InstallFacts>> {
    let surveys = entries.into_iter().map(|entry| of_install(session, entry, wants));
    stream::iter(surveys).buffered(INSTALLS_AT_ONCE).try_collect().await
}

async fn of_install(
    session: &HostSession,
    entry: Install,
    wants: &SurveyRequest,
) -> Result<InstallFacts> {
    match builds::unbuilt(&entry) {
        Some(facts) => Ok(facts),
        None if wants.unused_installs.contains(&entry.name) => Ok(InstallFacts {
            name: entry.name.clone(),
            error: Some("it was not surveyed, since no case uses it".into()),
            is_unused: true,
            entry,
            ..InstallFacts::default()
        }),
        None => Ok(install::survey(session, entry, wants).await?),
    }
}

fn describe(parts: Parts) -> HostFacts {
    let line = |part: &str, index| {
        parts.text(part).unwrap_or_default().lines().nth(index).unwrap_or_default().to_owned()
    };
    let field = |part: &str, pattern: &regex::Regex| {
        Some(pattern.captures(&parts.text(part)?)?[1].trim().to_owned())
    };
    let memory_kib =
        field("meminfo", regex!(r"MemTotal: *(\d+)")).and_then(|kib| kib.parse::<u64>().ok());
    let model = regex!(r"(?m)^(?:model name|cpu model|cpu|uarch|CPU part)\s*: (.*)");
    let uname = line("uname", 0);
    let (kernel, machine) = uname.rsplit_once(' ').unwrap_or_default();
    HostFacts {
        node: line("node", 0),
        kernel: kernel.to_owned(),
        machine: machine.to_owned(),
        target: parts.bytes("header").and_then(Target::from_elf_header),
        distribution: field("os-release", regex!(r#"(?m)^PRETTY_NAME="?([^"\n]*)"#))
            .or(parts.text("redhat-release")),
        processor: field("cpuinfo", model),
        processors: line("processors", 0).parse().unwrap_or(1).max(1),
        memory_bytes: memory_kib.map(|kib| kib.saturating_mul(1024)),
        root: line("uid", 0) == "0",
        limits: Limits {
            core: line("limits", 0),
            memlock: line("limits", 1),
            stack: line("limits", 2),
            open_files: line("limits", 3),
        },
        shm: space(&line("shm", 1)),
        disk: space(&line("disk", 1)),
        core_pattern: parts.text("core_pattern"),
        tools: parts.texts("tool").collect(),
        devices: devices(parts),
        ibv_devinfo: parts.text("ibv_devinfo"),
        mx_info: parts.text("mx_info"),
        knem: parts.text("knem"),
        ..HostFacts::default()
    }
}

/// A row of `df -Pk`.
pub fn space(row: &str) -> Option<Space> {
    let columns = regex!(r" (\d+) +\d+ +(\d+) +\S+ +/").captures(row)?;
    let bytes =
        |column: usize| columns[column].parse::<u64>().ok().map(|kib| kib.saturating_mul(1024));
    Some(Space { total_bytes: bytes(1)?, free_bytes: bytes(2)? })
}

fn devices(parts: Parts) -> Devices {
    let access = |names: &[&str]| {
        let listed = |part| parts.texts(part).any(|name| names.contains(&name.as_str()));
        match (listed("usable"), listed("denied")) {
            (true, _) => Access::Usable,
            (_, true) => Access::Denied,
            _ => Access::Absent,
        }
    };
    let port = |line: String| {
        let found = regex!(r"infiniband/(.+)/ports/(\d+)/state (.*)").captures(&line)?;
        Some(InfinibandPort {
            name: format!("{}/{}", &found[1], &found[2]),
            active: found[3].ends_with("ACTIVE"),
            ethernet: line.ends_with("\nEthernet"),
        })
    };
    Devices {
        knem: access(&["knem"]),
        xpmem: access(&["xpmem"]),
        mx: access(&["mx0", "open-mx"]),
        infiniband: parts.texts("port").filter_map(port).collect(),
        interfaces: parts.texts("interface").filter(|name| name != "lo").unique().collect(),
        ptrace_scope: parts.text("ptrace_scope").and_then(|scope| scope.parse().ok()),
    }
}

/// One entry for each launcher, under the first name that leads to it.
fn launchers(parts: Parts) -> Vec<Install> {
    let found = ["on-path", "off-path"].into_iter().flat_map(|place| {
        parts.texts(place).filter_map(move |text| {
            let (path, real) = text.split_once('\n')?;
            // One that is on PATH already has the environment that it needs.
            let prefix = path.rsplit_once("/bin/").filter(|_| place == "off-path");
            let (mpiexec, prefix) = (Some(path.into()), prefix.map(|(prefix, _)| prefix.into()));
            Some((real.to_owned(), Install { mpiexec, prefix, ..Install::default() }))
        })
    });
    found.unique_by(|(real, _)| real.clone()).map(|(_, entry)| entry).collect()
}

/// An install is named for its family, with its version and then a number where that is not enough.
/// One that could not be examined goes by its launcher's path.
fn name_discovered(mut installs: Vec<InstallFacts>) -> Vec<InstallFacts> {
    let families = installs.iter().map(|install| install.build.family.clone()).counts();
    let mut taken = std::collections::HashMap::new();
    for install in &mut installs {
        let name = match (&install.build.family, &install.build.version) {
            _ if install.error.is_some() => install.entry.mpiexec.clone().unwrap_or_default(),
            (family, Some(version)) if families[family] > 1 => format!("{family}-{version}"),
            (family, _) => family.clone(),
        };
        let count = taken.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        install.name = if *count == 1 { name } else { format!("{name}-{count}") };
        install.discovered = true;
    }
    installs
}
