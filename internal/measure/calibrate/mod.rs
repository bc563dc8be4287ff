//! Scoring models on labelled cases, with the briefs and the parsers that a run uses.
//!
//! `setup` chooses the cases, `case_repo` makes each a repository, and `flow` asks about them as a
//! resumable run. `judge` and `reviewers` say what is asked, and score the answers.

mod case_repo;
mod flow;
mod judge;
mod reviewer_score;
mod reviewers;
mod setup;
#[cfg(test)]
mod simulation;
mod state;

pub use flow::{CalibrationProgress, Summary};
pub use judge::{JudgeResult, judge};
pub use reviewer_score::{Accuracy, ByFinding, Estimate};
pub use reviewers::{ReviewersResult, reviewers};
pub use setup::CalibrationSetup;
pub use state::{Waiting, receive};
