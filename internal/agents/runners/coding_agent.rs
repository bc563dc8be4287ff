//! The shape that the four coding agents share: a command line in, JSON lines out.
//!
//! All four can exit 0 with nothing to show, so an answer needs a clean exit, the agent's own
//! word that it finished, and some text.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::child;
use super::relay::ToolSocket;
use super::request::{Access, Failure, ModelReply, ModelRequest, ToolUse};
use super::target::ModelTarget;
use crate::agents::answers::whole_return;
use crate::base::limits::AGENT_OUTPUT_BYTES;
use crate::base::{Tokens, text};
use crate::process::{Finished, Input};

/// A longer wait before a retry means a spent quota, not a busy moment.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) trait AgentProgram {
    /// False for one that cannot be stopped from obeying the settings in its own directory.
    const RUNS_IN_CHECKOUT: bool;

    /// Adds the arguments and variables of one call, and writes the files they name.
    fn prepare(&self, call: &AgentCall<'_>, command: &mut Command) -> io::Result<()>;

    /// What to send so that the model reads `prompt`.
    fn quote(&self, _call: &AgentCall<'_>, prompt: String) -> String {
        prompt
    }

    /// A reason to stop it now, from a line of its stdout or stderr.
    fn watch(&self, line: &str) -> Option<String>;

    /// Makes sense of its stdout, which is one JSON event a line.
    fn read(&self, events: impl Iterator<Item = Value>) -> AgentOutput;

    /// The cause, if a line of its stderr tells of a failed tool call that has no event.
    fn tool_failure<'l>(&self, _line: &'l str) -> Option<&'l str> {
        None
    }
}

/// One call. Its paths have no symbolic links, as agents compare them with real ones.
pub(super) struct AgentCall<'a> {
    pub target: &'a ModelTarget,
    pub schema: Option<&'a Value>,
    pub budget_usd: Option<f64>,
    pub access: Access,
    pub attachments: Option<PathBuf>,
    /// The agent's working directory: the checkout, or an empty one.
    pub directory: PathBuf,
    /// The command that starts the MCP server of the `run` tool, if it is to have that by this way.
    pub tool_server: Option<Vec<String>>,
    pub timeout: Duration,
    /// For our own files; the agent's tools do not reach it.
    pub private: PathBuf,
}

impl AgentCall<'_> {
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
pub(super) struct AgentOutput {
    /// Its latest message.
    pub text: String,
    pub earlier: Vec<String>,
    pub ending: AgentEnding,
    pub tools: ToolUse,
    pub model: Option<String>,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
}

impl AgentOutput {
    /// Why its text is no answer, even after a clean exit.
    fn shortfall(&self) -> Option<String> {
        let cause = match &self.ending {
            AgentEnding::Failed(cause) => cause.as_str(),
            AgentEnding::Missing => "the agent's output ended before its result",
            AgentEnding::Complete if self.text.trim().is_empty() => "the model's reply was empty",
            AgentEnding::Complete => return None,
        };
        Some(cause.to_owned())
    }

    /// What the agent has said so far was not its last message.
    pub fn end_message(&mut self) {
        let message = std::mem::take(&mut self.text);
        if !message.trim().is_empty() {
            self.earlier.push(message);
        }
    }
}

/// The agent's own word on how the call went.
#[derive(Debug, Default)]
pub(super) enum AgentEnding {
    /// The output stops without saying how it went.
    #[default]
    Missing,
    Complete,
    Failed(String),
}

pub(super) async fn ask<A: AgentProgram>(
    agent: &A,
    target: &ModelTarget,
    request: &ModelRequest<'_>,
) -> Result<ModelReply, Failure> {
    let private = child::private_directory(request)?;
    let mut call = plan::<A>(target, request, private.path()).map_err(child::unprepared)?;
    // Where no socket can be made, the agent goes without the tool, and its record says so.
    let socket = request.tool.and_then(|_| ToolSocket::open(&call.private).ok());
    call.tool_server = socket.as_ref().and_then(|socket| socket.relay_command().ok());
    let (command, brief) = command_and_brief(agent, &call, request)?;
    let watch = |line: &[u8]| agent.watch(&String::from_utf8_lossy(line));
    let running =
        child::run(command, Input::Bytes(brief.into()), request, AGENT_OUTPUT_BYTES, Some(&watch));
    let finished = match socket.as_ref().zip(request.tool) {
        None => running.await?,
        Some((socket, tool)) => tokio::select! {
            finished = running => finished?,
            never = socket.serve(tool) => match never {},
        },
    };
    Ok(reply(agent, &finished, request))
}

pub(super) fn command_and_brief(
    agent: &impl AgentProgram,
    call: &AgentCall<'_>,
    request: &ModelRequest<'_>,
) -> Result<(Command, String), Failure> {
    let mut command = child::command(call.target, request, &call.directory)?;
    child::give_scratch(&mut command, request, &call.scratch())?;
    agent.prepare(call, &mut command).map_err(child::unprepared)?;
    Ok((command, agent.quote(call, prompt(call, request.prompt))))
}

pub(super) fn plan<'a, A: AgentProgram>(
    target: &'a ModelTarget,
    request: &ModelRequest<'a>,
    private: &Path,
) -> io::Result<AgentCall<'a>> {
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
    Ok(AgentCall {
        target,
        schema: request.schema,
        budget_usd: request.budget_usd,
        access,
        attachments: request.attachments.map(Path::canonicalize).transpose()?,
        directory,
        tool_server: None,
        timeout: request.timeout,
        private,
    })
}

fn prompt(call: &AgentCall<'_>, brief: &str) -> String {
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

/// What an agent that has ended comes to.
pub(super) fn reply(
    agent: &impl AgentProgram,
    finished: &Finished,
    request: &ModelRequest<'_>,
) -> ModelReply {
    let stdout = String::from_utf8_lossy(&finished.stdout);
    let mut output = agent.read(stdout.lines().filter_map(event));
    for line in String::from_utf8_lossy(&finished.stderr).lines() {
        if let Some(cause) = agent.tool_failure(line) {
            output.tools.add_failure(cause);
        }
    }
    if request.is_review {
        output.text = whole_return(&output.earlier, output.text);
    }
    let stated = match &output.ending {
        AgentEnding::Failed(cause) => Some(cause.as_str()),
        AgentEnding::Missing | AgentEnding::Complete => None,
    };
    let failure = child::failure(finished, request, AGENT_OUTPUT_BYTES, stated, &output.text);
    let text = match (failure, output.shortfall()) {
        (Some(failure), _) => Err(failure),
        (None, Some(cause)) => Err(Failure::Failed { cause, partial: output.text }),
        (None, None) => Ok(output.text),
    };
    ModelReply {
        text,
        earlier: output.earlier,
        tools: output.tools,
        run_tool: None,
        model_reported: output.model,
        tokens: output.tokens,
        cost_usd: output.cost_usd,
    }
}

/// A reason to stop an agent that is about to wait `seconds` after the provider's `answer`.
pub(super) fn waits_too_long(answer: &str, seconds: f64) -> Option<String> {
    if seconds <= LONGEST_WAIT.as_secs_f64() || seconds.is_nan() {
        return None;
    }
    let wait = text::duration(seconds);
    Some(format!("the provider answered {answer} and asks for a wait of {wait}"))
}

/// `None` for a line that is no event, such as a wrapper script's greeting.
pub(super) fn event(line: &str) -> Option<Value> {
    serde_json::from_str(line).ok()
}

/// The first of `words` that says anything, as the cause of a failure.
pub(super) fn failed<'a>(words: impl IntoIterator<Item = &'a str>) -> AgentEnding {
    let cause = words.into_iter().find(|words| !words.trim().is_empty());
    AgentEnding::Failed(cause.unwrap_or("the agent reported an error without a message").into())
}
