//! Every type that a run stores, in its journal and in `run.json`. `harness schema run` is made from
//! these, and a stored run must open in every later release: add fields, and never rename or remove one.
//!
//! This module knows no stage. A method that needs one, such as a build's knowledge of its MPI family,
//! is written in that stage.
//!
//! `inputs`, `settings`, `shard`, `install_entry` and `known_issue` hold what a run was given. `host_facts`,
//! `install_facts`, `devices`, `target` and `built` hold what the survey found. `case`, `verdict`, `failure`, `rate`,
//! `measurement` and `timing` hold the results.

/// Stores a type as the text that it is parsed from.
macro_rules! stored_as_text {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(text: D) -> Result<Self, D::Error> {
                String::deserialize(text)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

mod built;
mod case;
mod devices;
mod failure;
mod host_facts;
mod inputs;
mod install_entry;
mod install_facts;
mod known_issue;
mod measurement;
mod packages;
mod params;
mod rate;
mod settings;
mod shard;
mod target;
mod timing;
mod verdict;

pub use built::{BuildState, Built};
pub use case::{CaseResult, Counterpart, FailedAttempt, StoredProgram};
pub use devices::{Access, Devices, InfinibandPort};
pub use failure::{Failure, FailureKind, Frame, Phase, StackGroup};
pub use host_facts::{BenchmarkBuild, HostFacts, Limits, MOST_HOSTS, Space};
pub use inputs::{EarlierRun, Filter, Input, Inputs, Revision, WantedNodes, run_command};
pub use install_entry::{BenchmarkSource, Install, Source, SourceBuild};
pub use install_facts::{Binary, Folders, Found, InstallFacts, Library, MpiBuild, Origin, Sample};
pub use known_issue::KnownIssue;
pub use measurement::{Better, Measurement};
pub use packages::{
    Archive, DEBIAN_PORTS, DebianPackages, DebianPort, Package, PackageOrigin, Packages,
};
pub use params::{Param, Params};
pub use rate::Rate;
pub use settings::{Margins, Repetition, Side};
pub use shard::Shard;
pub use target::{Abi, Arch, Bits, ByteOrder, Target};
pub use timing::{PerfOutcome, Slowdown, Timing};
pub use verdict::{Proof, Symptom, Verdict};

/// The version of the journal and of `run.json`. Adding a field does not change it.
pub const FORMAT: u32 = 1;
