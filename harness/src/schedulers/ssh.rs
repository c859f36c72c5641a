//! The nodes of an allocation, reached by SSH and not through their scheduler.

use super::{Grant, Scheduler};
use crate::support::script::{self, Script};

/// The cluster's `node_ssh`. Empty for plain `ssh`.
#[derive(Debug, Default)]
pub struct OverSsh(pub Vec<String>);

impl Scheduler for OverSsh {
    fn exec_on_node(&self, _: &Grant, node: &str, code: &str) -> Script {
        let ssh =
            if self.0.is_empty() { "ssh -o BatchMode=yes".into() } else { script::words(&self.0) };
        Script::new().code(format_args!("exec_on_node {} {ssh}", script::words([node, code])))
    }

    /// Every node's launcher then behaves alike, whether or not it descends from the job's script.
    fn launcher_environment(&self, _: &Grant) -> Script {
        Script::new().code("forget_scheduled_job")
    }

    fn uses_ssh(&self) -> bool {
        true
    }
}
