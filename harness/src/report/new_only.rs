//! The result of a run under `--new-only`, which asks whether the candidate is no worse than its base.

use std::fmt;

use itertools::Itertools;

use super::conclusion::Conclusion;
use super::overview::headline;
use crate::compare::baseline::{against_baseline, between_sides, summaries};
use crate::compare::{CaseSummary, ChangeKind, Comparison};
use crate::model::Side;
use crate::store::Run;
use crate::support::text::{counted, one_line};

const MOST_CASES: usize = 10;

/// How the candidate did beside its base. The cases of the base under a scenario's `compare` are not the candidate's.
#[derive(Debug, Default)]
pub struct NewOnly {
    is_incomplete: bool,
    has_candidate_run: bool,
    has_counterparts: bool,
    /// A line for each failure that is not inherited, and that no known issue explains.
    new: Vec<String>,
    /// A line for each case that ran with the base and not with the candidate.
    lost: Vec<String>,
    inherited: usize,
    /// How many of those are inherited from the candidate's own library.
    from_itself: usize,
}

impl NewOnly {
    /// `None` for a run without the flag.
    pub fn of(run: &Run) -> anyhow::Result<Option<Self>> {
        if !run.header.inputs.new_only {
            return Ok(None);
        }
        let cases = summaries(run)?;
        let baseline = against_baseline(run)?.unwrap_or_default();
        let found = Self::new(&cases, &between_sides(&cases), &baseline);
        Ok(Some(Self { is_incomplete: Conclusion::is_incomplete(run), ..found }))
    }

    /// A case under `compare` has the other side as its base, and any other has the baseline.
    fn new(cases: &[CaseSummary], sides: &Comparison, baseline: &Comparison) -> Self {
        let own = || cases.iter().filter(|case| case.side != Some(Side::Base));
        let changes = || sides.changes.iter().chain(&baseline.changes);
        let lost = changes().filter(|change| change.kind == ChangeKind::LostCoverage);
        let mut found = Self {
            has_candidate_run: own().any(CaseSummary::ran),
            has_counterparts: sides.matched + baseline.matched > 0,
            lost: lost.map(|it| format!("{}: {}", it.title, it.text)).unique().collect(),
            ..Self::default()
        };
        let broken = changes().filter(|change| change.kind.is_failure());
        let broken = broken.into_group_map_by(|change| change.case.as_deref());
        for case in own().filter(|case| case.known.is_none()) {
            let comparison = if case.side.is_some() { sides } else { baseline };
            let change = broken.get(&Some(case.id.as_str())).and_then(|all| all.first());
            if let Some(inherited) = comparison.inherited.get(&case.id) {
                found.inherited += 1;
                found.from_itself += usize::from(inherited.has_same_library);
            } else if case.verdict.is_failure() || (!case.ran() && change.is_some()) {
                let why = change.map_or(&case.reason, |change| &change.text);
                found.new.push(format!("{}: {}: {why}", case.scenario, case.name));
            }
        }
        found
    }

    pub fn conclusion(&self) -> Conclusion {
        self.decided().0
    }

    fn decided(&self) -> (Conclusion, String) {
        match self.new.len() {
            1 => (Conclusion::Failed, "1 failure is new".into()),
            count @ 2.. => (Conclusion::Failed, format!("{count} failures are new")),
            0 if self.is_incomplete => {
                (Conclusion::Incomplete, "some cases were not carried out".into())
            }
            0 if !self.has_candidate_run => (
                Conclusion::NothingRan,
                "every case of the candidate was skipped or left out".into(),
            ),
            0 if !self.has_counterparts => {
                (Conclusion::Incomplete, "no case ran with both the base and the candidate".into())
            }
            0 if !self.lost.is_empty() => {
                let cases = counted(self.lost.len(), "case");
                (Conclusion::Incomplete, format!("{cases} ran only with the base"))
            }
            0 => (Conclusion::Passed, "no failure is new".into()),
        }
    }

    /// The result with its cause, and a warning if one is due.
    pub fn sentences(&self) -> String {
        let (conclusion, cause) = self.decided();
        let mut text = format!("{}, since {cause}", headline(conclusion));
        if self.inherited > 0 {
            text += &match conclusion {
                Conclusion::Passed | Conclusion::Failed => {
                    format!(", and the base has {} too", self.inherited)
                }
                _ => format!(". The base has {} too", counted(self.inherited, "failure")),
            };
        }
        if self.from_itself > 0 {
            text += &format!(
                ". Warning: for {}, the base has the same MPI library as the candidate, so this does not show that an \
                earlier release failed too",
                counted(self.from_itself, "inherited failure")
            );
        }
        text + "."
    }
}

impl fmt::Display for NewOnly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "With --new-only: {}", self.sentences())?;
        let more = (self.new.len() + self.lost.len()).saturating_sub(MOST_CASES);
        let more = (more > 0).then(|| format!("and {more} more"));
        let mut lines = self.new.iter().chain(&self.lost).take(MOST_CASES).chain(&more);
        lines.try_for_each(|line| write!(f, "\n  {}", one_line(line)))
    }
}

#[cfg(test)]
mod tests {
    use super::Conclusion::*;
    use super::*;
    use crate::model::{CaseResult, Library};

    /// Each word is `PROGRAM=VERDICT`.
    fn side(side: Side, library: &str, words: &str) -> Vec<CaseSummary> {
        let case = |word: &str| {
            let (program, verdict) = word.split_once('=').unwrap();
            let case = CaseResult {
                id: format!("{program}-{side:?}"),
                params: [("program".into(), program.into())].into(),
                side: Some(side),
                verdict: serde_json::from_value(verdict.into()).unwrap(),
                signature: (verdict == "crashed").then(|| "v1-segv-send-000000".into()),
                libraries: vec![Library { sha256: Some(library.into()), ..Library::default() }],
                ..CaseResult::default()
            };
            CaseSummary::of(case, &Default::default())
        };
        words.split_whitespace().map(case).collect()
    }

    fn judged(base: &str, candidate: &str, library: &str) -> NewOnly {
        let cases = [side(Side::Base, "old", base), side(Side::Candidate, library, candidate)];
        let cases = cases.concat();
        NewOnly::new(&cases, &between_sides(&cases), &Comparison::default())
    }

    #[test]
    fn a_pass_needs_the_candidate_to_have_run_what_the_base_ran() {
        for (base, candidate, expected) in [
            ("a=crashed", "a=crashed", Passed),
            ("a=crashed", "a=passed", Passed),
            ("a=passed b=skipped", "a=passed b=skipped", Passed),
            ("a=passed", "a=crashed", Failed),
            ("a=skipped", "a=crashed", Failed),
            ("a=passed b=passed", "a=crashed b=skipped", Failed),
            ("a=crashed", "a=skipped", NothingRan),
            ("a=passed", "a=skipped", NothingRan),
            ("a=crashed", "", NothingRan),
            ("a=skipped", "a=passed", Incomplete),
            ("a=crashed", "b=passed", Incomplete),
            ("a=passed b=passed", "a=passed b=skipped", Incomplete),
            ("a=crashed b=crashed", "a=crashed", Incomplete),
        ] {
            assert_eq!(
                judged(base, candidate, "new").conclusion(),
                expected,
                "{base}, {candidate}"
            );
        }
    }

    #[test]
    fn a_failure_that_is_inherited_from_the_same_library_has_a_warning() {
        let warns =
            |library| judged("a=crashed", "a=crashed", library).sentences().contains("Warning");
        assert!(warns("old") && !warns("new"));
    }
}
