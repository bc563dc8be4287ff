//! A run of either kind as the front ends get it.

use super::{Agent, Awaiting, Status, Stored};
use crate::base::CommitId;

/// A record, and what is true of it now.
pub struct RunView {
    /// With absolute paths.
    pub record: Stored,
    /// The commit that the branch has moved to, if the run says nothing about it.
    pub moved_to: Option<CommitId>,
    /// Why its pass no longer holds. That takes every run to find out, so only reports ask.
    pub doubt: Option<String>,
    /// What a pipeline was asked, each part with its name, where it has been read.
    pub request: Vec<(String, String)>,
    /// Whether a process is driving the run.
    pub is_driven: bool,
    /// The piece of work that this command handed to the host.
    pub handed: Option<Awaiting>,
}

impl RunView {
    /// Whether it has passed, and the user has what passed.
    pub fn is_a_pass(&self) -> bool {
        let is_held = match &self.record {
            Stored::Validate(run) => run.landed && self.moved_to.is_none() && self.doubt.is_none(),
            Stored::Pipeline(_) => true,
        };
        self.record.status() == Status::Passed && is_held
    }

    /// The seat whose return is at `path`: who sat there, and its verdict.
    pub fn seat_at(&self, path: &std::path::Path) -> Option<(&Agent, Option<&str>)> {
        match &self.record {
            Stored::Validate(run) => (run.rounds.iter().flat_map(|round| &round.reviewers))
                .find(|seat| seat.return_path == path)
                .map(|seat| (&seat.agent, seat.verdict.as_deref())),
            Stored::Pipeline(run) => (run.phases.iter().flat_map(|phase| &phase.rounds))
                .flat_map(|round| round.seats())
                .find(|seat| seat.return_path == path)
                .map(|seat| (&seat.agent, seat.verdict.as_deref())),
        }
    }
}
