//! How claude reaches the `run` tool. In the safe mode that shuts out every hook and plugin, it starts
//! no MCP server. So we serve MCP over its own stdin and stdout, as its Agent SDK does.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::child;
use super::coding_agent::{AgentProgram, command_and_brief, event, plan, reply};
use super::request::{Failure, ModelReply, ModelRequest};
use super::run_tool::{NAME, RunTool, SERVER};
use super::target::ModelTarget;
use crate::base::limits::AGENT_OUTPUT_BYTES;
use crate::process::Input;

/// Claude asks for its tools as soon as it has started. A wrapper that first reads all of its input
/// would wait for ever, so after this much silence it gets the end of that, and no tool.
const FIRST_EVENT: Duration = Duration::from_secs(10);

pub(super) async fn ask<A: AgentProgram>(
    claude: &A,
    target: &ModelTarget,
    request: &ModelRequest<'_>,
    tool: &RunTool<'_>,
) -> Result<ModelReply, Failure> {
    let private = child::private_directory(request)?;
    let call = plan::<A>(target, request, private.path()).map_err(child::unprepared)?;
    let (mut command, brief) = command_and_brief(claude, &call, request)?;
    let servers = json!({"mcpServers": {SERVER: {"type": "sdk", "name": SERVER}}});
    command
        .args(["--input-format", "stream-json", "--mcp-config", &servers.to_string()])
        .args(["--allowedTools", &permission()])
        .env("MCP_TOOL_TIMEOUT", call.timeout.as_millis().to_string());

    let (to_claude, input) = unbounded_channel();
    let (to_us, events) = unbounded_channel();
    send(&to_claude, &json!({"type": "user", "message": {"role": "user", "content": brief}}));
    let watch = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        if let Some(event) = event(&line) {
            to_us.send(event).ok();
        }
        claude.watch(&line)
    };
    let finished = tokio::select! {
        finished = child::run(command, Input::Messages(input), request, AGENT_OUTPUT_BYTES, Some(&watch)) => finished?,
        never = converse(events, to_claude, tool) => match never {},
    };
    Ok(reply(claude, &finished, request))
}

/// The tool, as claude's rules name it.
pub(super) fn permission() -> String {
    format!("mcp__{SERVER}__{NAME}")
}

fn send(to_claude: &UnboundedSender<Vec<u8>>, message: &Value) {
    to_claude.send(format!("{message}\n").into_bytes()).ok();
}

/// Answers claude's requests until it has its result, and then closes its stdin so that it ends.
async fn converse(
    mut events: UnboundedReceiver<Value>,
    to_claude: UnboundedSender<Vec<u8>>,
    tool: &RunTool<'_>,
) -> Infallible {
    let mut patience = FIRST_EVENT;
    while let Ok(Some(event)) = tokio::time::timeout(patience, events.recv()).await {
        patience = Duration::MAX;
        if event["type"] == "result" {
            break;
        }
        if event["type"] != "control_request" {
            continue;
        }
        let id = &event["request_id"];
        let response = if event["request"]["subtype"] == "mcp_message" {
            // It waits for an answer even to a notification.
            let answer = tool.answer_mcp(&event["request"]["message"]).await;
            let answer = answer.unwrap_or_else(|| json!({"jsonrpc": "2.0", "id": 0, "result": {}}));
            json!({"subtype": "success", "request_id": id, "response": {"mcp_response": answer}})
        } else {
            json!({"subtype": "error", "request_id": id, "error": "only MCP is served here"})
        };
        send(&to_claude, &json!({"type": "control_response", "response": response}));
    }
    drop(to_claude);
    std::future::pending().await
}
