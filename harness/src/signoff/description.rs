//! How a build is described. The text, the page and the JUnit of a sign-off all take it from here.

use itertools::Itertools;
use serde::Serialize;

use super::observation::{Observation, TestedLibrary};
use crate::model::{Package, PackageOrigin};

/// The candidate or the last release, as a sign-off shows it.
#[derive(Clone, Debug, Serialize)]
pub struct BuildDescription {
    /// The family and the version, such as `openmpi 5.0.11`.
    pub release: String,
    /// Its names in the inventories.
    pub installs: Vec<String>,
    pub libraries: Vec<TestedLibrary>,
}

impl BuildDescription {
    /// `cases` ran with this build, or were to. `None` if nothing identifies it.
    pub fn new(libraries: Vec<TestedLibrary>, cases: &[&Observation]) -> Option<Self> {
        let release = libraries.iter().map(TestedLibrary::release).unique().join(" and ");
        let present = cases.iter().filter(|case| case.port.is_some());
        let installs = present.filter_map(|case| case.params.get("mpi")).unique().cloned();
        (!libraries.is_empty()).then(|| Self { release, installs: installs.collect(), libraries })
    }

    /// The build whose libraries these cases had.
    pub fn of_cases(cases: &[&Observation]) -> Option<Self> {
        let libraries = cases.iter().flat_map(|case| {
            // A failure may have loaded any library.
            case.installed.iter().chain(case.loaded.iter().filter(|_| !case.has_failed()))
        });
        let libraries = libraries.unique_by(|library| (library.port, &library.sha256)).cloned();
        Self::new(libraries.sorted_by_key(|library| library.port.to_string()).collect(), cases)
    }

    /// `openmpi 5.0.11 (candidate)`.
    pub fn title(&self) -> String {
        format!("{} ({})", self.release, self.installs.join(", "))
    }

    /// All that identifies it, in aligned lines.
    pub fn lines(&self) -> Vec<String> {
        let lines = |library: &TestedLibrary| {
            let checksum = library.sha256.as_deref().unwrap_or_default();
            let (port, release) = (library.port.to_string(), library.release());
            let packages = library.packages.iter().map(|package| {
                let Package { name, version, sha256, origin } = package;
                let own = if *origin == PackageOrigin::File { ", from `files`" } else { "" };
                format!("{:8} package {name} {version}{own}  {sha256}", "")
            });
            let own = format!("{port:<8} {release}  {checksum}  {}", library.path);
            [own].into_iter().chain(packages).collect_vec()
        };
        self.libraries.iter().flat_map(lines).collect()
    }
}
