//! Connects to hosts and finds out what each has. It draws no conclusion about any case.

mod binary;
mod facts;
mod host;
mod install;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::Mutex;
use tracing::{debug, info};

use crate::evidence::core_file;
use crate::inventory::{self, Inventory};
use crate::remote::{self, Connection};
use crate::script::Script;
use crate::target::Target;
pub use binary::Binary;
pub use facts::{Found, HostFacts, InstallFacts, Library, Origin, Sample};
pub use install::enter;

/// For each step of a survey, on a host that may be emulated or read its MPI over a network.
const LIMIT: std::time::Duration = std::time::Duration::from_secs(300);

/// What the scenarios will ask of every install.
#[derive(Debug, Default)]
pub struct Wants {
    /// The file names of benchmarks.
    pub programs: BTreeSet<String>,
    pub commands: BTreeSet<String>,
    /// Sets of compiler flags, such as `-m32`, that may or may not work.
    pub flags: BTreeSet<Vec<String>>,
}

/// A host of the inventory, and the connection to it once it has been surveyed.
pub struct Site {
    pub entry: inventory::Host,
    pub facts: Option<HostFacts>,
    connection: Result<Arc<Connection>, remote::Error>,
    /// By sysroot and path.
    libraries: Mutex<HashMap<(String, String), Library>>,
}

impl Site {
    pub fn all(inventory: &Inventory) -> Vec<Self> {
        let site = |entry: &inventory::Host| Self {
            entry: entry.clone(),
            facts: None,
            connection: Err(remote::Error::Lost("not connected".into())),
            libraries: Mutex::default(),
        };
        inventory.hosts.iter().map(site).collect()
    }

    pub async fn connection(&self) -> Result<Arc<Connection>, remote::Error> {
        self.connection.clone()
    }

    /// What the file is that a process on this host loads as `path`.
    pub async fn library(
        &self,
        path: &str,
        sysroot: Option<&str>,
    ) -> Result<Library, remote::Error> {
        let key = (sysroot.unwrap_or_default().to_owned(), path.to_owned());
        if let Some(library) = self.libraries.lock().await.get(&key) {
            return Ok(library.clone());
        }
        let script = Script::new().call("inspect_library", [&key.1, &key.0]);
        let reply = self.connection().await?.task(script, LIMIT).await?;
        let (parts, header) = (reply.parts(), reply.parts().bytes("header").unwrap_or_default());
        let library = Library {
            path: parts.text("real").unwrap_or_else(|| path.to_owned()),
            sha256: parts.text("sha256").and_then(|line| Some(line.get(..64)?.to_owned())),
            build_id: core_file::build_id(header),
            target: Target::from_elf_header(header),
        };
        self.libraries.lock().await.insert(key, library.clone());
        Ok(library)
    }

    async fn survey(&mut self, wants: &Wants) {
        info!(host = self.entry.name, "connecting");
        self.connection = Connection::open(&self.entry).await.map(Arc::new);
        let facts = host::survey(self, wants).await.unwrap_or_else(|error| HostFacts {
            name: self.entry.name.clone(),
            error: Some(error.to_string()),
            ..HostFacts::default()
        });
        debug!(host = facts.name, installs = facts.installs.len(), error = facts.error, "surveyed");
        self.facts = Some(facts);
    }
}

/// Surveys, all at once, the chosen sites that have not been yet.
pub async fn survey(sites: &mut [Site], chosen: impl Fn(usize) -> bool, wants: &Wants) {
    let due =
        sites.iter_mut().enumerate().filter(|(index, site)| site.facts.is_none() && chosen(*index));
    join_all(due.map(|(_, site)| site.survey(wants))).await;
}

/// Waits while every host stops its jobs and removes their files.
pub async fn leave(sites: &[Site]) {
    join_all(sites.iter().flat_map(|site| &site.connection).map(|connection| connection.close()))
        .await;
}
