//! Makes the scenario of one job from the stored one, by removing every other case and each setting that the job lacks.

use std::time::Duration;

use itertools::Itertools;

use super::Reproducer;
use super::sizing::{self, variables_in};
use crate::model::CaseResult;
use crate::narrow::search::{Setting, Size, TrialJob};
use crate::support::yaml::Tree;

impl Reproducer<'_> {
    /// The case as it ran.
    pub fn given(&self) -> TrialJob {
        let (stored, scenario) = (self.stored, &self.stored.scenario);
        let names = |key| scenario.get(key).entries().into_iter().map(|(name, _)| name.to_owned());
        let settings = (names("env").map(Setting::Env))
            .chain(names("mca").map(Setting::Mca))
            .chain(self.launcher_options().into_iter().map(Setting::LauncherArgs))
            .chain(stored.case.params.get("transport").map(|_| Setting::Transport));
        TrialJob {
            ranks: stored.count("ranks"),
            nodes: stored.count("nodes"),
            size: Size::AsGiven,
            settings: settings.unique().collect(),
        }
    }

    /// Each option with the values that follow it, since neither makes sense alone.
    fn launcher_options(&self) -> Vec<Vec<String>> {
        let words = self.stored.scenario.get("launcher_args").texts();
        let is_value = |word: &str| !word.starts_with('-') || word.parse::<f64>().is_ok();
        let options = words.chunk_by(|_, next| is_value(next));
        options.map(|words| words.iter().map(|word| (*word).to_owned()).collect()).collect()
    }

    pub(super) fn tree(&self, job: &TrialJob, wait: Option<Duration>, attempts: u32) -> Tree {
        let (stored, scenario) = (self.stored, &self.stored.scenario);
        let own = |key: &'static str| (key, scenario.get(key).clone());
        let kept = |key: &'static str, setting: fn(String) -> Setting| {
            let entries = scenario.get(key).entries().into_iter();
            let kept = entries.filter(|(name, _)| job.settings.contains(&setting((*name).into())));
            (key, Tree::map(kept.map(|(name, value)| (name, value.clone()))))
        };
        let mut options = self.launcher_options();
        options.retain(|words| job.settings.contains(&Setting::LauncherArgs(words.clone())));
        let (program, sizes) = self.sized(&job.size);
        let silence = wait.map(|wait| ("silence", Tree::text(format!("{}s", wait.as_secs()))));
        let how = [
            kept("env", Setting::Env),
            kept("mca", Setting::Mca),
            ("launcher_args", Tree::list(options.concat())),
            ("sizes", sizes),
            own("iterations"),
        ];
        let filled =
            ["command", "executable", "args", "directory", "tests"].map(|key| program.get(key));
        let vars = self.vars(job, filled.into_iter().chain(how.iter().map(|(_, tree)| tree)));
        let what = [
            ("name", Tree::text(&stored.case.scenario)),
            ("where", self.place(job)),
            ("programs", Tree::map([(stored.param("program"), program)])),
            ("matrix", self.matrix(job)),
            ("vars", vars),
        ];
        let limits = [
            own("sanitize"),
            own("timeout"),
            silence.unwrap_or_else(|| own("silence")),
            ("repeat", if attempts > 1 { Tree::text(attempts) } else { Tree::Null }),
            own("cores"),
        ];
        Tree::map(what.into_iter().chain(how).chain(limits))
    }

    /// The program's entry and the scenario's `sizes`.
    fn sized(&self, size: &Size) -> (Tree, Tree) {
        let mut program = self.program.clone();
        let (min, max) = match *size {
            Size::Only(bytes) => (Some(bytes), bytes),
            Size::Sweep { min, max } => (min, max),
            Size::AsGiven | Size::Variable(..) => {
                return (program, self.stored.scenario.get("sizes").clone());
            }
        };
        program.replace("args", Tree::list(sizing::args_without_sizes(&self.program)));
        let min = min.map_or(Tree::Null, Tree::text);
        (program, Tree::map([("min", min), ("max", Tree::text(max))]))
    }

    fn matrix(&self, job: &TrialJob) -> Tree {
        let asked = self.stored.scenario.get("matrix");
        let axes = [
            ("program", true),
            ("test", !self.stored.scenario.get("vars").has("test")),
            ("mpi", true),
            ("built_with", asked.has("built_with")),
            ("transport", job.settings.contains(&Setting::Transport)),
            ("arch", asked.has("arch")),
            ("bits", asked.has("arch") || asked.has("bits")),
        ];
        let pinned = axes
            .into_iter()
            .filter(|(_, is_pinned)| *is_pinned)
            .filter_map(|(axis, _)| Some((axis, Tree::text(self.stored.case.params.get(axis)?))));
        let shape = [("ranks", Tree::text(job.ranks)), ("nodes", Tree::text(job.nodes))];
        Tree::map(pinned.chain(shape))
    }

    /// Keeps only the variables that are still used, since an unused variable is an error.
    fn vars<'t>(&self, job: &TrialJob, users: impl Iterator<Item = &'t Tree>) -> Tree {
        let used = users.flat_map(variables_in).collect_vec();
        let names = self.stored.scenario.get("vars").entries().into_iter().map(|(name, _)| name);
        Tree::map(names.filter(|name| used.contains(name)).map(|name| match &job.size {
            Size::Variable(size, bytes) if size == name => (name, Tree::text(bytes)),
            _ => (name, Tree::text(self.stored.param(name))),
        }))
    }

    /// The nodes of an allocation on which a job is to run. On fewer nodes, it keeps the one on which it failed.
    pub fn allocated_nodes(&self, job: &TrialJob) -> Vec<String> {
        let CaseResult { hosts, failures, .. } = &self.stored.case;
        if !self.stored.has_a_scheduler() {
            return Vec::new();
        }
        let failed = failures.first().and_then(|failure| failure.host.as_ref());
        let first = failed.filter(|it| (job.nodes as usize) < hosts.len() && hosts.contains(it));
        first.into_iter().chain(hosts).unique().take(job.nodes as usize).cloned().collect()
    }

    /// On one node, a cluster's job goes to the host on which it failed, which may be the only bad one.
    fn place(&self, job: &TrialJob) -> Tree {
        let stored = self.stored;
        let mut hosts = stored.inventory_hosts();
        // An older run names no nodes. Without `hosts` or `tags`, its job got the cluster's first hosts.
        let is_plain = ["hosts", "tags"].iter().all(|key| !stored.scenario.get("where").has(key));
        let is_allocated = stored.has_a_scheduler();
        let failed = stored.case.failures.first().and_then(|failure| failure.host.as_deref());
        if let Some(failed) = failed.filter(|failed| job.nodes == 1 && hosts.contains(failed)) {
            hosts = vec![failed];
        }
        hosts.truncate(job.nodes as usize);
        match stored.inventory {
            Tree::Null => Tree::Null,
            _ if is_allocated || (job.nodes > 1 && is_plain && stored.case.hosts.is_empty()) => {
                Tree::map([("clusters", Tree::text(stored.place()))])
            }
            _ => Tree::map([("hosts", Tree::list(hosts))]),
        }
    }
}
