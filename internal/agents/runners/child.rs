//! What every runner that is a program shares: its command, its variables and how it may end. The
//! `command` runner needs no more than that, so it is here too.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::request::{Failure, ModelReply, ModelRequest};
use super::target::{ModelTarget, Transport};
use crate::base::limits::{MIB, RETURN_BYTES};
use crate::base::{Class, text};
use crate::process::{self, Child, End, Finished, Input, Output, Scratch, Watch};

/// How many of stderr's last lines explain a failure, and in how many bytes.
const LAST_LINES: usize = 8;
const LAST_BYTES: usize = 700;
const QUERY_OWNER: &str = "query";
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);

/// The `command` runner: any program that reads a brief on stdin and prints its return.
pub(super) async fn ask_command(
    target: &ModelTarget,
    request: &ModelRequest<'_>,
) -> Result<ModelReply, Failure> {
    let private = private_directory(request)?;
    let directory = request.access.checkout().unwrap_or(private.path());
    let mut command = command(target, request, directory)?;
    give_scratch(&mut command, request, private.path())?;
    let finished =
        run(command, Input::Bytes(request.prompt.into()), request, RETURN_BYTES, None).await?;
    let printed = text::decode(&finished.stdout);
    match failure(&finished, request, RETURN_BYTES, None, &printed) {
        Some(failure) => Err(failure),
        None => Ok(ModelReply::new(Ok(printed))),
    }
}

/// The target's program with its configured arguments, set to run in `directory`.
pub(super) fn command(
    target: &ModelTarget,
    request: &ModelRequest<'_>,
    directory: &Path,
) -> Result<Command, Failure> {
    let mut command = program(target).map_err(Failure::NotStarted)?;
    command
        .current_dir(directory)
        .env("IMPLEMENT_RUN", request.run.as_str())
        .env("IMPLEMENT_ROLE", request.role.as_str())
        .env("IMPLEMENT_INDEX", request.index.to_string())
        .env("IMPLEMENT_ROUND", request.round.to_string())
        .env("IMPLEMENT_CLASS", target.class.as_ref().map_or("", Class::as_str))
        .env("IMPLEMENT_MODEL", target.route.to_string())
        .envs(request.env.iter().cloned());
    Ok(command)
}

fn program(target: &ModelTarget) -> Result<Command, String> {
    let Transport::Program { name, arguments } = &target.transport else {
        return Err(format!("`{}` is no program", target.runner));
    };
    let path = target.locate(name).map_err(|error| error.message)?;
    let mut command = process::command(path);
    command.args(arguments);
    Ok(command)
}

/// What the target's program prints when it is given `arguments`, with which it must call no model.
/// It runs in an empty directory. The error says how it failed.
pub(super) async fn query(target: &ModelTarget, arguments: &[&str]) -> Result<String, String> {
    let directory = Scratch::new(QUERY_OWNER).map_err(|cause| cause.to_string())?;
    let mut command = program(target)?;
    command.args(arguments).current_dir(directory.path());
    let child = Child {
        command,
        input: Input::NONE,
        timeout: QUERY_TIMEOUT,
        owner: QUERY_OWNER,
        output: Output::Whole(MIB),
        watch: None,
    };
    let finished = process::run(child).await.map_err(|cause| cause.to_string())?;
    match finished.end {
        End::Exited(status) if status.success() => {
            Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
        }
        End::Exited(status) => Err(describe_exit(status, &finished)),
        _ => Err("it did not finish".into()),
    }
}

/// A directory of the call's own, which is removed when this is dropped.
pub(super) fn private_directory(request: &ModelRequest<'_>) -> Result<Scratch, Failure> {
    Scratch::new(request.run.as_str()).map_err(unprepared)
}

/// Points `TMPDIR` at `scratch`, a directory of the call's own, for an agent that works in our
/// checkout. Its brief sends scratch files there, since one in the checkout would void the round.
pub(super) fn give_scratch(
    command: &mut Command,
    request: &ModelRequest<'_>,
    scratch: &Path,
) -> Result<(), Failure> {
    if request.access.checkout().is_some() {
        std::fs::create_dir_all(scratch).map_err(unprepared)?;
        command.env("TMPDIR", scratch);
    }
    Ok(())
}

pub(super) fn unprepared(cause: io::Error) -> Failure {
    Failure::NotStarted(format!("cannot prepare the agent's directory: {cause}"))
}

pub(super) async fn run(
    command: Command,
    input: Input,
    request: &ModelRequest<'_>,
    limit: usize,
    watch: Option<Watch<'_>>,
) -> Result<Finished, Failure> {
    let program = command.get_program().display().to_string();
    let child = Child {
        command,
        input,
        timeout: request.timeout,
        owner: request.run.as_str(),
        output: Output::Whole(limit),
        watch,
    };
    process::run(child)
        .await
        .map_err(|cause| Failure::NotStarted(format!("cannot run {program}: {cause}")))
}

/// The failure that a child's ending amounts to; `None` for exit 0.
///
/// `stated` is the error in the child's own output, which explains an exit better than stderr.
pub(super) fn failure(
    finished: &Finished,
    request: &ModelRequest<'_>,
    limit: usize,
    stated: Option<&str>,
    partial: &str,
) -> Option<Failure> {
    let cause = match (&finished.end, stated) {
        (End::Exited(status), _) if status.success() => return None,
        (End::Interrupted, _) => return Some(Failure::Interrupted),
        (End::TimedOut, _) => request.timeout_message(),
        (End::Flooded, _) => format!("printed more than the limit of {} MiB", limit / MIB),
        (End::Stopped(reason), _) => reason.clone(),
        (End::Exited(_), Some(stated)) => stated.to_owned(),
        (End::Exited(status), None) => describe_exit(*status, finished),
    };
    Some(Failure::Failed { cause, partial: partial.to_owned() })
}

fn describe_exit(status: ExitStatus, finished: &Finished) -> String {
    let how = match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("was killed ({status})"),
    };
    // A spent quota, say, is often reported on stdout.
    for stream in [&finished.stderr, &finished.stdout] {
        let words = last_words(stream);
        if !words.is_empty() {
            return format!("{how}: {words}");
        }
    }
    how
}

/// The end of a stream without stack frames. Lines stay whole, so that a key in one is still
/// recognised and redacted.
fn last_words(stream: &[u8]) -> String {
    let stream = String::from_utf8_lossy(stream);
    let mut kept = Vec::new();
    let mut length = 0;
    for line in stream.lines().map(str::trim).rev().filter(|line| !is_noise(line)) {
        length += line.len();
        if kept.len() == LAST_LINES || (length > LAST_BYTES && !kept.is_empty()) {
            break;
        }
        kept.insert(0, line);
    }
    kept.join(" ")
}

fn is_noise(line: &str) -> bool {
    line.is_empty()
        || line.starts_with("at ")
        || line.ends_with(": <unknown>")
        // Codex always advises trusting the project, which would let the reviewed branch run code.
        || line.contains("codex exec --trust")
}
