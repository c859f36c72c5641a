//! Decides how often an attempt that other work disturbed is made again, and whether a case's timings count in the end.

use std::time::Duration;

use crate::model::CaseResult;

/// The tests set this variable to a file that the hosts read in place of `/proc/stat`. The run then has a note.
const STAND_IN: &str = "HARNESS_TEST_PROC_STAT";
/// The repeats in a row on a host that has not been quiet yet, and on one that has.
const MOST_REPEATS: (u32, u32) = (3, 5);
/// The wait before the first repeat. Each further one is twice as long.
const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// The count of a case's quiet and disturbed attempts, or pairs of attempts.
#[derive(Default)]
pub struct Disturbances {
    pub quiet: u32,
    pub disturbed: u32,
    in_a_row: u32,
    /// What happened during the last one that was disturbed.
    latest: Option<String>,
}

/// The file from which the hosts read their processors' times.
pub fn proc_stat() -> String {
    std::env::var(STAND_IN).unwrap_or("/proc/stat".into())
}

pub fn note_on_a_stand_in() -> Option<String> {
    let why = "so other work on the hosts was not measured, and may have disturbed the timings";
    std::env::var(STAND_IN).is_ok().then(|| format!("{STAND_IN} is set, {why}"))
}

impl Disturbances {
    pub fn add(&mut self, disturbance: Option<&String>) {
        match disturbance {
            None => (self.quiet, self.in_a_row) = (self.quiet + 1, 0),
            Some(what) => {
                (self.disturbed, self.in_a_row) = (self.disturbed + 1, self.in_a_row + 1);
                self.latest = Some(what.clone());
            }
        }
    }

    /// Whether the repeats are used up.
    pub fn stays_busy(&self) -> bool {
        self.in_a_row > if self.quiet == 0 { MOST_REPEATS.0 } else { MOST_REPEATS.1 }
    }

    /// Gives the other work time to end, if the next attempt is a repeat.
    pub async fn pause(&self) {
        if self.in_a_row > 0 && !self.stays_busy() {
            tokio::time::sleep(FIRST_PAUSE * 2_u32.pow(self.in_a_row - 1)).await;
        }
    }

    /// Marks a passed case as one whose timings do not count.
    pub fn discount(&self, result: &mut CaseResult) {
        (result.timed, result.disturbance) = (false, self.latest.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_has_been_quiet_gets_more_repeats() {
        let tries_after = |history: &str| {
            let (mut all, busy) = (Disturbances::default(), "busy".to_owned());
            history.chars().for_each(|it| all.add((it == 'x').then_some(&busy)));
            (1..).find(|_| {
                all.add(Some(&busy));
                all.stays_busy()
            })
        };
        assert_eq!(["", ".", "xxx.xxxxx."].map(tries_after), [4, 6, 6].map(Some));
    }
}
