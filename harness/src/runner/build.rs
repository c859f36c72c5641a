//! Gets a case's programs into its nodes' caches: built there, or built elsewhere and carried over.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Seek;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::OnceCell;
use tracing::{info, warn};

use super::{Runner, Trouble};
use crate::plan::{Executable, Recipe, Work};
use crate::remote::{self, Connection, Job};
use crate::scenario::Steps;
use crate::script::{self, Script};
use crate::survey;

const LIMIT: Duration = Duration::from_secs(3600);
const LARGEST_BUILD: u64 = 4 << 30;

type Outcome = Rc<OnceCell<Result<(), Trouble>>>;

/// By connection and key, so that each is built once however many cases wait for it, and is looked
/// for again on a host that may have rebooted.
#[derive(Default)]
pub struct Builds(RefCell<HashMap<(String, String), Outcome>>);

impl Builds {
    /// Gives the witness's path within the work directory, if there is one.
    pub async fn provide(
        &self,
        runner: &Runner<'_>,
        work: &Work,
    ) -> Result<Option<String>, Trouble> {
        let everywhere = async |recipe| {
            try_join_all(work.nodes.iter().map(|node| self.on_host(runner, recipe, node.host)))
                .await
        };
        let program = async {
            match &work.executable {
                Executable::Built { recipe, .. } => everywhere(recipe).await.map(drop),
                _ => Ok(()),
            }
        };
        let witness = async {
            let Some(recipe) = &work.witness else { return Ok(None) };
            match everywhere(recipe).await {
                Ok(_) => Ok(Some(recipe.path_in_workdir())),
                Err(trouble @ Trouble::Remote(_)) => Err(trouble),
                // A case can do without it, and then says what it could not prove.
                Err(trouble) => {
                    warn!(?trouble, "no witness");
                    Ok(None)
                }
            }
        };
        let (program, witness) = tokio::join!(program, witness);
        program.and(witness)
    }

    async fn on_host(
        &self,
        runner: &Runner<'_>,
        recipe: &Recipe,
        host: usize,
    ) -> Result<(), Trouble> {
        let builder = runner.sites[recipe.host].connection().await?;
        self.once(&builder, recipe, build(runner, &builder, recipe)).await?;
        let connection = runner.sites[host].connection().await?;
        self.once(&connection, recipe, carry(&builder, &connection, recipe)).await
    }

    /// Only a build that fails by itself is not tried again.
    async fn once(
        &self,
        connection: &Connection,
        recipe: &Recipe,
        work: impl Future<Output = Result<(), Trouble>>,
    ) -> Result<(), Trouble> {
        let outcome = Rc::clone(
            self.0.borrow_mut().entry((connection.id.clone(), recipe.key.clone())).or_default(),
        );
        let settle = async || match work.await {
            outcome @ (Ok(()) | Err(Trouble::Build(_))) => Ok(outcome),
            Err(trouble) => Err(trouble),
        };
        outcome.get_or_try_init(settle).await?.clone()
    }
}

async fn is_cached(connection: &Connection, recipe: &Recipe) -> Result<bool, remote::Error> {
    Ok(connection.request(Script::new().call("is_cached", recipe.cache_entry())).await?.status == 0)
}

async fn build(
    runner: &Runner<'_>,
    connection: &Connection,
    recipe: &Recipe,
) -> Result<(), Trouble> {
    if is_cached(connection, recipe).await? {
        return Ok(());
    }
    let _turn = runner.slots.for_build(recipe.host).await;
    info!(program = recipe.executable, mpi = recipe.install.name, "building");
    let mut job = Job::with_upload(connection, recipe.sources.archive.as_slice()).await?;
    let reply = job.run(steps(recipe), LIMIT).await?;
    match reply.status {
        0 => Ok(()),
        _ if survey::build_log::says_disk_is_full(&reply.log) => {
            Err(remote::Error::Refused(format!("{} is full", connection.workdir)).into())
        }
        _ => Err(Trouble::Build(reply.log)),
    }
}

fn steps(recipe: &Recipe) -> Script {
    let script = survey::enter(&recipe.install.entry).code("set -e");
    let common = ["-g".to_owned()].into_iter().chain(recipe.flags.iter().cloned());
    let script = match &recipe.sources.steps {
        Steps::Compile { files, flags } => {
            let output = ["-o".to_owned(), format!("./{}", recipe.executable)];
            let files = files.iter().map(|file| {
                if file.starts_with(['-', '@']) { format!("./{file}") } else { file.clone() }
            });
            let words = common
                .chain(output)
                .chain(files)
                .chain(flags.iter().cloned())
                .chain(["-lm".into()]);
            script.code("unpack").call("step", [recipe.compiler.clone()].into_iter().chain(words))
        }
        Steps::Own { tarball, commands, flags, .. } => {
            let flags = script::words(common.chain(flags.iter().cloned()));
            let variables =
                [("CC", &recipe.compiler), ("MPICC", &recipe.compiler), ("CFLAGS", &flags)];
            let script = script
                .call("unpack", tarball)
                .export(&variables.map(|(name, value)| (name.to_owned(), value.clone())));
            commands.iter().fold(script, |script, command| script.call("own_step", [command]))
        }
    };
    script.call("publish", recipe.cache_entry())
}

/// Through the controller, since hosts share no file system and need not reach each other.
async fn carry(from: &Connection, to: &Connection, recipe: &Recipe) -> Result<(), Trouble> {
    if is_cached(to, recipe).await? {
        return Ok(());
    }
    let mut packing = Job::new(from, Job::fresh_id());
    packing.run(Script::new().call("pack", [&recipe.key]), LIMIT).await?.checked()?;
    let mut archive = tempfile::tempfile()?;
    from.download(&format!("{}/download", packing.folder()), LARGEST_BUILD, &mut archive).await?;
    archive.rewind()?;

    let script = Script::new().code("set -e").code("unpack").call("publish", recipe.cache_entry());
    Job::with_upload(to, archive).await?.run(script, LIMIT).await?.checked()?;
    Ok(())
}
