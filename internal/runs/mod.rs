//! The lifecycle that both kinds of run share: select, lock, save, stop, receive, abort and cancel.
//!
//! A kind of run supplies its record ([`RunRecord`]) and its way of advancing ([`Flow`]).

mod driving;
mod held;
mod index;
mod kinds;
mod select;
mod watching;
mod workspace;

pub use driving::{Flow, Halt, receive};
pub use held::{Ended, Held, Patience};
pub use index::{Listed, latest, listed};
pub use select::{Choice, select};
pub use watching::{Feed, Tail, cancel, follow, is_driven};
pub use workspace::{Kept, Label, Workspace};
