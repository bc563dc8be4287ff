//! Going on with an open run, or giving it up. A run keeps the settings that it started with, and
//! only its pace and its sandbox can be changed by a later command.

use std::path::PathBuf;

use super::draft::ReviewTarget;
use super::inputs::task_message;
use super::land::{ensure_commits_exist, move_fix_branch};
use super::locks::ensure_checkout_free;
use super::plan::ReviewPlan;
use super::preflight::ensure_ready;
use super::request::{Options, Request, Scope};
use super::session::{ReviewSession, TASK_DIR, fix_dir, round_dir};
use super::{Move, Review, next, schema1};
use crate::agents::drive;
use crate::base::{CommitId, Error, Result, Role, Stage};
use crate::git::{self, Repo};
use crate::run::store::{Lock, RunDir};
use crate::run::{
    Cause, CheckoutOwner, Event, LockedRun, Reporter, Run, RunResult, SavedEdits, Workspace,
};

/// Takes a run as far as it goes. `reporter` hears what comes before anything is written.
pub async fn resume(
    repo: &Repo,
    worktree_lock: &Lock,
    mut locked: LockedRun<Run>,
    request: &Request,
    reporter: &Reporter,
) -> Result<RunResult> {
    let options = &request.options;
    let run = &mut locked.run;
    ensure_commits_exist(repo, run)?;
    let is_upgraded = run.is_in_schema_1();
    let mut plan = match ReviewPlan::load(&locked.dir, run)? {
        Some(plan) => plan,
        None => {
            run.host_run = request.step;
            schema1::upgrade(repo, run, options)?
        }
    };
    if run.cause() == Some(Cause::Checks) {
        reload_checks(repo, run, &plan, options)?;
    }
    if !is_upgraded && let Some(flag) = first_difference(repo, run, &plan, options)? {
        return Err(settings_differ(run, flag));
    }
    for file in plan.options.context.iter().filter(|file| file.has_changed(&repo.root)) {
        reporter.warn(format!(
            "{} has changed, but this run keeps the text that it began with; --again uses the new one",
            file.name
        ));
    }
    options.flags.apply_pace(&mut run.pace)?;
    run.no_land |= options.no_land;
    let has_new_sandbox = options.sandbox.is_some_and(|mode| mode != plan.machine.sandbox.mode);
    plan.machine.sandbox.mode = options.sandbox.unwrap_or(plan.machine.sandbox.mode);

    ensure_checkout_free(repo, Some(&locked.dir))?;
    let mut session = ReviewSession::new(repo, run, plan)?;
    if is_upgraded {
        session.agents.ensure_can_pass(run, &session.plan)?;
    }
    ensure_ready(&session, run, request, reporter)?;

    // Nothing refuses the command from here on.
    worktree_lock.sign(&format!("run {}", run.run))?;
    if has_new_sandbox || session.plan.checkout.as_ref() != Some(&session.workspace.home) {
        session.plan.checkout = Some(session.workspace.home.clone());
        locked.dir.write_plan(&session.plan)?;
    }
    locked.reopen(repo)?;
    if !request.step {
        locked.reporter.emit(Event::RunResumed { run: locked.dir.id.clone(), work: None });
    }
    drive(&mut locked, &mut Review(session), request.mode()).await?;
    Ok(locked.end())
}

pub fn settings_differ(run: &Run, what: &str) -> Error {
    let id = &run.run;
    Error::refused(
        Stage::Usage,
        format!(
            "run {id} is unfinished and keeps the settings it started with, but {what} differs"
        ),
        format!("resume it with `implement --run {id}`, or abandon it and ask afresh with --again"),
    )
}

/// The first flag, other than the pace, that asks for something else than the run is doing. A flag
/// that is left out is no difference.
fn first_difference(
    repo: &Repo,
    run: &Run,
    plan: &ReviewPlan,
    typed: &Options,
) -> Result<Option<&'static str>> {
    let original = &plan.options;
    if let Some(named) = &typed.base
        && typed.base != original.base
        && repo.merge_base(&repo.resolve(named, "--base")?, &run.start_head, named)? != run.base
    {
        return Ok(Some("--base"));
    }
    let flag = if typed.scope != Scope::Branch && typed.scope.subject() != run.subject {
        "what is to be reviewed"
    } else if !typed.context.is_empty() && typed.context_texts() != original.context_texts() {
        "--context"
    } else if typed.no_context && !original.context.is_empty() {
        "--no-context"
    } else if typed.task.is_some() && typed.task != run.task {
        "--task"
    } else if typed.routes.iter().any(|(role, via)| original.routes.get(role) != Some(via)) {
        "--route"
    } else if typed.no_fix && !run.no_fix && !original.no_fix {
        "--no-fix"
    } else if typed.no_checks && (!run.checks().is_empty() || run.test().is_some()) {
        "--no-checks"
    } else if typed.config_ref.is_some() && typed.config_ref != original.config_ref {
        "--config-ref"
    } else {
        return typed.flags.first_difference(&run.review);
    };
    Ok(Some(flag))
}

/// A run that its checks stopped may have stopped because one of them is wrong. It reads them from
/// the settings again, so that correcting one does not cost the work done so far.
fn reload_checks(repo: &Repo, run: &mut Run, plan: &ReviewPlan, typed: &Options) -> Result<()> {
    let now = plan.options.settings(repo)?.settings.review;
    run.review.setup = now.setup;
    run.review.checks = now.checks;
    run.review.format = now.format;
    run.review.pass_env = now.pass_env;
    run.checks_skipped = typed.no_checks && !run.review.checks.value.is_empty();
    if let Some(round) = run.rounds.last_mut() {
        round.checks.clear();
    }
    Ok(())
}

/// Whether the user's branch, now at `head`, has left the commits that an open run is about. While the
/// host is editing, the run goes on regardless, so that those edits are not lost.
pub fn has_branch_moved(run: &Run, head: &CommitId) -> bool {
    let editors = [Role::fixer(), Role::implementer()];
    let awaits_edits = run.awaiting.iter().any(|entry| editors.contains(&entry.role));
    !awaits_edits && ![&run.start_head, &run.head, run.tip()].contains(&head)
}

/// The correction of a check may itself be a commit. If the run has got no further than its
/// implementer's work, that work is rebased onto the new commit, unless the two conflict.
pub fn rebase_task_if_checks_stopped_it(
    repo: &Repo,
    locked: &mut LockedRun<Run>,
    target: &ReviewTarget,
    options: &Options,
) -> Result<()> {
    let run = &locked.run;
    let Some(task) = &options.task else {
        return Ok(());
    };
    let is_same_task = options.task == run.task && options.scope.subject() == run.subject;
    let stopped_at_first_checks =
        run.status.is_open() && run.cause() == Some(Cause::Checks) && run.rounds.len() <= 1;
    if !is_same_task
        || !stopped_at_first_checks
        || !has_branch_moved(run, &target.head)
        || !repo.objects()?.has_commit(run.tip())
    {
        return Ok(());
    }
    let Some(tree) = git::replay(repo, &run.start_head, run.tip(), &target.head)? else {
        return Ok(());
    };
    let (base, _) = target.base(repo, options)?;
    let message =
        repo.messages(&run.start_head, run.tip())?.pop().unwrap_or_else(|| task_message(task));
    let commit = repo.commit_tree(&tree, &target.head, &format!("{message}\n"))?;
    move_fix_branch(repo, locked, &target.head, &commit)?;

    let run = &mut locked.run;
    run.base = base;
    run.start_head = target.head.clone();
    run.head = target.head.clone();
    run.rounds.clear();
    if let Some(turn) = &mut run.implementer {
        turn.commit = Some(commit);
    }
    locked.save()
}

/// Gives the run up, and saves the edits of a turn that was under way.
pub fn abandon(repo: &Repo, locked: &mut LockedRun<Run>, why: &str) -> Result<()> {
    if locked.run.status.is_open() {
        note_tampering(repo, locked);
    }
    locked.abandon(|locked| {
        // Trouble here must not keep a run from being given up. The edits then stay where they are.
        let saved = save_unfinished_turn(repo, &locked.dir, &locked.run).unwrap_or_default();
        format!("{why}{}", saved.clause("the edits of its last turn"))
    })
}

/// A later run may take the answers of an open round, unless a reviewer has changed the checkout.
fn note_tampering(repo: &Repo, locked: &mut LockedRun<Run>) {
    let run = &locked.run;
    let Some(round) = run.rounds.last().filter(|round| round.passed.is_none()) else {
        return;
    };
    let owner = CheckoutOwner::new(run, round_dir(round.round));
    let changes = workspace_of(repo, &locked.dir, run)
        .and_then(|workspace| workspace.changes(&owner, run.tip()));
    if let Some(round) = locked.run.rounds.last_mut() {
        round.tainted |= !changes.is_ok_and(|files| files.is_empty());
    }
}

fn workspace_of(repo: &Repo, dir: &RunDir, run: &Run) -> Result<Workspace> {
    let checkout = ReviewPlan::load(dir, run).ok().flatten().and_then(|plan| plan.checkout);
    Workspace::of(repo, run, checkout.as_deref())
}

fn save_unfinished_turn(repo: &Repo, dir: &RunDir, run: &Run) -> Result<SavedEdits> {
    let turn_dir = match (next(run), run.rounds.last()) {
        (Move::Implement, _) => PathBuf::from(TASK_DIR),
        (Move::Fix, Some(round)) => fix_dir(round.round),
        _ => return Ok(SavedEdits::default()),
    };
    workspace_of(repo, dir, run)?.give_up_turn(run, &turn_dir)
}
