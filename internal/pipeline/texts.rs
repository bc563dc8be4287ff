//! The texts of a stored run that its record only points to, for a person to read.

use super::answers::parse_text;
use super::inputs::InputValues;
use super::plan::{ArtifactSource, PhaseWork, PipelinePlan};
use crate::base::limits::RETURN_BYTES;
use crate::base::{Result, text};
use crate::run::store::RunDir;
use crate::run::{Contribution, PipelineRun};

/// The inputs that a stored run was given.
pub fn inputs_of(dir: &RunDir) -> Result<InputValues> {
    Ok(dir.read_plan::<PipelinePlan>()?.inputs)
}

/// What a stored run was asked, each part with its name: its inputs, or else its first task.
pub fn request_of(dir: &RunDir) -> Result<Vec<(String, String)>> {
    let plan: PipelinePlan = dir.read_plan()?;
    if !plan.inputs.is_empty() {
        return Ok(plan.inputs.into_iter().collect());
    }
    match plan.phases.into_iter().find(|phase| !phase.task.trim().is_empty()) {
        Some(phase) => Ok(vec![("task".to_owned(), phase.task)]),
        None => Ok(Vec::new()),
    }
}

/// What a seat of a published record wrote, as it was passed on.
pub fn written_text(seat: &Contribution) -> Option<String> {
    if !seat.answered || seat.wrote.is_none() {
        return None;
    }
    let answer = text::read_file(&seat.return_path, RETURN_BYTES).ok()?;
    parse_text(&answer, seat.agent.runner?, true).ok()
}

/// What the phase that a run has reached puts before its seats.
pub struct PhaseTexts {
    pub task: String,
    /// What its jury votes on.
    pub submitted: Option<String>,
    /// Whether that is a file or a diff, which need not be Markdown.
    pub is_verbatim: bool,
}

/// `run` is a published record.
pub fn texts_of_reached_phase(dir: &RunDir, run: &PipelineRun) -> Option<PhaseTexts> {
    let plan: PipelinePlan = dir.read_plan().ok()?;
    let phase = run.reached()?;
    let planned = plan.phases.iter().find(|planned| planned.id == phase.id)?;
    let submitted = match &planned.work {
        PhaseWork::Judge { artifact: ArtifactSource::Fixed(artifact), .. } => {
            Some(artifact.text.clone())
        }
        PhaseWork::Judge { artifact: ArtifactSource::Phase { position, .. }, .. } => {
            run.phases.get(*position)?.output.clone()
        }
        _ => phase.rounds.last()?.doers.iter().find_map(written_text),
    };
    let is_verbatim = planned.work.artifact().is_some();
    Some(PhaseTexts { task: planned.task.clone(), submitted, is_verbatim })
}
