//! Copies of a host's program, libraries and debug files, at their own paths under `sysroots/`, so that
//! a core can be unwound and debugged after the host is gone. Each file is fetched once in a run.

use std::fs;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::attempt::Attempt;
use super::{Result, cores};
use crate::diagnosis::job::RankRecord;
use crate::diagnosis::{elf, postmortem, unwinders};
use crate::hosts::remote::{Connection, Error, Reply};
use crate::model::StoredProgram;
use crate::store::normalised;
use crate::support::script::Script;

const LARGEST_FILE: u64 = 2 << 30;
const LIMIT: Duration = Duration::from_secs(300);

impl Attempt<'_> {
    /// Stores what a debugger needs for a rank's core, and gives a sentence on each file left out.
    pub async fn store_program(
        &self,
        record: &RankRecord,
        connection: &Connection,
        executable: Option<&str>,
    ) -> Result<(StoredProgram, Vec<String>)> {
        let guest_root = self.sysroot().unwrap_or_default();
        let (run, sysroot) = (self.runner.folder, folder_name(&record.host, guest_root));
        let core = record.artifacts.core.as_ref();
        let modules = core.map_or(&[][..], |core| &core.modules);
        let executable = core.and_then(|core| core.executable.as_deref()).or(executable);
        let in_frames = record.artifacts.stack.as_deref().map(unwinders::module_paths);

        let mapped = modules.iter().map(|module| &module.path);
        let paths = executable.into_iter().chain(mapped.chain(&record.loaded).map(String::as_str));
        let mut files = locate(connection, paths, guest_root).await?;
        files
            .retain(|file| Some(&*file.path) == executable || file.is_needed(in_frames.as_deref()));

        // The files, then their debug files, then the file that dwz has made of what those share.
        let (mut left_out, folder) = (Vec::new(), run.join(&sysroot));
        let debug_root = self.work.install.entry.native_root.as_deref().unwrap_or(guest_root);
        for further in
            [HostFile::debug_paths, HostFile::shared_debug_paths, |_: &_, _: &_| Vec::new()]
        {
            for file in &files {
                left_out.extend(file.fetch(connection, &folder).await?.err());
            }
            let paths = files
                .iter()
                .flat_map(|file| further(file, &folder.join(inside(&file.real))))
                .collect_vec();
            files = locate(connection, paths.iter().map(String::as_str), debug_root).await?;
        }
        let executable = executable
            .map(|path| sysroot.join(inside(path)))
            .filter(|path| run.join(path).exists());
        Ok((StoredProgram { sysroot, executable }, left_out))
    }

    /// The stored copies of one of a rank's modules. Other cases' programs may have the same name.
    pub fn copies_of(
        &self,
        module: &str,
        record: &RankRecord,
        program: &StoredProgram,
    ) -> Vec<Utf8PathBuf> {
        let in_frames =
            record.artifacts.stack.iter().flat_map(|stack| unwinders::module_paths(stack));
        in_frames
            .chain(record.loaded.iter().cloned())
            .map(|path| program.sysroot.join(inside(&path)))
            .chain(program.executable.clone())
            .filter(|path| path.file_name() == Some(module))
            .map(|path| self.runner.folder.join(path))
            .collect()
    }
}

/// A file on the host, by the name under which it was loaded and by its real one.
pub struct HostFile {
    pub path: String,
    pub real: String,
    size: u64,
}

/// Those of `paths` that exist.
pub async fn locate(
    connection: &Connection,
    paths: impl Iterator<Item = &str>,
    guest_root: &str,
) -> Result<Vec<HostFile>, Error> {
    let mut paths = paths.unique().filter(|path| path.starts_with('/')).peekable();
    if paths.peek().is_none() {
        return Ok(Vec::new());
    }
    let script =
        paths.fold(Script::new(), |script, path| script.call("locate_file", [path, guest_root]));
    Ok(HostFile::all_in(&connection.task(script, LIMIT).await?))
}

impl HostFile {
    /// Those that `locate_file` has found.
    pub fn all_in(reply: &Reply) -> Vec<Self> {
        let files = reply.parts().groups("file", &[]).filter_map(|file| {
            let size = file.listed_size("listing")?;
            Some(Self { path: file.text("file")?, real: file.text("real")?, size })
        });
        files.collect()
    }

    /// Where the host has unwound the core, only the modules in its frames are needed, and the loader
    /// and C library through which a debugger finds them.
    fn is_needed(&self, in_frames: Option<&[String]>) -> bool {
        let basic = ["ld-", "ld64.", "ld.so", "libc.so", "libc-", "libpthread"];
        let name = Utf8Path::new(&self.path).file_name().unwrap_or_default();
        basic.iter().any(|start| name.starts_with(start))
            || in_frames
                .is_none_or(|paths| paths.contains(&self.real) || paths.contains(&self.path))
    }

    /// Where debuggers look for its separate debug file.
    fn debug_paths(&self, copy: &Utf8Path) -> Vec<String> {
        let (folder, name) = self.real.rsplit_once('/').unwrap_or_default();
        let build_id = postmortem::build_id_of(copy);
        let by_id = build_id.as_ref().and_then(|id| id.split_at_checked(2));
        let by_id =
            by_id.map(|(start, rest)| format!("/usr/lib/debug/.build-id/{start}/{rest}.debug"));
        let by_name =
            [folder.to_owned(), format!("{folder}/.debug"), format!("/usr/lib/debug{folder}")];
        by_name.iter().map(|folder| format!("{folder}/{name}.debug")).chain(by_id).collect()
    }

    /// Where a debug file says that the rest of its information is.
    fn shared_debug_paths(&self, copy: &Utf8Path) -> Vec<String> {
        let link = fs::read(copy).ok().and_then(|bytes| elf::debug_alt_link(&bytes));
        let folder = Utf8Path::new(&self.real).parent();
        Vec::from_iter(link.zip(folder).map(|(link, folder)| folder.join(link).into()))
    }

    /// Stores it under its real path, with a second name where it was loaded by a link. The inner
    /// error is a sentence on why it was left behind.
    async fn fetch(&self, host: &Connection, folder: &Utf8Path) -> Result<Result<(), String>> {
        let left_out =
            |why: &str| Ok(Err(format!("{} was not stored with the core: {why}", self.real)));
        let (copy, alias) = (folder.join(inside(&self.real)), folder.join(inside(&self.path)));
        for file in [&copy, &alias] {
            fs::create_dir_all(file.parent().unwrap_or(folder))?;
        }
        if !copy.exists() {
            if self.size > LARGEST_FILE {
                return left_out("it is too large");
            }
            if !cores::has_room(folder, self.size) {
                return left_out("the controller's disk has no room for it");
            }
            let mut partial = tempfile::NamedTempFile::new_in(folder)?;
            match host.download(&self.real, self.size, &mut partial).await {
                Ok(()) => drop(partial.persist(&copy).map_err(|error| error.error)?),
                Err(Error::Refused(why)) => return left_out(&why),
                Err(lost) => return Err(lost.into()),
            }
        }
        if !alias.exists() {
            fs::hard_link(&copy, &alias).or_else(|_| fs::copy(&copy, &alias).map(drop))?;
        }
        Ok(Ok(()))
    }
}

/// Whatever a host sends, the result stays inside the folder that it is joined to.
fn inside(path: &str) -> Utf8PathBuf {
    normalised(path.into()).components().skip(1).collect()
}

/// A guest's files have the same paths as the host's own, so each guest has a folder too.
fn folder_name(host: &str, guest_root: &str) -> Utf8PathBuf {
    let plain: String =
        host.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).collect();
    if plain == host && guest_root.is_empty() {
        return format!("sysroots/{host}").into();
    }
    let digest = Sha256::digest(format!("{host}\0{guest_root}"));
    format!("sysroots/{plain}-{}", hex::encode(&digest[..4])).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_from_a_host_leaves_the_sysroot() {
        for (path, stored) in [
            ("/opt/bin/../lib/a.so", "opt/lib/a.so"),
            ("/../../etc/passwd", "etc/passwd"),
            ("../x", "x"),
        ] {
            assert_eq!(inside(path), stored);
        }
        let folder = folder_name("../..", "");
        assert!(folder.starts_with("sysroots") && !folder.as_str().contains(".."));
    }
}
