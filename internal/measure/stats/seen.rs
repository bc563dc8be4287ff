//! A run as statistics see it: only the fields that are counted.
//!
//! Skipping the rest is what makes thousands of runs quick to read, and it lets in records that
//! another version saved with more or fewer fields.

use jiff::Timestamp;
use serde::Deserialize;

use crate::base::{FindingId, RunId, limits};
use crate::run::{Finding, Kind, RoundOf, SCHEMA_VERSION, finding_json};

#[derive(Debug, Deserialize)]
pub struct Run {
    pub schema_version: u32,
    pub kind: Option<Kind>,
    pub run: String,
    started: Option<Timestamp>,
    updated: Option<Timestamp>,
    pub migrated_from: Option<u32>,
    pub rounds: Vec<Round>,
}

/// A pipeline's run, of which only the votes count.
#[derive(Deserialize)]
pub struct Pipeline {
    run: String,
    started: Option<Timestamp>,
    updated: Option<Timestamp>,
    plan_digest: String,
    phases: Vec<Phase>,
}

#[derive(Deserialize)]
struct Phase {
    rounds: Vec<Round>,
}

#[derive(Debug, Deserialize)]
struct Fingerprint {
    change: String,
}

#[derive(Debug, Deserialize)]
pub struct Round {
    head: Option<String>,
    fingerprint: Option<Fingerprint>,
    /// What a panel does in it; `None` where reviewers vote.
    step: Option<String>,
    #[serde(default)]
    pub round: u32,
    pub carried_from: Option<RoundOf>,
    pub passed: Option<bool>,
    pub reviewers: Vec<Reviewer>,
    pub judge: Option<Judgement>,
}

#[derive(Debug, Deserialize)]
pub struct Reviewer {
    pub role: String,
    pub class: Option<String>,
    model_asked: Option<String>,
    model_reported: Option<String>,
    #[serde(default)]
    pub model_confirmed: bool,
    pub passed: Option<bool>,
    pub error: Option<String>,
    pub seconds: Option<f64>,
    pub cost_usd: Option<f64>,
    #[serde(default, with = "finding_json::counted")]
    pub findings: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
pub struct Judgement {
    #[serde(default)]
    pub hearings: Vec<Hearing>,
}

#[derive(Debug, Deserialize)]
pub struct Hearing {
    model_asked: Option<String>,
    model_reported: Option<String>,
    #[serde(default)]
    model_confirmed: bool,
    pub error: Option<String>,
    pub seconds: Option<f64>,
    pub cost_usd: Option<f64>,
    #[serde(default)]
    pub heard: Vec<FindingId>,
}

impl Run {
    /// When it started, which its id tells if the record does not.
    pub fn started(&self) -> Option<Timestamp> {
        self.started.or_else(|| RunId::start_of(&self.run))
    }

    /// Orders copies of one run by how far it had got when each was saved.
    pub fn progress(&self) -> impl Ord + use<> {
        let reviewers = || self.rounds.iter().flat_map(|round| &round.reviewers);
        let findings = || self.rounds.iter().flat_map(Round::findings);
        (
            self.rounds.len(),
            reviewers().filter(|seat| seat.passed.is_some()).count(),
            findings().filter(|it| it.resolution.is_some()).count(),
            findings().filter(|it| it.mark.is_some()).count(),
            self.updated,
        )
    }
}

impl Pipeline {
    /// `None` if nobody has voted in it.
    pub fn votes(self) -> Option<Run> {
        let all = self.phases.into_iter().flat_map(|phase| phase.rounds);
        let votes = all.filter(|it| it.step.is_none() && !it.reviewers.is_empty());
        // Runs of one plan are about the same thing, vote by vote.
        let numbered = |(round, it)| Round {
            round,
            head: Some(format!("{} {round}", self.plan_digest)),
            ..it
        };
        let rounds: Vec<Round> = (1..).zip(votes).map(numbered).collect();
        let Self { run, started, updated, .. } = self;
        (!rounds.is_empty()).then_some(Run {
            schema_version: SCHEMA_VERSION,
            kind: Some(Kind::Pipeline),
            run,
            started,
            updated,
            migrated_from: None,
            rounds,
        })
    }
}

impl Round {
    /// What tells the change that it reviewed from others, if the record has that.
    pub fn change(&self) -> Option<&str> {
        self.fingerprint.as_ref().map(|it| &*it.change).or(self.head.as_deref())
    }

    /// Whether it has more seats than the settings can give. The sets of a role double with each.
    pub fn is_overfull(&self) -> bool {
        let most = limits::REVIEWERS_PER_ROLE as usize;
        let seats = |role| self.reviewers.iter().filter(|it| it.role == role).count();
        self.reviewers.len() > most * limits::ROLES
            || (self.reviewers.iter()).any(|seat| seats(seat.role.as_str()) > most)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.reviewers.iter().flat_map(|seat| &seat.findings)
    }
}

impl Hearing {
    /// See [`Reviewer::model`].
    pub fn model(&self) -> Option<&String> {
        let substitute = self.model_reported.as_ref().filter(|_| !self.model_confirmed);
        substitute.or(self.model_asked.as_ref())
    }
}

impl Reviewer {
    /// The model that it counts as: the one asked for, unless another answered.
    pub fn model(&self) -> Option<&String> {
        let substitute = self.model_reported.as_ref().filter(|_| !self.model_confirmed);
        substitute.or(self.model_asked.as_ref())
    }

    pub fn failed(&self) -> bool {
        self.passed == Some(false)
    }
}
