//! MPICH, from MPICH2 1.4. Its device is fixed when it is built, and each has a file: `ch3` and `ch4`.

mod ch3;
mod ch4;

use super::job::LaunchBuilder;
use super::pattern::Pattern;
use super::proof::Evidence;
use super::transport::Route;
use super::version::Version;
use super::{Family, Query, Reports, hydra, libfabric, ucx};
use crate::model::MpiBuild;

pub(super) static FAMILY: Family = Family {
    name: "mpich",
    title: "MPICH",
    aliases: &["mpich2", "mpich3"],
    queries: &[MPICHVERSION, MPICH2VERSION],
    launcher_shares_version: true,
    launcher_needs_same_word_size: false,
    maps_huge_shared_memory: false,
    identify,
    configure,
    transport_evidence,
    hides_cma_calls: |_| false,
    has_only_tcp,
    core_libraries: &["libmpi", "libmpich"],
    other_libraries: "libmpi(ch)?(cxx|fort|f90)(_abi)?|libfmpich",
    diagnostics: ch4::SUMMARY_LINES,
};

/// Another family's launchers, and libraries that say all that these tools would.
const NEED_NO_TOOL: &[&str] = &["(Open MPI)", "(OpenRTE)", "MPICH Version:", "MVAPICH Version:"];
const MPICHVERSION: Query =
    Query { name: "mpichversion", command: &["mpichversion"], not_under: NEED_NO_TOOL };
const MPICH2VERSION: Query =
    Query { name: "mpich2version", command: &["mpich2version"], not_under: NEED_NO_TOOL };

static VERSION: Pattern = Pattern::new(r"(?m)^\w+ Version *:[ \t]*(\S+)");
static DEVICE: Pattern = Pattern::new(r"(?m)^\w+ Device *:[ \t]*(\S.*)");
static COMPILER: Pattern = Pattern::new(r"(?m)^\w+ CC *:[ \t]*(\S+)");
static CONFIGURE: Pattern = Pattern::new(r"(?m)^\w+ configure *:(.*)");

fn identify(reports: &Reports) -> Option<MpiBuild> {
    if !hydra::is_launcher(reports) {
        return None;
    }
    let mut build = describe(&FAMILY, reports);
    if !reports.launcher_is_foreign {
        build.version = build.version.or(build.launcher_version.clone());
    }
    build.components = components(&build, reports, build.release() >= Version(4, 3, 0));
    Some(build)
}

/// What the library says of itself, else what its `mpichversion` printed, under either of its names.
pub(super) fn version_report(reports: &Reports) -> &str {
    let answers = [
        &reports.library_version,
        reports.answer_about_library(&MPICHVERSION),
        reports.answer_about_library(&MPICH2VERSION),
    ];
    answers.into_iter().find(|answer| VERSION.first(answer).is_some()).unwrap_or_default()
}

/// A build without its components, from [`version_report`] and failing that from its own Hydra.
pub(super) fn describe(family: &Family, reports: &Reports) -> MpiBuild {
    let report = version_report(reports);
    let of_hydra =
        if reports.launcher_is_foreign { None } else { hydra::configure_arguments(reports) };
    let mut build = MpiBuild {
        family: family.name.to_owned(),
        version: VERSION.first(report).map(str::to_owned),
        launcher_version: hydra::version(reports).map(str::to_owned),
        configure: CONFIGURE.first(report).or(of_hydra).map(str::to_owned),
        built_by: COMPILER.first(report).map(str::to_owned),
        ..MpiBuild::default()
    };
    build.device = DEVICE.first(report).or(build.configured("--with-device")).map(str::to_owned);
    build
}

pub(super) fn components(build: &MpiBuild, reports: &Reports, has_own_cma: bool) -> Vec<String> {
    if is_ch4(build) {
        ch4::components(build, reports, has_own_cma)
    } else {
        ch3::components(build)
    }
}

fn is_ch4(build: &MpiBuild) -> bool {
    match &build.device {
        Some(device) => device.starts_with("ch4"),
        None => build.release() >= Version(3, 4, 0),
    }
}

pub(super) fn configure(draft: &mut LaunchBuilder) {
    hydra::place_ranks(draft, hydra::Dialect::Mpich);
    if draft.job.is_plain {
        return;
    }
    if is_ch4(draft.build) { ch4::configure(draft) } else { ch3::configure(draft) }
}

/// Whether the job had no network but TCP.
pub(super) fn has_only_tcp(build: &MpiBuild, output: &str) -> bool {
    let netmods = build.components.iter().filter_map(|component| component.strip_prefix("netmod:"));
    netmods.eq(["tcp"]) || libfabric::chose_tcp(output)
}

/// ch3 says nothing of its choice.
pub(super) fn transport_evidence(route: Route, output: &str) -> Vec<Evidence> {
    let by_library = libfabric::transport_evidence(route, output)
        .or_else(|| ucx::transport_evidence(route, output));
    by_library.or_else(|| ch4::transport_evidence(route, output)).into_iter().collect()
}
