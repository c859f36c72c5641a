//! Finds, for each signature in a run, the simplest condition that separates its cases from those that passed.
//!
//! [`table`] reduces a run to the values of [`keys`], and [`trials`] counts what each case shows of one bug. [`search`]
//! fits conditions to those counts, and [`chance`] says how likely random failures are to fit as well. [`best_fits`]
//! chooses among conditions that fit equally well, [`sizes`] finds a variable that the first bad size follows, and
//! [`wording`] writes the sentences.

mod best_fits;
mod chance;
mod keys;
mod search;
mod sizes;
mod table;
#[cfg(test)]
mod tests;
mod trials;
mod wording;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{CaseResult, HostFacts};
use best_fits::BestFits;
use chance::Conditions;
pub use chance::is_more_frequent;
use search::Term;
use table::{Bug, Table};
use trials::Trials;

/// A condition under which one signature shows in a run.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Pattern {
    pub signature: String,
    /// A case meets the condition if it has one of the listed values for every key.
    pub when: IndexMap<String, Vec<String>>,
    /// The condition fits, but rests on too few cases to rule out chance.
    pub tentative: bool,
    /// The variable that the first bad size follows.
    pub size_follows: Option<String>,
    /// The pattern in sentences. The wording may change.
    pub text: String,
    /// The start of `text`, which says only what was observed.
    #[serde(skip)]
    pub finding: String,
    /// The sentence of `text` that says what else could be the cause.
    #[serde(skip)]
    pub doubt: Option<String>,
}

/// Lists patterns in the order in which their signatures first show, with each one's likeliest explanation first.
pub fn find(
    cases: impl Iterator<Item = CaseResult>,
    hosts: &IndexMap<String, HostFacts>,
) -> Vec<Pattern> {
    let table = Table::new(cases, hosts);
    let conditions = Conditions::over(&table.columns);
    table.bugs.iter().flat_map(|bug| explain(bug, &table, &conditions)).collect()
}

fn explain(bug: &Bug, table: &Table, conditions: &Conditions) -> Vec<Pattern> {
    let trials = Trials::of(bug, table);
    let threshold = sizes::followed_variable(bug, table);
    let remarks =
        [threshold.as_ref().map(wording::threshold), bug.only_node(table).map(wording::only_node)];
    let pattern =
        |terms: &[Term], tentative, first: String, [doubt, companions]: [Option<String>; 2]| {
            let finding = [&first].into_iter().chain(remarks.iter().flatten()).join(" ");
            let rest = [&doubt, &companions, &wording::left_out(trials.left_out)];
            let text = [&finding].into_iter().chain(rest.into_iter().flatten()).join(" ");
            Pattern {
                signature: bug.signature.clone(),
                when: terms.iter().map(|term| (term.column.key.clone(), term.names())).collect(),
                size_follows: threshold.as_ref().map(|threshold| threshold.column.key.clone()),
                tentative,
                text,
                finding,
                doubt,
            }
        };

    if let Some(fits) = BestFits::among(search::best_fits(table, &trials, conditions)) {
        let of_fit = |(place, fit): (usize, &search::Fit)| {
            let companions = if place == 0 { wording::companions(&fits) } else { None };
            let more = [wording::doubt(&fits, place), companions];
            pattern(&fit.terms, fit.tentative, wording::split(fit), more)
        };
        return fits.explanations.iter().enumerate().map(of_fit).collect();
    }
    let total = trials.total;
    // One case is no pattern.
    if total.failing == total.cases && total.cases > 1 {
        let first = wording::everywhere(total, trials.left_out);
        return vec![pattern(&[], false, first, [None, None])];
    }
    // No condition stands out, but where and from which size it fails may still be worth knowing.
    if threshold.is_none() && bug.only_node(table).is_none() {
        return Vec::new();
    }
    let term = threshold.as_ref().and_then(|threshold| Term::around(threshold.column, &trials));
    vec![pattern(term.as_slice(), false, wording::somewhere(total), [None, None])]
}

/// A condition is tentative if random failures would fit as well with a higher probability than this.
const ALPHA: f64 = 0.01;
