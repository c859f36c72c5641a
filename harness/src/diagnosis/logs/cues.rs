//! The one search that every line goes through. It looks for cues: the words without which no format can match.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::formats::FORMATS;
use super::runners::{self, RUNNERS};
use super::{commands, error_lines, rows};
use crate::model::Arch;

/// What the search found in one line.
#[derive(Default)]
pub struct Cues {
    /// A bit for each of [`FORMATS`] that has a cue in the line.
    pub formats: u64,
    /// Whether the line may be a benchmark's heading, or one of NetPIPE's rows.
    pub table: bool,
    /// A bit for each of [`RUNNERS`] that has a cue in the line.
    pub runners: u64,
    /// Whether the line has a word such as "error".
    pub error: bool,
    /// Whether the line may have a command that quotes a message.
    pub quote: bool,
}

#[derive(Clone, Copy)]
enum Meaning {
    Format(usize),
    Runner(usize),
    Table,
    Error,
    Quote,
    Architecture(Arch),
}

/// Words that show the architecture, and with it the meaning of a bare signal number.
const ARCHITECTURES: &[(&str, Arch)] = &[
    ("x86_64", Arch::X86_64),
    ("x86-64", Arch::X86_64),
    ("i386-linux", Arch::X86_64),
    ("intel64", Arch::X86_64),
    ("aarch64", Arch::Aarch64),
    ("arm-linux", Arch::Aarch64),
    ("ppc64", Arch::Ppc64),
    ("powerpc", Arch::Ppc64),
    ("s390x", Arch::S390x),
    ("riscv64", Arch::Riscv64),
    ("loongarch64", Arch::Loongarch64),
    ("sparc64", Arch::Sparc64),
    ("mips64", Arch::Mips64),
    ("mipsel", Arch::Mips64),
    ("alpha-linux", Arch::Alpha),
    ("hppa", Arch::Hppa),
    // Under an emulator the number is the host's, which is not the machine that the log names.
    ("qemu-", Arch::X86_64),
];

static SEARCH: LazyLock<(AhoCorasick, Vec<Meaning>)> = LazyLock::new(|| {
    let formats = FORMATS.iter().enumerate().flat_map(|(index, format)| {
        format.cues.iter().map(move |cue| (*cue, Meaning::Format(index)))
    });
    let runners = RUNNERS.iter().enumerate().flat_map(|(index, runner)| {
        runner.cues.iter().map(move |cue| (*cue, Meaning::Runner(index)))
    });
    let errors = error_lines::CUES.iter().map(|cue| (*cue, Meaning::Error));
    let quotes = commands::CUES.iter().map(|cue| (*cue, Meaning::Quote));
    let tables = rows::CUES.iter().map(|cue| (*cue, Meaning::Table));
    let machines = ARCHITECTURES.iter().map(|(cue, arch)| (*cue, Meaning::Architecture(*arch)));
    let (words, meanings): (Vec<_>, _) =
        formats.chain(runners).chain(errors).chain(quotes).chain(tables).chain(machines).unzip();
    let search = AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(words);
    (search.expect("the cues are constants"), meanings)
});

impl Cues {
    pub fn find(line: &[u8], mut mention: impl FnMut(Arch)) -> Self {
        let (search, meanings) = &*SEARCH;
        let mut cues = Self::default();
        // Most of a benchmark's output is bare numbers, which this rules out far faster than a search.
        if line.iter().fold(0, |highest, byte| highest.max(*byte)) <= b'9' && !line.contains(&b'#')
        {
            return cues;
        }
        if line.trim_ascii() == b"ok" {
            cues.runners = runners::WITH_A_BARE_OK;
        }
        for found in search.find_overlapping_iter(line) {
            match meanings[found.pattern()] {
                Meaning::Format(index) => cues.formats |= 1 << index,
                Meaning::Runner(index) => cues.runners |= 1 << index,
                Meaning::Error => cues.error |= error_lines::is_a_word(line, found.range()),
                Meaning::Quote => cues.quote = true,
                Meaning::Table => cues.table = true,
                Meaning::Architecture(arch) => mention(arch),
            }
        }
        cues
    }
}
