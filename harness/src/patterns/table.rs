//! A run, reduced to what the search needs: a few numbers for each case that passed or failed.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::ALPHA;
use super::keys::{About, KEYS};
use crate::config::scenario::{AXES, NODE_GROUP};
use crate::diagnosis::signature::same_bug;
use crate::model::{Arch, Bits, CaseResult, FailureKind, HostFacts, Phase, Verdict};

/// A run's cases as rows and their keys as columns, with the bugs that they showed.
pub struct Table {
    /// The variables, then the keys. Those that are the same in every case are left out.
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    pub bugs: Vec<Bug>,
}

/// One key or variable, with its value in each case.
pub struct Column {
    pub key: String,
    pub about: About,
    /// In the order of the rows that first have them.
    pub values: IndexSet<String>,
    /// For each row, an index into `values`.
    pub cells: Vec<Option<u32>>,
    /// The names that sentences use for some values, such as `i386` for `x86_64` with 32 bits.
    pub labels: IndexMap<String, String>,
}

/// One case that passed or failed.
pub struct Row {
    pub passed_attempts: u32,
    pub nodes: usize,
    /// How far its first failing attempt came.
    pub reached: Progress,
}

/// How far an attempt came before it failed.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub phase: Option<Phase>,
    pub last_size: Option<u64>,
    pub first_bad_size: Option<u64>,
}

/// One signature, with the cases that showed it.
pub struct Bug {
    pub signature: String,
    /// These are sorted by row.
    pub occurrences: Vec<Occurrence>,
}

/// How often, and at which point, one case showed a bug.
pub struct Occurrence {
    pub row: usize,
    pub attempts: u32,
    /// This is known only for a case's first failing attempt.
    pub reached: Progress,
    /// For a job on several nodes, the nodes on which it failed: one list for each attempt whose evidence was kept.
    nodes: Vec<Vec<String>>,
}

impl Table {
    pub fn new(
        cases: impl Iterator<Item = CaseResult>,
        hosts: &IndexMap<String, HostFacts>,
    ) -> Self {
        let mut keys = KEYS.iter().map(|key| Column::new(key.name, key.about)).collect_vec();
        let mut variables = IndexMap::<String, Column>::new();
        let mut occurrences = IndexMap::<String, Vec<Occurrence>>::new();
        let mut rows = Vec::new();
        let mut is_always_narrow = IndexMap::<String, bool>::new();
        for case in
            cases.filter(|case| case.verdict == Verdict::Passed || case.verdict.is_failure())
        {
            let row = rows.len();
            let names = case.host_names();
            let own_hosts = names.iter().filter_map(|name| hosts.get(name)).collect_vec();
            for (key, column) in KEYS.iter().zip(&mut keys) {
                column.set(row, key.value(&case, &own_hosts));
            }
            // The key `node` says the same as a group's number, and with names.
            let is_a_variable = |name: &str| !AXES.contains(&name) && name != NODE_GROUP;
            for (name, value) in case.params.iter().filter(|(name, _)| is_a_variable(name)) {
                let column = variables.entry(name.clone());
                let column = column.or_insert_with(|| Column::new(name, About::Variable));
                column.set(row, Some(value.clone()));
            }
            if case.verdict.is_failure() {
                for (signature, attempts) in case.attempts_by_signature() {
                    let occurrence = Occurrence::new(row, &case, signature, attempts);
                    occurrences.entry(signature.to_owned()).or_default().push(occurrence);
                }
            }
            if let Some(arch) = case.params.get("arch") {
                *is_always_narrow.entry(arch.clone()).or_insert(true) &=
                    case.params.get("bits").is_some_and(|bits| bits == "32");
            }
            rows.push(Row::of(&case));
        }
        if let Some(column) = keys.iter_mut().find(|column| column.key == "arch") {
            let narrow = is_always_narrow.into_iter().filter(|(_, is_narrow)| *is_narrow);
            column.labels.extend(narrow.filter_map(|(name, _)| {
                let label = Arch::from_name(&name)?.0.name_at(Some(Bits::B32));
                Some((name, label))
            }));
        }

        for column in keys.iter_mut().filter(|column| variables.contains_key(&column.key)) {
            column.key = format!("surveyed_{}", column.key);
        }
        let mut columns = variables.into_values().chain(keys).collect_vec();
        columns.iter_mut().for_each(|column| column.cells.resize(rows.len(), None));
        columns.retain(|column| !column.cells.iter().all_equal());
        Self { columns, rows, bugs: bugs(occurrences) }
    }
}

/// Merges a signature that lacks its faulting line with the one that has it, unless there are several such.
fn bugs(occurrences: IndexMap<String, Vec<Occurrence>>) -> Vec<Bug> {
    let mut by_function = IndexMap::<String, Vec<Bug>>::new();
    for (signature, occurrences) in occurrences {
        let function = signature.split('.').next().unwrap_or_default().to_owned();
        by_function.entry(function).or_default().push(Bug { signature, occurrences });
    }
    for alike in by_function.values_mut() {
        if let [one, other] = &mut alike[..]
            && same_bug(&one.signature, &other.signature)
        {
            one.occurrences.append(&mut other.occurrences);
            one.occurrences
                .sort_by_key(|occurrence| (occurrence.row, u32::MAX - occurrence.attempts));
            one.occurrences.dedup_by_key(|occurrence| occurrence.row);
            alike.pop();
        }
    }
    by_function.into_values().flatten().collect()
}

impl Column {
    fn new(key: &str, about: About) -> Self {
        let (values, labels) = (IndexSet::new(), IndexMap::new());
        Self { key: key.to_owned(), about, values, cells: Vec::new(), labels }
    }

    fn set(&mut self, row: usize, value: Option<String>) {
        self.cells.resize(row, None);
        self.cells.push(value.map(|value| self.values.insert_full(value).0 as u32));
    }

    pub fn value_in(&self, row: usize) -> Option<&str> {
        Some(&self.values[self.cells[row]? as usize])
    }
}

impl Row {
    fn of(case: &CaseResult) -> Self {
        let attempts = case.failure_rate.map_or(case.attempts, |rate| rate.of).max(1);
        let failed = if case.verdict.is_failure() { case.failed_attempts.max(1) } else { 0 };
        let passed_attempts = attempts.saturating_sub(failed);
        Self { passed_attempts, nodes: case.hosts.len(), reached: Progress::of(case) }
    }
}

impl Progress {
    fn of(case: &CaseResult) -> Self {
        // A program that finds wrong data or gives up still calls MPI_Finalize, so its last phase shows no progress.
        let phase = match case.failures.first() {
            _ if case.verdict == Verdict::Regressed => Some(Phase::Exit),
            Some(first) if !matches!(first.kind, FailureKind::WrongData | FailureKind::Exit) => {
                first.phase
            }
            _ => case.last_size.map(|_| Phase::Running),
        };
        Self { phase, last_size: case.last_size, first_bad_size: case.first_bad_size }
    }

    /// Whether this attempt got past the point at which `other` failed.
    pub fn is_past(self, other: Self) -> bool {
        let beyond = |size| self.last_size.is_some_and(|finished| finished >= size);
        match other.first_bad_size {
            Some(size) => beyond(size),
            None => other.phase.is_some() && self.phase > other.phase,
        }
    }
}

impl Occurrence {
    fn new(row: usize, case: &CaseResult, signature: &str, attempts: u32) -> Self {
        let is_this = |other: &Option<String>| other.as_deref() == Some(signature);
        let is_first = is_this(&case.signature)
            || case.failures.iter().any(|failure| is_this(&failure.signature));
        let later = case.later_failures.iter().map(|attempt| &attempt.failures);
        let nodes = [&case.failures].into_iter().chain(later).map(|failures| {
            let own = failures.iter().filter(|failure| is_this(&failure.signature));
            own.filter_map(|failure| failure.host.clone()).unique().collect_vec()
        });
        Self {
            row,
            attempts: attempts.max(1),
            reached: if is_first { Progress::of(case) } else { Progress::default() },
            nodes: nodes.filter(|nodes| case.hosts.len() > 1 && !nodes.is_empty()).collect(),
        }
    }
}

impl Bug {
    /// The one node on which the bug always showed, and in how many attempts, if chance cannot explain that.
    pub fn only_node(&self, table: &Table) -> Option<(&str, usize)> {
        let attempts = self.occurrences.iter().flat_map(|occurrence| {
            occurrence.nodes.iter().map(|struck| (struck, table.rows[occurrence.row].nodes))
        });
        let mut struck = attempts.clone().flat_map(|(struck, _)| struck);
        let node = struck.next().filter(|first| struck.all(|other| other == *first))?;
        let chance: f64 = attempts.clone().skip(1).map(|(_, nodes)| 1.0 / nodes as f64).product();
        (chance <= ALPHA).then(|| (node.as_str(), attempts.count()))
    }
}
