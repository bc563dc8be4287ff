//! Which findings are one defect, and who found it.
//!
//! Within a change, two findings are one defect if one is a duplicate or a repeat of the other, or
//! if they come from different calls and are within three lines of each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::records::{CountedSeat, by_role};
use crate::base::{FindingId, Location};
use crate::run::{Finding, Resolution};

/// A finding, by its position among all that were counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FindingIndex(usize);

/// A reviewed change, by a number of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChangeIndex(pub usize);

/// A [`Finder`], by its position among all that were counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct FinderIndex(usize);

/// A reviewer, the same from one round to the next.
#[derive(PartialEq)]
pub struct Finder {
    pub role: String,
    pub model: Option<String>,
    /// Which of that model's seats in the role it has.
    copy: usize,
}

/// A finding, as a node of a union-find forest whose trees are the defects.
struct FindingNode {
    /// A finding of the same defect, or itself at the root.
    parent: FindingIndex,
    /// The number of the call that it came from.
    call: usize,
    /// The place in a change that it cites, and who cites it.
    citation: Option<(ChangeIndex, Location, FinderIndex)>,
    /// Who raised it or cited a line near it.
    finders: Vec<FinderIndex>,
    has_several_roles: bool,
    mark: Option<bool>,
    resolution: Option<Resolution>,
}

#[derive(Default)]
pub struct DefectCounter {
    nodes: Vec<FindingNode>,
    finders: Vec<Finder>,
    /// The number of the call in hand.
    call: usize,
    /// The first finding of each defect, by its place.
    first_by_place: BTreeMap<(ChangeIndex, Location), FindingIndex>,
    /// The findings of the run in hand.
    by_id: HashMap<FindingId, FindingIndex>,
    /// What each of those says that it repeats or duplicates.
    links: Vec<(FindingIndex, FindingId)>,
}

#[derive(Default)]
pub struct CountedDefect {
    /// What a person marked it as. A true mark on any of its findings wins.
    marked: Option<bool>,
    /// Whether a fixer applied it, or else whether it was rejected or struck.
    applied: Option<bool>,
    /// Whether more than one role had the chance to find it.
    pub has_several_roles: bool,
    finders: BTreeSet<FinderIndex>,
}

impl CountedDefect {
    /// A person's mark decides, and else the fixer or the judge. `None` if nobody has said.
    pub fn is_real(&self) -> Option<bool> {
        self.marked.or(self.applied)
    }
}

impl DefectCounter {
    /// Counts a round's findings, and returns those of each seat.
    pub fn add(&mut self, change: ChangeIndex, seats: &[CountedSeat]) -> Vec<Vec<FindingIndex>> {
        let has_several_roles = by_role(seats).count() > 1;
        let mut finders = Vec::new();
        for (position, seat) in seats.iter().enumerate() {
            finders.push(self.finder(seat, &seats[..position]));
        }
        let mut by_seat = Vec::new();
        for (seat, &own) in seats.iter().zip(&finders) {
            self.call += 1;
            let mut indices = Vec::new();
            for finding in &seat.reviewer.findings {
                let mut credited = Vec::new();
                // Nobody gets credit for a repeat, since its reviewer had been told of it.
                if finding.repeat_of.is_none() {
                    for (other, &finder) in seats.iter().zip(&finders) {
                        if finder == own || other.cited_near(finding) {
                            credited.push(finder);
                        }
                    }
                }
                let index = FindingIndex(self.nodes.len());
                self.remember_links(index, finding);
                let parent = self.defect_at(change, index, finding);
                self.nodes.push(FindingNode {
                    parent,
                    call: self.call,
                    citation: finding.at.clone().map(|at| (change, at, own)),
                    finders: credited,
                    has_several_roles,
                    mark: finding.marked(),
                    resolution: finding.resolution,
                });
                indices.push(index);
            }
            by_seat.push(indices);
        }
        by_seat
    }

    /// The reviewer in `seat`, which comes after `earlier` in its round.
    fn finder(&mut self, seat: &CountedSeat, earlier: &[CountedSeat]) -> FinderIndex {
        let role = &seat.reviewer.role;
        let model = seat.reviewer.model();
        let twins = earlier
            .iter()
            .filter(|other| other.reviewer.role == *role && other.reviewer.model() == model);
        let finder = Finder { role: role.clone(), model: model.cloned(), copy: twins.count() };
        if let Some(position) = self.finders.iter().position(|known| *known == finder) {
            return FinderIndex(position);
        }
        self.finders.push(finder);
        FinderIndex(self.finders.len() - 1)
    }

    fn remember_links(&mut self, index: FindingIndex, finding: &Finding) {
        if let Some(id) = finding.id {
            self.by_id.insert(id, index);
        }
        for id in [finding.repeat_of, finding.duplicate_of].into_iter().flatten() {
            self.links.push((index, id));
        }
    }

    /// The first finding of the defect at this finding's place. That is `index` itself, unless
    /// another call has cited a line near it.
    fn defect_at(
        &mut self,
        change: ChangeIndex,
        index: FindingIndex,
        finding: &Finding,
    ) -> FindingIndex {
        let Some(at) = &finding.at else {
            return index;
        };
        // A false finding is not the defect that happens to be beside it.
        if finding.marked() == Some(false) {
            return index;
        }
        let from = Location { file: at.file.clone(), line: at.line.saturating_sub(Location::NEAR) };
        let to = Location { file: at.file.clone(), line: at.line.saturating_add(Location::NEAR) };
        let nearest = self
            .first_by_place
            .range((change, from)..=(change, to))
            .filter(|(_, first)| self.nodes[first.0].call != self.call)
            .min_by_key(|((_, place), _)| place.line.abs_diff(at.line));
        if let Some((_, first)) = nearest {
            return *first;
        }
        self.first_by_place.entry((change, at.clone())).or_insert(index);
        index
    }

    /// Joins the repeats and duplicates of the run in hand. Ids mean something only within a run.
    pub fn end_run(&mut self) {
        let by_id = std::mem::take(&mut self.by_id);
        for (index, id) in std::mem::take(&mut self.links) {
            if let Some(&other) = by_id.get(&id) {
                let ours = self.root(index);
                let theirs = self.root(other);
                self.nodes[ours.max(theirs).0].parent = ours.min(theirs);
            }
        }
    }

    /// The finding that stands for the defect. It halves the path on its way there.
    fn root(&mut self, mut index: FindingIndex) -> FindingIndex {
        while self.nodes[index.0].parent != index {
            let parent = self.nodes[index.0].parent;
            let grandparent = self.nodes[parent.0].parent;
            self.nodes[index.0].parent = grandparent;
            index = grandparent;
        }
        index
    }

    pub fn finish(mut self) -> CountedDefects {
        let roots: Vec<FindingIndex> =
            (0..self.nodes.len()).map(|position| self.root(FindingIndex(position))).collect();
        // A false mark also holds where its reviewer said the same again, in another run of the change.
        let mut calls_marked_false = HashMap::new();
        for node in &self.nodes {
            if let Some(citation) = &node.citation
                && node.mark == Some(false)
            {
                calls_marked_false.insert(citation, node.call);
            }
        }
        let mut by_root: BTreeMap<FindingIndex, CountedDefect> = BTreeMap::new();
        for (node, root) in self.nodes.iter().zip(&roots) {
            let mut mark = node.mark;
            if mark.is_none()
                && let Some(citation) = &node.citation
                && calls_marked_false.get(citation).is_some_and(|call| *call != node.call)
            {
                mark = Some(false);
            }
            let applied = match node.resolution {
                Some(Resolution::Applied) => Some(true),
                Some(Resolution::Rejected | Resolution::Struck) => Some(false),
                Some(Resolution::Unknown) | None => None,
            };
            let defect = by_root.entry(*root).or_default();
            // `Some(true)` is greater than `Some(false)`, which is greater than `None`.
            defect.marked = defect.marked.max(mark);
            defect.applied = defect.applied.max(applied);
            defect.has_several_roles |= node.has_several_roles;
            defect.finders.extend(&node.finders);
        }
        CountedDefects { roots, by_root, finders: self.finders }
    }
}

pub struct CountedDefects {
    /// For each finding, the one that stands for its defect.
    roots: Vec<FindingIndex>,
    by_root: BTreeMap<FindingIndex, CountedDefect>,
    finders: Vec<Finder>,
}

impl CountedDefects {
    /// The finding that stands for the defect that `finding` is of, and that defect.
    pub fn of(&self, finding: FindingIndex) -> (FindingIndex, &CountedDefect) {
        let root = self.roots[finding.0];
        (root, &self.by_root[&root])
    }

    /// The real defects.
    pub fn catches(&self) -> impl Iterator<Item = &CountedDefect> {
        self.by_root.values().filter(|defect| defect.is_real() == Some(true))
    }

    pub fn finders_of(&self, defect: &CountedDefect) -> Vec<&Finder> {
        defect.finders.iter().map(|finder| &self.finders[finder.0]).collect()
    }
}
