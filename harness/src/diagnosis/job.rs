//! All that one attempt left behind on its nodes, before anything is concluded from it.

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::core_file::CoreFile;
use super::load::NodeLoad;
use super::shim::ShimRecord;
use crate::model::Phase;
use crate::mpi::{self, Counters, Traffic};
use crate::programs::RankOutput;

/// What the hosts recorded of one attempt's job.
#[derive(Clone, Debug, Default)]
pub struct JobRecord {
    /// `None` if the host could not write it down.
    pub launcher_status: Option<i32>,
    pub launcher_output: String,
    pub overdue: Option<Overdue>,
    /// How long an overdue job had printed nothing.
    pub quiet_seconds: Option<u64>,
    /// One for each process that the launcher started, by rank.
    pub ranks: Vec<RankRecord>,
    /// The children of `MPI_Comm_spawn` that started through the ranks' wrapper.
    pub spawned: Vec<RankRecord>,
    /// The job spanned nodes, and its ranks' fresh directory was a different one on each.
    pub lacks_shared_directory: bool,
    /// There are files in the fresh directory of a job that spanned nodes.
    pub left_files: bool,
    /// The run was interrupted and stopped it, so that its ranks may have had no chance to finish.
    pub was_stopped: bool,
    /// The middle of some output was left out.
    pub output_was_cut: bool,
    /// One for each node.
    pub counters: Vec<Counters>,
    /// One for each node. Only a timed job has anything in them.
    pub loads: Vec<NodeLoad>,
}

/// Why the host stopped the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overdue {
    Timeout,
    Silence,
    /// A rank had failed, and the launcher did not end the others.
    Stuck,
}

/// What the wrapper, the shim and the host recorded of one rank or spawned child.
#[derive(Clone, Debug, Default)]
pub struct RankRecord {
    /// An index into the job's nodes.
    pub node: usize,
    pub host: String,
    /// The record's folder on that host.
    pub folder: String,
    /// As the launcher numbered it.
    pub rank: Option<u32>,
    pub is_spawned: bool,
    /// Of the process that the wrapper started.
    pub first_pid: Option<u32>,
    /// `None` if the wrapper was killed with it, or the harness stopped it.
    pub end: Option<End>,
    /// Its place among the ranks that failed.
    pub failure_order: Option<usize>,
    pub shim: ShimRecord,
    pub output: RankOutput,
    /// Every object that the loader relocated.
    pub loaded: Vec<String>,
    pub left_a_core_file: bool,
    /// The harness made it dump core, to see where it hung.
    pub forced: bool,
    pub artifacts: CrashArtifacts,
}

/// How a rank ended, as its wrapper saw it.
#[derive(Clone, Debug, PartialEq)]
pub struct End {
    pub status: i32,
    /// The name on the host of signal `status - 128`.
    pub signal_name: Option<String>,
    /// The wrapper's shell said that a signal ended it.
    pub signalled: bool,
}

/// What was found out about a rank that died or hung.
#[derive(Clone, Debug, Default)]
pub struct CrashArtifacts {
    /// As an unwinder printed it.
    pub stack: Option<String>,
    pub no_stack: Option<String>,
    /// The host found its core, which may yet have been too large to bring back.
    pub dumped_core: bool,
    pub core: Option<CoreFile>,
    /// Relative to the run's folder.
    pub stored_core: Option<Utf8PathBuf>,
    pub core_note: Option<String>,
    /// The kernel's log of its node since the run began.
    pub kernel_log: String,
    /// That kernel killed some process for memory during the job.
    pub oom_kill_counted: bool,
}

impl JobRecord {
    /// The ranks, and then their spawned children.
    pub fn processes(&self) -> impl Iterator<Item = &RankRecord> + Clone {
        self.ranks.iter().chain(&self.spawned)
    }

    pub fn processes_mut(&mut self) -> impl Iterator<Item = &mut RankRecord> {
        self.ranks.iter_mut().chain(&mut self.spawned)
    }

    /// Whether it is worth asking the hosts for cores and the kernel's log.
    pub fn went_wrong(&self) -> bool {
        let is_clean = |rank: &RankRecord| {
            rank.status() == Some(0)
                && rank.caught_signal().is_none()
                && !rank.shim.is_inside_mpi()
                && !rank.may_have_a_core()
        };
        self.overdue.is_some() || self.launcher_status != Some(0) || !self.processes().all(is_clean)
    }

    pub fn is_hung(&self) -> bool {
        matches!(self.overdue, Some(Overdue::Timeout | Overdue::Silence))
    }

    /// What each of `count` ranks printed.
    pub fn outputs(&self, count: u32) -> Vec<RankOutput> {
        let mut outputs = vec![RankOutput::default(); count as usize];
        for record in &self.ranks {
            if let Some(output) = record.rank.and_then(|rank| outputs.get_mut(rank as usize)) {
                output.clone_from(&record.output);
            }
        }
        outputs
    }

    /// Every rank's standard output and error, in the order of the ranks. A spawned child that has no
    /// record of its own prints through the launcher.
    pub fn ranks_output(&self) -> String {
        let streams = self.processes().flat_map(|rank| [&rank.output.stdout, &rank.output.stderr]);
        let has_unrecorded_child = self.processes().any(|rank| rank.shim.spawned_unrecorded);
        streams
            .chain(has_unrecorded_child.then_some(&self.launcher_output))
            .filter(|text| !text.is_empty())
            .map(|text| text.strip_suffix('\n').unwrap_or(text))
            .join("\n")
            + "\n"
    }

    /// The same, without what the MPI printed because the harness asked it to show its transport.
    pub fn programs_output(&self) -> String {
        self.ranks_output().split_inclusive('\n').filter(|line| !mpi::is_diagnostic(line)).collect()
    }

    /// Each stream that is not empty, under a title.
    pub fn streams(&self) -> impl Iterator<Item = (String, &str)> {
        let ranks = self.processes().flat_map(|rank| {
            [("output", &rank.output.stdout), ("error", &rank.output.stderr)].map(
                |(stream, text)| (format!("{}, standard {stream}", rank.title()), text.as_str()),
            )
        });
        ranks
            .chain([("launcher".to_owned(), self.launcher_output.as_str())])
            .filter(|(_, text)| !text.is_empty())
    }

    pub fn traffic(&self) -> Option<Traffic> {
        let counts: Option<Vec<Traffic>> =
            self.ranks.iter().map(|rank| rank.shim.traffic).collect();
        counts?.into_iter().reduce(Traffic::plus)
    }
}

pub fn titled<'a>(sections: impl Iterator<Item = (String, &'a str)>) -> String {
    sections
        .map(|(title, text)| format!("--- {title}\n{}\n", text.strip_suffix('\n').unwrap_or(text)))
        .collect()
}

/// Reads the ranks' streams back from a job's [`titled`] streams.
pub fn lines_of_ranks(titled: &str) -> impl Iterator<Item = impl Iterator<Item = &str>> {
    let streams = regex::regex!(r"(?m)^--- .+, standard (?:output|error)$").split(titled);
    streams.map(|stream| stream.lines().take_while(|line| *line != "--- launcher").skip(1))
}

impl RankRecord {
    pub fn pid(&self) -> Option<u32> {
        self.shim.pid.or(self.first_pid)
    }

    pub fn title(&self) -> String {
        match self.rank {
            Some(rank) => format!("rank {rank}"),
            None if self.is_spawned => "a spawned process".into(),
            None => "a process without a rank".into(),
        }
    }

    /// The status that the wrapper saw, unless a script or a pipe has turned its MPI program's status into 0.
    pub fn status(&self) -> Option<i32> {
        let ShimRecord { status, entered_init, phase, .. } = self.shim;
        match self.end.as_ref().map(|end| end.status) {
            Some(0) if entered_init => Some(status),
            None if phase == Some(Phase::Exit) && status != 0 => Some(status),
            of_the_wrapper => of_the_wrapper,
        }
    }

    /// The fatal signal in whose handler its MPI process ended, with no sign of that in its status.
    pub fn caught_signal(&self) -> Option<&String> {
        let ended_unrecorded = !self.shim.exited && self.status() == Some(0);
        self.shim.caught.as_ref().or(self.shim.handled.as_ref().filter(|_| ended_unrecorded))
    }

    /// The signal that the wrapper saw.
    pub fn signal(&self) -> Option<String> {
        let end = self.end.as_ref()?;
        let name = end.signal_name.as_deref().map_or(format!("SIG{}", end.status - 128), |name| {
            format!("SIG{}", name.trim_start_matches("SIG"))
        });
        // Shells print nothing for these two signals, so only the shim can tell them from an exit.
        let quiet = matches!(name.as_str(), "SIGINT" | "SIGPIPE")
            && self.shim.phase.is_some()
            && !self.shim.exited;
        (end.status > 128 && (end.signalled || (quiet && self.shim.abort.is_none())))
            .then_some(name)
    }

    /// Its MPI process never reached `exit`, and a script or a pipe has hidden what ended it.
    pub fn ended_unseen(&self) -> bool {
        let is_behind_a_script = self.shim.pid.is_some() && self.shim.pid != self.first_pid;
        is_behind_a_script && !self.shim.exited && self.end.is_some()
    }

    /// Whether it may have dumped core. A script in between can hide the signal, or the status too.
    pub fn may_have_a_core(&self) -> bool {
        match self.signal() {
            Some(signal) => !is_sent_from_outside(&signal),
            None => self.left_a_core_file || self.forced || self.ended_unseen(),
        }
    }
}

/// The signals with which launchers, schedulers and the kernel end a process from outside.
pub fn is_sent_from_outside(signal: &str) -> bool {
    matches!(signal, "SIGKILL" | "SIGTERM" | "SIGINT" | "SIGHUP" | "SIGPIPE")
}
