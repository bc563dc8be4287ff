//! The views of the served page, which has forms and buttons where a report has none.

mod lists;
mod run;
mod start;

pub use lists::{Branch, BranchesPage, HistoryPage, RunRow, Standing};
pub(super) use run::LiveParts;
pub use run::{RunNow, run_fragment};
pub use start::{PipelineChoice, StartPage, UnfinishedRun};

pub use super::model::actions::{BranchPlace, Surroundings, corrected_models};
