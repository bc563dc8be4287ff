//! Which worktree and which run a call is about. An agent may move between worktrees while its server stays
//! where it was started.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::{Error, Result, RunId, Stage};
use crate::commands::Remote;

pub(super) struct Session {
    /// The worktree that the server was started in.
    home: Remote,
    last_start: Mutex<LastStart>,
}

/// What came of the last call that was to start a run.
#[derive(Clone)]
enum LastStart {
    Never,
    /// It was refused, or has not answered yet.
    NoRun,
    Run(Started),
}

#[derive(Clone)]
struct Started {
    worktree: Remote,
    run: RunId,
    /// The branch's latest run at that time. It is another if the work had been done already.
    latest: Option<RunId>,
}

async fn latest_run(worktree: &Remote) -> Result<RunId> {
    worktree.ask(async |engine| engine.latest_run()).await
}

impl Session {
    pub fn new(home: Remote) -> Self {
        Self { home, last_start: Mutex::new(LastStart::Never) }
    }

    fn last_start(&self) -> MutexGuard<'_, LastStart> {
        self.last_start.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn worktree(&self, directory: Option<PathBuf>) -> Result<Remote> {
        match directory {
            Some(directory) => self.home.in_worktree(directory).await,
            None => Ok(self.home.clone()),
        }
    }

    /// From now until [`Self::note_run`], no earlier run can be taken for the one that was asked for.
    pub fn note_start(&self) {
        *self.last_start() = LastStart::NoRun;
    }

    pub async fn note_run(&self, worktree: &Remote, run: &RunId) {
        let started = Started {
            worktree: worktree.clone(),
            run: run.clone(),
            latest: latest_run(worktree).await.ok(),
        };
        *self.last_start() = LastStart::Run(started);
    }

    /// The run that a call means, and the worktree in which to look at it.
    pub async fn run(
        &self,
        named: Option<RunId>,
        directory: Option<PathBuf>,
    ) -> Result<(Remote, RunId)> {
        let is_directory_given = directory.is_some();
        let mut worktree = self.worktree(directory).await?;
        if let Some(run) = named {
            return Ok((worktree.in_worktree_of(&run).await?, run));
        }
        let last_start = self.last_start().clone();
        match last_start {
            LastStart::Never => {}
            LastStart::NoRun => {
                return Err(Error::refused(
                    Stage::State,
                    "the last call that was to start a run has not started one, so there is no result",
                    "mend what it was refused for and call it again, or give the run_id of an earlier run",
                ));
            }
            LastStart::Run(started) => {
                if !is_directory_given {
                    worktree = started.worktree.clone();
                }
                let is_there = worktree.root() == started.worktree.root();
                if is_there && latest_run(&worktree).await.ok() == started.latest {
                    return Ok((worktree, started.run));
                }
            }
        }
        let run = latest_run(&worktree).await?;
        Ok((worktree, run))
    }
}
