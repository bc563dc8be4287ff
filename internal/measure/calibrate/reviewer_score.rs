//! Reviewers' scores, one by one and as a set.

use serde::Serialize;

use crate::measure::corpus::{Case, Label};
use crate::measure::formulas::{Crosstab, Rate, effective_votes, ratio};

/// What a reviewer, or a set of them, made of one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    // In order of strictness, so that a set's outcome is the greatest of its members'.
    Passed,
    NoVerdict,
    /// Failed without citing the claim's place.
    Failed,
    /// Failed, citing the claim's file within three lines.
    Located,
}

impl Outcome {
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

impl Accuracy {
    /// `outcomes` has one entry for each of `cases`.
    pub fn new(cases: &[&Case], outcomes: &[Outcome]) -> Self {
        let all = || cases.iter().zip(outcomes.iter().copied());
        let on = |label| {
            let labelled = all().filter(move |(case, _)| case.label == label);
            labelled.map(|(_, outcome)| outcome)
        };
        let right = |label| on(label).map(|outcome| outcome.is_right(label)).collect();
        let caught = on(Label::Bad).filter(|outcome| outcome.is_right(Label::Bad));
        Self {
            recall: right(Label::Bad),
            located: caught.map(|outcome| outcome == Outcome::Located).collect(),
            true_negative_rate: right(Label::Good),
            no_verdict: all().filter(|(_, it)| *it == Outcome::NoVerdict).count(),
            wrong: (all().filter(|(case, outcome)| !outcome.is_right(case.label)))
                .map(|(case, _)| case.name.clone())
                .collect(),
        }
    }
}

impl SetScore {
    /// `reviewers` has, for each reviewer, its outcome on each of `cases`.
    pub fn new(cases: &[&Case], reviewers: &[Vec<Outcome>]) -> Self {
        let strictest = |at| reviewers.iter().filter_map(|all| all.get(at).copied()).max();
        let together: Vec<Outcome> = (0..cases.len()).filter_map(strictest).collect();
        let phi = mean_phi(cases, reviewers);
        Self {
            accuracy: Accuracy::new(cases, &together),
            phi,
            effective_votes: match reviewers.len() {
                1 => Some(1.0),
                voters => phi.and_then(|phi| effective_votes(voters, phi)),
            },
        }
    }
}

fn mean_phi(cases: &[&Case], reviewers: &[Vec<Outcome>]) -> Option<f64> {
    let mut phis = Vec::new();
    let mut rest = reviewers.iter();
    while let Some(first) = rest.next() {
        for second in rest.clone() {
            let mut errors = Crosstab::default();
            for (case, (a, b)) in cases.iter().zip(first.iter().zip(second)) {
                errors.add(!a.is_right(case.label), !b.is_right(case.label));
            }
            phis.extend(errors.phi());
        }
    }
    ratio(phis.iter().sum(), phis.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::super::simulation::{Dice, cases};
    use super::Outcome::*;
    use super::*;

    #[test]
    fn the_stricter_verdict_gains_recall_and_loses_true_negatives() {
        let cases = cases(3, 3);
        let first = vec![Located, Passed, NoVerdict, Passed, Failed, NoVerdict];
        let second = vec![Failed, Failed, Passed, Passed, Passed, Passed];
        let counts =
            |it: &Accuracy| [it.recall, it.located, it.true_negative_rate].map(|r| (r.count, r.of));
        assert_eq!(counts(&Accuracy::new(&cases, &first)), [(1, 3), (1, 1), (1, 3)]);
        assert_eq!(counts(&Accuracy::new(&cases, &second)), [(2, 3), (0, 2), (3, 3)]);
        let set = SetScore::new(&cases, &[first, second]);
        assert_eq!(counts(&set.accuracy), [(2, 3), (1, 2), (1, 3)]);
    }

    #[test]
    fn twins_are_one_vote_and_the_faultless_have_no_correlation() {
        let votes = |outcomes: [Outcome; 2]| {
            SetScore::new(&cases(1, 1), &[outcomes.into(), outcomes.into()]).effective_votes
        };
        assert_eq!(votes([Passed, Passed]), Some(1.0));
        assert_eq!(votes([Failed, Passed]), None);
    }

    /// Each reviewer takes a case's common draw with probability `sqrt(phi)`, and otherwise one of
    /// its own, which gives every pair's errors the correlation `phi`.
    fn simulate(dice: &mut Dice, cases: &[&Case], hit_rate: f64, phi: f64) -> Vec<Vec<Outcome>> {
        let mut reviewers = vec![Vec::new(); 3];
        for case in cases {
            let common = dice.roll(hit_rate);
            for outcomes in &mut reviewers {
                let right = if dice.roll(phi.sqrt()) { common } else { dice.roll(hit_rate) };
                let fails = right == (case.label == Label::Bad);
                outcomes.push(if fails { Located } else { Passed });
            }
        }
        reviewers
    }

    #[test]
    fn simulated_reviewers_are_recovered_within_their_intervals() {
        const TRIALS: usize = 400;
        let (cases, mut dice) = (cases(100, 100), Dice::default());
        for (hit_rate, phi) in [(0.7, 0.0), (0.8, 0.391), (0.6, 0.8)] {
            let (mut covered, mut phis) = (0, 0.0);
            for _ in 0..TRIALS {
                let reviewers = simulate(&mut dice, &cases, hit_rate, phi);
                let first = Accuracy::new(&cases, &reviewers[0]);
                let covers = |rate: &Rate| (rate.low..=rate.high).contains(&Some(hit_rate));
                covered +=
                    [first.recall, first.true_negative_rate].into_iter().filter(covers).count();
                phis += SetScore::new(&cases, &reviewers).phi.unwrap();
            }
            let coverage = covered as f64 / (2 * TRIALS) as f64;
            assert!((0.92..0.98).contains(&coverage), "{hit_rate}: {coverage}");
            assert!((phis / TRIALS as f64 - phi).abs() < 0.01, "{phi}: {phis}");
        }
    }
}
