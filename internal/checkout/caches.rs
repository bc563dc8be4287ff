//! The ignored files in our checkout, such as build caches. Those that checks leave stay for the
//! next checks, but only for as long as nobody else has written among them. No commit has them, so a
//! check or a reviewer must never pass on the strength of one that an agent wrote.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::differences::Differences;
use super::tree::{Checkout, StateFile};
use crate::base::{CommitId, Result};
use crate::git::{bytes_of_path, nul_fields, path_of_bytes};

/// More written files than this in a package manager's directory are an installation, not edits.
const MOST_EDITS: usize = 100;

/// Starts each entry of [`StateFile::Ignored`].
const IGNORED_MARK: &[u8] = b"!! ";

/// Cargo and many other tools put this file in their caches.
const CACHE_TAG: &str = "CACHEDIR.TAG";
/// Every Python environment has this file at its top.
const PYTHON_ENVIRONMENT: &str = "pyvenv.cfg";
const PYTHON_CACHE: &str = "__pycache__";

/// Each file, with a text that any write to it changes.
type FileStamps = BTreeMap<PathBuf, String>;

/// Ignored files that are not as the last checks left them.
#[derive(Default)]
pub struct TamperedCaches {
    /// Files that somebody wrote, and may want back.
    pub edits: Vec<PathBuf>,
    /// What must go before a check runs.
    stale: Vec<PathBuf>,
}

/// Records the ignored files that were `found` as the checks' own.
pub fn record_cache_state(checkout: &Checkout, found: &Differences) -> Result<()> {
    let mut record = Vec::new();
    for (path, stamp) in current_stamps(checkout, found) {
        record.extend(stamp.as_bytes());
        record.push(b' ');
        record.extend(bytes_of_path(&path));
        record.push(0);
    }
    checkout.write_state(StateFile::LeftByChecks, record)
}

fn recorded_stamps(checkout: &Checkout) -> FileStamps {
    let record = checkout.read_state(StateFile::LeftByChecks).unwrap_or_default();
    let mut stamps = FileStamps::new();
    for entry in nul_fields(&record) {
        if let Some(space) = entry.iter().position(|byte| *byte == b' ') {
            let stamp = String::from_utf8_lossy(&entry[..space]).into_owned();
            stamps.insert(path_of_bytes(&entry[space + 1..]), stamp);
        }
    }
    stamps
}

fn current_stamps(checkout: &Checkout, found: &Differences) -> FileStamps {
    let mut stamps = FileStamps::new();
    let mut pending: Vec<PathBuf> = found.ignored.iter().map(|path| without_slash(path)).collect();
    while let Some(path) = pending.pop() {
        let file = checkout.path().join(&path);
        let Ok(stat) = file.symlink_metadata() else {
            continue;
        };
        if stat.is_dir() {
            let entries = file.read_dir().into_iter().flatten().flatten();
            pending.extend(entries.map(|entry| path.join(entry.file_name())));
        } else {
            let changed = format!("{}.{}", stat.ctime(), stat.ctime_nsec());
            stamps.insert(path, format!("{changed}:{}:{}", stat.ino(), stat.size()));
        }
    }
    stamps
}

/// Compares the ignored files that were `found` with what [`record_cache_state`] recorded.
///
/// A file that was only added goes alone. One that was changed or removed makes its whole cache
/// stale, since a tool would take the rest for complete.
pub fn tampered(checkout: &Checkout, found: &Differences) -> TamperedCaches {
    let recorded = recorded_stamps(checkout);
    let current = current_stamps(checkout, found);
    let caches: BTreeSet<PathBuf> =
        found.ignored.iter().map(|path| top_of_cache(checkout, path)).collect();
    let mut tampered = TamperedCaches::default();
    for cache in caches {
        let before = stamps_under(&recorded, &cache);
        let now = stamps_under(&current, &cache);
        let written: Vec<PathBuf> =
            now.keys().filter(|path| before.get(*path) != now.get(*path)).cloned().collect();
        let is_generated = if is_installed(checkout, &cache) {
            before.is_empty() || written.len() > MOST_EDITS
        } else {
            has_marker(checkout, &cache, CACHE_TAG)
        };
        if !is_generated {
            tampered.edits.extend(written.iter().filter(|path| !is_in_python_cache(path)).cloned());
        }
        let has_only_gained_files =
            !before.is_empty() && before.iter().all(|(path, stamp)| now.get(path) == Some(stamp));
        if has_only_gained_files {
            tampered.stale.extend(written);
        } else {
            let pieces = found.ignored.iter().filter(|path| path.starts_with(&cache));
            tampered.stale.extend(pieces.cloned());
        }
    }
    tampered
}

/// Removes what was tampered with. The caller has moved its edits out.
pub fn remove_tampered(checkout: &Checkout, tampered: &TamperedCaches) -> Result<()> {
    for path in &tampered.stale {
        checkout.remove(path)?;
    }
    Ok(())
}

/// Removes what a fresh clone of `commit` would not have, and a check could take for its own: empty
/// directories and, once a file has been deleted, output that may have been built from it. Installed
/// packages and tagged caches stay, since their tools keep track themselves.
pub fn remove_stale_output(
    checkout: &Checkout,
    commit: &CommitId,
    found: &Differences,
) -> Result<()> {
    let objects = checkout.repo.objects()?;
    let last_checked = checkout.read_state(StateFile::LastChecked).unwrap_or_default();
    let has_lost_a_file = match String::from_utf8_lossy(&last_checked).parse::<CommitId>() {
        Ok(last) => objects.deletes_a_file(&last, commit).unwrap_or(true),
        Err(_) => false,
    };
    for path in &found.ignored {
        // Python tells a changed file by its size and its second, which two commits can share.
        let may_be_stale = has_lost_a_file || is_in_python_cache(path);
        if may_be_stale && !is_managed_by_a_tool(checkout, path) {
            checkout.remove(path)?;
        }
    }
    checkout.git().args(["clean", "-fdq"]).run()?;
    checkout.write_state(StateFile::LastChecked, commit.as_str())
}

/// Records the ignored files that were `found` and are still there, as ones that may stay.
pub(super) fn record_ignored(checkout: &Checkout, found: &Differences) -> Result<()> {
    let mut record = Vec::new();
    for path in &found.ignored {
        if checkout.path().join(path).symlink_metadata().is_ok() {
            record.extend(IGNORED_MARK);
            record.extend(bytes_of_path(path));
            record.push(0);
        }
    }
    checkout.write_state(StateFile::Ignored, record)
}

/// The ignored files that have appeared since [`record_ignored`], less the caches of build tools.
pub(super) fn new_ignored(checkout: &Checkout, found: &Differences) -> Vec<PathBuf> {
    let record = checkout.read_state(StateFile::Ignored).unwrap_or_default();
    let recorded: HashSet<&[u8]> =
        nul_fields(&record).filter_map(|entry| entry.strip_prefix(IGNORED_MARK)).collect();
    let mut new = Vec::new();
    for path in &found.ignored {
        let is_cache = path.ends_with(PYTHON_CACHE) || is_in_tagged_cache(checkout, path);
        if !is_cache && !recorded.contains(bytes_of_path(path)) {
            new.push(path.clone());
        }
    }
    new
}

/// Whether a package manager filled this directory. It is large, and is nobody's work.
pub(super) fn is_installed(checkout: &Checkout, dir: &Path) -> bool {
    dir.ends_with("node_modules") || has_marker(checkout, dir, PYTHON_ENVIRONMENT)
}

fn is_managed_by_a_tool(checkout: &Checkout, path: &Path) -> bool {
    is_in_tagged_cache(checkout, path) || path.ancestors().any(|dir| is_installed(checkout, dir))
}

fn is_in_tagged_cache(checkout: &Checkout, path: &Path) -> bool {
    path.ancestors().any(|dir| has_marker(checkout, dir, CACHE_TAG))
}

fn is_in_python_cache(path: &Path) -> bool {
    path.iter().any(|part| part == PYTHON_CACHE)
}

/// Whether `dir` has a file called `marker`. The top of the checkout is never a cache.
fn has_marker(checkout: &Checkout, dir: &Path, marker: &str) -> bool {
    dir != Path::new("") && checkout.path().join(dir).join(marker).exists()
}

/// The cache that an ignored `path` belongs to. Git lists one that ignores itself piece by piece.
fn top_of_cache(checkout: &Checkout, path: &Path) -> PathBuf {
    let mut top = path;
    for dir in path.ancestors() {
        if has_marker(checkout, dir, PYTHON_ENVIRONMENT) || has_marker(checkout, dir, CACHE_TAG) {
            top = dir;
        }
    }
    without_slash(top)
}

fn stamps_under(stamps: &FileStamps, dir: &Path) -> FileStamps {
    let inside = stamps.range(dir.to_owned()..).take_while(|(path, _)| path.starts_with(dir));
    inside.map(|(path, stamp)| (path.clone(), stamp.clone())).collect()
}

/// `path` without the slash that git puts after a directory.
pub(super) fn without_slash(path: &Path) -> PathBuf {
    path.components().collect()
}
