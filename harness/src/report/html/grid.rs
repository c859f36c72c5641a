//! Each scenario's matrix as a grid: where a case ran goes across, and what it ran goes down.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::Serialize;

use super::Bounded;
use super::catalogue::Catalogue;
use crate::report::shown_verdict::ShownVerdict;

/// These vary together, since an install has one architecture, so they stay on one side.
const PLACE: [&str; 4] = ["host", "mpi", "arch", "bits"];
/// Up to this many columns a cell has room for its word.
const MOST_WORDED_COLUMNS: usize = 12;
/// A grid with more rows than this gets more columns instead, and its cells show only symbols.
const MOST_WORDED_ROWS: usize = 60;
const MOST_COLUMNS: usize = 128;
/// The most cells in all the grids together, empty ones included.
const MOST_CELLS: usize = 16_000;
const MOST_ROWS: usize = 2_000;

/// One scenario's grid, ready for the template.
#[derive(Serialize)]
pub struct Grid<'a> {
    scenario: &'a str,
    /// The axes that have one value.
    constants: Vec<(&'a str, &'a str)>,
    row_axes: Vec<&'a str>,
    /// One for each axis that goes across.
    headings: Vec<Heading<'a>>,
    is_worded: bool,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Heading<'a> {
    axis: &'a str,
    /// Each value with the number of columns under it.
    spans: Vec<(Option<&'a str>, usize)>,
}

#[derive(Serialize)]
struct Row<'a> {
    values: Vec<Option<&'a str>>,
    /// A cell holds no case where that combination was not planned.
    cells: Vec<Vec<Tile<'a>>>,
}

/// A case's number, verdict, tooltip and link.
type Tile<'a> = (usize, ShownVerdict, &'a str, Option<&'a str>);

/// A term for each of some axes, where the case has that axis.
type Position = Vec<Option<usize>>;

/// The cases of one scenario.
struct Matrix<'a> {
    catalogue: &'a Catalogue,
    cases: Vec<usize>,
}

struct Layout<'a> {
    matrix: Matrix<'a>,
    down: Vec<&'a str>,
    across: Vec<&'a str>,
    columns: IndexSet<Position>,
    rows: IndexMap<Position, Vec<usize>>,
}

/// Makes every grid. Its `left_out` counts cases, not grids.
pub fn all(catalogue: &Catalogue) -> Bounded<Grid<'_>> {
    let mut scenarios = IndexMap::<_, Vec<_>>::new();
    for (number, case) in catalogue.cases.iter().enumerate() {
        // An error for a required case that is missing shares no axis with the others.
        let is_placeholder = case.axes.iter().all(|&term| catalogue.key(term) != "program");
        scenarios.entry((case.scenario, is_placeholder)).or_default().push(number);
    }
    let matrices = scenarios.into_values().map(|cases| Matrix { catalogue, cases });
    let mut layouts = matrices.map(Layout::of).collect_vec();
    let left_out = keep_the_gravest_rows(&mut layouts);
    let shown = layouts.iter().filter(|layout| !layout.rows.is_empty()).map(Layout::draw);
    Bounded { shown: shown.collect(), left_out }
}

/// Returns the number of cases that are dropped.
fn keep_the_gravest_rows(layouts: &mut [Layout]) -> usize {
    let rows = layouts.iter().enumerate().flat_map(|(grid, layout)| {
        layout.rows.values().enumerate().map(move |(row, cases)| {
            let shown_verdicts =
                cases.iter().map(|&case| layout.matrix.catalogue.cases[case].shown_verdict);
            (shown_verdicts.min(), row, grid)
        })
    });
    let (mut cells, mut dropped) = (0, 0);
    for (rank, (_, row, grid)) in rows.sorted().enumerate() {
        cells += layouts[grid].columns.len();
        if cells > MOST_CELLS || rank >= MOST_ROWS {
            dropped += std::mem::take(&mut layouts[grid].rows[row]).len();
        }
    }
    layouts.iter_mut().for_each(|layout| layout.rows.retain(|_, cases| !cases.is_empty()));
    dropped
}

impl<'a> Matrix<'a> {
    fn position(&self, case: usize, axes: &[&str]) -> Position {
        let terms = || self.catalogue.cases[case].axes.iter().copied();
        axes.iter().map(|axis| terms().find(|&term| self.catalogue.key(term) == *axis)).collect()
    }

    /// The distinct positions, with similar ones together, in the order of the plan.
    fn positions(&self, axes: &[&str]) -> IndexSet<Position> {
        let mut positions: IndexSet<_> =
            self.cases.iter().map(|&case| self.position(case, axes)).collect();
        let first_seen: IndexSet<_> = positions.iter().flatten().copied().collect();
        let order = |term: &Option<usize>| (term.is_none(), first_seen.get_index_of(term));
        positions.sort_by_cached_key(|position| position.iter().map(order).collect_vec());
        positions
    }

    fn axes(&self) -> Vec<&'a str> {
        let terms = self.cases.iter().flat_map(|&case| &self.catalogue.cases[case].axes);
        terms.unique().map(|&term| self.catalogue.key(term)).unique().collect()
    }

    /// Returns the axes that go down and across. [`PLACE`] goes across first, then others while there is room.
    fn split(&self, varying: &[&'a str], most_columns: usize) -> (Vec<&'a str>, Vec<&'a str>) {
        let place = PLACE.into_iter().filter(|axis| varying.contains(axis)).collect_vec();
        let others = varying.iter().copied().filter(|axis| !place.contains(axis)).collect_vec();
        let mut across = Vec::new();
        let is_place_too_wide = self.positions(&place).len() > most_columns;
        let movable = others.iter().skip(usize::from(!is_place_too_wide)).map(|axis| vec![*axis]);
        for axes in [place.clone()].into_iter().chain(movable) {
            let wider = [&across[..], &axes].concat();
            if self.positions(&wider).len() <= most_columns {
                across = wider;
            }
        }
        let down = place.into_iter().chain(others).filter(|axis| !across.contains(axis)).collect();
        (down, across)
    }
}

impl<'a> Layout<'a> {
    fn of(matrix: Matrix<'a>) -> Self {
        let mut varying = matrix.axes();
        varying.retain(|axis| matrix.positions(&[axis]).len() > 1);
        let (mut down, mut across) = matrix.split(&varying, MOST_WORDED_COLUMNS);
        if matrix.positions(&down).len() > MOST_WORDED_ROWS {
            (down, across) = matrix.split(&varying, MOST_COLUMNS);
        }
        let mut rows: IndexMap<_, _> =
            matrix.positions(&down).into_iter().map(|position| (position, Vec::new())).collect();
        for &case in &matrix.cases {
            rows.entry(matrix.position(case, &down)).or_default().push(case);
        }
        Self { columns: matrix.positions(&across), matrix, down, across, rows }
    }

    fn draw(&self) -> Grid<'a> {
        let Matrix { catalogue, cases } = &self.matrix;
        let is_drawn = |axis: &&str| self.down.contains(axis) || self.across.contains(axis);
        let terms = cases.iter().flat_map(|&case| &catalogue.cases[case].axes).unique();
        let constants = terms.map(|&term| (catalogue.key(term), catalogue.value(term)));
        Grid {
            scenario: catalogue.value(catalogue.cases[cases[0]].scenario),
            constants: constants.filter(|(axis, _)| !is_drawn(axis)).collect(),
            row_axes: self.down.clone(),
            headings: (0..self.across.len()).map(|level| self.heading(level)).collect(),
            is_worded: self.columns.len() <= MOST_WORDED_COLUMNS,
            rows: self.rows.iter().map(|(position, cases)| self.row(position, cases)).collect(),
        }
    }

    fn heading(&self, level: usize) -> Heading<'a> {
        let spans = self.columns.iter().map(|column| &column[..=level]).dedup_with_count();
        let spans = spans.map(|(width, terms)| (self.value(terms[level]), width));
        Heading { axis: self.across[level], spans: spans.collect() }
    }

    fn row(&self, position: &Position, cases: &[usize]) -> Row<'a> {
        let tiles = cases.iter().map(|&number| {
            let case = &self.matrix.catalogue.cases[number];
            let tile = (number, case.shown_verdict, case.tooltip.as_str(), case.href.as_deref());
            (self.matrix.position(number, &self.across), tile)
        });
        let mut tiles: HashMap<_, _> = tiles.into_group_map();
        let values = position.iter().map(|term| self.value(*term));
        let cells = self.columns.iter().map(|column| tiles.remove(column).unwrap_or_default());
        Row { values: values.collect(), cells: cells.collect() }
    }

    fn value(&self, term: Option<usize>) -> Option<&'a str> {
        term.map(|term| self.matrix.catalogue.value(term))
    }
}
