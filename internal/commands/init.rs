//! Setting up: a starter settings file, a coding agent's commands, or the machine's classes.

use std::io::ErrorKind;

use serde::Serialize;

use super::settings::machine_file;
use super::{Engine, Extras, integrations};
use crate::agents::runners::{self, Survey};
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Stage, text};
use crate::config::repository;
use crate::config::{Assignment, Flags, Layer, REPOSITORY_FILE, STARTER, Settings};
use crate::run::store;

const COMMANDS: [(&str, &str); 3] = [
    ("implement", include_str!("../../commands/implement.md")),
    ("implement-status", include_str!("../../commands/implement-status.md")),
    ("implement-stats", include_str!("../../commands/implement-stats.md")),
];

const UNHOSTED: &str = include_str!("../../commands/implement-unhosted.md");

const HEADER: &str = "\
# How this machine reaches models. `implement doctor` checks it.
# Mix families with `implement --reviewers A,B`, or for good with `review.reviewers`.
";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum CodingAgent {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
}

/// A path from the repository's root, and its text.
type File = (String, String);

impl CodingAgent {
    fn files(self, (name, text): (&str, &str)) -> Vec<File> {
        match self {
            Self::Claude => vec![(format!(".claude/commands/{name}.md"), text.into())],
            Self::Opencode => {
                let command = unhosted(name, text, "opencode");
                vec![(format!(".opencode/commands/{name}.md"), command)]
            }
            Self::Gemini => {
                let command = as_gemini_command(&unhosted(name, text, "gemini"));
                vec![(format!(".gemini/commands/{name}.toml"), command)]
            }
            // A skill is given no arguments, and only the second file keeps the model from using it unasked.
            Self::Codex => {
                let skill = text.replace("$ARGUMENTS", "those in their message.");
                let policy = "policy:\n  allow_implicit_invocation: false\n";
                let mut files = vec![(format!(".agents/skills/{name}/SKILL.md"), skill)];
                if text.contains("disable-model-invocation: true") {
                    files
                        .push((format!(".agents/skills/{name}/agents/openai.yaml"), policy.into()));
                }
                files
            }
        }
    }
}

/// A command for an agent whose sub-agents cannot be given a model, so that it cannot host the loop.
fn unhosted(name: &str, text: &str, runner: &str) -> String {
    if name == "implement" {
        return UNHOSTED.replace("$RUNNER", runner);
    }
    text.to_owned()
}

/// Gemini CLI takes a command as TOML, where the others take Markdown with front matter.
fn as_gemini_command(markdown: &str) -> String {
    let (front_matter, prompt) = markdown.split_once("\n---\n").unwrap_or(("", markdown));
    let description = front_matter.lines().find_map(|line| line.strip_prefix("description: "));
    let mut command = toml_edit::DocumentMut::new();
    command["description"] = description.unwrap_or_default().into();
    command["prompt"] = prompt.trim_start().replace("$ARGUMENTS", "{{args}}").into();
    command.to_string()
}

#[derive(Default, Serialize)]
pub struct Installed {
    pub written: Vec<String>,
    pub unchanged: Vec<String>,
}

#[derive(Serialize)]
pub struct MachineSetup {
    pub file: String,
    /// Each new setting, as `key = value`.
    pub added: Vec<String>,
    /// The window that Ollama's model was trained for, if Ollama was found.
    #[serde(skip)]
    pub ollama_context_tokens: Option<u64>,
}

impl Engine {
    /// Writes the commands that let `agent` drive the loop, or else a starter settings file. If any
    /// of the files is there with another text, it writes none.
    pub fn init(&self, agent: Option<CodingAgent>, extras: Extras) -> Result<Installed> {
        let files = match agent {
            Some(agent) => COMMANDS.map(|command| agent.files(command)).concat(),
            None => vec![(REPOSITORY_FILE.into(), STARTER.into())],
        };
        let repo = self.repo()?;
        let mut installed = Installed::default();
        let mut missing = Vec::new();
        for (name, ours) in files {
            let path = repo.writable(&name)?;
            match text::read_file(&path, SETTINGS_BYTES) {
                Ok(theirs) if theirs.lines().eq(ours.lines()) => installed.unchanged.push(name),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {
                    installed.written.push(name);
                    missing.push((path, ours));
                }
                Err(cause) => return Err(Error::io(Stage::Config, "read", name.as_ref(), &cause)),
                Ok(_) => {
                    let message = format!("{name} is already there, with another text");
                    let hint = "keep it, or move it away and run this again; nothing was written";
                    return Err(Error::refused(Stage::Config, message, hint));
                }
            }
        }
        if let Some(agent) = agent {
            for edit in integrations::edits(&repo, agent, extras)? {
                if edit.changes_it() {
                    installed.written.push(edit.name.into());
                    missing.push((edit.path, edit.new));
                } else {
                    installed.unchanged.push(edit.name.into());
                }
            }
        }
        for (path, text) in missing {
            store::write_atomic(&path, text)?;
        }
        Ok(installed)
    }

    /// Gives the machine's file a class for each vendor that this machine can reach.
    pub async fn init_machine(&self) -> Result<MachineSetup> {
        let settings = repository::resolve(None, None, &Flags::default())?.settings;
        let survey = runners::survey(&settings.machine).await;
        let file = &settings.machine.file;
        if survey.classes.is_empty() {
            return Err(Error::refused(
                Stage::Config,
                "found no claude, codex or gemini, no OPENROUTER_API_KEY and no Ollama with a model",
                format!(
                    "get one, as with `npm install -g @anthropic-ai/claude-code`, and run this again; \
                 any other agent or endpoint can be a provider in {file}"
                ),
            ));
        }
        let additions = additions(&settings, &survey)?;
        if !additions.is_empty() {
            write(&additions)?;
        }
        Ok(MachineSetup {
            file: file.clone(),
            added: additions.iter().map(ToString::to_string).collect(),
            ollama_context_tokens: survey.ollama_context_tokens,
        })
    }
}

/// What was found, less whatever the machine's file already decides.
fn additions(settings: &Settings, survey: &Survey) -> Result<Vec<Assignment>> {
    let assign =
        |key: &str, value: &dyn ToString| Assignment::new(key, &value.to_string(), Layer::Machine);
    let is_open = |class| {
        (settings.review.classes.get(class)).is_none_or(|model| model.layer == Layer::Bundled)
    };
    let classes = survey.classes.iter().filter(|(class, _)| is_open(class));
    let classes = classes.map(|(class, route)| assign(&format!("models.classes.{class}"), route));
    let ollama = settings.machine.providers.get("ollama");
    let window = survey
        .ollama_context_tokens
        .filter(|_| ollama.is_some_and(|ollama| ollama.context_tokens.is_none()));
    classes.chain(window.map(|tokens| assign("providers.ollama.context_tokens", &tokens))).collect()
}

fn write(additions: &[Assignment]) -> Result<()> {
    let (path, origin) = machine_file()?;
    let mut source = match text::read_file(&path, SETTINGS_BYTES) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => HEADER.into(),
        read => read.map_err(|cause| Error::io(Stage::Config, "read", &path, &cause))?,
    };
    for addition in additions {
        source = addition.apply(&source, &origin, &[])?;
    }
    store::write_atomic(&path, source)
}
