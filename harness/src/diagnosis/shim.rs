//! Reads what the PMPI shim, `agent/shim.c`, recorded inside one rank.

use itertools::Itertools;

use crate::model::Phase;
use crate::mpi::Traffic;

const MOST_FRAMES: usize = 64;

/// The shim's record of one MPI process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShimRecord {
    /// The process that was linked with MPI. It is not the rank's first if that is a script.
    pub pid: Option<u32>,
    pub executable: Option<String>,
    pub entered_init: bool,
    /// `None` if the shim saw no MPI in this rank.
    pub phase: Option<Phase>,
    /// The rank and the size of `MPI_COMM_WORLD`, as MPI gave them.
    pub world: Option<(u32, u32)>,
    pub traffic: Option<Traffic>,
    /// The code given to `MPI_Abort`.
    pub abort: Option<i32>,
    /// The call of `MPI_Abort`.
    pub abort_caller: Option<CodeAddress>,
    /// Its stack at a fatal signal, innermost first, where it may leave no core that can be unwound.
    pub stack: Vec<CodeAddress>,
    /// It called `exit`, `exec` or a variant of those, so no signal ended it.
    pub exited: bool,
    /// What it exited with, or else 0.
    pub status: i32,
    /// The fatal signal in whose handler it exited.
    pub caught: Option<String>,
    /// The last fatal signal that reached a handler, which may well have recovered.
    pub handled: Option<String>,
    /// It spawned a child that did not start through the ranks' wrapper.
    pub spawned_unrecorded: bool,
    /// A relative name that it gave to `MPI_File_open` together with other ranks.
    pub shared_file: Option<String>,
    /// A file that `MPI_File_open` was to create, and could not.
    pub file_not_created: Option<String>,
}

/// A place in a program or a library.
#[derive(Clone, Debug, PartialEq)]
pub struct CodeAddress {
    pub path: String,
    pub in_file: u64,
    pub load_address: u64,
}

impl CodeAddress {
    fn parse(details: &str) -> Option<Self> {
        let (in_file, load_address, path) = details.splitn(3, ' ').collect_tuple()?;
        let number = |text| u64::from_str_radix(text, 16).ok();
        Some(Self {
            path: path.into(),
            in_file: number(in_file)?,
            load_address: number(load_address)?,
        })
    }

    pub fn in_memory(&self) -> u64 {
        self.load_address.saturating_add(self.in_file)
    }
}

impl ShimRecord {
    /// A script may run several MPI programs in turn. The first that did not finish well is the one of
    /// interest, and failing that the last.
    pub fn read(record: &str) -> Self {
        let mut processes: Vec<Self> = Vec::new();
        for line in record.lines() {
            let mut words = line.splitn(3, ' ');
            let (Some(Ok(pid)), Some(event)) = (words.next().map(str::parse), words.next()) else {
                continue;
            };
            if processes.iter().all(|process| process.pid != Some(pid)) {
                let phase = Some(Phase::Startup);
                processes.push(Self { pid: Some(pid), phase, ..Self::default() });
            }
            if let Some(process) = processes.iter_mut().find(|process| process.pid == Some(pid)) {
                process.note(event, words.next().unwrap_or_default());
            }
        }
        let unfinished = processes.iter().find(|process| {
            let has_failed =
                process.caught.is_some() || (process.entered_init && process.status != 0);
            process.is_inside_mpi() || !process.exited || has_failed
        });
        let last_in_mpi = || processes.iter().rfind(|process| process.entered_init);
        unfinished.or_else(last_in_mpi).or(processes.last()).cloned().unwrap_or_default()
    }

    pub fn is_inside_mpi(&self) -> bool {
        self.entered_init && self.phase != Some(Phase::Exit)
    }

    fn note(&mut self, event: &str, details: &str) {
        let numbers: Vec<Option<u64>> = details.split(' ').map(|word| word.parse().ok()).collect();
        match (event, numbers.as_slice()) {
            // MVAPICH goes on to finalise itself, which says nothing about the program.
            ("finalize" | "finalized", _) if self.abort.is_some() => {}
            ("loaded", _) => self.executable = Some(details.to_owned()),
            ("init", _) => self.entered_init = true,
            ("running", &[rank, size]) => {
                let narrow = |number: Option<u64>| u32::try_from(number?).ok();
                (self.phase, self.world) = (Some(Phase::Running), narrow(rank).zip(narrow(size)));
            }
            ("finalize", _) => {
                (self.phase, self.traffic) = (Some(Phase::Finalize), Traffic::parse(details));
            }
            ("finalized", _) => self.phase = Some(Phase::Exit),
            ("abort", _) => self.abort = self.abort.or(details.parse().ok()),
            ("caller", _) if self.abort_caller.is_none() => {
                self.abort_caller = CodeAddress::parse(details);
            }
            ("stack", _) => self.stack.clear(),
            ("frame", _) if self.stack.len() < MOST_FRAMES => {
                self.stack.extend(CodeAddress::parse(details))
            }
            ("shared-file", _) => self.shared_file = Some(details.to_owned()),
            ("not-created", _) => self.file_not_created = Some(details.to_owned()),
            ("handling", _) => self.handled = Some(details.to_owned()),
            ("spawned-unrecorded", _) => self.spawned_unrecorded = true,
            ("caught", _) => self.caught = Some(details.to_owned()),
            ("exit", _) => (self.exited, self.status) = (true, details.parse().unwrap_or_default()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_life() {
        let shim = ShimRecord::read(
            "7 loaded /a b\n7 init\n7 running 1 4\n7 finalize sent=8 cma=4096\n7 finalized\n7 exit\n",
        );
        assert_eq!((shim.executable.as_deref(), shim.world), (Some("/a b"), Some((1, 4))));
        assert_eq!(shim.traffic.map(|it| (it.sent, it.cma.bytes)), Some((8, 4096)));
        assert!(shim.exited && !shim.is_inside_mpi());
    }

    #[test]
    fn a_later_program_of_a_script_does_not_hide_one_that_died() {
        let shim = ShimRecord::read(
            "5 loaded /tool\n5 exit\n7 init\n7 running 0 2\n9 init\n9 running 0 2\n9 finalized\n",
        );
        assert_eq!((shim.pid, shim.phase), (Some(7), Some(Phase::Running)));
    }
}
