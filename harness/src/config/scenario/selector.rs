//! Picks cases by their values: `exclude`, `require`, `--only` and `--require`.

use std::fmt;

use indexmap::IndexMap;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

use super::{AXES, OPTIONAL_AXES, axes};
use crate::model::{Arch, Bits, Params, Shard};
use crate::mpi::{self, Transport};
use crate::programs::KnownProgram;
use crate::support::values::{self, unknown};

/// A choice of cases. Every key must match, each by any one of its values.
#[derive(Clone, Debug, Default)]
pub struct Selector(IndexMap<String, Vec<Wanted>>);

#[derive(Clone, Debug)]
enum Wanted {
    Exactly(String),
    Glob(String),
    Program(String),
    Install(String),
    Mpi(String),
    Transport(Transport),
    Arch(Arch, Option<Bits>),
}

/// What a selector can see of a case.
pub struct Subject<'a> {
    pub id: &'a str,
    pub scenario: &'a str,
    pub host: Option<&'a str>,
    pub params: &'a Params,
    /// The family of the case's install, unless its host has an install by that family's name.
    pub family: Option<&'a str>,
}

impl Selector {
    /// Keys that every case has, beside the axes.
    pub const KEYS: &[&str] = &["id", "scenario", "host"];

    /// Allows `value` for `key`, which is an axis, one of [`Self::KEYS`] or one of `vars`.
    pub fn allow<'a>(
        &mut self,
        key: &str,
        value: &str,
        vars: impl Iterator<Item = &'a str>,
    ) -> Result<(), String> {
        let vars = vars.collect_vec();
        let known = [AXES, OPTIONAL_AXES, Self::KEYS, &vars].concat();
        let wanted = match key {
            "test" if !vars.contains(&key) => Wanted::Glob(value.to_owned()),
            "built_with" if !vars.contains(&key) => Wanted::Install(value.to_owned()),
            "program" => Wanted::Program(value.to_owned()),
            "mpi" => Wanted::Mpi(value.to_owned()),
            "transport" => Wanted::Transport(axes::transport(value)?),
            "arch" => axes::arch(value).map(|(arch, bits)| Wanted::Arch(arch, bits))?,
            "bits" => Wanted::Exactly(axes::bits(value)?.to_string()),
            "ranks" | "nodes" => Wanted::Exactly(values::count(value)?.to_string()),
            _ if known.contains(&key) => Wanted::Exactly(value.to_owned()),
            _ => return Err(unknown("key", key, known)),
        };
        self.0.entry(key.to_owned()).or_default().push(wanted);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A selector for each value of each key.
    pub fn each_value(&self) -> impl Iterator<Item = Self> {
        let pairs = self.0.iter().flat_map(|(key, wanted)| std::iter::repeat(key).zip(wanted));
        pairs.map(|(key, wanted)| Self([(key.clone(), vec![wanted.clone()])].into()))
    }

    /// Empty if it allows every value.
    pub fn values_of(&self, key: &str) -> Vec<String> {
        self.0.get(key).into_iter().flatten().map(Wanted::to_string).collect()
    }

    pub fn matches(&self, subject: &Subject) -> bool {
        self.matches_but_for(subject, |_| false)
    }

    /// For a case whose install could not be examined: what is not known of it may be anything.
    pub fn may_match(&self, subject: &Subject) -> bool {
        let names_a_family = |name: &String| mpi::family_names().any(|it| name.contains(it));
        self.matches_but_for(subject, |key| match key {
            "arch" | "bits" => !subject.params.contains_key(key),
            "mpi" => !subject.params.get(key).is_some_and(names_a_family),
            _ => is_left_to_a_suite(key, subject),
        })
    }

    /// For a case whose install is yet to be built: an architecture that is not known may be any.
    pub fn may_match_arch(&self, subject: &Subject) -> bool {
        self.matches_but_for(subject, |key| {
            (key == "arch" && !subject.params.contains_key(key)) || is_left_to_a_suite(key, subject)
        })
    }

    /// For a case that stands for all of a suite's tests. Their ids differ from its own only in the hash.
    pub fn may_match_a_test(&self, subject: &Subject) -> bool {
        let is_alike = |wanted: &Wanted| have_one_stem(&wanted.to_string(), subject.id);
        self.matches_but_for(subject, |key| match key {
            "id" => self.0[key].iter().any(is_alike),
            _ => is_left_to_a_suite(key, subject),
        })
    }

    fn matches_but_for(&self, subject: &Subject, is_unknown: impl Fn(&str) -> bool) -> bool {
        self.0.iter().filter(|(key, _)| !is_unknown(key)).all(|(key, wanted)| {
            let value = match key.as_str() {
                "id" => Some(subject.id),
                "scenario" => Some(subject.scenario),
                "host" => subject.host,
                _ => subject.params.get(key).map(String::as_str),
            };
            value.is_some_and(|value| wanted.iter().any(|wanted| wanted.matches(value, subject)))
        })
    }
}

/// The case that stands for a suite whose tests are not known is the only one that has a program and no ranks.
fn is_left_to_a_suite(key: &str, subject: &Subject) -> bool {
    matches!(key, "test" | "ranks") && !subject.params.contains_key("ranks")
}

/// Whether two ids have the same scenario, program, install, transport and host.
pub fn have_one_stem(id: &str, other: &str) -> bool {
    id.rsplit_once('-').map(|(stem, _)| stem) == other.rsplit_once('-').map(|(stem, _)| stem)
}

impl Wanted {
    fn matches(&self, value: &str, subject: &Subject) -> bool {
        match self {
            Self::Exactly(text) => text == value,
            Self::Glob(glob) => WildMatch::new(glob).matches(value),
            Self::Install(name) => names_install(name, value),
            Self::Program(name) => {
                WildMatch::new(name).matches(value)
                    || KnownProgram::named(name).is_some_and(|known| known.name() == value)
            }
            Self::Mpi(name) => {
                names_install(name, value)
                    || mpi::family_named(name).is_some_and(|family| Some(family) == subject.family)
            }
            Self::Transport(wanted) => {
                value.parse().is_ok_and(|transport| wanted.covers(&transport))
            }
            Self::Arch(arch, bits) => {
                let has = |bits: Bits| subject.params.get("bits") == Some(&bits.to_string());
                arch.to_string() == value && bits.is_none_or(has)
            }
        }
    }
}

/// Whether a name or a glob, in any letter case, stands for the install called `install`.
pub fn names_install(pattern: &str, install: &str) -> bool {
    WildMatch::new_case_insensitive(pattern).matches(install)
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut keys =
            self.0.iter().map(|(key, wanted)| format!("{key}={}", wanted.iter().join("|")));
        f.write_str(&keys.join(" "))
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(text)
            | Self::Glob(text)
            | Self::Install(text)
            | Self::Program(text)
            | Self::Mpi(text) => f.write_str(text),
            Self::Transport(transport) => transport.fmt(f),
            Self::Arch(arch, None) => arch.fmt(f),
            Self::Arch(arch, Some(bits)) => write!(f, "{arch}/{bits}"),
        }
    }
}

/// The axes whose values come from the hosts, and so may differ between CI jobs. Sharding ignores these and the host,
/// so that the jobs agree on each case's shard, and two builds that are compared share a shard.
const DISCOVERED: [&str; 3] = ["mpi", "arch", "bits"];

impl Shard {
    /// Stored baselines are matched shard by shard, so this must not change between versions.
    pub fn holds(self, case: &Subject) -> bool {
        let chosen = case.params.iter().filter(|(key, _)| !DISCOVERED.contains(&key.as_str()));
        let words = chosen.sorted().flat_map(|(key, value)| [key.as_str(), value]);
        let digest = Sha256::digest([case.scenario].into_iter().chain(words).join("\0"));
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]) % self.count
            == self.number - 1
    }
}
