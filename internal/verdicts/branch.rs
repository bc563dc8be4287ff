//! Which runs belong to a branch.
//!
//! A run does if one of its commits is in the branch's history or reflog, and is not merged. So runs
//! follow an amend, a rebase and a rename, and a new branch with an old name has none.

use std::collections::{BTreeSet, HashSet};
use std::slice;

use super::history::History;
use super::verdict::ChangeVerdict;
use crate::base::{CommitId, Result, RunId};
use crate::git::{self, Objects, Reflog, Repo};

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
    /// What it is called, and has been called.
    names: Vec<String>,
    /// The commits that it has added, and its base.
    worked_on: HashSet<CommitId>,
}

impl BranchRuns {
    pub fn is_own_name(&self, name: Option<&String>) -> bool {
        name.is_some_and(|name| self.names.contains(name))
    }

    /// The reviews of uncommitted work since the branch last passed. They are in no history, so they go by
    /// its name, or by the commit that they were taken on: work is often begun before its branch is.
    pub fn snapshots(&self, history: &History, objects: &Objects) -> BTreeSet<RunId> {
        let passes = history.own().filter(|verdict| {
            !verdict.terms.is_snapshot
                && verdict.claims_a_pass()
                && (self.is_own_name(verdict.branch.as_ref()) || self.ids.contains(&verdict.run))
        });
        let last_pass = passes.map(|verdict| &verdict.run).max();
        let is_here = |snapshot: &ChangeVerdict| {
            self.is_own_name(snapshot.branch.as_ref())
                || objects
                    .first_parent(&snapshot.commit)
                    .is_some_and(|on| self.worked_on.contains(&on))
        };
        let since = history.own().filter(|verdict| Some(&verdict.run) > last_pass);
        since
            .filter(|verdict| verdict.terms.is_snapshot && is_here(verdict))
            .map(|verdict| verdict.run.clone())
            .collect()
    }
}

/// Every commit that one of this repository's runs has reviewed.
pub fn reviewed_commits(history: &History) -> HashSet<&CommitId> {
    history.own().map(|verdict| &verdict.commit).collect()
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
    merged.push(branch.base);
    let own_tips = if is_default { slice::from_ref(branch.head) } else { &tips };
    let above_base = git::reachable(repo, own_tips, &merged, MOST_COMMITS)?;
    let mut names = reflog.former_names.clone();
    names.extend(branch.name.map(str::to_owned));

    let objects = repo.objects()?;
    let is_merged = |commit: &CommitId| {
        target.as_ref().is_some_and(|target| repo.is_ancestor(commit, &target.tip).unwrap_or(false))
    };
    let belongs = |verdict: &ChangeVerdict| {
        if above_base.contains(&verdict.commit) {
            return true;
        }
        if !verdict.branch.as_ref().is_some_and(|name| names.contains(name)) {
            return false;
        }
        // Once git has forgotten the commit, or dropped it from the reflog, the name is all that is left.
        let started = RunId::start_of(verdict.run.as_str());
        let has_gap = reflog.tips.first() != Some(branch.head)
            || (reflog.created < started && started <= reflog.last_moved);
        let is_forgotten =
            || !objects.has_commit(&verdict.commit) || (has_gap && !is_merged(&verdict.commit));
        commits.contains(&verdict.commit)
            || (!verdict.terms.is_snapshot && reflog.created <= started && is_forgotten())
    };

    let mut verdicts: Vec<&ChangeVerdict> =
        history.own().filter(|verdict| belongs(verdict)).collect();
    // The default branch goes on for ever, so there a piece of work ends at a pass that the review builds on.
    if is_default {
        let behind = verdicts.iter().filter(|verdict| !above_base.contains(&verdict.commit));
        let head_tree = objects.tree_id(branch.head)?;
        let passes = behind.filter(|old| old.claims_a_pass() && old.fingerprint.tree != head_tree);
        let last_pass = passes.map(|verdict| &verdict.run).max();
        verdicts.retain(|verdict| {
            Some(&verdict.run) > last_pass || above_base.contains(&verdict.commit)
        });
    }
    let mut ids: Vec<RunId> = verdicts.iter().map(|verdict| verdict.run.clone()).collect();
    ids.sort_unstable_by(|one, other| other.cmp(one));
    ids.dedup();
    let mut worked_on = above_base;
    worked_on.insert(branch.base.clone());
    Ok(BranchRuns { ids, commits, names, worked_on })
}
