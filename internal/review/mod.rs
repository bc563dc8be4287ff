//! The review of a branch: checks, a review round, the judge, the fixer, and round again.
//!
//! `next` says from the record alone what is to be done; a `Session` does it and writes the
//! record. The bare command, `step` and `receipt` differ only in how much a session may start.

mod carrying;
mod checks;
mod cleaning;
mod closing;
mod committing;
mod crew;
mod editing;
mod edits;
mod environment;
mod evidence;
mod extending;
mod foresight;
mod generated;
mod incremental;
mod judging;
mod lifting;
mod locks;
mod manage;
mod migrated;
mod next;
mod options;
mod overriding;
mod plan;
mod preflight;
mod repeating;
mod reproducing;
mod resuming;
mod reviewing;
mod ruling;
mod session;
mod start;
mod target;

pub use cleaning::{Cleaned, Cleaning, clean};
pub use extending::extend;
pub use lifting::{Code, Holding};
pub use manage::{abort, doubt, ensure_it_stands, land, mark};
pub use migrated::recall_findings;
pub use options::{Options, Request, Scope};
pub use overriding::{overrule, overrule_unread};
pub use plan::options_of;
pub use preflight::{Preview, PreviewSeat, preview};
pub use ruling::{InForce, Undo, answer, dismiss, ensure_person, in_force, undo};
pub use session::Review;
pub use start::run;

/// The review of a branch, under its lock.
type LockedRun = crate::run::LockedRun<crate::run::Run>;
pub use target::range;
