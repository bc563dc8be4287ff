//! Calibrating reviewers: each reads every case as it would read a branch.

use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::finding_score::{ByFinding, Trial};
use super::reviewer_score::{Accuracy, Outcome, SetScore};
use super::sitting::{Answered, Question, Sitting, silence};
use super::{Candidate, Progress, Setup, Summary};
use crate::agents::answers::Words;
use crate::agents::prompts::{Review, RoleBrief};
use crate::agents::runners::Admitted;
use crate::agents::{Call, CallResult, ParseFailure, RawAnswer, State};
use crate::base::{Class, Error, Result, Role, Severity, Stage};
use crate::git::Context;
use crate::run::store;
use crate::run::{Finding, Verdict};

#[derive(Debug, Serialize)]
pub struct ReviewersResult {
    pub role: Role,
    pub reviewers: Vec<ReviewerScore>,
    pub set: Together,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Debug, Serialize)]
pub struct ReviewerScore {
    #[serde(flatten)]
    pub reviewer: Candidate,
    #[serde(flatten)]
    pub accuracy: Accuracy,
    #[serde(flatten)]
    pub by_finding: ByFinding,
}

#[derive(Debug, Serialize)]
pub struct Together {
    #[serde(flatten)]
    pub by_case: SetScore,
    #[serde(flatten)]
    pub by_finding: ByFinding,
}

pub async fn reviewers(
    mut setup: Setup<'_>,
    role: &Role,
    classes: &[Class],
) -> Result<Progress<ReviewersResult>> {
    let agents: Vec<Admitted> =
        classes.iter().map(|class| setup.admit(class)).collect::<Result<_>>()?;
    setup.select_for_reviewers()?;
    let text = setup.resolved.role_texts.get(role).map(String::as_str);
    let brief = RoleBrief::new(role, text);
    let (sitting, mut questions) = Sitting::open(&setup, &agents, &json!([role, text]))?;
    for question in &mut questions {
        add_calls(&sitting, question, &agents, role, &brief)?;
    }
    let block_on = setup.resolved.settings.review.block_on.value;
    let read = |question: &Question, said: RawAnswer| read(question, said, block_on);
    let (answered, spent) = match sitting.ask(&setup, questions, &read).await? {
        Ok(all) => all,
        Err(waiting) => return Ok(Progress::Waiting(waiting)),
    };
    if let Some(why) = silence(&answered) {
        let hint = "mend that, and run the same command again";
        return Err(Error::refused(Stage::Review, why, hint).mid_run());
    }

    let cases: Vec<_> = answered.iter().map(|it| it.case).collect();
    let outcomes: Vec<Vec<Outcome>> =
        (0..agents.len()).map(|index| parts_of(&answered, index).map(outcome).collect()).collect();
    let reported = Vec::from_iter(
        (0..agents.len()).map(|index| Vec::from_iter(parts_of(&answered, index).map(findings))),
    );
    let by_finding = |reviewers: &[Vec<Vec<Finding>>]| {
        let trial = |at: usize| Trial {
            defects: cases[at].expected(),
            returns: reviewers.iter().map(|all| &all[at][..]).collect(),
        };
        ByFinding::new(&Vec::from_iter((0..cases.len()).map(trial)))
    };
    let score = |index: usize| ReviewerScore {
        reviewer: Candidate::new(
            &classes[index],
            &agents[index],
            parts_of(&answered, index).flatten(),
        ),
        accuracy: Accuracy::new(&cases, &outcomes[index]),
        by_finding: by_finding(&reported[index..=index]),
    };
    let result = ReviewersResult {
        role: role.clone(),
        reviewers: (0..agents.len()).map(score).collect(),
        set: Together {
            by_case: SetScore::new(&cases, &outcomes),
            by_finding: by_finding(&reported),
        },
        summary: setup.summary(&sitting, &answered, spent),
    };
    Ok(Progress::Scored(result, sitting))
}

fn add_calls(
    sitting: &Sitting,
    question: &mut Question,
    agents: &[Admitted],
    role: &Role,
    brief: &RoleBrief,
) -> Result<()> {
    let about = question.scratch.about()?;
    let attachments = sitting.attachments(question);
    let patch_file = attachments.join("change.patch");
    for (index, agent) in agents.iter().enumerate() {
        let reader = Call::limits(agent);
        let review = Review {
            role: brief,
            about: &about,
            base: &question.scratch.base,
            asked: &[],
            earlier: &[],
            since: None,
            has_fixes: false,
            files: &question.scratch.changes(if reader.tools {
                Context::Narrow
            } else {
                Context::Wide
            })?,
            patch_file: &patch_file,
        };
        let briefs = review.briefs(reader)?;
        if let Some(patch) = &briefs.patch {
            store::write(&patch.path, &patch.text)?;
        }
        for part in briefs.parts {
            let call = question.add_call(agent, role, index, part);
            call.is_review = true;
            call.patch_code = briefs.patch.as_ref().map(|patch| patch.code.clone());
            call.attachments = briefs.patch.is_some().then(|| attachments.clone());
        }
    }
    Ok(())
}

/// What one return amounts to.
struct Judged {
    verdict: Verdict,
    /// Whether a finding that blocks is at a defect.
    is_located: bool,
    findings: Vec<Finding>,
}

impl fmt::Display for Judged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.verdict.word())
    }
}

fn read(question: &Question, said: RawAnswer, block_on: Severity) -> Result<Judged, ParseFailure> {
    let found = said.as_return(&question.paths, block_on, Words::of(&said.call.role))?;
    // What prose says without a place is a remark on its verdict, and no finding.
    let mut findings = found.findings;
    findings.retain(|finding| finding.is_placed() || finding.severity.is_some());
    let trial = Trial { defects: question.case.expected(), returns: vec![&findings] };
    Ok(Judged { is_located: trial.counts(block_on).matched > 0, verdict: found.verdict, findings })
}

fn findings(parts: &[CallResult<Judged>]) -> Vec<Finding> {
    let of_part = |slot: &CallResult<Judged>| match &slot.state {
        State::Answered { value, .. } => value.findings.clone(),
        _ => Vec::new(),
    };
    parts.iter().flat_map(of_part).collect()
}

/// For each case, one reviewer's answers to the parts of its brief.
fn parts_of<'a>(
    answered: &'a [Answered<Judged>],
    index: usize,
) -> impl Iterator<Item = &'a [CallResult<Judged>]> {
    answered.iter().map(move |it| it.slots.get(index).map_or(&[][..], Vec::as_slice))
}

/// As in a run, the strictest part decides.
fn outcome(parts: &[CallResult<Judged>]) -> Outcome {
    let of_part = |slot: &CallResult<Judged>| match &slot.state {
        State::Answered { value, .. } if value.verdict.passed() => Outcome::Passed,
        State::Answered { value, .. } if value.is_located => Outcome::Located,
        State::Answered { .. } => Outcome::Failed,
        _ => Outcome::NoVerdict,
    };
    parts.iter().map(of_part).max().unwrap_or(Outcome::NoVerdict)
}
