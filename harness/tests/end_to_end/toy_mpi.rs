//! A git repository of a toy that builds in a moment. It is no MPI: its install wraps one of the lab's.

use std::fs;
use std::process::Command;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use crate::lab::{checkout, succeed};

/// Injected into the toy's `MPI_Barrier`.
pub const CRASH: &str = "*(volatile int *)0 = 1";
pub const TYPO: &str = "undeclared_name++";

pub struct Toy {
    pub folder: Utf8PathBuf,
}

impl Toy {
    /// With one commit, which is tagged `start`.
    pub fn new(folder: Utf8PathBuf) -> Self {
        succeed(
            Command::new("cp")
                .arg("-r")
                .arg(checkout("harness/tests/programs/toy-mpi"))
                .arg(&folder),
        );
        let toy = Self { folder };
        toy.git(&["init", "--quiet", "--initial-branch=main"]);
        toy.commit("start", "");
        toy
    }

    /// Commits the toy with this injected fault, tags it `name`, and gives the hash.
    pub fn commit(&self, name: &str, fault: &str) -> String {
        let shim = fs::read_to_string(checkout("harness/tests/programs/toy-mpi/shim.c")).unwrap();
        fs::write(self.folder.join("shim.c"), format!("#define FAULT {fault}\n{shim}")).unwrap();
        self.git(&["add", "."]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", name]);
        self.git(&["tag", name]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(&self.folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]);
        succeed(git.args(arguments)).trim().to_owned()
    }

    pub fn write_tarball(&self, path: &Utf8PathBuf) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        self.git(&["archive", "--prefix=toy-1.0/", "--output", path.as_str(), "HEAD"]);
    }

    /// The inventory entry of an install that is built from it.
    pub fn install(&self) -> Value {
        json!({"build": {"git": self.folder, "revision": "main"}})
    }
}

/// One rank, which goes through the toy's `MPI_Barrier`.
pub fn barrier() -> Value {
    let source = checkout("harness/tests/programs/barrier.c");
    json!({
        "programs": {"barrier": {"source": source, "expect": "through"}},
        "matrix": {"program": "barrier", "ranks": 1},
    })
}
