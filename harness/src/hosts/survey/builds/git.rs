//! Asks a host's mirror of a repository about revisions and history.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use super::cached_as;
use crate::hosts::remote::{Connection, Error, Reply};
use crate::hosts::survey::enter;
use crate::model::{Install, Source, SourceBuild};
use crate::support::script::Script;
use crate::support::text::without_credentials;

/// A host's copy of a git repository.
pub struct Mirror<'a> {
    pub(super) connection: &'a Connection,
    /// Its `setup` may be what provides git, or a proxy.
    pub(super) install: &'a Install,
    pub(super) repository: &'a str,
    pub(super) limit: Duration,
}

/// One commit, as `git log` gives it.
pub struct Commit {
    pub hash: String,
    pub parents: Vec<String>,
    pub subject: String,
}

/// How two commits are related.
pub struct History {
    /// Their common ancestor.
    pub base: Commit,
    /// What leads from there to each, oldest first. Empty for one that is the ancestor itself.
    pub lines: [Vec<Commit>; 2],
}

impl<'a> Mirror<'a> {
    /// `None` unless the install has `build.git`.
    pub fn of(connection: &'a Connection, install: &'a Install) -> Option<Self> {
        let SourceBuild { source, timeout, .. } = install.build.as_ref()?;
        let Source::Git { repository, .. } = source else { return None };
        Some(Self { connection, install, repository, limit: *timeout })
    }

    pub(super) fn folder(&self) -> String {
        cached_as(self.connection, "git", &self.address())
    }

    pub(super) fn address(&self) -> String {
        self.connection.expand(self.repository)
    }

    pub(super) async fn exists(&self) -> Result<bool, Error> {
        Ok(self.connection.request(Script::new().call("test -d", [self.folder()])).await?.status
            == 0)
    }

    /// The commit that `revision` names now, or `None` if the repository has no such revision.
    pub async fn commit(&self, revision: &str) -> Result<Option<String>, Error> {
        let reply = self.ask(Script::new().call("reply_commit", [revision])).await?;
        if reply.parts().has("unknown") {
            return Ok(None);
        }
        Ok(self.checked(reply)?.parts().text("content"))
    }

    /// Of two commits that [`Self::commit`] has given.
    pub async fn history(&self, one: &str, other: &str) -> Result<History, Error> {
        let reply =
            self.checked(self.ask(Script::new().call("reply_history", [one, other])).await?)?;
        let history =
            reply.parts().texts("commits").collect_tuple().and_then(|(base, one, other)| {
                let base = commits(&base).next()?;
                Some(History { lines: [one, other].map(|log| line(&base.hash, &log)), base })
            });
        history.ok_or(Error::Refused("git's account of that history is too long to read".into()))
    }

    async fn ask(&self, question: Script) -> Result<Reply, Error> {
        let script = enter(self.install)
            .call("use_mirror", [self.folder(), self.address()])
            .code("[ $? -eq 0 ] || exit")
            .code(question);
        self.connection.task(script, self.limit).await
    }

    /// git's first line says what is wrong, and the rest is advice.
    fn checked(&self, reply: Reply) -> Result<Reply, Error> {
        let fatal = reply.log.lines().find(|line| line.starts_with("fatal: ")).map(str::to_owned);
        reply.checked().map_err(|error| {
            let why = fatal.unwrap_or(error.to_string());
            Error::Refused(without_credentials(&format!("cannot read {}: {why}", self.repository)))
        })
    }
}

fn commits(log: &str) -> impl Iterator<Item = Commit> {
    log.lines().filter_map(|line| {
        let (hashes, subject) = line.split_once('\t')?;
        let mut hashes = hashes.split_whitespace().map(str::to_owned);
        Some(Commit { hash: hashes.next()?, parents: hashes.collect(), subject: subject.into() })
    })
}

/// `log` has the descendants of `base`, newest first. The way back takes the first parent that leads
/// to `base`, so that it keeps to the trunk wherever it can.
fn line(base: &str, log: &str) -> Vec<Commit> {
    let mut next = commits(log).next().map(|tip| tip.hash);
    let mut left: HashMap<_, _> =
        commits(log).map(|commit| (commit.hash.clone(), commit)).collect();
    let mut line = Vec::new();
    while let Some(commit) = next.and_then(|hash| left.remove(&hash)) {
        let leads_to_base = |parent: &&String| *parent == base || left.contains_key(*parent);
        next = commit.parents.iter().find(leads_to_base).cloned();
        line.push(commit);
    }
    line.reverse();
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_to_the_trunk_unless_it_starts_on_a_branch() {
        let hashes = |base, log| line(base, log).into_iter().map(|commit| commit.hash).join(" ");
        assert_eq!(hashes("a", "e m\t\nm b y\t\ny x\t\nx a\t\nb a\t"), "b m e");
        assert_eq!(hashes("x", "e m\t\nm b y\t\ny x\t"), "y m e");
    }
}
