//! For each signature, the simplest condition that separates its cases from those that passed.

use indexmap::IndexMap;
use serde::Serialize;

use crate::record::CaseResult;
use crate::survey::HostFacts;

#[derive(Clone, Debug, Serialize)]
pub struct Pattern {
    pub signature: String,
    /// Every key must hold, each by any one of its values.
    pub when: IndexMap<String, Vec<String>>,
    /// The variable with which the failing size moves.
    pub size_follows: Option<String>,
    /// For a person.
    pub text: String,
}

pub fn find(
    _cases: impl Iterator<Item = CaseResult>,
    _hosts: &IndexMap<String, HostFacts>,
) -> Vec<Pattern> {
    Vec::new()
}
