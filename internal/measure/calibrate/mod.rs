//! Scoring models on labelled cases, with the briefs and the readers that a run uses.

mod finding_score;
mod hosting;
mod judge;
mod judge_score;
mod reviewer_score;
mod reviewers;
mod scratch;
mod selection;
#[cfg(test)]
mod simulation;
mod sitting;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

pub use finding_score::{ByFinding, Estimate, FindingScore};
pub use hosting::{Waiting, receive};
pub use judge::{JudgeResult, judge};
pub use reviewer_score::Accuracy;
pub use reviewers::{ReviewersResult, reviewers};
pub use sitting::Sitting;

use self::sitting::Answered;
use super::corpus::{Corpus, Label};
use super::usage::{Meter, Usage};
use crate::agents::CallResult;
use crate::agents::runners::{self, Admitted, Wanted};
use crate::base::{Class, Result, Route};
use crate::config::Resolved;
use crate::git::Repo;
use crate::run::store::Home;
use crate::run::{Reporter, Spent};

pub struct Setup<'a> {
    pub resolved: &'a Resolved,
    pub corpus: Corpus,
    /// Where the cases that name commits find them.
    pub repo: Option<&'a Repo>,
    pub home: &'a Home,
    /// Whether to set aside the answers of an unfinished calibration.
    pub again: bool,
    /// How many cases to take, as evenly by label as can be.
    pub sample: Option<usize>,
    /// Whether the caller makes the calls, one `step` at a time.
    pub is_step: bool,
    pub reporter: &'a Reporter,
}

/// How far a calibration has got.
pub enum Progress<T> {
    /// Close the sitting once the score has been shown. Until then, asking again costs nothing.
    Scored(T, Sitting),
    Waiting(Box<Waiting>),
}

impl<T> Progress<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Progress<U> {
        match self {
            Self::Scored(score, sitting) => Progress::Scored(change(score), sitting),
            Self::Waiting(waiting) => Progress::Waiting(waiting),
        }
    }
}

/// What every calibration reports, whatever it scored.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// Null for the starter corpus, which is model-labelled.
    pub corpus: Option<String>,
    pub cases: usize,
    pub bad: usize,
    pub good: usize,
    pub spent: Spent,
    /// The directory of the briefs and returns.
    pub answers: PathBuf,
    /// By case name, its directory in `answers`. On disk nothing links the two.
    pub case_dirs: BTreeMap<String, String>,
}

/// A model that was scored, and what its answers took.
#[derive(Debug, Serialize)]
pub struct Candidate {
    pub class: Class,
    pub model: Route,
    /// Another model, if one answered any of its calls. The figures are then that one's.
    pub answered_as: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
}

impl Setup<'_> {
    fn admit(&self, class: &Class) -> Result<Admitted> {
        let settings = &self.resolved.settings;
        let wanted = Wanted {
            class: Some(class.clone()),
            model: Some(settings.review.model(class)?.clone()),
            via: None,
            host_run: self.is_step,
        };
        let agent = runners::admit(&settings.machine, wanted)?;
        agent.ready()?;
        Ok(agent)
    }

    fn summary<T>(&self, sitting: &Sitting, answered: &[Answered<T>], spent: Spent) -> Summary {
        let cases = &self.corpus.cases;
        let bad = cases.iter().filter(|case| case.label == Label::Bad).count();
        Summary {
            corpus: self.corpus.file.clone(),
            cases: cases.len(),
            bad,
            good: cases.len() - bad,
            spent,
            answers: sitting.answers_dir().to_owned(),
            case_dirs: answered.iter().map(|it| (it.case.name.clone(), it.id.clone())).collect(),
        }
    }
}

impl Candidate {
    fn new<'a, T: 'a>(
        class: &Class,
        agent: &Admitted,
        slots: impl Iterator<Item = &'a CallResult<T>>,
    ) -> Self {
        let (mut meter, mut answered_as) = (Meter::default(), None);
        for slot in slots {
            meter.add(slot.agent.seconds, slot.agent.cost_usd);
            answered_as = answered_as.or(slot.agent.substitute());
        }
        Self {
            answered_as: answered_as.map(str::to_owned),
            class: class.clone(),
            model: agent.route().clone(),
            usage: meter.finish(),
        }
    }

    /// `middle (anthropic/opus)`.
    pub fn label(&self) -> String {
        match &self.answered_as {
            Some(other) => format!("{other}, in place of {}", self.class),
            None => format!("{} ({})", self.class, self.model),
        }
    }
}
