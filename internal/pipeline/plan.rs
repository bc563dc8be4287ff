//! What a run freezes when it starts: its phases with every seat filled and every text put in.

use serde::{Deserialize, Serialize};

use super::code::Code;
use super::inputs::Values;
use crate::agents::Gate;
use crate::agents::runners::{Admitted, Wanted, admit};
use crate::base::{Class, CommitId, Lineage, Result, Route, Severity, text};
use crate::config::Machine;
use crate::run::PhaseKind;

/// How many merges a `merge` phase asks for.
pub const MERGES: usize = 3;
/// How many steps a `refine` phase has.
pub const REFINEMENTS: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub(super) id: String,
    pub(super) name: Option<String>,
    pub(super) source: String,
    pub(super) machine: Machine,
    pub(super) inputs: Values,
    pub(super) phases: Vec<Phase>,
    /// Left out at its usual value, so that the digests of earlier plans hold.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub(super) block_on: Severity,
}

fn is_usual(block_on: &Severity) -> bool {
    *block_on == Severity::default()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phase {
    pub id: String,
    pub kind: PhaseKind,
    pub title: Option<String>,
    pub task: String,
    /// The inputs that it is shown beside its task.
    pub inputs: Vec<String>,
    /// The positions of the earlier phases that it is shown.
    pub sees: Vec<usize>,
    pub work: Work,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<Code>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// A doer writes, and revises until the jury passes it or the rounds run out.
    Write {
        doer: Seat,
        jury: Option<Jury>,
        rounds: u32,
    },
    Judge {
        artifact: Artifact,
        jury: Jury,
    },
    /// One for each of [`REFINEMENTS`] steps. Any of them stands in for another.
    Refine(Vec<Seat>),
    FanOut(Vec<Seat>),
    /// `documents` is the most that it can be given.
    CrossReview {
        scorers: Vec<Seat>,
        documents: usize,
    },
    /// The first [`MERGES`] of these merge, those that failed earlier in the run coming last. The rest stand in.
    Merge(Vec<Seat>),
    /// The first of these that has not failed earlier in the run arbitrates. The rest stand in.
    Arbitrate(Vec<Seat>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seat {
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
    pub voters: Vec<(u32, Seat)>,
    /// Asked only when the voters split.
    pub tiebreak: Option<(u32, Seat)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Artifact {
    Phase { position: usize, name: String },
    Fixed(Exhibit),
}

/// A text from outside the pipeline, to be judged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exhibit {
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

impl Seat {
    pub fn admit(&self, machine: &Machine) -> Result<Admitted> {
        let wanted = Wanted {
            class: self.class.clone(),
            model: Some(self.route.clone()),
            via: None,
            host_run: false,
        };
        admit(machine, wanted)
    }

    /// The class with its model beside it: `middle (anthropic/opus)`.
    pub fn label(&self) -> String {
        match &self.class {
            Some(class) => format!("{class} ({})", self.route),
            None => self.route.to_string(),
        }
    }
}

impl Jury {
    pub fn gate(&self, doer: Option<&Lineage>) -> Gate {
        Gate {
            require: self.require,
            cross_lineage: self.cross_lineage,
            doers: Vec::from_iter(doer.cloned()),
        }
    }

    fn seats(&self) -> impl Iterator<Item = &Seat> {
        let seats = self.voters.iter().chain(&self.tiebreak);
        seats.map(|(_, seat)| seat)
    }
}

impl Work {
    /// Every seat that it may ask, apart from the authors of what it is given.
    pub fn seats(&self) -> Vec<&Seat> {
        match self {
            Self::Write { doer, jury, .. } => {
                let voters = jury.iter().flat_map(Jury::seats);
                std::iter::once(doer).chain(voters).collect()
            }
            Self::Judge { jury, .. } => jury.seats().collect(),
            Self::Refine(seats)
            | Self::FanOut(seats)
            | Self::CrossReview { scorers: seats, .. }
            | Self::Merge(seats)
            | Self::Arbitrate(seats) => seats.iter().collect(),
        }
    }

    /// The families that write answers in it.
    pub fn writers(&self) -> impl Iterator<Item = &Lineage> {
        let seats = match self {
            Self::Write { doer, .. } => std::slice::from_ref(doer),
            Self::FanOut(seats) => seats,
            _ => &[],
        };
        seats.iter().flat_map(|seat| &seat.lineage)
    }

    /// The seats that weigh other seats' answers if nobody fails, and what they do.
    pub fn weighers(&self) -> (&[Seat], &'static str) {
        match self {
            Self::CrossReview { scorers, .. } => (scorers, "scores"),
            Self::Merge(seats) => (&seats[..MERGES.min(seats.len())], "merges"),
            Self::Arbitrate(seats) => (&seats[..1.min(seats.len())], "arbitrates"),
            _ => (&[], ""),
        }
    }

    fn most_calls(&self) -> usize {
        match self {
            Self::Write { jury: Some(_), rounds, .. } => self.seats().len() * *rounds as usize,
            Self::CrossReview { documents, .. } => 3 * documents,
            Self::Refine(_) => REFINEMENTS,
            Self::Merge(_) => MERGES,
            Self::Arbitrate(_) => 1,
            _ => self.seats().len(),
        }
    }

    fn outline(&self) -> String {
        let list = |seats: &mut dyn Iterator<Item = &Seat>| {
            seats.map(Seat::label).collect::<Vec<_>>().join(", ")
        };
        match self {
            Self::Write { doer, jury: None, .. } => format!("{} writes", doer.label()),
            Self::Write { doer, jury: Some(jury), rounds } => format!(
                "{} writes; reviewed by {}; at most {}",
                doer.label(),
                list(&mut jury.seats()),
                text::count(*rounds as usize, "round")
            ),
            Self::Judge { jury, .. } => format!("reviewed by {}", list(&mut jury.seats())),
            Self::CrossReview { scorers, .. } => {
                format!("the authors; scored by {}", list(&mut scorers.iter()))
            }
            Self::Refine(seats)
            | Self::FanOut(seats)
            | Self::Merge(seats)
            | Self::Arbitrate(seats) => list(&mut seats.iter().take(self.most_calls())),
        }
    }
}

impl Plan {
    /// The texts from outside the pipeline that it judges.
    pub(super) fn exhibits(&self) -> impl Iterator<Item = &Exhibit> {
        self.phases.iter().filter_map(|phase| match &phase.work {
            Work::Judge { artifact: Artifact::Fixed(exhibit), .. } => Some(exhibit),
            _ => None,
        })
    }

    /// Whether both plans are about the same inputs, files and diffs.
    pub(super) fn has_the_texts_of(&self, other: &Self) -> bool {
        self.inputs == other.inputs
            && self.exhibits().map(|it| &it.text).eq(other.exhibits().map(|it| &it.text))
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// A sentence for each phase in which a family weighs answers, although it wrote one of them.
    pub fn lost_independence(&self) -> Vec<String> {
        let (mut writers, mut lost) = (Vec::new(), Vec::new());
        for Phase { id, work, .. } in &self.phases {
            let (seats, does) = work.weighers();
            let insiders = seats
                .iter()
                .filter(|seat| seat.lineage.as_ref().is_some_and(|it| writers.contains(&it)));
            let who = insiders.map(Seat::label).reduce(|all, next| format!("{all}, {next}"));
            lost.extend(who.map(|who| format!("{id}: {}", not_independent(&who, does))));
            writers.extend(work.writers());
        }
        lost
    }

    /// The calls of the longest way through, not counting a stand-in or an unreadable answer asked for again.
    pub fn most_calls(&self) -> usize {
        let calls = self.phases.iter().map(|phase| phase.work.most_calls());
        calls.sum()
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

pub fn not_independent(who: &str, does: &str) -> String {
    format!("independence is lost, because a family that wrote an answer also {does}: {who}")
}
