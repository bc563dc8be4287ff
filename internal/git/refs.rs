//! Listing, fetching and moving refs. The only refs that we move are our fix branches, and the
//! user's branch by a fast-forward.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::program::{Git, error_line, path_of_bytes};
use super::repo::{Head, Repo};
use crate::base::{CommitId, Result, RunId, text};

#[derive(Debug)]
pub struct Ref {
    /// In full: `refs/heads/main`.
    pub name: String,
    /// The object that it points to.
    pub id: String,
    /// The ref that it stands for, as `refs/remotes/origin/HEAD` does.
    pub target: Option<String>,
}

/// The local and the remote-tracking branches, in order of name.
pub(super) fn all_branches(repo: &Repo) -> Result<Vec<Ref>> {
    list(repo, &["refs/heads/", "refs/remotes/"])
}

pub fn branches_and_tags(repo: &Repo) -> Result<Vec<Ref>> {
    list(repo, &["refs/heads/", "refs/remotes/", "refs/tags/"])
}

fn list(repo: &Repo, prefixes: &[&str]) -> Result<Vec<Ref>> {
    let format = "--format=%(objectname) %(refname) %(symref)";
    let listing = repo.git().args(["for-each-ref", format]).args(prefixes).bytes()?;
    Ok(String::from_utf8_lossy(&listing).lines().filter_map(parse_ref).collect())
}

fn parse_ref(line: &str) -> Option<Ref> {
    let mut words = line.split_ascii_whitespace().map(str::to_owned);
    Some(Ref { id: words.next()?, name: words.next()?, target: words.next() })
}

/// Whether a full ref name is that of a branch which holds a run's fixes.
pub(super) fn is_fix_branch(reference: &str) -> bool {
    reference.strip_prefix("refs/heads/").and_then(RunId::of_fix_branch).is_some()
}

/// Whether a branch other than our own, local or remote, has `commit` in its history.
pub fn is_on_a_users_branch(repo: &Repo, commit: &CommitId) -> Result<bool> {
    let holders = repo
        .git()
        .args(["for-each-ref", "--format=%(refname)", "--contains", commit.as_str()])
        .args(["refs/heads/", "refs/remotes/"])
        .text()?;
    Ok(holders.lines().any(|name| !is_fix_branch(name)))
}

/// The names of the remote's refs that match `pattern` and point to `commit`.
pub fn remote_refs_at(
    repo: &Repo,
    remote: &str,
    pattern: &str,
    commit: &CommitId,
) -> Result<Vec<String>> {
    let listing = repo.git().args(["ls-remote", "--", remote, pattern]).text()?;
    let names = listing.lines().filter_map(|line| line.strip_prefix(commit.as_str()));
    Ok(names.map(|name| name.trim().to_owned()).collect())
}

/// Fetches `refspecs` with their whole history. If that fails with the user's own credentials, it
/// is tried again with the HTTP `header`, which goes to the remote and to nobody else.
pub fn fetch_refs(
    repo: &Repo,
    remote: &str,
    refspecs: &[String],
    header: Option<&str>,
) -> Result<()> {
    let mut args = vec!["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"];
    args.push("--recurse-submodules=no");
    // An earlier fetch of this command may have made it whole already.
    if repo.common_dir.join("shallow").exists() {
        args.push("--unshallow");
    }
    args.extend(["--", remote]);
    args.extend(refspecs.iter().map(String::as_str));

    let result = repo.git().args(&args).run();
    if result.is_err()
        && let Some(header) = header
        && let Some(url) = repo.config.url(remote)
    {
        return repo
            .git()
            .setting("http.followRedirects=false")
            .hidden_setting(&format!("http.{url}.extraHeader"), "IMPLEMENT_HEADER", header)
            .args(&args)
            .run();
    }
    result
}

/// Makes a branch that does not exist yet, and says whether git allowed it.
pub fn create_branch(repo: &Repo, branch: &str, commit: &CommitId, lock: &File) -> Result<bool> {
    let reference = format!("refs/heads/{branch}");
    let git = repo.git().args(["update-ref", &reference, commit.as_str(), ""]);
    git.uninterruptible(lock).succeeds()
}

/// Moves a branch from `old` to `new`, unless it is elsewhere or is checked out. Says whether it did.
pub fn replace_tip(
    repo: &Repo,
    branch: &str,
    old: &CommitId,
    new: &CommitId,
    lock: &File,
) -> Result<bool> {
    if worktree_on(repo, branch)?.is_some() {
        return Ok(false);
    }
    let reference = format!("refs/heads/{branch}");
    let git = repo.git().args(["update-ref", &reference, new.as_str(), old.as_str()]);
    git.uninterruptible(lock).succeeds()
}

/// Deletes a branch unless it is checked out somewhere, and says whether it did.
pub fn delete_branch(repo: &Repo, branch: &str) -> Result<bool> {
    repo.git().args(["branch", "-D", "--", branch]).succeeds()
}

/// Fast-forwards `from` to `to`, files included wherever it is checked out. The inner error says
/// what was in the way, in which case nothing has changed.
pub fn fast_forward(
    repo: &Repo,
    from: &Head,
    to: &CommitId,
    lock: &File,
) -> Result<Result<(), String>> {
    let name = from.branch.as_deref().unwrap_or("HEAD");
    let checked_out_here = repo.head_now()?.filter(|now| now.branch == from.branch);
    let tip = match (&checked_out_here, &from.branch) {
        (Some(head), _) => head.commit.clone(),
        (None, None) => return Ok(Err("HEAD has moved to a branch".into())),
        (None, Some(branch)) => match repo.branch_tip(branch)? {
            Some(tip) => tip,
            None => return Ok(Err(format!("{name} no longer exists"))),
        },
    };
    if tip == *to {
        return Ok(Ok(()));
    }
    if tip != from.commit {
        return Ok(Err(format!("{name} has moved to {}", tip.short())));
    }
    let worktree = match checked_out_here {
        Some(_) => Some(repo.root.clone()),
        None => worktree_on(repo, name)?,
    };
    let git = match &worktree {
        // Unless told not to, git overwrites ignored files and may stash the user's edits.
        Some(worktree) => Git::at(worktree)
            .setting(&format!("branch.{name}.mergeOptions="))
            .args(["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash"])
            .args(["--no-verify-signatures", to.as_str()]),
        // `git branch` refuses one that is being rebased or bisected, which `update-ref` would not.
        None => repo.git().args(["branch", "--force", "--no-track", "--", name, to.as_str()]),
    };
    let output = git.uninterruptible(lock).output()?;
    if output.status.success() {
        return Ok(Ok(()));
    }
    let edited = worktree.and_then(|worktree| edits_in_the_way(&worktree, &tip, to).ok());
    if let Some(paths) = edited.filter(|paths| !paths.is_empty()) {
        let paths = text::one_line(&paths.join(", "), 200);
        return Ok(Err(format!("you have uncommitted edits to {paths}")));
    }
    Ok(Err(format!("git says: {}", error_line(&output))))
}

/// The uncommitted files that moving `worktree` from one commit to the other would overwrite.
fn edits_in_the_way(worktree: &Path, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
    let repo = Repo::discover(worktree)?;
    let changed = repo.objects()?.changed_paths(from, to)?;
    let mut paths = repo.uncommitted_paths()?;
    paths.retain(|path| changed.contains(path));
    Ok(paths)
}

/// The worktree that has `branch` checked out.
pub fn worktree_on(repo: &Repo, branch: &str) -> Result<Option<PathBuf>> {
    let reference = format!("refs/heads/{branch}");
    let git = repo.git().args(["for-each-ref", "--format=%(worktreepath)", &reference]);
    match git.bytes()?.trim_ascii_end() {
        [] => Ok(None),
        path => Ok(Some(path_of_bytes(path))),
    }
}
