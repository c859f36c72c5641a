//! The scenario, which says what to test. Nothing here knows about hosts.
//!
//! `read` reads the file, with `axes`, `program`, `suite`, `compare` and `limit` for those parts, and `keys` lists its keys.
//! `sources` packs a program's files, `selector` picks cases, `template` and `quoting` fill in variables, and `size`
//! limits the memory that all this takes.

mod axes;
mod compare;
mod keys;
mod limit;
mod program;
mod quoting;
mod read;
mod selector;
mod size;
mod sources;
mod suite;
mod template;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use indexmap::IndexMap;

use crate::model::{Arch, Bits, Repetition};
use crate::mpi::Transport;
use crate::support::yaml::Node;
pub use axes::{bits, transport};
pub use compare::Compare;
pub use keys::schema;
pub use limit::Limit;
pub use program::{ABI, Command, Program, ProgramKind};
pub use read::load;
pub use selector::{Selector, Subject, have_one_stem, names_install};
pub use size::check_plan as check_plan_size;
pub use sources::{Language, Sources, Steps};
pub use suite::{SuiteTest, TestOrder, Tests};
pub use template::{Setting, Template};

/// The most cases that one run may have.
pub const MAX_CASES: usize = 250_000;
/// The most ranks or nodes that one job may have.
pub const MAX_RANKS: u32 = 65_536;

/// The axes that every matrix has, in the order in which a case lists them.
pub const AXES: &[&str] = &["program", "mpi", "transport", "arch", "bits", "ranks", "nodes"];
/// The parameters that only some cases have. A scenario that has no such case may use these names for variables.
pub const OPTIONAL_AXES: &[&str] = &["built_with", "test", NODE_GROUP];
/// With `every_node`: which of a cluster's groups of nodes a case has, from 1. A node's name would change with each
/// allocation, and the case's id with it.
pub const NODE_GROUP: &str = "node_group";

/// A scenario file, read and checked.
#[derive(Debug)]
pub struct Scenario {
    pub name: String,
    pub path: Utf8PathBuf,
    pub description: Option<String>,
    pub place: Where,
    /// Those under `programs`, whether or not the matrix names them.
    pub programs: Vec<Arc<Program>>,
    pub matrix: Matrix,
    pub vars: IndexMap<String, Vec<String>>,
    pub exclude: Vec<Selector>,
    pub require: Vec<Selector>,
    pub env: Vec<(String, Template)>,
    pub mca: Vec<(String, Template)>,
    pub launcher_args: Vec<Template>,
    pub min_size: Option<Setting<u64>>,
    pub max_size: Option<Setting<u64>>,
    pub iterations: Option<Setting<u32>>,
    pub timeout: Duration,
    /// A job that prints nothing for this long is hung.
    pub silence: Option<Duration>,
    pub repetition: Repetition,
    /// What `-fsanitize=` takes.
    pub sanitize: Vec<String>,
    pub cores: CoreBudget,
    pub compare: Compare,
    pub limits: Vec<Limit>,
    /// About how much memory each of its cases takes for what the scenario gives it.
    pub bytes_per_case: usize,
}

/// A scenario's `where`. Names stay YAML nodes, so that one which the inventory lacks can be shown at its line.
#[derive(Debug, Default)]
pub struct Where {
    pub tags: Vec<String>,
    pub hosts: Vec<Node>,
    pub clusters: Vec<Node>,
    /// A cluster runs each case on all of its nodes, and not on whichever are free.
    pub every_node: bool,
}

/// The values of each axis. An empty axis was not asked for.
#[derive(Debug)]
pub struct Matrix {
    pub programs: Vec<Arc<Program>>,
    /// Globs that choose among the tests of those programs that have several.
    pub tests: Vec<String>,
    pub mpis: Vec<String>,
    /// The installs that build the programs, named as `mpis` are.
    pub built_with: Vec<String>,
    pub transports: Vec<Transport>,
    /// With the word size that a name such as `i386` implies.
    pub arches: Vec<(Arch, Option<Bits>)>,
    pub bits: Vec<Bits>,
    pub ranks: Vec<u32>,
    pub nodes: Vec<u32>,
}

/// How many cores a run may keep.
#[derive(Clone, Copy, Debug)]
pub struct CoreBudget {
    /// Compressed bytes for each case.
    pub size: u64,
    /// Cores with one signature, in the whole run.
    pub per_signature: Option<u32>,
}
