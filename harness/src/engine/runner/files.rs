//! `cases/ID/`: a case's command, output, stacks and cores.

use std::sync::Arc;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use crate::diagnosis::job::{JobRecord, RankRecord, titled};
use crate::diagnosis::kernel_log;
use crate::model::CaseResult;
use crate::mpi::{self, Counters, Readings};
use crate::scrub::Mask;
use crate::support::text::printable;

const EXCERPT_LINES: usize = 12;
const EXCERPT_STREAMS: usize = 6;

/// The folder in which an attempt's evidence is stored.
#[derive(Clone)]
pub struct CaseFiles {
    run: Utf8PathBuf,
    /// Relative to `run`.
    folder: Utf8PathBuf,
    mask: Arc<Mask>,
}

impl CaseFiles {
    pub fn new(run: &Utf8Path, id: &str, mask: &Arc<Mask>) -> Self {
        let folder = Utf8Path::new("cases").join(id);
        Self { run: run.to_owned(), folder, mask: Arc::clone(mask) }
    }

    pub fn of_attempt(&self, number: u32) -> Self {
        Self { folder: self.relative(&format!("attempt-{number}")), ..self.clone() }
    }

    pub fn size(&self, relative: &Utf8Path) -> u64 {
        fs::metadata(self.run.join(relative)).map_or(0, |file| file.len())
    }

    pub fn remove_all(&self) {
        drop(fs::remove_dir_all(self.run.join(&self.folder)));
    }

    pub fn relative(&self, name: &str) -> Utf8PathBuf {
        self.folder.join(name)
    }

    /// Makes the folder, and gives the path at which to write `name`.
    pub fn create(&self, name: &str) -> io::Result<Utf8PathBuf> {
        fs::create_dir_all(self.run.join(&self.folder))?;
        Ok(self.run.join(self.relative(name)))
    }

    /// For what a host printed, which people will show in a terminal. Gives the file's path relative
    /// to the run.
    pub fn write_log(&self, name: &str, text: &str) -> io::Result<Utf8PathBuf> {
        self.write(name, &printable(&self.mask.text(text)))
    }

    fn write(&self, name: &str, text: &str) -> io::Result<Utf8PathBuf> {
        fs::write(self.create(name)?, text)?;
        Ok(self.relative(name))
    }

    pub fn remove(&self, relative: &Utf8Path) -> bool {
        fs::remove_file(self.run.join(relative)).is_ok()
    }

    pub fn core_name(&self, record: &RankRecord) -> String {
        match record.rank {
            Some(rank) => format!("rank-{rank}.core.gz"),
            None => format!("pid-{}.core.gz", record.pid().unwrap_or_default()),
        }
    }

    pub fn store(
        &self,
        result: &mut CaseResult,
        job: &JobRecord,
        mpi: Option<String>,
    ) -> io::Result<()> {
        let stacks = job
            .processes()
            .filter_map(|record| Some((record.title(), record.artifacts.stack.as_deref()?)));
        let is_quoted = result.failures.iter().any(|failure| failure.kernel_line.is_some());
        let kernels = job.ranks.iter().filter(|_| is_quoted);
        let kernels = kernels.unique_by(|record| record.node).map(|first| {
            let on_node = job.processes().filter(|record| record.node == first.node);
            let pids = on_node.flat_map(|record| [record.first_pid, record.shim.pid]).flatten();
            let log = &first.artifacts.kernel_log;
            (first.host.clone(), kernel_log::of_job(log, &pids.collect_vec(), &result.failures))
        });
        let kernels = kernels.filter(|(_, log)| !log.is_empty()).collect_vec();
        let kernels = kernels.iter().map(|(host, log)| (host.clone(), log.as_str()));
        let mut evidence = vec![self.write_log("output.txt", &titled(job.streams()))?];
        for (name, text) in [
            ("stacks.txt", titled(stacks)),
            ("knem.txt", readings(job, |counters| &counters.knem)),
            ("rdma.txt", readings(job, |counters| &counters.rdma)),
            ("kernel.txt", titled(kernels)),
            ("mpi.txt", mpi.unwrap_or_default()),
        ] {
            if !text.is_empty() {
                evidence.push(self.write_log(name, &text)?);
            }
        }
        let command = self.mask.text(result.command.as_deref().unwrap_or_default());
        evidence.push(self.write("command.txt", &format!("{command}\n"))?);
        evidence.extend(result.executables.keys().cloned());
        result.evidence = evidence;
        Ok(())
    }
}

/// What one kind of device on each node had counted before the job, and after it.
fn readings(job: &JobRecord, device: fn(&Counters) -> &Option<Readings>) -> String {
    let nodes = job.counters.iter().filter_map(|node| Some((&node.host, device(node).as_ref()?)));
    titled(nodes.flat_map(|(host, Readings { before, after })| {
        [("before", before), ("after", after)]
            .map(|(when, text)| (format!("{when}, on {host}"), text.as_str()))
    }))
}

/// The last lines of each stream, without the MPI's verbose output that proves the transport.
pub fn excerpt(job: &JobRecord) -> String {
    let streams = job.streams().map(|(title, text)| (title, last_lines(text)));
    let streams = streams.filter(|(_, text)| !text.is_empty()).collect_vec();
    titled(streams.iter().take(EXCERPT_STREAMS).map(|(title, text)| (title.clone(), text.as_str())))
}

pub fn last_lines(text: &str) -> String {
    let is_telling = |line: &&str| !line.trim().is_empty() && !mpi::is_diagnostic(line);
    let last = text.lines().rev().take(1000).filter(is_telling).take(EXCERPT_LINES).collect_vec();
    last.iter().rev().map(|line| format!("{line:.300}")).join("\n")
}
