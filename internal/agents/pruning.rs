//! Removing the texts of a run's calls, once nobody needs to read them.

use std::path::Path;

use super::briefs;
use super::ledger::Ledger;
use crate::base::{Error, Result, Stage};
use crate::run::store::RunDir;

/// The files that calls write. Anything else, such as a patch of somebody's edits, stays.
const TEXTS: [&str; 7] = [
    "brief.md",
    "brief-again.md",
    "return.md",
    "report.md",
    "unreadable.md",
    "partial.md",
    "earlier-messages.md",
];
/// The directories that hold calls, by the start of their names.
const PLACES: [&str; 4] = ["round-", "phase-", "implement", briefs::DIRECTORY];

/// Removes the briefs and returns of a run that has ended, and says how many bytes that frees. The caller holds its lock.
pub fn prune(dir: &RunDir, is_dry_run: bool) -> Result<u64> {
    let mut freed = Ledger::forget_texts(&dir.path, is_dry_run)?;
    for entry in dir.path.read_dir().into_iter().flatten().flatten() {
        if PLACES.iter().any(|start| entry.file_name().to_string_lossy().starts_with(start)) {
            freed += remove_texts(&entry.path(), is_dry_run)
                .map_err(|cause| Error::io(Stage::State, "remove", &entry.path(), &cause))?;
        }
    }
    Ok(freed)
}

fn remove_texts(path: &Path, is_dry_run: bool) -> std::io::Result<u64> {
    let found = path.symlink_metadata()?;
    if found.is_dir() {
        let freed = path.read_dir()?.map(|entry| remove_texts(&entry?.path(), is_dry_run)).sum();
        if !is_dry_run {
            // It stays if anything is left in it.
            let _ = std::fs::remove_dir(path);
        }
        return freed;
    }
    let is_text = TEXTS.iter().any(|name| path.ends_with(name))
        || path.parent().is_some_and(|dir| dir.ends_with(briefs::DIRECTORY));
    if is_text && !is_dry_run {
        std::fs::remove_file(path)?;
    }
    Ok(if is_text { found.len() } else { 0 })
}
