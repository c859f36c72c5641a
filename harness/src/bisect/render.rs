//! `harness bisect`: each trial as it ends, then the answer, in words or as `bisect.json`.

use std::io::{self, Write};

use camino::Utf8Path;
use itertools::Itertools;
use serde_json::json;

use super::{Bisection, Bracket, Candidate, Direction, Ending, Tracked, Trial, TrialResult};
use crate::model::{FORMAT, Rate};
use crate::report::diagnosis::labelled;
use crate::report::labels::title;
use crate::store;
use crate::support::text::{counted, one_line, printable};

const MOST_LISTED: usize = 20;

pub fn opening(builds: &[Candidate], folder: &Utf8Path) -> String {
    let shown = match builds {
        [first, .., last] if builds.len() > MOST_LISTED || first.subject.is_some() => {
            format!("{} to {}", short(first), short(last))
        }
        _ => builds.iter().map(short).join(", "),
    };
    format!("Bisecting {} ({shown}) into {folder}", counted(builds.len(), "build"))
}

pub fn trial_line(trial: &Trial) -> String {
    let attempts = counted(trial.attempts as usize, "attempt");
    let (word, detail) = match trial.result {
        TrialResult::Good => ("GOOD", format!("{attempts} passed")),
        TrialResult::Bad => ("BAD", format!("{} of {attempts} failed", trial.failed_attempts)),
        TrialResult::Untestable => ("UNTESTABLE", trial.reason.clone()),
    };
    format!("{}  {word:<10} {}: {detail}", trial.run, long(&trial.build))
}

pub fn swapped_ends(bisection: &Bisection) -> Option<String> {
    let is_a_fix = is_a_fix(bisection.tracked.as_ref()?);
    let (older, newer) = (short(bisection.builds.first()?), short(bisection.builds.last()?));
    let (good, bad, change) = match is_a_fix {
        true => (older, newer, "a fix"),
        false => (newer, older, "a regression"),
    };
    bisection.has_swapped_ends().then(|| {
        format!(
            "--good and --bad are the wrong way round: the good end {good} fails, and the bad end {bad} passes. \
             So the search is for {change}."
        )
    })
}

pub fn write_text(bisection: &Bisection, folder: &Utf8Path, out: &mut dyn Write) -> io::Result<()> {
    let mut facts = Vec::from_iter(swapped_ends(bisection).map(|warning| ("warning", warning)));
    if let Some((tracked, bracket)) = bisection.tracked.as_ref().zip(bisection.bracket()) {
        facts.extend(where_it_lies(bisection, tracked, bracket));
        facts.extend(what_was_followed(tracked, bracket));
        let edge =
            &bisection.builds[if is_a_fix(tracked) { bracket.before } else { bracket.after }];
        let mut trials = bisection.trials.iter();
        let shown = trials.rfind(|trial| trial.build == *edge && trial.result == TrialResult::Bad);
        facts.extend(shown.map(|trial| ("evidence", folder.join(&trial.run).into_string())));
    }
    let untestable =
        bisection.trials.iter().filter(|trial| trial.result == TrialResult::Untestable);
    let untestable = untestable
        .map(|trial| ("untestable", format!("{}: {}", short(&trial.build), trial.reason)));
    facts.extend(untestable.take(MOST_LISTED));
    facts.push(("report", folder.join("bisect.json").into_string()));
    let facts = facts.into_iter().map(|(label, fact)| (label, one_line(&fact))).collect_vec();
    write!(out, "\n{}\n{}", one_line(&headline(bisection)), printable(&labelled(&facts)))
}

pub fn write_json(bisection: &Bisection, folder: &Utf8Path, out: &mut dyn Write) -> io::Result<()> {
    let (tracked, bracket) = (bisection.tracked.as_ref(), bisection.bracket());
    let direction = tracked.map(|tracked| tracked.search.direction);
    let first =
        |wanted| bisection.culprit().filter(|_| direction == Some(wanted)).map(|build| &build.name);
    let outcome = match bisection.ending {
        _ if bisection.culprit().is_some() => "found",
        Some(Ending::Narrowed) => "range",
        Some(Ending::BothPass { .. }) => "both_pass",
        Some(Ending::BothFail { .. }) => "both_fail",
        Some(Ending::Untestable { .. }) => "untestable_end",
        None => "unfinished",
    };
    let case = tracked.map(|Tracked { case, .. }| {
        json!({"scenario": case.scenario, "host": case.host, "params": case.params, "reason": case.reason})
    });
    let document = json!({
        "format": FORMAT,
        "outcome": outcome,
        "text": headline(bisection),
        "direction": direction,
        "swapped_ends": bisection.has_swapped_ends(),
        "first_bad": first(Direction::Regression),
        "first_fixed": first(Direction::Fix),
        "before": bracket.map(|bracket| &bisection.builds[bracket.before]),
        "suspects": bisection.suspects(),
        "merges": tracked.map_or(&[][..], |tracked| &tracked.merges),
        "confidence": bracket.map(|bracket| bracket.confidence),
        "failure_rate": tracked.and_then(|tracked| tracked.search.rate()),
        "signature": tracked.map(|tracked| &tracked.symptom.signature),
        "case": case,
        "other_cases": tracked.map_or(&[][..], |tracked| &tracked.others),
        "folder": folder,
        "trials": bisection.trials,
    });
    writeln!(out, "{document:#}")
}

pub fn store(bisection: &Bisection, folder: &Utf8Path) -> anyhow::Result<()> {
    store::replace(&folder.join("bisect.json"), |file| Ok(write_json(bisection, folder, file)?))
}

fn headline(bisection: &Bisection) -> String {
    let ends = || {
        bisection.builds.first().into_iter().chain(bisection.builds.last()).map(short).join(" and ")
    };
    let first =
        if bisection.tracked.as_ref().is_some_and(is_a_fix) { "first fixed" } else { "first bad" };
    match (&bisection.ending, bisection.suspects()) {
        (Some(Ending::BothPass { attempts }), _) => format!(
            "Both ends pass, {}: at each, {}. A rarer failure needs a larger --repeat.",
            ends(),
            Rate::new(0, *attempts)
        ),
        (Some(Ending::BothFail { reason }), _) => {
            format!("Both ends fail in the same way, {}: {reason}", ends())
        }
        (Some(Ending::Untestable { build, reason }), _) => {
            format!("{} cannot be an end of the search: {reason}", short(build))
        }
        (Some(Ending::Narrowed), [only]) => format!("The {first} build is {}.", long(only)),
        (Some(Ending::Narrowed), several) => format!(
            "The {first} build is one of {}, which untestable builds keep from being told apart.",
            several.len()
        ),
        (None, []) => "Stopped before a good build and a bad one were known.".into(),
        (None, left) => format!(
            "Stopped early, with {} left that may be the {first}.",
            counted(left.len(), "build")
        ),
    }
}

fn where_it_lies(
    bisection: &Bisection,
    tracked: &Tracked,
    bracket: Bracket,
) -> Vec<(&'static str, String)> {
    let label = if is_a_fix(tracked) { "last bad" } else { "last good" };
    let mut facts = vec![(label, long(&bisection.builds[bracket.before]))];
    match bisection.suspects() {
        _ if bisection.culprit().is_some() => {}
        all @ [first, .., last] if all.len() > MOST_LISTED => {
            facts.extend([("from", long(first)), ("to", long(last))]);
        }
        few => facts.extend(few.iter().map(|build| ("suspect", long(build)))),
    }
    facts.extend(tracked.merges.iter().map(|merge| match bisection.culprit() == Some(merge) {
        true => ("note", "neither parent shows the change, so it comes of merging them".into()),
        false => ("merge", long(merge)),
    }));
    facts
}

fn what_was_followed(tracked: &Tracked, bracket: Bracket) -> Vec<(&'static str, String)> {
    let rate = tracked.search.rate().map(|rate| rate.to_string()).unwrap_or_default();
    // Rounded down, so that it never reads as certain.
    let confidence = (bracket.confidence * 1e4).floor().min(9999.0) / 100.0;
    let mut facts = vec![
        ("case", title(&tracked.case)),
        ("failure", tracked.case.reason_without_rate()),
        ("signature", tracked.symptom.signature.clone()),
        ("bad builds", rate),
        ("confidence", format!("{confidence}%")),
    ];
    facts.extend(tracked.others.first().map(|first| {
        let others = counted(tracked.others.len(), "other case");
        ("note", format!("the ends also differ in {others}, such as {first}; choose with --only"))
    }));
    facts
}

fn is_a_fix(tracked: &Tracked) -> bool {
    tracked.search.direction == Direction::Fix
}

fn short(build: &Candidate) -> String {
    if build.subject.is_some() { format!("{:.12}", build.name) } else { build.name.clone() }
}

fn long(build: &Candidate) -> String {
    short(build)
        + &build.subject.as_ref().map(|subject| format!(" ({subject:.100})")).unwrap_or_default()
}
