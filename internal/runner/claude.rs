//! The `claude` runner.

use std::io;
use std::process::Command;

use serde_json::Value;

use super::Access;
use super::agent::{Agent, Call, Ending, Reading, event, failed, sum_at, text_at, waits_too_long};
use crate::shared::Tokens;

/// The first version that has `--permission-prompts`.
pub(super) const OLDEST: [u32; 3] = [2, 1, 259];

#[derive(Default)]
pub(super) struct Claude;

impl Agent for Claude {
    const RUNS_IN_CHECKOUT: bool = true;

    fn prepare(&self, call: &Call<'_>, command: &mut Command) -> io::Result<()> {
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
            .args(["--strict-mcp-config", "--disable-slash-commands"])
            .args(["--permission-prompts", "none", "--permission-mode", mode])
            .args(["--tools", tools, "--model", call.seat.route.model()])
            // Without these it inlines `@path`, changes model by itself and retries for minutes.
            .env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1")
            .env("CLAUDE_CODE_NO_MODEL_FALLBACK", "1")
            .env("CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP", "1")
            .env("CLAUDE_CODE_MAX_RETRIES", "2");
        if let Some(effort) = &call.seat.effort {
            command.args(["--effort", effort]);
        }
        if let Some(schema) = call.schema {
            command.args(["--json-schema", &schema.to_string()]);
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

    fn read(&self, events: impl Iterator<Item = Value>) -> Reading {
        let mut reading = Reading::default();
        // At its output limit the model is told to go on, and the result has the last piece alone.
        let mut earlier_pieces = String::new();
        for event in events {
            match text_at(&event, "/type") {
                "assistant" => hear(&mut reading, &event["message"]),
                "user" if is_told_to_go_on(&event) => {
                    earlier_pieces.clone_from(&reading.text);
                }
                "user" => {
                    earlier_pieces.clear();
                    reading.end_message();
                }
                "result" => conclude(&mut reading, &event, &earlier_pieces),
                _ => {}
            }
        }
        reading
    }
}

/// The program also writes messages of its own to retry a refusal, and to ask for the schema's tool.
fn is_told_to_go_on(event: &Value) -> bool {
    event["isSynthetic"] == true
        && event["refusal_retry"] != true
        && !event["message"].to_string().contains("StructuredOutput")
}

fn hear(reading: &mut Reading, message: &Value) {
    let model = message["model"].as_str();
    // Text that the program wrote itself.
    if model == Some("<synthetic>") {
        return;
    }
    reading.model = model.map(Into::into).or(reading.model.take());
    let blocks = message["content"].as_array().into_iter().flatten();
    for block in blocks {
        if block["name"] == "StructuredOutput" {
            reading.end_message();
            reading.text = block["input"].to_string();
            reading.end_message();
        }
        reading.text += text_at(block, "/text");
    }
}

fn conclude(reading: &mut Reading, result: &Value, earlier_pieces: &str) {
    let input = [
        "/usage/input_tokens",
        "/usage/cache_read_input_tokens",
        "/usage/cache_creation_input_tokens",
    ];
    reading.tokens = Some(Tokens {
        input: sum_at(result, &input),
        output: sum_at(result, &["/usage/output_tokens"]),
        cached: sum_at(result, &["/usage/cache_read_input_tokens"]),
    });
    reading.cost_usd = result["total_cost_usd"].as_f64();
    let words = text_at(result, "/result");
    let stop = text_at(result, "/stop_reason");
    // `subtype` is "success" on errors too.
    reading.ending = if result["is_error"] != false {
        failed([
            words,
            text_at(result, "/errors/0"),
            text_at(result, "/terminal_reason"),
        ])
    } else if result["num_turns"] == 0 {
        Ending::Failed(format!("claude called no model: {words}"))
    } else if matches!(stop, "max_tokens" | "refusal") {
        Ending::Failed(format!("the reply stopped early ({stop})"))
    } else if let Some(object) = result.get("structured_output").filter(|it| it.is_object()) {
        // Any words that came after the object are read with it.
        let object = object.to_string();
        reading.earlier.pop_if(|last| *last == object);
        reading.text = format!("{}\n{object}", reading.text).trim_start().into();
        Ending::Complete
    } else {
        reading.text = format!("{earlier_pieces}{words}");
        Ending::Complete
    };
}
