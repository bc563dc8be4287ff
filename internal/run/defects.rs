//! The defects of a review, each with the finding that says where it stands.

use std::collections::{BTreeMap, HashSet};

use super::finding::FindingStatus;
use super::proof::Proof;
use super::record::Run;
use super::sameness::{Raised, Sameness, group};
use super::standing::{FindingView, findings};
use crate::base::FindingId;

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
    let views = findings(run);
    let raised: Vec<Raised> =
        views.iter().map(|view| Raised::new(view.finding, view.round, view.by)).collect();
    let mut lists: BTreeMap<usize, Vec<FindingView>> = BTreeMap::new();
    for (view, name) in views.into_iter().zip(group(raised, sameness)) {
        lists.entry(name).or_default().push(view);
    }
    let mut defects: Vec<Defect> = lists.into_values().filter_map(Defect::of).collect();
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
