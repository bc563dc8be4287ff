//! Listing and checking pipelines, and reading the texts of their runs. Nothing here writes, or calls a model.

use std::collections::BTreeMap;

use serde::Serialize;

use super::context::Context;
use super::runs::select;
use crate::base::{Error, Result, RunId, Stage, did_you_mean};
use crate::config::Flags;
use crate::pipeline::{self, Catalog, Input, PipelineCommand, PipelineSource, Planned};
use crate::run::{self, Choice, Phase};

/// A line of `implement pipeline list`.
#[derive(Default, Serialize)]
pub struct PipelineEntry {
    pub name: String,
    pub id: Option<String>,
    pub source: Option<String>,
    pub description: Option<String>,
    /// The inputs that it names.
    pub inputs: Vec<String>,
    /// The whole file.
    #[serde(skip)]
    pub definition: serde_json::Value,
    /// Why it cannot be read.
    pub error: Option<String>,
}

impl PipelineEntry {
    fn new(name: String, source: Result<PipelineSource>) -> Self {
        let source = match source {
            Ok(source) => source,
            Err(error) => return Self { name, error: Some(error.message), ..Self::default() },
        };
        let mut entry = Self {
            name,
            source: Some(source.path.clone()),
            inputs: source.inputs(),
            definition: source.definition().unwrap_or_default(),
            ..Self::default()
        };
        match source.heading() {
            Ok((id, description)) => {
                entry.id = Some(id);
                entry.description = description;
            }
            Err(error) => entry.error = Some(error.message),
        }
        entry
    }
}

/// The repository's pipelines, and the bundled ones that they do not replace.
pub fn pipelines(context: &Context, config_ref: Option<&str>) -> Result<Vec<PipelineEntry>> {
    let mut entries = Vec::new();
    for (name, source) in Catalog::new(&context.repo()?, config_ref).of_repository()? {
        entries.push(PipelineEntry::new(name, source));
    }
    for bundled in PipelineSource::bundled() {
        if entries.iter().all(|entry| entry.name != bundled.name) {
            entries.push(PipelineEntry::new(bundled.name.clone(), Ok(bundled)));
        }
    }
    Ok(entries)
}

/// The listed pipeline with this name or id. A path is neither.
pub fn pipeline(context: &Context, id: &str) -> Result<PipelineEntry> {
    let mut entries = pipelines(context, None)?;
    let by_name = entries.iter().position(|entry| entry.name == id);
    let by_id = entries.iter().position(|entry| entry.id.as_deref() == Some(id));
    if let Some(position) = by_name.or(by_id) {
        return Ok(entries.swap_remove(position));
    }
    let hint = did_you_mean(id, entries.iter().map(|entry| entry.name.as_str()));
    Err(Error::refused(Stage::Pipeline, format!("there is no pipeline `{id}`"), hint))
}

/// Plans the pipeline `name`, or each of the repository's. With `inputs`, it reads artifacts too.
pub fn check_pipelines(
    context: &Context,
    name: Option<&str>,
    inputs: &[Input],
    config_ref: Option<&str>,
) -> Result<Vec<Planned>> {
    let repo = context.repo()?;
    let catalog = Catalog::new(&repo, config_ref);
    let sources = match name {
        Some(name) => vec![catalog.find(name)],
        None => catalog.of_repository()?.into_iter().map(|(_, source)| source).collect(),
    };
    let inputs = if inputs.is_empty() { None } else { Some(inputs) };
    let mut plans = Vec::new();
    for source in sources {
        plans.push(pipeline::plan(&repo, &source?, inputs, config_ref, &Flags::default())?);
    }
    for planned in &plans {
        context.warn_all(&planned.warnings);
    }
    Ok(plans)
}

/// What a command would run.
pub fn preview_pipeline(context: &Context, command: &PipelineCommand) -> Result<Planned> {
    let planned = command.plan(&context.repo()?)?;
    context.warn_all(&planned.warnings);
    Ok(planned)
}

/// The inputs of a pipeline's run; none for a review.
pub fn pipeline_inputs(context: &Context, run: &RunId) -> Result<BTreeMap<String, String>> {
    let dir = select(context, &context.repo()?, Some(run), Choice::Any)?;
    Ok(pipeline::inputs_of(&dir).unwrap_or_default())
}

/// A phase of a run that has a text: the one with this id, or else the last.
pub fn phase(context: &Context, run: Option<&RunId>, id: Option<&str>) -> Result<Phase> {
    let dir = select(context, &context.repo()?, run, Choice::Pipeline)?;
    let run = run::load_pipeline(&dir)?.published(&dir.path);
    let found = match id {
        Some(id) => run.phases.iter().rfind(|phase| phase.id.eq_ignore_ascii_case(id.trim())),
        None => run.phases.iter().rfind(|phase| phase.output.is_some()),
    };
    if let Some(id) = id
        && found.is_none()
    {
        let ids: Vec<&str> = run.phases.iter().map(|phase| phase.id.as_str()).collect();
        let message = format!("run {} has no phase `{id}`", run.run);
        let hint = format!("its phases are {}", ids.join(", "));
        return Err(Error::refused(Stage::Pipeline, message, hint));
    }
    let Some(phase) = found.filter(|phase| phase.output.is_some()) else {
        let message = format!("run {} has not written that text yet", run.run);
        let hint = format!("`implement status --run {}` says how far it is", run.run);
        return Err(Error::refused(Stage::Pipeline, message, hint));
    };
    if phase.passed != Some(true) {
        context.reporter.warn(format!(
            "phase {} did not pass; `implement status --run {}` says why",
            phase.id, run.run
        ));
    }
    Ok(phase.clone())
}
