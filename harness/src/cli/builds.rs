//! What the commands share about MPIs that are built from source.

use std::fs;
use std::io::Write;

use anyhow::{Context, anyhow, bail};
use camino::Utf8Path;
use itertools::Itertools;

use crate::inventory::{self, Inventory, Source};
use crate::plan::Case;
use crate::scrub::Mask;
use crate::spelling::unknown;
use crate::text::{one_line, printable};

/// On standard error, which leaves standard output to the answer.
pub fn tell(news: &str) {
    let _ = writeln!(std::io::stderr(), "{}", one_line(news));
}

/// Applies one `--revision INSTALL=REVISION`, on every host.
pub fn choose_revision(inventory: &mut Inventory, pair: &str) -> anyhow::Result<()> {
    let context = || format!("--revision {pair}");
    let (name, chosen) =
        pair.rsplit_once('=').context("expected INSTALL=REVISION").with_context(context)?;
    let chosen = inventory::revision(chosen).map_err(|why| anyhow!(why)).with_context(context)?;
    let mut known = Vec::new();
    for install in inventory.hosts.iter_mut().flat_map(|host| host.installs.iter_mut().flatten()) {
        if let Some(Source::Git { revision, .. }) =
            install.build.as_mut().map(|build| &mut build.source)
        {
            known.push(install.name.as_str());
            if install.name.eq_ignore_ascii_case(name) {
                revision.clone_from(&chosen);
            }
        }
    }
    if !known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
        bail!(
            "{}: {}",
            context(),
            unknown("install with `build.git`", name, known.into_iter().unique())
        );
    }
    Ok(())
}

/// Writes the log of each build that left some of these cases without their MPI.
pub fn store_logs(cases: &[&Case], folder: &Utf8Path, mask: &Mask) -> anyhow::Result<()> {
    let logs = cases.iter().filter_map(|case| case.unbuilt.as_ref()?.log());
    for (relative, log) in logs.unique_by(|(path, _)| path.clone()) {
        let path = folder.join(relative);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, printable(&mask.text(log))));
        written.with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}
