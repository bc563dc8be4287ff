//! What a role would have kept, and paid, with fewer reviewers.
//!
//! Each set of models that a role has had is counted by itself: a reviewer can be compared only
//! with those who read the same changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::defects::{ChangeIndex, CountedDefects, DoubtfulPair, FindingIndex, Partition};
use super::records::{CountedRound, CountedSeat};
use crate::measure::formulas::{Rate, ratio};
use crate::run::Finding;

/// One role with one set of two or more reviewers. Its costs and failed rounds are those of `evidence_rounds`.
#[derive(Debug, Serialize)]
pub struct SetStats {
    pub role: String,
    pub models: Vec<Option<String>>,
    /// What to call each: its class if that was always the same and tells it apart, else its model.
    pub names: Vec<String>,
    /// Rounds in which all of them gave a verdict.
    pub rounds: usize,
    /// Those among them on a change that has been counted already.
    pub repeated_rounds: usize,
    /// The others, less the failed ones whose findings met neither a fixer nor a mark.
    pub evidence_rounds: usize,
    /// Real defects, each counted once however many of them raised it, and however often.
    pub catches: usize,
    pub failed_rounds: usize,
    /// Null if any part of it is unknown.
    pub cost_usd: Option<f64>,
    pub subsets: Vec<Subset>,
    /// The findings of its reviewers that may be one defect.
    pub doubtful_pairs: Vec<DoubtfulPair>,
}

#[derive(Debug, Serialize)]
pub struct Subset {
    pub models: Vec<Option<String>>,
    pub names: Vec<String>,
    pub catches_kept: Rate,
    /// The same, if each doubtful pair is one defect.
    pub catches_kept_if_merged: Rate,
    pub failed_rounds_kept: Rate,
    /// Findings that it would have lost and that nobody has ruled on.
    pub unsettled_lost: usize,
    pub cost_usd: Option<f64>,
    /// Of the whole set's cost.
    pub cost_share: Option<f64>,
}

/// Some of a role's seats, a bit for each. A role has eight at most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct SeatMask(usize);

impl SeatMask {
    fn all(seats: usize) -> Self {
        Self((1 << seats) - 1)
    }

    fn of(role: &[CountedSeat], is_chosen: impl Fn(&CountedSeat) -> bool) -> Self {
        let mut mask = Self::default();
        for (position, seat) in role.iter().enumerate() {
            if is_chosen(seat) {
                mask = mask.with(position);
            }
        }
        mask
    }

    fn with(self, position: usize) -> Self {
        Self(self.0 | (1 << position))
    }

    fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Those of `items`, which has one for each seat, that it has a bit for.
    fn pick<T: Clone>(self, items: &[T]) -> Vec<T> {
        let chosen = items.iter().enumerate().filter(|(position, _)| self.0 & (1 << position) != 0);
        chosen.map(|(_, item)| item.clone()).collect()
    }
}

/// Who raised one finding, and who failed its round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Witnesses {
    raised: SeatMask,
    failed: SeatMask,
}

impl Witnesses {
    /// Raising a defect is not enough if the smaller set would have passed the round regardless.
    fn is_kept_by(self, subset: SeatMask) -> bool {
        subset.overlaps(self.raised) && (self.failed.is_empty() || subset.overlaps(self.failed))
    }
}

/// What a round reviewed, and where in its run.
#[derive(Clone, Copy)]
pub struct RoundIdentity {
    pub change: ChangeIndex,
    /// What its run's first round reviewed.
    pub first_change: ChangeIndex,
    /// How many rounds came before it.
    pub position: usize,
}

/// The rounds that have counted as evidence. Reviewing a change again adds none, and neither do the
/// fixes that follow then.
#[derive(Default)]
pub struct DistinctRounds {
    changes: BTreeSet<ChangeIndex>,
    positions: BTreeSet<(ChangeIndex, usize)>,
}

impl DistinctRounds {
    /// Says whether the round is new.
    pub fn insert(&mut self, round: RoundIdentity) -> bool {
        let is_new_change = self.changes.insert(round.change);
        let is_new_position = self.positions.insert((round.first_change, round.position));
        is_new_change && is_new_position
    }
}

/// A failure that nobody examined may have been a catch or noise. Counting it would make a reviewer
/// look useless only because its findings were never acted on.
pub fn is_evidence(round: &CountedRound, role: &[CountedSeat]) -> bool {
    if role.iter().any(|seat| seat.reviewer.failed()) {
        return role.iter().flat_map(|seat| &seat.reviewer.findings).any(Finding::was_examined);
    }
    round.passed == Some(true) || round.findings().any(Finding::was_examined)
}

/// The counts of each role and list of models.
#[derive(Default)]
pub struct SetCounter(BTreeMap<(String, Vec<Option<String>>), SetCounts>);

impl SetCounter {
    /// Counts one role's seats in one round. `findings` has those of each seat.
    pub fn add(
        &mut self,
        round: &CountedRound,
        identity: RoundIdentity,
        role: &[CountedSeat],
        findings: &[Vec<FindingIndex>],
    ) {
        if role.len() < 2 || role.iter().any(|seat| seat.reviewer.passed.is_none()) {
            return;
        }
        let models = role.iter().map(|seat| seat.reviewer.model().cloned()).collect();
        let key = (role[0].reviewer.role.clone(), models);
        let counts = self.0.entry(key).or_insert_with(|| SetCounts::new(role));
        counts.rounds += 1;
        for (class, seat) in counts.classes.iter_mut().zip(role) {
            if *class != seat.reviewer.class {
                *class = None;
            }
        }
        // A later run may show that a finding was real, so those of every round are kept.
        let failed = SeatMask::of(role, |seat| seat.reviewer.failed());
        for (position, indices) in findings.iter().enumerate() {
            let witnesses = Witnesses { raised: SeatMask::default().with(position), failed };
            counts.findings.extend(indices.iter().map(|index| (*index, witnesses)));
        }
        if is_evidence(round, role) {
            counts.add_evidence(identity, role, failed);
        }
    }

    pub fn finish(self, defects: &CountedDefects) -> Vec<SetStats> {
        self.0
            .into_iter()
            .map(|((role, models), counts)| counts.finish(role, models, defects))
            .collect()
    }
}

#[derive(Default)]
struct SetCounts {
    rounds: usize,
    repeated_rounds: usize,
    evidence_rounds: usize,
    distinct: DistinctRounds,
    /// For each seat, its class if that was always the same.
    classes: Vec<Option<String>>,
    /// For each seat, its cost if all of that is known.
    costs: Vec<Option<f64>>,
    findings: Vec<(FindingIndex, Witnesses)>,
    /// How many rounds each group of seats failed.
    failures: BTreeMap<SeatMask, usize>,
}

/// How many defects each group of witnesses has.
type DefectsByWitnesses = BTreeMap<BTreeSet<Witnesses>, usize>;

impl SetCounts {
    fn new(role: &[CountedSeat]) -> Self {
        Self {
            classes: role.iter().map(|seat| seat.reviewer.class.clone()).collect(),
            costs: vec![Some(0.0); role.len()],
            ..Self::default()
        }
    }

    fn add_evidence(&mut self, identity: RoundIdentity, role: &[CountedSeat], failed: SeatMask) {
        if !self.distinct.insert(identity) {
            self.repeated_rounds += 1;
            return;
        }
        self.evidence_rounds += 1;
        for (sum, seat) in self.costs.iter_mut().zip(role) {
            *sum = sum.zip(seat.reviewer.cost_usd).map(|(sum, cost)| sum + cost);
        }
        if !failed.is_empty() {
            *self.failures.entry(failed).or_default() += 1;
        }
    }

    /// Groups the defects whose [`is_real`](super::defects::CountedDefect::is_real) is as given.
    fn defects_by_witnesses(
        &self,
        defects: &Partition,
        is_real: Option<bool>,
    ) -> DefectsByWitnesses {
        let mut by_defect: BTreeMap<FindingIndex, BTreeSet<Witnesses>> = BTreeMap::new();
        for &(index, witnesses) in &self.findings {
            let (root, defect) = defects.defect_of(index);
            if defect.is_real() == is_real {
                by_defect.entry(root).or_default().insert(witnesses);
            }
        }
        let mut counts = DefectsByWitnesses::new();
        for witnesses in by_defect.into_values() {
            *counts.entry(witnesses).or_default() += 1;
        }
        counts
    }

    fn finish(
        self,
        role: String,
        models: Vec<Option<String>>,
        defects: &CountedDefects,
    ) -> SetStats {
        let catches = self.defects_by_witnesses(&defects.apart, Some(true));
        let merged_catches = self.defects_by_witnesses(&defects.merged, Some(true));
        let unsettled = self.defects_by_witnesses(&defects.apart, None);
        let own: BTreeSet<FindingIndex> = self.findings.iter().map(|(index, _)| *index).collect();
        let names = self.names(&models);
        let everyone = SeatMask::all(models.len());
        let whole_cost = self.cost(everyone);
        let mut subsets = Vec::new();
        for seats in (1..everyone.0).map(SeatMask) {
            let unsettled_kept = defects_kept(&unsettled, seats);
            let cost_usd = self.cost(seats);
            subsets.push(Subset {
                models: seats.pick(&models),
                names: seats.pick(&names),
                catches_kept: defects_kept(&catches, seats),
                catches_kept_if_merged: defects_kept(&merged_catches, seats),
                failed_rounds_kept: share_kept(&self.failures, |failed| seats.overlaps(*failed)),
                unsettled_lost: unsettled_kept.of - unsettled_kept.count,
                cost_usd,
                cost_share: cost_usd.zip(whole_cost).and_then(|(part, whole)| ratio(part, whole)),
            });
        }
        subsets.sort_by_key(|subset| subset.models.len());
        SetStats {
            role,
            models,
            names,
            rounds: self.rounds,
            repeated_rounds: self.repeated_rounds,
            evidence_rounds: self.evidence_rounds,
            catches: catches.values().sum(),
            failed_rounds: self.failures.values().sum(),
            cost_usd: whole_cost,
            subsets,
            doubtful_pairs: defects.doubts(|pair| pair.iter().all(|index| own.contains(index))),
        }
    }

    fn cost(&self, seats: SeatMask) -> Option<f64> {
        if self.evidence_rounds == 0 {
            return None;
        }
        seats.pick(&self.costs).into_iter().sum()
    }

    fn names(&self, models: &[Option<String>]) -> Vec<String> {
        if let Some(names) =
            known_and_distinct(&self.classes).or_else(|| known_and_distinct(models))
        {
            return names;
        }
        let mut names = Vec::new();
        for (number, model) in (1..).zip(models) {
            names.push(format!("{} #{number}", model.as_deref().unwrap_or("reviewer")));
        }
        names
    }
}

fn known_and_distinct(names: &[Option<String>]) -> Option<Vec<String>> {
    let distinct: BTreeSet<&String> = names.iter().flatten().collect();
    if distinct.len() < names.len() {
        return None;
    }
    names.iter().cloned().collect()
}

fn defects_kept(defects: &DefectsByWitnesses, seats: SeatMask) -> Rate {
    share_kept(defects, |group| group.iter().any(|witnesses| witnesses.is_kept_by(seats)))
}

fn share_kept<K>(counts: &BTreeMap<K, usize>, is_kept: impl Fn(&K) -> bool) -> Rate {
    let kept = counts.iter().filter(|(key, _)| is_kept(key)).map(|(_, count)| count).sum();
    Rate::new(kept, counts.values().sum())
}
