//! Flux. `flux batch` and `flux alloc` start an instance of Flux on the job's nodes, and it knows their names.

use itertools::Itertools;

use super::{CurrentJob, GrantedNode, JobEnvironment, Kind};

pub const KIND: Kind = Kind {
    title: "Flux",
    variable: "FLUX_URI",
    current_job,
    queue: None,
    functions: "",
    forget_job: "unset FLUX_URI",
};

fn current_job(environment: &dyn JobEnvironment) -> Result<CurrentJob, String> {
    // A task of `flux run` sees the enclosing instance, whose nodes are not all its own.
    if environment.variable("FLUX_JOB_ID").is_ok() {
        return Err(
            "it has no nodes of its own (start the harness with `flux batch` or `flux alloc`)"
                .into(),
        );
    }
    let names =
        environment.hosts_in(environment.output(&["flux", "getattr", "hostlist"])?.trim())?;
    let nodes = names.into_iter().unique().map(|name| GrantedNode { name, slots: None });
    Ok(CurrentJob::over_ssh(nodes.collect()))
}
