//! Copies of a host's program and libraries, at their own paths under `sysroots/`, so that a core can
//! be unwound and debugged after the host is gone. Each file is fetched once in a run.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use sha2::{Digest, Sha256};
use tracing::warn;

use super::attempt::Attempt;
use super::{Trouble, cores};
use crate::evidence::job::RankRecord;
use crate::evidence::unwinders;
use crate::record::{StoredProgram, normalised};
use crate::remote::{Connection, Error, Parts};
use crate::script::Script;

const LARGEST_FILE: u64 = 2 << 30;

impl Attempt<'_> {
    /// Where the host has unwound the core, only the modules in its frames are needed, and the loader
    /// and C library through which a debugger finds them.
    pub async fn store_program(
        &self,
        record: &RankRecord,
        connection: &Connection,
        executable: Option<&str>,
    ) -> Result<StoredProgram, Trouble> {
        let guest_root = self.sysroot().unwrap_or_default();
        let sysroot = folder_name(&record.host, guest_root);
        let mapped = record
            .remains
            .core
            .iter()
            .flat_map(|core| &core.modules)
            .map(|module| module.path.as_str());
        let executable =
            record.remains.core.as_ref().and_then(|core| core.executable.as_deref()).or(executable);
        let in_frames = record.remains.stack.as_deref().map(unwinders::module_paths);

        let paths =
            executable.into_iter().chain(mapped).chain(record.loaded.iter().map(String::as_str));
        let script = paths
            .unique()
            .filter(|path| path.starts_with('/'))
            .fold(Script::new(), |script, path| script.call("locate_file", [path, guest_root]));
        let reply = connection.task(script, std::time::Duration::from_secs(300)).await?;
        for file in reply.parts().groups("file", &[]) {
            let (path, real) =
                (file.text("file").unwrap_or_default(), file.text("real").unwrap_or_default());
            let name = Utf8Path::new(&path).file_name().unwrap_or_default();
            let is_basic = ["ld-", "ld64.", "ld.so", "libc.so", "libc-", "libpthread"]
                .iter()
                .any(|start| name.starts_with(start));
            let is_needed = in_frames
                .as_ref()
                .is_none_or(|modules| modules.contains(&real) || modules.contains(&path));
            if is_needed || is_basic || Some(path.as_str()) == executable {
                fetch(connection, &self.runner.folder.join(&sysroot), file).await?;
            }
        }
        let executable = executable
            .map(|path| sysroot.join(inside(path)))
            .filter(|path| self.runner.folder.join(path).exists());
        Ok(StoredProgram { sysroot, executable })
    }

    /// The stored copies of one of a rank's modules. Other cases' programs may have the same name.
    pub fn copies_of(
        &self,
        module: &str,
        record: &RankRecord,
        program: &StoredProgram,
    ) -> Vec<Utf8PathBuf> {
        let in_frames =
            record.remains.stack.iter().flat_map(|stack| unwinders::module_paths(stack));
        let paths = in_frames.chain(record.loaded.iter().cloned());
        paths
            .map(|path| program.sysroot.join(inside(&path)))
            .chain(program.executable.clone())
            .filter(|path| path.file_name() == Some(module))
            .map(|path| self.runner.folder.join(path))
            .collect()
    }
}

/// Stores the file under its real path, with a second name where it was loaded by a link.
async fn fetch(connection: &Connection, folder: &Utf8Path, file: Parts<'_>) -> Result<(), Trouble> {
    let (Some(path), Some(real), Some(size)) =
        (file.text("file"), file.text("real"), file.listed_size("listing"))
    else {
        return Ok(());
    };
    let (copy, alias) = (folder.join(inside(&real)), folder.join(inside(&path)));
    for file in [&copy, &alias] {
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
    }
    if !copy.exists() && size <= LARGEST_FILE && cores::has_room(folder, size) {
        let mut partial = tempfile::NamedTempFile::new_in(folder)?;
        match connection.download(&real, size, &mut partial).await {
            Ok(()) => drop(partial.persist(&copy).map_err(|error| error.error)?),
            Err(Error::Refused(why)) => warn!(real, why, "not stored"),
            Err(lost) => return Err(lost.into()),
        }
    }
    if copy.exists() && !alias.exists() {
        fs::hard_link(&copy, &alias).or_else(|_| fs::copy(&copy, &alias).map(drop))?;
    }
    Ok(())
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
    format!(
        "sysroots/{plain}-{}",
        hex::encode(&Sha256::digest(format!("{host}\0{guest_root}"))[..4])
    )
    .into()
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
        assert!(
            folder_name("../..", "").starts_with("sysroots")
                && !folder_name("../..", "").as_str().contains("..")
        );
    }
}
