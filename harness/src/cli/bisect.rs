use std::fs;

use anyhow::{Context, bail};
use camino::{Utf8Path, Utf8PathBuf};

use super::interrupts::Interrupts;
use super::progress::show_notices;
use super::selection::{BenchmarksArgument, InventoryArgument, Selection};
use super::{Exit, answer, complain};
use crate::bisect::candidates::{self, Request};
use crate::bisect::driver::Driver;
use crate::bisect::{Bisection, Ending, render};
use crate::config::inventory;
use crate::engine::CheckedInputs;
use crate::hosts::remote;
use crate::hosts::survey::HostSession;
use crate::model::Filter;
use crate::support::values;

/// Find the first MPI build that fails, or the first that is fixed, among installs, conda versions or commits
#[derive(clap::Args)]
#[command(after_help = "Examples:
  harness bisect scenarios/knem.yaml --mpi 'openmpi-4*' --only program=osu_bw
  harness bisect crash.yaml --mpi june,july,august,nightly
  harness bisect crash.yaml --mpi main --good v4.1.0 --bad v4.1.4 --repeat 50

Exit codes: 0 one build was found, 1 both ends agree, 2 bad input, 3 only a range is known,
4 an end cannot be tested, 130 and 143 interrupted")]
pub struct Bisect {
    scenario: Utf8PathBuf,
    #[command(flatten)]
    inventory: InventoryArgument,
    /// Keep only these cases, as for `run`
    #[arg(long, value_name = "KEY=VALUE")]
    only: Vec<Filter>,
    #[command(flatten)]
    sources: BenchmarksArgument,
    /// Installs, oldest first; a family or a glob gives its own by version.
    /// One install with `build.git` or `packages.conda` gives its own history [default: the scenario's]
    #[arg(long, value_name = "INSTALL", value_delimiter = ',')]
    mpi: Vec<String>,
    /// The commit or conda version that passes. It may be the newer one
    #[arg(long, value_name = "REVISION", requires = "bad", value_parser = inventory::revision)]
    good: Option<String>,
    /// The one that fails
    #[arg(long, value_name = "REVISION", requires = "good", value_parser = inventory::revision)]
    bad: Option<String>,
    /// Attempts at each end, which must show the failure
    /// [default: the scenario's `repeat` or `duration`, else 10]
    #[arg(long, value_name = "N", value_parser = values::count)]
    repeat: Option<u32>,
    /// How sure the answer must be, from 50 to 99.99
    #[arg(long, value_name = "PERCENT", default_value = "99", value_parser = confidence)]
    confidence: f64,
    /// The bisection's folder [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Bisect {
    pub async fn execute(self) -> anyhow::Result<Exit> {
        let mut interrupts = Interrupts::catch()?;
        let inventory = InventoryArgument { inventory: self.inventory.path() };
        let selection = Selection::of(inventory, self.only.clone(), self.sources.clone());
        let inputs = selection.inputs(std::slice::from_ref(&self.scenario))?;
        let mut sessions = HostSession::all(&CheckedInputs::load(&inputs)?.inventory);
        if let Some(out) = &self.out
            && out.read_dir().is_ok_and(|mut all| all.next().is_some())
        {
            bail!("{out} is not empty, and --out never overwrites");
        }

        let range = self.good.clone().zip(self.bad.clone());
        let request = Request { mpi: self.mpi.clone(), range, repeat: self.repeat };
        let (mut bisection, mut folder) = (Bisection::default(), None);
        let work = async {
            let chosen = candidates::choose(&request, inputs, &mut sessions, &show_notices).await?;
            let folder = folder.insert(new_folder(self.out.as_deref())?);
            let (sessions, listener) = (&mut sessions, &show_notices);
            Driver::new(self.confidence, chosen, sessions, folder, &mut bisection, listener)
                .bisect()
                .await
        };
        let stopped = match interrupts.unless(work).await {
            Ok(Ok(())) => None,
            Ok(Err(error)) => {
                complain(&error);
                let has_begun = folder.is_some() || error.is::<remote::Error>();
                Some(if has_begun { Exit::Incomplete } else { Exit::BadInput })
            }
            Err(signal) => Some(signal),
        };
        let reported = folder.map_or(Ok(()), |folder| self.report(&bisection, &folder));
        interrupts.leave(&sessions).await;
        reported.map(|()| stopped.unwrap_or(exit(&bisection)))
    }

    fn report(&self, bisection: &Bisection, folder: &Utf8Path) -> anyhow::Result<()> {
        render::store(bisection, folder).unwrap_or_else(|error| complain(&error));
        answer(|out| match self.json {
            true => render::write_json(bisection, folder, out),
            false => render::write_text(bisection, folder, out),
        })
    }
}

fn exit(bisection: &Bisection) -> Exit {
    match bisection.ending {
        _ if bisection.culprit().is_some() => Exit::Success,
        Some(Ending::BothPass { .. } | Ending::BothFail { .. }) => Exit::Failure,
        Some(Ending::Untestable { .. }) => Exit::NothingRan,
        Some(Ending::Narrowed) | None => Exit::Incomplete,
    }
}

fn confidence(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok();
    let percent = percent.filter(|percent| (50.0..=99.99).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage from 50 to 99.99".into())
}

/// A bisection is not a run, so `results/latest` is left alone.
fn new_folder(out: Option<&Utf8Path>) -> anyhow::Result<Utf8PathBuf> {
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H%M%SZ");
    let dated = format!("{}/bisect-{now}-{}", crate::store::RESULTS, std::process::id());
    let folder = out.map_or(dated.into(), Utf8Path::to_owned);
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {folder}"))?;
    Ok(folder)
}
