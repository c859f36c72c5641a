//! The command line: one file for each command.

/// Runs the command named by the process's arguments.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
