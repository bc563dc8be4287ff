//! Finding the pass that holds for a change today, and a chain of such passes from a base to a commit.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::history::History;
use super::verdict::ChangeVerdict;
use crate::base::{Carry, CommitId, Fingerprint, Result, TreeId, Weight};
use crate::git::{self, Objects, Repo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum VerifyStatus {
    Passed,
    /// Accepted, but somewhere in the range by a person and not by the reviewers.
    Overridden,
    /// An earlier commit passed; this one has no verdict.
    Stale,
    /// It passed, but not as the policy demands or not from the base.
    Partial,
    Failed,
    Missing,
}

/// Why a change or a commit is not accepted.
#[derive(Clone)]
pub(super) struct NotVerified {
    pub status: VerifyStatus,
    /// It follows the name of a commit: "failed its newest review".
    pub reason: String,
    pub remedy: Remedy,
    place: FaultPlace,
}

/// What to do about it.
#[derive(Clone)]
pub(super) enum Remedy {
    /// A review from the base, or from as far as passes reach.
    ReviewFromBase,
    Other(String),
}

/// Where the fault lies. A reason that is passed up a long chain uses this to stay short.
#[derive(Clone, Copy, PartialEq)]
enum FaultPlace {
    Here,
    /// In a pass that an incremental review built on.
    Foundation,
    /// Between the base and the commit that the review began at.
    BeforeTheReview,
}

impl NotVerified {
    pub fn new(status: VerifyStatus, reason: impl Into<String>, remedy: Remedy) -> Self {
        Self { status, reason: reason.into(), remedy, place: FaultPlace::Here }
    }

    pub fn partial(reason: impl Into<String>) -> Self {
        Self::new(VerifyStatus::Partial, reason, Remedy::ReviewFromBase)
    }

    pub fn failed(failure: &ChangeVerdict) -> Self {
        let what = if failure.is_failure() { "its newest review" } else { "a check or a proof" };
        let mut reason = format!("failed {what}, in run {}", failure.run);
        let mut next = format!("implement status --run {}", failure.run);
        if let Some(signer) = failure.signer() {
            reason += &format!(", which {signer} shared");
            next = "fix it, then run `implement` and `implement share`".to_owned();
        }
        Self::new(VerifyStatus::Failed, reason, Remedy::Other(next))
    }

    fn failed_with_context(failure: &ChangeVerdict) -> Self {
        let reason = format!(
            "failed against its context in run {}, which a pass without one does not outweigh",
            failure.run
        );
        let next = "fix it, or review it with `implement --again --context FILE`";
        Self::new(VerifyStatus::Failed, reason, Remedy::Other(next.to_owned()))
    }

    /// The same fault, for a pass that builds on the change which has it.
    fn seen_from_above(self) -> Self {
        if self.place == FaultPlace::Foundation {
            return self;
        }
        let reason = format!("builds on a change that {}", self.reason);
        Self { place: FaultPlace::Foundation, ..Self::partial(reason) }
    }
}

pub(super) type OrNotVerified<T> = std::result::Result<T, NotVerified>;

/// What the caller asks of a pass, beyond that no failure has followed it.
pub(super) type Requirement<'a> = &'a dyn Fn(&ChangeVerdict) -> OrNotVerified<()>;

pub(super) struct PassFinder<'a> {
    history: &'a History,
    carry: Carry,
    requirement: Requirement<'a>,
    found: RefCell<HashMap<Fingerprint, OrNotVerified<&'a ChangeVerdict>>>,
}

impl<'a> PassFinder<'a> {
    pub fn new(history: &'a History, carry: Carry, requirement: Requirement<'a>) -> Self {
        Self { history, carry, requirement, found: RefCell::default() }
    }

    /// A finder that takes any pass or override which no failure has followed.
    pub fn lenient(history: &'a History, carry: Carry) -> Self {
        Self::new(history, carry, &|_| Ok(()))
    }

    /// The newest pass or override of `change` that still holds. If there is none, the error says what
    /// is wrong with the newest.
    pub fn find(&self, change: &Fingerprint) -> OrNotVerified<&'a ChangeVerdict> {
        if let Some(known) = self.found.borrow().get(change) {
            return known.clone();
        }
        let no_pass = NotVerified::partial(
            "depends on an earlier pass that does not apply to it, or on a dismissal that was taken back",
        );
        // Store "not passed" before recursing. If two incremental passes rest on each other, the cycle
        // ends here and neither counts.
        self.found.borrow_mut().insert(change.clone(), Err(no_pass.clone()));
        let result = self.search(change).unwrap_or(Err(no_pass));
        self.found.borrow_mut().insert(change.clone(), result.clone());
        result
    }

    /// [`Self::find`], for a change that later passes are to build on.
    pub fn find_foundation(&self, change: &Fingerprint) -> OrNotVerified<&'a ChangeVerdict> {
        let pass = self.find(change)?;
        self.check_no_later_failure(pass, change)?;
        Ok(pass)
    }

    /// `None` if nothing has ever accepted `change`.
    fn search(&self, change: &Fingerprint) -> Option<OrNotVerified<&'a ChangeVerdict>> {
        let mut first_fault = None;
        for pass in self.history.on_change(change, self.carry).filter(|verdict| verdict.accepts()) {
            match self.check(pass, change) {
                Ok(()) => return Some(Ok(pass)),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        first_fault.map(Err)
    }

    fn check(&self, pass: &ChangeVerdict, change: &Fingerprint) -> OrNotVerified<()> {
        if let Some(failure) = self.overtaking_failure(pass, change) {
            if failure.rank < pass.rank && pass.lacks_context_of(failure) {
                return Err(NotVerified::failed_with_context(failure));
            }
            return Err(NotVerified::failed(failure));
        }
        if let Some(error) = self.history.unreadable_after(pass) {
            return Err(NotVerified::new(
                VerifyStatus::Missing,
                format!("may have been failed by a newer run, which cannot be read: {error}"),
                Remedy::Other("implement --again".into()),
            ));
        }
        (self.requirement)(pass)?;
        for foundation in &pass.rests_on {
            self.find(foundation).map_err(NotVerified::seen_from_above)?;
        }
        Ok(())
    }

    /// A failure that cancels `pass` as a pass of `change`, which may lie between other trees.
    pub fn overtaking_failure(
        &self,
        pass: &ChangeVerdict,
        change: &Fingerprint,
    ) -> Option<&'a ChangeVerdict> {
        [change, &pass.fingerprint]
            .into_iter()
            .flat_map(|change| self.history.failures_of(change, self.carry))
            .find(|failure| pass.is_overtaken_by(failure))
    }

    /// A later review of a wider range may have failed on any line of `pass`, so nothing builds on it.
    pub fn check_no_later_failure(
        &self,
        pass: &ChangeVerdict,
        change: &Fingerprint,
    ) -> OrNotVerified<()> {
        for tree in [&change.tree, &pass.fingerprint.tree] {
            if let Some(failure) = self.history.failure_through(tree)
                && failure.rank > pass.rank
            {
                let reason = format!(
                    "is among commits that failed a later review, in run {}, which cancels their earlier passes",
                    failure.run
                );
                return Err(NotVerified::partial(reason));
            }
        }
        Ok(())
    }

    /// `passes`, followed by all the passes that they rest on.
    pub fn with_foundations(&self, mut passes: Vec<&'a ChangeVerdict>) -> Vec<&'a ChangeVerdict> {
        let mut seen: HashSet<usize> = passes.iter().map(|pass| pass.rank).collect();
        let mut next = 0;
        while let Some(&pass) = passes.get(next) {
            for foundation in &pass.rests_on {
                if let Ok(below) = self.find(foundation)
                    && seen.insert(below.rank)
                {
                    passes.push(below);
                }
            }
            next += 1;
        }
        passes
    }
}

/// One change of a chain.
pub(super) struct ChainLink<'a> {
    pub fingerprint: Fingerprint,
    pub pass: &'a ChangeVerdict,
    /// The round that was held on these very commits, if there was one. It may have carried `pass`.
    pub own_round: Option<&'a ChangeVerdict>,
}

pub(super) enum Chain<'a> {
    /// The links, oldest first.
    Complete(Vec<ChainLink<'a>>),
    Broken(NotVerified),
    /// No pass at all ends at the commit.
    Absent,
}

impl<'a> Chain<'a> {
    /// The links of a complete chain, and none of any other.
    pub fn into_links(self) -> Vec<ChainLink<'a>> {
        match self {
            Self::Complete(links) => links,
            Self::Broken(_) | Self::Absent => Vec::new(),
        }
    }
}

/// A state of the files. Its commit may be one that this repository does not have.
struct ChainPoint {
    commit: CommitId,
    tree: TreeId,
    /// The weight of the change from the base to here.
    weight: Weight,
}

/// A change that ends at some point, and may have passed.
struct CandidateLink<'a> {
    from: CommitId,
    fingerprint: Fingerprint,
    own_round: Option<&'a ChangeVerdict>,
}

/// The search for a chain of passes, which goes backwards from `head`.
pub(super) struct PassChain<'a> {
    repo: &'a Repo,
    objects: Objects,
    finder: &'a PassFinder<'a>,
    base: &'a CommitId,
    head: &'a CommitId,
    /// Whether a verdict on other commits with the same change may serve.
    may_carry: bool,
    /// The change from `base` to `head`.
    pub whole: Fingerprint,
    range: OnceCell<Vec<CommitId>>,
    weights: OnceCell<Vec<Weight>>,
}

impl<'a> PassChain<'a> {
    pub fn new(
        repo: &'a Repo,
        finder: &'a PassFinder<'a>,
        base: &'a CommitId,
        head: &'a CommitId,
        may_carry: bool,
    ) -> Result<Self> {
        let objects = repo.objects()?;
        let whole = objects.fingerprint(base, head)?;
        Ok(Self {
            repo,
            objects,
            finder,
            base,
            head,
            may_carry,
            whole,
            range: OnceCell::new(),
            weights: OnceCell::new(),
        })
    }

    pub fn find(&self) -> Result<Chain<'a>> {
        let head = ChainPoint {
            commit: self.head.clone(),
            tree: self.whole.tree.clone(),
            weight: self.whole.change.weight(),
        };
        self.chain_to(&head, &mut HashSet::new())
    }

    /// The first of `commits` that a chain leads to from the base, so that a pass from there would hold.
    pub fn first_reached<'c>(&self, commits: &'c [CommitId]) -> Result<Option<&'c CommitId>> {
        let mut tried = HashSet::new();
        for commit in commits {
            let tree = self.objects.tree_id(commit)?;
            if tried.contains(commit) || self.finder.history.on_tree(&tree).next().is_none() {
                continue;
            }
            let weight = self.objects.fingerprint(self.base, commit)?.change.weight();
            let point = ChainPoint { commit: commit.clone(), tree, weight };
            if let Chain::Complete(_) = self.chain_to(&point, &mut tried)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// The commits after the base, newest first.
    pub fn range(&self) -> Result<&[CommitId]> {
        if let Some(range) = self.range.get() {
            return Ok(range);
        }
        let range = self.repo.commits_between(self.base, self.head)?;
        Ok(self.range.get_or_init(|| range))
    }

    /// The weight of the change from the base to each commit of [`Self::range`].
    fn weights(&self) -> Result<&[Weight]> {
        if let Some(weights) = self.weights.get() {
            return Ok(weights);
        }
        let mut weights = Vec::new();
        let mut previous = self.base;
        let mut sum = Weight::default();
        for commit in self.range()?.iter().rev() {
            sum += self.objects.fingerprint(previous, commit)?.change.weight();
            weights.push(sum);
            previous = commit;
        }
        weights.reverse();
        Ok(self.weights.get_or_init(|| weights))
    }

    /// Each commit is tried only once, which keeps the search linear.
    fn chain_to(&self, point: &ChainPoint, tried: &mut HashSet<CommitId>) -> Result<Chain<'a>> {
        if !tried.insert(point.commit.clone()) {
            return Ok(Chain::Absent);
        }
        if let Some(failure) = self.failure_up_to(point) {
            return Ok(Chain::Broken(NotVerified::failed(failure)));
        }
        let mut first_fault = None;
        // The second kind diffs every commit of the range, so it is listed only if the first fails.
        for list_candidates in [Self::reviewed_ranges, Self::carried_ranges] {
            for candidate in list_candidates(self, point)? {
                match self.chain_through(candidate, point, tried)? {
                    Chain::Complete(links) => return Ok(Chain::Complete(links)),
                    Chain::Broken(fault) => first_fault = first_fault.or(Some(fault)),
                    Chain::Absent => {}
                }
            }
        }
        Ok(first_fault.map_or(Chain::Absent, Chain::Broken))
    }

    /// The newest verdict on the whole change up to `point`, if it is a failure. No chain of parts
    /// outweighs that.
    fn failure_up_to(&self, point: &ChainPoint) -> Option<&'a ChangeVerdict> {
        for verdict in self.finder.history.with_weight(point.weight) {
            if self.finder.carry == Carry::Tree && verdict.fingerprint.tree != point.tree {
                continue;
            }
            if verdict.is_failure() {
                return Some(verdict);
            }
            if verdict.accepts() {
                break;
            }
        }
        None
    }

    /// The ranges that passed up to this commit, and then, if carrying, up to the same files.
    fn reviewed_ranges(&self, point: &ChainPoint) -> Result<Vec<CandidateLink<'a>>> {
        let mut verdicts: Vec<&ChangeVerdict> = self.finder.history.on_tree(&point.tree).collect();
        verdicts.sort_by_key(|verdict| verdict.commit != point.commit);
        let mut bases = HashSet::new();
        let mut candidates = Vec::new();
        for verdict in verdicts {
            let is_own = verdict.commit == point.commit;
            if verdict.claims_a_pass() && (is_own || self.may_carry) && bases.insert(&verdict.base)
            {
                candidates.push(CandidateLink {
                    from: verdict.base.clone(),
                    fingerprint: verdict.fingerprint.clone(),
                    own_round: if is_own { Some(verdict) } else { None },
                });
            }
        }
        Ok(candidates)
    }

    /// The stretches of the range, up to this commit, whose change has been accepted somewhere.
    fn carried_ranges(&self, point: &ChainPoint) -> Result<Vec<CandidateLink<'a>>> {
        let mut candidates = Vec::new();
        if !self.may_carry {
            return Ok(candidates);
        }
        let Some(position) = self.range()?.iter().position(|commit| *commit == point.commit) else {
            return Ok(candidates);
        };
        let history = self.finder.history;
        let earlier = self.range()?.iter().zip(self.weights()?.iter().copied()).skip(position + 1);
        for (from, weight) in std::iter::once((self.base, Weight::default())).chain(earlier) {
            if !history.with_weight(point.weight - weight).any(ChangeVerdict::accepts) {
                continue;
            }
            let fingerprint = self.objects.fingerprint(from, &point.commit)?;
            if history.on_change(&fingerprint, self.finder.carry).any(ChangeVerdict::accepts) {
                candidates.push(CandidateLink { from: from.clone(), fingerprint, own_round: None });
            }
        }
        Ok(candidates)
    }

    /// The chain to `point` whose last link is `candidate`.
    fn chain_through(
        &self,
        candidate: CandidateLink<'a>,
        point: &ChainPoint,
        tried: &mut HashSet<CommitId>,
    ) -> Result<Chain<'a>> {
        let CandidateLink { from, fingerprint, own_round } = candidate;
        let found = if point.commit == *self.head {
            self.finder.find(&fingerprint)
        } else {
            self.finder.find_foundation(&fingerprint)
        };
        let pass = match found {
            Ok(pass) => pass,
            Err(fault) => return Ok(Chain::Broken(fault)),
        };
        let start = ChainPoint {
            commit: from,
            tree: fingerprint.base_tree.clone(),
            weight: point.weight - fingerprint.change.weight(),
        };
        let mut chain = self.chain_below(&start, pass, tried)?;
        if let Chain::Complete(links) = &mut chain {
            links.push(ChainLink { fingerprint, pass, own_round });
        }
        Ok(chain)
    }

    /// The chain up to `start`, where the review that gave `pass` began.
    fn chain_below(
        &self,
        start: &ChainPoint,
        pass: &ChangeVerdict,
        tried: &mut HashSet<CommitId>,
    ) -> Result<Chain<'a>> {
        if start.tree == self.whole.base_tree {
            return Ok(Chain::Complete(Vec::new()));
        }
        let from = start.commit.short();
        let base = self.base.short();
        if !self.range()?.contains(&start.commit)
            && self.repo.is_ancestor(&start.commit, self.base)?
        {
            // A diff from before the base does not show where the commit undoes the base's own work. A
            // base that was merged in later may have lost lines to a conflict, which no diff shows.
            let is_merged_in = !self.repo.is_ancestor(self.base, &pass.commit)?;
            let hidden = git::hidden_change(
                &self.objects,
                &start.commit,
                self.base,
                self.head,
                is_merged_in,
            )?;
            let Some(file) = hidden else {
                return Ok(Chain::Complete(Vec::new()));
            };
            return Ok(Chain::Broken(NotVerified::partial(format!(
                "was reviewed from {from}, which does not show how {file} differs from {base}"
            ))));
        }
        let gap = match self.chain_to(start, tried)? {
            Chain::Complete(links) => return Ok(Chain::Complete(links)),
            Chain::Absent => format!("no pass covers {base}..{from}"),
            Chain::Broken(fault) if fault.place == FaultPlace::BeforeTheReview => {
                format!("no pass covers {base}..{from}")
            }
            Chain::Broken(fault) => format!("{from} {}", fault.reason),
        };
        Ok(Chain::Broken(NotVerified {
            place: FaultPlace::BeforeTheReview,
            ..NotVerified::partial(format!("was reviewed only from {from}, and {gap}"))
        }))
    }
}
