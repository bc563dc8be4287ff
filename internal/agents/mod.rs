//! The one way to ask agents: a batch of keyed calls, run durably.
//!
//! Every answer goes into a ledger the moment it arrives. Asking the same batch again therefore
//! costs only what has not been answered, which is all that resuming a run takes.

pub mod answers;
mod briefs;
mod call;
mod ceilings;
mod conventions;
mod desk;
mod driving;
mod gate;
mod host;
mod ledger;
pub mod prompts;
mod pruning;
pub mod runners;

pub use briefs::keep_brief;
pub use call::{Call, CallResult, Ceiling, Done, Outcome, ParseFailure, RawAnswer, State};
pub use conventions::conventions;
pub use desk::{Dispatcher, Mode};
pub use driving::*;
pub use gate::{Decision, Gate, Vote};
pub use host::HandedBack;
pub use pruning::prune;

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
