//! Reads cases as the policy sees them: each one's role, its port and its libraries.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use jiff::civil::Date;

use super::observation::{ComparedBuild, Observation, Role, TestedLibrary, Waiver};
use crate::compare::Symptoms;
use crate::config::known_issues::KnownIssues;
use crate::config::policy::{Policy, Port, Weakness};
use crate::config::scenario::{self, Subject};
use crate::model::{
    Arch, CaseResult, Counterpart, HostFacts, InstallFacts, Library, Proof, Side, Target,
};

/// Turns a case's result into an [`Observation`].
pub struct Observer<'a> {
    pub policy: &'a Policy,
    /// The policy's known issues, which replace those that the runs were given.
    pub known: Option<&'a KnownIssues>,
    pub today: Date,
}

impl Observer<'_> {
    pub fn case(&self, case: &CaseResult, hosts: &IndexMap<String, HostFacts>) -> Observation {
        let places = places_of(case, hosts);
        let installs = installs_of(case, &places);
        let install = installs.first().copied();
        let installed = installs.iter().filter_map(|install| {
            Some(tested(install.library.as_ref()?, install.target?, Some(install)))
        });
        let installed = installed.unique_by(|library| library.sha256.clone()).collect_vec();
        let target = target_of(case, install);
        let loaded =
            case.libraries.iter().filter_map(|library| Some(tested(library, target?, install)));
        let loaded = loaded.collect_vec();
        let port = target.map(|target| {
            let mut ports = loaded.iter().chain(&installed).map(|library| library.port);
            ports.find(|port| port.target == target).unwrap_or(Port { target, abi: None })
        });
        let weaknesses = [
            case.emulated.then_some(Weakness::Emulated),
            (case.proof == Some(Proof::Forced)).then_some(Weakness::Forced),
        ];
        let observation = Observation {
            id: case.id.clone(),
            title: format!("{}: {}", case.scenario, case.name),
            scenario: case.scenario.clone(),
            host: case.host.clone(),
            params: case.params.clone(),
            verdict: case.verdict,
            reason: case.reason.clone(),
            cut_off_failure: case.cut_off_failure,
            signature: case.signature.clone(),
            symptoms: Symptoms::of(case, install.map(AsRef::as_ref)),
            attempts: case.attempts,
            evidence: case.evidence.clone(),
            weaknesses: weaknesses.into_iter().flatten().collect(),
            compares_abis: case.command.is_none()
                && case.params.get("program").is_some_and(|program| program == scenario::ABI),
            timed: case.timed,
            disturbance: case.disturbance.clone(),
            timing: case.timing.clone(),
            node: places.first().map(|host| host.node.clone()),
            port,
            loaded,
            installed,
            ..Observation::default()
        };
        // As in a scenario, an install's name comes before a family's.
        let family = install.map(|install| install.build.family.as_str());
        let family = family.filter(|name| !places.iter().any(|host| host.has_install_named(name)));
        let subject = Subject { family, ..observation.subject() };
        Observation {
            role: self.role(&subject, case.side),
            waiver: self.waiver(&subject, case),
            compared_with: case
                .baseline
                .as_ref()
                .map(|it| self.compared_build(it, &subject, case.side)),
            ..observation
        }
    }

    fn compared_build(
        &self,
        counterpart: &Counterpart,
        case: &Subject,
        side: Option<Side>,
    ) -> ComparedBuild {
        let params = counterpart.install.iter().map(|name| ("mpi".into(), name.clone())).collect();
        let subject = Subject { params: &params, family: None, ..*case };
        ComparedBuild {
            name: counterpart.name.clone(),
            role: self.role(&subject, side.map(Side::other)),
            checksums: counterpart.checksums.clone(),
        }
    }

    fn role(&self, subject: &Subject, side: Option<Side>) -> Role {
        if self.policy.base.as_ref().is_some_and(|base| base.matches(subject)) {
            return Role::Base;
        }
        // A host that was down names no install, and may have had the candidate.
        match self.policy.candidate.matches(subject) || !subject.params.contains_key("mpi") {
            true => Role::Candidate,
            false if side == Some(Side::Base) => Role::Base,
            false => Role::Other,
        }
    }

    fn waiver(&self, subject: &Subject, case: &CaseResult) -> Option<Waiver> {
        let of = |case: &CaseResult| {
            let has_expired = case.known_issues.iter().any(|issue| issue.has_expired(self.today));
            Some(Waiver { issue: case.known.clone()?, has_expired })
        };
        let (Some(known), true) = (self.known, case.verdict.is_failure()) else { return of(case) };
        // The second date finds an issue that would have explained the failure, had it not expired.
        [self.today, Date::MIN].into_iter().find_map(|day| {
            let mut case = CaseResult { known: None, ..case.clone() };
            known.explain(subject, &mut case, day);
            of(&case)
        })
    }
}

fn tested(library: &Library, target: Target, install: Option<&Arc<InstallFacts>>) -> TestedLibrary {
    TestedLibrary {
        port: Port { target, abi: library.abi },
        sha256: library.sha256.clone(),
        build_id: library.build_id.clone(),
        path: library.path.clone(),
        family: install.map(|install| install.build.family.clone()),
        version: install.and_then(|install| install.build.version.clone()),
        packages: install
            .iter()
            .flat_map(|it| &it.built)
            .flat_map(|built| built.main_packages())
            .cloned()
            .collect(),
    }
}

/// A cluster's case that does not name its nodes may have had any.
fn places_of<'a>(case: &CaseResult, hosts: &'a IndexMap<String, HostFacts>) -> Vec<&'a HostFacts> {
    let known: Option<_> = case.host_names().iter().map(|name| hosts.get(name)).collect();
    known.unwrap_or_else(|| hosts.values().collect())
}

fn installs_of<'a>(case: &CaseResult, hosts: &[&'a HostFacts]) -> Vec<&'a Arc<InstallFacts>> {
    let named = hosts.iter().filter_map(|host| host.install(case.params.get("mpi")?));
    let has_its_arch = |install: &&Arc<InstallFacts>| {
        let arches = install.target.zip(case.params.get("arch"));
        arches.is_none_or(|(target, arch)| target.arch.to_string() == *arch)
    };
    named.filter(has_its_arch).collect()
}

fn target_of(case: &CaseResult, install: Option<&Arc<InstallFacts>>) -> Option<Target> {
    let (arch, _) = Arch::from_name(case.params.get("arch")?)?;
    // A case that never ran has no byte order of its own.
    let of_install = || Some(install?.target?.byte_order);
    let bits = scenario::bits(case.params.get("bits")?).ok()?;
    Some(Target { arch, bits, byte_order: case.byte_order.or_else(of_install)? })
}
