//! The turns that change code: the fixer's, and the implementer's under `--task`.
//!
//! The agent only edits our checkout. We commit its edits to the run's fix branch, and the user's
//! branch gets them once they have passed.

use std::collections::BTreeSet;
use std::path::Path;

use super::fix_work::FixWork;
use super::inputs::{BriefInputs, task_message};
use super::land::move_fix_branch;
use super::search_replace::TextEdits;
use super::session::{ReviewSession, TASK_DIR, current_round, current_round_mut, fix_dir};
use crate::agents::answers::{commit_message_in, is_same_complaint, tested_command_in};
use crate::agents::prompts::{PromptLimits, TaskPrompt};
use crate::agents::runners::{Access, Admitted};
use crate::agents::{Call, CallState, Dispatcher, Done, RawAnswer, StopReason};
use crate::base::{
    CommitId, Error, ErrorKind, FindingId, Result, Role, RunnerKind, Stage, secrets,
};
use crate::checkout::{self, Checkout, EditedTree};
use crate::git::{Objects, Repo};
use crate::run::{Agent, Cause, Finding, LockedRun, Round, Run, Stop, Turn};

/// An implementer without tools is shown at most this many files.
const MOST_SOURCES: usize = 300;

/// Gives the fixer what failed the round, commits its edits, and records its answer to each finding.
pub async fn fix_round(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    dispatcher: &mut Dispatcher,
) -> Result<(), StopReason> {
    forget_idle_turn(locked, dispatcher)?;
    let run = &locked.run;
    let fixer = match &session.agents.escalated {
        Some(stronger) if has_failure_come_back(run) => stronger,
        _ => session.agents.fixer.as_ref().ok_or_else(no_fixer)?,
    };
    let inputs = BriefInputs::of_newest_commit(session, run)?;
    let number = current_round(run)?.round;
    let work = FixWork::of(run)?;
    let brief = work.brief(run, &inputs, dispatcher, Call::limits(fixer))?;
    let call =
        editing_call(session, run, dispatcher, &fix_dir(number), fixer, Role::fixer(), brief);

    let (agent, report) = have_checkout_edited(session, locked, dispatcher, &call).await?;
    let tested = tested_command_in(&report);
    let report = work.read_report(&report);
    let message = report.commit_message(&locked.run)?;
    let mut turn = commit_turn(session, locked, dispatcher, &call, agent, &message)?;

    let run = &mut locked.run;
    // The first such command stays, so that a fixer cannot get round a failure by naming a weaker one.
    if run.checks().is_empty() && run.tested.is_none() {
        run.tested = tested;
    }
    match &turn.commit {
        Some(commit) => turn.restores = round_with_same_files(run, &inputs.objects, commit)?,
        // `implement fix` lets an idle fixer try once more. Clear that now, or we would retry forever.
        None if run.extended_at == Some(number) => run.extended_at = None,
        None => {}
    }
    Ok(report.record(run, turn)?)
}

/// Has the implementer write the change that `--task` asks for, and commits it.
pub async fn implement_task(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    dispatcher: &mut Dispatcher,
) -> Result<(), StopReason> {
    let implementer = session.agents.implementer.as_ref().ok_or_else(no_fixer)?;
    let inputs = BriefInputs::of_newest_commit(session, &locked.run)?;
    let task = inputs.about.task.as_deref().unwrap_or_default();
    let brief = task_brief(&inputs, task, Call::limits(implementer))?;
    let call = editing_call(
        session,
        &locked.run,
        dispatcher,
        Path::new(TASK_DIR),
        implementer,
        Role::implementer(),
        brief,
    );

    let (agent, report) = have_checkout_edited(session, locked, dispatcher, &call).await?;
    let message = commit_message_in(&report).unwrap_or_else(|| task_message(task));
    locked.run.implementer =
        Some(commit_turn(session, locked, dispatcher, &call, agent, &message)?);
    Ok(())
}

fn no_fixer() -> Error {
    let hint = "name a class for review.fixer, then run `implement --again`";
    Error::refused(Stage::Review, "this run has no fixer", hint)
}

/// Makes room for another turn in a round whose fixer did nothing.
fn forget_idle_turn(locked: &mut LockedRun<Run>, dispatcher: &mut Dispatcher) -> Result<()> {
    let round = current_round_mut(&mut locked.run)?;
    let Some(turn) = round.fix.take() else {
        return Ok(());
    };
    dispatcher.discard_answers(&fix_dir(round.round))?;
    let own = round.placed_findings().filter_map(|(_, finding)| finding.id);
    let answered: BTreeSet<FindingId> = own.chain(turn.answered).collect();
    for finding in locked.run.all_findings_mut() {
        if finding.id.is_some_and(|id| answered.contains(&id)) {
            finding.resolution = None;
            finding.reason = None;
        }
    }
    locked.save()
}

/// Whether any round so far has failed on something that the fix before it was to mend.
fn has_failure_come_back(run: &Run) -> bool {
    run.rounds.array_windows().any(|[before, round]| {
        before.fix.as_ref().is_some_and(|fix| !fix.by_formatter) && repeats_failure(before, round)
    })
}

fn repeats_failure(before: &Round, round: &Round) -> bool {
    let asked_before: Vec<&Finding> = before.findings_to_fix().collect();
    for finding in round.findings_to_fix() {
        let is_repeat = if finding.is_placed() {
            finding.repeat_of.is_some()
        } else {
            let wording = finding.wording();
            asked_before.iter().any(|old| is_same_complaint(&old.wording(), &wording))
        };
        if is_repeat {
            return true;
        }
    }
    if !round.failed_proofs.is_empty() {
        return true;
    }
    let mut failed_checks = round.checks.iter().filter(|check| !check.passed);
    failed_checks
        .any(|check| before.checks.iter().any(|old| !old.passed && old.command == check.command))
}

/// The last round that reviewed exactly the files of `commit`.
fn round_with_same_files(run: &Run, objects: &Objects, commit: &CommitId) -> Result<Option<u32>> {
    let tree = objects.tree_id(commit)?;
    let same =
        run.rounds.iter().rfind(|round| objects.tree_id(&round.head).is_ok_and(|old| old == tree));
    Ok(same.map(|round| round.round))
}

fn task_brief(inputs: &BriefInputs, task: &str, limits: PromptLimits) -> Result<String> {
    let mut listing =
        if limits.tools { Vec::new() } else { inputs.objects.files(&inputs.head).all() };
    // The files that the task names come first, so that they are among those shown.
    listing.sort_by_cached_key(|path| {
        let name = path.rsplit('/').next().unwrap_or(path);
        (!task.contains(name), path.clone())
    });
    let mut sources = inputs.sources(listing.iter().take(MOST_SOURCES).map(String::as_str), limits);
    sources.retain(|source| !source.text.contains('\0'));
    TaskPrompt { about: &inputs.about, listing: &listing, sources: &sources }.brief(limits)
}

// Its turn in the checkout.

fn editing_call(
    session: &ReviewSession,
    run: &Run,
    dispatcher: &Dispatcher,
    dir: &Path,
    agent: &Admitted,
    role: Role,
    brief: String,
) -> Call {
    let mut call = Call::new(dir, agent, &role, brief);
    call.round = run.rounds.last().map_or(0, |round| round.round);
    call.workbench = session.workbench_for(agent, run);
    if let Some(bench) = &mut call.workbench {
        bench.change.edits = Some(session.workspace.home.clone());
    }
    call.answer_file = "report.md";
    call.retry = session.retries_failed_calls(dispatcher);
    if agent.runner().has_tools() {
        call.access = Access::Edit(session.workspace.path());
    }
    call
}

/// Has an agent edit the run's newest commit in our checkout. Returns who answered, and the report.
/// An agent without tools writes its edits into its answer, and we apply them.
async fn have_checkout_edited(
    session: &ReviewSession,
    locked: &LockedRun<Run>,
    dispatcher: &mut Dispatcher,
    call: &Call,
) -> Result<(Agent, String), StopReason> {
    let checkout = &session.workspace.checkout;
    let has_tools = call.agent.runner().has_tools();
    prepare_checkout(session, locked, dispatcher, call)?;
    dispatcher.set_env(checkout::agent_env(checkout)?);

    let parse = |answer: RawAnswer| {
        if !has_tools {
            validate_text_edits(answer.text, checkout)?;
        }
        Ok(Done)
    };
    let mut outcome =
        dispatcher.ask(std::slice::from_ref(call), &parse, &mut |_, _| Ok(())).await?;
    StopReason::unless_settled(&outcome)?;

    let result = outcome.slots.swap_remove(0);
    let CallState::Answered { text: answer, .. } = result.state else {
        let saved = session.workspace.give_up_turn(&locked.run, &call.key)?;
        let error = result.agent.error.unwrap_or_default();
        let message = format!(
            "the {} did not finish: {error}{}",
            call.role,
            saved.clause("its edits so far")
        );
        return Err(StopReason::unfinished(Cause::NoEdit, message));
    };
    let report = if has_tools { answer } else { TextEdits::apply(&answer, checkout.path())? };
    Ok((result.agent, report))
}

/// On resuming, keeps the turn's edits if they are complete, or if the host is still making them.
/// Otherwise the checkout is reset, so that half a fix is never built on.
fn prepare_checkout(
    session: &ReviewSession,
    locked: &LockedRun<Run>,
    dispatcher: &mut Dispatcher,
    call: &Call,
) -> Result<()> {
    let runner = call.agent.runner();
    let has_edits_to_keep = match runner {
        RunnerKind::Http => false,
        RunnerKind::Host => dispatcher.has_begun(&call.key),
        _ => dispatcher.last_answer(&call.key).is_some(),
    };
    if has_edits_to_keep && session.is_checked_out_for(&locked.run, &call.key)? {
        return Ok(());
    }
    // A report is worth nothing without the edits that it describes.
    if runner.has_tools() || dispatcher.has_run_commands(&call.key) {
        dispatcher.discard_answers(&call.key)?;
    }
    session.check_out(locked, &call.key, locked.run.tip())
}

/// An error is worded for the model, which is then asked once more.
fn validate_text_edits(answer: &str, checkout: &Checkout) -> Result<(), String> {
    let edits = TextEdits::parse(answer, checkout.path())?;
    if let Some(path) = checkout.first_ignored(edits.paths()) {
        return Err(format!("git ignores `{path}`, so it cannot be committed"));
    }
    // The runner has put the variable's name in place of its value, and so changed the code.
    if let Some(mask) = secrets::masks().iter().find(|mask| edits.contains(mask)) {
        return Err(format!(
            "an edit holds the value of {mask}, which is taken for a key and never stored"
        ));
    }
    Ok(())
}

// Committing and recording the turn.

/// Commits what the agent has changed in the checkout, if anything, and returns the turn's record.
fn commit_turn(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    dispatcher: &mut Dispatcher,
    call: &Call,
    agent: Agent,
    message: &str,
) -> Result<Turn, StopReason> {
    let repo = &session.repo;
    let checkout = &session.workspace.checkout;
    let parent = locked.run.tip().clone();
    let edited = edited_tree(session, &locked.run, &parent, call.role == Role::implementer())?;

    let mut commit = None;
    if edited.tree != repo.objects()?.tree_id(&parent)?.as_str() {
        let made = make_commit(repo, &locked.run, &parent, &edited.tree, message)?;
        ensure_reviewable(session, &locked.run, dispatcher, call, &made)?;
        move_fix_branch(repo, locked, &parent, &made)?;
        checkout.note_committed(&made)?;
        commit = Some(made);
    }

    let objects = repo.objects()?;
    let newest = commit.as_ref().unwrap_or(&parent);
    let files = objects.changed_paths(&parent, newest)?;
    let still_changed = objects.changed_paths(&locked.run.base, newest)?;
    for note in &edited.notes {
        locked.reporter.warn(format!("{}: {note}", call.role));
    }
    Ok(Turn {
        agent,
        brief: call.brief_path(),
        report: call.answer_path(),
        commit,
        undone: files.difference(&still_changed).cloned().collect(),
        files: files.into_iter().collect(),
        notes: edited.notes,
        ..Turn::default()
    })
}

/// The files of the checkout, which started from `parent`, without what may not be committed.
pub fn edited_tree(
    session: &ReviewSession,
    run: &Run,
    parent: &CommitId,
    may_change_settings: bool,
) -> Result<EditedTree> {
    let filter = run.review.file_filter()?;
    checkout::edited(&session.workspace.checkout, parent, |path: &str, exists: bool| {
        if !may_change_settings && Path::new(path).starts_with(".abcd") {
            Some("a fix may not change the rules of its own review".to_owned())
        } else if exists && filter.withholds(path) {
            Some("it is named like a secret".to_owned())
        } else {
            None
        }
    })
}

/// Commits `tree` on `parent`. No branch is moved.
pub fn make_commit(
    repo: &Repo,
    run: &Run,
    parent: &CommitId,
    tree: &str,
    message: &str,
) -> Result<CommitId> {
    // An earlier process may have been killed between making this commit and recording it.
    if let Some(tip) = repo.branch_tip(&run.fix_branch())?
        && repo.objects()?.tree_id(&tip)?.as_str() == tree
        && repo.find(&format!("{tip}~1"))?.as_ref() == Some(parent)
    {
        return Ok(tip);
    }
    let mut message = format!("{message}\n");
    if run.review.signoff.value {
        message = repo.with_signoff(&message)?;
    }
    repo.commit_tree(tree, parent, &message)
}

/// Fails the run if `commit` is over a limit. It could never be reviewed, so the run would be stuck.
fn ensure_reviewable(
    session: &ReviewSession,
    run: &Run,
    dispatcher: &mut Dispatcher,
    call: &Call,
    commit: &CommitId,
) -> Result<(), StopReason> {
    match diff_for_every_reviewer(session, run, commit) {
        Err(error) if error.kind == ErrorKind::OverLimit => {
            let saved = session.workspace.give_up_turn(run, &call.key)?.clause("they");
            dispatcher.discard_answers(&call.key)?;
            let message =
                format!("the {}'s edits were not committed, because {error}{saved}", call.role);
            Err(StopReason::Failed(Stop::new(Cause::Oversized, message)))
        }
        other => Ok(other?),
    }
}

fn diff_for_every_reviewer(session: &ReviewSession, run: &Run, commit: &CommitId) -> Result<()> {
    let inputs = BriefInputs::gather(&session.repo, run, &session.plan, commit)?;
    for seat in &session.agents.reviewers {
        inputs.diff_for(Call::limits(&seat.agent))?;
    }
    Ok(())
}
