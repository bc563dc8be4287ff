//! Ollama's own API: what it has installed, and a chat that never cuts the prompt.

use std::cmp::Reverse;
use std::time::Duration;

use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};

use super::json::{sum_at, text_at};
use super::request::ModelRequest;
use super::target::{Endpoint, ModelTarget};
use crate::base::net;

pub(super) const PROVIDER: &str = "ollama";
const PORT: u16 = 11434;
/// Room for the answer, in tokens, where the settings give no window.
const ANSWER_TOKENS: usize = 8192;
const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Ollama {
    client: Client,
    base: Url,
}

pub(super) struct InstalledModel {
    pub name: String,
    /// Its cloud models are listed too, and their calls leave the machine.
    is_remote: bool,
}

pub(super) struct ChatModel {
    pub name: String,
    pub context_tokens: Option<u64>,
}

impl Ollama {
    pub fn at(base: Url) -> Option<Self> {
        let client = net::client(&base).ok()?;
        Some(Self { client, base })
    }

    /// Its models, the largest first; `None` if no Ollama answers.
    pub async fn installed(&self) -> Option<Vec<InstalledModel>> {
        let tags = fetch(self.client.get(url(&self.base, "tags"))).await?;
        let mut listed: Vec<&Value> = tags["models"].as_array()?.iter().collect();
        listed.sort_by_key(|model| Reverse(sum_at(model, &["/size"])));
        let mut models = Vec::new();
        for model in listed {
            let name = text_at(model, "/name").to_owned();
            let is_remote = !text_at(model, "/remote_host").is_empty();
            models.push(InstalledModel { name, is_remote });
        }
        Some(models)
    }

    /// The local models that can chat, the largest first.
    pub async fn chat_models(&self) -> Vec<ChatModel> {
        let mut models = Vec::new();
        for InstalledModel { name, is_remote } in self.installed().await.unwrap_or_default() {
            if is_remote {
                continue;
            }
            let show = self.client.post(url(&self.base, "show")).json(&json!({"model": name}));
            let details = fetch(show).await.unwrap_or_default();
            let abilities = details["capabilities"].as_array();
            if abilities.is_none_or(|abilities| abilities.contains(&json!("completion"))) {
                let context_tokens = context_tokens(&details);
                models.push(ChatModel { name, context_tokens });
            }
        }
        models
    }
}

/// Whether the endpoint is Ollama itself. One that wants a key is behind a gateway, which need not
/// serve Ollama's own API.
pub(super) fn is_ollama(target: &ModelTarget, endpoint: &Endpoint) -> bool {
    let is_named = target.route.provider() == PROVIDER || endpoint.base.port() == Some(PORT);
    is_named && endpoint.key_variable.is_none()
}

pub(super) fn url(base: &Url, call: &str) -> Url {
    let root = base.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let mut url = base.clone();
    url.set_path(&format!("{}/api/{call}", root.trim_end_matches("/v1")));
    url
}

/// The body of a chat. Left to itself, Ollama has a window of a few thousand tokens, and silently
/// drops the front of what does not fit. Only this API can set the one and forbid the other.
pub(super) fn chat(target: &ModelTarget, request: &ModelRequest<'_>) -> Value {
    // Every new size reloads the model, so there are few of them.
    let needed = (request.prompt.len() / 2 + ANSWER_TOKENS).next_power_of_two();
    let window = target.provider.context_tokens.map_or(needed, |set| set as usize);
    let mut body = json!({
        "model": target.route.model(),
        "messages": [{"role": "user", "content": request.prompt}],
        "stream": false, "truncate": false, "shift": false,
        "options": {"num_ctx": window},
    });
    if let Some(most) = target.provider.max_tokens {
        body["options"]["num_predict"] = most.into();
    }
    if let Some(schema) = request.schema {
        body["format"] = schema.clone();
    }
    body
}

/// The answer to a chat, in the form that other endpoints give.
pub(super) fn as_completion(answer: &[u8]) -> Vec<u8> {
    let body = serde_json::from_slice::<Value>(answer).ok();
    let Some(body) = body.filter(|body| body["message"].is_object()) else {
        return answer.to_vec();
    };
    let completion = json!({
        "model": body["model"],
        "choices": [{"message": body["message"], "finish_reason": body["done_reason"]}],
        "usage": {"prompt_tokens": body["prompt_eval_count"], "completion_tokens": body["eval_count"]},
    });
    completion.to_string().into_bytes()
}

async fn fetch(request: RequestBuilder) -> Option<Value> {
    let response = net::send(request.timeout(TIMEOUT)).await.ok()?;
    serde_json::from_slice(&net::download(response).await.ok()?).ok()
}

/// The window that the model is set to, or else the one it was trained for.
fn context_tokens(details: &Value) -> Option<u64> {
    let mut parameters = text_at(details, "/parameters").lines();
    let set = parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    set.or_else(|| {
        let architecture = text_at(details, "/model_info/general.architecture");
        details["model_info"][format!("{architecture}.context_length")].as_u64()
    })
}
