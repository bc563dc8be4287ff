//! Where a verification starts, and where a review does on the default branch. There a commit is its
//! own merge base, so git cannot say.

use std::collections::HashSet;

use super::history::History;
use super::policy::Policy;
use super::verdict::{Outcome, Verdict};
use super::verify::{Verifier, VerifyOptions};
use crate::base::{CommitId, Result};
use crate::git::{Branch, Repo};
use crate::run;
use crate::run::store::Store;

/// How far back a review of published commits looks for earlier runs.
const RECENT_COMMITS: usize = 2000;

/// The commit from which passes must cover all work.
pub enum Start {
    MergeBase(CommitId),
    /// The destination has the work already, so it is answered for since it was first reviewed.
    EarliestRun(CommitId),
}

impl Start {
    pub fn commit(&self) -> &CommitId {
        let (Self::MergeBase(commit) | Self::EarliestRun(commit)) = self;
        commit
    }
}

impl History {
    /// Where `head` is verified from. `None` if the destination has it, and no run began before it.
    ///
    /// A run of any branch counts, because that may have been merged, squashed or picked from since.
    pub fn start(
        &self,
        repo: &Repo,
        head: &CommitId,
        merge_base: &CommitId,
    ) -> Result<Option<Start>> {
        if merge_base != head {
            return Ok(Some(Start::MergeBase(merge_base.clone())));
        }
        earliest_run(repo, head, self.own())
    }

    /// The base for a review of `head`, which the default `branch` has: the newest commit that passes
    /// lead up to without a gap. With no run to go by it is the parent, and `None` for a first commit.
    pub fn base_on_default_branch(
        &self,
        repo: &Repo,
        head: &CommitId,
        branch: &Branch,
    ) -> Result<Option<CommitId>> {
        let recent = repo.first_parents(head, RECENT_COMMITS)?;
        let parent = recent.get(1).cloned();
        let recent: HashSet<CommitId> = recent.into_iter().collect();
        // A run of another branch is no reason to pay for all that a team has published since.
        let counts = |verdict: &&Verdict| {
            branch.remote.is_none()
                || verdict.branch.as_ref() == Some(&branch.name)
                || recent.contains(&verdict.commit)
        };
        let Some(start) = earliest_run(repo, head, self.own().filter(counts))? else {
            return Ok(parent);
        };
        // No pass meets a policy that cannot be read, and that is for `verify` to report.
        let Ok(policy) = Policy::of(repo, branch, None) else {
            return Ok(Some(start.commit().clone()));
        };
        let verifier = Verifier::new(repo, self, &policy, VerifyOptions::default(), &start, head)?;
        verifier.base_to_review().map(Some)
    }

    /// Whether passes lead from `start` to `base`, so that one from there to `head` would be enough.
    pub fn leads_to(
        &self,
        repo: &Repo,
        policy: &Policy,
        start: &Start,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<bool> {
        Verifier::new(repo, self, policy, VerifyOptions::default(), start, head)?.reaches(base)
    }

    /// The base from which `task` was written, if `head` is its result and has passed.
    pub fn base_of_task(&self, repo: &Repo, head: &CommitId, task: &str) -> Option<CommitId> {
        let newest = self
            .own()
            .find(|verdict| verdict.commit == *head && verdict.outcome != Outcome::Open)?;
        let run = run::load_validate(&Store::new(&repo.common_dir).dir(&newest.run)).ok()?;
        (newest.accepts() && run.task.as_deref() == Some(task)).then_some(run.base)
    }
}

/// The oldest place before `head` at which one of `verdicts` began. For a base that has been rewritten
/// since, that is where it leaves the history of `head`.
fn earliest_run<'a>(
    repo: &Repo,
    head: &CommitId,
    verdicts: impl Iterator<Item = &'a Verdict>,
) -> Result<Option<Start>> {
    let objects = repo.objects()?;
    let mut bases: HashSet<&CommitId> = verdicts.map(|verdict| &verdict.base).collect();
    bases.retain(|base| objects.has_commit(base));
    Ok(repo.oldest_fork(head, &bases)?.map(Start::EarliestRun))
}
