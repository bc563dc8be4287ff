//! What a role would have kept, and paid, with fewer reviewers.
//!
//! Each set of models that a role has had is counted by itself: a reviewer can be compared only
//! with those who read the same changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::defects::{Defects, Occasion, Pieces, Sighting};
use super::panel::Seat;
use super::seen::Round;
use crate::measure::formulas::{Rate, ratio};
use crate::run::Finding;

/// One role with one set of two or more reviewers. All but `rounds` is over `evidence_rounds`.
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
        let chosen = all.iter().enumerate().filter(|(at, _)| self.0 >> at & 1 == 1);
        chosen.map(|(_, item)| item.clone()).collect()
    }
}

/// Who cited one finding, and who failed its round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Witnesses {
    cited: Seats,
    failed: Seats,
}

impl Witnesses {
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
    repeated_rounds: usize,
    pieces: Pieces,
    sightings: Vec<(Sighting, Witnesses)>,
    /// How many defects each group of witnesses has: the real ones, and those that nobody has ruled on.
    catches: BTreeMap<BTreeSet<Witnesses>, usize>,
    unsettled: BTreeMap<BTreeSet<Witnesses>, usize>,
    failures: BTreeMap<Seats, usize>,
}

impl Tally {
    /// Counts one role's seats in one round.
    pub fn add(
        &mut self,
        round: &Round,
        occasion: Occasion,
        role: &[Seat],
        sightings: &[Vec<Sighting>],
    ) {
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
            counts.add_evidence(occasion, role, sightings);
        }
    }

    pub fn finish(self, defects: &Defects) -> Vec<SetStats> {
        let finish = |((role, models), counts): (_, Counts)| counts.finish(role, models, defects);
        self.0.into_iter().map(finish).collect()
    }
}

/// A failure that nobody examined may have been a catch or noise. Counting it would
/// make a reviewer look useless only because its findings were never acted on.
pub fn is_evidence(round: &Round, role: &[Seat]) -> bool {
    if role.iter().any(|seat| seat.reviewer.failed()) {
        let mut findings = role.iter().flat_map(|seat| &seat.reviewer.findings);
        return findings.any(Finding::was_examined);
    }
    round.passed == Some(true) || round.findings().any(Finding::was_examined)
}

impl Counts {
    fn new(role: &[Seat]) -> Self {
        Self {
            rounds: 0,
            evidence_rounds: 0,
            repeated_rounds: 0,
            pieces: Pieces::default(),
            sightings: Vec::new(),
            classes: role.iter().map(|it| it.reviewer.class.clone()).collect(),
            costs: vec![Some(0.0); role.len()],
            catches: BTreeMap::new(),
            unsettled: BTreeMap::new(),
            failures: BTreeMap::new(),
        }
    }

    fn add_evidence(&mut self, occasion: Occasion, role: &[Seat], sightings: &[Vec<Sighting>]) {
        let failed = Seats::of(role, |seat| seat.reviewer.failed());
        for (own, sightings) in role.iter().zip(sightings) {
            for (finding, sighting) in
                own.reviewer.findings.iter().zip(sightings).filter(|(it, _)| it.repeat_of.is_none())
            {
                let cited =
                    Seats::of(role, |seat| std::ptr::eq(seat, own) || seat.cited.has_near(finding));
                self.sightings.push((*sighting, Witnesses { cited, failed }));
            }
        }
        if !self.pieces.add(occasion) {
            self.repeated_rounds += 1;
            return;
        }
        self.evidence_rounds += 1;
        for (sum, seat) in self.costs.iter_mut().zip(role) {
            *sum = sum.zip(seat.reviewer.cost_usd).map(|(a, b)| a + b);
        }
        if failed != Seats(0) {
            *self.failures.entry(failed).or_default() += 1;
        }
    }

    fn sort_sightings(&mut self, defects: &Defects) {
        let mut by_defect: BTreeMap<_, BTreeSet<Witnesses>> = BTreeMap::new();
        for (sighting, witnesses) in self.sightings.drain(..) {
            let (first, defect) = defects.of(sighting);
            by_defect.entry((first, defect.is_real)).or_default().insert(witnesses);
        }
        for ((_, is_real), witnesses) in by_defect {
            match is_real {
                Some(true) => *self.catches.entry(witnesses).or_default() += 1,
                None => *self.unsettled.entry(witnesses).or_default() += 1,
                Some(false) => {}
            }
        }
    }

    fn finish(mut self, role: String, models: Vec<Option<String>>, defects: &Defects) -> SetStats {
        self.sort_sightings(defects);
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
            repeated_rounds: self.repeated_rounds,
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
        let is_kept = |all: &BTreeSet<Witnesses>| all.iter().any(|it| it.is_kept_by(seats));
        let unsettled_kept = kept(&self.unsettled, is_kept);
        let costs = self.cost(seats).zip(self.cost(everyone));
        Subset {
            models: seats.pick(models),
            names: seats.pick(names),
            catches_kept: kept(&self.catches, is_kept),
            failed_rounds_kept: kept(&self.failures, |failed| seats.meets(*failed)),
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

fn kept<K>(counts: &BTreeMap<K, usize>, is_kept: impl Fn(&K) -> bool) -> Rate {
    let kept = counts.iter().filter(|(key, _)| is_kept(key));
    Rate::new(kept.map(|(_, count)| count).sum(), counts.values().sum())
}
