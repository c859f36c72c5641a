//! MPICH's ch3 device: the sock channel, or nemesis with its network modules.

use crate::model::MpiBuild;
use crate::mpi::job::LaunchBuilder;
use crate::mpi::transport::{Memory, MxLayer, Network, Route};
use crate::mpi::version::Feature;
use crate::mpi::{libfabric, mpich};

const NEMESIS: Feature = Feature::new("channel:nemesis", "shared memory");
const KNEM: Feature = Feature::new("lmt:knem", "knem").removed(3, 4);
const TCP: Feature = Feature::new("netmod:tcp", "tcp");
const IB: Feature = Feature::new("netmod:ib", "the ib netmod");
const MX: Feature = Feature::new("netmod:mx", "mx").removed(3, 2);
const OFI: Feature = Feature::new("netmod:ofi", "ofi");

pub(super) fn components(build: &MpiBuild) -> Vec<String> {
    // Only the arguments of `configure` list the netmods: `ch3:nemesis:tcp,mx`.
    let device = build.configured("--with-device").or(build.device.as_deref()).unwrap_or_default();
    let mut parts = device.split(':').skip(1);
    let channel = parts.next().unwrap_or("nemesis");
    let netmods = parts.next().unwrap_or("tcp").split(',').map(|name| format!("netmod:{name}"));
    let large_messages = build.configured("--with-nemesis-local-lmt").map(|name| match name {
        "dma" | "shm_dma" => KNEM.component.to_owned(),
        _ => format!("lmt:{name}"),
    });
    [format!("channel:{channel}")].into_iter().chain(netmods).chain(large_messages).collect()
}

pub(super) fn configure(draft: &mut LaunchBuilder) {
    let job = draft.job;
    if job.oversubscribed {
        set(draft, "POLLS_BEFORE_YIELD", "1");
    }
    if job.transport.is_some() {
        // 3.1 to 3.2.1 know it only by the second name.
        for name in ["NOLOCAL", "CH3_NOLOCAL"] {
            set(draft, name, if job.memory().is_some() { "0" } else { "1" });
        }
    }
    if let Some(memory) = job.memory() {
        choose_memory(draft, memory);
    }
    if let Some(network) = job.network() {
        choose_network(draft, network);
    }
}

/// The way to move a large message is compiled in, so there is nothing to set.
fn choose_memory(draft: &mut LaunchBuilder, memory: Memory) {
    draft.require(&NEMESIS);
    match memory {
        Memory::Plain if draft.build.has(KNEM.component) => {
            draft.refuse(
                "was built to send large messages through knem, which cannot be turned off",
                "use a build without knem",
            );
        }
        Memory::Plain => {}
        Memory::Knem => require_as_of_mpich(draft, KNEM),
        Memory::Cma | Memory::Xpmem => refuse(draft, Route::Memory(memory)),
    }
}

fn choose_network(draft: &mut LaunchBuilder, network: Network) {
    let netmod = match network {
        Network::Tcp => TCP,
        Network::Openib => IB,
        Network::Mx(Some(MxLayer::Btl)) => {
            return draft.refuse("has no BTL", "its one path to MX is mx/mtl");
        }
        Network::Mx(_) => MX,
        Network::Ofi(_) => {
            if let Some(provider) = libfabric::require_provider(draft, network) {
                draft.env("FI_PROVIDER", provider);
            }
            OFI
        }
        Network::Ucx(_) => return refuse(draft, Route::Network(network)),
    };
    set(draft, "NEMESIS_NETMOD", netmod.component.trim_start_matches("netmod:"));
    require_as_of_mpich(draft, netmod);
}

/// The releases in the table are MPICH's, and say nothing of a derivative's.
pub(super) fn require_as_of_mpich(draft: &mut LaunchBuilder, feature: Feature) {
    if draft.build.family == mpich::FAMILY.name {
        draft.require(&feature);
    } else {
        draft.require(&Feature::new(feature.component, feature.title));
    }
}

fn refuse(draft: &mut LaunchBuilder, route: Route) {
    draft.refuse(&format!("has the ch3 device, which has no {route}"), "use a build with ch4");
}

/// Before 3.1 only `MPICH_` is read. Later releases read it too, but let `MPIR_CVAR_` override it.
fn set(draft: &mut LaunchBuilder, name: &str, value: &str) {
    for prefix in ["MPICH_", "MPIR_CVAR_"] {
        draft.env(&format!("{prefix}{name}"), value);
    }
}
