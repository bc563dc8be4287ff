//! The shape that the four coding agents share: a command line in, JSON lines out.
//!
//! All four can exit 0 with nothing to show, so an answer needs a clean exit, the agent's own
//! word that it finished, and some text.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::{Access, Admitted, Failure, Reply, Request, ToolUse, child};
use crate::agents::answers::whole_return;
use crate::base::limits::AGENT_OUTPUT_BYTES;
use crate::base::{Tokens, text};
use crate::process::Finished;

/// A longer wait before a retry means a spent quota, not a busy moment.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) trait Agent {
    /// False for one that cannot be stopped from obeying the settings in its own directory.
    const RUNS_IN_CHECKOUT: bool;

    /// Adds the arguments and variables of one call, and writes the files they name.
    fn prepare(&self, call: &Call<'_>, command: &mut Command) -> io::Result<()>;

    /// What to send so that the model reads `prompt`.
    fn quote(&self, _call: &Call<'_>, prompt: String) -> String {
        prompt
    }

    /// A reason to stop it now, from a line of its stdout or stderr.
    fn watch(&self, line: &str) -> Option<String>;

    fn read(&self, events: impl Iterator<Item = Value>) -> Reading;

    /// The cause, if a line of its stderr tells of a failed tool call that has no event.
    fn tool_failure<'l>(&self, _line: &'l str) -> Option<&'l str> {
        None
    }
}

/// One call. Its paths have no symbolic links, as agents compare them with real ones.
pub(super) struct Call<'a> {
    pub seat: &'a Admitted,
    pub schema: Option<&'a Value>,
    pub budget_usd: Option<f64>,
    pub access: Access,
    pub attachments: Option<PathBuf>,
    /// The agent's working directory: the checkout, or an empty one.
    pub directory: PathBuf,
    /// For our own files; the agent's tools do not reach it.
    pub private: PathBuf,
}

impl Call<'_> {
    /// The `TMPDIR` of an agent that has tools.
    pub fn scratch(&self) -> PathBuf {
        self.private.join("tmp")
    }

    /// The directories that the agent may read.
    pub fn readable(&self) -> impl Iterator<Item = &Path> {
        let checkout = self.access.checkout();
        checkout.into_iter().chain(self.attachments.as_deref())
    }
}

/// What an agent's output says.
#[derive(Debug, Default)]
pub(super) struct Reading {
    /// Its latest message.
    pub text: String,
    pub earlier: Vec<String>,
    pub ending: Ending,
    pub tools: ToolUse,
    pub model: Option<String>,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
}

impl Reading {
    /// What the agent has said so far was not its last message.
    pub fn end_message(&mut self) {
        let message = std::mem::take(&mut self.text);
        self.earlier.extend(Some(message).filter(|it| !it.trim().is_empty()));
    }
}

#[derive(Debug, Default)]
pub(super) enum Ending {
    /// The output stops without saying how it went.
    #[default]
    Missing,
    Complete,
    Failed(String),
}

pub(super) async fn ask<A: Agent>(
    agent: &A,
    seat: &Admitted,
    request: &Request<'_>,
) -> Result<Reply, Failure> {
    let private = child::private_directory(request)?;
    let call = plan::<A>(seat, request, private.path()).map_err(child::unprepared)?;
    let mut command = child::command(seat, request, &call.directory)?;
    child::give_scratch(&mut command, request, &call.scratch())?;
    agent.prepare(&call, &mut command).map_err(child::unprepared)?;
    let input = agent.quote(&call, prompt(&call, request.prompt));
    let watch = |line: &[u8]| agent.watch(&String::from_utf8_lossy(line));
    let finished = child::run(command, input, request, AGENT_OUTPUT_BYTES, Some(&watch)).await?;
    Ok(reply(agent, &finished, request))
}

fn plan<'a, A: Agent>(
    seat: &'a Admitted,
    request: &Request<'a>,
    private: &Path,
) -> io::Result<Call<'a>> {
    let private = private.canonicalize()?;
    let access = match &request.access {
        Access::Text => Access::Text,
        Access::Read(checkout) => Access::Read(checkout.canonicalize()?),
        Access::Edit(checkout) => Access::Edit(checkout.canonicalize()?),
    };
    let directory = match access.checkout() {
        Some(checkout) if A::RUNS_IN_CHECKOUT => checkout.to_owned(),
        _ => {
            let empty = private.join("empty");
            std::fs::create_dir(&empty)?;
            empty
        }
    };
    Ok(Call {
        seat,
        schema: request.schema,
        budget_usd: request.budget_usd,
        access,
        attachments: request.attachments.map(Path::canonicalize).transpose()?,
        directory,
        private,
    })
}

fn prompt(call: &Call<'_>, brief: &str) -> String {
    match call.access.checkout() {
        Some(checkout) if checkout != call.directory => format!(
            "The repository is checked out in {}, which is not your working directory. Give your \
             tools absolute paths under it. In your answer, give paths from the repository's \
             root.\n\n{brief}",
            checkout.display()
        ),
        // The agent would take it for one of its own commands and call no model.
        _ if brief.trim_start().starts_with('/') => format!("The request follows.\n\n{brief}"),
        _ => brief.to_owned(),
    }
}

pub(super) fn reply(agent: &impl Agent, finished: &Finished, request: &Request<'_>) -> Reply {
    let stdout = String::from_utf8_lossy(&finished.stdout);
    let mut reading = agent.read(stdout.lines().filter_map(event));
    for line in String::from_utf8_lossy(&finished.stderr).lines() {
        if let Some(cause) = agent.tool_failure(line) {
            reading.tools.add_failure(cause);
        }
    }
    if request.is_review {
        reading.text = whole_return(&reading.earlier, reading.text);
    }
    let stated = match &reading.ending {
        Ending::Failed(cause) => Some(cause.as_str()),
        Ending::Missing | Ending::Complete => None,
    };
    let failure = child::failure(finished, request, AGENT_OUTPUT_BYTES, stated, &reading.text);
    let failed =
        |cause: &str| Failure::Failed { cause: cause.into(), partial: reading.text.clone() };
    let text = match (failure, &reading.ending) {
        (Some(failure), _) => Err(failure),
        (None, Ending::Failed(cause)) => Err(failed(cause)),
        (None, Ending::Missing) => Err(failed("the agent's output ended before its result")),
        (None, Ending::Complete) if reading.text.trim().is_empty() => {
            Err(failed("the model's reply was empty"))
        }
        (None, Ending::Complete) => Ok(reading.text),
    };
    Reply {
        text,
        earlier: reading.earlier,
        tools: reading.tools,
        model_reported: reading.model,
        tokens: reading.tokens,
        cost_usd: reading.cost_usd,
    }
}

/// A reason to stop an agent that is about to wait `seconds` after the provider's `answer`.
pub(super) fn waits_too_long(answer: &str, seconds: f64) -> Option<String> {
    (seconds > LONGEST_WAIT.as_secs_f64()).then(|| {
        let wait = text::duration(seconds);
        format!("the provider answered {answer} and asks for a wait of {wait}")
    })
}

/// `None` for a line that is no event, such as a wrapper script's greeting.
pub(super) fn event(line: &str) -> Option<Value> {
    serde_json::from_str(line).ok()
}

/// The string at a JSON pointer, or an empty one.
pub(super) fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    let found = value.pointer(pointer).and_then(Value::as_str);
    found.unwrap_or_default()
}

/// The sum of the counts at some JSON pointers; a missing one is zero.
pub(super) fn sum_at(value: &Value, pointers: &[&str]) -> u64 {
    let counts = pointers.iter().filter_map(|at| value.pointer(at)?.as_u64());
    counts.fold(0, u64::saturating_add)
}

/// The first of `words` that says anything, as the cause of a failure.
pub(super) fn failed<'a>(words: impl IntoIterator<Item = &'a str>) -> Ending {
    let cause = words.into_iter().find(|words| !words.trim().is_empty());
    Ending::Failed(cause.unwrap_or("the agent reported an error without a message").into())
}
