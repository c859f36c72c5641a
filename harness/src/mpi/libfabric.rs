//! libfabric (OFI), through which every family can send.

use super::job::LaunchBuilder;
use super::pattern::Pattern;
use super::proof::Evidence;
use super::transport::{Network, Route};
use super::{Query, Reports};

pub(super) const QUERY: Query =
    Query { name: "fi_info", command: &["fi_info", "-l"], not_under: &[] };

static LISTED_PROVIDER: Pattern = Pattern::new(r"(?m)^(\w+):\s+version:");
/// As MPICH and its derivatives print it.
static CHOSEN_PROVIDER: Pattern = Pattern::new(r"libfabric provider: (\S+)");

/// `ofi:tcp` for each provider. None without `fi_info`, since most are built into the library.
pub(super) fn components(reports: &Reports) -> impl Iterator<Item = String> {
    let providers = LISTED_PROVIDER.distinct(reports.answer(&QUERY)).into_iter();
    providers.filter(|name| !name.starts_with("ofi_")).map(|name| format!("ofi:{name}"))
}

/// The provider that a network is pinned to. Where the build's providers are unknown it is
/// tried, since libfabric then fails rather than take another.
pub(super) fn require_provider(
    draft: &mut LaunchBuilder,
    network: Network,
) -> Option<&'static str> {
    let provider = pin(network)?;
    let are_known = draft.build.components.iter().any(|component| component.starts_with("ofi:"));
    if are_known && !draft.build.has(&format!("ofi:{provider}")) {
        draft.refuse(
            &format!("sends through a libfabric that has no {provider} provider"),
            "install one that has it",
        );
    }
    Some(provider)
}

fn pin(network: Network) -> Option<&'static str> {
    match network {
        Network::Tcp => Some("tcp"),
        Network::Openib => Some("verbs"),
        Network::Ofi(pin) => pin,
        Network::Mx(_) | Network::Ucx(_) => None,
    }
}

pub(super) fn transport_evidence(route: Route, output: &str) -> Option<Evidence> {
    judge(route, &CHOSEN_PROVIDER.distinct(output))
}

pub(super) fn chose_tcp(output: &str) -> bool {
    let provider = CHOSEN_PROVIDER.first(output).and_then(|stack| stack.split(';').next());
    matches!(provider, Some("tcp" | "sockets"))
}

/// Each of `providers` is a stack such as `verbs;ofi_rxm`.
pub(super) fn judge(route: Route, providers: &[&str]) -> Option<Evidence> {
    // An MPI opens its network even if every message stays on the node.
    let Route::Network(network) = route else { return None };
    if providers.is_empty() {
        return None;
    }
    let is_wanted = match pin(network) {
        Some(pin) => providers.iter().all(|stack| stack.split(';').any(|name| name == pin)),
        None => network == Network::Ofi(None),
    };
    let text = format!("libfabric chose the {} provider", providers.join(" and "));
    Some(Evidence::choice(is_wanted, text))
}
