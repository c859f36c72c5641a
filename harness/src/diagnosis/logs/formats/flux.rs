//! Flux: its job shell, `flux job attach` and the event log. The number in `flux-shell[0]` is a node's, not a rank.

use serde_json::Value;

use super::limits::out_of_memory;
use super::timeout::ended_from_outside;
use super::{Format, Hit, Kind, ParseState, Reporter, Role, Uncertainty, rule, tidy};
use crate::diagnosis::signal;
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &[
        "task-exit",
        "flux-shell",
        "flux-job",
        "exception",
        "exit-on-error",
        "exit-timeout",
        "allocation expired",
    ],
    &[
        rule(r#"shell\.task-exit(?:","context":| )(?<context>\{[^{}]{1,400}\})"#, task_exit),
        // The time-out here is the one that the other tasks get after the first has exited.
        rule(
            r"(?:(?<shell>shell) )?rank (?<task>\d+) (?:on host (?<host>[\w.-]+) )?(?:failed and exit-on-error is set|(?<early>exited) and exit-timeout=\S+ has expired)",
            |hit, state| {
                let report = state.launcher_saw(hit);
                report.failure.rank =
                    if hit.get("shell").is_some() { None } else { hit.number("task") };
                if hit.get("early").is_some() {
                    report.saying("the other ranks ran on until Flux's exit-timeout".into());
                }
            },
        ),
        rule(
            r"flux-job: task\(s\) (?:exited with exit code (?<status>\d+)|(?<signal>[A-Z][^\n]{1,40}))",
            |hit, state| {
                let kind = match hit.get("signal") {
                    Some(words) if signal::from_text(words).is_none() => return,
                    Some(_) => FailureKind::Crash,
                    None => FailureKind::Exit,
                };
                state.begin(Reporter::Supervisor, kind, hit).doubt = Some(Uncertainty::Relayed);
            },
        ),
        rule(
            r#"exception:? (?:\S+ )?type="?timeout\b|"type":"timeout","severity":0"#,
            ended_from_outside,
        ),
        rule(
            r"(?:flux-shell\[\d+\]: FATAL:|type=exec severity=0) (?:[\w-]+: )?(?<words>P?MPI_Abort|PMI2?_Abort)",
            |hit, state| {
                // The shell and the event log both say it.
                let report = state.resume_or_begin(Reporter::Shell, FailureKind::Abort, hit);
                // An MPI ends its own fatal errors in this way too.
                report.doubt = Some(Uncertainty::Relayed);
                report.failure.message.get_or_insert_with(|| {
                    tidy(&format!("{}{}", hit.get("words").unwrap_or_default(), hit.rest()))
                });
            },
        ),
        rule(r"oom: Memory cgroup out of memory: killed \d+ task", out_of_memory),
        rule(
            r#"exception:? (?:\S+ )?type="?(?:alloc|prolog)"? severity=0|task \d+(?: \(host \S+\))?: start failed:"#,
            |hit, state| {
                state.fail_job(Kind::LaunchError, Role::Plain, hit, hit.sentence(), None);
            },
        ),
    ],
);

fn task_exit(hit: &Hit, state: &mut ParseState) {
    let context: Value =
        hit.get("context").and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let number = |key: &str| context[key].as_u64().and_then(|value| u32::try_from(value).ok());
    let nonzero =
        |key| number(key).and_then(|value| i32::try_from(value).ok()).filter(|value| *value != 0);
    let (signal, status) = (nonzero("signaled"), nonzero("exitcode"));
    let kind = match (signal, status) {
        (Some(_), _) => FailureKind::Crash,
        (None, Some(_)) => FailureKind::Exit,
        (None, None) => return,
    };
    let report = state.begin(Reporter::Launcher, kind, hit);
    (report.failure.rank, report.failure.pid) = (number("rank"), number("pid"));
    (report.signal_number, report.failure.exit_status) =
        (signal, if signal.is_some() { None } else { status });
}
