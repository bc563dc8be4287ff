//! `implement override`: a person accepts, on the record, a change that `verify` would not. An
//! override is never a pass.

use std::collections::BTreeSet;

use super::context::Context;
use super::runs::{select_own, view_after};
use crate::base::{CommitId, Error, Result, RunId, Stage};
use crate::git::{self, Head, Repo};
use crate::review::draft::{DraftRun, ReviewTarget};
use crate::review::inputs::{BriefInputs, secrets_in};
use crate::review::land::users_tip;
use crate::review::locks::{lock_run_and_worktree, lock_worktree};
use crate::review::plan::ReviewPlan;
use crate::review::{Options, ensure_person};
use crate::run::store::RunDir;
use crate::run::{
    self, Cause, Choice, LockedRun, Override, Reporter, Round, Run, RunResult, Status, Stop,
    Subject,
};
use crate::verdicts::{self, History, Policy, RunView, VerifyOptions, VerifyStatus};

pub fn overrule(
    context: &Context,
    run: Option<&RunId>,
    base: Option<&str>,
    reason: &str,
) -> Result<RunView> {
    ensure_person("override a review")?;
    let reason = reason.trim();
    if reason.is_empty() {
        let hint = "say why with --reason TEXT";
        return Err(Error::refused(Stage::Usage, "an override needs a reason", hint));
    }
    let repo = context.repo()?;
    if run.is_none()
        && let Some(draft) = draft_if_unreadable(&repo, base)
    {
        return view_after(&repo, overrule_draft(&repo, draft, reason, &context.reporter)?);
    }
    let mut dir = select_own(&repo, run, Choice::Any)?;
    let latest = run::load_validate(&dir)?;
    // A snapshot is meant only if it failed and its edits are still there.
    if latest.subject.is_snapshot()
        && (latest.status != Status::Failed || repo.uncommitted_paths()?.is_empty())
    {
        dir = select_own(&repo, run, Choice::Branch)?;
    }
    view_after(&repo, overrule_run(&repo, &dir, reason, &context.reporter)?)
}

fn overrule_run(repo: &Repo, dir: &RunDir, reason: &str, reporter: &Reporter) -> Result<RunResult> {
    let (repo, _worktree_lock, mut locked) = lock_run_and_worktree(repo, dir, reporter)?;
    let reviewed = locked.run.users_commit();
    if !repo.objects()?.has_commit(reviewed) {
        let message = format!(
            "run {} reviewed {}, which is no longer in this repository",
            dir.id,
            reviewed.short()
        );
        let hint = "run `implement --no-fix`, which costs no call if the change is the same, and override that run";
        return Err(Error::refused(Stage::State, message, hint));
    }
    let is_needed = match locked.run.status {
        Status::Failed => true,
        Status::Passed => pass_falls_short(&repo, dir, &locked.run)?,
        _ => false,
    };
    if !is_needed {
        return Err(locked.wrong_status(
            "only a failed run, or a pass that is weaker than the policy, can be overridden",
        ));
    }
    let by = repo.identity()?;
    let commit = take_fixes(&repo, &mut locked)?;
    record_override(&repo, &mut locked.run, commit, by, reason)?;
    let stop = locked.run.stop.take().filter(|stop| stop.cause != Cause::CannotLand);
    locked.stop(Status::Overridden, stop)?;
    Ok(locked.end())
}

/// Whether a run's pass has been overturned since, or is weaker than its target's policy.
fn pass_falls_short(repo: &Repo, dir: &RunDir, run: &Run) -> Result<bool> {
    let history = History::load(repo)?;
    if verdicts::overturned_reason(&history, run).is_some() {
        return Ok(true);
    }
    // The target is the default branch, or else the one that `--base` named.
    let named_base = ReviewPlan::load(dir, run)?.and_then(|plan| plan.options.base);
    for target in [None, named_base.as_deref()] {
        let Ok(destination) = git::destination(repo, target, &run.head) else {
            continue;
        };
        let policy = Policy::of(repo, &destination.branch, None)?;
        let options = VerifyOptions::default();
        let verification =
            verdicts::verify_range(repo, &history, &run.head, &run.base, &policy, options)?;
        if verification.status == VerifyStatus::Partial {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the commit to accept. The findings that the user has weighed are those of the last round,
/// so the branch is first given the fixes that mended the others.
fn take_fixes(repo: &Repo, locked: &mut LockedRun<Run>) -> Result<CommitId> {
    let run = &mut locked.run;
    // Whoever has moved the branch to another of the run's commits has chosen that one.
    if let Some(tip) = users_tip(repo, run)?
        && run.subject == Subject::Branch
        && tip != run.start_head
        && (tip == *run.tip() || run.rounds.iter().any(|round| round.head == tip))
    {
        return Ok(tip);
    }
    // Whoever has deleted the fixes has chosen to go without them.
    if run.head == run.start_head || !repo.objects()?.has_commit(&run.head) {
        return Ok(run.start_head.clone());
    }
    let from = Head { commit: run.start_head.clone(), branch: run.branch.clone() };
    if let Err(why) = git::fast_forward(repo, &from, &run.head, locked.lock.file())? {
        let message = format!(
            "run {} fixed some findings, but those fixes cannot be put on your branch: {why}",
            run.run
        );
        let hint = "put that right and try again; to accept the branch without them, run `implement --no-fix` first";
        return Err(Error::refused(Stage::State, message, hint));
    }
    locked.reporter.note(format!("took the fixes of run {}, up to {}", run.run, run.head.short()));
    run.start_head = run.head.clone();
    Ok(run.head.clone())
}

fn record_override(
    repo: &Repo,
    run: &mut Run,
    commit: CommitId,
    by: String,
    reason: &str,
) -> Result<()> {
    run.overruled = Some(Override {
        by,
        reason: reason.to_owned(),
        fingerprint: Some(repo.objects()?.fingerprint(&run.base, &commit)?),
        commit,
        at: jiff::Timestamp::now(),
    });
    Ok(())
}

/// A branch with only files that no reviewer can read never gets a run. For such a branch, this drafts
/// one to hold the override, with a single round that lists the files.
fn draft_if_unreadable(repo: &Repo, base: Option<&str>) -> Option<DraftRun> {
    let options = Options { base: base.map(str::to_owned), no_fix: true, ..Options::default() };
    let target = ReviewTarget::find(repo, &options).ok()?;
    let mut draft = DraftRun::new(repo, &options, &target, false).ok()?;
    let inputs = BriefInputs::gather(repo, &draft.run, &draft.plan, &target.head).ok()?;
    if inputs.files.is_empty() {
        return None;
    }
    draft.run.stop = Some(Stop::new(Cause::NothingToRead, inputs.why_unreadable()?));
    let files = inputs.coverage(&BTreeSet::new(), false);
    draft.run.rounds.push(Round { files, ..Round::open(1, target.head) });
    Some(draft)
}

fn overrule_draft(
    repo: &Repo,
    draft: DraftRun,
    reason: &str,
    reporter: &Reporter,
) -> Result<RunResult> {
    let DraftRun { mut run, plan, .. } = draft;
    let _worktree_lock = lock_worktree(repo)?;
    let head = run.head.clone();
    let secrets = secrets_in(repo, &run, &plan, &head)?;
    for secret in &secrets {
        reporter.warn(format!("the override also accepts this: {}", secret.text));
    }
    if let Some(round) = run.rounds.last_mut() {
        round.secrets = secrets;
    }
    record_override(repo, &mut run, head, repo.identity()?, reason)?;
    run.status = Status::Overridden;
    let mut locked = LockedRun::create(repo, reporter, |id| Run { run: id, ..run })?;
    locked.begin(repo, &plan)?;
    Ok(locked.end())
}
