//! What the user asked for, as typed, and whether it was the user who asked.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::context::ContextFile;
use crate::agents::Mode;
use crate::agents::runners::Via;
use crate::base::{Error, Result, Role, RunId};
use crate::config::{Flags, Resolved, SandboxMode, repository};
use crate::git::Repo;
use crate::run::{PullRef, Steering, Subject};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Branch,
    Head(String),
    Staged,
    Uncommitted,
}

impl Scope {
    pub fn subject(&self) -> Subject {
        match self {
            Self::Branch => Subject::Branch,
            Self::Head(_) => Subject::Head,
            Self::Staged => Subject::Staged,
            Self::Uncommitted => Subject::Uncommitted,
        }
    }
}

/// What is to be reviewed, and how. A run keeps the options that it started with in `plan.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub scope: Scope,
    pub base: Option<String>,
    pub flags: Flags,
    pub routes: BTreeMap<Role, Via>,
    pub task: Option<String>,
    pub no_fix: bool,
    pub no_checks: bool,
    pub no_land: bool,
    /// The pull request that the other options have been worked out from.
    pub pull: Option<PullRef>,
    /// Its title and description. Reviewers read them, but an edit of them calls for no new review.
    pub description: Option<String>,
    /// The files given with `--context`. In a plan, they may be remembered ones.
    pub context: Vec<ContextFile>,
    /// Whether to drop the context that the branch remembers.
    pub no_context: bool,
    pub config_ref: Option<String>,
    pub sandbox: Option<SandboxMode>,
}

/// One command that starts a review or goes on with one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub options: Options,
    /// The run to go on with, in place of this branch's.
    pub run: Option<RunId>,
    /// Whether this is `implement step`.
    pub step: bool,
    /// Whether that is to print only what its caller needs.
    pub brief: bool,
    pub again: bool,
    /// Whether to refuse unless a verdict that has been paid for serves, and to call no model.
    #[serde(default)]
    pub reuse_only: bool,
    pub trust_checks: bool,
    /// For `implement fix`.
    pub steering: Steering,
}

impl Request {
    pub fn mode(&self) -> Mode {
        if self.step { Mode::Step } else { Mode::Drive }
    }
}

impl Options {
    /// The settings as the files and these options give them now.
    pub fn settings(&self, repo: &Repo) -> Result<Resolved> {
        let mut resolved =
            repository::resolve(Some(repo), self.config_ref.as_deref(), &self.flags)?;
        if let Some(mode) = self.sandbox {
            resolved.settings.machine.sandbox.mode = mode;
        }
        Ok(resolved)
    }

    /// What the context says, whatever its files are called.
    pub fn context_texts(&self) -> Vec<&str> {
        self.context.iter().map(|file| file.text.as_str()).collect()
    }

    /// Only a branch can take fixes.
    pub fn may_fix(&self) -> bool {
        !self.no_fix && self.scope == Scope::Branch
    }

    /// Whether any flag says who is to review, or what they are told.
    pub fn names_a_review(&self) -> bool {
        !self.context.is_empty() || self.names_reviewers()
    }

    /// Whether a flag chooses who reviews, or how strictly.
    pub fn names_reviewers(&self) -> bool {
        !self.routes.is_empty()
            || !self.flags.reviewers.is_empty()
            || self.flags.judge.is_some()
            || self.flags.block_on.is_some()
    }

    /// Whether any flag says what to review or how, and not just how fast.
    pub fn shapes_the_run(&self) -> bool {
        self.names_a_review()
            || self.scope != Scope::Branch
            || self.base.is_some()
            || self.task.is_some()
            || self.config_ref.is_some()
            || self.flags.fixer.is_some()
            || self.flags.incremental
            || self.no_context
            || self.no_fix
            || self.no_checks
    }
}

/// Refuses an agent or a check of any run. `act` is what would be done in the user's name.
pub fn ensure_person(act: &str) -> Result<()> {
    if std::env::var_os("IMPLEMENT_RUN").is_none() {
        return Ok(());
    }
    Err(Error::busy(
        format!("this process is an agent or a check of a run, and only a person can {act}"),
        "say in your report what you would have the user do",
    ))
}
