//! How many of a review's defects have come to each end. The outcome's line and the page's tiles both
//! give these numbers.

use serde::Serialize;

use crate::base::{DismissalId, text};
use crate::run::{self, FindingStatus, Run, Sameness};
use crate::verdicts::RunView;

#[derive(Default, Serialize)]
pub struct Tally {
    blocking: usize,
    /// Blocking defects of earlier rounds that nobody has raised again, or closed.
    open: usize,
    minor: usize,
    fixed: usize,
    /// Defects that earlier runs had left open.
    closed: usize,
    /// In this run and in those that its verdict rests on, each with who dismissed it.
    pub dismissed: Vec<(DismissalId, String)>,
}

impl Tally {
    pub fn of(run: &Run, view: &RunView) -> Self {
        let mut tally = Self::default();
        let has_been_reviewed = run.last_review().is_some();
        for defect in run::defects(run, Sameness::Likely) {
            let was_open =
                defect.findings.iter().any(|view| view.is_inherited() && view.finding.blocking);
            match defect.lead.status {
                status if status.stands() => tally.blocking += 1,
                FindingStatus::Open => tally.open += 1,
                FindingStatus::Noted => tally.minor += 1,
                FindingStatus::Withdrawn | FindingStatus::Dismissed => {}
                FindingStatus::Applied if !was_open => tally.fixed += 1,
                FindingStatus::Closed if defect.lead.finding.blocking => tally.closed += 1,
                _ => tally.closed += usize::from(was_open && has_been_reviewed),
            }
        }
        for one in std::iter::once(run).chain(&view.foundations) {
            // A round that carries another's verdicts has the dismissals that hold for those now.
            if run.carried_from.as_ref() != Some(&one.run) {
                tally.add_dismissals(one);
            }
        }
        tally.dismissed.sort();
        tally.dismissed.dedup();
        tally
    }

    /// Each defect counts once, however many of its findings had to be dismissed.
    fn add_dismissals(&mut self, run: &Run) {
        let defects = run::defects(run, Sameness::Likely);
        let leads = defects.iter().map(|defect| defect.lead.finding);
        let secrets = run.rounds.last().into_iter().flat_map(|round| &round.secrets);
        for finding in leads.chain(secrets).filter(|finding| finding.blocking) {
            if let Some(dismissal) = &finding.dismissed {
                self.dismissed.push((dismissal.id, dismissal.by.clone()));
            }
        }
    }

    /// `2 blocking findings, 4 minor`, or nothing if there are neither.
    pub fn remaining(&self) -> Option<String> {
        let blocking = text::count(self.blocking, "blocking finding");
        match (self.blocking, self.minor) {
            (0, 0) => None,
            (0, minor) => Some(text::count(minor, "minor finding")),
            (_, 0) => Some(blocking),
            (_, minor) => Some(format!("{blocking}, {minor} minor")),
        }
    }

    pub fn has_blocking(&self) -> bool {
        self.blocking > 0
    }

    /// `1 finding fixed`, and so on. The dismissals are left to the caller.
    pub fn other_clauses(&self) -> Vec<String> {
        let mut clauses = Vec::new();
        for (count, noun, rest) in [
            (self.open, "earlier finding", " still open"),
            (self.fixed, "finding", " fixed"),
            (self.closed, "earlier finding", " closed"),
        ] {
            if count > 0 {
                clauses.push(text::count(count, noun) + rest);
            }
        }
        clauses
    }
}
