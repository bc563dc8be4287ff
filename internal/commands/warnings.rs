//! Keeps a command's warnings for a caller that never sees our stderr, such as a coding agent.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Event, Ui};

/// A front end that passes every event on, and keeps each warning once.
pub struct Warnings {
    next: Rc<dyn Ui>,
    kept: RefCell<Vec<String>>,
}

impl Warnings {
    pub(super) fn before(next: Rc<dyn Ui>) -> Self {
        Self { next, kept: RefCell::default() }
    }

    pub fn take(&self) -> Vec<String> {
        self.kept.take()
    }
}

impl Ui for Warnings {
    fn event(&self, event: &Event) {
        if let Event::Warning { text } = event
            && !self.kept.borrow().contains(text)
        {
            self.kept.borrow_mut().push(text.clone());
        }
        self.next.event(event);
    }
}
