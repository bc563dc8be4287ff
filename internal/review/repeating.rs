//! A run that has ended: whether it answers the question being asked again, at no cost.

use super::evidence::secrets_in;
use super::plan::Plan;
use super::preflight::Draft;
use super::{LockedRun, Options, manage};
use crate::base::Result;
use crate::git::Repo;
use crate::run::store::Store;
use crate::run::{Cause, Reporter, Rulings, Run, Status, Subject};

/// Whether a finished run has already answered the question that `draft` would ask.
pub(super) fn answers(repo: &Repo, held: &LockedRun, draft: &Draft) -> Result<bool> {
    let (old, new) = (&held.run, &draft.run);
    let Ok(Some(plan)) = Plan::load(&held.dir, old) else {
        return Ok(false);
    };
    let is_what_passed = old.status == Status::Passed && new.head == old.head;
    let is_same_question = old.base == new.base
        && (new.head == old.start_head || is_what_passed)
        && (old.task == new.task || (new.task.is_none() && is_what_passed))
        && old.subject == new.subject
        && old.review.carry.value == new.review.carry.value
        && plan.meaning(old) == draft.plan.meaning(new);
    let has_same_checks = old.checks() == new.checks()
        && old.setup() == new.setup()
        && old.review.pass_env.value == new.review.pass_env.value;
    let is_answered = match old.status {
        _ if is_what_passed => has_same_checks || new.checks().is_empty(),
        // Only a fix that a person chose after the pass has failed.
        Status::Failed
            if old.rounds.iter().any(|it| it.passed == Some(true) && it.head == new.head) =>
        {
            false
        }
        Status::Passed => has_same_checks && !new.no_fix && repo.objects()?.has_commit(&old.head),
        // A review that failed is paid for already: the fixer can start from its findings.
        Status::Failed if old.cause() == Some(Cause::NoFix) && !new.no_fix => true,
        // `fix` may since have turned a run that began under --no-fix into one that fixes.
        Status::Failed | Status::Overridden if new.no_fix => old.no_fix || !plan.options.may_fix(),
        Status::Failed | Status::Overridden => has_same_checks && !old.no_fix,
        Status::Running | Status::Awaiting | Status::Unfinished | Status::Abandoned => false,
    };
    // A dismissal that was made in another run since may lift what this one failed on.
    let is_ruled_on = old.status == Status::Failed
        && old.rounds.last().is_some_and(|round| round.all_findings().next().is_some())
        && Rulings::load(&Store::new(&repo.common_dir))?
            .dismissals()
            .any(|(_, it)| Some(it.at) > old.updated);
    Ok(is_same_question
        && is_answered
        && !(is_ruled_on && old.head == new.head)
        && !has_new_secret(repo, old, draft)?
        && !draft.history(repo)?.contradicts(old))
}

/// Whether a pass missed a secret, as when the variable that holds it was not set at the time.
fn has_new_secret(repo: &Repo, old: &Run, draft: &Draft) -> Result<bool> {
    let Some(round) = old.rounds.last().filter(|_| old.status == Status::Passed) else {
        return Ok(false);
    };
    let found = secrets_in(repo, &draft.run, &draft.plan, &draft.run.head)?;
    Ok(found
        .iter()
        .any(|secret| round.secrets.iter().all(|known| known.secret_key() != secret.secret_key())))
}

/// A pass counts only while the user's branch holds it, so it is landed again if need be.
pub(super) fn repeat(
    repo: &Repo,
    held: &mut LockedRun,
    options: &Options,
    reporter: &Reporter,
) -> Result<()> {
    let run = &held.run;
    reporter
        .note(format!("run {} has already ended; no call was made (--again asks afresh)", run.run));
    let is_held = run.landed && (run.subject != Subject::Branch || repo.head()?.commit == run.head);
    if run.status == Status::Passed && !is_held && !options.no_land && !run.is_in_schema_1() {
        manage::land_again(repo, held)?;
    }
    Ok(())
}
