//! Where a review starts on the default branch, where a commit is its own merge base.

use std::collections::HashMap;

use super::backing::Backer;
use super::history::History;
use super::verdict::{Outcome, Verdict};
use crate::git::Repo;
use crate::record;
use crate::shared::{Carry, CommitId, Result};
use crate::store::Store;

/// How far back passes and failures are looked for.
const RECENT_COMMITS: usize = 2000;

impl History {
    /// The base that `head` passed against, else the nearest commit that passed, else its parent. From
    /// there it reaches back over every failure that no pass has covered. `None` for a first commit.
    pub fn base_on_default_branch<'a>(
        &'a self,
        repo: &Repo,
        head: &CommitId,
    ) -> Result<Option<CommitId>> {
        let branch = repo.head().ok().and_then(|head| head.branch.as_ref());
        let line = repo.first_parents(head, RECENT_COMMITS)?;
        let depths: HashMap<&CommitId, usize> = line.iter().zip(0..).collect();
        // A verdict on the line, with the depths of its commit and of its base.
        let place = |it: &'a Verdict| {
            // A commit that failed here and was then amended counts as the one that took its place.
            let is_amended =
                !it.claims_a_pass() && it.branch.is_some() && it.branch.as_ref() == branch;
            let successor = || depths.get(&it.base).filter(|_| is_amended)?.checked_sub(1);
            let top = depths.get(&it.commit).copied().or_else(successor)?;
            Some((it, top, depths.get(&it.base).copied().unwrap_or(top + 1)))
        };
        let backer = Backer::lenient(self, Carry::Change);
        let holds = |it: &Verdict| {
            backer.back(&it.fingerprint).is_ok()
                && self.failed_checks(&it.fingerprint.tree).is_none()
        };
        let placed: Vec<(&Verdict, usize, usize)> = self.own().filter_map(place).collect();
        let passes: Vec<_> = placed
            .iter()
            .filter(|(it, ..)| it.claims_a_pass() && holds(it))
            .collect();
        let start = match passes.iter().min_by_key(|(_, top, _)| top) {
            Some((pass, 0, bottom)) => Some((*bottom, &pass.base)),
            Some((pass, top, _)) => Some((*top, &pass.commit)),
            None => line.get(1).map(|parent| (1, parent)),
        };
        let uncovered = placed.iter().filter(|(it, top, bottom)| {
            let is_failure = !it.claims_a_pass() && it.outcome != Outcome::Open;
            is_failure
                && !passes
                    .iter()
                    .any(|(_, above, below)| above <= top && below >= bottom)
        });
        let bases = uncovered
            .map(|(failure, _, bottom)| (*bottom, &failure.base))
            .chain(start);
        Ok(bases
            .max_by_key(|(depth, _)| *depth)
            .map(|(_, base)| base.clone()))
    }

    /// The base from which `task` was written, if `head` is its result and has passed.
    pub fn base_of_task(&self, repo: &Repo, head: &CommitId, task: &str) -> Option<CommitId> {
        let newest = self
            .own()
            .find(|it| it.commit == *head && it.outcome != Outcome::Open)?;
        let run = record::load_validate(&Store::new(&repo.common_dir).dir(&newest.run)).ok()?;
        (newest.accepts() && run.task.as_deref() == Some(task)).then_some(run.base)
    }
}
