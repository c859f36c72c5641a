//! What the grid and the filters need of every case. Each `key=value` is kept once, and a case is a
//! list of their numbers, so that ten thousand cases stay small in memory and in the page.

use std::collections::HashMap;
use std::io;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::Serialize;

use super::{failures, link, prose, untested};
use crate::model::CaseResult;
use crate::report::overview::Overview;
use crate::report::shown_verdict::ShownVerdict;
use crate::support::text::{clipped, one_line};

const LONGEST_TEXT: usize = 200;
/// An axis with more values than this gets no menu, and is filtered by typing.
const LONGEST_MENU: usize = 200;

/// An index of every case. A *term* is one `key=value`.
#[derive(Default)]
pub struct Catalogue {
    terms: IndexSet<(String, String)>,
    /// The cases in the order of the plan, by which the page numbers them.
    pub cases: Vec<Entry>,
}

/// One case in the catalogue.
pub struct Entry {
    pub shown_verdict: ShownVerdict,
    pub scenario: usize,
    /// Its host and its `params`.
    pub axes: Vec<usize>,
    /// The other terms by which a search finds it.
    words: Vec<usize>,
    pub tooltip: String,
    /// A link to its place in a finding, to why it was not tested, or to its output.
    pub href: Option<String>,
}

/// The page's filter menus, and the index that its script searches.
#[derive(Serialize)]
pub struct Filters {
    menus: Vec<Menu>,
    /// JSON for the script: the text of each term, and each case's terms.
    index: String,
}

#[derive(Serialize)]
struct Menu {
    key: String,
    /// Each value with the number of its term.
    values: Vec<(usize, String)>,
}

impl Catalogue {
    pub fn of(overview: &Overview) -> io::Result<Self> {
        let anchors: HashMap<_, _> =
            untested::anchors(overview).chain(failures::anchors(overview)).collect();
        let mut catalogue = Self::default();
        for (number, case) in overview.run().cases().enumerate() {
            catalogue.enter(&case?, overview.shown_verdicts[number], anchors.get(&number).cloned());
        }
        Ok(catalogue)
    }

    fn enter(&mut self, case: &CaseResult, shown_verdict: ShownVerdict, anchor: Option<String>) {
        let mut term = |(key, value): (&str, &str)| {
            self.terms.insert_full((key.to_owned(), value.to_owned())).0
        };
        let host = case.host.as_deref().map(|host| ("host", host));
        // An error that stands for something missing has nothing but its name.
        let name = case.params.is_empty().then_some(("case", case.name.as_str()));
        let params = case.params.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let (title, reason) =
            (clipped(&case.name, LONGEST_TEXT), clipped(&case.reason, LONGEST_TEXT));
        let signatures =
            case.attempts_by_signature().into_iter().map(|(name, _)| ("signature", name));
        let words =
            [("id", case.id.as_str()), ("verdict", shown_verdict.word()), ("reason", &reason)];
        let output = case.evidence.iter().find(|path| path.ends_with("output.txt"));
        self.cases.push(Entry {
            shown_verdict,
            scenario: term(("scenario", &case.scenario)),
            axes: params.chain(host).chain(name).map(&mut term).collect(),
            words: words.into_iter().chain(signatures).map(&mut term).collect(),
            tooltip: format!("{title}\n{}: {}", shown_verdict.word(), prose::quoted(&reason)),
            href: anchor.or_else(|| link::href(output?)),
        });
    }

    pub fn key(&self, term: usize) -> &str {
        &self.terms[term].0
    }

    pub fn value(&self, term: usize) -> &str {
        &self.terms[term].1
    }

    pub fn filters(&self) -> serde_json::Result<Filters> {
        let mut menus = IndexMap::<_, Vec<_>>::new();
        let axes =
            self.cases.iter().flat_map(|case| [&case.scenario].into_iter().chain(&case.axes));
        for &term in axes.unique() {
            menus.entry(self.key(term)).or_default().push((term, self.value(term).to_owned()));
        }
        menus.retain(|_, values| (2..=LONGEST_MENU).contains(&values.len()));

        let terms = self.terms.iter().map(|(key, value)| one_line(&format!("{key}={value}")));
        let cases =
            self.cases.iter().map(|case| [&[case.scenario][..], &case.axes, &case.words].concat());
        let index = serde_json::to_string(&(terms.collect_vec(), cases.collect_vec()))?;
        let menus = menus.into_iter().map(|(key, values)| Menu { key: key.into(), values });
        Ok(Filters { menus: menus.collect(), index })
    }
}
