//! What the survey found out about one MPI install. A run stores it, less what only a plan needs.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Abi, BuildState, Built, Install, Target};
use crate::support::text::file_name;

/// One MPI install on one host.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InstallFacts {
    pub name: String,
    /// Why it cannot be used.
    pub error: Option<String>,
    /// The error is that its survey ran out of time.
    #[serde(skip)]
    pub is_too_slow: bool,
    pub discovered: bool,
    /// Its launcher was found, not declared, and turned out to be no known MPI's.
    #[serde(skip)]
    pub is_something_else: bool,
    /// No case can use it, so it was not surveyed, and a run stores only its name.
    #[serde(skip)]
    pub is_unused: bool,
    pub emulated: bool,
    #[serde(flatten)]
    pub build: MpiBuild,
    pub mpiexec: String,
    pub mpicc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mpicxx: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mpifort: Option<String>,
    /// How the compiler behind `mpicc` describes itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiler_version: Option<String>,
    /// The versions of those among `PMIx`, `UCX` and `libfabric` that it loads. Absent if no program could ask them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<BTreeMap<String, String>>,
    /// Of what its compiler makes, or else of its library.
    pub target: Option<Target>,
    pub launcher_target: Option<Target>,
    pub library: Option<Library>,
    /// What it is made from, if it has a `build`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built: Option<Built>,

    /// With its paths made absolute.
    #[serde(skip)]
    pub entry: Install,
    #[serde(skip)]
    pub folders: Folders,
    /// A digest of all that decides what it builds: its compiler, headers, library and environment.
    #[serde(skip)]
    pub fingerprint: String,
    /// By compiler flags. An error is the compiler's or the loader's message.
    #[serde(skip)]
    pub samples: BTreeMap<Vec<String>, Result<Sample, String>>,
    #[serde(skip)]
    pub programs: Vec<Found>,
    /// By the name that the scenario gave.
    #[serde(skip)]
    pub commands: BTreeMap<String, Found>,
    /// Paths under `benchmarks` that are not there.
    #[serde(skip)]
    pub missing_benchmarks: Vec<String>,
}

impl InstallFacts {
    /// The benchmark or the command that the survey found at this path.
    pub fn program_at(&self, path: &str) -> Option<&Found> {
        self.programs.iter().chain(self.commands.values()).find(|found| found.path == path)
    }

    /// It has a `build`, which was not wanted or did not succeed.
    pub fn lacks_its_build(&self) -> bool {
        self.built.as_ref().is_some_and(|built| !built.is_ready())
    }

    /// It has a `build`, which nothing has tried.
    pub fn awaits_its_build(&self) -> bool {
        self.built.as_ref().is_some_and(|built| built.state == BuildState::Unbuilt)
    }

    /// Why it cannot build a plain MPI program, or `None` if it can.
    pub fn compiler_problem(&self) -> Option<String> {
        match (&self.mpicc, self.samples.get(&Vec::new())) {
            (Some(_), Some(Ok(_))) => None,
            (Some(mpicc), Some(Err(why))) => Some(format!("{mpicc} does not work: {why}")),
            _ => Some(format!("{} has no mpicc", self.name)),
        }
    }
}

/// One MPI build, as its own tools describe it. Stored with the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Build")]
pub struct MpiBuild {
    /// `openmpi`, `mpich`, `mvapich` or `intel`.
    pub family: String,
    pub version: Option<String>,
    /// The launcher's own version, which may be another install's.
    pub launcher_version: Option<String>,
    /// MPICH's device: `ch4:ucx`.
    pub device: Option<String>,
    /// The arguments of `configure`.
    pub configure: Option<String>,
    /// The C compiler that built it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built_by: Option<String>,
    /// What was built in, in the family's own words: `btl:vader`, `ucx:cma`.
    pub components: Vec<String>,
}

/// The file of an MPI library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Library {
    /// With links resolved.
    pub path: String,
    pub sha256: Option<String>,
    pub build_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub abi: Option<Abi>,
    #[serde(skip)]
    pub target: Option<Target>,
}

impl Library {
    /// A copy in another place is the same library.
    pub fn is(&self, other: &Self) -> bool {
        self.path == other.path || (self.sha256.is_some() && self.sha256 == other.sha256)
    }

    pub fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// The name under which programs ask for it, going by its file's name: `libmpi.so.40` for `libmpi.so.40.30.4`.
    pub fn soname(&self) -> &str {
        let name = file_name(&self.path);
        regex::regex!(r"^.*?\.so\.\d+").find(name).map_or(name, |found| found.as_str())
    }
}

/// A minimal MPI program that was built, and that loads.
#[derive(Clone, Debug)]
pub struct Sample {
    pub target: Option<Target>,
    /// `None` if MPI is linked statically.
    pub library: Option<Library>,
    /// What that library is, where it is not the install's usual one.
    pub build: Option<MpiBuild>,
}

/// A program on the host.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: String,
    pub origin: Origin,
    pub binary: Binary,
    /// What `cksum` says of it.
    pub checksum: String,
    /// The MPI library that it loads in this install's environment.
    pub library: Option<Library>,
    /// The one that it loads when left alone, which is the one it was built against.
    pub built_against: Option<Library>,
    /// Which of `programs::DIALECT_MARKERS` it holds.
    pub markers: Vec<String>,
}

/// Where a program was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Under the install's `benchmarks`.
    Listed,
    UnderPrefix,
    Elsewhere,
}

/// What an executable was built for, and the libraries that it loads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Binary {
    /// `None` for a script.
    pub target: Option<Target>,
    pub loads: Vec<String>,
    /// Libraries that it needs and the loader cannot find.
    pub missing: Vec<String>,
}

/// Where an install keeps its files, on one host.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// Everything below these is the install's.
    pub trees: Vec<Utf8PathBuf>,
    /// These hold its libraries, and have its plug-ins below them. Other MPIs may be below them too.
    pub libraries: Vec<Utf8PathBuf>,
    /// Files and folders that its entry in the inventory points at.
    pub named: Vec<Utf8PathBuf>,
}
