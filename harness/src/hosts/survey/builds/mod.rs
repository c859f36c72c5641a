//! MPIs that are built from source or made from packages. A host's survey leaves them unbuilt, since only a plan can tell
//! which are wanted. Those are then taken from the cache or built, and surveyed like any other.
//!
//! `builder` makes one build, `packages` makes one install from packages, and `git` looks up revisions.

pub mod builder;
mod git;
mod packages;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::sync::OnceCell;

use super::{HostSession, SurveyRequest, build_log, install, named_files};
use crate::config::inventory::Inventory;
use crate::hosts::remote::{Connection, Error, Job};
use crate::model::{
    BuildState, Built, HostFacts, Install, InstallFacts, MpiBuild, Packages, SourceBuild,
};
use crate::support::script::Script;
use builder::Builder;
pub use git::{Commit, History, Mirror};
pub use packages::conda_versions;

const LARGEST_INSTALL: u64 = 8 << 30;

/// Whether an MPI that is not in the cache may be built.
#[derive(Clone, Copy, PartialEq)]
pub enum BuildMode {
    /// Use what is in the cache, and start nothing long.
    CachedOnly,
    Build,
}

/// The MPIs that a plan needs built.
pub struct BuildRequest<'a> {
    pub inventory: &'a Inventory,
    /// Each as a host's index and an install's name.
    pub installs: BTreeSet<(usize, String)>,
    pub mode: BuildMode,
    /// The name of this run, if it may use no earlier run's builds.
    pub rebuild: Option<i64>,
    /// The name of this run, if it may use no earlier run's packages.
    pub refresh: Option<i64>,
    pub wants: &'a SurveyRequest,
    /// The builds of a run that is resumed or repeated. They keep their commits, even if a branch has moved.
    pub earlier: &'a [Arc<InstallFacts>],
    /// Tells the user why nothing else is happening.
    pub tell: &'a dyn Fn(&str),
}

impl BuildRequest<'_> {
    /// The name of the run whose build of `key` the host is to use from now on, if any had `--rebuild` or
    /// `--refresh`. It becomes `this_run`, if that is given.
    async fn latest_rebuild(
        &self,
        host: &Connection,
        key: &str,
        this_run: Option<i64>,
    ) -> Result<Option<i64>, Error> {
        let words = [key.to_owned()].into_iter().chain(this_run.map(|name| name.to_string()));
        let reply = host.request(Script::new().call("reply_rebuild", words)).await?.checked()?;
        Ok(reply.parts().text("rebuild").and_then(|name| name.parse().ok()))
    }
}

/// One build, and the hosts that get it. The first one makes it.
struct SharedBuild<'a> {
    install: &'a Install,
    build: &'a SourceBuild,
    hosts: Vec<(usize, &'a HostFacts)>,
}

/// The facts of an install before it is built, or `None` if it has no `build`.
pub(super) fn unbuilt(entry: &Install) -> Option<InstallFacts> {
    let debian = entry.packages().and_then(Packages::debian);
    let family = debian.map(|debian| debian.family.clone()).unwrap_or_default();
    Some(InstallFacts {
        target: debian.and_then(|debian| Some(debian.port?.target)),
        build: MpiBuild { family, ..MpiBuild::default() },
        name: entry.name.clone(),
        error: Some("it has not been built".into()),
        emulated: entry.is_emulated(),
        built: Some(Built::planned(entry.build.as_ref()?)),
        entry: entry.clone(),
        ..InstallFacts::default()
    })
}

/// Sessions are reused between trials, and the next trial may want another revision.
pub(super) fn forget_other_revisions(sessions: &mut [HostSession], inventory: &Inventory) {
    for (session, host) in sessions.iter_mut().zip(&inventory.hosts) {
        let known = session.facts.iter_mut().flat_map(|facts| &mut facts.installs);
        for (facts, entry) in known.zip(host.installs.iter().flatten()) {
            if let Some(fresh) = unbuilt(entry).filter(|_| facts.entry.build != entry.build) {
                *facts = Arc::new(fresh);
            }
        }
    }
}

/// Hosts build at the same time, each one MPI after another.
pub async fn provide(sessions: &mut [HostSession], request: &BuildRequest<'_>) {
    let by_maker =
        shared_builds(sessions, request).into_iter().into_group_map_by(|shared| shared.hosts[0].0);
    let work = by_maker.into_values().map(async |shared_builds| {
        let mut provided = Vec::new();
        for shared in shared_builds {
            provided.extend(shared.provide(sessions, request).await);
        }
        provided
    });
    for (host, facts) in join_all(work).await.into_iter().flatten() {
        let mut known = sessions[host].facts.iter_mut().flat_map(|host| &mut host.installs);
        if let Some(known) = known.find(|known| known.name == facts.name) {
            *known = Arc::new(facts);
        }
    }
}

/// Nodes of a cluster that are alike share one build, so only the first needs a compiler or the source.
fn shared_builds<'a>(
    sessions: &'a [HostSession],
    request: &BuildRequest<'a>,
) -> Vec<SharedBuild<'a>> {
    let Inventory { hosts, clusters, .. } = request.inventory;
    let in_clusters = clusters.iter().flat_map(|cluster| &cluster.hosts).unique().collect_vec();
    let launchers_first =
        |(host, _): &&(usize, String)| in_clusters.iter().position(|node| *node == host);
    let kind =
        |host: &'a HostFacts| (host.target, &host.distribution, &host.processor, &host.workdir);
    let mut shared_builds = Vec::<SharedBuild>::new();
    for (index, name) in request.installs.iter().sorted_by_cached_key(launchers_first) {
        let (Some(install), Some(host)) = (hosts[*index].install(name), &sessions[*index].facts)
        else {
            continue;
        };
        let (Some(build), None) = (&install.build, &host.error) else { continue };
        let can_share = |shared: &&mut SharedBuild<'a>| {
            let (first, maker) = shared.hosts[0];
            let mut neighbours = clusters.iter().filter(|cluster| cluster.hosts.contains(&first));
            shared.install == install
                && kind(maker) == kind(host)
                && neighbours.any(|cluster| cluster.hosts.contains(index))
        };
        match shared_builds.iter_mut().find(can_share) {
            Some(shared) => shared.hosts.push((*index, host)),
            None => shared_builds.push(SharedBuild { install, build, hosts: vec![(*index, host)] }),
        }
    }
    shared_builds
}

impl SharedBuild<'_> {
    async fn provide(
        &self,
        sessions: &[HostSession],
        request: &BuildRequest<'_>,
    ) -> Vec<(usize, InstallFacts)> {
        let (built, error) = self.make(sessions, request).await;
        let blank = unbuilt(self.install).unwrap_or_default();
        let unusable = |built, error: Option<String>| InstallFacts {
            built: Some(built),
            error: error.or(blank.error.clone()),
            ..blank.clone()
        };
        let archive = OnceCell::new();
        let on_host = async |host: usize| {
            let Some(prefix) = built.prefix.as_ref().filter(|_| built.is_ready()) else {
                return Ok(unusable(built.clone(), error.clone()));
            };
            self.copy(prefix, [&sessions[self.hosts[0].0], &sessions[host]], &archive).await?;
            // A node that gets a copy must not go back to an older build when it runs alone.
            let this_run = if built.from_packages { request.refresh } else { request.rebuild };
            request
                .latest_rebuild(&*sessions[host].connection().await?, &built.key, this_run)
                .await?;
            let mut entry = Install { prefix: Some(prefix.clone()), ..self.install.clone() };
            if let Some(packages) = self.install.packages() {
                packages::complete(&mut entry, packages, self.hosts[0].1, prefix);
            }
            let facts = install::survey(&sessions[host], entry, request.wants).await?;
            // Packages that are too broken to show their port must not be tried for every other.
            let target = facts.target.or(blank.target);
            Ok::<_, Error>(InstallFacts { built: Some(built.clone()), target, ..facts })
        };
        let lost = |error: Error| {
            unusable(Built { state: BuildState::Error, ..built.clone() }, Some(error.to_string()))
        };
        let facts =
            async |&(host, _): &(usize, _)| (host, on_host(host).await.unwrap_or_else(lost));
        join_all(self.hosts.iter().map(facts)).await
    }

    /// Builds the MPI on the first host. The text is the error, if there was one.
    async fn make(
        &self,
        sessions: &[HostSession],
        request: &BuildRequest<'_>,
    ) -> (Built, Option<String>) {
        let (install, build, (index, host)) = (self.install, self.build, self.hosts[0]);
        let mut built = Built { host: Some(host.name.clone()), ..Built::planned(build) };
        if let Some((earlier, error)) = earlier_build(request.earlier, &install.name, &built) {
            if earlier.state == BuildState::Failed && earlier.host == built.host {
                return (earlier.clone(), error.clone());
            }
            (built.commit, built.sha256) = (earlier.commit.clone(), earlier.sha256.clone());
            // The host may have taken newer packages since, for another run.
            built.prefix = earlier
                .prefix
                .clone()
                .filter(|_| earlier.from_packages && earlier.host == built.host);
        }
        let outcome = async {
            let session = &sessions[index];
            let connection = &*session.connection().await?;
            Builder { request, session, host, connection, install, build }.make(&mut built).await
        };
        let error = outcome.await.err().map(|error| error.to_string());
        if error.is_some() && built.state != BuildState::Failed {
            built.state = BuildState::Error;
        }
        (built, error)
    }

    /// Copies a build through the controller, unless the two hosts share a file system.
    async fn copy(
        &self,
        prefix: &str,
        [from, to]: [&HostSession; 2],
        archive: &OnceCell<NamedTempFile>,
    ) -> Result<(), Error> {
        let (from, to) = (from.connection().await?, to.connection().await?);
        if to.request(Script::new().call("is_mpi_ready", [prefix])).await?.status == 0 {
            return Ok(());
        }
        let local =
            |error| Error::Refused(format!("cannot copy it through the controller: {error}"));
        let limit = self.build.timeout;
        let pack = async || {
            let (mut job, mut file) = (Job::fresh(&from), NamedTempFile::new().map_err(local)?);
            job.run(Script::new().call("pack_mpi", [prefix]), limit).await?.checked()?;
            let packed = format!("{}/download", job.folder());
            from.download(&packed, LARGEST_INSTALL, &mut file).await?;
            Ok::<_, Error>(file)
        };
        let file = archive.get_or_try_init(pack).await?.reopen().map_err(local)?;
        let unpack = Script::new().call("unpack_mpi", [prefix]);
        Job::with_upload(&to, file).await?.run(unpack, limit).await?.checked().map(drop)
    }
}

/// The earlier build on the same host, if there is one. A scheduler may have given other nodes this time.
fn earlier_build<'a>(
    earlier: &'a [Arc<InstallFacts>],
    name: &str,
    wanted: &Built,
) -> Option<(&'a Built, &'a Option<String>)> {
    let named = earlier.iter().filter(|install| install.name == name);
    named
        .filter_map(|install| Some((install.built.as_ref()?, &install.error)))
        .filter(|(built, _)| (&built.source, &built.revision) == (&wanted.source, &wanted.revision))
        .filter(|(built, _)| built.content().is_some())
        .max_by_key(|(built, _)| built.host == wanted.host)
}

fn cached_as(connection: &Connection, kind: &str, content: &str) -> String {
    format!("{}/cache/{kind}-{}", connection.workdir, hex::encode(&Sha256::digest(content)[..10]))
}

impl Built {
    /// A note for its cases if it came from the cache, though its steps could read anything.
    pub fn caveat(&self, name: &str) -> Option<String> {
        (self.state == BuildState::Cached && !self.steps.is_empty() && !self.is_rebuilt)
            .then(|| named_files::caveat(name))
    }

    /// The log from its first error on.
    pub fn excerpt(&self) -> Option<String> {
        self.log.as_deref().map(build_log::excerpt)
    }
}
