//! Which worktree and which branch an answer is about. A coding agent may move between worktrees while
//! our server or hook stays where it was started.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::runs::select;
use crate::base::{Error, Result, RunId, Stage};
use crate::git::{self, Repo};
use crate::run::{self, Choice, Stored};

/// The work that an answer is about.
#[derive(Serialize, JsonSchema)]
pub struct Workplace {
    /// The top of the worktree that this is about.
    directory: String,
    /// The branch that this is about; null for a commit that no branch was named for.
    branch: Option<String>,
}

impl fmt::Display for Workplace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.branch {
            Some(branch) => write!(f, "the branch {branch} in {}", self.directory),
            None => f.write_str(&self.directory),
        }
    }
}

/// This worktree, and the branch that is checked out.
pub fn workplace(context: &Context) -> Result<Workplace> {
    let repo = context.repo()?;
    let branch = repo.checked_out().map(str::to_owned);
    Ok(Workplace { directory: repo.root.display().to_string(), branch })
}

/// This worktree, and the branch that `revision` names.
pub fn workplace_at(context: &Context, revision: &str) -> Result<Workplace> {
    let repo = context.repo()?;
    let branch = repo.branch_named(revision)?;
    Ok(Workplace { directory: repo.root.display().to_string(), branch })
}

/// The worktree and the branch of a run. A pipeline records no branch, and gets the present one.
pub fn workplace_of(context: &Context, record: &Stored) -> Result<Workplace> {
    let mut place = workplace(context)?;
    if let Some(worktree) = recorded_worktree(record) {
        place.directory = worktree.display().to_string();
    }
    if let Stored::Validate(run) = record {
        place.branch.clone_from(&run.branch);
    }
    Ok(place)
}

/// The top of this worktree.
pub fn worktree_root(context: &Context) -> Result<PathBuf> {
    Ok(context.repo()?.root)
}

/// The top of the worktree that holds `directory`. It must be one of this repository's, so that nothing
/// that a server's caller sends leads out of it.
pub fn worktree_containing(context: &Context, directory: &Path) -> Result<PathBuf> {
    let repo = context.repo()?;
    let directory = repo.root.join(directory);
    if let Ok(other) = Repo::discover(&directory)
        && other.common_dir == repo.common_dir
    {
        return Ok(other.root);
    }
    let message = format!(
        "{} is in no worktree of the repository at {}",
        directory.display(),
        repo.root.display()
    );
    let hint = "give the absolute path of one; for another repository, run `implement` there";
    Err(Error::refused(Stage::Repository, message, hint))
}

/// The top of the worktree that `run` began in, or of this one if that is gone.
pub fn worktree_of_run(context: &Context, run: &RunId) -> Result<PathBuf> {
    let repo = context.repo()?;
    let record = run::load(&select(context, &repo, Some(run), Choice::Any)?)?;
    match recorded_worktree(&record) {
        Some(directory) => Ok(worktree_containing(context, directory).unwrap_or(repo.root)),
        None => Ok(repo.root),
    }
}

/// The top of the worktree in which `branch` is checked out.
pub(super) fn worktree_with_branch(repo: &Repo, branch: &str) -> Result<Option<PathBuf>> {
    let has_it = |repo: &Repo| repo.checked_out() == Some(branch);
    if has_it(repo) {
        return Ok(Some(repo.root.clone()));
    }
    // Git also names a worktree whose directory is gone.
    Ok(git::worktree_on(repo, branch)?
        .filter(|root| Repo::discover(root).is_ok_and(|other| has_it(&other))))
}

fn recorded_worktree(record: &Stored) -> Option<&Path> {
    match record {
        Stored::Validate(run) => run.worktree.as_deref(),
        Stored::Pipeline(run) => Some(&run.worktree),
    }
}
