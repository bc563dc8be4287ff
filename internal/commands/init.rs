//! `implement init`: a starter settings file, a coding agent's commands, or the machine's classes.

use std::io::ErrorKind;

use serde::Serialize;

use super::agent_settings::{CodingAgent, Extras, edited_files};
use super::context::Context;
use super::settings::{machine_file, read_or};
use crate::agents::runners::{self, Survey};
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Stage, text};
use crate::config::{Assignment, Flags, Layer, REPOSITORY_FILE, STARTER, Settings, repository};
use crate::git;
use crate::run::store;

const COMMANDS: [(&str, &str); 3] = [
    ("implement", include_str!("../../commands/implement.md")),
    ("implement-status", include_str!("../../commands/implement-status.md")),
    ("implement-stats", include_str!("../../commands/implement-stats.md")),
];

const UNHOSTED: &str = include_str!("../../commands/implement-unhosted.md");

const MACHINE_FILE_HEADER: &str = "\
# How this machine reaches models. `implement doctor` checks it.
# Mix families with `implement --reviewers A,B`, or for good with `review.reviewers`.
";

const CODEX_POLICY: &str = "policy:\n  allow_implicit_invocation: false\n";

/// The files that give `agent` our commands: each path from the repository's root, and its text.
fn command_files(agent: CodingAgent) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for (name, text) in COMMANDS {
        match agent {
            CodingAgent::Claude => {
                files.push((format!(".claude/commands/{name}.md"), text.to_owned()));
            }
            CodingAgent::Opencode => {
                let command = unhosted(name, text, "opencode");
                files.push((format!(".opencode/commands/{name}.md"), command));
            }
            CodingAgent::Gemini => {
                let command = as_gemini_command(&unhosted(name, text, "gemini"));
                files.push((format!(".gemini/commands/{name}.toml"), command));
            }
            CodingAgent::Codex => {
                // A skill is given no arguments.
                let skill = text.replace("$ARGUMENTS", "those in their message.");
                files.push((format!(".agents/skills/{name}/SKILL.md"), skill));
                // Only this second file keeps the model from using the skill unasked.
                if text.contains("disable-model-invocation: true") {
                    let path = format!(".agents/skills/{name}/agents/openai.yaml");
                    files.push((path, CODEX_POLICY.to_owned()));
                }
            }
        }
    }
    files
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

/// Writes the commands that let `agent` drive the loop, or else a starter settings file. If any of the
/// files is there with another text, it writes none.
pub fn init(context: &Context, agent: Option<CodingAgent>, extras: Extras) -> Result<Installed> {
    let files = match agent {
        Some(agent) => command_files(agent),
        None => vec![(REPOSITORY_FILE.into(), STARTER.into())],
    };
    let repo = context.repo()?;
    let mut installed = Installed::default();
    let mut to_write = Vec::new();
    for (name, ours) in files {
        let path = git::writable_path(&repo, &name)?;
        match text::read_file(&path, SETTINGS_BYTES) {
            Ok(theirs) if theirs.lines().eq(ours.lines()) => installed.unchanged.push(name),
            Ok(_) => {
                let message = format!("{name} already exists, with different contents");
                let hint = "keep it, or move it away and run this again; nothing was written";
                return Err(Error::refused(Stage::Config, message, hint));
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                installed.written.push(name);
                to_write.push((path, ours));
            }
            Err(cause) => return Err(Error::io(Stage::Config, "read", name.as_ref(), &cause)),
        }
    }
    if let Some(agent) = agent {
        for file in edited_files(&repo, agent, extras)? {
            if file.has_changed() {
                installed.written.push(file.name.into());
                to_write.push((file.path, file.new));
            } else {
                installed.unchanged.push(file.name.into());
            }
        }
    }
    for (path, text) in to_write {
        store::write_atomic(&path, text)?;
    }
    Ok(installed)
}

/// Gives the machine's file a class for each vendor that this machine can reach.
pub async fn init_machine() -> Result<MachineSetup> {
    let settings = repository::resolve(None, None, &Flags::default())?.settings;
    let survey = runners::survey(&settings.machine).await;
    let file = &settings.machine.file;
    if survey.classes.is_empty() {
        let message =
            "found no claude, codex or gemini, no OPENROUTER_API_KEY and no Ollama with a model";
        let hint = format!(
            "get one, as with `npm install -g @anthropic-ai/claude-code`, and run this again; \
             any other agent or endpoint can be a provider in {file}"
        );
        return Err(Error::refused(Stage::Config, message, hint));
    }
    let additions = additions(&settings, &survey)?;
    if !additions.is_empty() {
        add_to_machine_file(&additions)?;
    }
    Ok(MachineSetup {
        file: file.clone(),
        added: additions.iter().map(ToString::to_string).collect(),
        ollama_context_tokens: survey.ollama_context_tokens,
    })
}

/// What was found, less whatever the machine's file already decides.
fn additions(settings: &Settings, survey: &Survey) -> Result<Vec<Assignment>> {
    let mut additions = Vec::new();
    for (class, route) in &survey.classes {
        let model = settings.review.classes.get(class);
        if model.is_none_or(|model| model.layer == Layer::Bundled) {
            let key = format!("models.classes.{class}");
            additions.push(Assignment::new(&key, &route.to_string(), Layer::Machine)?);
        }
    }
    if let Some(tokens) = survey.ollama_context_tokens
        && let Some(ollama) = settings.machine.providers.get("ollama")
        && ollama.context_tokens.is_none()
    {
        let key = "providers.ollama.context_tokens";
        additions.push(Assignment::new(key, &tokens.to_string(), Layer::Machine)?);
    }
    Ok(additions)
}

fn add_to_machine_file(additions: &[Assignment]) -> Result<()> {
    let (path, name) = machine_file()?;
    let mut source = read_or(&path, MACHINE_FILE_HEADER)?;
    for addition in additions {
        source = addition.apply(&source, &name, &[])?;
    }
    store::write_atomic(&path, source)
}
