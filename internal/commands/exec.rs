//! `implement exec`: one command in the sandbox, as an agent's `run` tool would run it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::{Error, Result, Stage};
use crate::checkout::Checkout;
use crate::config::{SandboxMode, repository};
use crate::git::{self, Repo};
use crate::process::Input;
use crate::review::plan::ReviewPlan;
use crate::review::sandboxing::{files_of, open_sandbox};
use crate::review::{self, Options, is_editing};
use crate::run::store::Home;
use crate::run::{self, Workspace};
use crate::sandbox::{Files, Job, Outcome, Sandbox};

pub struct ExecRequest {
    pub words: Vec<String>,
    pub at_base: bool,
    /// What `--base` names, if it was given.
    pub base: Option<String>,
    pub sandbox: Option<SandboxMode>,
    pub timeout: Option<Duration>,
    pub input: Input,
}

/// Where the command is to run.
struct ExecPlace {
    sandbox: Sandbox,
    files: Files,
    timeout: Duration,
}

/// Runs the command from `directory`, which is in the user's worktree or in a run's checkout.
pub async fn exec(directory: &Path, request: ExecRequest) -> Result<Outcome> {
    let here = Repo::discover(directory)?;
    let place = if Home::locate()?.is_checkout(&here.root) {
        in_checkout(&here.root, &request)?
    } else {
        in_worktree(&here, &request)?
    };
    let inside = directory
        .canonicalize()
        .ok()
        .and_then(|real| Some(real.strip_prefix(&here.root).ok()?.to_owned()));
    let job = Job {
        words: request.words,
        directory: inside.unwrap_or_default(),
        files: place.files,
        timeout: request.timeout.unwrap_or(place.timeout),
    };
    let outcome = place.sandbox.run(job, request.input, "exec").await?;
    outcome.ensure_started()?;
    Ok(outcome)
}

fn in_worktree(repo: &Repo, request: &ExecRequest) -> Result<ExecPlace> {
    let options =
        Options { base: request.base.clone(), sandbox: request.sandbox, ..Options::default() };
    let settings = options.settings(repo)?.settings;
    let head = repo.head()?.commit.clone();
    let range = review::range(repo, &options);
    let commit = if request.at_base { range.clone()?.0 } else { head };

    // A branch must not be able to declare its own secrets harmless.
    let mut review = settings.review;
    let not_secret = match range {
        Ok((base, head)) => {
            repository::hold_secrets_to(repo, &mut review, &base, &head)?;
            review.not_secret.value.clone()
        }
        Err(_) => Vec::new(),
    };
    git::learn_secrets(&repo.objects()?, &commit, &review.file_filter()?);

    let mut lenders: Vec<PathBuf> = vec![repo.root.clone()];
    if !review.setup.value.is_empty() {
        lenders.insert(0, Workspace::at(repo, Home::locate()?.checkout(&repo.root)).path());
    }
    Ok(ExecPlace {
        sandbox: open_sandbox(&settings.machine.sandbox, false)?,
        files: Files { worktree: repo.root.clone(), commit, not_secret, lenders, edits: None },
        timeout: settings.pace.timeout.value.0,
    })
}

/// The run that uses the checkout at `tree` gives the commits and the settings, so no agent can loosen them.
fn in_checkout(tree: &Path, request: &ExecRequest) -> Result<ExecPlace> {
    let no_run = || {
        Error::refused(
            Stage::State,
            "no review is using this checkout",
            "run it in your own working tree",
        )
    };
    if request.sandbox.is_some() || request.base.is_some() {
        let message = "in a run's checkout, the run decides the sandbox and the base";
        return Err(Error::refused(Stage::Usage, message, "leave out --sandbox and --base"));
    }
    let repo = Repo::discover(&Checkout::worktree_of(tree).ok_or_else(no_run)?)?;
    let workspace = Workspace::at(&repo, tree.parent().ok_or_else(no_run)?.to_owned());
    let dir = workspace.last_user().ok_or_else(no_run)?;
    let run = run::load_validate(&dir)?;
    let plan = ReviewPlan::load(&dir, &run)?.ok_or_else(no_run)?;
    git::learn_secrets(&repo.objects()?, run.tip(), &run.review.file_filter()?);

    let mut files = files_of(&repo, &run, &workspace);
    if request.at_base {
        files = files.at(&run.base);
    } else if is_editing(&run) {
        files.edits = Some(workspace.home.clone());
    }
    let sandbox = open_sandbox(&plan.machine.sandbox, run.pull.is_some())?;
    Ok(ExecPlace { sandbox, files, timeout: run.pace.timeout.value.0 })
}
