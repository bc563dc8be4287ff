//! What every command is given: the directory that it runs in, and the way to its front end.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use crate::base::Result;
use crate::git::Repo;
use crate::run::{Event, Reporter, Ui};

pub struct Context {
    /// A directory in the repository. Some commands need no repository.
    pub(super) dir: PathBuf,
    pub(super) reporter: Reporter,
}

impl Context {
    pub fn new(dir: PathBuf, ui: Rc<dyn Ui>) -> Self {
        Self { dir, reporter: Reporter::new(ui) }
    }

    /// A context with nobody to tell or to ask, as in a server.
    pub fn unattended(dir: PathBuf) -> Self {
        Self::new(dir, Rc::new(Unattended))
    }

    /// A context in `dir` with the same front end, and the log of the warnings that it will give. The log
    /// is for a caller that never sees our stderr, such as a coding agent.
    pub fn logging_warnings_in(&self, dir: PathBuf) -> (Self, Rc<WarningLog>) {
        let next = Rc::clone(&self.reporter.ui);
        let log = Rc::new(WarningLog { next, warnings: RefCell::default() });
        (Self::new(dir, log.clone()), log)
    }

    pub(super) fn repo(&self) -> Result<Repo> {
        Repo::discover(&self.dir)
    }

    pub(super) fn warn_all(&self, warnings: &[String]) {
        for warning in warnings {
            self.reporter.warn(warning);
        }
    }
}

struct Unattended;

impl Ui for Unattended {
    fn event(&self, _: &Event) {}
}

/// A front end that passes every event on, and keeps each warning once.
pub struct WarningLog {
    next: Rc<dyn Ui>,
    warnings: RefCell<Vec<String>>,
}

impl WarningLog {
    pub fn take(&self) -> Vec<String> {
        self.warnings.take()
    }
}

impl Ui for WarningLog {
    fn event(&self, event: &Event) {
        if let Event::Warning { text } = event
            && !self.warnings.borrow().contains(text)
        {
            self.warnings.borrow_mut().push(text.clone());
        }
        self.next.event(event);
    }
}
