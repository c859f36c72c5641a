//! `mpi`, `built_with`, `arch` and `bits` choose among the places' installs, by what their binaries really are.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::places::{Place, places};
use super::{PlanContext, Unbuilt, unbuilt};
use crate::config::scenario::{Scenario, names_install};
use crate::model::{Arch, Bits, BuildState, HostFacts, InstallFacts, Verdict};
use crate::mpi;
use crate::support::values;

/// The values of the matrix that choose a place and an install.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub nodes: u32,
    pub mpi: Option<&'a str>,
    pub arch: Option<Arch>,
    pub bits: Option<Bits>,
}

/// The place and the install that were chosen, or why there is none.
#[derive(Clone)]
pub struct Choice<'a> {
    pub asked: Asked<'a>,
    /// `None` where nothing anywhere can serve what was asked for.
    pub place: Option<Place<'a>>,
    /// The install's name, or failing that the name that was asked for.
    pub mpi: Option<String>,
    pub install: Result<Arc<InstallFacts>, (Verdict, String)>,
    pub unbuilt: Option<Arc<Unbuilt>>,
    pub built_with: Option<Builder>,
}

/// The install that the matrix's `built_with` chose.
#[derive(Clone)]
pub struct Builder {
    /// The install's name, or failing that the name that was asked for.
    pub name: String,
    /// `None` if it cannot be used. The choice's own `install` then says why.
    pub install: Option<Arc<InstallFacts>>,
}

impl<'a> Asked<'a> {
    /// `None` for a pair such as `arch: i386` with `bits: 64`, which asks for nothing.
    pub fn new(
        nodes: u32,
        mpi: Option<&'a String>,
        arch: Option<(Arch, Option<Bits>)>,
        bits: Option<Bits>,
    ) -> Option<Self> {
        let implied = arch.and_then(|(_, bits)| bits);
        let contradicts = implied.zip(bits).is_some_and(|(implied, bits)| implied != bits);
        let (mpi, arch) = (mpi.map(String::as_str), arch.map(|(arch, _)| arch));
        (!contradicts).then_some(Self { nodes, mpi, arch, bits: bits.or(implied) })
    }

    /// A case's `mpi` where it has no install.
    pub fn mpi_as_shown(self) -> Option<String> {
        self.mpi.map(|name| mpi::family_named(name).unwrap_or(name).to_owned())
    }

    /// For an architecture whose name gives a word size that the matrix does not have.
    pub fn outside_bits(self) -> Choice<'a> {
        let reason = "`arch` asks for this word size, but `bits` does not list it (add it there)";
        self.unserved(None, Verdict::Skipped, reason.into())
    }

    fn unserved(self, place: Option<&Place<'a>>, verdict: Verdict, reason: String) -> Choice<'a> {
        let (mpi, install) = (self.mpi_as_shown(), Err((verdict, reason)));
        Choice { asked: self, place: place.cloned(), mpi, install, unbuilt: None, built_with: None }
    }
}

pub fn choose<'a>(
    scenario: &Scenario,
    world: &PlanContext<'a>,
    asked: Asked<'a>,
) -> Vec<Choice<'a>> {
    let places = match places(&scenario.place, world.inventory, asked.nodes) {
        Ok(places) if scenario.place.every_node => {
            // A node that failed its survey is an error. One that the scheduler did not grant is no node.
            let granted =
                |place: Place<'a>| place.with_usable_nodes(|it| world.facts[it].is_some());
            places.into_iter().map(granted).flat_map(Place::in_groups).collect()
        }
        Ok(places) => {
            let usable = |place: Place<'a>| place.with_usable_nodes(|it| world.reached(it).is_ok());
            places.into_iter().map(usable).collect_vec()
        }
        Err(reason) => return vec![asked.unserved(None, Verdict::Skipped, reason)],
    };
    let mut choices = places.iter().flat_map(|place| choose_at(place, world, asked)).collect_vec();
    if !choices.is_empty() {
        choices.extend(lacking_in_groups(&places, &choices, world));
        return choices;
    }
    let hosts = places.iter().filter_map(|place| world.reached(place.hosts[0]).ok()).collect_vec();
    let only_place = places.iter().exactly_one().ok();
    vec![asked.unserved(only_place, Verdict::Skipped, nothing_serves(asked, &hosts))]
}

/// With `every_node`, a skipped choice for each group that lacks an install which another of its cluster has.
fn lacking_in_groups<'a>(
    places: &[Place<'a>],
    choices: &[Choice<'a>],
    world: &PlanContext,
) -> Vec<Choice<'a>> {
    let key = |place: &Place<'a>, choice: &Choice| (place.name, place.group, choice.mpi.clone());
    let grouped = choices.iter().filter_map(|choice| Some((choice.place.as_ref()?, choice)));
    let grouped = grouped.filter(|(place, choice)| place.group.is_some() && choice.install.is_ok());
    let served: HashSet<_> =
        choices.iter().filter_map(|it| Some(key(it.place.as_ref()?, it))).collect();
    let mut lacking = Vec::new();
    for (own, choice) in grouped.unique_by(|(place, choice)| (place.name, choice.mpi.clone())) {
        for place in
            places.iter().filter(|it| it.name == own.name && !served.contains(&key(it, choice)))
        {
            let (Ok(host), Some(mpi)) = (world.reached(place.hosts[0]), &choice.mpi) else {
                continue;
            };
            let reason = format!(
                "{} has no {mpi} like that of the other nodes (`harness doctor` shows what it has)",
                host.name
            );
            let install = Err((Verdict::Skipped, reason));
            lacking.push(Choice { place: Some(place.clone()), install, ..choice.clone() });
        }
    }
    lacking
}

/// One choice for each install that `names` stand for, at the same place and for the same machine.
pub fn builders<'a>(
    choice: Choice<'a>,
    names: &'a [String],
    world: &PlanContext<'a>,
) -> Vec<Choice<'a>> {
    let with = |name: &str, install| Choice {
        built_with: Some(Builder { name: name.into(), install }),
        ..choice.clone()
    };
    let (Some(place), Ok(install), false) = (&choice.place, &choice.install, names.is_empty())
    else {
        let unserved = names.iter().map(|name| with(name, None)).collect_vec();
        return if names.is_empty() { vec![choice] } else { unserved };
    };
    let (arch, bits) = install.target.map(|target| (target.arch, target.bits)).unzip();
    let mut choices = Vec::new();
    for name in names {
        let asked =
            Asked { mpi: Some(name), arch, bits: choice.asked.bits.or(bits), ..choice.asked };
        let mut builders = choose_at(place, world, asked);
        if builders.is_empty() {
            let hosts = world.reached_among(&place.hosts[..1]).collect_vec();
            builders.push(asked.unserved(None, Verdict::Skipped, nothing_serves(asked, &hosts)));
        }
        choices.extend(builders.into_iter().map(|builder| {
            let name = builder.mpi.as_deref().unwrap_or(name);
            let (verdict, why) = match builder.install {
                Ok(install) => return with(name, Some(install)),
                Err(refusal) => refusal,
            };
            // That the other install would not build is no failure of this one.
            let verdict = if verdict.is_failure() { Verdict::Error } else { verdict };
            let unbuilt = builder.unbuilt.filter(|it| it.built.state == BuildState::Unbuilt);
            Choice {
                install: Err((verdict, format!("`built_with`: {why}"))),
                unbuilt,
                ..with(name, None)
            }
        }));
    }
    choices
}

fn choose_at<'a>(place: &Place<'a>, world: &PlanContext<'a>, asked: Asked<'a>) -> Vec<Choice<'a>> {
    let choice = |name: &str, install| Choice {
        asked,
        place: Some(place.clone()),
        mpi: Some(name.into()),
        install,
        unbuilt: None,
        built_with: None,
    };
    let hosts: Result<Vec<_>, _> = place.hosts.iter().map(|host| world.reached(*host)).collect();
    let host = match hosts {
        Ok(hosts) => hosts[0],
        Err((verdict, reason)) => {
            let declared = world.inventory.hosts[place.hosts[0]].installs.as_deref();
            let Some(declared) = declared else {
                return vec![asked.unserved(Some(place), verdict, reason)];
            };
            let names = declared.iter().map(|install| (install.name.as_str(), "")).collect_vec();
            let named = names.iter().filter(|install| is_asked_for(asked.mpi, install, &names));
            return named.map(|(name, _)| choice(name, Err((verdict, reason.clone())))).collect();
        }
    };
    if host.installs.is_empty() {
        let advice = "install one, or declare it in the inventory";
        let reason = format!("no MPI was found on {} ({advice})", host.name);
        return vec![asked.unserved(Some(place), Verdict::Skipped, reason)];
    }
    let of_arch = |install: &&Arc<InstallFacts>| {
        asked.arch.zip(arch_of(install, host)).is_none_or(|(asked, own)| asked == own)
    };
    let candidates = named(asked.mpi, host).into_iter().filter(of_arch).collect_vec();
    let has_bits = |install: &InstallFacts| {
        asked.bits.zip(install.target).is_none_or(|(bits, target)| bits == target.bits)
    };
    let kind = |install: &InstallFacts| {
        (install.build.family.clone(), install.target.map(|target| target.arch))
    };
    // An install of the other word size stays, to try `-m32` or to say why not, unless its family has both sizes.
    let has_twin = |install: &InstallFacts| {
        candidates.iter().any(|other| has_bits(other) && kind(other) == kind(install))
    };
    let chosen = candidates.iter().filter(|install| has_bits(install) || !has_twin(install));
    let judge = |install: &Arc<InstallFacts>| {
        let name = &install.name;
        let guess = || (possible_families(install, host), arch_of(install, host));
        let obstacle =
            install.built.as_ref().and_then(|_| unbuilt::obstacle(place, world, name, guess()));
        if let Some((verdict, reason, unbuilt)) = obstacle {
            return Choice { unbuilt, ..choice(name, Err((verdict, reason))) };
        }
        let Some(error) = &install.error else { return choice(name, Ok(Arc::clone(install))) };
        let is_at_fault = !install.is_something_else && !install.is_unused;
        let verdict = if is_at_fault { Verdict::Error } else { Verdict::Skipped };
        choice(name, Err((verdict, format!("cannot use {name} on {}: {error}", host.name))))
    };
    chosen.map(|install| judge(install)).collect()
}

/// What is yet to be built will run on its host, unless it has an emulator.
fn arch_of(install: &InstallFacts, host: &HostFacts) -> Option<Arch> {
    let hosts = host.target.filter(|_| install.lacks_its_build() && !install.emulated);
    install.target.or(hosts).map(|target| target.arch)
}

fn possible_families(install: &InstallFacts, host: &HostFacts) -> Vec<&'static str> {
    let chooses =
        |family: &&str| named(Some(family), host).iter().any(|one| one.name == install.name);
    mpi::family_names().filter(chooses).collect()
}

fn named<'a>(wanted: Option<&str>, host: &'a HostFacts) -> Vec<&'a Arc<InstallFacts>> {
    let installs = || host.installs.iter();
    let names = installs().map(|it| (it.name.as_str(), it.build.family.as_str())).collect_vec();
    let chosen = installs().zip(&names).filter(|(_, name)| is_asked_for(wanted, name, &names));
    chosen.map(|(install, _)| install).collect()
}

/// An install's name, else a family, else a glob. Each install comes as its name and its family,
/// which is empty if it could not be examined.
fn is_asked_for(wanted: Option<&str>, (name, family): &(&str, &str), all: &[(&str, &str)]) -> bool {
    let Some(wanted) = wanted else { return true };
    if all.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted)) {
        return name.eq_ignore_ascii_case(wanted);
    }
    match mpi::family_named(wanted) {
        // An install that could not be examined may be this family's. An extra error is better than a lost case.
        Some(wanted) if family.is_empty() => {
            name.contains(wanted) || !mpi::family_names().any(|other| name.contains(other))
        }
        Some(wanted) => wanted == *family,
        None => names_install(wanted, name),
    }
}

fn nothing_serves(asked: Asked, hosts: &[&HostFacts]) -> String {
    let installs = |wanted| hosts.iter().flat_map(move |host| named(wanted, host));
    let mut needs = Vec::new();
    if let Some(wanted) = asked.mpi.filter(|_| installs(asked.mpi).next().is_none()) {
        let there = installs(None).map(|install| &install.name).unique().join(", ");
        let there = if there.is_empty() { there } else { format!(" (there are: {there})") };
        let names = installs(None).map(|install| install.name.as_str());
        let families = mpi::family_names().map(|it| -> &str { it });
        let meant = match values::nearest(wanted, names.chain(families)) {
            Some(name) if mpi::family_named(wanted).is_none() => {
                format!(" (did you mean `{name}`?)")
            }
            _ => String::new(),
        };
        needs.push(format!("no host has an MPI called `{wanted}`{there}{meant}"));
    }
    if let Some(arch) = asked.arch {
        let among = if needs.is_empty() { asked.mpi } else { None };
        let there = installs(among).filter_map(|it| Some(it.target?.arch)).unique().collect_vec();
        if !there.is_empty() && !there.contains(&arch) {
            needs.push(format!(
                "no host has {} for {}, only for {} (add such a host, or an install with an `emulator`)",
                among.unwrap_or("an MPI"),
 arch.name_at(asked.bits),
                there.iter().join(", ")
            ));
        }
    }
    needs.join("; ")
}
