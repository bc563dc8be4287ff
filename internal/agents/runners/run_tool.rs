//! The one tool that we give agents: `run`, a shell command in the sandbox.
//!
//! Every runner's calls end here, in our own process. The coding agents speak MCP to it, and the
//! `http` runner uses function calling.

use std::cell::Cell;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agents::prompts::as_data;
use crate::base::{CommitId, RunId};
use crate::process::Input;
use crate::sandbox::{Files, Job, Sandbox, limits_in_words};

pub const NAME: &str = "run";
/// The name of our MCP server, which agents put before that of the tool.
pub const SERVER: &str = "implement";

const MOST_COMMANDS: u32 = 200;
const LONGEST_COMMAND: Duration = Duration::from_mins(10);
/// Every agent takes a result of this size whole.
const RESULT_BYTES: usize = 24_000;
/// opencode drops what comes after 2,000 lines, and with it the exit code.
const RESULT_LINES: usize = 1_900;

/// Where an agent's commands run.
#[derive(Clone)]
pub struct Workbench {
    pub sandbox: Sandbox,
    pub change: Files,
    pub base: CommitId,
}

#[derive(Deserialize, Serialize)]
pub struct RunArguments {
    pub command: String,
    #[serde(default)]
    pub base: Option<bool>,
}

/// Is told of each command: when it starts, and again with its result.
pub type CommandObserver<'a> = Box<dyn Fn(&RunArguments, Option<&str>) + 'a>;

/// The tool, for one call to a model.
pub struct RunTool<'a> {
    bench: &'a Workbench,
    owner: &'a RunId,
    timeout: Duration,
    observer: CommandObserver<'a>,
    is_offered: Cell<bool>,
    commands: Cell<u32>,
}

impl<'a> RunTool<'a> {
    /// A command may take half of `call_timeout`, so that the model can still answer after one that hangs.
    pub fn new(
        bench: &'a Workbench,
        owner: &'a RunId,
        call_timeout: Duration,
        observer: CommandObserver<'a>,
    ) -> Self {
        let timeout = LONGEST_COMMAND.min(call_timeout / 2);
        Self {
            bench,
            owner,
            timeout,
            observer,
            is_offered: Cell::new(false),
            commands: Cell::new(0),
        }
    }

    /// Whether the model was offered the tool. Most agents carry on without a word if they cannot load it.
    pub fn is_offered(&self) -> bool {
        self.is_offered.get()
    }

    pub(super) fn set_offered(&self, is_offered: bool) {
        self.is_offered.set(is_offered);
    }

    pub fn commands(&self) -> u32 {
        self.commands.get()
    }

    pub(super) fn description(&self) -> String {
        let files = if self.bench.change.edits.is_some() {
            "It sees your edits, and the files that it changes or makes there become part of them, \
             so keep scratch files in /tmp, which lasts for one command."
        } else {
            "Each command gets a fresh copy, so write and run a script in the same command."
        };
        format!(
            "Runs a shell command at the root of the repository, in a sandbox with the project's \
             installed dependencies, no network and no .git. {files} A command gets {}.",
            limits_in_words(self.timeout)
        )
    }

    pub(super) fn parameters() -> Value {
        json!({
            "type": "object",
            "properties": {
                "command": {"type": "string", "description": "A script for sh."},
                "base": {"type": "boolean", "description": "Run it on the code before the change."},
            },
            "required": ["command"],
        })
    }

    /// Runs a command, and returns what to tell the model. A failure is told like any other result.
    pub(super) async fn call(&self, arguments: &Value) -> String {
        let arguments = match RunArguments::deserialize(arguments) {
            Ok(arguments) => arguments,
            Err(cause) => {
                return format!("Nothing was run, because the arguments are wrong: {cause}");
            }
        };
        if self.commands.get() == MOST_COMMANDS {
            return format!(
                "Nothing was run: you have reached the limit of {MOST_COMMANDS} commands. Answer now."
            );
        }
        self.commands.update(|count| count + 1);
        (self.observer)(&arguments, None);

        let files = match arguments.base {
            Some(true) => self.bench.change.at(&self.bench.base),
            _ => self.bench.change.clone(),
        };
        let job = Job::shell(&arguments.command, files, self.timeout);
        let result = match self.bench.sandbox.run(job, Input::NONE, self.owner.as_str()).await {
            Ok(outcome) => within_lines(&outcome.transcript(RESULT_BYTES)),
            Err(error) => format!("[{}]", error.message),
        };
        (self.observer)(&arguments, Some(&result));
        as_data(&result, "output")
    }

    /// The reply to a message of the Model Context Protocol. A notification gets none.
    pub(super) async fn answer_mcp(&self, message: &Value) -> Option<Value> {
        let id = message.get("id")?;
        let parameters = &message["params"];
        let result = match message["method"].as_str()? {
            "initialize" => json!({
                "protocolVersion": parameters["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": env!("CARGO_PKG_VERSION")},
            }),
            "ping" => json!({}),
            "tools/list" => {
                self.set_offered(true);
                let tool = json!({"name": NAME, "description": self.description(), "inputSchema": Self::parameters()});
                json!({"tools": [tool]})
            }
            "tools/call" if parameters["name"] == NAME => {
                json!({"content": [{"type": "text", "text": self.call(&parameters["arguments"]).await}]})
            }
            _ => {
                let error = json!({"code": -32601, "message": "there is no such method"});
                return Some(json!({"jsonrpc": "2.0", "id": id, "error": error}));
            }
        };
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }
}

fn within_lines(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    if lines.len() <= RESULT_LINES {
        return text.to_owned();
    }
    let head = &lines[..RESULT_LINES / 4];
    let tail = &lines[lines.len() - RESULT_LINES * 3 / 4..];
    let left_out = lines.len() - head.len() - tail.len();
    format!("{}\n[{left_out} lines left out]\n{}", head.join("\n"), tail.join("\n"))
}
