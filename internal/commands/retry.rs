//! Going on from a run that has stopped, in the background: resuming it, or putting its question again.

use std::path::PathBuf;
use std::rc::Rc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::context::Context;
use super::jobs::{Job, Spawned, spawn, start};
use super::review::ReviewJob;
use super::runs::{no_run, select, view};
use super::worktrees::{worktree_of_run, worktree_with_branch};
use crate::base::{Error, Result, RunId, Stage};
use crate::config::{Flags, Layer, Pace};
use crate::git;
use crate::pipeline::{Driving, PipelineCommand};
use crate::review::{self, Options, Request, Scope};
use crate::run::{self, Choice, Run, Status, Stored};
use crate::verdicts::RunState;

/// What may be changed as a run is taken further. The doc comments are published in the OpenAPI description.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Resumption {
    /// A higher ceiling on calls.
    pub max_calls: Option<u32>,
    /// A higher budget.
    pub budget_usd: Option<f64>,
    pub no_checks: bool,
    /// Leave fixes on their own branch, until they are landed.
    pub no_land: bool,
    pub trust_checks: bool,
}

impl Resumption {
    /// With the limits that were typed for a run, also when it was resumed, where this names none.
    fn or_limits_of(&self, pace: &Pace) -> Self {
        let mut changes = *self;
        if pace.max_calls.layer == Layer::Flag {
            changes.max_calls = self.max_calls.or(Some(pace.max_calls.value));
        }
        if pace.budget_usd.layer == Layer::Flag {
            changes.budget_usd = self.budget_usd.or(pace.budget_usd.value);
        }
        changes
    }

    fn pace(&self) -> Flags {
        Flags { max_calls: self.max_calls, budget_usd: self.budget_usd, ..Flags::default() }
    }

    fn request(&self, mut options: Options) -> Request {
        options.flags.max_calls = self.max_calls;
        options.flags.budget_usd = self.budget_usd;
        options.no_checks |= self.no_checks;
        options.no_land |= self.no_land;
        Request { options, trust_checks: self.trust_checks, ..Request::default() }
    }
}

/// Takes a run further in the background.
pub fn resume(context: &Context, run: &RunId, changes: &Resumption) -> Result<RunId> {
    let record = run::load(&select(context, &context.repo()?, Some(run), Choice::Any)?)?;
    if record.status() == Status::Abandoned {
        let message = format!("run {run} was given up, so it cannot be resumed");
        let hint = "ask afresh with the strategy from-start";
        return Err(Error::refused(Stage::State, message, hint));
    }
    let run = Some(run.clone());
    let job = match record {
        Stored::Pipeline(_) => {
            Job::ResumePipeline { run, driving: Driving { pace: changes.pace(), output: None } }
        }
        Stored::Validate(_) => {
            Job::Review(ReviewJob::local(Request { run, ..changes.request(Options::default()) }))
        }
    };
    start(context, &job)
}

/// Asks what a run was asked once more, as a new run and with today's settings.
pub fn ask_afresh(context: &Context, run: &RunId, changes: &Resumption) -> Result<RunId> {
    let record = view(context, Some(run))?.record;
    let changes = changes.or_limits_of(record.pace());
    let Stored::Validate(old) = record else {
        let context = moved_to(context, worktree_of_run(context, run)?);
        let repo = context.repo()?;
        let dir = select(&context, &repo, Some(run), Choice::Any)?;
        let mut command = PipelineCommand::again(&repo, &dir)?;
        command.driving.pace = changes.pace();
        return start(&context, &Job::Pipeline(command));
    };
    let (context, options) = same_review(context, &old)?;
    let request = Request { again: true, ..changes.request(options) };
    start(&context, &Job::Review(ReviewJob::local(request)))
}

/// Reviews a run's work as it is now. After a pass that fell short of the default branch's policy, the
/// new run goes by that policy in place of the old one's flags.
pub fn review_again(context: &Context, run: &RunId, changes: &Resumption) -> Result<RunId> {
    let view = view(context, Some(run))?;
    let Stored::Validate(old) = &view.record else {
        return Err(no_run(Choice::Review));
    };
    let (context, mut options) = same_review(context, old)?;
    options.task = None;
    if view.state == RunState::Partial {
        let target = git::destination(&context.repo()?, None, &old.head)?.branch;
        // `no_fix` would skip the checks as well.
        let flags = Flags { fix_rounds: old.no_fix.then_some(0), ..Flags::default() };
        let config_ref = Some(target.revision());
        options = Options { scope: options.scope, flags, config_ref, ..Options::default() };
    }
    let request = changes.or_limits_of(&old.pace).request(options);
    match spawn(&context, &Job::Review(ReviewJob::local(request)))? {
        Spawned::Ended(same) if same == *run => Err(Error::refused(
            Stage::State,
            "nothing has changed since this review, so its outcome is still the answer",
            "change the work first",
        )),
        Spawned::Begun(new) | Spawned::Ended(new) => Ok(new),
    }
}

/// Where to review the work of `old`, and with which options. A branch is reviewed in the worktree that
/// has it, where it can take fixes, and otherwise by its name.
fn same_review(context: &Context, old: &Run) -> Result<(Context, Options)> {
    let repo = context.repo()?;
    let mut options = review::options_of(&select(context, &repo, Some(&old.run), Choice::Any)?)?;
    // `HEAD~1` would name a later commit by now, and leave out some of the work. A branch may move.
    if options.base.as_ref().is_some_and(|base| base == "HEAD" || base.contains(['~', '^', '@'])) {
        options.base = Some(old.base.to_string());
    }
    // Once fixes were asked for, the checks have run. They go on running, but no fixer is called unasked.
    if options.no_fix && !old.no_fix {
        options.no_fix = false;
        options.flags.fix_rounds = Some(0);
    }
    let mut root = worktree_of_run(context, &old.run)?;
    match &old.branch {
        _ if old.subject.is_snapshot() => {}
        Some(branch) => match worktree_with_branch(&repo, branch)? {
            Some(worktree) => {
                root = worktree;
                options.scope = Scope::Branch;
            }
            None => options.scope = Scope::Head(format!("refs/heads/{branch}")),
        },
        None => options.scope = Scope::Head(old.users_commit().to_string()),
    }
    Ok((moved_to(context, root), options))
}

fn moved_to(context: &Context, worktree: PathBuf) -> Context {
    Context::new(worktree, Rc::clone(&context.reporter.ui))
}
