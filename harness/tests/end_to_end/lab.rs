//! A scratch folder with an inventory of the lab's MPIs, and the means to run `harness` in it.

use std::fs;
use std::io::Read;
use std::process::{Command, Output};
use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use crate::runner::not_run;

pub const ALL_FIVE: &[&str] = &["openmpi", "mpich", "openmpi5", "mvapich", "intel"];
/// One of each launcher family.
pub const DEBIANS: &[&str] = &["openmpi", "mpich"];
/// The variable that names a stand-in for the hosts' `/proc/stat`.
pub const PROC_STAT: &str = "HARNESS_TEST_PROC_STAT";

pub struct Lab {
    pub folder: Utf8PathBuf,
    scratch: Arc<tempfile::TempDir>,
}

/// A finished `harness run`.
pub struct Run {
    pub status: i32,
    /// Standard output, then standard error.
    pub printed: String,
    pub folder: Utf8PathBuf,
    pub json: Value,
    _scratch: Arc<tempfile::TempDir>,
}

/// A path in the checkout.
pub fn checkout(path: &str) -> Utf8PathBuf {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The lab's cache.
pub fn cache() -> Utf8PathBuf {
    let variable = |name| std::env::var(name).map(Utf8PathBuf::from);
    let home =
        || variable("XDG_CACHE_HOME").unwrap_or_else(|_| variable("HOME").unwrap().join(".cache"));
    variable("HARNESS_LAB").unwrap_or_else(|_| home().join("mpi-harness-lab"))
}

/// The inventory entry of one of the lab's installs. Outside CI the lab may lack some, and a test that
/// needs one of those is not run.
pub fn install(name: &str) -> Value {
    let Ok(entry) = fs::read_to_string(cache().join(format!("installs/{name}.json"))) else {
        let why = format!("the lab has no {name}; lab/install says why");
        assert!(std::env::var_os("CI").is_none() && !DEBIANS.contains(&name), "{why}");
        not_run(why);
    };
    serde_json::from_str(&entry).unwrap()
}

/// The `mpi` of a host that has these installs.
pub fn installs(names: &[&str]) -> Value {
    names.iter().map(|name| ((*name).to_owned(), install(name))).collect()
}

/// Polls until `condition` holds. The deadline only keeps a broken test from hanging.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(600);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Runs a command that must succeed, and gives its standard output.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", printed(&output));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[output.stdout.as_slice(), &output.stderr].concat()).into_owned()
}

/// A scenario that runs `tests/programs/misbehave.c` in each of `modes`.
pub fn misbehaving(modes: &[&str]) -> Value {
    let source = checkout("harness/tests/programs/misbehave.c");
    json!({
        "programs": {"ring": {"source": source, "args": ["{{ mode }}"], "expect": "ring ok"}},
        "matrix": {"program": "ring"},
        "vars": {"mode": modes},
    })
}

/// A job that hangs, and then has its `timeout` or its `silence` of 2m run out at once.
pub fn hanging(limit: &str) -> Value {
    let mut scenario = misbehaving(&["hang"]);
    scenario["programs"]["ring"]["args"] = json!(["{{ mode }}", limit]);
    scenario[limit] = json!("2m");
    scenario
}

impl Lab {
    /// With no inventory yet.
    pub fn empty() -> Self {
        Self::empty_in(std::env::temp_dir())
    }

    pub fn empty_in(folder: impl AsRef<std::path::Path>) -> Self {
        let guard = tempfile::Builder::new().prefix("harness-test-").tempdir_in(folder).unwrap();
        Self { folder: guard.path().to_owned().try_into().unwrap(), scratch: Arc::new(guard) }
    }

    /// One host, `here`: this machine without SSH, so its ranks inherit whatever `harness` is started under.
    pub fn local(names: &[&str]) -> Self {
        let lab = Self::empty();
        lab.inventory(json!({"here": lab.local_host("here", installs(names))}));
        lab
    }

    /// One host, `box`, which is this machine through a real sshd.
    pub fn over_ssh(names: &[&str]) -> Self {
        let lab = Self::empty();
        lab.inventory(json!({"box": lab.ssh_host("box", installs(names))}));
        lab
    }

    /// The inventory entry of a host that has an sshd and a work directory of its own.
    pub fn ssh_host(&self, name: &str, mpi: Value) -> Value {
        let folder = self.folder.join(format!("ssh-{name}"));
        succeed(Command::new(checkout("lab/sshd")).args([folder.as_str(), name]));
        // The default key exchange would take a twentieth of the tests' time.
        let config = fs::read_to_string(folder.join("ssh_config")).unwrap();
        fs::write(folder.join("ssh_config"), config + "    KexAlgorithms curve25519-sha256\n")
            .unwrap();
        json!({"ssh_config": folder.join("ssh_config"), "workdir": self.workdir(name), "slots": 2, "mpi": mpi})
    }

    pub fn local_host(&self, name: &str, mpi: Value) -> Value {
        json!({"local": true, "workdir": self.workdir(name), "slots": 2, "mpi": mpi})
    }

    pub fn workdir(&self, host: &str) -> Utf8PathBuf {
        self.folder.join(format!("work-{host}"))
    }

    /// Writes the inventory that `harness` finds by default. JSON is YAML.
    pub fn inventory(&self, hosts: Value) {
        self.write("inventory/hosts.yaml", format!("{:#}", json!({"hosts": hosts})));
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Utf8PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Compiles with one of the lab's installs, and gives the path of `output`.
    pub fn compile(&self, mpi: &str, output: &str, arguments: &[&str]) -> Utf8PathBuf {
        let path = self.folder.join(output);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut command = with_mpicc(Command::new("env"), mpi);
        succeed(command.args(["-g", "-o", path.as_str()]).args(arguments));
        path
    }

    /// The fault-injection library, built for one install.
    pub fn faults(&self, mpi: &str) -> Utf8PathBuf {
        self.faults_and(mpi, &[])
    }

    /// The same with an interposer for each function, which `FAULT=no-op` needs.
    pub fn faults_in_any_function(&self, mpi: &str) -> Utf8PathBuf {
        let code = succeed(&mut with_mpicc(Command::new(checkout("lab/faults/interpose")), mpi));
        self.faults_and(mpi, &[self.write("interposers.c", code).as_str(), "-ldl"])
    }

    fn faults_and(&self, mpi: &str, more: &[&str]) -> Utf8PathBuf {
        let files =
            checkout("lab/faults").read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path());
        let sources: Vec<_> = files.filter(|path| path.extension() == Some("c")).collect();
        let sources: Vec<_> = sources.iter().map(|path| path.as_str()).collect();
        self.compile(
            mpi,
            &format!("{mpi}/faults.so"),
            &[&["-shared", "-fPIC"], &*sources, more].concat(),
        )
    }

    /// `harness`, ready to start in this folder.
    pub fn harness(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_harness"));
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env(PROC_STAT, self.proc_stat())
            .env_remove("CI_PROJECT_DIR")
            .env_remove("WORKSPACE");
        command
    }

    /// What the hosts read in place of `/proc/stat`, so that no test depends on this machine's load. While a test
    /// has not written the file, nothing disturbs a job.
    pub fn proc_stat(&self) -> Utf8PathBuf {
        self.folder.join("proc-stat")
    }

    /// Runs a scenario, given as YAML text or as JSON, from the file `test.yaml`.
    pub fn run(&self, scenario: impl ToString) -> Run {
        self.write("test.yaml", scenario.to_string());
        self.run_with(&["test.yaml"])
    }

    pub fn run_with(&self, arguments: &[&str]) -> Run {
        self.finished(&self.harness(&[&["run"], arguments].concat()).output().unwrap())
    }

    /// Reads `results/latest`, and checks what must hold after every run.
    pub fn finished(&self, output: &Output) -> Run {
        let printed = printed(output);
        let folder = self
            .folder
            .join("results/latest")
            .canonicalize_utf8()
            .unwrap_or_else(|_| panic!("{printed}"));
        let json = serde_json::from_slice(&fs::read(folder.join("run.json")).unwrap()).unwrap();
        let run = Run {
            status: output.status.code().unwrap(),
            printed,
            folder,
            json,
            _scratch: Arc::clone(&self.scratch),
        };
        run.check_junit();
        assert_eq!(self.leftovers(), [""; 0], "{}", run.printed);
        run
    }

    /// The cases that `harness plan --json` gives for a scenario.
    pub fn plan(&self, scenario: impl ToString) -> Vec<Value> {
        self.write("test.yaml", scenario.to_string());
        let plan: Value =
            serde_json::from_str(&succeed(&mut self.harness(&["plan", "test.yaml", "--json"])))
                .unwrap();
        plan["cases"].as_array().unwrap().clone()
    }

    /// Processes that still work in this lab's work directories, and what is there beside the caches.
    pub fn leftovers(&self) -> Vec<String> {
        let children = |folder: &Utf8Path| -> Vec<Utf8PathBuf> {
            folder
                .read_dir_utf8()
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.into_path())
                .collect()
        };
        let start = format!("{}/work-", self.folder);
        let is_ours = |process: &Utf8PathBuf| {
            process.join("cwd").read_link_utf8().is_ok_and(|cwd| cwd.as_str().starts_with(&start))
        };
        let processes = children("/proc".into()).into_iter().filter(is_ours);
        let processes = processes.map(|process| {
            format!(
                "{process}: {}",
                fs::read_to_string(process.join("cmdline")).unwrap_or_default()
            )
        });
        let workdirs =
            children(&self.folder).into_iter().filter(|path| path.as_str().starts_with(&start));
        let files =
            workdirs.flat_map(|workdir| children(&workdir)).flat_map(|private| children(&private));
        processes.chain(files.filter(|path| !path.ends_with("cache")).map(String::from)).collect()
    }
}

impl Run {
    pub fn cases(&self) -> &[Value] {
        self.json["cases"].as_array().unwrap()
    }

    /// The cases that have all these `params`. There must be some.
    pub fn cases_with(&self, params: &[(&str, &str)]) -> Vec<&Value> {
        let matches =
            |case: &&Value| params.iter().all(|(key, value)| case["params"][key] == *value);
        let cases: Vec<_> = self.cases().iter().filter(matches).collect();
        assert!(!cases.is_empty(), "no case has {params:?}\n{}", self.printed);
        cases
    }

    /// The one case that has these `params`.
    pub fn case(&self, params: &[(&str, &str)]) -> &Value {
        let cases = self.cases_with(params);
        assert_eq!(cases.len(), 1, "several cases have {params:?}\n{}", self.printed);
        cases[0]
    }

    pub fn file(&self, case: &Value, name: &str) -> String {
        let path = self.folder.join("cases").join(case["id"].as_str().unwrap()).join(name);
        String::from_utf8_lossy(&fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}")))
            .into_owned()
    }

    /// Checks that a failure's core is as long as its own program headers say, and gives its size.
    pub fn whole_core(&self, failure: &Value) -> u64 {
        let path = self
            .folder
            .join(failure["core"].as_str().unwrap_or_else(|| panic!("no core: {failure:#}")));
        let mut core = Vec::new();
        flate2::read::GzDecoder::new(fs::File::open(path).unwrap()).read_to_end(&mut core).unwrap();
        let end = if core[4] == 1 {
            end_of_segments::<object::elf::FileHeader32<_>>(&core)
        } else {
            end_of_segments::<object::elf::FileHeader64<_>>(&core)
        };
        assert!(core.len() as u64 >= end, "the core has {} of {end} bytes", core.len());
        end
    }

    /// An independent reader must find the same cases, outcomes and reasons in `junit.xml`.
    fn check_junit(&self) {
        succeed(
            Command::new("/usr/bin/python3")
                .arg(checkout("harness/tests/junit_agrees.py"))
                .arg(&self.folder),
        );
    }
}

fn end_of_segments<Elf: object::read::elf::FileHeader<Endian = object::Endianness>>(
    core: &[u8],
) -> u64 {
    use object::read::elf::ProgramHeader;
    let header = Elf::parse(core).unwrap();
    let endian = header.endian().unwrap();
    let segments = header
        .program_headers(endian, core)
        .unwrap()
        .iter()
        .map(|segment| segment.file_range(endian));
    segments.map(|(offset, size)| offset + size).max().unwrap()
}

/// Asserts a case's verdict, and that its reason has each of `words`.
#[track_caller]
pub fn assert_case(case: &Value, verdict: &str, words: &[&str]) {
    let reason = case["reason"].as_str().unwrap_or_default();
    assert!(
        case["verdict"] == verdict && words.iter().all(|word| reason.contains(word)),
        "expected {verdict} with {words:?}: {case:#}"
    );
}

/// The number of the one line of a file in the checkout that holds `text`.
pub fn line_of(file: &str, text: &str) -> usize {
    fs::read_to_string(checkout(file))
        .unwrap()
        .lines()
        .position(|line| line.contains(text))
        .unwrap()
        + 1
}

/// Gives a command the `mpicc` of one of the lab's installs as its next argument, with that install's variables.
fn with_mpicc(mut command: Command, mpi: &str) -> Command {
    let entry = install(mpi);
    let beside_prefix = || format!("{}/bin/mpicc", entry["prefix"].as_str().unwrap());
    command.arg(entry["mpicc"].as_str().map_or_else(beside_prefix, str::to_owned));
    let variables = entry["env"].as_object().into_iter().flatten();
    command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap())));
    command
}
