//! What the inventory says of one MPI install.

use std::time::Duration;

use camino::Utf8PathBuf;

use super::Packages;

/// How to reach one MPI on a host. What is left out is found there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Install {
    pub name: String,
    /// Its source or its packages, if the host is to make it. Its prefix is then known only once it is made.
    pub build: Option<SourceBuild>,
    pub prefix: Option<String>,
    pub setup: Option<String>,
    pub mpiexec: Option<String>,
    pub mpicc: Option<String>,
    pub mpicxx: Option<String>,
    pub mpifort: Option<String>,
    /// Files and folders on the host that are built already.
    pub benchmarks: Vec<String>,
    pub benchmark_sources: Vec<BenchmarkSource>,
    pub emulator: Vec<String>,
    pub sysroot: Option<String>,
    /// The folder of its own C library and debug files, if it has such and needs no emulator. Its programs must name
    /// the link `loader` there, and run with the variables that its file `environment` exports.
    pub native_root: Option<String>,
    pub env: Vec<(String, String)>,
    /// The host and install that compile for this one.
    pub build_with: Option<(String, String)>,
}

/// A tarball or a folder on the controller, from which benchmarks are built.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BenchmarkSource {
    pub path: Utf8PathBuf,
    /// Shell code. Empty for the steps that are usual for what it holds.
    pub steps: Vec<String>,
}

/// An install's `build` or `packages`: how a host makes the MPI.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceBuild {
    pub source: Source,
    pub configure: Vec<String>,
    /// Shell code, in place of autogen, configure, make and make install.
    pub steps: Vec<String>,
    pub timeout: Duration,
}

/// Where an MPI's source comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A tarball on the controller.
    Upload(Utf8PathBuf),
    /// A tarball on the host.
    Tarball(String),
    Git {
        repository: String,
        revision: String,
    },
    Packages(Packages),
}

impl Install {
    pub fn packages(&self) -> Option<&Packages> {
        match &self.build.as_ref()?.source {
            Source::Packages(packages) => Some(packages),
            _ => None,
        }
    }

    pub fn is_emulated(&self) -> bool {
        !self.emulator.is_empty()
    }
}
