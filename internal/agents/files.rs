//! The files in which a run keeps its briefs and returns for people to read, and their removal.

use std::io;
use std::path::Path;

use serde_json::json;

use super::call::Call;
use super::ledger::Ledger;
use super::runners::CommandObserver;
use crate::base::{Error, Result, Stage, secrets, text};
use crate::run::store::{Journal, RunDir};
use crate::run::{Event, Reporter};

/// The brief of a second attempt.
pub(super) const BRIEF_AGAIN: &str = "brief-again.md";
/// The answer that could not be read, and so was asked for again. It lies beside the return.
pub const UNREADABLE_FILE: &str = "unreadable.md";
/// What an agent had written when its call failed.
pub(super) const PARTIAL: &str = "partial.md";
/// What an agent wrote before its last message.
pub(super) const EARLIER_MESSAGES: &str = "earlier-messages.md";
/// What an agent ran with the `run` tool, and what came of it.
pub(super) const COMMANDS: &str = "commands.jsonl";

/// The files that calls write. Anything else, such as a patch of somebody's edits, is not pruned.
const TEXT_FILES: [&str; 8] = [
    "brief.md",
    "return.md",
    "report.md",
    BRIEF_AGAIN,
    UNREADABLE_FILE,
    PARTIAL,
    EARLIER_MESSAGES,
    COMMANDS,
];

/// In some stored runs, the seats' briefs are links to files in this directory.
const SHARED_BRIEFS: &str = "briefs";

/// The directories that hold calls, by the start of their names.
const CALL_DIRECTORIES: [&str; 4] = ["round-", "phase-", "implement", SHARED_BRIEFS];

pub(super) fn write_brief(dir: &RunDir, path: &Path, brief: &str) -> Result<()> {
    // If it is a link into `SHARED_BRIEFS`, writing through it would change other seats' briefs.
    let _ = std::fs::remove_file(dir.place(path)?);
    dir.write(path, brief)
}

/// Removes the prompts and answers of a run that has ended, and says how many bytes that frees. The
/// caller holds its lock.
pub fn prune(dir: &RunDir, is_dry_run: bool) -> Result<u64> {
    let mut freed = Ledger::forget_texts(&dir.path, is_dry_run)?;
    let Ok(entries) = dir.path.read_dir() else {
        return Ok(freed);
    };
    for entry in entries.flatten() {
        let name = entry.file_name();
        if CALL_DIRECTORIES.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            freed += remove_texts(&entry.path(), is_dry_run)
                .map_err(|cause| Error::io(Stage::State, "remove", &entry.path(), &cause))?;
        }
    }
    Ok(freed)
}

fn remove_texts(path: &Path, is_dry_run: bool) -> io::Result<u64> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() {
        let mut freed = 0;
        for entry in path.read_dir()? {
            freed += remove_texts(&entry?.path(), is_dry_run)?;
        }
        if !is_dry_run {
            // This fails, as it should, if anything is left in the directory.
            let _ = std::fs::remove_dir(path);
        }
        return Ok(freed);
    }
    let is_text = TEXT_FILES.iter().any(|name| path.ends_with(name))
        || path.parent().is_some_and(|dir| dir.ends_with(SHARED_BRIEFS));
    if !is_text {
        return Ok(0);
    }
    if !is_dry_run {
        std::fs::remove_file(path)?;
    }
    Ok(metadata.len())
}

/// Shows each of a call's commands as it starts, and keeps it with its result.
pub(super) fn command_log(
    dir: &RunDir,
    call: &Call,
    reporter: &Reporter,
) -> CommandObserver<'static> {
    let journal = Journal::at(&dir.path.join(call.key.join(COMMANDS)));
    let name = call.name();
    let reporter = reporter.clone();
    Box::new(move |arguments, result| {
        let command = secrets::mask(&arguments.command);
        let at_base = arguments.base == Some(true);
        match result {
            // A call must not fail for want of a line that is only for people to read.
            Some(result) => {
                let _ =
                    journal.append(&json!({"command": command, "base": at_base, "result": result}));
            }
            None => {
                let command = text::one_line(&command, 200);
                reporter.emit(Event::CommandStarted { call: name.clone(), command, at_base });
            }
        }
    })
}
