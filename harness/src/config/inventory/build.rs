//! An install's `build`: the source from which a host makes the MPI.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::addresses::host_path;
use super::keys;
use crate::model::{Source, SourceBuild};
use crate::support::values;
use crate::support::yaml::{Fields, Node, Result};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

/// Relative paths start at `folder`.
pub(super) fn read(entry: &Node, folder: &Utf8Path) -> Result<SourceBuild> {
    let fields = entry.fields(keys::BUILD)?;
    let is_list = fields.get("configure").is_some_and(Node::is_list);
    let timeout = fields.parsed("timeout", values::duration)?;
    Ok(SourceBuild {
        source: source(entry, &fields, folder)?,
        configure: fields.list("configure", |node| node.parse(|text| option(text, is_list)))?,
        steps: fields.list("steps", Node::string)?,
        timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
    })
}

fn source(entry: &Node, fields: &Fields, folder: &Utf8Path) -> Result<Source> {
    if let Some(node) = fields.get("tarball") {
        fields.refuse(&["git", "revision"], "cannot go with `tarball`")?;
        return node.parse(|text| tarball(text, folder));
    }
    let git = fields.get("git").ok_or_else(|| entry.error("a build needs `tarball` or `git`"))?;
    Ok(Source::Git {
        repository: git.parse(|text| repository(text, folder))?,
        revision: fields.parsed("revision", revision)?.unwrap_or("HEAD".into()),
    })
}

fn tarball(text: &str, folder: &Utf8Path) -> Result<Source, String> {
    if text.starts_with(['/', '~']) {
        return host_path(text).map(Source::Tarball);
    }
    if text.contains("://") {
        return Err("the harness downloads no tarball; fetch it first, and give its path".into());
    }
    match on_the_controller(text, folder)? {
        path if path.is_file() => Ok(Source::Upload(path)),
        path => Err(format!("{path} is not a file")),
    }
}

/// As for git, a colon before the first slash makes it an address.
fn repository(text: &str, folder: &Utf8Path) -> Result<String, String> {
    if text.starts_with(['/', '~']) {
        return host_path(text);
    }
    if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
        return Err(format!("`{text}` is not a repository's address or path"));
    }
    match text.split('/').next().is_some_and(|start| start.contains(':')) {
        true => Ok(text.to_owned()),
        false => on_the_controller(text, folder).map(String::from),
    }
}

pub(super) fn on_the_controller(relative: &str, folder: &Utf8Path) -> Result<Utf8PathBuf, String> {
    let path = folder.join(relative);
    path.canonicalize_utf8().map_err(|error| format!("cannot open {path}: {error}"))
}

pub(super) fn on_the_controller_or_at_home(
    text: &str,
    folder: &Utf8Path,
) -> Result<Utf8PathBuf, String> {
    match text.strip_prefix("~/") {
        Some(rest) => {
            on_the_controller(rest, std::env::var("HOME").unwrap_or_default().as_str().into())
        }
        None => on_the_controller(text, folder),
    }
}

/// One commit, by any name that git could not take for an option, a range or a refspec.
pub fn revision(text: &str) -> Result<String, String> {
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || ":*".contains(c);
    let starts_oddly = text.starts_with(['-', '+', '^']);
    if text.is_empty() || starts_oddly || text.contains("..") || text.contains(is_odd) {
        return Err(format!("`{text}` is not a branch, a tag or a commit"));
    }
    Ok(text.to_owned())
}

fn option(text: &str, is_in_a_list: bool) -> Result<String, String> {
    if text.split('=').next() == Some("--prefix") {
        return Err("the harness chooses the prefix, inside the host's `workdir`".into());
    }
    if !is_in_a_list && text.contains(" --") {
        return Err("this would reach configure as one word; give a list of options".into());
    }
    Ok(text.to_owned())
}
