//! A run's findings and what became of each. Every report asks here, so their counts agree.

use std::cmp::Reverse;

use super::{
    Cause, CommittedSecret, Contribution, Dismissed, Finding, Phase, PhaseKind, PhaseRound,
    PipelineRun, Resolution, Reviewer, Round, Run, Status, Verdict,
};
use crate::base::{Error, FindingId, Location, Result, Stage};

/// What became of a finding, as a reader should take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FindingStatus {
    /// The fixer rejected it, a reviewer raised it again, and the run failed.
    NeedsHuman,
    /// Raised against the latest reviewed commit, and not yet answered.
    Stands,
    /// A reviewer's question, which waits for a person.
    Question,
    /// The fixer's report was silent or unclear, or a pipeline has gone on to another draft.
    Unknown,
    Applied,
    Rejected,
    Struck,
    Dismissed,
    Answered,
    /// It blocked, but a person sent the fixer other findings, or had the commit reviewed again.
    Unsent,
    /// It does not block, so it is never put to the fixer.
    Noted,
}

impl FindingStatus {
    pub fn stands(self) -> bool {
        matches!(self, Self::NeedsHuman | Self::Stands | Self::Question)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NeedsHuman => "NEEDS HUMAN REVIEW",
            Self::Stands => "stands",
            Self::Unknown => "unknown",
            Self::Applied => "applied",
            Self::Rejected => "rejected",
            Self::Struck => "struck",
            Self::Noted => "noted",
            Self::Question => "question",
            Self::Dismissed => "dismissed",
            Self::Answered => "answered",
            Self::Unsent => "not sent to the fixer",
        }
    }
}

/// A finding with its round, the seat that raised it, and what became of it. Without parameters,
/// it is of the review of a branch.
#[derive(Clone, Copy)]
pub struct FindingView<'a, InRound = &'a Round, BySeat = &'a Reviewer> {
    pub finding: &'a Finding,
    pub round: InRound,
    pub by: BySeat,
    pub status: FindingStatus,
    /// The finding that this one repeats.
    pub earlier: Option<&'a Finding>,
}

pub type PipelineFindingView<'a> = FindingView<'a, (&'a Phase, &'a PhaseRound), &'a Contribution>;

impl<'a> PipelineFindingView<'a> {
    /// Its place in the repository. A finding about a draft has none.
    pub fn place(&self) -> Option<&'a Location> {
        let (phase, _) = self.round;
        if phase.kind != PhaseKind::ReviewOnly {
            return None;
        }
        self.finding.at.as_ref()
    }

    /// `design, round 1: top (anthropic/opus)`.
    pub fn source(&self) -> String {
        let (phase, round) = self.round;
        format!("{}, {}: {}", phase.id, round.name(), self.by.agent.label())
    }
}

impl PipelineRun {
    /// Every finding, the gravest first. Those of the last round of each phase stand.
    pub fn findings(&self) -> Vec<PipelineFindingView<'_>> {
        let mut views = Vec::new();
        for phase in &self.phases {
            for (position, round) in phase.rounds.iter().enumerate() {
                let status = if position + 1 == phase.rounds.len() {
                    FindingStatus::Stands
                } else {
                    FindingStatus::Unknown
                };
                for by in &round.reviewers {
                    for finding in &by.findings {
                        views.push(FindingView {
                            finding,
                            round: (phase, round),
                            by,
                            status,
                            earlier: None,
                        });
                    }
                }
            }
        }
        views.sort_by_key(|view| (!view.finding.blocking, Reverse(view.finding.severity)));
        views
    }
}

impl Run {
    /// Every finding that has a place, in the order of their ids.
    pub fn findings(&self) -> Vec<FindingView<'_>> {
        let mut views: Vec<FindingView<'_>> = Vec::new();
        for (position, round) in self.rounds.iter().enumerate() {
            let is_last = position + 1 == self.rounds.len();
            for (by, finding) in round.placed_findings() {
                let earlier = finding.repeat_of.and_then(|id| with_id(&views, id));
                views.push(FindingView {
                    finding,
                    round,
                    by,
                    status: self.status_of(finding, earlier, by, round, is_last),
                    earlier,
                });
            }
        }
        views
    }

    fn status_of(
        &self,
        finding: &Finding,
        earlier: Option<&Finding>,
        by: &Reviewer,
        round: &Round,
        is_last: bool,
    ) -> FindingStatus {
        let last_fix = self.rounds.last().and_then(|last| last.fix.as_ref());
        let was_undone = last_fix.is_some_and(|fix| fix.restores == Some(round.round));
        let was_rejected = earlier.is_some_and(|old| old.resolution == Some(Resolution::Rejected));
        let has_failed = matches!(self.status, Status::Failed | Status::Overridden);
        let is_idle = self.cause() == Some(Cause::Idle);
        match finding.resolution {
            Some(Resolution::Applied) if was_undone => FindingStatus::Stands,
            Some(Resolution::Applied) => FindingStatus::Applied,
            _ if finding.dismissed.is_some() => FindingStatus::Dismissed,
            _ if finding.answer.is_some() => FindingStatus::Answered,
            Some(Resolution::Rejected) => FindingStatus::Rejected,
            Some(Resolution::Struck) => FindingStatus::Struck,
            Some(Resolution::Unknown) if is_last && is_idle => FindingStatus::Stands,
            Some(Resolution::Unknown) => FindingStatus::Unknown,
            None if !finding.blocking => FindingStatus::Noted,
            None if !is_last && self.migrated_from.is_some() => FindingStatus::Unknown,
            None if !is_last => FindingStatus::Unsent,
            None if by.asks() => FindingStatus::Question,
            None if was_rejected && has_failed => FindingStatus::NeedsHuman,
            None => FindingStatus::Stands,
        }
    }

    /// The finding or objection with this id, and its round.
    pub fn finding(&self, id: FindingId) -> Result<(&Round, &Finding)> {
        let mut numbered = 0;
        let mut hint = "`implement status` lists them, and --run ID picks another run";
        for round in &self.rounds {
            for finding in round.all_findings() {
                match finding.id {
                    Some(own) if own == id => return Ok((round, finding)),
                    Some(_) => numbered += 1,
                    None => {
                        hint = "findings get their ids once every reviewer has answered, so finish the round first"
                    }
                }
            }
        }
        let message = format!("run {} has no finding {id}; it has {numbered}", self.run);
        Err(Error::refused(Stage::Usage, message, hint))
    }

    pub fn finding_mut(&mut self, id: FindingId) -> Option<&mut Finding> {
        self.rounds
            .iter_mut()
            .flat_map(Round::all_findings_mut)
            .find(|finding| finding.id == Some(id))
    }

    /// Gives the objections of closed rounds their ids.
    pub fn number_objections(&mut self) {
        let mut number = 0;
        for round in &mut self.rounds {
            if round.passed.is_none() {
                continue;
            }
            for finding in round.all_findings_mut() {
                if finding.is_objection() {
                    number += 1;
                    finding.id = Some(FindingId::O(number));
                }
            }
        }
    }
}

/// The finding with this id, among `views` that are in the order of their ids.
fn with_id<'a>(views: &[FindingView<'a>], id: FindingId) -> Option<&'a Finding> {
    let position = (id.number() as usize).checked_sub(1)?;
    let finding = views.get(position)?.finding;
    if finding.id != Some(id) {
        return None;
    }
    Some(finding)
}

impl Round {
    /// What each seat raised, and then our own objections to secrets.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        let of_seats = self.reviewers.iter().flat_map(|seat| &seat.findings);
        of_seats.chain(&self.secrets)
    }

    pub fn all_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        let of_seats = self.reviewers.iter_mut().flat_map(|seat| &mut seat.findings);
        of_seats.chain(&mut self.secrets)
    }

    fn seat_findings(&self) -> impl Iterator<Item = (&Reviewer, &Finding)> {
        self.reviewers
            .iter()
            .flat_map(|seat| seat.findings.iter().map(move |finding| (seat, finding)))
    }

    /// The findings that cite a file and line, each with its seat.
    pub fn placed_findings(&self) -> impl Iterator<Item = (&Reviewer, &Finding)> {
        self.seat_findings().filter(|(_, finding)| finding.is_placed())
    }

    pub fn placed_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.all_findings_mut().filter(|finding| finding.is_placed())
    }

    /// The place of each of [`Self::placed_findings`], in the same order.
    pub fn places(&self) -> impl Iterator<Item = &Location> {
        self.all_findings().filter_map(|finding| finding.at.as_ref())
    }

    /// The seat that holds `finding`; `None` for an objection of our own.
    pub fn raiser(&self, finding: &Finding) -> Option<&Reviewer> {
        let (seat, _) = self.seat_findings().find(|(_, own)| std::ptr::eq(*own, finding))?;
        Some(seat)
    }

    /// Whether one of its findings is a reviewer's question.
    pub fn is_question(&self, finding: &Finding) -> bool {
        self.raiser(finding).is_some_and(Reviewer::asks)
    }

    /// The questions that nobody has answered or dismissed.
    pub fn open_questions(&self) -> impl Iterator<Item = &Finding> {
        self.seat_findings()
            .filter(|(seat, finding)| seat.asks() && finding.stands() && finding.answer.is_none())
            .map(|(_, finding)| finding)
    }

    pub fn has_open_question(&self) -> bool {
        self.open_questions().next().is_some()
    }

    /// The seats that count against the round.
    pub fn failing(&self) -> impl Iterator<Item = &Reviewer> {
        self.reviewers.iter().filter(|seat| seat.vote() == Some(false))
    }

    /// The first committed secret that nobody has dismissed.
    pub fn blocking_secret(&self) -> Option<&CommittedSecret> {
        let objection = self.secrets.iter().find(|objection| objection.stands())?;
        objection.secret.as_ref()
    }

    /// The dismissals that lift something which would block, one for each such thing.
    pub fn dismissals(&self) -> impl Iterator<Item = &Dismissed> {
        self.all_findings()
            .filter(|finding| finding.blocking)
            .filter_map(|finding| finding.dismissed.as_ref())
    }

    /// What stands and could be put to a fixer. A question or a secret needs a person.
    pub fn fixable(&self) -> impl Iterator<Item = (&Reviewer, &Finding)> {
        self.seat_findings().filter(|(seat, finding)| finding.stands() && !seat.asks())
    }

    /// What a fixer is to answer: what a person chose, or else all that is fixable and not struck.
    pub fn to_fix(&self) -> Vec<(&Reviewer, &Finding)> {
        if let Some(steering) = &self.steering
            && !steering.only.is_empty()
        {
            return self
                .seat_findings()
                .filter(|(_, finding)| finding.id.is_some_and(|id| steering.only.contains(&id)))
                .collect();
        }
        self.fixable()
            .filter(|(seat, finding)| !finding.is_struck() && !seat.sums_up_a_strike(finding))
            .collect()
    }
}

impl Reviewer {
    /// Whether its findings are questions.
    pub fn asks(&self) -> bool {
        self.verdict.as_deref() == Some(Verdict::NeedsInput.word())
    }

    pub fn placed_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_placed())
    }

    pub fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_objection())
    }

    /// How the gate counts it: as approving also if a person has dismissed all that it failed on.
    pub fn vote(&self) -> Option<bool> {
        if self.passed? {
            return Some(true);
        }
        let has_blocked = self.findings.iter().any(|finding| finding.blocking);
        Some(has_blocked && !self.findings.iter().any(Finding::stands))
    }

    /// The reason beside a verdict sums its findings up, so it would bring a struck one back.
    fn sums_up_a_strike(&self, finding: &Finding) -> bool {
        let Some(reason) = &self.reason else {
            return false;
        };
        finding.is_objection()
            && reason.contains(&finding.wording())
            && self.findings.iter().any(Finding::is_struck)
    }
}
