//! Ollama's own API: what it has installed, and a chat that never cuts the prompt.

use std::cmp::Reverse;
use std::time::Duration;

use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};

use super::agent::{sum_at, text_at};
use super::{Admitted, Request};

pub(super) const PROVIDER: &str = "ollama";
pub(super) const PORT: u16 = 11434;
/// Room for the answer, in tokens, where the settings give no window.
const ANSWER_TOKENS: usize = 8192;
const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Ollama {
    client: Client,
    base: Url,
}

pub(super) struct Model {
    pub name: String,
    pub context_tokens: Option<u64>,
}

impl Ollama {
    pub fn at(base: Url) -> Option<Self> {
        let client = crate::base::net::client(&base).ok()?;
        Some(Self { client, base })
    }

    /// The names of its models, the largest first; `None` if no Ollama answers.
    pub async fn installed(&self, local_only: bool) -> Option<Vec<String>> {
        let tags = fetch(self.client.get(url(&self.base, "tags"))).await?;
        let mut models: Vec<&Value> = tags["models"].as_array()?.iter().collect();
        // Its cloud models are listed too, and their calls leave the machine.
        models.retain(|model| !local_only || text_at(model, "/remote_host").is_empty());
        models.sort_by_key(|model| Reverse(sum_at(model, &["/size"])));
        Some(models.iter().map(|model| text_at(model, "/name").into()).collect())
    }

    /// The installed models that can chat, the largest first.
    pub async fn chat_models(&self) -> Vec<Model> {
        let mut models = Vec::new();
        for name in self.installed(true).await.unwrap_or_default() {
            let show = self.client.post(url(&self.base, "show")).json(&json!({"model": name}));
            let details = fetch(show).await.unwrap_or_default();
            let abilities = details["capabilities"].as_array();
            if abilities.is_none_or(|abilities| abilities.contains(&json!("completion"))) {
                let context_tokens = context_tokens(&details);
                models.push(Model { name, context_tokens });
            }
        }
        models
    }
}

pub(super) fn url(base: &Url, call: &str) -> Url {
    let root = base.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let mut url = base.clone();
    url.set_path(&format!("{}/api/{call}", root.trim_end_matches("/v1")));
    url
}

/// The body of a chat. Left to itself, Ollama has a window of a few thousand tokens, and silently
/// drops the front of what does not fit. Only this API can set the one and forbid the other.
pub(super) fn chat(seat: &Admitted, request: &Request<'_>) -> Value {
    // Every new size reloads the model, so there are few of them.
    let needed = (request.prompt.len() / 2 + ANSWER_TOKENS).next_power_of_two();
    let window = seat.provider.context_tokens.map_or(needed, |set| set as usize);
    let mut body = json!({
        "model": seat.route.model(),
        "messages": [{"role": "user", "content": request.prompt}],
        "stream": false, "truncate": false, "shift": false,
        "options": {"num_ctx": window},
    });
    if let Some(most) = seat.provider.max_tokens {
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
    let response = crate::base::net::send(request.timeout(TIMEOUT)).await.ok()?;
    serde_json::from_slice(&crate::base::net::download(response).await.ok()?).ok()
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
