//! The judge. It may only strike findings: a model that could pass a round would undo the stricter
//! verdict, and one wrong call would be a false pass. A wrong strike is met by the next review.

use std::collections::BTreeMap;
use std::fmt;

use super::evidence::BriefInputs;
use super::next::disputed;
use super::session::{Session, current, round_dir};
use crate::agents::answers::{Ruling, read_rulings, without_thinking};
use crate::agents::prompts;
use crate::agents::runners::{Access, Admitted};
use crate::agents::{Call, RawAnswer, State, StopReason};
use crate::base::{FindingId, Result, Role};
use crate::run::{Finding, Hearing, Judgement, Resolution, Round};

/// The findings struck in one hearing, with the reasons.
struct Strikes(BTreeMap<FindingId, String>);

impl fmt::Display for Strikes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "struck {}", self.0.len())
    }
}

fn findings_of(round: &Round, role: &Role) -> Vec<Finding> {
    round
        .fixable()
        .filter(|(by, finding)| by.role == *role && finding.is_placed())
        .map(|(_, finding)| finding.clone())
        .collect()
}

impl Session<'_> {
    pub(super) async fn judge(&mut self) -> Result<(), StopReason> {
        let evidence = self.evidence()?;
        let round = current(&mut self.held.run)?.clone();
        let work = round_dir(round.round).join("judge");
        let (mut calls, mut heard) = (Vec::new(), Vec::<(&Role, Vec<FindingId>)>::new());
        for (judge, (index, role)) in
            self.crew.judge.iter().cycle().zip((0..).zip(disputed(&round)))
        {
            let findings = findings_of(&round, role);
            let brief = self.judge_brief(judge, &evidence, &round, role, &findings)?;
            calls.push(Call {
                access: if judge.runner().has_tools() {
                    Access::Read(self.workspace.path())
                } else {
                    Access::Text
                },
                index,
                round: round.round,
                retry: false,
                ..Call::new(work.join(role.as_str()), judge, &Role::judge(), brief)
            });
            heard.push((role, findings.iter().filter_map(|finding| finding.id).collect()));
        }
        if calls.iter().any(|call| call.access != Access::Text) {
            self.open_to_readers(&work, &round.head)?;
        }
        let read = |RawAnswer { call, text, .. }: RawAnswer| {
            let rulings = read_rulings(text, &heard[call.index as usize].1);
            let strike = |(id, ruling)| match ruling {
                Ruling::Strike { reason } => Some((id, reason)),
                Ruling::Keep => None,
            };
            Ok(Strikes(rulings.into_iter().filter_map(strike).collect()))
        };
        let outcome = self.desk.ask(&calls, &read, &mut |_, _| Ok(())).await?;
        StopReason::unless_settled(&outcome)?;
        let (mut strikes, mut hearings) = (BTreeMap::new(), Vec::new());
        for ((call, mut slot), (role, heard)) in calls.iter().zip(outcome.slots).zip(heard) {
            match (slot.agent.substitute(), slot.state) {
                (Some(other), _) => {
                    slot.agent.error =
                        Some(format!("{other} answered, and only the calibrated model may strike"))
                }
                (None, State::Answered { value, .. }) => strikes.extend(value.0),
                (None, _) => {}
            }
            let (brief, return_path) = (call.brief_path(), call.answer_path());
            hearings.push(Hearing {
                role: role.clone(),
                agent: slot.agent,
                brief,
                return_path,
                heard,
            });
        }
        let round = current(&mut self.held.run)?;
        round.judge = Some(Judgement { struck: strikes.keys().copied().collect(), hearings });
        for finding in round.placed_findings_mut() {
            if let Some(reason) = finding.id.and_then(|id| strikes.remove(&id)) {
                (finding.resolution, finding.reason) = (Some(Resolution::Struck), Some(reason));
            }
        }
        Ok(self.save()?)
    }

    fn judge_brief(
        &self,
        judge: &Admitted,
        evidence: &BriefInputs,
        round: &Round,
        role: &Role,
        findings: &[Finding],
    ) -> Result<String> {
        let (mut returns, mut hidden) = (Vec::new(), Vec::new());
        for seat in round.reviewers.iter().filter(|seat| seat.role == *role) {
            let answers = self.desk.answers_of(seat)?;
            let answers: Vec<String> = answers.iter().map(|text| without_thinking(text)).collect();
            returns.push(answers.join("\n\n"));
            let asked = seat
                .agent
                .model_asked
                .iter()
                .flat_map(|route| [route.to_string(), route.model().to_owned()]);
            hidden.extend(asked.chain(seat.agent.model_reported.clone()));
        }
        let reader = Call::limits(judge);
        let sources = evidence.sources(findings.iter().filter_map(Finding::file), reader);
        let (head, files) = (&round.head, &evidence.files);
        prompts::Hearing {
            head,
            returns: &returns,
            hidden: &hidden,
            findings,
            files,
            sources: &sources,
        }
        .brief(reader)
    }
}
