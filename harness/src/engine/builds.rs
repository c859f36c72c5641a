//! For MPIs that are made from source or packages: applies `--revision`, and stores the log of a failed build.

use std::fs;

use anyhow::{Context, anyhow, bail};
use camino::Utf8Path;
use itertools::Itertools;

use crate::config::inventory::{self, Inventory};
use crate::model::{Archive, Packages, Revision, Source};
use crate::plan::Case;
use crate::scrub::Mask;
use crate::support::text::printable;
use crate::support::values::unknown;

/// Applies one `--revision INSTALL=REVISION`, on every host.
pub fn choose_revision(inventory: &mut Inventory, choice: &Revision) -> anyhow::Result<()> {
    let (name, context) = (&choice.install, || format!("--revision {choice}"));
    let chosen =
        inventory::revision(&choice.revision).map_err(|why| anyhow!(why)).with_context(context)?;
    let mut known = Vec::new();
    for install in inventory.hosts.iter_mut().flat_map(|host| host.installs.iter_mut().flatten()) {
        let conda = install.packages().and_then(Packages::conda_name);
        let conda = conda.map(|package| format!("{package}=={chosen}"));
        let (revision, wanted) =
            match (install.build.as_mut().map(|build| &mut build.source), conda) {
                (Some(Source::Git { revision, .. }), _) => (revision, chosen.clone()),
                (
                    Some(Source::Packages(Packages { archive: Archive::Conda(own), .. })),
                    Some(exact),
                ) => (own, exact),
                _ => continue,
            };
        known.push(install.name.as_str());
        if install.name.eq_ignore_ascii_case(name) {
            *revision = wanted;
        }
    }
    if !known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
        let why = unknown(
            "install with `build.git` or `packages.conda`",
            name,
            known.into_iter().unique(),
        );
        bail!("{}: {why}", context());
    }
    Ok(())
}

/// Writes the log of each build that left some of these cases without their MPI or their tests.
pub fn store_logs(cases: &[&Case], folder: &Utf8Path, mask: &Mask) -> anyhow::Result<()> {
    let logs = cases.iter().filter_map(|case| case.build_log());
    for (relative, log) in logs.unique_by(|(path, _)| path.clone()) {
        let path = folder.join(relative);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, printable(&mask.text(log))));
        written.with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}
