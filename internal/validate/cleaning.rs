//! `implement clean`.

use std::path::PathBuf;

use serde::Serialize;

use super::locks::{checkout_is_held, ensure_checkout_free, lock_worktree};
use crate::git::Repo;
use crate::record;
use crate::runs::{self, Kept, Workspace};
use crate::shared::{Result, RunId};
use crate::store::{Home, Lock, Store};

#[derive(Default, Serialize)]
pub struct Cleaned {
    pub checkouts: Vec<PathBuf>,
    pub branches: Vec<String>,
    /// What was left or saved, each with the reason.
    pub kept: Vec<String>,
}

/// Removes our checkouts of this repository, and fix branches whose commits the user has. Records
/// stay, and edits in a checkout are saved first.
pub fn clean(repo: &Repo) -> Result<Cleaned> {
    let _worktree = lock_worktree(repo)?;
    ensure_checkout_free(repo, None)?;
    let mut cleaned = Cleaned::default();
    cleaned.remove_checkouts(repo)?;
    cleaned.remove_branches(repo)?;
    Ok(cleaned)
}

impl Cleaned {
    fn remove_checkouts(&mut self, repo: &Repo) -> Result<()> {
        let (home, mut worktrees) = (Home::locate()?, repo.worktrees()?);
        worktrees.push(repo.root.clone());
        for place in home.checkouts() {
            let served = worktrees.iter().find(|root| home.checkout(root) == place);
            let workspace = Workspace::at(repo, place);
            let last_run = workspace
                .last_user()
                .and_then(|dir| record::load_validate(&dir).ok());
            // Its worktree has been moved or removed. A copy's run, by contrast, names one that exists.
            let orphaned =
                last_run.filter(|run| run.worktree.as_ref().is_some_and(|root| !root.exists()));
            let pipeline = workspace
                .last_user()
                .filter(|dir| !runs::is_driven(dir))
                .and_then(|dir| record::load_pipeline(&dir).ok());
            let lock = match (served, orphaned) {
                _ if pipeline.is_some_and(|run| run.awaiting.is_empty()) => Ok(None),
                (_, Some(run)) if run.holds_checkout() => Err(checkout_is_held(&run)),
                (Some(root), _) if *root != repo.root && root.exists() => lock_idle(root).map(Some),
                (None, None) => continue,
                _ => Ok(None),
            };
            match lock {
                Ok(_lock) => self.remove_checkout(&workspace)?,
                Err(error) => self
                    .kept
                    .push(format!("{}: {error}", workspace.home.display())),
            }
        }
        Ok(())
    }

    fn remove_checkout(&mut self, workspace: &Workspace) -> Result<()> {
        let mut kept = Kept::default();
        workspace.rescue(None, &mut kept)?;
        let saved =
            |path: &PathBuf| format!("{}: it holds edits from the checkout", path.display());
        self.kept.extend(kept.0.iter().map(saved));
        workspace.checkout.discard()?;
        self.checkouts.push(workspace.path());
        Ok(())
    }

    fn remove_branches(&mut self, repo: &Repo) -> Result<()> {
        let store = Store::new(&repo.common_dir);
        for (branch, tip) in repo.branches()? {
            let id = RunId::of_fix_branch(&branch);
            let Some(run) = id.and_then(|id| record::load_validate(&store.dir(&id)).ok()) else {
                continue;
            };
            if !run.status.is_open()
                && repo.is_on_a_users_branch(&tip)?
                && repo.delete_branch(&branch)?
            {
                self.branches.push(branch);
            } else {
                self.kept
                    .push(format!("{branch}: it holds fixes that have not landed"));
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
