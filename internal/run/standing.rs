//! What has become of each finding in the review of a branch.

use std::collections::HashMap;

use super::finding::{FindingInRun, FindingStatus, Resolution};
use super::header::{Cause, Status};
use super::record::Run;
use super::round::{Reviewer, Round};

/// A finding or an objection, with its round, its reviewer and what became of it.
pub type FindingView<'a> = FindingInRun<'a, &'a Round, &'a Reviewer>;

impl FindingView<'_> {
    pub fn is_in(&self, round: &Round) -> bool {
        std::ptr::eq(self.round, round)
    }

    pub fn is_inherited(&self) -> bool {
        self.round.inherited_from.is_some()
    }

    /// Whether it is about the run's newest commit, so that a fixer could be given it.
    pub fn is_current_in(&self, run: &Run) -> bool {
        use FindingStatus::{Noted, Open, Stands, Withdrawn};
        run.rounds.last().is_some_and(|last| {
            !last.has_fix_commit()
                && (self.is_in(last) || matches!(self.status, Stands | Open | Withdrawn | Noted))
        })
    }

    /// Whether neither a person nor the run's reviews, up to `review`, have closed it.
    pub fn is_open_after(&self, review: Option<&Round>) -> bool {
        if self.finding.is_ruled_on() {
            return false;
        }
        let Some(review) = review else {
            return true;
        };
        let is_as_new = !self.is_inherited() && self.round.round >= review.round;
        is_as_new || self.finding.id.is_some_and(|id| review.unraised.contains(&id))
    }
}

/// All that reviewers have raised in the run or left to it, oldest first.
pub fn findings(run: &Run) -> Vec<FindingView<'_>> {
    let mut views = Vec::new();
    let mut by_id = HashMap::new();
    for round in run.all_rounds() {
        for (by, finding) in round.seat_findings() {
            let earlier = finding.repeat_of.and_then(|id| by_id.get(&id).copied());
            let view = FindingView { finding, round, by, earlier, status: FindingStatus::Stands };
            views.push(FindingView { status: status_of(run, &view), ..view });
            if let Some(id) = finding.id {
                by_id.insert(id, finding);
            }
        }
    }
    views
}

fn status_of(run: &Run, view: &FindingView) -> FindingStatus {
    let FindingView { finding, round, .. } = *view;
    let last = run.rounds.last();
    let is_last = last.is_some_and(|last| view.is_in(last));
    let restored = last.and_then(|last| last.fix.as_ref()?.restores);
    let was_undone = !view.is_inherited() && restored == Some(round.round);
    let has_failed_its_proof = last.is_some_and(|last| {
        !last.has_fix_commit() && finding.id.is_some_and(|id| last.failed_proofs.contains(&id))
    });
    match finding.resolution {
        _ if has_failed_its_proof && finding.dismissed.is_none() => FindingStatus::Stands,
        Some(Resolution::Applied) if was_undone => FindingStatus::Stands,
        Some(Resolution::Applied) if finding.dismissed.is_none() || !has_failed_its_proof => {
            FindingStatus::Applied
        }
        _ if finding.dismissed.is_some() => FindingStatus::Dismissed,
        _ if finding.answer.is_some() => FindingStatus::Answered,
        Some(Resolution::Rejected) => FindingStatus::Rejected,
        Some(Resolution::Struck) => FindingStatus::Struck,
        Some(Resolution::Unknown) if is_last && run.cause() == Some(Cause::Idle) => {
            FindingStatus::Stands
        }
        _ if !is_last => status_of_earlier(run, view),
        Some(Resolution::Unknown) => FindingStatus::Unknown,
        Some(Resolution::Applied) | None => status_in_last_round(run, view),
    }
}

fn status_in_last_round(run: &Run, view: &FindingView) -> FindingStatus {
    let was_rejected = view.earlier.is_some_and(|old| old.resolution == Some(Resolution::Rejected));
    if !view.finding.blocking {
        FindingStatus::Noted
    } else if view.by.asks() {
        FindingStatus::Question
    } else if view.finding.is_objection() && view.round.has_fix_commit() {
        // A fixer answers an objection in words that we do not read.
        FindingStatus::Unknown
    } else if was_rejected && matches!(run.status, Status::Failed | Status::Overridden) {
        FindingStatus::NeedsHuman
    } else {
        FindingStatus::Stands
    }
}

fn status_of_earlier(run: &Run, view: &FindingView) -> FindingStatus {
    let review = run.last_review();
    let is_open = view.is_open_after(review);
    let is_unraised = review
        .is_some_and(|review| view.finding.id.is_some_and(|id| review.unraised.contains(&id)));
    let has_passed = review.is_some_and(|review| review.passed == Some(true));
    if !view.finding.blocking {
        if is_open { FindingStatus::Noted } else { FindingStatus::Closed }
    } else if is_unraised && has_passed {
        FindingStatus::Withdrawn
    } else if !is_unraised && (view.finding.resolution.is_some() || run.migrated_from.is_some()) {
        FindingStatus::Unknown
    } else if is_open {
        FindingStatus::Open
    } else {
        FindingStatus::Closed
    }
}
