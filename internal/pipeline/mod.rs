//! Pipelines: phases in YAML. `docs/pipelines.md` gives the format.
//!
//! A file (`source`) is turned into a `plan` by the `planner`, and the plan is all that a run ever
//! reads. The `flow` goes through it from the top each time, with the phases of `vote` and `panel`.
//! The ledger of calls makes finished work free, so starting, resuming and taking a receipt are one
//! path. `start` has the commands.

mod answers;
mod brief;
mod catalog;
mod executor;
mod flow;
mod inputs;
mod marks;
mod output;
mod panel;
mod phase_inputs;
mod plan;
mod planner;
mod seating;
mod source;
mod stand_ins;
mod start;
mod texts;
mod vote;

pub use catalog::{Catalog, DIRECTORY};
pub use inputs::Input;
pub use output::OutputTarget;
pub use plan::LOST_INDEPENDENCE;
pub use planner::{Planned, plan};
pub use source::PipelineSource;
pub use start::{Driving, PipelineCommand, abort, ensure_current, mark, receive, resume, run};
pub use texts::{PhaseTexts, inputs_of, request_of, texts_of_reached_phase, written_text};
