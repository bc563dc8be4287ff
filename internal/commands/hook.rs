//! `implement hook install` and `implement hook uninstall`.

use serde::Serialize;

use super::context::Context;
use super::hook_file::{HookFile, HookOutcome, hooks_of_worktrees, usual_hooks_dir};
use super::ineffective::warn_of_ineffective;
use crate::base::Result;
use crate::git::Repo;
use crate::run::store::{self, Store};

#[derive(Serialize)]
pub struct HookChange {
    pub path: String,
    pub installed: bool,
    #[serde(skip)]
    pub outcome: HookOutcome,
}

impl HookChange {
    fn new(hook: &HookFile, outcome: HookOutcome) -> Self {
        Self { path: hook.path.to_string_lossy().into_owned(), installed: hook.is_ours(), outcome }
    }
}

pub fn install_hook(context: &Context) -> Result<HookChange> {
    let repo = context.repo()?;
    let hook = HookFile::in_dir(&repo.hooks_dir()?);
    let outcome = hook.install(&repo)?;
    store::write(&Store::new(&repo.common_dir).hook_marker(), "")?;
    warn_of_ineffective(context, Some(&repo), None);
    Ok(HookChange::new(&hook, outcome))
}

/// Also removes a hook that `core.hooksPath` has left behind, and the copies of other worktrees. It reports
/// the first that it has removed.
pub fn uninstall_hook(context: &Context) -> Result<HookChange> {
    let repo = context.repo()?;
    let hook = HookFile::in_dir(&repo.hooks_dir()?);
    let mut was_found = hook.is_ours();
    let mut change = HookChange::new(&hook, hook.uninstall()?);

    let mut others = vec![HookFile::in_dir(&usual_hooks_dir(&repo))];
    for worktree in hooks_of_worktrees(&repo)? {
        let other = HookFile::in_dir(&worktree.dir);
        if !Repo::discover(&worktree.root)?.tracks(&other.path)? {
            others.push(other);
        }
    }
    for other in others {
        if !other.is_ours() {
            continue;
        }
        let outcome = other.uninstall()?;
        if !was_found {
            change = HookChange::new(&other, outcome);
            was_found = true;
        }
    }
    store::remove(&Store::new(&repo.common_dir).hook_marker())?;
    Ok(change)
}
