//! One build of an MPI, and what a host reports about it.

use std::collections::{BTreeMap, BTreeSet};

use super::version::Version;
use super::{FAMILIES, Family};
use crate::model::MpiBuild;
use crate::support::text::file_name;

impl MpiBuild {
    /// A sentence if the launcher and the library come from different releases.
    pub fn version_mismatch(&self) -> Option<String> {
        let family = self.family().filter(|family| family.launcher_shares_version)?;
        let (launcher, library) = (self.launcher_version.as_ref()?, self.version.as_ref()?);
        let title = family.title;
        (launcher != library).then(|| {
            format!("the launcher is from {title} {launcher}, but the library is from {library}")
        })
    }

    pub fn launcher_needs_same_word_size(&self) -> bool {
        self.family().is_some_and(|family| family.launcher_needs_same_word_size)
    }

    pub fn maps_huge_shared_memory(&self) -> bool {
        self.family().is_some_and(|family| family.maps_huge_shared_memory)
    }

    pub(super) fn family(&self) -> Option<&'static Family> {
        FAMILIES.iter().copied().find(|family| family.name == self.family)
    }

    pub(super) fn family_title(&self) -> &str {
        self.family().map_or(&self.family, |family| family.title)
    }

    /// `Open MPI 4.1.4`.
    pub fn title(&self) -> String {
        match &self.version {
            Some(version) => format!("{} {version}", self.family_title()),
            None => self.family_title().to_owned(),
        }
    }

    pub(super) fn release(&self) -> Version {
        Version::of(self.version.as_deref())
    }

    pub(super) fn launcher_release(&self) -> Version {
        Version::of(self.launcher_version.as_deref().or(self.version.as_deref()))
    }

    pub(super) fn has(&self, component: &str) -> bool {
        self.components.iter().any(|built| built == component)
    }

    /// The value of an option of `configure`; `yes` if it was given without one.
    pub(super) fn configured(&self, option: &str) -> Option<&str> {
        let words = self.configure.as_deref()?.split_whitespace().rev();
        words.map(|word| word.trim_matches(['\'', '"'])).find_map(|word| {
            let (name, value) = word.split_once('=').unwrap_or((word, "yes"));
            (name == option).then_some(value)
        })
    }

    pub(super) fn is_configured_with(&self, option: &str) -> bool {
        self.configured(option).is_some_and(|value| value != "no")
    }
}

/// What a host said about one install.
#[derive(Clone, Debug, Default)]
pub struct Reports {
    /// The launcher's path with links resolved.
    pub launcher: String,
    /// What `LAUNCHER --version` printed, on either stream.
    pub launcher_version: String,
    /// The launcher did not come with the library, so its tools do not describe that library.
    pub launcher_is_foreign: bool,
    /// The MPI library's path with links resolved, if it was found.
    pub library: Option<String>,
    /// What the library's own `MPI_Get_library_version` gave. MPI 2 has no such call.
    pub library_version: String,
    /// The path of everything that a minimal MPI program loads.
    pub dependencies: Vec<String>,
    /// Paths of the files in `ucx/`, `libfabric/` and `prov/` folders beside those.
    pub plugins: Vec<String>,
    /// The output of each of [`queries`] whose tool exists, by the query's name.
    pub answers: BTreeMap<String, String>,
    /// The names of the answers whose tool came with the launcher.
    pub launchers_answers: BTreeSet<String>,
}

impl Reports {
    pub(super) fn answer(&self, query: &Query) -> &str {
        self.answers.get(query.name).map_or("", String::as_str)
    }

    /// As `answer`, but empty if the tool came with another build than the library.
    pub(super) fn answer_about_library(&self, query: &Query) -> &str {
        let is_foreign = self.launcher_is_foreign && self.launchers_answers.contains(query.name);
        if is_foreign { "" } else { self.answer(query) }
    }

    /// Whether a program loads a library whose file name starts so.
    pub(super) fn loads(&self, library: &str) -> bool {
        self.dependencies.iter().any(|path| file_name(path).starts_with(library))
    }
}

/// A tool that describes a build. It is looked for beside the compiler, then beside the launcher.
pub struct Query {
    pub name: &'static str,
    pub command: &'static [&'static str],
    /// The tool is not run if the launcher's `--version`, or what the library says of itself, holds one of these.
    pub not_under: &'static [&'static str],
}
