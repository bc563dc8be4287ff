//! `implement --pr`: fetches a pull request, and turns it into the request for an ordinary review.

use super::api::Api;
use super::client::{Forge, PullRequest};
use super::comments::PostedThread;
use super::event::JobEvent;
use super::gitea::Gitea;
use super::github::GitHub;
use super::gitlab::GitLab;
use super::recall::{Recalled, fetch_pull, recall};
use crate::base::{Error, Result, Stage, secrets, text};
use crate::git::Repo;
use crate::review::{Request, Scope};
use crate::run::{ForgeKind, PullRef, Reporter};

/// How many replies reviewers are shown, and how much of each.
const MOST_REPLIES: usize = 30;
const REPLY_LENGTH: usize = 1000;

/// Makes `request` that of a review of the pull request. Unless this is a dry run, what the pull
/// request remembers is stored in this clone.
pub async fn prepare(
    repo: &Repo,
    address: &PullRef,
    request: &mut Request,
    is_dry: bool,
    reporter: &Reporter,
) -> Result<()> {
    let api = Api::new(address, reporter)?;
    match address.forge {
        ForgeKind::GitHub => prepare_on(&GitHub::new(&api), &api, repo, request, is_dry).await,
        ForgeKind::GitLab => prepare_on(&GitLab::new(&api), &api, repo, request, is_dry).await,
        ForgeKind::Gitea => prepare_on(&Gitea::new(&api), &api, repo, request, is_dry).await,
    }
}

async fn prepare_on(
    forge: &impl Forge,
    api: &Api<'_>,
    repo: &Repo,
    request: &mut Request,
    is_dry: bool,
) -> Result<()> {
    let pull = forge.pull().await?;
    let event = JobEvent::read();
    ensure_job_is_for(&event, &pull)?;
    request.reuse_only |= event.is_comment;

    let target = fetch_pull(repo, api, &pull)?;
    let mut description = format!("{}\n\n{}", pull.title, pull.description).trim().to_owned();
    if api.has_token() {
        description += &replies(&recall(repo, forge, api, &pull, is_dry).await?);
    } else {
        let variable = api.token_variable();
        api.reporter.warn(format!(
            "{variable} is not set, so no verdict or dismissal is read from the pull request"
        ));
    }
    let options = &mut request.options;
    options.description = Some(secrets::mask(&description));
    options.config_ref.get_or_insert_with(|| target.clone());
    options.scope = Scope::Head(pull.head.to_string());
    options.base = Some(target);
    options.pull = Some(api.pull.clone());
    Ok(())
}

/// A maintainer's label is for the commits that they saw, and each later push has a job of its own.
fn ensure_job_is_for(event: &JobEvent, pull: &PullRequest) -> Result<()> {
    if event.queued.is_some() {
        let message = "a merge queue's commit is never reviewed";
        return Err(Error::refused(Stage::Usage, message, "`implement publish` sets its status"));
    }
    match &event.head {
        Some(head) if event.number == Some(pull.number) && *head != pull.head => {
            Err(Error::refused(
                Stage::Forge,
                format!(
                    "this job is for {}, and the pull request's head is now {}",
                    head.short(),
                    pull.head.short()
                ),
                "see the job of the newer push",
            ))
        }
        _ => Ok(()),
    }
}

/// What people have said in our open threads. Reviewers get it as data, with the description.
fn replies(recalled: &Recalled) -> String {
    let mut said = Vec::new();
    for posted in PostedThread::all_in(&recalled.threads, &recalled.authors) {
        let ids: Vec<String> = posted
            .defects
            .iter()
            .filter_map(|defect| defect.ids.first())
            .map(ToString::to_string)
            .collect();
        let subject = if ids.is_empty() { "a finding".to_owned() } else { ids.join(", ") };
        for reply in posted.remarks().filter(|_| !posted.is_settled) {
            let words = text::clip(&reply.body, REPLY_LENGTH);
            said.push((
                reply.id,
                format!("\n\n{} has replied to {subject}:\n{words}", reply.author.login),
            ));
        }
    }
    said.sort();
    said.dedup_by_key(|(id, _)| *id);
    let newest = &said[said.len().saturating_sub(MOST_REPLIES)..];
    newest.iter().map(|(_, words)| words.as_str()).collect()
}
