//! Which findings are one defect.
//!
//! Within a change, two findings are one defect if one is a duplicate or a repeat of the other, or if they come
//! from different calls and are within three lines of each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::panel::{Seat, by_role};
use crate::base::{FindingId, Location};
use crate::run::{Finding, Resolution};

/// A finding, by its place among all that were counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sighting(usize);

/// A reviewed change, by a number of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Change(pub usize);

/// A reviewer: its role, its model, and which of that model's seats in the role it has.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Finder {
    pub role: String,
    pub model: Option<String>,
    copy: usize,
}

/// A place in a change, and who cited it.
type Citation = (Change, Location, usize);

struct Node {
    /// A finding of the same defect, or itself.
    parent: Sighting,
    /// The call that it came from.
    call: usize,
    citation: Option<Citation>,
    /// Who raised it or cited a line near it. Nobody did if it is a repeat, since its reviewer had been told of it.
    finders: Vec<usize>,
    has_company: bool,
    mark: Option<bool>,
    resolution: Option<Resolution>,
}

#[derive(Default)]
pub struct Tally {
    nodes: Vec<Node>,
    calls: usize,
    /// Whether the round in hand has several roles.
    has_company: bool,
    finders: Vec<Finder>,
    /// The first finding of each defect, by its place.
    anchors: BTreeMap<(Change, Location), Sighting>,
    /// The findings of the run in hand, and what each says that it repeats or duplicates.
    ids: HashMap<FindingId, Sighting>,
    links: Vec<(Sighting, FindingId)>,
}

#[derive(Default)]
pub struct Defect {
    /// A person's mark decides, and else the fixer or the judge. `None` if nobody has said.
    pub is_real: Option<bool>,
    /// Whether more than one role had the chance to find it.
    pub has_company: bool,
    finders: BTreeSet<usize>,
}

pub struct Defects {
    firsts: Vec<Sighting>,
    all: BTreeMap<Sighting, Defect>,
    finders: Vec<Finder>,
}

impl Tally {
    /// Counts a round's findings, and returns those of each seat.
    pub fn add(&mut self, change: Change, seats: &[Seat]) -> Vec<Vec<Sighting>> {
        self.has_company = by_role(seats).count() > 1;
        let finders = Vec::from_iter((0..seats.len()).map(|at| self.finder(&seats[..=at])));
        let of_seat = |(seat, &own): (&Seat, &usize)| {
            self.calls += 1;
            let add = |finding: &Finding| {
                let cites = |(other, finder): &(&Seat, &usize)| {
                    **finder == own || other.cited.has_near(finding)
                };
                let citers = seats.iter().zip(&finders).filter(cites).map(|(_, finder)| *finder);
                self.add_finding(
                    change,
                    own,
                    finding,
                    citers.filter(|_| finding.repeat_of.is_none()).collect(),
                )
            };
            seat.reviewer.findings.iter().map(add).collect()
        };
        seats.iter().zip(&finders).map(of_seat).collect()
    }

    /// The number of the reviewer in the last of `seats`.
    fn finder(&mut self, seats: &[Seat]) -> usize {
        let mut names = seats.iter().rev().map(|it| (&it.reviewer.role, it.reviewer.model()));
        let Some((role, model)) = names.next() else {
            return 0;
        };
        let copy = names.filter(|it| *it == (role, model)).count();
        let known = self
            .finders
            .iter()
            .position(|it| (&it.role, it.model.as_ref(), it.copy) == (role, model, copy));
        known.unwrap_or_else(|| {
            self.finders.push(Finder { role: role.clone(), model: model.cloned(), copy });
            self.finders.len() - 1
        })
    }

    fn add_finding(
        &mut self,
        change: Change,
        finder: usize,
        finding: &Finding,
        finders: Vec<usize>,
    ) -> Sighting {
        let new = Sighting(self.nodes.len());
        // A false finding is not the defect that happens to be beside it.
        let place = finding.at.as_ref().filter(|_| finding.marked() != Some(false));
        let known = place.and_then(|at| self.nearest(change, at));
        if let (Some(at), None) = (place, known) {
            self.anchors.entry((change, at.clone())).or_insert(new);
        }
        self.ids.extend(finding.id.map(|id| (id, new)));
        self.links.extend(
            [finding.repeat_of, finding.duplicate_of].into_iter().flatten().map(|id| (new, id)),
        );
        self.nodes.push(Node {
            parent: known.unwrap_or(new),
            call: self.calls,
            citation: finding.at.clone().map(|at| (change, at, finder)),
            finders,
            has_company: self.has_company,
            mark: finding.marked(),
            resolution: finding.resolution,
        });
        new
    }

    fn nearest(&self, change: Change, at: &Location) -> Option<Sighting> {
        let key = |line| (change, Location { line, file: at.file.clone() });
        let near = self.anchors.range(
            key(at.line.saturating_sub(Location::NEAR))
                ..=key(at.line.saturating_add(Location::NEAR)),
        );
        let others = near.filter(|(_, it)| self.nodes[it.0].call != self.calls);
        others.min_by_key(|((_, there), _)| there.line.abs_diff(at.line)).map(|(_, it)| *it)
    }

    /// Ids mean something only within a run.
    pub fn end_run(&mut self) {
        let ids = std::mem::take(&mut self.ids);
        for (one, id) in std::mem::take(&mut self.links) {
            if let Some(other) = ids.get(&id) {
                let (one, other) = (self.first(one), self.first(*other));
                self.nodes[one.max(other).0].parent = one.min(other);
            }
        }
    }

    fn first(&mut self, mut of: Sighting) -> Sighting {
        while self.nodes[of.0].parent != of {
            let next = self.nodes[self.nodes[of.0].parent.0].parent;
            (self.nodes[of.0].parent, of) = (next, next);
        }
        of
    }

    pub fn finish(mut self) -> Defects {
        let firsts = Vec::from_iter((0..self.nodes.len()).map(|at| self.first(Sighting(at))));
        // A mark also holds where its reviewer said the same again, in another run of the change.
        let marked_false = self.nodes.iter().filter(|it| it.mark == Some(false));
        let refuted: HashMap<&Citation, usize> =
            marked_false.filter_map(|it| Some((it.citation.as_ref()?, it.call))).collect();
        let (mut all, mut words) = (BTreeMap::<Sighting, Defect>::new(), HashMap::new());
        for (node, first) in self.nodes.iter().zip(&firsts) {
            let is_refuted = node
                .citation
                .as_ref()
                .and_then(|it| refuted.get(it))
                .is_some_and(|call| *call != node.call);
            let said = match node.resolution {
                Some(Resolution::Applied) => Some(true),
                Some(Resolution::Rejected | Resolution::Struck) => Some(false),
                Some(Resolution::Unknown) | None => None,
            };
            let mark = node.mark.or(is_refuted.then_some(false));
            let (marks, others): &mut (Option<bool>, Option<bool>) =
                words.entry(first).or_default();
            (*marks, *others) = (mark.max(*marks), said.max(*others));
            let defect = all.entry(*first).or_default();
            defect.is_real = marks.or(*others);
            defect.has_company |= node.has_company;
            defect.finders.extend(&node.finders);
        }
        Defects { firsts, all, finders: self.finders }
    }
}

impl Defects {
    /// The defect that a finding is of, and the finding that stands for it.
    pub fn of(&self, sighting: Sighting) -> (Sighting, &Defect) {
        let first = self.firsts[sighting.0];
        (first, &self.all[&first])
    }

    /// Each real defect, with those who found it.
    pub fn catches(&self) -> impl Iterator<Item = (&Defect, Vec<&Finder>)> {
        let real = self.all.values().filter(|it| it.is_real == Some(true));
        real.map(|it| (it, it.finders.iter().map(|finder| &self.finders[*finder]).collect()))
    }
}

/// The rounds that count as evidence. Reviewing a change again adds none, and neither do the fixes that follow then.
#[derive(Default)]
pub struct Pieces {
    changes: BTreeSet<Change>,
    rounds: BTreeSet<(Change, usize)>,
}

/// What a round reviewed, what its run began with, and how many rounds came before it.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub change: Change,
    pub start: Change,
    pub position: usize,
}

impl Pieces {
    /// Whether the round is a new piece.
    pub fn add(&mut self, it: Occasion) -> bool {
        self.changes.insert(it.change) & self.rounds.insert((it.start, it.position))
    }
}
