//! Chooses which of several conditions that fit equally well are reported as explanations.

use itertools::Itertools;

use super::keys::restates;
use super::search::{Fit, Term};

const MOST_EXPLANATIONS: usize = 4;

/// The conditions that fit one bug equally well.
pub struct BestFits<'a> {
    /// There is at least one, and the likeliest comes first.
    pub explanations: Vec<Fit<'a>>,
    /// The conditions that are longer, or are only other names for the same cases.
    pub others: Vec<Fit<'a>>,
}

impl<'a> BestFits<'a> {
    /// `fits` has the best one first.
    pub fn among(mut fits: Vec<Fit<'a>>) -> Option<Self> {
        if is_named_for_its_family(&fits) {
            let is_of_the_mpi = |term: &Term| term.column.key.starts_with("mpi_");
            fits.retain(|fit| !fit.terms.iter().any(is_of_the_mpi));
        }
        let (most_values, tentative) =
            fits.first().map(|best| (best.value_count(), best.tentative))?;
        let is_short = |fit: &&Fit| fit.value_count() <= most_values;
        let stands_alone = |fit: &Fit| {
            is_short(&fit) && !fits.iter().filter(is_short).any(|other| only_restates(fit, other))
        };
        let mut kept = fits.iter().positions(stands_alone).take(MOST_EXPLANATIONS).collect_vec();
        if kept.is_empty() {
            kept.push(0);
        }
        let (mut explanations, mut others) = (Vec::new(), Vec::new());
        for (place, mut fit) in fits.into_iter().enumerate() {
            fit.tentative = tentative;
            if kept.contains(&place) { explanations.push(fit) } else { others.push(fit) }
        }
        Some(Self { explanations, others })
    }
}

/// `mpi=mpich` says all that its family and version would, and `--only` takes it.
fn is_named_for_its_family(fits: &[Fit]) -> bool {
    let names = |key: &str| {
        let mut terms = fits.iter().flat_map(|fit| &fit.terms);
        terms.find(|term| term.column.key == key).map(Term::names)
    };
    names("mpi").is_some_and(|installs| Some(installs) == names("mpi_family"))
}

fn only_restates(fit: &Fit, other: &Fit) -> bool {
    let (own, theirs) = (fit.apart_from(other), other.apart_from(fit));
    let is_restated = |term: &&Term| {
        theirs.iter().any(|it| restates(&term.column.key, (&it.column.key, it.column.about)))
    };
    !own.is_empty() && own.iter().all(is_restated)
}
