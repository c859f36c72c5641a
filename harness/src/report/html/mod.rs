//! Writes `report.html`, a single file that needs nothing else.
//!
//! `changes`, `grid`, `failures`, `untested`, `curves`, `trends` and `hosts` each prepare one section, which the
//! template of the same name under `page/` renders. `catalogue` indexes the cases, `chart` lays out a chart, and
//! `earlier_runs` finds the runs for trends. `link`, `marks`, `numbers` and `prose` format links, verdicts, figures and
//! sentences.
//!
//! Jenkins serves the page with scripts and styles blocked. So all content is in the markup, tables and drawings carry
//! presentation attributes, and the filters stay hidden until their script runs.

mod catalogue;
mod changes;
mod chart;
mod curves;
mod earlier_runs;
mod failures;
mod grid;
mod hosts;
pub mod link;
mod marks;
pub mod numbers;
mod prose;
mod trends;
mod untested;

use std::io::Write;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::new_only::NewOnly;
use super::overview::Overview;
use crate::support::text::{counted, printable};
use catalogue::Catalogue;

const TEMPLATES: [(&str, &str); 10] = [
    ("report.html", include_str!("page/report.html")),
    ("parts.html", include_str!("page/parts.html")),
    ("verdict.html", include_str!("page/verdict.html")),
    ("changes.html", include_str!("page/changes.html")),
    ("grid.html", include_str!("page/grid.html")),
    ("failures.html", include_str!("page/failures.html")),
    ("untested.html", include_str!("page/untested.html")),
    ("curves.html", include_str!("page/curves.html")),
    ("trends.html", include_str!("page/trends.html")),
    ("hosts.html", include_str!("page/hosts.html")),
];

const SCRIPT: &str = concat!(include_str!("page/report.js"), include_str!("page/charts.js"));

/// The part of a list that is drawn.
#[derive(Serialize)]
pub struct Bounded<T> {
    shown: Vec<T>,
    left_out: usize,
}

impl<T> Bounded<T> {
    pub fn new(shown: Vec<T>, of: usize) -> Self {
        Self { left_out: of.saturating_sub(shown.len()), shown }
    }
}

/// How many of `total` things each of `groups` may show.
fn share(total: usize, groups: usize) -> usize {
    total / groups.max(1)
}

pub fn write(overview: &Overview, file: &mut dyn Write) -> anyhow::Result<()> {
    let run = overview.run();
    let catalogue = Catalogue::of(overview)?;
    let page = context! {
        script => Value::from_safe_string(SCRIPT.into()),
        header => Serde(&run.header),
        started => numbers::moment(run.header.started),
        took => run.finished.map(|end| numbers::duration(end.duration_since(run.header.started))),
        scenarios => overview.scenarios(),
        conclusion => Serde(overview.conclusion),
        headline => overview.headline(),
        sentence => overview.sentence(),
        new_only => overview.analysed.new_only.as_ref().map(NewOnly::sentences),
        tally => Serde(&overview.tally),
        notes => Serde(&run.notes),
        caveats => overview.caveats(),
        filters => Serde(catalogue.filters()?),
        changes => Serde(changes::of(overview, &catalogue)?),
        grids => Serde(grid::all(&catalogue)),
        failures => Serde(failures::all(overview)?),
        untested => Serde(untested::all(overview)?),
        curves => Serde(curves::of(overview)?),
        trends => Serde(trends::of(overview)?),
        hosts => Serde(hosts::all(run)),
    };
    environment()?.get_template("report.html")?.render_captured_to(page, file)?;
    Ok(())
}

/// Renders another page with the styles, the marks and the `parts.html` of this one.
pub fn write_page(
    template: &'static str,
    values: Value,
    file: &mut dyn Write,
) -> anyhow::Result<()> {
    let mut environment = environment()?;
    environment.add_template("page.html", template)?;
    environment.get_template("page.html")?.render_captured_to(values, file)?;
    Ok(())
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // Every value is escaped here, so no template can forget to do it.
    environment.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => {
            minijinja::escape_formatter(out, state, &printable(text).into())
        }
        _ if value.is_none() => Ok(()),
        _ => minijinja::escape_formatter(out, state, value),
    });
    environment
        .add_global("style", Value::from_safe_string(include_str!("page/report.css").into()));
    environment.add_global("marks", Serde(marks::all()));
    environment.add_filter("counted", |count: usize, noun: &str| counted(count, noun));
    environment.add_filter("bytes", numbers::bytes);
    environment.add_filter("figure", numbers::figure);
    environment.add_filter("prose", prose::markup);
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    Ok(environment)
}
