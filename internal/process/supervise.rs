//! One child from start to end: feeding it, reading it, and stopping it in time.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::time::sleep;

use super::capture::{Capture, Output, Watch};
use super::family::Family;
use super::{deadline, interrupted, is_interrupted};

/// Between SIGTERM and SIGKILL. Agents use it to end the commands they started.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_BYTES: usize = 64 * 1024;

pub struct Child<'a> {
    /// Made by [`super::command`].
    pub command: Command,
    pub input: Vec<u8>,
    pub timeout: Duration,
    /// The name by which [`super::sweep`] finds its processes if we die first.
    pub owner: &'a str,
    /// How much of stdout to keep. Of stderr only the end is ever kept.
    pub output: Output,
    pub watch: Option<Watch<'a>>,
}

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
    tracing::debug!(
        "launch {}",
        super::words(std::iter::once(child.command.get_program()).chain(child.command.get_args()))
    );
    let (family, mut process) = Family::start(piped(child.command), child.owner)?;
    let mut stdout = Capture::new(process.stdout.take(), child.output, child.watch);
    let mut stderr = Capture::new(process.stderr.take(), Output::Tail(STDERR_BYTES), child.watch);
    let stdin = process.stdin.take();

    let mut end = tokio::select! {
        // An answer that is complete has been paid for, whatever else happened at that moment.
        biased;
        status = process.wait() => End::Exited(status?),
        () = interrupted() => End::Interrupted,
        () = deadline(child.timeout) => process.try_wait()?.map_or(End::TimedOut, End::Exited),
        end = feed(stdin, &child.input) => end,
        end = first(stdout.read(), stderr.read()) => end,
    };
    if !matches!(end, End::Exited(_)) {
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

fn piped(mut command: Command) -> Command {
    // Some programs trust `PWD` over their real directory, and `current_dir` leaves it alone.
    if let Some(directory) = command.get_current_dir().map(ToOwned::to_owned) {
        command.env("PWD", directory);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Writes the input and closes the pipe. Never ends: a child is free not to read.
async fn feed(stdin: Option<ChildStdin>, input: &[u8]) -> End {
    if let Some(mut stdin) = stdin {
        stdin.write_all(input).await.ok();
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
