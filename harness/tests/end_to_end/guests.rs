//! Verbs, knem and a kernel's own settings, in the guests of `lab/rdma`. Their ports are soft-RoCE and
//! their `/dev/knem` is a stand-in. The kernels are the tests' own, so the tests may change them.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use crate::forensics::casualty;
use crate::lab::{Lab, Run, assert_case, checkout, install, misbehaving, succeed};
use crate::transports::{assert_proof, case_of, large_messages, run_all};

const THREE_MPIS: &[&str] = &["openmpi", "mpich", "mvapich"];

/// They run until this is dropped.
struct Guests {
    lab: Lab,
    process: Child,
    folder: Utf8PathBuf,
}

impl Guests {
    fn boot() -> Self {
        install("guests/openmpi");
        let lab = Lab::empty();
        let folder = lab.folder.join("guests");
        let mut process = Command::new(checkout("lab/rdma"))
            .args([folder.as_str(), "sh", "-c", "echo ready && exec cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let guests = Self { lab, process, folder };
        assert_eq!(line, "ready\n");
        guests
    }

    fn shell(&self, guest: &str, code: &str) -> String {
        let config = self.folder.join("ssh_config");
        succeed(Command::new("ssh").args(["-n", "-F", config.as_str(), guest, code]))
    }

    /// Writes an inventory of these guests alone, since a survey is slow there.
    fn use_hosts(&self, user: &str, names: &[&str], mpi: Value) {
        let host = |name: &&str| {
            let (ssh, config) = (format!("{user}@{name}"), self.folder.join("ssh_config"));
            let entry =
                json!({"ssh": ssh, "ssh_config": config, "survey_timeout": "30m", "mpi": mpi});
            ((*name).to_owned(), entry)
        };
        let hosts: Value = names.iter().map(host).collect();
        let inventory = json!({"hosts": hosts, "clusters": {"rack": {"hosts": names}}});
        self.lab.write("inventory/hosts.yaml", inventory.to_string());
    }

    fn run(&self, scenarios: impl IntoIterator<Item = Value>) -> Run {
        let with_time = |mut scenario: Value| {
            scenario.as_object_mut().unwrap().entry("timeout").or_insert(json!("20m"));
            scenario
        };
        run_all(&self.lab, scenarios.into_iter().map(with_time))
    }
}

impl Drop for Guests {
    fn drop(&mut self) {
        // Waiting closes the command's standard input, which ends it.
        self.process.wait().unwrap();
    }
}

fn installs(names: &[&str]) -> Value {
    let entry = |name: &&str| ((*name).to_owned(), install(&format!("guests/{name}")));
    names.iter().map(entry).collect()
}

/// A few large messages each way, with `more` settings.
fn ping_pong(mpi: &str, transport: &str, nodes: u32, more: Value) -> Value {
    let mut scenario = large_messages(mpi, transport, more);
    scenario["matrix"]["program"] = json!("latency");
    over(transport, nodes, scenario)
}

fn over(transport: &str, nodes: u32, mut scenario: Value) -> Value {
    scenario["matrix"]["transport"] = json!(transport);
    scenario["matrix"]["nodes"] = json!(nodes);
    scenario["where"] =
        if nodes == 1 { json!({"hosts": "ib1"}) } else { json!({"clusters": "rack"}) };
    scenario
}

#[track_caller]
fn assert_hint(case: &Value, words: &str) {
    assert!(case["hint"].as_str().is_some_and(|hint| hint.contains(words)), "{case:#}");
}

#[apply(slow_test!)]
fn knem_and_openib_are_proven() {
    let guests = Guests::boot();
    guests.use_hosts("root", &["ib1", "ib2"], installs(&["openmpi"]));
    let run = guests.run([
        ping_pong("openmpi", "knem", 1, json!({})),
        ping_pong("openmpi", "openib", 2, json!({})),
    ]);
    assert_proof(case_of(&run, 0), "proven", "moved by the knem stand-in");
    assert!(run.file(case_of(&run, 0), "knem.txt").contains("Requests submitted"));
    assert_proof(case_of(&run, 1), "proven", "chose the openib BTL; the RDMA ports sent");
    assert!(run.file(case_of(&run, 1), "rdma.txt").contains("--- after, on ib2"));

    let mounts = guests.shell("ib1", "grep ' 9p ' /proc/mounts");
    assert!(mounts.lines().count() == 3 && !mounts.contains(" rw,"), "{mounts}");
}

#[apply(slow_test!)]
fn the_knem_scenario_passes_under_three_mpis_and_a_faulty_device_fails() {
    let guests = Guests::boot();
    let (scenario, inventory) = (checkout("scenarios/knem.yaml"), guests.folder.join("hosts.yaml"));
    let run = guests.lab.run_with(&[
        scenario.as_str(),
        "-i",
        inventory.as_str(),
        "--only=host=ib1",
        "--only=transport=knem",
        "--only=threshold=2097152",
    ]);
    let of_probe = THREE_MPIS.iter().map(|mpi| ("bandwidth", *mpi));
    for (program, mpi) in of_probe.chain([("osu_bw", "mvapich")]) {
        let case = run.case(&[("program", program), ("mpi", mpi)]);
        assert_proof(case, "proven", "moved by the knem stand-in");
    }

    guests.use_hosts("root", &["ib1"], installs(&["openmpi"]));
    let sweep = || {
        let mut sweep =
            ping_pong("openmpi", "knem", 1, json!({"sizes": {"min": "64KiB", "max": "1MiB"}}));
        sweep["matrix"]["program"] = json!("bandwidth");
        guests.run([sweep])
    };
    guests.shell("ib1", "guest knem fail 262144");
    let run = sweep();
    assert_proof(case_of(&run, 0), "fell_back", "the knem stand-in of 262144 bytes or more failed");
    assert_eq!(case_of(&run, 0)["first_bad_size"], 262144);

    guests.shell("ib1", "guest knem corrupt 524288");
    let run = sweep();
    assert_case(case_of(&run, 0), "failed", &["wrong data"]);
    assert_eq!(case_of(&run, 0)["first_bad_size"], 524288);
}

#[apply(slow_test!)]
fn verbs_are_proven_under_three_mpis() {
    let guests = Guests::boot();
    let mut mpi = installs(THREE_MPIS);
    mpi["stock"] = install("openmpi");
    guests.use_hosts("root", &["ib1", "ib2"], mpi);
    let mut pair = ping_pong("openmpi", "openib+sm", 2, json!({}));
    pair["matrix"]["ranks"] = json!(4);
    let proven = [
        ping_pong("openmpi", "openib", 2, json!({})),
        ping_pong("mpich", "openib", 2, json!({})),
        ping_pong("mvapich", "openib", 2, json!({})),
        ping_pong("openmpi", "ucx/rc", 2, json!({})),
        ping_pong("mpich", "ucx/ud", 2, json!({})),
        ping_pong("mvapich", "ofi/verbs", 2, json!({})),
        pair,
    ];
    let count = proven.len();
    let run = guests.run(proven.into_iter().chain([
        ping_pong("stock", "openib", 2, json!({})),
        // libfabric names its provider, and then cannot make queues of this length.
        ping_pong("openmpi", "ofi/verbs", 1, json!({"env": {"FI_UNIVERSE_SIZE": "1024"}})),
    ]));
    for index in 0..count {
        assert_proof(case_of(&run, index), "proven", "the RDMA ports sent");
    }
    assert_case(case_of(&run, count), "skipped", &["built without rdmacm", "RoCE"]);
    let stillborn = case_of(&run, count + 1);
    assert!(stillborn["verdict"] != "passed" && stillborn["proof"] != "proven", "{stillborn:#}");
}

#[apply(slow_test!)]
fn a_kernels_own_settings_are_named_as_the_cause() {
    let guests = Guests::boot();
    // Under UCX, a rank asks Yama to let anyone attach.
    guests.use_hosts("tester", &["ib1"], installs(&["openmpi"]));
    let debugger = || json!({"matrix": {"program": "debugger", "transport": "sm"}});
    assert_case(guests.run([debugger()]).case(&[]), "passed", &[]);
    for scope in [1, 2] {
        guests.shell("ib1", &format!("guest yama {scope}"));
        let setting = format!("kernel.yama.ptrace_scope is {scope}");
        let run = guests.run([debugger()]);
        assert_case(run.case(&[]), "skipped", &["a debugger cannot attach", &setting]);
        assert_eq!(run.case(&[])["attempts"].as_u64().unwrap_or(0), 2 - scope);
    }
    guests.shell("ib1", "guest yama 0");

    guests.use_hosts("tester", &["ib1"], installs(&["mpich"]));
    guests.shell("ib1", "guest memlock 65536");
    let run = guests.run([ping_pong("mpich", "openib", 1, json!({"timeout": "90s"}))]);
    assert_hint(run.case(&[]), "ib1 limits that to 64 KiB");

    guests.use_hosts("root", &["ib1"], installs(&["mpich"]));
    let members = guests.shell("ib1", "guest cgroup 32M");
    let run = guests.run([over("sm", 1, casualty(&["memory"], members.trim()))]);
    assert_case(run.case(&[]), "failed", &["rank 1 ran out of memory"]);

    guests.shell("ib1", "guest systemd-coredump");
    let run = guests.run([over("sm", 1, misbehaving(&["segv"]))]);
    assert_case(run.case(&[]), "crashed", &["rank 1", "SIGSEGV", "send_header at misbehave.c"]);
    run.whole_core(&run.case(&[])["failures"][0]);
    assert!(guests.shell("ib1", "coredumpctl list --no-pager").contains("SIGSEGV"));
}

#[apply(slow_test!)]
fn a_lost_link_is_told_from_a_failure_to_connect() {
    let guests = Guests::boot();
    guests.use_hosts("root", &["ib1", "ib2"], installs(&["openmpi"]));
    let mut unconnected = ping_pong("openmpi", "openib", 2, json!({}));
    unconnected["mca"] = json!({"btl_openib_cpc_include": "udcm"});
    let unconnected = guests.run([unconnected]);
    assert!(unconnected.printed.contains("No OpenFabrics connection"), "{}", unconnected.printed);

    let lost = guests.run([over("openib", 2, casualty(&["command"], "guest cut"))]);
    assert_case(lost.case(&[]), "failed", &["error polling", "CQ with status"]);
    assert_hint(lost.case(&[]), "link");
    assert!(!lost.printed.contains("launcher lost"), "{}", lost.printed);
    assert_ne!(lost.case(&[])["signature"], unconnected.case(&[])["signature"]);
}
