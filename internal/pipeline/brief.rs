//! What each seat is asked to do, and the brief that says so. No text in a brief is ever clipped:
//! a brief that does not fit is refused.

use serde_json::json;

use super::answers::must_delimit_text;
use super::plan::{FrozenCode, NamedText, PlannedPhase, PlannedSeat};
use crate::agents::prompts::render;
use crate::agents::runners::Admitted;
use crate::base::{Error, Result, Role, Stage, text};

/// About what our own words add to a brief.
pub const FRAME_BYTES: usize = 3200;
/// Room for the return path, and for asking a second time.
const SLACK_BYTES: usize = 900;
/// What the lines around one text take.
const WRAPPING_BYTES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum SeatJob {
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

impl SeatJob {
    /// What the record, progress lines and `IMPLEMENT_STEP` call it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The template of what it asks for.
    pub fn instructions(self) -> &'static str {
        match self {
            Self::Write => include_str!("templates/write.md"),
            Self::Redraft => include_str!("templates/redraft.md"),
            Self::Vote => include_str!("templates/vote.md"),
            Self::Improve => include_str!("templates/improve.md"),
            Self::Challenge => include_str!("templates/challenge.md"),
            Self::Freeze => include_str!("templates/freeze.md"),
            Self::Answer => include_str!("templates/answer.md"),
            Self::Critique => include_str!("templates/critique.md"),
            Self::Revise => include_str!("templates/revise.md"),
            Self::Score => include_str!("templates/score.md"),
            Self::Merge => include_str!("templates/merge.md"),
            Self::Arbitrate => include_str!("templates/arbitrate.md"),
        }
    }

    /// Whether the record lists its seats as reviewers, and not as doers.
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

/// One seat's work in a round.
#[derive(Clone)]
pub struct SeatTask {
    pub seat: PlannedSeat,
    pub index: u32,
    /// What it is shown.
    pub texts: Vec<NamedText>,
    /// The name for what it writes. Voters and scorers have none.
    pub output_name: Option<String>,
    /// How many of `texts` are documents to be compared.
    pub documents: usize,
    /// Who takes its place if it fails, in order.
    pub stand_ins: Vec<PlannedSeat>,
}

impl SeatTask {
    pub fn new(seat: &PlannedSeat, index: usize, texts: Vec<NamedText>) -> Self {
        Self {
            seat: seat.clone(),
            index: index as u32,
            texts,
            output_name: None,
            documents: 0,
            stand_ins: Vec::new(),
        }
    }

    pub fn writing(self, name: impl Into<String>) -> Self {
        Self { output_name: Some(name.into()), ..self }
    }

    pub fn with_stand_ins(self, stand_ins: &[&PlannedSeat]) -> Self {
        Self { stand_ins: stand_ins.iter().copied().cloned().collect(), ..self }
    }
}

pub struct SeatBrief {
    pub text: String,
    /// The names of the texts in it, in order.
    pub shown: Vec<String>,
    /// The repository's files that were named, and that a seat without tools is not given.
    pub left_out: Vec<String>,
}

impl SeatBrief {
    /// A seat without tools gets as many of the files of `code` as its prompt has room for.
    pub fn write(
        phase: &PlannedPhase,
        job: SeatJob,
        task: &SeatTask,
        code: Option<&FrozenCode>,
        agent: &Admitted,
    ) -> Result<Self> {
        let has_tools = agent.runner().has_tools();
        let mut texts = Vec::new();
        let mut left_out = Vec::new();
        if let Some(code) = code
            && !has_tools
        {
            let task_bytes = phase.task.len() + task.texts.iter().map(size_in_brief).sum::<usize>();
            let mut room =
                agent.prompt_limit().saturating_sub(FRAME_BYTES + SLACK_BYTES + task_bytes);
            left_out.extend(code.unread.iter().map(|path| format!("file {path}")));
            for file in &code.files {
                if size_in_brief(file) <= room {
                    room -= size_in_brief(file);
                    texts.push(file);
                } else {
                    left_out.push(file.name.clone());
                }
            }
        }
        texts.extend(&task.texts);
        let title = match job {
            SeatJob::Vote => "Review a text",
            _ => phase.title.as_ref().unwrap_or(&phase.id),
        };
        let values = json!({
            "title": text::one_line(title, 300),
            "task": phase.task.trim(),
            "quote_task": job.quotes_task(),
            "texts": texts,
            "job": render(job.instructions(), json!({ "documents": task.documents }))?,
            "has_checkout": code.is_some() && has_tools,
            "left_out": text::one_line(&left_out.join(", "), 300),
            "is_vote": job == SeatJob::Vote,
            "marks": must_delimit_text(agent.runner()) && task.output_name.is_some(),
        });
        let text = render(include_str!("templates/brief.md"), values)?;
        check_fits(text.len(), &phase.id, agent)?;
        let shown = texts.iter().map(|text| text.name.clone()).collect();
        Ok(Self { text, shown, left_out })
    }
}

fn size_in_brief(text: &NamedText) -> usize {
    text.text.len() + text.name.len() + WRAPPING_BYTES
}

/// Refuses a brief of `bytes` that `agent` could not take in.
pub fn check_fits(bytes: usize, phase: &str, agent: &Admitted) -> Result<()> {
    let bytes = bytes + SLACK_BYTES;
    let limit = agent.prompt_limit();
    if bytes <= limit {
        return Ok(());
    }
    let route = agent.route();
    let message = format!(
        "phase {phase} has a prompt of {bytes} bytes for {route}, whose prompt limit is {limit}"
    );
    let hint = format!(
        "show the phase less text, or raise providers.{}.context_tokens if the model takes more; \
         if the run has begun, also add --again",
        route.provider()
    );
    Err(Error::refused(Stage::Pipeline, message, hint))
}
