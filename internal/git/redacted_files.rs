//! A commit's files as a model or a report may see them: without those that are named like secrets,
//! and with the values from those masked.

use std::path::Path;

use git2::Oid;

use super::objects::{DIRECTORY, Objects};
use super::program::lossy;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{CommitId, FileFilter, Result, secrets, text};

/// What is looked for below the top of the working tree, where listing every directory would be slow.
const USUAL_FILES: [&str; 2] = [".env", ".env.local"];

/// A file's text with its secrets masked, or `None` if it is withheld or cannot be read.
pub fn redacted_file(
    objects: &Objects,
    commit: &CommitId,
    path: &str,
    filter: &FileFilter,
) -> Option<String> {
    if filter.withholds(path) {
        return None;
    }
    let bytes = objects.file(commit, path).ok()??;
    learn_secrets(objects, commit, filter);
    Some(secrets::mask(&text::decode(&bytes)))
}

/// A patch as git prints one, with its secrets masked and without the withheld files.
pub fn patch_text(
    objects: &Objects,
    from: &CommitId,
    to: &CommitId,
    filter: &FileFilter,
) -> Result<String> {
    learn_secrets(objects, to, filter);
    let mut git = objects
        .git()
        .args(["diff-tree", "-r", "--patch", "-M", "--no-ext-diff", "--no-textconv", "--no-color"])
        .args([from.as_str(), to.as_str(), "--"]);
    for path in objects.changed_paths(from, to)? {
        if filter.withholds(&path) {
            git = git.arg(format!(":(exclude,literal){path}"));
        }
    }
    Ok(secrets::mask(&lossy(&git.bytes()?)))
}

/// Learns the values in the withheld files of `commit`, and in those of the user's working tree. An
/// agent or a check can open them, and may print what it finds.
pub fn learn_secrets(objects: &Objects, commit: &CommitId, filter: &FileFilter) {
    let is_first_search = objects.searched.borrow().is_empty();
    if is_first_search {
        for entry in objects.worktree.read_dir().into_iter().flatten().flatten() {
            if filter.withholds(&entry.file_name().to_string_lossy()) {
                learn_from_disk(&entry.path());
            }
        }
    }
    if let Ok(root) = objects.root_tree(commit) {
        learn_from_tree(objects, root, "", filter);
    }
}

/// `dir` is the tree's path: empty at the top, and otherwise with a slash at its end.
fn learn_from_tree(objects: &Objects, oid: Oid, dir: &str, filter: &FileFilter) {
    let is_new = objects.searched.borrow_mut().insert(oid);
    if !is_new {
        return;
    }
    let Ok(tree) = objects.tree(oid) else {
        return;
    };
    for name in USUAL_FILES {
        let path = format!("{dir}{name}");
        if !dir.is_empty() && filter.withholds(&path) {
            learn_from_disk(&objects.worktree.join(path));
        }
    }
    for entry in &tree {
        let path = format!("{dir}{}", String::from_utf8_lossy(entry.name_bytes()));
        if entry.filemode() == DIRECTORY {
            learn_from_tree(objects, entry.id(), &format!("{path}/"), filter);
        } else if filter.withholds(&path)
            && let Ok(blob) = objects.blob(entry.id(), &path)
            && blob.size() <= SETTINGS_BYTES
        {
            secrets::learn_file(&text::decode(blob.content()));
        }
    }
}

fn learn_from_disk(file: &Path) {
    if file.is_file()
        && let Ok(text) = text::read_file(file, SETTINGS_BYTES)
    {
        secrets::learn_file(&text);
    }
}
