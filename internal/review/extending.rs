//! `implement fix`: more fix rounds for a run that has failed.

use super::Request;
use super::locks::lock_run_and_worktree;
use super::manage::{ensure_fix_branch_is_ours, users_tip};

use super::plan::Plan;
use super::resuming::resume;
use super::session::current;
use crate::base::{Error, Result, Stage, limits};
use crate::config::{Layer, Sourced};
use crate::git::Repo;
use crate::run::store::RunDir;
use crate::run::{Ended, Reporter, Run, Status, Steering, Subject};

/// Gives a failed run more fix rounds: those of the request, or as many as it began with.
pub async fn extend(
    repo: &Repo,
    dir: &RunDir,
    request: &Request,
    reporter: &Reporter,
) -> Result<Ended> {
    let mut request = request.clone();
    let mut locked = lock_run_and_worktree(repo, dir, reporter)?;
    let (repo, held, options) = (&locked.repo, &mut locked.held, &mut request.options);
    let run = &mut held.run;
    let steering = std::mem::take(&mut request.steering);
    ensure_fixable(run, &steering)?;
    let is_chosen = !steering.only.is_empty()
        && (run.is_stopped_on_a_failure() || run.status == Status::Passed);
    if !is_chosen && !run.can_be_fixed() {
        return Err(held.wrong_status("only a run that failed on findings or checks can be fixed"));
    }
    if run.subject != Subject::Branch {
        let message =
            format!("run {} reviewed a snapshot or a --head, which cannot take fixes", run.run);
        return Err(Error::refused(
            Stage::State,
            message,
            "commit the work on a branch, check it out, and run `implement`",
        ));
    }
    let tip = users_tip(repo, run)?;
    let Some(tip) = tip.filter(|tip| [&run.start_head, &run.head, run.tip()].contains(&tip)) else {
        let recovery = run
            .recovery_command()
            .map(|command| format!("take its fixes with `{command}`, and "))
            .unwrap_or_default();
        let message = format!("the branch has moved since run {} failed", run.run);
        return Err(Error::refused(
            Stage::State,
            message,
            format!("{recovery}run `implement` to review what it holds now"),
        ));
    };
    ensure_fix_branch_is_ours(repo, run)?;
    let plan = Plan::load(dir, run)?;
    // A last turn that changed nothing is taken again.
    let is_retaken =
        run.rounds.last().and_then(|it| it.fix.as_ref()).is_some_and(|it| it.commit.is_none());
    let used = run.fix_rounds_used().saturating_sub(is_retaken.into());
    let unextended = Some(run.pace.fix_rounds.value).filter(|_| run.extended_at.is_none());
    let began_with = plan.as_ref().and_then(|plan| plan.fix_rounds).or(unextended);
    let more = options
        .flags
        .fix_rounds
        .take()
        .or(is_chosen.then_some(1))
        .or(began_with)
        .unwrap_or(3)
        .max(1);
    if used >= limits::ROUNDS {
        let message = format!("run {} has had {used} fix rounds, which is the limit", run.run);
        return Err(Error::refused(
            Stage::State,
            message,
            "mend the rest by hand, and run `implement`",
        ));
    }
    let round = current(run)?;
    round.review_again = false;
    round.steering = Some(steering).filter(|it| is_chosen || it.note.is_some());
    run.extended_at = Some(round.round);
    run.leave_landing();
    let value = used.saturating_add(more).min(limits::ROUNDS);
    run.pace.fix_rounds =
        Sourced { value, layer: Layer::Flag, origin: Some("implement fix".into()) };
    run.review.test.value.take_if(|_| options.no_checks);
    if run.no_fix {
        let was_declined = plan.is_some_and(|plan| plan.options.no_checks);
        run.checks_skipped &= options.no_checks || was_declined;
        run.no_fix = false;
    }
    if tip == run.head {
        run.start_head = tip;
    }
    request.step = run.host_run;
    resume(locked, &request, reporter).await
}

/// Refuses to choose what the next fixer could not be given.
fn ensure_fixable(run: &Run, steering: &Steering) -> Result<()> {
    let last =
        run.rounds.last().filter(|it| it.fix.as_ref().is_none_or(|fix| fix.commit.is_none()));
    for id in &steering.only {
        let (round, finding) = run.finding(*id)?;
        let (why, hint) = match &finding.dismissed {
            _ if last.is_none_or(|it| it.round != round.round) => (
                "is of a round that has had its fix",
                "`implement status` shows what stands now".into(),
            ),
            Some(_) => {
                ("is dismissed", format!("take that back with `implement dismiss {id} --undo`"))
            }
            None if finding.secret.is_some() => (
                "is a committed secret, which a fixer cannot take out of the history",
                "rewrite that commit, as with `git rebase -i`, and run `implement`".into(),
            ),
            None if round.is_question(finding) => (
                "is a question, which a fixer cannot know the answer to",
                format!("`implement answer {id} TEXT` answers it"),
            ),
            None => continue,
        };
        return Err(Error::refused(Stage::Usage, format!("{id} {why}"), hint));
    }
    Ok(())
}
