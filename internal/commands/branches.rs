//! The branches that have been reviewed, each with its runs.

use std::collections::HashMap;

use crate::base::{CommitId, Result, RunId};
use crate::git::{self, Repo};
use crate::run::store::Store;
use crate::run::{self, IndexEntry, Run, Stored};
use crate::verdicts::{self, BranchRuns, BranchTip, History};

/// How many of a branch's newest runs are searched for the one that says where it stands.
const RUNS_SEARCHED: usize = 50;

pub(super) struct LocalBranch {
    pub name: String,
    tip: CommitId,
}

/// The local branches that may have runs: the one that is checked out, and then the most recently
/// reviewed. `listed` is the index, newest first.
pub(super) fn candidates(
    repo: &Repo,
    history: &History,
    listed: &[IndexEntry],
) -> Result<Vec<LocalBranch>> {
    let checked_out = repo.checked_out();
    let mut recency = HashMap::new();
    for (position, entry) in listed.iter().enumerate() {
        recency.entry(entry.branch.as_deref()).or_insert(position);
    }
    // A branch that has been renamed is known by its commit.
    let reviewed = verdicts::reviewed_commits(history);
    let mut branches = Vec::new();
    for (name, tip) in repo.branches()? {
        let is_known = recency.contains_key(&Some(name.as_str())) || reviewed.contains(&tip);
        if Some(name.as_str()) == checked_out || (is_known && RunId::of_fix_branch(&name).is_none())
        {
            branches.push(LocalBranch { name, tip });
        }
    }
    branches.sort_by_cached_key(|branch| {
        let name = Some(branch.name.as_str());
        (name != checked_out, recency.get(&name).copied().unwrap_or(usize::MAX))
    });
    Ok(branches)
}

impl LocalBranch {
    pub fn named(repo: &Repo, name: &str) -> Result<Option<Self>> {
        let found = repo.branches()?.into_iter().find(|(known, _)| known == name);
        Ok(found.map(|(name, tip)| Self { name, tip }))
    }

    pub fn runs(
        &self,
        repo: &Repo,
        history: &History,
        listed: &[IndexEntry],
    ) -> Result<BranchRuns> {
        let base =
            git::destination(repo, None, &self.tip).map_or(self.tip.clone(), |found| found.base);
        let tip = BranchTip { name: Some(&self.name), head: &self.tip, base: &base };
        let mut runs = verdicts::runs_of_branch(history, repo, &tip)?;
        // A run that has not got to its first round has no verdict to be found by.
        if let Some(entry) = listed.iter().find(|entry| entry.is_on(Some(&self.name)))
            && !runs.ids.contains(&entry.run)
            && run::load(&entry.dir(repo)).is_ok_and(|record| record.status().is_open())
        {
            runs.ids.insert(0, entry.run.clone());
        }
        Ok(runs)
    }

    /// The run that says where the branch stands: its newest that is open or is about its tip, or else its
    /// newest. The runs of a branch that it is stacked on say nothing of it.
    pub fn latest_run(&self, repo: &Repo, runs: &BranchRuns) -> Option<Box<Run>> {
        let store = Store::new(&repo.common_dir);
        let mut own = Vec::new();
        for id in runs.ids.iter().take(RUNS_SEARCHED) {
            if let Ok(Stored::Validate(mut run)) = run::load(&store.dir(id))
                && !run.subject.is_snapshot()
                && (run.branch.as_ref() == Some(&self.name)
                    || runs.is_own_name(run.branch.as_ref()))
            {
                run.branch = Some(self.name.clone());
                if (own.is_empty() && run.status.is_open())
                    || [&run.start_head, &run.head].contains(&&self.tip)
                {
                    return Some(run);
                }
                own.push(run);
            }
        }
        own.into_iter().next()
    }
}
