//! What happens in a run, as values, and their way to whoever is watching. Nothing below the front
//! ends talks to a person.
//!
//! Events are for display: resuming never reads them. They are stored in `events.jsonl`, which
//! scripts may read: add to them, never rename.

use std::path::PathBuf;
use std::rc::Rc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::header::{Awaiting, Status, Stop};
use super::pipeline::PhaseRound;
use super::store::{Journal, RunDir};
use crate::base::{CommitId, FindingId, Result, RunId};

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
    /// An agent has started a command in the sandbox.
    CommandStarted {
        call: CallName,
        command: String,
        at_base: bool,
    },
    /// We have run a finding's proof. `result` is as the record has it.
    ProofRan {
        finding: FindingId,
        result: String,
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
        /// The names of the files that say what the change must meet.
        #[serde(default)]
        context: Vec<String>,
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

/// What a front end provides. The defaults are those of one with no person behind it.
pub trait Ui {
    fn event(&self, event: &Event);

    /// Asks whether a repository's checks may run; `request` lists them.
    fn trust(&self, _request: &str) -> Result<bool> {
        Ok(false)
    }

    /// Gets the return of a person who sits in a pipeline. `None` leaves it for a receipt.
    fn answer(&self, _question: &Question) -> Result<Option<String>> {
        Ok(None)
    }
}

/// What a person in a pipeline's seat is asked.
pub struct Question<'a> {
    pub entry: &'a Awaiting,
    /// The whole path of the entry's brief.
    pub brief: PathBuf,
    pub round: &'a PhaseRound,
    /// The name and text of each thing that the seat is shown. A reviewer judges the last.
    pub texts: Vec<(&'a str, &'a str)>,
}

/// A line of `events.jsonl`.
#[derive(Serialize, Deserialize)]
pub struct Logged {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

/// Hands events to the front end, and once there is a run, keeps them with it.
#[derive(Clone)]
pub struct Reporter {
    pub ui: Rc<dyn Ui>,
    log: Option<Rc<Journal>>,
}

fn log_of(dir: &RunDir) -> Journal {
    Journal::at(&dir.path.join("events.jsonl"))
}

impl Reporter {
    pub fn new(ui: Rc<dyn Ui>) -> Self {
        Self { ui, log: None }
    }

    /// A reporter that also writes the run's events. Only the holder of the run's lock may use it,
    /// which is what keeps them in order.
    pub fn logging_in(&self, dir: &RunDir) -> Self {
        Self { ui: Rc::clone(&self.ui), log: Some(Rc::new(log_of(dir))) }
    }

    pub fn emit(&self, event: Event) {
        let at = Timestamp::now();
        let logged = Logged { at, event };
        // A run must not stop for want of a line that is only for display.
        if let Some(log) = &self.log {
            let _ = log.append(&logged);
        }
        self.ui.event(&logged.event);
    }

    pub fn note(&self, text: impl Into<String>) {
        self.emit(Event::Note { text: text.into() });
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.emit(Event::Warning { text: text.into() });
    }
}

pub fn events_size(dir: &RunDir) -> u64 {
    log_of(dir).size()
}

/// A run's events after the first `seen`, each with its number from 1.
pub fn events_after(dir: &RunDir, seen: u64) -> Result<Vec<(u64, Logged)>> {
    log_of(dir).read(|events| (1..).zip(events).skip(seen as usize).collect())
}
