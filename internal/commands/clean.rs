//! `implement clean`: removes our checkouts, the fix branches that have landed, and old briefs and
//! returns. Records stay, and edits in a checkout are saved first.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::context::Context;
use super::runs::select_own;
use crate::agents;
use crate::base::{Result, RunId};
use crate::git::{self, Repo};
use crate::review::locks::{checkout_is_held, ensure_checkout_free, lock_worktree};
use crate::run::store::{Home, Lock, Store};
use crate::run::{self, Choice, Run, SavedEdits, Stored, Workspace};
use crate::verdicts;

#[derive(Clone, Copy, Default)]
pub struct Cleaning<'a> {
    /// Also remove the prompts and answers of the runs that ended before this.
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

pub fn clean(context: &Context, asked: Cleaning) -> Result<Cleaned> {
    let repo = context.repo()?;
    let only = match asked.only {
        Some(id) => Some(select_own(&repo, Some(id), Choice::Any)?.id),
        None => None,
    };
    let _worktree_lock = lock_idle_worktree(&repo)?;
    let mut cleaned = Cleaned { dry_run: asked.is_dry_run, ..Cleaned::default() };
    remove_checkouts(&repo, &mut cleaned)?;
    remove_fix_branches(&repo, &mut cleaned)?;
    if let Some(before) = asked.before {
        remove_old_texts(&repo, before, only.as_ref(), &mut cleaned)?;
    }
    Ok(cleaned)
}

/// Locks a worktree, unless a run there has work in its checkout.
fn lock_idle_worktree(repo: &Repo) -> Result<Lock> {
    let lock = lock_worktree(repo)?;
    ensure_checkout_free(repo, None)?;
    Ok(lock)
}

fn remove_checkouts(repo: &Repo, cleaned: &mut Cleaned) -> Result<()> {
    let home = Home::locate()?;
    let mut worktrees = repo.worktrees()?;
    worktrees.push(repo.root.clone());
    for path in home.checkouts() {
        let worktree = worktrees.iter().find(|root| home.checkout(root) == path);
        let workspace = Workspace::at(repo, path);
        let orphan = orphaned_review(&workspace);
        let lock = if is_of_stopped_pipeline(&workspace) {
            Ok(None)
        } else if worktree.is_some() || orphan.is_some() {
            lock_for_removal(repo, worktree.map(PathBuf::as_path), orphan.as_ref())
        } else {
            // It is another repository's.
            continue;
        };
        match lock {
            Ok(_lock) => remove_checkout(&workspace, cleaned)?,
            Err(error) => cleaned.kept.push(format!("{}: {error}", workspace.home.display())),
        }
    }
    Ok(())
}

/// The review that used the checkout last, if its worktree has been moved or removed. In a copy of a
/// repository, a run names the original's worktree, which still exists.
fn orphaned_review(workspace: &Workspace) -> Option<Run> {
    let run = run::load_validate(&workspace.last_user()?).ok()?;
    if run.worktree.as_ref()?.exists() { None } else { Some(run) }
}

fn is_of_stopped_pipeline(workspace: &Workspace) -> bool {
    let Some(dir) = workspace.last_user() else {
        return false;
    };
    !run::is_driven(&dir) && run::load_pipeline(&dir).is_ok_and(|run| run.awaiting.is_empty())
}

/// Refuses a checkout that is in use. For another worktree's, returns the lock that keeps it unused.
fn lock_for_removal(
    repo: &Repo,
    worktree: Option<&Path>,
    orphan: Option<&Run>,
) -> Result<Option<Lock>> {
    if let Some(run) = orphan
        && run.holds_checkout()
    {
        return Err(checkout_is_held(run));
    }
    match worktree {
        Some(root) if root != repo.root && root.exists() => {
            lock_idle_worktree(&Repo::discover(root)?).map(Some)
        }
        _ => Ok(None),
    }
}

fn remove_checkout(workspace: &Workspace, cleaned: &mut Cleaned) -> Result<()> {
    cleaned.checkouts.push(workspace.path());
    if cleaned.dry_run {
        return Ok(());
    }
    let mut saved = SavedEdits::default();
    workspace.save_uncommitted(None, &mut saved)?;
    for path in saved.0 {
        cleaned.kept.push(format!("{}: it holds edits from the checkout", path.display()));
    }
    workspace.checkout.discard()
}

fn remove_fix_branches(repo: &Repo, cleaned: &mut Cleaned) -> Result<()> {
    let store = Store::new(&repo.common_dir);
    for (branch, tip) in repo.branches()? {
        let id = RunId::of_fix_branch(&branch);
        let Some(run) = id.and_then(|id| run::load_validate(&store.dir(&id)).ok()) else {
            continue;
        };
        let has_landed = !run.status.is_open() && git::is_on_a_users_branch(repo, &tip)?;
        if has_landed && (cleaned.dry_run || git::delete_branch(repo, &branch)?) {
            cleaned.branches.push(branch);
        } else {
            cleaned.kept.push(format!("{branch}: it holds fixes that have not landed"));
        }
    }
    Ok(())
}

/// A run that cannot be read keeps its texts, and so does one whose returns a newer run has carried.
fn remove_old_texts(
    repo: &Repo,
    before: Timestamp,
    only: Option<&RunId>,
    cleaned: &mut Cleaned,
) -> Result<()> {
    let mut old = Vec::new();
    let mut carried = HashSet::new();
    for dir in Store::new(&repo.common_dir).all()? {
        match run::load(&dir) {
            Ok(record) if may_prune(&record, before, only) => old.push(dir),
            Ok(Stored::Validate(run)) => carried.extend(run.carried_from),
            _ => {}
        }
    }
    old.retain(|dir| !carried.contains(&dir.id));
    for dir in old {
        let Ok(_lock) = dir.lock(Duration::ZERO) else {
            continue;
        };
        // It may have been reopened before we had its lock.
        if !run::load(&dir).is_ok_and(|record| may_prune(&record, before, only)) {
            continue;
        }
        if let Ok(run) = run::load_validate(&dir)
            && verdicts::has_unrecorded_failure(&dir, &run)?
        {
            cleaned
                .kept
                .push(format!("run {}: its answers are the only record of a failure", dir.id));
            continue;
        }
        let bytes = agents::prune(&dir, cleaned.dry_run)?;
        if bytes > 0 {
            cleaned.bytes += bytes;
            cleaned.runs.push(dir.id);
        }
    }
    Ok(())
}

/// An open run needs its texts to resume, and one in schema 1 has its findings only in its returns.
fn may_prune(record: &Stored, before: Timestamp, only: Option<&RunId>) -> bool {
    let ended = record.updated().or_else(|| RunId::start_of(record.id().as_str()));
    !record.status().is_open()
        && !matches!(record, Stored::Validate(run) if run.is_in_schema_1())
        && only.is_none_or(|id| id == record.id())
        && ended.is_some_and(|ended| ended < before)
}
