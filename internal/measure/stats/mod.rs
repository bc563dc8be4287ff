//! Counts over past runs: who found what, what became of it, and who could be done without.

mod advice;
mod defects;
mod judges;
mod pairs;
mod panel;
mod reviewers;
mod roles;
mod seen;
mod sets;
mod sources;
#[cfg(test)]
mod tests;

use crate::run::{Finding, Mark};
use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

pub use advice::{Advice, AdviceKind};
use defects::{Change, Occasion};
pub use judges::JudgeStats;
pub use pairs::PairStats;
pub use reviewers::ReviewerStats;
use roles::RoleStats;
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
    /// The roles that have reviewed beside another.
    pub roles: Vec<RoleStats>,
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
    /// The newest mark on each finding, by its paid round and its position there.
    marks: HashMap<((String, u32), usize), Mark>,
    changes: HashMap<String, Change>,
    defects: defects::Tally,
    roles: roles::Tally,
    reviewers: reviewers::Tally,
    pairs: pairs::Tally,
    sets: sets::Tally,
    judges: judges::Tally,
    skipped: Vec<Skipped>,
}

impl Tally {
    fn add(&mut self, mut run: seen::Run) {
        if self.since.is_some() && run.started() < self.since {
            return;
        }
        let migrated = run.migrated_from.is_some();
        self.runs += 1;
        self.migrated_runs += usize::from(migrated);
        self.pass_marks_back(&mut run);
        let (run, mut start) = (&run, None);
        for (position, round) in run.rounds.iter().enumerate() {
            let change = self.change(
                round.change().map_or_else(|| format!("{} {position}", run.run), str::to_owned),
            );
            let occasion = Occasion { change, start: *start.get_or_insert(change), position };
            if round.reviewers.is_empty() || !self.is_the_copy_to_count(run, round) {
                continue;
            }
            self.rounds += 1;
            let seats = panel::seats(round);
            let mut sightings = &self.defects.add(change, &seats)[..];
            self.reviewers.add(&seats, migrated);
            self.roles.add(round, occasion, &seats);
            self.judges.add(round);
            for role in panel::by_role(&seats) {
                self.pairs.add(role);
                self.sets.add(
                    round,
                    occasion,
                    role,
                    sightings.split_off(..role.len()).unwrap_or_default(),
                );
            }
        }
        self.defects.end_run();
    }

    fn change(&mut self, name: String) -> Change {
        let next = Change(self.changes.len());
        *self.changes.entry(name).or_insert(next)
    }

    /// What a person has marked in a carried round holds for the copy of it that is counted.
    fn pass_marks_back(&mut self, run: &mut seen::Run) {
        for round in &mut run.rounds {
            let paid = round
                .carried_from
                .as_ref()
                .map_or((run.run.clone(), round.round), |it| (it.run.to_string(), it.round));
            let findings = round.reviewers.iter_mut().flat_map(|seat| &mut seat.findings);
            for (position, finding) in findings.enumerate() {
                let key = (paid.clone(), position);
                if let Some(newer) = self.marks.get(&key) {
                    finding.mark = Some(newer.clone());
                } else if let Some(mark) = &finding.mark {
                    self.marks.insert(key, mark.clone());
                }
            }
        }
    }

    /// A carried verdict counts once: in the newest run where a fixer has looked at its findings, or else in
    /// the run that was paid for. Runs come newest first.
    fn is_the_copy_to_count(&mut self, run: &seen::Run, round: &seen::Round) -> bool {
        match &round.carried_from {
            Some(paid) => {
                round.findings().any(Finding::met_a_fixer)
                    && self.counted.insert((paid.run.to_string(), paid.round))
            }
            None => {
                self.counted.is_empty() || !self.counted.contains(&(run.run.clone(), round.round))
            }
        }
    }

    fn finish(self) -> Stats {
        let defects = self.defects.finish();
        let sets = self.sets.finish(&defects);
        Stats {
            runs: self.runs,
            migrated_runs: self.migrated_runs,
            rounds: self.rounds,
            since: self.since,
            reviewers: self.reviewers.finish(&defects),
            roles: self.roles.finish(&defects),
            pairs: self.pairs.finish(),
            advice: sets.iter().map(advice::advise).collect(),
            sets,
            judges: self.judges.finish(),
            skipped: self.skipped,
        }
    }
}
