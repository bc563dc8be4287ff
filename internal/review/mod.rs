//! The rules of a review, with no I/O: reading returns and reports, the gate, and the briefs.

pub mod brief;
mod gate;
mod message;
mod read;
mod verdict;
mod wording;

pub use brief::judge_template_hash;
pub use gate::{Decision, Gate, Vote};
pub use message::commit_message_in;
pub use read::{
    Answer, Asked, FixStatus, Return, Ruling, Tree, cites_beyond_findings, findings_of, notes_of,
    read_report, read_return, read_rulings, return_schema, stray_ids, whole_return,
    without_thinking,
};
pub use verdict::{Unreadable, Words, ballot};
pub use wording::{is_same_complaint, is_same_text};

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
