//! Runs a hook as a child process, with no shell.

use std::io;
use std::pin::pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Either, join3, select};
use rustix::process::{Pid, Signal, kill_process_group};
use tidemark_events::{Hook, HookExit, HookOutcome};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

use super::program::{absolute, find};
use super::watchdog::Watched;
use super::{HookCall, HookResult, HookRunner, Occasion};
use crate::descriptors;

/// How much of a program's standard output is kept. The rest is read and thrown away.
const KEPT_BYTES: u64 = 64 << 10;
/// How much of a program's error output goes to the diagnostics.
const LOGGED_BYTES: u64 = 16 << 10;
const LOGGED_LINES: usize = 200;
/// Past this many bytes, output is read slowly, so that endless output costs the daemon little.
const DRAINED_AT_FULL_SPEED: u64 = 1 << 30;
const PAUSE_PAST_THE_LIMIT: Duration = Duration::from_millis(10);
/// How long output is read after a hook exits. A child it left may hold the pipes open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct ProcessRunner {
    /// Each hook leads a process group of its own, so that its children die with it.
    running: Arc<Mutex<Watched>>,
    /// Hooks and readings have separate limits, so that a server's slow hook delays no reading.
    hook_turns: Arc<Semaphore>,
    reading_turns: Arc<Semaphore>,
}

impl Default for ProcessRunner {
    fn default() -> Self {
        Self {
            running: Arc::default(),
            hook_turns: Arc::new(Semaphore::new(descriptors::for_hooks())),
            reading_turns: Arc::new(Semaphore::new(descriptors::for_readings())),
        }
    }
}

impl HookRunner for ProcessRunner {
    fn run(&self, call: HookCall) -> BoxFuture<'static, HookResult> {
        let runner = self.clone();
        async move {
            let name = match &call.occasion {
                Occasion::Hook(hook, server) => format!("{hook} for {server}"),
                Occasion::Route(group) => format!("route for {group}"),
                Occasion::Reading { label, .. } => label.clone(),
            };
            runner.execute(call, &name).await.unwrap_or_else(|error| {
                tracing::warn!("{name} could not be run: {error}");
                HookResult {
                    exit: HookExit::without_code(HookOutcome::NotStarted),
                    output: Vec::new(),
                }
            })
        }
        .boxed()
    }

    fn kill_all(&self) {
        self.running().kill_all();
    }
}

impl ProcessRunner {
    fn running(&self) -> MutexGuard<'_, Watched> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn execute(self, call: HookCall, name: &str) -> io::Result<HookResult> {
        let _turn = match call.occasion {
            Occasion::Hook(..) => self.hook_turns.acquire().await,
            // `route` takes a reading's turn: every server waits for it, so it must not queue
            // behind their slow hooks.
            Occasion::Route(_) => self.reading_turns.acquire().await,
            Occasion::Reading { .. } => self.reading_turns.acquire().await,
        };
        self.running().prepare()?;
        let mut child = spawn(&call)?;
        let group = ProcessGroup::of(&child, self.clone());
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut output = Vec::new();
        let reading = join3(
            feed(child.stdin.take(), &call.input),
            keep_output(stdout, &mut output),
            log_errors(stderr, name),
        );

        let status = match select(pin!(child.wait()), pin!(reading)).await {
            Either::Left((status, reading)) => {
                group.end(&call.occasion);
                let _ = tokio::time::timeout(LAST_OUTPUT, reading).await;
                status
            }
            Either::Right((_, exit)) => {
                let status = exit.await;
                group.end(&call.occasion);
                status
            }
        };
        Ok(HookResult {
            exit: HookExit::with_code(status?.code()),
            output,
        })
    }
}

/// Killed when dropped.
struct ProcessGroup {
    runner: ProcessRunner,
    id: Option<Pid>,
}

impl ProcessGroup {
    fn of(leader: &Child, runner: ProcessRunner) -> Self {
        let id = leader
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?));
        if let Some(id) = id {
            runner.running().add(id);
        }
        Self { runner, id }
    }

    /// Kills what a reading left running, which would pile up. What a hook left may be meant to
    /// stay.
    fn end(mut self, occasion: &Occasion) {
        let is_a_reading = matches!(occasion, Occasion::Reading { .. });
        if let Some(id) = self.id.take_if(|_| !is_a_reading) {
            self.runner.running().remove(id);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            let _ = kill_process_group(id, Signal::KILL);
            self.runner.running().remove(id);
        }
    }
}

fn spawn(call: &HookCall) -> io::Result<Child> {
    let (program, arguments) = call
        .command
        .split_first()
        .ok_or(io::ErrorKind::InvalidInput)?;
    let (output, errors) = match call.occasion {
        Occasion::Reading { is_quiet: true, .. } => (Stdio::piped(), Stdio::null()),
        Occasion::Reading { .. } | Occasion::Hook(Hook::BeforeCreate, _) => {
            (Stdio::piped(), Stdio::piped())
        }
        Occasion::Hook(..) | Occasion::Route(_) => (Stdio::null(), Stdio::piped()),
    };
    Command::new(find(program, &call.folder).map_err(io::Error::other)?)
        .args(arguments)
        .current_dir(absolute(&call.folder)?)
        .env_clear()
        .envs(&call.variables.0)
        .stdin(if call.input.is_empty() {
            Stdio::null()
        } else {
            Stdio::piped()
        })
        .stdout(output)
        .stderr(errors)
        .process_group(0)
        .spawn()
}

/// A program that does not read its input is no failure.
async fn feed(pipe: Option<impl AsyncWrite + Unpin>, input: &[u8]) {
    if let Some(mut pipe) = pipe {
        let _ = pipe.write_all(input).await;
    }
}

async fn keep_output(pipe: Option<impl AsyncRead + Unpin>, output: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    let _ = (&mut pipe).take(KEPT_BYTES).read_to_end(output).await;
    discard(pipe).await;
}

async fn log_errors(pipe: Option<impl AsyncRead + Unpin>, name: &str) {
    let Some(mut pipe) = pipe else { return };
    let mut lines = BufReader::new((&mut pipe).take(LOGGED_BYTES)).split(b'\n');
    let (mut bytes, mut count) = (0, 0);
    while let Ok(Some(line)) = lines.next_segment().await {
        if !line.is_empty() {
            tracing::info!("{name}: {}", String::from_utf8_lossy(&line).escape_debug());
        }
        (bytes, count) = (bytes + line.len() as u64 + 1, count + 1);
        if bytes >= LOGGED_BYTES || count >= LOGGED_LINES {
            tracing::warn!("{name}: the rest of its error output is left out");
            break;
        }
    }
    discard(pipe).await;
}

async fn discard(mut pipe: impl AsyncRead + Unpin) {
    let mut buffer = vec![0; KEPT_BYTES as usize];
    let mut drained = 0;
    while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
        drained += read as u64;
        if drained > DRAINED_AT_FULL_SPEED {
            tokio::time::sleep(PAUSE_PAST_THE_LIMIT).await;
        }
    }
}
