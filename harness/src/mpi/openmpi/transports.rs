//! The MCA parameters that leave Open MPI one way to send. The PML is always pinned, since a list
//! of BTLs means nothing if `cm` or `ucx` wins.

use itertools::Itertools;

use super::parameters::{is_set_by_user, mca};
use crate::mpi::job::{ANOTHER_BUILD, ANOTHER_TRANSPORT, LaunchBuilder};
use crate::mpi::transport::{Memory, MxLayer, Network, Route};
use crate::mpi::version::{Feature, Version};
use crate::mpi::{libfabric, ucx};

const TCP: Feature = Feature::new("btl:tcp", "tcp");
const OPENIB: Feature = Feature::new("btl:openib", "openib").removed(5, 0);
const MX_BTL: Feature = Feature::new("btl:mx", "the mx BTL").removed(1, 7);
const MX_MTL: Feature = Feature::new("mtl:mx", "the mx MTL").removed(1, 10);
const UCX: Feature = Feature::new("pml:ucx", "ucx").added(1, 10, 0);
const OFI: Feature = Feature::new("mtl:ofi", "ofi").added(1, 10, 0);

/// Not a component, but as much a part of the install: its files set `btl_tcp_if_exclude`.
pub(super) const SITE_EXCLUDES_INTERFACES: &str = "site:btl_tcp_if_exclude";
/// Not a component either: the build was configured with `--enable-debug`.
pub(super) const DEBUG_BUILD: &str = "option:debug";

/// How one generation does shared memory.
struct SharedMemory {
    btl: Feature,
    knem: Feature,
    cma: Feature,
    xpmem: Feature,
    select: fn(&mut LaunchBuilder, Memory),
}

const GENERATIONS: &[(Version, &SharedMemory)] =
    &[(Version(5, 0, 0), &SMSC), (Version(1, 8, 4), &VADER)];

const SMSC: SharedMemory = SharedMemory {
    btl: Feature::new("btl:sm", "sm"),
    knem: Feature::new("smsc:knem", "knem"),
    cma: Feature::new("smsc:cma", "cma"),
    xpmem: Feature::new("smsc:xpmem", "xpmem"),
    select: |draft, memory| {
        mca(draft, "smsc", mechanism(memory).unwrap_or("^cma,knem,xpmem"));
        mca(draft, "smsc_base_verbose", "10");
    },
};

const VADER: SharedMemory = SharedMemory {
    btl: Feature::new("btl:vader", "vader"),
    knem: Feature::new("vader:knem", "knem"),
    cma: Feature::new("vader:cma", "cma"),
    xpmem: Feature::new("vader:xpmem", "xpmem"),
    select: |draft, memory| {
        mca(draft, "btl_vader_single_copy_mechanism", mechanism(memory).unwrap_or("none"))
    },
};

const OLD_SM: SharedMemory = SharedMemory {
    btl: Feature::new("btl:sm", "sm"),
    knem: Feature::new("sm:knem", "knem").added(1, 5, 0),
    cma: Feature::new("sm:cma", "cma").added(1, 7, 0),
    xpmem: Feature::new("sm:xpmem", "choice of xpmem").added(1, 8, 4),
    select: |draft, memory| {
        mca(draft, "btl_sm_use_knem", if memory == Memory::Knem { "1" } else { "0" });
        mca(draft, "btl_sm_use_cma", if memory == Memory::Cma { "1" } else { "0" });
    },
};

pub(super) fn choose(draft: &mut LaunchBuilder) {
    let job = draft.job;
    if job.emulated {
        ucx::avoid_single_copy(draft);
    }
    if job.transport.is_none() {
        if job.emulated {
            (generation(draft).select)(draft, Memory::Plain);
            allow_one_sided_by_messages(draft);
        }
        return;
    }
    match job.network() {
        Some(network @ Network::Ucx(_)) => through_ucx(draft, network),
        Some(network @ Network::Ofi(_)) => through_libfabric(draft, network),
        Some(Network::Mx(None | Some(MxLayer::Mtl))) => through_mtl(draft, &MX_MTL),
        Some(Network::Mx(Some(MxLayer::Btl))) => {
            through_btls(draft, Some(&MX_BTL));
            // Otherwise it passes over every peer on the rank's own node.
            if job.memory().is_none() {
                mca(draft, "btl_mx_shared_mem", "1");
            }
        }
        Some(Network::Openib) => {
            through_btls(draft, Some(&OPENIB));
            if draft.build.release() >= Version(4, 0, 0) {
                mca(draft, "btl_openib_allow_ib", "1");
            }
            if draft.devices.has_only_ethernet_ports() {
                connect_by_rdmacm(draft);
            }
        }
        Some(Network::Tcp) => {
            through_btls(draft, Some(&TCP));
            if !job.spans_nodes() {
                allow_loopback(draft);
            }
        }
        None => through_btls(draft, None),
    }
    mca(draft, "pml_base_verbose", "10");
    // These collectives bring a network of their own.
    exclude(draft, "coll", &["hcoll", "ucc", "fca"]);
}

fn through_btls(draft: &mut LaunchBuilder, network: Option<&Feature>) {
    let generation = generation(draft);
    let memory = draft.job.memory();
    let btls = network.into_iter().chain(memory.map(|_| &generation.btl)).collect_vec();
    btls.iter().for_each(|btl| require(draft, btl));
    mca(draft, "pml", "ob1");
    mca(draft, "btl", &["self"].into_iter().chain(btls.into_iter().map(name)).join(","));
    if let Some(memory) = memory {
        match memory {
            Memory::Plain => {}
            Memory::Knem => require(draft, &generation.knem),
            Memory::Cma => require(draft, &generation.cma),
            Memory::Xpmem => require(draft, &generation.xpmem),
        }
        (generation.select)(draft, memory);
    }
    allow_one_sided_by_messages(draft);
    // A debug build would log every message at this level.
    if !draft.build.has(DEBUG_BUILD) {
        mca(draft, "btl_base_verbose", "1");
    }
}

/// The openib BTL's other connection schemes work on InfiniBand alone. This one needs the first receive
/// queue to be one for each peer, which by default it is not.
fn connect_by_rdmacm(draft: &mut LaunchBuilder) {
    let are_schemes_known = draft.build.components.iter().any(|name| name.starts_with("cpc:"));
    if are_schemes_known && !draft.build.has("cpc:rdmacm") {
        draft.refuse(
            "was built without rdmacm, which openib needs on the host's RoCE or iWARP port",
            ANOTHER_BUILD,
        );
    }
    mca(draft, "btl_openib_receive_queues", "P,65536,64,48,32");
}

/// Undoes a site's exclusion of pt2pt, without which neither tcp nor plain shared memory has one-sided
/// operations. Any exclusion does that, even of a component that was not built.
fn allow_one_sided_by_messages(draft: &mut LaunchBuilder) {
    if draft.build.has("osc:ucx") || draft.build.has("osc:pt2pt") {
        mca(draft, "osc", "^ucx");
    }
}

/// Loopback is excluded by default, and may be all that the host has. Open MPI fails if both lists
/// of interfaces are set, so a site's exclusions are replaced rather than contradicted.
fn allow_loopback(draft: &mut LaunchBuilder) {
    let [include, exclude] = ["btl_tcp_if_include", "btl_tcp_if_exclude"];
    let job = draft.job;
    if job.uses_real_interfaces || is_set_by_user(job, include) || is_set_by_user(job, exclude) {
        return;
    }
    if draft.build.has(SITE_EXCLUDES_INTERFACES) {
        mca(draft, exclude, "sppp");
    } else {
        mca(draft, include, "lo");
    }
}

fn through_ucx(draft: &mut LaunchBuilder, network: Network) {
    require(draft, &UCX);
    mca(draft, "pml", "ucx");
    // Otherwise the UCX PML disables itself on a host without Mellanox hardware.
    mca(draft, "pml_ucx_tls", "any");
    mca(draft, "pml_ucx_devices", "any");
    if draft.build.has("osc:ucx") {
        exclude(draft, "osc", &["rdma"]);
    }
    if draft.build.has(UCX.component) {
        ucx::restrict(draft, draft.job.memory(), Some(network));
    }
}

fn through_libfabric(draft: &mut LaunchBuilder, network: Network) {
    through_mtl(draft, &OFI);
    mca(draft, "opal_common_ofi_verbose", "1");
    let lists = ["mtl_ofi_provider_include", "mtl_ofi_provider_exclude"];
    let provider = libfabric::require_provider(draft, network);
    if lists.iter().any(|list| is_set_by_user(draft.job, list)) {
        return;
    }
    match provider {
        // On a host with only loopback, 5 cannot start the tcp provider without this layer.
        Some("tcp") if draft.build.release() >= Version(5, 0, 0) && !draft.job.spans_nodes() => {
            mca(draft, "mtl_ofi_provider_include", "tcp;ofi_rxm");
        }
        Some(provider) => mca(draft, "mtl_ofi_provider_include", provider),
        // The default list also excludes tcp, which leaves an ordinary host nothing.
        None => mca(draft, "mtl_ofi_provider_exclude", "shm,sockets,udp,rstream,usnic"),
    }
}

fn through_mtl(draft: &mut LaunchBuilder, mtl: &Feature) {
    require(draft, mtl);
    if let Some(memory) = draft.job.memory() {
        let (mtl, memory) = (name(mtl), Route::Memory(memory));
        draft.refuse(
            &format!("cannot pair the {mtl} MTL with {memory}: an MTL carries every message"),
            &format!("leave {memory} out"),
        );
    }
    mca(draft, "pml", "cm");
    mca(draft, "mtl", name(mtl));
    mca(draft, "mtl_base_verbose", "10");
    // pt2pt sends one-sided operations through the MTL, where rdma would take a BTL.
    exclude(draft, "osc", if draft.build.has("osc:pt2pt") { &["ucx", "rdma"] } else { &["ucx"] });
    if draft.job.is_one_sided && draft.build.release() >= Version(5, 0, 0) {
        draft.refuse(
            &format!("cannot send one-sided operations through the {} MTL", name(mtl)),
            ANOTHER_TRANSPORT,
        );
    }
}

/// Without `ompi_info`, only the BTLs that every build has are taken for granted.
fn require(draft: &mut LaunchBuilder, feature: &Feature) {
    if !draft.build.components.is_empty() {
        draft.require(feature);
    } else if !["btl:tcp", "btl:sm", "btl:vader"].contains(&feature.component) {
        let title = feature.title;
        draft.refuse(
            &format!("has no ompi_info to say whether it was built with {title}"),
            "install it beside the launcher",
        );
    }
}

fn exclude(draft: &mut LaunchBuilder, framework: &str, components: &[&str]) {
    let built =
        components.iter().filter(|name| draft.build.has(&format!("{framework}:{name}"))).join(",");
    if !built.is_empty() {
        mca(draft, framework, &format!("^{built}"));
    }
}

fn generation(draft: &LaunchBuilder) -> &'static SharedMemory {
    draft.build.release().select(GENERATIONS, &OLD_SM)
}

fn mechanism(memory: Memory) -> Option<&'static str> {
    (memory != Memory::Plain).then(|| Route::Memory(memory).name())
}

/// `tcp` of `btl:tcp`.
fn name(feature: &Feature) -> &'static str {
    feature.component.split_once(':').map_or(feature.component, |(_, name)| name)
}
