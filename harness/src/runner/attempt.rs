//! One attempt at a case: launch it, collect its records, examine its dead, and have it judged.

use std::cell::Cell;

use itertools::Itertools;

use super::files::{self, CaseFiles};
use super::slots::Turn;
use super::{Runner, Trouble, collect};
use crate::evidence::failure::FailureKind;
use crate::evidence::job::{JobRecord, is_sent_from_outside, titled};
use crate::evidence::verdict::{self, Trial};
use crate::evidence::{account, signature};
use crate::mpi::{self, Observed, Proof};
use crate::plan::{Case, Work};
use crate::programs::Reading;
use crate::record::{CaseResult, Verdict};
use crate::remote::{Error, Job};
use crate::script::Script;
use crate::survey::{self, Library, Site};

/// With less than this free, a host's own disk is a likelier cause of a failure than its MPI.
const FULL_DISK: u64 = 256 << 10;

pub struct Attempt<'a> {
    pub runner: &'a Runner<'a>,
    pub case: &'a Case,
    pub work: &'a Work,
    /// One for each machine of the job, the launcher's first.
    pub sites: Vec<&'a Site>,
    /// Within the work directory.
    pub witness: Option<&'a str>,
    pub files: CaseFiles,
    /// Once an attempt has failed, the output of those that pass is of no interest.
    pub keeps_a_pass: bool,
    /// The case's slots, if this is its last attempt.
    pub turn: Cell<Option<Turn<'a>>>,
    /// The job ran to its end while its connection was lost, and has only to be collected.
    pub has_finished: bool,
}

impl<'a> Attempt<'a> {
    /// `jobs` has one job for each of the sites.
    pub async fn run(
        &self,
        mut jobs: Vec<Job<'_>>,
        mut result: CaseResult,
    ) -> Result<CaseResult, Trouble> {
        let knem_before = self.knem_counters(&jobs[0]).await?.filter(|_| !self.has_finished);
        if !self.has_finished {
            self.launch(&mut jobs).await?;
        }
        let knem = knem_before.zip(self.knem_counters(&jobs[0]).await?);
        let nodes = self.sites.iter().map(|site| site.entry.name.as_str()).zip(&jobs).collect_vec();
        let mut job = collect::collect(&nodes, self.work.request.ranks).await?;
        let files = &self.files;
        if job.went_wrong()
            && let Err(trouble) = self.autopsy(&mut job, &jobs, files, &mut result).await
        {
            result.notes.push(format!("cores and stacks are missing: {trouble}"));
        }

        let mut result = self.judge(&job, knem.as_ref(), result).await?;
        if result.verdict.is_failure()
            && let Some(reason) = self.fault_of_the_hosts(&jobs, &result).await
        {
            let notes = vec![format!("what the job showed: {}", result.reason)];
            (result.verdict, result.reason, result.notes) = (Verdict::Error, reason, notes);
            (result.signature, result.hint, result.failures, result.stacks) =
                (None, None, Vec::new(), Vec::new());
        }
        if self.keeps_a_pass || result.verdict != Verdict::Passed {
            self.runner.cores.keep_within_budget(&mut result, self.case.scenario.cores, files);
            let mpi = result.verdict.is_failure().then(|| self.mpi_and_devices());
            match files.store(&mut result, &job, knem.as_ref(), mpi).map_err(Trouble::from) {
                Err(trouble) if result.verdict.is_failure() => {
                    result.notes.push(trouble.to_string())
                }
                stored => stored?,
            }
        }
        jobs.iter_mut().for_each(|job| job.is_judged = true);
        Ok(result)
    }

    /// What a maintainer asks for first.
    fn mpi_and_devices(&self) -> String {
        let (build, host) = (&self.work.install.build, self.site(0).facts.as_ref());
        let sections = [
            ("version", Some(&build.title())),
            ("configure", build.configure.as_ref()),
            ("mx_info", host.and_then(|host| host.mx_info.as_ref())),
            ("ibv_devinfo", host.and_then(|host| host.ibv_devinfo.as_ref())),
        ];
        titled(
            sections.iter().filter_map(|(title, text)| Some(((*title).into(), (*text)?.as_str()))),
        )
    }

    /// Why a failure is not the program's: Slurm took the nodes away, or a host's disk is full.
    async fn fault_of_the_hosts(&self, jobs: &[Job<'_>], result: &CaseResult) -> Option<String> {
        let is_own = |signal: &str| signal != "SIGBUS" && !is_sent_from_outside(signal);
        if result.failures.iter().any(|failure| {
            failure.signal.as_deref().is_some_and(is_own)
                || failure.core.is_some()
                || failure.kind == FailureKind::WrongData
        }) {
            return None;
        }
        for (site, job) in self.sites.iter().zip(jobs) {
            let disk = job
                .steer("df -Pk \"$here\"")
                .await
                .ok()
                .and_then(|reply| survey::space(reply.log.lines().nth(1)?));
            if disk.is_some_and(|disk| disk.free_bytes < FULL_DISK) {
                return Some(format!(
                    "the disk of {} on {} is full",
                    job.connection.workdir, site.entry.name
                ));
            }
        }
        self.sites[0].allocation_ending().await
    }

    async fn judge(
        &self,
        job: &JobRecord,
        knem: Option<&(String, String)>,
        mut result: CaseResult,
    ) -> Result<CaseResult, Trouble> {
        let work = self.work;
        let reading = work.program.known.as_ref().map(|known| {
            known.read(&work.request, &work.markers, &job.outputs(work.request.ranks))
        });
        for account in
            account::accounts(job, reading.as_ref().map_or(&[], |reading| &reading.wrong))
        {
            let mut failure = account.failure;
            // A host that is lost now takes only the quotation with it.
            drop(self.quote_culprit(&mut failure, account.record, &result).await);
            failure.signature = Some(signature::of_failure(&failure));
            result.failures.push(failure);
        }
        let loaded = match self.loaded_libraries(job).await {
            Err(_) if !result.failures.is_empty() => Vec::new(),
            loaded => loaded?,
        };
        let used_mpi = job.ranks.iter().any(|record| record.witness.entered_init);
        if loaded.is_empty() && used_mpi && result.failures.is_empty() {
            result.notes.push(
                "not proved: which MPI library the ranks used, since their loader listed none"
                    .into(),
            );
        }
        let proof = self.prove(job, reading.as_ref(), knem);
        let judgement = verdict::judge(&Trial {
            ranks: work.request.ranks,
            timeout: self.case.scenario.timeout,
            silence: self.case.scenario.silence,
            expect: work.program.expect.as_ref(),
            job,
            reading: reading.as_ref(),
            failures: &result.failures,
            foreign_library: self.foreign_library(&loaded),
            wrong_launcher: loaded
                .iter()
                .find_map(|(_, library)| mpi::mismatch(&work.install.build, &library.path)),
            proof: proof.as_ref(),
        });

        let (proof, proof_evidence) = proof.unzip();
        let reading = reading.unwrap_or_default();
        Ok(CaseResult {
            verdict: judgement.verdict,
            excerpt: judgement.verdict.is_failure().then(|| files::excerpt(job)),
            notes: result
                .notes
                .into_iter()
                .chain(judgement.notes)
                .filter(|note| !judgement.reason.contains(note))
                .unique()
                .collect(),
            reason: judgement.reason,
            signature: judgement.signature,
            hint: judgement.hint,
            stacks: judgement.stacks,
            libraries: loaded
                .into_iter()
                .map(|(_, library)| library)
                .unique_by(|library| (library.path.clone(), library.sha256.clone()))
                .collect(),
            failed_checks: reading.wrong.iter().map(|wrong| wrong.check.clone()).unique().collect(),
            last_size: reading.last_size,
            first_bad_size: judgement.first_bad_size,
            measurements: reading.measurements,
            proof,
            proof_evidence,
            ..result
        })
    }

    pub fn site(&self, node: usize) -> &'a Site {
        self.sites[node]
    }

    /// Where a guest's files are on the host.
    pub fn sysroot(&self) -> Option<&'a str> {
        self.work.install.entry.sysroot.as_deref()
    }

    pub fn uses_counters(&self) -> bool {
        self.site(0).facts.as_ref().is_some_and(|facts| facts.knem.is_some())
    }

    async fn knem_counters(&self, job: &Job<'_>) -> Result<Option<String>, Error> {
        if !self.uses_counters() {
            return Ok(None);
        }
        Ok(job.connection.request(Script::new().code("tell_knem")).await?.parts().text("knem"))
    }

    /// Each MPI library that the loader put into some rank, with the first such rank.
    async fn loaded_libraries(&self, job: &JobRecord) -> Result<Vec<(String, Library)>, Error> {
        let paths = job
            .ranks
            .iter()
            .flat_map(|record| record.loaded.iter().map(move |path| (record, path)));
        let mut libraries = Vec::new();
        for (record, path) in paths
            .filter(|(_, path)| mpi::is_mpi_library(path))
            .unique_by(|(record, path)| (record.node, *path))
        {
            libraries.push((
                record.title(),
                self.site(record.node).library(path, self.sysroot()).await?,
            ));
        }
        Ok(libraries)
    }

    fn foreign_library(&self, loaded: &[(String, Library)]) -> Option<String> {
        let own = self.work.library.as_ref()?;
        let (rank, foreign) = loaded.iter().find(|(_, library)| !library.is(own))?;
        Some(format!(
            "{rank} loaded {}, not {}'s own library {}",
            foreign.path, self.work.install.name, own.path
        ))
    }

    fn prove(
        &self,
        job: &JobRecord,
        reading: Option<&Reading>,
        knem: Option<&(String, String)>,
    ) -> Option<(Proof, String)> {
        let transport = self.work.transport.as_ref().filter(|_| !job.ranks.is_empty())?;
        let known = self.work.program.known.as_ref();
        let observed = Observed {
            output: &(job.ranks_output() + &job.launcher_output),
            traffic: job.traffic(),
            knem_counters: knem.map(|(before, after)| (before.as_str(), after.as_str())),
            largest_message: known.zip(reading).and_then(|(known, it)| known.largest_message(it)),
        };
        Some(mpi::prove(&self.work.install.build, transport, &observed))
    }
}
