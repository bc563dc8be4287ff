//! The gate in git: whether commits have passed. No model is called.

use super::Engine;
use crate::config::Flags;
use crate::git::Repo;
use crate::settings;
use crate::shared::{CommitId, Result, Role};
use crate::verdicts::{History, Verification};

impl Engine {
    /// Verifies `revision` from its merge base with `base`, or with the default branch.
    pub fn verify(
        &self,
        revision: &str,
        base: Option<&str>,
        config_ref: Option<&str>,
    ) -> Result<Verification> {
        let repo = self.repo()?;
        let commit = repo.resolve(revision, "the revision")?;
        let base = match base {
            Some(named) => repo.merge_base(&repo.resolve(named, "--base")?, &commit, named)?,
            None => {
                let default = repo.default_branch()?;
                repo.merge_base(&default.commit, &commit, &default.name)?
            }
        };
        History::load(&repo)?.verify(&repo, &commit, &base, &roles(&repo, config_ref)?)
    }

    /// Verifies each branch in `refs`, the list that git gives a pre-push hook.
    pub fn verify_push(&self, refs: &str) -> Result<Vec<(String, Verification)>> {
        let repo = &self.repo()?;
        let history = History::load(repo)?;
        let mut results = Vec::new();
        for line in refs.lines() {
            let [.., local, remote_ref, remote] = line.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            // Tags and deletions bring no new work to a branch.
            let Some(branch) = remote_ref
                .strip_prefix("refs/heads/")
                .filter(|_| local.contains(|digit| digit != '0'))
            else {
                continue;
            };
            let commit = repo.resolve(local, "the pushed commit")?;
            if let Some(base) = unpublished_since(repo, branch, &commit, remote)? {
                let verification = history.verify(repo, &commit, &base, &roles(repo, None)?)?;
                results.push((branch.to_owned(), verification));
            }
        }
        Ok(results)
    }
}

fn roles(repo: &Repo, config_ref: Option<&str>) -> Result<Vec<Role>> {
    let resolved = settings::resolve(Some(repo), config_ref, &Flags::default())?;
    Ok(resolved.settings.review.roles.value)
}

/// The base that a pushed commit must be covered from; `None` if the remote's default branch has it.
fn unpublished_since(
    repo: &Repo,
    branch: &str,
    commit: &CommitId,
    remote: &str,
) -> Result<Option<CommitId>> {
    let default = repo.default_branch()?;
    let theirs = if branch == default.name {
        repo.find(remote)?
    } else {
        None
    };
    let is_published = theirs.is_some() || default.is_remote;
    let base = repo.merge_base(&theirs.unwrap_or(default.commit), commit, &default.name)?;
    Ok(Some(base).filter(|base| !(is_published && base == commit)))
}
