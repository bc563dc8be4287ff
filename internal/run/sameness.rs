//! The one rule for which of a run's findings are one defect. Reports, rulings and statistics all use it.

use std::collections::{HashMap, HashSet};
use std::ptr;

use super::finding::Finding;
use crate::base::{FindingId, text};

/// What it takes for two findings to be one defect. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sameness {
    /// The same place and words, or the word of the later one's own reviewer. A dismissal goes by this.
    Certain,
    /// The word of the fixer or of a person.
    Stated,
    /// Nearness and similar words. It is a guess, and only for display.
    Likely,
}

/// A finding, with numbers that tell its round and its reviewer's answer from the others.
#[derive(Clone, Copy)]
pub struct Raised<'a> {
    finding: &'a Finding,
    round: usize,
    answer: usize,
}

impl<'a> Raised<'a> {
    /// `round` and `reviewer` may be of any kind of record. Only their identity matters.
    pub fn new<Round, Reviewer>(finding: &'a Finding, round: &Round, reviewer: &Reviewer) -> Self {
        Self { finding, round: ptr::from_ref(round).addr(), answer: ptr::from_ref(reviewer).addr() }
    }
}

/// For each of a run's findings, oldest first, the position of one that stands for its defect.
pub fn group(findings: Vec<Raised>, sameness: Sameness) -> Vec<usize> {
    let mut groups = Groups::new(findings);
    groups.join_certain();
    if sameness >= Sameness::Stated {
        groups.join_stated(sameness);
    }
    if sameness >= Sameness::Likely {
        groups.join_likely();
    }
    groups.group_of
}

/// One line may have thousands of findings, and comparing every pair would take too long.
const MOST_COMPARED: usize = 32;

/// Findings in disjoint sets, each named by the position of one of its members.
struct Groups<'a> {
    /// Oldest first.
    views: Vec<Raised<'a>>,
    positions: HashMap<FindingId, usize>,
    /// The name of each finding's set.
    group_of: Vec<usize>,
    /// The positions in each set, under its name.
    members: Vec<Vec<usize>>,
}

impl<'a> Groups<'a> {
    fn new(views: Vec<Raised<'a>>) -> Self {
        let ids = views.iter().enumerate();
        Self {
            positions: ids.filter_map(|(at, view)| Some((view.finding.id?, at))).collect(),
            group_of: (0..views.len()).collect(),
            members: (0..views.len()).map(|at| vec![at]).collect(),
            views,
        }
    }

    fn join_certain(&mut self) {
        let mut by_words = HashMap::new();
        for at in 0..self.views.len() {
            let finding = self.views[at].finding;
            let first =
                *by_words.entry((&finding.at, text::plain_words(&finding.text))).or_insert(at);
            self.join_if_unopposed(at, first);
            if let Some(earlier) = self.position_of(finding.repeat_of)
                && (finding.is_repeat_named
                    || text::is_same_text(&finding.text, &self.views[earlier].finding.text))
            {
                self.join_if_unopposed(at, earlier);
            }
        }
    }

    fn join_stated(&mut self, sameness: Sameness) {
        for at in 0..self.views.len() {
            if let Some(original) = self.position_of(self.views[at].finding.duplicate_of)
                && (sameness != Sameness::Likely || self.are_ruled_alike(at, original))
            {
                self.join(at, original);
            }
        }
    }

    fn join_likely(&mut self) {
        let mut by_place: HashMap<_, Vec<usize>> = HashMap::new();
        for at in 0..self.views.len() {
            let Raised { finding, round, .. } = self.views[at];
            let neighbours = by_place.entry((round, &finding.at)).or_default();
            let mut alike = neighbours.clone();
            alike.retain(|other| self.views[*other].finding.is_worded_like(finding));
            alike.extend(self.position_of(finding.repeat_of));
            for other in alike {
                // One that a person has marked is shown apart, with the mark.
                let is_marked = finding.mark != self.views[other].finding.mark;
                if !is_marked && self.are_ruled_alike(at, other) {
                    self.join_if_unopposed(at, other);
                }
            }
            if neighbours.len() < MOST_COMPARED {
                neighbours.push(at);
            }
        }
    }

    fn position_of(&self, id: Option<FindingId>) -> Option<usize> {
        self.positions.get(&id?).copied()
    }

    /// A ruling reaches only what is certainly the same, so the rest needs an entry of its own.
    fn are_ruled_alike(&self, one: usize, other: usize) -> bool {
        let is_ruled_on = |at: usize| {
            let newest = self.members[self.group_of[at]].iter().max().unwrap_or(&at);
            self.views[*newest].finding.is_ruled_on()
        };
        is_ruled_on(one) == is_ruled_on(other)
    }

    /// Two findings in one answer are two defects, whatever their words, and so are two in one round
    /// if a person has called either distinct.
    fn join_if_unopposed(&mut self, one: usize, other: usize) {
        let pair = [self.views[one], self.views[other]];
        if pair[0].round == pair[1].round && pair.iter().any(|view| view.finding.is_distinct) {
            return;
        }
        let answers_in = |at: usize| -> HashSet<_> {
            let members = self.members[self.group_of[at]].iter();
            members.map(|member| self.views[*member].answer).collect()
        };
        if answers_in(one).is_disjoint(&answers_in(other)) {
            self.join(one, other);
        }
    }

    fn join(&mut self, one: usize, other: usize) {
        let from = self.group_of[one];
        let to = self.group_of[other];
        if from == to {
            return;
        }
        for member in std::mem::take(&mut self.members[from]) {
            self.group_of[member] = to;
            self.members[to].push(member);
        }
    }
}
