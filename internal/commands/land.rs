//! `implement land`, `abort` and `mark`: the short commands that change a run and call no model.

use std::collections::HashMap;

use super::context::Context;
use super::runs::{no_run, read_view, select, view_after};
use crate::base::{FindingId, Result, RunId};
use crate::git::Repo;
use crate::pipeline;
use crate::review::ensure_person;
use crate::review::land::{ensure_pass_holds, land_again, users_tip};
use crate::review::locks::{lock_run, lock_run_and_worktree};
use crate::review::resume::abandon;
use crate::run::store::Store;
use crate::run::{self, Choice, FindingKey, Marking, Run, Status, Stored, Subject};
use crate::verdicts::RunView;

/// Fast-forwards the branch to fixes that have passed.
pub fn land(context: &Context, run: Option<&RunId>) -> Result<RunView> {
    ensure_person("land fixes")?;
    let repo = context.repo()?;
    let dir = select(context, &repo, run, Choice::Branch)?;
    {
        let (repo, _worktree_lock, mut locked) =
            lock_run_and_worktree(&repo, &dir, &context.reporter)?;
        if locked.run.status != Status::Passed || locked.run.subject != Subject::Branch {
            return Err(locked.wrong_status("only a branch that passed can be landed"));
        }
        ensure_pass_holds(&repo, &locked.run)?;
        if !locked.run.landed || !is_on_users_branch(&repo, &locked.run)? {
            land_again(&repo, &mut locked)?;
        }
    }
    read_view(&repo, &dir)
}

fn is_on_users_branch(repo: &Repo, run: &Run) -> Result<bool> {
    match users_tip(repo, run)? {
        Some(tip) => repo.is_ancestor(&run.head, &tip),
        None => Ok(false),
    }
}

/// Gives a run up. That cannot be undone, so another branch's run has to be named, unless it holds the
/// checkout and so is in this branch's way.
pub fn abort(context: &Context, run_id: Option<&RunId>) -> Result<RunView> {
    let repo = context.repo()?;
    let selected = run::select(&repo, run_id, Choice::Any)?.ok_or_else(|| no_run(Choice::Any))?;
    let record = run::load(&selected.dir)?;
    let dir = match &record {
        Stored::Validate(run) if run.holds_checkout() => {
            select(context, &repo, run_id, Choice::Any)?
        }
        _ => selected.own()?,
    };
    let ended = match record {
        Stored::Validate(_) => {
            let (repo, _worktree_lock, mut locked) =
                lock_run_and_worktree(&repo, &dir, &context.reporter)?;
            abandon(&repo, &mut locked, "it was aborted")?;
            locked.end()
        }
        Stored::Pipeline(_) => pipeline::abort(&dir, &context.reporter)?,
    };
    view_after(&repo, ended)
}

/// Records what a person makes of a finding, for the statistics.
pub fn mark(
    context: &Context,
    run: Option<&RunId>,
    finding: FindingId,
    marking: Marking,
) -> Result<RunView> {
    ensure_person("mark a finding")?;
    let repo = context.repo()?;
    let dir = select(context, &repo, run, Choice::Any)?;
    let ended = match run::load(&dir)? {
        Stored::Validate(_) => {
            let mut locked = lock_run(&repo, &dir, &context.reporter)?;
            if locked.run.is_in_schema_1() && locked.run.status.is_open() {
                return Err(locked.wrong_status("an older implement may still be using it"));
            }
            marking.apply_to_review(&mut locked.run, finding)?;
            locked.save()?;
            pass_marks_back(&repo, &locked.run, context)?;
            locked.end()
        }
        Stored::Pipeline(_) => pipeline::mark(&dir, finding, marking, &context.reporter)?,
    };
    view_after(&repo, ended)
}

/// The statistics read a finding in the run that raised it, so that run gets the marks of inherited ones.
fn pass_marks_back(repo: &Repo, run: &Run, context: &Context) -> Result<()> {
    for round in &run.inherited {
        let mut marks = HashMap::new();
        for (by, finding) in round.placed_findings().filter(|(_, finding)| finding.mark.is_some()) {
            marks.insert(FindingKey::new(by, finding), finding.mark.clone());
        }
        let Some(origin) = round.inherited_from.as_ref().filter(|_| !marks.is_empty()) else {
            continue;
        };
        let dir = Store::new(&repo.common_dir).dir(origin);
        if !dir.has_state() {
            continue;
        }
        let mut locked = lock_run(repo, &dir, &context.reporter)?;
        let rounds = locked.run.rounds.iter_mut().filter(|own| own.round == round.round);
        for seat in rounds.flat_map(|own| &mut own.reviewers) {
            let keys: Vec<FindingKey> =
                seat.findings.iter().map(|finding| FindingKey::new(seat, finding)).collect();
            for (finding, key) in seat.findings.iter_mut().zip(keys) {
                if let Some(mark) = marks.get(&key) {
                    finding.mark.clone_from(mark);
                }
            }
        }
        locked.save()?;
    }
    Ok(())
}
