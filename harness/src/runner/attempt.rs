//! One attempt at a case: launch it, collect its records, examine its dead, and have it judged.

use futures_util::future::try_join_all;
use itertools::Itertools;

use super::files::{self, CaseFiles};
use super::{Runner, Trouble, collect};
use crate::evidence::job::JobRecord;
use crate::evidence::verdict::{self, Trial};
use crate::evidence::{account, signature};
use crate::mpi::{self, Observed, Proof};
use crate::plan::{Case, Work};
use crate::programs::Reading;
use crate::record::CaseResult;
use crate::remote::{Error, Job};
use crate::script::Script;
use crate::survey::{Library, Site};

pub struct Attempt<'a> {
    pub runner: &'a Runner<'a>,
    pub case: &'a Case,
    pub work: &'a Work,
    /// Within the work directory.
    pub witness: Option<&'a str>,
    /// `None` once an earlier attempt has failed, whose evidence is the one that is kept.
    pub files: Option<&'a CaseFiles>,
}

impl<'a> Attempt<'a> {
    pub async fn run(&self, mut result: CaseResult) -> Result<CaseResult, Trouble> {
        let work = self.work;
        let connections =
            try_join_all((0..work.nodes.len()).map(|node| self.site(node).connection())).await?;
        let id = Job::fresh_id();
        let mut jobs =
            connections.iter().map(|connection| Job::new(connection, id.clone())).collect_vec();

        let knem_before = self.knem_counters(&jobs[0]).await?;
        self.launch(&mut jobs).await?;
        let knem = knem_before.zip(self.knem_counters(&jobs[0]).await?);
        let nodes = jobs
            .iter()
            .enumerate()
            .map(|(node, job)| (self.site(node).entry.name.as_str(), job))
            .collect_vec();
        let mut job = collect::collect(&nodes, work.request.ranks).await?;
        if let Some(files) = self.files.filter(|_| job.went_wrong()) {
            self.autopsy(&mut job, &jobs, files, &mut result).await?;
        }

        let reading = work.program.known.as_ref().map(|known| {
            known.read(&work.request, &work.markers, &job.outputs(work.request.ranks))
        });
        for account in
            account::accounts(&job, reading.as_ref().map_or(&[], |reading| &reading.wrong))
        {
            let mut failure = account.failure;
            self.quote_culprit(&mut failure, account.record, &result).await?;
            failure.signature = Some(signature::of_failure(&failure));
            result.failures.push(failure);
        }
        let loaded = self.loaded_libraries(&job).await?;
        let proof = self.prove(&job, reading.as_ref(), knem.as_ref());
        let judgement = verdict::judge(&Trial {
            ranks: work.request.ranks,
            timeout: self.case.scenario.timeout,
            silence: self.case.scenario.silence,
            expect: work.program.expect.as_ref(),
            job: &job,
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
        let mut result = CaseResult {
            verdict: judgement.verdict,
            excerpt: judgement.verdict.is_failure().then(|| files::excerpt(&job)),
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
                .unique_by(|library| library.path.clone())
                .collect(),
            last_size: reading.last_size,
            measurements: reading.measurements,
            proof,
            proof_evidence,
            ..result
        };
        if let Some(files) = self.files {
            self.runner.cores.keep_within_budget(&mut result, self.case.scenario.cores, files);
            files.store(&mut result, &job, knem.as_ref())?;
        }
        Ok(result)
    }

    pub fn site(&self, node: usize) -> &'a Site {
        &self.runner.sites[self.work.nodes[node].host]
    }

    /// Where a guest's files are on the host.
    pub fn sysroot(&self) -> Option<&'a str> {
        self.work.install.entry.sysroot.as_deref()
    }

    async fn knem_counters(&self, job: &Job<'_>) -> Result<Option<String>, Error> {
        if self.site(0).facts.as_ref().is_none_or(|facts| facts.knem.is_none()) {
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
        // Collectives cut their messages up, so only these tables show what size really travelled.
        let point_to_point =
            ["bandwidth", "latency", "osu_bw", "osu_bibw", "osu_latency", "netpipe", "PingPong"];
        let sent = reading
            .into_iter()
            .flat_map(|reading| &reading.measurements)
            .filter(|row| row.ranks > 1 && point_to_point.contains(&row.table.as_str()));
        let observed = Observed {
            output: &(job.ranks_output() + &job.launcher_output),
            traffic: job.traffic(),
            knem_counters: knem.map(|(before, after)| (before.as_str(), after.as_str())),
            largest_message: sent.filter_map(|row| row.size).max(),
        };
        Some(mpi::prove(&self.work.install.build, transport, &observed))
    }
}
