//! What each judge struck, and what that cost.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::seen::Round;
use crate::measure::formulas::Rate;
use crate::measure::usage::{Meter, Usage};
use crate::run::Resolution;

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

#[derive(Default)]
pub struct Tally(BTreeMap<Option<String>, (JudgeStats, Meter)>);

impl Tally {
    pub fn add(&mut self, round: &Round) {
        for hearing in round.judge.iter().flat_map(|judge| &judge.hearings) {
            let (stats, meter) = self.0.entry(hearing.model().cloned()).or_default();
            meter.add(hearing.seconds, hearing.cost_usd);
            stats.hearings += 1;
            stats.no_answer += usize::from(hearing.error.is_some());
            let heard: BTreeSet<_> = hearing.heard.iter().collect();
            stats.heard += heard.len();
            let struck: BTreeMap<_, _> = round
                .findings()
                .filter(|finding| finding.resolution == Some(Resolution::Struck))
                .filter_map(|finding| Some((heard.get(&finding.id?)?, finding.marked())))
                .collect();
            stats.struck += struck.len();
            stats.wrongly_struck += struck.values().filter(|mark| **mark == Some(true)).count();
        }
    }

    pub fn finish(self) -> Vec<JudgeStats> {
        let finish = |(model, (stats, meter)): (_, (JudgeStats, Meter))| {
            let usage = meter.finish();
            JudgeStats {
                model,
                strike_rate: Rate::new(stats.struck, stats.heard),
                cost_per_strike_usd: usage.cost_per(stats.struck),
                usage,
                ..stats
            }
        };
        self.0.into_iter().map(finish).collect()
    }
}
