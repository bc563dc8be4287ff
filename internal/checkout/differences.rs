//! How the files of our checkout differ from what we last left there: what `git status` says, and
//! what it overlooks.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::agent_repository;
use super::tree::{Checkout, is_locked, is_plain_file, unlock};
use crate::base::{CommitId, Error, FileFilter, Result, Stage, secrets};
use crate::git::{bytes_of_path, nul_fields, path_of_bytes};

/// [`diff_of`] shows no more files than this.
const MOST_DIFFED_FILES: usize = 100;

/// All paths are from the top of the working tree.
#[derive(Clone, Default)]
pub struct Differences {
    /// False if nobody has looked, as when there was no working tree.
    is_known: bool,
    pub(super) modified: Vec<PathBuf>,
    pub(super) deleted: Vec<PathBuf>,
    /// A nested repository is one entry, which ends with a slash.
    pub(super) untracked: Vec<PathBuf>,
    /// An ignored directory is one entry: looking inside would take as long as a build.
    pub(super) ignored: Vec<PathBuf>,
    /// What git cannot store: pipes, sockets, devices, and anything named `.git` below the top.
    pub(super) unstorable: Vec<PathBuf>,
    /// Directories that have lost a permission. Git takes the files in them for unchanged.
    pub(super) locked: Vec<PathBuf>,
}

impl Differences {
    /// Whether the commit's own files are known to be as we left them.
    pub(super) fn is_clean(&self) -> bool {
        self.is_known
            && self.modified.is_empty()
            && self.deleted.is_empty()
            && self.unstorable.is_empty()
            && self.locked.is_empty()
    }

    /// Forgets the changes at the paths that are `unwanted`.
    pub(super) fn leave_out(&mut self, unwanted: impl Fn(&PathBuf) -> bool) {
        for list in [&mut self.modified, &mut self.untracked, &mut self.deleted] {
            list.retain(|path| !unwanted(path));
        }
    }

    /// The commit's own files that were changed or deleted.
    pub fn tracked(&self) -> Vec<String> {
        names(self.modified.iter().chain(&self.deleted))
    }

    /// The files that were changed or added.
    pub(super) fn written(&self) -> Vec<PathBuf> {
        let added = self.untracked.iter().filter(|path| !is_nested_repository(path));
        self.modified.iter().chain(added).cloned().collect()
    }

    pub(super) fn nested_repositories(&self) -> impl Iterator<Item = &PathBuf> {
        self.untracked.iter().filter(|path| is_nested_repository(path))
    }
}

fn is_nested_repository(untracked: &Path) -> bool {
    bytes_of_path(untracked).ends_with(b"/")
}

/// `paths` as a person is shown them. The top of the working tree is `.`.
pub(super) fn names<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<String> {
    let mut names = Vec::new();
    for path in paths {
        let name = path.to_string_lossy();
        names.push(if name.is_empty() { ".".to_owned() } else { name.into_owned() });
    }
    names
}

pub fn differences(checkout: &Checkout) -> Result<Differences> {
    let top = checkout.path();
    if is_locked(top) {
        return Ok(Differences { locked: vec![PathBuf::new()], ..Differences::default() });
    }
    // Git overlooks a file that has appeared where a sparse checkout left one out.
    checkout.stop_skipping(|path| top.join(path).symlink_metadata().is_ok())?;
    let mut found = git_status(checkout)?;

    let mut passed_over: HashSet<PathBuf> = checkout.filled_submodules()?.into_iter().collect();
    passed_over.extend(found.ignored.iter().cloned());
    passed_over.extend(found.nested_repositories().cloned());
    let mut pending = vec![PathBuf::new()];
    while let Some(dir) = pending.pop() {
        match inspect_directory(top, &dir, &passed_over, &mut found) {
            Ok(subdirectories) => pending.extend(subdirectories),
            // A process that a check has left behind may still be tidying up.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::io(Stage::State, "read", &top.join(dir), &cause)),
        }
    }
    let unstorable = found.unstorable.clone();
    found.leave_out(|path| unstorable.contains(path));
    Ok(found)
}

/// [`differences`], once every directory can be looked into again.
pub fn unlocked_differences(checkout: &Checkout) -> Result<Differences> {
    loop {
        let found = differences(checkout)?;
        if found.locked.is_empty() {
            return Ok(found);
        }
        for dir in &found.locked {
            let dir = checkout.path().join(dir);
            unlock(&dir).map_err(|cause| Error::io(Stage::State, "open", &dir, &cause))?;
        }
    }
}

fn git_status(checkout: &Checkout) -> Result<Differences> {
    let status = checkout
        .git()
        .args(["status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all"])
        .args(["--ignored=matching", "--ignore-submodules=all"])
        .bytes()?;
    let mut found = Differences { is_known: true, ..Differences::default() };
    for entry in nul_fields(&status) {
        if let Some(path) = entry.strip_prefix(b"? ") {
            found.untracked.push(path_of_bytes(path));
            continue;
        }
        if let Some(path) = entry.strip_prefix(b"! ") {
            found.ignored.push(path_of_bytes(path));
            continue;
        }
        // The first letter of the state compares our index with the user's HEAD, which is no concern
        // here. The second compares it with the files.
        let words: Vec<&[u8]> = entry.splitn(9, |byte| *byte == b' ').collect();
        let [b"1", [_, state], _, _, mode_in_index, mode_on_disk, _, blob, path] = words[..] else {
            continue;
        };
        let path = path_of_bytes(path);
        match state {
            b'.' => {}
            b'D' => found.deleted.push(path),
            _ if mode_in_index == mode_on_disk && has_bytes_of(checkout, &path, blob) => {}
            _ => found.modified.push(path),
        }
    }
    Ok(found)
}

/// Whether a file has exactly a blob's bytes. Git calls an untouched file modified when it was
/// committed against its own attributes, such as with CRLF under `text`.
fn has_bytes_of(checkout: &Checkout, path: &Path, blob: &[u8]) -> bool {
    let file = checkout.path().join(path);
    is_plain_file(&file) && checkout.repo.hash_file(&file).is_some_and(|id| id.as_bytes() == blob)
}

/// Adds to `found` what `git status` overlooks in one directory, and returns the directories in it.
fn inspect_directory(
    top: &Path,
    dir: &Path,
    passed_over: &HashSet<PathBuf>,
    found: &mut Differences,
) -> io::Result<Vec<PathBuf>> {
    let mut subdirectories = Vec::new();
    if is_locked(&top.join(dir)) {
        found.locked.push(dir.to_owned());
        return Ok(subdirectories);
    }
    for entry in top.join(dir).read_dir()? {
        let entry = entry?;
        let path = dir.join(entry.file_name());
        if path == Path::new(".git") || passed_over.contains(&path) {
            continue;
        }
        let kind = entry.file_type()?;
        let can_be_stored = kind.is_file() || kind.is_dir() || kind.is_symlink();
        if !can_be_stored || entry.file_name().eq_ignore_ascii_case(".git") {
            found.unstorable.push(path);
        } else if kind.is_dir() {
            subdirectories.push(path);
        }
    }
    Ok(subdirectories)
}

/// The names of what has changed since the checkout was moved to `commit`, ignored files aside.
pub fn changes_since(checkout: &Checkout, commit: &CommitId) -> Result<Vec<String>> {
    let found = differences(checkout)?;
    let mut changes = found.tracked();
    changes.extend(names(&found.untracked));
    changes.extend(names(&found.unstorable));
    changes.extend(names(&found.locked));
    if is_locked(checkout.path()) {
        return Ok(changes);
    }
    if agent_repository::head(checkout)?.as_ref() != Some(commit) {
        changes.push("HEAD".into());
    }
    changes.extend(names(&checkout.filled_submodules()?));
    Ok(changes)
}

/// What a check has changed in the commit's own files, as a patch. The check may have copied clear
/// text into them, so that is masked.
pub fn diff_of(checkout: &Checkout, found: &Differences, filter: &FileFilter) -> Result<String> {
    let mut files = found.tracked();
    files.retain(|path| !filter.withholds(path));
    files.truncate(MOST_DIFFED_FILES);
    if files.is_empty() {
        return Ok(String::new());
    }
    let git = checkout.git().env("GIT_LITERAL_PATHSPECS", "1");
    let patch = git.args(["diff-files", "--patch", "--"]).args(files).text()?;
    Ok(secrets::mask_clear_text(&patch))
}
