//! Which commits are to be reviewed.

use super::{Options, Scope};
use crate::git::{Repo, Snapshot};
use crate::shared::{CommitId, Result};
use crate::verdicts::History;

pub(super) struct Target {
    pub branch: Option<String>,
    pub head: CommitId,
    pub withheld: Vec<String>,
}

impl Target {
    pub fn find(repo: &Repo, scope: &Scope) -> Result<Self> {
        if let Scope::Head(revision) = scope {
            let head = repo.resolve(revision, "--head")?;
            return Ok(Self {
                branch: repo.branch_named(revision)?,
                head,
                withheld: Vec::new(),
            });
        }
        let checked_out = repo.head()?;
        repo.ensure_settled()?;
        let Snapshot { commit, withheld } = match scope {
            Scope::Staged => repo.snapshot_staged()?,
            Scope::Uncommitted => repo.snapshot_uncommitted()?,
            _ => Snapshot {
                commit: checked_out.commit.clone(),
                withheld: Vec::new(),
            },
        };
        Ok(Self {
            branch: checked_out.branch.clone(),
            head: commit,
            withheld,
        })
    }

    pub fn base(&self, repo: &Repo, options: &Options) -> Result<CommitId> {
        if let Some(named) = &options.base {
            return repo.merge_base(&repo.resolve(named, "--base")?, &self.head, named);
        }
        if matches!(options.scope, Scope::Staged | Scope::Uncommitted) {
            return Ok(repo.head()?.commit.clone());
        }
        let default = repo.default_branch()?;
        let base = repo.merge_base(&default.commit, &self.head, &default.name)?;
        if base != self.head || self.branch.as_ref() != Some(&default.name) {
            return Ok(base);
        }
        let history = History::load(repo)?;
        if let Some(task) = &options.task {
            // A task that has just landed here is recognised, not written a second time.
            return Ok(history.base_of_task(&self.head, task).unwrap_or(base));
        }
        match history.last_passed(repo, &self.head)? {
            Some(passed) => Ok(passed),
            None => repo.find(&format!("{}~1", self.head))?.ok_or_else(|| {
                repo.missing_history(&format!(
                    "{} has no earlier commit to compare against",
                    default.name
                ))
            }),
        }
    }
}
