//! Going on with an open run, which keeps the settings that it started with.

use super::committing::move_fix_branch;
use super::evidence::task_message;
use super::locks::{Locked, ensure_checkout_free};
use super::plan::Plan;
use super::preflight::ensure_ready;
use super::session::Review;
use super::target::Target;
use super::{LockedRun, Options, Request, Scope, manage, migrated};
use crate::base::{Error, Result, Stage};
use crate::git::Repo;
use crate::run::store::Home;
use crate::run::{Cause, Ended, Event, Reporter, Run};

pub(super) fn differs(run: &Run, what: &str) -> Error {
    let message = format!(
        "run {} is unfinished and keeps the settings it started with, but {what} differs",
        run.run
    );
    let hint = format!(
        "resume it with `implement --run {}`, or abandon it and ask afresh with --again",
        run.run
    );
    Error::refused(Stage::Usage, message, hint)
}

/// The first flag, other than the pace, that asks for something else than the run is doing.
fn first_difference(
    repo: &Repo,
    run: &Run,
    plan: &Plan,
    options: &Options,
) -> Result<Option<&'static str>> {
    let base = options.base.as_ref().filter(|named| plan.options.base.as_ref() != Some(named));
    let base = base
        .map(|named| repo.merge_base(&repo.resolve(named, "--base")?, &run.start_head, named))
        .transpose()?;
    let differences = [
        ("--base", base.is_some_and(|base| base != run.base)),
        (
            "what is to be reviewed",
            options.scope != Scope::Branch && options.scope.subject() != run.subject,
        ),
        (
            "--context",
            !options.context.is_empty() && options.context_texts() != plan.options.context_texts(),
        ),
        ("--task", options.task.is_some() && options.task != run.task),
        (
            "--route",
            options.routes.iter().any(|(role, via)| plan.options.routes.get(role) != Some(via)),
        ),
        ("--no-fix", options.no_fix && !run.no_fix && !plan.options.no_fix),
        ("--no-checks", options.no_checks && (!run.checks().is_empty() || run.test().is_some())),
        (
            "--config-ref",
            options.config_ref.is_some() && options.config_ref != plan.options.config_ref,
        ),
    ];
    match differences.into_iter().find(|(_, differs)| *differs) {
        Some((flag, _)) => Ok(Some(flag)),
        None => options.flags.first_difference(&run.review),
    }
}

/// Goes on with a run. `reporter` hears what comes before anything is written.
pub(super) async fn resume(
    locked: Locked,
    request: &Request,
    reporter: &Reporter,
) -> Result<Ended> {
    let Locked { repo, worktree, mut held } = locked;
    let (options, run) = (&request.options, &mut held.run);
    manage::ensure_commits(&repo, run)?;
    let is_adopted = run.is_in_schema_1();
    let plan = match Plan::load(&held.dir, run)? {
        Some(plan) => plan,
        None => {
            run.host_run = request.step;
            migrated::adopt(&repo, run, options, options.settings(&repo)?)?
        }
    };
    if run.cause() == Some(Cause::Checks) {
        take_corrected_checks(&repo, run, &plan, options)?;
    }
    if let Some(flag) = first_difference(&repo, run, &plan, options)?.filter(|_| !is_adopted) {
        return Err(differs(run, flag));
    }
    options.flags.apply_pace(&mut run.pace)?;
    run.no_land |= options.no_land;
    ensure_checkout_free(&repo, Some(&held.dir))?;
    let mut review = Review::new(&repo, run, plan)?;
    if is_adopted {
        review.crew.vet(run, &review.plan, &Home::locate()?)?;
    }
    ensure_ready(&repo, run, &review, request, reporter)?;

    worktree.sign(&format!("run {}", run.run))?;
    let checkout = Some(review.workspace.home.clone());
    if std::mem::replace(&mut review.plan.checkout, checkout) != review.plan.checkout {
        held.dir.write_plan(&review.plan)?;
    }
    held.reopen(&repo)?;
    if !request.step {
        let run = held.dir.id.clone();
        held.reporter.emit(Event::RunResumed { run, work: None });
    }
    held.drive(&mut review, request.mode()).await?;
    Ok(held.end())
}

/// A run that its checks stopped may have stopped because one is wrong. It takes them from the
/// settings again, so that correcting one does not cost the work done so far.
fn take_corrected_checks(repo: &Repo, run: &mut Run, plan: &Plan, options: &Options) -> Result<()> {
    let now = plan.options.settings(repo)?.settings.review;
    run.review.setup = now.setup;
    run.review.checks = now.checks;
    run.review.pass_env = now.pass_env;
    run.checks_skipped = options.no_checks && !run.review.checks.value.is_empty();
    if let Some(round) = run.rounds.last_mut() {
        round.checks.clear();
    }
    Ok(())
}

/// The correction of a check may itself be a commit. If the run has got no further than its
/// implementer's work, that work is moved onto the new commit, unless the two conflict.
pub(super) fn follow_branch(
    repo: &Repo,
    held: &mut LockedRun,
    target: &Target,
    options: &Options,
) -> Result<()> {
    let run = &held.run;
    let is_waiting = run.cause() == Some(Cause::Checks) && run.rounds.len() <= 1;
    let Some(task) = options.task.as_ref().filter(|_| is_waiting && options.task == run.task)
    else {
        return Ok(());
    };
    if !repo.objects()?.has_commit(run.tip()) {
        return Ok(());
    }
    let Some(tree) = repo.replay(&run.start_head, run.tip(), &target.head)? else {
        return Ok(());
    };
    let (base, _) = target.base(repo, options)?;
    let message =
        repo.messages(&run.start_head, run.tip())?.pop().unwrap_or_else(|| task_message(task));
    let commit = repo.commit_tree(&tree, &target.head, &(message + "\n"))?;
    move_fix_branch(repo, held, &target.head, &commit)?;
    let run = &mut held.run;
    (run.base, run.start_head, run.head) = (base, target.head.clone(), target.head.clone());
    run.rounds.clear();
    if let Some(turn) = &mut run.implementer {
        turn.commit = Some(commit);
    }
    held.save()
}
