//! Calibrating a judge: each claim is put to it as the one finding of a disagreement.

use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::judge_score::JudgeScore;
use super::sitting::{Question, Sitting, silence};
use super::{Candidate, Progress, Setup, Summary};
use crate::agents::answers::{Ruling, read_rulings};
use crate::agents::prompts::{Hearing, PromptLimits, Source, judge_template_hash};
use crate::agents::runners::Admitted;
use crate::agents::{Call, State};
use crate::base::{Class, Error, FindingId, Result, Role, Stage};
use crate::git::Context;
use crate::run::{Calibration, Finding};

const CLAIM: FindingId = FindingId::F(1);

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
pub async fn judge(mut setup: Setup<'_>, class: &Class) -> Result<Progress<JudgeResult>> {
    let agent = setup.admit(class)?;
    setup.select_for_a_judge()?;
    let setup = &setup;
    let (sitting, mut questions) =
        Sitting::open(setup, std::slice::from_ref(&agent), &json!("judge"))?;
    for question in &mut questions {
        let brief = brief(question, Call::limits(&agent))?;
        question.add_call(&agent, &Role::judge(), 0, brief);
    }
    let (answered, spent) =
        match sitting.ask(setup, questions, &|_, said| Ok(read(said.text)?)).await? {
            Ok(all) => all,
            Err(waiting) => return Ok(Progress::Waiting(waiting)),
        };

    let slots = || answered.iter().flat_map(|it| it.slots.iter().flatten());
    let rulings: Vec<Option<Ruling>> = (slots())
        .map(|slot| match &slot.state {
            State::Answered { value, .. } => Some(value.0.clone()),
            _ => None,
        })
        .collect();
    let cases: Vec<_> = answered.iter().map(|it| it.case).collect();
    let mut result = JudgeResult {
        judge: Candidate::new(class, &agent, slots()),
        score: JudgeScore::new(&cases, &rulings),
        summary: setup.summary(&sitting, &answered, spent),
    };
    let substituted = result
        .judge
        .answered_as
        .as_ref()
        .map(|other| format!("{other} answered in place of {}", agent.route()));
    result.score.passed &= substituted.is_none();
    result.score.shortfalls.extend(substituted.clone());
    match substituted.or_else(|| silence(&answered)) {
        Some(why) => setup
            .reporter
            .warn(format!("this score says nothing of the judge, and is not recorded: {why}")),
        None => result.record(&agent).save(setup.home).map_err(Error::mid_run)?,
    }
    Ok(Progress::Scored(result, sitting))
}

fn brief(question: &Question, reader: PromptLimits) -> Result<String> {
    let no_claim = || Error::refused(Stage::Corpus, "a case has no claim", "give it one");
    let (claim, scratch) = (question.case.for_a_judge().ok_or_else(no_claim)?, &question.scratch);
    let source = |text| Source { path: claim.file.clone(), text };
    let finding =
        Finding { id: Some(CLAIM), at: Some(claim.at()), ..Finding::new(claim.text.clone()) };
    let hearing = Hearing {
        head: &scratch.head,
        returns: &[
            format!("## Findings\n\n- {}: {}\n\n## Verdict\n\nFIX FIRST\n", claim.at(), claim.text),
            "## Findings\n\nNone.\n\n## Verdict\n\nSHIP\n".to_owned(),
        ],
        hidden: &[],
        findings: &[finding],
        files: &scratch.changes(Context::Narrow)?,
        sources: &Vec::from_iter(scratch.text(&claim.file)?.map(source)),
    };
    hearing.brief(reader)
}

/// A ruling, as a progress line shows it.
struct Ruled(Ruling);

impl fmt::Display for Ruled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0 == Ruling::Keep { "keep" } else { "strike" })
    }
}

fn read(text: &str) -> Result<Ruled, String> {
    let ruling = read_rulings(text, &[CLAIM]).remove(&CLAIM);
    let problem = || format!("the answer neither keeps {CLAIM} nor strikes it with a reason");
    ruling.map(Ruled).ok_or_else(problem)
}

impl JudgeResult {
    fn record(&self, agent: &Admitted) -> Calibration {
        let JudgeScore { passed, true_kept, false_struck, .. } = self.score;
        Calibration {
            model: self.judge.model.clone(),
            template: judge_template_hash(),
            reached_by: Some(agent.way()),
            passed,
            at: jiff::Timestamp::now(),
            summary: format!(
                "kept {} of {} true findings and struck {} of {} false ones",
                true_kept.count, true_kept.of, false_struck.count, false_struck.of
            ),
        }
    }
}
