//! Which runs belong to a branch.
//!
//! A run does if one of its commits is in the branch's history or reflog, and is not merged. So runs
//! follow an amend, a rebase and a rename, and a new branch with an old name has none.

use std::collections::HashSet;

use super::history::History;
use super::verdict::ChangeVerdict;
use crate::base::{CommitId, Result, RunId};
use crate::git::{self, Reflog, Repo};

/// How far back the history of a branch is searched.
const MOST_COMMITS: usize = 5000;

/// A branch, as a review of it is about to start.
pub struct BranchTip<'a> {
    /// `None` for a detached HEAD, which has only its history.
    pub name: Option<&'a str>,
    pub head: &'a CommitId,
    /// Where that review starts.
    pub base: &'a CommitId,
}

#[derive(Default)]
pub struct BranchRuns {
    /// Newest first.
    pub ids: Vec<RunId>,
    /// The commits that the branch has, or has had, and that are not merged.
    pub commits: HashSet<CommitId>,
}

pub fn runs_of_branch(history: &History, repo: &Repo, branch: &BranchTip) -> Result<BranchRuns> {
    if history.own().next().is_none() {
        return Ok(BranchRuns::default());
    }
    let reflog = match branch.name {
        Some(name) => Reflog::of(repo, name)?,
        None => Reflog::default(),
    };
    let mut tips = reflog.tips.clone();
    tips.push(branch.head.clone());

    let target = git::destination(repo, None, branch.head).ok().map(|found| found.branch);
    let is_default =
        target.as_ref().is_some_and(|target| Some(target.name.as_str()) == branch.name);
    let mut merged = Vec::new();
    if !is_default {
        merged.push(target.as_ref().map_or(branch.base, |target| &target.tip));
    }
    let commits = git::reachable(repo, &tips, &merged, MOST_COMMITS)?;
    // Below the base lies other people's work, which may be merged into another target.
    let mut above_base = HashSet::new();
    if !is_default {
        merged.push(branch.base);
        above_base = git::reachable(repo, &tips, &merged, MOST_COMMITS)?;
    }

    let objects = repo.objects()?;
    let is_merged = |commit: &CommitId| {
        target.as_ref().is_some_and(|target| repo.is_ancestor(commit, &target.tip).unwrap_or(false))
    };
    let belongs = |verdict: &ChangeVerdict| {
        if above_base.contains(&verdict.commit) {
            return true;
        }
        let Some(name) = &verdict.branch else {
            return false;
        };
        if Some(name.as_str()) != branch.name && !reflog.former_names.contains(name) {
            return false;
        }
        // Once git has forgotten the commit, the name is all that is left to go by.
        let is_forgotten = || {
            !objects.has_commit(&verdict.commit)
                || (reflog.tips.is_empty() && !is_merged(&verdict.commit))
        };
        let is_old_enough = reflog.created <= RunId::start_of(verdict.run.as_str());
        commits.contains(&verdict.commit)
            || (!verdict.terms.is_snapshot && is_old_enough && is_forgotten())
    };

    let head_tree = objects.tree_id(branch.head)?;
    let mut ids = Vec::new();
    let mut last_pass = None;
    for verdict in history.own().filter(|verdict| belongs(verdict)) {
        ids.push(verdict.run.clone());
        // The default branch goes on for ever, so there a piece of work ends at its pass.
        if is_default && verdict.claims_a_pass() && verdict.fingerprint.tree != head_tree {
            last_pass = last_pass.max(Some(&verdict.run));
        }
    }
    ids.retain(|id| Some(id) > last_pass);
    ids.sort_unstable_by(|one, other| other.cmp(one));
    ids.dedup();
    Ok(BranchRuns { ids, commits })
}
