//! The cells that a policy asks for, each with the passes that cover it or what there is instead.

use std::collections::HashSet;

use camino::Utf8PathBuf;
use itertools::Itertools;
use serde::Serialize;

use super::build::{Owner, ReleaseBuild};
use super::observation::{GivenRun, Observation};
use super::{Occurrence, candidates};
use crate::config::policy::{Axis, Block, Exception, Policy, Port, Value, Weakness};
use crate::config::scenario::Subject;
use crate::model::{Params, Verdict};

/// The most cases that a cell without a pass links to.
const MOST_INSTEAD: usize = 20;

/// One combination of values that the policy requires, and whether it is covered.
#[derive(Debug, Serialize)]
pub struct Cell {
    /// The number of its block under `require`, counted from 1.
    pub block: usize,
    pub values: Params,
    pub attempts: u32,
    /// Whether the timings must have been found no slower than the base's.
    pub compared: bool,
    pub state: CellState,
    /// Why it is missing or excepted.
    pub why: Option<String>,
    /// The passes that count.
    pub evidence: Vec<Evidence>,
    /// Where there is no such pass: the run and the id of the first cases that there are instead.
    #[serde(skip)]
    pub instead: Vec<(Utf8PathBuf, String)>,
}

/// Whether a cell is covered, missing or left out by `except`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CellState {
    Covered,
    Missing,
    Excepted,
}

/// One pass that covers a cell.
#[derive(Debug, Serialize)]
pub struct Evidence {
    pub run: Utf8PathBuf,
    pub case: String,
    pub arch: Option<Port>,
    pub attempts: u32,
    /// The checksum of the library that the case's ranks loaded.
    pub sha256: Option<String>,
    pub accepted: Vec<Weakness>,
}

/// The inputs from which the cells are judged.
pub struct Coverage<'a> {
    pub policy: &'a Policy,
    pub build: &'a ReleaseBuild<'a>,
    pub runs: &'a [GivenRun],
}

impl Coverage<'_> {
    pub fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for (block, number) in self.policy.require.iter().zip(1..) {
            let exceptions = || block.except.iter().chain(&self.policy.except);
            let cases = candidates(self.runs).filter(|(_, case)| !case.is_under(exceptions()));
            split(&block.axes, &cases.collect_vec(), &mut Vec::new(), &mut |values, cases| {
                let cell = Cell::asking_for(number, block, values);
                cells.push(match exceptions().find(|exception| cell.is_under(exception, values)) {
                    Some(Exception { why, .. }) => {
                        Cell { state: CellState::Excepted, why: why.clone(), ..cell }
                    }
                    None => self.judge(cell, block, cases),
                });
            });
        }
        cells
    }

    fn judge(&self, cell: Cell, block: &Block, cases: &[Occurrence]) -> Cell {
        let (passes, others): (Vec<Occurrence>, Vec<Occurrence>) =
            cases.iter().partition(|(_, case)| self.shortcoming(case, block).is_none());
        // A run and a copy of it, taken before it was resumed, hold the same attempts.
        let passes =
            passes.into_iter().unique_by(|(run, case)| (run.started, &case.id)).collect_vec();
        let why = if passes.is_empty() {
            Some(self.instead(&others, block))
        } else {
            self.open_error(cases).or_else(|| too_few_attempts(&passes, block))
        };
        let evidence = passes.iter().map(|(run, case)| Evidence {
            run: run.folder.clone(),
            case: case.id.clone(),
            arch: case.port,
            attempts: case.attempts,
            sha256: case.loaded.first().and_then(|library| library.sha256.clone()),
            accepted: case.weaknesses.clone(),
        });
        let state = if why.is_some() { CellState::Missing } else { CellState::Covered };
        let instead = others.iter().take(if passes.is_empty() { MOST_INSTEAD } else { 0 });
        let instead = instead.map(|(run, case)| (run.folder.clone(), case.id.clone())).collect();
        Cell { state, why, evidence: evidence.collect(), instead, ..cell }
    }

    fn shortcoming(&self, case: &Observation, block: &Block) -> Option<String> {
        let weakness = || {
            let how = match case.weaknesses.iter().find(|kind| !block.accepts.contains(kind))? {
                Weakness::Emulated => "under an emulator, without `accept: emulated`",
                Weakness::Forced => "with its transport unproven, without `accept: forced`",
            };
            Some(format!("passed {how}"))
        };
        let in_doubt = |doubt| format!("passed, but its timings are in doubt: {doubt}");
        let timing = || match case.timing {
            _ if !block.compared => None,
            _ if let Some(what) = &case.disturbance => {
                Some(format!("passed, but its timings do not count: {what}"))
            }
            None => Some("passed, but its timings were compared with no other build's".into()),
            Some(_) => case.doubt_about_timing().map(in_doubt),
        };
        let other = if block.compared { case.compared_with.as_ref() } else { None };
        let not_compared = || self.build.why_not_compared(other?);
        let builder = || {
            let builder = case.other_builder()?;
            let is_asked_for = block.axes.iter().any(|axis| axis.key == "built_with");
            (!is_asked_for).then(|| format!("passed only as {builder} built it"))
        };
        let why = self.build.why_no_pass(case).or_else(builder);
        why.or_else(weakness).or_else(timing).or_else(not_compared)
    }

    fn instead(&self, cases: &[Occurrence], block: &Block) -> String {
        const MOST_TOLD: usize = 3;
        let all = cases.iter().filter_map(|(_, case)| self.shortcoming(case, block));
        let told = all.unique().take(MOST_TOLD).join("; ");
        if told.is_empty() { "no run has such a case of the candidate".into() } else { told }
    }

    /// A cell may hold many cases. One that ended in an error keeps the cell missing until the same test has run.
    fn open_error(&self, cases: &[Occurrence]) -> Option<String> {
        let ours = cases.iter().filter(|(_, case)| self.build.owner(case) == Owner::Candidate);
        let ours = ours.map(|(_, case)| *case).filter(|case| case.port.is_some());
        let (errors, settled): (Vec<_>, Vec<_>) =
            ours.partition(|case| case.verdict == Verdict::Error);
        let ran = settled.iter().filter(|case| case.verdict != Verdict::Skipped);
        let ran: HashSet<_> = ran.map(|case| case.test()).collect();
        let open = errors.into_iter().find(|error| !ran.contains(&error.test()))?;
        Some(format!("{} is an error: {}", open.title, open.reason))
    }
}

impl Cell {
    fn asking_for(number: usize, block: &Block, values: &[&Value]) -> Self {
        let pairs = block.axes.iter().zip(values);
        Self {
            block: number,
            values: pairs.map(|(axis, value)| (axis.key.clone(), value.text.clone())).collect(),
            attempts: block.attempts,
            compared: block.compared,
            state: CellState::Missing,
            why: None,
            evidence: Vec::new(),
            instead: Vec::new(),
        }
    }

    fn is_under(&self, exception: &Exception, values: &[&Value]) -> bool {
        let port = values.iter().find_map(|value| value.port());
        let mut params = self.values.clone();
        params.extend(port.map(|port| ("bits".to_owned(), port.target.bits.to_string())));
        let text = |key: &str| params.get(key).map(String::as_str);
        let scenario = text("scenario").unwrap_or_default();
        let subject =
            Subject { id: "", scenario, host: text("host"), params: &params, family: None };
        exception.matches(&subject, port)
    }

    /// `arch=amd64 program=startup`, and why it is not covered.
    pub fn described(&self) -> String {
        [self.name(true)].iter().chain(&self.why).join(": ")
    }

    pub fn name(&self, with_arch: bool) -> String {
        let soak = (self.attempts > 1).then(|| format!("attempts={}", self.attempts));
        let values = self.values.iter().filter(|(key, _)| with_arch || *key != "arch");
        let values = values.map(|(key, value)| format!("{key}={value}"));
        let compared = self.compared.then(|| "compared=true".to_owned());
        values.chain(soak).chain(compared).join(" ")
    }
}

/// Attempts add up over runs and hosts, but not over different tests.
fn too_few_attempts(passes: &[Occurrence], block: &Block) -> Option<String> {
    let attempts = passes.iter().map(|(_, case)| (case.test(), u64::from(case.attempts)));
    let most = attempts.into_grouping_map().sum().into_values().max()?;
    (most < block.attempts.into()).then(|| format!("only {most} of {} attempts", block.attempts))
}

/// Visits each combination of the axes' values with the cases that have it. Cases are grouped by their own value first,
/// so that a value is matched once for each group, not for each case.
fn split<'a, 'b>(
    axes: &'a [Axis],
    cases: &[Occurrence<'b>],
    chosen: &mut Vec<&'a Value>,
    visit: &mut dyn FnMut(&[&Value], &[Occurrence<'b>]),
) {
    let Some((axis, rest)) = axes.split_first() else { return visit(chosen, cases) };
    let mut kinds = indexmap::IndexMap::<_, Vec<Occurrence>>::new();
    for &(run, case) in cases {
        let value = match axis.key.as_str() {
            "scenario" => Some(&case.scenario),
            "host" => case.host.as_ref(),
            key => case.params.get(key),
        };
        kinds.entry((value, case.port, case.params.get("bits"))).or_default().push((run, case));
    }
    for value in &axis.values {
        let matching = kinds.values().filter(|kind| may_have(kind[0].1, value)).flatten();
        chosen.push(value);
        split(rest, &matching.copied().collect_vec(), chosen, visit);
        chosen.pop();
    }
}

/// A case whose host was down has no port. It never counts, but it tells why a cell is missing.
fn may_have(case: &Observation, value: &Value) -> bool {
    let (Some(port), None) = (value.port(), case.port) else {
        return value.matches(&case.subject(), case.port);
    };
    let allows = |key: &str, text: String| case.params.get(key).is_none_or(|asked| *asked == text);
    allows("arch", port.target.arch.to_string()) && allows("bits", port.target.bits.to_string())
}
