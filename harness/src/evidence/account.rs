//! One account of each rank that failed by itself, merged from its record, its witness, its own last
//! words, its core, the launcher's words and the kernel's. Ranks that were cleaned up are not blamed.

use itertools::Itertools;

use super::failure::{Failure, FailureKind, Frame, Phase};
use super::job::{JobRecord, RankRecord, is_sent_from_outside};
use super::{culprit, hint, logs, unwinders};
use crate::mpi;
use crate::programs::WrongData;

pub struct Account<'a> {
    pub record: &'a RankRecord,
    pub failure: Failure,
}

/// First one first.
pub fn accounts<'a>(job: &'a JobRecord, wrong: &[WrongData]) -> Vec<Account<'a>> {
    let from_launcher =
        if job.went_wrong() { logs::read(&job.launcher_output).failures } else { Vec::new() };
    let some_used_mpi = job.ranks.iter().any(|rank| rank.witness.entered_init);
    let accounts = job.ranks.iter().filter_map(|record| {
        let wrong = wrong.iter().find(|wrong| Some(wrong.rank) == record.rank);
        let failure = account(job, record, &from_launcher, wrong, some_used_mpi)?;
        Some(Account { record, failure })
    });
    // A rank that lost its record took the launcher down before any other could write one.
    let accounts = accounts
        .sorted_by_key(|account| (account.failure.signal.is_none(), account.record.failure_order));
    without_victims(job, accounts.collect())
}

fn account(
    job: &JobRecord,
    record: &RankRecord,
    from_launcher: &[Failure],
    wrong: Option<&WrongData>,
    some_used_mpi: bool,
) -> Option<Failure> {
    let status = record.end.as_ref().map(|end| end.status);
    let witness = &record.witness;
    let left_early =
        status == Some(0) && (witness.is_inside_mpi() || (some_used_mpi && !witness.entered_init));
    // Built without -fno-sanitize-recover, a program reports its fault and exits 0.
    let sanitized = record.output.stderr.contains(": runtime error: ");
    if status == Some(0) && !left_early && !sanitized && wrong.is_none() {
        return None;
    }

    let said = last_words(record, from_launcher);
    let core = record.remains.core.as_ref().filter(|_| !record.forced);
    let signal = record.signal().or(core.and_then(|core| core.signal.clone())).or_else(|| {
        // A handler may exit in place of dying, and a script may stand between. A plain exit is final.
        said.as_ref()?.signal.clone().filter(|signal| {
            let is_ours = record.forced && matches!(signal.as_str(), "SIGXCPU" | "SIGTRAP");
            !is_ours && (status != Some(0) || left_early)
        })
    });
    // A rank that has already given up may crash on its way out, if the launcher leaves it the time.
    let gave_up = witness.abort.is_some()
        || said.as_ref().is_some_and(|said| said.kind == FailureKind::MpiError);
    let (signal, core) = if gave_up { (None, None) } else { (signal, core) };
    let kernel = from_kernel(record).filter(|_| !gave_up);
    let out_of_memory = kernel.as_ref().is_some_and(|line| line.kind == FailureKind::Oom)
        || (signal.as_deref() == Some("SIGKILL") && record.remains.oom_kill_counted);

    let kind = match (signal.as_deref(), said.as_ref().map(|said| said.kind)) {
        _ if out_of_memory => FailureKind::Oom,
        (Some("SIGABRT"), _) => FailureKind::Abort,
        (Some(signal), _) if wrong.is_none() || !is_sent_from_outside(signal) => FailureKind::Crash,
        _ if wrong.is_some() => FailureKind::WrongData,
        (_, Some(kind @ (FailureKind::MpiError | FailureKind::LaunchError))) => kind,
        _ if witness.abort.is_some() => FailureKind::Abort,
        (_, Some(FailureKind::Abort)) => FailureKind::Abort,
        _ if left_early => FailureKind::EarlyExit,
        _ if status.is_some_and(|status| status != 0) => FailureKind::Exit,
        _ => return None,
    };
    if job.is_hung()
        && status.is_none()
        && signal.is_none()
        && witness.abort.is_none()
        && wrong.is_none()
    {
        return None;
    }

    let (said, kernel) = (said.unwrap_or_default(), kernel.unwrap_or_default());
    let message = match (wrong, witness.abort) {
        (Some(wrong), _) => Some(wrong.message.clone()),
        (_, Some(code)) if kind == FailureKind::Abort && signal.is_none() => {
            Some(format!("MPI_Abort with code {code}"))
        }
        _ => said
            .message
            .or_else(|| (kind == FailureKind::Exit).then(|| last_line(job, record)).flatten()),
    };
    // A handler that raises the signal again destroys its code and address, but has printed them.
    let codes = [
        (said.code, said.address),
        core.map(|core| (core.code.clone(), core.address.clone())).unwrap_or_default(),
        (kernel.code, kernel.address),
    ];
    let (code, address) = codes
        .iter()
        .find(|(_, address)| address.is_some())
        .or(codes.iter().find(|(code, _)| code.is_some()))
        .cloned()
        .unwrap_or_default();
    let unwound = record
        .remains
        .stack
        .as_deref()
        .filter(|_| !gave_up)
        .and_then(|stack| unwinders::parse(stack).into_iter().next());
    let frames =
        [unwound.map(|thread| thread.frames).unwrap_or_default(), said.frames, kernel.frames];
    let frames = frames
        .iter()
        .find(|frames| culprit::find(frames).is_some())
        .or(frames.iter().find(|frames| !frames.is_empty()));
    let frames = frames.map(|frames| without_handler(frames).to_vec()).unwrap_or_default();

    let mut failure = Failure {
        kind,
        exit_status: status.filter(|_| signal.is_none() && record.signal().is_none()),
        signal: signal.filter(|_| kind != FailureKind::WrongData),
        code,
        address,
        host: Some(record.host.clone()),
        rank: record.rank,
        pid: record.pid(),
        phase: witness.phase.or(said.phase).or_else(|| phase_of(&frames)),
        message,
        check: wrong.map(|wrong| wrong.check.clone()),
        culprit_module: said.culprit_module.or(kernel.culprit_module),
        culprit_function: said.culprit_function,
        kernel_line: kernel.kernel_line,
        core: record.remains.stored_core.clone().filter(|_| !gave_up),
        core_note: record.remains.core_note.clone().filter(|_| !gave_up),
        frames,
        ..Failure::default()
    };
    culprit::blame(&mut failure);
    failure.hint = hint::explain(&failure);
    Some(failure)
}

/// Open MPI has its launcher print a rank's fatal errors. What a launcher says of signals and statuses
/// is about the wrapper, and is ignored.
fn last_words(record: &RankRecord, from_launcher: &[Failure]) -> Option<Failure> {
    let own = [&record.output.stderr, &record.output.stdout]
        .into_iter()
        .flat_map(|text| logs::read(text).failures);
    let relayed = from_launcher.iter().filter(|failure| {
        let is_abort = failure
            .message
            .as_deref()
            .is_some_and(|message| message.to_lowercase().contains("mpi_abort"));
        let same_process = failure
            .pid
            .filter(|pid| *pid != 0)
            .map_or(failure.rank == record.rank, |pid| Some(pid) == record.pid());
        same_process
            && (is_abort
                || matches!(failure.kind, FailureKind::MpiError | FailureKind::LaunchError))
    });
    own.chain(relayed.cloned()).min_by_key(|failure| failure.signal.is_none())
}

fn from_kernel(record: &RankRecord) -> Option<Failure> {
    let pid = record.pid()?;
    logs::read(&record.remains.kernel_log)
        .failures
        .into_iter()
        .find(|failure| failure.pid == Some(pid))
}

/// The program's own last line. The MPIs start theirs with a host's name in brackets.
fn last_line(job: &JobRecord, record: &RankRecord) -> Option<String> {
    if job.launcher_output.contains("ORTE_ERROR_LOG") && job.launcher_output.contains("show_help.c")
    {
        return Some("probably a fatal MPI error, whose message Open MPI's launcher lost".into());
    }
    let is_own =
        |line: &&str| !line.is_empty() && !line.starts_with('[') && !mpi::is_diagnostic(line);
    record.output.stderr.lines().map(str::trim).rfind(is_own).map(|line| format!("{line:.300}"))
}

fn without_victims<'a>(job: &JobRecord, accounts: Vec<Account<'a>>) -> Vec<Account<'a>> {
    let is_killed = |account: &Account| {
        account.failure.kind == FailureKind::Crash
            && account.failure.signal.as_deref().is_some_and(is_sent_from_outside)
    };
    let lost_a_peer = |account: &Account| hint::blames_a_peer(&account.failure);
    // MPI_Abort has the launcher kill the others before its own rank has ended.
    let came_first = |one: &Account, other: &Account| {
        one.record.failure_order < other.record.failure_order
            || (one.failure.signal.is_none() && one.failure.kind != FailureKind::Exit)
    };
    // A benchmark that finds wrong data has all its ranks exit with an error.
    let found_wrong_data =
        accounts.iter().any(|account| account.failure.kind == FailureKind::WrongData);
    let is_victim = |account: &Account| {
        let causes = || {
            accounts.iter().filter(|other| !std::ptr::eq(*other, account) && !lost_a_peer(other))
        };
        (is_killed(account) && causes().any(|other| came_first(other, account)))
            || (lost_a_peer(account) && (job.is_hung() || causes().next().is_some()))
            || (found_wrong_data && account.failure.kind == FailureKind::Exit)
    };
    let blamed = accounts.iter().map(|account| !is_victim(account)).collect_vec();
    accounts
        .into_iter()
        .zip(blamed)
        .filter_map(|(account, blamed)| blamed.then_some(account))
        .collect()
}

/// A stack from the frame that the signal interrupted. Above it are the handler that raised the
/// signal again, and the trampoline in the C library that entered that handler.
fn without_handler(frames: &[Frame]) -> &[Frame] {
    let Some(blamed) = culprit::find(frames) else { return frames };
    let is_system = |frame: &Frame| {
        frame.module.as_deref().is_none_or(|module| {
            ["libc.", "libc-", "libpthread", "linux-", "[vdso"]
                .iter()
                .any(|name| module.starts_with(name))
        })
    };
    let trampoline =
        frames[..blamed].iter().rposition(|frame| !is_system(frame)).map(|handler| handler + 1);
    match trampoline {
        Some(trampoline) if trampoline < blamed => &frames[trampoline + 1..],
        _ => frames,
    }
}

/// For a rank without a witness.
fn phase_of(frames: &[Frame]) -> Option<Phase> {
    frames.iter().filter_map(|frame| frame.function.as_deref()).find_map(|function| match function
        .trim_start_matches('P')
    {
        "MPI_Init" | "MPI_Init_thread" => Some(Phase::Startup),
        "MPI_Finalize" => Some(Phase::Finalize),
        _ => None,
    })
}
