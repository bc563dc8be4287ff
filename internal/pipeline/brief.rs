//! What each seat is told. No text in a brief is ever clipped: one that does not fit is refused.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ask::Ask;
use super::code::Code;
use super::plan::Phase;
use super::prose::wants_marks;
use crate::agents::prompts::render;
use crate::agents::runners::Admitted;
use crate::base::{Error, Result, Role, Stage, text};

/// What our own words add to a brief, about.
pub const FRAME: usize = 3200;
/// Room for the return path, and for a second ask.
const SLACK: usize = 900;
/// What the lines around one text take.
const WRAPPING: usize = 100;

/// A text under the name that briefs and the record give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub text: String,
}

impl Named {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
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
        if self.is_review() { Role::reviewer() } else { Role::doer() }
    }

    /// Whether the phase's task is something to work on, and not an order to carry out. Quoting it
    /// also keeps a verdict in an input from counting when a reviewer echoes its brief.
    fn quotes_task(self) -> bool {
        self.is_review() || matches!(self, Self::Improve | Self::Challenge | Self::Freeze)
    }
}

pub struct Brief {
    pub text: String,
    /// The names of the texts in it, in order.
    pub saw: Vec<String>,
    /// The repository's files that were named, and that a seat without tools is not given.
    pub left_out: Vec<String>,
}

impl Brief {
    pub fn write(
        phase: &Phase,
        job: Job,
        ask: &Ask,
        code: Option<&Code>,
        agent: &Admitted,
    ) -> Result<Self> {
        let has_tools = agent.runner().has_tools();
        let size = |it: &Named| it.text.len() + it.name.len() + WRAPPING;
        let taken = FRAME + SLACK + phase.task.len() + ask.texts.iter().map(size).sum::<usize>();
        let (mut room, mut texts, mut left_out) =
            (agent.prompt_limit().saturating_sub(taken), Vec::new(), Vec::new());
        if let Some(code) = code.filter(|_| !has_tools) {
            left_out.extend(code.unread.iter().map(|path| format!("file {path}")));
            for file in &code.files {
                match room.checked_sub(size(file)) {
                    Some(rest) => {
                        room = rest;
                        texts.push(file);
                    }
                    None => left_out.push(file.name.clone()),
                }
            }
        }
        texts.extend(&ask.texts);
        let title = match job {
            Job::Vote => "Review a text",
            _ => phase.title.as_ref().unwrap_or(&phase.id),
        };
        let values = json!({
            "title": text::one_line(title, 300), "task": phase.task.trim(), "quote_task": job.quotes_task(),
            "texts": texts, "job": render(job.wording().1, json!({ "documents": ask.documents }))?,
            "has_checkout": code.is_some() && has_tools, "left_out": text::one_line(&left_out.join(", "), 300),
            "is_vote": job == Job::Vote, "marks": wants_marks(agent.runner()) && ask.writes.is_some(),
        });
        let text = render(include_str!("templates/brief.md"), values)?;
        check_fits(text.len(), &phase.id, agent)?;
        Ok(Self { text, saw: texts.iter().map(|it| it.name.clone()).collect(), left_out })
    }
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
