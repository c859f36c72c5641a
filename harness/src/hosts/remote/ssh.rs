//! Logs in over SSH.
//!
//! The harness starts the master itself and hands it to the `openssh` crate, whose own builder always
//! overrides `StrictHostKeyChecking`. The user's configuration applies in full, except that nothing
//! may prompt, listen or silence the reason for a failure, and that the master is ours alone.

use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use itertools::Itertools;
use openssh::Session;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use super::LOGIN_TIMEOUT;
use super::shell::Pipes;
use crate::config::inventory::Ssh;

/// sshd starts to drop connections when ten are logging in, and one jump host may serve them all.
static LOGINS: Semaphore = Semaphore::const_new(8);
static LOGINS_DONE: AtomicUsize = AtomicUsize::new(0);
/// Hosts that do not answer must not keep the others waiting for longer.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(20);

/// Becomes ssh, and leaves a process that ends it and removes the socket's folder if its input closes
/// before a line has come. Until it has its session, a master would otherwise outlive a killed harness.
const MASTER_WATCHDOG: &str = r#"exec 3<&0 </dev/null
{ read -r _ || { rm -rf "$0"; kill 0; }; } <&3 2>/dev/null &
exec ssh "$@" 3<&-"#;

pub async fn open(ssh: &Ssh) -> Result<Pipes, String> {
    // Under /tmp whatever TMPDIR says, because a socket's path has room for few bytes.
    let folder = tempfile::Builder::new().prefix("harness-ssh-").tempdir_in("/tmp");
    let folder =
        folder.map_err(|error| format!("cannot make a folder for ssh's socket: {error}"))?;
    let socket = folder.path().join("socket");

    let turn = await_turn().await;
    let mut master =
        start_master(ssh, &socket).await.map_err(|error| format!("cannot run ssh: {error}"))?;
    let tether = master.stdin.take();
    let complaints = tokio::spawn(read_complaints(master.stderr.take()));
    let logged_in = timeout(LOGIN_TIMEOUT, wait_for_login(&mut master, &socket)).await;
    LOGINS_DONE.fetch_add(usize::from(logged_in == Ok(true)), Ordering::Relaxed);
    drop(turn);

    let ending = async move {
        drop(timeout(Duration::from_secs(1), master.wait()).await);
        drop(master.kill().await);
        let complaints = timeout(Duration::from_secs(1), complaints).await;
        complaints.ok().and_then(Result::ok).unwrap_or_default()
    };
    match logged_in {
        Ok(true) => {}
        Ok(false) => return Err(ending.await),
        Err(_) => {
            return Err(format!("ssh did not log in within {LOGIN_TIMEOUT:?}. {}", ending.await));
        }
    }

    let session = || Session::resume_mux(socket.as_path().into(), None);
    let piped = openssh::Stdio::piped;
    // All that the login shell sees, since it may be tcsh.
    let mut command = Arc::new(session()).arc_raw_command("exec sh");
    let mut shell = match command.stdin(piped()).stdout(piped()).stderr(piped()).spawn().await {
        Ok(shell) => shell,
        Err(error) => return Err(format!("{error}. {}", ending.await)),
    };
    // The master now takes no more sessions and exits with this one, even if the harness is killed.
    drop(session().close().await);
    if let Some(mut tether) = tether {
        drop(tether.write_all(b"\n").await);
    }

    let (Some(input), Some(output), Some(events)) =
        (shell.stdin().take(), shell.stdout().take(), shell.stderr().take())
    else {
        return Err("ssh gave no pipes".into());
    };
    let ending = Box::pin(async move {
        drop(timeout(Duration::from_secs(1), shell.wait()).await);
        ending.await
    });
    Ok(Pipes { input: Box::new(input), output: Box::new(output), events: Box::new(events), ending })
}

/// Waits for as long as other logins keep succeeding, which with many hosts may be minutes.
async fn await_turn() -> Option<SemaphorePermit<'static>> {
    let mut turn = pin!(LOGINS.acquire());
    loop {
        let done = LOGINS_DONE.load(Ordering::Relaxed);
        match timeout(LONGEST_STANDSTILL, &mut turn).await {
            Ok(turn) => return turn.ok(),
            Err(_) if LOGINS_DONE.load(Ordering::Relaxed) == done => return None,
            Err(_) => {}
        }
    }
}

async fn start_master(ssh: &Ssh, socket: &Path) -> std::io::Result<Child> {
    let config = ssh.config.iter().flat_map(|config| ["-F", config.as_str()]).collect_vec();
    let mut query = Command::new("ssh");
    query.args(&config).args(["-G", "--", &ssh.destination]).stdin(Stdio::null());
    let configured = query.output().await?.stdout;
    let configured = String::from_utf8_lossy(&configured);

    let mut master = Command::new("sh");
    master.args(["-c", MASTER_WATCHDOG]).arg(socket.parent().unwrap_or(socket)).args(&config);
    master.stdin(Stdio::piped()).process_group(0).kill_on_drop(true);
    master.args(["-M", "-N", "-o", "BatchMode=yes", "-o", "ControlPersist=no", "-S"]).arg(socket);
    for option in ["ClearAllForwardings=yes", "PermitLocalCommand=no", "LogLevel=INFO"] {
        master.args(["-o", option]);
    }
    // A jump host's ssh is not given `BatchMode`, and would stop at the terminal.
    master.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
    if configured.lines().any(|line| line == "connecttimeout none") {
        master.args(["-o", "ConnectTimeout=20"]);
    }
    if configured.lines().any(|line| line == "forkafterauthentication yes") {
        master.args(["-o", "ForkAfterAuthentication=no"]);
    }
    master.args(ssh.port.map(|port| format!("-p{port}")));
    master.args(["--", &ssh.destination]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()
}

/// The socket appears once the master has authenticated.
async fn wait_for_login(master: &mut Child, socket: &Path) -> bool {
    while !socket.exists() {
        tokio::select! {
            _ = master.wait() => return false,
            () = sleep(Duration::from_millis(5)) => {}
        }
    }
    true
}

/// ssh's last error, on one line. A server's banner comes before it.
async fn read_complaints(stderr: Option<tokio::process::ChildStderr>) -> String {
    let (mut said, mut chunk) = (Vec::new(), [0; 4096]);
    let Some(mut stderr) = stderr else { return String::new() };
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        said.extend_from_slice(&chunk[..length]);
        said.drain(..said.len().saturating_sub(chunk.len()));
    }
    let said = String::from_utf8_lossy(&said);
    let lines =
        said.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('@'));
    lines.tail(3).join(" ")
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_login_waits_for_its_turn_until_the_others_stand_still() {
        let _all = LOGINS.acquire_many(8).await;
        let others = async {
            for _ in 0..3 {
                sleep(LONGEST_STANDSTILL * 9 / 10).await;
                LOGINS_DONE.fetch_add(1, Ordering::Relaxed);
            }
        };
        let started = Instant::now();
        let (turn, ()) = tokio::join!(await_turn(), others);
        assert!(turn.is_none());
        assert_eq!(started.elapsed().as_secs(), 4 * LONGEST_STANDSTILL.as_secs());
    }
}
