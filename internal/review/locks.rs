//! The locks on a review and on its worktree. The second guards our checkout and the user's branch.

use std::time::Duration;

use super::{LockedRun, migrated};
use crate::base::{Error, Result, Stage};
use crate::git::Repo;
use crate::run::store::{Home, Lock, RunDir};
use crate::run::{self, Patience, Reporter, Run};

/// A run together with its worktree, both locked.
pub(super) struct Locked {
    pub repo: Repo,
    pub worktree: Lock,
    pub held: LockedRun,
}

/// Takes the right to use our checkout of this worktree, and to move its branch.
pub(super) fn lock_worktree(repo: &Repo) -> Result<Lock> {
    if Home::locate()?.is_checkout(&repo.root) {
        let message = "this is implement's own checkout, where a run's agents and checks work";
        return Err(Error::refused(
            Stage::Repository,
            message,
            "run implement in your own working tree",
        ));
    }
    Lock::take(&repo.git_dir, "this worktree", Duration::ZERO)
}

pub(super) fn lock_run(repo: &Repo, dir: &RunDir, reporter: &Reporter) -> Result<LockedRun> {
    let mut held = LockedRun::lock(dir, Patience::Brief, reporter)?;
    migrated::recall_findings(repo, dir, &mut held.run)?;
    Ok(held)
}

/// The worktree that a run belongs to, which need not be the one that the command was typed in.
pub(super) fn repo_of_run(repo: &Repo, run: &Run) -> Repo {
    let elsewhere = run.worktree.as_ref().filter(|worktree| **worktree != repo.root);
    let found = elsewhere.and_then(|worktree| Repo::discover(worktree).ok());
    found.filter(|found| found.common_dir == repo.common_dir).unwrap_or_else(|| repo.clone())
}

pub(super) fn lock_run_and_worktree(
    repo: &Repo,
    dir: &RunDir,
    reporter: &Reporter,
) -> Result<Locked> {
    let repo = repo_of_run(repo, &run::load_validate(dir)?);
    let worktree = lock_worktree(&repo)?;
    Ok(Locked { held: lock_run(&repo, dir, reporter)?, repo, worktree })
}

pub(super) fn checkout_is_held(run: &Run) -> Error {
    let (id, branch) = (&run.run, run.branch.as_deref().unwrap_or("a detached HEAD"));
    let message = format!("run {id} on {branch} is {} and holds the checkout", run.status.name());
    Error::busy(
        message,
        format!(
            "finish it with `implement --run {id}`, or give it up with `implement abort --run {id}`"
        ),
    )
}

/// Refuses if a run other than `ours` holds our checkout. Only the worktree's latest review can.
pub(super) fn ensure_checkout_free(repo: &Repo, ours: Option<&RunDir>) -> Result<()> {
    let latest = run::latest(repo, |entry| !entry.is_pipeline)?;
    let other = latest.filter(|entry| ours.is_none_or(|ours| ours.id != entry.run));
    match other.and_then(|entry| run::load_validate(&entry.dir(repo)).ok()) {
        Some(run) if run.holds_checkout() => Err(checkout_is_held(&run)),
        _ => Ok(()),
    }
}
