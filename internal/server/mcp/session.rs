//! Which worktree and which run a call is about. An agent may move between worktrees while its server stays
//! where it was started.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::{Error, Result, RunId, Stage};
use crate::commands;
use crate::server::pool::CommandPool;

pub(super) struct McpSession {
    /// The worktree that the server was started in.
    home: CommandPool,
    last_start: Mutex<LastStart>,
}

/// What came of the last call that was to start a run.
#[derive(Clone)]
enum LastStart {
    Never,
    /// It was refused, or has not answered yet.
    NoRun,
    Run(StartedRun),
}

#[derive(Clone)]
struct StartedRun {
    worktree: CommandPool,
    run: RunId,
    /// The branch's latest run at that time. It is another if the work had been done already.
    latest: Option<RunId>,
}

async fn latest_run(worktree: &CommandPool) -> Result<RunId> {
    worktree.run(commands::latest_run).await
}

impl McpSession {
    pub fn new(home: CommandPool) -> Self {
        Self { home, last_start: Mutex::new(LastStart::Never) }
    }

    fn last_start(&self) -> MutexGuard<'_, LastStart> {
        self.last_start.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn worktree(&self, directory: Option<PathBuf>) -> Result<CommandPool> {
        let Some(directory) = directory else {
            return Ok(self.home.clone());
        };
        let root = self.home.run(move |context| commands::worktree_containing(context, &directory));
        Ok(self.home.in_worktree(root.await?))
    }

    /// From now until [`Self::note_run`], no earlier run can be taken for the one that was asked for.
    pub fn note_start(&self) {
        *self.last_start() = LastStart::NoRun;
    }

    pub async fn note_run(&self, worktree: &CommandPool, run: &RunId) {
        let started = StartedRun {
            worktree: worktree.clone(),
            run: run.clone(),
            latest: latest_run(worktree).await.ok(),
        };
        *self.last_start() = LastStart::Run(started);
    }

    /// The run that a call means, and the worktree in which to look at it.
    pub async fn find_run(
        &self,
        named: Option<RunId>,
        directory: Option<PathBuf>,
    ) -> Result<(CommandPool, RunId)> {
        let is_directory_given = directory.is_some();
        let mut worktree = self.worktree(directory).await?;
        if let Some(run) = named {
            let id = run.clone();
            let root = worktree.run(move |context| commands::worktree_of_run(context, &id)).await?;
            return Ok((worktree.in_worktree(root), run));
        }
        let last_start = self.last_start().clone();
        match last_start {
            LastStart::Never => {}
            LastStart::NoRun => {
                return Err(Error::refused(
                    Stage::State,
                    "the last call that was to start a run has not started one, so there is no result",
                    "fix the cause of the refusal and call it again, or give the run_id of an earlier run",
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
