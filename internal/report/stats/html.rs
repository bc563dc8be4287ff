//! Statistics as one HTML page: the variables of `templates/stats.html`, and the geometry of its charts.
//!
//! Positions are percentages, so a chart fits any width while its text keeps its size.

use serde::Serialize;

use super::figures;
use super::tables::{self, RoleSection, StatsTable};
use crate::base::{Result, text};
use crate::measure::stats::{AdviceKind, PairStats, ReviewerStats, Stats};
use crate::measure::{Rate, Usage};
use crate::report::html::render;

#[derive(Serialize)]
struct StatsPage<'a> {
    scope: String,
    nothing: Option<String>,
    tiles: Vec<(&'static str, String)>,
    months: Option<StatsTable>,
    /// How escapes were looked for, or why they were not.
    about_escapes: String,
    escapes: Vec<[String; 3]>,
    roles: Vec<RoleCharts<'a>>,
    judges: Option<StatsTable>,
    skipped: Vec<&'a str>,
    legend: &'static str,
}

pub fn page(stats: &Stats) -> Result<String> {
    let numbers = ModelNumbers::new(stats);
    let sections = tables::role_sections(stats);
    let page = StatsPage {
        scope: figures::scope(stats),
        nothing: figures::nothing_to_count(stats),
        tiles: tiles(&stats.reviewers, stats.rounds),
        months: if stats.totals.changes > 0 { Some(tables::months(stats)) } else { None },
        about_escapes: match &stats.escapes {
            Some(escapes) => {
                format!("{} {}", figures::search_for_escapes(escapes), figures::ONLY_LEADS)
            }
            None => figures::note_on_escapes(stats),
        },
        escapes: stats
            .escapes
            .iter()
            .flat_map(|escapes| &escapes.leads)
            .map(figures::escape_lines)
            .collect(),
        roles: sections.iter().map(|role| RoleCharts::new(role, &numbers)).collect(),
        judges: if stats.judges.is_empty() { None } else { Some(tables::judges(&stats.judges)) },
        skipped: stats.skipped.iter().map(|skipped| skipped.message.as_str()).collect(),
        legend: figures::LEGEND,
    };
    render("stats.html", &page)
}

fn tiles(reviewers: &[ReviewerStats], rounds: usize) -> Vec<(&'static str, String)> {
    let usage = Usage::total(reviewers.iter().map(|reviewer| reviewer.usage));
    vec![
        ("rounds", rounds.to_string()),
        ("findings", total(reviewers, |reviewer| reviewer.findings)),
        ("applied", total(reviewers, |reviewer| reviewer.applied)),
        ("rejected", total(reviewers, |reviewer| reviewer.rejected)),
        ("sole catches", total(reviewers, |reviewer| reviewer.sole_catches)),
        ("review cost", figures::cost(usage)),
    ]
}

fn total(reviewers: &[ReviewerStats], figure: fn(&ReviewerStats) -> usize) -> String {
    reviewers.iter().map(figure).sum::<usize>().to_string()
}

/// The part of the page about one role.
#[derive(Serialize)]
struct RoleCharts<'a> {
    name: &'a str,
    advice: Vec<(AdviceKind, &'a str)>,
    caveats: Vec<String>,
    scatter: ScatterChart,
    applied: Vec<IntervalBar>,
    precision: Vec<IntervalBar>,
    overlaps: Vec<OverlapBar>,
    reviewers: StatsTable,
    pairs: StatsTable,
    sets: Vec<(String, StatsTable)>,
}

impl<'a> RoleCharts<'a> {
    fn new(role: &'a RoleSection, numbers: &ModelNumbers) -> Self {
        let mut advice = Vec::new();
        let mut sets = Vec::new();
        for (set, set_advice) in &role.sets {
            advice.push((set_advice.kind, set_advice.text.as_str()));
            if set.evidence_rounds > 0 {
                sets.push((figures::subsets_title(set), tables::subsets(set)));
            }
        }
        advice.extend(role.worth);
        let mut applied = Vec::new();
        let mut precision = Vec::new();
        for reviewer in role.reviewers {
            applied.push(IntervalBar::new(reviewer, reviewer.applied_rate, numbers));
            if reviewer.precision.of > 0 {
                precision.push(IntervalBar::new(reviewer, reviewer.precision, numbers));
            }
        }
        Self {
            name: &role.name,
            advice,
            caveats: role.reviewers.iter().filter_map(figures::caveats).collect(),
            scatter: ScatterChart::new(role.reviewers, numbers),
            applied,
            precision,
            overlaps: role.pairs.iter().map(|pair| OverlapBar::new(pair, numbers)).collect(),
            reviewers: tables::reviewers(role.reviewers),
            pairs: tables::pairs(role),
            sets,
        }
    }
}

/// Gives each model a number, and with it a colour, that it keeps across the page.
struct ModelNumbers<'a> {
    sorted: Vec<Option<&'a str>>,
}

impl<'a> ModelNumbers<'a> {
    fn new(stats: &'a Stats) -> Self {
        let mut sorted: Vec<_> =
            stats.reviewers.iter().map(|reviewer| reviewer.model.as_deref()).collect();
        sorted.sort();
        sorted.dedup();
        Self { sorted }
    }

    fn of(&self, model: Option<&str>) -> usize {
        self.sorted.partition_point(|other| *other < model) + 1
    }
}

/// A share from 0 to 1, as a percentage with one decimal.
fn position(share: f64) -> f64 {
    (share.clamp(0.0, 1.0) * 1000.0).round() / 10.0
}

/// An axis from zero, in at most five round steps.
#[derive(Debug, PartialEq)]
struct Axis {
    step: f64,
    steps: u32,
}

#[derive(Serialize)]
struct AxisTick {
    at: f64,
    label: String,
}

impl Axis {
    fn reaching(largest: f64, least_step: f64) -> Self {
        let rough = (largest / 5.0).max(least_step);
        let unit = 10f64.powf(rough.log10().floor());
        let round_steps = [unit, 2.0 * unit, 5.0 * unit];
        let step = round_steps.into_iter().find(|step| *step >= rough).unwrap_or(10.0 * unit);
        Self { step, steps: ((largest / step).ceil() as u32).clamp(1, 5) }
    }

    /// How far along the axis `value` is, from 0 to 1.
    fn share(&self, value: f64) -> f64 {
        value / (self.step * f64::from(self.steps))
    }

    fn ticks(&self, label: fn(f64) -> String) -> Vec<AxisTick> {
        let mut ticks = Vec::new();
        for number in (0..=self.steps).map(f64::from) {
            let at = position(number / f64::from(self.steps));
            ticks.push(AxisTick { at, label: label(number * self.step) });
        }
        ticks
    }
}

/// Sole catches against cost.
#[derive(Serialize)]
struct ScatterChart {
    costs: Vec<AxisTick>,
    catches: Vec<AxisTick>,
    points: Vec<ScatterPoint>,
}

#[derive(Serialize)]
struct ScatterPoint {
    number: usize,
    name: String,
    sole_catches: usize,
    cost: Option<String>,
    /// From the left and from the top. An unknown cost has no place on the axis.
    at: Option<[f64; 2]>,
}

impl ScatterChart {
    fn new(reviewers: &[ReviewerStats], numbers: &ModelNumbers) -> Self {
        let costs = reviewers.iter().filter_map(|reviewer| reviewer.usage.cost_usd);
        let cost_axis = Axis::reaching(costs.fold(0.0, f64::max), 0.01);
        let catches = reviewers.iter().map(|reviewer| reviewer.sole_catches);
        let catch_axis = Axis::reaching(catches.max().unwrap_or(0) as f64, 1.0);
        let mut points = Vec::new();
        for reviewer in reviewers {
            let mut point = ScatterPoint {
                number: numbers.of(reviewer.model.as_deref()),
                name: figures::reviewer_name(reviewer),
                sole_catches: reviewer.sole_catches,
                cost: None,
                at: None,
            };
            if let Some(cost) = reviewer.usage.cost_usd {
                let from_top = 1.0 - catch_axis.share(reviewer.sole_catches as f64);
                point.cost = Some(figures::cost(reviewer.usage));
                point.at = Some([position(cost_axis.share(cost)), position(from_top)]);
            }
            points.push(point);
        }
        Self {
            costs: cost_axis.ticks(|cost| text::dollars(cost).replace(".00", "")),
            catches: catch_axis.ticks(|catches| catches.to_string()),
            points,
        }
    }
}

/// A share with its 95% interval.
#[derive(Serialize)]
struct IntervalBar {
    number: usize,
    name: String,
    figure: String,
    /// The low end, the share and the high end.
    at: Option<[f64; 3]>,
}

impl IntervalBar {
    fn new(reviewer: &ReviewerStats, rate: Rate, numbers: &ModelNumbers) -> Self {
        let at = match (rate.low, rate.value, rate.high) {
            (Some(low), Some(value), Some(high)) => Some([low, value, high].map(position)),
            _ => None,
        };
        Self {
            number: numbers.of(reviewer.model.as_deref()),
            name: figures::reviewer_name(reviewer),
            figure: figures::fraction_with_interval(rate),
            at,
        }
    }
}

/// A pair's findings: the first one's own, those that both cited, and the second one's own.
#[derive(Serialize)]
struct OverlapBar {
    numbers: [usize; 2],
    names: [String; 2],
    counts: [usize; 3],
    /// Where the shared part starts and ends; `None` without findings.
    at: Option<[f64; 2]>,
}

impl OverlapBar {
    fn new(pair: &PairStats, numbers: &ModelNumbers) -> Self {
        let [first, second] = pair.own_findings;
        let shared = pair.shared_findings;
        let at = match first + shared + second {
            0 => None,
            all => Some([first, first + shared].map(|edge| position(edge as f64 / all as f64))),
        };
        Self {
            numbers: pair.models.each_ref().map(|model| numbers.of(model.as_deref())),
            names: pair.models.each_ref().map(|model| figures::model(model.as_deref())),
            counts: [first, shared, second],
            at,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Axis;

    #[test]
    fn an_axis_reaches_its_largest_value_in_round_steps() {
        let cases =
            [(0.0, 1.0, 1.0, 1), (7.0, 1.0, 2.0, 4), (26.0, 1.0, 10.0, 3), (18.4, 0.01, 5.0, 4)];
        for (largest, least_step, step, steps) in cases {
            assert_eq!(Axis::reaching(largest, least_step), Axis { step, steps }, "{largest}");
        }
    }
}
