//! `implement land`, `abort` and `mark`: the short commands that change a run and call no model.

use super::context::Context;
use super::runs::{no_run, read_view, select, view_after};
use crate::base::{FindingId, Result, RunId};
use crate::run::{self, Choice, Marking, Stored};
use crate::verdicts::RunView;
use crate::{pipeline, review};

pub fn land(context: &Context, run: Option<&RunId>) -> Result<RunView> {
    review::ensure_person("land fixes")?;
    let repo = context.repo()?;
    let dir = select(context, &repo, run, Choice::Branch)?;
    review::land(&repo, &dir, &context.reporter)?;
    // Landing has moved HEAD, which `repo` remembers from before.
    read_view(&context.repo()?, &dir)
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
        Stored::Validate(_) => review::abort(&repo, &dir, &context.reporter)?,
        Stored::Pipeline(_) => pipeline::abort(&dir, &context.reporter)?,
    };
    view_after(&repo, ended)
}

pub fn mark(
    context: &Context,
    run: Option<&RunId>,
    finding: FindingId,
    marking: Marking,
) -> Result<RunView> {
    review::ensure_person("mark a finding")?;
    let repo = context.repo()?;
    let dir = select(context, &repo, run, Choice::Any)?;
    let ended = match run::load(&dir)? {
        Stored::Validate(_) => review::mark(&repo, &dir, finding, marking, &context.reporter)?,
        Stored::Pipeline(_) => pipeline::mark(&dir, finding, marking, &context.reporter)?,
    };
    view_after(&repo, ended)
}
