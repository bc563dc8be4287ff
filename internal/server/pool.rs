//! Running a command off the server's thread. Commands block on git and on files, while one thread answers
//! every caller.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::base::{Error, Result, Stage};
use crate::commands::{self, Context};

/// How many commands run at once. The others wait, which bounds the threads and the memory.
const AT_ONCE: usize = 6;

/// Runs commands in one worktree.
#[derive(Clone)]
pub struct CommandPool {
    root: PathBuf,
    permits: Arc<Semaphore>,
}

impl CommandPool {
    pub fn new(context: &Context) -> Result<Self> {
        let root = commands::worktree_root(context)?;
        Ok(Self { root, permits: Arc::new(Semaphore::new(AT_ONCE)) })
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// The same pool, for the worktree at `root`.
    pub(super) fn in_worktree(&self, root: PathBuf) -> Self {
        Self { root, permits: Arc::clone(&self.permits) }
    }

    /// Runs `command` on a thread of its own.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        command: impl FnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = Arc::clone(&self.permits).acquire_owned().await.map_err(broke_off)?;
        let root = self.root.clone();
        let thread = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            command(&Context::unattended(root))
        });
        thread.await.map_err(broke_off)?
    }

    /// [`Self::run`] for a command that awaits. It gets a runtime of its own, since its future is not `Send`.
    pub(super) async fn run_async<T: Send + 'static>(
        &self,
        command: impl AsyncFnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(move |context| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.map_err(broke_off)?.block_on(command(context))
        })
        .await
    }
}

fn broke_off(cause: impl Display) -> Error {
    Error::refused(Stage::State, format!("the work broke off: {cause}"), "try again").mid_run()
}
