//! `implement clean`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::locks::{checkout_is_held, ensure_checkout_free, lock_worktree};
use crate::agents;
use crate::base::{Result, RunId};
use crate::git::Repo;
use crate::run::store::{Home, Lock, Store};
use crate::run::{self, SavedEdits, Stored, Workspace};

#[derive(Clone, Copy, Default)]
pub struct Cleaning<'a> {
    /// Also remove the briefs and returns of the runs that ended before this.
    pub before: Option<Timestamp>,
    /// Those of this run alone.
    pub only: Option<&'a RunId>,
    pub is_dry_run: bool,
}

/// What was removed, or in a dry run would be.
#[derive(Default, Serialize)]
pub struct Cleaned {
    pub dry_run: bool,
    pub checkouts: Vec<PathBuf>,
    pub branches: Vec<String>,
    /// The runs that lose their briefs and returns, and the size of those.
    pub runs: Vec<RunId>,
    pub bytes: u64,
    /// What was left or saved, each with the reason.
    pub kept: Vec<String>,
}

/// Removes our checkouts of this repository, and fix branches whose commits the user has. Records
/// stay, and edits in a checkout are saved first.
pub fn clean(repo: &Repo, asked: Cleaning) -> Result<Cleaned> {
    let _worktree = lock_worktree(repo)?;
    ensure_checkout_free(repo, None)?;
    let mut cleaned = Cleaned { dry_run: asked.is_dry_run, ..Cleaned::default() };
    cleaned.remove_checkouts(repo)?;
    cleaned.remove_branches(repo)?;
    if let Some(before) = asked.before {
        cleaned.remove_texts(repo, before, asked.only)?;
    }
    Ok(cleaned)
}

impl Cleaned {
    /// A run that can be resumed keeps all that it has. So does one that cannot be read, one in schema 1, whose
    /// findings are only in its returns, and one whose returns a newer run has carried.
    fn remove_texts(&mut self, repo: &Repo, before: Timestamp, only: Option<&RunId>) -> Result<()> {
        let is_old = |it: &Stored| {
            let ended = it.updated().or_else(|| RunId::start_of(it.id().as_str()));
            !it.status().is_open()
                && only.is_none_or(|id| id == it.id())
                && ended.is_some_and(|at| at < before)
                && !matches!(it, Stored::Validate(run) if run.is_in_schema_1())
        };
        let (mut old, mut lent) = (Vec::new(), HashSet::new());
        for dir in Store::new(&repo.common_dir).all()? {
            match run::load(&dir) {
                Ok(run) if is_old(&run) => old.push(dir),
                Ok(Stored::Validate(run)) => lent.extend(run.carried_from),
                _ => {}
            }
        }
        for dir in old.into_iter().filter(|dir| !lent.contains(&dir.id)) {
            let Some(_lock) = dir
                .lock(Duration::ZERO)
                .ok()
                .filter(|_| run::load(&dir).is_ok_and(|it| is_old(&it)))
            else {
                continue;
            };
            let bytes = agents::prune(&dir, self.dry_run)?;
            self.runs.extend((bytes > 0).then_some(dir.id));
            self.bytes += bytes;
        }
        Ok(())
    }

    fn remove_checkouts(&mut self, repo: &Repo) -> Result<()> {
        let (home, mut worktrees) = (Home::locate()?, repo.worktrees()?);
        worktrees.push(repo.root.clone());
        for place in home.checkouts() {
            let served = worktrees.iter().find(|root| home.checkout(root) == place);
            let workspace = Workspace::at(repo, place);
            let last_run = workspace.last_user().and_then(|dir| run::load_validate(&dir).ok());
            // Its worktree has been moved or removed. A copy's run, by contrast, names one that exists.
            let orphaned =
                last_run.filter(|run| run.worktree.as_ref().is_some_and(|root| !root.exists()));
            let pipeline = workspace
                .last_user()
                .filter(|dir| !run::is_driven(dir))
                .and_then(|dir| run::load_pipeline(&dir).ok());
            let lock = match (served, orphaned) {
                _ if pipeline.is_some_and(|run| run.awaiting.is_empty()) => Ok(None),
                (_, Some(run)) if run.holds_checkout() => Err(checkout_is_held(&run)),
                (Some(root), _) if *root != repo.root && root.exists() => lock_idle(root).map(Some),
                (None, None) => continue,
                _ => Ok(None),
            };
            match lock {
                Ok(_lock) => self.remove_checkout(&workspace)?,
                Err(error) => self.kept.push(format!("{}: {error}", workspace.home.display())),
            }
        }
        Ok(())
    }

    fn remove_checkout(&mut self, workspace: &Workspace) -> Result<()> {
        self.checkouts.push(workspace.path());
        if self.dry_run {
            return Ok(());
        }
        let mut kept = SavedEdits::default();
        workspace.rescue(None, &mut kept)?;
        let saved =
            |path: &PathBuf| format!("{}: it holds edits from the checkout", path.display());
        self.kept.extend(kept.0.iter().map(saved));
        workspace.checkout.discard()
    }

    fn remove_branches(&mut self, repo: &Repo) -> Result<()> {
        let store = Store::new(&repo.common_dir);
        for (branch, tip) in repo.branches()? {
            let id = RunId::of_fix_branch(&branch);
            let Some(run) = id.and_then(|id| run::load_validate(&store.dir(&id)).ok()) else {
                continue;
            };
            if !run.status.is_open()
                && repo.is_on_a_users_branch(&tip)?
                && (self.dry_run || repo.delete_branch(&branch)?)
            {
                self.branches.push(branch);
            } else {
                self.kept.push(format!("{branch}: it holds fixes that have not landed"));
            }
        }
        Ok(())
    }
}

/// Locks another worktree, unless a run there holds its checkout.
fn lock_idle(root: &std::path::Path) -> Result<Lock> {
    let other = Repo::discover(root)?;
    let lock = lock_worktree(&other)?;
    ensure_checkout_free(&other, None).map(|()| lock)
}
