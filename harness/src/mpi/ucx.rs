//! UCX, through which Open MPI, MPICH and MVAPICH can all send.

use itertools::Itertools;

use super::Reports;
use super::job::LaunchBuilder;
use super::pattern::Pattern;
use super::proof::Evidence;
use super::transport::{Memory, Network, Route};
use crate::model::MpiBuild;
use crate::support::text::file_name;

pub(super) const DIAGNOSTIC: &str = r"\sUCX\s+(INFO|DIAG)\s";

/// The lanes for tagged messages, printed once for each kind of endpoint.
static TAG_LANES: Pattern =
    Pattern::new(r"UCX\s+INFO\s.*(?:ep_cfg\[\d+\]:|cfg#\d+).*?\btag\(([^)]*)\)");
static UNAVAILABLE: Pattern =
    Pattern::new(r"UCX\s+WARN\s+transports? (\S+) (?:is|are) not available");

const MODULES: [&str; 4] = ["cma", "knem", "xpmem", "ib"];
/// UCX's own `sm` includes the single-copy transports.
const PLAIN_MEMORY: [&str; 2] = ["sysv", "posix"];

/// `ucx:cma` for each module that is installed.
pub(super) fn components(reports: &Reports) -> impl Iterator<Item = String> {
    let is_installed = |module: &&str| {
        let library = format!("libuct_{module}.so");
        reports.plugins.iter().any(|path| file_name(path).starts_with(&library))
    };
    MODULES.into_iter().filter(is_installed).map(|module| format!("ucx:{module}"))
}

/// Leaves UCX only these routes, and has it print the lanes that it chose.
pub(super) fn restrict(
    draft: &mut LaunchBuilder,
    memory: Option<Memory>,
    network: Option<Network>,
) {
    draft.env("UCX_LOG_LEVEL", "info");
    // By default the log goes to standard output, among a benchmark's rows.
    draft.env("UCX_LOG_FILE", "stderr");

    let single_copy =
        memory.filter(|memory| *memory != Memory::Plain).map(|memory| Route::Memory(memory).name());
    let verbs = network.filter(|network| network.needs_rdma_port()).map(|_| "ib");
    for module in single_copy.into_iter().chain(verbs) {
        if !has_module(draft.build, module) {
            draft.refuse(
                &format!("sends through a UCX that was built without {module}"),
                &format!("install UCX's {module} module"),
            );
        }
    }

    let mut allowed = vec!["self"];
    match network.map(pin) {
        Some(None) if memory == Some(Memory::Plain) => {
            return avoid_single_copy(draft);
        }
        Some(None) => return,
        Some(Some("sm")) if draft.job.emulated => allowed.extend(PLAIN_MEMORY),
        Some(Some(name)) => allowed.push(name),
        None => {}
    }
    if memory.is_some() {
        allowed.extend(PLAIN_MEMORY.into_iter().chain(single_copy));
    }
    draft.env("UCX_TLS", &allowed.join(","));
    // qemu-user gives UCX no clock rate on POWER, and the kernel refuses the keep-alive interval that results.
    if draft.job.emulated && allowed.contains(&"tcp") {
        draft.env("UCX_TCP_KEEPIDLE", "inf");
    }
}

pub(super) fn avoid_single_copy(draft: &mut LaunchBuilder) {
    // Told only what to avoid, UCX 1.13 sends a neighbour's large messages over TCP.
    if !draft.job.spans_nodes() {
        return draft.env("UCX_TLS", &format!("self,{}", PLAIN_MEMORY.join(",")));
    }
    // It warns of a name that it does not know, even here.
    let others = ["knem", "xpmem"].into_iter().filter(|module| has_module(draft.build, module));
    draft.env("UCX_TLS", &format!("^{}", ["cma"].into_iter().chain(others).join(",")));
}

fn has_module(build: &MpiBuild, module: &str) -> bool {
    build.has(&format!("ucx:{module}"))
}

/// The value of `UCX_TLS` for a network.
fn pin(network: Network) -> Option<&'static str> {
    match network {
        Network::Tcp => Some("tcp"),
        Network::Openib => Some("ib"),
        Network::Ucx(pin) => pin,
        Network::Mx(_) | Network::Ofi(_) => None,
    }
}

pub(super) fn transport_evidence(route: Route, output: &str) -> Option<Evidence> {
    // UCX only warns of a transport that it lacks, and goes on with the rest.
    if UNAVAILABLE.distinct(output).iter().any(|names| names.contains(&format!("'{route}'"))) {
        return Some(Evidence::Against(format!("UCX said that {route} is not available")));
    }
    let mut endpoints = TAG_LANES.distinct(output);
    endpoints.retain(|lanes| !has_lane(lanes, &["self"]));
    if endpoints.is_empty() {
        return None;
    }
    let lanes = endpoints.iter().flat_map(|lanes| lanes.split_whitespace()).unique().join(", ");
    let text = format!("UCX chose {lanes}");
    let is_wanted = endpoints.iter().any(|lanes| serves(lanes, route));
    match route {
        // An MPI may make these copies itself, beside a UCX that does not.
        Route::Memory(Memory::Cma | Memory::Xpmem) if !is_wanted => None,
        _ => Some(Evidence::choice(is_wanted, text)),
    }
}

/// Whether an endpoint with these lanes sends by this route.
fn serves(lanes: &str, route: Route) -> bool {
    let is_local = has_lane(lanes, &PLAIN_MEMORY) || has_lane(lanes, &["xpmem"]);
    match route {
        Route::Memory(Memory::Plain) => is_local && !has_lane(lanes, &["knem", "xpmem", "tcp"]),
        Route::Memory(_) => has_lane(lanes, &[route.name()]),
        Route::Network(Network::Mx(_) | Network::Ofi(_)) => false,
        Route::Network(network) => match pin(network) {
            None => true,
            Some("sm") => is_local,
            // Beside shared memory, a network's lane may be listed and never used.
            Some("ib") => !is_local && has_lane(lanes, &["rc", "ud", "dc"]),
            Some(name) => !is_local && has_lane(lanes, &[name]),
        },
    }
}

/// A lane is `rc_mlx5/mlx5_0:1` or `sysv/memory`.
fn has_lane(lanes: &str, transports: &[&str]) -> bool {
    let mut names = lanes.split_whitespace().filter_map(|lane| lane.split(['/', '_']).next());
    names.any(|name| transports.contains(&name))
}
