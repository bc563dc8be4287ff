//! Whether a role earns its cost beside the others.

use std::collections::BTreeMap;

use serde::Serialize;

use super::advice::{AdviceKind, advise_on_role};
use super::defects::{Defects, Occasion, Pieces};
use super::panel::{Seat, by_role};
use super::seen::Round;
use super::sets::is_evidence;
use crate::measure::formulas::ratio;

#[derive(Debug, Serialize)]
pub struct RoleStats {
    pub role: String,
    /// The rounds that it reviewed beside another role and that count as evidence.
    pub evidence_rounds: usize,
    pub catches: usize,
    /// Those among them that no other role raised.
    pub sole_catches: usize,
    /// Over `evidence_rounds`; null if any part of it is unknown.
    pub cost_usd: Option<f64>,
    /// Of what all roles cost in those rounds.
    pub cost_share: Option<f64>,
    pub kind: AdviceKind,
    pub text: String,
}

#[derive(Default)]
pub struct Tally(BTreeMap<String, Counts>);

#[derive(Default)]
struct Counts {
    pieces: Pieces,
    /// For each round, its own cost and that of all roles.
    costs: Vec<[Option<f64>; 2]>,
}

impl Tally {
    pub fn add(&mut self, round: &Round, occasion: Occasion, seats: &[Seat]) {
        let cost = |seats: &[Seat]| seats.iter().map(|it| it.reviewer.cost_usd).sum();
        for role in by_role(seats).filter(|role| role.len() < seats.len()) {
            let counts = self.0.entry(role[0].reviewer.role.clone()).or_default();
            let has_spoken = role.iter().any(|it| it.reviewer.passed.is_some());
            if has_spoken && is_evidence(round, role) && counts.pieces.add(occasion) {
                counts.costs.push([cost(role), cost(seats)]);
            }
        }
    }

    pub fn finish(self, defects: &Defects) -> Vec<RoleStats> {
        let catches =
            Vec::from_iter(defects.catches().filter(|(it, _)| it.has_company).map(|(_, by)| by));
        let finish = |(role, Counts { costs, .. })| {
            let own =
                Vec::from_iter(catches.iter().filter(|by| by.iter().any(|it| it.role == role)));
            let sole_catches = own.iter().filter(|by| by.iter().all(|it| it.role == role)).count();
            let [cost_usd, all] = [0, 1].map(|at| {
                costs.iter().map(|it| it[at]).sum::<Option<f64>>().filter(|_| !costs.is_empty())
            });
            let stats = RoleStats {
                role,
                evidence_rounds: costs.len(),
                catches: own.len(),
                sole_catches,
                cost_usd,
                cost_share: cost_usd.zip(all).and_then(|(part, whole)| ratio(part, whole)),
                kind: AdviceKind::Wait,
                text: String::new(),
            };
            let (kind, text) = advise_on_role(&stats, catches.len());
            RoleStats { kind, text, ..stats }
        };
        self.0.into_iter().map(finish).collect()
    }
}
