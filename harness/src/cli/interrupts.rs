//! The signals that end a command which has jobs to stop on hosts.

use futures_util::future::select_all;
use itertools::Itertools;
use rustix::process;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Exit;
use crate::hosts::survey::{self, HostSession};

/// Before they kill a job, Grid Engine sends USR1, USR2 or XCPU, LSF sends USR2, and Flux sends ALRM.
const TERMINATING: [process::Signal; 5] = {
    use process::Signal as S;
    [S::TERM, S::USR1, S::USR2, S::XCPU, S::ALARM]
};

/// The handlers of SIGINT, and of SIGTERM and the signals that mean the same.
pub struct Interrupts {
    interrupt: Signal,
    terminating: Vec<Signal>,
}

impl Interrupts {
    /// From now on none of the signals ends the process by itself.
    pub fn catch() -> std::io::Result<Self> {
        let terminating = TERMINATING.iter().map(|it| signal(SignalKind::from_raw(it.as_raw())));
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminating: terminating.try_collect()?,
        })
    }

    /// Drops `work` if a signal comes first, and then gives that signal's exit code.
    pub async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Exit> {
        let terminating = self.terminating.iter_mut().map(|signal| Box::pin(signal.recv()));
        // A scheduler signals the ranks too, and their deaths must not be recorded as failures.
        tokio::select! {
            biased;
            _ = self.interrupt.recv() => Err(Exit::Interrupted),
            _ = select_all(terminating) => Err(Exit::Terminated),
            outcome = work => Ok(outcome),
        }
    }

    /// Waits for the hosts to clean up. After a second Ctrl-C they do so by themselves.
    pub async fn leave(&mut self, sessions: &[HostSession]) {
        tokio::select! {
            () = survey::leave(sessions) => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
