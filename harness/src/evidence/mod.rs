//! From what a job left behind to what happened. Nothing here opens a file or starts a process.

pub mod failure;
pub mod hang;
pub mod unwinders;
