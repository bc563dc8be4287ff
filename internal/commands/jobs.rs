//! The operations that call models.

use serde::{Deserialize, Serialize};

use super::Engine;
use super::stored_runs::view_of;
use crate::base::{Result, RunId};
use crate::forge::Address;
use crate::pipeline::{self, Driving};
use crate::review::{self, Preview, Request};
use crate::run::{Choice, Ended, RunView};

/// Work that starts a run or takes one further. It is a value, so another process can be given it.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Reviews the branch: anew, by resuming its open run, or by repeating a finished one.
    Review(Request),
    /// The same for a pull request.
    Pull(Address, Request),
    /// Gives a failed review more fix rounds.
    Fix(Request),
    Pipeline(pipeline::Command),
    ResumePipeline {
        run: Option<RunId>,
        driving: Driving,
    },
}

impl Engine {
    /// Does the job in this process, until the run ends or has to wait.
    pub async fn run(&self, job: &Job) -> Result<RunView> {
        let reporter = &self.reporter;
        let ended = match job {
            Job::Review(request) => self.run_review(request).await,
            Job::Pull(address, request) => {
                self.run_review(&self.of_pull(address, request, false).await?).await
            }
            Job::Fix(request) => {
                let repo = &self.repo()?;
                let dir = self.select(repo, request.run.as_ref(), Choice::Branch)?;
                review::extend(repo, &dir, request, reporter).await
            }
            Job::Pipeline(command) => {
                self.warn_of_ineffective(command.config_ref.as_deref());
                pipeline::run(&self.repo()?, command, reporter).await
            }
            Job::ResumePipeline { run, driving } => {
                let repo = &self.repo()?;
                let dir = self.select(repo, run.as_ref(), Choice::Pipeline)?;
                pipeline::resume(repo, &dir, driving, reporter).await
            }
        };
        ended.map(view_of)
    }

    async fn run_review(&self, request: &Request) -> Result<Ended> {
        let repo = self.repo()?;
        repo.list_refs_early()?;
        self.warn_of_ineffective(request.options.config_ref.as_deref());
        review::run(&repo, request, &self.reporter).await
    }

    /// What a review would do. It writes no run and calls no model.
    pub async fn preview(&self, pull: Option<&Address>, request: &Request) -> Result<Preview> {
        let request = match pull {
            Some(address) => &self.of_pull(address, request, true).await?,
            None => request,
        };
        self.warn_of_ineffective(request.options.config_ref.as_deref());
        review::preview(&self.repo()?, request, &self.reporter)
    }
}
