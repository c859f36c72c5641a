//! Reads stored runs and compares them. The rest of `compare` does no I/O.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;

use anyhow::Context;
use camino::Utf8Path;
use itertools::Itertools;

use crate::compare::{self, CaseSummary, ChangeKind, Comparison, Judge, Match};
use crate::model::{Counterpart, Input, Side, Timing};
use crate::store::Run;

/// A run that later ones are compared with.
pub struct Baseline {
    pub run: Run,
    /// The name under which it is printed.
    name: String,
    pub(super) cases: Vec<CaseSummary>,
}

/// The baseline's cases against which one case's timings may be compared, or the reason why there are none.
pub type References<'a> = Result<Vec<&'a CaseSummary>, String>;

impl Baseline {
    /// Reads every case, so that a damaged run is detected at once.
    pub fn open(folder: &Utf8Path, name: &str) -> anyhow::Result<Self> {
        let run = Run::open(folder)?;
        Ok(Self { cases: summaries(&run)?, name: name.to_owned(), run })
    }

    /// The copy that a run keeps of the baseline that it was given.
    pub fn of(run: &Run) -> anyhow::Result<Option<Self>> {
        let open = |input: Input| Self::open(&input.path, input.typed.as_str());
        run.inputs().baseline.map(open).transpose()
    }

    pub fn has_results(&self) -> bool {
        self.cases.iter().any(CaseSummary::ran)
    }

    /// Judges the timings afresh, by the margins of the later run's scenarios.
    pub fn compare(&self, run: &Run) -> anyhow::Result<Comparison> {
        let later = summaries(run)?;
        let cases = later.iter().filter(|case| case.why_untimed.is_none()).count();
        self.compare_with(run, &later, |group, case| {
            let references = match group.references(case) {
                None => return Ok(None),
                Some(Err(why)) => return Ok(Some(Timing::not_compared(&why))),
                Some(Ok(references)) => references,
            };
            let judge = Judge { margins: run.header.inputs.margins_of(&case.scenario), cases };
            let measurements = run.case(&case.id)?.unwrap_or_default().measurements;
            Ok(Some(judge.stored(&self.counterparts(&references)?, &measurements).0))
        })
    }

    fn compare_with(
        &self,
        run: &Run,
        later: &[CaseSummary],
        timing: impl FnMut(&Match, &CaseSummary) -> io::Result<Option<Timing>>,
    ) -> anyhow::Result<Comparison> {
        let matches = compare::matches(&self.cases, later);
        let mut comparison = Comparison::new(self.name.clone(), &matches, timing)?;
        if !self.run.is_complete() {
            let text = "the base is incomplete, so what it left undone has no counterpart";
            comparison.remark(ChangeKind::Inconclusive, self.name.clone(), text);
        }
        if !run.is_complete() {
            let text = "this run is incomplete; `harness run --resume` finishes it";
            comparison.remark(ChangeKind::LostCoverage, run.folder.to_string(), text);
        }
        Ok(comparison)
    }

    /// The references of each planned case of `run`, by the case's id.
    pub fn references(&self, run: &Run) -> anyhow::Result<HashMap<String, References<'_>>> {
        let later = summaries(run)?;
        let mut references = HashMap::new();
        for group in compare::matches(&self.cases, &later) {
            let of_case = |case: &&CaseSummary| Some((case.id.clone(), group.references(case)?));
            references.extend(group.later.iter().filter_map(of_case));
        }
        Ok(references)
    }

    /// The name of a counterpart that ran, for each planned case of `run` that has one, by the case's id.
    pub fn forerunners(&self, run: &Run) -> anyhow::Result<HashMap<String, String>> {
        let later = summaries(run)?;
        let mut names = HashMap::new();
        for group in compare::matches(&self.cases, &later) {
            let Some(base) = group.base.iter().find(|base| base.ran()) else { continue };
            names.extend(group.later.iter().map(|case| (case.id.clone(), self.name_of(base))));
        }
        Ok(names)
    }

    fn name_of(&self, base: &CaseSummary) -> String {
        base.install.iter().chain([&self.name]).join(" of ")
    }

    pub fn counterparts(&self, references: &[&CaseSummary]) -> io::Result<Vec<Counterpart>> {
        let counterpart = |base: &&CaseSummary| {
            let case = self.run.case(&base.id)?.unwrap_or_default();
            Ok(Counterpart {
                install: base.install.clone(),
                checksums: case.libraries.into_iter().filter_map(|it| it.sha256).collect(),
                name: self.name_of(base),
                measurements: case.measurements,
            })
        };
        references.iter().map(counterpart).collect()
    }
}

/// Compares a run with the baseline that it was given, or else the two sides of its `compare`. The timings are taken as
/// the run judged them, so that the result agrees with its verdicts.
pub fn own_comparison(run: &Run) -> anyhow::Result<Option<Comparison>> {
    if let Some(comparison) = against_baseline(run)? {
        return Ok(Some(comparison));
    }
    if !run.header.inputs.scenarios.iter().any(|scenario| scenario.has_sides) {
        return Ok(None);
    }
    let cases = summaries(run)?;
    let has_candidate = cases.iter().any(|case| case.side == Some(Side::Candidate));
    Ok(has_candidate.then(|| between_sides(&cases)))
}

pub fn against_baseline(run: &Run) -> anyhow::Result<Option<Comparison>> {
    let Some(baseline) = Baseline::of(run)? else { return Ok(None) };
    let mut comparison = baseline.compare_with(run, &summaries(run)?, as_judged)?;
    if run.header.inputs.is_partial() && run.is_complete() {
        // What is absent was left out on purpose.
        comparison.changes.retain(|it| it.kind != ChangeKind::LostCoverage || it.case.is_some());
    }
    Ok(Some(comparison))
}

pub fn between_sides(cases: &[CaseSummary]) -> Comparison {
    let sided = cases.iter().filter(|case| case.side.is_some()).cloned();
    let (base, later): (Vec<_>, Vec<_>) = sided.partition(|case| case.side == Some(Side::Base));
    let name = base.iter().flat_map(|case| &case.install).unique().join(", ");
    let Ok(comparison) =
        Comparison::new(name, &compare::matches(&base, &later), as_judged::<Infallible>);
    comparison
}

fn as_judged<E>(_: &Match, case: &CaseSummary) -> Result<Option<Timing>, E> {
    Ok(case.timing.clone())
}

pub fn summaries(run: &Run) -> anyhow::Result<Vec<CaseSummary>> {
    let summaries: io::Result<_> =
        run.cases().map_ok(|case| CaseSummary::of(case, &run.hosts)).collect();
    summaries.with_context(|| format!("the journal of {} is damaged", run.folder))
}
