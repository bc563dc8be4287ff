//! What can be in a working tree without `git status` saying so.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result, Stage};

/// Lets its owner list a directory, enter it and write in it.
const OPEN: u32 = 0o700;

/// Paths from the top of the working tree.
#[derive(Clone, Default)]
pub struct Strays {
    /// What git cannot store: pipes, sockets, devices, and anything named `.git` below the top.
    pub foreign: Vec<PathBuf>,
    /// Directories that have lost a permission. Git takes the files in them for unchanged.
    pub locked: Vec<PathBuf>,
}

impl Strays {
    /// Looks everywhere under `top` but in the places that are `known`.
    pub fn find(top: &Path, known: &HashSet<&Path>) -> Result<Self> {
        let mut strays = Self::default();
        let mut dirs = vec![PathBuf::new()];
        while let Some(dir) = dirs.pop() {
            match strays.look_in(top, &dir, known) {
                Ok(below) => dirs.extend(below),
                // A process that a check has left behind may still be tidying up.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::io(Stage::State, "read", &top.join(dir), &cause)),
            }
        }
        Ok(strays)
    }

    /// Notes the strays in one directory, and returns the directories in it.
    fn look_in(
        &mut self,
        top: &Path,
        dir: &Path,
        known: &HashSet<&Path>,
    ) -> io::Result<Vec<PathBuf>> {
        let mut below = Vec::new();
        if is_locked(&top.join(dir)) {
            self.locked.push(dir.to_owned());
            return Ok(below);
        }
        for entry in top.join(dir).read_dir()? {
            let entry = entry?;
            let path = dir.join(entry.file_name());
            if path == Path::new(".git") || known.contains(path.as_path()) {
                continue;
            }
            let kind = entry.file_type()?;
            let can_be_stored = kind.is_file() || kind.is_dir() || kind.is_symlink();
            if !can_be_stored || entry.file_name().eq_ignore_ascii_case(".git") {
                self.foreign.push(path);
            } else if kind.is_dir() {
                below.push(path);
            }
        }
        Ok(below)
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.foreign.iter().chain(&self.locked)
    }
}

pub fn is_locked(dir: &Path) -> bool {
    dir.metadata().is_ok_and(|found| found.permissions().mode() & OPEN != OPEN)
}

/// Gives a directory its permissions back.
pub fn unlock(dir: &Path) -> Result<()> {
    let failed = |cause| Error::io(Stage::State, "open", dir, &cause);
    let mode = dir.metadata().map_err(failed)?.permissions().mode();
    fs::set_permissions(dir, Permissions::from_mode(mode | OPEN)).map_err(failed)?;
    if is_locked(dir) {
        return Err(failed(io::ErrorKind::PermissionDenied.into()));
    }
    Ok(())
}

/// Unlocks `dir` and every directory below it, as far as it can. No link is followed.
pub fn unlock_all(dir: &Path) {
    let _ = unlock(dir);
    for entry in dir.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            unlock_all(&entry.path());
        }
    }
}
