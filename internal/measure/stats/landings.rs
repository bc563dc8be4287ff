//! Where on the default branch a passed change has landed, whether it was merged, rebased or squashed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use crate::base::{ChangeId, CommitId, Result, Weight};
use crate::git::{self, LoggedCommit, Objects, Repo};

/// How far back the default branch is searched.
const MOST_COMMITS: usize = 20_000;

/// What a pass was of.
#[derive(Debug)]
pub struct Reviewed {
    pub base: CommitId,
    pub head: CommitId,
    pub change: Option<ChangeId>,
    pub pull: Option<u64>,
}

/// The default branch since the oldest commit that a reviewed change set out from. A position is that of
/// one of its own commits (its first parents), counted from that oldest one.
pub struct MainLine {
    pub floor: CommitId,
    /// All that came after it, side branches included, newest first.
    pub commits: Vec<LoggedCommit>,
    /// Its own commits, starting with `floor`.
    line: Vec<CommitId>,
    /// For each commit, the position of the one that brought it in.
    positions: HashMap<CommitId, usize>,
    /// For each position, the weight of the change from `floor` to there.
    weights: Vec<Weight>,
    by_weight: HashMap<Weight, Vec<usize>>,
    /// The positions of merges, by what each merged.
    merges: HashMap<CommitId, usize>,
    /// The positions by the number of the pull request that their subject names.
    pulls: HashMap<u64, usize>,
    /// The positions by the paths that each changed.
    by_paths: HashMap<BTreeSet<String>, Vec<usize>>,
}

impl MainLine {
    /// `None` if none of `bases` is on the branch.
    pub fn read(
        repo: &Repo,
        objects: &Objects,
        tip: &CommitId,
        bases: &HashSet<&CommitId>,
    ) -> Result<Option<Self>> {
        let mut line = repo.first_parents(tip, MOST_COMMITS)?;
        let Some(oldest) = line.iter().rposition(|commit| bases.contains(commit)) else {
            return Ok(None);
        };
        line.truncate(oldest + 1);
        line.reverse();
        let mut main = Self {
            floor: line[0].clone(),
            commits: git::log(repo, tip, Some(&line[0]))?,
            line,
            positions: HashMap::new(),
            weights: vec![Weight::default()],
            by_weight: HashMap::new(),
            merges: HashMap::new(),
            pulls: HashMap::new(),
            by_paths: HashMap::new(),
        };
        main.index_commits();
        main.index_changes(objects)?;
        Ok(Some(main))
    }

    fn index_commits(&mut self) {
        let by_id: HashMap<&CommitId, &LoggedCommit> =
            self.commits.iter().map(|commit| (&commit.id, commit)).collect();
        for (position, id) in self.line.iter().enumerate() {
            let Some(landing) = by_id.get(id) else {
                continue;
            };
            self.merges
                .extend(landing.parents.iter().skip(1).map(|merged| (merged.clone(), position)));
            self.pulls.extend(pull_named_in(&landing.subject).map(|number| (number, position)));
            let mut pending = vec![id];
            while let Some(id) = pending.pop() {
                if let Some(commit) = by_id.get(id)
                    && !self.positions.contains_key(id)
                {
                    self.positions.insert(id.clone(), position);
                    pending.extend(&commit.parents);
                }
            }
        }
    }

    fn index_changes(&mut self, objects: &Objects) -> Result<()> {
        let mut weight = Weight::default();
        for (position, pair) in (1..).zip(self.line.windows(2)) {
            weight += objects.fingerprint(&pair[0], &pair[1])?.change.weight();
            self.weights.push(weight);
            self.by_weight.entry(weight).or_default().push(position);
            self.by_paths
                .entry(objects.changed_paths(&pair[0], &pair[1])?)
                .or_default()
                .push(position);
        }
        Ok(())
    }

    pub fn position_of(&self, commit: &CommitId) -> Option<usize> {
        self.positions.get(commit).copied()
    }

    /// The positions that hold a reviewed change.
    pub fn landing_of(
        &self,
        reviewed: &Reviewed,
        objects: &Objects,
    ) -> Option<RangeInclusive<usize>> {
        if let Some(stretch) = reviewed.change.as_ref().and_then(|change| self.stretch_with(change))
        {
            return Some(stretch);
        }
        // The default branch had changed some of the same files by then.
        let merge = self
            .merges
            .get(&reviewed.head)
            .or(reviewed.pull.and_then(|number| self.pulls.get(&number)));
        let position = merge.copied().or_else(|| self.squash_of(reviewed, objects))?;
        Some(position..=position)
    }

    /// The shortest stretch that makes just this change.
    fn stretch_with(&self, change: &ChangeId) -> Option<RangeInclusive<usize>> {
        let mut stretches = Vec::new();
        for (start, weight) in self.weights.iter().enumerate() {
            let ends = self.by_weight.get(&(weight + change.weight())).into_iter().flatten();
            stretches.extend(ends.filter(|end| **end > start).map(|end| start + 1..=*end));
        }
        stretches.into_iter().min_by_key(|stretch| stretch.end() - stretch.start())
    }

    /// The commit that replaying the change gives. That takes the reviewed commits, which may be gone.
    fn squash_of(&self, reviewed: &Reviewed, objects: &Objects) -> Option<usize> {
        let Reviewed { base, head, .. } = reviewed;
        if !objects.has_commit(base) || !objects.has_commit(head) {
            return None;
        }
        let mut candidates =
            self.by_paths.get(&objects.changed_paths(base, head).ok()?)?.iter().copied();
        candidates
            .find(|at| objects.replays_to([base, head], [&self.line[at - 1], &self.line[*at]]))
    }
}

/// The pull request that a forge names in the subject of its squash or its merge. An issue's number in
/// the middle of a subject is none.
fn pull_named_in(subject: &str) -> Option<u64> {
    if let Some(rest) = subject.strip_prefix("Merge pull request #") {
        return rest.split(' ').next()?.parse().ok();
    }
    let (_, last) = subject.strip_suffix(')')?.rsplit_once('(')?;
    last.strip_prefix(['#', '!'])?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_forges_own_forms_name_a_pull_request() {
        let cases = [
            ("Add paging (#12)", Some(12)),
            ("Add paging (!12)", Some(12)),
            ("Merge pull request #12 from a/b", Some(12)),
            ("Fix #12", None),
            ("Revert \"Add paging (#12)\"", None),
        ];
        for (subject, number) in cases {
            assert_eq!(pull_named_in(subject), number, "{subject}");
        }
    }
}
