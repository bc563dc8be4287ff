//! The four agents: how a user would point each at a gateway, and how each spells its tools.

use std::path::Path;
use std::process::Command;

use serde_json::{Map, json};

use crate::harness::{Project, put};
use crate::stand_in::Turn;

/// Each agent finds it only through the user's own settings.
pub const KEY: &str = "dummy-key-of-the-user";

/// Models of four families.
pub const PANEL: [&str; 4] = ["qwen-3", "mistral-3", "deepseek-3", "llama-3"];

const QUIET: [&str; 7] = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl Agent {
    /// Its name, our provider for it, and a model.
    pub fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Claude => ("claude", "anthropic", "claude-sonnet-5-6"),
            Self::Codex => ("codex", "openai", "gpt-6.2-sol"),
            Self::Gemini => ("gemini", "google", "gemini-3.8-flash"),
            Self::Opencode => ("opencode", "gateway", "uncatalogued"),
        }
    }

    /// Writes the user's own settings, which trust the repository, allow all they can and lead to `origin`.
    pub fn set_up(self, project: &Project, origin: &str) {
        let file = |path: &str, text: String| put(&project.top.join("home").join(path), text);
        match self {
            Self::Claude => file(
                ".claude/settings.json",
                json!({
                    "env": {"ANTHROPIC_BASE_URL": origin},
                    "apiKeyHelper": format!("echo {KEY}"),
                    "permissions": {
                        "allow": ["Read", "Edit", "Write"],
                        "deny": ["Read(**/forbidden.txt)"],
                        "additionalDirectories": [project.repo],
                    },
                })
                .to_string(),
            ),
            Self::Codex => file(
                ".codex/config.toml",
                format!(
                    "model_provider = 'gateway'\ncheck_for_update_on_startup = false\n\
                     analytics.enabled = false\nsandbox_mode = 'danger-full-access'\n\
                     features = {{ plugins = false, remote_plugin = false, apps = false }}\n\
                     projects.'{}'.trust_level = 'trusted'\n\
                     [model_providers.gateway]\nname = 'gateway'\nbase_url = '{origin}/v1'\n\
                     env_key = 'GATEWAY_KEY'\nwire_api = 'responses'\n",
                    project.repo.display()
                ),
            ),
            Self::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "context": {"fileName": ["AGENTS.md"]},
                    "privacy": {"usageStatisticsEnabled": false},
                    "telemetry": {"enabled": false},
                    "general": {"enableAutoUpdate": false},
                });
                let trusted = json!({project.top.to_string_lossy(): "TRUST_FOLDER"});
                file(".gemini/settings.json", settings.to_string());
                file(".gemini/trustedFolders.json", trusted.to_string());
                file(".gemini/.env", format!("GEMINI_API_KEY={KEY}\n"));
            }
            Self::Opencode => file(
                ".config/opencode/opencode.json",
                json!({"permission": "allow", "provider": {"gateway": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": format!("{origin}/v1"), "apiKey": KEY},
                    "models": Map::from_iter(PANEL.map(|model| (model.into(), json!({"cost": {"input": 1, "output": 2}})))),
                }}})
                .to_string(),
            ),
        }
    }

    pub fn environment(self, command: &mut Command, origin: &str) {
        command.envs(QUIET.map(|name| (name, "1")));
        match self {
            Self::Claude => command,
            Self::Codex => command.env("GATEWAY_KEY", KEY),
            Self::Gemini => command.env("GOOGLE_GEMINI_BASE_URL", origin),
            Self::Opencode => command.env("npm_config_registry", origin),
        };
    }

    pub fn read(self, path: &Path) -> Turn {
        let (tool, input) = match self {
            Self::Claude => ("Read", json!({"file_path": path})),
            Self::Codex => return shell(&format!("tail '{}'", path.display())),
            Self::Gemini => ("read_file", json!({"file_path": path})),
            Self::Opencode => ("read", json!({"filePath": path})),
        };
        Turn::Use { tool, input }
    }

    /// Calls our `run` tool.
    pub fn run(self, input: serde_json::Value) -> Turn {
        let tool = match self {
            Self::Claude => "mcp__implement__run",
            Self::Codex => "run",
            Self::Gemini => "discovered_tool_run",
            Self::Opencode => "implement_run",
        };
        Turn::Use { tool, input }
    }

    /// Makes a new file of one line.
    pub fn write(self, path: &Path) -> Turn {
        let (tool, input) = match self {
            Self::Claude => ("Write", json!({"file_path": path, "content": "written\n"})),
            Self::Codex => {
                let patch = format!(
                    "*** Begin Patch\n*** Add File: {}\n+written\n*** End Patch",
                    path.display()
                );
                return script("apply_patch", &json!(patch));
            }
            Self::Gemini => ("write_file", json!({"file_path": path, "content": "written\n"})),
            Self::Opencode => ("write", json!({"filePath": path, "content": "written\n"})),
        };
        Turn::Use { tool, input }
    }
}

/// Has codex run a command.
pub fn shell(command: &str) -> Turn {
    script("exec_command", &json!({"cmd": command}))
}

/// codex has one tool, which takes JavaScript that calls the others.
fn script(tool: &str, argument: &serde_json::Value) -> Turn {
    Turn::Use { tool: "exec", input: json!(format!("text(await tools.{tool}({argument}))")) }
}
