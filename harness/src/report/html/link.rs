//! Links to a run's own files. A journal may have been edited, so none is taken on trust.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::Bounded;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const MOST_FILES: usize = 8;

/// A link to one file of evidence.
#[derive(Serialize)]
pub struct Link {
    name: String,
    href: String,
}

pub fn to_files(paths: &[Utf8PathBuf]) -> Bounded<Link> {
    let link =
        |path: &Utf8PathBuf| Some(Link { name: path.file_name()?.into(), href: href(path)? });
    Bounded::new(paths.iter().filter_map(link).take(MOST_FILES).collect(), paths.len())
}

/// `None` for a path that leads out of the run's folder.
pub fn href(path: &Utf8Path) -> Option<String> {
    let names = path.components().map(|component| match component {
        Utf8Component::Normal(name) => Some(utf8_percent_encode(name, ENCODED)),
        _ => None,
    });
    Some(names.collect::<Option<Vec<_>>>()?.iter().join("/"))
}

/// The way from one folder to another, with its last slash. It stays right when both are moved together.
pub fn between(from: &Utf8Path, to: &Utf8Path) -> std::io::Result<String> {
    let (from, to) = (from.canonicalize_utf8()?, to.canonicalize_utf8()?);
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    let up = from.iter().skip(shared).map(|_| "../".to_owned());
    let down =
        to.iter().skip(shared).map(|name| format!("{}/", utf8_percent_encode(name, ENCODED)));
    Ok(up.chain(down).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_link_leaves_the_folder() {
        for (path, expected) in [
            ("cases/a-1/rank-0.core.gz", Some("cases/a-1/rank-0.core.gz")),
            ("cases/../../a", None),
            ("/a", None),
            ("//a.test/b", None),
            ("javascript:a()", Some("javascript%3Aa%28%29")),
            (r"..\%2e%2e/a b#c", Some("..%5C%252e%252e/a%20b%23c")),
        ] {
            assert_eq!(href(path.into()).as_deref(), expected);
        }
    }
}
