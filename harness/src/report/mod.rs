//! What people and pipelines read. Every file here is made from the journal.

pub mod diagnosis;
pub mod doctor;
mod json;
mod junit;
pub mod plan;
pub mod progress;
pub mod summary;
pub mod text;
pub mod triage;

use std::sync::Mutex;

use camino::Utf8Path;

use crate::record::{self, Run};

/// Writes every report in a run's folder, each all at once.
pub fn write_all(folder: &Utf8Path) -> anyhow::Result<Run> {
    // Or a refresh that began earlier could replace the final reports with older ones.
    static WRITING: Mutex<()> = Mutex::new(());
    let _turn = WRITING.lock();
    let run = Run::open(folder)?;
    record::replace(&folder.join("junit.xml"), |file| junit::write(&run, file))?;
    record::replace(&folder.join("run.json"), |file| json::write(&run, file))?;
    Ok(run)
}
