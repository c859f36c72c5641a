//! Reads ELF's structures in any word size and byte order, so that no other code has to be generic in those.

use std::io::{self, Read};
use std::ops::Range;

use itertools::Itertools;
use object::elf::{self, FileHeader32, FileHeader64, NoteType};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{Endianness, pod};

use crate::model::{Bits, ByteOrder, Target};

/// Keys of the auxiliary vector.
pub const AT_PHDR: u64 = 3;
pub const AT_ENTRY: u64 = 9;

/// Sixteen times the kernel's default limit on mappings.
const MOST_SEGMENTS: u64 = 1 << 20;

/// The file header and the program headers.
#[derive(Debug)]
pub struct Layout {
    pub target: Target,
    pub is_core: bool,
    /// Where the program headers are in the file.
    pub table_offset: u64,
    pub segments: Vec<Segment>,
}

/// One program header.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub kind: SegmentKind,
    pub offset: u64,
    pub file_size: u64,
    pub address: u64,
    pub memory_size: u64,
    pub is_executable: bool,
}

/// The type of a program header.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SegmentKind {
    Load,
    Dynamic,
    Notes,
    Other,
}

/// One entry of a `PT_NOTE` segment.
pub struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: NoteType,
    pub contents: &'a [u8],
}

/// An entry of `NT_FILE`.
pub struct Mapping {
    pub addresses: Range<u64>,
    pub starts_file: bool,
    pub path: String,
}

pub fn is_core_header(header: &[u8]) -> bool {
    matches!(
        header.get(..18),
        Some([0x7f, b'E', b'L', b'F', _, 1, .., 4, 0] | [0x7f, b'E', b'L', b'F', _, 2, .., 0, 4])
    )
}

/// The path that a debug file gives for the file that it shares with others.
pub fn debug_alt_link(file: &[u8]) -> Option<String> {
    fn link<Header: object::read::elf::FileHeader>(file: &[u8]) -> Option<String> {
        use object::read::elf::SectionHeader;
        let header = Header::parse(file).ok()?;
        let order = header.endian().ok()?;
        let sections = header.sections(order, file).ok()?;
        let (_, section) = sections.section_by_name(order, b".gnu_debugaltlink")?;
        section.data(order, file).ok().map(text)
    }
    link::<elf::FileHeader64<object::Endianness>>(file)
        .or_else(|| link::<elf::FileHeader32<object::Endianness>>(file))
}

/// The GNU build id of a program or library, in hex. Its first page is enough.
pub fn build_id(file: &[u8]) -> Option<String> {
    let layout = Layout::read(&mut &*file).ok()?;
    layout.segments_of(SegmentKind::Notes).find_map(|segment| {
        let bytes = file.get(usize::try_from(segment.offset).ok()?..)?;
        let bytes = bytes.get(..usize::try_from(segment.file_size).ok()?).unwrap_or(bytes);
        layout.note(bytes, b"GNU", elf::NT_GNU_BUILD_ID).map(hex::encode)
    })
}

/// A C string.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

impl Layout {
    /// Reads from the start of a file to the end of its program headers.
    pub fn read(file: &mut impl Read) -> Result<Self, String> {
        let mut start = [0; 20];
        file.read_exact(&mut start).map_err(unreadable)?;
        let target = Target::from_elf_header(&start)
            .ok_or("this is not an ELF file for a known processor")?;
        let file = &mut start.chain(file);
        match target.bits {
            Bits::B32 => Self::read_as::<FileHeader32<Endianness>>(file, target),
            Bits::B64 => Self::read_as::<FileHeader64<Endianness>>(file, target),
        }
        .map_err(unreadable)
    }

    fn read_as<Elf: FileHeader<Endian = Endianness>>(
        file: &mut impl Read,
        target: Target,
    ) -> io::Result<Self> {
        let endian = endianness(target);
        let header: Elf = read_structure(file)?;
        let table_offset: u64 = header.e_phoff(endian).into();
        let gap = table_offset.saturating_sub(size_of::<Elf>() as u64);
        io::copy(&mut file.take(gap), &mut io::sink())?;

        let mut count = u64::from(header.e_phnum(endian));
        let mut segments = Vec::new();
        while (segments.len() as u64) < count {
            let segment = Segment::new(&read_structure::<Elf::ProgramHeader>(file)?, endian);
            // A count that overflows is stored at the far end of the core, but the notes follow the table.
            if segments.is_empty() && count == u64::from(elf::PN_XNUM) {
                let table_size = segment.offset.saturating_sub(table_offset);
                count = (table_size / size_of::<Elf::ProgramHeader>() as u64).min(MOST_SEGMENTS);
            }
            segments.push(segment);
        }
        Ok(Self { target, is_core: header.e_type(endian) == elf::ET_CORE, table_offset, segments })
    }

    pub fn segments_of(&self, kind: SegmentKind) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    pub fn word_size(&self) -> usize {
        match self.target.bits {
            Bits::B32 => 4,
            Bits::B64 => 8,
        }
    }

    /// The unsigned number in `size` bytes at `offset`.
    pub fn number(&self, bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
        let bytes = bytes.get(offset..)?.get(..size)?.iter();
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Some(match self.target.byte_order {
            ByteOrder::Big => bytes.fold(0, append),
            ByteOrder::Little => bytes.rfold(0, append),
        })
    }

    pub fn words(&self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks_exact(self.word_size()).filter_map(|word| self.number(word, 0, word.len()))
    }

    /// The contents of the first such note. In a core, that is the one of the thread that got the signal.
    pub fn note<'a>(&self, notes: &'a [u8], owner: &[u8], kind: NoteType) -> Option<&'a [u8]> {
        self.notes(notes)
            .find(|note| note.owner == owner && note.kind == kind)
            .map(|note| note.contents)
    }

    pub fn notes<'a>(&self, notes: &'a [u8]) -> impl Iterator<Item = Note<'a>> + use<'a> {
        // Notes are the same in both word sizes.
        let endian = endianness(self.target);
        let notes =
            NoteIterator::<FileHeader32<Endianness>>::new(endian, 4, notes).into_iter().flatten();
        notes.map_while(Result::ok).map(move |note| Note {
            owner: note.name(),
            kind: note.n_type(endian),
            contents: note.desc(),
        })
    }

    /// Looks a key up in pairs of words that end with key 0: the auxiliary vector, or a dynamic section.
    pub fn value_of(&self, pairs: &[u8], wanted: u64) -> Option<u64> {
        self.words(pairs)
            .tuples()
            .take_while(|&(key, _)| key != 0)
            .find_map(|(key, value)| (key == wanted).then_some(value))
    }

    /// Reads `NT_FILE`: a count, the page size, three words for each mapping, and then their paths.
    pub fn mappings(&self, note: &[u8]) -> Vec<Mapping> {
        let Some((table, paths)) = self.split_file_note(note) else { return Vec::new() };
        self.words(table)
            .skip(2)
            .tuples()
            .zip(paths.split(|&byte| byte == 0))
            .map(|((start, end, page), path)| Mapping {
                addresses: start..end,
                starts_file: page == 0,
                path: text(path.strip_suffix(b" (deleted)").unwrap_or(path)),
            })
            .collect()
    }

    /// The numbers of `NT_FILE`, and its paths.
    pub fn split_file_note<'a>(&self, note: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let count = usize::try_from(self.words(note).next()?).ok()?;
        note.split_at_checked(count.checked_mul(3)?.checked_add(2)?.checked_mul(self.word_size())?)
    }
}

impl Segment {
    fn new(header: &impl ProgramHeader<Endian = Endianness>, endian: Endianness) -> Self {
        Self {
            kind: match header.p_type(endian) {
                elf::PT_LOAD => SegmentKind::Load,
                elf::PT_DYNAMIC => SegmentKind::Dynamic,
                elf::PT_NOTE => SegmentKind::Notes,
                _ => SegmentKind::Other,
            },
            offset: header.p_offset(endian).into(),
            file_size: header.p_filesz(endian).into(),
            address: header.p_vaddr(endian).into(),
            memory_size: header.p_memsz(endian).into(),
            is_executable: header.p_flags(endian).contains(elf::PF_X),
        }
    }

    pub fn end_in_file(&self) -> u64 {
        self.offset.saturating_add(self.file_size)
    }
}

fn endianness(target: Target) -> Endianness {
    match target.byte_order {
        ByteOrder::Little => Endianness::Little,
        ByteOrder::Big => Endianness::Big,
    }
}

fn read_structure<T: pod::Pod>(file: &mut impl Read) -> io::Result<T> {
    let mut bytes = vec![0; size_of::<T>()];
    file.read_exact(&mut bytes)?;
    let (structure, _) = pod::from_bytes(&bytes).map_err(|()| io::ErrorKind::InvalidData)?;
    Ok(*structure)
}

fn unreadable(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "the file ends within its ELF headers".into(),
        _ => error.to_string(),
    }
}
