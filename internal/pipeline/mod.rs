//! Pipelines: phases in YAML. `docs/pipelines.md` gives the format.
//!
//! A file (`source`, `yaml`) becomes a `Plan` (`planner`), which is all that a run ever reads. The
//! `walk` goes through the plan from the top each time; the ledger of calls makes finished work
//! free, so starting, resuming and taking a receipt are one path.

mod artifact;
mod ask;
mod brief;
mod catalog;
mod code;
mod inputs;
mod marks;
mod output;
mod panel;
mod plan;
mod planner;
mod prose;
mod roster;
mod score;
mod session;
mod source;
mod start;
mod vote;
mod walk;
mod yaml;

pub use catalog::Catalog;
pub use inputs::Input;
pub use output::Output;
pub use planner::Planned;
pub use session::Pipeline;
pub use source::{DIRECTORY, Source};
pub use start::{
    Command, Driving, abort, ensure_current, inputs_of, mark, plan, receive, request_of, resume,
    run,
};

/// A pipeline run, under its lock.
type LockedRun = crate::run::LockedRun<crate::run::PipelineRun>;
