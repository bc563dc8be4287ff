//! Gitea's and Forgejo's pull requests, where their API differs from GitHub's.

use reqwest::Method;
use serde_json::{Value, json};

use super::api::Api;
use super::client::{
    Account, Comment, CommitState, Forge, InlineComment, PostedStatus, PullRequest, Thread, text_of,
};
use super::github::GitHub;
use crate::base::{CommitId, Location, Result};

pub struct Gitea<'a> {
    api: &'a Api<'a>,
    /// For the routes that are the same.
    github: GitHub<'a>,
}

impl<'a> Gitea<'a> {
    pub fn new(api: &'a Api<'a>) -> Self {
        Self { api, github: GitHub::new(api) }
    }

    /// Gitea gives the permission `read` for someone who can push through a team.
    async fn is_in_a_writing_team(&self, account: &Account) -> Result<bool> {
        let path = format!("{}/teams", self.github.repo_path);
        let teams = self.api.request(Method::GET, &path, None).await?.body;
        for team in teams.as_array().into_iter().flatten() {
            let access = team["units_map"]["repo.code"].as_str();
            if matches!(access, Some("write" | "admin" | "owner"))
                && let Some(id) = team["id"].as_u64()
            {
                let membership = format!("/teams/{id}/members/{}", account.login);
                if self.api.get_if_visible(&membership).await?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The comments of every submitted review, oldest first.
    async fn review_comments(&self) -> Result<Vec<Value>> {
        let reviews_path = format!("{}/reviews", self.github.pull_path);
        let mut all = Vec::new();
        for review in self.api.list(&reviews_path).await? {
            if review["comments_count"] == 0 || review["state"] == "PENDING" {
                continue;
            }
            let Some(id) = review["id"].as_u64() else {
                continue;
            };
            let path = format!("{reviews_path}/{id}/comments");
            if let Value::Array(comments) = self.api.get(&path).await? {
                all.extend(comments);
            }
        }
        all.sort_by_key(|comment| comment["id"].as_u64());
        Ok(all)
    }
}

fn is_on_same_line(one: &Value, other: &Value) -> bool {
    one["path"] == other["path"] && one["position"] == other["position"]
}

impl Forge for Gitea<'_> {
    const BATCH: usize = GitHub::BATCH;

    async fn pull(&self) -> Result<PullRequest> {
        self.github.pull().await
    }

    async fn open_pulls(&self, head: &CommitId) -> Result<Vec<PullRequest>> {
        self.github.open_pulls(head).await
    }

    async fn own_login(&self) -> Result<String> {
        Ok(text_of(&self.api.get("/user").await?["login"]))
    }

    async fn comments(&self) -> Result<Vec<Comment>> {
        self.github.comments().await
    }

    /// A reply does not say what it replies to, so each comment gets all the later ones on its line.
    async fn threads(&self) -> Result<Vec<Thread>> {
        let all = self.review_comments().await?;
        let mut threads = Vec::new();
        for (position, comment) in all.iter().enumerate() {
            let Some(first) = Comment::from_json(comment) else {
                continue;
            };
            let replies = all[position + 1..]
                .iter()
                .filter(|later| is_on_same_line(later, comment))
                .filter_map(Comment::from_json)
                .collect();
            let line = comment["position"].as_u64().and_then(|line| line.try_into().ok());
            let at = line.map(|line| Location { file: text_of(&comment["path"]), line });
            threads.push(Thread { key: None, at, first, replies });
        }
        Ok(threads)
    }

    /// Only a repository's admin is told the permissions of others.
    async fn may_write(&self, account: &Account) -> Result<Option<bool>> {
        let owner = self.api.pull.repo.split('/').next().unwrap_or_default();
        if owner.eq_ignore_ascii_case(&account.login) {
            return Ok(Some(true));
        }
        let as_collaborator = self.github.may_write(account).await?;
        if as_collaborator == Some(true) || self.is_in_a_writing_team(account).await? {
            return Ok(Some(true));
        }
        Ok(as_collaborator)
    }

    async fn put_comment(&self, id: Option<u64>, body: &str) -> Result<()> {
        self.github.put_comment(id, body).await
    }

    async fn add_inline(&self, head: &CommitId, comments: &[InlineComment]) -> Result<bool> {
        let mut entries = Vec::new();
        for InlineComment { at, body, .. } in comments {
            entries.push(json!({ "path": at.file, "new_position": at.line, "body": body }));
        }
        self.github.post_review(head, entries).await
    }

    async fn edit_thread(&self, thread: &Thread, body: &str) -> Result<()> {
        self.github.put_comment(Some(thread.first.id), body).await
    }

    /// Gitea has this route from 1.26 on, and Forgejo not at all.
    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<bool> {
        let verb = if resolved { "resolve" } else { "unresolve" };
        let path = format!("{}/pulls/comments/{}/{verb}", self.github.repo_path, thread.first.id);
        Ok(self.api.request(Method::POST, &path, None).await?.is_success())
    }

    async fn reply(&self, thread: &Thread, head: &CommitId, body: &str) -> Result<()> {
        if let Some(at) = &thread.at {
            let comment = json!({ "path": at.file, "new_position": at.line, "body": body });
            self.github.post_review(head, vec![comment]).await?;
        }
        Ok(())
    }

    async fn statuses(&self, commit: &CommitId) -> Result<Vec<PostedStatus>> {
        self.github.statuses(commit).await
    }

    async fn set_status(
        &self,
        head: &CommitId,
        state: CommitState,
        description: &str,
    ) -> Result<()> {
        self.github.set_status(head, state, description).await
    }
}
