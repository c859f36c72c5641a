use anyhow::Context;
use camino::Utf8PathBuf;
use clap::CommandFactory;

use super::{Arguments, Exit};

/// Write the man pages: harness.1, and one for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness man ~/.local/share/man/man1")]
pub struct Man {
    /// Where to write them
    folder: Utf8PathBuf,
}

impl Man {
    pub fn execute(self) -> anyhow::Result<Exit> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), &self.folder))
            .with_context(|| format!("cannot write in {}", self.folder))?;
        Ok(Exit::Success)
    }
}
