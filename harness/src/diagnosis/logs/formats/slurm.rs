//! Slurm's `srun` and `slurmstepd`. A step that is `CANCELLED` without a reason is only clean-up.

use super::{Format, Hit, Kind, ParseState, Reporter, Role, rule};
use crate::diagnosis::{hint, signal};
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &["srun:", "oom-kill", "oom_kill", "memory limit"],
    &[
        rule(
            r"srun: error: (?<host>[\w.-]+): tasks? (?<tasks>[\d,-]+): (?:Exited with exit code (?<status>\d+)|(?<oom>Out Of Memory)|(?<signal>Bus error|User defined signal \d|[A-Z][a-z]+(?:\x20[a-z]+)*))(?: \(core dumped\))?",
            tasks_ended,
        ),
        rule(
            r"Detected \d+ oom[-_]kill event|(?:Job|Step) \S+ exceeded memory limit|Exceeded (?:job|step) memory limit\.?$",
            |hit, state| {
                state.fail_job(
                    Kind::Oom,
                    Role::Limit,
                    hit,
                    hit.sentence(),
                    Some(hint::OUT_OF_MEMORY),
                )
            },
        ),
    ],
);

fn tasks_ended(hit: &Hit, state: &mut ParseState) {
    let kind = match hit.get("signal") {
        Some(words) if signal::from_text(words).is_none() => return,
        Some(_) => FailureKind::Crash,
        None if hit.get("oom").is_some() => FailureKind::Oom,
        None => FailureKind::Exit,
    };
    for range in hit.get("tasks").unwrap_or_default().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (Ok(first), Ok(last)) = (first.parse::<u32>(), last.parse::<u32>()) else { continue };
        for rank in first..=last {
            state.begin(Reporter::Launcher, kind, hit).failure.rank = Some(rank);
            if state.count_if_full((last - rank) as usize) {
                break;
            }
        }
    }
}
