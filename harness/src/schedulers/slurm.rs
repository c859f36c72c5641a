//! Slurm: `salloc` holds the nodes, and `srun` reaches each of them. `agent/slurm.sh` has its shell functions.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    CurrentJob, Grant, GrantedNode, JobEnvironment, Kind, NodeRequest, Queue, QueueKey, Scheduler,
    value_in,
};
use crate::model::MOST_HOSTS;
use crate::mpi::{JobSpec, Launch};
use crate::support::script::{self, Script};
use crate::support::values;
use crate::support::yaml::keys::{Key, count, key, mapping, suggesting, text, texts};
use crate::support::yaml::{ConfigError, Node};

pub const KIND: Kind = Kind {
    title: "Slurm",
    variable: "SLURM_JOB_ID",
    current_job,
    queue: Some(QueueKey {
        key: key("slurm", || mapping(KEYS), "Takes the nodes from Slurm."),
        read,
    }),
    functions: include_str!("../../agent/slurm.sh"),
    forget_job: "forget_slurm",
};

/// The variables of a job that its launchers need. From 23.11, Slurm also tells them how to call srun.
const GRANTED: &str = "^(SLURM_|(OMPI|PRTE)_MCA_plm_slurm_args=|HYDRA_(BOOTSTRAP|LAUNCHER_EXTRA_ARGS)=|I_MPI_HYDRA_BOOTSTRAP)";

#[rustfmt::skip]
const KEYS: &[Key] = &[
    key("partition", text, "The partition. Default: Slurm's own default."),
    key("nodes", count, "How many nodes to ask for, so that cases run side by side. Default: those of the widest case."),
    key("args", texts, "More arguments for salloc."),
    key("mpi", || suggesting(["pmix", "pmi2"]), "What srun --mpi takes. Without it, the MPI's own launcher starts the ranks."),
];

#[derive(Debug, Default)]
struct Slurm {
    partition: Option<String>,
    width: Option<u32>,
    args: Vec<String>,
    plugin: Option<String>,
}

fn read(node: &Node) -> Result<Arc<dyn Queue>, ConfigError> {
    let fields = node.fields(KEYS)?;
    Ok(Arc::new(Slurm {
        partition: fields.optional("partition", |node| node.parse(values::name))?,
        width: fields.parsed("nodes", |text| values::count_up_to(MOST_HOSTS as u32, text))?,
        args: fields.list("args", Node::string)?,
        plugin: fields.optional("mpi", |node| node.parse(values::identifier))?,
    }))
}

fn current_job(environment: &dyn JobEnvironment) -> Result<CurrentJob, String> {
    let names = environment.hosts_in(environment.variable("SLURM_JOB_NODELIST")?)?;
    let slots = match environment.variable("SLURM_JOB_CPUS_PER_NODE") {
        Ok(list) => processors(list, names.len()).ok_or_else(|| {
            format!("SLURM_JOB_CPUS_PER_NODE has no number for each of its {} nodes", names.len())
        })?,
        Err(_) => Vec::new(),
    };
    let node = |(index, name)| GrantedNode { name, slots: slots.get(index).copied() };
    // The harness may itself be a step or a task, whose variables would mislead a launcher on another node.
    let of_one_process = regex::regex!(
        "^SLURM_(STEP|TASK_PID|PROCID|LOCALID|NODEID|GTIDS|CPU_BIND|CPUS_ON_NODE|SRUN_|LAUNCH_|TOPOLOGY_|PMI|PTY_)"
    );
    let granted = regex::Regex::new(GRANTED).map_err(|error| error.to_string())?;
    let grant = environment.variables().iter().filter(|(name, _)| {
        granted.is_match(&format!("{name}=")) && !of_one_process.is_match(name)
    });
    Ok(CurrentJob {
        scheduler: Arc::new(Slurm::default()),
        grant: grant.cloned().collect(),
        nodes: names.into_iter().enumerate().map(node).collect(),
    })
}

/// `2(x3),64` is three nodes with two processors, and then one with 64.
fn processors(list: &str, nodes: usize) -> Option<Vec<u32>> {
    let mut all = Vec::new();
    for item in list.split(',') {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        let times = times.parse().ok().filter(|times| *times <= nodes)?;
        all.extend(std::iter::repeat_n(values::count(count).ok()?, times));
    }
    (all.len() == nodes).then_some(all)
}

fn job_id(grant: &Grant) -> &str {
    value_in(grant, KIND.variable)
}

impl Queue for Slurm {
    fn title(&self) -> &'static str {
        KIND.title
    }

    fn width(&self) -> u32 {
        self.width.unwrap_or(1)
    }

    fn allocate(&self, NodeRequest { count, needed, named }: NodeRequest) -> Script {
        let partition = self.partition.clone().unwrap_or_default();
        let arguments =
            [count.to_string(), needed.to_string(), named.join("\n"), partition, GRANTED.into()];
        Script::new().call("allocate_in_slurm", arguments.iter().chain(&self.args))
    }
}

impl Scheduler for Slurm {
    fn query_state(&self, grant: &Grant) -> Option<Script> {
        Some(Script::new().call("reply_slurm_state", [job_id(grant)]))
    }

    fn ending(&self, grant: &Grant, state: &str) -> Option<String> {
        let ending = match state {
            "PREEMPTED" | "SUSPENDED" | "REQUEUED" => "was pre-empted",
            "TIMEOUT" | "DEADLINE" => "reached its time limit",
            "NODE_FAIL" => "lost a node",
            "CANCELLED" => "was cancelled",
            "COMPLETING" | "COMPLETED" | "FAILED" | "OUT_OF_MEMORY" => "has ended",
            _ if state.contains("Invalid job id") => "has ended",
            // Still running, or Slurm is too busy to say.
            _ => return None,
        };
        Some(format!("the allocation, Slurm job {}, {ending} ({state})", job_id(grant)))
    }

    fn exec_on_node(&self, grant: &Grant, node: &str, code: &str) -> Script {
        let place = [format!("--jobid={}", job_id(grant)), format!("--nodelist={node}")];
        let (place, code) = (script::words(place), script::quote(code));
        Script::new().code("forget_slurm").code(format_args!(
            "exec srun {place} --overlap --nodes=1 --ntasks=1 --mpi=none --cpu-bind=none \
             --export=ALL --chdir=/ sh -c {code} 8<&- 9>&-"
        ))
    }

    fn launcher_environment(&self, grant: &Grant) -> Script {
        Script::new()
            .code("forget_slurm")
            .export(grant)
            .code("export SLURM_OVERLAP=1")
            // Given a list of hosts, Intel's launcher would otherwise reach them by SSH.
            .code("export I_MPI_HYDRA_BOOTSTRAP=\"${I_MPI_HYDRA_BOOTSTRAP:-slurm}\"")
    }

    fn launch(&self, own: Launch, job: &JobSpec) -> Launch {
        match &self.plugin {
            Some(plugin) => through_srun(own, job, plugin),
            None => own,
        }
    }
}

/// Of a launch by the MPI's own launcher only the settings remain, all of them as variables.
fn through_srun(launch: Launch, job: &JobSpec, plugin: &str) -> Launch {
    let parameters = launch.args.iter().tuple_windows().filter(|(option, _, _)| *option == "--mca");
    let parameters = parameters
        .map(|(_, name, value)| (format!("OMPI_MCA_{name}"), value.clone()))
        .collect_vec();
    let most = job.nodes.iter().map(|(_, ranks)| *ranks).max().unwrap_or(job.ranks);
    let args = [
        format!("--mpi={plugin}"),
        format!("--nodes={}", job.nodes.len()),
        format!("--nodelist={}", job.nodes.iter().map(|(address, _)| address).join(",")),
        format!("--ntasks={}", job.ranks),
        format!("--ntasks-per-node={most}"),
        "--kill-on-bad-exit=1".into(),
    ];
    let choices = [
        job.oversubscribed.then_some("--overcommit"),
        job.must_not_bind().then_some("--cpu-bind=none"),
    ];
    Launch {
        launcher: Some("srun"),
        args: args
            .into_iter()
            .chain(choices.into_iter().flatten().map(str::to_owned))
            .chain(job.launcher_args.iter().cloned())
            .collect(),
        env: [launch.env, parameters].concat(),
    }
}
