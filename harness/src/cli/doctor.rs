use std::io::Write;

use super::inputs::InventoryArgument;
use super::{Exit, answer};
use crate::plan::{self, World};
use crate::report;
use crate::survey::{self, Site};

/// Show what each host has, what it lacks, and how to mend it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness doctor -i inventory/hosts.yaml")]
pub struct Doctor {
    #[command(flatten)]
    inventory: InventoryArgument,
    /// Print the facts as JSON, as a run stores them
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn execute(self) -> anyhow::Result<Exit> {
        let inventory = self.inventory.load()?;
        let mut sites = Site::all(&inventory);
        survey::survey(&mut sites, |_| true, &plan::wants_everything()).await;
        survey::leave(&sites).await;

        let world = World::new(&inventory, &sites);
        let hosts = || sites.iter().flat_map(|site| &site.facts);
        answer(|out| {
            if self.json {
                return writeln!(
                    out,
                    "{:#}",
                    serde_json::json!({ "hosts": hosts().collect::<Vec<_>>() })
                );
            }
            hosts().enumerate().try_for_each(|(index, host)| {
                writeln!(
                    out,
                    "{}",
                    report::doctor::of_host(host, |install| plan::abilities(
                        &world,
                        (index, host),
                        install
                    ))
                )
            })
        })?;
        let is_broken = hosts().any(|host| {
            host.error.is_some() || host.installs.iter().any(|install| install.error.is_some())
        });
        Ok(if is_broken { Exit::Incomplete } else { Exit::Success })
    }
}
