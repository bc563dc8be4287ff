//! `index.jsonl`, which finds a worktree's latest run without opening the others.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::{Result, RunId};
use crate::git::Repo;
use crate::run::store::{RunDir, Store};
use crate::run::{Kind, Subject};

/// A run's line in the index. A run gets another whenever it becomes the latest again.
#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub run: RunId,
    /// See [`Store::worktree_name`].
    worktree: String,
    pub branch: Option<String>,
    pub is_pipeline: bool,
    /// Lines that the first release wrote lack it.
    subject: Option<Subject>,
}

/// As much of a state as a line of the index has.
#[derive(Deserialize)]
struct Heading {
    kind: Option<Kind>,
    branch: Option<String>,
    worktree: Option<PathBuf>,
    subject: Option<Subject>,
}

fn heading(dir: &RunDir) -> Option<Heading> {
    serde_json::from_slice(&std::fs::read(dir.state_file()).ok()?).ok()
}

impl Listed {
    pub(super) fn new(repo: &Repo, run: &RunId, reviews: Option<(Option<&str>, Subject)>) -> Self {
        Self {
            run: run.clone(),
            worktree: Store::new(&repo.common_dir).worktree_name(&repo.git_dir),
            branch: reviews.and_then(|(branch, _)| branch).map(str::to_owned),
            is_pipeline: reviews.is_none(),
            subject: reviews.map(|(_, subject)| subject),
        }
    }

    pub(super) fn append(&self, repo: &Repo) -> Result<()> {
        Store::new(&repo.common_dir).index().append(self)
    }

    pub fn dir(&self, repo: &Repo) -> RunDir {
        Store::new(&repo.common_dir).dir(&self.run)
    }

    /// Whether it is a review of `branch`, or of no branch.
    pub fn is_on(&self, branch: Option<&str>) -> bool {
        !self.is_pipeline && self.branch.as_deref() == branch
    }

    /// What a review is of. It may have to read the run's state, so ask it last.
    pub fn subject(&self, repo: &Repo) -> Subject {
        let stored = || heading(&self.dir(repo))?.subject;
        self.subject.or_else(stored).unwrap_or(Subject::Branch)
    }
}

/// Hands `visit` this worktree's lines, newest first.
pub fn listed<T>(
    repo: &Repo,
    visit: impl FnOnce(&mut dyn Iterator<Item = Listed>) -> T,
) -> Result<T> {
    let store = Store::new(&repo.common_dir);
    let here = store.worktree_name(&repo.git_dir);
    store
        .index()
        .read(|entries| visit(&mut entries.rev().filter(|entry: &Listed| entry.worktree == here)))
}

/// This worktree's latest run that is `wanted`.
pub fn latest(repo: &Repo, wanted: impl Fn(&Listed) -> bool) -> Result<Option<Listed>> {
    let store = Store::new(&repo.common_dir);
    let found =
        listed(repo, |entries| entries.filter(&wanted).find(|entry| entry.dir(repo).has_state()))?;
    if found.is_some() {
        return Ok(found);
    }
    let ids =
        |entries: &mut dyn DoubleEndedIterator<Item = Listed>| entries.map(|it| it.run).collect();
    let known: HashSet<RunId> = store.index().read(ids)?;
    let unlisted = store.all()?.into_iter().filter(|dir| !known.contains(&dir.id));
    Ok(unlisted.filter_map(|dir| line_for(repo, &dir)).find(wanted))
}

/// The line that a run which the index lacks would have, if it is this worktree's. A damaged run
/// counts as this branch's, so that it is reported and not passed over.
fn line_for(repo: &Repo, dir: &RunDir) -> Option<Listed> {
    let Some(heading) = heading(dir) else {
        let branch = repo.head().ok().and_then(|head| head.branch.as_deref());
        let entry = Listed::new(repo, &dir.id, Some((branch, Subject::Branch)));
        return dir.has_state().then_some(entry);
    };
    let is_here = (heading.worktree).is_none_or(|root| root == repo.root || !root.exists());
    let subject = heading.subject.unwrap_or(Subject::Branch);
    let reviews =
        (heading.kind != Some(Kind::Pipeline)).then_some((heading.branch.as_deref(), subject));
    is_here.then(|| Listed::new(repo, &dir.id, reviews))
}
