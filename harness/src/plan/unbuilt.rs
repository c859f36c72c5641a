//! Cases whose MPI is made from source or packages and is not there: not yet, or because the build failed.

use std::sync::Arc;

use camino::Utf8PathBuf;
use itertools::{Itertools, iproduct};

use super::PlanContext;
use super::identity::identify;
use super::places::Place;
use crate::config::scenario::{Selector, Subject};
use crate::diagnosis::signature;
use crate::model::{Arch, BuildState, Built, CaseResult, HostFacts, Verdict};

/// The missing build that keeps a case from running.
#[derive(Clone)]
pub struct Unbuilt {
    /// Every host that the case may use.
    pub hosts: Arc<[usize]>,
    pub install: String,
    pub built: Built,
    /// What it may turn out to be, by the names that would choose it.
    families: Vec<&'static str>,
    arch: Option<Arch>,
}

/// Why an install with a `build` cannot serve at this place, if it cannot.
pub(super) fn obstacle(
    place: &Place,
    world: &PlanContext,
    name: &str,
    (families, arch): (Vec<&'static str>, Option<Arch>),
) -> Option<(Verdict, String, Option<Arc<Unbuilt>>)> {
    let hosts = world.reached_among(&place.hosts);
    let builds =
        hosts.filter_map(|host| Some((host, host.install(name)?.built.as_ref()?))).collect_vec();
    let worst = [BuildState::Failed, BuildState::Error, BuildState::Unbuilt]
        .iter()
        .find_map(|state| builds.iter().find(|(_, built)| built.state == *state));
    let Some(&(host, built)) = worst else {
        return Some((Verdict::Error, at_different_paths(name, &builds)?, None));
    };
    let why = host.install(name)?.error.as_deref().unwrap_or_default();
    let make = if built.from_packages { "install" } else { "build" };
    let (verdict, reason) = match built.state {
        BuildState::Failed => {
            (Verdict::Failed, format!("{name} would not build on {}: {why}", built.host.as_ref()?))
        }
        BuildState::Error => {
            (Verdict::Error, format!("cannot {make} {name} for {}: {why}", host.name))
        }
        _ => (Verdict::Error, format!("a run first {make}s {name} from {built}")),
    };
    let (hosts, install, built) = (Arc::clone(&place.pool), name.to_owned(), built.clone());
    Some((verdict, reason, Some(Arc::new(Unbuilt { hosts, install, built, families, arch }))))
}

/// A launcher starts its daemons, and ranks load their library, by the first node's paths.
fn at_different_paths(name: &str, builds: &[(&HostFacts, &Built)]) -> Option<String> {
    let ((first, own), others) = builds.split_first()?;
    let (other, _) = others.iter().find(|(_, built)| built.prefix != own.prefix)?;
    Some(format!(
        "{name} was built at different paths on {} and {}; the nodes of a job need the same \
         `workdir`, `build` and compiler",
        first.name, other.name
    ))
}

impl Unbuilt {
    /// Whether `only` could choose the case, whatever the build turns out to be.
    pub(super) fn may_match(&self, only: &Selector, subject: &Subject) -> bool {
        let mut params = subject.params.clone();
        if let (Some(arch), None) = (self.arch, params.get("arch")) {
            params.insert("arch".into(), arch.to_string());
        }
        let sizes = subject.params.get("bits").map_or(vec!["32", "64"], |asked| vec![asked]);
        let families = self.families.iter().copied().map(Some).chain([None]);
        iproduct!(sizes, families).any(|(bits, family)| {
            params.insert("bits".into(), bits.into());
            only.may_match_arch(&Subject { params: &params, family, ..*subject })
        })
    }

    /// Where the run keeps the build's log, once for all the cases, and the log.
    pub fn log(&self) -> Option<(Utf8PathBuf, &str)> {
        let log = self.built.log.as_deref()?;
        let identity = [("mpi".to_owned(), self.install.clone())].into();
        let (id, _) = identify("", self.built.host.as_deref(), &identity);
        Some((format!("builds/{id}/build.log").into(), log))
    }

    /// The part of a case's record that shows what went wrong.
    pub(super) fn evidence(&self) -> CaseResult {
        let has_failed = self.built.state == BuildState::Failed;
        CaseResult {
            signature: has_failed.then(|| signature::of_job("mpi-build")),
            excerpt: self.built.excerpt(),
            evidence: self.log().map(|(path, _)| path).into_iter().collect(),
            ..CaseResult::default()
        }
    }
}
