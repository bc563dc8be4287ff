//! Giving findings their ids. An id is unique among a run's own findings and those that it has inherited.

use std::collections::HashMap;

use super::finding::Seat;
use super::round::Round;
use crate::base::{FindingId, Location};

/// The highest numbers that are taken. Findings and objections are counted apart.
#[derive(Clone, Copy, Default)]
pub(super) struct IdCounter {
    findings: u32,
    objections: u32,
}

impl IdCounter {
    pub fn above<'a>(rounds: impl Iterator<Item = &'a Round>) -> Self {
        let mut highest = Self::default();
        for id in rounds.flat_map(Round::all_findings).filter_map(|finding| finding.id) {
            highest.take(id);
        }
        highest
    }

    pub fn take(&mut self, id: FindingId) {
        match id {
            FindingId::F(number) => self.findings = self.findings.max(number),
            FindingId::O(number) => self.objections = self.objections.max(number),
        }
    }

    pub fn highest(self) -> Vec<FindingId> {
        let both = [FindingId::F(self.findings), FindingId::O(self.objections)];
        both.into_iter().filter(|id| id.number() > 0).collect()
    }

    /// `id`, moved above all that are taken.
    pub fn shifted(self, id: FindingId) -> FindingId {
        match id {
            FindingId::F(number) => FindingId::F(number.saturating_add(self.findings)),
            FindingId::O(number) => FindingId::O(number.saturating_add(self.objections)),
        }
    }

    /// Gives an id to what has none in `round`, and notes on each which seats cited its line.
    pub fn number(&mut self, round: &mut Round) {
        if round.all_findings().all(|finding| finding.id.is_some()) {
            return;
        }
        let seats_by_place = seats_by_place(round);
        for finding in round.all_findings_mut().filter(|finding| finding.id.is_none()) {
            if let Some(place) = &finding.at {
                self.findings = self.findings.saturating_add(1);
                finding.id = Some(FindingId::F(self.findings));
                finding.cited_by = seats_by_place.get(place).cloned().unwrap_or_default();
            } else {
                self.objections = self.objections.saturating_add(1);
                finding.id = Some(FindingId::O(self.objections));
            }
        }
    }
}

fn seats_by_place(round: &Round) -> HashMap<Location, Vec<Seat>> {
    let mut seats_by_place: HashMap<Location, Vec<Seat>> = HashMap::new();
    for (reviewer, finding) in round.placed_findings() {
        let Some(place) = &finding.at else { continue };
        let seat = Seat { role: reviewer.role.clone(), index: reviewer.index };
        let seats = seats_by_place.entry(place.clone()).or_default();
        if seats.last() != Some(&seat) {
            seats.push(seat);
        }
    }
    seats_by_place
}
