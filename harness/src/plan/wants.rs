//! What the survey has to look for before these scenarios can be planned.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::Filters;
use super::recipe::sanitizer_flags;
use super::variant::word_size_flag;
use crate::config::inventory::Inventory;
use crate::config::scenario::{ProgramKind, Scenario, Tests, names_install};
use crate::hosts::survey::SurveyRequest;
use crate::mpi;

pub fn wants(scenarios: &[Arc<Scenario>]) -> SurveyRequest {
    let mut wants = SurveyRequest::default();
    for Scenario { matrix, sanitize, .. } in scenarios.iter().map(Arc::as_ref) {
        for program in &matrix.programs {
            match &program.kind {
                ProgramKind::Installed(file_names) => {
                    wants.programs.extend(file_names.iter().cloned())
                }
                ProgramKind::Command(_) => {
                    let listed = program.suite.iter().flat_map(Tests::listed).flatten();
                    let tests = listed.map(|test| Some(&**test)).chain([None]);
                    wants.commands.extend(tests.filter_map(|test| program.executable(test)))
                }
                ProgramKind::Built(_) | ProgramKind::Abi => {}
            }
        }
        let sizes =
            matrix.bits.iter().copied().chain(matrix.arches.iter().filter_map(|(_, bits)| *bits));
        wants.flags.extend(sizes.map(|bits| vec![word_size_flag(bits)]));
        wants.flags.extend((!sanitize.is_empty()).then(|| sanitizer_flags(sanitize)));
    }
    wants
}

/// The declared installs that no case can use, whatever a survey would find them to be.
pub fn unused_installs(
    scenarios: &[Arc<Scenario>],
    inventory: &Inventory,
    filters: &Filters,
) -> BTreeSet<String> {
    let of_hosts = inventory.hosts.iter().flat_map(|host| &host.installs);
    let of_hosts =
        of_hosts.map(|installs| installs.iter().map(|it| it.name.as_str()).collect_vec());
    let (mut declared, mut used) = (BTreeSet::new(), BTreeSet::new());
    let only = filters.only.values_of("mpi");
    for names in of_hosts.unique() {
        for scenario in scenarios {
            let matrix = &scenario.matrix;
            let is_narrowed = filters.ids.is_none() && !sets_installs_against_each_other(scenario);
            let only = if is_narrowed { &only[..] } else { &[] };
            used.extend(names.iter().copied().filter(|name| {
                let may_choose = |wanted: &String| may_stand_for(wanted, name, &names);
                let allows = |list: &[String]| list.is_empty() || list.iter().any(may_choose);
                (allows(&matrix.mpis) && allows(only)) || matrix.built_with.iter().any(may_choose)
            }));
        }
        declared.extend(names);
    }
    declared.difference(&used).map(|name| (*name).to_owned()).collect()
}

/// Only a survey can tell an install's family, so a family's name stands for all, unless an install has that name.
fn may_stand_for(wanted: &str, install: &str, all: &[&str]) -> bool {
    let is_a_name = |family: &str| {
        family.eq_ignore_ascii_case(wanted) && all.iter().any(|it| it.eq_ignore_ascii_case(family))
    };
    names_install(wanted, install) || mpi::family_named(wanted).is_some_and(|it| !is_a_name(it))
}

/// Whether one install's cases depend on what the others are: a base, a twin of the other word size, or the
/// install that a command is linked against.
fn sets_installs_against_each_other(Scenario { matrix, compare, .. }: &Scenario) -> bool {
    let has_a_command = matrix.programs.iter().any(|it| matches!(it.kind, ProgramKind::Command(_)));
    compare.sides.is_some()
        || !matrix.bits.is_empty()
        || !matrix.arches.is_empty()
        || (has_a_command && matrix.mpis.is_empty())
}
