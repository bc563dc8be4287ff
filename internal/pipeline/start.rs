//! The commands on a pipeline's run: starting, resuming, taking a return, marking and aborting it.

use std::borrow::Cow;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::executor::unreached_phases;
use super::flow::PipelineFlow;
use super::inputs::{self, Input, TypedValue};
use super::output::{self, OutputTarget};
use super::phase_inputs;
use super::plan::{Artifact, PipelinePlan};
use super::planner::{self, Planned};
use crate::agents::{self, HandedBack};
use crate::base::{Error, FileFilter, FindingId, Result, Stage, secrets, text};
use crate::config::Flags;
use crate::git::Repo;
use crate::run::store::{RunDir, Store};
use crate::run::{
    self, Event, Kind, LockedRun, Marking, Patience, PipelineRun, Reporter, RunResult,
    SCHEMA_VERSION, Spent, Status, Work,
};

/// A `pipeline run` command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineCommand {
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
    pub output: Option<OutputTarget>,
}

impl Driving {
    fn check_output(&self) -> Result<()> {
        match &self.output {
            Some(output) => output.check(),
            None => Ok(()),
        }
    }
}

impl PipelineCommand {
    /// The command that asks afresh what a stored run was asked.
    pub fn again(repo: &Repo, dir: &RunDir) -> Result<Self> {
        let plan: PipelinePlan = dir.read_plan()?;
        let pipeline = match plan.source.strip_prefix("bundled:") {
            Some(name) => name.to_owned(),
            None => repo.root.join(&plan.source).to_string_lossy().into_owned(),
        };
        let mut inputs = Vec::new();
        for (key, text) in plan.inputs {
            inputs.push(Input::text(key, text)?);
        }
        Ok(Self { pipeline, inputs, config_ref: None, again: true, driving: Driving::default() })
    }

    /// Plans the run from the files as they are now.
    pub fn plan(&self, repo: &Repo) -> Result<Planned> {
        let config_ref = self.config_ref.as_deref();
        let source = Catalog::new(repo, config_ref).find(&self.pipeline)?;
        planner::plan(repo, &source, Some(&self.inputs), config_ref, &self.driving.pace)
    }

    /// What makes two commands the same one, whatever their files now hold. Runs store it.
    fn digest(&self, repo: &Repo) -> String {
        // Each input's key, whether it is a file, and its text or path.
        let mut typed: Vec<(&str, bool, Cow<str>)> = Vec::new();
        for input in &self.inputs {
            typed.push(match &input.value {
                TypedValue::Text(text) => (input.key.as_str(), false, text.into()),
                TypedValue::File(path) => (input.key.as_str(), true, path.to_string_lossy()),
            });
        }
        typed.sort();
        let pipeline = Catalog::new(repo, self.config_ref.as_deref()).identity(&self.pipeline);
        text::digest(serde_json::json!([pipeline, typed]).to_string())
    }
}

/// How a command's plan differs from the one that its latest run began with.
#[derive(Clone, Copy, Debug, PartialEq)]
enum PlanChange {
    None,
    /// The pipeline or the settings differ, perhaps so that there is no plan at all now.
    Setup,
    /// An input, a file or a diff differs.
    Texts,
}

impl PlanChange {
    fn since(dir: &RunDir, run: &PipelineRun, planned: &Result<Planned>) -> Self {
        let Ok(Planned { plan, .. }) = planned else {
            return Self::Setup;
        };
        if plan.digest() == run.plan_digest {
            return Self::None;
        }
        match dir.read_plan::<PipelinePlan>() {
            Ok(old) if !plan.has_same_texts(&old) => Self::Texts,
            _ => Self::Setup,
        }
    }
}

/// Whether a repeated command is answered by its latest run, and starts no new one.
fn reuses_run(status: Status, change: PlanChange) -> bool {
    match change {
        PlanChange::None => status != Status::Abandoned,
        PlanChange::Setup => status.is_open(),
        PlanChange::Texts => false,
    }
}

/// `pipeline run`: goes on with this command's unfinished run, hands over the text of its finished
/// one, or starts a new one.
pub async fn run(repo: &Repo, command: &PipelineCommand, reporter: &Reporter) -> Result<RunResult> {
    let driving = &command.driving;
    driving.check_output()?;
    let digest = command.digest(repo);
    let planned = command.plan(repo);
    let latest = latest_run_of(repo, &digest)?;
    if let Some((dir, run)) = &latest
        && !command.again
    {
        let change = PlanChange::since(dir, run, &planned);
        if reuses_run(run.status, change) {
            if change != PlanChange::None {
                reporter.warn(format!(
                    "the pipeline or the settings have changed since run {} began, and it goes on \
                     with what it began with; use --again to apply the changes",
                    run.run
                ));
            }
            return resume(repo, dir, driving, reporter).await;
        }
    }
    let planned = planned?;
    for warning in &planned.warnings {
        reporter.warn(warning);
    }

    let start_lock = Store::new(&repo.common_dir).lock_starts()?;
    if let Some((dir, run)) = latest_run_of(repo, &digest)? {
        // The same command, typed at the same moment, got there first.
        if latest.is_none_or(|(seen, _)| seen.id != dir.id) {
            drop(start_lock);
            return resume(repo, &dir, driving, reporter).await;
        }
        if run.status.is_open() {
            let why = if command.again { "--again replaced it" } else { "its inputs have changed" };
            abandon(&dir, why, reporter)?;
            reporter.note(format!("run {} is abandoned: {why}", dir.id));
        }
    }
    let held = create_run(repo, command, digest, &planned, reporter)?;
    drop(start_lock);
    drive_and_deliver(PipelineFlow::new(repo, planned.plan), held, reporter).await
}

/// This worktree's latest run of the command with this digest.
fn latest_run_of(repo: &Repo, digest: &str) -> Result<Option<(RunDir, PipelineRun)>> {
    for dir in run::pipeline_runs(repo)? {
        if let Ok(run) = run::load_pipeline(&dir)
            && run.command_digest == digest
        {
            return Ok(Some((dir, run)));
        }
    }
    Ok(None)
}

fn create_run(
    repo: &Repo,
    command: &PipelineCommand,
    command_digest: String,
    planned: &Planned,
    reporter: &Reporter,
) -> Result<LockedRun<PipelineRun>> {
    let plan = &planned.plan;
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
        output: command.driving.output.as_ref().and_then(OutputTarget::file),
        input_files: inputs::files(&command.inputs),
        pace: planned.pace.clone(),
        spent: Spent::default(),
        awaiting: Vec::new(),
        phases: unreached_phases(plan),
    })?;
    held.begin(repo, plan)?;
    held.reporter.emit(Event::RunStarted { run: held.dir.id.clone(), work: work_of(plan) });
    Ok(held)
}

fn work_of(plan: &PipelinePlan) -> Work {
    Work::Pipeline {
        pipeline: plan.id.clone(),
        phases: plan.phases.len(),
        most_calls: plan.most_calls(),
    }
}

async fn drive_and_deliver(
    mut flow: PipelineFlow,
    mut held: LockedRun<PipelineRun>,
    reporter: &Reporter,
) -> Result<RunResult> {
    flow.drive(&mut held).await?;
    output::deliver(&held, reporter).map_err(Error::mid_run)?;
    Ok(held.end())
}

/// Goes on with a run, or hands over the text of one that has ended.
pub async fn resume(
    repo: &Repo,
    dir: &RunDir,
    driving: &Driving,
    reporter: &Reporter,
) -> Result<RunResult> {
    driving.check_output()?;
    let mut held = LockedRun::<PipelineRun>::lock(dir, Patience::None, reporter)?;
    let flow = PipelineFlow::load(repo, &held)?;
    ensure_current(repo, &flow.plan, &held.run)?;
    if let Some(output) = &driving.output {
        held.run.output = output.file();
    }
    if !held.run.status.is_open() {
        reporter.note(format!("run {} has ended, so nobody is asked; --again asks afresh", dir.id));
        output::deliver(&held, reporter)?;
        held.make_latest(repo)?;
        return Ok(held.end());
    }
    flow.ensure_ready(&held.run)?;
    driving.pace.apply_pace(&mut held.run.pace)?;
    held.reopen(repo)?;
    held.reporter.emit(Event::RunResumed { run: dir.id.clone(), work: Some(work_of(&flow.plan)) });
    drive_and_deliver(flow, held, reporter).await
}

/// Refuses a run about a text that has changed since, whose outcome would be taken for the new
/// text's.
pub fn ensure_current(repo: &Repo, plan: &PipelinePlan, run: &PipelineRun) -> Result<()> {
    let Some(name) = first_changed_text(repo, plan, run) else {
        return Ok(());
    };
    let message = format!("{name} has changed since run {} began", run.run);
    let hint = "repeat the `implement pipeline run` command, which takes what is there now";
    Err(Error::refused(Stage::Pipeline, message, hint))
}

/// The name of an artifact or an input's file that is no longer as the plan has it.
fn first_changed_text(repo: &Repo, plan: &PipelinePlan, run: &PipelineRun) -> Option<String> {
    if let Some(artifact) = plan.artifacts().find(|artifact| !is_current(repo, artifact)) {
        return Some(artifact.name.clone());
    }
    for (key, path) in &run.input_files {
        // A run that has ended may have written its text over its own input.
        if !run.status.is_open() && run.output.as_ref() == Some(path) {
            continue;
        }
        if inputs::file_value(path).is_ok_and(|now| plan.inputs.get(key) != Some(&now)) {
            return Some(path.display().to_string());
        }
    }
    None
}

fn is_current(repo: &Repo, artifact: &Artifact) -> bool {
    if let Some(judged) = &artifact.head {
        return repo.head().is_ok_and(|head| head.commit == *judged);
    }
    let Some(path) = artifact.files.first() else {
        return true;
    };
    phase_inputs::current_text(repo, path, &FileFilter::default())
        .is_ok_and(|now| now == secrets::mask(&artifact.text))
}

/// Takes back the return that is awaited at `path` in `dir`. `read` is called only if one is.
pub async fn receive(
    repo: &Repo,
    dir: &RunDir,
    path: &Path,
    read: impl FnOnce() -> Result<HandedBack>,
    reporter: &Reporter,
) -> Result<RunResult> {
    agents::receive_and_drive(dir, path, read, reporter, |held| PipelineFlow::load(repo, held))
        .await
}

pub fn abort(dir: &RunDir, reporter: &Reporter) -> Result<RunResult> {
    abandon(dir, "it was given up with `implement abort`", reporter)
}

fn abandon(dir: &RunDir, why: &str, reporter: &Reporter) -> Result<RunResult> {
    let mut held = LockedRun::<PipelineRun>::lock(dir, Patience::None, reporter)?;
    held.abandon(|_| why.to_owned())?;
    Ok(held.end())
}

pub fn mark(
    dir: &RunDir,
    id: FindingId,
    marking: Marking,
    reporter: &Reporter,
) -> Result<RunResult> {
    let mut held = LockedRun::<PipelineRun>::lock(dir, Patience::None, reporter)?;
    marking.apply_to_pipeline(&mut held.run, id)?;
    held.save()?;
    Ok(held.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_command_reuses_its_run_unless_that_answers_something_else() {
        // Whether the run is reused with no change, with another setup, and with other texts.
        let cases = [
            (Status::Running, [true, true, false]),
            (Status::Awaiting, [true, true, false]),
            (Status::Unfinished, [true, true, false]),
            (Status::Passed, [true, false, false]),
            (Status::Failed, [true, false, false]),
            (Status::Abandoned, [false, false, false]),
        ];
        for (status, expected) in cases {
            let changes = [PlanChange::None, PlanChange::Setup, PlanChange::Texts];
            assert_eq!(changes.map(|change| reuses_run(status, change)), expected, "{status:?}");
        }
    }
}
