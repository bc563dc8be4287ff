//! What each seat is told. Nothing in a brief is ever clipped: one that does not fit is refused.

use serde::Serialize;
use serde_json::json;

use super::plan::Phase;
use crate::review::brief::render;
use crate::runner::Admitted;
use crate::shared::{Error, Result, Role, Stage};

/// What our own words add to a brief, about.
pub const FRAME: usize = 2800;
/// Room for the return path, and for a second ask.
const SLACK: usize = 900;

/// A text under the name that briefs and the record give it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Named {
    pub name: String,
    pub text: String,
}

impl Named {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Write,
    Redraft,
    Vote,
    Improve,
    Challenge,
    Freeze,
    Answer,
    Critique,
    Revise,
    Score,
    Merge,
    Arbitrate,
}

impl Job {
    /// Its name, and what it asks for.
    pub fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Write => ("write", include_str!("templates/write.md")),
            Self::Redraft => ("redraft", include_str!("templates/redraft.md")),
            Self::Vote => ("vote", include_str!("templates/vote.md")),
            Self::Improve => ("improve", include_str!("templates/improve.md")),
            Self::Challenge => ("challenge", include_str!("templates/challenge.md")),
            Self::Freeze => ("freeze", include_str!("templates/freeze.md")),
            Self::Answer => ("answer", include_str!("templates/answer.md")),
            Self::Critique => ("critique", include_str!("templates/critique.md")),
            Self::Revise => ("revise", include_str!("templates/revise.md")),
            Self::Score => ("score", include_str!("templates/score.md")),
            Self::Merge => ("merge", include_str!("templates/merge.md")),
            Self::Arbitrate => ("arbitrate", include_str!("templates/arbitrate.md")),
        }
    }

    pub fn name(self) -> &'static str {
        self.wording().0
    }

    pub fn is_review(self) -> bool {
        matches!(self, Self::Vote | Self::Critique | Self::Score)
    }

    pub fn role(self) -> Role {
        if self.is_review() {
            Role::reviewer()
        } else {
            Role::doer()
        }
    }

    /// Whether the phase's task is something to work on, and not an order to carry out. Quoting it
    /// also keeps a verdict in an input from counting when a reviewer echoes its brief.
    fn quotes_task(self) -> bool {
        self.is_review() || matches!(self, Self::Improve | Self::Challenge | Self::Freeze)
    }
}

pub fn write(phase: &Phase, job: Job, texts: &[Named], agent: &Admitted) -> Result<String> {
    let values = json!({
        "title": phase.title.as_ref().unwrap_or(&phase.id).split_whitespace().collect::<Vec<_>>(),
        "task": phase.task.trim(), "quote_task": job.quotes_task(),
        "texts": texts, "job": job.wording().1, "is_vote": job == Job::Vote,
    });
    let brief = render(include_str!("templates/brief.md"), values)?;
    check_fits(brief.len(), &phase.id, agent).map(|()| brief)
}

pub fn check_fits(bytes: usize, phase: &str, agent: &Admitted) -> Result<()> {
    let (bytes, limit) = (bytes + SLACK, agent.prompt_limit());
    if bytes <= limit {
        return Ok(());
    }
    let (route, provider) = (agent.route(), agent.route().provider());
    Err(Error::refused(
        Stage::Pipeline,
        format!(
            "phase {phase} has a brief of {bytes} bytes for {route}, whose prompt limit is {limit}"
        ),
        format!(
            "show the phase less text, or raise providers.{provider}.context_tokens if the model \
             takes more; a run that has begun takes neither without --again"
        ),
    ))
}
