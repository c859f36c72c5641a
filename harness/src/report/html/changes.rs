//! What has changed against the base, with one row for each bug and for each other kind of change.

use std::collections::HashMap;
use std::io;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::catalogue::Catalogue;
use super::{Bounded, share};
use crate::compare::render::totals;
use crate::compare::{Change, ChangeKind};
use crate::diagnosis::signature;
use crate::report::overview::Overview;

const MOST_ROWS: usize = 300;
/// The rows have equal shares of this.
const MOST_CASES: usize = 3000;

/// The section that lists the changes.
#[derive(Serialize)]
pub struct Changes<'a> {
    base: &'a str,
    totals: String,
    rows: Bounded<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    kind: ChangeKind,
    label: &'static str,
    text: String,
    /// Each case's number. That is -1 for a case that only the base has, which no filter matches.
    numbers: Vec<i64>,
    cases: Vec<Member<'a>>,
}

#[derive(Serialize)]
struct Member<'a> {
    title: &'a str,
    href: Option<&'a str>,
    /// What the row's text does not say of this case.
    text: &'a str,
}

/// What the changes of one row have in common.
#[derive(PartialEq, Eq, Hash)]
enum Cause<'a> {
    Finding(usize),
    Fixed(Vec<&'a String>),
    Text(ChangeKind, &'a str),
}

pub fn of<'a>(overview: &'a Overview, catalogue: &'a Catalogue) -> io::Result<Option<Changes<'a>>> {
    let Some(comparison) = &overview.analysed.comparison else { return Ok(None) };
    let findings = overview.failures.iter().enumerate();
    let findings: HashMap<_, _> = findings
        .flat_map(|(finding, cases)| cases.iter().map(move |&case| (case, finding)))
        .collect();
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for change in &comparison.changes {
        let number = change.case.as_deref().and_then(|id| overview.ids.get_index_of(id));
        let finding = number.and_then(|number| findings.get(&number).copied());
        groups.entry(Cause::of(change, finding)).or_default().push((change, number));
    }
    let most = share(MOST_CASES, groups.len().min(MOST_ROWS));
    // What broke comes before what the base never ran.
    let urgency = |changes: &[(&Change, _)]| {
        (changes[0].0.kind, changes.iter().all(|(change, _)| change.is_new_case))
    };
    let rows = groups.iter().sorted_by_key(|(_, changes)| urgency(changes)).take(MOST_ROWS);
    let rows = rows.map(|(cause, changes)| {
        let (first, number) = changes[0];
        let are_alike = changes.iter().all(|(change, _)| change.text == first.text);
        let text = match (cause, number) {
            (Cause::Finding(_), Some(number)) if !are_alike => overview.case(number)?.reason,
            _ => first.text.clone(),
        };
        let cases = changes.iter().take(most).map(|&(change, number)| Member {
            title: &change.title,
            href: number.and_then(|number| catalogue.cases[number].href.as_deref()),
            text: beyond(&change.text, &text),
        });
        let numbers = changes.iter().map(|(_, number)| number.map_or(-1, |number| number as i64));
        let (kind, cases, numbers) = (first.kind, cases.collect(), numbers.collect());
        io::Result::Ok(Row { kind, label: kind.label(), text, numbers, cases })
    });
    let rows = Bounded::new(rows.try_collect()?, groups.len());
    Ok(Some(Changes { base: &comparison.base, totals: totals(comparison), rows }))
}

fn beyond<'a>(text: &'a str, shared: &str) -> &'a str {
    match text.strip_prefix(shared) {
        Some("") => "",
        rest => rest.and_then(|rest| rest.strip_prefix("; ")).unwrap_or(text),
    }
}

impl<'a> Cause<'a> {
    fn of(change: &'a Change, finding: Option<usize>) -> Self {
        let is_failure = change.kind.is_failure() || change.kind == ChangeKind::KnownFailure;
        // The signature of a whole job's failure is too broad to tell one bug from another.
        let names_a_bug = change.fixed.iter().any(|name| !signature::is_of_job(name));
        match finding {
            Some(finding) if is_failure => Self::Finding(finding),
            _ if names_a_bug => Self::Fixed(change.fixed.iter().sorted().collect()),
            _ => Self::Text(change.kind, &change.text),
        }
    }
}
