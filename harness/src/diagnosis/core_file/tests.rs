//! Tests of reading core files.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Writes small cores for processors that are not at hand. The tests of `postmortem` read real ones.
#[derive(Clone, Copy, Debug)]
struct Machine {
    number: u64,
    word: usize,
    is_big_endian: bool,
}

const X86_64: Machine = Machine { number: 62, word: 8, is_big_endian: false };
const I386: Machine = Machine { number: 3, word: 4, is_big_endian: false };
const SPARC64: Machine = Machine { number: 43, word: 8, is_big_endian: true };
const SPARC32: Machine = Machine { number: 18, word: 4, is_big_endian: true };
const HEAP_SIZE: usize = 5000;

impl Machine {
    fn numbers(self, size: usize, values: &[u64]) -> Vec<u8> {
        let bytes = |value: &u64| match self.is_big_endian {
            true => value.to_be_bytes()[8 - size..].to_vec(),
            false => value.to_le_bytes()[..size].to_vec(),
        };
        values.iter().flat_map(bytes).collect()
    }

    fn note(self, owner: &str, kind: u64, contents: &[u8]) -> Vec<u8> {
        let mut note = self.numbers(4, &[owner.len() as u64 + 1, contents.len() as u64, kind]);
        for part in [format!("{owner}\0").as_bytes(), contents] {
            note.extend(part);
            note.resize(note.len().next_multiple_of(4), 0);
        }
        note
    }

    /// Each segment is a type, an address and its contents.
    fn elf(self, kind: u64, segments: &[(u64, u64, Vec<u8>)]) -> Vec<u8> {
        let (header_size, entry_size) = (40 + 3 * self.word as u64, 8 + 6 * self.word as u64);
        let mut file =
            vec![0x7f, b'E', b'L', b'F', self.word as u8 / 4, 1 + u8::from(self.is_big_endian), 1];
        file.resize(16, 0);
        file.extend(self.numbers(2, &[kind, self.number, 0, 0]));
        file.extend(self.numbers(self.word, &[0, header_size, 0]));
        let count = segments.len() as u64;
        file.extend(self.numbers(2, &[0, 0, header_size, entry_size, count, 0, 0, 0]));
        let mut offset = header_size + entry_size * count;
        for (kind, address, contents) in segments {
            let (start, size) = (file.len(), contents.len() as u64);
            file.extend(self.numbers(4, &[*kind, 0][..self.word / 4]));
            file.extend(self.numbers(self.word, &[offset, *address, 0, size, 0x1000]));
            file.resize(start + entry_size as usize, 0);
            offset += size;
        }
        file.extend(segments.iter().flat_map(|(.., contents)| contents));
        file
    }

    fn segments(self, signal: u64, code: i32) -> Vec<(u64, u64, Vec<u8>)> {
        let words = |values: &[u64]| self.numbers(self.word, values);
        let info = self.numbers(4, &[signal, 0, code as u64, 0][..2 + self.word / 4]);
        let process = [
            vec![0; 12],
            self.numbers(4, &[4242, 1, 1, 1]),
            format!("{:\0<16}{:\0<80}", "ring", "./ring -n 3 ").into(),
        ];
        let files = [
            words(&[2, 0x1000, 0x1000, 0x2000, 0, 0x2000, 0x3000, 0]),
            b"/opt/ring (deleted)\0/dev/shm/x\0".into(),
        ];
        let notes = [
            self.note("CORE", 1, &[vec![0; 12], self.numbers(2, &[signal])].concat()),
            self.note("CORE", 3, &process.concat()),
            self.note("CORE", 0x5349_4749, &[info, words(&[0xad7393])].concat()),
            self.note("CORE", 6, &words(&[9, 0x1100, 0, 0])),
            self.note("CORE", 0x4649_4c45, &files.concat()),
        ];
        let program = self.elf(3, &[(4, 0, self.note("GNU", 3, &[0xbe, 0xef]))]);
        vec![
            (4, 0, notes.concat()),
            (1, 0x1000, program),
            (1, 0x2000, vec![1; 8]),
            (1, 0x9000, vec![0; HEAP_SIZE]),
        ]
    }

    fn core(self, signal: u64, code: i32) -> Vec<u8> {
        self.elf(4, &self.segments(signal, code))
    }
}

#[test]
fn reads_both_word_sizes_and_byte_orders_and_stops_early() {
    for (machine, bus_error) in [(X86_64, 7), (I386, 7), (SPARC64, 10), (SPARC32, 10)] {
        let core = machine.core(bus_error, 1);
        let mut unread = core.as_slice();
        let ring =
            Module { path: "/opt/ring".into(), start: 0x1000, build_id: Some("beef".into()) };
        let expected = CoreFile {
            target: Target::from_elf_header(&core).unwrap(),
            pid: Some(4242),
            signal: Some("SIGBUS".into()),
            code: Some("BUS_ADRALN".into()),
            address: Some("0xad7393".into()),
            command: "./ring -n 3".into(),
            executable: Some("/opt/ring".into()),
            expected_size: core.len() as u64,
            modules: vec![ring],
        };
        assert_eq!(CoreFile::read(&mut unread), Ok(expected));
        assert_eq!(unread.len(), HEAP_SIZE);
    }
}

#[test]
fn reads_notes_that_come_last_as_gdb_writes_them() {
    let mut segments = X86_64.segments(11, 1);
    segments.rotate_left(1);
    assert_eq!(CoreFile::read(&*X86_64.elf(4, &segments)), CoreFile::read(&*X86_64.core(11, 1)));
}

#[test]
fn a_signal_that_was_sent_has_no_address() {
    for code in [0, -6, 0x80] {
        assert_eq!(CoreFile::read(&*X86_64.core(11, code)).unwrap().address, None);
    }
}

#[test]
fn knows_a_core_plain_or_compressed_from_other_files() {
    let forms = |plain: Vec<u8>| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&plain).unwrap();
        [gzip.finish().unwrap(), zstd::encode_all(&*plain, 1).unwrap(), plain]
    };
    assert!(is_core(&SPARC64.core(10, 1)[..20]) && !is_core(&X86_64.elf(3, &[])));
    for file in forms(SPARC64.core(10, 1)) {
        assert_eq!(CoreFile::read(decompressed(&*file).unwrap()).unwrap().pid, Some(4242));
    }
    for file in
        [forms(X86_64.elf(3, &[])), forms(b"Segmentation fault (core dumped)".into())].concat()
    {
        assert!(CoreFile::read(decompressed(&*file).unwrap()).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn a_damaged_or_cut_core_gives_an_answer_or_an_error(
        machine in prop::sample::select(&[X86_64, SPARC32][..]),
        damage in prop::collection::vec((0..800_usize, 1..9_usize, prop_oneof![Just(0), Just(0xff), any::<u8>()]), 0..6),
        length in 0..2000_usize,
    ) {
        let mut core = machine.core(11, 1);
        for (start, count, byte) in damage {
            core[start..start + count].fill(byte);
        }
        match CoreFile::read(&core[..length]) {
            Ok(facts) => prop_assert!(is_core(&core) && facts.modules.len() < length),
            Err(reason) => prop_assert!(!reason.is_empty()),
        }
    }
}
