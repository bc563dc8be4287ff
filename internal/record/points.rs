//! A run's findings and objections alike, as far as a person can rule on them or choose among them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answered, Dismissed, Finding, Resolution, Reviewer, Round, Run, Secret};
use crate::review::Verdict;
use crate::shared::{Error, ObjectionId, PointId, Result, Stage};

/// What a person has said of a finding or an objection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settled {
    pub dismissed: Option<Dismissed>,
    pub answer: Option<Answered>,
}

/// What is known of one of a seat's objections, beside its text.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ObjectionState {
    /// Null until the round closes.
    pub id: Option<ObjectionId>,
    #[serde(flatten)]
    pub settled: Settled,
}

/// What a person asked of one fix round.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Steering {
    /// Empty for all that blocks.
    pub only: Vec<PointId>,
    pub note: Option<String>,
}

/// Who made a point.
#[derive(Clone, Copy)]
pub enum Raiser<'a> {
    Reviewer(&'a Reviewer),
    /// We did, on finding this secret in a commit.
    SecretScan(&'a Secret),
}

#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub id: Option<PointId>,
    pub by: Raiser<'a>,
    /// `None` for an objection.
    pub finding: Option<&'a Finding>,
    pub text: &'a str,
    pub settled: &'a Settled,
}

impl<'a> Point<'a> {
    pub fn reviewer(&self) -> Option<&'a Reviewer> {
        match self.by {
            Raiser::Reviewer(reviewer) => Some(reviewer),
            Raiser::SecretScan(_) => None,
        }
    }

    pub fn secret(&self) -> Option<&'a Secret> {
        match self.by {
            Raiser::Reviewer(_) => None,
            Raiser::SecretScan(secret) => Some(secret),
        }
    }

    pub fn is_question(&self) -> bool {
        self.reviewer().is_some_and(Reviewer::asks)
    }

    /// Whether a fixer could act on it. A question or a secret needs a person.
    pub fn is_for_a_fixer(&self) -> bool {
        self.reviewer().is_some_and(|reviewer| !reviewer.asks())
    }

    /// Whether it counts against its round, unless a person dismisses it.
    pub fn blocks(&self) -> bool {
        let Some(reviewer) = self.reviewer() else {
            return true;
        };
        reviewer.passed == Some(false) && self.finding.is_none_or(|finding| finding.blocking)
    }

    pub fn stands(&self) -> bool {
        self.blocks() && self.settled.dismissed.is_none()
    }

    pub fn is_open_question(&self) -> bool {
        self.is_question() && self.stands() && self.settled.answer.is_none()
    }

    fn is_struck(&self) -> bool {
        self.finding
            .is_some_and(|it| it.resolution == Some(Resolution::Struck))
    }
}

impl Reviewer {
    /// Whether its findings and objections are questions.
    pub fn asks(&self) -> bool {
        self.verdict.as_deref() == Some(Verdict::NeedsInput.word())
    }

    pub fn points(&self) -> impl Iterator<Item = Point<'_>> {
        let findings = self.findings.iter().map(|it| Point {
            id: it.id.map(PointId::Finding),
            by: Raiser::Reviewer(self),
            finding: Some(it),
            text: &it.text,
            settled: &it.settled,
        });
        let objections = self
            .objections
            .iter()
            .zip(&self.objection_states)
            .map(|(text, it)| Point {
                id: it.id.map(PointId::Objection),
                by: Raiser::Reviewer(self),
                finding: None,
                text,
                settled: &it.settled,
            });
        findings.chain(objections)
    }

    /// In the order of [`Self::points`].
    pub fn settled_mut(&mut self) -> impl Iterator<Item = &mut Settled> {
        let objections = self.objection_states.iter_mut().map(|it| &mut it.settled);
        self.findings
            .iter_mut()
            .map(|it| &mut it.settled)
            .chain(objections)
    }

    /// How the gate counts it: as approving also if a person has dismissed all that it failed on.
    pub fn vote(&self) -> Option<bool> {
        let is_lifted =
            || self.points().any(|it| it.blocks()) && !self.points().any(|it| it.stands());
        self.passed.map(|passed| passed || is_lifted())
    }
}

impl Round {
    pub fn points(&self) -> impl Iterator<Item = Point<'_>> {
        let secrets = self.secrets.iter().map(|secret| Point {
            id: secret.id.map(PointId::Objection),
            by: Raiser::SecretScan(secret),
            finding: None,
            text: &secret.text,
            settled: &secret.settled,
        });
        self.reviewers
            .iter()
            .flat_map(Reviewer::points)
            .chain(secrets)
    }

    /// In the order of [`Self::points`].
    pub fn settled_mut(&mut self) -> impl Iterator<Item = &mut Settled> {
        let secrets = self.secrets.iter_mut().map(|secret| &mut secret.settled);
        self.reviewers
            .iter_mut()
            .flat_map(Reviewer::settled_mut)
            .chain(secrets)
    }

    /// The first committed secret that nobody has dismissed.
    pub fn blocking_secret(&self) -> Option<&Secret> {
        self.secrets
            .iter()
            .find(|secret| secret.settled.dismissed.is_none())
    }

    /// The dismissals that lift something which would block, one for each such thing.
    pub fn dismissals(&self) -> impl Iterator<Item = &Dismissed> {
        self.points()
            .filter(Point::blocks)
            .filter_map(|it| it.settled.dismissed.as_ref())
    }

    pub fn has_open_question(&self) -> bool {
        self.points().any(|it| it.is_open_question())
    }

    /// What a fixer is to answer: what a person chose, or else all that stands and is no question.
    pub fn to_fix(&self) -> impl Iterator<Item = Point<'_>> {
        let only = self
            .steering
            .as_ref()
            .map(|it| &it.only)
            .filter(|it| !it.is_empty());
        self.points().filter(move |it| match only {
            Some(only) => it.id.is_some_and(|id| only.contains(&id)),
            None => it.stands() && it.is_for_a_fixer() && !it.is_struck() && !sums_up_a_strike(it),
        })
    }
}

/// The reason beside a verdict sums its findings up, so it would bring a struck one back.
fn sums_up_a_strike(point: &Point) -> bool {
    let Some(reviewer) = point.reviewer() else {
        return false;
    };
    let reason = reviewer.reason.as_ref();
    let is_reason =
        point.finding.is_none() && reason.is_some_and(|reason| reason.contains(point.text));
    is_reason && reviewer.points().any(|other| other.is_struck())
}

impl Run {
    /// The finding or objection with this id, and its round.
    pub fn point(&self, id: PointId) -> Result<(&Round, Point<'_>)> {
        let all = || {
            self.rounds
                .iter()
                .flat_map(|round| round.points().map(move |it| (round, it)))
        };
        all().find(|(_, it)| it.id == Some(id)).ok_or_else(|| {
            let hint = match all().any(|(_, it)| it.id.is_none()) {
                true => "findings get their ids once every reviewer has answered, so finish the round first",
                false => "`implement status` lists them, and --run ID picks another run",
            };
            let known = all().filter(|(_, it)| it.id.is_some()).count();
            Error::refused(Stage::Usage, format!("run {} has no finding {id}; it has {known}", self.run), hint)
        })
    }

    pub fn settled_mut(&mut self, id: PointId) -> Option<&mut Settled> {
        self.rounds.iter_mut().find_map(|round| {
            let position = round.points().position(|it| it.id == Some(id))?;
            round.settled_mut().nth(position)
        })
    }

    /// Gives each objection its state, and those of closed rounds their ids.
    pub fn number_objections(&mut self) {
        let mut ids = (1..).map(ObjectionId);
        for round in &mut self.rounds {
            for seat in &mut round.reviewers {
                seat.objection_states
                    .resize_with(seat.objections.len(), ObjectionState::default);
                let states = seat
                    .objection_states
                    .iter_mut()
                    .filter(|_| round.passed.is_some());
                states.for_each(|it| it.id = ids.next());
            }
            if round.passed.is_some() {
                for secret in &mut round.secrets {
                    secret.id = ids.next();
                }
            }
        }
    }
}
