//! The status of a commit in GitHub's merge queue. No model is called: it is a success only if all that
//! it adds to the target is pull requests that have passed, each replayed cleanly on those before it.

use serde::Serialize;

use super::api::Api;
use super::client::{CommitState, Forge, PullRequest};
use super::event::QueuedCommit;
use super::github::GitHub;
use super::plan::status_words;
use super::publish::verify_pull;
use super::recall::{fetch, fetch_pull, recall};
use crate::base::{CommitId, Result, text};
use crate::git::Repo;
use crate::run::{PullRef, Reporter};
use crate::verdicts::{History, VerifyStatus};

/// Where the target is fetched to.
const TIP: &str = "refs/abcd/queue/target";

#[derive(Serialize)]
pub struct QueueVerdict {
    pub commit: CommitId,
    pub state: CommitState,
    pub message: String,
}

impl QueueVerdict {
    pub fn has_passed(&self) -> bool {
        self.state == CommitState::Success
    }
}

/// A pull request whose status is a success.
struct Candidate {
    address: PullRef,
    pull: PullRequest,
    /// Its target, as a revision.
    target: String,
    base: CommitId,
}

/// `address` is that of any pull request of the repository.
pub async fn publish_queued(
    repo: &Repo,
    address: &PullRef,
    queued: &QueuedCommit,
    is_dry: bool,
    reporter: &Reporter,
) -> Result<QueueVerdict> {
    let api = Api::new(address, reporter)?;
    api.ensure_token()?;
    let forge = GitHub::new(&api);
    fetch(
        repo,
        &api,
        &[format!("+refs/heads/{}:{TIP}", queued.target), queued.commit.to_string()],
    )?;
    let tip = repo.resolve(TIP, "the target")?;

    let mut candidates = Vec::new();
    for pull in forge.open_pulls(&queued.commit).await? {
        if pull.target == queued.target
            && forge
                .statuses(&pull.head)
                .await?
                .first()
                .is_some_and(|newest| newest.state == Some(CommitState::Success))
        {
            let address = PullRef { number: pull.number, ..address.clone() };
            let target = fetch_pull(repo, &Api::new(&address, reporter)?, &pull)?;
            let base = repo.merge_base(&tip, &pull.head, &target)?;
            candidates.push(Candidate { address, pull, target, base });
        }
    }

    let (state, message) =
        match passed_pulls_in(repo, reporter, &queued.commit, &tip, &candidates).await? {
            Ok(count) => (
                CommitState::Success,
                format!(
                    "Passed: it merges {}, and nothing else.",
                    text::count(count, "passed pull request")
                ),
            ),
            Err(why) => (CommitState::Failure, format!("Not enough to merge: {why}.")),
        };
    if !is_dry {
        forge.set_status(&queued.commit, state, &status_words(&message, 0)).await?;
    }
    Ok(QueueVerdict { commit: queued.commit.clone(), state, message })
}

/// How many of `candidates` lead from `tip` to `head`, or else why none do.
async fn passed_pulls_in(
    repo: &Repo,
    reporter: &Reporter,
    head: &CommitId,
    tip: &CommitId,
    candidates: &[Candidate],
) -> Result<Result<usize, String>> {
    // The target may have moved on since, by the entries ahead in the queue.
    let mut reached = repo.merge_base(tip, head, "the target")?;
    let added = repo.commits_between(&reached, head)?;
    let mut steps = repo.first_parents(head, added.len())?;
    steps.retain(|step| added.contains(step));

    let objects = repo.objects()?;
    let mut count = 0;
    // A rebase leaves several commits for one pull request, so a step may be in the middle of one.
    for step in steps.into_iter().rev() {
        let replays = |found: &&Candidate| {
            objects.replays_to([&found.base, &found.pull.head], [&reached, &step])
        };
        let Some(candidate) = candidates.iter().find(replays) else {
            continue;
        };
        if let Some(why) = why_not_passed(repo, reporter, candidate).await? {
            return Ok(Err(format!("in pull request {}, {why}", candidate.pull.number)));
        }
        reached = step;
        count += 1;
    }
    if objects.tree_id(&reached)? != objects.tree_id(head)? {
        return Ok(Err(format!(
            "what it adds to {} is not a pull request that has passed",
            reached.short()
        )));
    }
    Ok(Ok(count))
}

/// A status belongs to a commit, so the pull request's own memory decides, by the target's policy of today.
async fn why_not_passed(
    repo: &Repo,
    reporter: &Reporter,
    candidate: &Candidate,
) -> Result<Option<String>> {
    let Candidate { address, pull, target, base } = candidate;
    let api = Api::new(address, reporter)?;
    recall(repo, &GitHub::new(&api), &api, pull, false).await?;
    let verification = verify_pull(repo, &History::load(repo)?, pull, target, base)?;
    Ok((verification.status != VerifyStatus::Passed).then_some(verification.message))
}
