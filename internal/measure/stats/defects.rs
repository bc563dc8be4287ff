//! Which findings are one defect, and who found it.
//!
//! Within a run that is decided by the rule in `run/sameness.rs`. Between runs, findings are one defect
//! if they are about the same change and have the same place and words, or if one is an inherited copy of
//! the other. Findings that are merely close are in doubt, so the defects are worked out both ways.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::ptr;

use disjoint::DisjointSet;
use serde::Serialize;

use super::records::{CountedReviewer, CountedRound, CountedRun, CountedSeat, by_role};
use crate::base::{FindingId, Location, text};
use crate::run::{self, Finding, Raised, Resolution, Sameness};

/// One place may have thousands of findings, and comparing every pair would take too long.
const MOST_COMPARED: usize = 32;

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

struct FindingNode {
    /// The position of its run.
    run: usize,
    id: Option<FindingId>,
    /// Who gets the credit for it. Nobody does for a repeat, whose reviewer had been told of it.
    finder: Option<FinderIndex>,
    /// Whether its reviewer failed the round.
    has_blocked: bool,
    has_several_roles: bool,
    is_distinct: bool,
    mark: Option<bool>,
    /// Whether it was fixed, or else whether it was rejected or struck.
    applied: Option<bool>,
}

/// Two findings that may be one defect, and of which nobody has said whether they are.
#[derive(Clone, Debug, Serialize)]
pub struct DoubtfulPair {
    pub run: String,
    pub id: FindingId,
    pub other_run: String,
    pub other_id: FindingId,
}

/// Where the findings of the run in hand are among all.
#[derive(Default)]
pub struct RunFindings {
    by_address: HashMap<*const Finding, FindingIndex>,
    /// Those whose defect an earlier round had raised.
    repeats: BTreeSet<FindingIndex>,
}

impl RunFindings {
    pub fn index_of(&self, finding: &Finding) -> FindingIndex {
        self.by_address[&ptr::from_ref(finding)]
    }
}

/// A finding of the run in hand.
#[derive(Clone, Copy)]
struct Member<'a> {
    finding: &'a Finding,
    reviewer: &'a CountedReviewer,
    round: &'a CountedRound,
    /// What its round reviewed, unless that is inherited.
    change: Option<ChangeIndex>,
}

#[derive(Default)]
pub struct DefectCounter {
    nodes: Vec<FindingNode>,
    /// The nodes that are known to be one defect.
    sets: DisjointSet,
    doubts: Vec<(FindingIndex, FindingIndex)>,
    finders: Vec<Finder>,
    runs: Vec<String>,
    hasher: RandomState,
    /// A finding for each hash of a place and words, together with a change or a run.
    by_words: HashMap<u64, FindingIndex>,
    /// The findings at each place of a change, with the number of the answer that each came in.
    by_place: BTreeMap<(ChangeIndex, Location), Vec<(FindingIndex, usize)>>,
    answers: usize,
}

impl DefectCounter {
    /// Takes in all the findings of a run. `changes` has what each of its own rounds reviewed.
    pub fn add_run(&mut self, run: &CountedRun, changes: &[ChangeIndex]) -> RunFindings {
        let mut members: Vec<Member> = Vec::new();
        let mut raised = Vec::new();
        let inherited = run.inherited.iter().map(|round| (round, None));
        for (round, change) in
            inherited.chain(run.rounds.iter().zip(changes.iter().copied().map(Some)))
        {
            for reviewer in &round.reviewers {
                for finding in &reviewer.findings {
                    members.push(Member { finding, reviewer, round, change });
                    raised.push(Raised::new(finding, round, reviewer));
                }
            }
        }

        let mut findings = RunFindings::default();
        let mut by_id = HashMap::new();
        let mut firsts = HashMap::new();
        for (member, defect) in members.iter().zip(run::group(raised, Sameness::Stated)) {
            let Member { finding, round, .. } = *member;
            let index = self.add_node(finding);
            findings.by_address.insert(ptr::from_ref(finding), index);
            by_id.extend(finding.id.map(|id| (id, index)));
            let (first, first_round) = *firsts.entry(defect).or_insert((index, round));
            self.sets.join(index.0, first.0);
            // A carried round is a copy of an earlier one, and so repeats nothing.
            if !ptr::eq(round, first_round) && round.carried_from.is_none() {
                findings.repeats.insert(index);
            }
            self.join_to_other_runs(index, member, &run.run);
            // A repeat that we only inferred.
            if let Some(earlier) = finding.repeat_of.and_then(|id| by_id.get(&id)) {
                self.doubts.push((index, *earlier));
            }
        }
        self.runs.push(run.run.clone());
        findings
    }

    fn add_node(&mut self, finding: &Finding) -> FindingIndex {
        self.nodes.push(FindingNode {
            run: self.runs.len(),
            id: finding.id,
            finder: None,
            has_blocked: false,
            has_several_roles: false,
            is_distinct: finding.is_distinct,
            mark: finding.marked(),
            applied: match finding.resolution {
                Some(Resolution::Applied) => Some(true),
                Some(Resolution::Rejected | Resolution::Struck) => Some(false),
                Some(Resolution::Unknown) | None => None,
            },
        });
        FindingIndex(self.sets.add_singleton())
    }

    /// Joins a finding to its own copies, and to the same words about the same change.
    fn join_to_other_runs(&mut self, index: FindingIndex, member: &Member, run: &str) {
        let Member { finding, reviewer, round, change } = *member;
        let words = (&finding.at, text::plain_words(&finding.text));
        let author = (&reviewer.role, reviewer.model());
        let carried_from = round.carried_from.as_ref().map(|original| original.run.as_str());
        let origin = round.inherited_from.as_deref().or(carried_from).unwrap_or(run);
        let mut keys = vec![self.hasher.hash_one((origin, author, &words))];
        if let Some(change) = change {
            keys.push(self.hasher.hash_one((change, author, &words)));
            if !finding.is_distinct {
                keys.push(self.hasher.hash_one((change, &words)));
            }
        }
        for key in keys {
            let other = *self.by_words.entry(key).or_insert(index);
            if self.nodes[other.0].run != self.nodes[index.0].run {
                self.sets.join(index.0, other.0);
            }
        }
    }

    /// Gives a round's reviewers the credit for their findings, and returns those of each seat.
    pub fn credit(
        &mut self,
        findings: &RunFindings,
        change: ChangeIndex,
        seats: &[CountedSeat],
    ) -> Vec<Vec<FindingIndex>> {
        let has_several_roles = by_role(seats).count() > 1;
        let mut by_seat = Vec::new();
        for (position, seat) in seats.iter().enumerate() {
            let finder = self.finder(seat, &seats[..position]);
            self.answers += 1;
            let mut credited = Vec::new();
            for finding in &seat.reviewer.findings {
                let index = findings.index_of(finding);
                if findings.repeats.contains(&index) {
                    continue;
                }
                self.nodes[index.0].finder = Some(finder);
                self.nodes[index.0].has_blocked = seat.reviewer.failed();
                self.nodes[index.0].has_several_roles = has_several_roles;
                credited.push(index);
                if let Some(at) = &finding.at {
                    self.doubt_neighbours(index, change, at);
                }
                self.doubt_alike(findings, finding, &seats[..position]);
            }
            by_seat.push(credited);
        }
        by_seat
    }

    fn doubt_neighbours(&mut self, index: FindingIndex, change: ChangeIndex, at: &Location) {
        let from = Location { file: at.file.clone(), line: at.line.saturating_sub(Location::NEAR) };
        let to = Location { file: at.file.clone(), line: at.line.saturating_add(Location::NEAR) };
        for (_, neighbours) in self.by_place.range((change, from)..=(change, to)) {
            let others = neighbours.iter().filter(|(_, answer)| *answer != self.answers);
            self.doubts.extend(others.map(|(other, _)| (index, *other)));
        }
        let here = self.by_place.entry((change, at.clone())).or_default();
        if here.len() < MOST_COMPARED {
            here.push((index, self.answers));
        }
    }

    /// The same words are close wherever they point. So are similar words, where neither has a place.
    fn doubt_alike(&mut self, findings: &RunFindings, finding: &Finding, earlier: &[CountedSeat]) {
        for seat in earlier {
            for other in seat.reviewer.findings.iter().take(MOST_COMPARED) {
                let is_close = match (&finding.at, &other.at) {
                    (None, None) => other.is_worded_like(finding),
                    _ => !finding.text.is_empty() && text::is_same_text(&finding.text, &other.text),
                };
                if is_close {
                    self.doubts.push((findings.index_of(finding), findings.index_of(other)));
                }
            }
        }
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

    pub fn known_defects(&self) -> Partition {
        Partition::of(&self.nodes, &self.sets)
    }

    /// An author's own fix speaks for a finding as much as a fixer's does.
    pub fn note_fixed(&mut self, findings: &[FindingIndex]) {
        for index in findings {
            self.nodes[index.0].applied = Some(true);
        }
    }

    pub fn finish(self) -> CountedDefects {
        let apart = self.known_defects();
        let mut sets = self.sets.clone();
        let mut doubts = Vec::new();
        for &(one, other) in &self.doubts {
            let mut pair = [one, other];
            let defects = pair.map(|index| apart.defect_of(index).1);
            // A false finding is not the defect that happens to be beside it.
            let is_settled =
                defects.iter().any(|defect| defect.is_distinct || defect.marked == Some(false));
            if is_settled || !sets.join(one.0, other.0) {
                continue;
            }
            // The first is the one to mark. Marking it distinct must not part it from its own twins.
            pair.sort_by_key(|index| apart.defect_of(*index).1.finders.len());
            doubts.extend(self.pair(pair[0], pair[1]).map(|named| (pair, named)));
        }
        let merged = Partition::of(&self.nodes, &sets);
        CountedDefects { apart, merged, doubts, finders: self.finders }
    }

    fn pair(&self, one: FindingIndex, other: FindingIndex) -> Option<DoubtfulPair> {
        let (one, other) = (&self.nodes[one.0], &self.nodes[other.0]);
        Some(DoubtfulPair {
            run: self.runs[one.run].clone(),
            id: one.id?,
            other_run: self.runs[other.run].clone(),
            other_id: other.id?,
        })
    }
}

#[derive(Default)]
pub struct CountedDefect {
    /// What a person marked it as. A true mark on any of its findings wins.
    pub marked: Option<bool>,
    /// Whether it was fixed, or else whether it was rejected or struck.
    pub applied: Option<bool>,
    /// Whether more than one role had the chance to find it.
    pub has_several_roles: bool,
    /// Whether a person has said that it is not the defect beside it.
    is_distinct: bool,
    finders: BTreeSet<FinderIndex>,
    /// Those among them who failed the round.
    blockers: BTreeSet<FinderIndex>,
}

impl CountedDefect {
    /// A person's mark decides, and else the fixer or the judge. `None` if nobody has said.
    pub fn is_real(&self) -> Option<bool> {
        self.marked.or(self.applied)
    }
}

/// One way of dividing the findings into defects.
pub struct Partition {
    /// For each finding, the one that stands for its defect.
    roots: Vec<FindingIndex>,
    by_root: BTreeMap<FindingIndex, CountedDefect>,
}

impl Partition {
    fn of(nodes: &[FindingNode], sets: &DisjointSet) -> Self {
        let roots: Vec<FindingIndex> =
            (0..nodes.len()).map(|at| FindingIndex(sets.root_of(at))).collect();
        let mut by_root: BTreeMap<FindingIndex, CountedDefect> = BTreeMap::new();
        for (node, root) in nodes.iter().zip(&roots) {
            let defect = by_root.entry(*root).or_default();
            // `Some(true)` is greater than `Some(false)`, which is greater than `None`.
            defect.marked = defect.marked.max(node.mark);
            defect.applied = defect.applied.max(node.applied);
            defect.has_several_roles |= node.has_several_roles;
            defect.is_distinct |= node.is_distinct;
            defect.finders.extend(node.finder);
            defect.blockers.extend(node.finder.filter(|_| node.has_blocked));
        }
        Self { roots, by_root }
    }

    /// The finding that stands for the defect that `finding` is of, and that defect.
    pub fn defect_of(&self, finding: FindingIndex) -> (FindingIndex, &CountedDefect) {
        let root = self.roots[finding.0];
        (root, &self.by_root[&root])
    }

    /// The real defects.
    pub fn catches(&self) -> impl Iterator<Item = &CountedDefect> {
        self.by_root.values().filter(|defect| defect.is_real() == Some(true))
    }
}

pub struct CountedDefects {
    /// With each pair in doubt taken as two defects. This is the count that is reported.
    pub apart: Partition,
    /// With each such pair taken as one.
    pub merged: Partition,
    doubts: Vec<([FindingIndex; 2], DoubtfulPair)>,
    finders: Vec<Finder>,
}

impl CountedDefects {
    pub fn finders_of(&self, defect: &CountedDefect) -> Vec<&Finder> {
        defect.finders.iter().map(|finder| &self.finders[finder.0]).collect()
    }

    /// The roles of which one is enough to keep a catch: those that blocked on it, or else those that raised it.
    pub fn roles_keeping(&self, defect: &CountedDefect) -> BTreeSet<&str> {
        let finders = if defect.blockers.is_empty() { &defect.finders } else { &defect.blockers };
        finders.iter().map(|finder| self.finders[finder.0].role.as_str()).collect()
    }

    /// The pairs in doubt that have a real defect among them, and whose two findings `are_wanted`. Those
    /// within one run come first.
    pub fn doubts(&self, are_wanted: impl Fn([FindingIndex; 2]) -> bool) -> Vec<DoubtfulPair> {
        let mut pairs = Vec::new();
        for (findings, pair) in &self.doubts {
            let (_, defect) = self.merged.defect_of(findings[0]);
            if defect.is_real() == Some(true) && are_wanted(*findings) {
                pairs.push(pair.clone());
            }
        }
        pairs.sort_by_key(|pair| pair.run != pair.other_run);
        pairs
    }
}
