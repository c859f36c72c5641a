//! Reads the facts that a core file holds, in one pass and in bounded memory.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Read};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use itertools::Itertools;
use lzma_rust2::XzReader;
use object::elf::{NT_AUXV, NT_FILE, NT_PRPSINFO, NT_PRSTATUS, NT_SIGINFO, NoteType};

use super::elf::{self, Layout, Mapping, Segment, SegmentKind, build_id};
use super::signal;
use crate::model::{Arch, Target};

/// The process, the signal and the modules that a core records.
#[derive(Clone, Debug, PartialEq)]
pub struct CoreFile {
    pub target: Target,
    pub pid: Option<u32>,
    /// By name, as on the core's own architecture.
    pub signal: Option<String>,
    pub code: Option<String>,
    /// Only for a fault: a signal that was sent, or raised again by a handler, has none.
    pub address: Option<String>,
    /// The start of the command line.
    pub command: String,
    pub executable: Option<String>,
    /// A core that is shorter than this was cut.
    pub expected_size: u64,
    /// The ELF files that were mapped, by address. A core of a qemu-user guest lists none.
    pub modules: Vec<Module>,
}

/// A program or a library that the process had mapped.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    pub path: String,
    pub start: u64,
    pub build_id: Option<String>,
}

/// Linux dumps this much of every mapped ELF file, and linkers put the build id within it.
pub const FIRST_PAGE: u64 = 4096;
/// Some thousands of threads, each with its vector registers.
pub const LARGEST_NOTES: u64 = 64 << 20;

/// Whether plain bytes that start with `head` are a core.
pub fn is_core(head: &[u8]) -> bool {
    head.first_chunk::<18>().is_some_and(|header| elf::is_core_header(header))
}

/// The program that compressed a file which starts with `head`.
pub fn compression(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x1f, 0x8b, ..] => Some("gzip"),
        // pzstd starts with a frame that is to be skipped.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some("zstd"),
        [0xfd, b'7', b'z', b'X', ..] => Some("xz"),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some("bzip2"),
        _ => None,
    }
}

/// The plain bytes of a file that may be compressed, in any number of frames or streams.
pub fn decompressed<'a>(mut file: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    file.by_ref().take(4).read_to_end(&mut magic)?;
    let format = compression(&magic);
    let file = io::Cursor::new(magic).chain(file);
    Ok(match format {
        Some("gzip") => Box::new(MultiGzDecoder::new(file)),
        Some("zstd") => Box::new(zstd::Decoder::with_buffer(file)?),
        Some("xz") => Box::new(XzReader::new(file, true)),
        Some("bzip2") => Box::new(MultiBzDecoder::new(file)),
        _ => Box::new(file),
    })
}

impl CoreFile {
    /// Reads a plain core as far as its last module's first page. A core that was cut after its
    /// notes still gives an answer.
    pub fn read(core: impl Read) -> Result<Self, String> {
        let mut stream = Stream { bytes: core, position: 0 };
        let layout = Layout::read(&mut stream)?;
        if !layout.is_core {
            return Err("this is a program or a library, not a core".into());
        }
        let contents = Contents::read(&layout, &mut stream);
        let note = |kind: NoteType| layout.note(&contents.notes, b"CORE", kind);
        let status = note(NT_PRSTATUS).ok_or("the core ends before the state of any thread")?;

        let signal_number = layout.number(status, 12, 2).filter(|&number| number != 0);
        let signal = signal_number
            .and_then(|number| signal::name(number as _, Some(layout.target.arch)))
            .map(String::from);
        let (code, address) = note(NT_SIGINFO)
            .and_then(|info| code_and_address(&layout, info, signal.as_deref()?))
            .unwrap_or_default();
        // What comes first in this note differs between architectures. Its end does not.
        let process = note(NT_PRPSINFO).and_then(<[u8]>::last_chunk::<112>);
        let command = process.map(|process| elf::text(&process[32..])).unwrap_or_default();
        let entry = note(NT_AUXV).and_then(|vector| layout.value_of(vector, elf::AT_ENTRY));
        let executable = entry.and_then(|entry| {
            contents.mappings.iter().find(|mapping| mapping.addresses.contains(&entry))
        });
        Ok(Self {
            target: layout.target,
            pid: process.and_then(|process| layout.number(process, 0, 4)).map(|pid| pid as u32),
            signal,
            code,
            address,
            command: command.trim().into(),
            executable: executable.map(|mapping| mapping.path.clone()),
            expected_size: layout.segments.iter().map(Segment::end_in_file).max().unwrap_or(0),
            modules: contents.modules(&layout),
        })
    }
}

fn code_and_address(
    layout: &Layout,
    info: &[u8],
    signal: &str,
) -> Option<(Option<String>, Option<String>)> {
    const SI_KERNEL: i32 = 0x80;
    let code_offset = if layout.target.arch == Arch::Mips64 { 4 } else { 8 };
    let code = layout.number(info, code_offset, 4)? as i32;
    let is_fault = matches!(signal, "SIGSEGV" | "SIGBUS" | "SIGILL" | "SIGFPE" | "SIGTRAP")
        && (1..SI_KERNEL).contains(&code);
    let word = layout.word_size();
    let address = layout.number(info, 12_usize.next_multiple_of(word), word).filter(|_| is_fault);
    let code = signal::code_name(signal, code).map(String::from);
    Some((code, address.map(|address| format!("{address:#x}"))))
}

/// The few parts of a core that are worth keeping as it streams by.
#[derive(Default)]
struct Contents {
    notes: Vec<u8>,
    mappings: Vec<Mapping>,
    first_pages: HashMap<u64, FirstPage>,
}

enum FirstPage {
    Elf { build_id: Option<String> },
    Data,
}

impl Contents {
    /// The kernel puts the notes first, and they say which segments matter. gdb puts them last.
    fn read(layout: &Layout, stream: &mut Stream<impl Read>) -> Self {
        let mut contents = Self::default();
        let mut file_starts: Option<HashSet<u64>> = None;
        let stored = layout.segments.iter().filter(|segment| segment.file_size > 0);
        for segment in stored.sorted_by_key(|segment| segment.offset) {
            let may_start_file =
                file_starts.as_ref().is_none_or(|starts| starts.contains(&segment.address));
            match segment.kind {
                SegmentKind::Notes if file_starts.is_none() => {
                    contents.notes = stream.start_of(segment, LARGEST_NOTES);
                    let files = layout.note(&contents.notes, b"CORE", NT_FILE);
                    contents.mappings = files.map(|note| layout.mappings(note)).unwrap_or_default();
                    file_starts =
                        Some(contents.file_starts().map(|first| first.addresses.start).collect());
                }
                SegmentKind::Load if may_start_file => {
                    let page = stream.start_of(segment, FIRST_PAGE);
                    if page.starts_with(&object::elf::ELFMAG) {
                        let first_page = FirstPage::Elf { build_id: build_id(&page) };
                        contents.first_pages.insert(segment.address, first_page);
                    } else if !page.is_empty() {
                        contents.first_pages.insert(segment.address, FirstPage::Data);
                    }
                }
                _ => {}
            }
        }
        contents
    }

    fn file_starts(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter().filter(|mapping| mapping.starts_file)
    }

    /// A file whose first page is not in the core is taken for ELF if some of it was executable.
    fn modules(&self, layout: &Layout) -> Vec<Module> {
        let code: HashSet<u64> =
            layout.segments.iter().filter(|it| it.is_executable).map(|it| it.address).collect();
        let with_code = self.mappings.iter().filter(|it| code.contains(&it.addresses.start));
        let files_with_code: HashSet<&str> = with_code.map(|it| it.path.as_str()).collect();
        let modules = self.file_starts().filter_map(|mapping| {
            let start = mapping.addresses.start;
            let build_id = match self.first_pages.get(&start) {
                Some(FirstPage::Elf { build_id }) => build_id.clone(),
                None if files_with_code.contains(mapping.path.as_str()) => None,
                _ => return None,
            };
            Some(Module { path: mapping.path.clone(), start, build_id })
        });
        modules.unique_by(|module| module.path.clone()).collect()
    }
}

/// A reader that only goes forward, as a decompressor does.
struct Stream<R> {
    bytes: R,
    position: u64,
}

impl<R: Read> Stream<R> {
    /// Up to `limit` bytes of a segment: as many as there are before the core ends or is damaged.
    fn start_of(&mut self, segment: &Segment, limit: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some(gap) = segment.offset.checked_sub(self.position)
            && io::copy(&mut self.take(gap), &mut io::sink()).is_ok()
        {
            self.take(segment.file_size.min(limit)).read_to_end(&mut bytes).ok();
        }
        bytes
    }
}

impl<R: Read> Read for Stream<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
