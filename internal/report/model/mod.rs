//! The one model of a run that every report lays out.
//!
//! Whatever is decided about a run is decided in this folder. Whether it has passed is not decided
//! even here: that is the verifier's answer, in [`RunView::state`].

pub mod actions;
pub mod defects;
mod outcome;
pub mod pipeline;
pub mod review;
pub mod steps;
mod tally;
pub mod wording;

pub use outcome::RunOutcome;

use self::pipeline::PipelineReport;
use self::review::ReviewReport;
use self::steps::NextStep;
use self::wording::Costs;
use crate::base::{CommitId, RunId};
use crate::run::{Kind, Status, Stored};
use crate::verdicts::{RunState, RunView};

/// Everything that a report says about a run.
pub struct RunReport {
    pub id: RunId,
    pub kind: Kind,
    /// The stored status, for the formats that have a field for it. It says how the run ended, and
    /// `outcome` says what that is worth now.
    pub status: Status,
    pub state: RunState,
    /// Whether `verify` accepts the commit that the run reviewed.
    pub is_verified: bool,
    pub outcome: RunOutcome,
    /// The commit that the branch has moved to, if the run does not cover it.
    pub moved_to: Option<CommitId>,
    /// What to type to get a pass that `verify` accepts, for the reports that list no next steps.
    pub advice: Option<String>,
    /// Everything that makes the outcome mean less than it seems to, a sentence each.
    pub caveats: Vec<String>,
    /// Of the run, and of the earlier runs that its verdict rests on.
    pub costs: Costs,
    /// Whether a process is at work on the run. There is then nothing to type.
    pub is_driven: bool,
    pub next_steps: Vec<NextStep>,
    pub body: ReportBody,
}

pub enum ReportBody {
    Review(Box<ReviewReport>),
    Pipeline(Box<PipelineReport>),
}

impl RunReport {
    pub fn of(view: &RunView) -> Self {
        let (kind, spent, caveats, body) = match &view.record {
            Stored::Validate(run) => {
                let body = ReportBody::Review(Box::new(ReviewReport::of(run, view)));
                (run.kind, &run.spent, outcome::review_caveats(run, view), body)
            }
            Stored::Pipeline(run) => {
                let body = ReportBody::Pipeline(Box::new(PipelineReport::of(run, view)));
                (run.kind, &run.spent, outcome::pipeline_caveats(run), body)
            }
        };
        Self {
            id: view.record.id().clone(),
            kind,
            status: view.record.status(),
            state: view.state,
            is_verified: view.verified,
            outcome: RunOutcome::of(view),
            moved_to: view.moved_to.clone(),
            advice: steps::advice(view),
            caveats,
            costs: Costs::of(spent, &view.foundations),
            is_driven: view.is_driven,
            next_steps: steps::next_steps(view),
            body,
        }
    }

    /// The caveats of a report that is passed on. They start with what has happened since the run.
    pub fn all_caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if let Some(commit) = &self.moved_to {
            caveats.push(format!(
                "The branch has since moved to {}, which this run does not cover.",
                commit.short()
            ));
        }
        caveats.extend(self.advice.clone());
        caveats.extend_from_slice(&self.caveats);
        caveats
    }

    /// Whether a program may take the work as done: `verify` accepts the commit and the branch holds
    /// it. Uncommitted work has no commit to verify, so there the reviewers' pass is the answer.
    pub fn is_accepted(&self) -> bool {
        matches!(self.state, RunState::Passed | RunState::SnapshotPassed)
    }

    /// Whether the run came to a verdict.
    pub fn has_verdict(&self) -> bool {
        matches!(self.status, Status::Passed | Status::Failed | Status::Overridden)
    }
}
