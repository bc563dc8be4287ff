//! One child from start to end: feeding it, reading it, and stopping it in time.

use std::io;
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::environment::words;
use super::family::ProcessFamily;
use super::interrupt::{interrupted, is_interrupted};
use crate::base::limits::MIB;

/// Between SIGTERM and SIGKILL. Agents use it to end the commands they started.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_BYTES: usize = 64 * 1024;
/// How much is read from a pipe at a time.
const CHUNK: usize = 16 * 1024;
/// How long a pipe may be quiet before the [`Watch`] is called anyway.
const SILENCE: Duration = Duration::from_secs(1);
/// The longest single sleep of a [`deadline`].
const STEP: Duration = Duration::from_millis(250);

pub struct Child<'a> {
    /// Made by [`super::command`].
    pub command: Command,
    pub input: Input,
    pub timeout: Duration,
    /// The name by which [`super::sweep`] finds its processes if we die first.
    pub owner: &'a str,
    /// How much of stdout to keep. Of stderr only the end is ever kept.
    pub output: Output,
    pub watch: Option<Watch<'a>>,
}

/// What a child reads.
pub enum Input {
    Bytes(Vec<u8>),
    /// Whatever is sent, until the sender is dropped.
    Messages(UnboundedReceiver<Vec<u8>>),
    /// Our own stdin.
    Inherited,
}

impl Input {
    pub const NONE: Self = Self::Bytes(Vec::new());
}

/// How much of a stream is kept, in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Output {
    /// All of it. A child that prints more is stopped.
    Whole(usize),
    /// Only its end, however much is printed.
    Tail(usize),
}

/// Sees each line of stdout and of stderr as it comes, and an empty one after each second of
/// silence. Returning a reason stops the child.
pub type Watch<'a> = &'a dyn Fn(&[u8]) -> Option<String>;

#[derive(Debug)]
pub struct Finished {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Exited(ExitStatus),
    TimedOut,
    /// It printed more than [`Output::Whole`] allows.
    Flooded,
    /// By the watch, for this reason.
    Stopped(String),
    Interrupted,
}

/// Runs a child to its end. An error means that it could not be started or waited for.
///
/// When this returns, or is dropped, everything the child started has been killed.
pub async fn run(child: Child<'_>) -> io::Result<Finished> {
    if is_interrupted() {
        return Ok(Finished { end: End::Interrupted, stdout: Vec::new(), stderr: Vec::new() });
    }
    let command_line = std::iter::once(child.command.get_program()).chain(child.command.get_args());
    tracing::debug!("launch {}", words(command_line));
    let (family, mut process) =
        ProcessFamily::start(piped(child.command, &child.input), child.owner)?;
    let mut stdout = PipeCapture::new(process.stdout.take(), child.output, child.watch);
    let mut stderr =
        PipeCapture::new(process.stderr.take(), Output::Tail(STDERR_BYTES), child.watch);
    let stdin = process.stdin.take();

    let mut end = tokio::select! {
        // An answer that is complete has been paid for, whatever else happened at that moment.
        biased;
        status = process.wait() => End::Exited(status?),
        () = interrupted() => End::Interrupted,
        () = deadline(child.timeout) => process.try_wait()?.map_or(End::TimedOut, End::Exited),
        end = feed(stdin, child.input) => end,
        end = first(stdout.read(), stderr.read()) => end,
    };
    if !matches!(end, End::Exited(_)) {
        // Its pipes are still read during the grace period, or a full one would keep it from ending.
        family.signal(Signal::TERM);
        tokio::select! {
            biased;
            _ = process.wait() => {}
            () = sleep(GRACE) => {}
            () = async { loop { first(stdout.read(), stderr.read()).await; } } => {}
        }
    }
    drop(family);

    stderr.drain();
    let late = stdout.drain();
    if let End::Exited(status) = end {
        // A service manager signals all our processes at once, and the child may go first.
        let shared_our_signal = !status.success() && is_interrupted();
        end = if shared_our_signal { End::Interrupted } else { late.unwrap_or(end) };
    }
    Ok(Finished { end, stdout: stdout.into_bytes(), stderr: stderr.into_bytes() })
}

/// Ends once this process has been awake for `limit`. After Ctrl-Z, a plain timer would fire at once
/// and throw away answers that arrived in time. Here a suspension of any length counts as one step.
pub async fn deadline(limit: Duration) {
    let mut left = limit;
    while !left.is_zero() {
        let step = left.min(STEP);
        sleep(step).await;
        left -= step;
    }
}

fn piped(mut command: Command, input: &Input) -> Command {
    // Some programs trust `PWD` over their real directory, and `current_dir` leaves it alone.
    if let Some(directory) = command.get_current_dir().map(ToOwned::to_owned) {
        command.env("PWD", directory);
    }
    let stdin = if matches!(input, Input::Inherited) { Stdio::inherit() } else { Stdio::piped() };
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Writes the input and closes the pipe. Never ends: a child is free not to read.
async fn feed(stdin: Option<ChildStdin>, input: Input) -> End {
    match (stdin, input) {
        (Some(mut stdin), Input::Bytes(bytes)) => {
            stdin.write_all(&bytes).await.ok();
        }
        (Some(mut stdin), Input::Messages(mut messages)) => {
            while let Some(message) = messages.recv().await {
                stdin.write_all(&message).await.ok();
            }
        }
        _ => {}
    }
    std::future::pending().await
}

/// Polls both in random order, so that a flood on one pipe cannot starve the other.
async fn first(one: impl Future<Output = End>, other: impl Future<Output = End>) -> End {
    tokio::select! {
        end = one => end,
        end = other => end,
    }
}

/// Collects what a child prints to one pipe, in bounded memory.
struct PipeCapture<'a, Pipe> {
    /// `None` once the other end is closed.
    pipe: Option<Pipe>,
    keep: Output,
    bytes: Vec<u8>,
    watch: Option<Watch<'a>>,
    /// Where in `bytes` the line that `watch` has not yet seen begins.
    line_start: usize,
}

impl<'a, Pipe: AsyncRead + AsFd + Unpin> PipeCapture<'a, Pipe> {
    fn new(pipe: Option<Pipe>, keep: Output, watch: Option<Watch<'a>>) -> Self {
        Self { pipe, keep, bytes: Vec::new(), watch, line_start: 0 }
    }

    /// Reads until there is a reason to stop the child, which for most children is never.
    /// Cancelling it loses nothing.
    async fn read(&mut self) -> End {
        let mut chunk = vec![0; CHUNK];
        while let Some(pipe) = &mut self.pipe {
            let end = match timeout(SILENCE, pipe.read(&mut chunk)).await {
                Ok(Ok(0) | Err(_)) => break,
                Ok(Ok(length)) => self.append(&chunk[..length]),
                Err(_) => self.watch.and_then(|watch| watch(b"")).map(End::Stopped),
            };
            if let Some(end) = end {
                return end;
            }
        }
        self.pipe = None;
        std::future::pending().await
    }

    /// Takes what is already in the pipe. Waiting for it to close would mean waiting for whoever
    /// inherited its other end.
    fn drain(&mut self) -> Option<End> {
        let pipe = self.pipe.take()?;
        let mut chunk = [0; CHUNK];
        let mut end = None;
        // A pipe holds a mebibyte at most; more would be coming from a writer that is still alive.
        for _ in 0..MIB / CHUNK {
            match rustix::io::read(&pipe, &mut chunk) {
                Ok(0) | Err(_) => break,
                Ok(length) => end = end.or(self.append(&chunk[..length])),
            }
        }
        end
    }

    fn into_bytes(mut self) -> Vec<u8> {
        if let Output::Tail(most) = self.keep {
            self.keep_last(most);
        }
        self.bytes
    }

    /// Keeps `chunk`, and says if that is a reason to stop the child.
    fn append(&mut self, chunk: &[u8]) -> Option<End> {
        match self.keep {
            Output::Whole(limit) if self.bytes.len() + chunk.len() > limit => {
                self.pipe = None;
                return Some(End::Flooded);
            }
            // Trimming only at twice the size keeps the copying linear.
            Output::Tail(most) if self.bytes.len() / 2 > most => self.keep_last(most),
            _ => {}
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(chunk);
        self.show_lines(start).map(End::Stopped)
    }

    /// Shows the watch each line that ends at `from` or later, until it gives a reason to stop.
    fn show_lines(&mut self, from: usize) -> Option<String> {
        let watch = self.watch?;
        for end in from..self.bytes.len() {
            if self.bytes[end] != b'\n' {
                continue;
            }
            let line = &self.bytes[self.line_start..end];
            self.line_start = end + 1;
            if let Some(reason) = watch(line) {
                return Some(reason);
            }
        }
        None
    }

    fn keep_last(&mut self, most: usize) {
        let surplus = self.bytes.len().saturating_sub(most);
        self.bytes.drain(..surplus);
        self.line_start = self.line_start.saturating_sub(surplus);
    }
}
