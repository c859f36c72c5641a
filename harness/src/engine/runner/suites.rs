//! The hosts' part in a suite: building it and listing its tests, and providing one test's executable.

use std::collections::HashSet;
use std::io::Seek;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::join_all;
use itertools::Itertools;

use super::build::{Builds, LARGEST_BUILD, LIMIT};
use super::slots::Slots;
use super::{AttemptError, Result};
use crate::config::scenario::{Steps, SuiteTest, Tests};
use crate::hosts::remote::{Job, Reply};
use crate::hosts::survey::{self, HostSession, build_log};
use crate::model::{Params, Verdict};
use crate::plan::{
    Case, Executable, InSuite, Listing, Listings, NoListing, Readiness, Recipe, Work,
};
use crate::suites::{ctest, testlist};
use crate::support::script::Script;

/// Builds the suites that these cases stand for, and asks each for its tests.
pub async fn list_tests(
    cases: &[Case],
    sessions: &[HostSession],
    rebuild: Option<i64>,
    tell: &dyn Fn(&str),
) -> Listings {
    let builds = Builds::new(sessions, Rc::new(Slots::new(sessions, None)), rebuild);
    let unlisted = cases.iter().filter_map(|case| match &case.readiness {
        Readiness::Unlisted(key, work) => Some((key, work)),
        _ => None,
    });
    let listings = unlisted.unique_by(|(key, _)| *key).map(async |(key, work)| {
        let (program, mpi) = (&work.program.name, &work.install.name);
        let host = &sessions[work.nodes[0].host].entry.name;
        tell(&format!(
            "Listing the tests of {program} for {mpi} on {host}, which builds it if need be"
        ));
        (Arc::clone(key), list(&builds, work).await.map_err(no_listing))
    });
    join_all(listings).await.into_iter().collect()
}

fn no_listing(error: AttemptError) -> NoListing {
    let AttemptError::Build(log) = error else {
        let reason = format!("cannot list the suite's tests: {error}");
        return NoListing { verdict: Verdict::Error, reason, build_log: None };
    };
    let reason = format!("the suite would not build: {}", build_log::compiler_error(&log));
    NoListing { verdict: Verdict::Failed, reason, build_log: Some(log.into()) }
}

/// Goes to the top of the built sources, with the environment that the build had.
fn enter(recipe: &Recipe) -> Script {
    let compilers = recipe.compilers();
    let variables = match &recipe.sources.steps {
        Steps::Own { flags, .. } => compilers.variables(&recipe.sources, flags),
        Steps::Compile { .. } => Vec::new(),
    };
    survey::enter(&recipe.install.entry)
        .call("use_search_paths", [compilers.prefix()])
        .export(&variables)
        .code(format_args!("enter_suite {} || exit", recipe.key))
}

async fn list(builds: &Builds<'_>, work: &Work) -> Result<Listing> {
    let (Executable::Built { recipe, .. }, Some(suite)) = (&*work.executable, &work.program.suite)
    else {
        return Err(AttemptError::Local("it has no sources".into()));
    };
    builds.on_host(recipe, recipe.host).await?;
    let host = builds.sessions[recipe.host].connection().await?;
    let start = enter(recipe).code("reply_build_failure").code("part listing");
    let (reply, tests) = match suite {
        Tests::Listed(tests) => return Ok(Listing { tests: tests.clone(), note: None }),
        Tests::Testlist(path) => {
            let reply = host.task(start.call("reply_testlists", [path]), LIMIT).await?;
            let tests = testlist::read(path, &lists_in(&reply, builds, work));
            (reply, tests)
        }
        Tests::Ctest(folder) => {
            let reply = host.task(start.call("reply_ctest", [folder]), LIMIT).await?;
            let (parts, launcher) = (reply.parts(), &recipe.install.mpiexec);
            let project = ctest::Project { tops: parts.texts("top").collect(), folder, launcher };
            let tests = match parts.bytes("json") {
                Some(json) => ctest::read(json, &project),
                None => Err(parts.text("problem").unwrap_or_else(|| reply.log.clone())),
            };
            (reply, tests)
        }
    };
    let mut tests = match (tests, reply.parts().text("failure")) {
        (Ok(tests), _) if !tests.is_empty() => tests,
        (_, Some(log)) => return Err(AttemptError::Build(log)),
        (tests, None) => tests.map_err(AttemptError::Local)?,
    };

    let mut bare = tests.iter_mut().filter(|test| test.is_looked_up).collect_vec();
    if !bare.is_empty() {
        let place = |test: &&mut SuiteTest| {
            let directory = test.directory.as_ref().map(|it| it.fill(&Params::new()));
            [directory, test.executable.clone()].map(Option::unwrap_or_default)
        };
        let script = enter(recipe).call("reply_lookups", bare.iter().flat_map(place));
        let reply = host.task(script, LIMIT).await?.checked()?;
        bare.iter_mut()
            .zip(reply.parts().texts("found"))
            .for_each(|(test, path)| test.executable = Some(path));
    }
    Ok(Listing { tests: tests.into_iter().map(Arc::new).collect(), note: builds.caveat(work) })
}

fn lists_in(reply: &Reply, builds: &Builds, work: &Work) -> testlist::Found {
    let parts = reply.parts();
    let lists =
        parts.groups("list", &["folders"]).filter_map(|it| it.text("list").zip(it.text("text")));
    let folders = parts.text("folders").unwrap_or_default();
    let facts = builds.sessions[work.nodes[0].host].facts.as_ref();
    testlist::Found {
        lists: lists.collect(),
        folders: folders.lines().map(|path| path.trim_start_matches("./").to_owned()).collect(),
        runtests: parts.text("runtests").unwrap_or_default(),
        memory_bytes: facts.and_then(|facts| facts.memory_bytes),
        has_own_expectation: work.program.has_own_expectation,
    }
}

impl Builds<'_> {
    /// A note for a test whose suite did not build whole.
    pub fn unbuilt_part(&self, work: &Work) -> Option<String> {
        let Executable::Built { recipe, .. } = &*work.executable else { return None };
        self.partly_built.borrow().get(&recipe.key).cloned()
    }

    /// Once the suite is on the case's nodes. `turn` keeps two runs of `make` out of one suite.
    pub async fn provide_test(
        &self,
        work: &Work,
        suite: &InSuite,
        turn: &tokio::sync::Mutex<()>,
    ) -> Result<()> {
        let Executable::Built { recipe, .. } = &*work.executable else { return Ok(()) };
        let has_test = Script::new().call("has_test", [&recipe.key, &recipe.executable]);
        let builder = self.sessions[recipe.host].connection().await?;
        if builder.request(has_test.clone()).await?.status != 0 {
            let _turn = turn.lock().await;
            let _slot = self.slots.for_build(recipe.host).await;
            let targets = suite.test.make.iter().flat_map(|(folder, target)| [folder, target]);
            let others = suite.listing.tests.iter().flat_map(|test| &test.executable).unique();
            let script = enter(recipe)
                .call("make_test", [&recipe.executable].into_iter().chain(targets))
                .code("[ $? -ne 0 ] || part made")
                .code("[ -f .harness-failure ] || exit 0")
                .code("reply_build_failure")
                .call("reply_missing", others);
            if let Some(log) = check_made(&builder.task(script, LIMIT).await?, recipe, suite)? {
                let error = build_log::compiler_error(&log);
                let note = format!("a part of the suite would not build: {error}");
                self.partly_built.borrow_mut().insert(recipe.key.clone(), note);
            }
        }
        for node in
            work.nodes.iter().filter(|it| it.host != recipe.host && !suite.test.make.is_empty())
        {
            let host = self.sessions[node.host].connection().await?;
            if host.request(has_test.clone()).await?.status != 0 {
                let mut file = tempfile::tempfile()?;
                let path = format!("{}/{}", builder.workdir, recipe.path_in_workdir());
                builder.download(&path, LARGEST_BUILD, &mut file).await?;
                file.rewind()?;
                let place = Script::new().call("place_test", [&recipe.key, &recipe.executable]);
                Job::with_upload(&host, file).await?.run(place, LIMIT).await?.checked()?;
            }
        }
        Ok(())
    }
}

/// A failed step is the failure of the tests that it left unbuilt. If there are none, it is every test's. Gives the
/// log of a failed step that this test is spared.
fn check_made(reply: &Reply, recipe: &Recipe, suite: &InSuite) -> Result<Option<String>> {
    let parts = reply.parts();
    match (parts.has("made"), parts.text("failure")) {
        (true, Some(log)) if !stopped_a_test(&log, parts.texts("missing").collect(), suite) => {
            Err(AttemptError::Build(log))
        }
        (true, log) => Ok(log),
        (false, Some(log)) if suite.test.make.is_empty() => Err(AttemptError::Build(log)),
        (false, _) => {
            let missing = format!("the build made no executable {}", recipe.executable);
            Err(AttemptError::Build(format!("{}\n{missing}", reply.log)))
        }
    }
}

/// A test that is skipped, or compiled only when its turn comes, may be missing anyway. It counts if `make` names it.
fn stopped_a_test(log: &str, missing: HashSet<String>, suite: &InSuite) -> bool {
    let errors = log.lines().filter(|line| line.contains("***") || line.starts_with("FAILED:"));
    let named: HashSet<_> =
        errors.flat_map(|line| line.split(['/', ' ', '[', ']', '\''])).collect();
    let stems: HashSet<_> = named.iter().filter_map(|word| word.split('.').next()).collect();
    suite.listing.tests.iter().any(|test| {
        let Some(path) = test.executable.as_ref().filter(|it| missing.contains(*it)) else {
            return false;
        };
        let file = path.rsplit('/').next().unwrap_or(path);
        (test.skip.is_none() && test.make.is_empty())
            || named.contains(file)
            || stems.contains(file)
    })
}
