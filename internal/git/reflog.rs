//! Where a branch has been, and what it has been called.

use std::collections::HashSet;

use jiff::Timestamp;

use super::program::object_id;
use super::repo::Repo;
use crate::base::{CommitId, Result};

/// What git remembers of a branch. It is empty for one that does not exist, or whose log has expired.
#[derive(Default)]
pub struct Reflog {
    /// Each commit that it has pointed to, the newest first.
    pub tips: Vec<CommitId>,
    pub former_names: Vec<String>,
    /// When it was made, if the log goes back that far.
    pub created: Option<Timestamp>,
    pub last_moved: Option<Timestamp>,
}

impl Reflog {
    pub fn of(repo: &Repo, branch: &str) -> Result<Self> {
        let listing = repo
            .git()
            .args(["log", "--walk-reflogs", "--no-show-signature", "--date=unix"])
            .args(["--format=%H %gd %gs", &format!("refs/heads/{branch}"), "--"])
            .answer()?;
        Ok(Self::parse(&listing.unwrap_or_default()))
    }

    /// Each line is a commit, `BRANCH@{SECONDS}`, and git's words for what happened, which it never translates.
    fn parse(listing: &str) -> Self {
        let mut reflog = Self::default();
        for line in listing.lines() {
            let mut fields = line.splitn(3, ' ');
            reflog.tips.extend(fields.next().and_then(|commit| commit.parse().ok()));
            let selector = fields.next().unwrap_or_default();
            let event = fields.next().unwrap_or_default();
            if let Some(names) = event.strip_prefix("Branch: renamed refs/heads/")
                && let Some((former, _)) = names.split_once(' ')
            {
                reflog.former_names.push(former.to_owned());
            }
            reflog.last_moved = reflog.last_moved.max(time_in(selector));
            if event.starts_with("branch: Created") {
                reflog.created = time_in(selector);
            }
        }
        reflog
    }
}

fn time_in(selector: &str) -> Option<Timestamp> {
    let (_, seconds) = selector.strip_suffix('}')?.rsplit_once('{')?;
    Timestamp::from_second(seconds.parse().ok()?).ok()
}

/// The newest `most` commits that one of `tips` has in its history and none of `hidden` has.
pub fn reachable(
    repo: &Repo,
    tips: &[CommitId],
    hidden: &[&CommitId],
    most: usize,
) -> Result<HashSet<CommitId>> {
    let mut revisions = String::new();
    for tip in tips {
        revisions += &format!("{tip}\n");
    }
    for commit in hidden {
        revisions += &format!("^{commit}\n");
    }
    let limit = format!("--max-count={most}");
    let git = repo.git().args(["rev-list", "--ignore-missing", &limit, "--stdin"]);
    git.input(revisions).text()?.lines().map(object_id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_gives_tips_names_and_the_time_of_creation() {
        let commit = "1".repeat(40);
        let reflog = Reflog::parse(&format!(
            "{commit} new@{{30}} Branch: renamed refs/heads/old to refs/heads/new\n\
             {commit} new@{{20}} commit: Branch: renamed refs/heads/joke to refs/heads/new\n\
             {commit} new@{{10}} branch: Created from HEAD"
        ));
        assert_eq!(reflog.tips.len(), 3);
        assert_eq!(reflog.former_names, ["old"]);
        assert_eq!(reflog.created.map(Timestamp::as_second), Some(10));
    }
}
