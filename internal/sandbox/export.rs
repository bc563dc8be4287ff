//! Laying a commit's files out as a working tree would have them, from what this machine has already.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::limits::MIB;
use crate::base::{CommitId, FileFilter, Result};
use crate::git::Repo;

/// Large files are copied for every command, into memory.
const LARGE_FILE_BYTES: u64 = 256 * MIB as u64;

/// Writes `commit` to `tree`. Returns the paths whose changes must not become part of a fix:
/// submodules, and large files that are only pointers.
pub(super) fn export(
    repo: &Repo,
    commit: &CommitId,
    tree: &Path,
    filter: &FileFilter,
) -> Result<Vec<PathBuf>> {
    let placeholders = repo.objects()?.export(commit, tree, |path| !filter.withholds(path))?;
    let mut frozen = Vec::new();
    let mut room = LARGE_FILE_BYTES;
    for path in placeholders.large_files {
        match fill_pointer(repo, &tree.join(&path), room) {
            Some(bytes) => room -= bytes,
            None => frozen.push(path),
        }
    }
    for (path, commit) in placeholders.submodules {
        let place = repo.root.join(&path);
        if let Ok(submodule) = Repo::discover(&place)
            && submodule.root == place
            && submodule.objects()?.has_commit(&commit)
        {
            export(&submodule, &commit, &tree.join(&path), filter)?;
        }
        frozen.push(path);
    }
    Ok(frozen)
}

/// Puts its content in the place of a pointer, if Git LFS has that and it fits `room`. Returns its size.
fn fill_pointer(repo: &Repo, pointer: &Path, room: u64) -> Option<u64> {
    let text = fs::read_to_string(pointer).ok()?;
    let id = text.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    if id.len() != 64 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let stored = repo.common_dir.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id);
    let mut content = File::open(stored).ok()?;
    if content.metadata().ok()?.len() > room {
        return None;
    }
    io::copy(&mut content, &mut File::create(pointer).ok()?).ok()
}
