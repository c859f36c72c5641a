//! PBS Professional, OpenPBS and TORQUE.

use super::{CurrentJob, JobEnvironment, Kind, count_slots};

pub const KIND: Kind = Kind {
    title: "PBS",
    variable: "PBS_NODEFILE",
    current_job,
    queue: None,
    functions: "",
    forget_job: "unset PBS_NODEFILE PBS_ENVIRONMENT PBS_JOBID",
};

/// The file has a node's name once for each rank that it is to run.
fn current_job(environment: &dyn JobEnvironment) -> Result<CurrentJob, String> {
    let file = environment.file(environment.variable(KIND.variable)?)?;
    Ok(CurrentJob::over_ssh(count_slots(file.split_whitespace().map(|name| (name, 1)))))
}
