//! An uncompressed copy of a core, patched so that gdb and eu-stack can read it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;

use camino::Utf8Path;
use itertools::Itertools;
use object::elf::{NT_AUXV, NT_FILE, NT_PRSTATUS, NoteType};

use crate::diagnosis::core_file::{FIRST_PAGE, LARGEST_NOTES};
use crate::diagnosis::elf::{self, AT_PHDR, Layout, Note, Segment, SegmentKind};
use crate::model::{Arch, Bits, ByteOrder, Target};

const DT_DEBUG: u64 = 21;
const DT_MIPS_RLD_MAP: u64 = 0x7000_0016;
const DT_MIPS_RLD_MAP_REL: u64 = 0x7000_0035;
const PATH_MAX: u64 = 4096;
/// Far more than any process loads. A corrupt heap can make the loader's list go anywhere.
const MOST_LIBRARIES: usize = 10_000;

/// The copy, open for patching.
pub struct ScratchCore {
    file: File,
    layout: Layout,
    notes: Vec<u8>,
}

/// An entry of the dynamic loader's list.
pub struct Library {
    pub path: String,
    /// An address within the library.
    pub dynamic_section: u64,
    path_address: u64,
    path_length: usize,
}

impl ScratchCore {
    pub fn unpack(plain: impl Read, path: &Utf8Path) -> io::Result<Self> {
        let file = File::create_new(path)?;
        copy_sparsely(plain, &file)?;
        let layout = Layout::read(&mut BufReader::new(&file)).map_err(io::Error::other)?;
        let notes = layout.segments_of(SegmentKind::Notes).next();
        let (offset, size) = notes.map_or((0, 0), |notes| (notes.offset, notes.file_size));
        let notes = read_at(&file, offset, size.min(LARGEST_NOTES));
        Ok(Self { file, layout, notes })
    }

    /// qemu-user leaves the program's first page out. Without the headers in it, nothing leads to the
    /// loader's list, and gdb cannot tell where a position-independent program was loaded.
    pub fn supply_program_headers(&mut self, first_page: &[u8]) -> io::Result<()> {
        let left_out = self.program_start().filter(|(_, segment)| segment.file_size == 0);
        let Some((index, segment)) = left_out else { return Ok(()) };
        let size = first_page.len().min(usize::try_from(segment.memory_size).unwrap_or(usize::MAX));
        self.replace_contents(index, &first_page[..size])
    }

    /// Follows the list of `link_map` as debuggers do. The program and the vDSO have no path in it.
    pub fn loaded_libraries(&self) -> Vec<Library> {
        let mut libraries = Vec::new();
        let mut seen = HashSet::new();
        let mut entry = self.first_link_map();
        while let Some(address) =
            entry.filter(|&address| seen.len() < MOST_LIBRARIES && seen.insert(address))
            && let Some([_, path_address, dynamic_section, next]) = self.words(address)
        {
            let bytes = self.memory(path_address, PATH_MAX);
            let path = elf::text(&bytes);
            if let Some(path_length) = memchr::memchr(0, &bytes).filter(|_| path.contains('/')) {
                libraries.push(Library { path, dynamic_section, path_address, path_length });
            }
            entry = Some(next);
        }
        libraries
    }

    pub fn rename_library(&self, library: &Library, path: &str) -> io::Result<()> {
        let Some((offset, _)) = self.locate(library.path_address) else { return Ok(()) };
        let padded = path.bytes().chain(std::iter::repeat(0)).take(library.path_length);
        self.file.write_all_at(&padded.collect_vec(), offset)
    }

    /// Renames the files that `NT_FILE` lists, and puts SPARC's registers where gdb finds them.
    pub fn rewrite_notes(&mut self, rename: impl Fn(&str) -> String) -> io::Result<()> {
        let is_cut = self.is_cut()?;
        let mut notes = Vec::new();
        for note in self.layout.notes(&self.notes) {
            match self.layout.split_file_note(note.contents).filter(|_| note.kind == NT_FILE) {
                Some((numbers, _)) => {
                    let mappings = self.layout.mappings(note.contents);
                    let paths: String =
                        mappings.iter().map(|mapping| rename(&mapping.path) + "\0").collect();
                    let contents = &[numbers, paths.as_bytes()].concat();
                    notes.extend(self.encode(&Note { contents, ..note }));
                }
                None => notes.extend(self.encode(&note)),
            }
            if !is_cut {
                notes.extend(self.sparc_registers(&note).unwrap_or_default());
            }
        }
        match self.layout.segments.iter().position(|segment| segment.kind == SegmentKind::Notes) {
            Some(index) => self.replace_contents(index, &notes),
            None => Ok(()),
        }
    }

    /// On any other machine, gdb does not know where a Linux sparc64 core has a thread's registers. It
    /// does know NetBSD's note, which is nothing but registers, and then reads them in Linux's order.
    fn sparc_registers(&self, status: &Note) -> Option<Vec<u8>> {
        const NETBSD_REGISTERS: NoteType = NoteType(32);
        let Target { arch: Arch::Sparc64, bits: Bits::B64, .. } = self.layout.target else {
            return None;
        };
        if status.kind != NT_PRSTATUS || cfg!(target_arch = "sparc64") {
            return None;
        }
        let owner = format!("NetBSD-CORE@{}", self.layout.number(status.contents, 32, 4)?);
        let contents = status.contents.get(112..400)?;
        Some(self.encode(&Note { owner: owner.as_bytes(), kind: NETBSD_REGISTERS, contents }))
    }

    fn encode(&self, note: &Note) -> Vec<u8> {
        let header = [note.owner.len() as u64 + 1, note.contents.len() as u64, note.kind.0.into()];
        let mut bytes = header.map(|number| self.bytes_of(number, 4)).concat();
        for part in [&[note.owner, b"\0"].concat(), note.contents] {
            bytes.extend(part);
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
        bytes
    }

    /// What does not fit in place goes after the end. In a cut core it would pass for the memory that
    /// is missing, so there it is left out.
    fn replace_contents(&mut self, index: usize, contents: &[u8]) -> io::Result<()> {
        let (segment, file_size) = (self.layout.segments[index], contents.len() as u64);
        let offset = match file_size <= segment.file_size {
            true => segment.offset,
            false if self.is_cut()? => return Ok(()),
            false => self.file.metadata()?.len().next_multiple_of(FIRST_PAGE),
        };
        self.file.write_all_at(contents, offset)?;
        // In both word sizes, p_offset is a program header's second word and p_filesz its fifth.
        let word = self.layout.word_size();
        let header = self.layout.table_offset + (index * (8 + 6 * word)) as u64;
        self.file.write_all_at(&self.bytes_of(offset, word), header + word as u64)?;
        self.file.write_all_at(&self.bytes_of(file_size, word), header + 4 * word as u64)?;
        self.layout.segments[index] = Segment { offset, file_size, ..segment };
        Ok(())
    }

    fn is_cut(&self) -> io::Result<bool> {
        let length = self.file.metadata()?.len();
        Ok(self.layout.segments.iter().any(|segment| segment.end_in_file() > length))
    }

    /// The segment in which the program's own ELF headers were mapped, and its index.
    fn program_start(&self) -> Option<(usize, Segment)> {
        let headers =
            self.layout.value_of(self.layout.note(&self.notes, b"CORE", NT_AUXV)?, AT_PHDR)?;
        self.layout.segments.iter().copied().find_position(|segment| {
            segment.kind == SegmentKind::Load
                && headers.wrapping_sub(segment.address) < segment.memory_size
        })
    }

    fn first_link_map(&self) -> Option<u64> {
        let start = self.program_start()?.1.address;
        let program = Layout::read(&mut self.memory(start, FIRST_PAGE).as_slice()).ok()?;
        let first = program.segments_of(SegmentKind::Load).next()?;
        let bias = start.wrapping_sub(first.address.wrapping_sub(first.offset));
        let dynamic = program.segments_of(SegmentKind::Dynamic).next()?;
        let address = dynamic.address.wrapping_add(bias);
        let entries = self.memory(address, dynamic.memory_size.min(FIRST_PAGE));
        let list = match self.layout.target.arch {
            Arch::Mips64 => self.mips_list(address, &entries)?,
            _ => self.layout.value_of(&entries, DT_DEBUG)?,
        };
        let [_version, first_entry] = self.words(list)?;
        Some(first_entry)
    }

    /// The dynamic section of a MIPS program is read-only, so one of its entries leads to a word that the loader fills.
    fn mips_list(&self, address: u64, entries: &[u8]) -> Option<u64> {
        let offsets = (0..).step_by(2 * self.layout.word_size());
        let mut entries = self.layout.words(entries).tuples().zip(offsets);
        let word = entries.find_map(|((tag, value), offset)| match tag {
            DT_MIPS_RLD_MAP => Some(value),
            DT_MIPS_RLD_MAP_REL => Some(address.wrapping_add(offset).wrapping_add(value)),
            _ => None,
        });
        self.words(word?).map(|[list]| list)
    }

    fn words<const COUNT: usize>(&self, address: u64) -> Option<[u64; COUNT]> {
        self.layout
            .words(&self.memory(address, (COUNT * self.layout.word_size()) as u64))
            .collect_array()
    }

    /// Up to `size` bytes of the process's memory: as many as the core has there.
    fn memory(&self, address: u64, size: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        while let Some((offset, available)) = self.locate(address.wrapping_add(bytes.len() as u64))
        {
            let part = read_at(&self.file, offset, available.min(size - bytes.len() as u64));
            if part.is_empty() {
                break;
            }
            bytes.extend(part);
        }
        bytes
    }

    /// Where an address is in the file, and how many bytes its segment has from there on.
    fn locate(&self, address: u64) -> Option<(u64, u64)> {
        self.layout.segments_of(SegmentKind::Load).find_map(|segment| {
            let distance = address
                .checked_sub(segment.address)
                .filter(|&distance| distance < segment.file_size)?;
            Some((segment.offset.checked_add(distance)?, segment.file_size - distance))
        })
    }

    fn bytes_of(&self, number: u64, size: usize) -> Vec<u8> {
        match self.layout.target.byte_order {
            ByteOrder::Little => number.to_le_bytes()[..size].to_vec(),
            ByteOrder::Big => number.to_be_bytes()[8 - size..].to_vec(),
        }
    }
}

/// Cores are mostly zeros, which need no room. A compressed core that breaks off is a cut core.
fn copy_sparsely(mut plain: impl Read, file: &File) -> io::Result<()> {
    const BLOCK: usize = 64 << 10;
    static ZEROS: [u8; BLOCK] = [0; BLOCK];
    let mut block = Vec::with_capacity(BLOCK);
    let mut length = 0;
    loop {
        block.clear();
        let outcome = plain.by_ref().take(BLOCK as u64).read_to_end(&mut block);
        if block != ZEROS[..block.len()] {
            file.write_all_at(&block, length)?;
        }
        length += block.len() as u64;
        match outcome {
            Ok(BLOCK) => {}
            Err(error) if length == 0 => return Err(error),
            _ => return file.set_len(length),
        }
    }
}

fn read_at(file: &File, offset: u64, size: u64) -> Vec<u8> {
    let mut bytes = vec![0; size as usize];
    let count = file.read_at(&mut bytes, offset).unwrap_or(0);
    bytes.truncate(count);
    bytes
}
