//! A run: its record, where that is stored, its lifecycle and its events.

mod event;
mod lifecycle;
mod record;
mod reporter;
pub mod store;

pub use event::{CallName, Ending, Event, Work};
pub use lifecycle::*;
pub use record::*;
pub use reporter::{Logged, Question, Reporter, Ui, events_after, events_size};
