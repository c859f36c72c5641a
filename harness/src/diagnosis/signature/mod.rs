//! A short name for a bug that is the same wherever the bug shows: `v1-segv-send_header-0a4f5f`.
//!
//! Its parts are the version of the method, the way of failing, a word for people, and a hash of what
//! identifies the bug. Files of known issues hold signatures, so any change to what is hashed needs a
//! new version.
//!
//! | Failure | Identified by |
//! |---|---|
//! | A crash, or an abort with a stack | The signal and the place of the culprit frame |
//! | A runaway recursion | The functions of the cycle, since the stack ends in any of them |
//! | An assertion | Its file and its expression |
//! | Wrong data | The name of the check |
//! | An MPI error, a launch error, `MPI_Abort` | The message without numbers, hosts, folders and arguments |
//! | An error of the loader | The library, symbol or version that is missing |
//! | Any other exit | The status, and that message |
//! | A loss of ABI | The library, the kind of loss and the names of the symbols |
//! | A hang | The set of calls in which ranks wait, each with the place of its caller; not who waits, nor how many |
//!
//! A *place* is a function's name in the source, even where it was inlined. `main` is qualified by its
//! program. Code without a name is its library, without the version, and the offset, which holds for
//! one build only.
//!
//! Callers are left out, because tail calls differ between architectures and one bug is reached along
//! many paths. So are lines, which shift, and the fault's code and address, which a handler that raises
//! the signal again destroys.
//!
//! Two faults in one function are told apart by the text of the faulting line, as a suffix:
//! `v1-segv-main-3fa2c1.9b04`. That is done only in the program itself, whose source the controller has
//! whatever the host; a library's source is on some hosts and not on others. A host that gives no line
//! at all gives the signature without the suffix, and [`same_bug`] allows for that. An `MPI_Abort` has
//! its code and the place of its call as such a suffix.
//!
//! `message` reduces a message to the part that is hashed.

mod message;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use sha2::{Digest, Sha256};

pub use self::message::normalised as lasting_words;
use super::unwinders::{plain_function, public_name};
use super::{culprit, hang};
use crate::model::{Failure, FailureKind, Frame, StackGroup};

const VERSION: &str = "v1";
const LONGEST_WORD: usize = 40;

pub fn of_failure(failure: &Failure) -> String {
    let by_message = |way: &str| {
        let text = message::normalised(failure);
        signature(way, message::keyword(&text), &text)
    };
    match failure.kind {
        FailureKind::Crash => {
            let signal = failure.signal.as_deref().unwrap_or("crash");
            let way = signal.trim_start_matches("SIG").to_lowercase();
            by_stack(&way, failure).unwrap_or_else(|| by_phase(&way, failure))
        }
        FailureKind::Abort => match failure.message.as_deref().and_then(message::assertion) {
            Some((file, expression)) => {
                signature("assert", stem(file), &format!("{file} {expression}"))
            }
            None => {
                let broad = by_stack("abort", failure).unwrap_or_else(|| by_message("abort"));
                with_call_site(broad, failure)
            }
        },
        FailureKind::WrongData => match &failure.check {
            Some(check) => of_check(check),
            None => by_message("data"),
        },
        FailureKind::MpiError => by_message("mpi"),
        FailureKind::LaunchError => by_message("launch"),
        FailureKind::Exit => {
            match failure.message.as_deref().and_then(message::missing_to_loader) {
                Some(missing) => signature("loader", stem(missing), missing),
                None => of_exit(failure),
            }
        }
        FailureKind::EarlyExit => by_phase("early_exit", failure),
        FailureKind::Oom => signature("oom", "", ""),
    }
}

/// Whether unrelated failures share this one's signature: it has neither a message nor a frame, or it is an `MPI_Abort`,
/// which a program may call from one place for any cause.
pub fn identifies_nothing(failure: &Failure) -> bool {
    let text = message::normalised(failure);
    let signal = failure.signal.as_deref().unwrap_or_default();
    let has_no_place =
        || by_stack(&signal.trim_start_matches("SIG").to_lowercase(), failure).is_none();
    match failure.kind {
        FailureKind::Crash => has_no_place(),
        FailureKind::Abort => {
            message::keyword(&text) == "MPI_Abort" || (text.is_empty() && has_no_place())
        }
        FailureKind::WrongData => failure.check.is_none() && text.is_empty(),
        FailureKind::MpiError | FailureKind::LaunchError | FailureKind::Exit => text.is_empty(),
        FailureKind::EarlyExit | FailureKind::Oom => true,
    }
}

pub fn of_exit(failure: &Failure) -> String {
    let status = failure.exit_status.map(|status| status.to_string()).unwrap_or_default();
    signature("exit", &status, &format!("{status} {}", message::normalised(failure)))
}

/// The message of an `MPI_Abort` has its code.
fn with_call_site(broad: String, failure: &Failure) -> String {
    let site = failure.call_site.as_ref().and_then(|frame| word(frame).zip(place(frame)));
    let Some((word, place)) = site.filter(|_| !broad.contains('.')) else { return broad };
    let identity = format!("{place}\n{}", failure.message.as_deref().unwrap_or_default());
    format!("{broad}.{}-{}", readable(word), hash(&identity, 2))
}

pub fn of_hang(groups: &[StackGroup]) -> String {
    let stops: Vec<_> =
        groups.iter().filter_map(|group| stop(&group.frames)).sorted().dedup().collect();
    let word = stops.iter().map(|(word, _)| word).dedup().take(2).join("-");
    let identity = stops.iter().map(|(word, place)| format!("{word} {place}")).join("\n");
    signature("hang", &word, &identity)
}

/// For a failure that is no one process's, such as a cut-off table or a fall-back.
pub fn of_job(kind: &str) -> String {
    signature("job", kind, kind)
}

/// For a test in a log of which only the name is known. `way` says whether it failed or timed out.
pub fn of_test(way: &str, name: &str) -> String {
    signature(way, name, name)
}

pub fn is_of_job(signature: &str) -> bool {
    signature.split('-').nth(1) == Some("job")
}

pub fn of_check(check: &str) -> String {
    signature("data", check, check)
}

/// `library` has no version. `loss` says what the library has lost.
pub fn of_abi(library: &str, loss: &str) -> String {
    signature("abi", library, &format!("{library} {loss}"))
}

/// Checks a signature that a user has typed.
pub fn checked(text: &str) -> Result<String, String> {
    match regex::regex!(r"^(v\d+)-\S+$").captures(text) {
        Some(found) if &found[1] == VERSION => Ok(text.to_owned()),
        Some(_) => Err(format!("`{text}` is of another version; this harness makes {VERSION}")),
        None => Err(format!("`{text}` is not a signature; copy it whole from the failure")),
    }
}

/// Whether two signatures are equal, but for a suffix that only one of them has.
pub fn same_bug(one: &str, other: &str) -> bool {
    let extends =
        |long: &str, short: &str| long.split_once('.').is_some_and(|(start, _)| start == short);
    one == other || extends(one, other) || extends(other, one)
}

fn by_stack(way: &str, failure: &Failure) -> Option<String> {
    // A signal from outside can arrive anywhere in the code, so the stack identifies nothing.
    if matches!(way, "kill" | "term" | "int" | "hup" | "quit" | "xcpu" | "alrm") {
        return None;
    }
    if let Some(cycle) = recursion(&failure.frames) {
        return Some(signature("recursion", cycle.first()?, &cycle.join(" ")));
    }
    let frame = &culprit::frame_of(failure);
    let whole = signature(way, word(frame)?, &place(frame)?);
    let is_in_library = frame.module.as_deref().is_some_and(|module| module.contains(".so"));
    Some(match failure.source_line.as_deref().filter(|_| !is_in_library) {
        Some(line) => format!("{whole}.{}", hash(&line.split_whitespace().join(""), 2)),
        None => whole,
    })
}

fn by_phase(way: &str, failure: &Failure) -> String {
    let phase = failure.phase.map(|phase| format!("{phase:?}").to_lowercase()).unwrap_or_default();
    signature(way, &phase, &phase)
}

/// The functions that fill a stack which is too deep to have been unwound to its end.
fn recursion(frames: &[Frame]) -> Option<Vec<&str>> {
    const DEEP: usize = 200;
    const OFTEN: usize = 8;
    if frames.len() < DEEP || frames.iter().any(|frame| frame.function.as_deref() == Some("main")) {
        return None;
    }
    let counts = frames.iter().filter_map(word).counts();
    let frequent = counts.into_iter().filter(|&(_, count)| count >= OFTEN);
    let cycle = frequent.map(|(name, _)| name).sorted().collect_vec();
    (!cycle.is_empty()).then_some(cycle)
}

/// What a group of ranks is doing, and where. Of a running rank, only the function that `main` called
/// is likely to be the same the next time.
fn stop(frames: &[Frame]) -> Option<(&str, String)> {
    if hang::is_waiting(frames) {
        let call = frames.first()?.function.as_deref().unwrap_or("MPI");
        return Some((call, frames.get(1).and_then(place).unwrap_or_default()));
    }
    let own_code =
        frames.iter().filter(|frame| !word(frame).is_some_and(|name| name.starts_with("MPI_")));
    let outer = own_code.rev().take(2).last()?;
    Some((word(outer)?, place(&Frame { offset: None, ..outer.clone() })?))
}

fn place(frame: &Frame) -> Option<String> {
    let name = word(frame)?;
    Some(match (&frame.function, frame.offset) {
        (None, Some(offset)) => format!("{name}+{offset:#x}"),
        _ if matches!(name, "main" | "MAIN__") => {
            format!("{name} {}", frame.file.as_deref().or(frame.module.as_deref()).map_or("", stem))
        }
        _ => name.into(),
    })
}

fn word(frame: &Frame) -> Option<&str> {
    let Some(function) = frame.function.as_deref().map(plain_function) else {
        return frame.module.as_deref().map(stem);
    };
    Some(public_name(function))
}

fn stem(file: &str) -> &str {
    file.split('.').next().unwrap_or(file)
}

fn signature(way: &str, word: &str, identity: &str) -> String {
    let parts =
        [VERSION.into(), readable(way), readable(word), hash(&format!("{way}\n{identity}"), 3)];
    parts.iter().filter(|part| !part.is_empty()).join("-")
}

fn readable(text: &str) -> String {
    let parts = text
        .split(|character: char| !character.is_ascii_alphanumeric() && !"_-".contains(character));
    parts.filter(|part| !part.is_empty()).join("_").chars().take(LONGEST_WORD).collect()
}

fn hash(text: &str, bytes: usize) -> String {
    hex::encode(&Sha256::digest(text)[..bytes])
}
