//! Decides which reports are of the same process, and merges what they say.

use itertools::Itertools;

use super::prefix::Origin;
use super::state::{
    CrashReport, Quota, Reporter, Uncertainty, agree, fill, is_clean_up, may_share_a_test,
    same_host,
};
use crate::diagnosis::culprit;
use crate::model::{Failure, FailureKind, Frame};

/// All that the reporters say of one process.
pub struct Process {
    pub failure: Failure,
    /// The most reliable comes first.
    reporters: Vec<Reporter>,
    origin: Origin,
    pub doubt: Option<Uncertainty>,
    pub quota: Option<Quota>,
    /// The first line of the log that mentions it.
    pub line: u64,
}

/// Takes the reporters in turn. Each report joins the process that it names, else one that it could be and that this
/// reporter has not yet described. Otherwise it is a new process.
pub fn identify(mut reports: Vec<CrashReport>) -> Vec<Process> {
    reports.sort_by_key(|report| (report.reporter, report.place.line));
    let mut processes: Vec<Process> = Vec::new();
    for (_, told) in &reports.into_iter().chunk_by(|report| report.reporter) {
        let mut unplaced: Vec<Process> = Vec::new();
        for telling in told.map(Process::from) {
            let known = processes.iter_mut().chain(&mut unplaced);
            let named =
                known.filter(|known| known.has_pid_of(&telling) || known.has_rank_of(&telling));
            match named.min_by_key(|known| !known.has_pid_of(&telling)) {
                Some(known) => known.absorb(telling, true),
                None => unplaced.push(telling),
            }
        }
        let candidates: Vec<Vec<usize>> = unplaced
            .iter()
            .map(|telling| processes.iter().positions(|known| known.may_be(telling)).collect())
            .collect();
        let claims = candidates.iter().flatten().counts();
        for (telling, candidates) in unplaced.into_iter().zip(&candidates) {
            let is_certain = matches!(candidates[..], [only] if claims[&only] == 1);
            match candidates.iter().find(|&&index| processes[index].may_be(&telling)) {
                Some(&index) => processes[index].absorb(telling, is_certain),
                None => processes.push(telling),
            }
        }
    }
    processes
}

impl From<CrashReport> for Process {
    fn from(report: CrashReport) -> Self {
        let CrashReport { mut failure, reporter, doubt, quota, place, stack, .. } = report;
        failure.frames = stack.into_frames();
        let (origin, line) = (place.origin, place.line);
        Self { failure, reporters: vec![reporter], origin, doubt, quota, line }
    }
}

impl Process {
    pub fn reporter(&self) -> Reporter {
        self.reporters[0]
    }

    fn has_pid_of(&self, telling: &Self) -> bool {
        let (known, told) = (&self.failure, &telling.failure);
        known.pid.is_some()
            && known.pid == told.pid
            && same_host(known.host.as_deref(), told.host.as_deref())
    }

    fn has_rank_of(&self, telling: &Self) -> bool {
        let (known, told) = (&self.failure, &telling.failure);
        let Some(rank) = told.rank else { return false };
        let from_launcher =
            telling.reporter() == Reporter::Launcher && self.reporter() != Reporter::Launcher;
        match known.rank {
            // Two pids under one rank are two runs, unless the launcher's pid is a wrapper's.
            Some(known_rank) => {
                known_rank == rank
                    && (from_launcher
                        || agree(known.pid, told.pid)
                            && may_share_a_test(&known.test, &told.test)
                            && same_host(known.host.as_deref(), told.host.as_deref()))
            }
            // A label that the launcher's own lines lack is one that it added: a rank.
            None => {
                from_launcher && self.origin == Origin::Label(rank) && telling.origin != self.origin
            }
        }
    }

    fn may_be(&self, telling: &Self) -> bool {
        let (known, told) = (&self.failure, &telling.failure);
        // A launcher may know only a wrapper's pid, and a core is often from a second run.
        let pid_may_differ = match telling.reporter() {
            Reporter::Launcher => self.reporters.contains(&Reporter::Shell),
            Reporter::Debugger => self.may_have_stack_of(told),
            _ => false,
        };
        !self.reporters.contains(&telling.reporter())
            && (pid_may_differ || agree(known.pid, told.pid))
            && agree(known.rank, told.rank)
            && (self.origin.may_be(telling.origin) || telling.reporter() >= Reporter::Launcher)
            && same_host(known.host.as_deref(), told.host.as_deref())
            && self.may_have_fate_of(telling)
    }

    fn may_have_fate_of(&self, telling: &Self) -> bool {
        let (known, told) = (&self.failure, &telling.failure);
        match (known.kind, told.kind) {
            _ if telling.doubt == Some(Uncertainty::Alive) => {
                !is_clean_up(known) && self.may_have_stack_of(told)
            }
            _ if self.doubt == Some(Uncertainty::Alive) => {
                (told.signal.is_some() || told.kind == FailureKind::Crash) && !is_clean_up(told)
            }
            (_, FailureKind::Exit) => {
                !is_clean_up(known) || telling.reporter() >= Reporter::Supervisor
            }
            (FailureKind::Oom, kind) => {
                kind == FailureKind::Oom || told.signal.as_deref() == Some("SIGKILL")
            }
            // Some libraries end a fatal error with `abort`.
            (FailureKind::MpiError | FailureKind::LaunchError, FailureKind::Abort) => {
                told.signal.is_some() && told.message.is_none() && telling.doubt.is_none()
            }
            (one, other) => one == other && agree(known.signal.as_ref(), told.signal.as_ref()),
        }
    }

    fn may_have_stack_of(&self, told: &Failure) -> bool {
        let near_the_culprit = |frames: &[Frame]| -> Vec<String> {
            let frames = frames.iter().skip(culprit::find(frames).unwrap_or(usize::MAX));
            frames.take(3).filter_map(|frame| frame.function.clone()).collect()
        };
        let (known, told) =
            (near_the_culprit(&self.failure.frames), near_the_culprit(&told.frames));
        known.is_empty() || told.iter().any(|function| known.contains(function))
    }

    /// Adds what a later reporter knows. Its names are believed only if it can mean no other process.
    fn absorb(&mut self, telling: Self, is_certain: bool) {
        let reporter = telling.reporter();
        let (known, mut told) = (&mut self.failure, telling.failure);
        // A handler that ends in `MPI_Abort` has still caught a signal.
        let caught_it_first =
            reporter == Reporter::Runtime && telling.line < self.line && known.signal.is_none();
        let knows_better = match told.kind {
            FailureKind::Exit => false,
            FailureKind::Crash if caught_it_first => true,
            _ if is_clean_up(&told) => false,
            _ => {
                known.kind == FailureKind::Exit
                    || is_clean_up(known)
                    || self.doubt == Some(Uncertainty::Alive)
            }
        };
        if knows_better {
            (known.kind, known.signal, known.message) = (told.kind, told.signal.clone(), None);
            self.doubt = telling.doubt;
        }
        if is_certain {
            fill(&mut known.host, told.host.take());
            fill(&mut known.rank, told.rank);
            fill(&mut known.pid, told.pid);
            self.line = self.line.min(telling.line);
        }
        self.reporters.push(reporter);
        fill(&mut known.test, told.test.take());
        // The launcher kills a process that is still busy reporting its own failure.
        if is_clean_up(&told) && !knows_better && known.kind != FailureKind::Oom {
            return;
        }
        self.doubt = self.doubt.filter(|_| telling.doubt.is_some());
        fill(&mut known.signal, told.signal.clone());
        if known.signal == told.signal {
            fill(&mut known.code, told.code);
            fill(&mut known.address, told.address);
        }
        fill(&mut known.exit_status, told.exit_status);
        fill(&mut known.message, told.message);
        fill(&mut known.phase, told.phase);
        fill(&mut known.kernel_line, told.kernel_line);
        fill(&mut known.source_line, told.source_line);
        fill(&mut known.culprit_module, told.culprit_module);
        merge_stacks(&mut known.frames, told.frames, reporter);
    }
}

fn merge_stacks(known: &mut Vec<Frame>, mut told: Vec<Frame>, reporter: Reporter) {
    let is_better = match (culprit::find(known), culprit::find(&told)) {
        // A handler's stack can lack the innermost frame, and has no lines.
        (Some(_), Some(index)) => reporter == Reporter::Debugger && told[index].function.is_some(),
        (None, Some(_)) => true,
        (_, None) => known.is_empty(),
    };
    if is_better {
        std::mem::swap(known, &mut told);
    }
    // Whoever prints a frame's source leaves out its module.
    for frame in known.iter_mut().filter(|frame| frame.function.is_some() && frame.module.is_none())
    {
        let namesake = told.iter().find(|other| other.function == frame.function);
        frame.module = namesake.and_then(|other| other.module.clone());
    }
}
