//! Our entries in a coding agent's own settings: the MCP server and the stop hook. All else there stays.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::CodingAgent;
use crate::git::Repo;
use crate::shared::limits::SETTINGS_BYTES;
use crate::shared::{Error, Result, Stage, text};

const STOP_COMMAND: &str = "implement hook stop";
/// A review takes minutes.
const STOP_SECONDS: u32 = 1200;

#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub mcp: bool,
    pub stop_hook: bool,
}

/// A file of the agent's: its name, its place, and its new text if that differs.
pub(super) type Edit = (&'static str, PathBuf, Option<String>);

/// Gives a file's text our entry: `Some(None)` if it has it, and `None` if the text cannot be read.
type Merge = fn(&str) -> Option<Option<String>>;

fn in_json(
    text: &str,
    path: &[&str],
    add: impl FnOnce(&mut Value) -> Option<()>,
) -> Option<Option<String>> {
    let old: Value = serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }).ok()?;
    let (mut new, (last, tables)) = (old.clone(), path.split_last()?);
    let table = tables.iter().try_fold(&mut new, |at, key| {
        Some(at.as_object_mut()?.entry(*key).or_insert(json!({})))
    })?;
    add(table.as_object_mut()?.entry(*last).or_insert(Value::Null))?;
    Some((new != old).then(|| format!("{new:#}\n")))
}

fn unless_set(value: Value) -> impl FnOnce(&mut Value) -> Option<()> {
    |place| {
        if place.is_null() {
            *place = value;
        }
        Some(())
    }
}

fn stop_hook(text: &str) -> Option<Option<String>> {
    in_json(text, &["hooks", "Stop"], |place| {
        unless_set(json!([]))(place)?;
        let ours = json!({ "hooks": [{ "type": "command", "command": STOP_COMMAND, "timeout": STOP_SECONDS }] });
        let is_new = !place.to_string().contains(STOP_COMMAND);
        place.as_array_mut()?.extend(is_new.then_some(ours));
        Some(())
    })
}

fn codex_server(text: &str) -> Option<Option<String>> {
    let table = text.parse::<toml::Table>().ok()?;
    if table
        .get("mcp_servers")
        .is_some_and(|servers| servers.get("implement").is_some())
    {
        return Some(None);
    }
    let new =
        format!("{text}\n[mcp_servers.implement]\ncommand = \"implement\"\nargs = [\"mcp\"]\n");
    new.parse::<toml::Table>()
        .ok()
        .map(|_| Some(new.trim_start().to_owned()))
}

pub(super) fn edits(repo: &Repo, agent: CodingAgent, extras: Extras) -> Result<Vec<Edit>> {
    if extras.stop_hook && !matches!(agent, CodingAgent::Claude) {
        return Err(Error::refused(
            Stage::Usage,
            "--stop-hook is only for claude",
            "leave it away",
        ));
    }
    let server: (&str, Merge) = match agent {
        CodingAgent::Claude => (".mcp.json", |text| {
            in_json(
                text,
                &["mcpServers", "implement"],
                unless_set(json!({ "command": "implement", "args": ["mcp"] })),
            )
        }),
        CodingAgent::Codex => (".codex/config.toml", codex_server),
        CodingAgent::Opencode => ("opencode.json", |text| {
            in_json(
                text,
                &["mcp", "implement"],
                unless_set(json!({ "type": "local", "command": ["implement", "mcp"] })),
            )
        }),
    };
    let edit = |(name, merge): (&'static str, Merge)| {
        let path = repo.writable(name)?;
        let old = match text::read_file(&path, SETTINGS_BYTES) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
            read => {
                read.map_err(|cause| Error::io(Stage::Config, "read", name.as_ref(), &cause))?
            }
        };
        let hint = "correct it, or add the entry by hand; nothing was written";
        let new = merge(&old).ok_or_else(|| {
            Error::refused(
                Stage::Config,
                format!("{name} has comments, or is not valid"),
                hint,
            )
        })?;
        Ok((name, path, new))
    };
    let wanted = [
        extras.mcp.then_some(server),
        extras
            .stop_hook
            .then_some((".claude/settings.json", stop_hook as Merge)),
    ];
    wanted.into_iter().flatten().map(edit).collect()
}
