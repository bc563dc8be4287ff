//! The two locks of a review. The run's lock guards its record. The worktree's lock guards our
//! checkout and the user's branch, and is always taken first.

use std::time::Duration;

use super::schema1;
use crate::base::{Error, Result, Stage};
use crate::git::Repo;
use crate::run::store::{Home, Lock, RunDir};
use crate::run::{self, LockedRun, Patience, Reporter, Run};

pub fn lock_worktree(repo: &Repo) -> Result<Lock> {
    if Home::locate()?.is_checkout(&repo.root) {
        return Err(Error::refused(
            Stage::Repository,
            "this is implement's own checkout, where a run's agents and checks work",
            "run implement in your own working tree",
        ));
    }
    Lock::take(&repo.git_dir, "this worktree", Duration::ZERO)
}

pub fn lock_run(repo: &Repo, dir: &RunDir, reporter: &Reporter) -> Result<LockedRun<Run>> {
    let mut locked = LockedRun::lock(dir, Patience::Brief, reporter)?;
    schema1::recall_findings(repo, dir, &mut locked.run)?;
    run::follow_rename(repo, &mut locked.run)?;
    Ok(locked)
}

/// Returns the run's own worktree, the lock on that, and the run.
pub fn lock_run_and_worktree(
    repo: &Repo,
    dir: &RunDir,
    reporter: &Reporter,
) -> Result<(Repo, Lock, LockedRun<Run>)> {
    let repo = repo_of_run(repo, &run::load_validate(dir)?);
    let worktree_lock = lock_worktree(&repo)?;
    let locked = lock_run(&repo, dir, reporter)?;
    Ok((repo, worktree_lock, locked))
}

/// The worktree that a run belongs to, which need not be the one that the command was typed in.
pub fn repo_of_run(repo: &Repo, run: &Run) -> Repo {
    if let Some(worktree) = &run.worktree
        && *worktree != repo.root
        && let Ok(other) = Repo::discover(worktree)
        && other.common_dir == repo.common_dir
    {
        return other;
    }
    repo.clone()
}

/// Refuses if a run other than `ours` has work in our checkout. Only the worktree's latest review can.
pub fn ensure_checkout_free(repo: &Repo, ours: Option<&RunDir>) -> Result<()> {
    let Some(latest) = run::latest(repo, |entry| !entry.is_pipeline)? else {
        return Ok(());
    };
    if ours.is_some_and(|ours| ours.id == latest.run) {
        return Ok(());
    }
    match run::load_validate(&latest.dir(repo)) {
        Ok(run) if run.holds_checkout() => Err(checkout_is_held(&run)),
        _ => Ok(()),
    }
}

pub fn checkout_is_held(run: &Run) -> Error {
    let id = &run.run;
    let branch = run.branch.as_deref().unwrap_or("a detached HEAD");
    let message =
        format!("run {id} on {branch} is {} and is using the agents' checkout", run.status.name());
    let hint = format!(
        "finish it with `implement --run {id}`, or give it up with `implement abort --run {id}`"
    );
    Error::busy(message, hint)
}
