//! An OpenAI-compatible chat endpoint for the `http` runner.
//!
//! `Server::start(|request| request.reply("..."))` answers every call, and
//! `server.provider("mock")` is the table that a machine file needs to reach it.

use serde_json::{Value, json};

pub use super::server::{Request, Response, Server};

impl Server {
    /// A `[providers.NAME]` table. Keys appended to it belong to the same provider.
    pub fn provider(&self, name: &str) -> String {
        let origin = self.origin();
        format!("[providers.{name}]\nrunner = \"http\"\nbase_url = \"{origin}/v1\"\n")
    }
}

impl Request {
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn prompt(&self) -> &str {
        let content = &self.body["messages"][0]["content"];
        content.as_str().unwrap_or_default()
    }

    /// A whole answer from the model that was asked, for a test to alter.
    pub fn completion(&self, text: &str) -> Value {
        json!({
            "model": self.model(),
            "choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": self.prompt().len() / 3, "completion_tokens": text.len() / 3},
        })
    }

    pub fn reply(&self, text: &str) -> Response {
        Response::json(200, &self.completion(text))
    }
}

impl Response {
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"error": {"code": status, "message": message}}))
    }
}
