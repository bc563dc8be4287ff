//! The judge, who is asked when the reviewers of one role disagree.
//!
//! It may only strike findings. A model that could pass a round would undo the stricter verdict, and
//! one wrong call would be a false pass. A wrong strike is caught by the next review.

use std::collections::BTreeMap;
use std::fmt;

use super::inputs::BriefInputs;
use super::session::{ReviewSession, current_round, current_round_mut, round_dir};
use crate::agents::answers::{JudgeRuling, read_rulings, without_thinking};
use crate::agents::prompts::JudgePrompt;
use crate::agents::runners::{Access, Admitted};
use crate::agents::{Call, CallState, Dispatcher, RawAnswer, StopReason};
use crate::base::{FindingId, Result, Role};
use crate::run::{Finding, Hearing, Judgement, LockedRun, Resolution, Round, Run};

/// The roles whose disagreement gives a judge something to strike.
pub fn disputed_roles(round: &Round) -> Vec<&Role> {
    let mut disputed = Vec::new();
    for role in &round.disagreements {
        let mut failing = round.failing().filter(|seat| seat.role == *role && !seat.asks());
        if failing.any(|seat| seat.placed_findings().any(Finding::stands)) {
            disputed.push(role);
        }
    }
    disputed
}

/// Asks the judge once for each disputed role, and marks the findings that it strikes.
pub async fn judge_disputes(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    dispatcher: &mut Dispatcher,
) -> Result<(), StopReason> {
    let inputs = BriefInputs::of_newest_commit(session, &locked.run)?;
    let round = current_round(&locked.run)?;
    let work = round_dir(round.round).join("judge");
    let mut calls = Vec::new();
    let mut hearings = Vec::new();
    if let Some(judge) = &session.agents.judge {
        for (index, role) in (0..).zip(disputed_roles(round)) {
            let findings = disputed_findings(round, role);
            let brief = write_brief(judge, dispatcher, &inputs, round, role, &findings)?;
            let mut call = Call::new(work.join(role.as_str()), judge, &Role::judge(), brief);
            call.index = index;
            call.round = round.round;
            call.retry = false;
            if judge.runner().has_tools() {
                call.access = Access::Read(session.workspace.path());
            }
            hearings.push(Hearing {
                role: role.clone(),
                agent: Call::unanswered(judge),
                brief: call.brief_path(),
                return_path: call.answer_path(),
                heard: findings.iter().filter_map(|finding| finding.id).collect(),
            });
            calls.push(call);
        }
    }
    if calls.iter().any(|call| call.access != Access::Text) {
        session.check_out_for_reading(locked, dispatcher, &work, &round.head)?;
    }

    let parse = |answer: RawAnswer| {
        Ok(Strikes::parse(answer.text, &hearings[answer.call.index as usize].heard))
    };
    let outcome = dispatcher.ask(&calls, &parse, &mut |_, _| Ok(())).await?;
    StopReason::unless_settled(&outcome)?;

    let mut strikes = BTreeMap::new();
    for (hearing, result) in hearings.iter_mut().zip(outcome.slots) {
        hearing.agent = result.agent;
        if let Some(other) = hearing.agent.substitute() {
            let error =
                format!("{other} answered, and only the calibrated model may strike findings");
            hearing.agent.error = Some(error);
        } else if let CallState::Answered { value: Strikes(struck), .. } = result.state {
            strikes.extend(struck);
        }
    }

    let round = current_round_mut(&mut locked.run)?;
    round.judge = Some(Judgement { struck: strikes.keys().copied().collect(), hearings });
    for finding in round.placed_findings_mut() {
        if let Some(reason) = finding.id.and_then(|id| strikes.remove(&id)) {
            finding.resolution = Some(Resolution::Struck);
            finding.reason = Some(reason);
        }
    }
    Ok(())
}

fn disputed_findings(round: &Round, role: &Role) -> Vec<Finding> {
    round
        .fixable()
        .filter(|(seat, finding)| seat.role == *role && finding.is_placed())
        .map(|(_, finding)| finding.clone())
        .collect()
}

fn write_brief(
    judge: &Admitted,
    dispatcher: &Dispatcher,
    inputs: &BriefInputs,
    round: &Round,
    role: &Role,
    findings: &[Finding],
) -> Result<String> {
    let mut returns = Vec::new();
    // The judge must not learn which model said what.
    let mut model_names = Vec::new();
    for seat in round.reviewers.iter().filter(|seat| seat.role == *role) {
        let answers = dispatcher.answers_of(seat)?;
        let answers: Vec<String> = answers.iter().map(|answer| without_thinking(answer)).collect();
        returns.push(answers.join("\n\n"));
        if let Some(route) = &seat.agent.model_asked {
            model_names.extend([route.to_string(), route.model().to_owned()]);
        }
        model_names.extend(seat.agent.model_reported.clone());
    }
    let limits = Call::limits(judge);
    let prompt = JudgePrompt {
        head: &round.head,
        returns: &returns,
        hidden: &model_names,
        findings,
        files: &inputs.files,
        sources: &inputs.sources(findings.iter().filter_map(Finding::file), limits),
    };
    prompt.brief(limits)
}

/// The findings that one hearing struck, with the reasons.
struct Strikes(BTreeMap<FindingId, String>);

impl Strikes {
    fn parse(answer: &str, heard: &[FindingId]) -> Self {
        let mut struck = BTreeMap::new();
        for (id, ruling) in read_rulings(answer, heard) {
            if let JudgeRuling::Strike { reason } = ruling {
                struck.insert(id, reason);
            }
        }
        Self(struck)
    }
}

/// For the progress line.
impl fmt::Display for Strikes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "struck {}", self.0.len())
    }
}
