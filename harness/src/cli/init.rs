use std::fs;
use std::io::{ErrorKind, Write};

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};

use super::Exit;
use super::progress::say;
use crate::config;

/// `starter/` has the policy and links to the checkout's own folders, and `cargo package` takes in what they hold.
macro_rules! starters {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../starter/", $path)))),*]
    };
}

const STARTERS: &[(&str, &str)] = starters![
    "inventory/hosts.yaml",
    "inventory/examples/debian-ports.yaml",
    "inventory/examples/sparc64-alignment.yaml",
    "inventory/examples/knem.yaml",
    "inventory/examples/mx-32bit.yaml",
    "inventory/examples/openib-finalize.yaml",
    "inventory/examples/debugger-attach.yaml",
    "policy.yaml",
    "known.yaml",
    "scenarios/release.yaml",
    "scenarios/smoke.yaml",
    "scenarios/osu.yaml",
    "scenarios/imb.yaml",
    "scenarios/netpipe.yaml",
    "scenarios/portability.yaml",
    "scenarios/standard.yaml",
    "scenarios/packaging.yaml",
    "scenarios/abi.yaml",
    "scenarios/sparc64-alignment.yaml",
    "scenarios/knem.yaml",
    "scenarios/mx-32bit.yaml",
    "scenarios/openib-finalize.yaml",
    "scenarios/debugger-attach.yaml",
    "scenarios/suites/mpich-tests.yaml",
    "scenarios/examples/ring.yaml",
    "scenarios/examples/ring.c",
];

/// Write starter scenarios, a release policy, an inventory of this machine and schemas for editors. No file is ever replaced
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness init && harness run scenarios/knem.yaml")]
pub struct Init {
    /// Where to write them [default: here]
    folder: Option<Utf8PathBuf>,
}

impl Init {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let folder = self.folder.unwrap_or_default();
        let starters = STARTERS.iter().map(|(name, text)| (name.to_string(), text.to_string()));
        let schemas =
            config::SCHEMAS.map(|(kind, schema)| (format!("schemas/{kind}.json"), schema()));
        for (name, content) in starters.chain(schemas) {
            let path = folder.join(name);
            let is_new = create(&path, &content).with_context(|| format!("cannot write {path}"))?;
            say(&format!("{} {path}", if is_new { "wrote" } else { " kept" }));
        }
        say(
            "\nNext: `harness doctor` shows what this machine has, and `harness run scenarios/smoke.yaml` tests it.",
        );
        say(
            "To decide on a release, name two installs `released` and `candidate` in inventory/hosts.yaml, and then:",
        );
        say("  harness run scenarios/release.yaml --new-only");
        say("  harness signoff results/latest --policy policy.yaml");
        Ok(Exit::Success)
    }
}

/// Writes a file unless it exists, and returns whether it did.
fn create(path: &Utf8Path, content: &str) -> std::io::Result<bool> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    match fs::File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(content.as_bytes()).map(|()| true),
    }
}
