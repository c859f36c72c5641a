//! What a packager has: builds of one MPI under their prefixes, and `harness` on the PATH.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::lab::{Lab, PROC_STAT, checkout, succeed};

pub const LIBRARY: &str = "lib/libmpich.so.12";

/// Installs Debian's MPICH under `prefix`, behind a library that `defines` inject regressions into.
pub fn install_build(lab: &Lab, prefix: &str, defines: &[&str]) -> Utf8PathBuf {
    let folder = lab.folder.join(prefix);
    drop(fs::remove_dir_all(&folder));
    // The loader tells libraries by name, so the real one needs another. A stub lends it at link time.
    let (empty, stub) =
        (lab.write(&format!("{prefix}/lib/empty.c"), ""), folder.join("lib/libreal.so"));
    succeed(
        Command::new("gcc").args(["-shared", "-Wl,-soname,libreal.so", "-o"]).args([&stub, &empty]),
    );
    let headers = succeed(Command::new("mpicc.mpich").arg("-show"));
    succeed(
        Command::new("gcc")
            .args(headers.split_whitespace().filter(|word| word.starts_with("-I")))
            .args(["-g", "-shared", "-fPIC", "-Wl,--no-as-needed,-soname,libmpich.so.12"])
            .args(defines)
            .args([checkout("harness/tests/programs/injected_build.c"), stub.clone()])
            .args(["-o", folder.join(LIBRARY).as_str()]),
    );
    let real = succeed(Command::new("gcc").arg("-print-file-name=libmpich.so.12"));
    fs::remove_file(&stub).unwrap();
    symlink(real.trim(), stub).unwrap();
    fs::create_dir(folder.join("bin")).unwrap();
    for tool in ["mpiexec.mpich", "mpicc.mpich", "mpichversion", "hydra_pmi_proxy"] {
        let name = tool.trim_end_matches(".mpich");
        symlink(format!("/usr/bin/{tool}"), folder.join("bin").join(name)).unwrap();
    }
    folder
}

/// `program`, ready to start in `folder`, where it finds this checkout's `harness`.
pub fn with_harness(program: impl AsRef<std::ffi::OsStr>, folder: &Utf8Path) -> Command {
    let binaries = Utf8Path::new(env!("CARGO_BIN_EXE_harness")).parent().unwrap();
    let mut command = Command::new(program);
    command.env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
    command.env(PROC_STAT, "/dev/null");
    command.current_dir(folder).env_remove("CI_PROJECT_DIR").env_remove("WORKSPACE");
    command
}

pub fn sha256sum(path: &Utf8Path) -> String {
    succeed(Command::new("sha256sum").arg(path))[..64].to_owned()
}

/// The sign-off's record in `folder`.
pub fn record(folder: &Utf8Path) -> Value {
    let path = folder.join("signoff.json");
    serde_json::from_slice(&fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}")))
        .unwrap()
}

/// The kinds of a record's reasons, each once.
pub fn reasons(record: &Value) -> Vec<&str> {
    let reasons = record["reasons"].as_array().unwrap().iter();
    let mut kinds: Vec<_> = reasons.map(|reason| reason["kind"].as_str().unwrap()).collect();
    kinds.dedup();
    kinds
}
