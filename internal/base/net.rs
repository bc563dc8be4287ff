//! HTTP as both model endpoints and forges need it.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Client, Response, Url, redirect};

use super::limits::{AGENT_OUTPUT_BYTES, MIB};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// A client that takes a key nowhere but to `base`.
pub fn client(base: &Url) -> reqwest::Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("implement/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(base) {
        builder = builder.no_proxy();
    }
    if base.scheme() == "http" {
        // Loading the system's roots takes time, and fails on a machine that has none.
        builder = builder.tls_certs_only([]);
    }
    builder.build()
}

/// The body of `response`, or what the server did wrong.
pub async fn download(mut response: Response) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
        if bytes.len() + chunk.len() > AGENT_OUTPUT_BYTES {
            return Err(format!("sent more than the limit of {} MiB", AGENT_OUTPUT_BYTES / MIB));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn broke_off(error: reqwest::Error) -> String {
    format!("broke off its answer: {}", causes(error))
}

/// `Retry-After`: a number of seconds, or a date.
pub fn parse_wait(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let until = jiff::fmt::rfc2822::parse(value.trim()).ok()?.timestamp();
    let wait = until.duration_since(jiff::Timestamp::now());
    Some(wait.try_into().unwrap_or_default())
}

/// The error with all its causes, which its own text leaves out. The address is left out, since one
/// can hold a password.
pub fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Sends a request, and traces where to. Its headers, its query and any password stay out of the trace.
pub async fn send(request: reqwest::RequestBuilder) -> reqwest::Result<reqwest::Response> {
    let (client, request) = request.build_split();
    let request = request?;
    tracing::debug!(
        "request {} {}{}",
        request.method(),
        request.url().origin().ascii_serialization(),
        request.url().path()
    );
    client.execute(request).await
}
