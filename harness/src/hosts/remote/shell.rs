//! The controller's side of `agent/shell.sh`: one request at a time, a heartbeat between them, and the jobs' events.

use std::borrow::Cow;
use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use itertools::Itertools;
use memchr::memmem;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, trace, trace_span};

use super::{Error, Reply};
use crate::support::script::Script;

/// A host that sends nothing for this long during a request is taken to be lost.
pub const TIMEOUT: Duration = Duration::from_secs(30);
const HEARTBEAT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 256 << 20;

/// The three standard streams of a shell, however it was started.
pub struct Pipes {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    pub output: Box<dyn AsyncRead + Send + Unpin>,
    pub events: Box<dyn AsyncRead + Send + Unpin>,
    /// Ends the connection, and gives its reason for having ended by itself, if any.
    pub ending: Pin<Box<dyn Future<Output = String> + Send>>,
}

/// A handle on the task that exchanges requests and replies with one shell.
pub struct Shell {
    /// `None` asks it to close.
    requests: mpsc::UnboundedSender<Option<Request>>,
    shared: Arc<Shared>,
}

type Greeting = [Cow<'static, str>; 3];

struct Request {
    script: Script,
    upload: Option<Vec<u8>>,
    silence_limit: Duration,
    answer: oneshot::Sender<Reply>,
}

struct Shared {
    marker: String,
    listeners: Mutex<HashMap<String, mpsc::UnboundedSender<String>>>,
    why_closed: OnceLock<String>,
    closed: CancellationToken,
}

/// The two pipes that carry requests and replies.
struct Line {
    input: Box<dyn AsyncWrite + Send + Unpin>,
    output: Box<dyn AsyncRead + Send + Unpin>,
    marker: String,
    received: Vec<u8>,
}

impl Shell {
    /// Each greeting is the first code for a new shell, after the `agent`, and ends by printing the end of a reply.
    /// They are made from the marker.
    pub fn start(
        host: &str,
        pipes: Pipes,
        agent: &'static str,
        greetings: impl FnOnce(&str) -> Vec<String>,
    ) -> Self {
        let marker = format!("{:032x}", fastrand::u128(..));
        // All the hosts share the one copy of the agent.
        let greeting =
            |code: String| [format!("harness_marker={marker}\n").into(), agent.into(), code.into()];
        let greetings = greetings(&marker).into_iter().map(greeting).collect();
        let shared = Arc::new(Shared {
            marker,
            listeners: Mutex::default(),
            why_closed: OnceLock::new(),
            closed: CancellationToken::new(),
        });
        let (requests, queue) = mpsc::unbounded_channel();
        let conversation = converse(pipes, greetings, queue, Arc::clone(&shared));
        tokio::spawn(conversation.instrument(trace_span!("shell", host)));
        Self { requests, shared }
    }

    /// Dropping the future does not disturb later requests.
    pub async fn request(
        &self,
        script: Script,
        upload: Option<Vec<u8>>,
        silence_limit: Duration,
    ) -> Result<Reply, Error> {
        match self.send(script, upload, silence_limit).await {
            Ok(reply) => Ok(reply),
            Err(_) => Err(self.lost().await),
        }
    }

    pub fn send(
        &self,
        script: Script,
        upload: Option<Vec<u8>>,
        silence_limit: Duration,
    ) -> oneshot::Receiver<Reply> {
        let (answer, reply) = oneshot::channel();
        drop(self.requests.send(Some(Request { script, upload, silence_limit, answer })));
        reply
    }

    pub fn listen(&self, job: &str) -> mpsc::UnboundedReceiver<String> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut listeners = self.shared.listeners.lock().unwrap_or_else(PoisonError::into_inner);
        listeners.retain(|_, listener| !listener.is_closed());
        listeners.insert(job.to_owned(), sender);
        receiver
    }

    /// Waits until the connection is gone.
    pub async fn lost(&self) -> Error {
        self.shared.closed.cancelled().await;
        self.loss().unwrap_or(Error::Lost(ENDED.into()))
    }

    pub fn loss(&self) -> Option<Error> {
        self.shared.why_closed.get().cloned().map(Error::Lost)
    }

    pub async fn close(&self) {
        drop(self.requests.send(None));
        self.shared.closed.cancelled().await;
    }
}

async fn converse(
    pipes: Pipes,
    greetings: Vec<Greeting>,
    mut queue: mpsc::UnboundedReceiver<Option<Request>>,
    shared: Arc<Shared>,
) {
    let events = tokio::spawn(dispatch_events(pipes.events, Arc::clone(&shared)));
    let Pipes { input, output, .. } = pipes;
    let mut line = Line { input, output, marker: shared.marker.clone(), received: Vec::new() };
    let outcome = line.serve(greetings, &mut queue).await;

    let Line { input, mut output, received, .. } = line;
    drop(input);
    if outcome.is_ok() {
        // The shell holds its output open until it has cleaned up.
        drop(timeout(TIMEOUT, tokio::io::copy(&mut output, &mut tokio::io::sink())).await);
    }
    drop(output);
    let from_ssh = pipes.ending.await;
    let from_shell = timeout(Duration::from_millis(200), events).await.ok().and_then(Result::ok);
    let printed = String::from_utf8_lossy(&received[..received.len().min(400)]).into_owned();
    let printed = printed.lines().take_while(|line| !line.contains(&shared.marker)).join(" ");
    let own = outcome.err().unwrap_or("the connection was closed".into());
    let reasons = [own, from_ssh, from_shell.unwrap_or_default(), printed];
    let reason =
        reasons.iter().map(|reason| reason.trim()).filter(|reason| !reason.is_empty()).join(": ");
    drop(shared.why_closed.set(reason));
    shared.closed.cancel();
}

/// Passes each event to its job. Returns the last line that was not an event.
async fn dispatch_events(events: Box<dyn AsyncRead + Send + Unpin>, shared: Arc<Shared>) -> String {
    let (mut events, mut bytes, mut stray) =
        (BufReader::with_capacity(1024, events), Vec::new(), String::new());
    while let Ok(1..) = (&mut events).take(1024).read_until(b'\n', &mut bytes).await {
        let line = String::from_utf8_lossy(&bytes);
        match line.split_whitespace().collect_vec()[..] {
            [marker, job, word] if marker == shared.marker => {
                stray.clear();
                let listeners = shared.listeners.lock().unwrap_or_else(PoisonError::into_inner);
                drop(listeners.get(job).map(|listener| listener.send(word.to_owned())));
            }
            [] => {}
            _ => stray = line.into_owned(),
        }
        bytes.clear();
    }
    stray
}

impl Line {
    async fn serve(
        &mut self,
        greetings: Vec<Greeting>,
        queue: &mut mpsc::UnboundedReceiver<Option<Request>>,
    ) -> Result<(), String> {
        // Whatever the start-up files print ends up in this reply.
        for greeting in greetings {
            for code in greeting {
                self.write(code.as_bytes(), super::LOGIN_TIMEOUT).await?;
            }
            self.read_reply(super::LOGIN_TIMEOUT).await?;
        }
        loop {
            match timeout(HEARTBEAT, queue.recv()).await.map(Option::flatten) {
                Ok(Some(Request { script, upload, silence_limit, answer })) => {
                    drop(answer.send(self.exchange(&script, upload, silence_limit).await?));
                }
                Ok(None) => return Ok(()),
                Err(_) => drop(self.exchange(&Script::new(), None, TIMEOUT).await?),
            }
        }
    }

    async fn exchange(
        &mut self,
        script: &Script,
        upload: Option<Vec<u8>>,
        silence_limit: Duration,
    ) -> Result<Reply, String> {
        trace!("{script}");
        let request =
            format!("request() {{ :\n{script}}}; request </dev/null 2>&1; end_reply $?\n");
        self.write(request.as_bytes(), silence_limit).await?;
        if let Some(bytes) = upload {
            self.read_line_after("part ready", silence_limit).await?;
            self.write(&bytes, silence_limit).await?;
        }
        self.read_reply(silence_limit).await
    }

    async fn write(&mut self, bytes: &[u8], silence_limit: Duration) -> Result<(), String> {
        for chunk in bytes.chunks(1 << 16) {
            let written = timeout(silence_limit, self.input.write_all(chunk)).await;
            written.map_err(|_| silent_for(silence_limit))?.map_err(|_| ENDED)?;
        }
        Ok(())
    }

    async fn read_reply(&mut self, silence_limit: Duration) -> Result<Reply, String> {
        let (body, status) = self.read_line_after("end ", silence_limit).await?;
        Ok(Reply::split(&body, &self.marker, status.parse().unwrap_or(-1)))
    }

    /// Reads through a line that starts with the marker and `word`. Gives what came before that
    /// line, and the rest of it.
    async fn read_line_after(
        &mut self,
        word: &str,
        silence_limit: Duration,
    ) -> Result<(Vec<u8>, String), String> {
        let boundary = format!("\n{} {word}", self.marker);
        let mut searched = 0;
        loop {
            match memmem::find(&self.received[searched..], boundary.as_bytes()) {
                Some(found) => {
                    searched += found;
                    let start = searched + boundary.len();
                    if let Some(length) = memchr::memchr(b'\n', &self.received[start..]) {
                        let rest = String::from_utf8_lossy(&self.received[start..start + length])
                            .into_owned();
                        let later = self.received.split_off(start + length + 1);
                        self.received.truncate(searched);
                        return Ok((std::mem::replace(&mut self.received, later), rest));
                    }
                }
                None => searched = self.received.len().saturating_sub(boundary.len()),
            }
            if self.received.len() > MAX_REPLY_BYTES {
                return Err("the host sent more than 256 MiB in one reply".into());
            }
            self.received.reserve(1 << 12);
            match timeout(silence_limit, self.output.read_buf(&mut self.received)).await {
                Ok(Ok(1..)) => {}
                Ok(_) => return Err(ENDED.into()),
                Err(_) => return Err(silent_for(silence_limit)),
            }
        }
    }
}

const ENDED: &str = "the shell on the host ended";

fn silent_for(silence_limit: Duration) -> String {
    format!("the host did not answer for {} s", silence_limit.as_secs())
}
