//! What each model found in each role, and what became of it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::defects::Defects;
use super::panel::Seat;
use super::seen::Reviewer;
use crate::base::Severity;
use crate::measure::formulas::{Rate, share};
use crate::measure::usage::{Meter, Usage};
use crate::run::{Finding, Resolution};

#[derive(Debug, Default, Serialize)]
pub struct ReviewerStats {
    pub role: String,
    /// The route asked for, or the model that answered in its place. A migrated run recorded none.
    pub model: Option<String>,
    /// The classes that it was asked as.
    pub classes: BTreeSet<String>,
    /// Rounds in which its call ended, with a verdict or without.
    pub rounds: usize,
    pub failed: usize,
    pub no_verdict: usize,
    /// Of the rounds in which it gave a verdict.
    pub fail_rate: Option<f64>,
    pub no_verdict_rate: Option<f64>,
    pub never_failed: bool,
    pub findings: usize,
    /// Findings by severity. Those from prose have none.
    pub high: usize,
    pub medium: usize,
    pub low: usize,
    pub applied: usize,
    pub rejected: usize,
    pub unknown: usize,
    pub struck: usize,
    /// Findings whose test fails without the fix and passes with it.
    pub reproduced: usize,
    /// Real defects that no other reviewer of the change, in any role, raised or cited near.
    pub sole_catches: usize,
    /// Applied over applied plus rejected: the fixer's opinion, which is not precision.
    pub applied_rate: Rate,
    /// Marked true over marked at all.
    pub precision: Rate,
    #[serde(flatten)]
    pub usage: Usage,
    pub cost_per_applied_usd: Option<f64>,
    /// Verdicts for which the runner did not report the model that was asked for.
    pub unconfirmed_rounds: usize,
    pub migrated_rounds: usize,
}

#[derive(Default)]
pub struct Tally(BTreeMap<(String, Option<String>), Counts>);

#[derive(Default)]
struct Counts {
    stats: ReviewerStats,
    marks: Vec<bool>,
    meter: Meter,
}

impl Tally {
    pub fn add(&mut self, seats: &[Seat], migrated: bool) {
        for &Seat { reviewer, .. } in seats {
            if reviewer.passed.is_none() && reviewer.error.is_none() {
                continue;
            }
            let key = (reviewer.role.clone(), reviewer.model().cloned());
            let counts = self.0.entry(key).or_default();
            counts.add_round(reviewer, migrated);
            for finding in &reviewer.findings {
                counts.add_finding(finding, reviewer);
            }
        }
    }

    pub fn finish(mut self, defects: &Defects) -> Vec<ReviewerStats> {
        for (_, finders) in defects.catches() {
            if let [only] = finders[..]
                && let Some(counts) = self.0.get_mut(&(only.role.clone(), only.model.clone()))
            {
                counts.stats.sole_catches += 1;
            }
        }
        let finish =
            |((role, model), counts): (_, Counts)| ReviewerStats { role, model, ..counts.finish() };
        self.0.into_iter().map(finish).collect()
    }
}

impl Counts {
    fn add_round(&mut self, reviewer: &Reviewer, migrated: bool) {
        let stats = &mut self.stats;
        let answered = reviewer.passed.is_some();
        stats.classes.extend(reviewer.class.clone());
        stats.rounds += 1;
        stats.failed += usize::from(reviewer.failed());
        stats.no_verdict += usize::from(!answered);
        stats.unconfirmed_rounds += usize::from(answered && !reviewer.model_confirmed);
        stats.migrated_rounds += usize::from(migrated);
        self.meter.add(reviewer.seconds, reviewer.cost_usd);
    }

    fn add_finding(&mut self, finding: &Finding, by: &Reviewer) {
        let stats = &mut self.stats;
        stats.findings += 1;
        match finding.severity {
            Some(Severity::High) => stats.high += 1,
            Some(Severity::Medium) => stats.medium += 1,
            Some(Severity::Low) => stats.low += 1,
            None => {}
        }
        self.marks.extend(finding.marked());
        stats.reproduced += usize::from(finding.reproduced == Some(true));
        match finding.resolution {
            Some(Resolution::Applied) => stats.applied += 1,
            Some(Resolution::Rejected) => stats.rejected += 1,
            // The first release wrote that of a passing reviewer's findings, which no fixer was shown.
            Some(Resolution::Unknown) if !by.failed() && finding.severity.is_none() => {}
            Some(Resolution::Unknown) => stats.unknown += 1,
            Some(Resolution::Struck) => stats.struck += 1,
            None => {}
        }
    }

    fn finish(self) -> ReviewerStats {
        let stats = self.stats;
        let verdicts = stats.rounds - stats.no_verdict;
        let usage = self.meter.finish();
        ReviewerStats {
            fail_rate: share(stats.failed, verdicts),
            no_verdict_rate: share(stats.no_verdict, stats.rounds),
            never_failed: verdicts > 0 && stats.failed == 0,
            applied_rate: Rate::new(stats.applied, stats.applied + stats.rejected),
            precision: self.marks.into_iter().collect(),
            cost_per_applied_usd: usage.cost_per(stats.applied),
            usage,
            ..stats
        }
    }
}
