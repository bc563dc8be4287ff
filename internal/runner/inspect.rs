//! Checking a seat's set-up, for `implement doctor`.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::admitted::Transport;
use super::claude;
use super::ollama::Ollama;
use super::{Access, Admitted, Reply, Request, child, keys};
use crate::process::{self, Child, End, Output};
use crate::shared::{Error, Result, Role, RunId, RunnerKind, Stage, text};

const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

/// What stands behind a seat, whether or not it works.
#[derive(Debug, Default, Serialize)]
pub struct Setup {
    pub binary: Option<PathBuf>,
    pub endpoint: Option<String>,
    /// An agent may have a login instead of a key.
    pub key_variable: Option<String>,
    pub key_set: Option<bool>,
}

impl Admitted {
    pub fn setup(&self) -> Setup {
        let mut setup = Setup::default();
        match &self.transport {
            Transport::Program { name, .. } => {
                setup.binary = self.locate(name).ok();
                setup.key_variable = usual_key(self.runner).map(Into::into);
            }
            Transport::Endpoint(endpoint) => {
                setup.endpoint = Some(endpoint.base.origin().ascii_serialization());
                setup.key_variable.clone_from(&endpoint.key_variable);
            }
            Transport::Host => {}
        }
        setup.key_set = setup
            .key_variable
            .as_ref()
            .map(|name| keys::read(name).is_some());
        setup
    }

    /// What an agent says to `--version`. Any other program might take that for a call.
    pub async fn version(&self) -> Option<String> {
        if self.runner == RunnerKind::Command {
            return None;
        }
        let mut command = child::program(self).ok()?;
        let directory = process::Scratch::new("doctor").ok()?;
        command.arg("--version").current_dir(directory.path());
        let finished = process::run(Child {
            command,
            input: Vec::new(),
            timeout: VERSION_TIMEOUT,
            owner: "doctor",
            output: Output::Tail(4096),
            watch: None,
        });
        let finished = finished.await.ok()?;
        let printed = String::from_utf8_lossy(&finished.stdout);
        let mut words = printed.split_whitespace();
        let number = words.find(|word| word.contains('.') && word.contains(char::is_numeric))?;
        matches!(finished.end, End::Exited(status) if status.success())
            .then(|| text::one_line(number, 40))
    }

    /// Refuses an agent whose `version` lacks a flag that we need.
    pub fn check_version(&self, version: &str) -> Result<()> {
        let numbers: Vec<u32> = version
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect();
        if self.runner != RunnerKind::Claude
            || numbers.len() < 3
            || numbers[..] >= claude::OLDEST[..]
        {
            return Ok(());
        }
        let oldest = claude::OLDEST.map(|number| number.to_string()).join(".");
        let message = format!("claude {version} is too old: implement needs {oldest} or newer");
        let hint = "run `claude update`, or `npm install -g @anthropic-ai/claude-code`";
        Err(Error::refused(Stage::Review, message, hint))
    }

    /// [`Self::ready`], and for Ollama also that it is running and has the model.
    pub async fn available(&self) -> Result<()> {
        self.ready()?;
        let Transport::Endpoint(endpoint) = &self.transport else {
            return Ok(());
        };
        let is_ollama = self.is_ollama(endpoint);
        let Some(ollama) = is_ollama
            .then(|| Ollama::at(endpoint.base.clone()))
            .flatten()
        else {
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
                format!(
                    "no Ollama answers at {}",
                    endpoint.base.origin().ascii_serialization()
                ),
                format!(
                    "run `ollama serve`, or correct its `base_url` in {}",
                    self.settings_file
                ),
            ),
        };
        Err(Error::refused(Stage::Review, message, hint))
    }

    /// The smallest real call.
    pub async fn greet(&self, timeout: Duration) -> Reply {
        self.ask(Request {
            prompt: "This is a test of the connection. Reply with the single word OK.",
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

fn usual_key(runner: RunnerKind) -> Option<&'static str> {
    match runner {
        RunnerKind::Claude => Some("ANTHROPIC_API_KEY"),
        RunnerKind::Codex => Some("CODEX_API_KEY"),
        RunnerKind::Gemini => Some("GEMINI_API_KEY"),
        _ => None,
    }
}
