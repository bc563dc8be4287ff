//! Which run a command acts on when none is named.

use super::index::{Listed, latest};
use crate::base::{Error, Result, RunId, Stage};
use crate::git::Repo;
use crate::run::Subject;
use crate::run::store::{RunDir, Store};

/// The kinds of run that a command can act on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Any,
    /// Any but a pipeline.
    Review,
    /// One that can take fixes, so not a snapshot, if there is such a run.
    Branch,
    Pipeline,
}

pub struct Selected {
    pub dir: RunDir,
    /// Says so if it is another branch's run, chosen because this branch has none.
    pub mismatch: Option<String>,
}

impl Selected {
    /// The run, for a command that must not act on another branch's unless that is named.
    pub fn own(self) -> Result<RunDir> {
        let hint = format!("if you mean that run, name it with --run {}", self.dir.id);
        self.mismatch
            .map_or(Ok(self.dir), |mismatch| Err(Error::refused(Stage::Usage, mismatch, hint)))
    }
}

/// The run that was named, or else this worktree's latest. Another branch's run is passed over as
/// long as the branch that is checked out has one.
pub fn select(repo: &Repo, named: Option<&RunId>, choice: Choice) -> Result<Option<Selected>> {
    let chosen = |dir| Selected { dir, mismatch: None };
    if let Some(id) = named {
        return Ok(Some(chosen(Store::new(&repo.common_dir).named(id)?)));
    }
    let here = repo.head().ok().and_then(|head| head.branch.as_deref());
    if choice == Choice::Branch {
        let is_own = |entry: &Listed| entry.is_on(here) && entry.subject(repo) == Subject::Branch;
        if let Some(own) = latest(repo, is_own)? {
            return Ok(Some(chosen(own.dir(repo))));
        }
    }
    let fits = |entry: &Listed| match choice {
        Choice::Any => true,
        Choice::Review | Choice::Branch => !entry.is_pipeline,
        Choice::Pipeline => entry.is_pipeline,
    };
    let Some(mut entry) = latest(repo, fits)? else {
        return Ok(None);
    };
    if other_branch(repo, &entry, here).is_some() {
        let is_own = |entry: &Listed| fits(entry) && (entry.is_pipeline || entry.is_on(here));
        entry = latest(repo, is_own)?.unwrap_or(entry);
    }
    Ok(Some(Selected { dir: entry.dir(repo), mismatch: other_branch(repo, &entry, here) }))
}

/// A run with `--head` was typed for a branch that is not checked out, so it belongs to any.
fn other_branch(repo: &Repo, entry: &Listed, here: Option<&str>) -> Option<String> {
    let (its, here) = entry.branch.as_deref().zip(here)?;
    (its != here && entry.subject(repo) != Subject::Head)
        .then(|| format!("the latest run is of the branch {its}, not {here}"))
}
