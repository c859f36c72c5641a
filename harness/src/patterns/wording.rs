//! The sentences of a pattern's text.

use itertools::Itertools;

use super::best_fits::BestFits;
use super::search::{Fit, Term};
use super::sizes::Threshold;
use super::trials::Tally;
use crate::support::script;
use crate::support::text::{counted, in_prose};

const MOST_LISTED: usize = 8;
const MOST_MENTIONED: usize = 3;

pub fn split(fit: &Fit) -> String {
    let Fit { inside, outside, .. } = *fit;
    let (condition, by_attempt) = (condition(&fit.terms), is_intermittent(inside + outside));
    let (with, without) = (share(inside, by_attempt), share(outside, by_attempt));
    match outside.failing {
        0 => format!(
            "Fails only with {condition} ({with}), and passes otherwise ({}).",
            counted(outside.cases as usize, "case")
        ),
        _ => format!("Fails more often with {condition} ({with}) than otherwise ({without})."),
    }
}

/// What else could be the cause. The first explanation names all the others, and each of those the first.
pub fn doubt(fits: &BestFits, place: usize) -> Option<String> {
    let (all, own) = (&fits.explanations, &fits.explanations[place]);
    let named = if place == 0 { &all[1..] } else { &all[..1] };
    let Some(first) = named.first() else {
        return own.tentative.then(|| "More cases would show whether that is the cause.".into());
    };
    let names = named.iter().map(|other| condition(other.apart_from(own))).join(" or ");
    let case = if place == 0 { deciding_case(own, first) } else { deciding_case(first, own) };
    Some(format!("The cause could also be {names}: try a case with {case}."))
}

/// Names the other keys that select the same cases as the likeliest explanation, but are not offered as causes.
pub fn companions(fits: &BestFits) -> Option<String> {
    let others = fits.others.iter().map(|other| other.apart_from(&fits.explanations[0]));
    let others = others.filter(|terms| terms.len() == 1).map(condition).unique().collect_vec();
    let listed = shortened(others, MOST_MENTIONED).join(", ");
    (!listed.is_empty()).then(|| format!("The same cases have {listed}."))
}

pub fn everywhere(total: Tally, left_out: usize) -> String {
    let which = if left_out == 0 { "that ran" } else { "that had no other failure" };
    format!("Fails in every case {which} ({}).", share(total, is_intermittent(total)))
}

pub fn somewhere(total: Tally) -> String {
    format!("Fails in {}.", share(total, is_intermittent(total)))
}

pub fn threshold(threshold: &Threshold) -> String {
    let sizes = shortened(threshold.sizes.iter().map(u64::to_string).collect(), MOST_LISTED);
    let (variable, sizes) = (&threshold.column.key, in_prose(&sizes, "and"));
    format!("The first bad size follows {variable}: {sizes} bytes.")
}

pub fn only_node((node, attempts): (&str, usize)) -> String {
    format!("It was on the node {node} in all {attempts} attempts whose evidence was kept.")
}

pub fn left_out(cases: usize) -> Option<String> {
    (cases > 0).then(|| format!("This leaves out {} with another failure.", counted(cases, "case")))
}

/// Whether some case that failed also had passing attempts.
fn is_intermittent(tally: Tally) -> bool {
    tally.attempts > tally.cases && tally.squares < tally.failed_attempts as f64 * (1.0 - 1e-9)
}

fn share(tally: Tally, by_attempt: bool) -> String {
    let Tally { failing, cases, failed_attempts, attempts, .. } = tally;
    let all = counted(cases as usize, "case");
    let cases = if failing == cases { all } else { format!("{failing} of {all}") };
    if by_attempt { format!("{cases}, in {failed_attempts} of {attempts} attempts") } else { cases }
}

fn condition<'a>(terms: impl IntoIterator<Item = &'a Term<'a>>) -> String {
    terms.into_iter().map(|term| format!("{}={}", term.column.key, values(term))).join(" and ")
}

fn values(term: &Term) -> String {
    let label = |name: &String| script::quote(term.column.labels.get(name).unwrap_or(name));
    in_prose(&shortened(term.names().iter().map(label).collect(), MOST_LISTED), "or")
}

/// A case that meets one condition and not the other.
fn deciding_case(one: &Fit, other: &Fit) -> String {
    let (mut kept, mut changed) = (one.apart_from(other), other.apart_from(one));
    // An architecture has one byte order, but a byte order has many architectures.
    if changed.iter().any(|term| term.column.key == "byte_order") {
        std::mem::swap(&mut kept, &mut changed);
    }
    [condition(kept)].into_iter().chain(changed.first().map(|term| opposite(term))).join(" and ")
}

fn opposite(term: &Term) -> String {
    let (key, own) = (&term.column.key, term.names());
    match term.column.values.iter().filter(|value| !own.contains(value)).exactly_one() {
        Ok(value) if key != "arch" => format!("{key}={}", script::quote(value)),
        _ => format!("another {key}"),
    }
}

fn shortened(mut items: Vec<String>, most: usize) -> Vec<String> {
    if items.len() > most + 1 {
        let more = items.split_off(most).len();
        items.push(format!("{more} more"));
    }
    items
}
