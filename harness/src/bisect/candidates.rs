//! The builds to search, oldest first: installs, or the commits of one install's repository.

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use crate::bisect::{self, Candidate, Direction, release_order};
use crate::config::scenario::names_install;
use crate::engine::{CheckedInputs, Event, Listener};
use crate::hosts::remote;
use crate::hosts::survey::{BuildMode, Commit, History, HostSession, Mirror, conda_versions};
use crate::model::{Inputs, Install, InstallFacts, Repetition, Source, Verdict};
use crate::mpi;
use crate::plan::{Case, Readiness};
use crate::support::text::counted;
use crate::support::values::unknown;

const ATTEMPTS_AT_THE_ENDS: u32 = 10;

/// What the user asks of a bisection.
pub struct Request {
    /// Installs, families or globs. Empty for all that the scenario allows.
    pub mpi: Vec<String>,
    /// The good and the bad revision, for a search of a git range.
    pub range: Option<(String, String)>,
    /// Attempts at each end.
    pub repeat: Option<u32>,
}

/// The builds among which a bisection searches.
pub struct Candidates {
    pub builds: Vec<Candidate>,
    /// `None` unless the builds are one install's commits or versions.
    pub repository: Option<Repository>,
    /// The direction that `--good` and `--bad` imply.
    pub expected: Option<Direction>,
    /// The inputs of a trial at one of the ends, without the choice of install.
    pub inputs: Inputs,
}

/// An install with `build.git` or `packages.conda`, and a host that can read its history.
pub struct Repository {
    pub install: Install,
    session: usize,
}

pub async fn choose(
    request: &Request,
    mut inputs: Inputs,
    sessions: &mut [HostSession],
    listener: Listener<'_>,
) -> Result<Candidates> {
    if inputs.only.iter().any(|filter| filter.key == "id") {
        // An id holds an install's name, so it stands for that case under every install.
        let plan =
            CheckedInputs::load(&inputs)?.plan(sessions, BuildMode::CachedOnly, listener).await?;
        let is_named = |case: &&Case| inputs.only.iter().any(|filter| filter.value == case.id);
        let case = plan.cases.iter().filter(is_named).exactly_one().ok();
        let case = case.context("--only id= must choose one of the scenario's cases")?;
        inputs.only = bisect::selection(case.host.as_deref(), &case.params);
    }
    let checked = CheckedInputs::load(&inputs)?;
    let installs = installs_in_play(&checked, sessions, listener).await?;
    inputs.only.retain(|filter| filter.key != "mpi");
    let own = Repetition::default().or(checked.scenarios[0].repetition);
    let default = (own.repeat.is_none() && own.duration.is_none()).then_some(ATTEMPTS_AT_THE_ENDS);
    inputs.repetition.repeat = request.repeat.or(default);

    let repository = match &request.range {
        Some(_) => Repository::among(&request.mpi, &installs)?,
        None => match &ordered(&request.mpi, &installs)?[..] {
            [only] => Repository::of_conda(&only.name, &installs)?,
            builds => {
                if let Some(warning) = newest_first(builds, &installs) {
                    listener(Event::Notice(&warning));
                }
                return Ok(Candidates {
                    builds: builds.to_vec(),
                    repository: None,
                    expected: None,
                    inputs,
                });
            }
        },
    };
    let (name, host) = (&repository.install.name, &sessions[repository.session].entry.name);
    listener(Event::Notice(&format!("Reading the history of {name} on {host}")));
    let (builds, expected) = match &request.range {
        Some((good, bad)) if repository.has_commits() => {
            let (builds, expected) = repository.range(sessions, good, bad).await?;
            (builds, Some(expected))
        }
        ends => repository.versions(sessions, ends.as_ref()).await?,
    };
    Ok(Candidates { builds, repository: Some(repository), expected, inputs })
}

/// The installs for which the scenario has cases, each with the first session that has it.
async fn installs_in_play(
    checked: &CheckedInputs,
    sessions: &mut [HostSession],
    listener: Listener<'_>,
) -> Result<Vec<(usize, InstallFacts)>> {
    let cases = checked.plan(sessions, BuildMode::CachedOnly, listener).await?.cases;
    let surveyed = |name: &String| {
        let mut hosts = sessions.iter().enumerate();
        hosts.find_map(|(index, session)| {
            Some((index, InstallFacts::clone(session.facts.as_ref()?.install(name)?)))
        })
    };
    let names = cases.iter().filter_map(|case| case.params.get("mpi")).unique();
    let installs = names.filter_map(surveyed).collect_vec();
    match cases.first().map(|case| &case.readiness) {
        _ if !installs.is_empty() => Ok(installs),
        Some(Readiness::NotRunnable(Verdict::Error, reason)) => {
            Err(remote::Error::Lost(reason.clone()).into())
        }
        Some(Readiness::NotRunnable(_, reason)) => bail!("there is no install to try: {reason}"),
        _ => bail!("--only leaves none of the scenario's cases"),
    }
}

fn ordered(wanted: &[String], installs: &[(usize, InstallFacts)]) -> Result<Vec<Candidate>> {
    let all = installs.iter().map(|(_, install)| install).collect_vec();
    let families =
        all.iter().map(|install| &install.build.family).filter(|family| !family.is_empty());
    if wanted.is_empty() && !families.clone().all_equal() {
        let families = families.unique().join(" and ");
        bail!("versions of {families} have no order; choose installs with --mpi");
    }
    let mut chosen = if wanted.is_empty() { by_version(all.clone()) } else { Vec::new() };
    for name in wanted {
        chosen.extend(by_version(named(name, &all)?));
    }
    let names = chosen.iter().map(|install| &install.name).unique().collect_vec();
    let candidate = |name: &String| Candidate { name: name.clone(), ..Candidate::default() };
    Ok(names.into_iter().map(candidate).collect())
}

/// A warning, if the first install of the list is a later release than the last.
fn newest_first(builds: &[Candidate], installs: &[(usize, InstallFacts)]) -> Option<String> {
    let build_of =
        |end: &Candidate| Some(&installs.iter().find(|it| it.1.name == end.name)?.1.build);
    let (first, last) = (build_of(builds.first()?)?, build_of(builds.last()?)?);
    let is_later = release_order(first.version.as_ref()?) > release_order(last.version.as_ref()?);
    (first.family == last.family && is_later).then(|| {
        format!(
            "--mpi may be the wrong way round: it takes the oldest install first, and {} is listed before {}. \
             The answer follows the order of the list.",
            first.title(),
            last.title()
        )
    })
}

/// Takes `wanted` as an install's name, or else as a family, or else as a glob.
fn named<'a>(wanted: &str, all: &[&'a InstallFacts]) -> Result<Vec<&'a InstallFacts>> {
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
        let mistake = unknown("install", wanted, all.iter().map(|install| install.name.as_str()));
        format!("--mpi, among the installs that the scenario allows: {mistake}")
    })
}

/// Sorts by name instead where versions are equal, or where one is not known before its build.
fn by_version(mut installs: Vec<&InstallFacts>) -> Vec<&InstallFacts> {
    let are_known = installs.iter().all(|install| install.build.version.is_some());
    installs.sort_by_cached_key(|install| {
        let version = install.build.version.as_deref().filter(|_| are_known);
        (version.map(release_order), release_order(&install.name))
    });
    installs
}

impl Repository {
    fn among(wanted: &[String], installs: &[(usize, InstallFacts)]) -> Result<Self> {
        let with_history = installs.iter().filter(|(_, install)| {
            let source = install.entry.build.as_ref().map(|build| &build.source);
            let is_named = wanted.iter().any(|name| names_install(name, &install.name));
            (matches!(source, Some(Source::Git { .. })) || is_from_conda(install))
                && (wanted.is_empty() || is_named)
        });
        match with_history.collect_vec()[..] {
            [(session, install)] => Ok(Self { install: install.entry.clone(), session: *session }),
            [] => bail!(
                "--good and --bad need an install with `build.git` or `packages.conda`, which the scenario and --mpi allow"
            ),
            ref several => bail!(
                "choose one of {} with --mpi",
                several.iter().map(|(_, install)| &install.name).join(", ")
            ),
        }
    }

    fn of_conda(only: &str, installs: &[(usize, InstallFacts)]) -> Result<Self> {
        let found = installs.iter().find(|(_, it)| it.name == only && is_from_conda(it));
        let (session, install) = found.with_context(|| {
            format!(
                "there is only {only}; a bisection needs two installs or more, or --good and --bad"
            )
        })?;
        Ok(Self { install: install.entry.clone(), session: *session })
    }

    pub fn has_commits(&self) -> bool {
        self.install.packages().is_none()
    }

    /// The versions that the install's conda specification allows, oldest first, between `ends` if those are given.
    async fn versions(
        &self,
        sessions: &[HostSession],
        ends: Option<&(String, String)>,
    ) -> Result<(Vec<Candidate>, Option<Direction>)> {
        let connection = sessions[self.session].connection().await?;
        let mut expected = None;
        let mut versions = conda_versions(&connection, &self.install).await?;
        versions.sort_by_cached_key(|version| release_order(version));
        if let Some((good, bad)) = ends {
            let place = |end: &str| {
                let missing = || unknown("version", end, versions.iter().map(String::as_str));
                versions.iter().position(|version| version == end).with_context(missing)
            };
            let (good, bad) = (place(good)?, place(bad)?);
            expected = Some(if good < bad { Direction::Regression } else { Direction::Fix });
            versions = versions[good.min(bad)..=good.max(bad)].to_vec();
        }
        if versions.len() < 2 {
            let (name, found) = (&self.install.name, counted(versions.len(), "version"));
            bail!(
                "{name} allows {found}; a bisection needs two or more, as in `conda: openmpi=4.1.*`"
            );
        }
        let builds = versions.into_iter().map(|name| Candidate { name, ..Candidate::default() });
        Ok((builds.collect(), expected))
    }

    async fn range(
        &self,
        sessions: &[HostSession],
        good: &str,
        bad: &str,
    ) -> Result<(Vec<Candidate>, Direction)> {
        let connection = sessions[self.session].connection().await?;
        let mirror =
            Mirror::of(&connection, &self.install).context("the install has no repository")?;
        let mut commits = Vec::new();
        for revision in [good, bad] {
            let missing = || format!("{} has no revision `{revision}`", self.install.name);
            commits.push(mirror.commit(revision).await?.with_context(missing)?);
        }
        let History { base, lines } = mirror.history(&commits[0], &commits[1]).await?;
        match lines {
            [one, other] if one.is_empty() && other.is_empty() => {
                bail!("{good} and {bad} are the same commit")
            }
            [one, other] if one.is_empty() || other.is_empty() => {
                let direction = if one.is_empty() { Direction::Regression } else { Direction::Fix };
                Ok(([base].into_iter().chain(one).chain(other).map(candidate).collect(), direction))
            }
            _ => bail!(
                "neither of {good} and {bad} descends from the other; give their common ancestor {:.12} \
                 in place of the one that it behaves like",
                base.hash
            ),
        }
    }

    /// The commit at which `tip` forked from `trunk`, and then the commits up to `tip`, oldest first.
    pub async fn branch(
        &self,
        sessions: &[HostSession],
        trunk: &str,
        tip: &str,
    ) -> Result<Vec<Candidate>> {
        let connection = sessions[self.session].connection().await?;
        let mirror =
            Mirror::of(&connection, &self.install).context("the install has no repository")?;
        let History { base, lines: [_, branch] } = mirror.history(trunk, tip).await?;
        Ok([base].into_iter().chain(branch).map(candidate).collect())
    }
}

fn is_from_conda(install: &InstallFacts) -> bool {
    install.entry.packages().is_some_and(|packages| packages.conda_name().is_some())
}

fn candidate(Commit { hash, parents, subject }: Commit) -> Candidate {
    Candidate { name: hash, subject: Some(subject), parents }
}
