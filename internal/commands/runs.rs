//! Which run a command acts on, and the view of it that the front ends show.

use super::context::Context;
use crate::base::{CommitId, Error, Result, RunId, Stage};
use crate::git::Repo;
use crate::run::store::{RunDir, Store};
use crate::run::{self, Choice, Ended, Run, RunView, Status, Stored, Subject};
use crate::{pipeline, review};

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
    if let Stored::Pipeline(run) = &view.record
        && run.status == Status::Passed
    {
        pipeline::ensure_current(&repo, &dir.read_plan()?, run)?;
    }
    if let Stored::Validate(run) = &view.record {
        review::ensure_it_stands(&repo, run)?;
        let now = match (run.status, run.subject) {
            (Status::Passed, Subject::Staged) => repo.snapshot_staged()?.commit,
            (Status::Passed, Subject::Uncommitted) => repo.snapshot_uncommitted()?.commit,
            _ => return Ok(view),
        };
        let objects = repo.objects()?;
        if objects.tree_id(&now)? != objects.tree_id(&run.head)? {
            view.moved_to = Some(now);
        }
    }
    Ok(view)
}

pub(super) fn read_view(repo: &Repo, dir: &RunDir) -> Result<RunView> {
    let mut record = run::load(dir)?;
    let mut moved = None;
    let mut request = Vec::new();
    match &mut record {
        Stored::Validate(run) => {
            review::recall_findings(repo, dir, run)?;
            moved = moved_to(repo, run)?;
        }
        Stored::Pipeline(_) => request = pipeline::request_of(dir).unwrap_or_default(),
    }
    Ok(RunView {
        is_driven: record.status().is_open() && run::is_driven(dir),
        record: record.published(&dir.path),
        moved_to: moved,
        doubt: None,
        request,
        handed: None,
    })
}

/// The view of a run that a command has just let go of.
pub(super) fn view_after(_repo: &Repo, ended: Ended) -> Result<RunView> {
    let Ended { dir, record, handed } = ended;
    let position = record.awaiting().iter().position(|entry| Some(entry) == handed.as_ref());
    let record = record.published(&dir.path);
    Ok(RunView {
        doubt: None,
        handed: position.map(|position| record.awaiting()[position].clone()),
        record,
        moved_to: None,
        request: Vec::new(),
        is_driven: false,
    })
}

pub(super) fn doubt(repo: &Repo, view: &RunView) -> Result<Option<String>> {
    match &view.record {
        Stored::Validate(run) => review::doubt(repo, run),
        Stored::Pipeline(_) => Ok(None),
    }
}

/// Where the run's branch is now, if the run says nothing about that commit.
fn moved_to(repo: &Repo, run: &Run) -> Result<Option<CommitId>> {
    let checked_out = repo.head().ok().filter(|head| head.branch == run.branch);
    let tip = match (run.subject, checked_out, &run.branch) {
        (Subject::Staged | Subject::Uncommitted, ..)
        | (Subject::Head, _, None)
        | (_, None, None) => None,
        (_, Some(head), _) => Some(head.commit.clone()),
        (_, None, Some(branch)) => repo.branch_tip(branch)?,
    };
    let Some(tip) = tip else {
        return Ok(None);
    };
    let waits_to_land = !run.landed && [&run.start_head, run.tip()].contains(&&tip);
    if tip == run.head || waits_to_land {
        return Ok(None);
    }
    Ok(Some(tip))
}
