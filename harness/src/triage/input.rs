//! Opens what a user names: undoes compression, goes through archives, and refuses what would be misread as text.

use std::io::{self, BufReader, Cursor, Read, Seek};

use anyhow::{Context, bail};
use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::diagnosis::core_file;

/// Enough for a tar header.
const HEAD: u64 = 512;
/// How many compressions and archives may be inside each other.
const DEEPEST: usize = 6;

/// How the files begin that hold text which a search of their bytes would miss.
const UNREAD: &[(&[u8], &str)] = &[
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive"),
    (b"Rar!\x1a\x07", "a RAR archive"),
    (b"\x04\x22\x4d\x18", "compressed with lz4"),
    (b"\x02\x21\x4c\x18", "compressed with lz4"),
    (b"LZIP\x01", "compressed with lzip"),
    (b"\x89LZO\0", "compressed with lzop"),
    (b"\x5d\0\0", "compressed with lzma"),
    (b"\x1f\x9d", "compressed with compress"),
    (b"!<arch>\n", "an ar archive or a Debian package"),
    (b"\xed\xab\xee\xdb", "an RPM package"),
    (b"LPKSHHRH", "a systemd journal"),
    (b"%PDF-", "a PDF document"),
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"\xff\xfe\0\0", "UTF-32 text"),
    (b"\0\0\xfe\xff", "UTF-32 text"),
    (b"\x7fELF", "a program or a library"),
];

/// One file that is neither compressed nor an archive.
pub enum Content<'a> {
    Core(&'a mut dyn Read),
    /// UTF-8, or whatever else the bytes are.
    Log {
        text: &'a mut dyn Read,
        looks_binary: bool,
    },
}

/// Calls `each` with every file in `input`, or with why it cannot be read. A member of an archive is named
/// `ARCHIVE:MEMBER`.
pub fn open(name: &str, input: &mut dyn Read, each: &mut Each) {
    open_at(0, name, input, each);
}

type Each<'a> = dyn FnMut(&str, anyhow::Result<Content>) + 'a;

fn open_at(depth: usize, name: &str, input: &mut dyn Read, each: &mut Each) {
    if let Err(error) = unpack(depth, name, input, each) {
        each(name, Err(error));
    }
}

fn unpack(depth: usize, name: &str, input: &mut dyn Read, each: &mut Each) -> anyhow::Result<()> {
    if depth > DEEPEST {
        bail!("it is packed more than {DEEPEST} times over");
    }
    let mut head = Vec::new();
    input.take(HEAD).read_to_end(&mut head)?;
    let mut whole = Cursor::new(&head).chain(input);
    if let Some(format) = core_file::compression(&head) {
        let mut plain = Named { format, plain: core_file::decompressed(BufReader::new(whole))? };
        return unpack(depth + 1, name, &mut plain, each);
    }
    let mut members = 0;
    let mut member = |path: &str, content: anyhow::Result<&mut dyn Read>| {
        members += 1;
        match content {
            Ok(content) => open_at(depth + 1, &format!("{name}:{path}"), content, each),
            Err(error) => each(&format!("{name}:{path}"), Err(error)),
        }
    };
    if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
        zip_members(&mut whole, &mut member).context("its zip archive is damaged")?;
    } else if head.get(257..262) == Some(b"ustar") && head.contains(&0) {
        tar_members(&mut whole, &mut member).context("its tar archive is damaged")?;
    } else {
        return plain_file(name, &head, &mut whole, each);
    }
    if members == 0 {
        bail!("it is an archive with no file in it");
    }
    Ok(())
}

type Member<'a> = dyn FnMut(&str, anyhow::Result<&mut dyn Read>) + 'a;

/// A zip archive has its table of contents at its end, and the input may be a pipe.
fn zip_members(input: &mut dyn Read, member: &mut Member) -> anyhow::Result<()> {
    let mut copy = tempfile::tempfile()?;
    io::copy(input, &mut copy)?;
    copy.rewind()?;
    let mut archive = zip::ZipArchive::new(BufReader::new(copy))?;
    for index in 0..archive.len() {
        let path = String::from_utf8_lossy(archive.by_index_raw(index)?.name_raw()).into_owned();
        match archive.by_index(index) {
            Ok(file) if !file.is_file() => {}
            Ok(mut file) => member(&path, Ok(&mut file)),
            Err(error) => member(&path, Err(error.into())),
        }
    }
    Ok(())
}

fn tar_members(input: &mut dyn Read, member: &mut Member) -> anyhow::Result<()> {
    for entry in tar::Archive::new(input).entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_file() || kind.is_gnu_sparse() {
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            member(&path, Ok(&mut entry));
        }
    }
    Ok(())
}

fn plain_file(
    name: &str,
    head: &[u8],
    whole: &mut dyn Read,
    each: &mut Each,
) -> anyhow::Result<()> {
    if core_file::is_core(head) {
        each(name, Ok(Content::Core(whole)));
        return Ok(());
    }
    if let Some((_, format)) = UNREAD.iter().find(|(magic, _)| head.starts_with(magic)) {
        bail!("it is {format}, which triage does not read; give it the log itself, as text");
    }
    // The decoder goes by the byte-order mark. Without one, UTF-16 shows in the zero byte of each ASCII character.
    let is_zero_at = |index: usize| {
        let pairs = head.chunks_exact(2);
        pairs.filter(|pair| pair[index] == 0 && pair[1 - index] != 0).count() > head.len() / 4
    };
    let encoding = [(1, UTF_16LE), (0, UTF_16BE)]
        .into_iter()
        .find(|(index, _)| is_zero_at(*index))
        .map(|(_, it)| it);
    let controls = head.iter().filter(|byte| matches!(byte, 0..=6 | 14..=26)).count();
    let looks_binary = encoding.is_none() && controls > head.len() / 32;
    let mut text = DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(whole);
    each(name, Ok(Content::Log { text: &mut text, looks_binary }));
    Ok(())
}

/// A decompressor whose errors name its format.
struct Named<R> {
    format: &'static str,
    plain: R,
}

impl<R: Read> Read for Named<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let format = self.format;
        self.plain.read(buffer).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("its {format} data is damaged or cut short: {error}"),
            )
        })
    }
}
