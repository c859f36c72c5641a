//! Follows the result rows of OSU, IMB and NetPIPE, to know how far a benchmark came.

pub const CUES: &[&str] = &["# Size", "#bytes", "-->", "bps", "check passed"];

/// How far the benchmark's table has come.
#[derive(Default)]
pub struct Rows {
    pub last_size: Option<u64>,
    pub size_in_flight: Option<u64>,
    table: Option<Table>,
    /// The latest row outside any known table, and how many such rows in succession have doubled in size.
    stray: (u64, usize),
}

struct Table {
    layout: Layout,
    /// How many words stood before the heading. An unknown prefix will precede the rows too.
    prefix_words: usize,
    last_size: Option<u64>,
}

#[derive(Clone, Copy)]
enum Layout {
    /// A size, then measurements.
    Osu,
    /// A size, a count of repetitions, then measurements.
    Imb,
}

impl Rows {
    pub fn read(&mut self, line: &[u8], has_cue: bool) {
        if has_cue {
            self.read_heading(line);
            self.read_netpipe(line);
        } else if let Some(size) = self.read_row(line).or_else(|| self.read_stray_row(line)) {
            (self.last_size, self.size_in_flight) = (Some(size), None);
        }
    }

    fn read_heading(&mut self, line: &[u8]) {
        for (heading, layout) in [("# Size", Layout::Osu), ("#bytes", Layout::Imb)] {
            let mut hashes = memchr::memrchr_iter(b'#', line);
            let Some(at) = hashes.find(|at| line[*at..].starts_with(heading.as_bytes())) else {
                continue;
            };
            // Where a mailer dropped the line breaks, the rows follow on the heading's own line.
            let rows = words(&line[at..]).skip_while(|word| integer(word).is_none());
            let last_size = last_row(rows, layout);
            self.last_size = last_size.or(self.last_size);
            self.table =
                Some(Table { layout, prefix_words: words(&line[..at]).count(), last_size });
        }
    }

    fn read_row(&mut self, line: &[u8]) -> Option<u64> {
        let table = self.table.as_mut()?;
        let size = last_row(words(line).skip(table.prefix_words), table.layout)
            .or_else(|| last_row(words(line), table.layout))?;
        // Sizes only grow within a table, so these numbers are something else's.
        if table.last_size > Some(size) {
            return None;
        }
        table.last_size = Some(size);
        Some(size)
    }

    /// People often paste only the end of a table.
    fn read_stray_row(&mut self, line: &[u8]) -> Option<u64> {
        const CONVINCING: usize = 3;
        let size =
            last_row(words(line), Layout::Imb).or_else(|| last_row(words(line), Layout::Osu))?;
        let (previous, run) = self.stray;
        // One line may hold two rows.
        let doubled =
            size.is_power_of_two() && [size / 2, size / 4].contains(&previous) && size > 4;
        self.stray = (size, if doubled { run + 1 } else { 1 });
        (self.stray.1 >= CONVINCING).then_some(size)
    }

    /// NetPIPE writes `SIZE bytes N times -->` before it measures, and `RATE Mbps` afterwards.
    fn read_netpipe(&mut self, line: &[u8]) {
        let mut recent: [&[u8]; 4] = [b""; 4];
        for word in words(line) {
            match recent {
                [size, b"bytes", _, b"times"] if word.starts_with(b"-->") => {
                    self.size_in_flight = integer(size);
                }
                [.., before]
                    if word.ends_with(b"bps") && is_measurement(before)
                        || (before, word) == (b"check", b"passed") =>
                {
                    self.last_size = self.size_in_flight.take().or(self.last_size);
                }
                _ => {}
            }
            recent = [recent[1], recent[2], recent[3], word];
        }
    }
}

/// The size in the last whole row among the numbers that the words start with.
fn last_row<'a>(words: impl Iterator<Item = &'a [u8]>, layout: Layout) -> Option<u64> {
    let mut size = None;
    let mut integers = [None, None];
    let glued = |word, size: Option<u64>| match layout {
        Layout::Osu => glued_size(word, size?),
        Layout::Imb => None,
    };
    for word in words {
        if let Some(value) =
            glued(word, size.filter(|_| integers[1].is_none())).or_else(|| integer(word))
        {
            integers = [integers[1], Some(value)];
            continue;
        }
        if size.is_some() && word == b"Pass" {
            continue;
        }
        if !is_measurement(word) {
            break;
        }
        let candidate = match layout {
            Layout::Osu => integers[1],
            Layout::Imb => integers[0],
        };
        size = Some(candidate.or(size)?);
        // The row may have only this one measurement.
        integers = [None, glued(word, size)];
    }
    size
}

/// OSU's rows start in the first column, so a lost line break joins the next size to the last word of the row for
/// `size`. That word is a number with two decimals, a count of iterations or `Pass`.
fn glued_size(word: &[u8], size: u64) -> Option<u64> {
    let next = size.checked_mul(2)?.max(1);
    let digits = next.ilog10() as usize + 1;
    let (before, end) = word.split_at_checked(word.len().checked_sub(digits)?)?;
    let ends_a_row = matches!(before, [.., b'.', _, _] | [.., b'0', b'0'] | b"Pass");
    (ends_a_row && integer(end) == Some(next)).then_some(next)
}

fn words(mut line: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        // Tables are mostly padding.
        while let Some(rest) = line.strip_prefix(b"    ") {
            line = rest;
        }
        line = &line[line.iter().position(|byte| *byte > b' ')?..];
        let word;
        (word, line) =
            line.split_at(line.iter().position(|byte| *byte <= b' ').unwrap_or(line.len()));
        Some(word)
    })
}

pub fn integer(word: &[u8]) -> Option<u64> {
    word.iter().try_fold(0_u64, |value, byte| {
        value.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    })
}

/// A decimal fraction, perhaps with a crash's `[host:pid]` glued to it.
fn is_measurement(word: &[u8]) -> bool {
    let mut others = word.iter().filter(|byte| !byte.is_ascii_digit());
    word.first().is_some_and(u8::is_ascii_digit)
        && others.next() == Some(&b'.')
        && matches!(others.next(), None | Some(b'['))
}
