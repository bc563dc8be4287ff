//! Precision and recall by finding. A finding matches a defect by its place alone.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::{Location, Severity};
use crate::measure::corpus::Claim;
use crate::measure::formulas::share;
use crate::run::Finding;

const RESAMPLES: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub matched: usize,
    pub reported: usize,
    pub expected: usize,
}

/// A figure with its 95% bootstrap interval over cases.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct FindingScore {
    #[serde(flatten)]
    pub counts: Counts,
    pub precision: Estimate,
    pub recall: Estimate,
    pub f1: Estimate,
}

/// One case: its defects, and what each reviewer of a set reported.
pub struct Trial<'a> {
    pub defects: &'a [Claim],
    pub returns: Vec<&'a [Finding]>,
}

#[derive(Debug, Serialize)]
pub struct ByFinding {
    /// Over all findings, whatever their severity.
    pub findings: FindingScore,
    pub findings_by_block_on: Levels,
}

/// Over the findings that would block at each level of `review.block_on`.
#[derive(Debug, Serialize)]
pub struct Levels {
    pub high: FindingScore,
    pub medium: FindingScore,
    pub low: FindingScore,
}

impl ByFinding {
    pub fn new(trials: &[Trial]) -> Self {
        let score =
            |level| FindingScore::new(&Vec::from_iter(trials.iter().map(|it| it.counts(level))));
        let [high, medium, low] = [Severity::High, Severity::Medium, Severity::Low].map(score);
        Self { findings: score(Severity::Low), findings_by_block_on: Levels { high, medium, low } }
    }
}

/// Takes from `places` one for each of the ranges that has one near, and says how many. Taking
/// the first place for the range that ends first makes the most pairs.
fn pair_off(places: &mut Vec<Location>, ranges: &[(&str, u32, u32)]) -> usize {
    places.sort();
    let mut order = Vec::from_iter(0..ranges.len());
    order.sort_by_key(|at| ranges[*at].2);
    order.retain(|at| {
        let (file, start, end) = ranges[*at];
        let first = places.partition_point(|it| {
            (&*it.file, it.line.saturating_add(Location::NEAR)) < (file, start)
        });
        let is_near = places
            .get(first)
            .is_some_and(|it| it.file == file && it.line <= end.saturating_add(Location::NEAR));
        is_near.then(|| places.remove(first)).is_some()
    });
    order.len()
}

impl Trial<'_> {
    /// A defect that several reviewers match counts once, and so does a false finding that they share.
    pub fn counts(&self, level: Severity) -> Counts {
        let defects = Vec::from_iter(
            self.defects.iter().map(|it| (&*it.file, it.line, it.end_line.unwrap_or(it.line))),
        );
        let (mut cited, mut unmatched, mut unplaced) =
            (Vec::<Location>::new(), Vec::<Location>::new(), 0);
        for findings in &self.returns {
            // A finding from prose has no severity, and blocks at every level.
            let blocking = Vec::from_iter(
                findings.iter().filter(|it| it.severity.is_none_or(|it| it >= level)),
            );
            let mut places = Vec::from_iter(blocking.iter().filter_map(|it| it.at.clone()));
            unplaced += blocking.len() - places.len();
            let known = BTreeSet::from_iter(cited.clone());
            cited.extend(places.iter().filter(|it| !known.contains(it)).cloned());
            pair_off(&mut places, &defects);
            pair_off(
                &mut places,
                &Vec::from_iter(unmatched.iter().map(|it| (&*it.file, it.line, it.line))),
            );
            unmatched.extend(places);
        }
        let matched = pair_off(&mut cited, &defects);
        Counts { matched, reported: matched + unmatched.len() + unplaced, expected: defects.len() }
    }
}

impl Counts {
    fn sum(all: impl Iterator<Item = Self>) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            matched: sum.matched + it.matched,
            reported: sum.reported + it.reported,
            expected: sum.expected + it.expected,
        })
    }
}

impl FindingScore {
    /// Whole cases are drawn, since the findings of one are not independent. The seed is fixed.
    fn new(cases: &[Counts]) -> Self {
        let (counts, mut dice) = (Counts::sum(cases.iter().copied()), fastrand::Rng::with_seed(0));
        let draw = |_| Counts::sum(cases.iter().map(|_| cases[dice.usize(..cases.len())]));
        let draws = Vec::from_iter((0..RESAMPLES).map(draw));
        let estimate = |figure: fn(&Counts) -> Option<f64>| {
            let mut values = Vec::from_iter(draws.iter().filter_map(figure));
            values.sort_by(f64::total_cmp);
            let tail = values.len() / 40;
            Estimate {
                value: figure(&counts),
                low: values.get(tail).copied(),
                high: values.iter().nth_back(tail).copied(),
            }
        };
        Self {
            counts,
            precision: estimate(|it| share(it.matched, it.reported)),
            recall: estimate(|it| share(it.matched, it.expected)),
            f1: estimate(|it| share(2 * it.matched, it.reported + it.expected)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Matched and reported, for defects as ranges and each reviewer's lines.
    fn counts(defects: &[(u32, u32)], reviewers: &[&[u32]]) -> (usize, usize) {
        let at = |line| Location { file: "a".into(), line };
        let defects = Vec::from_iter(defects.iter().map(|(line, end)| Claim {
            end_line: Some(*end),
            ..Claim::new(at(*line), "t".into())
        }));
        let returns = Vec::from_iter(reviewers.iter().map(|lines| {
            Vec::from_iter(lines.iter().map(|line| Finding {
                at: Some(at(*line)),
                severity: None,
                ..Finding::default()
            }))
        }));
        let counts =
            Trial { defects: &defects, returns: returns.iter().map(Vec::as_slice).collect() }
                .counts(Severity::High);
        (counts.matched, counts.reported)
    }

    #[test]
    fn findings_match_within_three_lines_and_one_to_one() {
        assert_eq!([6, 7, 23, 24].map(|line| counts(&[(10, 20)], &[&[line]]).0), [0, 1, 1, 0]);
        assert_eq!(counts(&[(10, 10)], &[&[9, 10, 11]]), (1, 3));
        assert_eq!(counts(&[(10, 10), (11, 11)], &[&[10]]), (1, 1));
        assert_eq!(counts(&[(10, 10), (12, 12)], &[&[10], &[12]]), (2, 2));
        assert_eq!(counts(&[(1, 50), (10, 10)], &[&[10, 40]]), (2, 2));
        assert_eq!(counts(&[(10, 10), (11, 11)], &[&[10, 70], &[10, 72, 90]]), (1, 3));
    }

    #[test]
    fn the_interval_is_as_wide_as_the_cases_and_not_the_findings_allow() {
        let recall = |defects| {
            let case = |number: usize| Counts {
                matched: number % 2 * defects,
                reported: defects,
                expected: defects,
            };
            let Estimate { low, high, .. } =
                FindingScore::new(&Vec::from_iter((0..100).map(case))).recall;
            [low, high].map(|it| (it.unwrap() * 20.0).round() / 20.0)
        };
        assert_eq!([recall(1), recall(50)], [[0.4, 0.6]; 2]);
    }
}
