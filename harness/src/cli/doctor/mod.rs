//! `harness doctor`: surveys the hosts. `render` writes the answer as text.

mod render;

use std::io::Write;

use futures_util::future::join_all;

use super::progress::notice;
use super::selection::InventoryArgument;
use super::{Exit, answer};
use crate::hosts::survey::{self, BuildMode, BuildRequest, HostSession};
use crate::plan::{self, PlanContext};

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
        let mut inventory = self.inventory.load()?;
        inventory.read_benchmarks().map_err(anyhow::Error::msg)?;
        let inventory = &inventory.with_batch_nodes(1).map_err(anyhow::Error::msg)?;
        let mut sessions = HostSession::all(inventory);
        let wants = &plan::wants_everything();
        survey::survey(&mut sessions, inventory, |_| true, wants, &notice).await;
        survey::warnings(inventory, &sessions).iter().for_each(|warning| notice(warning));
        let declared = inventory.hosts.iter().enumerate().flat_map(|(index, host)| {
            host.installs.iter().flatten().map(move |install| (index, install.name.clone()))
        });
        let (installs, mode, tell) = (declared.collect(), BuildMode::CachedOnly, &notice);
        let order = BuildRequest {
            inventory,
            installs,
            mode,
            rebuild: None,
            refresh: None,
            wants,
            earlier: &[],
            tell,
        };
        survey::provide(&mut sessions, &order).await;
        let check = |cluster| survey::check_node_ssh(&sessions, cluster);
        let clusters = join_all(inventory.clusters.iter().map(check)).await;
        survey::leave(&sessions).await;

        let world = PlanContext::new(inventory, &sessions);
        let hosts = || sessions.iter().flat_map(|session| &session.facts);
        answer(|out| {
            if self.json {
                let facts = serde_json::json!({ "hosts": hosts().collect::<Vec<_>>() });
                return writeln!(out, "{facts:#}");
            }
            for (index, session) in sessions.iter().enumerate() {
                let Some(host) = &session.facts else { continue };
                let abilities = |install: &_| plan::abilities(&world, (index, host), install);
                writeln!(out, "{}", render::of_host(host, abilities))?;
            }
            let mut checked =
                inventory.clusters.iter().zip(&clusters).filter(|(_, checks)| !checks.is_empty());
            checked.try_for_each(|(cluster, checks)| {
                writeln!(out, "{}", render::of_cluster(&cluster.name, checks))
            })
        })?;
        let is_broken = hosts().any(|host| host.error.is_some())
            || hosts().flat_map(|host| &host.installs).any(|install| {
                install.error.is_some() && !install.is_something_else && !install.awaits_its_build()
            });
        let is_cut_off = clusters.iter().flatten().any(|(_, trouble)| trouble.is_some());
        Ok(if is_broken || is_cut_off { Exit::Incomplete } else { Exit::Success })
    }
}
