//! A shell held open on a host, over SSH, through a scheduler or on this machine, and what can be asked of it.
//! The harness logs in only once: every request, job and file goes through that one shell.
//!
//! `ssh` logs in, and `allocation` reaches a scheduler's nodes. `shell` sends requests, `reply` parses the answers,
//! `job` runs background work, and `files` copies files.

mod allocation;
mod files;
mod job;
mod reply;
mod shell;
mod ssh;
#[cfg(test)]
mod tests;

use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::config::inventory;
use crate::schedulers::KINDS;
use crate::support::script::{Script, quote};
pub use allocation::{AllocatedNode, Allocation};
pub use job::{Job, JobEvent};
pub use reply::{Parts, Reply};
use shell::{Pipes, Shell};

/// Logging in includes the start-up files and the inventory's `setup`.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(120);

const AGENT: &[&str] = &[
    include_str!("../../../agent/shell.sh"),
    include_str!("../../../agent/crashing.sh"),
    include_str!("../../../agent/jobs.sh"),
    include_str!("../../../agent/watch.sh"),
    include_str!("../../../agent/cleanup.sh"),
    include_str!("../../../agent/attempts.sh"),
    include_str!("../../../agent/collect.sh"),
    include_str!("../../../agent/counters.sh"),
    include_str!("../../../agent/cores.sh"),
    include_str!("../../../agent/stacks.sh"),
    include_str!("../../../agent/build.sh"),
    include_str!("../../../agent/suites.sh"),
    include_str!("../../../agent/inputs.sh"),
    include_str!("../../../agent/mpi.sh"),
    include_str!("../../../agent/survey.sh"),
    include_str!("../../../agent/abi.sh"),
];

static AGENT_AS_SENT: LazyLock<String> = LazyLock::new(agent);

const RANK_WRAPPER: &str =
    concat!(include_str!("../../../agent/crashing.sh"), include_str!("../../../agent/rank.sh"));

/// Why a request to a host failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The connection could not be made, or is gone. The text has ssh's own reason where it gave one.
    #[error("{0}")]
    Lost(String),
    /// The host is there, and could not do what was asked.
    #[error("{0}")]
    Refused(String),
}

/// An open shell on one host.
pub struct Connection {
    shell: Shell,
    /// Tells it from an earlier connection to the same host.
    pub id: String,
    /// The private folder that holds all that the harness writes on the host.
    pub workdir: String,
    pub boot_id: Option<String>,
    home: String,
}

impl Connection {
    /// With a `node`, `host` is a scheduler's login host, and the shell is on that compute node.
    pub async fn open(host: &inventory::Host, node: Option<&AllocatedNode>) -> Result<Self, Error> {
        let pipes = match &host.ssh {
            Some(ssh) => ssh::open(ssh).await.map_err(Error::Lost)?,
            None => local("sh".as_ref())
                .map_err(|error| Error::Lost(format!("cannot start sh: {error}")))?,
        };
        Self::over(pipes, host, node).await
    }

    async fn over(
        pipes: Pipes,
        host: &inventory::Host,
        node: Option<&AllocatedNode>,
    ) -> Result<Self, Error> {
        let setup = |otherwise| {
            let code =
                host.setup.iter().map(|setup| format!("run_setup {} || {otherwise}", quote(setup)));
            code.fold(Script::new(), Script::code)
        };
        let greetings = |marker: &str| {
            let hop = node.map(|node| format!("{}{}", setup("exit"), node.enter(marker)));
            hop.into_iter().chain(["end_reply 0\n".into()]).collect()
        };
        let shell = Shell::start(&host.name, pipes, &AGENT_AS_SENT, greetings);

        let id = Job::fresh_id();
        let login = node
            .map_or(Script::new(), AllocatedNode::environment)
            .set("harness_rank_wrapper", without_comments(RANK_WRAPPER))
            .code(setup("return"))
            .call("open_workdir", [host.workdir.as_deref().unwrap_or_default(), &id]);
        match shell.request(login, None, LOGIN_TIMEOUT).await?.checked() {
            Ok(reply) => {
                let text = |name| reply.parts().text(name).unwrap_or_default();
                let boot_id = reply.parts().text("boot_id");
                Ok(Self { workdir: text("workdir"), home: text("home"), boot_id, id, shell })
            }
            Err(error) => {
                shell.close().await;
                Err(error)
            }
        }
    }

    /// Why the connection is gone, if it is.
    pub fn loss(&self) -> Option<Error> {
        self.shell.loss()
    }

    /// Runs something quick. Whatever may take more than a moment is a [`Job`].
    pub async fn request(&self, script: Script) -> Result<Reply, Error> {
        self.shell.request(script, None, shell::TIMEOUT).await
    }

    /// A path from the inventory, with `~/` standing for the home folder on this host.
    pub fn expand(&self, path: &str) -> String {
        path.strip_prefix("~/").map_or(path.to_owned(), |rest| format!("{}/{rest}", self.home))
    }

    /// Waits while the host stops its jobs and removes their files.
    pub async fn close(&self) {
        self.shell.close().await;
    }
}

fn local(shell: &std::path::Path) -> std::io::Result<Pipes> {
    let mut command = tokio::process::Command::new(shell);
    // Its own process group keeps Ctrl-C from reaching the jobs before the harness has stopped them.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn()?;
    let (Some(input), Some(output), Some(events)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(std::io::ErrorKind::BrokenPipe.into());
    };
    let ending = Box::pin(async move {
        // A shell that is stuck, perhaps in the user's `setup`, goes with all that it has started.
        if tokio::time::timeout(Duration::from_secs(1), child.wait()).await.is_err()
            && let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed()))
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
        String::new()
    });
    Ok(Pipes { input: Box::new(input), output: Box::new(output), events: Box::new(events), ending })
}

/// The agent as a shell is given it: the text of its functions in a variable, then the code between them.
fn agent() -> String {
    let of_schedulers: String = KINDS.iter().map(|kind| kind.functions).collect();
    let forget = KINDS.iter().map(|kind| kind.forget_job).collect::<Vec<_>>().join("\n");
    let forget = format!("forget_scheduled_job() {{\n{forget}\n}}\n");
    let source = without_comments(&[AGENT.concat(), of_schedulers, forget].concat());
    let function = regex::regex!(r"(?ms)^\w+\(\) [{(]\n.*?^[})][^\n]*\n");
    let functions: String = function.find_iter(&source).map(|found| found.as_str()).collect();
    let script = Script::new().set("harness_functions", functions);
    script.code(function.replace_all(&source, "")).to_string()
}

/// Comments are not sent, because bash reads its input a byte at a time.
fn without_comments(source: &str) -> String {
    let lines = source.lines().filter(|line| !line.trim_start().starts_with("# "));
    lines.flat_map(|line| [line, "\n"]).collect()
}
