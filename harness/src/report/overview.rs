//! What `report.html` and `summary.md` both say of a run: its result in words, what it could not prove, and which cases
//! belong together. Cases are identified by their number in the plan.

use std::collections::HashMap;
use std::io;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::Serialize;

use super::AnalysedRun;
use super::conclusion::Conclusion;
use super::groups::finding_key;
use super::novelty::{Novelties, Novelty};
use super::shown_verdict::ShownVerdict;
use crate::model::{CaseResult, PerfOutcome};
use crate::store::Run;
use crate::support::text::counted;

/// A run's cases, counted and grouped for those two reports.
pub struct Overview<'a> {
    pub analysed: &'a AnalysedRun,
    pub conclusion: Conclusion,
    pub ids: IndexSet<&'a str>,
    pub shown_verdicts: Vec<ShownVerdict>,
    pub tally: Vec<(ShownVerdict, usize)>,
    /// The cases of each finding. New findings come first and known issues last, and otherwise the most serious first.
    pub failures: Vec<Vec<usize>>,
    /// Of each failing case that was compared with a base.
    pub novelties: HashMap<usize, Novelty>,
    /// What was not proved, with the most serious first.
    pub gaps: Vec<Gap>,
    /// Whether some case was timed in pairs with another.
    pub has_pairs: bool,
    emulated: usize,
    /// Passes whose timings were compared without a clear result.
    undecided: usize,
}

/// One thing that was not proved: why cases were not carried out, or a note on some that passed.
#[derive(Serialize)]
pub struct Gap {
    pub shown_verdict: ShownVerdict,
    pub text: String,
    pub cases: Vec<usize>,
}

impl<'a> Overview<'a> {
    pub fn of(analysed: &'a AnalysedRun) -> io::Result<Self> {
        let run = &analysed.run;
        let (mut shown_verdicts, mut emulated, mut undecided) = (Vec::new(), 0, 0);
        let mut has_pairs = false;
        let compared = analysed.comparison.as_ref().map(|it| Novelties::new(run, it));
        let mut novelties = HashMap::new();
        let (mut failures, mut gaps) = (IndexMap::<_, Vec<_>>::new(), IndexMap::<_, Vec<_>>::new());
        for (number, (case, (_, outcome))) in run.cases().zip(run.outcomes()).enumerate() {
            let case = case?;
            let shown_verdict = ShownVerdict::of(outcome);
            shown_verdicts.push(shown_verdict);
            emulated += usize::from(case.emulated && case.attempts > 0);
            if let Some(timing) = &case.timing {
                has_pairs |= timing.pairs.is_some();
                let unclear = [PerfOutcome::Inconclusive, PerfOutcome::Suspected];
                undecided += usize::from(unclear.contains(&timing.outcome));
            }
            if case.verdict.is_failure() {
                failures.entry(finding_key(&case)).or_default().push(number);
                novelties.extend(compared.as_ref().and_then(|it| Some((number, it.of(&case)?))));
            }
            for gap in gaps_in(case, shown_verdict) {
                gaps.entry(gap).or_default().push(number);
            }
        }
        let gaps = gaps.into_iter().map(|((shown_verdict, text), cases)| Gap {
            shown_verdict,
            text,
            cases,
        });
        // A failure that was compared with nothing may be new.
        let urgency = |case: &usize| *novelties.get(case).unwrap_or(&Novelty::NotRunInBase);
        failures.values_mut().for_each(|cases| cases.sort_by_key(urgency));
        let failures = failures.into_values().sorted_by_key(|cases| {
            let shown_verdict = shown_verdicts[cases[0]];
            (!shown_verdict.fails_the_run(), urgency(&cases[0]), shown_verdict)
        });
        Ok(Self {
            analysed,
            conclusion: Conclusion::of(run),
            ids: run.outcomes().map(|(id, _)| id).collect(),
            tally: ShownVerdict::tally(shown_verdicts.iter().copied()),
            failures: failures.collect(),
            novelties,
            gaps: gaps.sorted_by_key(|gap| gap.shown_verdict).collect(),
            shown_verdicts,
            has_pairs,
            emulated,
            undecided,
        })
    }

    pub fn run(&self) -> &'a Run {
        &self.analysed.run
    }

    pub fn case(&self, number: usize) -> io::Result<CaseResult> {
        self.run().case(self.ids[number])?.ok_or(io::ErrorKind::NotFound.into())
    }

    /// The likeliest explanation of each of a case's signatures, and those that fit as well.
    pub fn patterns(&self, case: &CaseResult) -> (Vec<&'a str>, Vec<&'a str>) {
        let all = self.analysed.patterns_of(case);
        let texts = all.iter().map(|pattern| pattern.text.as_str()).unique();
        let likeliest = all.iter().unique_by(|pattern| &pattern.signature).collect_vec();
        texts.partition(|text| likeliest.iter().any(|pattern| pattern.text == *text))
    }

    pub fn scenarios(&self) -> String {
        self.run().header.inputs.scenarios.iter().map(|input| &input.name).join(", ")
    }

    pub fn headline(&self) -> &'static str {
        headline(self.conclusion)
    }

    /// Why the verdict is what it is.
    pub fn sentence(&self) -> String {
        let all = counted(self.ids.len(), "case");
        let passed = format!("{} of {all} passed", self.count(ShownVerdict::Passed));
        let passed = match self.count(ShownVerdict::Unproven) {
            0 => passed,
            unproven => format!("{passed}, {unproven} more passed unproven"),
        };
        let nothing = match self.count(ShownVerdict::Known) {
            0 => "nothing failed",
            _ => "nothing failed but known issues",
        };
        match self.conclusion {
            Conclusion::Failed => {
                let is_new = |cases: &&Vec<usize>| self.shown_verdicts[cases[0]].fails_the_run();
                let new = || self.failures.iter().filter(is_new);
                let failed: usize = new().map(Vec::len).sum();
                format!("{failed} of {all} failed, in {}.", counted(new().count(), "way"))
            }
            Conclusion::Passed => format!("{passed}, and {nothing}."),
            Conclusion::Incomplete => {
                format!("{passed} and {nothing}, but some cases could not be carried out.")
            }
            Conclusion::NothingRan if self.ids.is_empty() => "There was no case to run.".into(),
            Conclusion::NothingRan => "Every case was skipped.".into(),
        }
    }

    /// What the verdict does not cover, in phrases.
    pub fn caveats(&self) -> Vec<String> {
        let noted = self.gaps.iter().filter(|gap| gap.shown_verdict == ShownVerdict::Passed);
        let unproven = self.count(ShownVerdict::Unproven);
        let counts = [
            (self.count(ShownVerdict::Unfinished), "did not finish"),
            (self.count(ShownVerdict::Error), "could not be carried out"),
            (self.count(ShownVerdict::Skipped), "had to be skipped"),
            (unproven, "passed, with no proof that the transport was used"),
            (noted.flat_map(|gap| &gap.cases).unique().count(), "passed with a note"),
            (self.undecided, "had timings too noisy to compare"),
            (self.emulated, "ran under an emulator"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let cut_short =
            self.run().finished.is_none().then(|| "the run did not reach its end".into());
        let counts = counts.map(|(count, what)| format!("{} {what}", counted(count, "case")));
        cut_short.into_iter().chain(counts).collect()
    }

    fn count(&self, wanted: ShownVerdict) -> usize {
        self.tally
            .iter()
            .find(|(shown_verdict, _)| *shown_verdict == wanted)
            .map_or(0, |(_, count)| *count)
    }
}

impl Gap {
    /// Whether this is only a note on cases that passed.
    pub fn is_note(&self) -> bool {
        self.shown_verdict >= ShownVerdict::Unproven
    }
}

pub fn headline(conclusion: Conclusion) -> &'static str {
    match conclusion {
        Conclusion::Passed => "Passed",
        Conclusion::Failed => "Failed",
        Conclusion::Incomplete => "Incomplete",
        Conclusion::NothingRan => "Nothing ran",
    }
}

fn gaps_in(case: CaseResult, shown_verdict: ShownVerdict) -> Vec<(ShownVerdict, String)> {
    let notes = case.notes.into_iter().unique().map(|note| (ShownVerdict::Passed, note));
    match shown_verdict {
        ShownVerdict::Error | ShownVerdict::Unfinished | ShownVerdict::Skipped => {
            vec![(shown_verdict, case.reason)]
        }
        ShownVerdict::Unproven => {
            let why = case.proof_evidence.unwrap_or("nothing showed the transport in use".into());
            notes.chain([(shown_verdict, why)]).collect()
        }
        ShownVerdict::Passed => notes.collect(),
        _ => Vec::new(),
    }
}
