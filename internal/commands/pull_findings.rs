//! Lets `implement fix` start from the review of a pull request whose branch is checked out.

use super::context::Context;
use crate::base::Result;
use crate::forge::{self, Address};
use crate::git::Repo;
use crate::review::{self, Options, Request};
use crate::run::{self, Run, Subject};

/// If the pull request has a verdict on the commit that is checked out and the branch has none, carries
/// that to a run of the branch. It calls no model.
pub(super) async fn take_findings_of_pull(context: &Context, repo: &Repo) -> Result<()> {
    let Ok(head) = repo.head() else {
        return Ok(());
    };
    let own = run::latest_on(repo, head.branch.as_deref(), |entry| {
        entry.subject(repo) == Subject::Branch
    })?;
    // One that cannot be read is for `fix` to report.
    let has_own_review = own.is_some_and(|entry| {
        run::load_validate(&entry.dir(repo)).ok().is_none_or(|run| {
            run.status.is_open() || [&run.start_head, &run.head].contains(&&head.commit)
        })
    });
    if has_own_review {
        return Ok(());
    }
    if let Ok(pull) = Address::default().resolve(repo, Some(&head.commit)) {
        forge::prepare(repo, &pull, &mut Request::default(), false, &context.reporter).await?;
    }
    let Some(reviewed) = latest_pull_review(repo)?.filter(|run| run.head == head.commit) else {
        return Ok(());
    };
    let options =
        Options { base: Some(reviewed.base.to_string()), no_fix: true, ..Options::default() };
    let request = Request { options, reuse_only: true, ..Request::default() };
    review::start::run(repo, &request, &context.reporter).await.map(drop)
}

fn latest_pull_review(repo: &Repo) -> Result<Option<Run>> {
    let latest =
        run::latest(repo, |entry| !entry.is_pipeline && entry.subject(repo) == Subject::Head)?;
    let run = latest.and_then(|entry| run::load_validate(&entry.dir(repo)).ok());
    Ok(run.filter(|run| run.pull.is_some()))
}
