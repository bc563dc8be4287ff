//! Running other programs: a clean environment, a deadline, and nothing left behind.

mod environment;
mod family;
mod interrupt;
mod scratch;
mod supervise;

pub use environment::{command, detached, withhold, words};
pub use interrupt::{interrupted, is_interrupted, listen_for_interrupts, while_printing};
pub use scratch::Scratch;
pub use supervise::{Child, End, Finished, Input, Output, Watch, deadline, run};

/// Ends the processes, and removes the directories, that a dead process made for `owner`.
pub fn sweep(owner: &str) {
    family::kill_abandoned(owner);
    scratch::remove_abandoned(owner);
}
