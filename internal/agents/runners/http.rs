//! The `http` runner: one request to an OpenAI-compatible chat endpoint, tried again a few times.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};

use super::admitted::{Admitted, Transport};
use super::{Failure, Reply, Request, completion, ollama};
use crate::base::net::{causes, client, download, parse_wait};
use crate::base::text;
use crate::process;

/// The waits before each further attempt, where the server names none.
const BACKOFF: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
/// All the waits of one call together. A server that wants more is out of quota, not busy.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    pub base: Url,
    pub key_variable: Option<String>,
    /// The only upstream that may serve the model.
    pub pin: Option<String>,
}

/// An attempt that brought no completion.
struct Setback {
    status: Option<u16>,
    cause: String,
    retry: Retry,
}

#[derive(Clone, Copy)]
enum Retry {
    Never,
    Soon,
    After(Duration),
}

pub(super) async fn ask(seat: &Admitted, request: &Request<'_>) -> Result<Reply, Failure> {
    let Transport::Endpoint(endpoint) = &seat.transport else {
        return Err(Failure::NotStarted(format!("`{}` has no endpoint", seat.runner)));
    };
    let headers = (seat.headers(endpoint)).map_err(|error| Failure::NotStarted(error.message))?;
    let client = client(&endpoint.base).map_err(|error| Failure::NotStarted(causes(error)))?;
    let send = async |url: Url, body: Value| {
        let post = || client.post(url.clone()).headers(headers.clone()).json(&body);
        persist(post, &url, PATIENCE.min(request.timeout)).await
    };
    let exchange = async {
        if seat.is_ollama(endpoint) {
            match send(ollama::url(&endpoint.base, "chat"), ollama::chat(seat, request)).await {
                // Another server stands where Ollama would, or the model is missing; the usual route says which.
                Err(Setback { status: Some(404), .. }) => {}
                answer => return answer.map(|answer| ollama::as_completion(&answer)),
            }
        }
        send(completions_url(&endpoint.base), body(seat, endpoint, request)).await
    };
    let answer = tokio::select! {
        biased;
        () = process::interrupted() => return Err(Failure::Interrupted),
        answer = exchange => answer,
        () = process::deadline(request.timeout) => return Err(Failure::because(request.too_late())),
    };
    match answer {
        Ok(answer) => Ok(completion::read(&answer, request.prompt)),
        // OpenRouter wants credit for the longest reply that the request allows.
        Err(Setback { status: Some(402), cause, .. }) => Err(Failure::because(format!(
            "{cause} (add credit, or ask for less of it with `providers.{}.max_tokens`)",
            seat.route.provider()
        ))),
        Err(setback) => Err(Failure::because(setback.cause)),
    }
}

fn completions_url(base: &Url) -> Url {
    let root = base.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let mut url = base.clone();
    url.set_path(&format!("{root}/chat/completions"));
    url
}

fn body(seat: &Admitted, endpoint: &Endpoint, request: &Request<'_>) -> Value {
    let mut body = json!({
        "model": seat.route.model(),
        "messages": [{"role": "user", "content": request.prompt}],
        "stream": false,
    });
    if let Some(schema) = request.schema {
        let form = json!({"name": "review", "strict": true, "schema": schema});
        body["response_format"] = json!({"type": "json_schema", "json_schema": form});
    }
    if let Some(most) = seat.provider.max_tokens {
        body["max_tokens"] = most.into();
    }
    if let Some(upstream) = &endpoint.pin {
        body["provider"] =
            json!({"order": [upstream], "only": [upstream], "allow_fallbacks": false});
    }
    // Other servers refuse fields that they or the model do not know.
    if seat.route.provider() == "openrouter" || endpoint.base.host_str() == Some("openrouter.ai") {
        // It would drop the middle of a prompt that does not fit.
        body["plugins"] = json!([{"id": "context-compression", "enabled": false}]);
        if let Some(effort) = &seat.effort {
            body["reasoning"] = json!({"effort": effort});
        }
    }
    body
}

async fn persist(
    post: impl Fn() -> RequestBuilder,
    url: &Url,
    mut patience: Duration,
) -> Result<Vec<u8>, Setback> {
    let mut backoff = BACKOFF.into_iter();
    loop {
        let mut setback = match attempt(post()).await {
            Ok(answer) => return Ok(answer),
            Err(setback) => setback,
        };
        setback.cause = format!("{} {}", url.origin().ascii_serialization(), setback.cause);
        let wait = match (setback.retry, backoff.next()) {
            (Retry::After(wait), _) if wait > patience => {
                let wait = text::duration(wait.as_secs_f64());
                setback.cause += &format!(" (it asks for a wait of {wait})");
                return Err(setback);
            }
            (Retry::After(wait), Some(_)) | (Retry::Soon, Some(wait)) if wait <= patience => wait,
            _ => return Err(setback),
        };
        patience -= wait;
        tokio::time::sleep(wait).await;
    }
}

async fn attempt(post: RequestBuilder) -> Result<Vec<u8>, Setback> {
    let response = crate::base::net::send(post).await.map_err(|error| Setback {
        status: None,
        // A request that got further may have been paid for.
        retry: if error.is_connect() { Retry::Soon } else { Retry::Never },
        cause: format!("did not answer: {}", causes(error)),
    })?;
    let status = response.status();
    let header = response.headers().get(RETRY_AFTER);
    let asked_wait = header.and_then(|value| parse_wait(value.to_str().ok()?));
    let answer = download(response).await.map_err(|cause| Setback {
        status: None,
        cause,
        retry: Retry::Never,
    })?;
    // Once a model has started, its provider's error comes under a status of 200.
    let status = match (status.is_success(), completion::unbilled_status(&answer)) {
        (true, None) => return Ok(answer),
        (true, Some(inner)) => inner,
        (false, _) => status.as_u16(),
    };
    let retry = match (asked_wait, status) {
        // A proxy gave up waiting, but the model goes on and is billed in full.
        (_, 524) => Retry::Never,
        _ if completion::is_lasting(&answer) => Retry::Never,
        (Some(wait), _) => Retry::After(wait),
        (None, 408 | 429 | 500..) => Retry::Soon,
        (None, _) => Retry::Never,
    };
    let cause = format!("answered {status}: {}", completion::complaint(&answer));
    Err(Setback { status: Some(status), cause, retry })
}
