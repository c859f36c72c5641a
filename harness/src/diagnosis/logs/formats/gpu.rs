//! Errors of a GPU's driver in Cray MPICH's transport layer for GPUs. The MPI error that follows seldom mentions the GPU.

use super::{Format, rule};

const HINT: &str = "A call to the GPU's driver failed first, and is the likely cause. For an IPC call, check that the \
    ranks of a node can see each other's GPUs, or try MPICH_GPU_IPC_ENABLED=0.";

pub static FORMAT: Format = Format::new(
    &["GTL DEBUG"],
    &[rule(r"\(GTL DEBUG: \d+\) (?:cu|hip|hsa_|ze)\w+: ", |hit, state| {
        state.suspect(hit, Some(HINT))
    })],
);
