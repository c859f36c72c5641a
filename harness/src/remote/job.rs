//! Work that runs in the background on a host, under `agent/jobs.sh`.

use std::time::Duration;

use tokio::sync::mpsc;

use super::shell::PATIENCE;
use super::{Connection, Error, Reply};
use crate::script::Script;

/// A job's folder on one host. Dropping it stops the job and removes the folder.
pub struct Job<'a> {
    pub connection: &'a Connection,
    /// The same on every node of an MPI job.
    pub id: String,
    /// How many ranks will run here, where that is known.
    pub ranks: u32,
    /// Its outcome has been taken note of, so the host need leave no word of it.
    pub is_judged: bool,
    news: mpsc::UnboundedReceiver<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    /// Another run is timing a benchmark on the host.
    Waiting,
    /// This node is ready for a job that spans several.
    Ready,
    /// Every rank has exited 0. This may come more than once, or not at all.
    Succeeded,
    /// A rank has failed, and is held back.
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
        Job::new(self, Job::fresh_id()).run(script, limit).await
    }
}

impl<'a> Job<'a> {
    pub fn fresh_id() -> String {
        format!("{:012x}", fastrand::u64(..1 << 48))
    }

    pub fn new(connection: &'a Connection, id: String) -> Self {
        Self { connection, news: connection.shell.listen(&id), id, ranks: 0, is_judged: false }
    }

    /// Has a job's folder made now, so that it can start at once later. Gives its id. One that never
    /// starts goes with the connection.
    pub fn open_ahead(connection: &Connection, ranks: u32) -> String {
        let id = Self::fresh_id();
        let opening = Script::new().call("open_job", [&id, &ranks.to_string()]);
        drop(connection.shell.send(opening, None, PATIENCE));
        id
    }

    /// A new job with `content` in its file `$job/upload`.
    pub async fn with_upload(
        connection: &'a Connection,
        content: impl std::io::Read,
    ) -> Result<Self, Error> {
        let job = Self::new(connection, Self::fresh_id());
        job.prepare(Script::new()).await?;
        connection.upload(content, &format!("{}/upload", job.folder())).await?;
        Ok(job)
    }

    pub fn folder(&self) -> String {
        format!("{}/job-{}", self.connection.workdir, self.id)
    }

    /// Makes the folder and runs `prepare`, in which `$job` names it.
    pub async fn prepare(&self, prepare: Script) -> Result<Reply, Error> {
        self.connection.request(self.opening().code(prepare)).await?.checked()
    }

    /// Prepares the job and starts `code`, in one round trip.
    pub async fn start(
        &self,
        prepare: Script,
        code: &Script,
        limit: Duration,
        silence: Option<Duration>,
    ) -> Result<Reply, Error> {
        let seconds = |duration: Duration| duration.as_secs_f64().ceil().to_string();
        let arguments = [
            self.id.clone(),
            seconds(limit),
            seconds(silence.unwrap_or_default()),
            code.to_string(),
        ];
        self.prepare(prepare.call("start_job", arguments)).await
    }

    pub async fn next_news(&mut self) -> Result<News, Error> {
        loop {
            let word = tokio::select! {
                biased;
                Some(word) = self.news.recv() => word,
                error = self.connection.shell.lost() => return Err(error),
            };
            return Ok(match word.as_str() {
                "waiting" => News::Waiting,
                "ready" => News::Ready,
                "succeeded" => News::Succeeded,
                "failing" => News::Failing,
                "silent" => News::Silent,
                "loud" => News::Loud,
                "timeout" => News::Overdue("timeout"),
                "silence" => News::Overdue("silence"),
                "stuck" => News::Overdue("stuck"),
                "examined" => News::Examined,
                "finished" => News::Finished,
                _ => continue,
            });
        }
    }

    /// Runs a script to its end, and gives what it printed and its status.
    pub async fn run(&mut self, script: Script, limit: Duration) -> Result<Reply, Error> {
        self.start(Script::new(), &script, limit, None).await?;
        while self.next_news().await? != News::Finished {}
        let reply = self.connection.request(Script::new().call("replay_job", [&self.id])).await?;
        if reply.parts().has("overdue") {
            return Err(Error::Refused(format!(
                "it took longer than {}",
                humantime::format_duration(limit)
            )));
        }
        Ok(reply)
    }

    /// Runs something quick, in which `$here` names this node's folder of the job.
    pub async fn steer(&self, code: &str) -> Result<Reply, Error> {
        self.connection.request(Script::new().call("use_job", [&self.id]).code(code)).await
    }

    fn opening(&self) -> Script {
        Script::new().code(format_args!("open_job {} {} || return", self.id, self.ranks))
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let judged = if self.is_judged { "judged" } else { "" };
        let removal = Script::new().call("remove_job", [self.id.as_str(), judged]);
        drop(self.connection.shell.send(removal, None, PATIENCE));
    }
}
