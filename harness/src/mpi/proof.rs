//! Whether a finished job used its transport. What the MPI said and what the ranks counted are
//! gathered as findings: one against is a fall-back, and only one for it is a proof.

use indicatif::BinaryBytes;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::Pattern;
use super::transport::{Memory, Network, Route};
use super::{Build, Transport, mpich};

/// Above every MPI's default threshold for a single copy.
const LARGE_MESSAGE: u64 = 256 << 10;
/// MPIs try CMA out at start-up, with up to 48 bytes a rank.
const MORE_THAN_CMA_PROBES: u64 = 64 << 10;
/// Open MPI 5 sends each rank about 180 KiB over TCP at start-up.
const MORE_THAN_TCP_CHATTER: u64 = 1 << 20;

static KNEM_REQUESTS: Pattern = Pattern::new(r"Requests processed(?: \(total\))?\s*:\s*(\d+)");

/// What a finished job showed about the way that its messages took.
#[derive(Clone, Debug, Default)]
pub struct Observed<'a> {
    /// Every rank's standard output and error, and the launcher's.
    pub output: &'a str,
    /// Summed over the ranks; `None` unless every rank counted.
    pub traffic: Option<Traffic>,
    /// What `/dev/knem` read before and after the job.
    pub knem_counters: Option<(&'a str, &'a str)>,
    /// The largest message that the program is known to have sent.
    pub largest_message: Option<u64>,
}

/// What the ranks themselves counted between `MPI_Init` and `MPI_Finalize`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Bytes moved by `process_vm_readv` and `process_vm_writev`.
    pub cma_bytes: u64,
    /// Calls of those two that failed.
    pub cma_errors: u64,
    /// Bytes received on TCP sockets, the launcher's chatter included. `None` on old kernels.
    pub tcp_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// The run showed the transport in use.
    Proven,
    /// The launch left the MPI no other way, but nothing showed it.
    Forced,
    FellBack,
}

pub(super) enum Finding {
    /// Shows the route in use.
    For(String),
    /// Worth telling, but shows nothing by itself.
    Neutral(String),
    /// Shows that the messages took another way.
    Against(String),
}

/// The proof, and its evidence in one line.
pub fn prove(build: &Build, transport: &Transport, observed: &Observed) -> (Proof, String) {
    let route = transport.first();
    let mut findings = testimony(build, route, observed);
    let is_alone = transport.routes().count() == 1;
    let is_shown = findings.iter().any(|finding| matches!(finding, Finding::For(_)));
    findings.extend(match route {
        Route::Memory(Memory::Cma) => Some(cma_count(build, observed)),
        Route::Memory(Memory::Knem) => Some(knem_count(observed)),
        // A launcher's chatter grows with the job, so it does not outweigh the MPI's own word.
        Route::Memory(memory) if is_alone && !is_shown => by_elimination(build, memory, observed),
        Route::Network(network) if network.is_tcp() => tcp_count(observed, is_alone),
        _ => None,
    });
    if !may_use_cma(transport) {
        findings.extend(observed.cma_traffic().map(Finding::Against));
    }
    weigh(route, &findings)
}

fn weigh(route: Route, findings: &[Finding]) -> (Proof, String) {
    let mut against =
        findings.iter().filter(|finding| matches!(finding, Finding::Against(_))).peekable();
    if against.peek().is_some() {
        return (Proof::FellBack, against.map(Finding::text).join("; "));
    }
    let mut evidence = findings.iter().map(Finding::text);
    if findings.iter().any(|finding| matches!(finding, Finding::For(_))) {
        return (Proof::Proven, evidence.join("; "));
    }
    let unproven = format!("the launch asked for {route}, but nothing showed it in use");
    (Proof::Forced, [unproven.as_str()].into_iter().chain(evidence).join("; "))
}

/// What the MPI said. That it is ready to make single copies does not mean that it made any: cma
/// and knem are counted, and xpmem, which cannot be, takes a message large enough to need it.
fn testimony(build: &Build, route: Route, observed: &Observed) -> Vec<Finding> {
    let findings = build.family().map(|family| (family.testify)(route, observed.output));
    let word_is_enough = match route {
        Route::Memory(Memory::Cma | Memory::Knem) => false,
        Route::Memory(Memory::Xpmem) => observed.large_message().is_some(),
        _ => true,
    };
    let findings = findings.into_iter().flatten();
    findings.map(|finding| if word_is_enough { finding } else { finding.weakened() }).collect()
}

fn may_use_cma(transport: &Transport) -> bool {
    match (transport.first(), transport.network()) {
        (Route::Memory(memory), _) => memory == Memory::Cma,
        // Left to themselves, these libraries choose how to reach a neighbour.
        (_, Some(Network::Ucx(None) | Network::Ofi(None | Some("efa" | "psm2" | "mlx")))) => true,
        (first, _) => first.stays_on_node() || transport.memory().is_some(),
    }
}

fn cma_count(build: &Build, observed: &Observed) -> Finding {
    if let Some(moved) = observed.cma_traffic() {
        return Finding::For(moved);
    }
    let Some(traffic) = observed.traffic else {
        return Finding::Neutral("the ranks' CMA calls were not counted".to_owned());
    };
    if traffic.cma_bytes == 0 && traffic.cma_errors > 0 {
        return Finding::Against(format!("every CMA call failed ({} in all)", traffic.cma_errors));
    }
    if traffic.cma_bytes == 0
        && build.family().is_some_and(|family| (family.hides_cma_calls)(build))
    {
        return Finding::Neutral(format!(
            "{} may make CMA calls that cannot be counted",
            build.title()
        ));
    }
    observed.idle("CMA", &format!("moved {}", BinaryBytes(traffic.cma_bytes)))
}

fn knem_count(observed: &Observed) -> Finding {
    let requests = |counters| KNEM_REQUESTS.first(counters)?.parse::<u64>().ok();
    let served = observed
        .knem_counters
        .and_then(|(before, after)| requests(after)?.checked_sub(requests(before)?));
    match served {
        None => Finding::Neutral("knem's counters could not be compared".to_owned()),
        Some(0) => observed.idle("knem", "processed no request"),
        Some(served) => {
            Finding::For(format!("knem's count of processed requests rose by {served}"))
        }
    }
}

/// Where TCP is the only network, what it did not carry went through shared memory.
fn by_elimination(build: &Build, memory: Memory, observed: &Observed) -> Option<Finding> {
    if let Some(received) = observed.tcp_traffic() {
        return Some(Finding::Against(received));
    }
    let (received, largest) = (observed.traffic?.tcp_bytes?, observed.large_message()?);
    let is_only_network = mpich::has_only_tcp(build, observed.output);
    (memory == Memory::Plain && is_only_network && received < largest).then(|| {
        let size = BinaryBytes(largest);
        Finding::For(format!("a message of {size} took neither CMA nor TCP, the only network"))
    })
}

fn tcp_count(observed: &Observed, is_alone: bool) -> Option<Finding> {
    if let Some(received) = observed.tcp_traffic() {
        return Some(Finding::For(received));
    }
    // Beside shared memory, the large message may have stayed on its node.
    let (received, largest) = (observed.traffic?.tcp_bytes?, observed.large_message()?);
    (is_alone && received < largest)
        .then(|| observed.idle("TCP", &format!("carried {}", BinaryBytes(received))))
}

impl Observed<'_> {
    fn large_message(&self) -> Option<u64> {
        self.largest_message.filter(|size| *size >= LARGE_MESSAGE)
    }

    fn cma_traffic(&self) -> Option<String> {
        let moved = self.traffic?.cma_bytes;
        (moved >= MORE_THAN_CMA_PROBES).then(|| format!("{} moved by CMA", BinaryBytes(moved)))
    }

    fn tcp_traffic(&self) -> Option<String> {
        let received = self.traffic?.tcp_bytes?;
        (received >= MORE_THAN_TCP_CHATTER.max(self.largest_message.unwrap_or(0)))
            .then(|| format!("{} received over TCP", BinaryBytes(received)))
    }

    /// A mechanism that did next to nothing fell back only if there was work for it.
    fn idle(&self, mechanism: &str, did: &str) -> Finding {
        match self.large_message() {
            Some(size) => Finding::Against(format!(
                "{mechanism} {did} although a message of {} was sent",
                BinaryBytes(size)
            )),
            None => Finding::Neutral(format!(
                "no message is known to have been large enough for {mechanism}, which {did}"
            )),
        }
    }
}

impl Finding {
    /// What the MPI chose, which is or is not what was asked for.
    pub fn choice(is_wanted: bool, text: String) -> Self {
        if is_wanted { Self::For(text) } else { Self::Against(text) }
    }

    /// For a choice that is needed for the route, but not enough.
    pub fn weakened(self) -> Self {
        match self {
            Self::For(text) => Self::Neutral(text),
            other => other,
        }
    }

    fn text(&self) -> &str {
        let (Self::For(text) | Self::Neutral(text) | Self::Against(text)) = self;
        text
    }
}
