//! What a run stores and shows: state types, their schema versions, and calibration records.

mod calibration;
mod defects;
mod findings;
mod marking;
mod pipeline;
mod points;
mod pull;
mod remarks;
mod rulings;
mod run;
mod schema1;
mod seat;
mod standing;
mod stored;
mod view;

pub use calibration::Calibration;
pub use defects::Defect;
pub use findings::{Fate, Raised};
pub use marking::Marking;
pub use pipeline::{Contribution, Objection, Phase, PhaseKind, PhaseRound, PipelineRun, Score};
pub use points::{ObjectionState, Point, Raiser, Settled, Steering};
pub use pull::{ForgeKind, PullRef};
pub use remarks::Remark;
pub use rulings::{Answered, Complaint, Dismissed, Ruling, Rulings, dismissed_by};
pub use run::*;
pub use stored::{Stored, load, load_pipeline, load_validate, parse, save};
pub use view::RunView;
