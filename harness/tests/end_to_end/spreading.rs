//! A cluster's cases take whichever nodes are free, and a fault on one node is found and named.

use std::fs;

use itertools::Itertools;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::in_cluster;
use crate::gate::{Gates, Running};
use crate::hosts::shell;
use crate::lab::{Run, assert_case, printed, wait_until};

const FOUR: &[&str] = &["n1", "n2", "n3", "n4"];

/// The nodes of each case, as in `n1+n2`.
pub fn nodes_used(run: &Run) -> Vec<String> {
    let names =
        |case: &Value| case["hosts"].as_array().unwrap().iter().flat_map(Value::as_str).join("+");
    run.cases().iter().map(names).collect()
}

fn ids(cases: &[Value]) -> Vec<&Value> {
    cases.iter().map(|case| &case["id"]).collect()
}

/// Each case takes both slots of its nodes, and prints where its ranks are.
pub fn filling(gates: &Gates, names: &[&str], nodes: usize) -> Value {
    let mut scenario = gates.scenario(names);
    let script = scenario["programs"]["wait"]["command"][2].as_str().unwrap();
    scenario["programs"]["wait"]["command"][2] = json!(format!("{script} on $(uname -n)"));
    (scenario["matrix"]["nodes"], scenario["matrix"]["ranks"]) = (json!(nodes), json!(2 * nodes));
    scenario
}

fn assert_ran_where_it_says(run: &Run) {
    let journal = fs::read_to_string(run.folder.join("journal.jsonl")).unwrap();
    let entries =
        journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect_vec();
    for case in run.cases() {
        assert_case(case, "passed", &[]);
        let output = run.file(case, "output.txt");
        let seen = output.lines().filter_map(|line| line.strip_prefix("through on ")).dedup();
        assert_eq!(json!(seen.collect_vec()), case["hosts"]);
        let attempt = entries.iter().find(|entry| entry["attempt"]["case"] == case["id"]).unwrap();
        assert_eq!(attempt["attempt"]["hosts"], case["hosts"]);
    }
}

#[apply(test!)]
fn a_wide_allocation_runs_cases_side_by_side_and_a_slow_one_holds_up_no_other() {
    in_cluster(&["--slurm", "--nodes", "3"], |cluster| {
        let gates = Gates::new(&cluster.shared);
        let scenario = filling(&gates, &["slow", "b", "c", "d", "e"], 1);
        cluster.use_inventory(&cluster.batch(&["mpich"], json!({})));
        let on_one_node = cluster.lab.plan(&scenario);

        cluster.use_inventory(&cluster.batch(&["mpich"], json!({"nodes": 5})));
        let running = Running::scenario(&cluster.lab, &scenario, &[]);
        ["slow", "b", "c"].iter().for_each(|name| gates.await_arrivals(name, 2));
        ["b", "d", "e"].iter().for_each(|name| gates.open(name));
        gates.await_arrivals("e", 2);
        ["slow", "c"].iter().for_each(|name| gates.open(name));
        let run = cluster.lab.finished(&running.wait());
        assert_eq!(nodes_used(&run), ["n1", "n2", "n3", "n2", "n2"], "{}", run.printed);
        assert_eq!(ids(run.cases()), ids(&on_one_node));
        assert_ran_where_it_says(&run);
        cluster.assert_left_clean(&["login", "n1", "n2", "n3"]);
    });
}

#[apply(slow_test!)]
fn jobs_of_two_nodes_run_side_by_side_unless_the_other_nodes_will_not_do() {
    in_cluster(&["--nodes", "4"], |cluster| {
        let gates = Gates::new(&cluster.shared);
        let mut inventory = cluster.rack(FOUR, &["mpich"]);
        cluster.use_inventory(&inventory);
        let scenario = filling(&gates, &["a", "b"], 2);
        let running = Running::scenario(&cluster.lab, &scenario, &[]);
        ["a", "b"].iter().for_each(|name| gates.await_arrivals(name, 4));
        ["a", "b"].iter().for_each(|name| gates.open(name));
        let run = cluster.lab.finished(&running.wait());
        assert_eq!(nodes_used(&run), ["n1+n2", "n3+n4"]);
        assert_ran_where_it_says(&run);

        let assert_passed_over = |inventory: &Value, words: &str| {
            cluster.use_inventory(inventory);
            let run = cluster.lab.run(&scenario);
            assert_eq!((run.status, nodes_used(&run)), (0, vec!["n1+n2".to_owned(); 2]));
            assert!(run.printed.contains(words), "{}", run.printed);
        };
        let typo = cluster.lab.harness(&["run", "test.yaml", "--nodes=n3,n9"]).output().unwrap();
        assert_eq!(typo.status.code(), Some(2));
        assert!(printed(&typo).contains("unknown node `n9`"), "{}", printed(&typo));
        cluster.lab.write("one.yaml", "{matrix: {program: startup}, where: {hosts: n1}}");
        let unused = cluster.lab.harness(&["run", "one.yaml", "--nodes=n3"]).output().unwrap();
        assert_eq!(unused.status.code(), Some(2));
        assert!(printed(&unused).contains("no case runs on a cluster"), "{}", printed(&unused));
        cluster.shell("n3", "mount --bind /bin/false /usr/bin/ssh");
        assert_passed_over(&inventory, "n3 cannot log in to n4");
        inventory["hosts"]["n4"]["workdir"] = json!("/tmp/elsewhere");
        assert_passed_over(&inventory, "n4 and n1 differ in the work directory");
        cluster.node("n4", &["halt"]);
        assert_passed_over(&inventory, "rack has to do without n4");
    });
}

#[apply(slow_test!)]
fn a_node_that_dies_takes_only_its_own_case_with_it() {
    in_cluster(&[], |cluster| {
        let gates = Gates::new(&cluster.shared);
        cluster.use_inventory(&cluster.rack(&FOUR[..2], &["mpich"]));
        let mut scenario = filling(&gates, &["a", "b", "c", "d"], 1);
        scenario["where"] = json!({"clusters": "rack"});
        let running = Running::scenario(&cluster.lab, &scenario, &[]);
        ["a", "b"].iter().for_each(|name| gates.await_arrivals(name, 2));
        cluster.node("n1", &["halt"]);
        let journal = cluster.lab.folder.join("results/latest/journal.jsonl");
        wait_until("n1 is given up", || {
            fs::read_to_string(&journal).unwrap().contains("could not use n1")
        });
        ["b", "c", "d"].iter().for_each(|name| gates.open(name));
        let run = cluster.lab.finished(&running.wait());
        let verdicts = run.cases().iter().map(|case| &case["verdict"]).collect_vec();
        assert_eq!(verdicts, ["error", "passed", "passed", "passed"], "{}", run.printed);
    });
}

#[apply(slow_test!)]
fn a_fault_on_one_node_of_many_is_found_named_and_looked_for_there_again() {
    in_cluster(&["--slurm", "--nodes", "3"], |cluster| {
        cluster.use_inventory(&cluster.batch(&["mpich"], json!({"nodes": 8})));
        cluster.shell("n3", "touch /tmp/injected");
        let mut scenario = shell("test ! -e /tmp/injected");
        scenario["matrix"]["nodes"] = json!([1, 2]);
        scenario["matrix"]["ranks"] = json!(2);
        scenario["where"] = json!({"every_node": true});
        let run = cluster.lab.run(&scenario);
        assert_eq!(nodes_used(&run), ["n1", "n2", "n3", "n1+n2", "n2+n3"], "{}", run.printed);
        let failed = run.cases().iter().filter(|case| case["verdict"] != "passed").collect_vec();
        let blamed = failed.iter().map(|case| &case["failures"][0]["host"]).collect_vec();
        assert_eq!(blamed, ["n3", "n3"]);
        assert_eq!(failed[0]["params"]["node_group"], "3");

        (scenario["matrix"]["nodes"], scenario["matrix"]["ranks"]) = (json!(1), json!([1, 2]));
        let run = cluster.lab.run(&scenario);
        assert!(run.printed.contains("Fails only with node=n3"), "{}", run.printed);

        let mut on_one = cluster.lab.harness(&["run", "test.yaml", "--nodes=n1"]);
        assert_eq!(on_one.output().unwrap().status.code(), Some(2));

        scenario["where"]["every_node"] = json!(false);
        scenario["matrix"]["ranks"] = json!(2);
        assert_eq!(cluster.lab.run(&scenario).status, 0);
        for arguments in [["test.yaml", "--nodes=n3"], ["--failed", "results/latest"]] {
            let run = cluster.lab.run_with(&arguments);
            assert_eq!((run.status, nodes_used(&run)), (1, vec!["n3".to_owned()]));
            assert!(run.printed.contains("--nodes n3"), "{}", run.printed);
        }
        let run = cluster.lab.run_with(&["test.yaml", "--nodes=n9"]);
        assert_case(run.case(&[]), "error", &["this allocation has no n9"]);

        // An allocation of one node has the node that is wanted, unless that is out of service.
        cluster.use_inventory(&cluster.batch(&["mpich"], json!({})));
        let failed = cluster.lab.run_with(&["test.yaml", "--nodes=n3"]);
        let again = ["--failed", failed.folder.as_str()];
        assert_eq!(nodes_used(&cluster.lab.run_with(&again)), ["n3"]);
        let narrowed = printed(&cluster.lab.harness(&["narrow", again[1]]).output().unwrap());
        assert!(narrowed.contains("--nodes n3"), "{narrowed}");
        cluster.shell("login", "scontrol update nodename=n3 state=drain reason=injected");
        let notes = cluster.lab.run_with(&again).case(&[])["notes"].to_string();
        assert!(notes.contains("could not run on n3"), "{notes}");

        // A wide allocation does not wait for that node.
        cluster.use_inventory(&cluster.batch(&["mpich"], json!({"nodes": 3})));
        scenario["where"]["every_node"] = json!(true);
        assert_eq!(nodes_used(&cluster.lab.run(&scenario)), ["n1", "n2"]);
    });
}

#[apply(slow_test!)]
fn every_node_is_resumed_only_on_the_nodes_that_are_left() {
    in_cluster(&["--slurm", "--nodes", "3"], |cluster| {
        cluster.use_inventory(&cluster.batch(&["mpich"], json!({"nodes": 2})));
        let gates = Gates::new(&cluster.shared);
        let mut scenario = filling(&gates, &["a"], 1);
        scenario["where"] = json!({"every_node": true});
        let running = Running::scenario(&cluster.lab, &scenario, &[]);
        gates.await_arrivals("a", 4);
        running.signal(Signal::TERM);
        assert_eq!(running.wait().status.code(), Some(143));
        gates.open("a");

        let resumed_with_n2 = |state: &str| {
            cluster.shell(
                "login",
                &format!("scontrol update nodename=n2 state={state} reason=injected"),
            );
            // Slurm marks a node that it has yet to hear from with a star.
            wait_until("n2 answers", || !cluster.shell("login", "sinfo -h -o %t").contains('*'));
            cluster.lab.run_with(&["--resume", "results/latest"])
        };
        let run = resumed_with_n2("drain");
        assert_case(run.case(&[("node_group", "2")]), "error", &["has to run on n2"]);
        let run = resumed_with_n2("resume");
        assert_eq!(
            (run.status, nodes_used(&run).join(" ")),
            (0, "n1 n2".into()),
            "{}",
            run.printed
        );
        assert!(run.printed.contains("covers only this allocation's nodes"), "{}", run.printed);
    });
}

#[apply(test!)]
fn both_sides_of_a_timed_pair_have_the_same_node() {
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(&FOUR[..2], &["mpich"]);
        for node in &FOUR[..2] {
            let mpi = &mut inventory["hosts"][node]["mpi"];
            mpi["next"] = mpi["mpich"].clone();
        }
        cluster.use_inventory(&inventory);
        // Each node "measures" its own number, so a pair across nodes would differ.
        let run = cluster.lab.run(json!({
            "where": {"clusters": "rack"},
            "programs": {"timed": {
                "command": "echo {{ which }} took $(uname -n | tr -d n) s",
                "expect": "took",
                "measure": {"metric": "time", "unit": "s", "pattern": "took (\\d) s"},
            }},
            "matrix": {"program": "timed", "ranks": 1},
            "vars": {"which": ["a", "b"]},
            "compare": {"base": "mpich", "candidate": "next", "pairs": 2},
        }));
        assert_eq!(nodes_used(&run), ["n1", "n2", "n1", "n2"], "{}", run.printed);
        for (which, value) in [("a", 1.0), ("b", 2.0)] {
            let candidate = run.case(&[("mpi", "next"), ("which", which)]);
            assert_eq!(candidate["measurements"][0]["value"], value);
            assert_eq!(candidate["baseline"]["measurements"][0]["value"], value);
        }
    });
}

#[apply(slow_test!)]
fn every_node_says_which_one_lacks_an_install() {
    in_cluster(&[], |cluster| {
        let mut inventory = cluster.rack(&FOUR[..2], &["mpich"]);
        inventory["hosts"]["n1"]["mpi"]["other"] = inventory["hosts"]["n1"]["mpi"]["mpich"].clone();
        cluster.use_inventory(&inventory);
        let mut scenario = shell("true");
        scenario["where"] = json!({"clusters": "rack", "every_node": true});
        let run = cluster.lab.run(scenario);
        assert_case(run.case(&[("mpi", "other"), ("node_group", "1")]), "passed", &[]);
        assert_case(
            run.case(&[("mpi", "other"), ("node_group", "2")]),
            "skipped",
            &["n2 has no other"],
        );
    });
}

#[apply(slow_test!)]
fn a_pair_that_loses_its_allocation_is_resumed_as_a_pair() {
    in_cluster(&["--slurm", "--nodes", "1"], |cluster| {
        let mut inventory = cluster.batch(&["mpich"], json!({}));
        let mpi = &mut inventory["hosts"]["login"]["mpi"];
        mpi["next"] = mpi["mpich"].clone();
        cluster.use_inventory(&inventory);
        // The third job waits, so each side has passed once.
        let gates = Gates::new(&cluster.shared);
        let script = r#"echo $$ >>"$0.in"; until [ $(wc -l <"$0.in") -ne 3 ]; do sleep 0.05; done; echo took 1 s"#;
        let scenario = json!({
            "programs": {"timed": {
                "command": ["sh", "-c", script, gates.path("a")],
                "expect": "took",
                "measure": {"metric": "time", "unit": "s", "pattern": "took (1) s"},
            }},
            "matrix": {"program": "timed", "ranks": 1},
            "compare": {"base": "mpich", "candidate": "next", "pairs": 4},
        });
        let running = Running::scenario(&cluster.lab, &scenario, &[]);
        gates.await_arrivals("a", 3);
        cluster.shell("login", "scancel --user=root");
        let run = cluster.lab.finished(&running.wait());
        assert_eq!((run.status, run.cases().len()), (3, 2), "{}", run.printed);
        for case in run.cases() {
            assert_case(case, "error", &["was cancelled"]);
            assert_eq!(case["pending"], true);
        }
        let run = cluster.lab.run_with(&["--resume", "results/latest"]);
        assert_eq!(run.case(&[("mpi", "next")])["timing"]["pairs"], 4, "{}", run.printed);
    });
}
