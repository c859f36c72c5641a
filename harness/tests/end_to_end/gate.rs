//! Cases that stop at a gate, so that a test can act while they are certain to be running.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::lab::{Lab, wait_until};

pub struct Gates(Utf8PathBuf);

impl Gates {
    /// `folder` must be one that the ranks can see.
    pub fn new(folder: &Utf8Path) -> Self {
        let folder = folder.join("gates");
        std::fs::create_dir(&folder).unwrap();
        Self(folder)
    }

    /// One case for each name. Its rank signs in, waits until its gate is open, and passes.
    pub fn scenario(&self, names: &[&str]) -> Value {
        let script =
            r#"echo $$ >>"$0.in"; until [ -e "$0.open" ]; do sleep 0.05; done; echo through"#;
        json!({
            "programs": {"wait": {"command": ["sh", "-c", script, self.path("{{ gate }}")], "expect": "through"}},
            "matrix": {"program": "wait", "ranks": 1},
            "vars": {"gate": names},
            "timeout": "10m",
        })
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        self.0.join(name)
    }

    pub fn open(&self, name: &str) {
        std::fs::write(self.path(&format!("{name}.open")), "").unwrap();
    }

    /// The pid of each rank that has come to this gate.
    pub fn arrivals(&self, name: &str) -> Vec<String> {
        let signed = std::fs::read_to_string(self.path(&format!("{name}.in"))).unwrap_or_default();
        signed.lines().map(str::to_owned).collect()
    }

    pub fn await_arrivals(&self, name: &str, count: usize) {
        wait_until(&format!("{count} have come to gate {name}"), || {
            self.arrivals(name).len() >= count
        });
    }
}

/// A `harness` that is still running. It is killed if the test fails first.
pub struct Running(Option<Child>);

impl Running {
    pub fn scenario(lab: &Lab, scenario: &Value, arguments: &[&str]) -> Self {
        lab.write("test.yaml", scenario.to_string());
        Self::start(lab.harness(&[&["run", "test.yaml"], arguments].concat()))
    }

    pub fn start(mut command: Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    /// Reads standard error up to the first line that has these words.
    pub fn await_notice(&mut self, words: &str) {
        let lines = BufReader::new(self.0.as_mut().unwrap().stderr.as_mut().unwrap()).lines();
        assert!(lines.map(Result::unwrap).any(|line| line.contains(words)), "{words}");
    }

    pub fn wait(mut self) -> Output {
        self.0.take().unwrap().wait_with_output().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            drop((child.kill(), child.wait()));
        }
    }
}
