//! A host of the inventory and the connection to it, which is made again when it drops.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use crate::config::inventory::{self, Inventory};
use crate::diagnosis::elf;
use crate::hosts::remote::{AllocatedNode, Connection, Error, Job, Reply};
use crate::model::{Abi, HostFacts, Library, Target};
use crate::support::script::Script;

/// After this long of trying, a host is given up for the rest of the run.
const RECONNECT_FOR: Duration = Duration::from_secs(20);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const DEFAULT_SURVEY_TIMEOUT: Duration = Duration::from_secs(300);

/// Why a step of a survey gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum SurveyError {
    #[error(transparent)]
    Remote(#[from] Error),
    #[error(
        "the host is slow, or a tool on it hangs: a step of its survey took longer than {}; \
         raise the host's `survey_timeout` in the inventory",
        humantime::format_duration(*.0)
    )]
    Timeout(Duration),
}

pub type Result<T, E = SurveyError> = std::result::Result<T, E>;

impl SurveyError {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout(_))
    }
}

impl From<SurveyError> for Error {
    fn from(error: SurveyError) -> Self {
        match error {
            SurveyError::Remote(error) => error,
            SurveyError::Timeout(_) => Self::Refused(error.to_string()),
        }
    }
}

/// One host during a run: its inventory entry, its surveyed facts and its connection.
pub struct HostSession {
    pub entry: inventory::Host,
    pub facts: Option<HostFacts>,
    /// The compute node that a scheduler has granted for this host, if any.
    pub(super) node: Option<AllocatedNode>,
    link: Mutex<Result<Arc<Connection>, Error>>,
    /// By sysroot and path.
    libraries: Mutex<HashMap<(String, String), Library>>,
}

impl HostSession {
    pub fn all(inventory: &Inventory) -> Vec<Self> {
        let session = |entry: &inventory::Host| Self {
            entry: entry.clone(),
            facts: None,
            node: None,
            link: Mutex::new(Err(Error::Lost("not connected".into()))),
            libraries: Mutex::default(),
        };
        inventory.hosts.iter().map(session).collect()
    }

    /// The first login is tried only once, since a wrong name or a refused key would fail again.
    pub(super) async fn connect(&self) -> Result<Arc<Connection>, Error> {
        let mut link = self.link.lock().await;
        if link.is_err() {
            info!(host = self.entry.name, "connecting");
            *link = self.open().await;
        }
        link.clone()
    }

    pub async fn connection(&self) -> Result<Arc<Connection>, Error> {
        let mut link = self.link.lock().await;
        if let Some(loss) = link.as_ref().ok().and_then(|connection| connection.loss()) {
            warn!(host = self.entry.name, %loss, "connecting again");
            *link = self.reopen(loss).await;
        }
        link.clone()
    }

    /// Whether it was lost, and could not be reached again.
    pub fn is_given_up(&self) -> bool {
        self.link.try_lock().is_ok_and(|link| link.is_err())
    }

    /// The connection to a scheduler's node, unless it has been lost.
    pub async fn live_node(&self) -> Option<Arc<Connection>> {
        self.node.as_ref()?;
        self.link.lock().await.clone().ok().filter(|connection| connection.loss().is_none())
    }

    /// A sentence, if this is a compute node whose allocation is no longer running.
    pub async fn allocation_ending(&self) -> Option<String> {
        self.node.as_ref()?.allocation.ending().await
    }

    /// Runs one step of a survey, within the host's `survey_timeout`.
    pub(super) async fn survey_step(&self, script: Script) -> Result<Reply> {
        let limit = self.entry.survey_timeout.unwrap_or(DEFAULT_SURVEY_TIMEOUT);
        let connection = self.connection().await?;
        let mut job = Job::fresh(&connection);
        // The host's own limit only serves if the controller has gone.
        let reply = timeout(limit, job.run(script, limit + DEFAULT_SURVEY_TIMEOUT)).await;
        job.is_released = matches!(reply, Ok(Ok(_)));
        Ok(reply.map_err(|_| SurveyError::Timeout(limit))??)
    }

    /// What the file is that a process on this host loads as `path`.
    pub async fn library(&self, path: &str, sysroot: Option<&str>) -> Result<Library> {
        let key = (sysroot.unwrap_or_default().to_owned(), path.to_owned());
        if let Some(library) = self.libraries.lock().await.get(&key) {
            return Ok(library.clone());
        }
        let script = Script::new().call("inspect_library", [&key.1, &key.0]);
        let reply = self.survey_step(script).await?;
        let (parts, header) = (reply.parts(), reply.parts().bytes("header").unwrap_or_default());
        let library = Library {
            path: parts.text("real").unwrap_or_else(|| path.to_owned()),
            sha256: parts.text("sha256").and_then(|line| Some(line.get(..64)?.to_owned())),
            build_id: elf::build_id(header),
            abi: Abi::from_elf_header(header),
            target: Target::from_elf_header(header),
        };
        self.libraries.lock().await.insert(key, library.clone());
        Ok(library)
    }

    pub(super) async fn close(&self) {
        if let Ok(connection) = &*self.link.lock().await {
            connection.close().await;
        }
    }

    async fn open(&self) -> Result<Arc<Connection>, Error> {
        Connection::open(&self.entry, self.node.as_ref()).await.map(Arc::new)
    }

    async fn reopen(&self, loss: Error) -> Result<Arc<Connection>, Error> {
        let deadline = Instant::now() + RECONNECT_FOR;
        loop {
            if let Some(ending) = self.allocation_ending().await {
                return Err(Error::Lost(ending));
            }
            match self.open().await {
                Err(_) if Instant::now() < deadline => sleep(RECONNECT_PAUSE).await,
                Err(error) => {
                    let why =
                        format!("lost {}: {loss}; and on trying again: {error}", self.entry.name);
                    return Err(Error::Lost(why));
                }
                connection => return connection,
            }
        }
    }
}
