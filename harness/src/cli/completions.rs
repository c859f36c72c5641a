use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Arguments, Exit, answer};

/// Print a shell's script that completes the commands and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  harness completions bash > ~/.local/share/bash-completion/completions/harness
  harness completions fish > ~/.config/fish/completions/harness.fish")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> anyhow::Result<Exit> {
        // The generator would panic at a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "harness", &mut script);
        answer(|out| out.write_all(&script))?;
        Ok(Exit::Success)
    }
}
