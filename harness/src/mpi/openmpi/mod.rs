//! Open MPI, from 1.2. This file recognises a build. `launcher` writes the command line, `transports` chooses the MCA
//! parameters, `parameters` sets them, and `evidence` reads which components a job used.

pub mod evidence;
mod launcher;
mod parameters;
mod transports;

use itertools::Itertools;

use super::pattern::Pattern;
use super::version::Version;
use super::{Family, Query, Reports, libfabric, ucx};
use crate::model::MpiBuild;
use crate::support::text::file_name;

pub(super) static FAMILY: Family = Family {
    name: "openmpi",
    title: "Open MPI",
    aliases: &["ompi"],
    queries: &[OMPI_INFO],
    launcher_shares_version: true,
    launcher_needs_same_word_size: true,
    maps_huge_shared_memory: false,
    identify,
    configure: launcher::configure,
    transport_evidence: evidence::transport_evidence,
    // Where libc has no wrapper it brings its own, and 1.x is as old as such a libc.
    hides_cma_calls: |build| build.release() < Version(2, 0, 0),
    has_only_tcp: |_, _| false,
    core_libraries: &["libmpi"],
    // `libmca_common_dstore` is PMIx's.
    other_libraries: "libmpi_(cxx|f77|f90|mpifh|usempi[a-z0-9_]*|java)|\
        libopen-(pal|rte)|libopen_mpi|liboshmem|libompitrace|\
        libmca_common_(sm|ofi|ucx|mx|verbs[a-z_]*|ompio|monitoring|cuda|libfabric)",
    diagnostics: evidence::VERBOSE_LINES,
};

/// `--all` is the one way to see every parameter both before and after `--level` was added.
const OMPI_INFO: Query = Query {
    name: "ompi_info",
    command: &["ompi_info", "--parsable", "--all"],
    not_under: &["HYDRA"],
};

/// `prterun (PRRTE) 3.0.6` is left out: that number is not Open MPI's.
static LAUNCHER_VERSION: Pattern = Pattern::new(r"\((?:Open MPI|OpenRTE)\) (\d\S*)");
static VERSION: Pattern = Pattern::new(r"(?m)^ompi:version:full:(\S+)");
static CONFIGURE: Pattern = Pattern::new(r"(?m)^config:cli:(.*)");
static COMPILER: Pattern = Pattern::new(r"(?m)^compiler:c:command:(.+)");
static COMPILER_VERSION: Pattern = Pattern::new(r"(?m)^compiler:c:version:(.+)");
static COMPONENT: Pattern =
    Pattern::new(r"(?m)^mca:((?:btl|pml|mtl|smsc|osc|coll|io|fcoll|sharedfp):\w+):version:");
static VADER_MECHANISM: Pattern =
    Pattern::new(r"btl_vader_single_copy_mechanism:enumerator:value:\d+:(knem|cma|xpmem)");
static SM_HAS_KNEM: Pattern = Pattern::new(r"btl_sm_have_knem_support:value:(\w+)");
/// Its default is -1 in a build with knem, and 0 in any other.
static SM_USES_KNEM: Pattern = Pattern::new(r"btl_sm_use_knem:value:(-?\d+)");
static CONNECTION_SCHEMES: Pattern =
    Pattern::new(r"btl_openib_cpc_include:help:.*\(valid values: ([\w,]+)\)");

fn identify(reports: &Reports) -> Option<MpiBuild> {
    let launcher_version = LAUNCHER_VERSION.first(&reports.launcher_version);
    let is_own_launcher = launcher_version.is_some()
        || reports.launcher_version.contains("(PRRTE)")
        || ["orterun", "prterun", "prte"].contains(&file_name(&reports.launcher));
    if !is_own_launcher {
        return None;
    }
    let info = reports.answer(&OMPI_INFO);
    let mut build = MpiBuild {
        family: FAMILY.name.to_owned(),
        version: VERSION.first(info).or(launcher_version).map(str::to_owned),
        launcher_version: launcher_version.map(str::to_owned),
        configure: CONFIGURE.first(info).map(str::to_owned),
        built_by: COMPILER
            .first(info)
            .map(|name| [name].into_iter().chain(COMPILER_VERSION.first(info)).join(" ")),
        ..MpiBuild::default()
    };
    build.components = components(&build, reports);
    Some(build)
}

fn components(build: &MpiBuild, reports: &Reports) -> Vec<String> {
    let info = reports.answer(&OMPI_INFO);
    let mut components = COMPONENT.distinct(info).into_iter().map(str::to_owned).collect_vec();
    components.extend(VADER_MECHANISM.distinct(info).iter().map(|name| format!("vader:{name}")));
    // 1.7 to 1.8.3 do not print how they were configured, and nothing else says whether their sm BTL
    // has cma. It is tried, and the proof tells.
    let may_have_cma = build.configure.is_none() && build.release() >= Version(1, 7, 0);
    let has_knem = match SM_HAS_KNEM.first(info) {
        Some(value) => matches!(value, "1" | "true"),
        None => {
            SM_USES_KNEM.first(info).is_some_and(|value| value != "0")
                || build.is_configured_with("--with-knem")
        }
    };
    let has_cma = build.is_configured_with("--with-cma") || (may_have_cma && !info.is_empty());
    if build.release() < Version(3, 0, 0) {
        components.extend(has_knem.then(|| "sm:knem".to_owned()));
        components.extend(has_cma.then(|| "sm:cma".to_owned()));
    }
    let schemes = CONNECTION_SCHEMES.first(info).into_iter().flat_map(|names| names.split(','));
    components.extend(schemes.map(|name| format!("cpc:{name}")));
    if info.contains("option:debug:yes") {
        components.push(transports::DEBUG_BUILD.to_owned());
    }
    if info.contains("btl_tcp_if_exclude:source:file") {
        components.push(transports::SITE_EXCLUDES_INTERFACES.to_owned());
    }
    if components.iter().any(|component| component == "pml:ucx") {
        components.extend(ucx::components(reports));
    }
    if components.iter().any(|component| component == "mtl:ofi") {
        components.extend(libfabric::components(reports));
    }
    components
}
