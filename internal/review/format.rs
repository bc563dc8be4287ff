//! Running `review.format`, so that no fixer is paid to do what a formatter does.
//!
//! After an agent's turn, the formatters' edits join its commit. After a check has failed on the
//! user's own commit, they become a commit of their own if that cures the check.

use std::path::Path;

use super::checks::{Script, clear_up, run_leaving_edits, run_scripts, scripts};
use super::fix::make_commit;
use super::inputs::BriefInputs;
use super::land::move_fix_branch;
use super::session::{ReviewSession, current_round, current_round_mut};
use crate::agents::StopReason;
use crate::base::{Result, text};
use crate::checkout;
use crate::git;
use crate::run::{LockedRun, Run, Turn};

/// Whether the formatters have yet to run on the run's newest commit.
pub fn is_due(run: &Run) -> bool {
    if run.formatters().is_empty() || run.formatted.as_ref() == Some(run.tip()) {
        return false;
    }
    let has_failed_a_check = run.rounds.last().is_some_and(|round| {
        round.passed == Some(false) && round.checks.iter().any(|check| !check.passed)
    });
    is_unreviewed_edit(run) || (has_failed_a_check && run.fixes().next().is_none())
}

fn is_unreviewed_edit(run: &Run) -> bool {
    *run.tip() != run.head
}

pub async fn format(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
) -> Result<(), StopReason> {
    // Reading the change also learns the secrets that a formatter may print.
    BriefInputs::of_newest_commit(session, &locked.run)?;
    if let Some(tree) = formatted_tree(session, locked).await? {
        if is_unreviewed_edit(&locked.run) {
            amend_last_turn(session, locked, &tree)?;
        } else {
            commit_if_it_cures(session, locked, &tree).await?;
        }
    }
    locked.run.formatted = Some(locked.run.tip().clone());
    Ok(())
}

/// The run's newest commit as the formatters leave it. `None` if they change nothing, or do not finish.
async fn formatted_tree(
    session: &ReviewSession,
    locked: &LockedRun<Run>,
) -> Result<Option<String>> {
    let run = &locked.run;
    let commit = run.tip();
    let mut formatters = scripts(run.formatters());
    for script in &mut formatters {
        script.may_rewrite = true;
    }
    let results = run_leaving_edits(session, locked, commit, formatters, false).await?;
    let edited = rewritten_tree(session, run);
    clear_up(session, commit)?;

    // Some formatters fail whenever they have changed a file, so a failure alone discards nothing.
    let results = results?;
    if let Some(unfit) = results
        .iter()
        .find(|result| result.timed_out || result.could_not_start || result.rewrote_files)
    {
        let command = text::one_line(&unfit.check.command, 200);
        locked
            .reporter
            .warn(format!("`{command}` could not be run to its end, so nothing was formatted"));
        return Ok(None);
    }
    let tree = edited?;
    Ok(if tree == session.repo.objects()?.tree_id(commit)?.as_str() { None } else { Some(tree) })
}

/// A formatter only rewrites. A new file is a by-product, and a file in the place of a link may hold
/// what the link led to, so git gets to see neither.
fn rewritten_tree(session: &ReviewSession, run: &Run) -> Result<String> {
    let objects = session.repo.objects()?;
    let filter = run.review.file_filter()?;
    let checkout = &session.workspace.checkout;
    let edited = checkout::edited(checkout, run.tip(), |path: &str, exists: bool| {
        let is_rewritten = exists
            && objects.has_plain_file(run.tip(), path)
            && !checkout.path().join(path).is_symlink();
        let is_allowed = !filter.withholds(path) && !Path::new(path).starts_with(".abcd");
        if is_rewritten && is_allowed { None } else { Some("it is no formatting".to_owned()) }
    })?;
    Ok(edited.tree)
}

fn amend_last_turn(session: &ReviewSession, locked: &mut LockedRun<Run>, tree: &str) -> Result<()> {
    let repo = &session.repo;
    let run = &locked.run;
    let old = run.tip().clone();
    let parent = run.head.clone();
    let message = repo.messages(&parent, &old)?.pop().unwrap_or_default();
    let amended = make_commit(repo, run, &parent, tree, &message)?;
    if !git::replace_tip(repo, &run.fix_branch(), &old, &amended, locked.lock.file())? {
        move_fix_branch(repo, locked, &parent, &amended)?;
    }
    let files = repo.objects()?.changed_paths(&parent, &amended)?;
    let run = &mut locked.run;
    let turn = match run.rounds.last_mut() {
        Some(round) => &mut round.fix,
        None => &mut run.implementer,
    };
    if let Some(turn) = turn {
        turn.commit = Some(amended);
        turn.files = files.into_iter().collect();
    }
    Ok(())
}

async fn commit_if_it_cures(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    tree: &str,
) -> Result<()> {
    let repo = &session.repo;
    let run = &locked.run;
    let parent = run.head.clone();
    let subject = run.review.commit_subject.value.as_deref().unwrap_or("Format the change");
    let commit = make_commit(repo, run, &parent, tree, subject)?;

    let failed = current_round(run)?.checks.iter().filter(|check| !check.passed);
    let commands: Vec<String> = failed.map(|check| check.command.clone()).collect();
    let checks: Vec<Script> = scripts(&commands);
    let results = run_scripts(session, locked, &commit, checks, false).await?;
    if results.iter().any(|result| !result.check.passed) {
        return Ok(());
    }
    move_fix_branch(repo, locked, &parent, &commit)?;
    let files = repo.objects()?.changed_paths(&parent, &commit)?.into_iter().collect();
    let turn = Turn { by_formatter: true, commit: Some(commit), files, ..Turn::default() };
    current_round_mut(&mut locked.run)?.fix = Some(turn);
    Ok(())
}
