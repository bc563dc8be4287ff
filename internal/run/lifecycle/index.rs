//! Which run a command acts on when none is named, and `index.jsonl`, which finds a worktree's
//! latest run without opening the others.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result, RunId, Stage};
use crate::git::{Reflog, Repo};
use crate::run::store::{RunDir, Store};
use crate::run::{Kind, Run, Subject};

/// A run's line in the index. A run gets another whenever it becomes the latest again.
#[derive(Serialize, Deserialize)]
pub struct IndexEntry {
    pub run: RunId,
    /// See [`Store::worktree_name`].
    worktree: String,
    pub branch: Option<String>,
    pub is_pipeline: bool,
    /// Lines that the first release wrote lack it.
    subject: Option<Subject>,
}

impl IndexEntry {
    pub(super) fn for_review(
        repo: &Repo,
        run: &RunId,
        branch: Option<String>,
        subject: Subject,
    ) -> Self {
        Self {
            run: run.clone(),
            worktree: worktree_name(repo),
            branch,
            is_pipeline: false,
            subject: Some(subject),
        }
    }

    pub(super) fn for_pipeline(repo: &Repo, run: &RunId) -> Self {
        Self {
            run: run.clone(),
            worktree: worktree_name(repo),
            branch: None,
            is_pipeline: true,
            subject: None,
        }
    }

    pub(super) fn append(&self, repo: &Repo) -> Result<()> {
        Store::new(&repo.common_dir).index().append(self)
    }

    pub fn dir(&self, repo: &Repo) -> RunDir {
        Store::new(&repo.common_dir).dir(&self.run)
    }

    /// Whether it is a review of `branch`, where `None` is a detached HEAD.
    pub fn is_on(&self, branch: Option<&str>) -> bool {
        !self.is_pipeline && self.branch.as_deref() == branch
    }

    /// What a review is of. It may have to read the run's state, so ask it last.
    pub fn subject(&self, repo: &Repo) -> Subject {
        if let Some(subject) = self.subject {
            return subject;
        }
        let stored = IndexedFields::read(&self.dir(repo));
        stored.and_then(|fields| fields.subject).unwrap_or(Subject::Branch)
    }
}

/// The fields of `state.json` from which an entry can be made again.
#[derive(Deserialize)]
struct IndexedFields {
    kind: Option<Kind>,
    branch: Option<String>,
    worktree: Option<PathBuf>,
    subject: Option<Subject>,
}

impl IndexedFields {
    fn read(dir: &RunDir) -> Option<Self> {
        let bytes = std::fs::read(dir.state_file()).ok()?;
        serde_json::from_slice(&bytes).ok()
    }
}

fn worktree_name(repo: &Repo) -> String {
    Store::new(&repo.common_dir).worktree_name(&repo.git_dir)
}

fn all_entries(store: &Store) -> Result<Vec<IndexEntry>> {
    store.index().read(|entries| entries.collect())
}

/// This worktree's newest entry that is `wanted`. Older lines are not parsed.
fn newest_entry(repo: &Repo, wanted: impl Fn(&IndexEntry) -> bool) -> Result<Option<IndexEntry>> {
    let worktree = worktree_name(repo);
    Store::new(&repo.common_dir).index().read(|entries| {
        entries.rev().find(|entry: &IndexEntry| entry.worktree == worktree && wanted(entry))
    })
}

/// Whether this worktree's last line is that of `run`.
pub(super) fn is_last(repo: &Repo, run: &RunId) -> Result<bool> {
    let last = newest_entry(repo, |_| true)?;
    Ok(last.is_some_and(|entry| entry.run == *run))
}

/// The run of every line in the index, of any worktree, oldest first.
pub(super) fn listed_ids(store: &Store) -> Result<Vec<RunId>> {
    Ok(all_entries(store)?.into_iter().map(|entry| entry.run).collect())
}

/// The runs of every worktree, each once. The one that was started or resumed last comes first.
pub fn listed_runs(store: &Store) -> Result<Vec<IndexEntry>> {
    let mut seen = HashSet::new();
    let mut entries = all_entries(store)?;
    entries.reverse();
    entries.retain(|entry| seen.insert(entry.run.clone()));
    Ok(entries)
}

/// This worktree's pipeline runs, the one that started last first.
pub fn pipeline_runs(repo: &Repo) -> Result<Vec<RunDir>> {
    let worktree = worktree_name(repo);
    let mut dirs = Vec::new();
    for entry in all_entries(&Store::new(&repo.common_dir))? {
        if entry.is_pipeline && entry.worktree == worktree {
            dirs.push(entry.dir(repo));
        }
    }
    // Resuming lists a run again, so the index's order is not that of starting.
    dirs.sort_unstable_by(|a, b| b.id.cmp(&a.id));
    dirs.dedup_by(|a, b| a.id == b.id);
    Ok(dirs)
}

/// This worktree's latest run that is `wanted`. If the index has none, the runs that it does not
/// list are searched too.
pub fn latest(repo: &Repo, wanted: impl Fn(&IndexEntry) -> bool) -> Result<Option<IndexEntry>> {
    let found = newest_entry(repo, |entry| wanted(entry) && entry.dir(repo).has_state())?;
    if found.is_some() {
        return Ok(found);
    }
    let store = Store::new(&repo.common_dir);
    let listed: HashSet<RunId> = listed_ids(&store)?.into_iter().collect();
    for dir in store.all()? {
        if !listed.contains(&dir.id)
            && let Some(entry) = entry_for_unlisted(repo, &dir)
            && wanted(&entry)
        {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

/// This worktree's latest review of `branch` that is `wanted`, under that name or a former one.
pub fn latest_on(
    repo: &Repo,
    branch: Option<&str>,
    wanted: impl Fn(&IndexEntry) -> bool,
) -> Result<Option<IndexEntry>> {
    let found = latest(repo, |entry| entry.is_on(branch) && wanted(entry))?;
    let (None, Some(branch)) = (&found, branch) else {
        return Ok(found);
    };
    for name in former_names(repo, branch)? {
        if let Some(entry) = latest(repo, |entry| entry.is_on(Some(&name)) && wanted(entry))? {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

/// The names that `branch` has had and no other branch has taken, the latest first.
pub fn former_names(repo: &Repo, branch: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for name in Reflog::of(repo, branch)?.former_names {
        if repo.branch_tip(&name)?.is_none() {
            names.push(name);
        }
    }
    Ok(names)
}

/// Gives a run the present name of its branch, if that is checked out and has been renamed since.
pub fn follow_rename(repo: &Repo, run: &mut Run) -> Result<()> {
    if let (Some(old), Some(current)) = (&run.branch, repo.checked_out())
        && old != current
        && former_names(repo, current)?.contains(old)
    {
        run.branch = Some(current.to_owned());
    }
    Ok(())
}

/// The reviews that were started on `branch` in any worktree.
pub fn started_on(repo: &Repo, branch: &str) -> Result<Vec<RunId>> {
    let entries = all_entries(&Store::new(&repo.common_dir))?.into_iter();
    Ok(entries.filter(|entry| entry.is_on(Some(branch))).map(|entry| entry.run).collect())
}

/// The entry that a run which the index lacks would have, if it is this worktree's. A damaged run
/// counts as this branch's, so that it is reported and not passed over.
fn entry_for_unlisted(repo: &Repo, dir: &RunDir) -> Option<IndexEntry> {
    if !dir.has_state() {
        return None;
    }
    let Some(fields) = IndexedFields::read(dir) else {
        let branch = repo.checked_out().map(str::to_owned);
        return Some(IndexEntry::for_review(repo, &dir.id, branch, Subject::Branch));
    };
    if fields.worktree.is_some_and(|root| root != repo.root && root.exists()) {
        return None;
    }
    if fields.kind == Some(Kind::Pipeline) {
        return Some(IndexEntry::for_pipeline(repo, &dir.id));
    }
    let subject = fields.subject.unwrap_or(Subject::Branch);
    Some(IndexEntry::for_review(repo, &dir.id, fields.branch, subject))
}

/// The kinds of run that a command can act on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Any,
    /// Any but a pipeline.
    Review,
    /// A review that can take fixes, so not one of a snapshot, if there is such a run.
    Branch,
    Pipeline,
}

impl Choice {
    fn allows(self, entry: &IndexEntry) -> bool {
        match self {
            Self::Any => true,
            Self::Review | Self::Branch => !entry.is_pipeline,
            Self::Pipeline => entry.is_pipeline,
        }
    }
}

pub struct Selected {
    pub dir: RunDir,
    /// Says so if it is another branch's run, chosen because this branch has none.
    pub mismatch: Option<String>,
}

impl Selected {
    /// The run, for a command that must not act on another branch's unless that is named.
    pub fn own(self) -> Result<RunDir> {
        let Some(mismatch) = self.mismatch else {
            return Ok(self.dir);
        };
        let hint = format!("if you mean that run, name it with --run {}", self.dir.id);
        Err(Error::refused(Stage::Usage, mismatch, hint))
    }
}

/// The run that was named, or else this worktree's latest. Another branch's run is passed over as
/// long as the branch that is checked out has one.
pub fn select(repo: &Repo, named: Option<&RunId>, choice: Choice) -> Result<Option<Selected>> {
    if let Some(id) = named {
        let dir = Store::new(&repo.common_dir).named(id)?;
        return Ok(Some(Selected { dir, mismatch: None }));
    }
    let branch = repo.checked_out();
    if choice == Choice::Branch {
        let fixable = latest_on(repo, branch, |entry| entry.subject(repo) == Subject::Branch)?;
        if let Some(entry) = fixable {
            return Ok(Some(Selected { dir: entry.dir(repo), mismatch: None }));
        }
    }
    let Some(entry) = latest(repo, |entry| choice.allows(entry))? else {
        return Ok(None);
    };
    let mismatch = branch_mismatch(repo, &entry, branch);
    if mismatch.is_some() {
        let own = latest(repo, |entry| {
            choice.allows(entry) && (entry.is_pipeline || entry.is_on(branch))
        })?;
        let own = match own {
            Some(entry) => Some(entry),
            None => latest_on(repo, branch, |entry| choice.allows(entry))?,
        };
        if let Some(entry) = own {
            return Ok(Some(Selected { dir: entry.dir(repo), mismatch: None }));
        }
    }
    Ok(Some(Selected { dir: entry.dir(repo), mismatch }))
}

/// Says so if `entry` is of another branch than `current`. A run with `--head` was typed for a
/// branch that is not checked out, so it belongs to any.
fn branch_mismatch(repo: &Repo, entry: &IndexEntry, current: Option<&str>) -> Option<String> {
    let reviewed = entry.branch.as_deref()?;
    let current = current?;
    if reviewed == current || entry.subject(repo) == Subject::Head {
        return None;
    }
    Some(format!("the latest run is of the branch {reviewed}, not {current}"))
}
