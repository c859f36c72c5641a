//! One combination on one host or cluster with one MPI install, and all that the runner needs for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::launch::{Alternatives, Node};
use super::{InSuite, Recipe, Unbuilt};
use crate::config::inventory::Inventory;
use crate::config::scenario::{Command, Program, Scenario, Subject};
use crate::diagnosis::signature;
use crate::model::{
    BuildState, CaseResult, InstallFacts, Library, Params, Shard, Side, Target, Verdict,
};
use crate::mpi::{Launch, Transport};
use crate::programs::{Invocation, Request, Start};
use crate::support::script;

/// One planned case.
#[derive(Clone)]
pub struct Case {
    /// Stable across runs, and safe as a file name.
    pub id: String,
    /// The ids of the cases that stand for it while its host is down, or while its suite does not build.
    pub(super) stand_in_ids: Vec<String>,
    /// What tells it from the other cases of its scenario, for a person.
    pub name: String,
    pub scenario: Arc<Scenario>,
    pub host: Option<String>,
    pub params: Params,
    /// The family name that chooses its install.
    pub(super) family: Option<&'static str>,
    pub emulated: bool,
    pub readiness: Readiness,
    /// The build of its MPI, if that is what keeps it from running.
    pub unbuilt: Option<Arc<Unbuilt>>,
    pub in_suite: Option<InSuite>,
    /// It takes the place of a suite's tests, which are not known.
    pub(super) stands_for_a_suite: bool,
    /// The log of that suite's build, if the build is to blame.
    pub(super) suite_log: Option<Arc<str>>,
}

/// Whether a case can run.
#[derive(Clone)]
pub enum Readiness {
    Runnable(Box<Work>),
    /// It reads files, and launches no job.
    Comparable(Box<AbiPair>),
    /// Its suite must be built and must list its tests under this key. Then the plan is made again.
    Unlisted(Arc<str>, Box<Work>),
    /// Its verdict is known without running it.
    NotRunnable(Verdict, String),
}

/// All that the runner needs to run a case.
#[derive(Clone)]
pub struct Work {
    /// The first one launches.
    pub nodes: Arc<[Node]>,
    /// Their names, if they are a cluster's.
    pub hosts: Vec<String>,
    /// If its cluster has more nodes than it needs.
    pub alternatives: Option<Box<Alternatives>>,
    pub install: Arc<InstallFacts>,
    pub target: Option<Target>,
    /// The MPI library that the ranks must load.
    pub library: Option<Arc<Library>>,
    pub program: Arc<Program>,
    pub executable: Arc<Executable>,
    pub request: Request,
    /// The dialect markers in the benchmark's binary, which show its version.
    pub markers: Vec<String>,
    pub invocation: Invocation,
    pub transport: Option<Transport>,
    pub start: Start,
    pub launch: Arc<Launch>,
    pub env: Vec<(String, String)>,
    pub directory: Option<String>,
    /// That of the launching host.
    pub workdir: Arc<str>,
    pub timeout: Duration,
    /// Its suite or its scheduler allows no other case on its hosts meanwhile.
    pub wants_the_hosts: bool,
    pub shim: Option<Arc<Recipe>>,
    pub oversubscribed: bool,
    /// Its timings count: it has its hosts to itself, a slot for each rank, and no emulator.
    pub timed: bool,
    /// What a reader should know, whatever the verdict.
    pub notes: Vec<String>,
}

/// The two installs of an `abi` case, each with its core library.
#[derive(Clone)]
pub struct AbiPair {
    /// An index into the inventory's hosts.
    pub host: usize,
    pub old: (Arc<InstallFacts>, Arc<Library>),
    pub new: (Arc<InstallFacts>, Arc<Library>),
}

/// What each rank starts.
#[derive(Clone)]
pub enum Executable {
    Path(String),
    Built {
        recipe: Recipe,
        path: String,
    },
    /// A benchmark whose source is not built yet, or would not build. Its path and its options are unknown.
    Unbuilt(Recipe),
    /// The user's shell code, and assignments to the variables that it refers to.
    Code {
        variables: String,
        code: String,
        path: Option<String>,
    },
}

impl Case {
    /// An error that belongs to no host, so that something missing shows in every report.
    pub(super) fn placeholder(
        id: String,
        name: String,
        scenario: &Arc<Scenario>,
        reason: String,
    ) -> Self {
        Self {
            id,
            stand_in_ids: Vec::new(),
            name,
            scenario: Arc::clone(scenario),
            host: None,
            params: Params::new(),
            family: None,
            emulated: false,
            readiness: Readiness::NotRunnable(Verdict::Error, reason),
            unbuilt: None,
            in_suite: None,
            stands_for_a_suite: false,
            suite_log: None,
        }
    }

    /// The ids under which an earlier run may have stored it.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(&self.stand_in_ids)
    }

    /// Tests that depend on each other share a shard. Every shard lists a suite's tests.
    pub(super) fn is_in(&self, shard: Shard) -> bool {
        let Some(group) = self.in_suite.as_ref().and_then(|it| it.test.order.group.as_ref()) else {
            return matches!(self.readiness, Readiness::Unlisted(..))
                || shard.holds(&self.subject());
        };
        let params =
            [("program".into(), self.params["program"].clone()), ("test".into(), group.clone())];
        shard.holds(&Subject { params: &params.into(), ..self.subject() })
    }

    /// Where the run keeps the log of the failed build that is the case's verdict, and the log.
    pub fn build_log(&self) -> Option<(Utf8PathBuf, &str)> {
        match &self.suite_log {
            Some(log) => Some((format!("cases/{}/build.log", self.id).into(), log)),
            None => self.unbuilt.as_ref()?.log(),
        }
    }

    /// A result that is yet to be given its verdict.
    pub fn blank_result(&self) -> CaseResult {
        CaseResult { pending: false, ..self.result() }
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            id: &self.id,
            scenario: &self.scenario.name,
            host: self.host.as_deref(),
            params: &self.params,
            family: self.family,
        }
    }

    pub fn awaits_a_build(&self) -> bool {
        self.unbuilt.as_ref().is_some_and(|unbuilt| unbuilt.built.state == BuildState::Unbuilt)
    }

    pub fn side(&self) -> Option<Side> {
        self.scenario.compare.side_of(&self.subject())
    }

    pub fn work(&self) -> Option<&Work> {
        match &self.readiness {
            Readiness::Runnable(work) => Some(work),
            _ => None,
        }
    }

    pub fn is_to_run(&self) -> bool {
        matches!(self.readiness, Readiness::Runnable(_) | Readiness::Comparable(_))
    }

    /// The record of this case before it has run.
    pub fn result(&self) -> CaseResult {
        let (verdict, reason) = match &self.readiness {
            Readiness::NotRunnable(verdict, reason) => (*verdict, reason.clone()),
            _ => (Verdict::Error, "the run ended before this case had finished".into()),
        };
        let work = self.work();
        let of_suite = self.build_log().map(|(path, _)| CaseResult {
            signature: verdict.is_failure().then(|| signature::of_job("build")),
            evidence: vec![path],
            ..CaseResult::default()
        });
        CaseResult {
            id: self.id.clone(),
            name: self.name.clone(),
            scenario: self.scenario.name.clone(),
            host: self.host.clone(),
            hosts: work.map(|work| work.hosts.clone()).unwrap_or_default(),
            params: self.params.clone(),
            side: self.side(),
            verdict,
            reason,
            pending: self.is_to_run(),
            emulated: self.emulated,
            byte_order: work.and_then(|work| work.target).map(|target| target.byte_order),
            timed: work.is_some_and(|work| work.timed),
            oversubscribed: work.is_some_and(|work| work.oversubscribed),
            command: work.and_then(Work::known_command_line),
            notes: work.map(|work| work.notes.clone()).unwrap_or_default(),
            ..self.unbuilt.as_deref().map(Unbuilt::evidence).or(of_suite).unwrap_or_default()
        }
    }
}

impl Work {
    /// The cases of one cell mostly differ in their arguments alone, and a plan may hold very many.
    pub(super) fn share_with(&mut self, other: &Self) {
        self.workdir = Arc::clone(&other.workdir);
        if self.launch == other.launch {
            self.launch = Arc::clone(&other.launch);
        }
        // The path of a build has its key in it.
        if let (Executable::Built { .. } | Executable::Path(_), Some(path)) =
            (&*self.executable, self.executable.path())
            && other.executable.path() == Some(path)
        {
            self.executable = Arc::clone(&other.executable);
        }
    }

    /// `None` for a benchmark that is not built.
    pub fn known_command_line(&self) -> Option<String> {
        self.executable.awaited_build().is_none().then(|| self.command_line())
    }

    /// The launch as it would be typed on the host. The harness adds only its wrapper around each rank.
    pub fn command_line(&self) -> String {
        let assignment =
            |(name, value): &(String, String)| format!("{name}={}", script::quote(value));
        let of_launcher = self.install.entry.env.iter().chain(&self.launch.env);
        let mut words = of_launcher.map(assignment).chain([self.launcher()]).collect_vec();
        words.retain(|words| !words.is_empty());
        if !self.env.is_empty() {
            words.push("env".into());
            words.extend(self.env.iter().map(assignment));
        }
        let (variables, start) = self.start(None);
        words.push(match &*self.executable {
            Executable::Code { code, .. } if !Command::is_plain(code) => {
                script::in_own_shell(&format!("{variables}{start}"))
            }
            _ => start,
        });
        let of_suite = self.directory.as_ref().filter(|_| self.program.suite.is_some());
        let directory = of_suite.map(|directory| match &*self.executable {
            Executable::Built { recipe, .. } if !directory.starts_with(['/', '~']) => {
                format!("{}/{}/{directory}", self.workdir, recipe.folder_in_workdir())
            }
            _ => directory.clone(),
        });
        let change = directory.map(|directory| format!("cd {} &&", script::quote(&directory)));
        change.into_iter().chain(words).join(" ")
    }

    pub fn has_a_launcher(&self) -> bool {
        !matches!(self.start, Start::Singleton | Start::AsItIs)
    }

    /// The launcher and its arguments, if it has one.
    pub fn launcher(&self) -> String {
        if !self.has_a_launcher() {
            return String::new();
        }
        let launcher = self.launch.launcher.unwrap_or(&self.install.mpiexec);
        script::words([launcher].into_iter().chain(self.launch.args.iter().map(String::as_str)))
    }

    /// The shell that starts one rank, after the assignments that it needs. `workdir` is shell for
    /// the work directory, in place of the launching host's.
    pub fn start(&self, workdir: Option<&str>) -> (&str, String) {
        let (variables, program) = match &*self.executable {
            Executable::Built { recipe, .. }
                if let Some(workdir) = workdir
                    && recipe.has_its_executable() =>
            {
                ("", format!("{workdir}/{}", script::quote(&recipe.path_in_workdir())))
            }
            Executable::Path(path) | Executable::Built { path, .. } => ("", script::quote(path)),
            Executable::Unbuilt(recipe) => ("", script::quote(&recipe.executable)),
            Executable::Code { variables, code, .. } => {
                (variables.as_str(), code.trim().to_owned())
            }
        };
        let emulator = script::words(&self.install.entry.emulator);
        let words = [emulator, program, script::words(&self.invocation.args)];
        (variables, words.iter().filter(|words| !words.is_empty()).join(" "))
    }

    /// Whether no other case may run on its hosts meanwhile. knem and RDMA ports count for the whole host.
    pub fn is_exclusive(&self) -> bool {
        self.timed
            || self.oversubscribed
            || self.wants_the_hosts
            || self.transport.as_ref().is_some_and(Transport::is_counted_for_the_whole_host)
    }
}

impl Executable {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Path(path) | Self::Built { path, .. } => Some(path),
            Self::Code { path, .. } => path.as_deref(),
            Self::Unbuilt(_) => None,
        }
    }

    pub fn awaited_build(&self) -> Option<&Recipe> {
        match self {
            Self::Unbuilt(recipe) => Some(recipe),
            _ => None,
        }
    }
}

/// What has to be built for these cases, each as a host and an install's name.
pub fn builds_in_use(cases: &[Case], inventory: &Inventory) -> BTreeSet<(usize, String)> {
    let awaited = cases.iter().filter(|case| case.awaits_a_build()).flat_map(|case| &case.unbuilt);
    let awaited = awaited.unique_by(|it| (Arc::as_ptr(&it.hosts), &it.install));
    let own =
        awaited.flat_map(|unbuilt| unbuilt.hosts.iter().map(|host| (*host, &unbuilt.install)));
    let position = |name: &str| inventory.hosts.iter().position(|host| host.name == name);
    let launcher =
        |place: &str| position(place).or_else(|| inventory.cluster(place)?.hosts.first().copied());
    let used =
        cases.iter().filter_map(|case| case.host.as_ref().zip(case.params.get("mpi"))).unique();
    let compilers = used.filter_map(|(place, mpi)| {
        let (host, name) = inventory.hosts[launcher(place)?].install(mpi)?.build_with.as_ref()?;
        Some((position(host)?, name))
    });
    let others = cases.iter().filter(|case| !case.scenario.matrix.built_with.is_empty());
    let others = others
        .filter_map(|case| Some((launcher(case.host.as_ref()?)?, case.params.get("built_with")?)));
    own.chain(compilers).chain(others).unique().map(|(host, name)| (host, name.clone())).collect()
}
