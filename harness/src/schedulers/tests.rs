//! Each scheduler's variables and files, as its manual describes them. The names and numbers are made up.

use super::*;

/// A file's content is in the variable that is named like its path, and a command's output likewise.
struct Described(Vec<(String, String)>);

impl JobEnvironment for Described {
    fn variables(&self) -> &Grant {
        &self.0
    }

    fn file(&self, path: &str) -> Result<String, String> {
        self.variable(path).map(str::to_owned).map_err(|_| format!("cannot read {path}"))
    }

    fn output(&self, command: &[&str]) -> Result<String, String> {
        self.file(&command.join(" "))
    }

    fn hosts_in(&self, list: &str) -> Result<Vec<String>, String> {
        crate::config::inventory::names_in(list)
    }
}

fn read(variables: &[(&str, &str)]) -> String {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    let node = |node: &GrantedNode| format!("{}:{}", node.name, node.slots.unwrap_or(0));
    match current_job(&Described(variables.collect())) {
        Ok((kind, job)) => format!("{} {}", kind.title, job.nodes.iter().map(node).join(" ")),
        Err(why) => why,
    }
}

#[test]
fn each_scheduler_gives_its_nodes_and_their_slots() {
    let slurm = [("SLURM_JOB_ID", "7"), ("SLURM_JOB_NODELIST", "n[08-10],big")];
    let cpus = ("SLURM_JOB_CPUS_PER_NODE", "2(x3),64");
    let flux = [("FLUX_URI", "local:///run/flux"), ("flux getattr hostlist", "n[8-9],n9\n")];
    let (lsf, grid_engine) = (("LSB_JOBID", "7"), ("SGE_JOB_SPOOL_DIR", "/spool/7.1"));
    let pe =
        "a.site 2 all.q@a.site UNDEFINED\nb 4 all.q@b 0,0:0,1\na.site 1 long.q@a.site <NULL>\n";
    for (variables, expected) in [
        (&[slurm[0], slurm[1], cpus][..], "Slurm n08:2 n09:2 n10:2 big:64"),
        (&[slurm[0], slurm[1], ("PBS_NODEFILE", "/f")], "Slurm n08:0 n09:0 n10:0 big:0"),
        (&[("PBS_NODEFILE", "/f"), ("/f", "a\r\nb\r\na\r\n\r\n")], "PBS a:2 b:1"),
        (&[lsf, ("LSB_MCPU_HOSTS", "a 1 b 4 a 2 ")], "LSF a:3 b:4"),
        (&[lsf, ("LSB_HOSTS", "a a b")], "LSF a:2 b:1"),
        (&[lsf, ("LSB_DJOB_HOSTFILE", "/f"), ("/f", "a\nb\nb\n")], "LSF a:1 b:2"),
        (&[grid_engine, ("PE_HOSTFILE", "/f"), ("/f", pe)], "Grid Engine a.site:3 b:4"),
        (&[grid_engine, ("HOSTNAME", "a")], "Grid Engine a:1"),
        (&[slurm[0], slurm[1], flux[0], flux[1]], "Flux n8:0 n9:0"),
    ] {
        assert_eq!(read(variables), expected);
    }
}

#[test]
fn a_job_that_cannot_be_read_says_why() {
    let slurm = [("SLURM_JOB_ID", "7"), ("SLURM_JOB_NODELIST", "n[1-2]")];
    for (variables, expected) in [
        (&[("SLURM_JOB_ID", "")][..], "not running in a batch job"),
        (&slurm[..1], "SLURM_JOB_NODELIST is not set"),
        (
            &[slurm[0], slurm[1], ("SLURM_JOB_CPUS_PER_NODE", "2(x4000000000)")],
            "for each of its 2 nodes",
        ),
        (&[("PBS_NODEFILE", "/gone")], "PBS job: cannot read /gone"),
        (&[("PBS_NODEFILE", "/f"), ("/f", "\n")], "lists no node"),
        (&[("LSB_JOBID", "7"), ("LSB_MCPU_HOSTS", "a 1 b")], "no number of slots after `b`"),
        (&[("SGE_JOB_SPOOL_DIR", "/s"), ("PE_HOSTFILE", "/f"), ("/f", "a 1\nb\n")], "/f:2"),
        (&[("FLUX_URI", "local:///run/flux"), ("FLUX_JOB_ID", "f2")], "`flux batch`"),
    ] {
        let said = read(variables);
        assert!(said.contains(expected), "{said}");
    }
}
