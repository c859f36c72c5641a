//! A temporary folder in which a tool can open a core and find only the right files.
//!
//! eu-stack 0.188 has no sysroot, and neither it nor gdb refuses every wrong library.
//! So the paths in a copy of the core are made relative, and the tools run in a folder that has a link
//! at each of those paths for which the right file is known, and nothing else.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::symlink;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use tempfile::TempDir;

use super::scratch_core::ScratchCore;
use crate::diagnosis::core_file::{self, CoreFile, FIRST_PAGE, Module};
use crate::diagnosis::elf;
use crate::model::Target;

/// A core and its files, laid out for the tools. The folder is removed when this is dropped.
pub struct Stage {
    pub facts: CoreFile,
    /// The plain size of the core as it came.
    pub size: u64,
    pub core: Utf8PathBuf,
    /// The tools' working directory and sysroot.
    pub root: Utf8PathBuf,
    pub executable: Option<Utf8PathBuf>,
    /// By the paths that the tools see.
    host_paths: HashMap<String, String>,
    _folder: TempDir,
}

impl Stage {
    pub fn new(
        core: &Utf8Path,
        executable: Option<&Utf8Path>,
        sysroot: Option<&Utf8Path>,
    ) -> Result<Self, String> {
        Self::build(core, executable, sysroot).map_err(|error| format!("{core}: {error}"))
    }

    fn build(
        original: &Utf8Path,
        executable: Option<&Utf8Path>,
        sysroot: Option<&Utf8Path>,
    ) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("harness-core-").tempdir()?;
        let path =
            Utf8PathBuf::try_from(folder.path().canonicalize()?).map_err(io::Error::other)?;
        let (core, root) = (path.join("core"), path.join("root"));
        let plain = core_file::decompressed(BufReader::new(File::open(original)?))?;
        let mut scratch = ScratchCore::unpack(plain, &core)?;
        let size = core.metadata()?.len();
        let facts = CoreFile::read(BufReader::new(File::open(&core)?)).map_err(io::Error::other)?;

        // A sysroot that was never made is one without files.
        let sysroot = sysroot.and_then(|sysroot| sysroot.canonicalize_utf8().ok());
        let files = Files { sysroot: sysroot.as_deref(), root: &root };
        fs::create_dir(&root)?;
        let program =
            facts.modules.iter().find(|module| Some(&module.path) == facts.executable.as_ref());
        let executable = match executable {
            Some(given) => Some(checked_executable(given, facts.target, program)?),
            None => program.and_then(|program| files.find(program)),
        };
        if let Some(executable) = &executable {
            scratch.supply_program_headers(&first_page(executable)?)?;
        }
        let mut host_paths = HashMap::new();
        for module in &facts.modules {
            let file =
                if Some(module) == program { executable.clone() } else { files.find(module) };
            files.link(&module.path, file);
            host_paths.insert(relative(&module.path).into(), module.path.clone());
        }
        let libraries = scratch.loaded_libraries();
        for library in &libraries {
            let mapped =
                facts.modules.iter().rfind(|module| module.start <= library.dynamic_section);
            let build_id = mapped.and_then(|module| module.build_id.clone());
            let as_loaded = Module { path: library.path.clone(), start: 0, build_id };
            let file = mapped.and_then(|module| files.find(module));
            files.link(&library.path, file.or_else(|| files.find(&as_loaded)));
            let staged = relative(&library.path);
            scratch.rename_library(library, staged.as_str())?;
            host_paths.insert(staged.into(), mapped.unwrap_or(&as_loaded).path.clone());
        }
        scratch.rewrite_notes(|path| relative(path).into())?;
        files.link("/usr/lib/debug", sysroot.as_ref().map(|sysroot| sysroot.join("usr/lib/debug")));

        // A guest's core does not say where its program was, but the program's place in the sysroot does.
        let program_path = program
            .map(|program| program.path.as_str())
            .or_else(|| Some(executable.as_ref()?.strip_prefix(sysroot.as_ref()?).ok()?.as_str()));
        let staged_program = executable.as_ref().and(program_path).map(relative);
        if let Some(path) = &staged_program {
            files.link(path.as_str(), executable.clone());
            host_paths.insert(path.to_string(), format!("/{path}"));
        }
        let executable = staged_program.or(executable);
        Ok(Self { facts, size, core, root, executable, host_paths, _folder: folder })
    }

    /// Gives the modules in a tool's output the paths that their files have on the host and in the sysroot.
    pub fn with_host_paths(&self, text: &str) -> String {
        let text = text.replace(&format!("{}/", self.root), "");
        let mut lines = text.lines().map(|line| {
            let restored = line.match_indices(' ').find_map(|(space, _)| {
                let (before, path) = line.split_at(space + 1);
                Some(format!("{before}{}", self.host_paths.get(path.trim_end())?))
            });
            restored.filter(|_| !line.starts_with('#')).unwrap_or_else(|| line.into())
        });
        lines.join("\n") + "\n"
    }
}

struct Files<'a> {
    sysroot: Option<&'a Utf8Path>,
    root: &'a Utf8Path,
}

impl Files<'_> {
    /// A stored file is trusted unless its build id is wrong. Any other must have the right one, and
    /// that includes a file to which a link leads out of the sysroot.
    fn find(&self, module: &Module) -> Option<Utf8PathBuf> {
        let stored = self.sysroot.into_iter().flat_map(|sysroot| {
            let as_it_is = sysroot.join(module.path.trim_start_matches('/'));
            [as_it_is, sysroot.join(relative(&module.path))]
        });
        let candidates = stored.chain([module.path.as_str().into()]);
        candidates
            .filter_map(|file| file.canonicalize_utf8().ok())
            .filter(|file| file.is_file())
            .find(|file| match &module.build_id {
                Some(wanted) => build_id_of(file).as_ref() == Some(wanted),
                None => self.sysroot.is_some_and(|sysroot| file.starts_with(sysroot)),
            })
    }

    /// A path that cannot be made, or that is there already, costs no more than one module's names.
    fn link(&self, host_path: &str, file: Option<Utf8PathBuf>) {
        let link = self.root.join(relative(host_path));
        if let Some((file, folder)) = file.zip(link.parent()) {
            fs::create_dir_all(folder).and_then(|()| symlink(file, &link)).ok();
        }
    }
}

fn checked_executable(
    given: &Utf8Path,
    target: Target,
    program: Option<&Module>,
) -> io::Result<Utf8PathBuf> {
    let file =
        given.canonicalize_utf8().map_err(|error| io::Error::other(format!("{given}: {error}")))?;
    if Target::from_elf_header(&first_page(&file)?) != Some(target) {
        let why = format!("{given} is not a {target} program, as the core's was");
        return Err(io::Error::other(why));
    }
    match program.and_then(|program| program.build_id.as_ref()) {
        Some(wanted) if build_id_of(&file).as_ref() != Some(wanted) => Err(io::Error::other(
            format!("{given} is not the program that left this core, whose build id is {wanted}"),
        )),
        _ => Ok(file),
    }
}

/// A path that stays under the folder that it is joined to, and is no longer than it was.
fn relative(path: &str) -> Utf8PathBuf {
    let mut relative = Utf8PathBuf::new();
    for component in Utf8Path::new(path).components() {
        match component {
            Utf8Component::Normal(name) => relative.push(name),
            Utf8Component::ParentDir => _ = relative.pop(),
            _ => {}
        }
    }
    relative
}

pub fn build_id_of(file: &Utf8Path) -> Option<String> {
    elf::build_id(&first_page(file).ok()?)
}

fn first_page(file: &Utf8Path) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    File::open(file)?.take(FIRST_PAGE).read_to_end(&mut page)?;
    Ok(page)
}
