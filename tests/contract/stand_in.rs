//! A stand-in for the four providers' APIs: one scripted turn, in whichever format was asked for.

use serde_json::{Value, json};

use crate::harness::chat::{Request, Response};

pub const INPUT_TOKENS: u64 = 900;
pub const OUTPUT_TOKENS: u64 = 30;

/// What the model does next.
pub enum Turn {
    Say(String),
    Use { tool: &'static str, input: Value },
    Refuse { status: u16, message: &'static str, wait: Option<&'static str> },
}

#[derive(Clone, Copy)]
enum Format {
    Messages,
    Responses,
    Generate,
    Chat,
}

fn format(request: &Request) -> Option<Format> {
    let path = request.path.split('?').next()?;
    let endings = [
        ("/messages", Format::Messages),
        ("/responses", Format::Responses),
        (":streamGenerateContent", Format::Generate),
        ("/chat/completions", Format::Chat),
    ];
    let found = endings.into_iter().find(|(ending, _)| path.ends_with(ending));
    found.map(|(_, format)| format)
}

/// Agents also ask for token counts, packages and the like.
pub fn is_model_call(request: &Request) -> bool {
    format(request).is_some()
}

pub fn model(request: &Request) -> &str {
    let in_path = request.path.split_once("/models/");
    let in_path = in_path.and_then(|(_, rest)| rest.split(':').next());
    in_path.unwrap_or(request.model())
}

/// Every string in the request, decoded: all that the model would see.
pub fn seen(request: &Request) -> String {
    let strings = values(&request.body).into_iter().filter_map(Value::as_str);
    strings.collect::<Vec<_>>().join("\n")
}

/// How many tools the conversation has used so far, which is its place in a script.
pub fn tools_used(request: &Request) -> usize {
    let is_result = |value: &&Value| {
        value["type"] == "tool_result"
            || value["type"] == "custom_tool_call_output"
            || value["type"] == "function_call_output"
            || value["functionResponse"].is_object()
            || value["role"] == "tool"
    };
    values(&request.body).into_iter().filter(is_result).count()
}

/// `value` and every value inside it.
fn values(value: &Value) -> Vec<&Value> {
    let inner: Vec<&Value> = match value {
        Value::Array(items) => items.iter().flat_map(values).collect(),
        Value::Object(fields) => fields.values().flat_map(values).collect(),
        _ => Vec::new(),
    };
    [vec![value], inner].concat()
}

pub fn respond(request: &Request, script: impl FnOnce(&Request) -> Turn) -> Response {
    let Some(format) = format(request) else {
        return Response::error(404, "not served here");
    };
    let (text, tool) = match script(request) {
        // claude asks for a typed return by offering a tool.
        Turn::Say(text) => match serde_json::from_str(&text) {
            Ok(object) if request.body["tools"].to_string().contains("\"StructuredOutput\"") => {
                (String::new(), Some(("StructuredOutput", object)))
            }
            _ => (text, None),
        },
        Turn::Use { tool, input } => (String::new(), Some((tool, input))),
        Turn::Refuse { status, message, wait } => {
            let refusal = Response::error(status, message);
            return match wait {
                Some(wait) => refusal.header("retry-after", wait),
                None => refusal,
            };
        }
    };
    let answer =
        Answer { id: format!("turn{}", request.number), model: model(request), text, tool };
    let events = match format {
        Format::Messages => answer.messages(),
        Format::Responses => answer.responses(),
        Format::Generate => answer.generate(),
        Format::Chat => answer.chat(),
    };
    let mut stream = String::new();
    for event in events {
        if let Some(name) = event["type"].as_str() {
            stream += &format!("event: {name}\n");
        }
        stream += &format!("data: {event}\n\n");
    }
    Response::new(200, "text/event-stream", stream)
}

struct Answer<'a> {
    id: String,
    model: &'a str,
    text: String,
    tool: Option<(&'static str, Value)>,
}

impl Answer<'_> {
    fn messages(&self) -> Vec<Value> {
        let (block, delta, stop) = match &self.tool {
            Some((name, input)) => (
                json!({"type": "tool_use", "id": self.id, "name": name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                "tool_use",
            ),
            None => (
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": self.text}),
                "end_turn",
            ),
        };
        vec![
            json!({"type": "message_start", "message": {
                "type": "message", "id": self.id, "role": "assistant", "model": self.model,
                "content": [], "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
            }}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": stop},
                "usage": {"output_tokens": OUTPUT_TOKENS}}),
            json!({"type": "message_stop"}),
        ]
    }

    fn responses(&self) -> Vec<Value> {
        let item = match &self.tool {
            Some(("run", input)) => json!({"type": "function_call", "call_id": self.id,
                "namespace": "mcp__implement", "name": "run", "arguments": input.to_string()}),
            Some((name, input)) => {
                json!({"type": "custom_tool_call", "call_id": self.id, "name": name, "input": input})
            }
            None => json!({"type": "message", "role": "assistant",
                "content": [{"type": "output_text", "text": self.text}]}),
        };
        vec![
            json!({"type": "response.created", "response": {"id": self.id}}),
            json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
            json!({"type": "response.completed", "response": {"id": self.id, "usage": {
                "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS,
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            }}}),
        ]
    }

    fn generate(&self) -> Vec<Value> {
        let part = match &self.tool {
            Some((name, input)) => json!({"functionCall": {"name": name, "args": input}}),
            None => json!({"text": self.text}),
        };
        vec![json!({
            "modelVersion": self.model,
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        })]
    }

    fn chat(&self) -> Vec<Value> {
        let (delta, stop) = match &self.tool {
            Some((name, input)) => (
                json!({"tool_calls": [{"index": 0, "id": self.id, "type": "function",
                    "function": {"name": name, "arguments": input.to_string()}}]}),
                "tool_calls",
            ),
            None => (json!({"content": self.text}), "stop"),
        };
        vec![json!({
            "id": self.id, "model": self.model,
            "choices": [{"index": 0, "delta": delta, "finish_reason": stop}],
            "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
        })]
    }
}
