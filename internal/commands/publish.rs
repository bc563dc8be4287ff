//! `implement publish`: puts a run on its pull request.

use super::context::Context;
use super::runs::{no_run, read_view, select};
use crate::base::{Result, RunId};
use crate::forge::{self, Address, JobEvent, Published, QueueVerdict};
use crate::git::Repo;
use crate::review;
use crate::run::{self, Choice, Stored};

/// Without `run`, it is the latest review of that pull request or of this branch.
pub async fn publish(
    context: &Context,
    run: Option<&RunId>,
    address: Address,
    is_dry_run: bool,
) -> Result<Published> {
    review::ensure_person("publish a review")?;
    let repo = context.repo()?;
    let latest = match address.number {
        Some(number) => latest_review_for_pull(&repo, number)?,
        None => None,
    };
    let dir = select(context, &repo, run.or(latest.as_ref()), Choice::Review)?;
    let Stored::Validate(run) = read_view(&repo, &dir)?.record else {
        return Err(no_run(Choice::Review));
    };
    let pull = address.or_that_of(run.pull.as_ref()).resolve(&repo, Some(&run.head))?;
    forge::publish_run(&repo, &pull, &run, is_dry_run, &context.reporter).await
}

/// In a job that a merge queue has started, sets the status of the queue's commit. Elsewhere it does nothing.
pub async fn publish_queued(
    context: &Context,
    address: Address,
    is_dry_run: bool,
) -> Result<Option<QueueVerdict>> {
    let Some(queued) = JobEvent::read().queued else {
        return Ok(None);
    };
    review::ensure_person("publish a review")?;
    let repo = context.repo()?;
    let pull = address.resolve(&repo, None)?;
    forge::publish_queued(&repo, &pull, &queued, is_dry_run, &context.reporter).await.map(Some)
}

/// The latest review of that pull request, of the branch that is checked out, or of no branch.
fn latest_review_for_pull(repo: &Repo, number: u64) -> Result<Option<RunId>> {
    let pull = format!("pull/{number}");
    let checked_out = repo.checked_out();
    let branches = [Some(pull.as_str()), checked_out, None];
    let latest = run::latest(repo, |entry| branches.iter().any(|branch| entry.is_on(*branch)))?;
    Ok(latest.map(|entry| entry.run))
}
