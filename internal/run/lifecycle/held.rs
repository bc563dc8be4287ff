//! A run under its lock, and the changes of status that its holder may make.

use std::time::Duration;

use super::index::{self, Listed};
use super::kinds::RunRecord;
use crate::base::{Error, Result, RunId, Stage};
use crate::git::Repo;
use crate::process;
use crate::run::store::{Lock, RunDir, Store};
use crate::run::{self, Awaiting, Cause, Event, Reporter, Status, Stop, Stored};

/// How long to wait for a process that is driving the run.
#[derive(Clone, Copy)]
pub enum Patience {
    None,
    /// Long enough for a `step` to end.
    Brief,
}

/// A run and the right to write it.
pub struct LockedRun<R> {
    pub dir: RunDir,
    pub lock: Lock,
    pub run: R,
    /// Keeps what it is told in the run's events.
    pub reporter: Reporter,
    /// The piece of work that this process handed to the host.
    pub handed: Option<Awaiting>,
}

/// Where a command left a run.
pub struct Ended {
    pub dir: RunDir,
    pub record: Stored,
    /// The piece of work that it handed to the host.
    pub handed: Option<Awaiting>,
}

/// A repository that git shares with a group stays shared.
fn keep_private(repo: &Repo) -> Result<()> {
    if repo.is_shared()? {
        return Ok(());
    }
    Store::new(&repo.common_dir).make_private()
}

impl<R: RunRecord> LockedRun<R> {
    /// Locks a run, and reads it as it then is.
    pub fn lock(dir: &RunDir, patience: Patience, reporter: &Reporter) -> Result<Self> {
        let lock = dir.lock(match patience {
            Patience::None => Duration::ZERO,
            Patience::Brief => Duration::from_secs(10),
        })?;
        Ok(Self::new(dir.clone(), lock, R::load(dir)?, reporter))
    }

    /// Makes and locks the directory of a new run. There is no run until [`Self::begin`].
    pub fn create(repo: &Repo, reporter: &Reporter, run: impl FnOnce(RunId) -> R) -> Result<Self> {
        let dir = Store::new(&repo.common_dir).create()?;
        keep_private(repo)?;
        let (lock, run) = (dir.lock(Duration::ZERO)?, run(dir.id.clone()));
        Ok(Self::new(dir, lock, run, reporter))
    }

    fn new(dir: RunDir, lock: Lock, run: R, reporter: &Reporter) -> Self {
        let (reporter, handed) = (reporter.logging_in(&dir), None);
        Self { dir, lock, run, reporter, handed }
    }

    /// Writes a new run with its plan. The state comes last, and a failure leaves nothing behind.
    pub fn begin(&mut self, repo: &Repo, plan: &impl serde::Serialize) -> Result<()> {
        let written = (self.sign())
            .and_then(|()| self.list(repo))
            .and_then(|()| self.dir.write_plan(plan))
            .and_then(|()| self.save());
        written.inspect_err(|_| drop(std::fs::remove_dir_all(&self.dir.path)))
    }

    /// Takes a stopped run up again, with nothing left running from the process that had it.
    pub fn reopen(&mut self, repo: &Repo) -> Result<()> {
        self.sign()?;
        keep_private(repo)?;
        self.make_latest(repo)?;
        process::sweep(self.dir.id.as_str());
        let life = self.run.life();
        *life.stop = None;
        *life.status = match life.awaiting[..] {
            [] => Status::Running,
            _ => Status::Awaiting,
        };
        self.save().map_err(Error::mid_run)
    }

    /// Says that this process drives the run, for others who want it and for `cancel`.
    fn sign(&self) -> Result<()> {
        self.lock.sign(&self.run.title())
    }

    /// Makes the run the one that commands in this worktree act on by default.
    pub fn make_latest(&self, repo: &Repo) -> Result<()> {
        let last = index::listed(repo, |entries| entries.next())?;
        if last.is_some_and(|last| last.run == self.dir.id) {
            return Ok(());
        }
        self.list(repo)
    }

    fn list(&self, repo: &Repo) -> Result<()> {
        Listed::new(repo, &self.dir.id, self.run.reviews()).append(repo)
    }

    pub fn save(&mut self) -> Result<()> {
        self.run.set_updated(jiff::Timestamp::now());
        run::save(&self.dir, &self.lock, &self.run)
    }

    /// Records that the run has ended, or waits for somebody.
    pub fn stop(&mut self, status: Status, stop: Option<Stop>) -> Result<()> {
        let life = self.run.life();
        (*life.status, *life.stop) = (status, stop.clone());
        if status != Status::Awaiting {
            life.awaiting.clear();
        }
        self.save()?;
        self.reporter.emit(Event::Stopped { status, stop });
        Ok(())
    }

    /// Gives an open run up; doing so twice is no error. Once its agents are gone, `wind_up` saves
    /// what they left and says why the run was given up.
    pub fn abandon(&mut self, wind_up: impl FnOnce(&Self) -> String) -> Result<()> {
        match *self.run.life().status {
            Status::Abandoned => Ok(()),
            status if status.is_open() => {
                process::sweep(self.dir.id.as_str());
                let stop = Stop::new(Cause::GivenUp, wind_up(self));
                self.stop(Status::Abandoned, Some(stop))
            }
            _ => Err(self.wrong_status("only an unfinished run can be aborted")),
        }
    }

    /// The refusal of a command that does not apply to the run as it stands.
    pub fn wrong_status(&mut self, needs: &str) -> Error {
        let status = self.run.life().status.name();
        let message = format!("run {} is {status}, and {needs}", self.dir.id);
        let hint = "`implement status` says what to type next";
        Error::refused(Stage::State, message, hint)
    }

    /// Lets go of the run.
    pub fn end(self) -> Ended {
        Ended { dir: self.dir, record: self.run.into(), handed: self.handed }
    }
}
