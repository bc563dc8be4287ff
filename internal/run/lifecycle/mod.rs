//! The lifecycle that reviews, pipelines and calibrations share: select, lock, save, stop and cancel.
//!
//! Each kind supplies its record ([`RunRecord`]). Driving a run needs agents, so that part is one
//! layer up, in `agents/driving.rs`.

mod adopting;
mod index;
mod locked_run;
mod watching;
mod workspace;

pub use adopting::adopt;
pub use index::{
    Choice, IndexEntry, follow_rename, former_names, latest, latest_on, listed_runs, pipeline_runs,
    select, started_on,
};
pub use locked_run::{LockedRun, Patience, RepositoryRun, RunHeader, RunRecord, RunResult};
pub use watching::{EventFeed, Tail, cancel, follow, is_driven};
pub use workspace::{CheckoutOwner, SavedEdits, Workspace};
