//! `allocation: current`, inside jobs of a real Slurm and a real Grid Engine, and with other schedulers' variables.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Output};

use serde_json::{Value, json};

use crate::cluster::{Cluster, in_cluster};
use crate::gate::Gates;
use crate::lab::{DEBIANS, Lab, Run, assert_case, install, installs, misbehaving, wait_until};
use crate::nodes::{across_two_nodes, assert_both_nodes_gave_cores};
use crate::spreading::{filling, nodes_used};

/// A folder that every node sees, from which job scripts start the harness.
struct Submitter<'a> {
    cluster: &'a Cluster,
    lab: Lab,
}

impl<'a> Submitter<'a> {
    fn new(cluster: &'a Cluster, mpi: &[&str], mut host: Value, mut job: Value) -> Self {
        let lab = Lab::empty_in(&cluster.shared);
        (host["local"], host["mpi"]) = (json!(true), installs(mpi));
        (job["allocation"], job["hosts"]) = (json!("current"), json!("node"));
        let inventory = json!({"hosts": {"node": host}, "clusters": {"job": job}});
        lab.write("inventory/hosts.yaml", inventory.to_string());
        Self { cluster, lab }
    }

    /// `command` gets the job's script as its last argument. The script outlives a signal, to record the exit status.
    fn submit(&self, node: &str, command: &str, arguments: &str) {
        let (folder, harness) = (&self.lab.folder, env!("CARGO_BIN_EXE_harness"));
        drop(fs::remove_file(folder.join("status")));
        let script = format!(
            "#!/bin/sh\ncd {folder}\ntrap : TERM USR2\n\
             sh -c 'echo $$ >pid; exec \"$@\"' sh {harness} run {arguments} >printed 2>&1\n\
             echo $? >ending; mv ending status\n"
        );
        self.cluster.shell(node, &format!("{command} {}", self.lab.write("job.sh", script)));
    }

    fn finished(&self) -> Run {
        let read = |name| fs::read_to_string(self.lab.folder.join(name));
        wait_until("the job's script has ended", || read("status").is_ok());
        let status =
            ExitStatus::from_raw(read("status").unwrap().trim().parse::<i32>().unwrap() << 8);
        self.lab.finished(&Output {
            status,
            stdout: read("printed").unwrap().into(),
            stderr: Vec::new(),
        })
    }

    fn assert_evidence_comes_from_both_nodes(&self, node: &str, command: &str) {
        self.lab.write("test.yaml", across_two_nodes(&["ok", "all-segv"]).to_string());
        self.submit(node, command, "test.yaml");
        let run = self.finished();
        assert_case(run.case(&[("mode", "ok")]), "passed", &[]);
        assert_both_nodes_gave_cores(&run);
    }

    /// Ends the job while it runs two cases, one on each node, and a third is still to come.
    fn interrupt(&self, command: &str, end_the_job: impl FnOnce()) {
        let gates = Gates::new(&self.lab.folder);
        self.lab.write("test.yaml", filling(&gates, &["a", "b", "c"], 1).to_string());
        self.submit("login", command, "test.yaml");
        ["a", "b"].iter().for_each(|name| gates.await_arrivals(name, 2));
        end_the_job();
        let run = self.finished();
        assert_eq!((run.status, &run.json["complete"]), (143, &json!(false)), "{}", run.printed);
        run.cases().iter().for_each(|case| assert_case(case, "error", &[]));
        ["a", "b", "c"].iter().for_each(|name| gates.open(name));
    }

    fn resume(&self, command: &str) -> Run {
        self.submit("login", command, "--resume results/latest");
        let run = self.finished();
        assert_eq!((run.status, &run.json["complete"]), (0, &json!(true)), "{}", run.printed);
        run
    }
}

const SBATCH: &str = "sbatch --output=/dev/null --exclusive --nodes=2";

#[apply(slow_test!)]
fn inside_a_slurm_job_its_nodes_are_used_and_no_other_is_asked_for() {
    in_cluster(&["--slurm"], |cluster| {
        let job = Submitter::new(cluster, DEBIANS, json!({}), json!({}));
        job.assert_evidence_comes_from_both_nodes("login", SBATCH);
        assert_eq!(cluster.shell("login", "squeue --noheader --states=all").lines().count(), 1);
        cluster.assert_left_clean(&["n1", "n2"]);
    });
}

#[apply(test!)]
fn a_run_that_slurm_warns_is_resumed_on_other_nodes() {
    in_cluster(&["--slurm", "--nodes", "3"], |cluster| {
        let job = Submitter::new(cluster, &["mpich"], json!({}), json!({}));
        // `--signal=B:TERM@60` signals only the script's own process, which a user's script replaces with the harness.
        let warn = format!("kill -s TERM $(cat {}/pid)", job.lab.folder);
        job.interrupt(&format!("{SBATCH} --nodelist=n[1-2]"), || drop(cluster.shell("n1", &warn)));
        let run = job.resume("sbatch --output=/dev/null --exclusive --nodelist=n3");
        assert_eq!(nodes_used(&run), ["n3"; 3]);
    });
}

#[apply(slow_test!)]
fn a_run_that_slurm_ends_without_warning_is_resumed_from_a_shared_work_directory() {
    in_cluster(&["--slurm", "--nodes", "3"], |cluster| {
        let host = json!({"workdir": cluster.shared.join("scratch")});
        let job = Submitter::new(cluster, &["mpich"], host, json!({}));
        let cancel = || drop(cluster.shell("login", "scancel --user=root"));
        job.interrupt(&format!("{SBATCH} --nodelist=n[1-2]"), cancel);
        wait_until("the job has ended", || cluster.shell("login", "squeue --noheader").is_empty());
        job.resume("sbatch --output=/dev/null --exclusive --nodelist=n3");
    });
}

#[apply(slow_test!)]
fn inside_a_grid_engine_job_the_nodes_need_no_ssh_and_the_run_can_be_resumed() {
    install("tools/grid-engine");
    in_cluster(&["--grid-engine"], |cluster| {
        let qsub = "qsub -notify -o /dev/null -j y -pe mpi";
        let job = Submitter::new(cluster, DEBIANS, json!({}), json!({}));
        job.assert_evidence_comes_from_both_nodes("login", &format!("{qsub} 4"));

        let job = Submitter::new(cluster, &["mpich"], json!({}), json!({}));
        job.interrupt(&format!("{qsub} 4"), || drop(cluster.shell("login", "qdel -u root")));
        job.resume(&format!("{qsub} 4"));
        cluster.assert_left_clean(&["n1", "n2"]);
    });
}

/// The variables are injected, and `flux` is a stand-in.
#[apply(slow_test!)]
fn other_schedulers_name_the_nodes_and_ssh_reaches_them() {
    in_cluster(&[], |cluster| {
        let node_ssh = json!({"node_ssh": ["ssh", "-F", cluster.shared.join("ssh_config")]});
        let job = Submitter::new(cluster, &["openmpi"], json!({}), node_ssh);
        let file = job.lab.write("nodes", "n1\nn1\nn2\nn2\n");
        job.assert_evidence_comes_from_both_nodes(
            "n1",
            &format!("PBS_NODEFILE={file} PBS_JOBID=7 sh"),
        );

        let flux = job.lab.write("flux", "#!/bin/sh\necho 'n[1-2]'\n");
        fs::set_permissions(&flux, fs::Permissions::from_mode(0o755)).unwrap();
        let of_flux = format!("PATH={}:$PATH FLUX_URI=local:///run/flux", job.lab.folder);
        job.lab.write("test.yaml", across_two_nodes(&["ok"]).to_string());
        for variables in ["LSB_JOBID=7 LSB_MCPU_HOSTS='n1 2 n2 2'", &of_flux] {
            job.submit("n1", &format!("{variables} sh"), "test.yaml");
            let run = job.finished();
            assert_eq!(
                (run.status, nodes_used(&run)),
                (0, vec!["n1+n2".to_owned()]),
                "{}",
                run.printed
            );
        }
        cluster.assert_left_clean(&["n1", "n2"]);
    });
}

#[apply(test!)]
fn outside_a_batch_job_its_cases_are_errors() {
    let lab = Lab::empty();
    lab.write("inventory/hosts.yaml", "clusters: {job: {allocation: current}}");
    lab.write("test.yaml", misbehaving(&["ok"]).to_string());
    let mut command = lab.harness(&["run", "test.yaml"]);
    command.env_clear().env("PATH", std::env::var("PATH").unwrap());
    let run = lab.finished(&command.output().unwrap());
    assert_eq!(run.status, 3);
    assert_case(run.case(&[]), "error", &["not running in a batch job"]);
}
