//! A model that may be asked, with all that its runner needs.

use std::path::PathBuf;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::admission::label;
use super::http::{self, Endpoint};
use super::{Failure, Reply, Request, ToolUse};
use super::{agent, claude::Claude, codex, gemini::Gemini, opencode::Opencode};
use super::{command, keys, model_id, ollama};
use crate::base::limits::{MIB, RETURN_BYTES};
use crate::base::{Class, Error, Lineage, Result, Route, RunnerKind, Stage, secrets, text};
use crate::config::Provider;
use crate::process;

/// Code with line numbers is denser than prose, which has about four.
const BYTES_PER_TOKEN: usize = 3;
const CAUSE_CHARACTERS: usize = 1000;

/// Made only by [`super::admit`].
#[derive(Clone, Debug)]
pub struct Admitted {
    pub(super) class: Option<Class>,
    pub(super) route: Route,
    pub(super) runner: RunnerKind,
    pub(super) transport: Transport,
    pub(super) provider: Provider,
    pub(super) effort: Option<String>,
    pub(super) settings_file: String,
}

#[derive(Clone, Debug)]
pub(super) enum Transport {
    Program { name: String, arguments: Vec<String> },
    Endpoint(Endpoint),
    Host,
}

impl Admitted {
    pub fn class(&self) -> Option<&Class> {
        self.class.as_ref()
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub fn runner(&self) -> RunnerKind {
        self.runner
    }

    /// A digest of how its model is reached. Another program or address may be another model.
    pub fn way(&self) -> String {
        let Provider { command, base_url, .. } = &self.provider;
        text::digest(serde_json::json!([self.runner, command, base_url]).to_string())
    }

    /// How many calls its provider takes at once.
    pub fn concurrency(&self) -> Option<u32> {
        self.provider.concurrency
    }

    /// The bytes of brief that fit, leaving room for the answer and for an agent's own reading.
    pub fn prompt_limit(&self) -> usize {
        // The window assumed when the settings give none, and the most that stdin is known to take.
        let (usual_window, most_bytes) = match self.runner {
            RunnerKind::Claude => (200_000, 1_900_000),
            RunnerKind::Codex => (256_000, 1_000_000),
            RunnerKind::Gemini => (1_000_000, 1_900_000),
            RunnerKind::Opencode | RunnerKind::Http => (128_000, usize::MAX),
            RunnerKind::Command | RunnerKind::Host => (1_000_000, usize::MAX),
        };
        let window = self.provider.context_tokens.unwrap_or(usual_window) as usize;
        let kept_free = if self.runner.has_tools() { window / 2 } else { (window / 4).min(32_000) };
        ((window - kept_free) * BYTES_PER_TOKEN).min(most_bytes)
    }

    /// Whether its program is installed, or its key is set. Calls nothing.
    pub fn ready(&self) -> Result<()> {
        match &self.transport {
            Transport::Program { name, .. } => self.locate(name).map(drop),
            Transport::Endpoint(endpoint) => self.headers(endpoint).map(drop),
            Transport::Host => Ok(()),
        }
    }

    /// Whether a reported id is the model that was asked for.
    pub fn confirms(&self, reported: &str) -> bool {
        model_id::is_same(self.route.model(), reported)
    }

    /// The family of the model that answered. An unrecognised substitute has none.
    pub fn lineage(&self, reported: Option<&str>) -> Option<Lineage> {
        let answered = reported.and_then(Lineage::of_model);
        if reported.is_some_and(|reported| !self.confirms(reported)) {
            return answered;
        }
        answered
            .or_else(|| self.provider.lineage.clone())
            .or_else(|| Lineage::of_model(&self.route.to_string()))
    }

    /// Makes one call. No secret is in anything that it returns.
    pub async fn ask(&self, request: Request<'_>) -> Reply {
        let mut reply = self.launch(&request).await;
        if request.schema.is_some() && rejects_schema(&reply) {
            tracing::debug!(model = %self.route, "asking again without the schema");
            reply = self.launch(&Request { schema: None, ..request.clone() }).await;
        }
        Self::filtered(reply, &request)
    }

    async fn launch(&self, request: &Request<'_>) -> Reply {
        match self.try_launch(request).await {
            Ok(reply) => reply,
            // The checks before a call fail too when they are interrupted.
            Err(Failure::NotStarted(_)) if process::is_interrupted() => Failure::Interrupted.into(),
            Err(failure) => failure.into(),
        }
    }

    async fn try_launch(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        self.refuse_old_version().await?;
        match self.runner {
            RunnerKind::Claude => agent::ask(&Claude, self, request).await,
            RunnerKind::Codex => codex::ask(self, request).await,
            RunnerKind::Gemini => agent::ask(&Gemini, self, request).await,
            RunnerKind::Opencode => agent::ask(&Opencode::default(), self, request).await,
            RunnerKind::Command => command::ask(self, request).await,
            RunnerKind::Http => http::ask(self, request).await,
            RunnerKind::Host => Err(Failure::NotStarted("this seat is the host's to fill".into())),
        }
    }

    /// Redacts before it cuts, or half a key could be left.
    fn filtered(reply: Reply, request: &Request<'_>) -> Reply {
        let redact = |text: String| secrets::filter(&text, request.access.checkout());
        let line = |text, most| text::one_line(&redact(text), most);
        let text = match reply.text {
            Ok(answer) if answer.len() > RETURN_BYTES => Err(Failure::because(format!(
                "the answer is larger than the limit of {} MiB",
                RETURN_BYTES / MIB
            ))),
            Ok(answer) => Ok(redact(answer)),
            Err(Failure::Interrupted) => Err(Failure::Interrupted),
            Err(Failure::NotStarted(cause)) => {
                Err(Failure::NotStarted(line(cause, CAUSE_CHARACTERS)))
            }
            Err(Failure::Failed { cause, partial }) => Err(Failure::Failed {
                cause: line(cause, CAUSE_CHARACTERS),
                partial: text::clip(&redact(partial), MIB),
            }),
        };
        let tools = match reply.tools {
            ToolUse::AllFailed(cause) => ToolUse::AllFailed(line(cause, CAUSE_CHARACTERS)),
            other => other,
        };
        let model = reply.model_reported.map(|model| line(model, 200));
        Reply {
            text,
            earlier: reply.earlier.into_iter().map(redact).collect(),
            tools,
            model_reported: model.filter(|model| !model.is_empty()),
            tokens: reply.tokens.filter(|used| *used != Default::default()),
            cost_usd: reply.cost_usd.filter(|cost| *cost >= 0.0),
        }
    }

    /// The program's absolute path. A relative one would be looked up in the child's directory,
    /// and so run whatever the reviewed branch put there.
    pub(super) fn locate(&self, name: &str) -> Result<PathBuf> {
        let found = which::which(name).ok();
        found.and_then(|path| std::path::absolute(path).ok()).ok_or_else(|| {
            let label = label(self.class(), &self.route);
            let message =
                format!("{label} needs `{name}`, which is not installed or not executable");
            Error::refused(Stage::Review, message, self.how_to_install(name))
        })
    }

    fn how_to_install(&self, name: &str) -> String {
        let file = &self.settings_file;
        let package = match self.runner {
            RunnerKind::Claude => Some("@anthropic-ai/claude-code"),
            RunnerKind::Codex => Some("@openai/codex"),
            RunnerKind::Gemini => Some("@google/gemini-cli"),
            RunnerKind::Opencode => Some("opencode-ai"),
            RunnerKind::Http | RunnerKind::Command | RunnerKind::Host => None,
        };
        match package.filter(|_| name == self.runner.name()) {
            Some(package) => format!(
                "install it with `npm install -g {package}`; or get another agent (claude, codex, \
                 gemini, a key in OPENROUTER_API_KEY, a local Ollama) and run `implement init \
                 --machine`, which writes {file}"
            ),
            None => format!("install it, or correct the provider's `command` in {file}"),
        }
    }

    /// What the endpoint is sent with each request: its key, if it takes one, and the provider's own.
    pub(super) fn headers(&self, endpoint: &Endpoint) -> Result<HeaderMap> {
        let (label, provider) = (label(self.class(), &self.route), self.route.provider());
        let unset = |variable: String| {
            let message = format!("{label} needs a key in {variable}, which is not set");
            Error::refused(
                Stage::Review,
                message,
                format!("export {variable} with your key for `{provider}`"),
            )
        };
        let key = (endpoint.key_variable.iter())
            .map(|variable| ("authorization", format!("Bearer ${{{variable}}}")));
        let own = self.provider.headers.iter().map(|(name, value)| (name.trim(), value.clone()));
        let mut headers = HeaderMap::new();
        for (name, value) in key.chain(own) {
            let value = HeaderValue::try_from(keys::expand(&value).map_err(unset)?);
            let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), value) else {
                let message = format!(
                    "the header `{name}` of {label} has a character that HTTP does not allow"
                );
                let hint = format!(
                    "correct the key, or `providers.{provider}.headers` in {}",
                    self.settings_file
                );
                return Err(Error::refused(Stage::Review, message, hint));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// Whether the endpoint is Ollama itself. One that wants a key is behind a gateway, which need not
    /// serve Ollama's own API.
    pub(super) fn is_ollama(&self, endpoint: &Endpoint) -> bool {
        let is_named =
            self.route.provider() == ollama::PROVIDER || endpoint.base.port() == Some(ollama::PORT);
        is_named && endpoint.key_variable.is_none()
    }
}

/// Whether a call was turned down, before any model ran, with a complaint about the schema option.
fn rejects_schema(reply: &Reply) -> bool {
    const SIGNS: [&str; 6] = [
        "response_format",
        "text.format",
        "schema",
        "structured",
        "grammar",
        "requested parameters",
    ];
    let Err(Failure::Failed { cause, partial }) = &reply.text else {
        return false;
    };
    let is_unpaid = partial.is_empty() && reply.tokens.is_none_or(|used| used.output == 0);
    is_unpaid && SIGNS.iter().any(|sign| cause.to_lowercase().contains(sign))
}
