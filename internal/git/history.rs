//! Questions about history: merge bases, ancestry and commit messages.

use std::collections::{HashMap, HashSet};

use super::program::{fields, object_id};
use super::repo::Repo;
use crate::base::{CommitId, Error, Result, Stage, text};

/// A brief lists this many commit messages, the newest ones.
const MOST_MESSAGES: usize = 100;

impl Repo {
    /// Where `head` left `base`, which the user knows as `name`.
    pub fn merge_base(&self, base: &CommitId, head: &CommitId, name: &str) -> Result<CommitId> {
        if base == head || !self.shallow && self.objects()?.is_just_behind(base, head) {
            return Ok(base.clone());
        }
        match self.git().args(["merge-base", base.as_str(), head.as_str()]).answer()? {
            Some(found) => object_id(&found),
            None => {
                Err(self
                    .missing_history(&format!("{} has no merge base with {name}", head.short())))
            }
        }
    }

    /// The refusal for a base that cannot be found, with the cure that fits this clone.
    pub fn missing_history(&self, message: &str) -> Error {
        let (kind, deepen) = match self.shallow {
            true => ("shallow", " --unshallow"),
            false => ("single-branch", ""),
        };
        let fetch = match self.wiring.single_branch() {
            Some((remote, _)) => {
                let remote = text::shell_word(remote);
                format!("git remote set-branches {remote} '*' && git fetch{deepen} {remote}")
            }
            None if self.shallow => "git fetch --unshallow".to_owned(),
            None => {
                let hint = "fetch the branch to compare against, or name a commit with --base REV";
                return Error::refused(Stage::Repository, message, hint);
            }
        };
        let hint = format!("fetch the history with `{fetch}` (in CI: fetch-depth 0)");
        Error::refused(Stage::Repository, format!("{message} in this {kind} clone"), hint)
    }

    /// Whether `commit` is `descendant` or part of its history. A missing commit is not.
    pub fn is_ancestor(&self, commit: &CommitId, descendant: &CommitId) -> Result<bool> {
        let git = self.git().args(["merge-base", "--is-ancestor"]);
        Ok(commit == descendant
            || git.args([commit.as_str(), descendant.as_str()]).answer()?.is_some())
    }

    /// `head` and its first parents, up to `most` commits in all.
    pub fn first_parents(&self, head: &CommitId, most: usize) -> Result<Vec<CommitId>> {
        let most = format!("--max-count={most}");
        let git = self.git().args(["rev-list", "--first-parent", &most, head.as_str(), "--"]);
        git.text()?.lines().map(object_id).collect()
    }

    /// The oldest commit before `head`, along its first parents, that one of `others` is or branches off.
    pub fn oldest_fork(
        &self,
        head: &CommitId,
        others: &HashSet<&CommitId>,
    ) -> Result<Option<CommitId>> {
        if others.is_empty() {
            return Ok(None);
        }
        let mut tips = format!("{head}\n");
        for other in others {
            tips += &format!("{other}\n");
        }
        let git = self.git().args(["rev-list", "--first-parent", "--parents", "--stdin"]);
        let listing = git.input(tips).text()?;
        let mut parents = HashMap::new();
        for line in listing.lines() {
            let mut commits = line.split(' ');
            parents.extend(commits.next().zip(commits.next()));
        }
        let walk = |from| std::iter::successors(Some(from), |commit| parents.get(commit).copied());
        let line: Vec<&str> = walk(head.as_str()).collect();
        let depths: HashMap<&str, usize> = line.iter().copied().zip(0..).collect();
        let mut deepest = 0;
        for other in others {
            let depth = walk(other.as_str()).find_map(|commit| depths.get(commit));
            deepest = deepest.max(depth.copied().unwrap_or_default());
        }
        if deepest == 0 {
            return Ok(None);
        }
        object_id(line[deepest]).map(Some)
    }

    /// The commit that the history of `head` begins with, if that has no files.
    pub fn empty_root(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let git = self.git().args(["rev-list", "--first-parent", "--max-parents=0"]);
        let root: CommitId = git.args([head.as_str(), "--"]).commit()?;
        let files = self.git().args(["ls-tree", "--full-tree", root.as_str()]);
        if files.bytes()?.is_empty() {
            return Ok(Some(root));
        }
        Ok(None)
    }

    /// The commits that `head` has and `base` lacks, newest first.
    pub fn commits_between(&self, base: &CommitId, head: &CommitId) -> Result<Vec<CommitId>> {
        self.git()
            .args(["rev-list", &format!("{base}..{head}"), "--"])
            .text()?
            .lines()
            .map(object_id)
            .collect()
    }

    /// The local branches whose tip is `commit`.
    pub fn branches_at(&self, commit: &CommitId) -> Result<Vec<String>> {
        let branches = self.branches()?.into_iter();
        Ok(branches.filter(|(_, tip)| tip == commit).map(|(name, _)| name).collect())
    }

    /// The messages of the commits after `base`, oldest first.
    pub fn messages(&self, base: &CommitId, head: &CommitId) -> Result<Vec<String>> {
        if let Some(messages) = self.objects()?.messages_just_after(base, head) {
            return Ok(messages);
        }
        let output = self
            .git()
            .args(["rev-list", "--reverse", "--encoding=UTF-8", "--format=%B%x00"])
            .args([format!("--max-count={MOST_MESSAGES}"), format!("{base}..{head}"), "--".into()])
            .bytes()?;
        let message = |entry: &[u8]| {
            let entry = String::from_utf8_lossy(entry);
            let (_commit_line, message) = entry.trim().split_once('\n')?;
            Some(message.to_owned())
        };
        Ok(fields(&output).filter_map(message).collect())
    }
}
