//! Every verdict that a repository's runs have given, in the order that they were given.

use jiff::Timestamp;

use crate::git::Repo;
use crate::record::{self, Override, Round, Run, Stored};
use crate::shared::{CommitId, Error, Result, RunId};
use crate::store::Store;

/// How far back the last passed commit is looked for.
const RECENT_COMMITS: usize = 2000;

pub struct History {
    /// Oldest first.
    runs: Vec<Run>,
    /// The newest run that cannot be read. It may have failed anything.
    pub(super) unreadable: Option<(RunId, Error)>,
}

/// One judgement of one commit.
pub(super) struct Verdict<'a> {
    pub run: &'a Run,
    pub commit: &'a CommitId,
    at: Option<Timestamp>,
    pub kind: Judged<'a>,
}

pub(super) enum Judged<'a> {
    Pass(&'a Round),
    Fail,
    Override(&'a Override),
}

impl Verdict<'_> {
    pub fn is_failure(&self) -> bool {
        matches!(self.kind, Judged::Fail)
    }
}

fn verdicts_of(run: &Run) -> impl Iterator<Item = Verdict<'_>> {
    let rounds = run.rounds.iter().filter_map(move |round| {
        let kind = match round.passed {
            Some(true) => Judged::Pass(round),
            Some(false) => Judged::Fail,
            // A reviewer's objection counts against an older pass, even while its round is open.
            None => round.failing().next().map(|_| Judged::Fail)?,
        };
        Some(Verdict {
            run,
            commit: &round.head,
            at: round.closed.or(run.started),
            kind,
        })
    });
    let overruled = run.overruled.iter();
    rounds.chain(overruled.map(move |by| Verdict {
        run,
        commit: &by.commit,
        at: Some(by.at),
        kind: Judged::Override(by),
    }))
}

impl History {
    pub fn load(repo: &Repo) -> Result<Self> {
        let (mut runs, mut unreadable) = (Vec::new(), None);
        let dirs = Store::new(&repo.common_dir).all()?;
        for dir in dirs.into_iter().rev().filter(|dir| dir.has_state()) {
            match record::load(&dir) {
                Ok(Stored::Validate(run)) => runs.push(*run),
                Ok(Stored::Pipeline(_)) => {}
                Err(error) => unreadable = Some((dir.id, error)),
            }
        }
        Ok(Self { runs, unreadable })
    }

    /// Newest first.
    pub(super) fn verdicts(&self) -> Vec<Verdict<'_>> {
        let mut verdicts: Vec<Verdict> = self.runs.iter().flat_map(verdicts_of).collect();
        verdicts.sort_by_key(|verdict| verdict.at);
        verdicts.reverse();
        verdicts
    }

    /// Whether a later verdict says the opposite of one of `run`'s last words on its commits.
    pub fn contradicts(&self, run: &Run) -> bool {
        let verdicts = self.verdicts();
        [run.users_commit(), &run.head].into_iter().any(|commit| {
            let on_it = || verdicts.iter().filter(|verdict| verdict.commit == commit);
            let own = on_it().find(|verdict| verdict.run.run == run.run);
            (own.zip(on_it().next()))
                .is_some_and(|(own, newest)| own.is_failure() != newest.is_failure())
        })
    }

    /// Where a review of `head` starts on the default branch: at the nearest commit whose newest
    /// verdict is a pass. If that is `head` itself, at the base that it passed against.
    pub fn last_passed(&self, repo: &Repo, head: &CommitId) -> Result<Option<CommitId>> {
        let verdicts = self.verdicts();
        if verdicts.is_empty() {
            return Ok(None);
        }
        let pass_of = |commit: &CommitId| {
            let newest = verdicts.iter().find(|verdict| verdict.commit == commit);
            newest.filter(|verdict| matches!(verdict.kind, Judged::Pass(_)))
        };
        let nearest = repo
            .ancestry(head, RECENT_COMMITS)?
            .iter()
            .find_map(pass_of);
        let start = nearest.map(|pass| {
            if pass.commit == head {
                &pass.run.base
            } else {
                pass.commit
            }
        });
        Ok(start.cloned())
    }

    /// The base from which `task` was written, if `head` is its result and has passed.
    pub fn base_of_task(&self, head: &CommitId, task: &str) -> Option<CommitId> {
        let newest = self.verdicts().into_iter().find(|it| it.commit == head)?;
        let is_done = !newest.is_failure() && newest.run.task.as_deref() == Some(task);
        is_done.then(|| newest.run.base.clone())
    }
}
