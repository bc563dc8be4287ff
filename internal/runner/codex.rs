//! The `codex` runner.

use std::io;
use std::process::Command;

use serde_json::Value;

use super::Access;
use super::agent::{Agent, Call, Ending, Reading, event, failed, sum_at, text_at, waits_too_long};
use crate::shared::Tokens;

const SETTINGS: [&str; 8] = [
    r#"approval_policy="never""#,
    // The branch's AGENTS.md and skills load even from an untrusted project.
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    r#"web_search="disabled""#,
    // Its commands would otherwise see the provider's key.
    r#"shell_environment_policy.inherit="core""#,
    // A fixer writes in the checkout and in its own `TMPDIR`, and nowhere else.
    "sandbox_workspace_write.writable_roots=[]",
    "sandbox_workspace_write.exclude_slash_tmp=true",
    "sandbox_workspace_write.exclude_tmpdir_env_var=false",
];

#[derive(Default)]
pub(super) struct Codex;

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
        match call.access {
            Access::Text => command.args(["--disable", "shell_tool", "-s", "read-only"]),
            Access::Read(_) => command.args(["-s", "read-only"]),
            Access::Edit(_) => command.args(["-s", "workspace-write"]),
        };
        // Only its log tells how long it will wait before a retry.
        command
            .arg("-")
            .env("RUST_LOG", "error,codex_core::responses_retry=warn");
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
                ("item.completed", "command_execution" | "file_change") => reading.end_message(),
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
    let (_, rest) = notice
        .strip_prefix("model rerouted: ")?
        .split_once(" -> ")?;
    rest.split_whitespace().next().map(Into::into)
}
