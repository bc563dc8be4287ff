//! Where the marks of each chart go. Positions are percentages, so a chart fits any width while its
//! text keeps its size.

use serde::Serialize;

use super::wording;
use crate::base::text;
use crate::measure::Rate;
use crate::measure::stats::{PairStats, ReviewerStats, Stats};

/// Gives each model a number, and with it a colour, that it keeps across the page.
pub struct Key<'a>(Vec<&'a Option<String>>);

impl<'a> Key<'a> {
    pub fn new(stats: &'a Stats) -> Self {
        let mut models: Vec<_> = stats.reviewers.iter().map(|it| &it.model).collect();
        models.sort();
        models.dedup();
        Self(models)
    }

    fn number(&self, model: &Option<String>) -> usize {
        self.0.partition_point(|it| *it < model) + 1
    }
}

/// Sole catches against cost.
#[derive(Serialize)]
pub struct Scatter {
    costs: Vec<Tick>,
    catches: Vec<Tick>,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Tick {
    at: f64,
    label: String,
}

#[derive(Serialize)]
struct Point {
    number: usize,
    name: String,
    sole_catches: usize,
    cost: Option<String>,
    /// From the left and from the top. An unknown cost has no place on the axis.
    at: Option<[f64; 2]>,
}

/// A round step, and how many of them reach `most`: at most five.
fn axis(most: f64, least_step: f64) -> (f64, u32) {
    let rough = (most / 5.0).max(least_step);
    let unit = 10f64.powf(rough.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|step| step * unit);
    let step = steps.find(|step| *step >= rough).unwrap_or(10.0 * unit);
    (step, ((most / step).ceil() as u32).clamp(1, 5))
}

fn ticks((step, steps): (f64, u32), label: fn(f64) -> String) -> Vec<Tick> {
    let tick = |n| Tick {
        at: position(f64::from(n) / f64::from(steps)),
        label: label(f64::from(n) * step),
    };
    (0..=steps).map(tick).collect()
}

fn position(share: f64) -> f64 {
    (share.clamp(0.0, 1.0) * 1000.0).round() / 10.0
}

impl Scatter {
    pub fn new(reviewers: &[ReviewerStats], key: &Key) -> Self {
        let most = |of: fn(&ReviewerStats) -> f64| reviewers.iter().map(of).fold(0.0, f64::max);
        let x = axis(most(|it| it.usage.cost_usd.unwrap_or(0.0)), 0.01);
        let y = axis(most(|it| it.sole_catches as f64), 1.0);
        let along = |(step, steps): (f64, u32), value: f64| value / (step * f64::from(steps));
        let point = |it: &ReviewerStats| Point {
            number: key.number(&it.model),
            name: wording::reviewer(it),
            sole_catches: it.sole_catches,
            cost: it.usage.cost_usd.map(|_| wording::cost(it.usage)),
            at: (it.usage.cost_usd)
                .map(|cost| [along(x, cost), 1.0 - along(y, it.sole_catches as f64)].map(position)),
        };
        Self {
            costs: ticks(x, |cost| text::dollars(cost).replace(".00", "")),
            catches: ticks(y, |catches| catches.to_string()),
            points: reviewers.iter().map(point).collect(),
        }
    }
}

/// A share with its interval.
#[derive(Serialize)]
pub struct Whisker {
    number: usize,
    name: String,
    figure: String,
    /// The low end, the share and the high end.
    at: Option<[f64; 3]>,
}

impl Whisker {
    pub fn new(reviewer: &ReviewerStats, rate: Rate, key: &Key) -> Self {
        let at = || Some([rate.low?, rate.value?, rate.high?].map(position));
        Self {
            number: key.number(&reviewer.model),
            name: wording::reviewer(reviewer),
            figure: wording::counted(rate),
            at: at(),
        }
    }
}

/// A pair's findings: the first one's own, those that both cited, and the second one's own.
#[derive(Serialize)]
pub struct Overlap {
    numbers: [usize; 2],
    names: [String; 2],
    counts: [usize; 3],
    /// Where the shared part starts and ends; `None` without findings.
    at: Option<[f64; 2]>,
}

impl Overlap {
    pub fn new(pair: &PairStats, key: &Key) -> Self {
        let ([first, second], shared) = (pair.own_findings, pair.shared_findings);
        let all = first + shared + second;
        Self {
            numbers: pair.models.each_ref().map(|model| key.number(model)),
            names: pair.models.each_ref().map(|model| wording::model(model.as_deref())),
            counts: [first, shared, second],
            at: (all > 0)
                .then(|| [first, first + shared].map(|edge| position(edge as f64 / all as f64))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::axis;

    #[test]
    fn an_axis_reaches_its_largest_value_in_round_steps() {
        assert_eq!(axis(0.0, 1.0), (1.0, 1));
        assert_eq!(axis(7.0, 1.0), (2.0, 4));
        assert_eq!(axis(26.0, 1.0), (10.0, 3));
        assert_eq!(axis(18.4, 0.01), (5.0, 4));
    }
}
