//! Moving branches. Fixes collect on a branch of the run's own, and the user's branch is only ever
//! fast-forwarded, after a pass that still holds.

use crate::base::{CommitId, Error, Result, Stage};
use crate::git::{self, Head, Repo};
use crate::run::{Cause, LockedRun, Run, Status, Stop, Subject};
use crate::verdicts::{self, History};

/// Ends a run whose last round has passed. It may have been open for long, and meanwhile another run
/// may have failed the change, or a dismissal may have been taken back. That is then returned, as the
/// reason why the run fails.
pub fn land_if_still_passing(repo: &Repo, locked: &mut LockedRun<Run>) -> Result<Option<Stop>> {
    let run = &mut locked.run;
    if let Some(reason) = verdicts::overturned_reason(&History::including(repo, run)?, run) {
        let message = format!("its approvals do not count, because {reason}");
        return Ok(Some(Stop::new(Cause::Outdated, message)));
    }
    if (run.no_land && run.has_unlanded_commits()) || run.has_blind_fix() {
        run.stop = Some(waiting_on_fix_branch(run));
    } else {
        fast_forward(repo, locked)?;
    }
    Ok(None)
}

/// Lands a run that passed in an earlier command.
pub fn land_again(repo: &Repo, locked: &mut LockedRun<Run>) -> Result<()> {
    ensure_commits_exist(repo, &locked.run)?;
    fast_forward(repo, locked).map_err(Error::mid_run)?;
    let obstacle = locked.run.stop.take();
    locked.stop(Status::Passed, obstacle).map_err(Error::mid_run)
}

/// Records that fixes which had landed have been taken off the user's branch, as by `git reset`.
pub fn record_as_unlanded(repo: &Repo, locked: &mut LockedRun<Run>) -> Result<()> {
    ensure_commits_exist(repo, &locked.run)?;
    // `implement clean` may have deleted the fix branch since.
    let head = locked.run.head.clone();
    move_fix_branch(repo, locked, &head, &head)?;
    locked.run.landed = false;
    let stop = waiting_on_fix_branch(&locked.run);
    locked.stop(Status::Passed, Some(stop)).map_err(Error::mid_run)
}

fn waiting_on_fix_branch(run: &Run) -> Stop {
    let branch = run.fix_branch();
    let message = if run.has_blind_fix() {
        format!(
            "no test has passed on the fixes, so they wait on {branch}; with review.checks, or a \
             sandbox in which the fixer can run the tests, they would land by themselves"
        )
    } else {
        format!("the fixes wait on {branch} until you land them")
    };
    Stop::new(Cause::CannotLand, message)
}

/// Brings the user's branch to the commit that passed, or records what is in the way.
fn fast_forward(repo: &Repo, locked: &mut LockedRun<Run>) -> Result<()> {
    let run = &mut locked.run;
    let from = Head { commit: run.start_head.clone(), branch: run.branch.clone() };
    let landing = match run.subject {
        Subject::Branch => git::fast_forward(repo, &from, &run.head, locked.lock.file())?,
        Subject::Head | Subject::Staged | Subject::Uncommitted => Ok(()),
    };
    run.landed = landing.is_ok();
    run.stop = landing.err().map(|why| Stop::new(Cause::CannotLand, why));
    Ok(())
}

/// Refuses to give an old pass as the answer once it no longer holds.
pub fn ensure_pass_holds(repo: &Repo, run: &Run) -> Result<()> {
    if run.status != Status::Passed {
        return Ok(());
    }
    let Some(reason) = verdicts::overturned_reason(&History::load(repo)?, run) else {
        return Ok(());
    };
    let message = format!(
        "a later review has failed what run {} passed, or a dismissal has been taken back: {reason}",
        run.run
    );
    Err(Error::refused(Stage::State, message, "run `implement` to review the branch again"))
}

/// Where the run's branch is now, or a detached HEAD.
pub fn users_tip(repo: &Repo, run: &Run) -> Result<Option<CommitId>> {
    match &run.branch {
        Some(branch) => repo.branch_tip(branch),
        None => repo.find("HEAD"),
    }
}

/// Refuses a run whose newest commit git has pruned, since nothing could be built on it.
pub fn ensure_commits_exist(repo: &Repo, run: &Run) -> Result<()> {
    let tip = run.tip();
    if repo.objects()?.has_commit(tip) {
        return Ok(());
    }
    let message =
        format!("the commit {} of run {} is no longer in this repository", tip.short(), run.run);
    Err(Error::refused(Stage::State, message, "start afresh with `implement --again`"))
}

/// Refuses more fixes once somebody has committed on top of the last one: they would leave that out.
pub fn ensure_fix_branch_is_ours(repo: &Repo, run: &Run) -> Result<()> {
    let branch = run.fix_branch();
    if let Some(tip) = repo.branch_tip(&branch)?
        && !repo.is_ancestor(&tip, run.tip())?
    {
        return Err(Error::refused(
            Stage::State,
            format!("{branch} has commits that run {} did not make", run.run),
            format!("take them with `git merge --ff-only {branch}`, and run `implement`"),
        ));
    }
    Ok(())
}

/// Brings the run's fix branch from `parent` to `commit`, files included if it is checked out. If
/// that would lose somebody's work, the branch is left alone and the fixes get another.
pub fn move_fix_branch(
    repo: &Repo,
    locked: &mut LockedRun<Run>,
    parent: &CommitId,
    commit: &CommitId,
) -> Result<()> {
    let id = locked.dir.id.clone();
    let current = locked.run.fix_branch();
    let lock = locked.lock.file();
    for name in id.fix_branches().skip_while(|name| *name != current) {
        let from = Head { commit: parent.clone(), branch: Some(name.clone()) };
        if git::create_branch(repo, &name, commit, lock)?
            || git::fast_forward(repo, &from, commit, lock)?.is_ok()
        {
            if name != current {
                let warning = format!("the fixes are on {name}, because {current} is in use");
                locked.reporter.warn(warning);
                locked.run.other_fix_branch = Some(name);
            }
            return Ok(());
        }
    }
    let message = format!("git can make no branch for the fixes of run {id}");
    let hint = format!("see why with `git branch implement-{id}`, then run the same command again");
    Err(Error::refused(Stage::Repository, message, hint))
}
