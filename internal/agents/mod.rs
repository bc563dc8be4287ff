//! The one way to ask agents: a batch of keyed calls, run durably.
//!
//! Every answer goes into a ledger the moment it arrives. Asking the same batch again therefore
//! costs only what has not been answered, which is all that resuming a run takes.
//!
//! - `dispatch` makes the calls, and `ledger` remembers them.
//! - `reviewers` asks a set of reviewers through it, and `gate` counts their verdicts.
//! - `prompts` writes the briefs, `runners` reaches the models, and `answers` reads what they write.

pub mod answers;
mod call;
mod conventions;
mod dispatch;
mod driving;
mod files;
mod gate;
mod ledger;
pub mod prompts;
mod reviewers;
pub mod runners;

pub use call::{BatchOutcome, Call, CallResult, CallState, Done, ParseFailure, RawAnswer};
pub use conventions::conventions;
pub use dispatch::{Dispatcher, HandedBack, Mode};
pub use driving::*;
pub use files::{UNREADABLE_FILE, prune};
pub use gate::{Decision, Gate, SeatVote};
pub use ledger::{ledger_file, recorded_answers};
pub use reviewers::{PartKeys, ReviewerSet, SeatCalls, SeatReview, SeatSpec};

/// Settings for a property test that tries the same `cases` inputs on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
