//! Lists of hosts, as Slurm writes them: `node[01-16,20],login`, `rack[1-2]n[1-4]`.

use std::ops::Range;

use itertools::Itertools;
use regex::regex;

use crate::model::MOST_HOSTS;

/// Text that stands for one name, or for several if it has a range or a comma.
pub struct Pattern<'a>(Vec<Item<'a>>);

/// What stands between two commas of a list.
struct Item<'a> {
    text: &'a str,
    /// Where each pair of brackets is, and what it holds.
    ranges: Vec<(Range<usize>, Vec<Span>)>,
}

struct Span {
    first: usize,
    count: usize,
    /// Each number has at least as many digits as the first.
    width: usize,
}

pub fn expand(text: &str) -> Result<Vec<String>, String> {
    let pattern = Pattern::new(text)?;
    Ok((0..pattern.count()).map(|index| pattern.name(index)).collect())
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Result<Self, String> {
        // A name is free text, so its commas separate hosts only if it looks like a list of them.
        let is_a_list = regex!(r"^[\w.@:/%+\[\],\s-]*$").is_match(text) && text.contains(',');
        let items =
            regex!(r"(?:\[[^\]]*\]|[^,])+").find_iter(text).map(|item| item.as_str().trim());
        let items = items.filter(|item| is_a_list && !item.is_empty()).collect_vec();
        let items = if items.is_empty() { vec![text] } else { items };
        let pattern = Self(items.into_iter().map(Item::new).try_collect()?);
        if pattern.count() > MOST_HOSTS {
            return Err(format!("`{text}` is past the limit of {MOST_HOSTS} hosts"));
        }
        Ok(pattern)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Item::count).fold(0, usize::saturating_add)
    }

    pub fn name(&self, mut index: usize) -> String {
        for item in &self.0 {
            match index.checked_sub(item.count()) {
                Some(later) => index = later,
                None => return item.name(index),
            }
        }
        String::new()
    }
}

impl<'a> Item<'a> {
    fn new(text: &'a str) -> Result<Self, String> {
        if let Some(found) =
            regex!(r"\[([0-9]+|[A-Za-z]):([0-9]+|[A-Za-z])(:[0-9]+)?\]").captures(text)
        {
            let advice = match found[1].parse::<u32>().is_ok() && found.get(3).is_none() {
                true => format!(
                    "write `{}`",
                    regex!(r"\[([0-9]+):([0-9]+)\]").replace_all(text, "[$1-$2]")
                ),
                false => "list the numbers, as in n[1,3,5], or the names, as in na,nb".into(),
            };
            return Err(format!("`{text}` looks like one of Ansible's ranges; here, {advice}"));
        }
        let ranges = regex!(r"\[[0-9][0-9, -]*\]").find_iter(text).map(|brackets| {
            let spans = brackets.as_str().trim_matches(['[', ']']).split(',');
            let spans = spans.map(|span| Span::new(span.trim())).try_collect()?;
            Ok::<_, String>((brackets.range(), spans))
        });
        let pattern = Self { text, ranges: ranges.try_collect()? };
        // Other brackets can only be around an IPv6 address, or the host of a URL.
        let address = regex!(r"\[[^\[\]]*:[^\[\]]*\]|^ssh://.*");
        if address.replace(&pattern.name(0), "").contains(['[', ']']) {
            return Err(format!("`{text}` has no range of numbers, such as node[01-16]"));
        }
        Ok(pattern)
    }

    fn count(&self) -> usize {
        self.ranges.iter().map(|(_, spans)| length(spans)).fold(1, usize::saturating_mul)
    }

    /// The last range counts fastest.
    fn name(&self, mut index: usize) -> String {
        let mut name = self.text.to_owned();
        for (place, spans) in self.ranges.iter().rev() {
            let mut numbers =
                spans.iter().flat_map(|span| (0..span.count).map(move |offset| (span, offset)));
            if let Some((&Span { first, width, .. }, offset)) = numbers.nth(index % length(spans)) {
                name.replace_range(place.clone(), &format!("{:0width$}", first + offset));
            }
            index /= length(spans);
        }
        name
    }
}

impl Span {
    fn new(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let number = |digits: &str| digits.parse::<usize>().ok().filter(|_| digits.len() <= 9);
        match (number(first), number(last)) {
            (Some(low), Some(high)) if low <= high => {
                Ok(Self { first: low, count: high - low + 1, width: first.len() })
            }
            _ => {
                Err(format!("`{text}` is not a range; write it as 01-16, the smaller number first"))
            }
        }
    }
}

fn length(spans: &[Span]) -> usize {
    spans.iter().map(|span| span.count).fold(0, usize::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_zeros_and_multiply() {
        for (text, expected) in [
            ("n[08-10]", "n08 n09 n10"),
            ("n[9-10,12]-ib", "n9-ib n10-ib n12-ib"),
            ("r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2"),
            ("e427-032,e438-[062,104],oak", "e427-032 e438-062 e438-104 oak"),
            ("a[1-2], b[1-2],,c,", "a1 a2 b1 b2 c"),
            ("me@[::1]", "me@[::1]"),
            ("ssh://[127.0.0.1]:22", "ssh://[127.0.0.1]:22"),
        ] {
            assert_eq!(expand(text).unwrap().join(" "), expected);
        }
        for text in [
            "n[3-1]",
            "n[1-]",
            "n[1,]",
            "n[01-",
            "n[a-c]",
            "n[01:03]",
            "n[a:c]",
            "n[1:9:2]",
            "a[1-3000],b[1-3000]",
            "n[1-400000000]",
            "r[1-100]n[1-100]",
        ] {
            assert!(expand(text).is_err(), "{text}");
        }
    }
}
