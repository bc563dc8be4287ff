//! Listing a stretch of history.

use super::repo::Repo;
use crate::base::{CommitId, Error, Result, Stage};

#[derive(Clone, Debug)]
pub struct LoggedCommit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    pub subject: String,
}

/// The commits that `tip` has and `floor` lacks, newest first.
pub fn log(repo: &Repo, tip: &CommitId, floor: Option<&CommitId>) -> Result<Vec<LoggedCommit>> {
    let listing = repo
        .git()
        .args(["rev-list", "--encoding=UTF-8", "--format=%H %P%x00%s", tip.as_str()])
        .args(floor.map(|floor| format!("^{floor}")))
        .arg("--")
        .text()?;
    // Git heads each entry with `commit <id>`, which does not parse and so drops out.
    Ok(listing.lines().filter_map(parse).collect())
}

fn parse(line: &str) -> Option<LoggedCommit> {
    let (ids, subject) = line.split_once('\0')?;
    let mut ids = ids.split_whitespace().filter_map(|id| id.parse().ok());
    Some(LoggedCommit { id: ids.next()?, parents: ids.collect(), subject: subject.to_owned() })
}

/// Refuses a shallow clone, in which every old line seems to come from the oldest commit that it has.
pub fn ensure_whole_history(repo: &Repo) -> Result<()> {
    if !repo.is_shallow {
        return Ok(());
    }
    let message = "this is a shallow clone, so git cannot tell which commit brought a bug in";
    let hint = "fetch the whole history with `git fetch --unshallow` (in CI: fetch-depth 0)";
    Err(Error::refused(Stage::Repository, message, hint))
}
