//! `implement fix`: more fix rounds for a review that has failed, or a fix of chosen findings.

use super::context::Context;
use super::pull_findings::take_findings_of_pull;
use super::runs::select;
use crate::base::{CommitId, Error, FindingId, Result, Stage, limits};
use crate::config::{Layer, Sourced};
use crate::git::Repo;
use crate::review::Request;
use crate::review::land::{ensure_fix_branch_is_ours, users_tip};
use crate::review::locks::lock_run_and_worktree;
use crate::review::plan::ReviewPlan;
use crate::review::resume::resume;
use crate::run::{self, Choice, Run, RunResult, Sameness, Status, Steering, Subject};

/// The fix rounds to add where neither `--fix-rounds` nor the run says how many.
const DEFAULT_ROUNDS: u32 = 3;

pub(super) async fn fix(context: &Context, request: &Request) -> Result<RunResult> {
    let repo = context.repo()?;
    if request.run.is_none() {
        take_findings_of_pull(context, &repo).await?;
    }
    let dir = select(context, &repo, request.run.as_ref(), Choice::Branch)?;
    let (repo, worktree_lock, mut locked) = lock_run_and_worktree(&repo, &dir, &context.reporter)?;
    let mut request = request.clone();
    let steering = std::mem::take(&mut request.steering);
    if is_unfinished_fix(&locked.run, &steering) {
        unmoved_branch_tip(&repo, &locked.run)?;
        // Its rounds have been added already.
        request.options.flags.fix_rounds = None;
        request.step = locked.run.host_run;
        return resume(&repo, &worktree_lock, locked, &request, &context.reporter).await;
    }
    let options = &mut request.options;

    let run = &mut locked.run;
    for id in &steering.only {
        ensure_fixer_can_take(run, *id)?;
    }
    let has_chosen = !steering.only.is_empty()
        && (run.is_stopped_on_a_failure() || run.status == Status::Passed);
    if !has_chosen && !run.can_be_fixed() {
        return Err(
            locked.wrong_status("only a run that failed on findings or checks can be fixed")
        );
    }
    let tip = unmoved_branch_tip(&repo, run)?;
    ensure_fix_branch_is_ours(&repo, run)?;
    let plan = ReviewPlan::load(&dir, run)?;

    // Here `--fix-rounds` is how many to add. It is taken out, or resuming would read it as the total.
    let more = match options.flags.fix_rounds.take() {
        Some(typed) => typed,
        None if has_chosen => 1,
        None => initial_fix_rounds(run, plan.as_ref()),
    };
    grant_fix_rounds(run, more.max(1))?;
    if let Some(round) = run.rounds.last_mut() {
        round.review_again = false;
        round.steering = if has_chosen || steering.note.is_some() { Some(steering) } else { None };
        run.extended_at = Some(round.round);
    }

    if options.no_checks {
        run.review.test.value = None;
        run.review.format.value.clear();
    }
    if run.no_fix {
        // `--no-fix` skipped the checks. They run from now on, unless `--no-checks` was typed too.
        run.checks_skipped &= options.no_checks || plan.is_some_and(|plan| plan.options.no_checks);
        run.no_fix = false;
    }
    run.leave_landing();
    if tip == run.head {
        run.start_head = tip;
    }
    request.step = run.host_run;
    resume(&repo, &worktree_lock, locked, &request, &context.reporter).await
}

/// Whether the same `implement fix` was typed before, and has not ended.
fn is_unfinished_fix(run: &Run, steering: &Steering) -> bool {
    let extended = run.rounds.iter().find(|round| Some(round.round) == run.extended_at);
    run.status.is_open()
        && extended.is_some_and(|round| round.steering.clone().unwrap_or_default() == *steering)
}

/// Refuses to choose a finding that the next fixer could not be given.
fn ensure_fixer_can_take(run: &Run, id: FindingId) -> Result<()> {
    let (_, named) = run.finding(id)?;
    let defects = run::defects(run, Sameness::Stated);
    let lead = defects.iter().find(|defect| defect.has(id)).map(|defect| defect.lead);
    let finding = lead.map_or(named, |lead| lead.finding);
    let (why, hint) = if lead.is_some_and(|lead| !lead.is_current_in(run)) {
        (
            "belongs to an earlier round, which the fixer has already answered",
            "`implement status` shows what blocks now".to_owned(),
        )
    } else if finding.dismissed.is_some() {
        ("is dismissed", format!("take that back with `implement dismiss {id} --undo`"))
    } else if finding.secret.is_some() {
        (
            "is a committed secret, which a fixer cannot take out of the history",
            "rewrite that commit, as with `git rebase -i`, and run `implement`".to_owned(),
        )
    } else if lead.is_some_and(|lead| lead.by.asks()) {
        (
            "is a question, which a fixer cannot know the answer to",
            format!("`implement answer {id} TEXT` answers it"),
        )
    } else {
        return Ok(());
    };
    Err(Error::refused(Stage::Usage, format!("{id} {why}"), hint))
}

/// Where the run's branch is, which must be one of the run's own commits for fixes to land there.
fn unmoved_branch_tip(repo: &Repo, run: &Run) -> Result<CommitId> {
    if run.subject != Subject::Branch {
        return Err(Error::refused(
            Stage::State,
            format!(
                "run {} reviewed uncommitted work or a --head, so there is no branch to put fixes on",
                run.run
            ),
            "commit the work on a branch, check it out, and run `implement`",
        ));
    }
    if let Some(tip) = users_tip(repo, run)?
        && [&run.start_head, &run.head, run.tip()].contains(&&tip)
    {
        return Ok(tip);
    }
    let mut hint = "run `implement` to review what it holds now".to_owned();
    if let Some(command) = run.recovery_command() {
        hint = format!("take its fixes with `{command}`, and {hint}");
    }
    Err(Error::refused(
        Stage::State,
        format!("the branch has moved since run {} failed", run.run),
        hint,
    ))
}

fn initial_fix_rounds(run: &Run, plan: Option<&ReviewPlan>) -> u32 {
    match plan.and_then(|plan| plan.fix_rounds) {
        Some(rounds) => rounds,
        None if run.extended_at.is_none() => run.pace.fix_rounds.value,
        None => DEFAULT_ROUNDS,
    }
}

fn grant_fix_rounds(run: &mut Run, more: u32) -> Result<()> {
    let mut used = run.fix_rounds_used();
    // A last turn that changed nothing is taken again, and so does not count.
    let last_fix = run.rounds.last().and_then(|round| round.fix.as_ref());
    if last_fix.is_some_and(|fix| fix.commit.is_none()) {
        used = used.saturating_sub(1);
    }
    if used >= limits::ROUNDS {
        let message = format!("run {} has had {used} fix rounds, which is the limit", run.run);
        return Err(Error::refused(
            Stage::State,
            message,
            "fix the rest by hand, and run `implement`",
        ));
    }
    run.pace.fix_rounds = Sourced {
        value: used.saturating_add(more).min(limits::ROUNDS),
        layer: Layer::Flag,
        origin: Some("implement fix".into()),
    };
    Ok(())
}
