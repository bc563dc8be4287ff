//! Calibrating reviewers: each reads every case as it would read a branch.

use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::reviewer_score::{Accuracy, Outcome, SetScore};
use super::sitting::{Answered, Question, Sitting, silence};
use super::{Candidate, Setup, Summary};
use crate::calls::{Call, Problem, Said, Slot, State};
use crate::git::Context;
use crate::review::brief::{Review, RoleBrief};
use crate::review::{Verdict, Words};
use crate::runner::Admitted;
use crate::shared::text::count;
use crate::shared::{Class, Error, Result, Role, Severity, Stage};
use crate::store;

#[derive(Debug, Serialize)]
pub struct ReviewersResult {
    pub role: Role,
    pub reviewers: Vec<ReviewerScore>,
    pub set: SetScore,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Debug, Serialize)]
pub struct ReviewerScore {
    #[serde(flatten)]
    pub reviewer: Candidate,
    #[serde(flatten)]
    pub accuracy: Accuracy,
}

pub async fn reviewers(
    mut setup: Setup<'_>,
    role: &Role,
    classes: &[Class],
) -> Result<(ReviewersResult, Sitting)> {
    let agents: Vec<Admitted> = classes
        .iter()
        .map(|class| setup.admit(class))
        .collect::<Result<_>>()?;
    keep_whole_labels(&mut setup)?;
    let text = setup.resolved.role_texts.get(role).map(String::as_str);
    let brief = RoleBrief::new(role, text);
    let (sitting, mut questions) = Sitting::open(&setup, &agents, &json!([role, text]))?;
    for question in &mut questions {
        add_calls(&sitting, question, &agents, role, &brief)?;
    }
    let block_on = setup.resolved.settings.review.block_on.value;
    let read = |question: &Question, said: Said| read(question, said, block_on);
    let (answered, spent) = sitting.ask(&setup, questions, &read).await?;
    if let Some(why) = silence(&answered) {
        let hint = "mend that, and run the same command again";
        return Err(Error::refused(Stage::Review, why, hint).mid_run());
    }

    let cases: Vec<_> = answered.iter().map(|it| it.case).collect();
    let outcomes: Vec<Vec<Outcome>> = (0..agents.len())
        .map(|index| parts_of(&answered, index).map(outcome).collect())
        .collect();
    let score =
        |(index, ((class, agent), outcomes)): (usize, ((_, _), &Vec<Outcome>))| ReviewerScore {
            reviewer: Candidate::new(class, agent, parts_of(&answered, index).flatten()),
            accuracy: Accuracy::new(&cases, outcomes),
        };
    let result = ReviewersResult {
        role: role.clone(),
        reviewers: classes
            .iter()
            .zip(&agents)
            .zip(&outcomes)
            .enumerate()
            .map(score)
            .collect(),
        set: SetScore::new(&cases, &outcomes),
        summary: setup.summary(&sitting, &answered, spent),
    };
    Ok((result, sitting))
}

/// Drops the cases whose label speaks only for the claim: failing such a change may be right.
fn keep_whole_labels(setup: &mut Setup) -> Result<()> {
    let cases = &mut setup.corpus.cases;
    let dropped = cases.extract_if(.., |case| case.claim_only).count();
    if cases.is_empty() {
        let message = "every case is `claim_only`, which can score a judge but not a reviewer";
        return Err(Error::refused(
            Stage::Corpus,
            message,
            "use another corpus, or leave --corpus out",
        ));
    }
    if dropped > 0 {
        let cases = count(dropped, "`claim_only` case");
        setup
            .reporter
            .note(format!("leaving out {cases}, which can only score a judge"));
    }
    Ok(())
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
    cites_the_claim: bool,
}

impl fmt::Display for Judged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.verdict.word())
    }
}

fn read(question: &Question, said: Said, block_on: Severity) -> Result<Judged, Problem> {
    let found = said.as_return(&question.paths, block_on, Words::of(&said.call.role))?;
    let mut places = found
        .points
        .iter()
        .filter(|it| it.blocking)
        .flat_map(|it| &it.at);
    Ok(Judged {
        cites_the_claim: places.any(|at| at.is_near(&question.case.claim.at)),
        verdict: found.verdict,
    })
}

/// For each case, one reviewer's answers to the parts of its brief.
fn parts_of<'a>(
    answered: &'a [Answered<Judged>],
    index: usize,
) -> impl Iterator<Item = &'a [Slot<Judged>]> {
    answered
        .iter()
        .map(move |it| it.slots.get(index).map_or(&[][..], Vec::as_slice))
}

/// As in a run, the strictest part decides.
fn outcome(parts: &[Slot<Judged>]) -> Outcome {
    let of_part = |slot: &Slot<Judged>| match &slot.state {
        State::Answered { value, .. } if value.verdict.passed() => Outcome::Passed,
        State::Answered { value, .. } if value.cites_the_claim => Outcome::Located,
        State::Answered { .. } => Outcome::Failed,
        _ => Outcome::NoVerdict,
    };
    parts
        .iter()
        .map(of_part)
        .max()
        .unwrap_or(Outcome::NoVerdict)
}
