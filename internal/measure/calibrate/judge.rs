//! Calibrating a judge, and the gate that it must pass before it may strike findings. Each claim is
//! put to it as the one finding of a disagreement between two reviewers.

use std::fmt;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::flow::{
    CalibrationProgress, Candidate, Exam, ExamAnswers, PreparedCase, Summary, run_exam,
};
use super::setup::CalibrationSetup;
use crate::agents::answers::{JudgeRuling, read_rulings};
use crate::agents::prompts::{JudgePrompt, PromptLimits, SourceFile, judge_template_hash};
use crate::agents::runners::{Access, Admitted};
use crate::agents::{BatchOutcome, Call, CallState, Dispatcher, ParseFailure, RawAnswer};
use crate::base::text::{count, digest};
use crate::base::{Class, Error, FindingId, Result, Role, Stage};
use crate::git::DiffContext;
use crate::measure::corpus::{Case, Label};
use crate::measure::formulas::Rate;
use crate::run::{Calibration, Finding};

/// The id that a case's claim has in the judge's brief.
const CLAIM: FindingId = FindingId::F(1);

const LEAST_CASES: usize = 20;
const LEAST_PERCENT_OF_EACH_LABEL: usize = 40;
/// Striking a true finding lets a defect through, while keeping a false one only costs the fixer
/// some time, so the two bars are far apart.
const LEAST_PERCENT_KEPT: usize = 95;
const LEAST_PERCENT_STRUCK: usize = 50;

#[derive(Debug, Serialize)]
pub struct JudgeResult {
    #[serde(flatten)]
    pub judge: Candidate,
    #[serde(flatten)]
    pub score: JudgeScore,
    #[serde(flatten)]
    pub summary: Summary,
}

/// Scores the judge and, once every case is settled, replaces the machine's record of it.
pub async fn judge(
    mut setup: CalibrationSetup<'_>,
    class: &Class,
) -> Result<CalibrationProgress<JudgeResult>> {
    let exam = JudgeExam { agent: setup.admit(class)? };
    select_cases(&mut setup)?;
    let progress = run_exam(&setup, &exam).await?;
    progress.try_map(|answers| score_and_record(&setup, class, &exam.agent, answers))
}

/// Keeps each claim about a change once. A corpus on which no judge could pass is refused.
fn select_cases(setup: &mut CalibrationSetup) -> Result<()> {
    let why = "without a claim, which can only score a reviewer";
    setup.leave_out(|case| case.judged_claim().is_none(), why);
    setup.merge_duplicates(|case| json!(case.judged_claim()), refuse_opposite_labels)?;
    let largest_balanced_sample =
        2 * setup.labelled(Label::Bad).count().min(setup.labelled(Label::Good).count());
    setup.take_sample();

    let cases: Vec<&Case> = setup.corpus.cases.iter().collect();
    let shortfalls = corpus_shortfalls(&cases);
    if shortfalls.is_empty() {
        return Ok(());
    }
    let message = format!("no judge could pass: {}", shortfalls.join("; "));
    let hint = if largest_balanced_sample >= LEAST_CASES {
        format!("take as many of each label with --sample {largest_balanced_sample}")
    } else {
        "add cases, or leave --corpus out to use the starter corpus".into()
    };
    Err(Error::refused(Stage::Corpus, message, hint))
}

fn refuse_opposite_labels(kept: &mut Case, duplicate: &Case) -> Result<()> {
    if kept.label == duplicate.label {
        return Ok(());
    }
    let message = format!(
        "the cases `{}` and `{}` are the same, with opposite labels",
        kept.name, duplicate.name
    );
    Err(Error::refused(Stage::Corpus, message, "delete the wrong one"))
}

struct JudgeExam {
    agent: Admitted,
}

impl Exam for JudgeExam {
    type Calls = Call;
    type Parsed = ClaimRuling;

    fn agents(&self) -> &[Admitted] {
        std::slice::from_ref(&self.agent)
    }

    fn identity(&self) -> Value {
        json!("judge")
    }

    fn prepare(&self, case: &PreparedCase, _: &Path) -> Result<Call> {
        let brief = brief(case, Call::limits(&self.agent))?;
        // The key has the brief's digest, so that a changed brief is asked afresh.
        let key = Path::new(&case.id).join(format!("0-{:.8}", digest(&brief)));
        let mut call = Call::new(key, &self.agent, &Role::judge(), brief);
        call.title = case.title();
        if self.agent.runner().has_tools() {
            call.access = Access::Read(case.repo.path().to_owned());
        }
        Ok(call)
    }

    fn each_call(call: &mut Call) -> Vec<&mut Call> {
        vec![call]
    }

    async fn ask(
        &self,
        batch: &[(PreparedCase<'_>, Call)],
        dispatcher: &mut Dispatcher,
    ) -> Result<BatchOutcome<ClaimRuling>> {
        let mut calls = Vec::new();
        for (case, call) in batch {
            if call.access != Access::Text && dispatcher.is_due(call, &parse_ruling) {
                case.repo.check_out()?;
            }
            calls.push(call.clone());
        }
        dispatcher.ask(&calls, &parse_ruling, &mut |_, _| Ok(())).await
    }
}

fn brief(case: &PreparedCase, limits: PromptLimits) -> Result<String> {
    let Some(claim) = case.case.judged_claim() else {
        return Err(Error::refused(Stage::Corpus, "a case has no claim", "give it one"));
    };
    let finding =
        Finding { id: Some(CLAIM), at: Some(claim.at()), ..Finding::new(claim.text.clone()) };
    let failing_return =
        format!("## Findings\n\n- {}: {}\n\n## Verdict\n\nFIX FIRST\n", claim.at(), claim.text);
    let passing_return = "## Findings\n\nNone.\n\n## Verdict\n\nSHIP\n".to_owned();
    let files = case.repo.changes(DiffContext::Narrow)?;
    let source =
        case.repo.text(&claim.file)?.map(|text| SourceFile { path: claim.file.clone(), text });
    let prompt = JudgePrompt {
        head: &case.repo.head,
        returns: &[failing_return, passing_return],
        hidden: &[],
        findings: &[finding],
        files: &files,
        sources: source.as_slice(),
    };
    prompt.brief(limits)
}

/// What the judge did with a case's claim.
#[derive(Clone, Copy, PartialEq)]
enum ClaimRuling {
    Keep,
    Strike,
}

impl fmt::Display for ClaimRuling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Keep => "keep",
            Self::Strike => "strike",
        })
    }
}

fn parse_ruling(answer: RawAnswer) -> Result<ClaimRuling, ParseFailure> {
    match read_rulings(answer.text, &[CLAIM]).remove(&CLAIM) {
        Some(JudgeRuling::Keep) => Ok(ClaimRuling::Keep),
        Some(JudgeRuling::Strike { .. }) => Ok(ClaimRuling::Strike),
        None => {
            Err(format!("the answer neither keeps {CLAIM} nor strikes it with a reason").into())
        }
    }
}

/// The record is left as it was if the score says nothing of the model that was asked.
fn score_and_record(
    setup: &CalibrationSetup,
    class: &Class,
    agent: &Admitted,
    answers: ExamAnswers<ClaimRuling>,
) -> Result<JudgeResult> {
    let mut rulings = Vec::new();
    for result in answers.cases.iter().flat_map(|answered| &answered.by_model[0]) {
        rulings.push(match result.state {
            CallState::Answered { value, .. } => Some(value),
            _ => None,
        });
    }
    let mut score = JudgeScore::new(&answers.labelled_cases(), &rulings);
    let judge = answers.candidate(0, class, agent);
    let mut why_meaningless = answers.all_calls_failed();
    if let Some(other) = &judge.answered_as {
        let why = format!("{other} answered in place of {}", agent.route());
        score.passed = false;
        score.shortfalls.push(why.clone());
        why_meaningless = Some(why);
    }
    match why_meaningless {
        Some(why) => setup
            .reporter
            .warn(format!("this score says nothing of the judge, and is not recorded: {why}")),
        None => score.record(agent).save(setup.home).map_err(Error::mid_run)?,
    }
    Ok(JudgeResult { judge, score, summary: answers.summary })
}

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
    fn new(cases: &[&Case], rulings: &[Option<ClaimRuling>]) -> Self {
        let mut right_on_bad = Vec::new();
        let mut right_on_good = Vec::new();
        let mut wrong = Vec::new();
        for (case, ruling) in cases.iter().zip(rulings) {
            let (expected, trials) = match case.label {
                Label::Bad => (ClaimRuling::Keep, &mut right_on_bad),
                Label::Good => (ClaimRuling::Strike, &mut right_on_good),
            };
            let is_right = *ruling == Some(expected);
            trials.push(is_right);
            if !is_right {
                wrong.push(case.name.clone());
            }
        }
        let true_kept = right_on_bad.into_iter().collect();
        let false_struck = right_on_good.into_iter().collect();
        let mut shortfalls = corpus_shortfalls(cases);
        shortfalls.extend(rate_shortfall(true_kept, LEAST_PERCENT_KEPT, "kept", "true finding"));
        shortfalls.extend(rate_shortfall(
            false_struck,
            LEAST_PERCENT_STRUCK,
            "struck",
            "false finding",
        ));
        Self {
            passed: shortfalls.is_empty(),
            shortfalls,
            true_kept,
            false_struck,
            no_answer: rulings.iter().filter(|ruling| ruling.is_none()).count(),
            wrong,
        }
    }

    /// What the machine keeps of it.
    fn record(&self, agent: &Admitted) -> Calibration {
        Calibration {
            model: agent.route().clone(),
            template: judge_template_hash(),
            reached_by: Some(agent.way()),
            passed: self.passed,
            at: jiff::Timestamp::now(),
            summary: format!(
                "kept {} of {} true findings and struck {} of {} false ones",
                self.true_kept.count,
                self.true_kept.of,
                self.false_struck.count,
                self.false_struck.of
            ),
        }
    }
}

fn rate_shortfall(rate: Rate, percent: usize, verb: &str, noun: &str) -> Option<String> {
    let needed = (rate.of * percent).div_ceil(100);
    if rate.count >= needed {
        return None;
    }
    let findings = count(rate.of, noun);
    Some(format!(
        "it {verb} {} of {findings}, and the gate needs {needed} ({percent}%)",
        rate.count
    ))
}

/// Why no judge could pass on these cases, however it ruled.
fn corpus_shortfalls(cases: &[&Case]) -> Vec<String> {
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

    fn ruling(strikes: bool) -> Option<ClaimRuling> {
        Some(if strikes { ClaimRuling::Strike } else { ClaimRuling::Keep })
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
        let cases = cases(20, 20);
        let mut dice = Dice::default();
        for _ in 0..1000 {
            let rulings: Vec<_> = cases.iter().map(|_| ruling(dice.roll(0.5))).collect();
            assert!(!JudgeScore::new(&cases, &rulings).passed);
        }
    }

    #[test]
    fn no_answer_does_not_count_as_keeping_a_true_finding() {
        let rulings = [[None; 20], [Some(ClaimRuling::Strike); 20]].concat();
        let score = JudgeScore::new(&cases(20, 20), &rulings);
        assert_eq!((score.passed, score.true_kept.count, score.no_answer), (false, 0, 20));
    }
}
