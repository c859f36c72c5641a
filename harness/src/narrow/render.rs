//! What `harness narrow` found: as JSON, which a bug report reads again, and in words.

use camino::Utf8PathBuf;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::search::{
    Conclusion, OtherFailure, Setting, Size, SizeFinding, Smallest, Step, TrialJob, Without,
};
use crate::model::{CaseResult, Rate, Verdict};
use crate::report::diagnosis::labelled;
use crate::report::labels::label;
use crate::support::script;
use crate::support::text::{counted, one_line, printable};

/// The subfolder of a run that holds one folder for each narrowed case.
pub const FOLDER: &str = "narrow";
pub const FILE: &str = "narrow.json";

/// The result of `harness narrow`, as `narrow.json` stores it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Narrowing {
    pub case: String,
    pub signature: Option<String>,
    pub reproduced: bool,
    /// Why the search did not come to its end.
    pub stopped: Option<String>,
    pub unfinished: Vec<Step>,
    pub attempts: u32,
    /// The failure rate of the original case.
    pub failure_rate: Option<Rate>,
    pub narrowed_failure_rate: Option<Rate>,
    pub reason: Option<String>,
    pub ranks: Option<u32>,
    pub nodes: Option<u32>,
    pub last_good_size: Option<u64>,
    pub first_bad_size: Option<u64>,
    pub size_finding: Option<SizeFinding>,
    pub size_variable: Option<String>,
    pub settings: Vec<SettingFinding>,
    pub confidence: Option<f64>,
    pub passes: Option<u32>,
    pub other_signatures: IndexMap<String, OtherFailure>,
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scenario: Option<Utf8PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<Utf8PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
}

/// Whether the failure needs one of the case's settings.
#[derive(Serialize, Deserialize)]
pub struct SettingFinding {
    /// `env NAME`, `mca NAME`, `launcher_args WORDS` or `transport`.
    pub name: String,
    /// `None` if that could not be found out.
    pub matters: Option<bool>,
    pub without: Option<Without>,
}

impl Narrowing {
    pub fn new(case: &CaseResult, given: &TrialJob, conclusion: &Conclusion) -> Self {
        let nothing = Self {
            case: case.id.clone(),
            signature: case.signature.clone(),
            unfinished: conclusion.unfinished.clone(),
            attempts: conclusion.attempts,
            failure_rate: conclusion.rate,
            other_signatures: conclusion.other_failures.clone(),
            ..Self::default()
        };
        let Some(smallest) = &conclusion.smallest else { return nothing };
        let is_verified = !conclusion.unfinished.contains(&Step::Repetition);
        Self {
            reproduced: true,
            narrowed_failure_rate: smallest.rate,
            reason: Some(smallest.failure.reason.clone()),
            ranks: Some(smallest.job.ranks),
            nodes: Some(smallest.job.nodes),
            last_good_size: smallest.last_good_size,
            first_bad_size: smallest.first_bad_size,
            size_finding: Some(smallest.size),
            size_variable: match &smallest.job.size {
                Size::Variable(name, _) if smallest.first_bad_size.is_some() => Some(name.clone()),
                _ => None,
            },
            settings: given.settings.iter().map(|setting| finding(setting, smallest)).collect(),
            confidence: if is_verified { smallest.confidence } else { None },
            passes: is_verified.then_some(smallest.passes),
            ..nothing
        }
    }

    pub fn for_the_terminal(&self) -> String {
        let heading = match (self.reproduced, &self.stopped) {
            (true, None) => "Narrowed",
            (true, Some(_)) => "Partly narrowed",
            (false, _) => "Could not reproduce",
        };
        let mut facts = self.facts();
        facts.extend(self.rerun.clone().map(|command| ("rerun", command)));
        facts.extend(self.script.as_ref().map(|path| ("by hand", script::quote(path.as_str()))));
        facts.extend(self.command.clone().map(|command| ("which runs", command)));
        printable(&format!("{heading} {}\n{}", self.case, labelled(&facts)))
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let shape = self.ranks.zip(self.nodes).map(|(ranks, nodes)| shape(ranks, nodes));
        let mut facts = vec![
            ("failure", self.reason.clone()),
            ("signature", self.signature.clone()),
            ("as given", Some(self.rate_as_given())),
            ("narrowed", self.narrowed_failure_rate.map(|rate| rate.to_string())),
            ("job", shape),
            ("size", self.size_finding.map(|finding| self.size_in_words(finding))),
        ];
        let settings = |matters| self.settings.iter().filter(move |it| it.matters == matters);
        facts.extend(settings(Some(true)).map(|setting| ("needs", Some(setting.in_words()))));
        facts.extend(settings(None).map(|setting| ("may need", Some(setting.in_words()))));
        let spare = |setting: &SettingFinding| match setting.name.as_str() {
            "transport" => {
                "transport (it fails over the MPI's own choice, which may be the same)".into()
            }
            name => name.to_owned(),
        };
        let spare = settings(Some(false)).map(spare).join(", ");
        facts.push(("not needed", Some(spare).filter(|spare| !spare.is_empty())));
        facts.push(("confidence", self.confidence_in_words()));
        facts.extend(self.other_signatures.iter().map(|(signature, other)| {
            let attempts = counted(other.attempts as usize, "attempt");
            ("also met", Some(format!("{signature} in {attempts}: {}", one_line(&other.reason))))
        }));
        let left = self.unfinished.iter().map(|step| step_in_words(*step)).join("; ");
        facts.push(("stopped", self.stopped.clone()));
        facts.push(("unfinished", Some(left).filter(|left| !left.is_empty())));
        facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))).collect()
    }

    fn rate_as_given(&self) -> String {
        match self.failure_rate {
            Some(rate) if rate.failed > 0 => rate.to_string(),
            Some(rate) => {
                format!("it did not fail in this way in {}", counted(rate.of as usize, "attempt"))
            }
            None => "no attempt ran to its end".into(),
        }
    }

    fn size_in_words(&self, finding: SizeFinding) -> String {
        let size = |size: Option<u64>| match (size, &self.size_variable) {
            (Some(value), Some(name)) => format!("{name}={value}"),
            (Some(bytes), None) => counted(bytes as usize, "byte"),
            (None, _) => "its next size".into(),
        };
        let (good, bad) = (size(self.last_good_size), size(self.first_bad_size));
        let both = format!("passes at {good}, fails at {bad}");
        match finding {
            SizeFinding::Exact => both,
            SizeFinding::Rounded => format!("{both}; the program sends nothing in between"),
            SizeFinding::Between => format!("{both}; no size in between was seen to pass"),
            SizeFinding::NeedsEarlierSizes => format!("{both}, but only after the smaller sizes"),
            SizeFinding::SweepOnly => format!("{both}; it could not be made to fail on one size"),
            SizeFinding::Any => "none: no smaller size passed, down to the smallest".into(),
            SizeFinding::Startup => "none: it fails during start-up".into(),
            SizeFinding::Finalize => "none: it fails in MPI_Finalize or after it".into(),
            SizeFinding::Unknown => "unknown: no rerun showed that the message size matters".into(),
        }
    }

    fn confidence_in_words(&self) -> Option<String> {
        let (percent, passes) = (100.0 * self.confidence?, self.passes?);
        let rule =
            format!("a job counts as good once it has run {passes} times without this failure");
        Some(format!("{percent:.0}%: {rule}"))
    }
}

impl SettingFinding {
    fn in_words(&self) -> String {
        let without = match self.without {
            Some(Without::Passes) => "the job passes without it",
            Some(Without::FailsOtherwise) => "the job fails in another way without it",
            Some(Without::Untestable) => "the job cannot be run without it",
            Some(Without::MovesTheSize) => "the last good size no longer passes without it",
            Some(Without::MovesTheRanks) => "fewer ranks no longer pass without it",
            None => "not tried",
        };
        format!("{}: {without}", self.name)
    }
}

fn finding(setting: &Setting, smallest: &Smallest) -> SettingFinding {
    let without = smallest.needed.get(setting).copied();
    let matters = match without {
        _ if !smallest.job.settings.contains(setting) => Some(false),
        None | Some(Without::Untestable) => None,
        Some(_) => Some(true),
    };
    SettingFinding { name: name(setting), matters, without }
}

pub fn progress(given: &TrialJob, job: &TrialJob, result: &CaseResult) -> String {
    let size = match &job.size {
        Size::AsGiven => None,
        Size::Only(bytes) => Some(counted(*bytes as usize, "byte")),
        Size::Sweep { max, .. } => Some(format!("up to {}", counted(*max as usize, "byte"))),
        Size::Variable(name, value) => Some(format!("{name}={value}")),
    };
    let dropped = given.settings.iter().filter(|setting| !job.settings.contains(setting));
    let dropped = Some(dropped.map(name).join(", ")).filter(|names| !names.is_empty());
    let parts = [
        Some(shape(job.ranks, job.nodes)),
        size,
        dropped.map(|names| format!("leaving {names} unset")),
    ];
    let skipped = (result.verdict == Verdict::Skipped).then_some(&result.reason);
    let why =
        skipped.or(result.signature.as_ref()).map(|why| format!(": {why}")).unwrap_or_default();
    format!("{} {}", label(result.verdict), one_line(&(parts.iter().flatten().join(", ") + &why)))
}

fn shape(ranks: u32, nodes: u32) -> String {
    format!("{} on {}", counted(ranks as usize, "rank"), counted(nodes as usize, "node"))
}

fn name(setting: &Setting) -> String {
    match setting {
        Setting::Env(name) => format!("env {name}"),
        Setting::Mca(name) => format!("mca {name}"),
        Setting::LauncherArgs(words) => format!("launcher_args {}", script::words(words)),
        Setting::Transport => "transport".into(),
    }
}

fn step_in_words(step: Step) -> &'static str {
    match step {
        Step::Confirmation => "confirming the failure",
        Step::Ranks => "the fewest ranks and nodes",
        Step::Size => "the first bad size",
        Step::Settings => "the settings that matter",
        Step::Repetition => "repeating the jobs that passed, so no confidence is stated",
        Step::WholeWait => "seeing the hang last for the scenario's whole limit",
    }
}
