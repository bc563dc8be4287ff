//! Old entry points, kept until their callers have moved.

use super::publish::{Published, publish_run};
use crate::base::Result;
use crate::git::Repo;
use crate::run::{PullRef, Reporter, Run, RunView};

#[deprecated(note = "use forge::publish_run(repo, pull, run, is_dry, reporter)")]
pub async fn publish(
    repo: &Repo,
    pull: &PullRef,
    run: &Run,
    _view: &RunView,
    is_dry: bool,
    reporter: &Reporter,
) -> Result<Published> {
    publish_run(repo, pull, run, is_dry, reporter).await
}
