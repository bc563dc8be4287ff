//! The way from a run to whoever is watching it. Nothing below the front ends talks to a person.

use std::path::PathBuf;
use std::rc::Rc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Event;
use crate::base::Result;
use crate::run::store::{Journal, RunDir};
use crate::run::{Awaiting, PhaseRound};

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
        let _ = self.log.as_ref().map(|log| log.append(&logged));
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
