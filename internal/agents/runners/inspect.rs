//! Checking a seat's set-up, for `implement doctor`.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::admitted::Transport;
use super::codex_sandbox::Sandbox;
use super::ollama::Ollama;
use super::{Access, Admitted, Reply, Request, child, claude, codex, gemini, keys};
use crate::base::{Error, Result, Role, RunId, RunnerKind, Stage, text};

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
    pub fn setup(&self) -> RunnerSetup {
        let mut setup = RunnerSetup::default();
        match &self.transport {
            Transport::Program { name, .. } => {
                setup.binary = self.locate(name).ok();
                // A key is of no use until the program is there.
                if setup.binary.is_some() {
                    setup.key_variable = usual_key(self.runner).map(Into::into);
                }
            }
            Transport::Endpoint(endpoint) => {
                setup.endpoint = Some(endpoint.base.origin().ascii_serialization());
                setup.key_variable.clone_from(&endpoint.key_variable);
            }
            Transport::Host => {}
        }
        setup.key_set = setup.key_variable.as_ref().map(|name| keys::read(name).is_some());
        setup
    }

    /// What an agent says to `--version`. Any other program might take that for a call.
    pub async fn version(&self) -> Option<String> {
        if self.runner == RunnerKind::Command {
            return None;
        }
        let printed = child::query(self, &["--version"]).await.ok()?;
        let mut words = printed.split_whitespace();
        let number = words.find(|word| word.contains('.') && word.contains(char::is_numeric))?;
        Some(text::one_line(number, 40))
    }

    /// Refuses an agent whose `version` lacks a flag or a setting that we need.
    pub fn check_version(&self, version: &str) -> Result<()> {
        let Some((oldest, update)) = oldest_version(self.runner) else {
            return Ok(());
        };
        let parts = version.trim_start_matches('v').split(['.', '-']);
        let numbers: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
        if numbers.len() < oldest.len() || numbers[..] >= oldest[..] {
            return Ok(());
        }
        let oldest = oldest.map(|number| number.to_string()).join(".");
        let runner = self.runner;
        let message = format!("{runner} {version} is too old: implement needs {oldest} or newer");
        let hint = format!("update it, as with `{update}`");
        Err(Error::refused(Stage::Review, message, hint))
    }

    /// An old agent may skip a setting that confines it without a word, so each call checks first.
    pub(super) async fn refuse_old_version(&self) -> Result<()> {
        if oldest_version(self.runner).is_none() {
            return Ok(());
        }
        match self.version().await {
            Some(version) => self.check_version(&version),
            None => Ok(()),
        }
    }

    /// [`Self::ready`], and also that codex can start its sandbox, or that Ollama is running and has
    /// the model.
    pub async fn available(&self) -> Result<()> {
        self.ready()?;
        if self.runner == RunnerKind::Codex {
            Sandbox::try_out(self).await?;
        }
        let Transport::Endpoint(endpoint) = &self.transport else {
            return Ok(());
        };
        let is_ollama = self.is_ollama(endpoint);
        let Some(ollama) = is_ollama.then(|| Ollama::at(endpoint.base.clone())).flatten() else {
            return Ok(());
        };
        let model = self.route.model();
        let (message, hint) = match ollama.installed(false).await {
            Some(names) if names.iter().any(|name| self.confirms(name)) => return Ok(()),
            Some(_) => (
                format!("Ollama has no model `{model}`"),
                format!("run `ollama pull {}`", text::shell_word(model)),
            ),
            None => (
                format!("no Ollama answers at {}", endpoint.base.origin().ascii_serialization()),
                format!("run `ollama serve`, or correct its `base_url` in {}", self.settings_file),
            ),
        };
        Err(Error::refused(Stage::Review, message, hint))
    }

    /// The smallest real call.
    pub async fn greet(&self, timeout: Duration) -> Reply {
        self.ask(Request {
            prompt: "This is a test of the connection. Reply with the single word OK.",
            is_review: false,
            schema: None,
            budget_usd: None,
            access: Access::Text,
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
