//! From sightings to an answer: which are the same process, and which processes only died because
//! another had.

use std::mem::take;

use itertools::Itertools;

use super::story::{
    Doubt, JobFailure, MOST_SIGHTINGS, Sighting, Story, Witness, agree, fill, same_host,
};
use super::{Kind, Triage};
use crate::evidence::failure::{Failure, FailureKind, Phase};
use crate::evidence::{culprit, hint, signal};
use crate::target::Arch;

pub fn conclude(mut story: Story) -> Triage {
    let mut sightings = take(&mut story.sightings);
    sightings.retain(|sighting| !sighting.is_surplus);
    name_signals(&mut sightings, &story.architectures);
    let mut processes = identify(sightings);
    drop_fall_out(&mut processes, story.job_failure.as_ref());
    processes.sort_by_key(|process| process.line);

    let surplus = |process: &Process| {
        let told = process.witnesses.iter().map(|witness| story.counts[*witness as usize]);
        told.max().unwrap_or(0).saturating_sub(MOST_SIGHTINGS)
    };
    let omitted_failures = processes.last().into_iter().chain(processes.first()).map(surplus).max();
    let mut failures: Vec<Failure> =
        processes.into_iter().map(|process| complete(process, &story)).collect();
    let job = story.job_failure;
    if failures.is_empty() && job.as_ref().is_some_and(|job| job.kind == Kind::Oom) {
        let hint = Some(hint::OUT_OF_MEMORY.to_owned());
        failures.push(Failure { kind: FailureKind::Oom, hint, ..Failure::default() });
    }
    let first = failures.first();
    let job_hint = job.as_ref().and_then(|job| job.hint).map(str::to_owned);
    Triage {
        kind: first.map(kind_of).or(job.as_ref().map(|job| job.kind)).unwrap_or_default(),
        hint: first.and_then(|failure| failure.hint.clone()).or(job_hint),
        message: job.map(|job| job.message),
        warnings: story.warnings,
        omitted_failures: omitted_failures.unwrap_or(0),
        failures,
        ..Triage::default()
    }
}

fn kind_of(failure: &Failure) -> Kind {
    match failure.kind {
        FailureKind::Crash => Kind::Crash,
        FailureKind::MpiError => Kind::MpiError,
        FailureKind::LaunchError => Kind::LaunchError,
        FailureKind::Oom => Kind::Oom,
        FailureKind::Abort
        | FailureKind::Exit
        | FailureKind::EarlyExit
        | FailureKind::WrongData => Kind::Abort,
    }
}

/// Names bare numbers: as the log itself does elsewhere, else as every machine that it mentions does.
fn name_signals(sightings: &mut [Sighting], architectures: &[Arch]) {
    let printed: Vec<(i32, String)> = sightings
        .iter()
        .filter_map(|sighting| sighting.signal_number.zip(sighting.failure.signal.clone()))
        .collect();
    let name = |number: i32| {
        let in_print =
            printed.iter().find(|(known, _)| *known == number).map(|(_, name)| name.as_str());
        let by_machine = architectures.iter().map(|arch| signal::name(number, Some(*arch)));
        let by_machine = || { by_machine }.all_equal_value().ok().flatten();
        in_print.or(signal::name(number, None)).or_else(by_machine).map(str::to_owned)
    };
    for Sighting { failure, signal_number, code_number, .. } in sightings {
        // A shell between the launcher and the program turns signal N into status 128 + N.
        if let (FailureKind::Exit, Some(status @ (132..=139 | 143))) =
            (failure.kind, failure.exit_status)
        {
            (failure.kind, *signal_number) = (FailureKind::Crash, Some(status - 128));
        }
        fill(&mut failure.signal, signal_number.and_then(name));
        if let (None, Some(number)) = (&failure.signal, &signal_number) {
            fill(
                &mut failure.message,
                Some(format!("signal {number}, whose meaning depends on the architecture")),
            );
        }
        let code = code_number.and_then(|code| signal::code_name(failure.signal.as_deref()?, code));
        fill(&mut failure.code, code.map(str::to_owned));
        // Only a fault has an address. In its place a signal that was sent has the sender's ids.
        if failure.code.as_ref().is_some_and(|code| code.starts_with("SI_")) {
            failure.address = None;
        }
        if failure.kind == FailureKind::Crash && failure.signal.as_deref() == Some("SIGABRT") {
            failure.kind = FailureKind::Abort;
        }
    }
}

/// All that the witnesses say of one process.
struct Process {
    failure: Failure,
    witnesses: Vec<Witness>,
    label: Option<u32>,
    doubt: Option<Doubt>,
    line: u64,
}

fn identify(mut sightings: Vec<Sighting>) -> Vec<Process> {
    sightings.sort_by_key(|sighting| (sighting.witness, sighting.place.line));
    let mut processes: Vec<Process> = Vec::new();
    for (_, told) in &sightings.into_iter().chunk_by(|sighting| sighting.witness) {
        // Those that name their process go first, lest a vaguer one take their place.
        let mut unnamed = Vec::new();
        for telling in told.map(Process::from) {
            match processes.iter_mut().chain(&mut unnamed).find(|known| known.is_named_by(&telling))
            {
                Some(known) => known.absorb(telling, true),
                None => unnamed.push(telling),
            }
        }
        let matches: Vec<Vec<usize>> = unnamed
            .iter()
            .map(|telling| processes.iter().positions(|known| known.may_be(telling)).collect())
            .collect();
        let claims = matches.iter().flatten().counts();
        for (telling, candidates) in unnamed.into_iter().zip(&matches) {
            let is_certain = matches!(candidates[..], [only] if claims[&only] == 1);
            match candidates.iter().find(|&&index| processes[index].may_be(&telling)) {
                Some(&index) => processes[index].absorb(telling, is_certain),
                None => processes.push(telling),
            }
        }
    }
    processes
}

impl From<Sighting> for Process {
    fn from(sighting: Sighting) -> Self {
        let Sighting { mut failure, witness, label, doubt, place, stack, .. } = sighting;
        failure.frames = stack.into_frames();
        Self { failure, witnesses: vec![witness], label, doubt, line: place.line }
    }
}

impl Process {
    fn is_named_by(&self, telling: &Self) -> bool {
        let (known, told) = (&self.failure, &telling.failure);
        if known.pid.is_some() && known.pid == told.pid {
            return same_host(known.host.as_deref(), told.host.as_deref());
        }
        // Two pids under one rank are two runs, unless the launcher's pid is a wrapper's.
        let is_launcher =
            telling.witnesses == [Witness::Launcher] && self.witnesses != [Witness::Launcher];
        let rank = known.rank.or(self.label.filter(|_| is_launcher));
        rank.is_some() && rank == told.rank && (is_launcher || agree(known.pid, told.pid))
    }

    fn may_be(&self, telling: &Self) -> bool {
        let (known, told) = (&self.failure, &telling.failure);
        let same_fate = match (known.kind, told.kind) {
            _ if telling.doubt == Some(Doubt::MayBeAlive) => self.may_have_stack_of(told),
            (_, FailureKind::Exit) => true,
            (FailureKind::Oom, _) => {
                told.signal.as_deref() == Some("SIGKILL") || told.kind == known.kind
            }
            // Some libraries end a fatal error with `abort`.
            (FailureKind::MpiError | FailureKind::LaunchError, FailureKind::Abort) => {
                told.signal.is_some() && telling.witnesses != [Witness::LastWords]
            }
            // A sanitizer catches the signal and reports it.
            _ if known.signal.is_some() && known.signal == told.signal => true,
            (one, other) => one == other && agree(known.signal.as_ref(), told.signal.as_ref()),
        };
        // A launcher may know only a wrapper's pid, and a core is often from a second run.
        let pid_may_differ = match telling.witnesses[..] {
            [Witness::Launcher] => self.witnesses.contains(&Witness::Shell),
            [Witness::Debugger] => {
                self.witnesses != [Witness::Debugger] && self.may_have_stack_of(told)
            }
            _ => false,
        };
        same_fate
            && !telling.witnesses.iter().any(|witness| self.witnesses.contains(witness))
            && (pid_may_differ || agree(known.pid, told.pid))
            && agree(known.rank, told.rank)
            && agree(self.label, telling.label)
            && same_host(known.host.as_deref(), told.host.as_deref())
    }

    fn may_have_stack_of(&self, told: &Failure) -> bool {
        let functions = |failure: &Failure| -> Vec<String> {
            let from_culprit =
                failure.frames.iter().skip(culprit::find(&failure.frames).unwrap_or(usize::MAX));
            from_culprit.take(3).filter_map(|frame| frame.function.clone()).collect()
        };
        let (known, other) = (functions(&self.failure), functions(told));
        known.is_empty() || other.iter().any(|function| known.contains(function))
    }

    /// Adds what a later witness knows. Its names are believed only if it can mean no other process.
    fn absorb(&mut self, telling: Self, is_certain: bool) {
        let (known, mut told) = (&mut self.failure, telling.failure);
        if is_certain {
            fill(&mut known.host, told.host.take());
            fill(&mut known.rank, told.rank);
            fill(&mut known.pid, told.pid);
        }
        self.line = self.line.min(telling.line);
        self.doubt = self.doubt.and(telling.doubt);
        let from_debugger = telling.witnesses == [Witness::Debugger];
        self.witnesses.extend(telling.witnesses);
        // The launcher kills a process that is still busy reporting its own failure.
        if is_clean_up(&told) && known.kind != FailureKind::Oom {
            return;
        }
        if known.kind == FailureKind::Exit || is_clean_up(known) && told.kind != FailureKind::Exit {
            (known.kind, known.signal) = (told.kind, told.signal.clone());
        }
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
        // A handler's stack can lack the innermost frame, and has no lines. A debugger's is better.
        let is_better = match (culprit::find(&known.frames), culprit::find(&told.frames)) {
            (Some(_), Some(index)) => from_debugger && told.frames[index].function.is_some(),
            (None, Some(_)) => true,
            (_, None) => known.frames.is_empty(),
        };
        if is_better {
            culprit::blame(known);
            known.frames = told.frames;
        }
    }
}

fn is_clean_up(failure: &Failure) -> bool {
    let signal = failure.signal.as_deref();
    failure.kind == FailureKind::Crash
        && matches!(signal, Some("SIGKILL" | "SIGTERM" | "SIGINT" | "SIGHUP" | "SIGPIPE"))
}

/// How much a death explains. Only the highest class in a log is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Killed,
    Exited,
    LostAPeer,
    Echo,
    OwnFault,
}

fn drop_fall_out(processes: &mut Vec<Process>, job: Option<&JobFailure>) {
    processes.retain(|process| {
        process.doubt != Some(Doubt::MayBeAlive)
            || culprit::shows_a_failure(&process.failure.frames)
    });
    let job = job.map(|job| job.kind);
    let mut oom_is_unclaimed = job == Some(Kind::Oom)
        && processes.iter().all(|process| process.failure.kind != FailureKind::Oom);
    for Process { failure, .. } in processes.iter_mut() {
        if oom_is_unclaimed && failure.signal.as_deref() == Some("SIGKILL") {
            (failure.kind, oom_is_unclaimed) = (FailureKind::Oom, false);
        }
        // Shells give 126 and 127 for a program that they cannot start.
        let never_started =
            job == Some(Kind::LaunchError) || matches!(failure.exit_status, Some(126 | 127));
        if failure.kind == FailureKind::Exit && never_started {
            failure.kind = FailureKind::LaunchError;
        }
    }
    let weigh = |Process { failure, doubt, witnesses, .. }: &Process| match failure.kind {
        _ if is_clean_up(failure) => Weight::Killed,
        FailureKind::Exit => Weight::Exited,
        FailureKind::LaunchError if witnesses[0] == Witness::Launcher => Weight::Exited,
        _ if hint::blames_a_peer(failure) => Weight::LostAPeer,
        _ if doubt.is_some() => Weight::Echo,
        _ => Weight::OwnFault,
    };
    let least = match job {
        Some(Kind::Timeout | Kind::Oom) => Weight::Echo,
        Some(_) => Weight::Exited,
        None => Weight::Killed,
    };
    let heaviest = processes.iter().map(weigh).fold(least, Weight::max);
    processes.retain(|process| weigh(process) == heaviest);
}

fn complete(Process { mut failure, line, .. }: Process, story: &Story) -> Failure {
    // A debugger names no module where it has the source, but another witness may have.
    let (function, module) = (failure.culprit_function.clone(), failure.culprit_module.clone());
    culprit::blame(&mut failure);
    if agree(function.as_ref(), failure.culprit_function.as_ref()) {
        fill(&mut failure.culprit_module, module);
    }
    let mut functions = failure.frames.iter().filter_map(|frame| frame.function.as_deref());
    let finalizing = story.finalizing_since.is_some_and(|since| since < line);
    let phase = functions.find_map(phase_inside).or(finalizing.then_some(Phase::Finalize));
    fill(&mut failure.phase, phase);
    failure.hint = hint::explain(&failure);
    failure
}

/// The phase that a process is in while a function is on its stack.
pub fn phase_inside(function: &str) -> Option<Phase> {
    let function = function.to_ascii_lowercase();
    let (family, call) = function.trim_matches('_').split_once('_')?;
    if !matches!(family, "mpi" | "pmpi" | "ompi" | "mpir" | "mpii" | "mpid" | "internal") {
        return None;
    }
    match call.trim_start_matches("mpi_").trim_end_matches("_f") {
        "init" | "init_thread" | "session_init" | "instance_init" => Some(Phase::Startup),
        "finalize" | "session_finalize" | "instance_finalize" => Some(Phase::Finalize),
        _ => None,
    }
}
