//! Putting the files of a commit in our checkout, for agents or for checks.
//!
//! The checkout is sparse in two cases: where the user's worktree is, and where files that are named
//! like secrets are withheld from agents. Checks always get every file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::differences::{Differences, differences, unlocked_differences};
use super::tree::{Checkout, StateFile, make_dirs, remove};
use super::{agent_repository, caches, filters};
use crate::base::{CommitId, Result};
use crate::git::bytes_of_path;
use crate::git::filters::{Drivers, has_link};

/// The sparse pattern that leaves nothing out.
const EVERYTHING: &[u8] = b"/*";

/// Whom the checkout is set up for.
#[derive(Clone, Copy, PartialEq)]
enum CheckoutUser {
    /// They get no file that is withheld.
    Agents,
    Checks,
}

/// Makes the working tree `commit` as agents may see it, discarding what was `found` there. Ignored
/// files stay, since they are the checks' caches, unless those checks had clear text.
pub fn move_to(checkout: &Checkout, commit: &CommitId, found: &Differences) -> Result<()> {
    move_for(CheckoutUser::Agents, checkout, commit, found)
}

/// Gives checks every file of `commit`, in the form that the user's filters give it. The next
/// [`move_to`] puts the filtered files back as they are stored, and withholds secrets.
pub fn open_to_checks(checkout: &Checkout, commit: &CommitId) -> Result<()> {
    while checkout.is_sparse() {
        let patterns = checkout.repo.sparse_patterns()?.unwrap_or_default();
        checkout.write_state(StateFile::Widened, patterns)?;
        move_for(CheckoutUser::Checks, checkout, commit, &differences(checkout)?)?;
    }
    filters::smudge(checkout, commit)?;
    agent_repository::share_index(checkout)
}

/// Adds `files` of `commit` to a sparse checkout that has just been moved there, unless they are withheld.
pub fn add_files(checkout: &Checkout, commit: &CommitId, files: &BTreeSet<PathBuf>) -> Result<()> {
    let Some(patterns) = checkout.read_state(StateFile::Sparse) else {
        return Ok(());
    };
    let mut files = files.clone();
    files.retain(|path| !checkout.withholds(path));
    checkout.write_state(StateFile::Sparse, including(patterns, &files))?;
    write_skipped(checkout, commit, |path| files.contains(path))?;
    agent_repository::create(checkout, commit)?;
    agent_repository::share_index(checkout)
}

/// Takes over files that came from `commit` and have no index, leaving every edit in place. The
/// first release kept its checkout as a linked worktree, and left it so.
pub fn take_over(checkout: &Checkout, commit: &CommitId) -> Result<()> {
    checkout.unregister()?;
    let drivers = Drivers::read(&checkout.repo)?;
    checkout.write_state(StateFile::Filters, filters::switched_off(&drivers))?;
    agent_repository::create(checkout, commit)?;
    checkout.note_committed(commit)?;
    if checkout.is_sparse() {
        let absent = checkout.git().args(["ls-files", "-z", "--deleted"]).paths()?;
        checkout.skip(&absent)?;
    }
    // This exits with a failure if a file has been edited, which is fine.
    checkout.git().args(["update-index", "-q", "--ignore-submodules", "--refresh"]).output()?;
    agent_repository::share_index(checkout)
}

fn move_for(
    user: CheckoutUser,
    checkout: &Checkout,
    commit: &CommitId,
    found: &Differences,
) -> Result<()> {
    if !found.locked.is_empty() {
        return move_for(user, checkout, commit, &unlocked_differences(checkout)?);
    }
    make_dirs(checkout.path())?;
    for path in &found.unstorable {
        checkout.remove(path)?;
    }
    // Git would not remove a directory that stands where a left-out file belongs.
    for path in &found.deleted {
        if !has_link(checkout.path(), path) {
            checkout.remove(path)?;
        }
    }
    filters::undo_smudge(checkout, |_| true)?;
    record_environment(checkout)?;
    write_files(checkout, commit, found)?;
    if user == CheckoutUser::Agents {
        withhold_secrets(checkout)?;
    }
    agent_repository::create(checkout, commit)?;
    agent_repository::share_index(checkout)?;
    // A file that the last commit ignored may not be ignored by this one.
    if !found.untracked.is_empty() || !found.ignored.is_empty() || !found.unstorable.is_empty() {
        checkout.git().args(["clean", "--quiet", "-ffd"]).run()?;
    }
    caches::record_ignored(checkout, found)?;
    checkout.empty_submodules()
}

/// Writes down what our commands need to know of the user's worktree, their filters and our disk.
fn record_environment(checkout: &Checkout) -> Result<()> {
    checkout.write_state(StateFile::Worktree, bytes_of_path(&checkout.repo.root))?;
    let drivers = Drivers::read(&checkout.repo)?;
    checkout.write_state(StateFile::Filters, filters::switched_off(&drivers))?;
    if !checkout.has_index() {
        checkout.write_state(StateFile::BuiltWith, drivers.digest())?;
    }
    checkout.probe_disk()
}

/// Writes the files of `commit`: all of them, or those of the user's sparse patterns and of the change.
fn write_files(checkout: &Checkout, commit: &CommitId, found: &Differences) -> Result<()> {
    let widened = checkout.read_state(StateFile::Widened);
    let patterns = match checkout.repo.sparse_patterns()? {
        Some(patterns) if Some(&patterns) != widened.as_ref() => patterns,
        _ => {
            read_tree(checkout, commit, found, "core.sparseCheckout=false")?;
            write_skipped(checkout, commit, |_| true)?;
            return remove(&checkout.state_file(StateFile::Sparse));
        }
    };
    let changed = match &checkout.base {
        Some(base) => checkout.repo.objects()?.changed_files(base, commit)?,
        None => BTreeSet::new(),
    };
    checkout.write_state(StateFile::Sparse, including(patterns, &changed))?;
    read_tree(checkout, commit, found, "core.sparseCheckout=true")?;
    write_skipped(checkout, commit, |path| changed.contains(path))
}

fn read_tree(
    checkout: &Checkout,
    commit: &CommitId,
    found: &Differences,
    sparse_setting: &str,
) -> Result<()> {
    // A merge looks only at the files that differ between the commits, but refuses to overwrite.
    if found.is_clean() {
        let git = checkout.git_for_index()?.setting(sparse_setting);
        if git.args(["read-tree", "-m", "-u", commit.as_str()]).run().is_ok() {
            return Ok(());
        }
    }
    let git = checkout.git_for_index()?.setting(sparse_setting);
    git.args(["read-tree", "--reset", "-u", commit.as_str()]).run()
}

/// Writes the left-out files that are `wanted`. The checkout must hold `commit`, without edits.
fn write_skipped(
    checkout: &Checkout,
    commit: &CommitId,
    wanted: impl Fn(&Path) -> bool,
) -> Result<()> {
    if checkout.stop_skipping(wanted)? {
        checkout.git_for_index()?.args(["read-tree", "--reset", "-u", commit.as_str()]).run()?;
    }
    Ok(())
}

/// Leaves out the files that are named like secrets, as a sparse checkout would.
fn withhold_secrets(checkout: &Checkout) -> Result<()> {
    let mut files = checkout.indexed_files()?;
    files.retain(|path| checkout.withholds(path));
    if files.is_empty() {
        return Ok(());
    }
    let patterns = checkout.read_state(StateFile::Sparse).unwrap_or_else(|| EVERYTHING.to_vec());
    checkout.write_state(StateFile::Sparse, excluding(patterns, &files))?;
    checkout.skip(&files)?;
    for file in &files {
        let dir = file.parent().unwrap_or(Path::new(""));
        if !has_link(checkout.path(), dir) && checkout.path().join(dir).is_dir() {
            checkout.remove(file)?;
        }
    }
    Ok(())
}

/// Sparse `patterns`, with one more that takes in each of `files`.
fn including(mut patterns: Vec<u8>, files: &BTreeSet<PathBuf>) -> Vec<u8> {
    for file in files {
        patterns.push(b'\n');
        patterns.extend(pattern_of(file));
    }
    patterns.push(b'\n');
    patterns
}

/// Sparse `patterns`, with one more that leaves out each of `files`.
fn excluding(mut patterns: Vec<u8>, files: &[PathBuf]) -> Vec<u8> {
    for file in files {
        patterns.extend(b"\n!");
        patterns.extend(pattern_of(file));
    }
    patterns.push(b'\n');
    patterns
}

fn pattern_of(file: &Path) -> Vec<u8> {
    let mut pattern = vec![b'/'];
    for byte in bytes_of_path(file) {
        match byte {
            b'\n' | b'\r' => pattern.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => pattern.extend([b'\\', *byte]),
            _ => pattern.push(*byte),
        }
    }
    pattern
}
