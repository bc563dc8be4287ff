//! HTTP requests to a forge: the token, retries, rate limits, pages, and what a failure means for
//! the user.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Client, Method, Url};
use serde_json::Value;

use crate::base::{Error, Result, Stage, net, secrets, text};
use crate::run::{ForgeKind, PullRef, Reporter};

const TIMEOUT: Duration = Duration::from_secs(60);
/// The longest that one command waits, over all its requests.
const TOTAL_WAIT: Duration = Duration::from_mins(5);
/// How long to wait for a rate limit that gives no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
/// How often a request is sent while it meets a rate limit, and while it meets a transient error.
const RATE_LIMIT_ATTEMPTS: u32 = 5;
const TRANSIENT_ATTEMPTS: u32 = 3;
const MOST_PAGES: usize = 1000;

const RUN_AGAIN: &str = "run the same command again: it goes on where it stopped";

/// An error for a forge that failed. That is no verdict, and the same command can be run again.
pub fn forge_error(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::refused(Stage::Forge, secrets::mask(&message.into()), hint).mid_run()
}

/// An error for a response that is not what this kind of forge sends.
pub fn response_lacks(what: &str) -> Error {
    forge_error(format!("the forge's answer lacks {what}"), "check --forge and --api")
}

pub struct ApiResponse {
    pub status: u16,
    /// Null if it is not JSON.
    pub body: Value,
    headers: HeaderMap,
    /// The method and the path, for a message.
    request: String,
}

impl ApiResponse {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The forge's own explanation of a failure.
    pub fn error_message(&self) -> String {
        let keys = ["message", "error_description", "error"];
        let message = match keys.into_iter().find_map(|key| self.body.get(key)) {
            Some(Value::String(message)) => message.clone(),
            Some(other) => other.to_string(),
            None => String::new(),
        };
        text::one_line(&secrets::mask(&message), 300)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long to wait, if the request was refused for a rate limit.
    fn rate_limit_wait(&self) -> Option<Duration> {
        // GraphQL says so under the status 200.
        let is_graphql_limit = self.body["errors"][0]["type"] == "RATE_LIMITED";
        if !matches!(self.status, 403 | 429) && !is_graphql_limit {
            return None;
        }
        let retry_after = self.header("retry-after").and_then(net::parse_wait);
        if let Some(wait) = retry_after.or_else(|| self.time_until_quota_resets()) {
            return Some(wait);
        }
        if self.status == 429
            || is_graphql_limit
            || self.error_message().to_lowercase().contains("rate limit")
        {
            return Some(DEFAULT_WAIT);
        }
        None
    }

    fn time_until_quota_resets(&self) -> Option<Duration> {
        if self.header("x-ratelimit-remaining") != Some("0") {
            return None;
        }
        let reset: i64 = self.header("x-ratelimit-reset")?.parse().ok()?;
        let seconds = reset.saturating_sub(jiff::Timestamp::now().as_second());
        Some(Duration::from_secs(seconds.max(1).unsigned_abs()))
    }

    fn next_page(&self) -> Option<String> {
        let link = self.header("link")?.split(',').find(|link| link.contains("rel=\"next\""))?;
        let (_, rest) = link.split_once('<')?;
        let (url, _) = rest.split_once('>')?;
        Some(url.to_owned())
    }
}

/// The API of the forge that has `pull`.
pub struct Api<'a> {
    pub pull: &'a PullRef,
    base: Url,
    client: Client,
    token: Option<String>,
    /// What is left of [`TOTAL_WAIT`].
    wait_left: Cell<Duration>,
    /// Whether a post of comments has broken off, and so may have been carried out or not.
    pub is_in_doubt: Cell<bool>,
    pub reporter: &'a Reporter,
}

impl<'a> Api<'a> {
    pub fn new(pull: &'a PullRef, reporter: &'a Reporter) -> Result<Self> {
        let base = Url::parse(&pull.api).map_err(|cause| cannot_reach(pull, &cause.to_string()))?;
        let token = read_token(pull.forge);
        let client = net::client(&base).map_err(|cause| cannot_reach(pull, &net::causes(cause)))?;
        Ok(Self {
            pull,
            base,
            client,
            token,
            wait_left: Cell::new(TOTAL_WAIT),
            is_in_doubt: Cell::new(false),
            reporter,
        })
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn ensure_token(&self) -> Result<()> {
        if self.has_token() {
            return Ok(());
        }
        let hint = "put a token there that can write pull requests and commit statuses";
        Err(Error::refused(Stage::Forge, format!("{} is not set", self.token_variable()), hint))
    }

    /// The variable that messages name.
    pub fn token_variable(&self) -> &str {
        self.pull.forge.token_variables()[0]
    }

    /// The header that lets git fetch from `remote` with the token, if that is the API's own server.
    pub fn git_header(&self, remote: &str) -> Option<String> {
        let origin = Url::parse(remote).ok()?.origin().ascii_serialization();
        let api_origin = self.base.origin().ascii_serialization();
        let is_apart =
            api_origin.ends_with("://api.github.com") || api_origin.ends_with(".ghe.com");
        if origin != api_origin && !(is_apart && origin == api_origin.replace("://api.", "://")) {
            return None;
        }
        let login = BASE64_STANDARD.encode(format!("x-access-token:{}", self.token.as_ref()?));
        Some(format!("Authorization: Basic {login}"))
    }

    /// Sends a request, with retries, and returns the response whatever its status. `path` is under
    /// the API, or is a whole URL on the API's server.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<ApiResponse> {
        let url = self.url_of(path)?;
        let mut attempt = 0;
        loop {
            attempt += 1;
            let result = self.request_once(&method, &url, body.as_ref()).await;
            let response = result.as_ref().ok();
            if let Some(wait) = response.and_then(ApiResponse::rate_limit_wait) {
                self.allow_wait(wait, attempt)?;
                let time = text::duration(wait.as_secs_f64());
                self.reporter.note(format!("waiting {time} for the forge's rate limit"));
                tokio::time::sleep(wait).await;
            } else if attempt < TRANSIENT_ATTEMPTS && may_retry(&method, response) {
                let wait = Duration::from_millis(500) * attempt;
                self.allow_wait(wait, attempt)?;
                tokio::time::sleep(wait).await;
            } else {
                return result.map_err(|cause| {
                    forge_error(format!("{} did not answer: {cause}", self.pull.api), RUN_AGAIN)
                });
            }
        }
    }

    fn url_of(&self, path: &str) -> Result<Url> {
        let parsed = if path.starts_with('/') {
            Url::parse(&format!("{}{path}", self.pull.api))
        } else {
            Url::parse(path)
        };
        match parsed {
            Ok(url) if url.origin() == self.base.origin() => Ok(url),
            _ => Err(forge_error(
                "the forge pointed to another server, which gets no token",
                "check --api",
            )),
        }
    }

    /// Takes `wait` out of the time that this command may wait, or fails if too little is left.
    fn allow_wait(&self, wait: Duration, attempt: u32) -> Result<()> {
        let left = self.wait_left.get();
        if wait > left || attempt >= RATE_LIMIT_ATTEMPTS {
            let time = text::duration(wait.as_secs_f64());
            return Err(forge_error(
                format!("the forge's rate limit asks for a wait of {time}"),
                format!("after that, {RUN_AGAIN}"),
            ));
        }
        self.wait_left.set(left - wait);
        Ok(())
    }

    async fn request_once(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<ApiResponse, String> {
        let mut builder = self.client.request(method.clone(), url.clone()).timeout(TIMEOUT);
        if let Some(token) = &self.token {
            builder = match self.pull.forge {
                ForgeKind::GitHub => builder.bearer_auth(token),
                ForgeKind::GitLab => builder.header("PRIVATE-TOKEN", token),
                ForgeKind::Gitea => builder.header("Authorization", format!("token {token}")),
            };
        }
        if let Some(body) = body {
            builder = builder.json(body);
        }
        builder = builder.header(ACCEPT, "application/vnd.github+json, application/json");
        let response = builder.send().await.map_err(net::causes)?;
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let request = format!("{method} {}", url.path());
        tracing::debug!(asked = request, status, "forge");
        let body = serde_json::from_slice(&net::download(response).await?).unwrap_or_default();
        Ok(ApiResponse { status, body, headers, request })
    }

    /// The body of a response that has to be a success.
    pub fn expect_success(&self, response: ApiResponse) -> Result<Value> {
        if response.is_success() {
            return Ok(response.body);
        }
        let message = format!(
            "the forge answered {} to {}: {}",
            response.status,
            response.request,
            response.error_message()
        );
        Err(forge_error(message, self.hint_for(response.status)))
    }

    fn hint_for(&self, status: u16) -> String {
        let variable = self.token_variable();
        match status {
            401 | 403 | 404 if self.token.is_none() => {
                format!("check --repo and --pr, and put a token in {variable}")
            }
            401 => format!("the token in {variable} has expired or is wrong: renew it"),
            403 => format!(
                "give the token in {variable} the right to write pull requests and commit \
                 statuses; a fork's job has only a read-only one"
            ),
            404 => format!(
                "check --api, --repo and --pr, and that the token in {variable} can see the \
                 repository"
            ),
            301 | 302 | 307 | 308 => "the repository has moved, and no redirect is followed: \
                                      give its new --repo or --api"
                .to_owned(),
            _ => RUN_AGAIN.to_owned(),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.expect_success(self.request(Method::GET, path, None).await?)
    }

    /// `None` for what does not exist, or is hidden from this token.
    pub async fn get_if_visible(&self, path: &str) -> Result<Option<Value>> {
        let response = self.request(Method::GET, path, None).await?;
        if matches!(response.status, 403 | 404) {
            return Ok(None);
        }
        self.expect_success(response).map(Some)
    }

    pub async fn send(&self, method: Method, path: &str, body: Value) -> Result<()> {
        self.expect_success(self.request(method, path, Some(body)).await?)?;
        Ok(())
    }

    /// Posts comments on lines. Returns false if the forge refuses a line.
    pub async fn post_inline(&self, path: &str, body: Value) -> Result<bool> {
        let response = self.request(Method::POST, path, Some(body)).await?;
        self.is_in_doubt.set(response.status >= 500);
        if response.status == 422 && response.body.to_string().contains("pending review") {
            let message = "the token's account has a pending review on this pull request";
            return Err(forge_error(message, format!("submit or discard that, and {RUN_AGAIN}")));
        }
        if matches!(response.status, 400 | 422) {
            return Ok(false);
        }
        self.expect_success(response)?;
        Ok(true)
    }

    /// Every entry of a paged list. Gitea sends no links and may repeat a page, so it is asked for
    /// one page after another until a page brings nothing new.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.list_unless(path, &[]).await
    }

    /// The same, but empty if the forge answers with one of the statuses `absent`.
    pub async fn list_unless(&self, path: &str, absent: &[u16]) -> Result<Vec<Value>> {
        let has_links = self.pull.forge != ForgeKind::Gitea;
        let mut url = if has_links {
            format!("{path}{}per_page=100", if path.contains('?') { '&' } else { '?' })
        } else {
            numbered_page(path, 1)
        };
        let mut entries = Vec::new();
        let mut seen = HashSet::new();
        for next_number in 2..MOST_PAGES {
            let response = self.request(Method::GET, &url, None).await?;
            if absent.contains(&response.status) {
                return Ok(Vec::new());
            }
            let link = response.next_page();
            let Value::Array(page) = self.expect_success(response)? else {
                return Err(response_lacks("a list"));
            };
            let known = entries.len();
            for entry in page {
                if seen.insert(entry["id"].to_string()) {
                    entries.push(entry);
                }
            }
            url = match link {
                Some(link) if has_links => link,
                _ if !has_links && entries.len() > known => numbered_page(path, next_number),
                _ => return Ok(entries),
            };
        }
        Err(response_lacks("a last page for the list"))
    }
}

fn numbered_page(path: &str, number: usize) -> String {
    format!("{path}?limit=50&page={number}")
}

fn cannot_reach(pull: &PullRef, cause: &str) -> Error {
    forge_error(format!("cannot reach {}: {cause}", pull.api), "check --api")
}

/// The first of the forge's variables that has a value. All of them are masked from now on.
fn read_token(forge: ForgeKind) -> Option<String> {
    let mut token = None;
    for name in forge.token_variables() {
        secrets::learn_variable(name);
        let value = std::env::var(name).unwrap_or_default();
        if token.is_none() && !value.trim().is_empty() {
            token = Some(value.trim().to_owned());
        }
    }
    token
}

/// Whether a request may be sent again after `response`, or after none. A write is repeated only if
/// the forge refused it with a conflict: one that broke off may have been carried out.
fn may_retry(method: &Method, response: Option<&ApiResponse>) -> bool {
    match response.map(|response| response.status) {
        Some(409) => true,
        Some(500..) | None => method == Method::GET,
        Some(_) => false,
    }
}
