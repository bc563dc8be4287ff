//! Counts over past runs: who found what, what became of it, and who could be done without.

mod advice;
mod judges;
mod pairs;
mod panel;
mod reviewers;
mod seen;
mod sets;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;

pub use advice::{Advice, AdviceKind};
pub use judges::JudgeStats;
pub use pairs::PairStats;
pub use reviewers::ReviewerStats;
pub use sets::{SetStats, Subset};
pub use sources::Since;
use sources::Skipped;

/// The public JSON of `implement stats`.
#[derive(Debug, Serialize)]
pub struct Stats {
    pub runs: usize,
    pub migrated_runs: usize,
    /// Rounds that reached the reviewers.
    pub rounds: usize,
    pub since: Option<Timestamp>,
    pub reviewers: Vec<ReviewerStats>,
    pub pairs: Vec<PairStats>,
    pub sets: Vec<SetStats>,
    pub judges: Vec<JudgeStats>,
    /// One entry for each of `sets`.
    pub advice: Vec<Advice>,
    pub skipped: Vec<Skipped>,
}

/// Takes runs one at a time, so that memory does not grow with their size.
#[derive(Default)]
struct Tally {
    since: Option<Timestamp>,
    runs: usize,
    migrated_runs: usize,
    rounds: usize,
    /// The paid rounds that have been counted through a carried copy.
    counted: HashSet<(String, u32)>,
    reviewers: reviewers::Tally,
    pairs: pairs::Tally,
    sets: sets::Tally,
    judges: judges::Tally,
    skipped: Vec<Skipped>,
}

impl Tally {
    fn add(&mut self, run: &seen::Run) {
        if self.since.is_some() && run.started() < self.since {
            return;
        }
        let migrated = run.migrated_from.is_some();
        self.runs += 1;
        self.migrated_runs += usize::from(migrated);
        for round in run.rounds.iter().filter(|it| !it.reviewers.is_empty()) {
            if !self.is_the_copy_to_count(run, round) {
                continue;
            }
            self.rounds += 1;
            let seats = panel::seats(round);
            self.reviewers.add(&seats, migrated);
            self.judges.add(round);
            for role in panel::by_role(&seats) {
                self.pairs.add(role);
                self.sets.add(round, role);
            }
        }
    }

    /// A carried verdict counts once: in the newest run where a fixer or a person has looked at its
    /// findings, or else in the run that was paid for. Runs come newest first.
    fn is_the_copy_to_count(&mut self, run: &seen::Run, round: &seen::Round) -> bool {
        match &round.carried_from {
            Some(paid) => {
                round.findings().any(seen::Finding::was_examined)
                    && self.counted.insert((paid.run.to_string(), paid.round))
            }
            None => {
                self.counted.is_empty() || !self.counted.contains(&(run.run.clone(), round.round))
            }
        }
    }

    fn finish(self) -> Stats {
        let sets = self.sets.finish();
        Stats {
            runs: self.runs,
            migrated_runs: self.migrated_runs,
            rounds: self.rounds,
            since: self.since,
            reviewers: self.reviewers.finish(),
            pairs: self.pairs.finish(),
            advice: sets.iter().map(advice::advise).collect(),
            sets,
            judges: self.judges.finish(),
            skipped: self.skipped,
        }
    }
}
