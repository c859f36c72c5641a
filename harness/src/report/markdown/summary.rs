//! `summary.md`: a run in one comment on a merge request.

use std::io::{self, Write};

use itertools::Itertools;

use super::text::{block, code, inline};
use crate::compare::Change;
use crate::compare::render::totals;
use crate::report::overview::{Gap, Overview};
use crate::report::{diagnosis, labels};
use crate::support::text::{clipped, counted};

const MOST_ITEMS: usize = 10;
/// The limit for each of the four lists, which keeps the whole file under GitHub's 65,536 characters.
const MOST_BYTES: usize = 14_000;
const LONGEST_LINE: usize = 300;
const LONGEST_DIAGNOSIS: usize = 2_000;
const MOST_TITLES: usize = 3;

pub fn write(overview: &Overview, file: &mut dyn Write) -> anyhow::Result<()> {
    let run = overview.run();
    writeln!(file, "## {}: {}\n", overview.headline(), line(&overview.scenarios()))?;
    let tally = overview
        .tally
        .iter()
        .map(|(shown_verdict, count)| format!("{count} {}", shown_verdict.word()));
    let opening = format!("**{}**\n\n{}", overview.sentence(), tally.format(" · "));
    writeln!(file, "{}", opening.trim_end())?;
    if let Some(new_only) = &overview.analysed.new_only {
        writeln!(file, "\nWith `--new-only`: {}", new_only.sentences())?;
    }
    let caveats = overview.caveats();
    if !caveats.is_empty() {
        writeln!(file, "\nNot proved: {}.", caveats.join("; "))?;
    }
    list(file, run.notes.iter().map(|note| Ok(format!("- {}\n", line(note)))))?;

    if let Some(comparison) = &overview.analysed.comparison {
        writeln!(file, "\n### Against {}\n\n{}", line(&comparison.base), totals(comparison))?;
        list(file, comparison.changes.iter().map(|it| Ok(change(it))))?;
    }
    if !overview.failures.is_empty() {
        writeln!(file, "\n### Findings")?;
        list(file, overview.failures.iter().map(|cases| finding(overview, cases)))?;
    }
    if !overview.gaps.is_empty() {
        writeln!(file, "\n### Not proved")?;
        list(file, overview.gaps.iter().map(|it| Ok(gap(it))))?;
    }
    Ok(writeln!(file, "\nThe run's `report.html` has the matrix, the curves and the evidence.")?)
}

/// As many items as there is room for, and the number of the rest.
fn list(
    file: &mut dyn Write,
    items: impl ExactSizeIterator<Item = io::Result<String>>,
) -> io::Result<()> {
    let (mut text, mut left_out) = (String::new(), items.len());
    if left_out == 0 {
        return Ok(());
    }
    for item in items.take(MOST_ITEMS) {
        let item = item?;
        if text.len() + item.len() > MOST_BYTES {
            break;
        }
        text += &item;
        left_out -= 1;
    }
    writeln!(file, "\n{}", text.trim_end())?;
    if left_out > 0 {
        writeln!(file, "\nAnd {left_out} more.")?;
    }
    Ok(())
}

fn change(change: &Change) -> String {
    format!("- **{}** {}: {}\n", change.kind.label(), name(&change.title), line(&change.text))
}

fn gap(gap: &Gap) -> String {
    format!("- **{} {}:** {}\n", gap.cases.len(), gap.shown_verdict.word(), line(&gap.text))
}

fn finding(overview: &Overview, cases: &[usize]) -> io::Result<String> {
    let first = overview.case(cases[0])?;
    let named = cases.iter().take(MOST_TITLES).map(|&number| overview.case(number));
    let mut titles: Vec<_> = named.map_ok(|case| name(&labels::title(&case))).try_collect()?;
    if cases.len() > MOST_TITLES {
        titles.push(format!("and {} more", cases.len() - MOST_TITLES));
    }
    let (patterns, _) = overview.patterns(&first);
    let patterns = patterns.iter().take(MOST_TITLES).map(|text| format!("Pattern: {}", line(text)));
    let known = first.known.iter().map(|issues| format!("Known issue: {}", line(issues)));
    let cases = format!("{}: {}", counted(cases.len(), "case"), titles.join(", "));
    let facts = known.chain(patterns).chain([cases]).map(|fact| format!("- {fact}\n")).join("");

    let stacks = diagnosis::of_failures(&first.failures) + &diagnosis::of_hung(&first.stacks);
    let rerun = overview.run().header.inputs.rerun_command(&first);
    let details = [(!stacks.trim().is_empty()).then_some(stacks), rerun].into_iter().flatten();
    let details = details.map(|text| block("text", &clipped(&text, LONGEST_DIAGNOSIS))).join("\n");
    Ok(format!(
        "**{}:** {}\n\n{facts}\n<details><summary>Details</summary>\n\n{details}\n</details>\n\n",
        first.verdict,
        line(&first.reason)
    ))
}

fn line(text: &str) -> String {
    inline(&clipped(text, LONGEST_LINE))
}

fn name(text: &str) -> String {
    code(&clipped(text, LONGEST_LINE))
}
