//! Requests to a forge: the token, pages, rate limits, and what a failure means for the user.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Client, Method, Url};
use serde_json::Value;

use super::{Note, User};
use crate::base::{Error, Result, Stage, net, secrets, text};
use crate::run::{ForgeKind, PullRef, Reporter};

const TIMEOUT: Duration = Duration::from_secs(60);
/// All the waits of one command together.
const PATIENCE: Duration = Duration::from_mins(5);
/// How long to wait for a rate limit that does not say.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const ATTEMPTS: u32 = 5;
const MOST_PAGES: usize = 1000;

pub(super) struct Api<'a> {
    pub pull: &'a PullRef,
    base: Url,
    client: Client,
    token: Option<String>,
    patience: Cell<Duration>,
    reporter: &'a Reporter,
}

pub(super) struct Answer {
    pub status: u16,
    pub body: Value,
    headers: HeaderMap,
    /// The method and the path, for a message.
    asked: String,
}

/// The forge failed. That is no verdict, and the same command can be run again.
pub(super) fn failure(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::refused(Stage::Forge, secrets::mask(&message.into()), hint).mid_run()
}

impl Answer {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn complaint(&self) -> String {
        let said = ["message", "error_description", "error"]
            .into_iter()
            .find_map(|key| self.body.get(key));
        let said = said.map(|it| it.as_str().map_or(it.to_string(), str::to_owned));
        text::one_line(&secrets::mask(&said.unwrap_or_default()), 300)
    }

    /// How long to wait, if it was refused for a rate limit.
    fn asked_wait(&self) -> Option<Duration> {
        let reset = || {
            let at: i64 = self
                .header("x-ratelimit-reset")
                .filter(|_| self.header("x-ratelimit-remaining") == Some("0"))?
                .parse()
                .ok()?;
            Some(Duration::from_secs(
                at.saturating_sub(jiff::Timestamp::now().as_second()).max(1).unsigned_abs(),
            ))
        };
        let unsaid = || {
            (self.status == 429 || self.complaint().to_lowercase().contains("rate limit"))
                .then_some(USUAL_WAIT)
        };
        let asked =
            || self.header("retry-after").and_then(net::parse_wait).or_else(reset).or_else(unsaid);
        matches!(self.status, 403 | 429).then(asked).flatten()
    }

    fn next_page(&self) -> Option<&str> {
        let link = self.header("link")?.split(',').find(|it| it.contains("rel=\"next\""))?;
        Some(link.split_once('<')?.1.split_once('>')?.0)
    }
}

impl<'a> Api<'a> {
    pub fn new(pull: &'a PullRef, reporter: &'a Reporter) -> Result<Self> {
        let unusable =
            |cause: String| failure(format!("cannot reach {}: {cause}", pull.api), "check --api");
        let base = Url::parse(&pull.api).map_err(|cause| unusable(cause.to_string()))?;
        let variables =
            pull.forge.token_variables().iter().inspect(|name| secrets::learn_variable(name));
        let tokens = variables.filter_map(|name| Some(std::env::var(name).ok()?.trim().to_owned()));
        Ok(Self {
            token: Vec::from_iter(tokens).into_iter().find(|it| !it.is_empty()),
            client: net::client(&base).map_err(|cause| unusable(net::causes(cause)))?,
            patience: Cell::new(PATIENCE),
            pull,
            base,
            reporter,
        })
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn token_variable(&self) -> &str {
        self.pull.forge.token_variables()[0]
    }

    /// The header that lets git fetch from `remote` with the token, if that is the API's own server.
    pub fn git_header(&self, remote: &str) -> Option<String> {
        let origin = Url::parse(remote).ok()?.origin().ascii_serialization();
        let ours =
            self.base.origin().ascii_serialization().replace("://api.github.com", "://github.com");
        let login = BASE64_STANDARD.encode(format!("x-access-token:{}", self.token.as_ref()?));
        (origin == ours).then(|| format!("Authorization: Basic {login}"))
    }

    async fn attempt(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> std::result::Result<Answer, String> {
        let mut request = self.client.request(method.clone(), url.clone()).timeout(TIMEOUT);
        request = match (self.pull.forge, &self.token) {
            (_, None) => request,
            (ForgeKind::GitHub, Some(token)) => request.bearer_auth(token),
            (ForgeKind::GitLab, Some(token)) => request.header("PRIVATE-TOKEN", token),
            (ForgeKind::Gitea, Some(token)) => {
                request.header("Authorization", format!("token {token}"))
            }
        };
        let request = body.into_iter().fold(request, |request, body| request.json(body));
        let response = request
            .header(ACCEPT, "application/vnd.github+json, application/json")
            .send()
            .await
            .map_err(net::causes)?;
        let (status, headers, asked) = (
            response.status().as_u16(),
            response.headers().clone(),
            format!("{method} {}", url.path()),
        );
        tracing::debug!(asked, status, "forge");
        let body = serde_json::from_slice(&net::download(response).await?).unwrap_or_default();
        Ok(Answer { status, body, headers, asked })
    }

    /// The answer, whatever its status. `path` is under the API, or a whole address on its server. A write
    /// is repeated only if it was refused: one that broke off may have been carried out.
    pub async fn ask(&self, method: Method, path: &str, body: Option<Value>) -> Result<Answer> {
        let whole = if path.starts_with('/') {
            format!("{}{path}", self.pull.api)
        } else {
            path.to_owned()
        };
        let url = Url::parse(&whole).ok().filter(|url| url.origin() == self.base.origin());
        let url = url.ok_or_else(|| {
            failure("the forge pointed to another server, which gets no token", "check --api")
        })?;
        let again = "run the same command again: it goes on where it stopped";
        let mut attempt = 0;
        loop {
            attempt += 1;
            let answer = self.attempt(&method, &url, body.as_ref()).await;
            let is_passing = answer.as_ref().map_or(method == Method::GET, |it| {
                it.status == 409 || it.status >= 500 && method == Method::GET
            });
            let backoff = (is_passing && attempt < 3).then(|| Duration::from_millis(500) * attempt);
            let limit = answer.as_ref().ok().and_then(Answer::asked_wait);
            let Some(wait) = limit.or(backoff) else {
                return answer.map_err(|cause| {
                    failure(format!("{} did not answer: {cause}", self.pull.api), again)
                });
            };
            let left = self.patience.get().checked_sub(wait).filter(|_| attempt < ATTEMPTS);
            let long = text::duration(wait.as_secs_f64());
            self.patience.set(left.ok_or_else(|| {
                failure(
                    format!("the forge's rate limit asks for a wait of {long}"),
                    format!("after that, {again}"),
                )
            })?);
            if limit.is_some() {
                self.reporter.note(format!("waiting {long} for the forge's rate limit"));
            }
            tokio::time::sleep(wait).await;
        }
    }

    /// The body of an answer that must be a success.
    pub fn take(&self, answer: Answer) -> Result<Value> {
        let variable = self.token_variable();
        let hint = match answer.status {
            200..=299 => return Ok(answer.body),
            401 | 403 | 404 if self.token.is_none() => format!("check --repo and --pr, and put a token in {variable}"),
            401 => format!("the token in {variable} has expired or is wrong: renew it"),
            403 => format!("give the token in {variable} the right to write pull requests and commit statuses; a fork's job has only a read-only one"),
            404 => format!("check --api, --repo and --pr, and that the token in {variable} can see the repository"),
            301 | 302 | 307 | 308 => "the repository has moved, and no redirect is followed: give its new --repo or --api".to_owned(),
            _ => "run the same command again: it goes on where it stopped".to_owned(),
        };
        Err(failure(
            format!(
                "the forge answered {} to {}: {}",
                answer.status,
                answer.asked,
                answer.complaint()
            ),
            hint,
        ))
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.take(self.ask(Method::GET, path, None).await?)
    }

    /// `None` for what does not exist, or is not shown to this token.
    pub async fn get_if_shown(&self, path: &str) -> Result<Option<Value>> {
        let answer = self.ask(Method::GET, path, None).await?;
        (!matches!(answer.status, 403 | 404)).then(|| self.take(answer)).transpose()
    }

    pub async fn send(&self, method: Method, path: &str, body: Value) -> Result<()> {
        self.take(self.ask(method, path, Some(body)).await?).map(drop)
    }

    /// Posts comments on lines, and says whether they were taken.
    pub async fn post_inline(&self, path: &str, body: Value) -> Result<bool> {
        let answer = self.ask(Method::POST, path, Some(body)).await?;
        Ok(!matches!(answer.status, 400 | 422) && self.take(answer).map(|_| true)?)
    }

    /// Every entry of a list. Gitea sends no links and may repeat itself, so it is asked page by page for
    /// as long as something is new.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let is_linked = self.pull.forge != ForgeKind::Gitea;
        let numbered = |page| format!("{path}?limit=50&page={page}");
        let mut next = if is_linked { format!("{path}?per_page=100") } else { numbered(1) };
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for page in 2..MOST_PAGES {
            let answer = self.ask(Method::GET, &next, None).await?;
            let (link, before) = (answer.next_page().map(str::to_owned), all.len());
            let Value::Array(entries) = self.take(answer)? else {
                return Err(odd("a list"));
            };
            all.extend(entries.into_iter().filter(|it| seen.insert(it["id"].to_string())));
            match link
                .filter(|_| is_linked)
                .or((!is_linked && all.len() > before).then(|| numbered(page)))
            {
                Some(url) => next = url,
                None => return Ok(all),
            }
        }
        Err(odd("an end to its pages"))
    }
}

pub(super) fn odd(lacking: &str) -> Error {
    failure(format!("the forge's answer lacks {lacking}"), "check --forge and --api")
}

pub(super) fn words(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace("\r\n", "\n")
}

impl Note {
    /// GitLab has `author` and `username` where the others have `user` and `login`.
    pub fn of(value: &Value) -> Option<Self> {
        let author = value.get("user").or(value.get("author"))?;
        let login = words(author.get("login").or(author.get("username"))?);
        Some(Self {
            id: value["id"].as_u64()?,
            author: User { id: author["id"].as_u64().unwrap_or_default(), login },
            body: words(&value["body"]),
        })
    }
}
