//! The `claude` runner: its command line, what keeps it in our checkout, and its events.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::claude_tool;
use super::coding_agent::{
    self, AgentCall, AgentEnding, AgentOutput, AgentProgram, event, failed, waits_too_long,
};
use super::json::{elements, sum_at, text_at};
use super::request::{Access, Failure, ModelReply, ModelRequest};
use super::target::ModelTarget;
use crate::base::Tokens;

/// The first version that has `--permission-prompts`.
pub(super) const OLDEST: [u32; 3] = [2, 1, 259];

#[derive(Default)]
pub(super) struct Claude;

pub(super) async fn ask(
    target: &ModelTarget,
    request: &ModelRequest<'_>,
) -> Result<ModelReply, Failure> {
    match request.tool {
        Some(tool) => claude_tool::ask(&Claude, target, request, tool).await,
        None => coding_agent::ask(&Claude, target, request).await,
    }
}

impl AgentProgram for Claude {
    const RUNS_IN_CHECKOUT: bool = true;

    fn prepare(&self, call: &AgentCall<'_>, command: &mut Command) -> io::Result<()> {
        let (mode, tools) = match call.access {
            Access::Text => ("dontAsk", ""),
            Access::Read(_) => ("dontAsk", "Read,Grep,Glob"),
            Access::Edit(_) => ("acceptEdits", "Read,Grep,Glob,Edit,Write"),
        };
        command
            .args(["-p", "--output-format", "stream-json", "--verbose"])
            .arg("--no-session-persistence")
            // `--restricted` would shut out the branch's settings as well, but with them the
            // user's own gateway and key helper.
            .args(["--setting-sources", "user", "--safe-mode"])
            .args(["--managed-settings", &confinement(call).to_string()])
            .args(["--strict-mcp-config", "--disable-slash-commands"])
            .args(["--permission-prompts", "none", "--permission-mode", mode])
            .args(["--tools", tools, "--model", call.target.route.model()])
            // Without these it inlines `@path`, changes model by itself and retries for minutes.
            .env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1")
            .env("CLAUDE_CODE_NO_MODEL_FALLBACK", "1")
            .env("CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP", "1")
            .env("CLAUDE_CODE_MAX_RETRIES", "2");
        if let Some(effort) = &call.target.effort {
            command.args(["--effort", effort]);
        }
        if let Some(schema) = call.schema {
            command.args(["--json-schema", &with_optional_extras(schema).to_string()]);
        }
        if let Some(left) = call.budget_usd {
            command.args(["--max-budget-usd", &format!("{:.4}", left.max(0.0001))]);
        }
        if let Some(attachments) = &call.attachments {
            let no_edits = format!("Edit(/{}/**)", attachments.display());
            command.arg("--add-dir").arg(attachments);
            command.args(["--disallowedTools", &no_edits]);
        }
        Ok(())
    }

    fn watch(&self, line: &str) -> Option<String> {
        let retry = event(line).filter(|event| event["subtype"] == "api_retry")?;
        let answer = format!("{} ({})", retry["error_status"], text_at(&retry, "/error"));
        waits_too_long(&answer, retry["retry_delay_ms"].as_f64()? / 1000.0)
    }

    fn read(&self, events: impl Iterator<Item = Value>) -> AgentOutput {
        let mut output = AgentOutput::default();
        // At its output limit the model is told to go on, and the result has the last piece alone.
        let mut earlier_pieces = String::new();
        // Handing in the answer is a tool call too, but not one that looks at anything.
        let mut answer_ids = Vec::new();
        for event in events {
            match text_at(&event, "/type") {
                "assistant" => read_message(&mut output, &event["message"], &mut answer_ids),
                "user" if is_told_to_go_on(&event) => {
                    earlier_pieces.clone_from(&output.text);
                }
                "user" => {
                    earlier_pieces.clear();
                    output.end_message();
                    count_tools(&mut output, &event["message"], &answer_ids);
                }
                "result" => read_result(&mut output, &event, &earlier_pieces),
                _ => {}
            }
        }
        output
    }
}

/// Settings that keep it in our checkout. What a user allows for sessions that they watch, such as
/// `Edit` anywhere, must not be open to an agent that a branch may have talked into using it.
fn confinement(call: &AgentCall<'_>) -> Value {
    let users = users_permissions();
    // The switch below drops all of the user's rules, so those that forbid are repeated.
    let mut deny = strings(&users["deny"]);
    deny.extend(strings(&users["ask"]));
    for directory in strings(&users["additionalDirectories"]) {
        let Some(directory) = resolve(&directory, &call.directory) else {
            continue;
        };
        // A denial has no exceptions, so a directory that overlaps ours stays open.
        let overlaps_ours =
            call.readable().any(|ours| ours.starts_with(&directory) || directory.starts_with(ours));
        if !overlaps_ours {
            deny.push(format!("Read(/{}/**)", directory.display()));
            deny.push(format!("Edit(/{}/**)", directory.display()));
        }
    }
    let permissions = json!({"allow": [claude_tool::permission()], "deny": deny});
    json!({"allowManagedPermissionRulesOnly": true, "permissions": permissions})
}

/// The `permissions` of the user's own settings; null if there are none that can be read.
fn users_permissions() -> Value {
    let directory = match std::env::var_os("CLAUDE_CONFIG_DIR") {
        Some(directory) => PathBuf::from(directory),
        None => std::env::home_dir().unwrap_or_default().join(".claude"),
    };
    let text = std::fs::read_to_string(directory.join("settings.json")).unwrap_or_default();
    let settings: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    settings["permissions"].clone()
}

fn strings(list: &Value) -> Vec<String> {
    elements(list).iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The real path of a directory that the settings name, if it exists.
fn resolve(directory: &str, working_directory: &Path) -> Option<PathBuf> {
    let path = match Path::new(directory).strip_prefix("~") {
        Ok(below_home) => std::env::home_dir()?.join(below_home),
        Err(_) => working_directory.join(directory),
    };
    path.canonicalize().ok()
}

/// The program also writes messages of its own to retry a refusal, and to ask for the schema's tool.
fn is_told_to_go_on(event: &Value) -> bool {
    event["isSynthetic"] == true
        && event["refusal_retry"] != true
        && !event["message"].to_string().contains("StructuredOutput")
}

fn count_tools(output: &mut AgentOutput, message: &Value, answer_ids: &[Value]) {
    for block in elements(&message["content"]) {
        if block["type"] != "tool_result" || answer_ids.contains(&block["tool_use_id"]) {
            continue;
        }
        if block["is_error"] == true {
            output.tools.add_failure(text_at(block, "/content"));
        } else {
            output.tools.add_success();
        }
    }
}

fn read_message(output: &mut AgentOutput, message: &Value, answer_ids: &mut Vec<Value>) {
    let model = message["model"].as_str();
    // Text that the program wrote itself.
    if model == Some("<synthetic>") {
        return;
    }
    if let Some(model) = model {
        output.model = Some(model.to_owned());
    }
    for block in elements(&message["content"]) {
        if block["name"] == "StructuredOutput" {
            answer_ids.push(block["id"].clone());
            output.end_message();
            output.text = block["input"].to_string();
            output.end_message();
        }
        output.text += text_at(block, "/text");
    }
}

fn read_result(output: &mut AgentOutput, result: &Value, earlier_pieces: &str) {
    let input = [
        "/usage/input_tokens",
        "/usage/cache_read_input_tokens",
        "/usage/cache_creation_input_tokens",
    ];
    output.tokens = Some(Tokens {
        input: sum_at(result, &input),
        output: sum_at(result, &["/usage/output_tokens"]),
        cached: sum_at(result, &["/usage/cache_read_input_tokens"]),
    });
    output.cost_usd = result["total_cost_usd"].as_f64();
    let words = text_at(result, "/result");
    let stop = text_at(result, "/stop_reason");
    // `subtype` is "success" on errors too.
    output.ending = if result["is_error"] != false {
        failed([words, text_at(result, "/errors/0"), text_at(result, "/terminal_reason")])
    } else if result["num_turns"] == 0 {
        AgentEnding::Failed(format!("claude called no model: {words}"))
    } else if matches!(stop, "max_tokens" | "refusal") {
        AgentEnding::Failed(format!("the reply stopped early ({stop})"))
    } else if result["structured_output"].is_object() {
        // Any words that came after the object are read with it.
        let object = result["structured_output"].to_string();
        output.earlier.pop_if(|last| *last == object);
        output.text = format!("{}\n{object}", output.text).trim_start().into();
        AgentEnding::Complete
    } else {
        output.text = format!("{earlier_pieces}{words}");
        AgentEnding::Complete
    };
}

/// OpenAI's strict mode needs every key to be required. Claude does not, and would pay for another
/// turn each time that the model leaves one of these out.
fn with_optional_extras(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(Value::Array(keys)) = schema.pointer_mut("/properties/findings/items/required") {
        keys.retain(|key| key != "proof" && key != "suggestion");
    }
    schema
}
