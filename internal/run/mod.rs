//! A run: its record, where that is stored, its lifecycle and its events.
//!
//! The review of a branch is a [`Run`] of [`Round`]s, and a pipeline is a [`PipelineRun`]. The
//! reviewers of both raise [`Finding`]s.

mod activity;
mod anchor;
mod calibration;
mod defects;
mod events;
mod finding;
pub mod finding_json;
mod header;
mod inheritance;
mod lifecycle;
mod marking;
mod numbering;
mod pipeline;
mod proof;
mod pull;
mod record;
mod round;
mod rulings;
mod sameness;
mod schema1;
mod standing;
pub mod store;
mod stored;
mod verdict;

pub use activity::{Activity, current_activities};
pub use anchor::{Anchor, Lines, Place};
pub use calibration::Calibration;
pub use defects::{Defect, defects, ids_of_defects};
pub use events::*;
pub use finding::*;
pub use header::*;
pub use inheritance::{FindingKey, inherit, inherit_also, proved_on_snapshots};
pub use lifecycle::*;
pub use marking::Marking;
pub use pipeline::*;
pub use proof::{AfterFix, Proof, ProofResult};
pub use pull::{ForgeKind, PullRef};
pub use record::*;
pub use round::*;
pub use rulings::{Complaint, Ruling, Rulings, dismissed_by};
pub use sameness::{Raised, Sameness, group};
pub use standing::{FindingView, findings};
pub use stored::{Stored, load, load_pipeline, load_spent, load_validate, parse, save};
pub use verdict::Verdict;
