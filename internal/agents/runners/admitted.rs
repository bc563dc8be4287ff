//! A model that may be asked: what it can take, whether it is set up, and making one call.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::admission::{self, AgentSpec};
use super::claude;
use super::codex::{self, CodexSandbox};
use super::gemini::{self, Gemini};
use super::ollama::{self, Ollama};
use super::opencode::Opencode;
use super::request::{Access, Failure, ModelReply, ModelRequest, ToolUse};
use super::target::{Endpoint, ModelTarget, Transport, learn_keys, read_key};
use super::{child, coding_agent, http, model_id};
use crate::base::limits::{MIB, RETURN_BYTES};
use crate::base::{
    Class, Error, Lineage, Result, Role, Route, RunId, RunnerKind, Stage, Tokens, secrets, text,
};
use crate::config::{Machine, Provider};
use crate::process;

/// Code with line numbers is denser than prose, which has about four.
const BYTES_PER_TOKEN: usize = 3;

/// Made only by [`admit`].
#[derive(Clone, Debug)]
pub struct Admitted {
    target: ModelTarget,
}

/// Checks a model against the machine's settings, which is the only way to get to ask it.
pub fn admit(machine: &Machine, wanted: AgentSpec<'_>) -> Result<Admitted> {
    learn_keys(machine);
    Ok(Admitted { target: admission::check(machine, wanted)? })
}

/// What stands behind a seat, whether or not it works.
#[derive(Debug, Default, Serialize)]
pub struct RunnerSetup {
    pub binary: Option<PathBuf>,
    pub endpoint: Option<String>,
    /// An agent may have a login instead of a key.
    pub key_variable: Option<String>,
    pub key_set: Option<bool>,
}

impl Admitted {
    pub fn class(&self) -> Option<&Class> {
        self.target.class.as_ref()
    }

    pub fn route(&self) -> &Route {
        &self.target.route
    }

    pub fn runner(&self) -> RunnerKind {
        self.target.runner
    }

    /// A digest of how its model is reached. Another program or address may be another model.
    pub fn way(&self) -> String {
        let Provider { command, base_url, .. } = &self.target.provider;
        text::digest(serde_json::json!([self.target.runner, command, base_url]).to_string())
    }

    /// Whether its runner is one of ours, and so can be given the `run` tool. A script or a host has its own means.
    pub fn takes_run_tool(&self) -> bool {
        self.target.runner.is_built_in()
    }

    /// How many calls its provider takes at once.
    pub fn concurrency(&self) -> Option<u32> {
        self.target.provider.concurrency
    }

    /// The bytes of brief that fit, leaving room for the answer and for an agent's own reading.
    pub fn prompt_limit(&self) -> usize {
        // The window assumed when the settings give none, and the most that stdin is known to take.
        let (usual_window, most_bytes) = match self.target.runner {
            RunnerKind::Claude => (200_000, 1_900_000),
            RunnerKind::Codex => (256_000, 1_000_000),
            RunnerKind::Gemini => (1_000_000, 1_900_000),
            RunnerKind::Opencode | RunnerKind::Http => (128_000, usize::MAX),
            RunnerKind::Command | RunnerKind::Host => (1_000_000, usize::MAX),
        };
        let window = self.target.provider.context_tokens.unwrap_or(usual_window) as usize;
        let kept_free =
            if self.target.runner.has_tools() { window / 2 } else { (window / 4).min(32_000) };
        ((window - kept_free) * BYTES_PER_TOKEN).min(most_bytes)
    }

    /// Whether its program is installed, or its key is set. Calls nothing.
    pub fn ready(&self) -> Result<()> {
        match &self.target.transport {
            Transport::Program { name, .. } => self.target.locate(name).map(drop),
            Transport::Endpoint(endpoint) => self.target.headers(endpoint).map(drop),
            Transport::Host => Ok(()),
        }
    }

    /// Whether a reported id is the model that was asked for.
    pub fn confirms(&self, reported: &str) -> bool {
        model_id::is_same(self.target.route.model(), reported)
    }

    /// The family of the model that answered. An unrecognised substitute has none.
    pub fn lineage(&self, reported: Option<&str>) -> Option<Lineage> {
        let answered = reported.and_then(Lineage::of_model);
        if reported.is_some_and(|reported| !self.confirms(reported)) {
            return answered;
        }
        answered
            .or_else(|| self.target.provider.lineage.clone())
            .or_else(|| Lineage::of_model(&self.target.route.to_string()))
    }

    /// Makes one call. No secret is in anything that it returns.
    pub async fn ask(&self, request: ModelRequest<'_>) -> ModelReply {
        let mut reply = self.launch(&request).await;
        if request.schema.is_some() && rejects_schema(&reply) {
            tracing::debug!(model = %self.route(), "asking again without the schema");
            reply = self.launch(&ModelRequest { schema: None, ..request.clone() }).await;
        }
        redacted(reply, request.access.checkout())
    }

    async fn launch(&self, request: &ModelRequest<'_>) -> ModelReply {
        match self.try_launch(request).await {
            Ok(reply) => reply,
            // The checks before a call fail too when they are interrupted.
            Err(Failure::NotStarted(_)) if process::is_interrupted() => Failure::Interrupted.into(),
            Err(failure) => failure.into(),
        }
    }

    async fn try_launch(&self, request: &ModelRequest<'_>) -> Result<ModelReply, Failure> {
        // An old agent may skip a setting that confines it without a word, so each call checks first.
        if oldest_version(self.runner()).is_some()
            && let Some(version) = self.version().await
        {
            self.check_version(&version)?;
        }
        let target = &self.target;
        match target.runner {
            RunnerKind::Claude => claude::ask(target, request).await,
            RunnerKind::Codex => codex::ask(target, request).await,
            RunnerKind::Gemini => coding_agent::ask(&Gemini, target, request).await,
            RunnerKind::Opencode => coding_agent::ask(&Opencode::default(), target, request).await,
            RunnerKind::Command => child::ask_command(target, request).await,
            RunnerKind::Http => http::ask(target, request).await,
            RunnerKind::Host => Err(Failure::NotStarted(
                "this call is made by the coding agent that drives the run".into(),
            )),
        }
    }

    // What `implement doctor` looks at.

    pub fn setup(&self) -> RunnerSetup {
        let mut setup = RunnerSetup::default();
        match &self.target.transport {
            Transport::Program { name, .. } => {
                setup.binary = self.target.locate(name).ok();
                // A key is of no use until the program is there.
                if setup.binary.is_some() {
                    setup.key_variable = usual_key(self.target.runner).map(Into::into);
                }
            }
            Transport::Endpoint(endpoint) => {
                setup.endpoint = Some(endpoint.base.origin().ascii_serialization());
                setup.key_variable.clone_from(&endpoint.key_variable);
            }
            Transport::Host => {}
        }
        setup.key_set = setup.key_variable.as_ref().map(|name| read_key(name).is_some());
        setup
    }

    /// What an agent says to `--version`. Any other program might take that for a call.
    pub async fn version(&self) -> Option<String> {
        if self.target.runner == RunnerKind::Command {
            return None;
        }
        let printed = child::query(&self.target, &["--version"]).await.ok()?;
        let mut words = printed.split_whitespace();
        let number = words.find(|word| word.contains('.') && word.contains(char::is_numeric))?;
        Some(text::one_line(number, 40))
    }

    /// Refuses an agent whose `version` lacks a flag or a setting that we need.
    pub fn check_version(&self, version: &str) -> Result<()> {
        let Some((oldest, update)) = oldest_version(self.target.runner) else {
            return Ok(());
        };
        let parts = version.trim_start_matches('v').split(['.', '-']);
        let numbers: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
        if numbers.len() < oldest.len() || numbers[..] >= oldest[..] {
            return Ok(());
        }
        let oldest = oldest.map(|number| number.to_string()).join(".");
        let runner = self.target.runner;
        let message = format!("{runner} {version} is too old: implement needs {oldest} or newer");
        let hint = format!("update it, as with `{update}`");
        Err(Error::refused(Stage::Review, message, hint))
    }

    /// [`Self::ready`], and also that codex can start its sandbox, or that Ollama is running and has
    /// the model.
    pub async fn available(&self) -> Result<()> {
        self.ready()?;
        if self.target.runner == RunnerKind::Codex {
            CodexSandbox::try_out(&self.target).await?;
        }
        match &self.target.transport {
            Transport::Endpoint(endpoint) if ollama::is_ollama(&self.target, endpoint) => {
                self.check_ollama(endpoint).await
            }
            _ => Ok(()),
        }
    }

    async fn check_ollama(&self, endpoint: &Endpoint) -> Result<()> {
        let Some(ollama) = Ollama::at(endpoint.base.clone()) else {
            return Ok(());
        };
        let Some(installed) = ollama.installed().await else {
            let address = endpoint.base.origin().ascii_serialization();
            let message = format!("no Ollama answers at {address}");
            let file = &self.target.settings_file;
            let hint = format!("run `ollama serve`, or correct its `base_url` in {file}");
            return Err(Error::refused(Stage::Review, message, hint));
        };
        if installed.iter().any(|model| self.confirms(&model.name)) {
            return Ok(());
        }
        let model = self.target.route.model();
        let hint = format!("run `ollama pull {}`", text::shell_word(model));
        Err(Error::refused(Stage::Review, format!("Ollama has no model `{model}`"), hint))
    }

    /// The smallest real call.
    pub async fn greet(&self, timeout: Duration) -> ModelReply {
        self.ask(ModelRequest {
            prompt: "This is a test of the connection. Reply with the single word OK.",
            is_review: false,
            schema: None,
            budget_usd: None,
            access: Access::Text,
            tool: None,
            attachments: None,
            run: &RunId::at(jiff::Timestamp::now()),
            role: &Role::doctor(),
            index: 0,
            round: 0,
            timeout,
            env: &[],
        })
        .await
    }
}

/// Takes the secrets out of a reply, and holds its texts to their limits. It redacts before it
/// cuts, or half a key could be left.
fn redacted(reply: ModelReply, checkout: Option<&Path>) -> ModelReply {
    let text = match reply.text {
        Ok(answer) if answer.len() > RETURN_BYTES => Err(Failure::because(format!(
            "the answer is larger than the limit of {} MiB",
            RETURN_BYTES / MIB
        ))),
        Ok(answer) => Ok(secrets::filter(&answer, checkout)),
        Err(Failure::Interrupted) => Err(Failure::Interrupted),
        Err(Failure::NotStarted(cause)) => {
            Err(Failure::NotStarted(redacted_cause(&cause, checkout)))
        }
        Err(Failure::Failed { cause, partial }) => Err(Failure::Failed {
            cause: redacted_cause(&cause, checkout),
            partial: text::clip(&secrets::filter(&partial, checkout), MIB),
        }),
    };
    let tools = match reply.tools {
        ToolUse::AllFailed(cause) => ToolUse::AllFailed(redacted_cause(&cause, checkout)),
        other => other,
    };
    let model = reply.model_reported.map(|id| text::one_line(&secrets::filter(&id, checkout), 200));
    ModelReply {
        text,
        earlier: reply.earlier.iter().map(|message| secrets::filter(message, checkout)).collect(),
        tools,
        run_tool: reply.run_tool,
        model_reported: model.filter(|model| !model.is_empty()),
        tokens: reply.tokens.filter(|used| *used != Tokens::default()),
        cost_usd: reply.cost_usd.filter(|cost| *cost >= 0.0),
    }
}

fn redacted_cause(cause: &str, checkout: Option<&Path>) -> String {
    text::one_line(&secrets::filter(cause, checkout), 1000)
}

/// Whether a call was turned down, before any model ran, with a complaint about the schema option.
fn rejects_schema(reply: &ModelReply) -> bool {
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

/// The oldest version that we can drive, and the command that updates it.
fn oldest_version(runner: RunnerKind) -> Option<([u32; 3], &'static str)> {
    match runner {
        RunnerKind::Claude => Some((claude::OLDEST, "claude update")),
        RunnerKind::Codex => Some((codex::OLDEST, "npm install -g @openai/codex")),
        RunnerKind::Gemini => Some((gemini::OLDEST, "npm install -g @google/gemini-cli")),
        _ => None,
    }
}

fn usual_key(runner: RunnerKind) -> Option<&'static str> {
    match runner {
        RunnerKind::Claude => Some("ANTHROPIC_API_KEY"),
        RunnerKind::Codex => Some("CODEX_API_KEY"),
        RunnerKind::Gemini => Some("GEMINI_API_KEY"),
        _ => None,
    }
}
