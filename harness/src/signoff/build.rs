//! Which build is being signed off: one library for each port, all of one MPI release.

use std::collections::HashSet;

use camino::Utf8Path;
use indexmap::IndexMap;
use itertools::Itertools;
use wildmatch::WildMatch;

use super::observation::{ComparedBuild, GivenRun, Observation, Role, TestedLibrary};
use super::{Reason, ReasonKind};
use crate::config::policy::{Policy, Port};
use crate::model::{Package, Verdict};

/// The candidate's MPI libraries, as the runs and the policy identify them.
pub struct ReleaseBuild<'a> {
    policy: &'a Policy,
    /// The libraries by checksum. If one port has two, the failures of both block, and no pass counts.
    libraries: IndexMap<&'a str, Occurrences<'a>>,
    contested: HashSet<Port>,
    /// The checksums of the base's libraries, if any run or baseline has a case of it.
    base: Option<HashSet<&'a str>>,
    /// Every install that the runs have.
    installs: Vec<&'a String>,
}

/// Where and when the candidate had one library.
struct Occurrences<'a> {
    library: &'a TestedLibrary,
    /// The runs that had it, by their checksum and the site.
    all: IndexMap<(&'a str, Site<'a>), &'a GivenRun>,
    /// Each family and version that was reported for it. Not every host can tell the version.
    releases: Vec<(&'a str, Option<&'a str>)>,
    /// Each set of packages that it came in.
    packages: Vec<&'a [Package]>,
}

/// The place in which a new build can replace an old one. Two machines may have one name in their inventories.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site<'a> {
    host: Option<&'a String>,
    node: Option<&'a String>,
    install: Option<&'a String>,
    folder: Option<&'a Utf8Path>,
}

/// Which build a case's result belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// This is also the default, so that a missing checksum never hides a failure.
    Candidate,
    /// It has the candidate's name, and was shown to be another build.
    AnotherBuild,
    AnotherInstall,
}

impl<'a> ReleaseBuild<'a> {
    pub fn identify(policy: &'a Policy, runs: &'a [GivenRun]) -> Self {
        let mut libraries = sightings(runs);
        libraries.retain(|checksum, seen| {
            let mut versions = seen.releases.iter().filter_map(|(_, version)| *version).peekable();
            policy.checksums.get(&seen.library.port).is_none_or(|pinned| pinned == checksum)
                && (versions.peek().is_none() || versions.any(|version| allows(policy, version)))
        });
        let is_replaced = |old: &Occurrences| libraries.values().any(|new| new.replaces(old));
        let replaced: HashSet<_> =
            libraries.iter().filter(|(_, seen)| is_replaced(seen)).map(|(sum, _)| *sum).collect();
        libraries.retain(|checksum, _| !replaced.contains(checksum));
        let contested = libraries.values().map(|seen| seen.library.port).duplicates().collect();
        let all = runs.iter().flat_map(|run| run.cases.iter().chain(&run.baseline));
        let of_base = all.clone().filter(|case| case.role == Role::Base).collect_vec();
        let checksums = of_base.iter().flat_map(|case| case.loaded.iter().chain(&case.installed));
        let checksums = checksums.filter_map(|library| library.sha256.as_deref()).collect();
        Self {
            base: (!of_base.is_empty()).then_some(checksums),
            installs: all.filter_map(|case| case.params.get("mpi")).unique().collect(),
            policy,
            libraries,
            contested,
        }
    }

    pub fn libraries(&self) -> Vec<TestedLibrary> {
        let described = |seen: &Occurrences| {
            let version = seen.releases.iter().find_map(|(_, version)| *version);
            let packages =
                seen.packages.concat().into_iter().unique_by(|it| it.sha256.clone()).collect();
            TestedLibrary { version: version.map(str::to_owned), packages, ..seen.library.clone() }
        };
        let all = self.libraries.values().map(described);
        all.sorted_by_key(|library| (library.port.to_string(), library.sha256.clone())).collect()
    }

    fn has(&self, library: &TestedLibrary) -> bool {
        library.sha256.as_deref().is_some_and(|checksum| {
            self.libraries.contains_key(checksum)
                || self.policy.checksums.values().any(|pinned| pinned == checksum)
        })
    }

    pub fn owner(&self, case: &Observation) -> Owner {
        // A failure during start-up may have loaded nothing, and a wrong launch somebody else's library.
        let evidence = if case.installed.is_empty() { &case.loaded } else { &case.installed };
        let is_another = |library: &TestedLibrary| {
            library.sha256.is_some()
                || library.version.as_ref().is_some_and(|version| !allows(self.policy, version))
        };
        match case.role {
            Role::Base => Owner::AnotherInstall,
            Role::Other if evidence.iter().any(|library| self.has(library)) => Owner::Candidate,
            Role::Other => Owner::AnotherInstall,
            _ if case.loaded.iter().chain(evidence).any(|library| self.has(library)) => {
                Owner::Candidate
            }
            _ if !evidence.is_empty() && evidence.iter().all(is_another) => Owner::AnotherBuild,
            Role::Candidate => Owner::Candidate,
        }
    }

    /// Why a case does not count as a pass of this build, or `None` if it counts.
    pub fn why_no_pass(&self, case: &Observation) -> Option<String> {
        let Observation { verdict, reason, .. } = case;
        match verdict {
            Verdict::Passed => self.doubt_about(case),
            _ if self.owner(case) == Owner::AnotherBuild => {
                Some(format!("{verdict} with another build"))
            }
            _ if case.waiver.is_some() => {
                Some(format!("{verdict}, and a known issue is no coverage"))
            }
            Verdict::Skipped | Verdict::Error => Some(format!("{verdict}: {reason}")),
            _ => Some(verdict.to_string()),
        }
    }

    /// Why a comparison with `other` does not satisfy `compared`, or `None` if it does.
    pub fn why_not_compared(&self, other: &ComparedBuild) -> Option<String> {
        let ComparedBuild { name, role, checksums } = other;
        let mut checksums = checksums.iter().map(String::as_str).peekable();
        let is_another = checksums.peek().is_some()
            && !checksums.clone().any(|checksum| self.libraries.contains_key(checksum));
        let is_the_base = |checksum| self.base.iter().any(|base| base.contains(checksum));
        let is_suspect =
            checksums.clone().any(|checksum| self.unpinned().any(|(own, _)| own == checksum));
        let why = match &self.policy.base {
            _ if *role == Role::Base && !is_suspect => return None,
            _ if !is_another => "which is not shown to be another build",
            Some(_) if !checksums.any(is_the_base) => "which is not the base",
            _ => return None,
        };
        Some(format!("passed, but its timings were compared with {name}, {why}"))
    }

    /// The libraries that may be the last release's, left in place by an install that failed.
    fn unpinned(&self) -> impl Iterator<Item = (&str, &TestedLibrary)> {
        let all = self.libraries.iter().map(|(checksum, seen)| (*checksum, seen.library));
        all.filter(|(_, library)| !self.policy.checksums.contains_key(&library.port))
    }

    fn doubt_about(&self, pass: &Observation) -> Option<String> {
        if pass.loaded.is_empty() || pass.loaded.iter().any(|library| library.sha256.is_none()) {
            return Some("passed, but the checksum of its MPI library is not known".into());
        }
        // With `-m32` the install's own library is not the one loaded, but it still shows which build this is.
        let is_installed = pass.installed.iter().any(|library| self.has(library));
        let installed = pass.installed.iter().filter(|_| !is_installed);
        if let Some(other) = pass.loaded.iter().chain(installed).find(|library| !self.has(library))
        {
            return Some(format!("passed with another build, {other}"));
        }
        let port = pass.port.filter(|port| self.contested.contains(port))?;
        Some(format!("passed, but with one of several builds for {port}"))
    }

    /// The reasons why these libraries are not one build, or not the build that the policy names.
    pub fn objections(&self) -> Vec<Reason> {
        let texts = self
            .absences()
            .chain(self.conflicting_libraries())
            .chain(self.mixed_packages())
            .chain(self.mixed_releases());
        let texts = texts.chain(self.doubts_about_the_base());
        texts.map(|text| Reason::new(ReasonKind::Build, text)).collect()
    }

    /// A misspelt base would hide all lost coverage, and after a failed install the last release would be signed off.
    fn doubts_about_the_base(&self) -> Vec<String> {
        let Some(base) = &self.policy.base else { return Vec::new() };
        let Some(checksums) = &self.base else {
            return vec![format!("no run or baseline has the base, {base}{}", self.instead())];
        };
        let same = self.unpinned().filter(|(checksum, _)| checksums.contains(checksum));
        let advice = "if that is meant, pin it under `checksums`";
        let doubt = |library| format!("the candidate has the base's library, {library}; {advice}");
        same.map(|(_, library)| doubt(library)).collect()
    }

    fn instead(&self) -> String {
        format!("; the installs are: {}", self.installs.iter().join(", "))
    }

    fn absences(&self) -> impl Iterator<Item = String> {
        let version = self.policy.version.as_ref();
        let nothing = self.libraries.is_empty().then(|| {
            let pinned =
                version.map(|version| format!(" at version {version}")).unwrap_or_default();
            let (candidate, instead) = (&self.policy.candidate, self.instead());
            format!("no run has a library of the candidate, {candidate}{pinned}{instead}")
        });
        let pins = self.policy.checksums.iter();
        let unseen = pins.filter(|(port, checksum)| {
            self.libraries.get(checksum.as_str()).is_none_or(|seen| seen.library.port != **port)
        });
        let unseen = unseen.map(|(port, checksum)| {
            format!(
                "no run has the candidate with the library that is pinned for {port}, {checksum}"
            )
        });
        let untold = self.libraries.values().filter(move |seen| {
            version.is_some() && seen.releases.iter().all(|(_, version)| version.is_none())
        });
        let untold = untold.map(|seen| {
            format!("a version is pinned, and no host could tell that of {}", seen.library)
        });
        nothing.into_iter().chain(unseen).chain(untold)
    }

    fn conflicting_libraries(&self) -> impl Iterator<Item = String> {
        let ports = self.libraries.values().map(|seen| seen.library.port).duplicates();
        ports.map(|port| {
            let libraries = self.libraries.iter().filter(|(_, seen)| seen.library.port == port);
            let libraries = libraries.map(|(checksum, seen)| {
                let hosts = seen.all.keys().filter_map(|(_, site)| site.host).unique().join(", ");
                let folders = seen.all.values().map(|run| &run.folder).unique().join(", ");
                format!("{checksum} (on {hosts} in {folders})")
            });
            let (libraries, advice) = (libraries.format(" and "), "pin one under `checksums`");
            format!("the candidate has several libraries for {port}: {libraries}; {advice}")
        })
    }

    /// Two sets of packages may have the same library, and differ in their launcher or their plug-ins.
    fn mixed_packages(&self) -> impl Iterator<Item = String> {
        self.libraries.values().filter(|seen| seen.packages.len() > 1).map(|seen| {
            let is_in_all = |package: &&Package| seen.packages.iter().all(|set| set.contains(package));
            let differing = seen.packages.iter().copied().flatten().filter(|it| !is_in_all(it)).join(", ");
            let port = seen.library.port;
            format!("the candidate has several sets of packages for {port}, which differ in {differing}; give only the runs of one")
        })
    }

    fn mixed_releases(&self) -> Option<String> {
        let all = || {
            let of = |seen: &Occurrences<'a>| {
                seen.releases.iter().map(|release| (seen.library.port, *release)).collect_vec()
            };
            self.libraries.values().flat_map(of)
        };
        let is_one = all().map(|(_, (family, _))| family).all_equal()
            && all().filter_map(|(_, (_, version))| version).all_equal();
        let mut each = all().map(|(port, (family, version))| {
            format!("{family} {} for {port}", version.unwrap_or("of no known version"))
        });
        (!is_one).then(|| format!("the candidate is not one release: {}", each.join(", ")))
    }
}

impl Occurrences<'_> {
    /// Whether this library replaced `old`. Dates alone do not tell, since a host may have kept a stale library. One
    /// install must have had the old library and then this one, and no run may have had the old one since.
    fn replaces(&self, old: &Self) -> bool {
        self.library.port == old.library.port
            && self.all.iter().any(|((_, site), run)| {
                old.all.keys().any(|(_, old_site)| old_site == site)
                    && old.all.values().all(|earlier| earlier.precedes(run))
            })
    }
}

fn sightings(runs: &[GivenRun]) -> IndexMap<&str, Occurrences<'_>> {
    let mut libraries = IndexMap::new();
    for (run, case) in super::candidates(runs) {
        // A failure may have loaded any library.
        let loaded = case.loaded.iter().filter(|_| case.verdict == Verdict::Passed);
        for library in loaded.chain(&case.installed) {
            let Some(checksum) = library.sha256.as_deref() else { continue };
            let seen = libraries.entry(checksum).or_insert_with(|| Occurrences {
                library,
                all: IndexMap::new(),
                releases: Vec::new(),
                packages: Vec::new(),
            });
            let site = Site {
                host: case.host.as_ref(),
                node: case.node.as_ref(),
                install: case.params.get("mpi"),
                folder: Utf8Path::new(&library.path).parent(),
            };
            if !library.packages.is_empty() && !seen.packages.contains(&&library.packages[..]) {
                seen.packages.push(&library.packages);
            }
            seen.all.insert((&run.sha256, site), run);
            let release = library.family.as_deref().map(|name| (name, library.version.as_deref()));
            seen.releases.extend(release.filter(|release| !seen.releases.contains(release)));
        }
    }
    libraries
}

fn allows(policy: &Policy, version: &str) -> bool {
    policy.version.as_ref().is_none_or(|pinned| WildMatch::new(pinned).matches(version))
}
