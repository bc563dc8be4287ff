//! What has started the CI job that we are in.

use serde_json::Value;

use super::address::variable;
use crate::base::CommitId;

/// Outside a job, it says nothing.
#[derive(Default)]
pub struct JobEvent {
    pub number: Option<u64>,
    /// The pull request's head at the time, which is all that the job was asked to review.
    pub head: Option<CommitId>,
    /// Anybody may be able to comment, so such a job calls no model.
    pub is_comment: bool,
    pub queued: Option<QueuedCommit>,
}

/// A commit of GitHub's merge queue.
pub struct QueuedCommit {
    pub commit: CommitId,
    /// The branch that it is to become the tip of.
    pub target: String,
}

impl JobEvent {
    pub fn read() -> Self {
        if variable("GITLAB_CI").is_some() {
            let head = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")
                .or_else(|| variable("CI_COMMIT_SHA"));
            return Self {
                number: variable("CI_MERGE_REQUEST_IID").and_then(|number| number.parse().ok()),
                head: head.and_then(|head| head.parse().ok()),
                ..Self::default()
            };
        }
        let bytes = variable("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
        Self::of_github(&serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default())
    }

    /// Gitea's events have the same form, but for a `review` that is null in most of them.
    fn of_github(event: &Value) -> Self {
        let is_comment = event["comment"].is_object() || event["review"].is_object();
        let head = event["pull_request"]["head"]["sha"].as_str().filter(|_| !is_comment);
        let group = &event["merge_group"];
        let number = event["pull_request"]["number"].as_u64().or(event["issue"]["number"].as_u64());
        Self {
            number: number.or_else(|| number_in_queue(group["head_ref"].as_str()?)),
            head: head.and_then(|head| head.parse().ok()),
            is_comment,
            queued: QueuedCommit::of(group),
        }
    }
}

impl QueuedCommit {
    fn of(group: &Value) -> Option<Self> {
        let target = group["base_ref"].as_str()?;
        Some(Self {
            commit: group["head_sha"].as_str()?.parse().ok()?,
            target: target.strip_prefix("refs/heads/").unwrap_or(target).to_owned(),
        })
    }
}

/// A queue's branch ends in `pr-NUMBER-COMMIT`.
fn number_in_queue(branch: &str) -> Option<u64> {
    branch.rsplit('/').next()?.strip_prefix("pr-")?.split('-').next()?.parse().ok()
}
