//! Which of a run's findings are one defect.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::finding::FindingStatus;
use super::proof::Proof;
use super::record::Run;
use super::standing::{FindingView, findings};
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

/// One defect, with everyone who raised it.
pub struct Defect<'a> {
    /// Its first id, by which it is known. `None` until its round has closed.
    pub id: Option<FindingId>,
    /// The finding that says where it stands: the gravest of its newest.
    pub lead: FindingView<'a>,
    /// Oldest first.
    pub findings: Vec<FindingView<'a>>,
}

impl<'a> Defect<'a> {
    /// `None` without findings.
    fn of(findings: Vec<FindingView<'a>>) -> Option<Self> {
        let newest = findings.last()?.round;
        // A milder repeat must not hide that a graver finding is still open.
        let current = findings.iter().filter(|view| {
            view.is_in(newest)
                || matches!(view.status, FindingStatus::Stands | FindingStatus::Withdrawn)
                || is_softened(view, &findings)
        });
        let lead = *current.min_by_key(|view| (view.status, view.finding.gravity()))?;
        Some(Self { id: findings.iter().find_map(|view| view.finding.id), lead, findings })
    }

    pub fn ids(&self) -> impl Iterator<Item = FindingId> {
        self.findings.iter().filter_map(|view| view.finding.id)
    }

    pub fn has(&self, id: FindingId) -> bool {
        self.ids().any(|own| own == id)
    }

    /// The proof of its lead if that holds, or else the newest that does, or else any.
    pub fn proof(&self) -> Option<&'a Proof> {
        let findings = self.findings.iter().chain([&self.lead]);
        findings.filter_map(|view| view.finding.proof.as_ref()).max_by_key(|proof| proof.holds())
    }

    /// Its findings in the round of its lead, the lead first.
    pub fn current(&self) -> impl Iterator<Item = &FindingView<'a>> {
        let others = self.findings.iter().filter(|view| {
            view.is_in(self.lead.round) && !std::ptr::eq(view.finding, self.lead.finding)
        });
        std::iter::once(&self.lead).chain(others)
    }
}

/// Whether `view` is an open, blocking finding of a defect whose last finding does not block.
fn is_softened(view: &FindingView, defect: &[FindingView]) -> bool {
    view.status == FindingStatus::Open && defect.last().is_some_and(|last| !last.finding.blocking)
}

/// The run's defects: those that stand first, then the gravest first, and then by id.
pub fn defects(run: &Run, sameness: Sameness) -> Vec<Defect<'_>> {
    let mut groups = Groups::new(findings(run));
    groups.join_certain();
    if sameness >= Sameness::Stated {
        groups.join_stated(sameness);
    }
    if sameness >= Sameness::Likely {
        groups.join_likely();
    }
    let mut defects: Vec<Defect> = groups.into_lists().filter_map(Defect::of).collect();
    defects.sort_by_key(|defect| (defect.lead.status, defect.lead.finding.gravity(), defect.id));
    defects
}

/// The ids of each defect that `is_wanted`, as far as they certainly are that defect. A ruling on one
/// finding reaches no further: not to another that somebody has only called its duplicate.
pub fn ids_of_defects(
    run: &Run,
    is_wanted: impl Fn(&Defect) -> bool,
) -> HashSet<Option<FindingId>> {
    let wanted = defects(run, Sameness::Certain).into_iter().filter(is_wanted);
    wanted.flat_map(|defect| defect.findings).map(|view| view.finding.id).collect()
}

/// One line may have thousands of findings, and comparing every pair would take too long.
const MOST_COMPARED: usize = 32;

/// Findings in disjoint sets, each named by the position of one of its members.
struct Groups<'a> {
    /// Oldest first.
    views: Vec<FindingView<'a>>,
    positions: HashMap<FindingId, usize>,
    /// The name of each finding's set.
    group_of: Vec<usize>,
    /// The positions in each set, under its name.
    members: Vec<Vec<usize>>,
}

impl<'a> Groups<'a> {
    fn new(views: Vec<FindingView<'a>>) -> Self {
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
            let FindingView { finding, round, .. } = self.views[at];
            let neighbours = by_place.entry((std::ptr::from_ref(round), &finding.at)).or_default();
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
        if pair[0].is_in(pair[1].round) && pair.iter().any(|view| view.finding.is_distinct) {
            return;
        }
        let answers_in = |at: usize| -> HashSet<_> {
            let members = self.members[self.group_of[at]].iter();
            members.map(|member| std::ptr::from_ref(self.views[*member].by)).collect()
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

    fn into_lists(self) -> impl Iterator<Item = Vec<FindingView<'a>>> {
        let mut lists: BTreeMap<usize, Vec<FindingView>> = BTreeMap::new();
        for (view, group) in self.views.into_iter().zip(self.group_of) {
            lists.entry(group).or_default().push(view);
        }
        lists.into_values()
    }
}
