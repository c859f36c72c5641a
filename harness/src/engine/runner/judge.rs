//! Gathers what the verdict on an attempt needs, and turns that verdict into the attempt's result.

use itertools::Itertools;

use super::attempt::Attempt;
use super::{Result, disturbances, files};
use crate::diagnosis::job::JobRecord;
use crate::diagnosis::load::{self, Load};
use crate::diagnosis::verdict::{self, AttemptEvidence};
use crate::diagnosis::{failed_ranks, signature};
use crate::model::{CaseResult, Failure, Phase, Proof, Verdict};
use crate::mpi::{self, TransportUse};
use crate::programs::{Measure, Reading, Start};

impl Attempt<'_> {
    /// `cut_off_try` and `host_fault` fill the fields of [`AttemptEvidence`] that have those names. The hosts are
    /// asked for a fault only if the job has failed.
    pub async fn judge(
        &self,
        job: &JobRecord,
        mut result: CaseResult,
        cut_off_try: Option<String>,
        host_fault: impl AsyncFnOnce() -> Option<String>,
    ) -> Result<CaseResult> {
        let work = self.work;
        let reading = work.program.known.as_ref().map(|known| {
            known.read(&work.request, &work.markers, &job.outputs(work.request.ranks))
        });
        let (program, test) = (&work.program, self.case.in_suite.as_ref().map(|it| &it.test));
        let reading = reading.or_else(|| {
            let all = Some(&program.measure).filter(|all| !all.is_empty())?;
            Some(Measure::read_all(all, &program.name, work.request.ranks, &job.programs_output()))
        });
        let wrong = reading.as_ref().map_or(&[][..], |reading| &reading.wrong);
        for failed in failed_ranks::find(job, wrong) {
            let mut failure = failed.failure;
            // If the host is lost now, only the quoted line and instruction are missing.
            drop(self.quote_culprit(&mut failure, failed.record, &result).await);
            failure.signature = Some(signature::of_failure(&failure));
            result.failures.push(failure);
        }
        result.notes.extend(self.lack_of_debug_symbols(&result.failures));
        let loaded = match self.loaded_libraries(job).await {
            Err(_) if !result.failures.is_empty() => Vec::new(),
            loaded => loaded?,
        };
        let used_mpi = job.ranks.iter().any(|record| record.shim.entered_init);
        if loaded.is_empty() && used_mpi && result.failures.is_empty() {
            let why = "which MPI library the ranks used, since their loader listed none";
            result.notes.push(format!("not proved: {why}"));
        }
        if let (None, Some((_, library))) = (&work.library, loaded.first()) {
            let (path, name) = (&library.path, &work.install.name);
            let why = "since the survey found no library of that install";
            result.notes.push(format!("not proved: that {path} belongs to {name}, {why}"));
        }
        match work.timed.then(|| load::of(&job.loads)) {
            Some(Load::Disturbed(what)) => (result.timed, result.disturbance) = (false, Some(what)),
            Some(Load::Unknown(host))
                if !job.went_wrong() && disturbances::note_on_a_stand_in().is_none() =>
            {
                let why = "since its /proc does not give the processors' times";
                result.notes.push(format!("not proved: that {host} had no other work, {why}"));
            }
            _ => {}
        }
        let proof = self.prove_despite_failures(job, reading.as_ref());
        let mut attempt = AttemptEvidence {
            ranks: work.request.ranks,
            timeout: work.timeout,
            silence: self.case.scenario.silence,
            expect: program
                .expect
                .as_ref()
                .filter(|_| !test.is_some_and(|it| it.may_print_anything)),
            reject: program.reject.as_ref(),
            rules: test.map(|test| &test.rules),
            tests_defaults: !matches!(work.start, Start::AsAsked | Start::AsItIs),
            job,
            reading: reading.as_ref(),
            failures: &result.failures,
            foreign_library: self.foreign_library(&loaded),
            wrong_launcher: loaded
                .iter()
                .find_map(|(_, library)| mpi::mismatch(&work.install.build, &library.path)),
            proof: proof.as_ref(),
            memlock: self.memlock(),
            host_fault: None,
            cut_off_try,
        };
        let mut judgement = verdict::judge(&attempt);
        if judgement.verdict.is_failure()
            && let Some(fault) = host_fault().await
        {
            attempt.host_fault = Some(fault);
            judgement = verdict::judge(&attempt);
        }
        // A test may pass or skip by an exit status that is not 0.
        if judgement.verdict == Verdict::Error
            || (test.is_some() && !judgement.verdict.is_failure())
        {
            result.failures.clear();
        }

        let (proof, proof_evidence) = proof.map(|it| (it.proof, it.evidence)).unzip();
        let reading = reading.unwrap_or_default();
        let libraries = loaded.into_iter().map(|(_, library)| library);
        Ok(CaseResult {
            excerpt: judgement.verdict.is_failure().then(|| files::excerpt(job)),
            libraries: libraries.unique_by(|it| (it.path.clone(), it.sha256.clone())).collect(),
            failed_checks: reading.wrong.iter().map(|wrong| wrong.check.clone()).unique().collect(),
            last_size: reading.last_size,
            measurements: reading.measurements,
            proof,
            proof_evidence,
            ..result.judged(judgement)
        })
    }

    /// When a rank dies, its peers' copies fail and the counts are too low. So in a job that was cut short, only the
    /// MPI's own output shows a fall-back.
    fn prove_despite_failures(
        &self,
        job: &JobRecord,
        reading: Option<&Reading>,
    ) -> Option<TransportUse> {
        let shown = self.prove(job, reading)?;
        let mut ranks = job.ranks.iter();
        let was_cut_short =
            job.went_wrong() && ranks.any(|record| record.shim.phase < Some(Phase::Finalize));
        if shown.proof == Proof::FellBack && was_cut_short {
            return self.prove(&JobRecord { counters: Vec::new(), ..job.clone() }, None);
        }
        Some(shown)
    }

    /// A note, if a failure's stack is in an MPI whose archive had no debug symbols for it.
    fn lack_of_debug_symbols(&self, failures: &[Failure]) -> Option<String> {
        let mut modules = failures.iter().flat_map(|it| &it.frames).flat_map(|it| &it.module);
        modules.find(|module| mpi::is_library_of_an_mpi(module))?;
        self.work.install.built.as_ref()?.lack_of_debug_symbols()
    }

    /// The lowest limit on locked memory among the job's hosts that have an RDMA port.
    fn memlock(&self) -> Option<(&str, u64)> {
        let limits = self.sessions.iter().filter_map(|session| {
            let facts =
                session.facts.as_ref().filter(|facts| !facts.devices.infiniband.is_empty())?;
            Some((session.entry.name.as_str(), facts.limits.memlock.parse().ok()?))
        });
        limits.min_by_key(|(_, limit)| *limit)
    }
}
