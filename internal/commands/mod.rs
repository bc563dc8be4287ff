//! Every operation of the program, as values in and values out. A front end parses a request, calls
//! one method here, and shows what comes back. Progress reaches it as events, through its [`Ui`].

mod background;
mod doctor;
mod gate;
mod hook;
mod ineffective;
mod init;
mod integrations;
mod jobs;
mod measuring;
mod pipelines;
mod pulls;
mod remote;
mod settings;
mod steering;
mod stop_hook;
mod stored_runs;
mod warnings;

use std::path::PathBuf;
use std::rc::Rc;

pub use crate::agents::HandedBack;
pub use crate::agents::runners::{Via, await_removals};
pub use crate::forge::{Action, Address, Published};
pub use crate::measure::calibrate::{Progress, Waiting};
pub use crate::measure::stats::Since;
pub use crate::pipeline::{
    Command as PipelineCommand, DIRECTORY as PIPELINES, Driving, Input, Output, Planned,
};
pub use crate::review::{Cleaning, InForce, Options, Request, Scope, Undo};
pub use crate::run::{CallName, Ending, Event, Logged, Question, Ui, Work};
pub use crate::verdicts::{Verification, VerifyOptions, VerifyStatus};
pub use background::{Spawned, work_detached};
pub use doctor::{Checkup, Diagnosis};
pub use gate::VerifyRequest;
pub use hook::{HookChange, pushed_refs};
pub use init::{CodingAgent, MachineSetup};
pub use integrations::Extras;
pub use jobs::Job;
pub use measuring::{Calibrated, Calibration};
pub use pipelines::PipelineEntry;
pub use remote::{Place, Remote, ReviewWish, RunFilter, pipeline_job};
pub use stop_hook::{StopAnswer, StopEvent};
pub use stored_runs::{Format, Report, RunSummary};
pub use warnings::Warnings;

use crate::base::Result;
use crate::git::Repo;
use crate::run::Reporter;

pub struct Engine {
    /// A directory in the repository. Some operations need no repository.
    dir: PathBuf,
    reporter: Reporter,
}

impl Engine {
    pub fn open(dir: PathBuf, ui: Rc<dyn Ui>) -> Self {
        let reporter = Reporter::new(ui);
        Self { dir, reporter }
    }

    /// An engine in `dir` with the same front end, and the warnings that it will have given.
    pub fn keeping_warnings_in(&self, dir: PathBuf) -> (Self, Rc<Warnings>) {
        let warnings = Rc::new(Warnings::before(Rc::clone(&self.reporter.ui)));
        (Self::open(dir, warnings.clone()), warnings)
    }

    fn repo(&self) -> Result<Repo> {
        Repo::discover(&self.dir)
    }

    /// Warns of whatever is set up and has no effect.
    fn warn_of_ineffective(&self, config_ref: Option<&str>) {
        let repo = self.repo().ok();
        self.warn_of(&ineffective::warnings(&self.dir, repo.as_ref(), config_ref));
    }

    fn warn_of(&self, warnings: &[String]) {
        warnings.iter().for_each(|it| self.reporter.warn(it));
    }
}
