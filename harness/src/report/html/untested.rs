//! What was not proved: errors and skips by their reason, and the notes on cases that passed.

use std::io;

use itertools::Itertools;
use serde::Serialize;

use super::{Bounded, share};
use crate::report::labels;
use crate::report::overview::{Gap, Overview};

const MOST_GAPS: usize = 200;
/// The rows have equal shares of this.
const MOST_CASES: usize = 2000;

/// One thing that was not proved, with the titles of its first cases.
#[derive(Serialize)]
pub struct Row<'a> {
    gap: &'a Gap,
    cases: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    title: String,
}

pub fn all<'a>(overview: &'a Overview) -> io::Result<Bounded<Row<'a>>> {
    let most = share(MOST_CASES, overview.gaps.len().min(MOST_GAPS));
    let rows = overview.gaps.iter().take(MOST_GAPS).map(|gap| {
        let cases = gap.cases.iter().take(most).map(|&number| overview.case(number));
        let cases = cases.map_ok(|case| Member { title: labels::title(&case) });
        io::Result::Ok(Row { gap, cases: cases.try_collect()? })
    });
    Ok(Bounded::new(rows.try_collect()?, overview.gaps.len()))
}

/// Where on the page each case's reason is. A case that passed leads to its output instead.
pub fn anchors<'a>(overview: &'a Overview) -> impl Iterator<Item = (usize, String)> + 'a {
    let gaps = overview.gaps.iter().take(MOST_GAPS).zip(1..).filter(|(gap, _)| !gap.is_note());
    gaps.flat_map(|(gap, row)| gap.cases.iter().map(move |&case| (case, format!("#gap-{row}"))))
}
