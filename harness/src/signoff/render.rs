//! A sign-off's record, as JSON and as text.

use std::collections::HashMap;

use camino::Utf8PathBuf;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::description::BuildDescription;
use super::observation::Observation;
use super::{Cell, CellState, Decision, GivenRun, Reason, ReasonKind};
use crate::store;
use crate::support::text::{counted, one_line};

/// The most lines of each section that the terminal shows.
const MOST_LINES: usize = 20;

/// A sign-off's decision with its inputs, as `signoff.json` stores it.
#[derive(Serialize)]
pub struct Record {
    pub format: u32,
    pub harness: &'static str,
    pub decided: Timestamp,
    pub policy: HashedFile,
    pub known_issues: Option<HashedFile>,
    pub runs: Vec<GivenRun>,
    #[serde(flatten)]
    pub decision: Decision,
    /// By a run's folder and a case's id, their places in `runs`.
    #[serde(skip)]
    pub places: HashMap<(Utf8PathBuf, String), (usize, usize)>,
}

/// A file that the decision was made from, with its checksum.
#[derive(Serialize)]
pub struct HashedFile {
    pub path: Utf8PathBuf,
    pub sha256: String,
}

impl Record {
    pub fn case(&self, run: Option<&Utf8PathBuf>, id: Option<&String>) -> Option<&Observation> {
        let (run, case) = self.places.get(&(run?.clone(), id?.clone()))?;
        self.runs.get(*run)?.cases.get(*case)
    }

    /// Which build was judged, and against which.
    pub fn versions(&self) -> String {
        let [candidate, base] = [&self.decision.candidate, &self.decision.base]
            .map(|build| build.as_ref().map(BuildDescription::title));
        let candidate = candidate.unwrap_or("a candidate that no run has".into());
        base.map_or(candidate.clone(), |base| format!("{candidate} against {base}"))
    }

    /// The text for the terminal, where the verdict comes last and so stays in view.
    pub fn brief(&self) -> String {
        format!("{}{}\n{}", self.findings(MOST_LINES), one_line(&self.versions()), self.verdict())
    }

    /// The text of `signoff.txt`, which is filed with the release.
    pub fn text(&self) -> String {
        let files = [&self.policy].into_iter().chain(&self.known_issues);
        let files = files.map(|file| format!("{}  {}", file.sha256, file.path));
        let journal = |run: &GivenRun| run.folder.join(store::JOURNAL);
        let journals = self.runs.iter().map(|run| format!("{}  {}", run.sha256, journal(run)));
        let when = self.decided.strftime("%Y-%m-%d %H:%M:%S UTC");
        let cells = self.decision.cells.iter().flat_map(cell_lines);
        let (verdict, versions) = (self.verdict(), one_line(&self.versions()));
        format!("{verdict}\n{versions}\nDecided on {when} by harness {}\n\n", self.harness)
            + &self.findings(usize::MAX)
            + &section("Decided from", files.chain(journals), usize::MAX)
            + &section("Required combinations", cells, usize::MAX)
    }

    pub fn verdict(&self) -> String {
        format!("{}: {}", if self.decision.go { "GO" } else { "NO-GO" }, self.summary())
    }

    pub fn summary(&self) -> String {
        let Decision { go, reasons, known, inherited, cells, .. } = &self.decision;
        let count = |wanted| cells.iter().filter(|cell| cell.state == wanted).count();
        let (covered, excepted) = (count(CellState::Covered), count(CellState::Excepted));
        let required = counted(cells.len() - excepted, "required combination");
        let parts = [
            (!go).then(|| counted(reasons.len(), "reason")),
            Some(format!("{covered} of {required} covered")),
            (excepted > 0).then(|| format!("{excepted} left out by `except`")),
            (!known.is_empty()).then(|| counted(known.len(), "known failure")),
            (!inherited.is_empty()).then(|| counted(inherited.len(), "inherited failure")),
        ];
        parts.iter().flatten().join(", ")
    }

    fn findings(&self, most: usize) -> String {
        let Decision { candidate, base, reasons, known, inherited, fixed, notes, .. } =
            &self.decision;
        let mut text = String::new();
        for (heading, build) in [("Libraries", candidate), ("Libraries of the last release", base)]
        {
            text += &section(heading, build.iter().flat_map(BuildDescription::lines), usize::MAX);
        }
        text += &section("Notes", notes.iter().cloned(), most);
        text += &section("Fixed", fixed.iter().map(|fix| fix.text.clone()), most);
        let all = inherited.iter().chain(known).chain(reasons);
        for (kind, group) in &all.chunk_by(|reason| reason.kind) {
            text += &section(heading(kind), group.map(reason_line), most);
        }
        text
    }
}

pub fn heading(kind: ReasonKind) -> &'static str {
    match kind {
        ReasonKind::Failure => "Failures",
        ReasonKind::ExpiredIssue => "Failures whose known issue has expired",
        ReasonKind::Slowdown => "Slowdowns",
        ReasonKind::Build => "It is not clear which build was tested",
        ReasonKind::IncompleteRun => "Incomplete runs",
        ReasonKind::MissingCoverage => "Missing coverage",
        ReasonKind::LostCoverage => "Lost coverage",
        ReasonKind::KnownIssue => "Known issues",
        ReasonKind::Inherited => "Failures that the last release has too",
    }
}

pub fn reason_line(reason: &Reason) -> String {
    match reason.run.as_ref().zip(reason.case.as_ref()) {
        Some((run, case)) => format!("{} ({run}/cases/{case})", reason.text),
        None => reason.text.clone(),
    }
}

pub fn cell_lines(cell: &Cell) -> Vec<String> {
    let state = match cell.state {
        CellState::Covered => "covered",
        CellState::Missing => "MISSING",
        CellState::Excepted => "excepted",
    };
    let passes = cell.evidence.iter().map(|pass| {
        let attempts = counted(pass.attempts as usize, "attempt");
        let accepted = pass.accepted.iter().map(|weakness| format!(", {weakness}")).join("");
        let checksum = pass.sha256.as_deref().unwrap_or_default();
        let place = format!("{}/cases/{}", pass.run, pass.case);
        format!("{:9}{place}: {attempts} with {checksum:.12}{accepted}", "")
    });
    [format!("{state:<9}{}", cell.described())].into_iter().chain(passes).collect()
}

fn section(heading: &str, lines: impl Iterator<Item = String>, most: usize) -> String {
    let lines = lines.collect_vec();
    if lines.is_empty() {
        return String::new();
    }
    let more =
        (lines.len() > most).then(|| format!("and {} more, in the record", lines.len() - most));
    let shown = lines.iter().take(most).chain(&more).map(|line| format!("  {}\n", one_line(line)));
    format!("{heading}\n{}\n", shown.collect::<String>())
}
