//! How the `http` runner's model reaches the `run` tool: by function calling, over several requests.

use serde_json::{Value, json};

use super::json::{elements, text_at};
use super::request::{Failure, ModelReply};
use super::run_tool::{NAME, RunTool};
use crate::agents::answers::whole_return;
use crate::base::text;

/// A model that only ever asks for the tool is stopped here.
const MOST_TURNS: usize = 210;

pub(super) struct Conversation<'a> {
    /// `None` also once the endpoint has rejected it.
    tool: Option<&'a RunTool<'a>>,
    /// All that follows the brief.
    messages: Vec<Value>,
    /// The replies that asked for the tool. Each has been paid for.
    turns: Vec<ModelReply>,
}

impl<'a> Conversation<'a> {
    pub fn new(tool: Option<&'a RunTool<'a>>) -> Self {
        Self { tool, messages: Vec::new(), turns: Vec::new() }
    }

    /// The body of the first request, made into that of the next.
    pub fn continued(&self, mut body: Value) -> Value {
        if let Some(tool) = self.tool {
            tool.set_offered(true);
            let function = json!({"name": NAME, "description": tool.description(), "parameters": RunTool::parameters()});
            body["tools"] = json!([{"type": "function", "function": function}]);
        }
        if let Some(messages) = body["messages"].as_array_mut() {
            messages.extend_from_slice(&self.messages);
        }
        body
    }

    /// Drops the tool if that is what the endpoint has refused, and says whether it did.
    pub fn gives_up_tool(&mut self, status: Option<u16>, cause: &str) -> bool {
        let cause = cause.to_lowercase();
        let is_about_tools = ["tool", "function"].iter().any(|word| cause.contains(word));
        if status.is_none() || !is_about_tools || !self.turns.is_empty() {
            return false;
        }
        self.tool.take().inspect(|tool| tool.set_offered(false)).is_some()
    }

    pub fn wants_tool(&self, answer: &[u8]) -> bool {
        self.tool.is_some() && !elements(&message_in(answer)["tool_calls"]).is_empty()
    }

    /// Runs the commands that `answer` asks for, which reads as `turn`. Returns a reason to stop, if there is one.
    pub async fn use_tool(
        &mut self,
        answer: &[u8],
        turn: ModelReply,
        budget: Option<f64>,
    ) -> Option<String> {
        self.turns.push(turn);
        let spent: f64 = self.turns.iter().filter_map(|turn| turn.cost_usd).sum();
        if budget.is_some_and(|budget| spent >= budget) {
            return Some(format!("it reached the run's budget, after {}", text::dollars(spent)));
        }
        if self.turns.len() > MOST_TURNS {
            return Some(format!("it had not answered after {MOST_TURNS} turns"));
        }
        let message = message_in(answer);
        self.messages.push(message.clone());
        for call in elements(&message["tool_calls"]) {
            let result = if call["function"]["name"] == NAME {
                let arguments = serde_json::from_str(text_at(call, "/function/arguments"));
                self.tool?.call(&arguments.unwrap_or_default()).await
            } else {
                format!("There is no such tool. The only one is `{NAME}`.")
            };
            self.messages
                .push(json!({"role": "tool", "tool_call_id": call["id"], "content": result}));
        }
        None
    }

    /// The last reply, with what the earlier turns have said and cost.
    pub fn finish(self, mut last: ModelReply, is_review: bool) -> ModelReply {
        for turn in self.turns {
            last.tokens = last.tokens.into_iter().chain(turn.tokens).reduce(|sum, more| sum + more);
            last.cost_usd =
                last.cost_usd.into_iter().chain(turn.cost_usd).reduce(|sum, more| sum + more);
            if let Ok(said) | Err(Failure::Failed { partial: said, .. }) = turn.text
                && !said.trim().is_empty()
            {
                last.earlier.push(said);
            }
        }
        if is_review {
            last.text = last.text.map(|text| whole_return(&last.earlier, text));
        }
        last
    }
}

fn message_in(answer: &[u8]) -> Value {
    let body: Value = serde_json::from_slice(answer).unwrap_or_default();
    body["choices"][0]["message"].clone()
}
