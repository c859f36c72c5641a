//! The files of `examples/`, under gitlab-ci-local, autopkgtest and rpmbuild. There is no Jenkins here: its test
//! gives each shell step a checkout, its variables and the files that the server would copy.

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use regex::regex;
use serde_json::{Value, json};

use crate::lab::{Lab, cache, checkout, install, printed, succeed};
use crate::packager::{LIBRARY, install_build, reasons, record, sha256sum, with_harness};
use crate::runner::not_run;

const HOSTS: [&str; 2] = ["amd64-box", "i386-box"];

/// A CI server with its credentials, and the hosts behind the lab's sshd.
struct Server {
    lab: Lab,
}

impl Server {
    fn new() -> Self {
        let (lab, i386) = (Lab::empty(), install("mpich-i386"));
        succeed(Command::new(checkout("lab/sshd")).arg(lab.folder.join("sshd")).args(HOSTS));
        copy(&checkout("examples/pipeline"), &lab.folder.join("project"));

        // Only what is the site's own changes: where the hosts are, and where their MPIs are.
        let mut inventory = yaml("examples/pipeline/hosts.yaml");
        let amd64 = json!({"prefix": install_build(&lab, "candidate", &[])});
        for (host, candidate) in HOSTS.into_iter().zip([amd64, i386]) {
            inventory["hosts"][host]["mpi"]["candidate"] = candidate;
            inventory["hosts"][host]["workdir"] = json!(lab.workdir(host));
        }
        lab.write("project/hosts.yaml", inventory.to_string());
        let config = fs::read_to_string(lab.folder.join("sshd/ssh_config")).unwrap();
        let route =
            config.lines().filter(|line| regex!(r"^\s*(Host|User|ProxyCommand) ").is_match(line));
        let own = text("examples/pipeline/ssh_config");
        lab.write("project/ssh_config", route.chain([own.as_str()]).join("\n"));
        Self { lab }
    }

    fn workspace(&self, name: &str) -> Utf8PathBuf {
        let workspace = self.lab.folder.join(name);
        copy(&self.lab.folder.join("project"), &workspace);
        workspace
    }

    fn step(&self, workspace: &Utf8Path, script: &str) -> Command {
        let key = self.lab.folder.join("sshd/client_key");
        let mut command = with_harness("sh", workspace);
        command.args(["-ec", script]).env("MPI_SSH_KEY", key);
        command.env("MPI_KNOWN_HOSTS", self.lab.folder.join("sshd/known_hosts"));
        command
    }

    /// The second release crashes on amd64. Each job must have compared its part with the first's.
    fn check_no_go(&self, workspaces: &[Utf8PathBuf], gate: &Utf8Path) {
        let mut attachments = 0;
        let runs = workspaces.iter().flat_map(|workspace| {
            let runs = workspace.join("results").read_dir_utf8().unwrap();
            runs.map(move |run| (workspace, run.unwrap().into_path()))
        });
        let runs = runs.collect_vec();
        assert_eq!(runs.len(), 2);
        for (workspace, run) in runs {
            let json: Value =
                serde_json::from_slice(&fs::read(run.join("run.json")).unwrap()).unwrap();
            assert_eq!(
                json["comparison"]["matched"],
                json["cases"].as_array().unwrap().len(),
                "{run}"
            );
            let junit = fs::read_to_string(run.join("junit.xml")).unwrap();
            for marker in regex!(r"\[\[ATTACHMENT\|(.*?)\]\]").captures_iter(&junit) {
                assert!(marker[1].starts_with("results/") && workspace.join(&marker[1]).is_file());
                attachments += 1;
            }
        }
        assert!(attachments > 0);
        assert_eq!(reasons(&record(&gate.join("signoff")))[0], "failure");
        assert_eq!(self.lab.leftovers(), [""; 0]);
    }
}

/// Outside CI, a test that lacks something is not run.
fn need(is_there: bool, why: &str) {
    assert!(is_there || std::env::var_os("CI").is_none(), "{why}");
    if !is_there {
        not_run(why);
    }
}

fn text(path: &str) -> String {
    fs::read_to_string(checkout(path)).unwrap()
}

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&text(path)).unwrap()
}

/// Adds a folder's content to another.
fn copy(from: &Utf8Path, to: &Utf8Path) {
    fs::create_dir_all(to).unwrap();
    succeed(Command::new("cp").arg("-R").args([&from.join("."), to]));
}

#[apply(test!)]
fn the_gitlab_file_follows_gitlabs_schema() {
    let (lab, path) = (Lab::empty(), "examples/pipeline/.gitlab-ci.yml");
    let validate = |file: Utf8PathBuf| {
        let mut checker = Command::new(cache().join("check-jsonschema/bin/check-jsonschema"));
        checker.args(["--builtin-schema", "vendor.gitlab-ci"]).arg(file).output().unwrap()
    };
    let output = validate(checkout(path));
    assert!(output.status.success(), "{}", printed(&output));
    let misspelt = text(path).replace("when: always", "when: allways");
    assert!(printed(&validate(lab.write("misspelt.yml", misspelt))).contains("allways"));
}

#[apply(slow_test!)]
fn the_gitlab_file_releases_one_build_and_stops_the_next_under_gitlab_ci_local() {
    let runner = cache().join("gitlab-ci-local/bin/gitlab-ci-local");
    need(runner.exists(), "the lab has no gitlab-ci-local; run lab/install --full");
    let server = Server::new();
    let lab = &server.lab;
    // curl takes a folder for the package registry.
    let registry = lab.folder.join("api/projects/1/packages/generic/mpi-signoff/v1");
    fs::create_dir_all(&registry).unwrap();
    let pipeline = |name: &str, arguments: &[&str]| {
        let workspace = server.workspace(name);
        let commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@invalid commit -qm all";
        succeed(&mut server.step(&workspace, commit));
        let file = |name| {
            let content = fs::read_to_string(lab.folder.join("sshd").join(name)).unwrap();
            json!({"type": "file", "values": {"*": content}})
        };
        let variables = json!({
            "CI_API_V4_URL": format!("file://{}/api", lab.folder),
            "CI_PROJECT_ID": "1",
            "MPI_SSH_KEY": file("client_key"),
            "MPI_KNOWN_HOSTS": file("known_hosts"),
        });
        lab.write(&format!("{name}/.gitlab-ci-local-variables.yml"), variables.to_string());
        let mut command = with_harness(cache().join("nodejs/bin/node"), &workspace);
        command.args([runner.as_str(), "--no-color", "--home", lab.folder.as_str()]);
        let output = command.args(arguments).output().unwrap();
        (workspace, output.status.success(), printed(&output))
    };

    let (first, has_passed, said) =
        pipeline("first", &["--shell-isolation", "--variable", "CI_COMMIT_TAG=v1"]);
    assert!(has_passed && registry.join("runs.tar.gz").is_file(), "{said}");
    assert_eq!(record(&first.join("signoff"))["go"], true);

    // By default the jobs share one folder.
    install_build(lab, "candidate", &["-DINJECT_CRASH"]);
    let (second, has_passed, said) =
        pipeline("second", &["--variable", "LAST_RELEASE=v1", "--variable", "CI_COMMIT_TAG=v2"]);
    assert!(!has_passed && regex!(r"FAIL\s+signoff").is_match(&said), "{said}");
    assert!(!said.contains("--upload-file"), "a no-go was released: {said}");
    server.check_no_go(std::slice::from_ref(&second), &second);

    lab.write("sshd/known_hosts", "\n");
    let (_, has_passed, said) = pipeline("unknown-hosts", &[]);
    assert!(!has_passed && said.contains("host key"), "{said}");
}

#[apply(slow_test!)]
fn jenkinss_steps_release_one_build_and_stop_the_next() {
    let server = Server::new();
    let file = text("examples/pipeline/Jenkinsfile");
    let steps = regex!(r"(?s)\bsh (?:'''(.*?)'''|'(.*?)')").captures_iter(&file);
    let steps = steps.map(|step| step.get(1).or(step.get(2)).unwrap().as_str());
    let (clean, run, clean_again, sign_off) = steps.collect_tuple().unwrap();
    let stashed = &regex!("stash name: MPI_HOST, includes: '(.*)'").captures(&file).unwrap()[1];
    let stashed = wildmatch::WildMatch::new(stashed.replace("/**/", "/*").as_str());

    // Jenkins uses its workspaces again from one build to the next.
    let (workspaces, gate) = (HOSTS.map(|host| server.workspace(host)), server.workspace("gate"));
    let archive = |number: &str| server.lab.folder.join("builds").join(number);
    let pipeline = |number: &str, last_release: &str| {
        succeed(&mut server.step(&gate, clean_again));
        let cell = |(host, workspace): (&str, &Utf8PathBuf)| {
            assert!(file.contains(&format!("unstash '{host}'")));
            succeed(&mut server.step(workspace, clean));
            if !last_release.is_empty() {
                copy(&archive(last_release), &workspace.join("baseline"));
            }
            let mut step = server.step(workspace, run);
            step.envs([
                ("MPI_HOST", host),
                ("LAST_RELEASE", last_release),
                ("WORKSPACE", workspace.as_str()),
            ]);
            let output = step.output().unwrap();
            copy(&workspace.join("results"), &archive(number).join("results"));
            let files = succeed(
                Command::new("find").args(["results", "-type", "f"]).current_dir(workspace),
            );
            for name in files.lines().filter(|name| stashed.matches(name)) {
                server.lab.write(&format!("gate/{name}"), fs::read(workspace.join(name)).unwrap());
            }
            output
        };
        let jobs = HOSTS.into_iter().zip(&workspaces).map(cell).collect_vec();
        (jobs, server.step(&gate, sign_off).output().unwrap())
    };

    let (jobs, verdict) = pipeline("1", "");
    assert!(verdict.status.success(), "{}{}", printed(&jobs[0]), printed(&verdict));
    install_build(&server.lab, "candidate", &["-DINJECT_CRASH"]);
    let (jobs, verdict) = pipeline("2", "1");
    assert_eq!(verdict.status.code(), Some(1), "{}", printed(&verdict));
    assert_eq!(jobs.iter().map(|job| job.status.code().unwrap()).collect_vec(), [1, 0]);
    server.check_no_go(&workspaces, &gate);
}

#[apply(test!)]
fn jenkins_is_told_to_keep_the_output_of_skipped_cases() {
    let file = text("examples/pipeline/Jenkinsfile");
    let step = regex!(r"\bjunit testResults:(?:.*,\n)*.*").find(&file).unwrap().as_str();
    assert!(step.contains("stdioRetention: 'ALL'") && step.contains("attachments()"), "{step}");
}

#[apply(slow_test!)]
fn the_real_autopkgtest_passes_the_debian_example() {
    need(
        Utf8Path::new("/usr/bin/autopkgtest").exists(),
        "there is no autopkgtest; run lab/install --full",
    );
    need(rustix::process::geteuid().is_root(), "autopkgtest needs root to install packages");
    let lab = Lab::empty();
    let mut command = Command::new(checkout("lab/autopkgtest"));
    succeed(command.args([lab.folder.as_str(), env!("CARGO_BIN_EXE_harness")]));
    let summary = fs::read_to_string(lab.folder.join("out/summary")).unwrap();
    assert_eq!(summary.split_whitespace().collect_vec(), ["signoff", "PASS"]);
    assert_eq!(record(&lab.folder.join("out/artifacts"))["go"], true);
}

#[apply(test!)]
fn the_autopkgtest_signs_off_the_installed_package() {
    let lab = Lab::empty();
    let control = text("examples/debian/tests/control");
    let name = control.lines().find_map(|line| line.strip_prefix("Tests: ")).unwrap();
    let (scratch, artifacts) = (lab.folder.join("tmp"), lab.folder.join("artifacts"));
    [&scratch, &artifacts].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let mut test = with_harness(checkout("examples/debian/tests").join(name), &lab.folder);
    let output = test
        .env("AUTOPKGTEST_TMP", scratch)
        .env("AUTOPKGTEST_ARTIFACTS", &artifacts)
        .output()
        .unwrap();
    // autopkgtest fails a test that writes to standard error.
    assert!(output.status.success() && output.stderr.is_empty(), "{}", printed(&output));
    assert_eq!(record(&artifacts)["go"], true);
}

#[apply(test!)]
fn rpmbuild_runs_the_check_section_on_the_build_root() {
    let lab = Lab::empty();
    let built = install_build(&lab, "built", &[]);
    let preamble = format!(
        "%global mpi_prefix /opt/mpich\n%global mpi_library %{{mpi_prefix}}/{LIBRARY}\n\
         %global __os_install_post %nil\nName: mpich\nVersion: 1\nRelease: 1\nSummary: MPI\nLicense: MIT\n\
         %description\n%install\nmkdir -p %{{buildroot}}/opt\ncp -R {built} %{{buildroot}}%{{mpi_prefix}}\n"
    );
    lab.write("mpich.spec", preamble + &text("examples/rpm/check.spec"));
    let mut rpmbuild = with_harness("rpmbuild", &lab.folder);
    rpmbuild.env("HOME", &lab.folder).env("TMPDIR", &lab.folder);
    succeed(rpmbuild.args([
        "-bi",
        "--define",
        "_unpackaged_files_terminate_build 0",
        "mpich.spec",
    ]));
    let found =
        succeed(Command::new("find").arg(&lab.folder).args(["-name", "signoff", "-type", "d"]));
    assert_eq!(
        record(found.trim().into())["libraries"][0]["sha256"],
        sha256sum(&built.join(LIBRARY))
    );
}
