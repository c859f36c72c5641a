//! The files that a node's rank wrappers read: what to run, where, and with what around it.

use super::attempt::Attempt;
use super::disturbances;
use crate::config::scenario::Command;
use crate::plan::Executable;
use crate::support::script::{self, Script};

/// Left free on the host's disk, however large the cores.
const DISK_RESERVE: u64 = 64 << 20;
/// As the wrapper finds it, since it need not be the same on every node.
const WORKDIR: &str = "\"${0%/*/*}\"";

impl Attempt<'_> {
    pub fn job_files(&self, locks_machine: bool) -> Script {
        let mut script = Script::new()
            .code("printf %s \"$harness_rank_wrapper\" >\"$job/rank.sh\" || return")
            .write("\"$job/program.sh\"", self.program())
            .write("\"$here/case\"", format_args!("{}\n", self.runner.name_on_hosts(self.case)));
        if self.work.timed {
            script = script.write("\"$here/proc-stat\"", disturbances::proc_stat() + "\n");
        }
        // A debugger on the host would see the emulator's stack, not the guest's.
        let marks = [
            self.work.install.emulated.then_some("emulated"),
            locks_machine.then_some("timed"),
            self.work.program.is_a_probe().then_some("probe"),
            (!self.work.has_a_launcher()).then_some("singleton"),
        ];
        let marks = marks.into_iter().flatten();
        marks.fold(script, |script, mark| script.code(format_args!("true >\"$here/{mark}\"")))
    }

    /// What the rank's wrapper runs last, in the process that becomes the program.
    fn program(&self) -> Script {
        let work = self.work;
        let mut script = Script::new();
        let test = self.case.in_suite.as_ref().map(|suite| &suite.test);
        for file in test.iter().flat_map(|test| &test.required_files) {
            script = script.code(format_args!("need_file {}", self.in_build(file)));
        }
        if let Some(directory) = &work.directory {
            script = script.code(format_args!("work_in {}", self.in_build(directory)));
        } else if self.sessions.len() > 1 {
            // Nodes that share their work directory share this too.
            script = script.code("work_in_fresh \"$harness_job/cwd\"");
        } else {
            script = script.code("work_in_fresh \"$harness_here/ranks/cwd\"");
        }
        for (name, content) in &work.invocation.inputs {
            script = script.write("\"$harness_record/input\"", content).call("place_input", [name]);
        }
        if work.install.build.maps_huge_shared_memory() {
            script = script.code("echo 0x31 >/proc/self/coredump_filter");
        }
        let (variables, start) = work.start(Some(WORKDIR));
        let is_compound =
            matches!(&*work.executable, Executable::Code { code, .. } if !Command::is_simple(code));
        let mut start = format!("{variables}{}{start}", if is_compound { "" } else { "exec " });
        // This runs in a subshell, where `$$` would be the wrapper.
        if matches!(&*work.executable, Executable::Code { code, .. } if code.contains("$$")) {
            start = format!("exec /bin/{}", script::in_own_shell(&start));
        }
        // A child on another node, or of another architecture, could not start through this wrapper.
        if self.sessions.len() == 1 && !work.install.emulated {
            script = script.code("export HARNESS_WRAPPER=\"$0\"");
        }
        if work.oversubscribed {
            script = script.code("export HARNESS_OVERSUBSCRIBED=1");
        }
        // Other ranks inherit this from their launcher.
        if let Some(root) = &work.install.entry.native_root
            && !work.has_a_launcher()
        {
            script = script.call(".", [format!("{root}/environment")]);
        }
        let emulated = if work.install.emulated { "emulated" } else { "" };
        script = script
            .call("allow_core", [(self.room_for_a_core() >> 10).to_string()])
            .export(work.install.entry.env.iter().chain(&work.launch.env).chain(&work.env));
        if test.is_some_and(|test| test.runs_as_it_is) {
            script = script.code(format_args!("use_own_tools {}", self.in_build("../bin")));
        }
        script
            .call("instrument", [self.shim.unwrap_or_default(), emulated])
            .code("become_child \"$@\"")
            .code(start)
    }

    /// A path as shell code. A relative one starts at the top of the built sources, if there are any.
    fn in_build(&self, path: &str) -> String {
        match &*self.work.executable {
            Executable::Built { recipe, .. } if !path.starts_with(['/', '~']) => {
                format!("{WORKDIR}/{}/{}", recipe.folder_in_workdir(), script::quote(path))
            }
            _ => script::quote(path).to_string(),
        }
    }

    /// Every rank of a node may dump core at once, and each core is then compressed beside itself.
    pub fn room_for_a_core(&self) -> u64 {
        let shares = self.work.nodes.iter().filter_map(|node| {
            let free = self.runner.sessions[node.host].facts.as_ref()?.disk?.free_bytes;
            Some(free.saturating_sub(DISK_RESERVE) / u64::from(node.ranks) / 3 * 2)
        });
        shares.min().unwrap_or(1 << 40)
    }
}
