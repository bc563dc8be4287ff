//! `implement override`: a person accepts what the gate would not.

use std::collections::BTreeSet;

use super::evidence::{BriefInputs, secrets_in};
use super::locks::{Locked, lock_run_and_worktree, lock_worktree};
use super::manage::users_tip;
use super::plan::Plan;
use super::preflight::Draft;
use super::target::Target;
use super::{LockedRun, Options};
use crate::base::{CommitId, Error, Result, Stage};
use crate::git::{Head, Repo};
use crate::run::store::RunDir;
use crate::run::{Cause, Ended, Override, Reporter, Round, Run, Status, Stop, Subject};
use crate::verdicts::{History, Policy, VerifyOptions, VerifyStatus};

/// Accepts a run that failed, or whose pass the policy does not take.
pub fn overrule(repo: &Repo, dir: &RunDir, reason: &str, reporter: &Reporter) -> Result<Ended> {
    let Locked { repo, worktree: _worktree, mut held } =
        lock_run_and_worktree(repo, dir, reporter)?;
    if !repo.objects()?.has_commit(held.run.users_commit()) {
        let message = format!(
            "run {} reviewed {}, which is no longer in this repository",
            held.run.run,
            held.run.users_commit().short()
        );
        let hint = "run `implement --no-fix`, which costs no call if the change is the same, and override that run";
        return Err(Error::refused(Stage::State, message, hint));
    }
    let is_needed = match held.run.status {
        Status::Failed => true,
        Status::Passed => is_partial(&repo, &held)?,
        _ => false,
    };
    if !is_needed {
        return Err(held.wrong_status(
            "only a failed run, or a pass that is weaker than the policy, can be overridden",
        ));
    }
    let by = repo.identity()?;
    let commit = take_fixes(&repo, &mut held)?;
    accept(&repo, &mut held.run, commit, by, reason)?;
    let stop = held.run.stop.take().filter(|it| it.cause != Cause::CannotLand);
    held.stop(Status::Overridden, stop)?;
    Ok(held.end())
}

fn accept(repo: &Repo, run: &mut Run, commit: CommitId, by: String, reason: &str) -> Result<()> {
    run.overruled = Some(Override {
        by,
        reason: reason.to_owned(),
        fingerprint: Some(repo.objects()?.fingerprint(&run.base, &commit)?),
        commit,
        at: jiff::Timestamp::now(),
    });
    Ok(())
}

fn is_partial(repo: &Repo, held: &LockedRun) -> Result<bool> {
    let run = &held.run;
    let named = Plan::load(&held.dir, run)?.and_then(|plan| plan.options.base);
    let history = History::load(repo)?;
    // The target is the default branch, or else the one that the run was told to compare with.
    let targets = [None, named.as_deref()].map(|named| repo.destination(named, &run.head));
    for target in targets.into_iter().flatten() {
        let policy = Policy::of(repo, &target.branch, None)?;
        if history.verify(repo, &run.head, &run.base, &policy, VerifyOptions::default())?.status
            == VerifyStatus::Partial
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The commit to accept. The findings that a person has weighed are those of the last round, so the
/// branch is first given the fixes that mended the others.
fn take_fixes(repo: &Repo, held: &mut LockedRun) -> Result<CommitId> {
    let run = &mut held.run;
    let was_judged =
        |commit: &_| run.rounds.iter().any(|round| round.head == *commit) || commit == run.tip();
    let moved = users_tip(repo, run)?
        .filter(|now| run.subject == Subject::Branch && *now != run.start_head);
    if let Some(chosen) = moved.filter(was_judged) {
        return Ok(chosen);
    }
    // Whoever deleted the fixes has chosen to go without them.
    if run.head != run.start_head && repo.objects()?.has_commit(&run.head) {
        let from = Head { commit: run.start_head.clone(), branch: run.branch.clone() };
        repo.fast_forward(&from, &run.head, held.lock.file())?.map_err(|why| {
            let message = format!("run {} mended some findings, and its fixes cannot be taken: {why}", run.run);
            let hint = "clear that and try again; to accept the branch without them, run `implement --no-fix` first";
            Error::refused(Stage::State, message, hint)
        })?;
        held.reporter.note(format!(
            "took the fixes of run {}, up to {}",
            run.run,
            run.head.short()
        ));
        run.start_head = run.head.clone();
    }
    Ok(run.start_head.clone())
}

/// Accepts the branch if it has only files that no reviewer can read, and so can have no run of its own.
pub fn overrule_unread(
    repo: &Repo,
    base: Option<&str>,
    reason: &str,
    reporter: &Reporter,
) -> Result<Option<Ended>> {
    let options = Options { base: base.map(str::to_owned), no_fix: true, ..Options::default() };
    let unread = || {
        let draft = Draft::new(repo, &options, Target::find(repo, &options).ok()?, false).ok()?;
        let evidence = BriefInputs::gather(repo, &draft.run, &draft.plan, &draft.run.head).ok()?;
        let why = evidence.unreadable().filter(|_| !evidence.files.is_empty())?;
        Some((draft, evidence.coverage(&BTreeSet::new(), false), why))
    };
    let Some((Draft { mut run, plan, .. }, files, why)) = unread() else {
        return Ok(None);
    };
    let (_worktree, head) = (lock_worktree(repo)?, run.head.clone());
    let secrets = secrets_in(repo, &run, &plan, &head)?;
    for secret in &secrets {
        reporter.warn(format!("the override also accepts this: {}", secret.text));
    }
    run.rounds.push(Round { files, secrets, ..Round::open(1, head.clone()) });
    accept(repo, &mut run, head, repo.identity()?, reason)?;
    (run.status, run.stop) = (Status::Overridden, Some(Stop::new(Cause::NothingToRead, why)));
    let mut held = LockedRun::create(repo, reporter, |id| Run { run: id, ..run })?;
    held.begin(repo, &plan)?;
    Ok(Some(held.end()))
}
