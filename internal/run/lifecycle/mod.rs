//! The lifecycle that both kinds of run share: select, lock, save, stop, receive, abort and cancel.
//!
//! A kind of run supplies its record ([`RunRecord`]) and its way of advancing ([`Flow`]).

mod held;
mod index;
mod kinds;
mod select;
mod watching;
mod workspace;

pub use held::{Ended, LockedRun, Patience};
pub use index::{Listed, latest, listed};
pub use kinds::RunRecord;
pub use select::{Choice, select};
pub use watching::{Feed, Tail, cancel, follow, is_driven};
pub use workspace::{CheckoutOwner, SavedEdits, Workspace};
