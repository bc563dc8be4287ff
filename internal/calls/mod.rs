//! The one way to ask agents: a batch of keyed calls, run durably.
//!
//! Every answer goes into a ledger the moment it arrives. Asking the same batch again therefore
//! costs only what has not been answered, which is all that resuming a run takes.

mod briefs;
mod call;
mod ceilings;
mod desk;
mod event;
mod host;
mod ledger;
mod pruning;
mod reporter;

pub use briefs::keep_brief;
pub use call::{Call, Ceiling, Done, Outcome, Problem, Said, Slot, State};
pub use desk::{Desk, Mode};
pub use event::{CallName, Ending, Event, Work};
pub use host::HandedBack;
pub use pruning::prune;
pub use reporter::{Logged, Question, Reporter, Ui, events_after, events_size};
