//! The builds to search, oldest first: installs, or the commits of one install's repository.

use anyhow::{Context, bail};
use itertools::Itertools;

use super::Bisect;
use crate::analysis::bisect::{self, Candidate, release_order};
use crate::cli::builds;
use crate::cli::inputs::Checked;
use crate::inventory::{Install, Source};
use crate::mpi;
use crate::plan::Fate;
use crate::record::{Inputs, Verdict};
use crate::remote;
use crate::scenario::{Repetition, names_install};
use crate::spelling::unknown;
use crate::survey::{Commit, History, InstallFacts, Mirror, Site};

const ATTEMPTS_AT_THE_ENDS: u32 = 10;

pub struct Line {
    pub builds: Vec<Candidate>,
    /// Where the builds are commits.
    pub repository: Option<Repository>,
    /// Of a trial at one of the ends, but for the install.
    pub inputs: Inputs,
}

/// An install with `build.git`, and a host that can read its history.
pub struct Repository {
    pub install: Install,
    site: usize,
}

pub async fn choose(
    command: &Bisect,
    mut inputs: Inputs,
    sites: &mut [Site],
) -> anyhow::Result<Line> {
    if inputs.only.iter().any(|pair| pair.starts_with("id=")) {
        // An id holds an install's name, so it stands for that case under every install.
        let plan = Checked::load(&inputs)?.preview(sites).await?;
        let case = plan
            .cases
            .iter()
            .exactly_one()
            .ok()
            .context("--only id= must choose one of the scenario's cases")?;
        inputs.only = bisect::selection(case.host.as_deref(), &case.params);
    }
    let checked = Checked::load(&inputs)?;
    let installs = installs_in_play(&checked, sites).await?;
    inputs.only.retain(|pair| !pair.starts_with("mpi="));
    let own = Repetition::default().or(checked.scenarios[0].repetition);
    let default = (own.repeat.is_none() && own.duration.is_none()).then_some(ATTEMPTS_AT_THE_ENDS);
    inputs.repetition.repeat = command.repeat.or(default);

    let Some((good, bad)) = command.good.as_ref().zip(command.bad.as_ref()) else {
        return Ok(Line { builds: ordered(&command.mpi, &installs)?, repository: None, inputs });
    };
    let repository = Repository::among(&command.mpi, &installs)?;
    Ok(Line {
        builds: repository.range(sites, [good, bad]).await?,
        repository: Some(repository),
        inputs,
    })
}

/// Those for which the scenario has cases, each with the first site that has it.
async fn installs_in_play(
    checked: &Checked,
    sites: &mut [Site],
) -> anyhow::Result<Vec<(usize, InstallFacts)>> {
    let cases = checked.preview(sites).await?.cases;
    let surveyed = |name: &String| {
        let mut hosts = sites.iter().enumerate();
        hosts.find_map(|(index, site)| {
            Some((index, InstallFacts::clone(site.facts.as_ref()?.install(name)?)))
        })
    };
    let names = cases.iter().filter_map(|case| case.params.get("mpi")).unique();
    let installs = names.filter_map(surveyed).collect_vec();
    match cases.first().map(|case| &case.fate) {
        _ if !installs.is_empty() => Ok(installs),
        Some(Fate::Settled(Verdict::Error, reason)) => {
            Err(remote::Error::Lost(reason.clone()).into())
        }
        Some(Fate::Settled(_, reason)) => bail!("there is no install to try: {reason}"),
        _ => bail!("--only leaves none of the scenario's cases"),
    }
}

fn ordered(
    wanted: &[String],
    installs: &[(usize, InstallFacts)],
) -> anyhow::Result<Vec<Candidate>> {
    let all = installs.iter().map(|(_, install)| install).collect_vec();
    let families =
        all.iter().map(|install| &install.build.family).filter(|family| !family.is_empty());
    if wanted.is_empty() && !families.clone().all_equal() {
        bail!(
            "versions of {} have no order; choose installs with --mpi",
            families.unique().join(" and ")
        );
    }
    let chosen = match wanted {
        [] => by_version(all),
        _ => wanted
            .iter()
            .map(|name| named(name, &all).map(by_version))
            .flatten_ok()
            .try_collect()?,
    };
    let names = chosen.iter().map(|install| &install.name).unique().collect_vec();
    if let [only] = names[..] {
        bail!("there is only {only}; a bisection needs two installs or more, or --good and --bad");
    }
    Ok(names
        .into_iter()
        .map(|name| Candidate { name: name.clone(), ..Candidate::default() })
        .collect())
}

/// An install's name, else a family, else a glob.
fn named<'a>(wanted: &str, all: &[&'a InstallFacts]) -> anyhow::Result<Vec<&'a InstallFacts>> {
    let ways: [&dyn Fn(&&InstallFacts) -> bool; 3] = [
        &|install| install.name.eq_ignore_ascii_case(wanted),
        &|install| {
            mpi::family_named(wanted).is_some_and(|family| match install.build.family.as_str() {
                "" => install.name.contains(family),
                own => own == family,
            })
        },
        &|install| names_install(wanted, &install.name),
    ];
    let mut matches = ways.iter().map(|way| all.iter().copied().filter(way).collect_vec());
    matches.find(|found| !found.is_empty()).with_context(|| {
        let names = all.iter().map(|install| install.name.as_str());
        format!(
            "--mpi, among the installs that the scenario allows: {}",
            unknown("install", wanted, names)
        )
    })
}

/// By name where versions are equal, or where one is not known before its build.
fn by_version(mut installs: Vec<&InstallFacts>) -> Vec<&InstallFacts> {
    let are_known = installs.iter().all(|install| install.build.version.is_some());
    installs.sort_by_cached_key(|install| {
        let version = install.build.version.as_deref().filter(|_| are_known);
        (version.map(release_order), release_order(&install.name))
    });
    installs
}

impl Repository {
    fn among(wanted: &[String], installs: &[(usize, InstallFacts)]) -> anyhow::Result<Self> {
        let from_git = installs.iter().filter(|(_, install)| {
            matches!(
                install.entry.build.as_ref().map(|build| &build.source),
                Some(Source::Git { .. })
            ) && (wanted.is_empty() || wanted.iter().any(|name| names_install(name, &install.name)))
        });
        match from_git.collect_vec()[..] {
            [(site, install)] => Ok(Self { install: install.entry.clone(), site: *site }),
            [] => bail!(
                "--good and --bad need an install with `build.git`, which the scenario and --mpi allow"
            ),
            ref several => bail!(
                "choose one of {} with --mpi",
                several.iter().map(|(_, install)| &install.name).join(", ")
            ),
        }
    }

    async fn range(&self, sites: &[Site], ends: [&String; 2]) -> anyhow::Result<Vec<Candidate>> {
        let site = &sites[self.site];
        builds::tell(&format!(
            "Reading the history of {} on {}",
            self.install.name, site.entry.name
        ));
        let connection = site.connection().await?;
        let mirror =
            Mirror::of(&connection, &self.install).context("the install has no repository")?;
        let mut commits = Vec::new();
        for revision in ends {
            let commit = mirror.commit(revision).await?;
            commits.push(
                commit.with_context(|| {
                    format!("{} has no revision `{revision}`", self.install.name)
                })?,
            );
        }
        let [good, bad] = ends;
        let History { base, lines } = mirror.history(&commits[0], &commits[1]).await?;
        match lines {
            [one, other] if one.is_empty() && other.is_empty() => {
                bail!("{good} and {bad} are the same commit")
            }
            [one, other] if one.is_empty() || other.is_empty() => {
                Ok([base].into_iter().chain(one).chain(other).map(candidate).collect())
            }
            _ => bail!(
                "neither of {good} and {bad} descends from the other; give their common ancestor {:.12} \
                 in place of the one that it behaves like",
                base.hash
            ),
        }
    }

    /// Where `tip` left the history of `trunk`, and its commits since, oldest first.
    pub async fn branch(
        &self,
        sites: &[Site],
        trunk: &str,
        tip: &str,
    ) -> anyhow::Result<Vec<Candidate>> {
        let connection = sites[self.site].connection().await?;
        let mirror =
            Mirror::of(&connection, &self.install).context("the install has no repository")?;
        let History { base, lines: [_, branch] } = mirror.history(trunk, tip).await?;
        Ok([base].into_iter().chain(branch).map(candidate).collect())
    }
}

fn candidate(Commit { hash, parents, subject }: Commit) -> Candidate {
    Candidate { name: hash, subject: Some(subject), parents }
}
