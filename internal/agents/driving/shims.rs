//! Old entry points, until their users have moved.
#![allow(deprecated)]

use std::path::Path;

use super::Flow;
use crate::agents::{HandedBack, Mode};
use crate::base::Result;
use crate::git::Repo;
use crate::run::store::RunDir;
use crate::run::{LockedRun, Reporter, RepositoryRun, RunRecord, RunResult};

impl<R: RunRecord> LockedRun<R> {
    #[deprecated(note = "use agents::drive(held, flow, mode)")]
    pub async fn drive(&mut self, flow: &mut impl Flow<Record = R>, mode: Mode) -> Result<()> {
        super::drive(self, flow, mode).await
    }
}

#[deprecated(note = "use pipeline::receive(..) or review::receive(..), with the same arguments")]
pub async fn receive<F: Flow<Record: RepositoryRun>>(
    repo: &Repo,
    dir: &RunDir,
    path: &Path,
    text: impl FnOnce() -> Result<HandedBack>,
    reporter: &Reporter,
) -> Result<RunResult> {
    super::receive_and_drive(dir, path, text, reporter, |held| F::open(repo, held)).await
}
