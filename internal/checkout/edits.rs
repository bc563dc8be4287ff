//! Getting work out of our checkout: as a tree to commit, or as patches and files to keep before the
//! checkout is put back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::differences::{Differences, differences, names, unlocked_differences};
use super::tree::{Checkout, StateFile, make_dirs, remove, unwritable, write};
use super::{agent_repository, caches, filters};
use crate::base::{CommitId, Result, is_named_like_a_secret, secrets, text};
use crate::git::{self, Git};

/// What an agent left behind, as a tree.
pub struct EditedTree {
    pub tree: String,
    /// What was left out of the tree, and what the agent did besides editing files.
    pub notes: Vec<String>,
}

/// The files as an agent left them after starting from `parent`. Whatever it did with commits is set
/// aside, so history stays ours. It is safe to call this again after a crash.
///
/// `objection` says why a changed path must stay out of the commit. It is also told whether the file
/// still exists.
pub fn edited(
    checkout: &Checkout,
    parent: &CommitId,
    objection: impl Fn(&str, bool) -> Option<String>,
) -> Result<EditedTree> {
    let mut found = unlocked_differences(checkout)?;
    let hidden = agent_repository::hidden_files(checkout)?;
    found.deleted.retain(|path| !hidden.contains(path));
    let refused = refused_changes(checkout, parent, &found, &hidden, objection)?;
    found.leave_out(|path| refused.contains_key(path));

    let mut notes = Vec::new();
    for (path, why) in refused {
        let name = text::one_line(&path.to_string_lossy(), 200);
        notes.push(format!("its change to {name} was not committed: {why}"));
    }
    // A mishap with git looks the same as deleting these on purpose, and would cost them all.
    let remaining = names(checkout.skipped()?.difference(&hidden));
    if !remaining.is_empty() {
        notes.push(format!(
            "files outside the sparse checkout are never deleted, so these remain: {}",
            text::one_line(&remaining.join(", "), 200)
        ));
    }
    notes.extend(note_on_history(checkout, parent)?);
    let submodules = checkout.filled_submodules()?;
    for path in names(submodules.iter().chain(found.nested_repositories())) {
        notes.push(format!(
            "its edits in {path} were not committed: that is a submodule, another repository"
        ));
    }
    let ignored = names(&caches::new_ignored(checkout, &found));
    let ignored = text::one_line(&ignored.join(", "), 200);
    if !ignored.is_empty() {
        notes.push(format!("it made files that git ignores, which were not committed: {ignored}"));
    }
    Ok(EditedTree { tree: write_tree(checkout, &found)?, notes })
}

/// The paths at which an agent has so far written or deleted a file that git does not ignore.
pub fn edited_paths(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let found = differences(checkout)?;
    let hidden = agent_repository::hidden_files(checkout)?;
    let deleted = found.deleted.iter().filter(|path| !hidden.contains(*path));
    Ok(deleted.chain(&found.modified).chain(&found.untracked).cloned().collect())
}

/// Those of `paths` that git ignores in the checkout.
pub fn ignored_among(checkout: &Checkout, paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    // It exits with 1 if there are none.
    let output = checkout.git().arg("check-ignore").paths_on_stdin(paths).output()?;
    Ok(git::nul_fields(&output.stdout).map(git::path_of_bytes).collect())
}

/// The changes that must stay out of a commit, each with the reason. `hidden` has the files that a
/// sparse checkout kept from the agent.
fn refused_changes(
    checkout: &Checkout,
    parent: &CommitId,
    found: &Differences,
    hidden: &BTreeSet<PathBuf>,
    objection: impl Fn(&str, bool) -> Option<String>,
) -> Result<BTreeMap<PathBuf, String>> {
    let mut refused = filters::unsafe_changes(checkout, found)?;
    for path in found.modified.iter().chain(&found.untracked) {
        if let Some(why) = objection(&path.to_string_lossy(), true) {
            refused.insert(path.clone(), why);
        } else if let Some(mask) = added_secret(checkout, parent, path) {
            refused.insert(path.clone(), format!("it has the value of the secret {mask}"));
        } else if displaces(path, hidden) {
            let why = "it would replace what the sparse checkout had left out";
            refused.insert(path.clone(), why.into());
        }
    }
    for path in &found.deleted {
        if let Some(why) = objection(&path.to_string_lossy(), false) {
            refused.insert(path.clone(), why);
        }
    }
    for path in &found.unstorable {
        refused.insert(path.clone(), "git cannot store it".into());
    }
    Ok(refused)
}

/// The mask of a secret, if the file at `path` has more of them than it had in `parent`.
fn added_secret(checkout: &Checkout, parent: &CommitId, path: &Path) -> Option<String> {
    let masks = secrets::found_in(&checkout.text_of(path));
    let first = masks.first()?;
    let objects = checkout.repo.objects();
    let old = objects.and_then(|objects| objects.file(parent, &path.to_string_lossy()));
    let old_masks = secrets::found_in(&text::decode(&old.ok().flatten().unwrap_or_default()));
    if masks.len() <= old_masks.len() {
        return None;
    }
    Some(first.clone())
}

/// Whether a file at `path` would take the place of one of `files`: by its own name, as one of its
/// directories, or by needing it to be a directory.
fn displaces(path: &Path, files: &BTreeSet<PathBuf>) -> bool {
    let next = files.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded)).next();
    path.ancestors().any(|above| files.contains(above))
        || next.is_some_and(|next| next.starts_with(path))
}

/// What to tell the user if the agent has moved HEAD away from `parent`.
fn note_on_history(checkout: &Checkout, parent: &CommitId) -> Result<Option<String>> {
    let Some(head) = agent_repository::head(checkout)?.filter(|head| head != parent) else {
        return Ok(None);
    };
    let did = if agent_repository::is_ancestor(checkout, parent, &head)? {
        "committed by itself"
    } else {
        "rewrote history"
    };
    Ok(Some(format!("it {did}; the files it left were committed on {} instead", parent.short())))
}

/// Stores the files as they were `found` among the user's objects, and returns their tree.
fn write_tree(checkout: &Checkout, found: &Differences) -> Result<String> {
    let index = checkout.state_file(StateFile::ScratchIndex);
    remove(&index.with_extension("lock"))?;
    git::copy_index(&checkout.state_file(StateFile::Index), &index)
        .map_err(|cause| unwritable(&index, &cause))?;
    scratch_git(checkout).unstage(&found.deleted)?;
    scratch_git(checkout).stage(found.written())?;
    scratch_git(checkout).arg("write-tree").text()
}

fn scratch_git(checkout: &Checkout) -> Git {
    checkout.git_with_filters().env("GIT_INDEX_FILE", checkout.state_file(StateFile::ScratchIndex))
}

/// Work in our checkout that no commit of the user's repository has.
pub struct Leftovers {
    /// The edited and new files, for `git apply`.
    pub patch: Vec<u8>,
    /// What only the checkout's own repository has: stashes, staged files, and commits that its
    /// HEAD does not reach.
    pub commits: Vec<u8>,
    /// What no patch can hold: new ignored files, other repositories, and what a filter keeps out of git.
    pub paths: Vec<PathBuf>,
}

/// Gathers what putting the checkout back would destroy, and removes newly installed packages.
/// `known` is a commit that may already have the files, as when they are a fix that we committed.
pub fn leftovers(
    checkout: &Checkout,
    found: &Differences,
    known: Option<&CommitId>,
) -> Result<Leftovers> {
    let mut paths = checkout.filled_submodules()?;
    paths.extend(found.nested_repositories().cloned());
    for path in caches::new_ignored(checkout, found) {
        if caches::is_installed(checkout, &path) {
            checkout.remove(&path)?;
        } else {
            paths.push(path);
        }
    }
    paths.extend_from_slice(&found.unstorable);

    let refused = filters::unsafe_changes(checkout, found)?;
    paths.extend(refused.keys().filter(|path| !found.deleted.contains(path)).cloned());
    let mut patched = found.clone();
    patched.leave_out(|path| refused.contains_key(path));
    let mut patch = patch_of(checkout, &patched, known)?;

    // A patch is stored with the run, so a file with secrets in it is moved out instead.
    let mut private = patched.written();
    private.retain(|path| {
        is_named_like_a_secret(&path.to_string_lossy()) || has_secret(checkout, path)
    });
    if !patch.is_empty() && !private.is_empty() {
        patched.leave_out(|path| private.contains(path));
        paths.extend(private);
        patch = patch_of(checkout, &patched, known)?;
    }
    if !patch.is_empty() {
        paths.extend(filters::lost_in_a_patch(checkout, &patched)?);
    }

    let mut commits = agent_repository::unreachable_commits(checkout)?;
    commits.extend(agent_repository::staged_patch(checkout)?);
    let large_files = Path::new(".git/lfs/objects");
    if !commits.is_empty() && checkout.path().join(large_files).exists() {
        paths.push(large_files.into());
    }
    Ok(Leftovers { patch, commits: masked(&commits), paths })
}

/// A patch of what was `found`. It is empty if no file was written, or the user's repository has a
/// commit with just these files: `known`, or the one that the agent has checked out.
fn patch_of(checkout: &Checkout, found: &Differences, known: Option<&CommitId>) -> Result<Vec<u8>> {
    if found.written().is_empty() {
        return Ok(Vec::new());
    }
    let before = write_tree(checkout, &Differences::default())?;
    let after = write_tree(checkout, found)?;
    let objects = checkout.repo.objects()?;
    let head = agent_repository::head(checkout)?;
    for commit in known.into_iter().chain(&head) {
        if objects.has_commit(commit)
            && objects.tree_id(commit).is_ok_and(|tree| tree.as_str() == after)
        {
            return Ok(Vec::new());
        }
    }
    checkout.git().args(["diff-tree", "-r", "--patch", "--binary", &before, &after, "--"]).bytes()
}

/// Moves `paths` out of the checkout, to the same places under `dir`, and masks the secrets in them.
pub fn move_out(checkout: &Checkout, paths: &[PathBuf], dir: &Path) -> Result<()> {
    for path in paths {
        let path = caches::without_slash(path);
        let target = dir.join(&path);
        make_dirs(target.parent().unwrap_or(dir))?;
        let needs_masking = has_secret(checkout, &path);
        fs::rename(checkout.path().join(path), &target)
            .map_err(|cause| unwritable(&target, &cause))?;
        if needs_masking && let Ok(bytes) = fs::read(&target) {
            let masked = masked(&bytes);
            if masked != bytes {
                write(&target, masked)?;
            }
        }
    }
    Ok(())
}

fn has_secret(checkout: &Checkout, path: &Path) -> bool {
    !secrets::found_in(&checkout.text_of(path)).is_empty()
}

/// `bytes` with their secrets masked, and otherwise exactly as they were.
fn masked(bytes: &[u8]) -> Vec<u8> {
    let mut masked = Vec::new();
    for chunk in bytes.utf8_chunks() {
        masked.extend(secrets::mask(chunk.valid()).into_bytes());
        masked.extend(chunk.invalid());
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_displaces_what_has_its_name_or_lies_above_or_below_it() {
        let hidden = BTreeSet::from([PathBuf::from("docs/guide.md")]);
        for (path, expected) in [
            ("docs/guide.md", true),
            ("docs", true),
            ("docs/guide.md/part", true),
            ("docs/other.md", false),
            ("doc", false),
        ] {
            assert_eq!(displaces(Path::new(path), &hidden), expected, "{path}");
        }
    }
}
