//! A case's id and name. Ids are promised to stay the same in every release.

use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::config::scenario::AXES;
use crate::model::{Arch, Bits, Params};
use crate::support::script;

/// `identity` holds the values that the scenario chose, and the install. What was merely found,
/// such as a host's architecture, is left out.
pub(super) fn identify(scenario: &str, host: Option<&str>, identity: &Params) -> (String, String) {
    let mut digest = Sha256::new();
    let sorted = identity.iter().sorted().flat_map(|(key, value)| [key.as_str(), value]);
    for text in [scenario, host.unwrap_or_default()].into_iter().chain(sorted) {
        digest.update(text);
        digest.update([0]);
    }
    let hash = hex::encode(&digest.finalize()[..6]);

    let is_narrow = identity.get("bits").is_some_and(|bits| bits == "32");
    let arch = identity.get("arch").and_then(|name| Arch::from_name(name));
    let narrow_name = arch.filter(|_| is_narrow).map(|(arch, _)| arch.name_at(Some(Bits::B32)));
    let shown = identity.iter().filter(|(key, value)| {
        let is_default = matches!((key.as_str(), value.as_str()), ("ranks", "2") | ("nodes", "1"));
        !is_default && (*key != "bits" || narrow_name.is_none())
    });
    let words = shown.map(|(key, value)| match AXES[..4].contains(&key.as_str()) {
        true if key == "arch" => narrow_name.clone().unwrap_or(value.clone()),
        true => value.clone(),
        false => format!("{key}={}", script::quote(value)),
    });
    let name = words.chain(host.map(|host| format!("on {host}"))).collect_vec().join(" ");

    let telling = AXES[..3].iter().filter_map(|axis| identity.get(axis).map(String::as_str));
    let text = [scenario].into_iter().chain(telling).chain(host).join("-");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let slug = words.filter(|word| !word.is_empty()).join("-");
    (format!("{slug:.80}-{hash}").trim_start_matches('-').to_owned(), name)
}
