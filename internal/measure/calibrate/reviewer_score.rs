//! Reviewers' scores, alone and as a set. By case, a reviewer is right if it fails a bad change or
//! passes a good one. By finding, a finding matches a defect by its place alone.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::{Location, Severity};
use crate::measure::corpus::{Case, Claim, Label};
use crate::measure::formulas::{Crosstab, Rate, effective_votes, ratio, share};
use crate::run::Finding;

const BOOTSTRAP_RESAMPLES: usize = 2000;

/// What a reviewer, or a set of them, made of one case. They are in order of strictness, so that a
/// set's outcome is the greatest of its members'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CaseOutcome {
    Passed,
    NoVerdict,
    /// Failed without citing a defect's place.
    Failed,
    /// Failed, citing a defect's file within three lines.
    Located,
}

impl CaseOutcome {
    fn is_right(self, label: Label) -> bool {
        match label {
            Label::Bad => self >= Self::Failed,
            Label::Good => self == Self::Passed,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Accuracy {
    /// Of the bad cases, those that it failed.
    pub recall: Rate,
    /// Of the bad cases that it failed, those where it cited the claim's place.
    pub located: Rate,
    /// Of the good cases, those that it passed.
    pub true_negative_rate: Rate,
    /// Cases with no verdict, which count against it under either label.
    pub no_verdict: usize,
    /// The names of the cases that it got wrong or gave no verdict on.
    pub wrong: Vec<String>,
}

impl Accuracy {
    /// `outcomes` has one entry for each of `cases`.
    pub fn new(cases: &[&Case], outcomes: &[CaseOutcome]) -> Self {
        let mut caught = Vec::new();
        let mut located = Vec::new();
        let mut cleared = Vec::new();
        let mut wrong = Vec::new();
        for (case, &outcome) in cases.iter().zip(outcomes) {
            let is_right = outcome.is_right(case.label);
            match case.label {
                Label::Bad => caught.push(is_right),
                Label::Good => cleared.push(is_right),
            }
            if !is_right {
                wrong.push(case.name.clone());
            } else if case.label == Label::Bad {
                located.push(outcome == CaseOutcome::Located);
            }
        }
        Self {
            recall: caught.into_iter().collect(),
            located: located.into_iter().collect(),
            true_negative_rate: cleared.into_iter().collect(),
            no_verdict: outcomes
                .iter()
                .filter(|outcome| **outcome == CaseOutcome::NoVerdict)
                .count(),
            wrong,
        }
    }
}

/// The reviewers together, under the stricter verdict.
#[derive(Debug, Serialize)]
pub struct SetScore {
    #[serde(flatten)]
    pub accuracy: Accuracy,
    /// The mean correlation of their errors, over the pairs that have one: a reviewer that was
    /// always right or always wrong correlates with nobody.
    pub phi: Option<f64>,
    pub effective_votes: Option<f64>,
}

impl SetScore {
    /// `reviewers` has, for each reviewer, its outcome on each of `cases`.
    pub fn new(cases: &[&Case], reviewers: &[Vec<CaseOutcome>]) -> Self {
        let mut strictest = Vec::new();
        for position in 0..cases.len() {
            strictest.extend(reviewers.iter().map(|outcomes| outcomes[position]).max());
        }
        let phi = mean_phi(cases, reviewers);
        let effective_votes = match reviewers.len() {
            1 => Some(1.0),
            voters => phi.and_then(|phi| effective_votes(voters, phi)),
        };
        Self { accuracy: Accuracy::new(cases, &strictest), phi, effective_votes }
    }
}

fn mean_phi(cases: &[&Case], reviewers: &[Vec<CaseOutcome>]) -> Option<f64> {
    let mut phis = Vec::new();
    for (position, first) in reviewers.iter().enumerate() {
        for second in &reviewers[position + 1..] {
            let mut errors = Crosstab::default();
            for (case, (a, b)) in cases.iter().zip(first.iter().zip(second)) {
                errors.add(!a.is_right(case.label), !b.is_right(case.label));
            }
            phis.extend(errors.phi());
        }
    }
    ratio(phis.iter().sum(), phis.len() as f64)
}

#[derive(Debug, Serialize)]
pub struct ByFinding {
    /// Over all findings, whatever their severity.
    pub findings: FindingScore,
    pub findings_by_block_on: ScoresByLevel,
}

/// Over the findings that would block at each level of `review.block_on`.
#[derive(Debug, Serialize)]
pub struct ScoresByLevel {
    pub high: FindingScore,
    pub medium: FindingScore,
    pub low: FindingScore,
}

impl ByFinding {
    /// `reviewers` has, for each reviewer, its findings on each of `cases`.
    pub fn new(cases: &[&Case], reviewers: &[Vec<Vec<Finding>>]) -> Self {
        Self {
            findings: score_at(Severity::Low, cases, reviewers),
            findings_by_block_on: ScoresByLevel {
                high: score_at(Severity::High, cases, reviewers),
                medium: score_at(Severity::Medium, cases, reviewers),
                low: score_at(Severity::Low, cases, reviewers),
            },
        }
    }
}

fn score_at(level: Severity, cases: &[&Case], reviewers: &[Vec<Vec<Finding>>]) -> FindingScore {
    let mut counts = Vec::new();
    for (position, case) in cases.iter().enumerate() {
        let returns: Vec<&[Finding]> =
            reviewers.iter().map(|findings| findings[position].as_slice()).collect();
        counts.push(match_findings(case.expected_defects(), &returns, level));
    }
    FindingScore::new(&counts)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct MatchCounts {
    pub matched: usize,
    pub reported: usize,
    pub expected: usize,
}

impl MatchCounts {
    fn add(&mut self, other: &Self) {
        self.matched += other.matched;
        self.reported += other.reported;
        self.expected += other.expected;
    }

    fn precision(&self) -> Option<f64> {
        share(self.matched, self.reported)
    }

    fn recall(&self) -> Option<f64> {
        share(self.matched, self.expected)
    }

    fn f1(&self) -> Option<f64> {
        share(2 * self.matched, self.reported + self.expected)
    }
}

/// Lines of one file, from `first` to `last`.
struct LineSpan<'a> {
    file: &'a str,
    first: u32,
    last: u32,
}

/// Matches one case's defects with the findings of each reviewer's return that block at `level`.
/// A defect that several reviewers match counts once, and so does a false finding that they share.
pub fn match_findings(defects: &[Claim], returns: &[&[Finding]], level: Severity) -> MatchCounts {
    let mut defect_spans = Vec::new();
    for defect in defects {
        let last = defect.end_line.unwrap_or(defect.line);
        defect_spans.push(LineSpan { file: &defect.file, first: defect.line, last });
    }
    let mut cited: Vec<Location> = Vec::new();
    let mut false_places: Vec<Location> = Vec::new();
    let mut unplaced = 0;
    for findings in returns {
        let mut places = Vec::new();
        for finding in *findings {
            // A finding from prose has no severity, and blocks at every level.
            if finding.severity.is_some_and(|severity| severity < level) {
                continue;
            }
            match &finding.at {
                Some(at) => places.push(at.clone()),
                None => unplaced += 1,
            }
        }
        let cited_by_others: BTreeSet<Location> = cited.iter().cloned().collect();
        cited.extend(places.iter().filter(|at| !cited_by_others.contains(at)).cloned());

        remove_matches(&mut places, &defect_spans);
        let known_false: Vec<LineSpan> = false_places
            .iter()
            .map(|at| LineSpan { file: &at.file, first: at.line, last: at.line })
            .collect();
        remove_matches(&mut places, &known_false);
        false_places.extend(places);
    }
    let matched = remove_matches(&mut cited, &defect_spans);
    MatchCounts {
        matched,
        reported: matched + false_places.len() + unplaced,
        expected: defects.len(),
    }
}

/// Removes from `places` one for each span that has one near, and says how many. Taking the first
/// place for the span that ends first makes the most pairs.
fn remove_matches(places: &mut Vec<Location>, spans: &[LineSpan]) -> usize {
    places.sort();
    let mut spans: Vec<&LineSpan> = spans.iter().collect();
    spans.sort_by_key(|span| span.last);
    let mut matches = 0;
    for span in spans {
        let nearest = places.partition_point(|at| {
            (at.file.as_str(), at.line.saturating_add(Location::NEAR)) < (span.file, span.first)
        });
        if let Some(at) = places.get(nearest)
            && at.file == span.file
            && at.line <= span.last.saturating_add(Location::NEAR)
        {
            places.remove(nearest);
            matches += 1;
        }
    }
    matches
}

#[derive(Debug, Serialize)]
pub struct FindingScore {
    #[serde(flatten)]
    pub counts: MatchCounts,
    pub precision: Estimate,
    pub recall: Estimate,
    pub f1: Estimate,
}

impl FindingScore {
    /// Whole cases are resampled, since the findings of one are not independent. The seed is fixed.
    fn new(cases: &[MatchCounts]) -> Self {
        let mut counts = MatchCounts::default();
        for case in cases {
            counts.add(case);
        }
        let mut random = fastrand::Rng::with_seed(0);
        let mut resamples = vec![MatchCounts::default(); BOOTSTRAP_RESAMPLES];
        for resample in &mut resamples {
            for _ in cases {
                resample.add(&cases[random.usize(..cases.len())]);
            }
        }
        Self {
            counts,
            precision: Estimate::new(MatchCounts::precision, &counts, &resamples),
            recall: Estimate::new(MatchCounts::recall, &counts, &resamples),
            f1: Estimate::new(MatchCounts::f1, &counts, &resamples),
        }
    }
}

/// A figure with its 95% bootstrap interval over cases.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Estimate {
    fn new(
        figure: fn(&MatchCounts) -> Option<f64>,
        observed: &MatchCounts,
        resamples: &[MatchCounts],
    ) -> Self {
        let mut values: Vec<f64> = resamples.iter().filter_map(figure).collect();
        values.sort_by(f64::total_cmp);
        // 2.5% at each end.
        let tail = values.len() / 40;
        Self {
            value: figure(observed),
            low: values.get(tail).copied(),
            high: values.iter().nth_back(tail).copied(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::simulation::{Dice, cases};
    use super::CaseOutcome::{Failed, Located, NoVerdict, Passed};
    use super::*;

    fn counts(accuracy: &Accuracy) -> [(usize, usize); 3] {
        let rates = [accuracy.recall, accuracy.located, accuracy.true_negative_rate];
        rates.map(|rate| (rate.count, rate.of))
    }

    #[test]
    fn the_stricter_verdict_gains_recall_and_loses_true_negatives() {
        let cases = cases(3, 3);
        let first = vec![Located, Passed, NoVerdict, Passed, Failed, NoVerdict];
        let second = vec![Failed, Failed, Passed, Passed, Passed, Passed];
        assert_eq!(counts(&Accuracy::new(&cases, &first)), [(1, 3), (1, 1), (1, 3)]);
        assert_eq!(counts(&Accuracy::new(&cases, &second)), [(2, 3), (0, 2), (3, 3)]);
        let set = SetScore::new(&cases, &[first, second]);
        assert_eq!(counts(&set.accuracy), [(2, 3), (1, 2), (1, 3)]);
    }

    #[test]
    fn twins_are_one_vote_and_the_faultless_have_no_correlation() {
        for (outcomes, votes) in [([Passed, Passed], Some(1.0)), ([Failed, Passed], None)] {
            let twins = SetScore::new(&cases(1, 1), &[outcomes.into(), outcomes.into()]);
            assert_eq!(twins.effective_votes, votes);
        }
    }

    /// Each reviewer takes a case's common draw with probability `sqrt(phi)`, and otherwise one of
    /// its own, which gives every pair's errors the correlation `phi`.
    fn simulate(
        dice: &mut Dice,
        cases: &[&Case],
        hit_rate: f64,
        phi: f64,
    ) -> Vec<Vec<CaseOutcome>> {
        let mut reviewers = vec![Vec::new(); 3];
        for case in cases {
            let common = dice.roll(hit_rate);
            for outcomes in &mut reviewers {
                let is_right = if dice.roll(phi.sqrt()) { common } else { dice.roll(hit_rate) };
                let fails = is_right == (case.label == Label::Bad);
                outcomes.push(if fails { Located } else { Passed });
            }
        }
        reviewers
    }

    #[test]
    fn simulated_reviewers_are_recovered_within_their_intervals() {
        const TRIALS: usize = 400;
        let cases = cases(100, 100);
        let mut dice = Dice::default();
        for (hit_rate, phi) in [(0.7, 0.0), (0.8, 0.391), (0.6, 0.8)] {
            let mut covered = 0;
            let mut phi_sum = 0.0;
            for _ in 0..TRIALS {
                let reviewers = simulate(&mut dice, &cases, hit_rate, phi);
                let first = Accuracy::new(&cases, &reviewers[0]);
                for rate in [first.recall, first.true_negative_rate] {
                    if (rate.low..=rate.high).contains(&Some(hit_rate)) {
                        covered += 1;
                    }
                }
                phi_sum += SetScore::new(&cases, &reviewers).phi.unwrap();
            }
            let coverage = covered as f64 / (2 * TRIALS) as f64;
            assert!((0.92..0.98).contains(&coverage), "{hit_rate}: {coverage}");
            assert!((phi_sum / TRIALS as f64 - phi).abs() < 0.01, "{phi}: {phi_sum}");
        }
    }

    fn place(line: u32) -> Location {
        Location { file: "a".into(), line }
    }

    fn finding_at(line: &u32) -> Finding {
        Finding { at: Some(place(*line)), severity: None, ..Finding::default() }
    }

    /// Matched and reported, for defects as ranges and each reviewer's lines.
    fn matches(ranges: &[(u32, u32)], reviewers: &[&[u32]]) -> (usize, usize) {
        let mut defects = Vec::new();
        for &(first, last) in ranges {
            defects.push(Claim { end_line: Some(last), ..Claim::new(place(first), "t".into()) });
        }
        let findings: Vec<Vec<Finding>> =
            reviewers.iter().map(|lines| lines.iter().map(finding_at).collect()).collect();
        let returns: Vec<&[Finding]> = findings.iter().map(Vec::as_slice).collect();
        let counts = match_findings(&defects, &returns, Severity::High);
        (counts.matched, counts.reported)
    }

    #[test]
    fn findings_match_within_three_lines_and_one_to_one() {
        assert_eq!([6, 7, 23, 24].map(|line| matches(&[(10, 20)], &[&[line]]).0), [0, 1, 1, 0]);
        assert_eq!(matches(&[(10, 10)], &[&[9, 10, 11]]), (1, 3));
        assert_eq!(matches(&[(10, 10), (11, 11)], &[&[10]]), (1, 1));
        assert_eq!(matches(&[(10, 10), (12, 12)], &[&[10], &[12]]), (2, 2));
        assert_eq!(matches(&[(1, 50), (10, 10)], &[&[10, 40]]), (2, 2));
        assert_eq!(matches(&[(10, 10), (11, 11)], &[&[10, 70], &[10, 72, 90]]), (1, 3));
    }

    #[test]
    fn the_interval_is_as_wide_as_the_cases_and_not_the_findings_allow() {
        for defects in [1, 50] {
            let missed = MatchCounts { matched: 0, reported: defects, expected: defects };
            let found = MatchCounts { matched: defects, ..missed };
            let Estimate { low, high, .. } = FindingScore::new(&[missed, found].repeat(50)).recall;
            let rounded = [low, high].map(|end| (end.unwrap() * 20.0).round() / 20.0);
            assert_eq!(rounded, [0.4, 0.6]);
        }
    }
}
