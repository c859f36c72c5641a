//! A job, and its command line while a family writes it.

use std::iter::repeat_n;

use itertools::Itertools;

use super::Transport;
use super::transport::{Memory, Network, Route};
use super::version::Feature;
use crate::model::{Devices, MpiBuild};

/// The usual remedies for a transport that a build lacks, and for one that no build of its kind has.
pub(super) const ANOTHER_BUILD: &str = "use a build that has it";
pub(super) const ANOTHER_TRANSPORT: &str = "choose another transport for it";

/// A job to launch.
#[derive(Default)]
pub struct JobSpec<'a> {
    pub ranks: u32,
    /// Each node's address and number of ranks. Empty for a job on the launching host alone.
    pub nodes: &'a [(String, u32)],
    /// There are more ranks than slots.
    pub oversubscribed: bool,
    /// Other jobs may run on the same processors, so the ranks must not be bound to the first ones.
    pub shares_host: bool,
    pub as_root: bool,
    /// The ranks run under an emulator such as qemu-user.
    pub emulated: bool,
    pub transport: Option<&'a Transport>,
    /// The program is known to send by one-sided operations alone.
    pub is_one_sided: bool,
    /// The program attaches to its ranks with `ptrace`.
    pub attaches_a_debugger: bool,
    /// The job gets no setting that it can start without, as a user's first job would not.
    pub is_plain: bool,
    /// TCP goes over the interfaces that the MPI chooses, even within one node.
    pub uses_real_interfaces: bool,
    /// The scenario's `mca`.
    pub mca: &'a [(String, String)],
    /// The scenario's `launcher_args`.
    pub launcher_args: &'a [String],
    /// The scenario's `env`, which the harness gives each rank after [`Launch::env`].
    pub env: &'a [(String, String)],
    /// The install's `prefix`.
    pub prefix: Option<&'a str>,
    /// The command with which the launcher reaches other nodes. Empty for its own choice.
    pub node_ssh: &'a [String],
}

/// How to launch a [`JobSpec`]: `LAUNCHER ARGS... PROGRAM`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    /// `None` for the install's own.
    pub launcher: Option<&'static str>,
    pub args: Vec<String>,
    /// Set for the launcher, and again for each rank on its own node.
    pub env: Vec<(String, String)>,
}

impl JobSpec<'_> {
    pub(super) fn spans_nodes(&self) -> bool {
        self.nodes.len() > 1
    }

    /// Whether binding would put two ranks, of this job or of two, on one processor.
    pub fn must_not_bind(&self) -> bool {
        self.shares_host || self.oversubscribed
    }

    pub(super) fn memory(&self) -> Option<Memory> {
        self.transport?.memory()
    }

    pub(super) fn network(&self) -> Option<Network> {
        self.transport?.network()
    }

    /// `a:2,b:2`.
    pub(super) fn hosts_with_counts(&self) -> String {
        self.nodes.iter().map(|(address, ranks)| format!("{address}:{ranks}")).join(",")
    }

    /// `a,a,b,b`.
    pub(super) fn host_of_each_rank(&self) -> String {
        self.nodes.iter().flat_map(|(address, ranks)| repeat_n(address, *ranks as usize)).join(",")
    }

    /// Whether `launcher_args` holds one of these options, which are given without their dashes.
    pub(super) fn has_option(&self, names: &[&str]) -> bool {
        let mut given = self.launcher_args.iter().filter_map(|word| option_name(word));
        given.any(|name| names.contains(&name))
    }

    /// The `NAME` of each `OPTION NAME VALUE` or `OPTION NAME=VALUE` in `launcher_args`.
    pub(super) fn names_set_by(&self, options: &[&str]) -> impl Iterator<Item = &str> {
        self.launcher_args
            .iter()
            .tuple_windows()
            .filter(|(word, _)| option_name(word).is_some_and(|name| options.contains(&name)))
            .filter_map(|(_, setting)| setting.split('=').next())
    }

    /// Whether the scenario sets this variable, under any of its names.
    fn sets_variable(&self, name: &str) -> bool {
        let in_env = self.env.iter().map(|(name, _)| name.as_str());
        let mut theirs = in_env.chain(self.names_set_by(&["x", "env", "genv"]));
        theirs.any(|theirs| control_variable(theirs) == control_variable(name))
    }

    /// What the way in which the ranks are placed and run rules out.
    fn obstacles(&self, transport: &Transport) -> Vec<String> {
        let mut obstacles = Vec::new();
        let first = transport.first();
        let is_pair = transport.routes().count() > 1;
        match (first.stays_on_node(), is_pair) {
            (true, false) if self.spans_nodes() => obstacles.push(format!(
                "{first} works within one node, and the job spans {} (join it to a network, as in tcp+{first})",
                self.nodes.len()
            )),
            (true, true)
                if self.spans_nodes() && self.nodes.iter().all(|(_, ranks)| *ranks < 2) =>
            {
                obstacles
                    .push(format!("no two ranks share a node, so {first} would carry nothing (use more ranks than nodes)"));
            }
            (false, true) if !self.spans_nodes() => obstacles.push(format!(
                "{transport} needs two nodes: on one, shared memory would carry everything (use `nodes: 2`)"
            )),
            _ => {}
        }
        if let Some(memory) = self.memory().filter(|it| self.emulated && *it != Memory::Plain) {
            let route = Route::Memory(memory);
            obstacles.push(format!("{route} cannot work under an emulator (use a real machine)"));
        }
        obstacles
    }
}

fn option_name(word: &str) -> Option<&str> {
    word.strip_prefix('-')?.trim_start_matches('-').split('=').next()
}

/// MPICH and its derivatives read each control variable under several prefixes.
fn control_variable(name: &str) -> &str {
    let prefixes = ["MPIR_CVAR_", "MPIR_PARAM_", "MPICH_", "MVP_"];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

/// Builds a [`Launch`]. Whatever the scenario sets itself is left out, so that the user's choice wins and no launcher
/// sees a duplicate. An unmet need is noted and the work goes on, so that all of them are found.
pub(super) struct LaunchBuilder<'a> {
    pub build: &'a MpiBuild,
    pub devices: &'a Devices,
    pub job: &'a JobSpec<'a>,
    launch: Launch,
    unmet: Vec<String>,
}

impl<'a> LaunchBuilder<'a> {
    pub fn new(build: &'a MpiBuild, devices: &'a Devices, job: &'a JobSpec<'a>) -> Self {
        Self { build, devices, job, launch: Launch::default(), unmet: Vec::new() }
    }

    pub fn args(&mut self, words: &[&str]) {
        self.launch.args.extend(words.iter().map(|&word| word.to_owned()));
    }

    /// Adds an option unless the user gave one of `conflicting`.
    pub fn option(&mut self, words: &[&str], conflicting: &[&str]) {
        if !self.job.has_option(conflicting) {
            self.args(words);
        }
    }

    pub fn env(&mut self, name: &str, value: &str) {
        if !self.job.sets_variable(name) {
            self.launch.env.retain(|(earlier, _)| earlier != name);
            self.launch.env.push((name.to_owned(), value.to_owned()));
        }
    }

    pub fn switch(&mut self, name: &str, on: bool) {
        self.env(name, if on { "1" } else { "0" });
    }

    /// Notes an unmet need. The sentence is the build's name followed by `predicate`.
    pub fn refuse(&mut self, predicate: &str, remedy: &str) {
        self.unmet.push(format!("{} {predicate} ({remedy})", self.build.title()));
    }

    /// Notes that the build lacks a feature, if it does, and whether a rebuild could help.
    pub fn require(&mut self, feature: &Feature) {
        if self.build.has(feature.component) {
            return;
        }
        let (family, title, release) =
            (self.build.family_title(), feature.title, self.build.release());
        if let Some(removed) = feature.removed.filter(|removed| release >= *removed) {
            self.unmet
                .push(format!("{family} removed {title} in {removed} (use an earlier release)"));
        } else if let Some(added) = feature.added.filter(|added| release < *added) {
            self.refuse(&format!("has no {title}, which came in {added}"), "use a later release");
        } else {
            self.refuse(&format!("was built without {title}"), ANOTHER_BUILD);
        }
    }

    /// For an MPI whose ranks do not ask Yama to let their peers read them.
    pub fn require_unrestricted_ptrace(&mut self) {
        if self.devices.ptrace_scope == Some(1) && !self.job.as_root {
            self.refuse(
                "needs kernel.yama.ptrace_scope 0 for cma, and the host has 1",
                "set it to 0",
            );
        }
    }

    pub fn finish(mut self) -> Result<Launch, Vec<String>> {
        if let Some(transport) = self.job.transport {
            let lacks =
                transport.routes().filter_map(|route| self.devices.lack(route, self.job.as_root));
            self.unmet.extend(lacks);
            self.unmet.extend(self.job.obstacles(transport));
        }
        if self.job.uses_real_interfaces && self.devices.interfaces.is_empty() {
            self.unmet.push("the host has no IPv4 interface but loopback (bring one up)".into());
        }
        if self.job.attaches_a_debugger {
            let scope = self.devices.scope_that_forbids_ptrace(self.job.as_root);
            self.unmet.extend(scope.map(|scope| {
                format!("a debugger cannot attach: the host's kernel.yama.ptrace_scope is {scope} (set it to 0)")
            }));
        }
        if !self.unmet.is_empty() {
            return Err(self.unmet.into_iter().unique().collect());
        }
        self.launch.args.extend_from_slice(self.job.launcher_args);
        Ok(self.launch)
    }
}
