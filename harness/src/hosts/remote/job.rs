//! Work that runs in the background on a host, under `agent/jobs.sh`.

use std::io::Read;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::shell::TIMEOUT;
use super::{Connection, Error, Reply};
use crate::support::script::Script;

/// How often the host is asked whether a running job still has its supervisor and its watcher.
const CHECK_EVERY: Duration = Duration::from_secs(3);

/// A job's folder on one host. Dropping it stops the job and removes the folder.
pub struct Job<'a> {
    pub connection: &'a Connection,
    /// The same on every node of an MPI job.
    pub id: String,
    /// How many ranks will run here, where that is known.
    pub ranks: u32,
    /// The host need keep no record of it: it is a survey, or the journal has its verdict.
    pub is_released: bool,
    events: mpsc::UnboundedReceiver<String>,
    /// From its start until it has finished.
    supervisor: Option<Supervisor>,
}

/// The process on the host that runs a job and sends its events.
struct Supervisor {
    pid: String,
    next_check: Instant,
    /// The watcher ends just before a job that it has stopped, so one such report proves nothing.
    was_unwatched: bool,
}

/// A change in a job's state on one node. `agent/jobs.sh` lists the states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobEvent {
    /// Another run is timing a benchmark on the host.
    Waiting,
    /// This node is ready for a job that spans several.
    Ready,
    /// Every rank has exited 0. This may come more than once, or not at all.
    Succeeded,
    /// A rank has failed, and its wrapper waits for the controller before it exits.
    Failing,
    Silent,
    Loud,
    /// The node has begun to give up, for this reason.
    Overdue(&'static str),
    /// It has taken its stacks.
    Examined,
    /// All its processes are gone.
    Finished,
}

impl Connection {
    /// Runs a script as a job, and gives what it printed.
    pub async fn task(&self, script: Script, limit: Duration) -> Result<Reply, Error> {
        Job::fresh(self).run(script, limit).await
    }
}

impl<'a> Job<'a> {
    pub fn fresh_id() -> String {
        format!("{:012x}", fastrand::u64(..1 << 48))
    }

    pub fn fresh(connection: &'a Connection) -> Self {
        Self::new(connection, Self::fresh_id())
    }

    pub fn new(connection: &'a Connection, id: String) -> Self {
        let events = connection.shell.listen(&id);
        Self { connection, events, id, ranks: 0, is_released: false, supervisor: None }
    }

    /// Has a job's folder made now, so that it can start at once later. Gives its id. One that never
    /// starts goes with the connection.
    pub fn open_ahead(connection: &Connection, ranks: u32) -> String {
        let id = Self::fresh_id();
        let opening = Script::new().call("open_job_ahead", [&id, &ranks.to_string()]);
        drop(connection.shell.send(opening, None, TIMEOUT));
        id
    }

    /// A new job with `content` in its file `$job/upload`.
    pub async fn with_upload(
        connection: &'a Connection,
        content: impl Read,
    ) -> Result<Self, Error> {
        let job = Self::fresh(connection);
        job.prepare(Script::new()).await?;
        connection.upload(content, &format!("{}/upload", job.folder())).await?;
        Ok(job)
    }

    pub fn folder(&self) -> String {
        format!("{}/job-{}", self.connection.workdir, self.id)
    }

    /// Makes the folder and runs `prepare`, in which `$job` names it.
    pub async fn prepare(&self, prepare: Script) -> Result<Reply, Error> {
        let opening = format!("open_job {} {} || return", self.id, self.ranks);
        self.connection.request(Script::new().code(opening).code(prepare)).await?.checked()
    }

    /// Prepares the job and starts `code`, in one round trip. If the host refuses, nothing was started.
    pub async fn start(
        &mut self,
        prepare: Script,
        code: &Script,
        limit: Duration,
        silence: Option<Duration>,
    ) -> Result<(), Error> {
        let seconds = |duration: Duration| duration.as_secs_f64().ceil().to_string();
        let (limit, silence) = (seconds(limit), seconds(silence.unwrap_or_default()));
        let arguments = [self.id.clone(), limit, silence, code.to_string()];
        let reply = self.prepare(prepare.call("start_job", arguments)).await?;
        self.supervisor = reply.parts().text("supervisor").map(|pid| Supervisor {
            pid,
            next_check: Instant::now() + CHECK_EVERY,
            was_unwatched: false,
        });
        Ok(())
    }

    /// Dropping the future loses no events.
    pub async fn next_event(&mut self) -> Result<JobEvent, Error> {
        loop {
            let next_check = self.supervisor.as_ref().map(|supervisor| supervisor.next_check);
            let word = tokio::select! {
                biased;
                Some(word) = self.events.recv() => word,
                error = self.connection.shell.lost() => return Err(error),
                () = sleep_until(next_check.unwrap_or_else(Instant::now)), if next_check.is_some() => {
                    self.ask_for_a_check();
                    continue;
                }
            };
            self.follow_supervisor(&word)?;
            return Ok(match word.as_str() {
                "waiting" => JobEvent::Waiting,
                "ready" => JobEvent::Ready,
                "succeeded" => JobEvent::Succeeded,
                "failing" => JobEvent::Failing,
                "silent" => JobEvent::Silent,
                "loud" => JobEvent::Loud,
                "timeout" => JobEvent::Overdue("timeout"),
                "silence" => JobEvent::Overdue("silence"),
                "stuck" => JobEvent::Overdue("stuck"),
                "examined" => JobEvent::Examined,
                "finished" => JobEvent::Finished,
                _ => continue,
            });
        }
    }

    /// The host answers with an event, and only if something is wrong.
    fn ask_for_a_check(&mut self) {
        let Some(supervisor) = &mut self.supervisor else { return };
        supervisor.next_check = Instant::now() + CHECK_EVERY;
        let check = Script::new().call("check_job", [&self.id, &supervisor.pid]);
        drop(self.connection.shell.send(check, None, TIMEOUT));
    }

    /// Fails if the job can no longer be expected to finish.
    fn follow_supervisor(&mut self, word: &str) -> Result<(), Error> {
        let Some(supervisor) = &mut self.supervisor else { return Ok(()) };
        let refuse = |why: &str| Err(Error::Refused(why.into()));
        match word {
            "finished" => self.supervisor = None,
            "unsupervised" => {
                return refuse("the shell that supervised the job on the host was killed");
            }
            "unwatched" if supervisor.was_unwatched => {
                return refuse(
                    "the host can no longer enforce the job's time limit: \
                     the shell that watched the job was killed, or the job cannot be killed",
                );
            }
            "unwatched" => supervisor.was_unwatched = true,
            _ => {}
        }
        Ok(())
    }

    /// Runs a script to its end, and gives what it printed and its status.
    pub async fn run(&mut self, script: Script, limit: Duration) -> Result<Reply, Error> {
        self.start(Script::new(), &script, limit, None).await?;
        while self.next_event().await? != JobEvent::Finished {}
        let reply = self.connection.request(Script::new().call("replay_job", [&self.id])).await?;
        if reply.parts().has("overdue") {
            let limit = humantime::format_duration(limit);
            return Err(Error::Refused(format!("it took longer than {limit}")));
        }
        Ok(reply)
    }

    /// Runs something quick, in which `$here` names this node's folder of the job.
    pub async fn steer(&self, code: &str) -> Result<Reply, Error> {
        self.connection.request(Script::new().call("use_job", [&self.id]).code(code)).await
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let released = if self.is_released { "released" } else { "" };
        let removal = Script::new().call("remove_job", [self.id.as_str(), released]);
        drop(self.connection.shell.send(removal, None, TIMEOUT));
    }
}
