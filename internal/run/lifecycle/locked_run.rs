//! A run under its lock, and the changes of status that the lock's holder may make.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::index::{self, IndexEntry};
use crate::base::{Error, Result, RunId, Stage};
use crate::config::Pace;
use crate::git::Repo;
use crate::process;
use crate::run::store::{Lock, RunDir, Store};
use crate::run::{
    self, Awaiting, Cause, Event, PipelineRun, Reporter, Run, Spent, Status, Stop, Stored,
};

/// How long to wait for the lock while another process drives the run.
#[derive(Clone, Copy)]
pub enum Patience {
    None,
    /// Long enough for a `step` to end.
    Brief,
}

impl Patience {
    pub fn duration(self) -> Duration {
        match self {
            Self::None => Duration::ZERO,
            Self::Brief => Duration::from_secs(10),
        }
    }
}

/// The fields that every kind of record has.
pub struct RunHeader<'a> {
    pub status: &'a mut Status,
    pub stop: &'a mut Option<Stop>,
    pub awaiting: &'a mut Vec<Awaiting>,
    pub spent: &'a mut Spent,
    pub pace: &'a Pace,
}

/// What the lifecycle needs from the record of a review, a pipeline or a calibration.
pub trait RunRecord: Sized {
    /// The status after a receipt, when nothing is awaited and the next call has not been made.
    const BETWEEN_MOVES: Status;
    /// Whether its events are written to `events.jsonl`, as well as shown.
    const LOGS_EVENTS: bool = true;

    fn lock(dir: &RunDir, patience: Patience) -> Result<Lock> {
        dir.lock(patience.duration())
    }

    fn load(dir: &RunDir) -> Result<Self>;
    fn save(&mut self, dir: &RunDir, lock: &Lock) -> Result<()>;
    fn header(&mut self) -> RunHeader<'_>;
    /// What a process that is refused the lock is told about its holder.
    fn title(&self) -> String;
    /// What to tell someone who hands back a return that is not awaited.
    fn receipt_hint(&self, dir: &RunDir) -> String;
}

/// A run that is stored in a repository and listed in its index: a review or a pipeline.
pub trait RepositoryRun: RunRecord + Into<Stored> {
    fn index_entry(&self, repo: &Repo, id: &RunId) -> IndexEntry;
}

/// A run and the right to write it.
pub struct LockedRun<R> {
    pub dir: RunDir,
    pub lock: Lock,
    pub run: R,
    /// Shows events, and appends them to the run's log.
    pub reporter: Reporter,
    /// The piece of work that this process handed to the host.
    pub handed: Option<Awaiting>,
}

/// Where a command left a run.
pub struct RunResult {
    pub dir: RunDir,
    pub record: Stored,
    /// The piece of work that the command handed to the host.
    pub handed: Option<Awaiting>,
}

impl<R: RunRecord> LockedRun<R> {
    /// `lock` must be the one that [`RunRecord::lock`] gave for `dir`.
    pub fn new(dir: RunDir, lock: Lock, run: R, reporter: &Reporter) -> Self {
        let reporter = if R::LOGS_EVENTS { reporter.logging_in(&dir) } else { reporter.clone() };
        Self { dir, lock, run, reporter, handed: None }
    }

    /// Locks a run, and only then reads it.
    pub fn lock(dir: &RunDir, patience: Patience, reporter: &Reporter) -> Result<Self> {
        let lock = R::lock(dir, patience)?;
        let run = R::load(dir)?;
        Ok(Self::new(dir.clone(), lock, run, reporter))
    }

    /// Becomes the run's driver, and kills any child that an earlier driver left running.
    pub fn take_over(&self) -> Result<()> {
        self.sign()?;
        process::sweep(self.dir.id.as_str());
        Ok(())
    }

    /// Names this process as the driver, for others who want the lock and for `cancel`.
    fn sign(&self) -> Result<()> {
        self.lock.sign(&self.run.title())
    }

    pub fn save(&mut self) -> Result<()> {
        self.run.save(&self.dir, &self.lock)
    }

    /// Records that the run has ended, or waits for somebody.
    pub fn stop(&mut self, status: Status, stop: Option<Stop>) -> Result<()> {
        let header = self.run.header();
        *header.status = status;
        *header.stop = stop.clone();
        if status != Status::Awaiting {
            header.awaiting.clear();
        }
        self.save()?;
        self.reporter.emit(Event::Stopped { status, stop });
        Ok(())
    }

    /// Gives an open run up; doing so twice is no error. Once its agents are gone, `wind_up` saves
    /// what they left and returns the reason to record.
    pub fn abandon(&mut self, wind_up: impl FnOnce(&Self) -> String) -> Result<()> {
        let status = *self.run.header().status;
        if status == Status::Abandoned {
            return Ok(());
        }
        if !status.is_open() {
            return Err(self.wrong_status("only an unfinished run can be aborted"));
        }
        process::sweep(self.dir.id.as_str());
        let stop = Stop::new(Cause::GivenUp, wind_up(self));
        self.stop(Status::Abandoned, Some(stop))
    }

    /// The refusal of a command that does not apply to a run with this status.
    pub fn wrong_status(&mut self, needs: &str) -> Error {
        let status = self.run.header().status.name();
        let message = format!("run {} is {status}, and {needs}", self.dir.id);
        Error::refused(Stage::State, message, "`implement status` says what to type next")
    }
}

impl<R: RepositoryRun> LockedRun<R> {
    /// Makes and locks the directory of a new run. There is no run until [`Self::begin`].
    pub fn create(repo: &Repo, reporter: &Reporter, run: impl FnOnce(RunId) -> R) -> Result<Self> {
        let dir = Store::new(&repo.common_dir).create()?;
        make_store_private(repo)?;
        let lock = R::lock(&dir, Patience::None)?;
        let run = run(dir.id.clone());
        Ok(Self::new(dir, lock, run, reporter))
    }

    /// Writes a new run with its plan. A failure leaves nothing behind.
    pub fn begin(&mut self, repo: &Repo, plan: &impl Serialize) -> Result<()> {
        let written = self.write_new(repo, plan);
        if written.is_err() {
            let _ = std::fs::remove_dir_all(&self.dir.path);
        }
        written
    }

    /// The state comes last, because a directory without one does not count as a run.
    fn write_new(&mut self, repo: &Repo, plan: &impl Serialize) -> Result<()> {
        self.sign()?;
        self.append_to_index(repo)?;
        self.dir.write_plan(plan)?;
        self.save()
    }

    /// Takes a stopped run up again.
    pub fn reopen(&mut self, repo: &Repo) -> Result<()> {
        self.take_over()?;
        make_store_private(repo)?;
        self.make_latest(repo)?;
        let header = self.run.header();
        *header.stop = None;
        *header.status =
            if header.awaiting.is_empty() { Status::Running } else { Status::Awaiting };
        self.save().map_err(Error::mid_run)
    }

    /// Makes the run the one that commands in this worktree act on by default.
    pub fn make_latest(&self, repo: &Repo) -> Result<()> {
        if index::is_last(repo, &self.dir.id)? {
            return Ok(());
        }
        self.append_to_index(repo)
    }

    fn append_to_index(&self, repo: &Repo) -> Result<()> {
        self.run.index_entry(repo, &self.dir.id).append(repo)
    }

    /// Releases the lock.
    pub fn end(self) -> RunResult {
        RunResult { dir: self.dir, record: self.run.into(), handed: self.handed }
    }
}

/// Closes the runs to other users, unless git shares the repository with a group.
fn make_store_private(repo: &Repo) -> Result<()> {
    if repo.is_shared()? {
        return Ok(());
    }
    Store::new(&repo.common_dir).make_private()
}

impl RunRecord for Run {
    const BETWEEN_MOVES: Status = Status::Running;

    fn load(dir: &RunDir) -> Result<Self> {
        run::load_validate(dir)
    }

    fn save(&mut self, dir: &RunDir, lock: &Lock) -> Result<()> {
        self.updated = Some(Timestamp::now());
        run::save(dir, lock, self)
    }

    fn header(&mut self) -> RunHeader<'_> {
        let Self { status, stop, awaiting, spent, pace, .. } = self;
        RunHeader { status, stop, awaiting, spent, pace }
    }

    fn title(&self) -> String {
        format!("run {}", self.run)
    }

    fn receipt_hint(&self, dir: &RunDir) -> String {
        stored_receipt_hint(&self.clone().into(), dir)
    }
}

impl RepositoryRun for Run {
    fn index_entry(&self, repo: &Repo, id: &RunId) -> IndexEntry {
        IndexEntry::for_review(repo, id, self.branch.clone(), self.subject)
    }
}

impl RunRecord for PipelineRun {
    const BETWEEN_MOVES: Status = Status::Unfinished;

    fn load(dir: &RunDir) -> Result<Self> {
        run::load_pipeline(dir)
    }

    fn save(&mut self, dir: &RunDir, lock: &Lock) -> Result<()> {
        self.updated = Timestamp::now();
        run::save(dir, lock, self)
    }

    fn header(&mut self) -> RunHeader<'_> {
        let Self { status, stop, awaiting, spent, pace, .. } = self;
        RunHeader { status, stop, awaiting, spent, pace }
    }

    fn title(&self) -> String {
        format!("pipeline {}", self.pipeline)
    }

    fn receipt_hint(&self, dir: &RunDir) -> String {
        stored_receipt_hint(&self.clone().into(), dir)
    }
}

impl RepositoryRun for PipelineRun {
    fn index_entry(&self, repo: &Repo, id: &RunId) -> IndexEntry {
        IndexEntry::for_pipeline(repo, id)
    }
}

fn stored_receipt_hint(record: &Stored, dir: &RunDir) -> String {
    if record.awaiting().is_empty() {
        let next = record.resume_command();
        return format!("no answer is expected; `{next}` hands out the next piece of work");
    }
    let mut paths = Vec::new();
    for entry in record.awaiting() {
        paths.push(dir.path.join(&entry.return_path).display().to_string());
    }
    format!("use one of these paths: {}", paths.join(", "))
}
