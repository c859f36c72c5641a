//! Names of Linux signals and of their `si_code`s. The numbers depend on the architecture: 10 is
//! SIGUSR1 on x86 and SIGBUS on SPARC.

use itertools::Itertools;

use crate::model::Arch;

/// The name of a signal on the machine that delivered it. Without an architecture, only a number
/// that means the same on all of them has a name.
pub fn name(number: i32, arch: Option<Arch>) -> Option<&'static str> {
    let index = usize::try_from(number).ok()?.checked_sub(1)?;
    let numberings: &[Numbering] = match arch {
        None => &[GENERIC, SPARC, ALPHA, MIPS, HPPA],
        Some(Arch::Sparc64) => &[SPARC],
        Some(Arch::Alpha) => &[ALPHA],
        Some(Arch::Mips64) => &[MIPS],
        Some(Arch::Hppa) => &[HPPA],
        Some(_) => &[GENERIC],
    };
    numberings.iter().map(|names| names.split(' ').nth(index)).all_equal_value().ok()?
}

/// The name of an `si_code`, whose meaning depends on the signal.
pub fn code_name(signal: &str, code: i32) -> Option<&'static str> {
    let names = match (signal, code) {
        (_, 128) => return Some("SI_KERNEL"),
        (_, 0) => return Some("SI_USER"),
        (_, -1) => return Some("SI_QUEUE"),
        (_, -6) => return Some("SI_TKILL"),
        ("SIGSEGV", _) => "SEGV_MAPERR SEGV_ACCERR SEGV_BNDERR SEGV_PKUERR",
        ("SIGBUS", _) => "BUS_ADRALN BUS_ADRERR BUS_OBJERR BUS_MCEERR_AR BUS_MCEERR_AO",
        ("SIGILL", _) => {
            "ILL_ILLOPC ILL_ILLOPN ILL_ILLADR ILL_ILLTRP ILL_PRVOPC ILL_PRVREG ILL_COPROC ILL_BADSTK"
        }
        ("SIGFPE", _) => {
            "FPE_INTDIV FPE_INTOVF FPE_FLTDIV FPE_FLTOVF FPE_FLTUND FPE_FLTRES FPE_FLTINV FPE_FLTSUB"
        }
        ("SIGTRAP", _) => "TRAP_BRKPT TRAP_TRACE",
        _ => return None,
    };
    names.split(' ').nth(usize::try_from(code).ok()?.checked_sub(1)?)
}

/// The signal that a text starts with, by name (`SIGBUS`) or as `strsignal` words it (`Bus error`).
pub fn from_text(text: &str) -> Option<&'static str> {
    let first_word = text.split(|letter: char| !letter.is_ascii_alphanumeric()).next()?;
    if let Some(name) = GENERIC.split(' ').find(|name| *name == first_word) {
        return Some(name);
    }
    let text = text.split_whitespace().take(4).join(" ").to_ascii_lowercase();
    DESCRIPTIONS.iter().find(|(words, _)| text.starts_with(words)).map(|(_, name)| *name)
}

/// How glibc's description of this signal begins.
pub fn description(name: &str) -> Option<String> {
    let (words, _) = DESCRIPTIONS.iter().find(|(_, own)| *own == name)?;
    // `Abort` alone is also how MPICH reports an `MPI_Abort`.
    let ending = if name == "SIGABRT" { "ed" } else { "" };
    Some(format!("{}{}{ending}", words[..1].to_uppercase(), &words[1..]).replace("Cpu", "CPU"))
}

/// The names of signals 1 to 31, in order.
type Numbering = &'static str;

const GENERIC: Numbering = "SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL \
    SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP \
    SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGIO SIGPWR SIGSYS";
const SPARC: Numbering = "SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGEMT SIGFPE SIGKILL \
    SIGBUS SIGSEGV SIGSYS SIGPIPE SIGALRM SIGTERM SIGURG SIGSTOP SIGTSTP SIGCONT SIGCHLD \
    SIGTTIN SIGTTOU SIGIO SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGLOST SIGUSR1 SIGUSR2";
const ALPHA: Numbering = "SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGEMT SIGFPE SIGKILL \
    SIGBUS SIGSEGV SIGSYS SIGPIPE SIGALRM SIGTERM SIGURG SIGSTOP SIGTSTP SIGCONT SIGCHLD \
    SIGTTIN SIGTTOU SIGIO SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGPWR SIGUSR1 SIGUSR2";
const MIPS: Numbering = "SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGEMT SIGFPE SIGKILL \
    SIGBUS SIGSEGV SIGSYS SIGPIPE SIGALRM SIGTERM SIGUSR1 SIGUSR2 SIGCHLD SIGPWR SIGWINCH \
    SIGURG SIGIO SIGSTOP SIGTSTP SIGCONT SIGTTIN SIGTTOU SIGVTALRM SIGPROF SIGXCPU SIGXFSZ";
const HPPA: Numbering = "SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGSTKFLT SIGFPE SIGKILL \
    SIGBUS SIGSEGV SIGXCPU SIGPIPE SIGALRM SIGTERM SIGUSR1 SIGUSR2 SIGCHLD SIGPWR SIGVTALRM \
    SIGPROF SIGIO SIGWINCH SIGSTOP SIGTSTP SIGCONT SIGTTIN SIGTTOU SIGURG SIGXFSZ SIGSYS";

/// How the descriptions of glibc, musl, the BSDs and the shells begin.
const DESCRIPTIONS: &[(&str, &str)] = &[
    ("segmentation", "SIGSEGV"),
    ("segfault", "SIGSEGV"),
    ("bus error", "SIGBUS"),
    ("abort", "SIGABRT"),
    ("iot ", "SIGABRT"),
    ("illegal", "SIGILL"),
    ("floating", "SIGFPE"),
    ("arithmetic exception", "SIGFPE"),
    ("killed", "SIGKILL"),
    ("terminated", "SIGTERM"),
    ("interrupt", "SIGINT"),
    ("hangup", "SIGHUP"),
    ("quit", "SIGQUIT"),
    ("trace", "SIGTRAP"),
    ("broken pipe", "SIGPIPE"),
    ("alarm clock", "SIGALRM"),
    ("bad system call", "SIGSYS"),
    ("emt trap", "SIGEMT"),
    ("user defined signal 1", "SIGUSR1"),
    ("user defined signal 2", "SIGUSR2"),
    ("cpu time limit", "SIGXCPU"),
    ("file size limit", "SIGXFSZ"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_named_by_its_architecture() {
        assert_eq!(name(10, Some(Arch::X86_64)), Some("SIGUSR1"));
        assert_eq!(name(7, Some(Arch::S390x)), Some("SIGBUS"));
        for arch in [Arch::Sparc64, Arch::Alpha, Arch::Mips64, Arch::Hppa] {
            assert_eq!(name(10, Some(arch)), Some("SIGBUS"));
        }
        assert_eq!(name(30, Some(Arch::Sparc64)), Some("SIGUSR1"));
        assert_eq!(name(23, Some(Arch::Mips64)), Some("SIGSTOP"));
        assert_eq!(name(12, Some(Arch::Hppa)), Some("SIGXCPU"));
        for names in [GENERIC, SPARC, ALPHA, MIPS, HPPA] {
            assert_eq!(names.split(' ').unique().count(), 31);
        }
    }

    #[test]
    fn an_ambiguous_number_is_not_guessed() {
        assert_eq!(name(11, None), Some("SIGSEGV"));
        for number in [7, 10, 12, 0, -1, 32, i32::MAX, i32::MIN] {
            assert_eq!(name(number, None), None, "{number}");
        }
    }

    #[test]
    fn a_code_is_named_by_its_signal() {
        assert_eq!(code_name("SIGSEGV", 1), Some("SEGV_MAPERR"));
        assert_eq!(code_name("SIGBUS", 1), Some("BUS_ADRALN"));
        assert_eq!(code_name("SIGABRT", -6), Some("SI_TKILL"));
        assert_eq!(code_name("SIGABRT", 1), None);
        assert_eq!(code_name("SIGBUS", -99), None);
    }

    #[test]
    fn reads_names_and_descriptions() {
        assert_eq!(from_text("SIGBUS, Bus error."), Some("SIGBUS"));
        assert_eq!(from_text("Bus\nerror (core dumped)"), Some("SIGBUS"));
        assert_eq!(from_text("Abort trap: 6"), Some("SIGABRT"));
        assert_eq!(from_text("Speicherzugriffsfehler"), None);
    }
}
