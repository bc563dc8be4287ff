//! The `gemini` runner. It works from an empty directory, because it loads the `.env` of its own
//! directory even when that is not trusted.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::coding_agent::{AgentCall, AgentEnding, AgentOutput, AgentProgram, event, failed};
use super::json::{sum_at, text_at};
use super::request::Access;
use super::run_tool::NAME;
use crate::base::Tokens;
use crate::config::gemini_home;

/// The oldest version on which [`restrict`] has been seen to work.
pub(super) const OLDEST: [u32; 3] = [0, 60, 0];

const READING_TOOLS: [&str; 4] = ["read_file", "list_directory", "glob", "grep_search"];
const EDITING_TOOLS: [&str; 2] = ["write_file", "replace"];
/// What may follow an `@` and still mean something to it, despite [`ignore_mentions`]: a way out
/// of its directory, or one of its own agents.
const LIVE_MENTIONS: [&str; 6] =
    [".", "\\.", "browser_agent", "cli_help", "codebase_investigator", "generalist"];

#[derive(Default)]
pub(super) struct Gemini;

impl AgentProgram for Gemini {
    const RUNS_IN_CHECKOUT: bool = false;

    fn prepare(&self, call: &AgentCall<'_>, command: &mut Command) -> io::Result<()> {
        let policy_file = call.private.join("policy.toml");
        // It splits these arguments at commas, and silently skips a policy that it cannot find.
        let mut paths = call.readable().chain([policy_file.as_path()]);
        if let Some(path) = paths.find(|path| path.to_string_lossy().contains(',')) {
            let cause = format!("gemini cannot take a path with a comma: {}", path.display());
            return Err(io::Error::other(cause));
        }
        fs::write(&policy_file, policy(call))?;
        ignore_mentions(&call.directory)?;
        restrict(call, command)?;
        command
            .args(["-o", "stream-json"])
            .args(["-m", call.target.route.model(), "--approval-mode", "default"])
            .args(["-e", "none", "--allowed-mcp-server-names", "none"])
            .arg("--policy")
            .arg(&policy_file);
        for directory in call.readable() {
            command.arg("--include-directories").arg(directory);
        }
        Ok(())
    }

    fn quote(&self, call: &AgentCall<'_>, prompt: String) -> String {
        let directories = call.readable().filter_map(Path::to_str);
        let mut escaped = prompt.clone();
        for name in directories.chain(LIVE_MENTIONS) {
            escaped = escaped.replace(&format!("@{name}"), &format!("\\@{name}"));
        }
        if escaped == prompt {
            return prompt;
        }
        format!(
            "In transit, a backslash was put before a few at signs below, mostly those followed \
             by a dot. It is not in the original.\n\n{escaped}"
        )
    }

    /// Left alone it tries ten times over four minutes, and says so only on stderr.
    fn watch(&self, line: &str) -> Option<String> {
        let rest = line.strip_prefix("Attempt 2 failed")?;
        let body = rest.find('{').and_then(|start| event(&rest[start..]));
        Some(match body {
            Some(body) if body["error"]["message"].is_string() => {
                let words = text_at(&body, "/error/message");
                format!("the provider answered {}: {words}", body["error"]["code"])
            }
            _ => line.into(),
        })
    }

    fn read(&self, events: impl Iterator<Item = Value>) -> AgentOutput {
        let mut output = AgentOutput::default();
        let mut last_error = String::new();
        for event in events {
            match text_at(&event, "/type") {
                "message" if event["role"] == "assistant" => {
                    output.text.push_str(text_at(&event, "/content"));
                }
                "tool_result" => {
                    output.end_message();
                    if event["status"] == "success" {
                        output.tools.add_success();
                    } else {
                        output.tools.add_failure(text_at(&event, "/error/message"));
                    }
                }
                "error" => last_error = text_at(&event, "/message").into(),
                "result" => read_result(&mut output, &event, &last_error),
                _ => {}
            }
        }
        output
    }
}

/// Puts it in its restricted mode, the only one in which it takes no instructions from the checkout's
/// `GEMINI.md` files, neither at the start nor when it reads a file beside one.
///
/// Without a terminal it refuses that mode unless its folder trust is off. That is a setting, and we
/// can supply settings only in a folder that it trusts. So it starts out trusting our empty
/// directory, reads the setting there, and then finds the mode in the `.env` that it loads next.
fn restrict(call: &AgentCall<'_>, command: &mut Command) -> io::Result<()> {
    let mut settings = json!({"security": {"folderTrust": {"enabled": false}}});
    if let Some(relay) = &call.tool_server {
        settings["tools"] = tool_commands(&call.private, relay)?;
    }
    fs::create_dir(call.directory.join(".gemini"))?;
    fs::write(call.directory.join(".gemini/settings.json"), settings.to_string())?;

    // It loads only the nearest `.env`, so ours carries the user's. It is in the parent of the
    // agent's directory, where no tool can read it.
    let mut variables = users_env_file()?;
    variables.extend(b"\nGEMINI_RESTRICTED_MODE=true\n");
    fs::create_dir(call.private.join(".gemini"))?;
    fs::write(call.private.join(".gemini/.env"), variables)?;

    command
        .env("GEMINI_CLI_TRUST_WORKSPACE", "true")
        .env_remove("GEMINI_RESTRICTED_MODE")
        // Started anew, for more memory or in a container, it would be restricted too early. Its
        // container is for shell commands, and the policy allows none.
        .env("GEMINI_CLI_NO_RELAUNCH", "true")
        .env("GEMINI_SANDBOX", "false");
    Ok(())
}

/// In its restricted mode it starts no MCP server, but it still takes tools from a pair of commands.
/// The one that calls a tool can have no arguments but the tool's name, so it is a script.
fn tool_commands(private: &Path, relay: &[String]) -> io::Result<Value> {
    let relay = shlex::try_join(relay.iter().map(String::as_str)).map_err(io::Error::other)?;
    let script = private.join("call-tool");
    fs::write(&script, format!("#!/bin/sh\nexec {relay} --once call\n"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700))?;
    Ok(json!({"discoveryCommand": format!("{relay} --once list"), "callCommand": script}))
}

/// The `.env` that it would load outside any project.
fn users_env_file() -> io::Result<Vec<u8>> {
    if let Some(home) = gemini_home() {
        for file in [home.join(".gemini/.env"), home.join(".env")] {
            if file.is_file() {
                return fs::read(file);
            }
        }
    }
    Ok(Vec::new())
}

/// No approval mode is read-only, since the model can leave one by itself. A policy holds.
fn policy(call: &AgentCall<'_>) -> String {
    let mut policy = rule(&["*"], "deny", 900);
    if call.access != Access::Text {
        policy += &rule(&READING_TOOLS, "allow", 950);
    }
    if call.tool_server.is_some() {
        policy += &rule(&[&format!("discovered_tool_{NAME}")], "allow", 950);
    }
    if let Access::Edit(_) = call.access {
        policy += &rule(&EDITING_TOOLS, "allow", 950);
        if let Some(attachments) = &call.attachments {
            let path = regex::escape(&attachments.to_string_lossy());
            let pattern = Value::from(format!(r#""file_path":"{path}/"#));
            policy += &rule(&EDITING_TOOLS, "deny", 960);
            policy += &format!("argsPattern = {pattern}\n");
        }
    }
    policy
}

fn rule(tools: &[&str], decision: &str, priority: u32) -> String {
    let tools = Value::from(tools);
    format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = {priority}\n")
}

/// It takes every `@word` for a file to inline, and when one is found it respaces all the others.
/// It first drops those that git would ignore in its own directory, so there we ignore everything.
/// Escaping each `@` would work too, but the model would see the backslashes.
fn ignore_mentions(directory: &Path) -> io::Result<()> {
    fs::create_dir(directory.join(".git"))?;
    fs::write(directory.join(".gitignore"), "*\n")
}

fn read_result(output: &mut AgentOutput, result: &Value, last_error: &str) {
    let input = sum_at(result, &["/stats/input_tokens"]);
    // `output_tokens` leaves out thinking.
    let with_thinking = sum_at(result, &["/stats/total_tokens"]).saturating_sub(input);
    let written = with_thinking.max(sum_at(result, &["/stats/output_tokens"]));
    let cached = sum_at(result, &["/stats/cached"]);
    output.tokens = Some(Tokens { input, output: written, cached });

    // Routing and other side calls are listed too, and a failed call lists what it asked for.
    let models = result["stats"]["models"].as_object().into_iter().flatten();
    let busiest = models.max_by_key(|(_, used)| sum_at(used, &["/total_tokens"]));
    let succeeded = result["status"] == "success";
    output.model = match busiest {
        Some((model, _)) if succeeded || input > 0 => Some(model.clone()),
        _ => None,
    };
    output.ending = if !succeeded {
        failed([text_at(result, "/error/message"), last_error])
    } else if busiest.is_none() {
        AgentEnding::Failed("gemini called no model, as happens when the prompt is too long".into())
    } else {
        AgentEnding::Complete
    };
}
