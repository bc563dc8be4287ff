//! The record of a pipeline run. These types are the public JSON: add to them, never rename.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, FindingInRun, FindingStatus};
use super::finding_json;
use super::header::{Agent, Awaiting, Cause, Kind, Spent, Status, Stop};
use crate::base::{Location, Role, RunId};
use crate::config::Pace;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PipelineRun {
    pub schema_version: u32,
    pub kind: Kind,
    pub run: RunId,
    /// The `id` in the pipeline's file.
    pub pipeline: String,
    pub name: Option<String>,
    /// The file's path, or `bundled:NAME`.
    pub source: String,
    /// A digest of the pipeline's name and inputs as they were typed.
    pub command_digest: String,
    /// A digest of all that the run froze: phases, seats, inputs and artifacts.
    pub plan_digest: String,
    pub status: Status,
    pub stop: Option<Stop>,
    /// The user's worktree.
    pub worktree: PathBuf,
    #[schemars(with = "String")]
    pub started: Timestamp,
    /// When the state was last written.
    #[schemars(with = "String")]
    pub updated: Timestamp,
    /// The file that gets its text, if `--output` named one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<PathBuf>,
    /// The inputs that were read from files.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub input_files: BTreeMap<String, PathBuf>,
    pub pace: Pace,
    pub spent: Spent,
    pub awaiting: Vec<Awaiting>,
    /// Every phase of the pipeline. One that was not reached has no rounds.
    pub phases: Vec<Phase>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PhaseKind {
    Plan,
    Review,
    ReviewOnly,
    Refine,
    FanOut,
    CrossReview,
    Merge,
    Arbitrate,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Phase {
    pub id: String,
    pub kind: PhaseKind,
    pub title: Option<String>,
    /// Null until the phase has ended.
    pub passed: Option<bool>,
    /// The phase's text; of a phase that failed, the text that was turned down.
    pub output: Option<String>,
    /// A file that holds `output`.
    pub output_file: Option<PathBuf>,
    /// The sections that an arbiter marked.
    pub needs_human_review: Vec<String>,
    /// Files of a diff that its reviewers were not shown, being binary or excluded.
    pub unread: Vec<String>,
    pub rounds: Vec<PhaseRound>,
}

/// A draft and the vote on it, or one step of a panel's phase.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PhaseRound {
    pub round: u32,
    /// What a panel does in this round, such as `critique`.
    pub step: Option<String>,
    /// What the gate decided; null while the round is open, and where there is no gate.
    pub passed: Option<bool>,
    pub doers: Vec<Contribution>,
    pub reviewers: Vec<Contribution>,
    /// What else a reader should know, such as a dropped approval or a dropped seat.
    pub notes: Vec<String>,
}

/// One seat's part in a round.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Contribution {
    pub role: Role,
    pub index: u32,
    #[serde(flatten)]
    pub agent: Agent,
    pub brief: PathBuf,
    #[serde(rename = "return")]
    pub return_path: PathBuf,
    /// The names of the texts in its brief, in the order that it was shown them.
    pub saw: Vec<String>,
    /// The name that later briefs give to what it wrote.
    pub wrote: Option<String>,
    pub answered: bool,
    /// The verdict word in capitals; null with no verdict, and for a seat that gives none.
    pub verdict: Option<String>,
    pub passed: Option<bool>,
    /// The defects that a reviewer found.
    #[serde(with = "finding_json::pipeline")]
    #[schemars(with = "Vec<finding_json::pipeline::Json>")]
    pub findings: Vec<Finding>,
    /// Remarks that the reviewer did not count as findings.
    pub notes: Option<String>,
    pub score: Option<Score>,
}

/// An outsider's rating of a document, each figure from 1 to 10.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub completeness: f64,
    pub accuracy: f64,
    pub balance: f64,
    pub actionability: f64,
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "completeness {}, accuracy {}, balance {}, actionability {}",
            self.completeness, self.accuracy, self.balance, self.actionability
        )
    }
}

impl PhaseKind {
    pub const ALL: [Self; 8] = [
        Self::Plan,
        Self::Review,
        Self::ReviewOnly,
        Self::Refine,
        Self::FanOut,
        Self::CrossReview,
        Self::Merge,
        Self::Arbitrate,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl PhaseRound {
    /// Its step, or else `round 2`.
    pub fn name(&self) -> String {
        match &self.step {
            Some(step) => step.clone(),
            None => format!("round {}", self.round),
        }
    }

    /// Whether it has got as far as a vote on a text.
    pub fn is_vote(&self) -> bool {
        self.step.is_none() && !self.reviewers.is_empty()
    }

    pub fn seats(&self) -> impl Iterator<Item = &Contribution> {
        self.doers.iter().chain(&self.reviewers)
    }
}

/// A finding in a pipeline, with its phase and round, its reviewer and what became of it.
pub type PipelineFindingView<'a> = FindingInRun<'a, (&'a Phase, &'a PhaseRound), &'a Contribution>;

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
                        views.push(FindingInRun {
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

    /// The last phase that has begun.
    pub fn reached(&self) -> Option<&Phase> {
        self.phases.iter().rfind(|phase| !phase.rounds.is_empty())
    }

    /// Whether an arbiter has left sections of its text for a person to settle.
    pub fn needs_human_review(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.cause == Cause::NeedsHuman)
    }

    /// The work that waits for a person, and whether that is a vote and not a text.
    pub fn for_a_person(&self) -> Option<(&Awaiting, bool)> {
        let entry = self.awaiting.iter().find(|entry| entry.is_for_a_person())?;
        Some((entry, self.is_persons_vote(&entry.return_path)))
    }

    /// Whether the run awaits a person's vote at `return_path`.
    pub fn is_persons_vote(&self, return_path: &Path) -> bool {
        let round = self.reached().and_then(|phase| phase.rounds.last());
        round.is_some_and(PhaseRound::is_vote)
            && self
                .awaiting
                .iter()
                .any(|entry| entry.is_for_a_person() && entry.return_path == return_path)
    }

    /// The text that the run hands over: that of a pass, or an arbiter's with its marks. A text
    /// that reviewers turned down is none.
    pub fn deliverable(&self) -> Option<&str> {
        let phase = self.reached()?;
        let is_marked = self.status == Status::Failed && !phase.needs_human_review.is_empty();
        if self.status != Status::Passed && !is_marked {
            return None;
        }
        phase.output.as_deref()
    }

    /// The record as scripts see it, with absolute paths.
    pub fn published(&self, dir: &Path) -> Self {
        let mut run = self.clone();
        let mut paths: Vec<&mut PathBuf> = Vec::new();
        for entry in &mut run.awaiting {
            paths.extend([&mut entry.brief, &mut entry.return_path]);
        }
        for phase in &mut run.phases {
            paths.extend(&mut phase.output_file);
            for round in &mut phase.rounds {
                for seat in round.doers.iter_mut().chain(&mut round.reviewers) {
                    paths.extend([&mut seat.brief, &mut seat.return_path]);
                }
            }
        }
        for path in paths {
            *path = dir.join(&path);
        }
        run
    }
}
