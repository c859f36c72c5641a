//! Makes an install from Debian's or conda's packages on one host, unless the host's cache has it.
//! The scripts in `agent/packages/` do the work.

use std::io::{self, Seek};
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use indicatif::HumanDuration;
use itertools::{Itertools, iproduct};
use regex::regex;
use sha2::{Digest, Sha256};

use super::builder::{Builder, unreadable};
use super::{BuildMode, cached_as};
use crate::hosts::remote::{Connection, Error, Job, Reply};
use crate::hosts::survey::{build_log, enter};
use crate::model::{
    Archive, Bits, BuildState, Built, DebianPackages, DebianPort, HostFacts, Install, Package,
    PackageOrigin, Packages,
};
use crate::support::checksum;
use crate::support::script::Script;
use crate::support::text::without_credentials;

const COMMON: &str = include_str!("../../../../agent/packages/common.sh");
const CONDA: &str = include_str!("../../../../agent/packages/conda.sh");
const DEBIAN: &str = concat!(
    include_str!("../../../../agent/packages/apt.sh"),
    include_str!("../../../../agent/packages/relocate.sh"),
    include_str!("../../../../agent/packages/debian.sh"),
);
const READDIR: &str = include_str!("../../../../agent/packages/readdir.c");
const CHANNEL: &str = "conda-forge";
const SEARCH_TIMEOUT: Duration = Duration::from_secs(600);
const PROGRESS_EVERY: Duration = Duration::from_millis(500);

impl Builder<'_> {
    /// Fills in `built` as far as it gets. It has a checksum and a prefix already if the run is resumed.
    pub async fn install(&self, packages: &Packages, built: &mut Built) -> Result<(), Error> {
        let workdir = &self.connection.workdir;
        if !regex!("^[A-Za-z0-9/._@+-]+$").is_match(workdir) {
            return Err(Error::Refused(format!(
                "compiler wrappers and run paths cannot hold the path {workdir}; \
                 give the host a `workdir` of letters, digits and /._@+-"
            )));
        }
        let files = packages.files.iter().map(|path| match checksum::of_file(path) {
            Ok(checksum) => Ok(checksum),
            Err(error) => Err(unreadable(path, &error)),
        });
        let files: Vec<_> = files.try_collect()?;
        // The scripts are part of the key, since another release of them makes another install.
        let recipe = self.recipe(packages, "")?;
        built.key = cached_as(self.connection, "mpi", &format!("{recipe}{files:?}{workdir}"));

        let refresh = self.request.refresh;
        let name = match refresh {
            None => self.request.latest_rebuild(self.connection, &built.key, None).await?,
            refresh => refresh,
        };
        let newest = name.map_or(built.key.clone(), |name| format!("{}-{name}", built.key));
        let ask = async |prefix: &str| {
            self.connection.request(Script::new().call("reply_mpi", [prefix])).await
        };
        let prefix = match built.prefix.take() {
            Some(earlier) if ask(&earlier).await?.parts().has("ready") => earlier,
            _ => newest,
        };
        built.prefix = Some(prefix.clone());

        let cache = ask(&prefix).await?;
        if cache.parts().has("ready") {
            built.state = BuildState::Cached;
        } else if self.request.mode == BuildMode::Build {
            if cache.parts().has("busy") {
                self.tell("Waiting for another run to install", "");
            }
            self.fetch(packages, built, &prefix).await?;
        } else {
            return Ok(());
        }
        // Only now, so that a refresh that fails leaves the packages before it in use.
        self.request.latest_rebuild(self.connection, &built.key, refresh).await?;
        self.read_list(built, &prefix).await?;
        if let Some(lack) =
            built.lack_of_debug_symbols().filter(|_| built.state == BuildState::Built)
        {
            (self.request.tell)(&format!("  {}: {lack}", self.install.name));
        }
        Ok(())
    }

    async fn fetch(
        &self,
        packages: &Packages,
        built: &mut Built,
        prefix: &str,
    ) -> Result<(), Error> {
        let local = |error| Error::Refused(format!("cannot send its `files`: {error}"));
        let files = bundle(&packages.files).map_err(local)?;
        let mut job = Job::with_upload(self.connection, files).await?;
        let log = format!("{}/on-{}/output", job.folder(), self.host.node);
        let script = enter(self.install)
            .call("install_packages", [prefix, &self.recipe(packages, prefix)?.to_string()]);

        let started = Instant::now();
        self.tell("Installing", &format!(" from {packages}"));
        let mut reply = tokio::select! {
            reply = job.run(script, self.build.timeout) => reply?,
            lost = self.show_progress(&log) => return Err(lost),
        };
        if reply.status != 0 {
            reply.log = without_credentials(&reply.log);
            built.log = Some(reply.log.as_str().into());
            return Err(Error::Refused(complaint(&reply, &self.connection.workdir)));
        }
        built.state = BuildState::Built;
        self.tell("Installed", &format!(" in {}", HumanDuration(started.elapsed())));
        Ok(())
    }

    /// Passes on each step that the script announces. It returns only if the host is lost.
    async fn show_progress(&self, log: &str) -> Error {
        let mut shown = 0;
        loop {
            tokio::time::sleep(PROGRESS_EVERY).await;
            let steps = Script::new().call("sed -n 's/^progress: //p' 2>/dev/null", [log]);
            match self.connection.request(steps).await {
                Ok(reply) => reply.log.lines().skip(shown).for_each(|step| {
                    (self.request.tell)(&format!(
                        "  {}: {}",
                        self.install.name,
                        without_credentials(step)
                    ));
                    shown += 1;
                }),
                Err(lost) => return lost,
            }
        }
    }

    /// The whole script that makes the install at `prefix`.
    fn recipe(&self, packages: &Packages, prefix: &str) -> Result<Script, Error> {
        let script = variables(self.connection, packages).set("prefix", prefix);
        let debian = match &packages.archive {
            Archive::Debian(debian) => debian,
            Archive::Conda(wanted) => {
                return Ok(script
                    .code(CONDA)
                    .call("main", [wanted].into_iter().chain(&packages.extra)));
            }
        };
        let DebianPackages { suite, family, keyring, qemu, .. } = debian;
        let (port, is_native) = port_on(debian, self.host)?;
        let own =
            if family == "mpich" { "mpich libmpich-dev" } else { "openmpi-bin libopenmpi-dev" };
        Ok(script
            .set("suite", suite)
            .set("port", port.name)
            .set("family", family)
            .set("triplet", port.triplet)
            .set("multiarch", port.multiarch())
            .set("emulator", if is_native { "" } else { port.emulator })
            .set("qemu_suite", qemu.as_ref().unwrap_or(suite))
            .set("keyring", self.connection.expand(keyring.as_deref().unwrap_or_default()))
            .set("packages", format!("{own} {}", packages.extra.join(" ")))
            .set(
                "readdir",
                if family == "openmpi" && port.target.bits == Bits::B32 { READDIR } else { "" },
            )
            .code(DEBIAN)
            .code("main"))
    }

    async fn read_list(&self, built: &mut Built, prefix: &str) -> Result<(), Error> {
        let list = Script::new().call("cat", [format!("{prefix}/packages")]);
        let list = self.connection.request(list).await?.checked()?.log;
        let package = |line: &str| {
            let (role, name, version, sha256) = line.split(' ').collect_tuple()?;
            let origin = match role {
                "own" => PackageOrigin::File,
                "tool" => PackageOrigin::Tool,
                _ => PackageOrigin::Archive,
            };
            Some(Package {
                name: name.into(),
                version: version.into(),
                sha256: sha256.into(),
                origin,
            })
        };
        built.packages = list.lines().filter_map(package).collect();
        let digest = hex::encode(Sha256::digest(&list));
        if *built.sha256.get_or_insert(digest.clone()) != digest {
            let why = "the archive or `files` no longer has the packages with which the run began";
            return Err(Error::Refused(why.into()));
        }
        Ok(())
    }
}

/// The inventory's entry, with all that a packager would add by hand for such an install at `prefix`.
pub fn complete(entry: &mut Install, packages: &Packages, host: &HostFacts, prefix: &str) {
    let Some(Ok((port, is_native))) = packages.debian().map(|debian| port_on(debian, host)) else {
        // The wrappers would call conda's own compilers, which are a large download.
        let compilers =
            iproduct!(["MPICH", "OMPI"], [("CC", "gcc"), ("CXX", "g++"), ("FC", "gfortran")]);
        let variables =
            compilers.map(|(family, (name, gcc))| (format!("{family}_{name}"), gcc.into()));
        entry.env.splice(..0, variables);
        return;
    };
    let root = format!("{prefix}/root");
    entry.benchmarks.push(format!("{root}/usr/bin"));
    if is_native {
        entry.native_root = Some(root);
    } else {
        entry.emulator =
            vec![format!("{prefix}/qemu-{}", port.emulator), "-L".into(), root.clone()];
        entry.sysroot = Some(root);
    }
}

/// The versions of a conda package that its specification allows, in no order.
pub async fn conda_versions(
    connection: &Connection,
    install: &Install,
) -> Result<Vec<String>, Error> {
    let Some(packages @ Packages { archive: Archive::Conda(wanted), .. }) = install.packages()
    else {
        return Ok(Vec::new());
    };
    let search = variables(connection, packages).code(CONDA).call("list_versions", [wanted]);
    let script = enter(install).call("sh -euc", [search.to_string()]);
    let reply = connection.task(script, SEARCH_TIMEOUT).await?;
    if reply.status != 0 {
        return Err(Error::Refused(complaint(&reply, &connection.workdir)));
    }
    // The clients nest their records differently.
    let versions = regex!(r#""version": *"([^"]+)""#).captures_iter(&reply.log);
    Ok(versions.map(|found| found[1].to_owned()).unique().collect())
}

fn variables(connection: &Connection, packages: &Packages) -> Script {
    let default = if packages.debian().is_some() { "" } else { CHANNEL };
    Script::new()
        .code(COMMON)
        .set("cache", format!("{}/cache", connection.workdir))
        .set("mirror", packages.mirror.as_deref().unwrap_or(default))
}

/// The port, and whether the host runs it without an emulator.
fn port_on(
    debian: &DebianPackages,
    host: &HostFacts,
) -> Result<(&'static DebianPort, bool), Error> {
    let port = debian.port.or_else(|| DebianPort::of(host.target?));
    let port = port.ok_or(Error::Refused("the host is no port of Debian's; give `arch`".into()))?;
    Ok((port, host.target.is_some_and(|host| port.runs_natively_on(host))))
}

/// A tar file with each file as `own/NUMBER/NAME`.
fn bundle(files: &[Utf8PathBuf]) -> io::Result<std::fs::File> {
    let mut tar = tar::Builder::new(tempfile::tempfile()?);
    tar.mode(tar::HeaderMode::Deterministic);
    for (index, file) in files.iter().enumerate() {
        let name = file.file_name().unwrap_or_default();
        tar.append_path_with_name(file, format!("own/{index}/{name}"))?;
    }
    let mut file = tar.into_inner()?;
    file.rewind().map(|()| file)
}

/// What the script, apt or conda gave as the reason.
fn complaint(reply: &Reply, workdir: &str) -> String {
    let log = without_credentials(&reply.log);
    if build_log::says_disk_is_full(&log) || log.contains("don't have enough free space") {
        return format!("{workdir} is full");
    }
    let telling = regex!(
        r"(?m)^(?:E|error|W: GPG error|W: OpenPGP[^:]*): (.*)|((?:Depends|Conflicts|Breaks): .* but .*)|[└├]─ (.*)|^(\w+Error: .*)|^critical +libmamba (.*)"
    );
    let lines =
        telling.captures_iter(&log).filter_map(|found| found.iter().skip(1).flatten().next());
    match lines.map(|line| format!("{:.300}", line.as_str().trim())).unique().take(3).join("; ") {
        said if said.is_empty() => build_log::complaint(&log),
        said => said,
    }
}
