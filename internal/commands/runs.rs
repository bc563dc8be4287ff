//! Which run a command acts on, and the view of it that the front ends show.

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use crate::base::{Error, Result, RunId, Stage};
use crate::git::Repo;
use crate::pipeline;
use crate::review;
use crate::run::store::{RunDir, Store};
use crate::run::{self, Choice, RunResult, Status, Stored};
use crate::verdicts::{RunState, RunView};

// What `--json` prints of a run. Its doc comments are published in the JSON schema.
/// The record of a run: the review of a branch, or a pipeline.
#[derive(Serialize, JsonSchema)]
pub struct RecordJson<'a> {
    #[serde(flatten)]
    record: &'a Stored,
    /// Whether `implement verify` accepts the run's `head` now, which `status` does not say. It is
    /// worked out on each reading and never stored. It is false for a snapshot and for a pipeline.
    verified: bool,
}

impl<'a> RecordJson<'a> {
    pub fn of(view: &'a RunView) -> Self {
        Self { record: &view.record, verified: view.verified }
    }
}

pub(super) fn no_run(choice: Choice) -> Error {
    let (what, hint) = match choice {
        Choice::Pipeline => ("pipeline run", "`implement pipeline run NAME` starts one"),
        Choice::Any | Choice::Review | Choice::Branch => ("run", "`implement` starts one"),
    };
    Error::refused(Stage::State, format!("this worktree has no {what} yet"), hint)
}

/// The run that was named, or else the latest, with a warning if that is another branch's.
pub(super) fn select(
    context: &Context,
    repo: &Repo,
    run: Option<&RunId>,
    choice: Choice,
) -> Result<RunDir> {
    select_if_any(context, repo, run, choice)?.ok_or_else(|| no_run(choice))
}

fn select_if_any(
    context: &Context,
    repo: &Repo,
    run: Option<&RunId>,
    choice: Choice,
) -> Result<Option<RunDir>> {
    let Some(selected) = run::select(repo, run, choice)? else {
        return Ok(None);
    };
    if let Some(mismatch) = selected.mismatch {
        let warning = format!("{mismatch}; `implement status --all` lists the runs for --run");
        context.reporter.warn(warning);
    }
    Ok(Some(selected.dir))
}

/// The run that was named, or else this branch's. It refuses to take another branch's.
pub(super) fn select_own(repo: &Repo, run: Option<&RunId>, choice: Choice) -> Result<RunDir> {
    run::select(repo, run, choice)?.ok_or_else(|| no_run(choice))?.own()
}

/// The latest run of the branch that is checked out.
pub fn latest_run(context: &Context) -> Result<RunId> {
    Ok(select_own(&context.repo()?, None, Choice::Any)?.id)
}

pub fn has_run(context: &Context, run: &RunId) -> Result<bool> {
    Ok(Store::new(&context.repo()?.common_dir).dir(run).has_state())
}

/// A run as it stands. It takes no lock and writes no run state.
pub fn view(context: &Context, run: Option<&RunId>) -> Result<RunView> {
    find_view(context, run)?.ok_or_else(|| no_run(Choice::Any))
}

/// [`view`], or `None` if the worktree has no run yet.
pub fn find_view(context: &Context, run: Option<&RunId>) -> Result<Option<RunView>> {
    let repo = context.repo()?;
    match select_if_any(context, &repo, run, Choice::Any)? {
        Some(dir) => read_view(&repo, &dir).map(Some),
        None => Ok(None),
    }
}

/// A run as an answer: never another branch's unless it is named, nor a pass that no longer holds.
pub fn current_view(context: &Context, run: Option<&RunId>) -> Result<RunView> {
    let repo = context.repo()?;
    let dir = select_own(&repo, run, Choice::Any)?;
    let mut view = read_view(&repo, &dir)?;
    if view.record.status() != Status::Passed {
        return Ok(view);
    }
    if let Stored::Pipeline(run) = &view.record {
        pipeline::ensure_current(&repo, &dir.read_plan()?, run)?;
    }
    if view.state == RunState::Overturned {
        let message = format!(
            "a later review has failed what run {} passed, or a dismissal has been taken back: {}",
            dir.id,
            view.reason.unwrap_or_default()
        );
        let hint = "run `implement` to review the branch again";
        return Err(Error::refused(Stage::State, message, hint));
    }
    view.compare_snapshot(&repo)?;
    Ok(view)
}

pub(super) fn read_view(repo: &Repo, dir: &RunDir) -> Result<RunView> {
    let mut record = run::load(dir)?;
    let mut request = Vec::new();
    match &mut record {
        Stored::Validate(run) => {
            review::recall_findings(repo, dir, run)?;
            run::follow_rename(repo, run)?;
        }
        Stored::Pipeline(_) => request = pipeline::request_of(dir).unwrap_or_default(),
    }
    Ok(RunView { request, ..RunView::of(repo, dir, record)? })
}

/// The view of a run that a command has just changed. A failure here is no refusal, since the change has
/// been made.
pub(super) fn view_after(repo: &Repo, result: RunResult) -> Result<RunView> {
    RunView::of_ended(repo, result).map_err(Error::mid_run)
}
