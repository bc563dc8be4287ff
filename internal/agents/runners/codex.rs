//! The `codex` runner: its command line, its events, and the sandbox that holds its commands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use serde::Deserialize;
use serde_json::Value;

use super::child;
use super::coding_agent::{
    self, AgentCall, AgentEnding, AgentOutput, AgentProgram, event, failed, waits_too_long,
};
use super::json::{sum_at, text_at};
use super::request::{Access, Failure, ModelReply, ModelRequest, ToolUse};
use super::run_tool;
use super::target::ModelTarget;
use crate::base::{Error, Result, Stage, Tokens, secrets};

/// The first version that knows all the bundled models. Older ones are also documented to let a
/// `sandbox_mode` in the user's settings overrule our permission profile.
pub(super) const OLDEST: [u32; 3] = [0, 177, 0];

/// Plugins bring MCP servers of their own.
const NO_PLUGINS: &str = "features.plugins=false";

const SETTINGS: [&str; 8] = [
    r#"approval_policy="never""#,
    // The branch's AGENTS.md and skills load even from an untrusted project.
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    // Its commands would otherwise see the provider's key.
    r#"shell_environment_policy.inherit="core""#,
    // These reach beyond the sandbox.
    r#"web_search="disabled""#,
    "features.apps=false",
    NO_PLUGINS,
    // We would not see whether a sub-agent's commands worked.
    "agents.enabled=false",
];

#[derive(Default)]
pub(super) struct Codex {
    sandbox: CodexSandbox,
    /// The names of the user's own MCP servers.
    servers: Vec<String>,
}

pub(super) async fn ask(
    target: &ModelTarget,
    request: &ModelRequest<'_>,
) -> Result<ModelReply, Failure> {
    let sandbox = match request.access {
        Access::Text => CodexSandbox::default(),
        Access::Read(_) | Access::Edit(_) => CodexSandbox::try_out(target).await?,
    };
    let servers = mcp_servers(target)
        .await
        .map_err(|cause| Failure::NotStarted(format!("`codex mcp list --json` failed: {cause}")))?;
    coding_agent::ask(&Codex { sandbox, servers }, target, request).await
}

/// The names of the user's MCP servers. They run outside the sandbox, and
/// codex can only turn them off by name.
async fn mcp_servers(target: &ModelTarget) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct ListedServer {
        name: String,
    }
    let printed = child::query(target, &["mcp", "list", "--json", "-c", NO_PLUGINS]).await?;
    // A wrapper script may print a greeting first.
    let lines: Vec<&str> =
        printed.lines().skip_while(|line| !matches!(*line, "[" | "[]")).collect();
    let servers: Vec<ListedServer> =
        serde_json::from_str(&lines.concat()).map_err(|cause| cause.to_string())?;
    Ok(servers.into_iter().map(|server| server.name).collect())
}

impl Codex {
    /// The entry of our MCP server. Codex would merge it with one of the user's that has the same
    /// name, as `implement init` makes, so it takes a name that is free.
    fn tool_server(&self, program: &str, arguments: &[String], call: &AgentCall<'_>) -> String {
        let mut name = run_tool::SERVER.to_owned();
        while self.servers.contains(&name) {
            name += "_run";
        }
        format!(
            "{name}={{command={},args={},required=true,default_tools_approval_mode=\"approve\",\
             tool_timeout_sec={},omit_tools_from=[\"deferred\",\"code_mode\"]}}",
            quoted(program),
            Value::from(arguments),
            call.timeout.as_secs().max(1),
        )
    }
}

impl AgentProgram for Codex {
    const RUNS_IN_CHECKOUT: bool = true;

    fn prepare(&self, call: &AgentCall<'_>, command: &mut Command) -> io::Result<()> {
        command
            .args(["exec", "--json", "--ephemeral", "--ignore-rules"])
            .arg("--skip-git-repo-check")
            .args(["--disable", "hooks"])
            .args(["--disable", "unbounded_connection_retries"]);
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        // In a project that the user trusts, the branch's MCP servers would run outside the sandbox.
        let directory = quoted(&call.directory.to_string_lossy());
        let untrusted = format!(r#"projects={{{directory}={{trust_level="untrusted"}}}}"#);
        command.args(["-c", &untrusted]);
        if let Some(effort) = &call.target.effort {
            command.args(["-c", &format!("model_reasoning_effort={}", quoted(effort))]);
        }
        if let Some(schema) = call.schema {
            let file = call.private.join("schema.json");
            fs::write(&file, schema.to_string())?;
            command.arg("--output-schema").arg(file);
        }
        command.args(["-m", call.target.route.model()]);
        command
            .args(["-c", &self.sandbox.profile_for(call)])
            .args(["-c", &format!("default_permissions={}", quoted(PROFILE))]);
        let mut servers: Vec<String> =
            self.servers.iter().map(|name| format!("{}={{enabled=false}}", quoted(name))).collect();
        if let Some([program, arguments @ ..]) = call.tool_server.as_deref() {
            servers.push(self.tool_server(program, arguments, call));
        }
        command.args(["-c", &format!("mcp_servers={{{}}}", servers.join(","))]);
        // With our tool it needs no shell of its own, which could read the user's git objects.
        if call.access == Access::Text || call.tool_server.is_some() {
            command.args(["--disable", "shell_tool"]);
        }
        // Only its log tells how long it will wait before a retry.
        command.arg("-").env("RUST_LOG", "error,codex_core::responses_retry=warn");
        Ok(())
    }

    fn watch(&self, line: &str) -> Option<String> {
        refused_key(line).or_else(|| long_wait(line))
    }

    fn read(&self, events: impl Iterator<Item = Value>) -> AgentOutput {
        let mut output = AgentOutput::default();
        for event in events {
            match (text_at(&event, "/type"), text_at(&event, "/item/type")) {
                ("item.completed", "agent_message") => {
                    output.end_message();
                    output.text = text_at(&event, "/item/text").into();
                }
                ("item.completed", "error") => {
                    let substitute = rerouted_to(text_at(&event, "/item/message"));
                    output.model = substitute.or(output.model);
                }
                // What it said before using a tool was not its answer.
                ("item.completed", "command_execution" | "file_change" | "mcp_tool_call") => {
                    output.end_message();
                    count_tool(&mut output.tools, &event["item"]);
                }
                ("turn.completed", _) => {
                    output.ending = AgentEnding::Complete;
                    output.tokens = Some(Tokens {
                        input: sum_at(&event, &["/usage/input_tokens"]),
                        output: sum_at(&event, &["/usage/output_tokens"]),
                        cached: sum_at(&event, &["/usage/cached_input_tokens"]),
                    });
                }
                ("turn.failed", _) => output.ending = failed([text_at(&event, "/error/message")]),
                _ => {}
            }
        }
        output
    }

    fn tool_failure<'l>(&self, line: &'l str) -> Option<&'l str> {
        let (_, cause) = line.split_once(" ERROR codex_core::tools::router: error=")?;
        Some(cause)
    }
}

fn count_tool(tools: &mut ToolUse, item: &Value) {
    let output = text_at(item, "/aggregated_output");
    // This is how `grep` and `rg` say that nothing matches.
    let found_nothing = item["exit_code"] == 1 && output.is_empty();
    if item["status"] == "completed" || found_nothing {
        tools.add_success();
    } else {
        tools.add_failure(output);
    }
}

/// It tries a refused key five more times. One is allowed, in which a login may be renewed.
fn refused_key(line: &str) -> Option<String> {
    let error = event(line).filter(|event| event["type"] == "error")?;
    let retry = text_at(&error, "/message").strip_prefix("Reconnecting... 2/")?;
    let cause = retry.split_once('(')?.1.strip_suffix(')')?;
    if cause.contains("status 401") { Some(cause.to_owned()) } else { None }
}

/// A reason to stop it, if its log says that it will wait long before a retry.
fn long_wait(line: &str) -> Option<String> {
    // An event may quote anything, a log line included.
    if line.starts_with('{') || !line.contains("codex_core::responses_retry") {
        return None;
    }
    let seconds = log_field(line, "delay=")?.strip_suffix('s')?.parse().ok()?;
    waits_too_long(log_field(line, "http_status_code=")?, seconds)
}

fn log_field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split(' ').find_map(|field| field.strip_prefix(name))
}

/// A TOML string. JSON's escapes are all valid in one.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The only time it names the model that answered: `model rerouted: A -> B (reason)`.
fn rerouted_to(notice: &str) -> Option<String> {
    let (_, rest) = notice.strip_prefix("model rerouted: ")?.split_once(" -> ")?;
    rest.split_whitespace().next().map(Into::into)
}

/// The name of our permission profile. A user can add paths to it in codex's own settings.
const PROFILE: &str = "implement";

/// Prints the path of codex's own binary, which a shim or a wrapper hides from us. Codex links to
/// it as `apply_patch`, unless its home is in the temporary directory.
const FIND_BINARY: &str =
    r#"readlink "$(command -v apply_patch)" || readlink "/proc/$PPID/exe" || true"#;

/// What the agent's commands may read and write.
#[derive(Default)]
pub(super) struct CodexSandbox {
    /// Codex starts each command through its own binary, and brings `rg` with it.
    installation: Option<PathBuf>,
}

impl CodexSandbox {
    /// Runs a command in the sandbox, which calls no model. Where that cannot start, codex would
    /// carry on with a model whose every command fails.
    pub async fn try_out(target: &ModelTarget) -> Result<Self> {
        let find = ["sandbox", "-P", ":read-only", "--", "/bin/sh", "-c", FIND_BINARY];
        let binary = child::query(target, &find).await.map_err(cannot_start)?;
        let sandbox =
            Self { installation: binary.lines().last().map(Path::new).map(installation_of) };
        let profile = sandbox.profile(Vec::new());
        let confined = ["sandbox", "-c", &profile, "-P", PROFILE, "--", "/bin/sh", "-c", ":"];
        child::query(target, &confined).await.map_err(cannot_start)?;
        Ok(sandbox)
    }

    /// The setting that defines [`PROFILE`] for one call.
    fn profile_for(&self, call: &AgentCall<'_>) -> String {
        let mut grants = Vec::new();
        if let Some(checkout) = call.access.checkout() {
            let access = match call.access {
                Access::Edit(_) => "write",
                Access::Text | Access::Read(_) => "read",
            };
            for objects in borrowed_objects(checkout) {
                grants.push((objects, "read"));
            }
            grants.push((checkout.to_owned(), access));
            grants.push((call.scratch(), "write"));
        }
        if let Some(attachments) = &call.attachments {
            grants.push((attachments.clone(), "read"));
        }
        self.profile(grants)
    }

    /// A profile with the system's programs, codex itself and `grants`, and with no network.
    fn profile(&self, grants: Vec<(PathBuf, &str)>) -> String {
        let mut filesystem = BTreeMap::from([(":minimal".to_owned(), "read")]);
        if let Some(installation) = &self.installation {
            filesystem.insert(installation.display().to_string(), "read");
        }
        for (path, access) in grants {
            filesystem.insert(path.display().to_string(), access);
        }
        let filesystem = toml::Value::from(filesystem);
        format!("permissions.{PROFILE}.filesystem={filesystem}")
    }
}

/// The package that has `binary` in its `bin`, or the binary alone if it was installed without one.
fn installation_of(binary: &Path) -> PathBuf {
    match binary.ancestors().nth(2) {
        Some(package) if package.join("codex-package.json").is_file() => package.to_owned(),
        _ => binary.to_owned(),
    }
}

/// The object directories without which `git log` and `git diff` would fail in `checkout`.
fn borrowed_objects(checkout: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut unread = vec![checkout.join(".git/objects")];
    while let Some(objects) = unread.pop() {
        let alternates = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
        for line in alternates.lines() {
            let Ok(lender) = objects.join(line).canonicalize() else {
                continue;
            };
            if lender.ends_with("objects") && !found.contains(&lender) {
                found.push(lender.clone());
                unread.push(lender);
            }
        }
    }
    found
}

fn cannot_start(cause: String) -> Error {
    let cause = secrets::mask(&cause);
    Error::refused(
        Stage::Review,
        format!("codex cannot start its sandbox, so it could read no file: {cause}"),
        "on Linux it needs user namespaces. On Ubuntu 24.04 and GitHub's runners, allow them with \
         `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. Or give the class a model \
         on another runner",
    )
}
