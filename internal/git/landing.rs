//! Moving refs: our fix branches, and the user's branch by fast-forward.

use std::fs::File;
use std::path::PathBuf;

use super::program::{Git, complaint, os_string};
use super::repo::{Head, Repo};
use crate::base::{CommitId, Result, RunId};

/// Whether a whole ref name is that of a branch which holds a run's fixes.
pub(super) fn is_fix_branch(reference: &str) -> bool {
    let branch = reference.strip_prefix("refs/heads/");
    branch.and_then(RunId::of_fix_branch).is_some()
}

impl Repo {
    /// Makes a branch that does not exist yet, and says whether git allowed it.
    pub fn create_branch(&self, branch: &str, commit: &CommitId, lock: &File) -> Result<bool> {
        let reference = format!("refs/heads/{branch}");
        let git = self.git().args(["update-ref", &reference, commit.as_str(), ""]);
        Ok(git.uninterruptible(lock).answer()?.is_some())
    }

    /// The local branches, and their tips.
    pub fn branches(&self) -> Result<Vec<(String, CommitId)>> {
        let git = self.git().args(["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)"]);
        let parse = |line: &str| {
            line.split_once(' ').and_then(|(name, tip)| Some((name.to_owned(), tip.parse().ok()?)))
        };
        Ok(git.arg("refs/heads/").text()?.lines().filter_map(parse).collect())
    }

    /// Whether a branch other than our own, local or remote, has `commit` in its history.
    pub fn is_on_a_users_branch(&self, commit: &CommitId) -> Result<bool> {
        let git =
            self.git().args(["for-each-ref", "--format=%(refname)", "--contains", commit.as_str()]);
        let holders = git.args(["refs/heads/", "refs/remotes/"]).text()?;
        Ok(holders.lines().any(|name| !is_fix_branch(name)))
    }

    /// The top directory of every worktree.
    pub fn worktrees(&self) -> Result<Vec<PathBuf>> {
        let listing = self.git().args(["worktree", "list", "--porcelain"]).bytes()?;
        let paths =
            listing.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"worktree "));
        Ok(paths.map(|path| os_string(path).into()).collect())
    }

    /// Deletes a branch unless it is checked out somewhere; says whether it did.
    pub fn delete_branch(&self, branch: &str) -> Result<bool> {
        Ok(self.git().args(["branch", "-D", "--", branch]).answer()?.is_some())
    }

    /// Fast-forwards `from` to `to`, files included wherever it is checked out. The inner error
    /// says what was in the way, in which case nothing has changed.
    pub fn fast_forward(
        &self,
        from: &Head,
        to: &CommitId,
        lock: &File,
    ) -> Result<Result<(), String>> {
        // Most passes need no fix. A loose ref outranks a packed one, so it can say so without git.
        let loose =
            from.branch.as_ref().map(|branch| self.common_dir.join("refs/heads").join(branch));
        if loose.is_some_and(|path| {
            std::fs::read(path).is_ok_and(|tip| tip.trim_ascii() == to.as_str().as_bytes())
        }) {
            return Ok(Ok(()));
        }
        let here = self.head_now()?.filter(|now| now.branch == from.branch);
        let tip = match (&here, &from.branch) {
            (Some(here), _) => Some(here.commit.clone()),
            (None, Some(branch)) => self.branch_tip(branch)?,
            (None, None) => None,
        };
        let name = from.branch.as_deref().unwrap_or("HEAD");
        match tip {
            Some(tip) if tip == *to => return Ok(Ok(())),
            Some(tip) if tip == from.commit => {}
            Some(tip) => return Ok(Err(format!("{name} has moved to {}", tip.short()))),
            None if from.branch.is_none() => return Ok(Err("HEAD has moved to a branch".into())),
            None => return Ok(Err(format!("{name} no longer exists"))),
        }
        let worktree =
            if here.is_some() { Some(self.root.clone()) } else { self.worktree_on(name)? };
        let git = match worktree {
            // Unless told not to, git overwrites ignored files and may stash the user's edits.
            Some(worktree) => Git::at(&worktree)
                .setting(&format!("branch.{name}.mergeOptions="))
                .args(["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash"])
                .args(["--no-verify-signatures", to.as_str()]),
            // `branch` refuses one that is being rebased or bisected, which `update-ref` would not.
            None => self.git().args(["branch", "--force", "--no-track", "--", name, to.as_str()]),
        };
        let output = git.uninterruptible(lock).output()?;
        Ok(if output.status.success() {
            Ok(())
        } else {
            Err(format!("git says: {}", complaint(&output)))
        })
    }

    fn worktree_on(&self, branch: &str) -> Result<Option<PathBuf>> {
        let reference = format!("refs/heads/{branch}");
        let path =
            self.git().args(["for-each-ref", "--format=%(worktreepath)", &reference]).bytes()?;
        let path = path.trim_ascii_end();
        Ok((!path.is_empty()).then(|| os_string(path).into()))
    }
}
