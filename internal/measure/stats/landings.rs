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
    /// For each position, the commits that it brought in.
    landings: Vec<Vec<CommitId>>,
    /// For each of those, its position.
    positions: HashMap<CommitId, usize>,
    /// For each position, the weight of the change from `floor` to there.
    weights: Vec<Weight>,
    by_weight: HashMap<Weight, Vec<usize>>,
    /// The positions by the number of the pull request that their subject names.
    pulls: HashMap<u64, Vec<usize>>,
    /// For each position, the paths that it changed.
    paths: Vec<BTreeSet<String>>,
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
            landings: vec![Vec::new(); line.len()],
            line,
            positions: HashMap::new(),
            weights: vec![Weight::default()],
            by_weight: HashMap::new(),
            pulls: HashMap::new(),
            paths: vec![BTreeSet::new()],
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
            if let Some(number) = pull_named_in(&landing.subject) {
                self.pulls.entry(number).or_default().push(position);
            }
            let mut pending = vec![id];
            while let Some(id) = pending.pop() {
                if let Some(commit) = by_id.get(id)
                    && !self.positions.contains_key(id)
                {
                    self.positions.insert(id.clone(), position);
                    self.landings[position].push(id.clone());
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
            self.paths.push(objects.changed_paths(&pair[0], &pair[1])?);
        }
        Ok(())
    }

    /// The commits that hold a reviewed change. It may have landed twice, as after a revert.
    pub fn commits_of(&self, reviewed: &Reviewed, objects: &Objects) -> Vec<CommitId> {
        let Reviewed { base, head, .. } = reviewed;
        if self.positions.contains_key(head) && objects.has_commit(base) {
            return objects.commits_since(base, head).unwrap_or_default();
        }
        let mut stretches = self.stretches_with(reviewed);
        // Otherwise the default branch had changed some of the same files by then.
        if stretches.is_empty() {
            stretches.extend(self.replay_of(reviewed, objects).or_else(|| self.pull_of(reviewed)));
        }
        stretches
            .into_iter()
            .flatten()
            .flat_map(|position| self.landings[position].clone())
            .collect()
    }

    /// The shortest stretches that make just this change.
    fn stretches_with(&self, reviewed: &Reviewed) -> Vec<RangeInclusive<usize>> {
        let Some(change) = &reviewed.change else {
            return Vec::new();
        };
        let mut stretches = Vec::new();
        for (start, weight) in self.weights.iter().enumerate() {
            let ends = self.by_weight.get(&(weight + change.weight())).into_iter().flatten();
            stretches.extend(ends.filter(|end| **end > start).map(|end| start + 1..=*end));
        }
        let length = |stretch: &RangeInclusive<usize>| stretch.end() - stretch.start();
        let shortest = stretches.iter().map(length).min();
        stretches.retain(|stretch| Some(length(stretch)) == shortest);
        stretches
    }

    /// The stretch that replaying the change gives, squashed or commit by commit. That takes the reviewed
    /// commits, which may be gone.
    fn replay_of(&self, reviewed: &Reviewed, objects: &Objects) -> Option<RangeInclusive<usize>> {
        let Reviewed { base, head, .. } = reviewed;
        if !objects.has_commit(base) || !objects.has_commit(head) {
            return None;
        }
        let paths = objects.changed_paths(base, head).ok()?;
        let commits = objects.commits_since(base, head).ok()?.len().max(1);
        // The longer first: a replay on all but the last of its own commits gives that last one.
        for length in BTreeSet::from([1, commits]).into_iter().rev() {
            for start in
                self.position_of(base).saturating_sub(1)..self.line.len().saturating_sub(length)
            {
                let stretch = start + 1..=start + length;
                if self.paths[stretch.clone()].iter().all(|changed| changed.is_subset(&paths))
                    && objects
                        .replays_to([base, head], [&self.line[start], &self.line[start + length]])
                {
                    return Some(stretch);
                }
            }
        }
        None
    }

    /// The first commit since the change's base that names its pull request.
    fn pull_of(&self, reviewed: &Reviewed) -> Option<RangeInclusive<usize>> {
        let base = self.position_of(&reviewed.base);
        let position =
            *self.pulls.get(&reviewed.pull?)?.iter().find(|position| **position > base)?;
        Some(position..=position)
    }

    /// 0 for a commit that is not among ours.
    fn position_of(&self, commit: &CommitId) -> usize {
        self.positions.get(commit).copied().unwrap_or_default()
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
