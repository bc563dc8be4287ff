//! The sandbox of one run. It is tried only once something needs it.

use std::cell::OnceCell;

use super::plan::ReviewPlan;
use crate::agents::runners::Workbench;
use crate::base::{Error, Result};
use crate::config::{SandboxMode, SandboxSettings};
use crate::git::Repo;
use crate::run::store::Home;
use crate::run::{Run, Workspace};
use crate::sandbox::{Files, Sandbox};

pub struct RunSandbox {
    settings: SandboxSettings,
    is_pull: bool,
    opened: OnceCell<Result<Sandbox>>,
}

/// Tries the sandbox, with our own state hidden from it.
pub fn open_sandbox(settings: &SandboxSettings, is_pull: bool) -> Result<Sandbox> {
    let mut private = vec![Home::locate()?.dir("")];
    private.extend(crate::config::machine_file()?.parent().map(ToOwned::to_owned));
    Sandbox::open(settings, private, is_pull)
}

impl RunSandbox {
    pub fn new(run: &Run, plan: &ReviewPlan) -> Self {
        Self {
            settings: plan.machine.sandbox.clone(),
            is_pull: run.pull.is_some(),
            opened: OnceCell::new(),
        }
    }

    pub fn open(&self) -> Result<&Sandbox> {
        let opened = self.opened.get_or_init(|| open_sandbox(&self.settings, self.is_pull));
        opened.as_ref().map_err(Error::clone)
    }

    /// Refuses a mode that was asked for by name and cannot be had. Only `auto` may go without.
    pub fn ensure_as_asked(&self) -> Result<()> {
        match self.settings.mode {
            SandboxMode::Required | SandboxMode::Unconfined => self.open().map(drop),
            SandboxMode::Auto | SandboxMode::Off => Ok(()),
        }
    }

    /// Why there is none, once it has been asked for.
    pub fn why_missing(&self) -> Option<String> {
        let error = self.opened.get()?.as_ref().err()?;
        Some(format!("{}; {}", error.message, error.hint))
    }

    /// Where commands run on the run's newest commit, if they can.
    pub fn workbench(&self, repo: &Repo, run: &Run, workspace: &Workspace) -> Option<Workbench> {
        Some(Workbench {
            sandbox: self.open().ok()?.clone(),
            change: files_of(repo, run, workspace),
            base: run.base.clone(),
        })
    }
}

/// The run's newest commit, with what its setup has installed or else with the user's own dependencies.
pub fn files_of(repo: &Repo, run: &Run, workspace: &Workspace) -> Files {
    let mut lenders = Vec::new();
    if run.pull.is_none() {
        if !run.setup().is_empty() {
            lenders.push(workspace.path());
        }
        lenders.push(repo.root.clone());
    }
    Files {
        worktree: repo.root.clone(),
        commit: run.tip().clone(),
        not_secret: run.review.not_secret.value.clone(),
        lenders,
        edits: None,
    }
}
