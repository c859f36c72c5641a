//! Checks the table of imports in `docs/architecture.md`, and that no two files import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use regex::regex;

/// What each module may import, beside `model` and `support`.
const ALLOWED: &[(&str, &str)] = &[
    ("support", ""),
    ("model", ""),
    ("mpi", ""),
    ("programs", ""),
    ("scrub", ""),
    ("store", ""),
    ("schedulers", "mpi"),
    ("diagnosis", "mpi programs"),
    ("abi", "diagnosis"),
    ("config", "mpi programs schedulers diagnosis"),
    ("suites", "config"),
    ("hosts", "mpi programs schedulers diagnosis config"),
    ("plan", "mpi programs diagnosis config hosts"),
    ("patterns", "diagnosis config"),
    ("compare", "programs store diagnosis config patterns"),
    ("engine", "mpi programs scrub store diagnosis abi config suites hosts plan compare"),
    ("report", "store diagnosis config patterns compare"),
    ("signoff", "store config compare report"),
    ("triage", "diagnosis report"),
    ("bisect", "mpi store diagnosis config hosts plan engine report"),
    ("narrow", "programs schedulers store diagnosis config hosts plan engine report"),
    ("bug_report", "scrub store diagnosis config compare report narrow"),
];

/// Each file's path under `src/`, with its code less its tests and comments.
fn sources() -> BTreeMap<Utf8PathBuf, String> {
    let top = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = walkdir::WalkDir::new(&top).into_iter().map(|entry| entry.unwrap().into_path());
    let paths = paths.map(|path| Utf8PathBuf::try_from(path).unwrap());
    let source = |path: Utf8PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let code = regex!(r"//.*|(?s:mod tests \{.*)").replace_all(&text, "").into_owned();
        (path.strip_prefix(&top).unwrap().to_owned(), code)
    };
    let is_code = |path: &Utf8PathBuf| path.extension() == Some("rs");
    let sources = paths.filter(is_code).map(source);
    sources.filter(|(path, _)| !path.as_str().contains("tests")).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"\w+").find_iter(text).map(|word| word.as_str())
}

#[test]
fn each_module_imports_only_what_it_may() {
    for (path, code) in sources() {
        let module = path.iter().next().unwrap();
        if module == "cli" || module.ends_with(".rs") {
            continue;
        }
        let (_, allowed) = ALLOWED.iter().find(|(name, _)| *name == module).expect(module);
        let always = if module == "support" { [module; 3] } else { [module, "model", "support"] };
        for import in regex!(r"crate::(\{[^;]*|\w+)").captures_iter(&code) {
            for name in words(&import[1])
                .filter(|it| *it == "cli" || ALLOWED.iter().any(|(name, _)| name == it))
            {
                assert!(words(allowed).chain(always).contains(&name), "{path} imports {name}");
            }
        }
    }
}

#[test]
fn the_files_of_a_folder_import_each_other_in_no_cycle() {
    let sources = sources();
    let imports = |path: &Utf8PathBuf| -> BTreeSet<&Utf8PathBuf> {
        let folder = path.parent().unwrap();
        let parent = sources.get(&folder.join("mod.rs")).map_or("", String::as_str);
        let own_folder = regex::Regex::new(&format!(
            "use (?:super|crate::{})::(\\{{[^;]*|\\w+)",
            folder.iter().join("::")
        ))
        .unwrap();
        let names = own_folder
            .captures_iter(&sources[path])
            .flat_map(|it| words(it.get(1).unwrap().as_str()));
        // A name may be a file's, or that of an item which the folder's mod.rs takes from a file.
        let file_of = |name: &str| {
            let mut taken = regex!(r"use (?:self::)?(\w+)::([^;]*)").captures_iter(parent);
            let found = taken.find(|it| words(&it[2]).contains(&name));
            format!("{}.rs", found.as_ref().map_or(name, |it| &it[1]))
        };
        names
            .filter_map(|name| Some(sources.get_key_value(&folder.join(file_of(name)))?.0))
            .collect()
    };
    let files = sources.keys().filter(|path| !path.ends_with("mod.rs"));
    let mut left: BTreeMap<_, _> = files.map(|path| (path, imports(path))).collect();
    while let Some(leaf) = left
        .keys()
        .copied()
        .find(|path| left[path].iter().all(|it| it == path || !left.contains_key(it)))
    {
        left.remove(leaf);
    }
    assert!(left.is_empty(), "some of these import each other: {left:#?}");
}
