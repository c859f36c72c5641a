//! An install's `packages`: the Debian or conda packages from which a host makes the MPI.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use regex::regex;
use wildmatch::WildMatch;

use super::addresses::host_path;
use super::build::{DEFAULT_TIMEOUT, on_the_controller_or_at_home};
use super::keys;
use crate::model::{
    Archive, DEBIAN_PORTS, DebianPackages, DebianPort, Packages, Source, SourceBuild,
};
use crate::mpi;
use crate::support::values::{self, unknown};
use crate::support::yaml::{Fields, Node, Result};

/// Relative paths start at `folder`.
pub(super) fn read(entry: &Node, folder: &Utf8Path) -> Result<SourceBuild> {
    let fields = entry.fields(keys::PACKAGES)?;
    let archive = archive(entry, &fields)?;
    let extra = if matches!(archive, Archive::Conda(_)) { specification } else { debian_name };
    let files = fields.list("files", |node| node.parse(|pattern| files(pattern, folder)))?;
    if let Some(empty) = fields.get("files").filter(|_| files.is_empty()) {
        return Err(empty.error("list a file, or leave `files` out to test the archive's packages"));
    }
    let packages = Packages {
        mirror: fields.parsed("mirror", mirror)?,
        extra: fields.list("extra", |node| node.parse(extra))?,
        files: files.into_iter().flatten().unique().collect(),
        archive,
    };
    Ok(SourceBuild {
        source: Source::Packages(packages),
        configure: Vec::new(),
        steps: Vec::new(),
        timeout: fields.parsed("timeout", values::duration)?.unwrap_or(DEFAULT_TIMEOUT),
    })
}

fn archive(entry: &Node, fields: &Fields) -> Result<Archive> {
    if let Some(conda) = fields.get("conda") {
        fields.refuse(&["debian", "arch", "mpi", "keyring", "qemu"], "cannot go with `conda`")?;
        return conda.parse(specification).map(Archive::Conda);
    }
    let suite =
        fields.get("debian").ok_or_else(|| entry.error("`packages` needs `debian` or `conda`"))?;
    Ok(Archive::Debian(DebianPackages {
        suite: suite.parse(self::suite)?,
        port: fields.parsed("arch", port)?,
        family: fields.required("mpi")?.parse(family)?,
        keyring: fields.parsed("keyring", host_path)?,
        qemu: fields.parsed("qemu", self::suite)?,
    }))
}

fn suite(text: &str) -> Result<String, String> {
    match regex!("^[A-Za-z][A-Za-z0-9-]*$").is_match(text) {
        true => Ok(text.to_lowercase()),
        false => Err(format!("`{text}` is not the name of a suite, such as bookworm or trixie")),
    }
}

fn port(text: &str) -> Result<&'static DebianPort, String> {
    let names = DEBIAN_PORTS.iter().map(|port| port.name);
    DebianPort::named(text).ok_or_else(|| unknown("Debian port", text, names))
}

fn family(text: &str) -> Result<String, String> {
    let known = ["mpich", "openmpi"];
    let family = mpi::family_named(text).filter(|family| known.contains(family));
    family.map(str::to_owned).ok_or_else(|| unknown("MPI of Debian's", text, known))
}

fn debian_name(text: &str) -> Result<String, String> {
    match regex!("^[A-Za-z0-9][A-Za-z0-9.+-]+$").is_match(text) {
        true => Ok(text.to_lowercase()),
        false => Err(format!("`{text}` is not the name of a Debian package")),
    }
}

fn specification(text: &str) -> Result<String, String> {
    match regex!(r"^[A-Za-z0-9_][A-Za-z0-9_.*+,|=<>!~ -]*$").is_match(text) {
        true => Ok(text.to_lowercase()),
        false => Err(format!("`{text}` is not a conda package, such as openmpi=4.1.6")),
    }
}

fn mirror(text: &str) -> Result<String, String> {
    match regex!(r"^[A-Za-z0-9][^\s\[\]#]*$").is_match(text) {
        true => Ok(text.trim_end_matches('/').to_owned()),
        false => Err(format!("`{text}` is not an archive's address; write a folder as file:/PATH")),
    }
}

/// The files on the controller that match. Any part of the path may have `*` and `?`.
fn files(pattern: &str, folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>, String> {
    let is_glob = |part: &Utf8Component| part.as_str().contains(['*', '?']);
    let parts = || Utf8Path::new(pattern).components();
    let start: Utf8PathBuf = parts().take_while(|part| !is_glob(part)).collect();
    let start = if parts().any(|part| is_glob(&part)) { start.join(".") } else { start };
    let mut found = vec![on_the_controller_or_at_home(start.as_str(), folder)?];
    for part in parts().skip_while(|part| !is_glob(part)) {
        let glob = WildMatch::new(part.as_str());
        let entries = found.iter().flat_map(|folder| folder.read_dir_utf8()).flatten().flatten();
        let matching = entries.filter(|entry| glob.matches(entry.file_name()));
        found = matching.map(|entry| entry.into_path()).sorted().collect();
    }
    found.retain(|path| path.is_file());
    if found.is_empty() {
        return Err(format!("no file matches {}", folder.join(pattern)));
    }
    Ok(found)
}
