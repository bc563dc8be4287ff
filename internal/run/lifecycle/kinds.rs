//! What the lifecycle needs from the record of each kind of run.

use jiff::Timestamp;
use serde::Serialize;

use crate::base::Result;
use crate::config::Pace;
use crate::run::store::RunDir;
use crate::run::{self, Awaiting, PipelineRun, Run, Spent, Status, Stop, Stored, Subject};

/// The fields that both records have.
pub struct Life<'a> {
    pub status: &'a mut Status,
    pub stop: &'a mut Option<Stop>,
    pub awaiting: &'a mut Vec<Awaiting>,
    pub spent: &'a mut Spent,
    pub pace: &'a Pace,
}

pub trait RunRecord: Serialize + Into<Stored> {
    /// The status after a receipt, when nothing is awaited and the next move has not been made.
    const BETWEEN_MOVES: Status;

    fn load(dir: &RunDir) -> Result<Self>;
    fn life(&mut self) -> Life<'_>;
    fn set_updated(&mut self, at: Timestamp);
    /// What messages call the process that drives it.
    fn title(&self) -> String;
    /// The branch and what of it is reviewed; `None` for a pipeline.
    fn reviews(&self) -> Option<(Option<&str>, Subject)>;
}

impl RunRecord for Run {
    const BETWEEN_MOVES: Status = Status::Running;

    fn load(dir: &RunDir) -> Result<Self> {
        run::load_validate(dir)
    }

    fn life(&mut self) -> Life<'_> {
        let Self { status, stop, awaiting, spent, pace, .. } = self;
        Life { status, stop, awaiting, spent, pace }
    }

    fn set_updated(&mut self, at: Timestamp) {
        self.updated = Some(at);
    }

    fn title(&self) -> String {
        format!("run {}", self.run)
    }

    fn reviews(&self) -> Option<(Option<&str>, Subject)> {
        Some((self.branch.as_deref(), self.subject))
    }
}

impl RunRecord for PipelineRun {
    const BETWEEN_MOVES: Status = Status::Unfinished;

    fn load(dir: &RunDir) -> Result<Self> {
        run::load_pipeline(dir)
    }

    fn life(&mut self) -> Life<'_> {
        let Self { status, stop, awaiting, spent, pace, .. } = self;
        Life { status, stop, awaiting, spent, pace }
    }

    fn set_updated(&mut self, at: Timestamp) {
        self.updated = at;
    }

    fn title(&self) -> String {
        format!("pipeline {}", self.pipeline)
    }

    fn reviews(&self) -> Option<(Option<&str>, Subject)> {
        None
    }
}
