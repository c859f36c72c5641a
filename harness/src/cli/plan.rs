use camino::Utf8PathBuf;

use super::inputs::{Checked, Selection};
use super::{Exit, answer};
use crate::report;
use crate::survey::{self, Site};

/// List the cases and their command lines, or why each is skipped. Runs no case
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness plan scenarios/knem.yaml --only transport=cma")]
pub struct Plan {
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<Utf8PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Plan {
    pub async fn execute(self) -> anyhow::Result<Exit> {
        let checked = Checked::load(&self.selection.inputs(&self.scenarios)?)?;
        let mut sites = Site::all(&checked.inventory);
        let plan = checked.preview(&mut sites).await;
        survey::leave(&sites).await;
        let cases = plan?.cases;
        answer(|out| {
            if self.json {
                report::plan::write_json(&cases, out)
            } else {
                report::plan::write_text(&cases, out)
            }
        })?;
        // Freeing a large plan takes a fifth as long as making it, and the process is about to end.
        std::mem::forget(cases);
        Ok(Exit::Success)
    }
}
