//! Prepares `signoff.html`, which the template of that name renders with the styles of `report.html`.

use std::collections::HashMap;
use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use itertools::Itertools;
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::description::BuildDescription;
use super::last_release::{Earlier, EarlierResult};
use super::render::{Record, heading};
use super::{Cell, CellState, Decision, NotableCase, Reason, ReasonKind};
use crate::config::policy::Port;
use crate::model::{PerfOutcome, Verdict};
use crate::report::html::{self, Bounded, link, numbers};

/// The most cases in one section, and the most rows of the grid.
const MOST_ROWS: usize = 1000;
/// The column of the cells that name no architecture and have no case.
const ANY_ARCH: &str = "any";

struct Page<'a> {
    record: &'a Record,
    /// The way from the page to each run's folder, with its last slash.
    folders: HashMap<&'a Utf8Path, String>,
}

/// A case, with the links to its evidence.
#[derive(Serialize)]
struct Row<'a> {
    title: &'a str,
    arch: Option<Port>,
    verdict: Verdict,
    reason: &'a str,
    issue: Option<&'a str>,
    /// The start of each link.
    folder: &'a str,
    files: Bounded<link::Link>,
    /// For a benchmark: what its comparison found, or why there was none.
    speed: Option<(&'static str, &'a str)>,
    earlier: Option<&'a Earlier>,
    /// The output of that earlier case, unless only a baseline's journal has it.
    earlier_href: Option<String>,
}

/// Cases that are listed under their signature, each of which is one bug.
#[derive(Serialize)]
struct Bugs<'a> {
    count: usize,
    groups: Vec<Vec<Row<'a>>>,
    left_out: usize,
}

#[derive(Serialize)]
struct Grid<'a> {
    arches: Vec<String>,
    /// Each row's name, and for each architecture its cell.
    rows: Bounded<(String, Vec<Option<GridCell<'a>>>)>,
}

#[derive(Clone, Serialize)]
struct GridCell<'a> {
    state: CellState,
    why: Option<&'a str>,
    /// The output of each of its first passes, or of the cases that there are instead.
    cases: Vec<(&'a str, String)>,
    passes: usize,
    weaknesses: String,
}

/// `folder` is where the page will be.
pub fn write(record: &Record, folder: &Utf8Path, file: &mut dyn Write) -> anyhow::Result<()> {
    let ways =
        record.runs.iter().map(|it| Ok((it.folder.as_path(), link::between(folder, &it.folder)?)));
    let page = Page { record, folders: ways.collect::<std::io::Result<_>>()? };
    let Decision { go, reasons, known, inherited, fixed, abi, speed, .. } = &record.decision;
    let (failures, others): (Vec<_>, Vec<_>) = reasons.iter().partition(|it| it.case.is_some());
    let (blocking_old, new): (Vec<_>, Vec<_>) = failures.into_iter().partition(|reason| {
        reason.base.as_ref().is_some_and(|base| base.result == EarlierResult::SameFailure)
    });
    let others = others.chunk_by(|one, other| one.kind == other.kind).map(|alike| {
        let shown =
            alike.iter().take(MOST_ROWS).map(|it| (&it.text, page.folder_of(it.run.as_ref())));
        let is_in_grid = alike[0].kind == ReasonKind::MissingCoverage;
        let id = if is_in_grid { "missing".into() } else { alike[0].kind.to_string() };
        (id, heading(alike[0].kind), alike.len(), Bounded::new(shown.collect(), alike.len()))
    });
    let build = |it: &Option<BuildDescription>| {
        it.as_ref().map(|it| context! { title => it.title(), lines => it.lines().join("\n") })
    };
    let runs = record.runs.iter().map(|run| (run, page.folder_of(Some(&run.folder))));
    let has_gaps = reasons
        .iter()
        .any(|it| matches!(it.kind, ReasonKind::IncompleteRun | ReasonKind::LostCoverage));
    let values = context! {
        go,
        has_gaps,
        verdict => record.summary(),
        versions => record.versions(),
        decided => numbers::moment(record.decided),
        harness => record.harness,
        candidate => build(&record.decision.candidate),
        base => build(&record.decision.base),
        new => Serde(page.bugs(new)),
        blocking_old => Serde(page.bugs(blocking_old)),
        inherited => Serde(page.bugs(inherited.iter().collect())),
        known => Serde(page.bugs(known.iter().collect())),
        fixed => Serde(page.fixes(fixed)),
        others => Serde(others.collect_vec()),
        abi => Serde(page.rows(abi)),
        grid => Serde(page.grid()),
        speed => Serde(page.rows(speed)),
        notes => Serde(&record.decision.notes),
        files => Serde([&record.policy].into_iter().chain(&record.known_issues).collect_vec()),
        runs => Serde(runs.collect_vec()),
    };
    html::write_page(include_str!("signoff.html"), values, file)
}

impl<'a> Page<'a> {
    fn folder_of(&self, run: Option<&Utf8PathBuf>) -> Option<&str> {
        Some(self.folders.get(run?.as_path())?)
    }

    fn row(
        &'a self,
        run: &Utf8PathBuf,
        id: &String,
        earlier: Option<&'a Earlier>,
    ) -> Option<Row<'a>> {
        let case = self.record.case(Some(run), Some(id))?;
        let speed = match (&case.disturbance, &case.timing) {
            (Some(what), _) => Some(("disturbed", what.as_str())),
            (None, Some(timing)) => Some(match timing.outcome {
                PerfOutcome::NoSlower => ("no slower", timing.text.as_str()),
                PerfOutcome::Slower => ("slower", timing.text.as_str()),
                PerfOutcome::Suspected => ("possibly slower", timing.text.as_str()),
                PerfOutcome::Inconclusive => ("not compared", timing.text.as_str()),
            }),
            (None, None) => None,
        };
        Some(Row {
            title: &case.title,
            arch: case.port,
            verdict: case.verdict,
            reason: &case.reason,
            issue: case.waiver.as_ref().map(|waiver| waiver.issue.as_str()),
            folder: self.folder_of(Some(run))?,
            files: link::to_files(&case.evidence),
            // A case that is no slower may still have broken a limit.
            speed: speed.filter(|(word, _)| case.verdict == Verdict::Passed || *word == "slower"),
            earlier_href: earlier.and_then(|it| Some(self.output_of(&it.run, &it.case)?.1)),
            earlier,
        })
    }

    /// A case's title and the link to its output, or to its run's report if it has none.
    fn output_of(&self, run: &Utf8PathBuf, id: &String) -> Option<(&'a str, String)> {
        let case = self.record.case(Some(run), Some(id))?;
        let output = case.evidence.iter().find(|path| path.ends_with("output.txt"));
        let file = output.or(case.evidence.first()).and_then(|path| link::href(path));
        let file = file.as_deref().unwrap_or("report.html");
        Some((&case.title, format!("{}{file}", self.folder_of(Some(run))?)))
    }

    fn rows(&'a self, all: &'a [NotableCase]) -> Bounded<Row<'a>> {
        let rows = all.iter().filter_map(|it| self.row(&it.run, &it.case, None));
        let rows = rows.sorted_by_key(|row| row.verdict == Verdict::Passed);
        Bounded::new(rows.take(MOST_ROWS).collect(), all.len())
    }

    fn bugs(&'a self, reasons: Vec<&'a Reason>) -> Bugs<'a> {
        Bugs::of(reasons.into_iter().filter_map(|reason| {
            let row =
                self.row(reason.run.as_ref()?, reason.case.as_ref()?, reason.base.as_ref())?;
            let case = self.record.case(reason.run.as_ref(), reason.case.as_ref())?;
            Some(((&case.symptoms.signatures.all, &case.symptoms.job_reasons, row.issue), row))
        }))
    }

    fn fixes(&'a self, fixed: &'a [NotableCase]) -> Bugs<'a> {
        Bugs::of(fixed.iter().filter_map(|fix| {
            let base = fix.base.as_ref()?;
            let whole = self.record.case(Some(&base.run), Some(&base.case));
            let bug = (
                &base.signature,
                whole.map_or(std::slice::from_ref(&base.reason), |it| &it.symptoms.job_reasons),
            );
            Some((bug, self.row(&fix.run, &fix.case, Some(base))?))
        }))
    }

    /// A cell that names no architecture stands under each one that has its cases.
    fn grid(&self) -> Grid<'a> {
        let mut rows = IndexMap::<_, IndexMap<String, GridCell>>::new();
        for cell in &self.record.decision.cells {
            let row = rows.entry((cell.block, cell.name(false))).or_default();
            let instead =
                cell.instead.iter().map(|(run, id)| self.record.case(Some(run), Some(id))?.port);
            let ports = cell.evidence.iter().map(|pass| pass.arch).chain(instead);
            let ports = ports.flatten().unique().collect_vec();
            match cell.values.get("arch") {
                None if !ports.is_empty() => {
                    row.extend(ports.iter().map(|it| (it.to_string(), self.cell(cell, Some(*it)))));
                }
                arch => {
                    let arch = arch.map_or(ANY_ARCH, String::as_str);
                    row.insert(arch.into(), self.cell(cell, None));
                }
            }
        }
        let arches = rows.values().flat_map(IndexMap::keys).unique().cloned();
        let arches = arches.sorted_by_key(|arch| arch == ANY_ARCH).collect_vec();
        let count = rows.len();
        if count > MOST_ROWS {
            rows.sort_by_cached_key(|_, row| row.values().all(|it| it.state != CellState::Missing));
        }
        let rows = rows.into_iter().take(MOST_ROWS).map(|((_, name), row)| {
            (name, arches.iter().map(|arch| row.get(arch).cloned()).collect())
        });
        Grid { rows: Bounded::new(rows.collect(), count), arches }
    }

    fn cell(&self, cell: &'a Cell, only: Option<Port>) -> GridCell<'a> {
        const MOST_CASES: usize = 50;
        let passes = || cell.evidence.iter().filter(|pass| only.is_none() || pass.arch == only);
        let cases = cell.instead.iter().map(|(run, case)| (run, case));
        let cases = cases.chain(passes().map(|pass| (&pass.run, &pass.case))).take(MOST_CASES);
        GridCell {
            state: cell.state,
            why: cell.why.as_deref(),
            cases: cases.filter_map(|(run, case)| self.output_of(run, case)).collect(),
            passes: passes().count(),
            weaknesses: passes()
                .flat_map(|pass| &pass.accepted)
                .map(ToString::to_string)
                .unique()
                .join(", "),
        }
    }
}

impl<'a> Bugs<'a> {
    /// Where there are too many cases, each bug still shows its first.
    fn of<K: Eq + std::hash::Hash>(rows: impl Iterator<Item = (K, Row<'a>)>) -> Self {
        let mut groups = IndexMap::<K, Vec<Row>>::new();
        rows.for_each(|(key, row)| groups.entry(key).or_default().push(row));
        let count = groups.values().map(Vec::len).sum();
        let mut groups = groups.into_values().take(MOST_ROWS).collect_vec();
        if count > MOST_ROWS {
            let each = MOST_ROWS / groups.len();
            groups.iter_mut().for_each(|group| group.truncate(each));
        }
        Self { count, left_out: count - groups.iter().map(Vec::len).sum::<usize>(), groups }
    }
}
