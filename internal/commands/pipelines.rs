//! Listing and checking pipelines, and reading their texts. Nothing here writes or calls.

use serde::Serialize;

use super::Engine;
use crate::base::{Error, Result, RunId, Stage, did_you_mean};
use crate::config::Flags;
use crate::pipeline::{self, Catalog, Command, Input, Planned, Source};
use crate::run::{self, Choice, Phase};

#[derive(Serialize)]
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
    fn of((name, source): (String, Result<Source>)) -> Self {
        let path = source.as_ref().ok().map(|source| source.path.clone());
        let (inputs, definition) = source
            .as_ref()
            .map(|it| (it.inputs(), it.definition().unwrap_or_default()))
            .unwrap_or_default();
        let (id, description, error) = match source.and_then(|source| source.heading()) {
            Ok((id, description)) => (Some(id), description, None),
            Err(error) => (None, None, Some(error.message)),
        };
        Self { name, id, source: path, inputs, definition, description, error }
    }
}

impl Engine {
    /// The repository's pipelines, and the bundled ones that they do not replace.
    pub fn pipelines(&self, config_ref: Option<&str>) -> Result<Vec<PipelineEntry>> {
        let mut sources = Catalog::new(&self.repo()?, config_ref).of_repository()?;
        for bundled in Source::bundled() {
            if sources.iter().all(|(name, _)| *name != bundled.name) {
                sources.push((bundled.name.clone(), Ok(bundled)));
            }
        }
        Ok(sources.into_iter().map(PipelineEntry::of).collect())
    }

    /// The listed pipeline with this name or id. A path is neither.
    pub fn pipeline(&self, id: &str) -> Result<PipelineEntry> {
        let mut all = self.pipelines(None)?;
        let found = all
            .iter()
            .position(|it| it.name == id)
            .or_else(|| all.iter().position(|it| it.id.as_deref() == Some(id)));
        let hint = did_you_mean(id, all.iter().map(|it| &*it.name));
        found.map(|at| all.swap_remove(at)).ok_or_else(|| {
            Error::refused(Stage::Pipeline, format!("there is no pipeline `{id}`"), hint)
        })
    }

    /// Plans the pipeline `name`, or each of the repository's. With `inputs`, it reads artifacts too.
    pub fn check_pipelines(
        &self,
        name: Option<&str>,
        inputs: &[Input],
        config_ref: Option<&str>,
    ) -> Result<Vec<Planned>> {
        let repo = self.repo()?;
        let catalog = Catalog::new(&repo, config_ref);
        let sources = match name {
            Some(name) => vec![catalog.find(name)],
            None => catalog.of_repository()?.into_iter().map(|(_, it)| it).collect(),
        };
        let inputs = Some(inputs).filter(|inputs| !inputs.is_empty());
        let plan = |source: Result<Source>| {
            pipeline::plan(&repo, &source?, inputs, config_ref, &Flags::default())
        };
        let plans: Vec<Planned> = sources.into_iter().map(plan).collect::<Result<_>>()?;
        plans.iter().for_each(|it| self.warn_of(&it.warnings));
        Ok(plans)
    }

    /// A phase of a run that has a text: the one with this id, or else the last.
    pub fn phase(&self, run: Option<&RunId>, id: Option<&str>) -> Result<Phase> {
        let dir = self.select(&self.repo()?, run, Choice::Pipeline)?;
        let run = run::load_pipeline(&dir)?.published(&dir.path);
        let is_meant = |phase: &&Phase| {
            id.map_or(phase.output.is_some(), |id| phase.id.eq_ignore_ascii_case(id.trim()))
        };
        let refuse = |message, hint| Err(Error::refused(Stage::Pipeline, message, hint));
        match (run.phases.iter().rfind(is_meant), id) {
            (Some(phase), _) if phase.output.is_some() => {
                if phase.passed != Some(true) {
                    self.reporter.warn(format!(
                        "phase {} did not pass; `implement status --run {}` says why",
                        phase.id, run.run
                    ));
                }
                Ok(phase.clone())
            }
            (None, Some(id)) => refuse(
                format!("run {} has no phase `{id}`", run.run),
                format!(
                    "its phases are {}",
                    Vec::from_iter(run.phases.iter().map(|it| &*it.id)).join(", ")
                ),
            ),
            _ => refuse(
                format!("run {} has not got to that text", run.run),
                format!("`implement status --run {}` says how far it is", run.run),
            ),
        }
    }

    /// What a command would run.
    pub fn preview_pipeline(&self, command: &Command) -> Result<Planned> {
        let planned = command.plan(&self.repo()?)?;
        self.warn_of(&planned.warnings);
        Ok(planned)
    }
}
