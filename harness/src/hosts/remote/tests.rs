//! The agent by itself, under each shell that a host may have, against the states that `jobs.sh` lists.
//! A stand-in for a launcher starts the real rank wrapper, so no MPI is needed.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::process::{WaitId, WaitIdOptions, kill_process, waitid};

use super::*;

const LONG: Duration = Duration::from_secs(600);
const FOREVER: &str = "echo $$ >>\"$TOP/pids\"; exec sleep 600";

struct Host {
    top: PathBuf,
    shell: PathBuf,
    connection: Connection,
}

impl Host {
    async fn open(top: &Path, shell: &Path, setup: &str) -> Self {
        let entry = inventory::Host {
            workdir: Some(top.to_str().unwrap().into()),
            setup: Some(format!("export TOP={}; {setup}", top.display())),
            ..inventory::Host::default()
        };
        let connection = Connection::over(local(shell).unwrap(), &entry, None).await.unwrap();
        Self { top: top.to_owned(), shell: shell.to_owned(), connection }
    }

    /// An attempt at the case `case`, with one rank that runs `code`.
    async fn launch(&self, code: &str, limit: Duration) -> Job<'_> {
        let mut job = Job::fresh(&self.connection);
        job.ranks = 1;
        let files = Script::new()
            .code(
                "printf %s \"$harness_rank_wrapper\" >\"$job/rank.sh\"; echo case >\"$here/case\"",
            )
            .write("\"$job/program.sh\"", format!("exec sh -c {}", quote(code)));
        let launcher = Script::new().code("PMI_RANK=0 exec sh \"$job/rank.sh\" 7<&-");
        job.start(files, &launcher, limit, None).await.unwrap();
        job
    }

    async fn sleep(&self, limit: Duration, silence: Option<Duration>) -> Job<'_> {
        let mut job = Job::fresh(&self.connection);
        job.start(Script::new(), &Script::new().code("sleep 600"), limit, silence).await.unwrap();
        job
    }

    /// The pids that jobs have written down, once there are this many.
    async fn pids(&self, count: usize) -> Vec<i32> {
        loop {
            let text = fs::read_to_string(self.top.join("pids")).unwrap_or_default();
            if text.matches('\n').count() >= count {
                return text.lines().map(|pid| pid.parse().unwrap()).collect();
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Ends this login, and asks a new one what is known of an attempt.
    async fn record_of(&self, id: &str) -> Vec<String> {
        self.connection.close().await;
        let next = Self::open(&self.top, &self.shell, "true").await.connection;
        let script =
            Script::new().call("reclaim_attempt", [id, "launcher"]).code("reply_failure case");
        let reply = next.request(script).await.unwrap();
        next.close().await;
        reply.parts().iter().map(|(name, _)| name.to_owned()).collect()
    }

    /// The command lines of the processes that work in this host's folder.
    fn processes(&self) -> Vec<String> {
        let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let own =
            all.filter(|it| it.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&self.top)));
        own.filter_map(|it| fs::read_to_string(it.join("cmdline")).ok())
            .filter(|it| !it.is_empty())
            .collect()
    }
}

/// Runs `test` under the three shells at once. Each must then leave no process and no job's folder.
async fn under_each_shell(setup: &str, test: impl AsyncFn(&Host)) {
    let under = async |name: &str| {
        let top = tempfile::tempdir().unwrap();
        let mut programs = ["/usr/bin", "/bin"].iter().map(|folder| Path::new(folder).join(name));
        let program = programs.find(|path| path.exists()).expect("run lab/install");
        symlink(program, top.path().join("sh")).unwrap();
        let host = Host::open(top.path(), &top.path().join("sh"), setup).await;
        tokio::time::timeout(LONG / 2, test(&host)).await.expect(name);
        host.connection.close().await;
        assert_eq!(host.processes(), [""; 0], "{name}");
        assert_eq!(fs::read_dir(&host.connection.workdir).unwrap().count(), 1, "{name}");
    };
    tokio::join!(under("dash"), under("bash"), under("busybox"));
}

async fn events_of(job: &mut Job<'_>) -> Result<Vec<JobEvent>, Error> {
    let mut events = Vec::new();
    while events.last() != Some(&JobEvent::Finished) {
        events.push(job.next_event().await?);
    }
    events.retain(|events| *events != JobEvent::Succeeded);
    Ok(events)
}

/// The files in the job's folder that mark its states.
async fn states_of(job: &Job<'_>) -> String {
    let list = "for state in started leader overdue stopping status; do [ ! -e \"$here/$state\" ] || echo $state; done";
    job.steer(list).await.unwrap().log.trim().replace('\n', " ")
}

async fn signal(job: &Job<'_>, pid_file: &str, signal: Signal) {
    let read = format!(
        "until [ -s \"$here/{pid_file}\" ]; do sleep 0.01; done; reply_file pid \"$here/{pid_file}\""
    );
    let pid = job.steer(&read).await.unwrap().parts().text("pid").unwrap().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

async fn await_death(pid: i32) {
    while fs::read_link(format!("/proc/{pid}/exe")).is_ok() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_job_goes_from_open_through_waiting_and_running_to_finished() {
    under_each_shell("true", async |host| {
        let mut job = Job::fresh(&host.connection);
        job.prepare(Script::new()).await.unwrap();
        assert_eq!(states_of(&job).await, "");
        let code = Script::new()
            .code("echo 1 >\"$TOP/pids\"; until [ -e done ]; do sleep 0.02; done; exit 7");
        job.start(Script::new().code("true >\"$here/prolog\""), &code, LONG, None).await.unwrap();
        assert_eq!(job.next_event().await.unwrap(), JobEvent::Ready);
        assert_eq!(states_of(&job).await, "started");
        job.steer("true >\"$here/go\"").await.unwrap();
        signal(&job, "watcher", Signal::CONT).await;
        assert_eq!(states_of(&job).await, "started leader");
        job.steer("true >\"$here/done\"").await.unwrap();
        assert_eq!(events_of(&mut job).await.unwrap(), [JobEvent::Finished]);
        assert_eq!(states_of(&job).await, "started leader status");
        assert_eq!(job.steer("replay_job \"$id\"").await.unwrap().status, 7);
    })
    .await;
}

#[tokio::test]
async fn a_job_that_is_overdue_is_examined_and_then_stopped() {
    under_each_shell("true", async |host| {
        let second = Duration::from_secs(1);
        for (limit, silence, why) in [(second, None, "timeout"), (LONG, Some(second), "silence")] {
            let mut job = host.sleep(limit, silence).await;
            let events = events_of(&mut job).await.unwrap();
            let ending = [JobEvent::Overdue(why), JobEvent::Examined, JobEvent::Finished];
            assert!(events.ends_with(&ending), "{events:?}");
            assert_eq!(states_of(&job).await, "started leader overdue stopping status");
        }
    })
    .await;
}

#[tokio::test]
async fn a_job_that_passes_has_no_process_left_when_it_has_finished() {
    under_each_shell("true", async |host| {
        let note = "echo $! >>\"$TOP/pids\"";
        let rank = format!(
            "setsid sleep 600 2>&- & {note}; env -i sleep 600 & {note}; \
             until [ \"$(tr -d '\\0' </proc/$!/cmdline)\" = sleep600 ]; do sleep 0.01; done"
        );
        let mut job = host.launch(&rank, LONG).await;
        events_of(&mut job).await.unwrap();
        let subshell = format!("(while :; do sleep 600; done) >/dev/null 2>&1 & {note}");
        let mut task = Job::fresh(&host.connection);
        task.run(Script::new().code(subshell), LONG).await.unwrap();
        for pid in host.pids(3).await {
            await_death(pid).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_job_whose_supervisor_or_watcher_is_killed_is_an_error_and_is_stopped() {
    under_each_shell("true", async |host| {
        let kill = async |files: &[&str], words: &str| {
            let mut job = host.sleep(LONG, None).await;
            signal(&job, "watcher", Signal::CONT).await;
            for file in files {
                signal(&job, file, Signal::KILL).await;
            }
            let error = events_of(&mut job).await.unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        };
        let suspend = async {
            let mut job = host.sleep(LONG, None).await;
            signal(&job, "watcher", Signal::CONT).await;
            signal(&job, "started", Signal::STOP).await;
            signal(&job, "leader", Signal::KILL).await;
            assert_eq!(events_of(&mut job).await.unwrap(), [JobEvent::Finished]);
        };
        tokio::join!(
            kill(&["started"], "supervised"),
            kill(&["started", "watcher"], "supervised"),
            kill(&["watcher"], "time limit"),
            suspend,
        );
    })
    .await;
}

#[tokio::test]
async fn an_attempt_that_is_discarded_leaves_what_was_known_of_it() {
    under_each_shell("true", async |first| {
        let id = Job::open_ahead(&first.connection, 1);
        assert_eq!(first.record_of(&id).await, ["unstarted"]);
        for (code, is_released, expected) in [
            (FOREVER, false, &["stopped"][..]),
            ("true", false, &["finished"]),
            ("exit 3", true, &[]),
            ("exit 3", false, &["failed"]),
        ] {
            let host = Host::open(&first.top, &first.shell, "true").await;
            let mut job = host.launch(code, LONG).await;
            match code {
                FOREVER => drop(host.pids(1).await),
                _ => drop(events_of(&mut job).await.unwrap()),
            }
            job.is_released = is_released;
            let id = job.id.clone();
            drop(job);
            assert_eq!(host.record_of(&id).await, expected, "{code}");
        }
    })
    .await;
}

#[tokio::test]
async fn an_attempt_whose_login_ends_is_stopped_and_has_not_failed() {
    under_each_shell("true", async |host| {
        let job = host.launch(FOREVER, LONG).await;
        host.pids(1).await;
        assert_eq!(host.record_of(&job.id).await, ["stopped"]);
    })
    .await;
}

#[tokio::test]
async fn a_rank_that_died_before_the_stop_has_failed_however_late_its_wrapper_is() {
    under_each_shell("true", async |host| {
        let job = host.launch(FOREVER, LONG).await;
        let rank = host.pids(1).await[0];
        signal(&job, "rank-0/wrapper", Signal::STOP).await;
        kill_process(Pid::from_raw(rank).unwrap(), Signal::USR1).unwrap();
        await_death(rank).await;
        let id = job.id.clone();
        drop(job);
        assert_eq!(host.record_of(&id).await, ["failed"]);
    })
    .await;
}

/// A scheduler signals one process after another. The wrapper's pause is made endless, so the order is certain.
#[tokio::test]
async fn a_rank_that_sigterm_ends_has_failed_only_if_its_wrapper_is_spared() {
    let setup = r#"mkdir -p "$TOP/bin" && PATH=$TOP/bin:$PATH &&
        printf '#!/bin/sh\n[ "$1" != 0.5 ] || [ -e "$TOP/spared" ] || { echo $$ >>"$TOP/pids"; set 600; }; exec /bin/sleep "$@"' \
        >"$TOP/bin/sleep" && chmod +x "$TOP/bin/sleep""#;
    under_each_shell(setup, async |host| {
        // BusyBox may run its own `sleep`, whatever the PATH.
        if host.shell.read_link().unwrap().ends_with("busybox") {
            return;
        }
        let job = host.launch("kill -s TERM $$", LONG).await;
        host.pids(1).await;
        signal(&job, "started", Signal::TERM).await;
        signal(&job, "rank-0/wrapper", Signal::TERM).await;
        assert_eq!(host.record_of(&job.id).await, ["stopped"]);

        fs::write(host.top.join("spared"), "").unwrap();
        let host = Host::open(&host.top, &host.shell, setup).await;
        let mut job = host.launch("kill -s TERM $$", LONG).await;
        events_of(&mut job).await.unwrap();
        job.steer("rm \"$here/status\"").await.unwrap();
        assert_eq!(host.record_of(&job.id).await, ["failed"]);
    })
    .await;
}

/// In a container, nothing may reap the ranks that a launcher has killed.
#[tokio::test]
async fn a_rank_that_is_a_zombie_is_awaited_only_while_its_wrapper_lives() {
    let mut zombie = std::process::Command::new("true").spawn().unwrap();
    let (pid, options) = (Pid::from_child(&zombie), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    waitid(WaitId::Pid(pid), options).unwrap();
    under_each_shell("true", async |host| {
        for (wrapper, expected) in [(zombie.id(), ""), (std::process::id(), "handling")] {
            let record = format!(
                "mkdir -p \"$TOP/rank-0\"; echo {pid} >\"$TOP/rank-0/pid\"; echo {wrapper} >\"$TOP/rank-0/wrapper\""
            );
            let script = Script::new().code(record).code("find_dying \"$TOP\"; echo \"$dying\"");
            assert_eq!(host.connection.request(script).await.unwrap().log.trim(), expected);
        }
    })
    .await;
    zombie.wait().unwrap();
}

#[tokio::test]
async fn no_setup_changes_what_the_agent_does() {
    let setup = "announce() { :; }; supervise() { :; }; part() { :; }; step() { :; }; rm() { :; }; \
                 read() { :; }; alias sleep=false mkdir=false; IFS=:; set -Cef; exec >/dev/null; \
                 mine() { echo from-the-host; }; return 0";
    under_each_shell(setup, async |host| {
        let script =
            Script::new().call("run_setup", [format!("mine; {setup}")]).code("step echo built");
        let reply = host.connection.task(script, LONG).await.unwrap();
        assert_eq!(reply.log.trim(), "from-the-host\n$ echo built\nbuilt");
    })
    .await;
}

#[tokio::test]
async fn a_build_step_that_kills_its_process_group_ends_only_itself() {
    under_each_shell("true", async |host| {
        let script = Script::new().call("own_step", ["kill 0"]);
        assert_eq!(host.connection.task(script, LONG).await.unwrap().status, 143);
    })
    .await;
}

/// A child that has been forked and has not yet reset its parent's trap loses a SIGTERM. This injects that.
#[tokio::test]
async fn the_watchdog_leaves_no_sleep_behind_even_if_that_loses_a_sigterm() {
    let setup = r#"mkdir "$TOP/bin" && PATH=$TOP/bin:$PATH &&
        printf '#!/bin/sh\ntrap "" TERM; echo $$ >>"$TOP/pids"; exec /bin/sleep 600' >"$TOP/bin/sleep" &&
        chmod +x "$TOP/bin/sleep""#;
    under_each_shell(setup, async |host| {
        // BusyBox may run its own `sleep`, whatever the PATH.
        if !host.shell.read_link().unwrap().ends_with("busybox") {
            host.pids(1).await;
        }
    })
    .await;
}
