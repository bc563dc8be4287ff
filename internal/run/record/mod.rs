//! What a run stores and shows: state types, their schema versions, and calibration records.

mod anchor;
mod calibration;
mod defects;
mod finding;
pub mod finding_json;
mod finding_view;
mod marking;
mod pipeline;
mod pull;
mod rulings;
mod run;
mod schema1;
mod seat;
mod standing;
mod stored;
mod verdict;
mod view;

pub use anchor::{Anchor, Lines, Place};
pub use calibration::Calibration;
pub use defects::Defect;
pub use finding::{CommittedSecret, Finding, Mark, Resolution};
pub use finding_view::{FindingStatus, FindingView, PipelineFindingView};
pub use marking::Marking;
pub use pipeline::{Contribution, Phase, PhaseKind, PhaseRound, PipelineRun, Score};
pub use pull::{ForgeKind, PullRef};
pub use rulings::{Answered, Complaint, Dismissed, Ruling, Rulings, dismissed_by};
pub use run::*;
pub use stored::{Stored, load, load_pipeline, load_validate, parse, save};
pub use verdict::Verdict;
pub use view::RunView;
