//! The `opencode` runner. It works from an empty directory, because it runs the plugins of its own
//! directory whatever it is told.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use super::coding_agent::{
    AgentCall, AgentEnding, AgentOutput, AgentProgram, LONGEST_WAIT, event, failed,
};
use super::json::{sum_at, text_at};
use super::request::Access;
use super::run_tool::{NAME, SERVER};
use super::target::ModelTarget;
use crate::base::{RunnerKind, Tokens};

const AGENT: &str = "runner";
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const SWITCHES: [&str; 5] = [
    "OPENCODE_DISABLE_PROJECT_CONFIG",
    "OPENCODE_DISABLE_CLAUDE_CODE",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS",
    "OPENCODE_PURE",
    // On an overflow it would swap the brief for a summary and carry on.
    "OPENCODE_DISABLE_AUTOCOMPACT",
];
/// Failed requests in a row before we stop it. It would go on for a minute, or for ever.
const ATTEMPTS: u32 = 3;

#[derive(Default)]
pub(super) struct Opencode {
    trouble: RefCell<FailedRequests>,
}

/// The requests that have failed since the last good one.
#[derive(Default)]
struct FailedRequests {
    failures: u32,
    cause: String,
    /// When the last of them failed, until the next reply begins.
    waiting_since: Option<Instant>,
}

impl FailedRequests {
    fn add(&mut self, cause: String) {
        self.failures += 1;
        self.cause = cause;
        self.waiting_since = Some(Instant::now());
    }
}

impl AgentProgram for Opencode {
    const RUNS_IN_CHECKOUT: bool = false;

    fn prepare(&self, call: &AgentCall<'_>, command: &mut Command) -> io::Result<()> {
        let model = model_name(call.target);
        command
            // Without a title it pays a second model to think of one.
            .args(["run", "--format", "json", "--title", "review", "--pure"])
            .args(["--print-logs", "--log-level", "ERROR"])
            .args(["--agent", AGENT, "-m", &model])
            .envs(SWITCHES.map(|name| (name, "1")))
            .env(CONFIG_VARIABLE, config(call, &model).to_string());
        if let Some(effort) = &call.target.effort {
            command.args(["--variant", effort]);
        }
        Ok(())
    }

    fn watch(&self, line: &str) -> Option<String> {
        let mut trouble = self.trouble.borrow_mut();
        match event(line) {
            Some(step) if step["type"] != "step_finish" => trouble.waiting_since = None,
            Some(step) if step["part"]["reason"] != "unknown" => {
                *trouble = FailedRequests::default()
            }
            Some(_) => {
                trouble.add("the provider's stream keeps ending before the reply does".into())
            }
            None => {
                if let Some(cause) = logged_failure(line) {
                    trouble.add(cause);
                }
            }
        }
        // It obeys a `Retry-After` of any length, and does not say that it is waiting.
        let is_stuck = trouble.waiting_since.is_some_and(|since| since.elapsed() > LONGEST_WAIT);
        if trouble.failures >= ATTEMPTS || is_stuck { Some(trouble.cause.clone()) } else { None }
    }

    fn read(&self, events: impl Iterator<Item = Value>) -> AgentOutput {
        let mut output = AgentOutput::default();
        let mut error = None;
        for event in events {
            match text_at(&event, "/type") {
                "step_start" => {
                    output.end_message();
                    output.ending = AgentEnding::Missing;
                }
                "text" => output.text.push_str(text_at(&event, "/part/text")),
                "tool_use" if event["part"]["state"]["status"] == "completed" => {
                    output.tools.add_success();
                }
                "tool_use" => output.tools.add_failure(text_at(&event, "/part/state/error")),
                "step_finish" => finish_step(&mut output, &event["part"]),
                "error" => {
                    let message = text_at(&event, "/error/data/message");
                    error.get_or_insert(failed([message, text_at(&event, "/error/name")]));
                }
                _ => {}
            }
        }
        output.ending = error.unwrap_or(output.ending);
        output
    }
}

/// Its own `provider/id`. A provider of ours that only stands for opencode has that as its model;
/// any other is taken to go by the same name there.
fn model_name(target: &ModelTarget) -> String {
    let provider = &target.provider;
    let stands_for_it = provider.runner == RunnerKind::Opencode && provider.base_url.is_none();
    match target.route.model() {
        model if stands_for_it && model.contains('/') => model.into(),
        _ => target.route.to_string(),
    }
}

/// Our settings, over any that the user passes in the same variable.
fn config(call: &AgentCall<'_>, model: &str) -> Value {
    let users = std::env::var(CONFIG_VARIABLE).ok();
    let mut config = users.as_deref().and_then(event).unwrap_or_default();
    for switch in ["snapshot", "formatter", "lsp"] {
        *entry(&mut config, &[switch]) = json!(false);
    }
    *entry(&mut config, &["share"]) = json!("disabled");
    // An agent of our own, since global permissions lose to a permissive user's.
    *entry(&mut config, &["agent", AGENT]) =
        json!({"mode": "primary", "permission": permissions(call)});
    if let Some(command) = &call.tool_server {
        let timeout = call.timeout.as_millis() as u64;
        *entry(&mut config, &["mcp", SERVER]) =
            json!({"type": "local", "command": command, "timeout": timeout, "enabled": true});
        entry(&mut config, &["agent", AGENT, "permission"])[format!("{SERVER}_{NAME}")] =
            json!("allow");
    }
    // Its catalogue lags, and it refuses a model that is not declared.
    if let Some((provider, id)) = model.split_once('/') {
        entry(&mut config, &["provider", provider, "models", id]);
    }
    config
}

/// The table at `path`, made empty where there was none.
fn entry<'a>(mut value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    ensure_table(value);
    for key in path {
        value = &mut value[key];
        ensure_table(value);
    }
    value
}

fn ensure_table(value: &mut Value) {
    if !value.is_object() {
        *value = json!({});
    }
}

/// The last rule that matches wins, so the order of keys matters.
fn permissions(call: &AgentCall<'_>) -> Value {
    let Some(checkout) = call.access.checkout() else {
        return json!({"*": "deny"});
    };
    let mut rules = json!({
        "*": "deny", "read": {"*": "allow"}, "grep": "allow", "glob": "allow",
        "external_directory": {"*": "deny"},
    });
    for directory in call.readable() {
        rules["external_directory"][format!("{}/*", directory.display())] = json!("allow");
    }
    let may_edit = matches!(call.access, Access::Edit(_));
    if may_edit {
        rules["edit"] = json!({"*": "allow", "*.git": "deny", "*.git/*": "deny"});
        if let Some(attachments) = &call.attachments {
            rules["edit"][format!("{}/*", file_pattern(attachments))] = json!("deny");
        }
    }
    // It compares paths as they are written, and then follows the links in them.
    for link in links_out_of(checkout) {
        rules["external_directory"][format!("{}/*", link.display())] = json!("deny");
        rules["read"][file_pattern(&link)] = json!("deny");
        if may_edit {
            rules["edit"][file_pattern(&link)] = json!("deny");
        }
        // Told to search a file, it searches the directory that the file is really in, and no rule
        // can name the path of a search.
        if link.is_file() {
            rules["grep"] = json!("deny");
        }
    }
    rules
}

/// Files are matched by their path from the root, without the first slash.
fn file_pattern(path: &Path) -> String {
    format!("*{}", path.to_string_lossy().trim_start_matches('/'))
}

/// The provider's words in a log line about a failed request. Its events say nothing of retries.
fn logged_failure(line: &str) -> Option<String> {
    let fields = shlex::split(line)?;
    let message = fields.iter().find_map(|field| field.strip_prefix("message="))?;
    if message != "stream error" {
        return None;
    }
    let cause = fields.iter().find_map(|field| field.strip_prefix("error.error="));
    Some(cause.unwrap_or(line).to_owned())
}

fn finish_step(output: &mut AgentOutput, step: &Value) {
    let tokens = Tokens {
        input: sum_at(step, &["/tokens/input", "/tokens/cache/read", "/tokens/cache/write"]),
        output: sum_at(step, &["/tokens/output", "/tokens/reasoning"]),
        cached: sum_at(step, &["/tokens/cache/read"]),
    };
    output.tokens = Some(output.tokens.unwrap_or_default() + tokens);
    // Zero is what it prints for a model whose price it does not know.
    if let Some(cost) = step["cost"].as_f64().filter(|cost| *cost > 0.0) {
        *output.cost_usd.get_or_insert(0.0) += cost;
    }
    output.ending = match text_at(step, "/reason") {
        "stop" => AgentEnding::Complete,
        reason => AgentEnding::Failed(format!("the reply stopped early ({reason})")),
    };
}

/// Every link in `checkout` that leads out of it, or to a directory with another such link in it.
/// One that leads nowhere counts too, since writing to it would make its target.
fn links_out_of(checkout: &Path) -> Vec<PathBuf> {
    let mut ways_out = Vec::new();
    let mut inner_links = Vec::new();
    let walk = ignore::WalkBuilder::new(checkout).standard_filters(false).build();
    for entry in walk.flatten().filter(ignore::DirEntry::path_is_symlink) {
        let link = entry.into_path();
        match link.canonicalize() {
            Ok(target) if target.starts_with(checkout) => inner_links.push((link, target)),
            _ => ways_out.push(link),
        }
    }
    let mut next = 0;
    while let Some(way_out) = ways_out.get(next).cloned() {
        let detours = inner_links.extract_if(.., |(_, target)| way_out.starts_with(target));
        ways_out.extend(detours.map(|(link, _)| link));
        next += 1;
    }
    ways_out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_a_way_out_if_any_path_through_it_leaves() {
        let directory = tempfile::tempdir().unwrap();
        let checkout = directory.path().canonicalize().unwrap();
        for name in ["a", "b", "safe"] {
            std::fs::create_dir(checkout.join(name)).unwrap();
        }
        for (link, target) in [
            ("a/out", "../.."),
            ("b/to-a", "../a"),
            ("to-b", "b"),
            ("to-nothing", "absent"),
            ("to-safe", "safe"),
        ] {
            std::os::unix::fs::symlink(target, checkout.join(link)).unwrap();
        }
        let mut found = links_out_of(&checkout);
        found.sort();
        let expected = ["a/out", "b/to-a", "to-b", "to-nothing"];
        assert_eq!(found, expected.map(|link| checkout.join(link)));
    }
}
