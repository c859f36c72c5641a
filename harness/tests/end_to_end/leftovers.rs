//! What one job leaves on a host is removed, harms no later case, and takes nothing else with it.

use serde_json::json;

use crate::cluster::in_cluster;
use crate::gate::{Gates, Running};
use crate::hosts::shell;
use crate::lab::{Lab, assert_case, checkout, install};

#[apply(test!)]
fn a_case_that_fills_the_hosts_disk_harms_no_later_one() {
    in_cluster(&["--nodes", "1"], |cluster| {
        cluster.use_inventory(&cluster.rack(&["n1"], &["mpich"]));
        cluster.node("n1", &["shrink", "8m"]);
        let mut scenario = shell(
            "case {{ step }} in fill*) cat /dev/zero >big || [ {{ step }} = fill-quietly ] ;; esac",
        );
        scenario["matrix"]["ranks"] = json!(2);
        scenario["vars"] = json!({"step": ["fill", "a", "fill-quietly", "b", "fill-again", "fill-more", "c", "d"]});
        let run = cluster.lab.run(scenario);
        for step in ["a", "b", "c", "d"] {
            assert_case(run.case(&[("step", step)]), "passed", &[]);
        }
        assert_case(run.case(&[("step", "fill")]), "error", &["full"]);
        assert!(!run.printed.contains("I/O error"), "{}", run.printed);
    });
}

#[apply(test!)]
fn a_job_that_is_stopped_leaves_no_file_of_its_mpi_and_removes_no_other() {
    in_cluster(&["--nodes", "1"], |cluster| {
        let mpis = ["openmpi", "openmpi5"];
        let (lab, gates) = (&cluster.lab, Gates::new(&cluster.shared));
        cluster.shell("n1", "echo >/dev/shm/sm_segment.n1.0.1.0; mkdir /tmp/ompi.1");
        let files = || {
            cluster
                .shell("n1", "ls -d /dev/shm/* /tmp/ompi* /tmp/prte* /tmp/pmix* 2>/dev/null; true")
        };
        let source = checkout("harness/tests/programs/mapped.c");
        for (mpi, is_interrupted) in mpis.iter().flat_map(|mpi| [(mpi, true), (mpi, false)]) {
            cluster.use_inventory(&cluster.rack(&["n1"], &[mpi]));
            let gate = format!("{mpi}-{is_interrupted}");
            let args = json!(["/dev/shm/own", gates.path(&format!("{gate}.in"))]);
            let scenario = json!({
                "programs": {"mapped": {"source": source, "args": args, "expect": null}},
                "matrix": {"program": "mapped"},
                "timeout": "10m",
            });
            let running = Running::scenario(lab, &scenario, &[]);
            gates.await_arrivals(&gate, 1);
            assert!(files().matches("_segment.").count() > 1, "{}", files());
            if is_interrupted {
                running.signal(rustix::process::Signal::TERM);
            } else {
                let job = "$(dirname /tmp/harness-0/job-*/rank.sh)";
                cluster.shell("n1", &format!("kill -KILL $(cat {job}/on-n1/leader)"));
            }
            let run = lab.finished(&running.wait());
            assert_eq!(
                files(),
                "/dev/shm/own\n/dev/shm/sm_segment.n1.0.1.0\n/tmp/ompi.1\n",
                "{gate}"
            );
            if is_interrupted {
                // What its ranks said as they were killed is no failure.
                let resumed = Running::start(lab.harness(&["run", "--resume", "results/latest"]));
                gates.await_arrivals(&gate, 2);
                let journal = std::fs::read_to_string(run.folder.join("journal.jsonl")).unwrap();
                assert!(journal.contains("\"cleared\""), "{journal}");
                resumed.signal(rustix::process::Signal::TERM);
                resumed.wait();
            }
        }
    });
}

#[apply(test!)]
fn a_failure_that_the_plan_finds_offers_an_entry_that_makes_it_known() {
    let mut crossed = install("openmpi-i386");
    crossed["mpiexec"] = json!("mpiexec.openmpi");
    let lab = Lab::empty();
    lab.inventory(json!({"here": lab.local_host("here", json!({"openmpi": crossed}))}));
    let run = lab.run("matrix: {program: startup, bits: 32}");
    assert_case(run.case(&[]), "failed", &["would hang"]);
    lab.write(
        "known.yaml",
        run.printed.split_once("`--known`: ").unwrap().1.lines().next().unwrap(),
    );
    let run = lab.run_with(&["test.yaml", "--known", "known.yaml"]);
    assert!(run.case(&[])["known"].is_string(), "{}", run.printed);
}
