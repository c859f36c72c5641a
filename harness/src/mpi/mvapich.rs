//! MVAPICH, launched by Hydra. 2.x adds channels of its own to MPICH's ch3; 3 and 4 build on ch4.

use super::job::{ANOTHER_TRANSPORT, LaunchBuilder};
use super::pattern::Pattern;
use super::transport::{Memory, Network, Route};
use super::version::{Feature, Version};
use super::{Family, Query, Reports, hydra, mpich};
use crate::model::MpiBuild;

pub(super) static FAMILY: Family = Family {
    name: "mvapich",
    title: "MVAPICH",
    aliases: &["mvapich2"],
    queries: &[MPINAME],
    // Its Hydra has the number of the MPICH that it was taken from.
    launcher_shares_version: false,
    launcher_needs_same_word_size: false,
    maps_huge_shared_memory: false,
    identify,
    configure,
    transport_evidence: mpich::transport_evidence,
    // Where libc has no wrapper, the releases before 4 bring their own.
    hides_cma_calls: |build| build.release() < Version(4, 0, 0),
    has_only_tcp: mpich::has_only_tcp,
    core_libraries: mpich::FAMILY.core_libraries,
    other_libraries: mpich::FAMILY.other_libraries,
    diagnostics: &[],
};

const MPINAME: Query = Query { name: "mpiname", command: &["mpiname", "-a"], not_under: &[] };

static VERSION: Pattern = Pattern::new(r"(?m)^MVAPICH\S* (\d\S*)");
static DEVICE: Pattern = Pattern::new(r"(?m)^MVAPICH.* (ch[34]:\S+)");
static CONFIGURE: Pattern = Pattern::new(r"(?m)^Configuration\s*\n(.*)");

/// 2.x's channels for verbs and for PSM.
const MRAIL: Feature = Feature::new("channel:mrail", "openib");
const PSM: &str = "channel:psm";
const CMA: Feature = Feature::new("smp:cma", "cma").added(1, 9, 0);

/// The prefix of the variables that control its own shared memory. MVAPICH 4 has MPICH's instead.
const PREFIXES: &[(Version, Option<&str>)] =
    &[(Version(4, 0, 0), None), (Version(3, 0, 0), Some("MVP"))];

fn identify(reports: &Reports) -> Option<MpiBuild> {
    let mpiname = reports.answer_about_library(&MPINAME);
    let is_mvapich = match mpich::version_report(reports) {
        "" => VERSION.first(mpiname).is_some() || is_in_mvapich_folder(reports),
        report => report.contains("MVAPICH"),
    };
    if !is_mvapich || !hydra::is_launcher(reports) {
        return None;
    }
    let mut build = mpich::describe(&FAMILY, reports);
    if build.version.is_none() {
        build.version = VERSION.first(mpiname).map(str::to_owned);
        build.device = DEVICE.first(mpiname).map(str::to_owned).or(build.device);
        build.configure = CONFIGURE.first(mpiname).map(str::to_owned).or(build.configure);
    }
    build.components = match build.device.as_deref() {
        Some("ch3:mrail") => {
            let has_cma =
                build.release() >= Version(1, 9, 0) && build.configured("--without-cma").is_none();
            let cma = has_cma.then_some(CMA.component);
            [MRAIL.component].into_iter().chain(cma).map(str::to_owned).collect()
        }
        Some("ch3:psm") => vec![PSM.to_owned()],
        _ => mpich::components(&build, reports, true),
    };
    Some(build)
}

fn is_in_mvapich_folder(reports: &Reports) -> bool {
    reports.library.as_ref().is_some_and(|path| path.to_ascii_lowercase().contains("mvapich"))
}

fn configure(draft: &mut LaunchBuilder) {
    let (build, job) = (draft.build, draft.job);
    if build.has(MRAIL.component) || build.has(PSM) {
        hydra::place_ranks(draft, hydra::Dialect::Mpich);
        let routes = job.transport.iter().flat_map(|transport| transport.routes());
        routes.for_each(|route| require(draft, route));
    } else {
        mpich::configure(draft);
    }

    let prefix = build.release().select(PREFIXES, Some("MV2"));
    let Some(prefix) = prefix.filter(|_| !job.is_plain) else { return };
    let mut switch = |name: &str, on| draft.switch(&format!("{prefix}_{name}"), on);
    // Unlike MPICH it binds by default, and every job from the first processor on.
    if job.must_not_bind() {
        switch("ENABLE_AFFINITY", false);
    }
    if job.transport.is_some() {
        switch("USE_SHARED_MEM", job.memory().is_some());
    }
    if job.memory().is_some() || job.emulated {
        switch("SMP_USE_CMA", job.memory() == Some(Memory::Cma));
        switch("SMP_USE_LIMIC2", false);
    }
}

/// A channel of 2.x drives one network and no other.
fn require(draft: &mut LaunchBuilder, route: Route) {
    let is_mrail = draft.build.has(MRAIL.component);
    match route {
        Route::Memory(Memory::Plain) | Route::Network(Network::Openib) if is_mrail => {}
        Route::Memory(Memory::Cma) if is_mrail => draft.require(&CMA),
        _ => {
            let device = draft.build.device.as_deref().unwrap_or_default();
            draft.refuse(
                &format!("has the {device} device, in which {route} cannot be chosen"),
                ANOTHER_TRANSPORT,
            );
        }
    }
}
