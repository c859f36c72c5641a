//! The findings: cases that failed in one way, each with its own stacks and commands.

use std::io;

use itertools::Itertools;
use serde::Serialize;

use super::link::{self, Link};
use super::{Bounded, share};
use crate::config::known_issues;
use crate::diagnosis::{culprit, reason};
use crate::model::{CaseResult, Failure, Frame, StackGroup, Verdict};
use crate::report::novelty::Novelty;
use crate::report::overview::Overview;
use crate::report::shown_verdict::ShownVerdict;
use crate::report::{diagnosis, labels};
use crate::store::lasting_name;

const MOST_FINDINGS: usize = 100;
/// The findings have equal shares of these two: the cases that are listed, and those among them that have stacks.
const MOST_CASES: usize = 2000;
const MOST_WITH_STACKS: usize = 300;
const MOST_STACKS: usize = 8;
const MOST_FRAMES: usize = 24;

/// One way of failing, with its cases.
#[derive(Serialize)]
pub struct Finding<'a> {
    shown_verdict: ShownVerdict,
    reason: String,
    known: Option<String>,
    /// The cases of each novelty, with the most urgent first.
    novelties: Vec<(Novelty, Vec<usize>)>,
    patterns: Vec<&'a str>,
    other_patterns: Vec<&'a str>,
    numbers: &'a [usize],
    cases: Vec<Member>,
}

/// Processes that failed alike, or ranks that hang in one place.
#[derive(Serialize)]
struct Stack {
    who: Vec<String>,
    frames: Bounded<Line>,
    facts: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct Line {
    depth: usize,
    text: String,
    is_blamed: bool,
    /// Under the frame that is blamed: the line's number and its text.
    source: Option<(Option<u32>, String)>,
}

#[derive(Serialize)]
struct OtherWay {
    attempt: u32,
    reason: String,
    stacks: Bounded<Stack>,
    evidence: Bounded<Link>,
}

#[derive(Serialize)]
struct Member {
    number: usize,
    title: String,
    reason: String,
    novelty: Option<Novelty>,
    last_size: Option<u64>,
    first_bad_size: Option<u64>,
    rate: Option<String>,
    evidence: Bounded<Link>,
    facts: Vec<(&'static str, String)>,
    /// `None` if the page has no room for it.
    detail: Option<Detail>,
}

#[derive(Serialize)]
struct Detail {
    stacks: Bounded<Stack>,
    /// The failing attempts that showed something else.
    other_ways: Vec<OtherWay>,
    excerpt: Option<String>,
}

pub fn all<'a>(overview: &'a Overview) -> io::Result<Bounded<Finding<'a>>> {
    let shown = groups(overview).iter().map(|cases| finding(overview, cases)).try_collect()?;
    Ok(Bounded::new(shown, overview.failures.len()))
}

/// Where on the page each listed case is.
pub fn anchors<'a>(overview: &'a Overview) -> impl Iterator<Item = (usize, String)> + 'a {
    let cases = groups(overview).iter().flat_map(|cases| listed(overview, cases));
    cases.map(|&case| (case, format!("#case-{case}")))
}

fn groups<'a>(overview: &'a Overview) -> &'a [Vec<usize>] {
    &overview.failures[..overview.failures.len().min(MOST_FINDINGS)]
}

fn listed<'a>(
    overview: &Overview,
    cases: &'a [usize],
) -> impl Iterator<Item = &'a usize> + use<'a> {
    cases.iter().take(share(MOST_CASES, groups(overview).len()))
}

fn finding<'a>(overview: &'a Overview, numbers: &'a [usize]) -> io::Result<Finding<'a>> {
    let first = overview.case(numbers[0])?;
    let with_stacks = share(MOST_WITH_STACKS, groups(overview).len());
    let members = listed(overview, numbers).enumerate();
    let members = members.map(|(place, &number)| member(overview, number, place < with_stacks));
    let novelties = numbers.iter().filter_map(|case| Some((*overview.novelties.get(case)?, *case)));
    let (patterns, other_patterns) = overview.patterns(&first);
    Ok(Finding {
        shown_verdict: overview.shown_verdicts[numbers[0]],
        novelties: novelties.into_group_map().into_iter().sorted().collect(),
        patterns,
        other_patterns,
        cases: members.try_collect()?,
        numbers,
        known: first.known,
        reason: first.reason,
    })
}

fn member(overview: &Overview, number: usize, has_room: bool) -> io::Result<Member> {
    let (run, case) = (overview.run(), overview.case(number)?);
    let mut facts = diagnosis::facts_of_case(&case, &lasting_name(&run.folder), &run.header.inputs);
    facts.retain(|(label, _)| has_room || ["debug", "rerun"].contains(label));
    // The entry stands alone, so that a click selects just what is to be pasted.
    if let Some(advice) = facts.iter_mut().find(|(label, _)| *label == "to accept") {
        *advice = ("for --known", known_issues::entry_for(&case).unwrap_or_default());
    }
    Ok(Member {
        number,
        title: labels::title(&case),
        novelty: overview.novelties.get(&number).copied(),
        last_size: if case.verdict == Verdict::Regressed { None } else { case.last_size },
        first_bad_size: case.first_bad_size,
        rate: case.failure_rate.map(|rate| rate.to_string()),
        evidence: link::to_files(&case.evidence),
        facts,
        detail: has_room.then(|| Detail {
            stacks: stacks(&case.failures, &case.stacks),
            other_ways: other_ways(&case),
            excerpt: case.excerpt.clone(),
        }),
        reason: case.reason,
    })
}

fn other_ways(case: &CaseResult) -> Vec<OtherWay> {
    let attempts = diagnosis::other_ways(case).take(MOST_STACKS).map(|later| OtherWay {
        attempt: later.attempt,
        reason: later.reason.clone(),
        stacks: stacks(&later.failures, &later.stacks),
        evidence: link::to_files(&later.evidence),
    });
    attempts.collect()
}

fn stacks(failures: &[Failure], hung: &[StackGroup]) -> Bounded<Stack> {
    let bugs = reason::by_signature(failures);
    let of_failed = bugs.iter().map(|same| {
        let Failure { frames, source_line, .. } = same[0];
        let frames = lines(frames, culprit::find(frames), source_line.as_deref());
        Stack { who: diagnosis::processes(same), frames, facts: diagnosis::facts_of_bug(same) }
    });
    let of_hung = hung.iter().map(|group| Stack {
        who: vec![reason::ranks(&group.ranks)],
        frames: lines(&group.frames, None, None),
        facts: Vec::new(),
    });
    Bounded::new(of_failed.chain(of_hung).take(MOST_STACKS).collect(), bugs.len() + hung.len())
}

fn lines(frames: &[Frame], blamed: Option<usize>, source_line: Option<&str>) -> Bounded<Line> {
    let (depths, count) = diagnosis::window(frames, blamed, MOST_FRAMES);
    let shown = depths.clone().zip(&frames[depths]).map(|(depth, frame)| {
        let is_blamed = blamed == Some(depth);
        let source =
            if is_blamed { source_line.map(|text| (frame.line, text.to_owned())) } else { None };
        Line { depth, text: reason::frame(frame), is_blamed, source }
    });
    Bounded::new(shown.collect(), count)
}
