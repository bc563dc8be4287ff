//! A child's private directory, and the removal of those that a killed process left.

use std::env;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// A directory that only we can enter. It is removed when dropped.
pub struct Scratch {
    directory: TempDir,
    /// Shows that the directory is in use, and ends with this process however that ends.
    _lock: File,
}

impl Scratch {
    /// `owner` is the name by which [`super::sweep`] finds it if we die first.
    pub fn new(owner: &str) -> io::Result<Self> {
        let prefix = prefix(owner);
        let mut builder = tempfile::Builder::new();
        builder.prefix(&prefix).permissions(Permissions::from_mode(0o700));
        let directory = match runtime_directory().map(|parent| builder.tempdir_in(parent)) {
            Some(Ok(directory)) => directory,
            _ => builder.tempdir()?,
        };
        let lock = File::open(directory.path())?;
        // Where the file system has no locks, a sweep cannot take one either, and removes nothing.
        lock.try_lock().ok();
        Ok(Self { directory, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

fn prefix(owner: &str) -> String {
    format!("implement-{owner}.")
}

/// Agents look for settings in the parents of their directory too, so the user's own runtime
/// directory is preferred to a `/tmp` in which anyone may leave some.
fn runtime_directory() -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os("XDG_RUNTIME_DIR")?);
    if path.is_absolute() { Some(path) } else { None }
}

/// Removes the directories of `owner` that no process uses. A copy of a repository has the same run
/// ids, and may be in use at this moment.
pub(super) fn remove_abandoned(owner: &str) {
    let prefix = prefix(owner);
    for parent in runtime_directory().into_iter().chain([env::temp_dir()]) {
        let Ok(entries) = parent.read_dir() else {
            continue;
        };
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                // What cannot be removed is only litter, and must not stop a run.
                remove_if_abandoned(&entry.path()).ok();
            }
        }
    }
}

fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    File::open(path)?.try_lock()?;
    fs::remove_dir_all(path)
}
