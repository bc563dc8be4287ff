//! A chain of passed changes that leads from a base to a commit.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::backing::{NotVerified, PassFinder};
use super::verdict::Verdict;
use crate::base::{Carry, CommitId, Fingerprint, Result, TreeId, Weight};
use crate::git::{Objects, Repo};

/// One change of a chain.
pub(super) struct Link<'a> {
    pub fingerprint: Fingerprint,
    pub pass: &'a Verdict,
    /// The round that was held on these very commits, if there was one.
    pub held: Option<&'a Verdict>,
}

/// The links, oldest first. `Err(None)` means that nothing at all ends at the commit.
pub(super) type Chain<'a> = std::result::Result<Vec<Link<'a>>, Option<NotVerified>>;

/// A state of the files. Its commit may be one that this repository does not have.
#[derive(Clone)]
struct Point {
    commit: CommitId,
    tree: TreeId,
    /// Of the change from the base to here.
    weight: Weight,
}

/// A change that ends at some point, and may have passed.
struct Step<'a> {
    from: CommitId,
    fingerprint: Fingerprint,
    held: Option<&'a Verdict>,
}

pub(super) struct PassChain<'a> {
    repo: &'a Repo,
    objects: Objects,
    backer: &'a PassFinder<'a>,
    base: &'a CommitId,
    head: &'a CommitId,
    /// Whether a verdict on other commits with the same change may serve.
    carries: bool,
    pub whole: Fingerprint,
    /// The commits after the base, newest first.
    range: OnceCell<Vec<CommitId>>,
    weights: OnceCell<Vec<Weight>>,
}

impl<'a> PassChain<'a> {
    pub fn new(
        repo: &'a Repo,
        backer: &'a PassFinder<'a>,
        base: &'a CommitId,
        head: &'a CommitId,
        carries: bool,
    ) -> Result<Self> {
        let objects = repo.objects()?;
        let whole = objects.fingerprint(base, head)?;
        let (range, weights) = Default::default();
        Ok(Self { repo, objects, backer, base, head, carries, whole, range, weights })
    }

    pub fn find(&self) -> Result<Chain<'a>> {
        let head = Point {
            commit: self.head.clone(),
            tree: self.whole.tree.clone(),
            weight: self.whole.change.weight(),
        };
        self.reach(&head, &mut HashSet::new())
    }

    /// The first of `commits` that a chain leads to from the base, so that a pass from there would hold.
    pub fn first_reached<'c>(&self, commits: &'c [CommitId]) -> Result<Option<&'c CommitId>> {
        let mut tried = HashSet::new();
        for commit in commits {
            let tree = self.objects.tree_id(commit)?;
            if tried.contains(commit) || self.backer.history.on_tree(&tree).next().is_none() {
                continue;
            }
            let point = Point {
                commit: commit.clone(),
                tree,
                weight: self.objects.fingerprint(self.base, commit)?.change.weight(),
            };
            if self.reach(&point, &mut tried)?.is_ok() {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    pub fn range(&self) -> Result<&[CommitId]> {
        if let Some(range) = self.range.get() {
            return Ok(range);
        }
        let range = self.repo.commits_between(self.base, self.head)?;
        Ok(self.range.get_or_init(|| range))
    }

    /// The weight of each commit in the range.
    fn weights(&self) -> Result<&[Weight]> {
        if let Some(weights) = self.weights.get() {
            return Ok(weights);
        }
        let (mut weights, mut before, mut sum) = (Vec::new(), self.base, Weight::default());
        for commit in self.range()?.iter().rev() {
            sum += self.objects.fingerprint(before, commit)?.change.weight();
            weights.push(sum);
            before = commit;
        }
        weights.reverse();
        Ok(self.weights.get_or_init(|| weights))
    }

    /// A point that cannot be reached is tried only once, which keeps the search linear.
    fn reach(&self, point: &Point, tried: &mut HashSet<CommitId>) -> Result<Chain<'a>> {
        if !tried.insert(point.commit.clone()) {
            return Ok(Err(None));
        }
        if let Some(failure) = self.standing_failure(point) {
            return Ok(Err(Some(NotVerified::failed(failure))));
        }
        let mut gap = None;
        for steps in [Self::recorded_steps, Self::carried_steps] {
            for step in steps(self, point)? {
                match self.take(step, point, tried)? {
                    Ok(chain) => return Ok(Ok(chain)),
                    Err(found) => gap = gap.or(found),
                }
            }
        }
        Ok(Err(gap))
    }

    /// No chain of parts outweighs a failure of the whole that they make up.
    fn standing_failure(&self, point: &Point) -> Option<&'a Verdict> {
        let is_same =
            |it: &&Verdict| self.backer.carry == Carry::Change || it.fingerprint.tree == point.tree;
        let mut verdicts = self.backer.history.weighing(point.weight).filter(is_same);
        verdicts.find(|it| it.is_failure() || it.accepts()).filter(|it| it.is_failure())
    }

    /// The ranges that were reviewed up to this commit or, when carrying, up to the same files.
    fn recorded_steps(&self, point: &Point) -> Result<Vec<Step<'a>>> {
        let mut ending_here: Vec<&Verdict> = self.backer.history.on_tree(&point.tree).collect();
        let mut bases = HashSet::new();
        ending_here.sort_by_key(|it| it.commit != point.commit);
        ending_here.retain(|it| {
            it.claims_a_pass()
                && (self.carries || it.commit == point.commit)
                && bases.insert(&it.base)
        });
        let step = |it: &'a Verdict| Step {
            from: it.base.clone(),
            fingerprint: it.fingerprint.clone(),
            held: Some(it).filter(|it| it.commit == point.commit),
        };
        Ok(ending_here.into_iter().map(step).collect())
    }

    /// The stretches of the range, up to this commit, whose change has been accepted somewhere.
    fn carried_steps(&self, point: &Point) -> Result<Vec<Step<'a>>> {
        if !self.carries {
            return Ok(Vec::new());
        }
        let Some(position) = self.range()?.iter().position(|it| *it == point.commit) else {
            return Ok(Vec::new());
        };
        let earlier = self.range()?.iter().zip(self.weights()?.iter().copied()).skip(position + 1);
        let (history, mut steps) = (self.backer.history, Vec::new());
        for (from, weight) in [(self.base, Weight::default())].into_iter().chain(earlier) {
            if !history.weighing(point.weight - weight).any(Verdict::accepts) {
                continue;
            }
            let fingerprint = self.objects.fingerprint(from, &point.commit)?;
            if history.on_change(&fingerprint, self.backer.carry).any(Verdict::accepts) {
                steps.push(Step { from: from.clone(), fingerprint, held: None });
            }
        }
        Ok(steps)
    }

    fn take(
        &self,
        step: Step<'a>,
        point: &Point,
        tried: &mut HashSet<CommitId>,
    ) -> Result<Chain<'a>> {
        let Step { from, fingerprint, held } = step;
        let pass = match self.backer.back(&fingerprint) {
            Ok(pass) => pass,
            Err(gap) => return Ok(Err(Some(gap))),
        };
        if point.commit != *self.head
            && let Err(gap) = self.backer.ensure_unblamed(pass, &fingerprint)
        {
            return Ok(Err(Some(gap)));
        }
        let start = Point {
            commit: from,
            tree: fingerprint.base_tree.clone(),
            weight: point.weight - fingerprint.change.weight(),
        };
        Ok(self.reach_start(&start, pass, tried)?.map(|mut chain| {
            chain.push(Link { fingerprint, pass, held });
            chain
        }))
    }

    /// The chain up to `start`, where the review that gave `pass` began.
    fn reach_start(
        &self,
        start: &Point,
        pass: &Verdict,
        tried: &mut HashSet<CommitId>,
    ) -> Result<Chain<'a>> {
        if start.tree == self.whole.base_tree {
            return Ok(Ok(Vec::new()));
        }
        let (from, base) = (start.commit.short(), self.base.short());
        if !self.range()?.contains(&start.commit)
            && self.repo.is_ancestor(&start.commit, self.base)?
        {
            // A diff from before the base does not show where the commit undoes the base's own work. A
            // base that was merged in later may have lost lines to a conflict, which no diff shows.
            let is_merged_in = !self.repo.is_ancestor(self.base, &pass.commit)?;
            let hidden =
                self.objects.hidden_change(&start.commit, self.base, self.head, is_merged_in)?;
            return Ok(hidden.map_or(Ok(Vec::new()), |file| {
                Err(Some(NotVerified::partial(format!(
                    "was reviewed from {from}, which does not show how {file} differs from {base}"
                ))))
            }));
        }
        Ok(self.reach(start, tried)?.map_err(|gap| {
            let why = match gap {
                None => format!("no pass covers {base}..{from}"),
                Some(gap) if gap.why.starts_with(ONLY_FROM) => {
                    format!("no chain of passes covers {base}..{from}")
                }
                Some(gap) => format!("{from} {}", gap.why),
            };
            Some(NotVerified::partial(format!("{ONLY_FROM} {from}, and {why}")))
        }))
    }
}

const ONLY_FROM: &str = "was reviewed only from";
