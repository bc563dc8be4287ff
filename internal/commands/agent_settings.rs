//! Our entries in a coding agent's own settings: the MCP server and the stop hook. All else there stays.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table};

use crate::agents::runners;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{Error, Result, Stage, text};
use crate::config::{Flags, Machine, repository};
use crate::git::{self, Repo};

const STOP_COMMAND: &str = "implement hook stop";
/// A review takes minutes.
const STOP_SECONDS: u32 = 1200;

/// What a run needs besides providers' keys, and both Codex and Gemini CLI keep from an MCP server.
const CREDENTIALS: [&str; 7] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_PROJECT",
    "SSH_AUTH_SOCK",
    "SSL_CERT_FILE",
];

/// What only Codex keeps from it: where settings and state are, and the way to each provider.
const SURROUNDINGS: [&str; 27] = [
    "ALL_PROXY",
    "ANTHROPIC_BASE_URL",
    "AWS_PROFILE",
    "AWS_REGION",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "GIT_CONFIG_GLOBAL",
    "GNUPGHOME",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "OLLAMA_HOST",
    "OPENAI_BASE_URL",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum CodingAgent {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
}

/// Which of our entries an agent is to get, besides its commands.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub mcp: bool,
    pub stop_hook: bool,
}

/// One of the agent's settings files, with the text that it should have.
pub(super) struct AgentFile {
    /// Its path from the repository's root.
    pub name: &'static str,
    pub path: PathBuf,
    old: String,
    pub new: String,
}

impl AgentFile {
    fn read(repo: &Repo, name: &'static str) -> Result<Self> {
        let path = git::writable_path(repo, name)?;
        let old = match text::read_file(&path, SETTINGS_BYTES) {
            Ok(old) => old,
            Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
            Err(cause) => return Err(Error::io(Stage::Config, "read", name.as_ref(), &cause)),
        };
        Ok(Self { name, path, new: old.clone(), old })
    }

    pub fn has_changed(&self) -> bool {
        self.new != self.old
    }

    fn unreadable(&self) -> Error {
        let message = format!("{} has comments, or is not valid", self.name);
        let hint = "correct it, or add the entry by hand; nothing was written";
        Error::refused(Stage::Config, message, hint)
    }
}

/// The files that `extras` bear on. Nothing is written.
pub(super) fn edited_files(
    repo: &Repo,
    agent: CodingAgent,
    extras: Extras,
) -> Result<Vec<AgentFile>> {
    let mut files = Vec::new();
    if extras.mcp {
        let variables = withheld_variables(repo, agent)?;
        let mut file = AgentFile::read(repo, server_file(agent))?;
        file.new = with_server(agent, &file.new, &variables).ok_or_else(|| file.unreadable())?;
        files.push(file);
    }
    if extras.stop_hook {
        let hook = StopHookEntry::of(agent)?;
        // Gemini CLI keeps both entries in one file.
        let mut file = match files.pop_if(|last| last.name == hook.file) {
            Some(file) => file,
            None => AgentFile::read(repo, hook.file)?,
        };
        file.new = hook.added_to(&file.new).ok_or_else(|| file.unreadable())?;
        files.push(file);
    }
    Ok(files)
}

/// The variables that a run may need, and that `agent` gives an MCP server only if its entry names them.
fn withheld_variables(repo: &Repo, agent: CodingAgent) -> Result<Vec<String>> {
    let others = match agent {
        CodingAgent::Claude | CodingAgent::Opencode => return Ok(Vec::new()),
        CodingAgent::Codex => [&CREDENTIALS[..], &SURROUNDINGS].concat(),
        CodingAgent::Gemini => CREDENTIALS.to_vec(),
    };
    let settings = repository::resolve(Some(repo), None, &Flags::default())?.settings;
    let mut names = runners::key_variables(&settings.machine);
    names.extend(settings.review.pass_env.value);
    names.extend(others.into_iter().map(String::from));
    Ok(names)
}

/// Gemini CLI turns each unset variable that our entry names into an empty one. A run must not get those:
/// an empty `SSL_CERT_FILE` or key would hide what is used in its absence.
pub(super) fn made_up_variables() -> Vec<String> {
    if std::env::var_os("GEMINI_CLI").is_none() {
        return Vec::new();
    }
    let mut names = runners::key_variables(&Machine::default());
    names.extend(CREDENTIALS.map(String::from));
    names.retain(|name| std::env::var_os(name).is_some_and(|value| value.is_empty()));
    names
}

fn server_file(agent: CodingAgent) -> &'static str {
    match agent {
        CodingAgent::Claude => ".mcp.json",
        CodingAgent::Codex => ".codex/config.toml",
        CodingAgent::Gemini => ".gemini/settings.json",
        CodingAgent::Opencode => "opencode.json",
    }
}

/// An entry that is there already stays as it is, except that it gains the `variables` that it lacks.
/// `None` if `text` cannot be read.
fn with_server(agent: CodingAgent, text: &str, variables: &[String]) -> Option<String> {
    let (table, ours) = match agent {
        CodingAgent::Codex => return with_codex_server(text, variables),
        CodingAgent::Claude | CodingAgent::Gemini => {
            ("mcpServers", json!({ "command": "implement", "args": ["mcp"] }))
        }
        CodingAgent::Opencode => {
            ("mcp", json!({ "type": "local", "command": ["implement", "mcp"] }))
        }
    };
    edit_json(text, |settings| {
        let servers = member(settings, table, json!({}))?;
        let server = member(servers, "implement", ours)?;
        for name in variables {
            let env = member(server, "env", json!({}))?;
            member(env, name, json!(format!("${{{name}:-}}")))?;
        }
        Some(())
    })
}

fn with_codex_server(text: &str, variables: &[String]) -> Option<String> {
    let mut settings: DocumentMut = text.parse().ok()?;
    let mut no_servers = Table::new();
    no_servers.set_implicit(true);
    let servers = settings.entry("mcp_servers").or_insert(no_servers.into());
    let mut ours = Table::new();
    ours["command"] = "implement".into();
    ours["args"] = ["mcp"].into_iter().collect::<Array>().into();
    let ours = if servers.is_inline_table() {
        Item::from(ours.into_inline_table())
    } else {
        Item::from(ours)
    };
    let server = servers.as_table_like_mut()?.entry("implement");
    let server = server.or_insert(ours).as_table_like_mut()?;
    let listed = server.entry("env_vars").or_insert(Array::new().into());
    let listed = listed.as_array_mut()?;
    let count = listed.len();
    for name in variables {
        if !listed.iter().any(|entry| entry.as_str() == Some(name)) {
            listed.push(name);
        }
    }
    if listed.len() == count {
        return Some(text.to_owned());
    }
    Some(settings.to_string())
}

/// Where an agent keeps the hook that runs when it is about to stop.
struct StopHookEntry {
    file: &'static str,
    event: &'static str,
    /// In the agent's own unit.
    timeout: u32,
}

impl StopHookEntry {
    fn of(agent: CodingAgent) -> Result<Self> {
        let (file, event, timeout) = match agent {
            CodingAgent::Claude => (".claude/settings.json", "Stop", STOP_SECONDS),
            CodingAgent::Codex => (".codex/hooks.json", "Stop", STOP_SECONDS),
            CodingAgent::Gemini => (".gemini/settings.json", "AfterAgent", STOP_SECONDS * 1000),
            CodingAgent::Opencode => {
                return Err(Error::refused(
                    Stage::Usage,
                    "--stop-hook is only for claude, codex and gemini",
                    "leave it out",
                ));
            }
        };
        Ok(Self { file, event, timeout })
    }

    fn added_to(&self, text: &str) -> Option<String> {
        edit_json(text, |settings| {
            let hooks = member(settings, "hooks", json!({}))?;
            let groups = member(hooks, self.event, json!([]))?;
            if !groups.to_string().contains(STOP_COMMAND) {
                let ours =
                    json!({ "type": "command", "command": STOP_COMMAND, "timeout": self.timeout });
                groups.as_array_mut()?.push(json!({ "hooks": [ours] }));
            }
            Some(())
        })
    }
}

/// `text` after `change`. It keeps its layout if that changes nothing.
fn edit_json(text: &str, change: impl FnOnce(&mut Value) -> Option<()>) -> Option<String> {
    let old = match text.trim() {
        "" => json!({}),
        source => serde_json::from_str(source).ok()?,
    };
    let mut new = old.clone();
    change(&mut new)?;
    if new == old {
        return Some(text.to_owned());
    }
    Some(format!("{new:#}\n"))
}

/// The value of `key`, which becomes `default` if it is not set. `None` if `object` is no object.
fn member<'a>(object: &'a mut Value, key: &str, default: Value) -> Option<&'a mut Value> {
    let value = object.as_object_mut()?.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = default;
    }
    Some(value)
}
