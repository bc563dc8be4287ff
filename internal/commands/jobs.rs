//! Work that calls models: doing it in this process or in the background, waiting for it, and stopping it.
//!
//! A run in the background is a process of its own, since the adoption of orphans and the interrupt flag
//! are process-wide, and it outlives whoever started it. The new process reads its [`Job`] from stdin, and
//! writes [`Notice`]s to stdout until the run has begun. From then on, it speaks only through the run's
//! files.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agent_settings::made_up_variables;
use super::context::Context;
use super::fix::fix;
use super::ineffective::warn_of_ineffective;
use super::pipelines;
use super::review::{ReviewJob, run_review, status_of_change};
use super::runs::{current_view, read_view, select, select_own, view_after};
use crate::base::{Error, ErrorKind, Result, RunId, Stage};
use crate::pipeline::{self, Driving, Input, PipelineCommand};
use crate::process;
use crate::review::{self, Options, Request};
use crate::run::{self, Choice, Event, Stored, Ui};
use crate::verdicts::{ChangeStatus, RunView};

/// The hidden command that calls [`work_detached`].
const WORKER_COMMAND: &str = "work-detached";

/// Work that starts a run or takes one further. It is a value, so another process can be given it.
#[derive(Serialize, Deserialize)]
pub enum Job {
    Review(ReviewJob),
    /// Gives a failed review more fix rounds.
    Fix(Request),
    Pipeline(PipelineCommand),
    ResumePipeline {
        run: Option<RunId>,
        driving: Driving,
    },
}

/// A run of the pipeline with this name or id. An input that is no string is given as JSON.
pub fn pipeline_job(
    context: &Context,
    id: &str,
    values: BTreeMap<String, Value>,
    again: bool,
) -> Result<Job> {
    let name = pipelines::pipeline(context, id)?.name;
    let mut inputs = Vec::new();
    for (key, value) in values {
        let text = match value {
            Value::String(text) => text,
            other => other.to_string(),
        };
        inputs.push(Input::text(key, text)?);
    }
    Ok(Job::Pipeline(PipelineCommand {
        pipeline: name,
        inputs,
        config_ref: None,
        again,
        driving: Driving::default(),
    }))
}

/// Does the job in this process, until the run ends or has to wait.
pub async fn run_job(context: &Context, job: &Job) -> Result<RunView> {
    let repo = context.repo()?;
    let result = match job {
        Job::Review(review) => run_review(context, &repo, review).await?,
        Job::Fix(request) => fix(context, request).await?,
        Job::Pipeline(command) => {
            warn_of_ineffective(context, Some(&repo), command.config_ref.as_deref());
            pipeline::run(&repo, command, &context.reporter).await?
        }
        Job::ResumePipeline { run, driving } => {
            let dir = select(context, &repo, run.as_ref(), Choice::Pipeline)?;
            pipeline::resume(&repo, &dir, driving, &context.reporter).await?
        }
    };
    view_after(&repo, result)
}

/// The run that a job in the background has led to.
#[derive(Serialize, Deserialize)]
pub enum Spawned {
    Begun(RunId),
    /// It had done the job already, so [`run_job`] gives its outcome at no cost.
    Ended(RunId),
}

/// A line that the new process writes to the one that started it.
#[derive(Serialize, Deserialize)]
enum Notice {
    Event(Event),
    Spawned(Spawned),
    /// An error's kind is not part of its JSON, so it goes beside it.
    Refused(ErrorKind, Error),
}

/// Starts the job in the background. A refusal comes back here.
pub fn spawn(context: &Context, job: &Job) -> Result<Spawned> {
    let program = std::env::current_exe().map_err(cannot_spawn)?;
    let mut command = process::detached(program);
    command.arg(WORKER_COMMAND).current_dir(&context.dir);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    for name in made_up_variables() {
        command.env_remove(name);
    }
    let mut child = command.spawn().map_err(cannot_spawn)?;
    let stdin = child.stdin.take();
    let stdout = child.stdout.take();
    // Without this, a server would collect a zombie process for each run that has ended.
    std::thread::spawn(move || child.wait());
    if let Some(stdin) = stdin {
        serde_json::to_writer(stdin, job).map_err(cannot_spawn)?;
    }
    if let Some(stdout) = stdout {
        for line in BufReader::new(stdout).lines() {
            let line = line.map_err(cannot_spawn)?;
            match serde_json::from_str(&line).map_err(cannot_spawn)? {
                Notice::Event(event) => context.reporter.emit(event),
                Notice::Spawned(spawned) => return Ok(spawned),
                Notice::Refused(kind, error) => return Err(Error { kind, ..error }),
            }
        }
    }
    Err(cannot_spawn("its process ended unexpectedly"))
}

fn cannot_spawn(cause: impl Display) -> Error {
    let message = format!("cannot start a run in the background: {cause}");
    Error::refused(Stage::State, message, "run it without --detach to see why")
}

/// The other end of [`spawn`].
pub async fn work_detached(dir: PathBuf) -> Result<()> {
    let job = serde_json::from_reader(io::stdin()).map_err(|cause| {
        let message = format!("`{WORKER_COMMAND}` got no job: {cause}");
        Error::refused(Stage::Usage, message, "use `implement --detach`")
    })?;
    let parent = Rc::new(ParentPipe::default());
    let context = Context::new(dir, parent.clone());
    let notice = match run_job(&context, &job).await {
        Ok(view) => Notice::Spawned(Spawned::Ended(view.record.id().clone())),
        Err(error) => Notice::Refused(error.kind, error),
    };
    parent.send(&notice);
    Ok(())
}

/// The front end of a run in the background: the process that started it, until the run has begun.
#[derive(Default)]
struct ParentPipe {
    has_begun: Cell<bool>,
}

impl ParentPipe {
    fn send(&self, notice: &Notice) {
        if self.has_begun.get() {
            return;
        }
        if let Ok(line) = serde_json::to_string(notice) {
            // Whoever started the run may have gone, which is no reason to stop it.
            let _ = writeln!(io::stdout(), "{line}");
        }
    }
}

impl Ui for ParentPipe {
    fn event(&self, event: &Event) {
        self.send(&Notice::Event(event.clone()));
        if let Event::RunStarted { run, .. } | Event::RunResumed { run, .. } = event {
            self.send(&Notice::Spawned(Spawned::Begun(run.clone())));
            self.has_begun.set(true);
        }
    }
}

/// Starts the job in the background, and gives its run, which may be one that had done it already.
pub fn start(context: &Context, job: &Job) -> Result<RunId> {
    let (Spawned::Begun(run) | Spawned::Ended(run)) = spawn(context, job)?;
    Ok(run)
}

/// [`start`] for a coding agent, which gets no second opinion: files that have failed are reviewed only
/// on the terms that they failed on, whose verdict is then carried.
pub fn start_for_an_agent(context: &Context, mut job: ReviewJob) -> Result<RunId> {
    if let (_, ChangeStatus::Failed(run)) = status_of_change(context, &job.request.options)? {
        let dir = select(context, &context.repo()?, Some(&run), Choice::Any)?;
        let failed_on = review::options_of(&dir)?;
        let Options { scope, no_fix, no_land, .. } = job.request.options;
        job.request.options = Options { scope, no_fix, no_land, task: None, ..failed_on };
    }
    start(context, &Job::Review(job))
}

/// Shows a run's events until nobody drives it any more, or `limit` has passed. Its exit code speaks for
/// this branch, so another branch's run has to be named.
pub async fn wait(
    context: &Context,
    run: Option<&RunId>,
    limit: Option<Duration>,
) -> Result<RunView> {
    let dir = select_own(&context.repo()?, run, Choice::Any)?;
    run::follow(&dir, &*context.reporter.ui, limit)?;
    let view = current_view(context, Some(&dir.id))?;
    if let Stored::Pipeline(run) = &view.record
        && run.output.is_some()
        && run.deliverable().is_some()
    {
        // The run had nobody to tell if its text could not be written, so that is done again.
        let job = Job::ResumePipeline { run: Some(dir.id), driving: Driving::default() };
        return run_job(context, &job).await.map_err(Error::mid_run);
    }
    Ok(view)
}

/// Stops a run that another process drives. It can be resumed.
pub fn cancel(context: &Context, run: Option<&RunId>) -> Result<RunView> {
    let dir = select_own(&context.repo()?, run, Choice::Any)?;
    if !run::cancel(&dir)? {
        context.reporter.note(format!("no process is working on run {}", dir.id));
    }
    read_view(&context.repo()?, &dir)
}
