//! How alike two reviewers of one role are.

use std::collections::BTreeMap;

use serde::Serialize;

use super::panel::Seat;
use crate::measure::formulas::{Crosstab, share};

#[derive(Debug, Serialize)]
pub struct PairStats {
    pub role: String,
    pub models: [Option<String>; 2],
    /// Rounds in which both gave a verdict.
    pub rounds: usize,
    pub agreement: Option<f64>,
    pub kappa: Option<f64>,
    /// The share of the two's findings that the other one also cited near.
    pub overlap: Option<f64>,
    /// The findings of either that the other also cited near.
    pub shared_findings: usize,
    /// The findings of each that the other did not, in the order of `models`.
    pub own_findings: [usize; 2],
}

#[derive(Default)]
pub struct Tally(BTreeMap<(String, [Option<String>; 2]), Counts>);

#[derive(Default)]
struct Counts {
    failed: Crosstab,
    shared: usize,
    own: [usize; 2],
}

impl Tally {
    /// Counts every two of one role's seats in one round.
    pub fn add(&mut self, role: &[Seat]) {
        let mut answered = role.iter().filter(|seat| seat.reviewer.passed.is_some());
        while let Some(first) = answered.next() {
            for second in answered.clone() {
                let models = [first, second].map(|seat| seat.reviewer.model().cloned());
                let key = (first.reviewer.role.clone(), models);
                self.0.entry(key).or_default().add(first, second);
            }
        }
    }

    pub fn finish(self) -> Vec<PairStats> {
        let finish = |((role, models), Counts { failed, shared, own })| PairStats {
            role,
            models,
            rounds: failed.total(),
            agreement: failed.agreement(),
            kappa: failed.kappa(),
            overlap: share(shared, shared + own[0] + own[1]),
            shared_findings: shared,
            own_findings: own,
        };
        self.0.into_iter().map(finish).collect()
    }
}

impl Counts {
    fn add(&mut self, first: &Seat, second: &Seat) {
        self.failed.add(first.reviewer.failed(), second.reviewer.failed());
        for (own, (seat, other)) in self.own.iter_mut().zip([(first, second), (second, first)]) {
            let findings = &seat.reviewer.findings;
            let shared = findings.iter().filter(|it| other.cited.has_near(it)).count();
            self.shared += shared;
            *own += findings.len() - shared;
        }
    }
}
