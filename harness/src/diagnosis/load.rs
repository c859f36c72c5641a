//! Works out what else a machine did while a timed job's ranks ran, and whether that disturbed them.
//!
//! The ranks' wrappers record `/proc/stat` before the first rank starts and after the last one ends, and the processor
//! time that the job itself used (see `agent/rank.sh`). The rest of the busy time is other work. Interrupts are left
//! out, since the job's own traffic causes them.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::support::text::counted;

/// The other work that a job bears, in processors, beside half of those that it leaves idle.
const BEARABLE_WORK: f64 = 0.2;
/// The share of its processors' time that a job bears to have stolen.
const BEARABLE_THEFT: f64 = 0.1;
/// The kernel counts in ticks of 10 ms, and rounds a process's user time and system time down.
const ROUNDING_PER_RANK: f64 = 2.0;
/// The ticks within which a job's ranks end on all nodes, since `MPI_Finalize` is collective.
const ENDING: f64 = 100.0;

/// What the wrappers on one node recorded, as text.
#[derive(Clone, Debug, Default)]
pub struct NodeLoad {
    pub host: String,
    pub before: String,
    pub after: String,
    /// A line for each process that the launcher started. It is empty if the wrapper was killed.
    pub ranks: Vec<String>,
}

/// What the records show of a job's machines.
#[derive(Debug, PartialEq)]
pub enum Load {
    Quiet,
    /// What else happened, for a person.
    Disturbed(String),
    /// This host's records are missing, or its kernel does not count.
    Unknown(String),
}

/// One processor's counts, or the sum of several.
#[derive(Clone, Copy, Default)]
struct Ticks {
    busy: f64,
    stolen: f64,
    all: f64,
}

/// Each processor's counts at one moment, by its number.
type Reading = BTreeMap<u32, Ticks>;

/// One line of [`NodeLoad::ranks`].
struct Rank<'a> {
    /// The pid of the wrapper's parent, which is the launcher's process on that node.
    launcher: &'a str,
    /// The ticks that the launcher had used when the rank started, and when it ended.
    launcher_ticks: (f64, f64),
    ticks: f64,
    /// The processors that the launcher allowed it.
    processors: Vec<RangeInclusive<u32>>,
}

pub fn of(nodes: &[NodeLoad]) -> Load {
    let mut machines: Vec<(_, Vec<&NodeLoad>)> = Vec::new();
    for node in nodes.iter().filter(|node| !node.ranks.is_empty()) {
        let readings = [reading(&node.before), reading(&node.after)];
        match machines.iter_mut().find(|(first, _)| are_of_one_machine(first, &readings)) {
            Some((_, nodes)) => nodes.push(node),
            None => machines.push((readings, vec![node])),
        }
    }
    let mut load = Load::Quiet;
    for (_, nodes) in machines {
        match of_machine(&nodes) {
            Some(Load::Quiet) => {}
            Some(disturbed) => return disturbed,
            None => load = Load::Unknown(nodes[0].host.clone()),
        }
    }
    load
}

/// Nodes that are containers on one machine see each other's ranks. Only their counts show that, since a container may
/// have a boot id of its own.
fn are_of_one_machine(one: &[Reading; 2], other: &[Reading; 2]) -> bool {
    one.iter().zip(other).zip([f64::INFINITY, ENDING]).all(|((one, other), limit)| {
        let mut processors = one.values().zip(other.values());
        one.keys().eq(other.keys()) && processors.all(|(a, b)| a.is_in_step_with(*b, limit))
    })
}

fn of_machine(nodes: &[&NodeLoad]) -> Option<Load> {
    let (mut own, mut allowed, mut count) = (0.0, Vec::new(), 0.0);
    for node in nodes {
        let ranks: Vec<_> = node.ranks.iter().map(|it| Rank::read(it)).collect::<Option<_>>()?;
        own += ticks_of(&ranks);
        count += ranks.len() as f64;
        allowed.extend(ranks.into_iter().flat_map(|rank| rank.processors));
    }
    let time = |reading: &Reading| sum(reading.values()).all as u64;
    let before = nodes.iter().map(|node| reading(&node.before)).min_by_key(time)?;
    let after = nodes.iter().map(|node| reading(&node.after)).max_by_key(time)?;
    let spent = after.iter().filter_map(|(cpu, now)| Some((*cpu, now.since(before.get(cpu)?))));
    let spent = spent.collect_vec();
    if spent.is_empty() || time(&after) == 0 {
        return None;
    }
    let whole = spent.iter().map(|(_, ticks)| *ticks).collect_vec();
    let bound = spent.iter().filter(|(cpu, _)| allowed.iter().any(|range| range.contains(cpu)));
    let bound = bound.map(|(_, ticks)| *ticks).collect_vec();
    // A neighbour on a rank's own processor disturbs it, however idle the rest of the machine is.
    let host = &nodes[0].host;
    let places = [(whole, format!("of {host}")), (bound, format!("that the ranks had on {host}"))];
    let mut found = places.iter().filter_map(|(it, whose)| disturbance(it, own, count, whose));
    Some(found.next().map_or(Load::Quiet, Load::Disturbed))
}

/// `own` is the ticks that the job used, and `ranks` the number of its processes.
fn disturbance(processors: &[Ticks], own: f64, ranks: f64, whose: &str) -> Option<String> {
    let (Ticks { busy, stolen, all }, count) = (sum(processors), processors.len());
    if all <= 0.0 {
        return None;
    }
    let (elapsed, rounding) = (all / count as f64, ROUNDING_PER_RANK * ranks);
    // A rank with threads uses more than one processor.
    let idle = (count as f64 - ranks.max(own / elapsed)).max(0.0);
    let others = busy - own;
    if others > elapsed * (BEARABLE_WORK + idle / 2.0) + rounding {
        let all = counted(count, "processor");
        return Some(format!("other work used {:.1} of the {all} {whose}", others / elapsed));
    }
    let wanted = busy + stolen;
    (stolen > BEARABLE_THEFT * wanted + ROUNDING_PER_RANK).then(|| {
        let percent = 100.0 * stolen / wanted;
        format!("the hypervisor stole {percent:.0}% of the time of the processors {whose}")
    })
}

/// What the ranks used, and their launchers meanwhile.
fn ticks_of(ranks: &[Rank]) -> f64 {
    let mut launchers = HashMap::new();
    for Rank { launcher, launcher_ticks: (start, end), .. } in ranks {
        let (first, last) = launchers.entry(launcher).or_insert((*start, *end));
        (*first, *last) = (first.min(*start), last.max(*end));
    }
    let launchers = launchers.into_values().map(|(first, last)| (last - first).max(0.0));
    ranks.iter().map(|rank| rank.ticks).chain(launchers).sum()
}

/// From lines such as `cpu0 18716 2079 4576 8653 82 0 13 448 0 0`. A later line replaces an earlier one.
fn reading(text: &str) -> Reading {
    let processor = |line: &str| {
        let (name, counts) = line.strip_prefix("cpu")?.split_once(' ')?;
        // A guest's time comes after these, and is in the user's time too.
        let (user, nice, system, idle, waiting, hard, soft, stolen) =
            counts.split_whitespace().map_while(number).next_tuple()?;
        let busy = user + nice + system;
        let all = busy + idle + waiting + hard + soft + stolen;
        Some((name.parse().ok()?, Ticks { busy, stolen, all }))
    };
    text.lines().filter_map(processor).collect()
}

fn number(word: &str) -> Option<f64> {
    word.parse::<u64>().ok().map(|count| count as f64)
}

fn sum<'a>(all: impl IntoIterator<Item = &'a Ticks>) -> Ticks {
    all.into_iter().fold(Ticks::default(), |sum, it| Ticks {
        busy: sum.busy + it.busy,
        stolen: sum.stolen + it.stolen,
        all: sum.all + it.all,
    })
}

impl Ticks {
    /// Whether one processor could have had both, at most `limit` ticks apart. No count ever falls, but by rounding.
    fn is_in_step_with(self, other: Self, limit: f64) -> bool {
        let Self { busy, stolen, all } =
            if self.all < other.all { other.since(&self) } else { self.since(&other) };
        all <= limit && [busy, stolen, all - busy - stolen].iter().all(|ticks| *ticks >= -1.0)
    }

    fn since(self, earlier: &Self) -> Self {
        let Self { busy, stolen, all } = self;
        Self { busy: busy - earlier.busy, stolen: stolen - earlier.stolen, all: all - earlier.all }
    }
}

impl<'a> Rank<'a> {
    /// From a line such as `4711 3 5 120 0-3,8`.
    fn read(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let (launcher, start, end, ticks) = words.next_tuple()?;
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        Some(Self {
            launcher,
            launcher_ticks: (number(start)?, number(end)?),
            ticks: number(ticks)?,
            processors: words.flat_map(|list| list.split(',')).filter_map(range).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A job of one second. Each processor has its busy ticks and its stolen ones.
    fn node(processors: &[(u32, u32)], ranks: &[&str]) -> NodeLoad {
        let lines = |line: fn(u32, u32) -> String| {
            let each = processors.iter().enumerate();
            each.map(|(cpu, it)| format!("cpu{cpu} {}\n", line(it.0, it.1))).collect()
        };
        NodeLoad {
            host: "box".into(),
            before: lines(|_, _| "500 7 0 900 0 0 0 40 0 0".into()),
            after: lines(|busy, stolen| {
                format!("{} 7 0 {} 0 0 0 {} 0 0", 500 + busy, 1000 - busy - stolen, 40 + stolen)
            }),
            ranks: ranks.iter().map(|line| line.to_string()).collect(),
        }
    }

    fn said(nodes: &[NodeLoad]) -> String {
        match of(nodes) {
            Load::Quiet => "quiet".into(),
            Load::Disturbed(why) => why,
            Load::Unknown(host) => format!("{host} is unknown"),
        }
    }

    #[test]
    fn the_jobs_own_work_is_no_disturbance_and_a_neighbours_is() {
        let full = [(100, 0); 2];
        for (ranks, expected) in [
            (["9 0 0 98 0-1", "9 0 0 97 0-1"], "quiet"),
            // The launcher's time counts once, however many ranks saw it.
            (["9 10 50 80 0-1", "9 11 50 80 0-1"], "quiet"),
            (
                ["9 10 50 60 0-1", "9 11 50 60 0-1"],
                "other work used 0.4 of the 2 processors of box",
            ),
            (["9 0 0 98 0-1", ""], "box is unknown"),
        ] {
            assert_eq!(said(&[node(&full, &ranks)]), expected);
        }
    }

    #[test]
    fn a_large_machine_bears_a_neighbour_unless_it_is_on_a_ranks_processor() {
        let busy = |count: usize| [vec![(100, 0); count], vec![(0, 0); 16 - count]].concat();
        let free = ["9 0 0 100 0-15"; 2];
        assert_eq!(said(&[node(&busy(5), &free)]), "quiet");
        assert_eq!(
            said(&[node(&busy(12), &free)]),
            "other work used 10.0 of the 16 processors of box"
        );
        assert_eq!(
            said(&[node(&busy(2), &["9 0 0 50 0", "9 0 0 100 1"])]),
            "other work used 0.5 of the 2 processors that the ranks had on box"
        );
    }

    #[test]
    fn stolen_time_disturbs() {
        assert_eq!(said(&[node(&[(97, 3); 2], &["9 0 0 97 0-1"; 2])]), "quiet");
        assert_eq!(
            said(&[node(&[(70, 30); 2], &["9 0 0 70 0-1"; 2])]),
            "the hypervisor stole 30% of the time of the processors of box"
        );
    }

    #[test]
    fn the_ranks_in_another_container_of_the_machine_are_the_jobs_own() {
        let one = node(&[(100, 0); 2], &["9 0 0 100 0-1"]);
        assert_eq!(said(&[one.clone(), one.clone()]), "quiet");
        // One machine was busier before the job, and another has been up for longer.
        for (before, after) in [("520 7 0 880", "620 7 0 880"), ("500 7 0 1900", "600 7 0 1900")] {
            let before = one.before.replace("500 7 0 900", before);
            let after = one.after.replace("600 7 0 900", after);
            let elsewhere = NodeLoad { before, after, ..one.clone() };
            assert!(said(&[one.clone(), elsewhere]).starts_with("other work used 1.0"));
        }
    }

    #[test]
    fn a_kernel_that_does_not_count_proves_nothing() {
        for text in ["", "cpu0 0 0 0 0 0 0 0 0 0 0", "cpu0 1 2", "cpu0 NaN -1 x"] {
            let (before, after) = (text.into(), text.into());
            let node = NodeLoad { before, after, ..node(&[], &["9 0 0 1 0"]) };
            assert_eq!(said(&[node]), "box is unknown");
        }
    }
}
