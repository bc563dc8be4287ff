//! The short commands that act on a review: `land`, `abort` and `mark`.

use super::LockedRun;
use super::locks::{Locked, lock_run, lock_run_and_worktree};
use super::next::{Move, next};
use super::plan::Plan;
use super::session::{TASK_DIR, fix_dir};
use crate::base::{CommitId, Error, FindingId, Result, Stage};
use crate::git::{Head, Repo};
use crate::run::store::RunDir;
use crate::run::{Cause, Ended, Marking, Reporter, Run, Status, Stop, Subject, Workspace};
use crate::verdicts::History;

/// Where the run's branch is now, or a detached HEAD.
pub(super) fn users_tip(repo: &Repo, run: &Run) -> Result<Option<CommitId>> {
    let branch = run.branch.as_ref();
    branch.map_or_else(|| repo.find("HEAD"), |branch| repo.branch_tip(branch))
}

/// Refuses a run whose newest commit git has pruned, since nothing could be built on it.
pub(super) fn ensure_commits(repo: &Repo, run: &Run) -> Result<()> {
    if repo.objects()?.has_commit(run.tip()) {
        return Ok(());
    }
    let message = format!(
        "the commit {} of run {} is no longer in this repository",
        run.tip().short(),
        run.run
    );
    Err(Error::refused(Stage::State, message, "start afresh with `implement --again`"))
}

/// Refuses more fixes once somebody has committed on top of the last one: they would leave that out.
pub(super) fn ensure_fix_branch_is_ours(repo: &Repo, run: &Run) -> Result<()> {
    let branch = run.fix_branch();
    match repo.branch_tip(&branch)? {
        Some(tip) if !repo.is_ancestor(&tip, run.tip())? => Err(Error::refused(
            Stage::State,
            format!("{branch} has commits that run {} did not make", run.run),
            format!("take them with `git merge --ff-only {branch}`, and run `implement`"),
        )),
        _ => Ok(()),
    }
}

/// Brings the user's branch to the passed head, or notes in the record what is in the way.
pub(super) fn fast_forward(repo: &Repo, held: &mut LockedRun) -> Result<()> {
    let run = &mut held.run;
    let from = Head { commit: run.start_head.clone(), branch: run.branch.clone() };
    let landed = match run.subject {
        Subject::Branch => repo.fast_forward(&from, &run.head, held.lock.file())?,
        Subject::Head | Subject::Staged | Subject::Uncommitted => Ok(()),
    };
    run.landed = landed.is_ok();
    run.stop = landed.err().map(|why| Stop::new(Cause::CannotLand, why));
    Ok(())
}

/// Ends a run whose last round has passed. It may have been open for long, and another run may have
/// failed the change meanwhile: that is then why it fails.
pub(super) fn conclude(repo: &Repo, held: &mut LockedRun) -> Result<Option<Stop>> {
    let run = &mut held.run;
    if let Some(doubt) = History::including(repo, run)?.doubt(run) {
        let message =
            format!("its approvals do not count, because {doubt}; `implement --again` asks afresh");
        return Ok(Some(Stop::new(Cause::Outdated, message)));
    }
    if run.no_land && run.has_unlanded_commits() {
        let message = format!("as --no-land asks, the fixes wait on {}", run.fix_branch());
        run.stop = Some(Stop::new(Cause::CannotLand, message));
        return Ok(None);
    }
    fast_forward(repo, held).map(|()| None)
}

/// Lands a run that has passed before.
pub(super) fn land_again(repo: &Repo, held: &mut LockedRun) -> Result<()> {
    ensure_commits(repo, &held.run)?;
    fast_forward(repo, held).map_err(Error::mid_run)?;
    let stop = held.run.stop.take();
    held.stop(Status::Passed, stop).map_err(Error::mid_run)
}

/// Why a run's pass no longer holds, if that is so.
pub fn doubt(repo: &Repo, run: &Run) -> Result<Option<String>> {
    let history = (run.status == Status::Passed).then(|| History::load(repo));
    Ok(history.transpose()?.and_then(|it| it.doubt(run)))
}

/// Refuses to give an old pass as the answer once it no longer holds.
pub fn ensure_it_stands(repo: &Repo, run: &Run) -> Result<()> {
    if let Some(doubt) = doubt(repo, run)? {
        let message = format!(
            "a later review has failed what run {} passed, or a ruling has changed: {doubt}",
            run.run
        );
        return Err(Error::refused(
            Stage::State,
            message,
            "run `implement` to review the branch again",
        ));
    }
    Ok(())
}

pub fn land(repo: &Repo, dir: &RunDir, reporter: &Reporter) -> Result<Ended> {
    let Locked { repo, worktree: _worktree, mut held } =
        lock_run_and_worktree(repo, dir, reporter)?;
    if held.run.status != Status::Passed || held.run.subject != Subject::Branch {
        return Err(held.wrong_status("only a branch that passed can be landed"));
    }
    ensure_it_stands(&repo, &held.run)?;
    let is_held = |tip| repo.is_ancestor(&held.run.head, &tip);
    if !held.run.landed || users_tip(&repo, &held.run)?.map(is_held).transpose()? != Some(true) {
        land_again(&repo, &mut held)?;
    }
    Ok(held.end())
}

/// Gives the run up, keeping the edits of a turn that was under way.
pub(super) fn abandon(repo: &Repo, held: &mut LockedRun, why: &str) -> Result<()> {
    held.abandon(|LockedRun { run, dir, .. }| {
        let turn = match next(run) {
            Move::Implement => Some(TASK_DIR.into()),
            Move::Fix => run.rounds.last().map(|round| fix_dir(round.round)),
            _ => None,
        };
        let plan = Plan::load(dir, run).ok().flatten();
        let keep = |turn| {
            Workspace::of(repo, run, plan.as_ref().and_then(|it| it.checkout.as_deref()))?
                .give_up_turn(run, turn)
        };
        // Trouble here must not keep a run from being given up. The edits then stay where they are.
        let kept = turn.as_deref().and_then(|turn| keep(turn).ok()).unwrap_or_default();
        format!("{why}{}", kept.clause("the edits of its last turn"))
    })
}

pub fn abort(repo: &Repo, dir: &RunDir, reporter: &Reporter) -> Result<Ended> {
    let mut locked = lock_run_and_worktree(repo, dir, reporter)?;
    abandon(&locked.repo, &mut locked.held, "it was aborted")?;
    Ok(locked.held.end())
}

pub fn mark(
    repo: &Repo,
    dir: &RunDir,
    id: FindingId,
    marking: Marking,
    reporter: &Reporter,
) -> Result<Ended> {
    let mut held = lock_run(repo, dir, reporter)?;
    if held.run.is_in_schema_1() && held.run.status.is_open() {
        return Err(held.wrong_status("an older implement may still be using it"));
    }
    held.run.mark(id, marking)?;
    held.save()?;
    Ok(held.end())
}
