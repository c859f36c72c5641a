//! Gets a case's programs into its nodes' caches: built there, or built elsewhere and copied.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io::Seek;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::OnceCell;
use tracing::{info, warn};

use super::slots::Slots;
use super::{AttemptError, Result};
use crate::config::scenario::Steps;
use crate::hosts::remote::{self, Connection, Job};
use crate::hosts::survey::{self, HostSession, named_files};
use crate::model::BenchmarkBuild;
use crate::plan::{Executable, Recipe, Work};
use crate::support::script::{self, Script};
use crate::{mpi, programs};

pub const LIMIT: Duration = Duration::from_secs(3600);
pub const LARGEST_BUILD: u64 = 4 << 30;
/// The statuses by which `probes/packaging/build.sh` says that the install lacks a binding, or the host a tool.
const NOT_IN_INSTALL: i32 = 77;
const NOT_ON_HOST: i32 = 69;
const KEEP_GOING: &str = "export MAKEFLAGS=\"-k ${MAKEFLAGS:-}\"";
const TRACER: &str = include_str!("../../../agent/build_tracer.c");

type Outcome = Rc<OnceCell<Result<()>>>;

/// The programs that this run has built or copied so far.
pub struct Builds<'a> {
    pub sessions: &'a [HostSession],
    pub slots: Rc<Slots>,
    /// The name of this run, if it may use no earlier run's builds.
    rebuild: Option<i64>,
    /// By connection and key, so that each is built once however many cases wait for it, and is
    /// looked for again on a host that may have rebooted.
    outcomes: RefCell<HashMap<(String, String), Outcome>>,
    /// The keys of those that an earlier run had left in the cache.
    reused: RefCell<HashSet<String>>,
    /// By key, a note on each suite whose last build step failed.
    pub partly_built: RefCell<HashMap<String, String>>,
}

impl<'a> Builds<'a> {
    pub fn new(sessions: &'a [HostSession], slots: Rc<Slots>, rebuild: Option<i64>) -> Self {
        let (outcomes, reused, partly_built) = Default::default();
        Self { sessions, slots, rebuild, outcomes, reused, partly_built }
    }

    /// A note for a case whose program came from the cache, though its steps could read anything.
    pub fn caveat(&self, work: &Work) -> Option<String> {
        let Executable::Built { recipe, .. } = &*work.executable else { return None };
        let is_built_in = recipe.is_a_copy() || recipe.sources.tests_the_package;
        let has_steps = matches!(recipe.sources.steps, Steps::Own { .. }) && !is_built_in;
        (has_steps && self.reused.borrow().contains(&recipe.key))
            .then(|| named_files::caveat(&work.program.name))
    }

    /// Gives the shim's path within the work directory, if there is one.
    pub async fn provide(&self, work: &Work) -> Result<Option<String>> {
        let everywhere = async |recipe| {
            try_join_all(work.nodes.iter().map(|node| self.on_host(recipe, node.host))).await
        };
        let program = async {
            match &*work.executable {
                Executable::Built { recipe, .. } => everywhere(recipe).await.map(drop),
                Executable::Unbuilt(recipe) => Err(match benchmark_build(self.sessions, recipe) {
                    Some(BenchmarkBuild::Failed(log)) => AttemptError::Build(log.clone()),
                    Some(BenchmarkBuild::Error(why)) => {
                        AttemptError::NotStarted(format!("cannot build the benchmark: {why}"))
                    }
                    _ => AttemptError::NotStarted("the benchmark has not been built".into()),
                }),
                _ => Ok(()),
            }
        };
        let shim = async {
            let Some(recipe) = &work.shim else { return Ok(None) };
            match everywhere(recipe).await {
                Ok(_) => Ok(Some(recipe.path_in_workdir())),
                Err(error @ AttemptError::Remote(_)) => Err(error),
                // A case can do without it, and then says what it could not prove.
                Err(error) => {
                    warn!(?error, "no shim");
                    Ok(None)
                }
            }
        };
        let (program, shim) = tokio::join!(program, shim);
        program.and(shim)
    }

    pub async fn on_host(&self, recipe: &Recipe, host: usize) -> Result<()> {
        let connection = self.sessions[host].connection().await?;
        // A node that has its copy no longer needs the host that built it, which may have been lost.
        let key = (connection.id.clone(), recipe.key.clone());
        if let Some(outcome) = self.outcomes.borrow().get(&key).and_then(|it| it.get()) {
            return outcome.clone();
        }
        let builder = self.sessions[recipe.host].connection().await?;
        self.once(&builder, recipe, self.build(&builder, recipe)).await?;
        self.once(&connection, recipe, copy_build(&builder, &connection, recipe)).await
    }

    /// Does `work` once for each connection and recipe. A build error is remembered, and any other error is retried.
    async fn once(
        &self,
        connection: &Connection,
        recipe: &Recipe,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let key = (connection.id.clone(), recipe.key.clone());
        let outcome = Rc::clone(self.outcomes.borrow_mut().entry(key).or_default());
        let settle = async || match work.await {
            outcome @ (Ok(()) | Err(AttemptError::Build(_) | AttemptError::Untestable { .. })) => {
                Ok(outcome)
            }
            Err(error) => Err(error),
        };
        outcome.get_or_try_init(settle).await?.clone()
    }

    async fn build(&self, host: &Connection, recipe: &Recipe) -> Result<()> {
        if benchmark_build(self.sessions, recipe).is_some() && cached(host, recipe).await?.is_some()
        {
            return Ok(());
        }
        let rebuild = self.rebuild;
        if is_current(host, recipe, rebuild).await? {
            if rebuild.is_none() {
                self.reused.borrow_mut().insert(recipe.key.clone());
            }
            return Ok(());
        }
        let _turn = self.slots.for_build(recipe.host).await;
        Box::pin(make(host, recipe, rebuild)).await
    }
}

/// What became of the recipe, if it is for benchmarks. Those are built before the cases start.
fn benchmark_build<'a>(sessions: &'a [HostSession], recipe: &Recipe) -> Option<&'a BenchmarkBuild> {
    sessions[recipe.host].facts.as_ref()?.benchmark_builds.get(&recipe.key)
}

/// Whether the host's cache has a build that will do. `rebuild` names a run that may use only its own builds.
pub async fn is_current(host: &Connection, recipe: &Recipe, rebuild: Option<i64>) -> Result<bool> {
    let words = [name_of(rebuild)].into_iter().chain(recipe.cache_entry());
    Ok(host.request(Script::new().call("is_current", words)).await?.status == 0)
}

fn name_of(rebuild: Option<i64>) -> String {
    rebuild.map(|name| name.to_string()).unwrap_or_default()
}

/// Builds into the host's cache.
pub async fn make(host: &Connection, recipe: &Recipe, rebuild: Option<i64>) -> Result<()> {
    info!(program = recipe.executable, mpi = recipe.install.name, "building");
    let mut job = Job::with_upload(host, recipe.sources.archive.as_slice()).await?;
    let reply = job.run(steps(recipe, &name_of(rebuild)), LIMIT).await?;
    match reply.status {
        0 => Ok(()),
        _ if survey::build_log::says_disk_is_full(&reply.log) => {
            Err(remote::Error::Refused(format!("{} is full", host.workdir)).into())
        }
        status @ (NOT_IN_INSTALL | NOT_ON_HOST) if recipe.sources.tests_the_package => {
            let why = reply.log.lines().next_back().unwrap_or_default().to_owned();
            Err(AttemptError::Untestable { why, not_in_install: status == NOT_IN_INSTALL })
        }
        _ => Err(AttemptError::Build(reply.log)),
    }
}

fn steps(recipe: &Recipe, rebuild: &str) -> Script {
    let (install, compiler) = (&recipe.install, &recipe.compiler);
    let prefix = install.entry.prefix.as_deref();
    let compilers = recipe.compilers();
    let begin = |tarball: Option<&String>| {
        survey::enter(&install.entry)
            .code("set -e")
            .call("unpack", tarball)
            .call("use_search_paths", [compilers.prefix()])
            .call("watch_inputs", [TRACER])
    };
    let script = match &recipe.sources.steps {
        Steps::Compile { files, flags } => {
            // The plan has skipped a case that lacks one of its compilers.
            let commands = compilers.commands(files, flags, &recipe.executable).unwrap_or_default();
            commands.iter().fold(begin(None), |script, command| script.call("step", command))
        }
        Steps::Own { tarball, commands, flags, .. } => {
            let variables = compilers.variables(&recipe.sources, flags);
            let tools =
                compilers.scripts().into_iter().flat_map(|(name, code)| [name.to_owned(), code]);
            let script = begin(tarball.as_ref()).export(&variables).call("use_tools", tools);
            let is_a_suite = recipe.sources.steps.make_a_suite();
            let script = if is_a_suite { script.code(KEEP_GOING) } else { script };
            commands.iter().enumerate().fold(script, |script, (index, command)| {
                let may_fail = is_a_suite && index + 1 == commands.len();
                script.call(if may_fail { "last_suite_step" } else { "own_step" }, [command])
            })
        }
    };
    let library = install.library.as_ref().map_or("", |library| &library.path);
    let own =
        [&install.name, prefix.unwrap_or_default(), library, &mpi::library_pattern(), compiler];
    let script = match recipe.sources.benchmarks {
        Some(_) => script.call("has_a_benchmark", programs::installed().flat_map(|(_, it)| it)),
        None => script,
    };
    script
        .code("record_inputs")
        .call("refuse_other_mpis", own.into_iter().chain(recipe.flags.iter().map(String::as_str)))
        .write("\"$build/files/.harness-rebuild\"", rebuild)
        .call("publish", recipe.cache_entry())
}

/// What distinguishes the host's cached build from others with its key. `None` if it has no such build.
async fn cached(connection: &Connection, recipe: &Recipe) -> Result<Option<String>, remote::Error> {
    let entry = script::words(recipe.cache_entry());
    let script = Script::new()
        .code(format_args!("is_cached {entry} && reply entry \"$(describe_entry \"$entry\")\""));
    Ok(connection.request(script).await?.parts().text("entry"))
}

/// Copies a build through the controller, since hosts need not share a file system or reach each other.
async fn copy_build(from: &Connection, to: &Connection, recipe: &Recipe) -> Result<()> {
    let (original, copy) = tokio::try_join!(cached(from, recipe), cached(to, recipe))?;
    if copy.is_some() && copy == original {
        return Ok(());
    }
    let mut packing = Job::fresh(from);
    packing.run(Script::new().call("pack", [&recipe.key]), LIMIT).await?.checked()?;
    let mut archive = tempfile::tempfile()?;
    from.download(&format!("{}/download", packing.folder()), LARGEST_BUILD, &mut archive).await?;
    archive.rewind()?;

    let script = Script::new().code("set -e").code("unpack").call("publish", recipe.cache_entry());
    Job::with_upload(to, archive).await?.run(script, LIMIT).await?.checked()?;
    Ok(())
}
