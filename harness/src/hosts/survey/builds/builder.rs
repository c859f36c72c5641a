//! Builds one MPI on one host, unless the host's cache has it.

use std::fs::File;
use std::io::{self};
use std::time::Instant;

use camino::Utf8Path;
use indicatif::HumanDuration;
use itertools::Itertools;

use super::{BuildMode, BuildRequest, Mirror, cached_as};
use crate::hosts::remote::{Connection, Error, Job, Reply};
use crate::hosts::survey::{HostSession, build_log, enter, named_files, space};
use crate::model::{BuildState, Built, HostFacts, Install, Source, SourceBuild};
use crate::support::checksum;
use crate::support::script::{self, Script};
use crate::support::text::without_credentials;

/// With less than this free, a failed step is blamed on the disk and not on the source.
const FULL: u64 = 1 << 20;

/// All that is needed to build one install on one host.
pub struct Builder<'a> {
    pub request: &'a BuildRequest<'a>,
    pub session: &'a HostSession,
    pub host: &'a HostFacts,
    pub connection: &'a Connection,
    pub install: &'a Install,
    pub build: &'a SourceBuild,
}

impl Builder<'_> {
    /// Fills in `built` as far as it gets. An error is the harness's unless the state says otherwise.
    pub async fn make(&self, built: &mut Built) -> Result<(), Error> {
        if let Source::Packages(packages) = &self.build.source {
            return self.install(packages, built).await;
        }
        let content = match built.content() {
            Some(pinned) => Some(pinned.clone()),
            None => self.identify().await?,
        };
        let Some(content) = content else { return Ok(()) };
        match built.revision {
            Some(_) => built.commit = Some(content.clone()),
            None => built.sha256 = Some(content.clone()),
        }
        let key = self.key(&content).await?;
        let prefix =
            match self.request.latest_rebuild(self.connection, &key, self.request.rebuild).await? {
                Some(rebuild) => format!("{key}-{rebuild}"),
                None => key.clone(),
            };
        built.key = key;
        built.is_rebuilt = self.request.rebuild.is_some();
        built.prefix = Some(prefix.clone());

        let cache = self.connection.request(Script::new().call("reply_mpi", [&prefix])).await?;
        if cache.parts().has("ready") {
            built.state = BuildState::Cached;
            if self.request.mode == BuildMode::Build {
                let place = format!(", in {prefix}; --rebuild builds it again");
                self.tell("Using the cached build of", &place);
            }
        } else if self.request.mode == BuildMode::Build {
            if cache.parts().has("busy") {
                self.tell("Waiting for another build of", "");
            }
            self.compile(built, &prefix, &content).await?;
        }
        Ok(())
    }

    /// The commit or the checksum. `None` if it would take a clone that was not asked for.
    async fn identify(&self) -> Result<Option<String>, Error> {
        match &self.build.source {
            Source::Upload(path) => {
                checksum::of_file(path).map(Some).map_err(|error| unreadable(path, &error))
            }
            Source::Tarball(path) => {
                let script = Script::new().call("reply_tarball", [self.connection.expand(path)]);
                Ok(self.session.survey_step(script).await?.checked()?.parts().text("content"))
            }
            Source::Git { repository, revision } => {
                let (mirror, shown) = (self.mirror(repository), without_credentials(repository));
                match (mirror.exists().await?, self.request.mode) {
                    (false, BuildMode::CachedOnly) => return Ok(None),
                    (false, BuildMode::Build) => self.tell("Cloning", &format!(" from {shown}")),
                    (true, _) => {}
                }
                let unknown = || Error::Refused(format!("{shown} has no revision `{revision}`"));
                mirror.commit(revision).await?.ok_or_else(unknown).map(Some)
            }
            Source::Packages(_) => Ok(None),
        }
    }

    /// A digest of all that decides what is built. The install's name and the time limit are not part of it.
    async fn key(&self, content: &str) -> Result<String, Error> {
        let SourceBuild { configure, steps, .. } = self.build;
        let compilers = configure.iter().filter_map(|option| {
            option.split_once('=').filter(|(name, _)| ["CC", "CXX", "FC", "F77"].contains(name))
        });
        let script = enter(self.install).call("reply_toolchain", compilers.map(|(_, tool)| tool));
        let named = script::words(named_files::words(steps, configure));
        let script =
            script.code(format_args!("reply files \"$(named_files {named} | checksum_files)\""));
        let reply = self.session.survey_step(script).await?.checked()?;
        let (toolchain, files) = (reply.parts().text("toolchain"), reply.parts().text("files"));
        let Install { setup, env, .. } = self.install;
        let place = (&self.connection.workdir, &self.host.distribution);
        let inputs = serde_json::json!([content, configure, steps, setup, env, toolchain, place]);
        Ok(cached_as(self.connection, "mpi", &format!("{inputs}{}", files.unwrap_or_default())))
    }

    async fn compile(&self, built: &mut Built, prefix: &str, content: &str) -> Result<(), Error> {
        let mut job = match &self.build.source {
            Source::Upload(path) => {
                let file = File::open(path).map_err(|error| unreadable(path, &error))?;
                Job::with_upload(self.connection, file).await?
            }
            _ => Job::fresh(self.connection),
        };
        let (started, log) =
            (Instant::now(), format!("{}/on-{}/output", job.folder(), self.host.node));
        let limit = humantime::format_duration(self.build.timeout);
        let details = format!(" from {built}, for at most {limit}; its log there is {log}");
        self.tell("Building", &details);

        match job.run(self.script(&job, prefix, content), self.build.timeout).await {
            Ok(reply) => judge(reply, built, &self.connection.workdir)?,
            Err(Error::Refused(why)) => {
                let so_far =
                    self.connection.request(Script::new().call("tail -c 4194304", [log])).await?;
                built.log = (so_far.status == 0).then(|| without_credentials(&so_far.log).into());
                return Err(Error::Refused(why));
            }
            Err(lost) => return Err(lost),
        }
        if built.state == BuildState::Built {
            self.tell("Built", &format!(" in {}", HumanDuration(started.elapsed())));
        }
        Ok(())
    }

    fn script(&self, job: &Job, prefix: &str, content: &str) -> Script {
        let SourceBuild { source, configure, steps, .. } = self.build;
        let unpack = |path: &str| script::words(["unpack_tarball", path, content]);
        let fetch = match source {
            Source::Upload(_) | Source::Packages(_) => unpack(&format!("{}/upload", job.folder())),
            Source::Tarball(path) => unpack(&self.connection.expand(path)),
            Source::Git { repository, .. } => {
                let mirror = self.mirror(repository);
                script::words(["check_out", &mirror.folder(), &mirror.address(), content])
            }
        };
        let options = script::words(configure);
        let own =
            steps.iter().map(|code| format!("own_mpi_step {} {options}", script::quote(code)));
        let usual = steps.is_empty().then(|| format!("usual_steps {options}"));
        let begin = script::words(["begin_mpi", prefix]);
        let mut stages = [begin, fetch].into_iter().chain(own).chain(usual);
        enter(self.install)
            .set("harness_slots", self.host.slots)
            .code(format_args!("{} && publish_mpi", stages.join(" && ")))
    }

    fn mirror<'m>(&'m self, repository: &'m str) -> Mirror<'m> {
        let Self { connection, install, .. } = *self;
        Mirror { connection, install, repository, limit: self.build.timeout }
    }

    pub fn tell(&self, verb: &str, rest: &str) {
        (self.request.tell)(&format!("{verb} {} on {}{rest}", self.install.name, self.host.name));
    }
}

fn judge(mut reply: Reply, built: &mut Built, workdir: &str) -> Result<(), Error> {
    if reply.status == 0 {
        built.state =
            if reply.parts().has("ready") { BuildState::Cached } else { BuildState::Built };
        return Ok(());
    }
    reply.log = without_credentials(&reply.log);
    built.log = Some(reply.log.as_str().into());
    let disk = reply.parts().text("failed");
    let is_full = disk.as_deref().and_then(space).is_some_and(|disk| disk.free_bytes < FULL);
    if is_full || build_log::says_disk_is_full(&reply.log) {
        return Err(Error::Refused(format!("{workdir} is full")));
    }
    if disk.is_none() {
        return reply.checked().map(drop);
    }
    built.state = BuildState::Failed;
    Err(Error::Refused(build_log::complaint(&reply.log)))
}

pub fn unreadable(path: &Utf8Path, error: &io::Error) -> Error {
    Error::Refused(format!("cannot read {path} on the controller: {error}"))
}
