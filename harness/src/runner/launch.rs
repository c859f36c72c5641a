//! Starts an attempt's job on its nodes and waits for its end.

use itertools::Itertools;
use tracing::debug;

use super::attempt::Attempt;
use crate::plan::Executable;
use crate::remote::{Error, Job, News};
use crate::scenario::Command;
use crate::script::{self, Script};
use crate::survey;

/// Left free on the host's disk, however large the cores.
const DISK_RESERVE: u64 = 64 << 20;

impl Attempt<'_> {
    /// `jobs` has one job for each node, the launcher's first.
    pub async fn launch(&self, jobs: &mut [Job<'_>]) -> Result<(), Error> {
        let (work, scenario) = (self.work, &self.case.scenario);
        debug!(command = work.command_line(), "launching");
        let launcher = survey::enter(&work.install.entry)
            .export(&work.launch.env)
            .code(format_args!("exec {} /bin/sh \"$job/rank.sh\"", work.launcher()));
        let job = &mut jobs[0];
        job.start(self.job_files(), &launcher, scenario.timeout, scenario.silence).await?;
        while job.next_news().await? != News::Finished {}
        Ok(())
    }

    fn job_files(&self) -> Script {
        let script = Script::new()
            .code("printf %s \"$harness_rank_wrapper\" >\"$job/rank.sh\" || return")
            .write("\"$job/program.sh\"", self.program());
        // A debugger on the host would see the emulator's stack, not the guest's.
        if self.work.install.emulated { script.code(": >\"$here/emulated\"") } else { script }
    }

    /// What the rank's wrapper runs last, in the process that becomes the program.
    fn program(&self) -> Script {
        let work = self.work;
        let mut script = Script::new();
        if let Some(directory) = &work.directory {
            let base = match &work.executable {
                Executable::Built { recipe, .. } => {
                    format!("\"${{0%/*/*}}\"/cache/{}/", recipe.key)
                }
                _ => String::new(),
            };
            let base = if directory.starts_with('/') { "" } else { &base };
            script = script.code(format_args!("work_in {base}{}", script::quote(directory)));
        }
        for (name, content) in &work.invocation.inputs {
            script = script.write(&script::quote(name), content);
        }
        if work.install.build.maps_huge_shared_memory() {
            script = script.code("echo 0x31 >/proc/self/coredump_filter");
        }
        let (variables, start) = work.start();
        let is_compound =
            matches!(&work.executable, Executable::Code { code, .. } if !Command::is_simple(code));
        let emulated = if work.install.emulated { "emulated" } else { "" };
        script
            .call("allow_core", [(self.room_for_a_core() >> 10).to_string()])
            .code(variables)
            .export(work.launch.env.iter().chain(&work.env))
            .call("instrument", [self.witness.unwrap_or_default(), emulated])
            .code(format_args!("{}{start}", if is_compound { "" } else { "exec " }))
    }

    /// Every rank of a node may dump core at once, and each core is then compressed beside itself.
    pub fn room_for_a_core(&self) -> u64 {
        let shares = self.work.nodes.iter().filter_map(|node| {
            let free = self.runner.sites[node.host].facts.as_ref()?.disk?.free_bytes;
            Some(free.saturating_sub(DISK_RESERVE) / u64::from(node.ranks) / 3 * 2)
        });
        // Only the first failing attempt is examined.
        shares.chain(self.files.is_none().then_some(0)).sorted().next().unwrap_or(1 << 40)
    }
}
