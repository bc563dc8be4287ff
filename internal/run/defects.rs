//! A run's findings as a person reads them: the worst first, and each defect once.

use std::collections::HashMap;

use super::record::{FindingView, Run};

/// One complaint, with every reviewer of its round who made it.
pub struct Defect<'a> {
    /// The gravest finding of it.
    pub first: FindingView<'a>,
    /// The same from other seats.
    pub also: Vec<FindingView<'a>>,
}

impl<'a> Defect<'a> {
    pub fn all(&self) -> impl Iterator<Item = &FindingView<'a>> {
        std::iter::once(&self.first).chain(&self.also)
    }

    /// Two findings of one seat are two defects, whatever their words. One that a person has
    /// marked is shown apart, with the mark.
    fn includes(&self, other: &FindingView) -> bool {
        let ours = self.first.finding;
        let theirs = other.finding;
        !self.all().any(|view| std::ptr::eq(view.by, other.by))
            && ours.mark.is_none()
            && theirs.mark.is_none()
            && ours.dismissed == theirs.dismissed
            && ours.answer == theirs.answer
            && ours.is_worded_like(theirs)
    }
}

/// One line may have thousands of findings, and comparing every pair would take too long.
const MOST_COMPARED: usize = 32;

/// The run's defects: those that stand first, then the gravest first, then by round and place.
pub fn defects(run: &Run) -> Vec<Defect<'_>> {
    let mut views = run.findings();
    views.sort_by_key(|view| {
        (view.status, view.finding.gravity(), view.round.round, &view.finding.at)
    });
    let mut defects: Vec<Defect> = Vec::new();
    let mut positions_by_place: HashMap<_, Vec<usize>> = HashMap::new();
    for view in views {
        let place = (view.round.round, &view.finding.at, view.status);
        let positions = positions_by_place.entry(place).or_default();
        let same = positions.iter().take(MOST_COMPARED).find(|at| defects[**at].includes(&view));
        match same {
            Some(position) => defects[*position].also.push(view),
            None => {
                positions.push(defects.len());
                defects.push(Defect { first: view, also: Vec::new() });
            }
        }
    }
    defects
}
