//! A run's findings as a person reads them: the worst first, and each defect once.

use std::collections::HashMap;

use super::{FindingView, Run};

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
        let (ours, theirs) = (self.first.finding, other.finding);
        !self.all().any(|raised| std::ptr::eq(raised.by, other.by))
            && ours.mark.is_none()
            && theirs.mark.is_none()
            && ours.dismissed == theirs.dismissed
            && ours.answer == theirs.answer
            && ours.is_worded_like(theirs)
    }
}

impl Run {
    /// By status, what stands first; then the gravest first; then by round and place.
    pub fn defects(&self) -> Vec<Defect<'_>> {
        /// One line may have thousands of findings, and comparing them all would take their square.
        const COMPARED: usize = 32;
        let mut findings = self.findings();
        findings
            .sort_by_key(|it| (it.status, it.finding.gravity(), it.round.round, &it.finding.at));
        let (mut defects, mut by_place) = (Vec::<Defect>::new(), HashMap::<_, Vec<usize>>::new());
        for raised in findings {
            let there = by_place
                .entry((raised.round.round, &raised.finding.at, raised.status))
                .or_default();
            match there.iter().take(COMPARED).find(|at| defects[**at].includes(&raised)) {
                Some(at) => defects[*at].also.push(raised),
                None => {
                    there.push(defects.len());
                    defects.push(Defect { first: raised, also: Vec::new() });
                }
            }
        }
        defects
    }
}
