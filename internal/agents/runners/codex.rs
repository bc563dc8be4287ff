//! The `codex` runner.

use std::io;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use super::agent::{self, Agent, Call, Ending, Reading};
use super::agent::{event, failed, sum_at, text_at, waits_too_long};
use super::codex_sandbox::{PROFILE, Sandbox};
use super::{Access, Admitted, Failure, Reply, Request, ToolUse, child};
use crate::base::Tokens;

/// The first version that knows all the bundled models. Older ones are also documented to let a
/// `sandbox_mode` in the user's settings overrule our permission profile.
pub(super) const OLDEST: [u32; 3] = [0, 177, 0];

/// Plugins bring MCP servers of their own.
const NO_PLUGINS: &str = "features.plugins=false";

const SETTINGS: [&str; 8] = [
    r#"approval_policy="never""#,
    // The branch's AGENTS.md and skills load even from an untrusted project.
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    // Its commands would otherwise see the provider's key.
    r#"shell_environment_policy.inherit="core""#,
    // These reach beyond the sandbox.
    r#"web_search="disabled""#,
    "features.apps=false",
    NO_PLUGINS,
    // We would not see whether a sub-agent's commands worked.
    "agents.enabled=false",
];

#[derive(Default)]
pub(super) struct Codex {
    sandbox: Sandbox,
    /// The names of the user's own MCP servers.
    servers: Vec<String>,
}

pub(super) async fn ask(seat: &Admitted, request: &Request<'_>) -> Result<Reply, Failure> {
    let sandbox = match request.access {
        Access::Text => Sandbox::default(),
        Access::Read(_) | Access::Edit(_) => Sandbox::try_out(seat).await?,
    };
    let servers = mcp_servers(seat)
        .await
        .map_err(|cause| Failure::NotStarted(format!("`codex mcp list --json` failed: {cause}")))?;
    agent::ask(&Codex { sandbox, servers }, seat, request).await
}

/// They run outside the sandbox, and codex can only turn them off by name.
async fn mcp_servers(seat: &Admitted) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct Server {
        name: String,
    }
    let printed = child::query(seat, &["mcp", "list", "--json", "-c", NO_PLUGINS]).await?;
    // A wrapper script may print a greeting first.
    let lines: Vec<&str> =
        printed.lines().skip_while(|line| !matches!(*line, "[" | "[]")).collect();
    let servers: Vec<Server> =
        serde_json::from_str(&lines.concat()).map_err(|cause| cause.to_string())?;
    Ok(servers.into_iter().map(|server| server.name).collect())
}

impl Agent for Codex {
    const RUNS_IN_CHECKOUT: bool = true;

    fn prepare(&self, call: &Call<'_>, command: &mut Command) -> io::Result<()> {
        command
            .args(["exec", "--json", "--ephemeral", "--ignore-rules"])
            .arg("--skip-git-repo-check")
            .args(["--disable", "hooks"])
            .args(["--disable", "unbounded_connection_retries"]);
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        // In a project that the user trusts, the branch's MCP servers would run outside the sandbox.
        let directory = quoted(&call.directory.to_string_lossy());
        let untrusted = format!(r#"projects={{{directory}={{trust_level="untrusted"}}}}"#);
        command.args(["-c", &untrusted]);
        if let Some(effort) = &call.seat.effort {
            command.args(["-c", &format!("model_reasoning_effort={}", quoted(effort))]);
        }
        if let Some(schema) = call.schema {
            let file = call.private.join("schema.json");
            std::fs::write(&file, schema.to_string())?;
            command.arg("--output-schema").arg(file);
        }
        command.args(["-m", call.seat.route.model()]);
        command
            .args(["-c", &self.sandbox.profile_for(call)])
            .args(["-c", &format!("default_permissions={}", quoted(PROFILE))]);
        let servers = self.servers.iter().map(|name| format!("{}={{enabled=false}}", quoted(name)));
        let servers: Vec<String> = servers.collect();
        command.args(["-c", &format!("mcp_servers={{{}}}", servers.join(","))]);
        if call.access == Access::Text {
            command.args(["--disable", "shell_tool"]);
        }
        // Only its log tells how long it will wait before a retry.
        command.arg("-").env("RUST_LOG", "error,codex_core::responses_retry=warn");
        Ok(())
    }

    fn watch(&self, line: &str) -> Option<String> {
        refused_key(line).or_else(|| long_wait(line))
    }

    fn read(&self, events: impl Iterator<Item = Value>) -> Reading {
        let mut reading = Reading::default();
        for event in events {
            match (text_at(&event, "/type"), text_at(&event, "/item/type")) {
                ("item.completed", "agent_message") => {
                    reading.end_message();
                    reading.text = text_at(&event, "/item/text").into();
                }
                ("item.completed", "error") => {
                    let substitute = rerouted_to(text_at(&event, "/item/message"));
                    reading.model = substitute.or(reading.model);
                }
                // What it said before using a tool was not its answer.
                ("item.completed", "command_execution" | "file_change") => {
                    reading.end_message();
                    count_tool(&mut reading.tools, &event["item"]);
                }
                ("turn.completed", _) => {
                    reading.ending = Ending::Complete;
                    reading.tokens = Some(Tokens {
                        input: sum_at(&event, &["/usage/input_tokens"]),
                        output: sum_at(&event, &["/usage/output_tokens"]),
                        cached: sum_at(&event, &["/usage/cached_input_tokens"]),
                    });
                }
                ("turn.failed", _) => reading.ending = failed([text_at(&event, "/error/message")]),
                _ => {}
            }
        }
        reading
    }

    fn tool_failure<'l>(&self, line: &'l str) -> Option<&'l str> {
        let (_, cause) = line.split_once(" ERROR codex_core::tools::router: error=")?;
        Some(cause)
    }
}

fn count_tool(tools: &mut ToolUse, item: &Value) {
    let output = text_at(item, "/aggregated_output");
    // This is how `grep` and `rg` say that nothing matches.
    let found_nothing = item["exit_code"] == 1 && output.is_empty();
    if item["status"] == "completed" || found_nothing {
        tools.add_success();
    } else {
        tools.add_failure(output);
    }
}

/// It tries a refused key five more times. One is allowed, in which a login may be renewed.
fn refused_key(line: &str) -> Option<String> {
    let error = event(line).filter(|event| event["type"] == "error")?;
    let retry = text_at(&error, "/message").strip_prefix("Reconnecting... 2/")?;
    let cause = retry.split_once('(')?.1.strip_suffix(')')?;
    cause.contains("status 401").then(|| cause.into())
}

fn long_wait(line: &str) -> Option<String> {
    // An event may quote anything, a log line included.
    if line.starts_with('{') || !line.contains("codex_core::responses_retry") {
        return None;
    }
    let field = |name: &str| line.split(' ').find_map(|field| field.strip_prefix(name));
    let seconds = field("delay=")?.strip_suffix('s')?.parse().ok()?;
    waits_too_long(field("http_status_code=")?, seconds)
}

/// A TOML string. JSON's escapes are all valid in one.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The only time it names the model that answered: `model rerouted: A -> B (reason)`.
fn rerouted_to(notice: &str) -> Option<String> {
    let (_, rest) = notice.strip_prefix("model rerouted: ")?.split_once(" -> ")?;
    rest.split_whitespace().next().map(Into::into)
}
