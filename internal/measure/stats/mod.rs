//! Counts over past runs: who found what, what became of it, and who could be done without.
//!
//! `records` reads runs, and `counting` hands their rounds to the other files, each of which keeps
//! one kind of count.

mod advice;
mod counting;
mod defects;
mod escapes;
mod landings;
mod months;
mod records;
mod reviewers;
mod sets;
#[cfg(test)]
mod tests;

pub use advice::{Advice, AdviceKind, range};
pub use counting::{Since, Stats};
pub use escapes::{Escape, Escapes};
pub use months::PeriodStats;
pub use reviewers::{JudgeStats, PairStats, ReviewerStats};
pub use sets::SetStats;
