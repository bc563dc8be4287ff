//! What a role would have kept, and paid, with fewer reviewers.
//!
//! Each set of models that a role has had is counted by itself: a reviewer can be compared only
//! with those who read the same changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::panel::{Places, Seat};
use super::seen::{Finding, Round};
use crate::measure::formulas::{Rate, ratio};
use crate::shared::Location;

/// One role with one set of two or more reviewers. All but `rounds` is over `evidence_rounds`.
#[derive(Debug, Serialize)]
pub struct SetStats {
    pub role: String,
    pub models: Vec<Option<String>>,
    /// What to call each: its class if that was always the same and tells it apart, else its model.
    pub names: Vec<String>,
    /// Rounds in which all of them gave a verdict.
    pub rounds: usize,
    /// Those rounds, less the failed ones whose findings met neither a fixer nor a mark.
    pub evidence_rounds: usize,
    /// Applied findings, with marks overruling the fixer, and one defect counted once however many
    /// of them cited it.
    pub catches: usize,
    pub failed_rounds: usize,
    /// Null if any part of it is unknown.
    pub cost_usd: Option<f64>,
    pub subsets: Vec<Subset>,
}

#[derive(Debug, Serialize)]
pub struct Subset {
    pub models: Vec<Option<String>>,
    pub names: Vec<String>,
    pub catches_kept: Rate,
    pub failed_rounds_kept: Rate,
    /// Findings that it would have lost and that nobody has ruled on.
    pub unsettled_lost: usize,
    pub cost_usd: Option<f64>,
    /// Of the whole set's cost.
    pub cost_share: Option<f64>,
}

/// Some of a role's seats, a bit for each. A role has eight at most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Seats(usize);

impl Seats {
    fn of(role: &[Seat], chosen: impl Fn(&Seat) -> bool) -> Self {
        let bits = role.iter().rev().map(|seat| usize::from(chosen(seat)));
        Self(bits.fold(0, |all, bit| all << 1 | bit))
    }

    fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    fn pick<T: Clone>(self, all: &[T]) -> Vec<T> {
        let chosen = all
            .iter()
            .enumerate()
            .filter(|(at, _)| self.0 >> at & 1 == 1);
        chosen.map(|(_, item)| item.clone()).collect()
    }
}

/// Who cited one defect, and who failed its round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sighting {
    cited: Seats,
    failed: Seats,
}

impl Sighting {
    /// Citing a defect is not enough if the smaller set would have passed the round regardless.
    fn is_kept_by(self, subset: Seats) -> bool {
        subset.meets(self.cited) && (self.failed == Seats(0) || subset.meets(self.failed))
    }
}

#[derive(Default)]
pub struct Tally(BTreeMap<(String, Vec<Option<String>>), Counts>);

struct Counts {
    rounds: usize,
    evidence_rounds: usize,
    classes: Vec<Option<String>>,
    costs: Vec<Option<f64>>,
    catches: BTreeMap<Sighting, usize>,
    unsettled: BTreeMap<Sighting, usize>,
    failures: BTreeMap<Seats, usize>,
}

impl Tally {
    /// Counts one role's seats in one round.
    pub fn add(&mut self, round: &Round, role: &[Seat]) {
        let [first, _, ..] = role else { return };
        if role.iter().any(|seat| seat.reviewer.passed.is_none()) {
            return;
        }
        let models = role.iter().map(|seat| seat.reviewer.model().cloned());
        let key = (first.reviewer.role.clone(), models.collect());
        let counts = self.0.entry(key).or_insert_with(|| Counts::new(role));
        counts.rounds += 1;
        for (class, seat) in counts.classes.iter_mut().zip(role) {
            class.take_if(|class| seat.reviewer.class.as_ref() != Some(class));
        }
        if is_evidence(round, role) {
            counts.add_evidence(role);
        }
    }

    pub fn finish(self) -> Vec<SetStats> {
        let finish = |((role, models), counts): (_, Counts)| counts.finish(role, models);
        self.0.into_iter().map(finish).collect()
    }
}

/// A failure that nobody examined may have been a catch or noise. Counting it would
/// make a reviewer look useless only because its findings were never acted on.
fn is_evidence(round: &Round, role: &[Seat]) -> bool {
    if role.iter().any(|seat| seat.reviewer.failed()) {
        let mut findings = role.iter().flat_map(|seat| &seat.reviewer.findings);
        return findings.any(Finding::was_examined);
    }
    round.passed == Some(true) || round.findings().any(Finding::was_examined)
}

/// The places of the findings that were `real`, less those near one that an earlier seat gave.
fn defects<'a>(role: &[Seat<'a>], real: Option<bool>) -> Vec<&'a Location> {
    let mut defects: Vec<&Location> = Vec::new();
    for seat in role {
        let earlier = Places::new(defects.iter().copied());
        let findings = seat.reviewer.findings.iter();
        let new = findings.filter(|it| it.was_real() == real && !earlier.has_near(&it.at));
        defects.extend(new.map(|finding| &finding.at));
    }
    defects
}

impl Counts {
    fn new(role: &[Seat]) -> Self {
        Self {
            rounds: 0,
            evidence_rounds: 0,
            classes: role.iter().map(|it| it.reviewer.class.clone()).collect(),
            costs: vec![Some(0.0); role.len()],
            catches: BTreeMap::new(),
            unsettled: BTreeMap::new(),
            failures: BTreeMap::new(),
        }
    }

    fn add_evidence(&mut self, role: &[Seat]) {
        self.evidence_rounds += 1;
        for (sum, seat) in self.costs.iter_mut().zip(role) {
            *sum = sum.zip(seat.reviewer.cost_usd).map(|(a, b)| a + b);
        }
        let failed = Seats::of(role, |seat| seat.reviewer.failed());
        if failed != Seats(0) {
            *self.failures.entry(failed).or_default() += 1;
        }
        for (real, sightings) in [(Some(true), &mut self.catches), (None, &mut self.unsettled)] {
            for at in defects(role, real) {
                let cited = Seats::of(role, |seat| seat.cited.has_near(at));
                *sightings.entry(Sighting { cited, failed }).or_default() += 1;
            }
        }
    }

    fn finish(self, role: String, models: Vec<Option<String>>) -> SetStats {
        let names = self.names(&models);
        let everyone = Seats((1 << models.len()) - 1);
        let mut subsets: Vec<Subset> = (1..everyone.0)
            .map(|bits| self.subset(Seats(bits), everyone, &models, &names))
            .collect();
        subsets.sort_by_key(|subset| subset.models.len());
        SetStats {
            role,
            models,
            names,
            rounds: self.rounds,
            evidence_rounds: self.evidence_rounds,
            catches: self.catches.values().sum(),
            failed_rounds: self.failures.values().sum(),
            cost_usd: self.cost(everyone),
            subsets,
        }
    }

    fn subset(
        &self,
        seats: Seats,
        everyone: Seats,
        models: &[Option<String>],
        names: &[String],
    ) -> Subset {
        let unsettled_kept = kept(&self.unsettled, |it| it.is_kept_by(seats));
        let costs = self.cost(seats).zip(self.cost(everyone));
        Subset {
            models: seats.pick(models),
            names: seats.pick(names),
            catches_kept: kept(&self.catches, |it| it.is_kept_by(seats)),
            failed_rounds_kept: kept(&self.failures, |failed| seats.meets(failed)),
            unsettled_lost: unsettled_kept.of - unsettled_kept.count,
            cost_usd: self.cost(seats),
            cost_share: costs.and_then(|(part, whole)| ratio(part, whole)),
        }
    }

    fn cost(&self, seats: Seats) -> Option<f64> {
        let cost: Option<f64> = seats.pick(&self.costs).into_iter().sum();
        cost.filter(|_| self.evidence_rounds > 0)
    }

    fn names(&self, models: &[Option<String>]) -> Vec<String> {
        let distinct = |names: &[Option<String>]| {
            let known: Vec<String> = names.iter().flatten().cloned().collect();
            (BTreeSet::from_iter(&known).len() == names.len()).then_some(known)
        };
        let numbered = |(at, model): (usize, &Option<String>)| {
            format!("{} #{}", model.as_deref().unwrap_or("reviewer"), at + 1)
        };
        distinct(&self.classes)
            .or_else(|| distinct(models))
            .unwrap_or_else(|| models.iter().enumerate().map(numbered).collect())
    }
}

fn kept<K: Copy>(counts: &BTreeMap<K, usize>, is_kept: impl Fn(K) -> bool) -> Rate {
    let kept = counts.iter().filter(|(key, _)| is_kept(**key));
    Rate::new(kept.map(|(_, count)| count).sum(), counts.values().sum())
}
