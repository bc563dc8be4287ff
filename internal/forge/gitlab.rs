//! GitLab's merge requests.

use std::cell::OnceCell;

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Api, response_lacks};
use super::client::{
    Account, Comment, CommitState, Forge, InlineComment, PostedStatus, PullRequest, STATUS_NAME,
    Thread, text_of,
};
use crate::base::{CommitId, Result};

/// The lowest access level that can push.
const DEVELOPER: u64 = 30;

pub struct GitLab<'a> {
    api: &'a Api<'a>,
    project_path: String,
    request_path: String,
    /// The newest version of the diff. It is fetched once, so comments go on the head that we saw.
    diff_version: OnceCell<Value>,
}

impl<'a> GitLab<'a> {
    pub fn new(api: &'a Api<'a>) -> Self {
        let project_path = format!("/projects/{}", api.pull.repo.replace('/', "%2F"));
        let request_path = format!("{project_path}/merge_requests/{}", api.pull.number);
        Self { api, project_path, request_path, diff_version: OnceCell::new() }
    }

    async fn diff_version(&self) -> Result<&Value> {
        if let Some(version) = self.diff_version.get() {
            return Ok(version);
        }
        let versions = self.api.get(&format!("{}/versions", self.request_path)).await?;
        Ok(self.diff_version.get_or_init(|| versions[0].clone()))
    }

    fn discussion_path(&self, thread: &Thread) -> String {
        format!("{}/discussions/{}", self.request_path, thread.key.as_deref().unwrap_or_default())
    }
}

/// GitLab lists its own notices, such as "added 1 commit", among people's comments.
fn parse_comments(notes: &[Value]) -> impl Iterator<Item = Comment> {
    notes.iter().filter(|note| note["system"] != true).filter_map(Comment::from_json)
}

fn parse_thread(discussion: &Value) -> Option<Thread> {
    let mut comments = parse_comments(discussion["notes"].as_array()?);
    let first = comments.next()?;
    Some(Thread {
        key: Some(text_of(&discussion["id"])),
        at: None,
        first,
        replies: comments.collect(),
    })
}

fn parse_pull(request: &Value, head: CommitId) -> Result<PullRequest> {
    Ok(PullRequest {
        number: request["iid"].as_u64().ok_or_else(|| response_lacks("the number"))?,
        title: text_of(&request["title"]),
        description: text_of(&request["description"]),
        head,
        target: text_of(&request["target_branch"]),
    })
}

fn state_name(state: CommitState) -> &'static str {
    match state {
        CommitState::Pending => "pending",
        CommitState::Success => "success",
        CommitState::Failure | CommitState::Error => "failed",
    }
}

impl Forge for GitLab<'_> {
    const BATCH: usize = 1;

    async fn pull(&self) -> Result<PullRequest> {
        let request = self.api.get(&self.request_path).await?;
        let head = text_of(&self.diff_version().await?["head_commit_sha"]);
        parse_pull(&request, head.parse().map_err(|_| response_lacks("the head"))?)
    }

    async fn open_pulls(&self, head: &CommitId) -> Result<Vec<PullRequest>> {
        let path = format!("{}/repository/commits/{head}/merge_requests", self.project_path);
        let all = self.api.list(&path).await?;
        all.iter()
            .filter(|request| request["state"] == "opened" && request["sha"] == head.as_str())
            .map(|request| parse_pull(request, head.clone()))
            .collect()
    }

    async fn own_login(&self) -> Result<String> {
        Ok(text_of(&self.api.get("/user").await?["username"]))
    }

    async fn comments(&self) -> Result<Vec<Comment>> {
        let notes = self.api.list(&format!("{}/notes", self.request_path)).await?;
        Ok(parse_comments(&notes).collect())
    }

    async fn threads(&self) -> Result<Vec<Thread>> {
        let discussions = self.api.list(&format!("{}/discussions", self.request_path)).await?;
        Ok(discussions.iter().filter_map(parse_thread).collect())
    }

    async fn may_write(&self, account: &Account) -> Result<Option<bool>> {
        let path = format!("{}/members/all/{}", self.project_path, account.id);
        let member = self.api.get_if_visible(&path).await?.unwrap_or_default();
        Ok(Some(member["access_level"].as_u64().is_some_and(|level| level >= DEVELOPER)))
    }

    async fn put_comment(&self, id: Option<u64>, body: &str) -> Result<()> {
        let path = format!("{}/notes", self.request_path);
        let body = json!({ "body": body });
        match id {
            Some(id) => self.api.send(Method::PUT, &format!("{path}/{id}"), body).await,
            None => self.api.send(Method::POST, &path, body).await,
        }
    }

    async fn add_inline(&self, head: &CommitId, comments: &[InlineComment]) -> Result<bool> {
        let version = self.diff_version().await?;
        let path = format!("{}/discussions", self.request_path);
        let mut took_all = true;
        for InlineComment { at, before, body, .. } in comments {
            let mut position = json!({
                "position_type": "text",
                "head_sha": head,
                "base_sha": version["base_commit_sha"],
                "start_sha": version["start_commit_sha"],
                "old_path": before.old_path,
                "new_path": at.file,
                "new_line": at.line,
            });
            // An unchanged line needs both of its numbers.
            if let Some(line) = before.old_line {
                position["old_line"] = line.into();
            }
            let discussion = json!({ "body": body, "position": position });
            took_all &= self.api.post_inline(&path, discussion).await?;
        }
        Ok(took_all)
    }

    async fn edit_thread(&self, thread: &Thread, body: &str) -> Result<()> {
        let path = format!("{}/notes/{}", self.discussion_path(thread), thread.first.id);
        self.api.send(Method::PUT, &path, json!({ "body": body })).await
    }

    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<bool> {
        let path = self.discussion_path(thread);
        let body = json!({ "resolved": resolved });
        let response = self.api.request(Method::PUT, &path, Some(body)).await?;
        if response.status == 403 {
            return Ok(false);
        }
        self.api.expect_success(response)?;
        Ok(true)
    }

    async fn reply(&self, thread: &Thread, _: &CommitId, body: &str) -> Result<()> {
        let path = format!("{}/notes", self.discussion_path(thread));
        self.api.send(Method::POST, &path, json!({ "body": body })).await
    }

    async fn statuses(&self, commit: &CommitId) -> Result<Vec<PostedStatus>> {
        let path = format!("{}/repository/commits/{commit}/statuses?all=true", self.project_path);
        Ok(PostedStatus::ours_in(self.api.list_unless(&path, &[404]).await?))
    }

    async fn set_status(
        &self,
        head: &CommitId,
        state: CommitState,
        description: &str,
    ) -> Result<()> {
        // The status would make a pipeline of its own, which "Pipelines must succeed" takes for the tests.
        if state == CommitState::Success
            && self.api.get(&self.request_path).await?.get("head_pipeline") == Some(&Value::Null)
        {
            self.api.reporter.warn("the merge request has no pipeline, so no success is set on it");
            return Ok(());
        }
        let path = format!("{}/statuses/{head}", self.project_path);
        let status =
            json!({ "state": state_name(state), "name": STATUS_NAME, "description": description });
        let response = self.api.request(Method::POST, &path, Some(status)).await?;
        if response.status == 404 && response.error_message().contains("References for commit") {
            self.api
                .reporter
                .warn("GitLab takes no status for a fork's commit that has no pipeline here");
            return Ok(());
        }
        // GitLab refuses to make a status pending that is pending already.
        if state == CommitState::Pending && response.error_message().contains("Cannot transition") {
            return Ok(());
        }
        self.api.expect_success(response)?;
        Ok(())
    }
}
