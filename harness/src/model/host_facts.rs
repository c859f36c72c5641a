//! What the survey found out about one host.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Devices, Found, InstallFacts, Target};

/// The most hosts that an inventory or a batch job may have.
pub const MOST_HOSTS: usize = 4096;

/// A host's system, limits, devices and MPI installs.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HostFacts {
    /// Its name in the inventory.
    pub name: String,
    /// Why it could not be reached or surveyed. Nothing else is known then.
    pub error: Option<String>,
    /// The error is that its survey ran out of time.
    #[serde(skip)]
    pub is_too_slow: bool,
    /// The name that it gives itself.
    pub node: String,
    /// Its name in a launcher's host list.
    pub address: String,
    pub kernel: String,
    /// `uname -m`.
    pub machine: String,
    /// What its own `/bin/sh` was built for.
    pub target: Option<Target>,
    pub distribution: Option<String>,
    pub processor: Option<String>,
    pub processors: u32,
    pub slots: u32,
    pub memory_bytes: Option<u64>,
    pub root: bool,
    pub limits: Limits,
    pub shm: Option<Space>,
    pub workdir: String,
    pub disk: Option<Space>,
    pub core_pattern: Option<String>,
    /// Those of the tools that the harness can use which it has.
    pub tools: Vec<String>,
    pub devices: Devices,
    pub ibv_devinfo: Option<String>,
    pub mx_info: Option<String>,
    /// knem's counters before the run.
    pub knem: Option<String>,
    pub boot_id: Option<String>,
    pub installs: Vec<Arc<InstallFacts>>,
    /// In a stored run, the names of its declared installs that no case used, and that were not surveyed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unused_installs: Vec<String>,
    /// The builds of benchmarks that it has been asked for, by their key in its cache.
    #[serde(skip)]
    pub benchmark_builds: HashMap<String, BenchmarkBuild>,
}

/// What became of one build of benchmarks.
#[derive(Clone, Debug)]
pub enum BenchmarkBuild {
    Made {
        /// Those that the scenarios ask for, with paths relative to the build's folder.
        programs: Vec<Found>,
        /// An earlier run had left it in the cache.
        is_reused: bool,
    },
    /// This is its log.
    Failed(String),
    /// The host could not carry it out, for this reason.
    Error(String),
}

/// A host's resource limits, as `ulimit` prints them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// The hard limit, since each rank raises its soft one.
    pub core: String,
    /// The hard limit, in KiB.
    pub memlock: String,
    pub stack: String,
    pub open_files: String,
}

impl Limits {
    pub fn in_words(&self) -> String {
        let [memlock, stack] = [&self.memlock, &self.stack]
            .map(|it| if it.parse::<u64>().is_ok() { format!("{it} KiB") } else { it.clone() });
        format!("memlock {memlock}, stack {stack}, open files {}", self.open_files)
    }
}

/// The size of a file system, and its free space.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Space {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

impl HostFacts {
    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool == name)
    }

    /// Keeps only the names of the installs that were not surveyed.
    pub fn into_stored(mut self) -> Self {
        let unused = self.installs.extract_if(.., |install| install.is_unused);
        self.unused_installs = unused.map(|install| install.name.clone()).collect();
        self
    }

    /// As a user would name it, in any letter case.
    pub fn has_install_named(&self, name: &str) -> bool {
        let mut names =
            self.installs.iter().map(|install| &install.name).chain(&self.unused_installs);
        names.any(|own| own.eq_ignore_ascii_case(name))
    }

    pub fn install(&self, name: &str) -> Option<&Arc<InstallFacts>> {
        self.installs.iter().find(|install| install.name == name)
    }
}
