//! Intel MPI. Up to 2018 it has several network fabrics; from 2019, only libfabric.

use itertools::Itertools;

use super::job::{ANOTHER_TRANSPORT, LaunchBuilder};
use super::pattern::Pattern;
use super::proof::Evidence;
use super::transport::{Memory, Network, Route};
use super::version::Version;
use super::{Family, Reports, hydra, libfabric};
use crate::model::MpiBuild;
use crate::support::text::file_name;

pub(super) static FAMILY: Family = Family {
    name: "intel",
    title: "Intel MPI",
    aliases: &["impi", "intelmpi"],
    queries: &[],
    launcher_shares_version: true,
    launcher_needs_same_word_size: false,
    maps_huge_shared_memory: true,
    identify,
    configure,
    transport_evidence,
    // 2021 goes through the C library's `syscall`, which is counted. Of older ones that is not known.
    hides_cma_calls: |build| build.release() < Version(2021, 0, 0),
    has_only_tcp: super::mpich::has_only_tcp,
    // Old releases have one library for threads and one for debugging.
    core_libraries: &["libmpi", "libmpi_mt", "libmpi_dbg", "libmpi_dbg_mt"],
    other_libraries: "libmpi_ilp64|libmpi(cxx|fort|gf|gc4|java)",
    diagnostics: &[
        r"MPI startup\(\): (Intel\(R\) MPI Library|Copyright|library kind|libfabric (version|provider|loaded))",
        r"MPI startup\(\): (Load tuning file|File .*/tuning_\S+ not found|\w+-threaded optimized library|.* data transfer modes?$)",
    ],
};

/// `2021.17`, or `2017 Update 3`.
static VERSION: Pattern =
    Pattern::new(r"Intel\(R\) MPI Library.*Version (\d[\d.]*(?: Update \d+)?)");
static PROVIDER_FILE: Pattern = Pattern::new(r"^lib([a-z0-9]+?)(?:-[\d.]+)?-fi\.so");
/// Up to 2018: `shm and ofa`.
static TRANSFER_MODES: Pattern =
    Pattern::new(r"MPI startup\(\): (\w+(?: and \w+)?) data transfer mode");
/// From 2019 the fabrics show only in the tuning file's name: `shm`, `ofi` or `shm-ofi`.
static TUNED_FABRICS: Pattern =
    Pattern::new(r"Load tuning file: .*/tuning_[^/\s]*?_(shm-ofi|shm|ofi)[^/\s]*\.dat");

const CMA_SINCE: Version = Version(5, 0, 0);
const OFI_SINCE: Version = Version(5, 1, 0);
const ONLY_OFI_SINCE: Version = Version(2019, 0, 0);

fn identify(reports: &Reports) -> Option<MpiBuild> {
    let version = VERSION.first(&reports.launcher_version)?.replace(" Update ", ".");
    // Its libfabric has no provider built in, so the files are the whole list.
    let providers = reports.plugins.iter().filter_map(|path| PROVIDER_FILE.first(file_name(path)));
    let components = providers.map(|name| format!("ofi:{}", name.replace("psmx", "psm")));
    Some(MpiBuild {
        family: FAMILY.name.to_owned(),
        version: Some(version.clone()),
        launcher_version: Some(version),
        components: components.sorted().dedup().collect(),
        ..MpiBuild::default()
    })
}

fn configure(draft: &mut LaunchBuilder) {
    let job = draft.job;
    hydra::place_ranks(draft, hydra::Dialect::Intel);
    if job.is_plain {
        return;
    }
    if job.must_not_bind() {
        draft.switch("I_MPI_PIN", false);
    }
    if job.oversubscribed {
        draft.env("I_MPI_SPIN_COUNT", "1");
        if draft.build.release() >= ONLY_OFI_SINCE {
            draft.env("I_MPI_THREAD_YIELD", "2");
        }
    }
    if let Some(memory) = job.memory().or(job.emulated.then_some(Memory::Plain)) {
        choose_memory(draft, memory);
    }
    if job.transport.is_none() {
        return;
    }
    let network = job.network().map(|network| choose_network(draft, network));
    let fabrics: Vec<&str> = job.memory().map(|_| "shm").into_iter().chain(network).collect();
    draft.env("I_MPI_FABRICS", &fabrics.join(":"));
    draft.env("I_MPI_DEBUG", "2");
    draft.env("I_MPI_DEBUG_OUTPUT", "stderr");
    if draft.build.release() < ONLY_OFI_SINCE {
        draft.switch("I_MPI_FALLBACK", false);
    }
}

fn choose_memory(draft: &mut LaunchBuilder, memory: Memory) {
    let release = draft.build.release();
    let is_old = release < ONLY_OFI_SINCE;
    match memory {
        Memory::Plain if is_old => draft.env("I_MPI_SHM_LMT", "shm"),
        Memory::Plain => draft.env("I_MPI_SHM_CMA", "0"),
        Memory::Cma if release >= CMA_SINCE => {
            draft.require_unrestricted_ptrace();
            if is_old {
                return draft.env("I_MPI_SHM_LMT", "direct");
            }
            // Without both, 2021 probes CMA and then leaves it unused.
            draft.env("I_MPI_SHM_CMA", "2");
            draft.env("I_MPI_SHM_CMA_THRESHOLD", "16384");
        }
        _ => draft.refuse(
            &format!("has no setting that selects {}", Route::Memory(memory)),
            ANOTHER_TRANSPORT,
        ),
    }
}

/// Returns the fabric's name.
fn choose_network(draft: &mut LaunchBuilder, network: Network) -> &'static str {
    let release = draft.build.release();
    match network {
        Network::Tcp | Network::Openib if release < ONLY_OFI_SINCE => return old_fabric(network),
        Network::Mx(_) => draft.refuse("has no mx", ANOTHER_TRANSPORT),
        Network::Ucx(_) if release >= ONLY_OFI_SINCE => {
            draft.refuse("reaches UCX only through libfabric", "use ofi/mlx");
        }
        Network::Ucx(_) => draft.refuse("has no ucx", ANOTHER_TRANSPORT),
        Network::Ofi(_) if release < OFI_SINCE => {
            draft.refuse(&format!("has no ofi, which came in {OFI_SINCE}"), "use a later release")
        }
        Network::Tcp | Network::Openib | Network::Ofi(_) => {
            if let Some(provider) = libfabric::require_provider(draft, network) {
                draft.env("I_MPI_OFI_PROVIDER", provider);
                draft.env("FI_PROVIDER", provider);
            }
        }
    }
    "ofi"
}

fn old_fabric(network: Network) -> &'static str {
    match network {
        Network::Tcp => "tcp",
        Network::Openib => "ofa",
        _ => "ofi",
    }
}

fn transport_evidence(route: Route, output: &str) -> Vec<Evidence> {
    let provider = libfabric::transport_evidence(route, output);
    let modes = TRANSFER_MODES.distinct(output);
    if !modes.is_empty() {
        let wanted = match route {
            Route::Memory(_) => "shm",
            Route::Network(network) => old_fabric(network),
        };
        let is_wanted = modes.iter().any(|modes| modes.contains(wanted));
        let text = format!("Intel MPI chose {}", modes.join(", "));
        return match route {
            // The line does not tell one provider from another.
            Route::Network(Network::Ofi(Some(_))) if is_wanted => {
                vec![provider.unwrap_or(Evidence::Neutral(text))]
            }
            _ => vec![Evidence::choice(is_wanted, text)],
        };
    }
    let fabric = match (TUNED_FABRICS.first(output), route) {
        (Some("shm"), _) => {
            let text = "Intel MPI started with the shm fabric alone".to_owned();
            Some(Evidence::choice(matches!(route, Route::Memory(_)), text))
        }
        (Some("ofi"), Route::Memory(_)) => {
            Some(Evidence::Against("Intel MPI started without the shm fabric".to_owned()))
        }
        _ => None,
    };
    fabric.into_iter().chain(provider).collect()
}
