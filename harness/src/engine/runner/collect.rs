//! Brings back what each node recorded of a finished job.

use itertools::Itertools;

use crate::diagnosis::job::{End, JobRecord, Overdue, RankRecord};
use crate::diagnosis::load::NodeLoad;
use crate::diagnosis::sanitizer;
use crate::diagnosis::shim::ShimRecord;
use crate::hosts::remote::{Error, Job, Parts};
use crate::mpi::{Counters, Readings};
use crate::programs::RankOutput;
use crate::support::script::Script;

/// The most bytes to fetch from the heads of all streams together, and again from their tails.
const OUTPUT_BUDGET: u64 = 8 << 20;
/// Rank 0 gets at least this much however many ranks there are, since it prints the tables.
const LEAST_FOR_RANK_0: u64 = 2 << 20;
const LEAST_FOR_A_STREAM: u64 = 64 << 10;

/// `nodes` has each node's name and job, the launcher's first.
pub async fn collect(nodes: &[(&str, &Job<'_>)], ranks: u32) -> Result<JobRecord, Error> {
    let limit = (OUTPUT_BUDGET / (2 * u64::from(ranks))).max(LEAST_FOR_A_STREAM);
    let first_limit = limit.max(LEAST_FOR_RANK_0);
    let mut record = JobRecord::default();
    let mut nodes_seen: Option<usize> = None;
    for (node, (host, job)) in nodes.iter().enumerate() {
        let arguments = [job.id.clone(), limit.to_string(), first_limit.to_string()];
        let reply = job.connection.request(Script::new().call("collect_job", arguments)).await?;
        let (parts, mut streams) = (reply.parts(), Streams { job, limit, cut: false });
        let here = parts.text("here").unwrap_or_default();
        if node == 0 {
            record.launcher_status = parts.text("status").and_then(|status| status.parse().ok());
            record.launcher_output = streams.read(parts, &here, "output").await?;
        }
        record.overdue = record.overdue.or(parts.text("overdue").as_deref().and_then(overdue));
        let quiet = parts.text("quiet").and_then(|seconds| seconds.parse().ok());
        record.quiet_seconds = record.quiet_seconds.into_iter().chain(quiet).min();
        record.counters.push(counters(host, parts));
        let mut load = NodeLoad {
            host: (*host).to_owned(),
            before: parts.text("load-before").unwrap_or_default(),
            after: parts.text("load-after").unwrap_or_default(),
            ranks: Vec::new(),
        };
        let logs = parts.text("loaded").unwrap_or_default();
        let failed = parts.text("failed").unwrap_or_default();
        for group in parts.groups("rank", &[]) {
            let name = group.text("rank").unwrap_or_default();
            let folder = format!("{here}/{name}");
            streams.limit = if number(&name) == Some(0) { first_limit } else { limit };
            let output = RankOutput {
                stdout: streams.read(group, &folder, "stdout").await?,
                stderr: streams.read(group, &folder, "stderr").await?,
            };
            load.ranks.push(group.text("load").unwrap_or_default());
            let failure_order = failed.lines().position(|line| line == name);
            let is_spawned = name.starts_with("rank-spawned");
            let processes = if is_spawned { &mut record.spawned } else { &mut record.ranks };
            processes.push(RankRecord {
                is_spawned,
                node,
                host: (*host).to_owned(),
                folder,
                failure_order,
                loaded: loaded_by(&name, &logs),
                output,
                ..rank(&name, group)
            });
        }
        record.loads.push(load);
        nodes_seen = nodes_seen.max(parts.text("nodes-seen").and_then(|count| count.parse().ok()));
        record.left_files |= parts.has("has-files");
        record.output_was_cut |= streams.cut;
    }
    record.lacks_shared_directory = nodes_seen.is_some_and(|seen| seen < nodes.len());
    record.ranks.sort_by_key(|record| record.rank);
    Ok(record)
}

fn counters(host: &str, parts: Parts) -> Counters {
    let readings = |device| {
        let [before, after] =
            ["before", "after"].map(|when| parts.text(&format!("{device}-{when}")));
        Some(Readings { before: before.filter(|text| !text.is_empty())?, after: after? })
    };
    Counters { host: host.to_owned(), knem: readings("knem"), rdma: readings("rdma") }
}

fn overdue(word: &str) -> Option<Overdue> {
    match word {
        "timeout" => Some(Overdue::Timeout),
        "silence" => Some(Overdue::Silence),
        "stuck" => Some(Overdue::Stuck),
        _ => None,
    }
}

/// A record's folder is `rank-RANK`, or `rank-RANK-PID`. A spawned child has `spawned` for its rank.
fn number(name: &str) -> Option<u32> {
    name.split('-').nth(1)?.parse().ok()
}

/// From lines such as `rank-0/loader.71:  71: relocation processing: /lib/libc.so.6 (lazy)`.
fn loaded_by(name: &str, logs: &str) -> Vec<String> {
    let own = logs.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('/'));
    let paths = own.filter_map(|line| Some(line.split_once("relocation processing: ")?.1));
    paths.map(|path| path.trim_end_matches(" (lazy)").to_owned()).unique().collect()
}

fn rank(name: &str, parts: Parts) -> RankRecord {
    let mut record = RankRecord {
        rank: number(name),
        first_pid: parts.text("pid").and_then(|pid| pid.parse().ok()),
        end: parts.text("end").as_deref().and_then(end),
        shim: ShimRecord::read(&parts.text("shim").unwrap_or_default()),
        left_a_core_file: parts.has("core"),
        forced: parts.has("forced"),
        ..RankRecord::default()
    };
    record.artifacts.stack = parts.text("stack");
    record.artifacts.no_stack = parts.text("no-stack").filter(|why| !why.is_empty());
    record
}

fn end(line: &str) -> Option<End> {
    let mut words = line.split_whitespace();
    Some(End {
        status: words.next()?.parse().ok()?,
        signalled: words.next()? == "reported",
        signal_name: words.next().map(str::to_owned),
    })
}

struct Streams<'a> {
    job: &'a Job<'a>,
    limit: u64,
    cut: bool,
}

impl Streams<'_> {
    /// A stream's head has come already. If that filled the limit, its tail is fetched too.
    async fn read(&mut self, parts: Parts<'_>, folder: &str, name: &str) -> Result<String, Error> {
        let mut bytes = parts.bytes(name).unwrap_or_default().to_vec();
        if bytes.len() as u64 >= self.limit {
            let script = Script::new()
                .call("reply_tail", [format!("{folder}/{name}"), self.limit.to_string()]);
            let reply = self.job.connection.request(script).await?;
            let tail = reply.parts().bytes("tail").unwrap_or_default();
            let rest =
                reply.parts().listed_size("listing").unwrap_or_default().saturating_sub(self.limit);
            let left_out = rest.saturating_sub(tail.len() as u64);
            if left_out > 0 {
                self.cut = true;
                let reports = reply.parts().text("reports").unwrap_or_default();
                let reports = reports_between(&reports, [&bytes, tail]);
                bytes.extend(format!("\n[{left_out} bytes left out]\n{reports}").bytes());
            }
            bytes.extend(&tail[tail.len() - (rest - left_out) as usize..]);
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Those of a stream's sanitizer reports that are in neither of its `ends`.
fn reports_between(reports: &str, ends: [&[u8]; 2]) -> String {
    let ends = ends.map(String::from_utf8_lossy);
    let is_lost = |report: &&str| {
        let first_line = report.lines().next().unwrap_or_default();
        !ends.iter().any(|end| end.contains(first_line))
    };
    let lost =
        sanitizer::reports(reports).filter(is_lost).unique_by(|report| report.lines().next());
    lost.map(|report| format!("{}\n", report.trim_end())).collect()
}
