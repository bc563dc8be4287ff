//! The `http` runner: requests to an OpenAI-compatible chat endpoint, each tried again a few times.
//!
//! A status of 200 proves nothing: errors, cut replies and cut prompts all arrive under it.

use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};

use super::http_tool::Conversation;
use super::json::{sum_at, text_at};
use super::ollama;
use super::request::{Failure, ModelReply, ModelRequest};
use super::target::{Endpoint, ModelTarget, Transport};
use crate::base::{Tokens, net, text};
use crate::process;

/// The waits before each further attempt, where the server names none.
const BACKOFF: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
/// All the waits of one call together. A server that wants more is out of quota, not busy.
const LONGEST_TOTAL_WAIT: Duration = Duration::from_secs(60);

/// An attempt that brought no completion.
struct HttpFailure {
    status: Option<u16>,
    cause: String,
    retry: RetryAdvice,
}

#[derive(Clone, Copy)]
enum RetryAdvice {
    Never,
    Soon,
    After(Duration),
}

pub(super) async fn ask(
    target: &ModelTarget,
    request: &ModelRequest<'_>,
) -> Result<ModelReply, Failure> {
    let Transport::Endpoint(endpoint) = &target.transport else {
        return Err(Failure::NotStarted(format!("`{}` has no endpoint", target.runner)));
    };
    let connection = ChatConnection {
        headers: target.headers(endpoint).map_err(|error| Failure::NotStarted(error.message))?,
        client: net::client(&endpoint.base)
            .map_err(|error| Failure::NotStarted(net::causes(error)))?,
        longest_total_wait: LONGEST_TOTAL_WAIT.min(request.timeout),
    };
    let mut conversation = Conversation::new(request.tool);
    let answer = tokio::select! {
        biased;
        () = process::interrupted() => return Err(Failure::Interrupted),
        answer = chat(&connection, target, endpoint, request, &mut conversation) => answer,
        () = process::deadline(request.timeout) => {
            Err(HttpFailure { status: None, cause: request.timeout_message(), retry: RetryAdvice::Never })
        }
    };
    let last = match answer {
        Ok(answer) => read_completion(&answer, request.prompt),
        // OpenRouter wants credit for the longest reply that the request allows.
        Err(HttpFailure { status: Some(402), cause, .. }) => Failure::because(format!(
            "{cause} (add credit, or ask for shorter answers with `providers.{}.max_tokens`)",
            target.route.provider()
        ))
        .into(),
        Err(failure) => Failure::because(failure.cause).into(),
    };
    Ok(conversation.finish(last, request.is_review))
}

/// The body of a completion, from Ollama's own API where there is one.
async fn chat(
    connection: &ChatConnection,
    target: &ModelTarget,
    endpoint: &Endpoint,
    request: &ModelRequest<'_>,
    conversation: &mut Conversation<'_>,
) -> Result<Vec<u8>, HttpFailure> {
    if ollama::is_ollama(target, endpoint) {
        let url = ollama::url(&endpoint.base, "chat");
        match connection.post(&url, &ollama::chat(target, request)).await {
            Ok(answer) => return Ok(ollama::as_completion(&answer)),
            // Another server stands where Ollama would, or the model is missing. The usual route
            // says which.
            Err(HttpFailure { status: Some(404), .. }) => {}
            Err(failure) => return Err(failure),
        }
    }
    let url = completions_url(&endpoint.base);
    loop {
        let body = conversation.continued(body(target, endpoint, request));
        let answer = match connection.post(&url, &body).await {
            Ok(answer) => answer,
            Err(failure) if conversation.gives_up_tool(failure.status, &failure.cause) => continue,
            Err(failure) => return Err(failure),
        };
        if !conversation.wants_tool(&answer) {
            return Ok(answer);
        }
        let turn = read_completion(&answer, request.prompt);
        if let Some(cause) = conversation.use_tool(&answer, turn, request.budget_usd).await {
            return Err(HttpFailure { status: None, cause, retry: RetryAdvice::Never });
        }
    }
}

fn completions_url(base: &Url) -> Url {
    let root = base.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let mut url = base.clone();
    url.set_path(&format!("{root}/chat/completions"));
    url
}

fn body(target: &ModelTarget, endpoint: &Endpoint, request: &ModelRequest<'_>) -> Value {
    let mut body = json!({
        "model": target.route.model(),
        "messages": [{"role": "user", "content": request.prompt}],
        "stream": false,
    });
    if let Some(schema) = request.schema {
        let form = json!({"name": "review", "strict": true, "schema": schema});
        body["response_format"] = json!({"type": "json_schema", "json_schema": form});
    }
    if let Some(most) = target.provider.max_tokens {
        body["max_tokens"] = most.into();
    }
    if let Some(upstream) = &endpoint.pin {
        body["provider"] =
            json!({"order": [upstream], "only": [upstream], "allow_fallbacks": false});
    }
    // Other servers refuse fields that they or the model do not know.
    if target.route.provider() == "openrouter" || endpoint.base.host_str() == Some("openrouter.ai")
    {
        // It would drop the middle of a prompt that does not fit.
        body["plugins"] = json!([{"id": "context-compression", "enabled": false}]);
        if let Some(effort) = &target.effort {
            body["reasoning"] = json!({"effort": effort});
        }
    }
    body
}

struct ChatConnection {
    client: Client,
    headers: HeaderMap,
    longest_total_wait: Duration,
}

impl ChatConnection {
    /// Posts `body`, and tries again while the trouble may pass.
    async fn post(&self, url: &Url, body: &Value) -> Result<Vec<u8>, HttpFailure> {
        let mut backoff = BACKOFF.into_iter();
        let mut wait_left = self.longest_total_wait;
        loop {
            let post = self.client.post(url.clone()).headers(self.headers.clone()).json(body);
            let mut failure = match attempt(post).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            failure.cause = format!("{} {}", url.origin().ascii_serialization(), failure.cause);
            let wait = match (failure.retry, backoff.next()) {
                (RetryAdvice::After(wait), _) if wait > wait_left => {
                    let wait = text::duration(wait.as_secs_f64());
                    failure.cause += &format!(" (it asks for a wait of {wait})");
                    return Err(failure);
                }
                (RetryAdvice::After(wait), Some(_)) => wait,
                (RetryAdvice::Soon, Some(wait)) if wait <= wait_left => wait,
                _ => return Err(failure),
            };
            wait_left -= wait;
            tokio::time::sleep(wait).await;
        }
    }
}

async fn attempt(post: RequestBuilder) -> Result<Vec<u8>, HttpFailure> {
    let response = net::send(post).await.map_err(|error| HttpFailure {
        status: None,
        // A request that got further may have been paid for.
        retry: if error.is_connect() { RetryAdvice::Soon } else { RetryAdvice::Never },
        cause: format!("did not answer: {}", net::causes(error)),
    })?;
    let status = response.status();
    let header = response.headers().get(RETRY_AFTER);
    let asked_wait = header.and_then(|value| net::parse_wait(value.to_str().ok()?));
    let answer = net::download(response).await.map_err(|cause| HttpFailure {
        status: None,
        cause,
        retry: RetryAdvice::Never,
    })?;
    // Once a model has started, its provider's error comes under a status of 200.
    let status = match unbilled_status(&answer) {
        _ if !status.is_success() => status.as_u16(),
        Some(inner) => inner,
        None => return Ok(answer),
    };
    let retry = match (asked_wait, status) {
        // A proxy gave up waiting, but the model goes on and is billed in full.
        (_, 524) => RetryAdvice::Never,
        _ if is_lasting(&answer) => RetryAdvice::Never,
        (Some(wait), _) => RetryAdvice::After(wait),
        (None, 408 | 429 | 500..) => RetryAdvice::Soon,
        (None, _) => RetryAdvice::Never,
    };
    let cause = format!("answered {status}: {}", complaint(&answer));
    Err(HttpFailure { status: Some(status), cause, retry })
}

// Reading what the endpoint sent.

/// Errors that come with a status such as 429, but that no retry will cure.
const LASTING: [&str; 2] = ["insufficient_quota", "exceed_context_size_error"];

fn read_completion(answer: &[u8], prompt: &str) -> ModelReply {
    let Ok(body) = serde_json::from_slice::<Value>(answer) else {
        let cause = format!("the endpoint's answer is not JSON: {}", complaint(answer));
        return Failure::because(cause).into();
    };
    let tokens = Tokens {
        input: sum_at(&body, &["/usage/prompt_tokens"]),
        output: sum_at(&body, &["/usage/completion_tokens"]),
        cached: sum_at(&body, &["/usage/prompt_tokens_details/cached_tokens"]),
    };
    let content = content(&body["choices"][0]["message"]["content"]);
    let text = match fault(&body, &content).or_else(|| cut_prompt(tokens.input, prompt)) {
        Some(cause) => Err(Failure::Failed { cause, partial: content }),
        None => Ok(content),
    };
    ModelReply {
        model_reported: body["model"].as_str().map(Into::into),
        tokens: Some(tokens).filter(|tokens| tokens.input > 0),
        cost_usd: cost(&body["usage"]),
        ..ModelReply::new(text)
    }
}

/// The server's own words in the body of an error.
fn complaint(answer: &[u8]) -> String {
    match serde_json::from_slice::<Value>(answer) {
        Ok(body) => error_message(error_in(&body).unwrap_or(&body)),
        Err(_) => String::from_utf8_lossy(answer).into_owned(),
    }
}

fn error_in(body: &Value) -> Option<&Value> {
    let places = [&body["error"], &body["choices"][0]["error"]];
    places.into_iter().find(|error| !error.is_null())
}

/// The status of an error inside a completion. One that reports a cost is left to [`read_completion`], which
/// records that, and is not sent again.
fn unbilled_status(answer: &[u8]) -> Option<u16> {
    let body: Value = serde_json::from_slice(answer).ok()?;
    let status = error_in(&body)?["code"].as_u64()?.try_into().ok()?;
    let is_billed = cost(&body["usage"]).is_some_and(|cost| cost != 0.0);
    if is_billed { None } else { Some(status) }
}

/// Whether the body of an error says that trying again cannot help.
fn is_lasting(answer: &[u8]) -> bool {
    let body = serde_json::from_slice::<Value>(answer).unwrap_or_default();
    let kinds = ["/error/code", "/error/type"].map(|pointer| text_at(&body, pointer));
    kinds.iter().any(|kind| LASTING.contains(kind))
}

fn error_message(error: &Value) -> String {
    // OpenRouter's message is often only "Provider returned error", with the reason beside it.
    let upstream = error["metadata"]["raw"].as_str();
    match (error["message"].as_str().or(error.as_str()), upstream) {
        (Some(message), Some(upstream)) => format!("{message}: {upstream}"),
        (Some(message), None) => message.into(),
        (None, _) => error.to_string(),
    }
}

/// The answer without the reasoning that some servers leave in front of it, where a verdict that
/// was only considered could be read as given.
fn content(content: &Value) -> String {
    let whole: String = match content {
        Value::Array(parts) => parts
            .iter()
            .filter(|part| part["type"] == "text")
            .map(|part| text_at(part, "/text"))
            .collect(),
        other => other.as_str().unwrap_or_default().into(),
    };
    match whole.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").unwrap_or_default().1.trim_start().into(),
        None => whole,
    }
}

/// Why a completion is no answer.
fn fault(body: &Value, content: &str) -> Option<String> {
    let choice = &body["choices"][0];
    if let Some(error) = error_in(body) {
        return Some(format!("the endpoint reported an error: {}", error_message(error)));
    }
    match choice["finish_reason"].as_str() {
        Some("stop" | "eos") if content.trim().is_empty() => {
            Some("the model's reply was empty".into())
        }
        Some("stop" | "eos") => None,
        Some(reason) => Some(format!("the reply stopped early (finish_reason `{reason}`)")),
        None => Some("the endpoint's answer has no finish_reason, so it may be incomplete".into()),
    }
}

/// An old Ollama, or one behind a gateway, drops what does not fit and says nothing;
/// only its count of tokens gives it away.
fn cut_prompt(counted: u64, prompt: &str) -> Option<String> {
    // A slight cut is within the error of any estimate, but ends on the window's round size.
    let fills_a_window =
        counted >= 2048 && counted.is_power_of_two() && counted < prompt.len() as u64 / 3;
    // Where Ollama drops the front, it keeps half the window and a few tokens.
    let fills_half = counted >= 2048
        && counted - (1 << counted.ilog2()) <= 16
        && counted < prompt.len() as u64 / 5;
    let is_cut = counted > 0 && (counted < fewest_tokens(prompt) || fills_a_window || fills_half);
    if !is_cut {
        return None;
    }
    Some(format!(
        "the server cut the prompt short: it read {counted} tokens of {} bytes; give it a \
             larger context, or set the provider's `context_tokens` to the one it has",
        prompt.len()
    ))
}

/// Tokenizers split at least between words, but for a few common phrases. No prompt has more
/// than one word to four bytes counted, so that a server which only estimates is believed.
fn fewest_tokens(prompt: &str) -> u64 {
    let words = prompt.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty()).count();
    (words.min(prompt.len() / 4) * 9 / 10) as u64
}

fn cost(usage: &Value) -> Option<f64> {
    let mut cost = usage["cost"].as_f64()?;
    // With the user's own provider key, `cost` is only OpenRouter's fee.
    if usage["is_byok"] == true {
        cost += usage["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or(0.0);
    }
    Some(cost)
}
