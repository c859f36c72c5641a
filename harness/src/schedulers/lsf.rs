//! IBM Spectrum LSF.

use itertools::Itertools;

use super::{CurrentJob, JobEnvironment, Kind, count_slots};
use crate::support::values;

pub const KIND: Kind = Kind {
    title: "LSF",
    variable: "LSB_JOBID",
    current_job,
    queue: None,
    functions: "",
    forget_job: "unset LSB_JOBID LSB_DJOB_HOSTFILE LSB_MCPU_HOSTS LSB_HOSTS LSF_BINDIR LSF_ENVDIR",
};

/// `LSB_MCPU_HOSTS` is `n1 4 n2 4`. `LSB_HOSTS`, and the file in `LSB_DJOB_HOSTFILE`, name a node once for each slot.
/// LSF leaves the variables out when they would be too long.
fn current_job(environment: &dyn JobEnvironment) -> Result<CurrentJob, String> {
    if let Ok(list) = environment.variable("LSB_MCPU_HOSTS") {
        let words = list.split_whitespace().collect_vec();
        let counted = words.chunks(2).map(|pair| match pair {
            [name, count] if let Ok(count) = values::count(count) => Ok((*name, count)),
            _ => Err(format!("LSB_MCPU_HOSTS has no number of slots after `{}`", pair[0])),
        });
        return counted.process_results(|counted| CurrentJob::over_ssh(count_slots(counted)));
    }
    let names = match environment.variable("LSB_HOSTS") {
        Ok(names) => names.to_owned(),
        Err(_) => environment.file(environment.variable("LSB_DJOB_HOSTFILE")?)?,
    };
    Ok(CurrentJob::over_ssh(count_slots(names.split_whitespace().map(|name| (name, 1)))))
}
