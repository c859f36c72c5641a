//! What differs between MPIs: how to recognise a build, launch it, choose a transport and prove it.
//! A family only reads text and builds argument lists, so all of it is testable without a host.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One MPI build, as its own tools describe it. Stored with the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    /// `openmpi`, `mpich`, `mvapich` or `intel`.
    pub family: String,
    pub version: Option<String>,
    /// The launcher's own version, which may be another install's.
    pub launcher_version: Option<String>,
    /// MPICH's device: `ch4:ucx`.
    pub device: Option<String>,
    /// The arguments of `configure`.
    pub configure: Option<String>,
    /// What was built in, in the family's own words: `btl:vader`, `ucx:cma`.
    pub components: Vec<String>,
}

/// What a host said about one install.
#[derive(Clone, Debug, Default)]
pub struct Reports {
    /// The launcher's path with links resolved.
    pub launcher: String,
    /// What `LAUNCHER --version` printed, on either stream.
    pub launcher_version: String,
    /// The MPI library's path with links resolved, if it was found.
    pub library: Option<String>,
    /// The path of everything that a minimal MPI program loads.
    pub dependencies: Vec<String>,
    /// Paths of the files in `ucx/`, `libfabric/` and `prov/` folders beside those.
    pub plugins: Vec<String>,
    /// The output of each of [`queries`] whose tool exists, by the query's name.
    pub answers: BTreeMap<String, String>,
}

/// A tool that describes a build. It is looked for beside the compiler, then beside the launcher.
pub struct Query {
    pub name: &'static str,
    pub command: &'static [&'static str],
}

/// What a host has that transports need. Stored with the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Devices {
    /// `/dev/knem`.
    pub knem: Access,
    /// `/dev/xpmem`.
    pub xpmem: Access,
    /// `/dev/mx0` or `/dev/open-mx`.
    pub mx: Access,
    /// Each port under `/sys/class/infiniband`.
    pub infiniband: Vec<InfinibandPort>,
    /// Yama's `ptrace_scope`, where the kernel has it.
    pub ptrace_scope: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    #[default]
    Absent,
    /// There, but the user may not read and write it.
    Denied,
    Usable,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InfinibandPort {
    /// `mlx4_0/1`.
    pub name: String,
    pub active: bool,
}

/// A job to launch.
pub struct Job<'a> {
    pub ranks: u32,
    /// Each node's address and number of ranks. Empty for a job on the launching host alone.
    pub nodes: &'a [(String, u32)],
    /// There are more ranks than slots.
    pub oversubscribed: bool,
    /// Other jobs may run on the same processors, so the ranks must not be bound to the first ones.
    pub shares_host: bool,
    pub as_root: bool,
    /// The ranks run under an emulator such as qemu-user.
    pub emulated: bool,
    pub transport: Option<&'a Transport>,
    /// The scenario's `mca`.
    pub mca: &'a [(String, String)],
    /// The scenario's `launcher_args`.
    pub launcher_args: &'a [String],
    /// The scenario's `env`, which the harness gives each rank after [`Launch::env`].
    pub env: &'a [(String, String)],
    /// The install's `prefix`.
    pub prefix: Option<&'a str>,
}

/// How to launch a [`Job`]: `LAUNCHER ARGS... PROGRAM`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub args: Vec<String>,
    /// Set for the launcher, and again for each rank on its own node.
    pub env: Vec<(String, String)>,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// The run showed the transport in use.
    Proven,
    /// The launch left the MPI no other way, but nothing showed it.
    Forced,
    FellBack,
}

/// A transport as a scenario names it: `cma`, `ucx/rc`, `openib+sm`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transport;
