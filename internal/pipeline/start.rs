//! What `pipeline run` means this time: a new run, an unfinished one, or one already answered.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::inputs::{self, Input, Value};
use super::plan::{Exhibit, Plan};
use super::walk::unreached;
use super::{Catalog, LockedRun, Output, Pipeline, Planned, Source, artifact, output, planner};
use crate::agents::Flow;
use crate::base::{Error, FileFilter, FindingId, Result, Stage, secrets, text};
use crate::config::Flags;
use crate::config::repository;
use crate::git::Repo;
use crate::run::store::{RunDir, Store};
use crate::run::{
    self, Ended, Event, Kind, Marking, Patience, PipelineRun, Reporter, SCHEMA_VERSION, Spent,
    Status,
};

/// A `pipeline run` command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    /// Its name or its path, as typed.
    pub pipeline: String,
    pub inputs: Vec<Input>,
    pub config_ref: Option<String>,
    pub again: bool,
    pub driving: Driving,
}

/// What may differ each time that a run is driven.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Driving {
    pub pace: Flags,
    /// Where the last phase's text goes; `None` leaves that as the run has it.
    pub output: Option<Output>,
}

impl Command {
    /// What makes two commands the same one, whatever their files now hold.
    fn digest(&self, catalog: &Catalog) -> String {
        let typed = self.inputs.iter().map(|input| match &input.value {
            Value::Text(text) => (&input.key, false, text.into()),
            Value::File(path) => (&input.key, true, path.to_string_lossy()),
        });
        let mut typed: Vec<_> = typed.collect();
        typed.sort();
        text::digest(serde_json::json!([catalog.identity(&self.pipeline), typed]).to_string())
    }

    /// The command that asks afresh what a stored run was asked.
    pub fn again(repo: &Repo, dir: &RunDir) -> Result<Self> {
        let Plan { source, inputs, .. } = dir.read_plan()?;
        let file = || repo.root.join(&source).to_string_lossy().into_owned();
        Ok(Self {
            pipeline: source.strip_prefix("bundled:").map_or_else(file, str::to_owned),
            inputs: inputs
                .into_iter()
                .map(|(key, text)| Input::text(key, text))
                .collect::<Result<_>>()?,
            config_ref: None,
            again: true,
            driving: Driving::default(),
        })
    }

    /// Plans the run from the files as they are now.
    pub fn plan(&self, repo: &Repo) -> Result<Planned> {
        let config_ref = self.config_ref.as_deref();
        let source = Catalog::new(repo, config_ref).find(&self.pipeline)?;
        plan(repo, &source, Some(&self.inputs), config_ref, &self.driving.pace)
    }
}

/// Plans a pipeline under the settings in force. Without `inputs` the plan is good only to look at.
pub fn plan(
    repo: &Repo,
    source: &Source,
    inputs: Option<&[Input]>,
    config_ref: Option<&str>,
    flags: &Flags,
) -> Result<Planned> {
    let resolved = repository::resolve(Some(repo), config_ref, flags)?;
    let mut planned = planner::plan(source, inputs, repo, &resolved.settings)?;
    planned.warnings.extend(resolved.warnings);
    Ok(planned)
}

pub async fn run(repo: &Repo, command: &Command, reporter: &Reporter) -> Result<Ended> {
    let driving = &command.driving;
    driving.output.iter().try_for_each(Output::check)?;
    let digest = command.digest(&Catalog::new(repo, command.config_ref.as_deref()));
    let (planned, latest) = (command.plan(repo), latest_for(repo, &digest)?);
    if let Some((dir, run)) = latest.as_ref().filter(|_| !command.again) {
        let is_same = (planned.as_ref()).is_ok_and(|now| now.plan.digest() == run.plan_digest);
        let began_with = || dir.read_plan::<Plan>();
        let is_outdated = !is_same
            && matches!((&planned, began_with()), (Ok(now), Ok(old)) if !now.plan.has_the_texts_of(&old));
        let goes_on = run.status.is_open() && !is_outdated;
        if goes_on && !is_same {
            reporter.warn(format!(
                "the pipeline or the settings have changed since run {} began, and \
                 it goes on with what it began with; --again takes the changes",
                run.run
            ));
        }
        if goes_on || (is_same && run.status != Status::Abandoned) {
            return resume(repo, dir, driving, reporter).await;
        }
    }
    let planned = planned?;
    planned.warnings.iter().for_each(|it| reporter.warn(it));

    let starting = Store::new(&repo.common_dir).lock_starts()?;
    match latest_for(repo, &digest)? {
        // The same command, typed at the same moment, got there first.
        Some((dir, _)) if latest.is_none_or(|(seen, _)| seen.id != dir.id) => {
            drop(starting);
            return resume(repo, &dir, driving, reporter).await;
        }
        Some((dir, run)) if run.status.is_open() => {
            let why = if command.again {
                "it was given up for --again"
            } else {
                "what it was about has changed"
            };
            abandon(&dir, why, reporter)?;
            reporter.note(format!("run {} is abandoned: {why}", dir.id));
        }
        _ => {}
    }
    let (mut held, mut pipeline) = begin(repo, planned, digest, command, reporter)?;
    drop(starting);
    pipeline.drive(&mut held).await?;
    output::deliver(&held, reporter).map_err(Error::mid_run)?;
    Ok(held.end())
}

/// Freezes a plan as a new run.
fn begin(
    repo: &Repo,
    planned: Planned,
    command_digest: String,
    command: &Command,
    reporter: &Reporter,
) -> Result<(LockedRun, Pipeline)> {
    let Planned { plan, pace, .. } = planned;
    let mut held = LockedRun::create(repo, reporter, |run| PipelineRun {
        schema_version: SCHEMA_VERSION,
        kind: Kind::Pipeline,
        run,
        pipeline: plan.id.clone(),
        name: plan.name.clone(),
        source: plan.source.clone(),
        command_digest,
        plan_digest: plan.digest(),
        status: Status::Running,
        stop: None,
        worktree: repo.root.clone(),
        started: Timestamp::now(),
        updated: Timestamp::now(),
        output: command.driving.output.as_ref().and_then(Output::file),
        input_files: command.inputs.iter().filter_map(Input::file).collect(),
        pace,
        spent: Spent::default(),
        awaiting: Vec::new(),
        phases: plan.phases.iter().map(unreached).collect(),
    })?;
    held.begin(repo, &plan)?;
    let pipeline = Pipeline::new(repo, plan);
    let (run, work) = (held.dir.id.clone(), pipeline.work());
    held.reporter.emit(Event::RunStarted { run, work });
    Ok((held, pipeline))
}

/// Goes on with a run, or hands over the text of one that has ended.
pub async fn resume(
    repo: &Repo,
    dir: &RunDir,
    driving: &Driving,
    reporter: &Reporter,
) -> Result<Ended> {
    driving.output.iter().try_for_each(Output::check)?;
    let mut held = LockedRun::lock(dir, Patience::None, reporter)?;
    let (mut pipeline, was_open) = (Pipeline::open(repo, &held)?, held.run.status.is_open());
    ensure_current(repo, &pipeline.plan, &held.run)?;
    if let Some(output) = &driving.output {
        held.run.output = output.file();
    }
    if was_open {
        pipeline.ensure_ready(&held.run)?;
        driving.pace.apply_pace(&mut held.run.pace)?;
        held.reopen(repo)?;
        let (run, work) = (dir.id.clone(), Some(pipeline.work()));
        held.reporter.emit(Event::RunResumed { run, work });
    } else {
        reporter.note(format!("run {} has ended, so nobody is asked; --again asks afresh", dir.id));
    }
    if was_open {
        pipeline.drive(&mut held).await?;
        output::deliver(&held, reporter).map_err(Error::mid_run)?;
    } else {
        output::deliver(&held, reporter)?;
        held.make_latest(repo)?;
    }
    Ok(held.end())
}

/// Refuses a run about a text that has changed since, whose outcome would be taken for the new one's.
pub fn ensure_current(repo: &Repo, plan: &Plan, run: &PipelineRun) -> Result<()> {
    let is_outdated = |it: &&Exhibit| match (&it.head, it.files.first()) {
        (Some(judged), _) => !repo.head().is_ok_and(|now| now.commit == *judged),
        (None, Some(path)) => !artifact::current_text(repo, path, &FileFilter::default())
            .is_ok_and(|now| now == secrets::mask(&it.text)),
        (None, None) => false,
    };
    // A run that has ended may have written its text over its own input.
    let is_edited = |(key, path): &(&String, &PathBuf)| {
        let now = Input { key: (*key).clone(), value: Value::File((*path).clone()) };
        let is_read = run.status.is_open() || run.output.as_ref() != Some(path);
        is_read && inputs::read(&[now]).is_ok_and(|now| now.get(*key) != plan.inputs.get(*key))
    };
    let edited = || Some(run.input_files.iter().find(is_edited)?.1.display().to_string());
    match plan.exhibits().find(is_outdated).map(|it| it.name.clone()).or_else(edited) {
        None => Ok(()),
        Some(name) => Err(Error::refused(
            Stage::Pipeline,
            format!("{name} has changed since run {} began", run.run),
            "repeat the `implement pipeline run` command, which takes what is there now",
        )),
    }
}

pub fn abort(dir: &RunDir, reporter: &Reporter) -> Result<Ended> {
    abandon(dir, "it was given up with `implement abort`", reporter)
}

fn abandon(dir: &RunDir, why: &str, reporter: &Reporter) -> Result<Ended> {
    let mut held = LockedRun::lock(dir, Patience::None, reporter)?;
    held.abandon(|_| why.to_owned())?;
    Ok(held.end())
}

/// This worktree's latest run of a command.
fn latest_for(repo: &Repo, digest: &str) -> Result<Option<(RunDir, PipelineRun)>> {
    let dirs = run::pipeline_runs(repo)?;
    Ok(dirs.into_iter().find_map(|dir| {
        let run = run::load_pipeline(&dir).ok()?;
        (run.command_digest == digest).then_some((dir, run))
    }))
}

/// The inputs that a stored run was given.
pub fn inputs_of(dir: &RunDir) -> Result<inputs::Values> {
    dir.read_plan().map(|plan: Plan| plan.inputs)
}

/// What a stored run was asked, each part with its name: its inputs, or else its first task.
pub fn request_of(dir: &RunDir) -> Result<Vec<(String, String)>> {
    let Plan { inputs, phases, .. } = dir.read_plan()?;
    let tasks = phases.into_iter().map(|it| ("task".to_owned(), it.task));
    let task =
        tasks.filter(|(_, task)| !task.trim().is_empty()).take(usize::from(inputs.is_empty()));
    Ok(inputs.into_iter().chain(task).collect())
}

pub fn mark(dir: &RunDir, id: FindingId, marking: Marking, reporter: &Reporter) -> Result<Ended> {
    let mut held = LockedRun::lock(dir, Patience::None, reporter)?;
    held.run.mark(id, marking)?;
    held.save()?;
    Ok(held.end())
}

/// Takes back the return that is awaited at `path` in `dir`. `read` is called only if one is.
pub async fn receive(
    repo: &Repo,
    dir: &RunDir,
    path: &std::path::Path,
    read: impl FnOnce() -> Result<crate::agents::HandedBack>,
    reporter: &Reporter,
) -> Result<Ended> {
    crate::agents::receive_and_drive(dir, path, read, reporter, |held| Pipeline::open(repo, held))
        .await
}
