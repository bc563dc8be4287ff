//! What happens in a run, as values. Events are for display: resuming never reads them.
//!
//! They are stored in `events.jsonl`, which scripts may read: add to them, never rename.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::{CommitId, RunId};
use crate::run::{Status, Stop};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    RunStarted {
        run: RunId,
        work: Work,
    },
    RunResumed {
        run: RunId,
        work: Option<Work>,
    },
    /// `phase` is null in the review of a branch.
    RoundOpened {
        phase: Option<String>,
        round: u32,
    },
    CheckStarted {
        command: String,
        at_base: bool,
    },
    CheckEnded {
        command: String,
        at_base: bool,
        passed: bool,
        seconds: f64,
    },
    ReviewersSeated {
        round: u32,
        head: CommitId,
        reviewers: usize,
    },
    CallStarted {
        call: CallName,
    },
    CallEnded {
        call: CallName,
        seconds: f64,
        ending: Ending,
    },
    RoundClosed {
        phase: Option<String>,
        round: u32,
        passed: bool,
    },
    /// Edits were found in our checkout that no commit has, and were saved here.
    WorkKept {
        path: PathBuf,
    },
    Note {
        text: String,
    },
    Warning {
        text: String,
    },
    /// The run has ended, or waits for somebody.
    Stopped {
        status: Status,
        stop: Option<Stop>,
    },
}

/// What a run sets out to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    Review {
        branch: Option<String>,
        base: CommitId,
        head: CommitId,
        files: usize,
        most_calls: usize,
    },
    Pipeline {
        pipeline: String,
        phases: usize,
        most_calls: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallName {
    /// The call's directory inside the run's. No two calls share one.
    pub key: PathBuf,
    /// Its job, such as a reviewer's role.
    pub title: String,
    /// The class, with its model beside it.
    pub agent: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ending {
    /// `summary` is the verdict, or a word or two about an answer of another kind.
    Answered {
        summary: String,
    },
    /// It is asked for once more.
    Unreadable {
        problem: String,
    },
    Failed {
        error: String,
    },
    Interrupted,
}
