//! Tests of plans from made-up facts, for machines and faults that the test lab does not have.

use super::*;
use crate::config::{inventory, scenario};
use crate::model::{Arch, Bits, ByteOrder, Install, InstallFacts, MpiBuild, Target};

fn install(name: &str, family: &str, arch: Arch, bits: Bits) -> InstallFacts {
    let version = Some("4.1.0".into());
    InstallFacts {
        name: name.into(),
        build: MpiBuild { family: family.into(), version, ..MpiBuild::default() },
        mpiexec: "mpiexec".into(),
        target: Some(Target { arch, bits, byte_order: ByteOrder::Little }),
        ..InstallFacts::default()
    }
}

fn native(name: &str, family: &str) -> InstallFacts {
    install(name, family, Arch::X86_64, Bits::B64)
}

fn host(name: &str, installs: impl IntoIterator<Item = InstallFacts>) -> HostFacts {
    let installs = installs.into_iter().map(Arc::new).collect();
    HostFacts { name: name.into(), slots: 2, processors: 2, installs, ..HostFacts::default() }
}

fn down(name: &str) -> HostFacts {
    HostFacts { error: Some("no route".into()), ..host(name, []) }
}

/// The hosts as an inventory lists them, with what the survey found.
struct Lab {
    inventory: Inventory,
    facts: Vec<HostFacts>,
    filters: Filters,
}

impl Lab {
    fn new(facts: impl Into<Vec<HostFacts>>) -> Self {
        let facts = facts.into();
        let entry =
            |host: &HostFacts| inventory::Host { name: host.name.clone(), ..Default::default() };
        let inventory =
            Inventory { hosts: facts.iter().map(entry).collect(), ..Inventory::default() };
        Self { inventory, facts, filters: Filters::default() }
    }

    fn declaring(mut self, host: usize, names: &[&str]) -> Self {
        let entry = |name: &&str| Install { name: (*name).into(), ..Default::default() };
        self.inventory.hosts[host].installs = Some(names.iter().map(entry).collect());
        self
    }

    /// Each scenario is given as the rest of its matrix, and then the rest of its file.
    fn plan(&self, scenarios: &[(&str, &str)]) -> Plan {
        let folder = tempfile::tempdir().unwrap();
        let load = |(number, (axes, rest)): (usize, &(&str, &str))| {
            let path = folder.path().join(format!("s{number}.yaml"));
            let program = "programs: {app: {command: $APP, expect: null}}";
            std::fs::write(&path, format!("{program}\nmatrix: {{program: app, {axes}}}\n{rest}"))
                .unwrap();
            Arc::new(scenario::load(path.as_path().try_into().unwrap()).unwrap())
        };
        let scenarios = scenarios.iter().enumerate().map(load).collect_vec();
        let facts = self.facts.iter().map(Some).collect();
        let world = PlanContext { inventory: &self.inventory, facts, listings: Listings::new() };
        plan(&scenarios, &world, &self.filters).unwrap()
    }

    fn cases(&self, axes: &str, rest: &str) -> Vec<String> {
        self.plan(&[(axes, rest)]).cases.iter().map(outline).collect()
    }
}

fn outline(case: &Case) -> String {
    let name = case.name.trim_start_matches("app ");
    match &case.readiness {
        Readiness::Runnable(_) => name.to_owned(),
        Readiness::Comparable(_) | Readiness::Unlisted(..) => format!("{name}: no job"),
        Readiness::NotRunnable(verdict, reason) => format!("{name}: {verdict}: {reason}"),
    }
}

fn selector(key: &str, value: &str) -> Selector {
    let mut selector = Selector::default();
    selector.allow(key, value, [].into_iter()).unwrap();
    selector
}

#[test]
fn mpi_is_an_installs_name_else_a_family_else_a_glob() {
    let lab = Lab::new([
        host("a", [native("mpich", "mpich"), native("mpich-old", "mpich")]),
        host("b", [native("vendor", "mpich"), native("ompi-4", "openmpi")]),
    ]);
    assert_eq!(lab.cases("mpi: MPICH", ""), ["mpich on a", "vendor on b"]);
    assert_eq!(lab.cases("mpi: Open MPI", ""), ["ompi-4 on b"]);
    assert_eq!(lab.cases("mpi: ['mpich*', '*-old']", ""), ["mpich on a", "mpich-old on a"]);
    assert_eq!(lab.cases("", "exclude: {mpi: mpich}"), ["mpich-old on a", "ompi-4 on b"]);
}

#[test]
fn what_nothing_serves_is_one_skipped_case_that_names_every_need() {
    let lab = Lab::new([
        host("a", [native("mpich", "mpich")]),
        host("b", [install("openmpi", "openmpi", Arch::S390x, Bits::B64)]),
    ]);
    let no_intel = "skipped: no host has an MPI called `intel` (there are: mpich, openmpi)";
    assert_eq!(lab.cases("mpi: intel, arch: s390x", ""), [format!("intel s390x: {no_intel}")]);
    let no_sparc = "no host has an MPI for sparc64, only for x86_64, s390x (add such a host, or an install with an `emulator`)";
    let cases = lab.cases("mpi: intel, arch: sparc64", "");
    assert_eq!(cases, [format!("intel sparc64: {no_intel}; {no_sparc}")]);
    let cases = lab.cases("mpi: mpich, arch: s390x", "");
    let no_mpich = no_sparc
        .replace("an MPI for sparc64, only for x86_64, s390x", "mpich for s390x, only for x86_64");
    assert_eq!(cases, [format!("mpich s390x: skipped: {no_mpich}")]);
    let cases = lab.cases("", "where: {tags: ib}");
    assert_eq!(cases, ["app: skipped: the inventory has no host tagged `ib` (add one)"]);
    let no_mpi = "no MPI was found on bare (install one, or declare it in the inventory)";
    assert_eq!(Lab::new([host("bare", [])]).cases("", ""), [format!("on bare: skipped: {no_mpi}")]);
}

#[test]
fn an_install_of_the_other_word_size_says_why_not_unless_it_has_a_twin() {
    let narrow = install("mpich-32", "mpich", Arch::X86_64, Bits::B32);
    let lab =
        Lab::new([host("a", [native("mpich-64", "mpich"), narrow, native("ompi", "openmpi")])]);
    let cases = lab.cases("bits: 32", "");
    assert_eq!((cases.len(), cases[0].as_str()), (2, "mpich-32 bits=32 on a"));
    assert!(cases[1].contains("skipped: there is no 32-bit install beside ompi"), "{cases:?}");
    assert_eq!(lab.cases("mpi: mpich, arch: i386, bits: [32, 64]", ""), ["mpich-32 i386 on a"]);
}

#[test]
fn an_architecture_that_fits_none_of_the_word_sizes_is_skipped_and_not_lost() {
    let lab = Lab::new([host("a", [native("mpich", "mpich")])]);
    let skipped =
        "i386: skipped: `arch` asks for this word size, but `bits` does not list it (add it there)";
    let cases = lab.cases("arch: [i386, amd64], bits: 64", "");
    assert_eq!(cases, [skipped, "mpich x86_64 bits=64 on a"]);
}

#[test]
fn each_value_of_only_that_no_case_has_is_named() {
    let mut lab = Lab::new([host("a", [native("mpich", "mpich"), native("ompi", "openmpi")])]);
    for (key, value) in [("mpi", "openmpi"), ("mpi", "mpihc"), ("ranks", "1"), ("program", "ap")] {
        lab.filters.only.allow(key, value, [].into_iter()).unwrap();
    }
    let unmatched = lab.plan(&[("ranks: [1, 2]", "")]).unmatched;
    assert_eq!(unmatched.iter().join(", "), "--only mpi=mpihc, --only program=ap");
}

#[test]
fn a_host_that_is_down_has_errors_under_the_ids_that_it_has_when_up() {
    let names = ["mpich-4", "openmpi-5"];
    let up = Lab::new([host("a", [native(names[0], "mpich"), native(names[1], "openmpi")])]);
    let lost = Lab::new([down("a")]).declaring(0, &names);
    for axes in ["", "mpi: mpich", "mpi: '*-5', transport: tcp"] {
        let ids =
            |lab: &Lab| lab.plan(&[(axes, "")]).cases.into_iter().map(|case| case.id).collect_vec();
        assert_eq!(ids(&lost), ids(&up), "{axes}");
        let cases = lost.cases(axes, "");
        assert!(cases.iter().all(|case| case.ends_with("error: cannot use a: no route")));
    }
    let cases = lost.cases("mpi: intel, arch: s390x", "");
    assert_eq!(cases, ["intel s390x on a: skipped: no host has an MPI called `intel`"]);
    assert_eq!(Lab::new([down("a")]).cases("", ""), ["on a: error: cannot use a: no route"]);
}

#[test]
fn an_install_that_could_not_be_examined_is_an_error_wherever_it_might_have_served() {
    let broken = |name: &str| InstallFacts {
        name: name.into(),
        error: Some("gone".into()),
        ..Default::default()
    };
    let lab = Lab::new([host("a", [broken("vendor"), broken("openmpi-5")])]);
    let cases = lab.cases("mpi: mpich, arch: s390x", "");
    assert_eq!(cases, ["vendor s390x on a: error: cannot use vendor on a: gone"]);
}

#[test]
fn a_requirement_stays_open_while_one_of_its_cases_may_run() {
    let lab = Lab::new([host("a", [native("mpich", "mpich")]), host("bare", [])]);
    let plan = lab.plan(&[("", "require: {program: app}")]);
    assert_eq!(plan.requirements.len(), 1);
    assert!(outline(&plan.cases[1]).contains("skipped"));
    let skipped =
        crate::model::CaseResult { reason: "it declined".into(), ..plan.cases[1].result() };
    let failed = plan.requirements[0].fail(skipped);
    assert_eq!(failed.verdict, Verdict::Error);
    assert_eq!(failed.reason, "program=app is required, but it declined");
}

#[test]
fn an_unmet_requirement_turns_skips_into_errors_and_leaves_errors_their_reasons() {
    let lab = Lab::new([host("bare", []), down("b")]);
    let unmet = "on bare: error: program=app is required, but no MPI was found on bare (install one, or declare it in the inventory)";
    let cases = lab.cases("", "require: {program: app}");
    assert_eq!(cases, [unmet, "on b: error: cannot use b: no route"]);
}

#[test]
fn a_requirement_that_no_case_matches_becomes_one_case() {
    let mut lab = Lab::new([host("a", [native("mpich", "mpich")])]);
    lab.filters.require.push(selector("transport", "knem"));
    let cases = lab.cases("", "require: {transport: knem}");
    assert_eq!(cases.len(), 2);
    assert!(cases[1].ends_with("error: transport=knem is required, but no case matches it"));
}

#[test]
fn only_the_command_lines_requirement_is_met_by_another_scenario() {
    let mut lab = Lab::new([host("a", [native("mpich", "mpich")])]);
    let errors = |plan: Plan| plan.cases.iter().filter(|case| case.work().is_none()).count();
    assert_eq!(errors(lab.plan(&[("ranks: 1", "require: {ranks: 2}"), ("ranks: 2", "")])), 1);
    lab.filters.require.push(selector("ranks", "2"));
    assert_eq!(errors(lab.plan(&[("ranks: 1", ""), ("ranks: 2", "")])), 0);
}

#[test]
fn a_requirement_from_the_command_line_lapses_only_where_an_earlier_run_met_it() {
    let mut lab = Lab::new([host("a", [native("mpich", "mpich")])]);
    let first = lab.plan(&[("ranks: 1", "")]).cases.remove(0).id;
    let by_value = Filters { only: selector("ranks", "1"), ..Filters::default() };
    let by_id = Filters { ids: Some([first].into()), ..Filters::default() };
    for (filters, was_met) in [(by_value, false), (by_id, true)] {
        lab.filters = filters;
        assert_eq!(lab.cases("ranks: [1, 2]", "require: {ranks: 2}"), ["mpich ranks=1 on a"]);
        lab.filters.require.push(selector("ranks", "2"));
        let cases = lab.cases("ranks: [1, 2]", "").concat();
        assert_eq!(cases.contains("ranks=2 is required"), !was_met);
        lab.filters.require.push(selector("ranks", "3"));
        assert!(lab.cases("ranks: [1, 2]", "").concat().contains("ranks=3 is required"));
    }
}

#[test]
fn values_that_look_alike_get_different_ids_that_are_safe_as_file_names() {
    let lab = Lab::new([host("../a b", [native("mpich", "mpich")])]);
    let plan = lab.plan(&[("", "vars: {v: ['a b', a-b, A-B, '']}\nenv: {V: '{{ v }}'}")]);
    assert_eq!(plan.cases.len(), 4);
    let safe = regex::regex!("^s0-app-mpich-a-b-[0-9a-f]{12}$");
    assert!(plan.cases.iter().all(|case| safe.is_match(&case.id)));
}

fn shards(lab: &mut Lab, count: u32, axes: &str, rest: &str) -> Vec<Plan> {
    let of = |number| {
        lab.filters.shard = Some(Shard { number, count });
        lab.plan(&[(axes, rest)])
    };
    (1..=count).map(of).collect()
}

#[test]
fn shards_share_out_every_case_alike_whatever_is_discovered() {
    let axes = "ranks: [1, 2, 3, 4, 5, 6, 7, 8]";
    let both = || [native("old", "mpich"), native("new", "mpich")];
    let narrow = install("mpich-4.1", "mpich", Arch::Sparc64, Bits::B32);
    for hosts in [[host("a", both()), host("b", both())], [down("a"), host("b", [narrow])]] {
        let mut lab = Lab::new(hosts);
        let whole = lab.cases(axes, "");
        let plans = shards(&mut lab, 3, axes, "");
        let together = plans.iter().flat_map(|plan| &plan.cases).map(outline);
        assert_eq!(together.sorted().collect_vec(), whole.into_iter().sorted().collect_vec());
        let ranks =
            |plan: &Plan| plan.cases.iter().map(|case| &case.params["ranks"]).unique().join("");
        assert_eq!(plans.iter().map(ranks).collect_vec(), ["4", "23678", "15"]);
    }
}

#[test]
fn a_requirement_is_one_shards_business() {
    let mut lab = Lab::new([host("a", [native("new", "mpich")])]);
    let plans = shards(&mut lab, 4, "ranks: [1, 2, 3, 4]", "require: [{ranks: 3}, {arch: s390x}]");
    let errors = plans.iter().flat_map(|plan| &plan.cases).filter(|case| case.work().is_none());
    assert_eq!(errors.count(), 1);
    for plan in plans {
        let runs_it =
            plan.cases.iter().any(|case| case.params.get("ranks").is_some_and(|n| n == "3"));
        assert_eq!(plan.requirements.len(), usize::from(runs_it));
    }
}
