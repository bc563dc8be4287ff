//! Which commits are to be reviewed.

use super::{Options, Scope};
use crate::base::{CommitId, Result};
use crate::git::{Branch, Destination, LeftOut, Repo, Snapshot};
use crate::run::PullRef;
use crate::verdicts::History;

pub(super) struct Target {
    pub branch: Option<String>,
    pub head: CommitId,
    pub left_out: LeftOut,
}

impl Target {
    pub fn find(repo: &Repo, options: &Options) -> Result<Self> {
        let scope = &options.scope;
        if let Scope::Head(revision) = scope {
            let head = repo.resolve(revision, "--head")?;
            return Ok(Self {
                branch: options.pull.as_ref().map(PullRef::label).or(repo.branch_named(revision)?),
                head,
                left_out: LeftOut::default(),
            });
        }
        let checked_out = repo.head()?;
        repo.ensure_settled()?;
        let Snapshot { commit, left_out } = match scope {
            Scope::Staged => repo.snapshot_staged()?,
            Scope::Uncommitted => repo.snapshot_uncommitted()?,
            _ => Snapshot { commit: checked_out.commit.clone(), left_out: LeftOut::default() },
        };
        Ok(Self { branch: checked_out.branch.clone(), head: commit, left_out })
    }

    /// The base, and the branch whose policy the change will be held to, if that can be told.
    pub fn base(&self, repo: &Repo, options: &Options) -> Result<(CommitId, Option<Branch>)> {
        let destination = repo.destination(options.base.as_deref(), &self.head);
        if options.base.is_none() && options.scope.subject().is_snapshot() {
            return Ok((repo.head()?.commit.clone(), destination.ok().map(|it| it.branch)));
        }
        let Destination { branch, base } = destination?;
        if options.base.is_some() {
            return Ok((base, Some(branch)));
        }
        let mut base = repo.nearest_fork_point(&base, &self.head)?;
        if base == self.head && self.branch.as_ref() == Some(&branch.name) {
            base = self.base_on_default_branch(repo, options, &branch)?;
        }
        Ok((base, Some(branch)))
    }

    fn base_on_default_branch(
        &self,
        repo: &Repo,
        options: &Options,
        branch: &Branch,
    ) -> Result<CommitId> {
        let history = History::load(repo)?;
        if let Some(task) = &options.task {
            // A task that has just landed here is recognised, not written a second time.
            let base = history.base_of_task(repo, &self.head, task);
            return Ok(base.unwrap_or_else(|| self.head.clone()));
        }
        let base = history.base_on_default_branch(repo, &self.head, branch)?;
        base.ok_or_else(|| {
            let name = &branch.name;
            repo.missing_history(&format!("{name} has no earlier commit to compare against"))
        })
    }
}

/// The base and the head of what `options` ask to have reviewed.
pub fn range(repo: &Repo, options: &Options) -> Result<(CommitId, CommitId)> {
    let target = Target::find(repo, options)?;
    Ok((target.base(repo, options)?.0, target.head))
}
