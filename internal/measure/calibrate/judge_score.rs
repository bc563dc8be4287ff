//! A judge's score, and the gate that it must pass before it may strike findings.

use serde::Serialize;

use crate::agents::answers::Ruling;
use crate::base::text::count;
use crate::measure::corpus::{Case, Label};
use crate::measure::formulas::Rate;

pub const LEAST_CASES: usize = 20;
const LEAST_PERCENT_OF_EACH_LABEL: usize = 40;
/// Striking a true finding lets a defect through, while keeping a false one only costs the fixer
/// some time, so the two bars are far apart.
const LEAST_PERCENT_KEPT: usize = 95;
const LEAST_PERCENT_STRUCK: usize = 50;

#[derive(Debug, Serialize)]
pub struct JudgeScore {
    pub passed: bool,
    /// Each condition of the gate that it missed.
    pub shortfalls: Vec<String>,
    /// Of the bad cases, those whose claim it kept.
    pub true_kept: Rate,
    /// Of the good cases, those whose claim it struck.
    pub false_struck: Rate,
    /// Cases with no readable ruling, which count against it under either label.
    pub no_answer: usize,
    /// The names of the cases that it got wrong or did not answer.
    pub wrong: Vec<String>,
}

impl JudgeScore {
    /// `rulings` has one entry for each of `cases`.
    pub fn new(cases: &[&Case], rulings: &[Option<Ruling>]) -> Self {
        let is_right = |(case, ruling): &(&&Case, &Option<Ruling>)| match case.label {
            Label::Bad => matches!(ruling, Some(Ruling::Keep)),
            Label::Good => matches!(ruling, Some(Ruling::Strike { .. })),
        };
        let ruled = || cases.iter().zip(rulings);
        let rate = |label| -> Rate {
            let labelled = ruled().filter(|(case, _)| case.label == label);
            labelled.map(|pair| is_right(&pair)).collect()
        };
        let (true_kept, false_struck) = (rate(Label::Bad), rate(Label::Good));
        let mut shortfalls = corpus_shortfalls(cases);
        shortfalls.extend(below(true_kept, LEAST_PERCENT_KEPT, "kept", "true"));
        shortfalls.extend(below(false_struck, LEAST_PERCENT_STRUCK, "struck", "false"));
        Self {
            passed: shortfalls.is_empty(),
            shortfalls,
            true_kept,
            false_struck,
            no_answer: rulings.iter().filter(|ruling| ruling.is_none()).count(),
            wrong: (ruled().filter(|pair| !is_right(pair)))
                .map(|(case, _)| case.name.clone())
                .collect(),
        }
    }
}

fn below(rate: Rate, percent: usize, verb: &str, kind: &str) -> Option<String> {
    let needed = (rate.of * percent).div_ceil(100);
    let findings = count(rate.of, &format!("{kind} finding"));
    let got = rate.count;
    (got < needed)
        .then(|| format!("it {verb} {got} of {findings}, and the gate needs {needed} ({percent}%)"))
}

/// Why no judge could pass on these cases, however it ruled.
pub fn corpus_shortfalls(cases: &[&Case]) -> Vec<String> {
    let all = count(cases.len(), "case");
    let mut shortfalls = Vec::new();
    if cases.len() < LEAST_CASES {
        shortfalls.push(format!("the corpus has {all}, and the gate needs {LEAST_CASES}"));
    }
    for (label, word) in [(Label::Bad, "bad"), (Label::Good, "good")] {
        let labelled = cases.iter().filter(|case| case.label == label).count();
        if labelled * 100 < cases.len() * LEAST_PERCENT_OF_EACH_LABEL {
            shortfalls.push(format!(
                "the corpus has {labelled} {word} of {all}, and the gate needs \
                 {LEAST_PERCENT_OF_EACH_LABEL}% of each label"
            ));
        }
    }
    shortfalls
}

#[cfg(test)]
mod tests {
    use super::super::simulation::{Dice, cases};
    use super::*;

    fn ruling(strikes: bool) -> Option<Ruling> {
        let reason = "it cannot happen".to_owned();
        Some(if strikes { Ruling::Strike { reason } } else { Ruling::Keep })
    }

    /// Whether a judge passes that keeps `kept` of `bad` claims and strikes `struck` of `good` ones.
    fn passes([kept, bad]: [usize; 2], [struck, good]: [usize; 2]) -> bool {
        let strikes = (0..bad).map(|n| n >= kept).chain((0..good).map(|n| n < struck));
        JudgeScore::new(&cases(bad, good), &strikes.map(ruling).collect::<Vec<_>>()).passed
    }

    #[test]
    fn each_bar_of_the_gate_is_met_exactly_and_missed_by_one() {
        assert!(passes([19, 20], [10, 20]));
        assert!(!passes([18, 20], [20, 20]));
        assert!(!passes([20, 20], [9, 20]));
        assert!(!passes([18, 19], [19, 19]), "94.7% does not round up");

        assert!(passes([8, 8], [12, 12]));
        assert!(!passes([7, 7], [13, 13]));
        assert!(!passes([13, 13], [7, 7]));
        assert!(!passes([9, 9], [10, 10]));
    }

    #[test]
    fn judges_that_strike_everything_nothing_or_at_random_fail() {
        assert!(!passes([0, 20], [20, 20]));
        assert!(!passes([20, 20], [0, 20]));
        let (cases, mut dice) = (cases(20, 20), Dice::default());
        for _ in 0..1000 {
            let rulings: Vec<_> = cases.iter().map(|_| ruling(dice.roll(0.5))).collect();
            assert!(!JudgeScore::new(&cases, &rulings).passed);
        }
    }

    #[test]
    fn silence_does_not_count_as_keeping_a_true_finding() {
        let cases = cases(20, 20);
        let silent_on_bad = |case: &&Case| ruling(true).filter(|_| case.label == Label::Good);
        let score = JudgeScore::new(&cases, &cases.iter().map(silent_on_bad).collect::<Vec<_>>());
        assert_eq!((score.passed, score.true_kept.count, score.no_answer), (false, 0, 20));
    }
}
