//! Runs in the background. Each is a process of its own, since the adoption of orphans and the
//! interrupt flag are process-wide, and it outlives whoever started it.
//!
//! The new process reads its [`Job`] from stdin, and writes [`Notice`]s to stdout until the run has
//! begun. From then on, it speaks only through the run's files.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::stored_runs::own;
use super::{Driving, Engine, Event, Job, Ui, integrations};
use crate::base::{Error, ErrorKind, Result, RunId, Stage};
use crate::pipeline;
use crate::process;
use crate::review;
use crate::run::{self, Choice, RunView, Status, Stored, Subject};

/// The hidden command that calls [`work_detached`].
const COMMAND: &str = "work-detached";

/// The run that a job has led to.
#[derive(Serialize, Deserialize)]
pub enum Spawned {
    Begun(RunId),
    /// It had done the job already, so [`Engine::run`] gives its outcome at no cost.
    Ended(RunId),
}

#[derive(Serialize, Deserialize)]
enum Notice {
    Event(Event),
    Spawned(Spawned),
    Refused(ErrorKind, Error),
}

impl Engine {
    /// Starts the job in the background. A refusal comes back here.
    pub fn spawn(&self, job: &Job) -> Result<Spawned> {
        let failed = |cause: io::Error| {
            let message = format!("cannot start a run in the background: {cause}");
            Error::refused(Stage::State, message, "run it without --detach to see why")
        };
        let mut command = process::detached(std::env::current_exe().map_err(failed)?);
        command.arg(COMMAND).current_dir(&self.dir);
        for name in integrations::made_up_variables() {
            command.env_remove(name);
        }
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.spawn().map_err(failed)?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        // A server that lives on must not collect the remains of runs that have ended.
        std::thread::spawn(move || child.wait());
        if let Some(stdin) = stdin {
            serde_json::to_writer(stdin, job).map_err(|cause| failed(cause.into()))?;
        }
        for line in stdout.into_iter().flat_map(|pipe| BufReader::new(pipe).lines()) {
            match serde_json::from_str(&line.map_err(failed)?).map_err(|it| failed(it.into()))? {
                Notice::Event(event) => self.reporter.emit(event),
                Notice::Spawned(spawned) => return Ok(spawned),
                Notice::Refused(kind, error) => return Err(Error { kind, ..error }),
            }
        }
        Err(failed(io::Error::other("its process ended without a word")))
    }

    /// Shows a run's events until nobody drives it any more, or `limit` has passed.
    /// Its exit code speaks for this branch, so another branch's run has to be named.
    pub async fn wait(&self, run: Option<&RunId>, limit: Option<Duration>) -> Result<RunView> {
        let dir = own(&self.repo()?, run, Choice::Any)?;
        run::follow(&dir, &*self.reporter.ui, limit)?;
        let view = self.standing(Some(&dir.id))?;
        match &view.record {
            // The run had nobody to tell if its text could not be written, so that is done again.
            Stored::Pipeline(run) if run.output.is_some() && run.deliverable().is_some() => {
                let (run, driving) = (Some(dir.id), Driving::default());
                self.run(&Job::ResumePipeline { run, driving }).await.map_err(Error::mid_run)
            }
            _ => Ok(view),
        }
    }

    /// A run as an answer: never another branch's unless it is named, nor a pass that no longer holds.
    pub fn standing(&self, run: Option<&RunId>) -> Result<RunView> {
        let repo = self.repo()?;
        let dir = own(&repo, run, Choice::Any)?;
        let mut view = self.view(Some(&dir.id))?;
        if let Stored::Pipeline(run) = &view.record
            && run.status == Status::Passed
        {
            pipeline::ensure_current(&repo, &dir.read_plan()?, run)?;
        }
        if let Stored::Validate(run) = &view.record {
            review::ensure_it_stands(&repo, run)?;
            let now = match (run.status, run.subject) {
                (Status::Passed, Subject::Staged) => repo.snapshot_staged()?.commit,
                (Status::Passed, Subject::Uncommitted) => repo.snapshot_uncommitted()?.commit,
                _ => return Ok(view),
            };
            let objects = repo.objects()?;
            view.moved_to = (objects.tree_id(&now)? != objects.tree_id(&run.head)?).then_some(now);
        }
        Ok(view)
    }

    /// Stops a run that another process drives. It can be resumed.
    pub fn cancel(&self, run: Option<&RunId>) -> Result<RunView> {
        let dir = own(&self.repo()?, run, Choice::Any)?;
        if !run::cancel(&dir)? {
            self.reporter.note(format!("no process is driving run {}", dir.id));
        }
        self.view(Some(&dir.id))
    }
}

/// The front end of a run in the background.
#[derive(Default)]
struct Starter {
    has_begun: Cell<bool>,
}

impl Starter {
    fn tell(&self, notice: &Notice) {
        if let (false, Ok(line)) = (self.has_begun.get(), serde_json::to_string(notice)) {
            // Whoever started the run may have gone, which is no reason to stop it.
            let _ = writeln!(io::stdout(), "{line}");
        }
    }
}

impl Ui for Starter {
    fn event(&self, event: &Event) {
        self.tell(&Notice::Event(event.clone()));
        if let Event::RunStarted { run, .. } | Event::RunResumed { run, .. } = event {
            self.tell(&Notice::Spawned(Spawned::Begun(run.clone())));
            self.has_begun.set(true);
        }
    }
}

/// The other end of [`Engine::spawn`].
pub async fn work_detached(dir: PathBuf) -> Result<()> {
    let job = serde_json::from_reader(io::stdin()).map_err(|cause| {
        let message = format!("`{COMMAND}` got no job: {cause}");
        Error::refused(Stage::Usage, message, "use `implement --detach`")
    })?;
    let starter = Rc::new(Starter::default());
    starter.tell(&match Engine::open(dir, starter.clone()).run(&job).await {
        Ok(view) => Notice::Spawned(Spawned::Ended(view.record.id().clone())),
        Err(error) => Notice::Refused(error.kind, error),
    });
    Ok(())
}
