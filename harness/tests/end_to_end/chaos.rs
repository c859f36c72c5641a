//! Real faults at seeded random moments. `HARNESS_CHAOS_RUNS` sets how many runs there are.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::{Cluster, in_cluster};
use crate::gate::Running;
use crate::lab::{Run, misbehaving, printed};

const NODES: &[&str] = &["n1", "n2"];
/// Each mode, and the one verdict besides `error` that it may have.
const TRUTH: &[(&str, &str)] =
    &[("ok", "passed"), ("segv", "crashed"), ("leave-early", "failed"), ("mute", "failed")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Interrupt,
    Terminate,
    CutLink,
    StopSshd,
    KillSshd,
    Reboot,
    FillDisk,
}

#[test]
#[ignore = "slow: lab/test --full"]
fn no_result_is_lost_no_pass_is_false_and_no_process_is_left() {
    use Fault::*;
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(NODES, &["mpich"]);
        inventory["clusters"] = json!({});
        cluster.use_inventory(&inventory);
        let scenario = misbehaving(&TRUTH.iter().map(|(mode, _)| *mode).collect::<Vec<_>>());
        cluster.lab.run(&scenario);
        let mut undisturbed = Duration::ZERO;

        let runs = std::env::var("HARNESS_CHAOS_RUNS").map_or(16, |runs| runs.parse().unwrap());
        let (mut random, mut errors) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        for (number, fault) in (0..runs).zip(
            [Kill, KillSshd, Interrupt, CutLink, Terminate, Reboot, StopSshd, FillDisk]
                .into_iter()
                .cycle(),
        ) {
            // The machine's load changes, and a fault must strike while the run goes on.
            if number % 16 == 0 {
                undisturbed = time_undisturbed(cluster, &scenario);
            }
            let (node, moment) =
                (NODES[random.usize(..2)], undisturbed.mul_f64(random.f64() * 0.9));
            let what = format!("run {number}: {fault:?} on {node} after {moment:?}");
            let run = run_with(cluster, &scenario, fault, node, moment, &what);
            *errors.entry(fault).or_insert(0) +=
                run.cases().iter().filter(|case| case["verdict"] == "error").count();
            cluster.assert_left_clean(NODES);
            std::fs::remove_dir_all(&run.folder).unwrap();
        }
        println!("{runs} runs of {} cases; errors by fault: {errors:?}", TRUTH.len() * NODES.len());
    });
}

fn time_undisturbed(cluster: &Cluster, scenario: &Value) -> Duration {
    let run = cluster.lab.run(scenario);
    check(&run, "", "no fault");
    let time = |name: &str| run.json[name].as_str().unwrap().parse::<Timestamp>().unwrap();
    time("finished").duration_since(time("started")).unsigned_abs()
}

fn run_with(
    cluster: &Cluster,
    scenario: &Value,
    fault: Fault,
    node: &str,
    moment: Duration,
    what: &str,
) -> Run {
    let lab = &cluster.lab;
    std::fs::remove_file(lab.folder.join("results/latest")).unwrap();
    let running = Running::scenario(lab, scenario, &[]);
    crate::lab::wait_until("the run has begun", || {
        lab.folder.join("results/latest/run.json").exists()
    });
    // The moment is the test's input, not a wait for anything.
    std::thread::sleep(moment);
    let for_a_while = |begin: &str, end: &str| {
        cluster.node(node, &[begin]);
        std::thread::sleep(moment / 2);
        cluster.node(node, &[end]);
    };
    match fault {
        Fault::Kill => running.signal(Signal::KILL),
        Fault::Interrupt => running.signal(Signal::INT),
        Fault::Terminate => running.signal(Signal::TERM),
        Fault::CutLink => for_a_while("cut", "restore"),
        Fault::StopSshd => for_a_while("freeze", "thaw"),
        Fault::KillSshd => drop(cluster.node(node, &["drop"])),
        Fault::Reboot => drop(cluster.node(node, &["reboot"])),
        Fault::FillDisk => {
            cluster.node(node, &["shrink", "64m"]);
            cluster.shell(node, "cat /dev/zero >/tmp/filler 2>/dev/null; true");
        }
    }
    let said = printed(&running.wait());
    if fault == Fault::FillDisk {
        cluster.shell(node, "rm /tmp/filler");
        cluster.node(node, &["shrink", "2g"]);
    }

    let run = lab.finished(&lab.harness(&["report", "results/latest"]).output().unwrap());
    check(&run, &said, what);
    if run.json["complete"] == true {
        return run;
    }
    let resumed = lab.run_with(&["--resume", "results/latest"]);
    check(&resumed, &said, what);
    assert!(
        resumed.cases().len() == TRUTH.len() * NODES.len() && resumed.status == 1,
        "{what}\n{}",
        resumed.printed
    );
    assert!(
        resumed.cases().iter().all(|case| case["verdict"] != "error"),
        "{what}\n{}",
        resumed.printed
    );
    resumed
}

/// Every verdict is the true one or an error, and every one that the terminal showed is on record.
fn check(run: &Run, terminal: &str, what: &str) {
    for case in run.cases() {
        let truth = TRUTH.iter().find(|(mode, _)| case["params"]["mode"] == *mode).unwrap().1;
        assert!(case["verdict"] == truth || case["verdict"] == "error", "{what}: {case:#}");
    }
    for (line, (_, name)) in
        terminal.lines().filter_map(|line| Some((line, line.split_once("s  test: ")?)))
    {
        let case = run
            .cases()
            .iter()
            .find(|case| case["name"] == name)
            .unwrap_or_else(|| panic!("{what}: lost {line}"));
        assert!(
            line.trim_start().to_lowercase().starts_with(case["verdict"].as_str().unwrap()),
            "{what}: {line} became {case:#}"
        );
    }
}
