//! What a run freezes when it starts: its phases with every seat filled and every text put in.
//!
//! A stored run is matched to a command by the digest of this plan's JSON. Renaming or reordering a
//! field or a variant changes that digest, and finished runs would then be paid for again.

use serde::{Deserialize, Serialize};

use super::inputs::InputValues;
use crate::agents::Gate;
use crate::agents::runners::{Admitted, AgentSpec, admit};
use crate::base::{Class, CommitId, Lineage, Result, Route, Severity, text};
use crate::config::Machine;
use crate::run::PhaseKind;

/// How many merges a `merge` phase asks for.
pub const MERGES: usize = 3;
/// How many steps a `refine` phase has.
pub const REFINEMENTS: usize = 3;
/// How a note begins when a family assesses answers although it wrote one.
pub const LOST_INDEPENDENCE: &str = "independence is lost";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelinePlan {
    pub(super) id: String,
    pub(super) name: Option<String>,
    pub(super) source: String,
    pub(super) machine: Machine,
    pub(super) inputs: InputValues,
    pub(super) phases: Vec<PlannedPhase>,
    /// Left out at its default, so that the digests of earlier plans hold.
    #[serde(default, skip_serializing_if = "is_default_severity")]
    pub(super) block_on: Severity,
}

fn is_default_severity(block_on: &Severity) -> bool {
    *block_on == Severity::default()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedPhase {
    pub id: String,
    pub kind: PhaseKind,
    pub title: Option<String>,
    pub task: String,
    /// The keys of the inputs that it is shown beside its task.
    pub inputs: Vec<String>,
    /// The positions of the earlier phases that it is shown.
    pub sees: Vec<usize>,
    pub work: PhaseWork,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<FrozenCode>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PhaseWork {
    /// A doer writes, and revises until the jury passes it or the rounds run out.
    Write {
        doer: PlannedSeat,
        jury: Option<Jury>,
        rounds: u32,
    },
    /// A jury votes once on a text that exists.
    Judge {
        artifact: ArtifactSource,
        jury: Jury,
    },
    /// One for each of [`REFINEMENTS`] steps. Any of them stands in for another.
    Refine(Vec<PlannedSeat>),
    FanOut(Vec<PlannedSeat>),
    /// `documents` is the most that it can be given.
    CrossReview {
        scorers: Vec<PlannedSeat>,
        documents: usize,
    },
    /// The first [`MERGES`] of these merge, those that failed earlier in the run coming last. The
    /// rest stand in.
    Merge(Vec<PlannedSeat>),
    /// The first of these that has not failed earlier in the run arbitrates. The rest stand in.
    Arbitrate(Vec<PlannedSeat>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedSeat {
    pub class: Option<Class>,
    pub route: Route,
    /// The family of the model to be asked.
    pub lineage: Option<Lineage>,
    /// Whether the file left the family open, which keeps its approval from a cross-lineage gate.
    pub is_any: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Jury {
    pub require: Option<u32>,
    pub cross_lineage: bool,
    /// Each with its place among the file's candidates.
    pub voters: Vec<(u32, PlannedSeat)>,
    /// Asked only when the voters split.
    pub tiebreak: Option<(u32, PlannedSeat)>,
}

/// What a `review_only` phase judges.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ArtifactSource {
    /// The output of an earlier phase.
    Phase {
        position: usize,
        name: String,
    },
    Fixed(Artifact),
}

/// A text from outside the pipeline, to be judged: a file, a diff or the inputs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub text: String,
    /// The text with line numbers, where it has none of its own.
    pub numbered: Option<String>,
    /// The files that a finding can cite.
    pub files: Vec<String>,
    /// Changed files that are binary or excluded.
    pub unread: Vec<String>,
    /// The commit that a diff leads to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<CommitId>,
}

/// For `repository: true`, the repository as it was when the run began. Seats with tools get a
/// checkout of `head`, and the others get `files`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrozenCode {
    pub head: CommitId,
    /// The files that the inputs or the task name.
    pub files: Vec<NamedText>,
    /// Named files that no model is shown: secrets, binary or excluded files, and what is over the
    /// limit.
    pub unread: Vec<String>,
    /// The patterns of `review.not_secret`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_secret: Vec<String>,
}

/// A text under the name that briefs and the record give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedText {
    pub name: String,
    pub text: String,
}

impl NamedText {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

impl Artifact {
    /// The text as reviewers see it.
    pub fn shown_text(&self) -> &str {
        self.numbered.as_ref().unwrap_or(&self.text)
    }
}

impl PlannedSeat {
    pub fn admit(&self, machine: &Machine) -> Result<Admitted> {
        let spec = AgentSpec {
            class: self.class.clone(),
            model: Some(self.route.clone()),
            via: None,
            host_run: false,
        };
        admit(machine, spec)
    }

    /// The class with its model beside it: `middle (anthropic/opus)`.
    pub fn label(&self) -> String {
        match &self.class {
            Some(class) => format!("{class} ({})", self.route),
            None => self.route.to_string(),
        }
    }

    /// Whether its family wrote an answer in one of `phases`.
    pub fn has_written_in(&self, phases: &[PlannedPhase]) -> bool {
        let mut writers = phases.iter().flat_map(|phase| phase.work.writers());
        self.lineage.is_some() && writers.any(|writer| writer.lineage == self.lineage)
    }
}

fn labels<'a>(seats: impl IntoIterator<Item = &'a PlannedSeat>) -> String {
    seats.into_iter().map(PlannedSeat::label).collect::<Vec<_>>().join(", ")
}

impl Jury {
    pub fn gate(&self, doer: Option<&Lineage>) -> Gate {
        Gate {
            require: self.require,
            cross_lineage: self.cross_lineage,
            doers: doer.into_iter().cloned().collect(),
        }
    }

    fn seats(&self) -> impl Iterator<Item = &PlannedSeat> {
        self.voters.iter().chain(&self.tiebreak).map(|(_, seat)| seat)
    }
}

impl PhaseWork {
    /// Every seat that it may ask, apart from the authors of what it is given.
    pub fn seats(&self) -> Vec<&PlannedSeat> {
        match self {
            Self::Write { doer, jury, .. } => {
                let mut seats = vec![doer];
                seats.extend(jury.iter().flat_map(Jury::seats));
                seats
            }
            Self::Judge { jury, .. } => jury.seats().collect(),
            Self::Refine(seats)
            | Self::FanOut(seats)
            | Self::CrossReview { scorers: seats, .. }
            | Self::Merge(seats)
            | Self::Arbitrate(seats) => seats.iter().collect(),
        }
    }

    /// The text from outside the pipeline that it judges.
    pub fn artifact(&self) -> Option<&Artifact> {
        match self {
            Self::Judge { artifact: ArtifactSource::Fixed(artifact), .. } => Some(artifact),
            _ => None,
        }
    }

    /// The seats that write answers in it.
    fn writers(&self) -> &[PlannedSeat] {
        match self {
            Self::Write { doer, .. } => std::slice::from_ref(doer),
            Self::FanOut(seats) => seats,
            _ => &[],
        }
    }

    /// The seats that score, merge or arbitrate other seats' answers, if nobody fails.
    pub fn assessors(&self) -> &[PlannedSeat] {
        match self {
            Self::CrossReview { scorers, .. } => scorers,
            Self::Merge(seats) | Self::Arbitrate(seats) => {
                &seats[..self.most_calls().min(seats.len())]
            }
            _ => &[],
        }
    }

    /// Says that `who`, among its assessors, is of a family that wrote an answer.
    pub fn lost_independence_note(&self, who: &str) -> String {
        let does = match self {
            Self::CrossReview { .. } => "scores",
            Self::Merge(_) => "merges",
            _ => "arbitrates",
        };
        format!("{LOST_INDEPENDENCE}, because a family that wrote an answer also {does}: {who}")
    }

    fn most_calls(&self) -> usize {
        match self {
            Self::Write { jury: Some(_), rounds, .. } => self.seats().len() * *rounds as usize,
            // A critique, a revision and a score for each.
            Self::CrossReview { documents, .. } => 3 * documents,
            Self::Refine(_) => REFINEMENTS,
            Self::Merge(_) => MERGES,
            Self::Arbitrate(_) => 1,
            Self::Write { jury: None, .. } | Self::Judge { .. } | Self::FanOut(_) => {
                self.seats().len()
            }
        }
    }

    fn outline(&self) -> String {
        match self {
            Self::Write { doer, jury: None, .. } => format!("{} writes", doer.label()),
            Self::Write { doer, jury: Some(jury), rounds } => format!(
                "{} writes; reviewed by {}; at most {}",
                doer.label(),
                labels(jury.seats()),
                text::count(*rounds as usize, "round")
            ),
            Self::Judge { jury, .. } => format!("reviewed by {}", labels(jury.seats())),
            Self::CrossReview { scorers, .. } => {
                format!("the authors; scored by {}", labels(scorers))
            }
            Self::Refine(seats)
            | Self::FanOut(seats)
            | Self::Merge(seats)
            | Self::Arbitrate(seats) => labels(seats.iter().take(self.most_calls())),
        }
    }
}

impl PipelinePlan {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The texts from outside the pipeline that it judges.
    pub(super) fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.phases.iter().filter_map(|phase| phase.work.artifact())
    }

    /// Whether both plans are about the same inputs, files and diffs.
    pub(super) fn has_same_texts(&self, other: &Self) -> bool {
        let ours = self.artifacts().map(|artifact| &artifact.text);
        let theirs = other.artifacts().map(|artifact| &artifact.text);
        self.inputs == other.inputs && ours.eq(theirs)
    }

    /// A sentence for each phase in which a family assesses answers, although it wrote one of them.
    pub fn lost_independence(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (position, phase) in self.phases.iter().enumerate() {
            let earlier = &self.phases[..position];
            let assessors = phase.work.assessors().iter();
            let who = labels(assessors.filter(|seat| seat.has_written_in(earlier)));
            if !who.is_empty() {
                notes.push(format!("{}: {}", phase.id, phase.work.lost_independence_note(&who)));
            }
        }
        notes
    }

    /// The calls of the longest way through, not counting a stand-in or an unreadable answer that is
    /// asked for again.
    pub fn most_calls(&self) -> usize {
        self.phases.iter().map(|phase| phase.work.most_calls()).sum()
    }

    /// Each phase's id and kind, and who does what in it.
    pub fn outline(&self) -> Vec<(&str, PhaseKind, String)> {
        let phases = self.phases.iter();
        phases.map(|phase| (phase.id.as_str(), phase.kind, phase.work.outline())).collect()
    }

    /// The same for two plans only if they would put the same questions to the same models.
    pub fn digest(&self) -> String {
        text::digest(serde_json::to_vec(self).unwrap_or_default())
    }
}
