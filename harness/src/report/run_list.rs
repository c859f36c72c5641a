//! What `list` and `prune` print.

use camino::Utf8Path;
use indicatif::HumanBytes;
use itertools::Itertools;

use crate::store::run_store::{RunStore, StoredRun};
use crate::support::text::{counted, one_line};

const HEADINGS: [&str; 8] =
    ["RUN", "STARTED (UTC)", "STATE", "SIZE", "SCENARIOS", "CASES", "BASELINE", "KEPT"];

pub fn listing(run_store: &RunStore, folder: &Utf8Path) -> String {
    let rows = [HEADINGS.map(String::from)].into_iter().chain(run_store.runs.iter().map(row));
    let rows = rows.collect_vec();
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
        rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let line = |row: &[String; HEADINGS.len()]| {
        let pad = |(text, width)| console::pad_str(text, width, console::Alignment::Left, None);
        row.iter().map(String::as_str).zip(widths).map(pad).join("  ").trim_end().to_owned()
    };
    let table = if run_store.runs.is_empty() { &[] } else { &rows[..] }.iter().map(line);
    let total = one_line(&format!("{} in {folder}", amount(&run_store.runs.iter().collect_vec())));
    let lines = table.chain(run_store.unreadable.iter().map(|why| unreadable(why))).chain([total]);
    lines.map(|line| line + "\n").collect()
}

fn row(run: &StoredRun) -> [String; HEADINGS.len()] {
    let state = match (run.running, run.complete) {
        (true, _) => "running",
        (false, true) => "complete",
        (false, false) => "incomplete",
    };
    let columns = [
        run.folder.file_name().unwrap_or_default().to_owned(),
        run.started.strftime("%Y-%m-%d %H:%M").to_string(),
        state.to_owned(),
        HumanBytes(run.bytes).to_string(),
        run.scenarios.join(", "),
        run.totals.iter().map(|(verdict, count)| format!("{count} {verdict}")).join(", "),
        run.baseline.iter().join(""),
        run.kept.join("; "),
    ];
    columns.map(|text| if text.is_empty() { "-".into() } else { one_line(&text) })
}

pub fn kept(run: &StoredRun) -> String {
    one_line(&format!("kept {}: {}", run.folder, run.kept.join("; ")))
}

pub fn removed(run: &StoredRun, is_dry: bool) -> String {
    one_line(&format!("{} {} ({})", verb(is_dry), run.folder, HumanBytes(run.bytes)))
}

pub fn unreadable(why: &str) -> String {
    one_line(&format!("left alone: {why}"))
}

pub fn pruned(removed: &[&StoredRun], before: usize, is_dry: bool) -> String {
    format!("{} {}, leaving {}", verb(is_dry), amount(removed), before - removed.len())
}

fn verb(is_dry: bool) -> &'static str {
    if is_dry { "would remove" } else { "removed" }
}

fn amount(runs: &[&StoredRun]) -> String {
    let bytes = HumanBytes(runs.iter().map(|run| run.bytes).sum());
    format!("{} ({bytes})", counted(runs.len(), "run"))
}
