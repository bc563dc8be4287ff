//! Reading what a chat endpoint sent. A status of 200 proves nothing: errors, cut replies and cut
//! prompts all arrive under it.

use serde_json::Value;

use super::agent::{sum_at, text_at};
use super::{Failure, Reply, ToolUse};
use crate::base::Tokens;

/// Errors that come with the status of a passing trouble, and do not pass.
const LASTING: [&str; 2] = ["insufficient_quota", "exceed_context_size_error"];

pub(super) fn read(answer: &[u8], prompt: &str) -> Reply {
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
    Reply {
        text,
        earlier: Vec::new(),
        tools: ToolUse::NotSeen,
        model_reported: body["model"].as_str().map(Into::into),
        tokens: Some(tokens).filter(|tokens| tokens.input > 0),
        cost_usd: cost(&body["usage"]),
    }
}

/// The server's own words in the body of an error.
pub(super) fn complaint(answer: &[u8]) -> String {
    match serde_json::from_slice::<Value>(answer) {
        Ok(body) => words(error_in(&body).unwrap_or(&body)),
        Err(_) => String::from_utf8_lossy(answer).into_owned(),
    }
}

fn error_in(body: &Value) -> Option<&Value> {
    let places = [&body["error"], &body["choices"][0]["error"]];
    places.into_iter().find(|error| !error.is_null())
}

/// The status of an error inside a completion. One that reports a cost is left to [`read`], which
/// records that, and is not sent again.
pub(super) fn unbilled_status(answer: &[u8]) -> Option<u16> {
    let body: Value = serde_json::from_slice(answer).ok()?;
    let status = error_in(&body)?["code"].as_u64()?.try_into().ok()?;
    cost(&body["usage"]).is_none_or(|cost| cost == 0.0).then_some(status)
}

/// Whether the body of an error says that trying again cannot help.
pub(super) fn is_lasting(answer: &[u8]) -> bool {
    let body = serde_json::from_slice::<Value>(answer).unwrap_or_default();
    let kinds = ["/error/code", "/error/type"].map(|at| text_at(&body, at));
    kinds.iter().any(|kind| LASTING.contains(kind))
}

fn words(error: &Value) -> String {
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
        Value::Array(parts) => (parts.iter())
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

fn fault(body: &Value, content: &str) -> Option<String> {
    let choice = &body["choices"][0];
    if let Some(error) = error_in(body) {
        return Some(format!("the endpoint reported an error: {}", words(error)));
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
    is_cut.then(|| {
        format!(
            "the server cut the prompt short: it read {counted} tokens of {} bytes; give it a \
             larger context, or set the provider's `context_tokens` to the one it has",
            prompt.len()
        )
    })
}

/// Tokenizers split at least between words, but for a few common phrases. No prompt has more
/// than one word to four bytes counted, so that a server which only estimates is believed.
fn fewest_tokens(prompt: &str) -> u64 {
    let words = prompt.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty()).count();
    (words.min(prompt.len() / 4) * 9 / 10) as u64
}

fn cost(usage: &Value) -> Option<f64> {
    // With the user's own provider key, `cost` is only OpenRouter's fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream.filter(|_| usage["is_byok"] == true);
    Some(usage["cost"].as_f64()? + upstream.unwrap_or(0.0))
}
