//! The figures for each model: what it found as a reviewer and what became of that, how alike two
//! reviewers of one role are, and what it struck as a judge.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::defects::{CountedDefects, Partition};
use super::records::{CountedReviewer, CountedRound, CountedSeat};
use crate::base::{FindingId, Severity};
use crate::measure::formulas::{Crosstab, Meter, Rate, Usage, share};
use crate::run::{Finding, Resolution};

/// One model in one role.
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
    /// Findings whose proof fails on the change.
    pub proved: usize,
    /// Findings whose test fails without the fix and passes with it.
    pub reproduced: usize,
    /// Real defects that no other reviewer of the change, in any role, is known to have raised.
    pub sole_catches: usize,
    /// Those that are left if each pair of nearby findings that nobody has ruled on is one defect.
    pub sole_catches_if_merged: usize,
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

/// The counts of each role and model.
#[derive(Default)]
pub struct ReviewerCounter(BTreeMap<(String, Option<String>), ReviewerCounts>);

#[derive(Default)]
struct ReviewerCounts {
    /// Has the plain counts. The rates are filled in at the end.
    stats: ReviewerStats,
    marks: Vec<bool>,
    meter: Meter,
}

impl ReviewerCounter {
    pub fn add(&mut self, seats: &[CountedSeat], is_migrated: bool) {
        for seat in seats {
            let reviewer = seat.reviewer;
            let has_ended = reviewer.passed.is_some() || reviewer.error.is_some();
            if !has_ended {
                continue;
            }
            let key = (reviewer.role.clone(), reviewer.model().cloned());
            let counts = self.0.entry(key).or_default();
            counts.add_round(reviewer, is_migrated);
            for finding in &reviewer.findings {
                counts.add_finding(finding, reviewer);
            }
        }
    }

    pub fn finish(mut self, defects: &CountedDefects) -> Vec<ReviewerStats> {
        let apart = sole_catches(defects, &defects.apart);
        let merged = sole_catches(defects, &defects.merged);
        for (key, counts) in &mut self.0 {
            counts.stats.sole_catches = apart.get(key).copied().unwrap_or_default();
            counts.stats.sole_catches_if_merged = merged.get(key).copied().unwrap_or_default();
        }
        let mut all = Vec::new();
        for ((role, model), counts) in self.0 {
            all.push(ReviewerStats { role, model, ..counts.finish() });
        }
        all
    }
}

fn sole_catches(
    defects: &CountedDefects,
    partition: &Partition,
) -> BTreeMap<(String, Option<String>), usize> {
    let mut counts = BTreeMap::new();
    for defect in partition.catches() {
        if let [only] = defects.finders_of(defect)[..] {
            *counts.entry((only.role.clone(), only.model.clone())).or_default() += 1;
        }
    }
    counts
}

impl ReviewerCounts {
    fn add_round(&mut self, reviewer: &CountedReviewer, is_migrated: bool) {
        let stats = &mut self.stats;
        let answered = reviewer.passed.is_some();
        stats.classes.extend(reviewer.class.clone());
        stats.rounds += 1;
        stats.failed += usize::from(reviewer.failed());
        stats.no_verdict += usize::from(!answered);
        stats.unconfirmed_rounds += usize::from(answered && !reviewer.model_confirmed);
        stats.migrated_rounds += usize::from(is_migrated);
        self.meter.add(reviewer.seconds, reviewer.cost_usd);
    }

    fn add_finding(&mut self, finding: &Finding, reviewer: &CountedReviewer) {
        let stats = &mut self.stats;
        stats.findings += 1;
        match finding.severity {
            Some(Severity::High) => stats.high += 1,
            Some(Severity::Medium) => stats.medium += 1,
            Some(Severity::Low) => stats.low += 1,
            None => {}
        }
        self.marks.extend(finding.marked());
        stats.proved += usize::from(finding.is_proved());
        stats.reproduced += usize::from(finding.reproduced == Some(true));
        match finding.resolution {
            Some(Resolution::Applied) => stats.applied += 1,
            Some(Resolution::Rejected) => stats.rejected += 1,
            // The first release wrote `unknown` on a passing reviewer's findings, which no fixer saw.
            Some(Resolution::Unknown) if !reviewer.failed() && finding.severity.is_none() => {}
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

/// Two models in one role.
#[derive(Debug, Serialize)]
pub struct PairStats {
    pub role: String,
    pub models: [Option<String>; 2],
    /// Rounds in which both gave a verdict.
    pub rounds: usize,
    pub agreement: Option<f64>,
    pub kappa: Option<f64>,
    /// The share of the two's findings that the other one also cited near.
    pub overlap: Option<f64>,
    /// The findings of either that the other also cited near.
    pub shared_findings: usize,
    /// The findings of each that the other did not, in the order of `models`.
    pub own_findings: [usize; 2],
}

/// The counts of each role and pair of models.
#[derive(Default)]
pub struct PairCounter(BTreeMap<(String, [Option<String>; 2]), PairCounts>);

#[derive(Default)]
struct PairCounts {
    failed: Crosstab,
    shared: usize,
    own: [usize; 2],
}

impl PairCounter {
    /// Counts every two of one role's seats in one round.
    pub fn add(&mut self, role: &[CountedSeat]) {
        let answered: Vec<&CountedSeat> =
            role.iter().filter(|seat| seat.reviewer.passed.is_some()).collect();
        for (position, first) in answered.iter().enumerate() {
            for second in &answered[position + 1..] {
                let models = [first.reviewer.model().cloned(), second.reviewer.model().cloned()];
                self.0.entry((first.reviewer.role.clone(), models)).or_default().add(first, second);
            }
        }
    }

    pub fn finish(self) -> Vec<PairStats> {
        let mut all = Vec::new();
        for ((role, models), PairCounts { failed, shared, own }) in self.0 {
            all.push(PairStats {
                role,
                models,
                rounds: failed.total(),
                agreement: failed.agreement(),
                kappa: failed.kappa(),
                overlap: share(shared, shared + own[0] + own[1]),
                shared_findings: shared,
                own_findings: own,
            });
        }
        all
    }
}

impl PairCounts {
    fn add(&mut self, first: &CountedSeat, second: &CountedSeat) {
        self.failed.add(first.reviewer.failed(), second.reviewer.failed());
        self.add_findings(0, first, second);
        self.add_findings(1, second, first);
    }

    /// `position` says which of the pair `seat` is.
    fn add_findings(&mut self, position: usize, seat: &CountedSeat, other: &CountedSeat) {
        for finding in &seat.reviewer.findings {
            if other.overlaps(finding) {
                self.shared += 1;
            } else {
                self.own[position] += 1;
            }
        }
    }
}

/// One model as a judge.
#[derive(Debug, Default, Serialize)]
pub struct JudgeStats {
    pub model: Option<String>,
    pub hearings: usize,
    pub no_answer: usize,
    /// The findings that it was asked about.
    pub heard: usize,
    pub struck: usize,
    /// Struck over heard: its yield.
    pub strike_rate: Rate,
    /// Findings that it struck and a person marked true.
    pub wrongly_struck: usize,
    #[serde(flatten)]
    pub usage: Usage,
    pub cost_per_strike_usd: Option<f64>,
}

/// The counts of each judge's model.
#[derive(Default)]
pub struct JudgeCounter(BTreeMap<Option<String>, (JudgeStats, Meter)>);

impl JudgeCounter {
    pub fn add(&mut self, round: &CountedRound) {
        let Some(judgement) = &round.judge else {
            return;
        };
        // The mark of each struck finding.
        let mut struck: BTreeMap<FindingId, Option<bool>> = BTreeMap::new();
        for finding in round.findings() {
            if let Some(id) = finding.id
                && finding.resolution == Some(Resolution::Struck)
            {
                struck.insert(id, finding.marked());
            }
        }
        for hearing in &judgement.hearings {
            let (stats, meter) = self.0.entry(hearing.model().cloned()).or_default();
            meter.add(hearing.seconds, hearing.cost_usd);
            stats.hearings += 1;
            stats.no_answer += usize::from(hearing.error.is_some());
            let heard: BTreeSet<&FindingId> = hearing.heard.iter().collect();
            stats.heard += heard.len();
            for mark in heard.into_iter().filter_map(|id| struck.get(id)) {
                stats.struck += 1;
                stats.wrongly_struck += usize::from(*mark == Some(true));
            }
        }
    }

    pub fn finish(self) -> Vec<JudgeStats> {
        let mut all = Vec::new();
        for (model, (stats, meter)) in self.0 {
            let usage = meter.finish();
            all.push(JudgeStats {
                model,
                strike_rate: Rate::new(stats.struck, stats.heard),
                cost_per_strike_usd: usage.cost_per(stats.struck),
                usage,
                ..stats
            });
        }
        all
    }
}
