//! What the shell answers: a status, what it printed, and named parts.

use itertools::Itertools;
use memchr::memmem;

use super::Error;

/// The answer to one request.
#[derive(Debug, Default)]
pub struct Reply {
    pub status: i32,
    /// What came before the first part.
    pub log: String,
    parts: Vec<(String, Vec<u8>)>,
}

/// Some consecutive parts of a reply.
#[derive(Clone, Copy, Debug)]
pub struct Parts<'a>(&'a [(String, Vec<u8>)]);

impl Reply {
    pub(super) fn split(bytes: &[u8], marker: &str, status: i32) -> Self {
        let boundary = format!("\n{marker} part ");
        let starts = memmem::find_iter(bytes, &boundary).chain([bytes.len()]).collect_vec();
        let parts = starts.iter().tuple_windows().map(|(start, end)| {
            let part = bytes.get(start + boundary.len()..*end).unwrap_or_default();
            let (name, content) = part.split_at(memchr::memchr(b'\n', part).unwrap_or(part.len()));
            let content = content.get(1..).unwrap_or_default();
            (String::from_utf8_lossy(name).into_owned(), content.to_vec())
        });
        let log = String::from_utf8_lossy(&bytes[..starts[0]]).into_owned();
        Self { status, log, parts: parts.collect() }
    }

    pub fn parts(&self) -> Parts<'_> {
        Parts(&self.parts)
    }

    /// An error, with the last that was printed, unless the status is 0.
    pub fn checked(self) -> Result<Self, Error> {
        if self.status == 0 { Ok(self) } else { Err(Error::Refused(self.last_lines())) }
    }

    pub(super) fn last_lines(&self) -> String {
        let words =
            self.log.lines().map(str::trim).filter(|line| !line.is_empty()).tail(3).join("; ");
        if words.is_empty() {
            format!("a command on the host exited with status {}", self.status)
        } else {
            words
        }
    }
}

impl<'a> Parts<'a> {
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.0.iter().map(|(name, content)| (name.as_str(), content.as_slice()))
    }

    pub fn bytes(self, name: &str) -> Option<&'a [u8]> {
        self.iter().find(|(found, _)| *found == name).map(|(_, content)| content)
    }

    pub fn has(self, name: &str) -> bool {
        self.bytes(name).is_some()
    }

    /// The first part of that name, without its last line break.
    pub fn text(self, name: &str) -> Option<String> {
        self.texts(name).next()
    }

    pub fn texts(self, name: &str) -> impl Iterator<Item = String> {
        let named = self.iter().filter(move |(found, _)| *found == name);
        named.map(|(_, content)| String::from_utf8_lossy(content).trim_end_matches('\n').to_owned())
    }

    /// The size in a line of `ls -ln`, which unlike `wc` never reads the file.
    pub fn listed_size(self, name: &str) -> Option<u64> {
        self.text(name)?.split_whitespace().nth(4)?.parse().ok()
    }

    /// The parts before the first one that has any of these names.
    pub fn before(self, names: &[&str]) -> Self {
        let end = self.0.iter().position(|(name, _)| names.contains(&name.as_str()));
        Self(&self.0[..end.unwrap_or(self.0.len())])
    }

    /// Each part called `leader`, with those that follow it up to the next of the `leaders`.
    pub fn groups(self, leader: &str, leaders: &[&str]) -> impl Iterator<Item = Self> {
        let leads = move |name: &str| name == leader || leaders.contains(&name);
        let groups = self.0.chunk_by(move |_, (name, _)| !leads(name));
        groups.filter(move |group| group[0].0 == leader).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_keep_their_bytes_and_their_order() {
        let bytes = b"noise\nM part rank\n0\nM part out\n\xff\n\nM part empty\n\nM part rank\n1";
        let reply = Reply::split(bytes, "M", 0);
        assert_eq!(reply.log, "noise");
        let ranks = reply.parts().groups("rank", &[]).collect_vec();
        assert_eq!(ranks[0].bytes("out"), Some(&b"\xff\n"[..]));
        assert_eq!(ranks[0].bytes("empty"), Some(&b""[..]));
        assert_eq!((ranks[1].text("rank").unwrap(), ranks[1].has("out")), ("1".into(), false));
    }
}
