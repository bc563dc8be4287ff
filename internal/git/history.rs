//! Questions about history: the default branch, merge bases, ancestry and commit messages.

use std::collections::HashSet;

use super::landing::is_fix_branch;
use super::program::{commit_id, fields};
use super::repo::Repo;
use crate::shared::{CommitId, Error, Result, Stage};

/// The branch that work is merged into.
#[derive(Clone, Debug)]
pub struct DefaultBranch {
    /// Without its remote: `main`.
    pub name: String,
    pub commit: CommitId,
    pub is_remote: bool,
}

/// A brief lists this many commit messages, the newest ones.
const MOST_MESSAGES: usize = 100;

impl Repo {
    /// The remote's default branch, else `main` or `master`, else a likely name, else the branch
    /// that the repository began on or the only other one.
    pub fn default_branch(&self) -> Result<DefaultBranch> {
        self.find_default_branch()?
            .ok_or_else(|| self.missing_history("no default branch was found"))
    }

    fn find_default_branch(&self) -> Result<Option<DefaultBranch>> {
        if let Some(found) = self.first_branch_of(&["HEAD", "main", "master"])? {
            return Ok(Some(found));
        }
        let preferred = self
            .setting("init.defaultBranch")?
            .unwrap_or_else(|| "trunk".into());
        if let Some(found) = self.first_branch_of(&[&preferred, "trunk", "develop"])? {
            return Ok(Some(found));
        }
        let mut branches = self.refs(["refs/heads/"])?;
        branches.retain(|(name, _)| !is_fix_branch(name));
        let first = self.first_branch_ever()?;
        if let Some(position) = branches
            .iter()
            .position(|(name, _)| Some(name) == first.as_ref())
        {
            return Ok(Some(branches.swap_remove(position).1));
        }
        if branches.len() > 1 {
            let current = self.head()?.branch.as_ref();
            branches.retain(|(_, branch)| Some(&branch.name) != current);
        }
        Ok(branches
            .pop()
            .filter(|_| branches.is_empty())
            .map(|(_, only)| only))
    }

    /// The ref that took the repository's first commit, for as long as its reflog remembers.
    fn first_branch_ever(&self) -> Result<Option<String>> {
        let git = self
            .git()
            .args(["log", "--walk-reflogs", "--glob=refs/heads", "--format=%gD"]);
        let git = git.args([
            "--no-show-signature",
            "--basic-regexp",
            "--grep-reflog=^commit (initial)",
        ]);
        let entries = git.answer()?.unwrap_or_default();
        let oldest = entries
            .lines()
            .last()
            .and_then(|entry| entry.rsplit_once("@{"));
        Ok(oldest.map(|(reference, _)| reference.to_owned()))
    }

    /// Remote branches come before local ones, and `origin` before other remotes.
    fn first_branch_of(&self, names: &[&str]) -> Result<Option<DefaultBranch>> {
        let patterns = |name| {
            [
                format!("refs/remotes/*/{name}"),
                format!("refs/heads/{name}"),
            ]
        };
        let found = self.refs(names.iter().flat_map(patterns))?;
        let rank = |reference: &str| {
            let place = names
                .iter()
                .position(|name| reference.ends_with(&format!("/{name}")));
            let is_local = reference.starts_with("refs/heads/");
            (
                is_local,
                !reference.starts_with("refs/remotes/origin/"),
                place,
            )
        };
        // A pattern also matches what lies below it, such as `refs/heads/main/old`.
        let ranked = found
            .into_iter()
            .map(|(reference, branch)| (rank(&reference), branch));
        Ok(ranked
            .filter(|(rank, _)| rank.2.is_some())
            .min_by_key(|(rank, _)| *rank)
            .map(|best| best.1))
    }

    fn refs<S: AsRef<std::ffi::OsStr>>(
        &self,
        patterns: impl IntoIterator<Item = S>,
    ) -> Result<Vec<(String, DefaultBranch)>> {
        let git = self.git().args([
            "for-each-ref",
            "--format=%(objectname) %(refname) %(symref)",
        ]);
        let parse = |line: &str| {
            let mut words = line.split_whitespace();
            let (commit, reference) = (words.next()?.parse().ok()?, words.next()?);
            let target = words.next().unwrap_or(reference);
            let name = match target.strip_prefix("refs/remotes/") {
                Some(remote_branch) => remote_branch.split_once('/')?.1,
                None => target.strip_prefix("refs/heads/")?,
            };
            Some((
                reference.to_owned(),
                DefaultBranch {
                    name: name.to_owned(),
                    is_remote: reference.starts_with("refs/remotes/"),
                    commit,
                },
            ))
        };
        Ok(git
            .args(patterns)
            .text()?
            .lines()
            .filter_map(parse)
            .collect())
    }

    /// Where `head` left `base`, which the user knows as `name`.
    pub fn merge_base(&self, base: &CommitId, head: &CommitId, name: &str) -> Result<CommitId> {
        if base == head || !self.shallow && self.objects()?.is_just_behind(base, head) {
            return Ok(base.clone());
        }
        match self
            .git()
            .args(["merge-base", base.as_str(), head.as_str()])
            .answer()?
        {
            Some(found) => commit_id(&found),
            None => {
                Err(self
                    .missing_history(&format!("{} has no merge base with {name}", head.short())))
            }
        }
    }

    /// The refusal for a base that cannot be found, with the cure that fits this clone.
    pub fn missing_history(&self, message: &str) -> Error {
        if self.shallow {
            let message = format!("{message} in this shallow clone");
            let hint = "fetch the history with `git fetch --unshallow` (in CI: fetch-depth 0)";
            return Error::refused(Stage::Repository, message, hint);
        }
        Error::refused(
            Stage::Repository,
            message,
            "name the commit to compare against with --base REV",
        )
    }

    /// Whether `commit` is `descendant` or part of its history. A missing commit is not.
    pub fn is_ancestor(&self, commit: &CommitId, descendant: &CommitId) -> Result<bool> {
        let git = self.git().args(["merge-base", "--is-ancestor"]);
        Ok(commit == descendant
            || git
                .args([commit.as_str(), descendant.as_str()])
                .answer()?
                .is_some())
    }

    /// `head` and up to `most` commits in all of its history, children before parents.
    pub fn ancestry(&self, head: &CommitId, most: usize) -> Result<Vec<CommitId>> {
        let git = self
            .git()
            .args(["rev-list", "--date-order", &format!("--max-count={most}")]);
        git.args([head.as_str(), "--"])
            .text()?
            .lines()
            .map(commit_id)
            .collect()
    }

    /// The commits that `head` has and `base` lacks.
    pub fn commits_between(&self, base: &CommitId, head: &CommitId) -> Result<HashSet<CommitId>> {
        self.git()
            .args(["rev-list", &format!("{base}..{head}"), "--"])
            .text()?
            .lines()
            .map(commit_id)
            .collect()
    }

    /// The local branches whose tip is `commit`.
    pub fn branches_at(&self, commit: &CommitId) -> Result<Vec<String>> {
        let branches = self.branches()?.into_iter();
        Ok(branches
            .filter(|(_, tip)| tip == commit)
            .map(|(name, _)| name)
            .collect())
    }

    /// The messages of the commits after `base`, oldest first.
    pub fn messages(&self, base: &CommitId, head: &CommitId) -> Result<Vec<String>> {
        if let Some(messages) = self.objects()?.messages_just_after(base, head) {
            return Ok(messages);
        }
        let output = self
            .git()
            .args([
                "rev-list",
                "--reverse",
                "--encoding=UTF-8",
                "--format=%B%x00",
            ])
            .args([
                format!("--max-count={MOST_MESSAGES}"),
                format!("{base}..{head}"),
                "--".into(),
            ])
            .bytes()?;
        let message = |entry: &[u8]| {
            let entry = String::from_utf8_lossy(entry);
            let (_commit_line, message) = entry.trim().split_once('\n')?;
            Some(message.to_owned())
        };
        Ok(fields(&output).filter_map(message).collect())
    }
}
