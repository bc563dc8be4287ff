//! GitHub's pull requests. Gitea shares much of this API, and uses the public parts of this file.

use std::cell::OnceCell;
use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Api, response_lacks};
use super::client::{
    Account, Comment, CommitState, Forge, InlineComment, PostedStatus, PullRequest, STATUS_NAME,
    Thread, text_of,
};
use crate::base::{CommitId, Result};

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id comments(first: 1) { nodes { fullDatabaseId } } } } } } }";
const RESOLVE: &str = "mutation($threadId: ID!) { resolveReviewThread(input: {threadId: $threadId}) { thread { id } } }";
const UNRESOLVE: &str = "mutation($threadId: ID!) { unresolveReviewThread(input: {threadId: $threadId}) { thread { id } } }";

pub struct GitHub<'a> {
    pub api: &'a Api<'a>,
    pub repo_path: String,
    pub pull_path: String,
    /// GraphQL's id for each thread, by the id of its first comment. It is fetched once.
    thread_ids: OnceCell<HashMap<String, Value>>,
}

impl<'a> GitHub<'a> {
    pub fn new(api: &'a Api<'a>) -> Self {
        let repo_path = format!("/repos/{}", api.pull.repo);
        let pull_path = format!("{repo_path}/pulls/{}", api.pull.number);
        Self { api, repo_path, pull_path, thread_ids: OnceCell::new() }
    }

    /// Posts `comments` as one review. Returns false if the forge refuses a line.
    pub async fn post_review(&self, head: &CommitId, comments: Vec<Value>) -> Result<bool> {
        let body = format!("From the review of {} by `implement`.", head.short());
        let review =
            json!({ "commit_id": head, "event": "COMMENT", "body": body, "comments": comments });
        self.api.post_inline(&format!("{}/reviews", self.pull_path), review).await
    }

    fn comments_path(&self) -> String {
        format!("{}/issues/{}/comments", self.repo_path, self.api.pull.number)
    }

    /// The `data` of the response; null if the token may not ask this.
    async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let url = format!("{}/graphql", self.api.pull.api.trim_end_matches("/v3"));
        let body = json!({ "query": query, "variables": variables });
        let response = self.api.request(Method::POST, &url, Some(body)).await?;
        if matches!(response.status, 400 | 403..=405 | 422) || response.body.get("errors").is_some()
        {
            return Ok(Value::Null);
        }
        Ok(self.api.expect_success(response)?["data"].clone())
    }

    async fn thread_ids(&self) -> Result<&HashMap<String, Value>> {
        if let Some(ids) = self.thread_ids.get() {
            return Ok(ids);
        }
        let (owner, name) = self.api.pull.repo.split_once('/').unwrap_or_default();
        let number = self.api.pull.number;
        let mut ids = HashMap::new();
        let mut cursor = Value::Null;
        loop {
            let variables =
                json!({ "owner": owner, "name": name, "number": number, "after": cursor });
            let data = self.graphql(THREADS, variables).await?;
            let page = &data["repository"]["pullRequest"]["reviewThreads"];
            let known = ids.len();
            for thread in page["nodes"].as_array().into_iter().flatten() {
                let first_comment = thread["comments"]["nodes"][0]["fullDatabaseId"].to_string();
                ids.insert(first_comment.trim_matches('"').to_owned(), thread["id"].clone());
            }
            if page["pageInfo"]["hasNextPage"] != true || ids.len() == known {
                return Ok(self.thread_ids.get_or_init(|| ids));
            }
            cursor = page["pageInfo"]["endCursor"].clone();
        }
    }
}

fn parse_pull(pull: &Value) -> Result<PullRequest> {
    Ok(PullRequest {
        number: pull["number"].as_u64().ok_or_else(|| response_lacks("the number"))?,
        title: text_of(&pull["title"]),
        description: text_of(&pull["body"]),
        head: text_of(&pull["head"]["sha"]).parse().map_err(|_| response_lacks("the head"))?,
        target: text_of(&pull["base"]["ref"]),
    })
}

impl Forge for GitHub<'_> {
    const BATCH: usize = 40;

    async fn pull(&self) -> Result<PullRequest> {
        parse_pull(&self.api.get(&self.pull_path).await?)
    }

    /// GitHub's list of a commit's pull requests leaves out those from forks, so this reads them all.
    async fn open_pulls(&self, _: &CommitId) -> Result<Vec<PullRequest>> {
        let open = self.api.list(&format!("{}/pulls", self.repo_path)).await?;
        open.iter().map(parse_pull).collect()
    }

    /// The token of an app or of a workflow is no user's, and comments under a bot's name.
    async fn own_login(&self) -> Result<String> {
        if let Some(user) = self.api.get_if_visible("/user").await? {
            return Ok(text_of(&user["login"]));
        }
        let data = self.graphql("query { viewer { login } }", json!({})).await?;
        let app = data["viewer"]["login"].as_str().unwrap_or("github-actions");
        Ok(format!("{}[bot]", app.trim_end_matches("[bot]")))
    }

    async fn comments(&self) -> Result<Vec<Comment>> {
        let all = self.api.list(&self.comments_path()).await?;
        Ok(all.iter().filter_map(Comment::from_json).collect())
    }

    async fn threads(&self) -> Result<Vec<Thread>> {
        let all = self.api.list(&format!("{}/comments", self.pull_path)).await?;
        let firsts = all.iter().filter(|comment| comment["in_reply_to_id"].is_null());
        let mut threads = Vec::new();
        for first in firsts.filter_map(Comment::from_json) {
            let replies = all
                .iter()
                .filter(|comment| comment["in_reply_to_id"] == first.id)
                .filter_map(Comment::from_json)
                .collect();
            threads.push(Thread { key: None, at: None, first, replies });
        }
        Ok(threads)
    }

    async fn may_write(&self, account: &Account) -> Result<Option<bool>> {
        let path = format!("{}/collaborators/{}/permission", self.repo_path, account.login);
        let Some(rights) = self.api.get_if_visible(&path).await? else {
            return Ok(None);
        };
        Ok(Some(matches!(rights["permission"].as_str(), Some("owner" | "admin" | "write"))))
    }

    async fn put_comment(&self, id: Option<u64>, body: &str) -> Result<()> {
        let body = json!({ "body": body });
        let Some(id) = id else {
            return self.api.send(Method::POST, &self.comments_path(), body).await;
        };
        let path = format!("{}/issues/comments/{id}", self.repo_path);
        self.api.send(Method::PATCH, &path, body).await
    }

    async fn add_inline(&self, head: &CommitId, comments: &[InlineComment]) -> Result<bool> {
        let mut entries = Vec::new();
        for InlineComment { at, end_line, body, .. } in comments {
            let mut entry =
                json!({ "path": at.file, "line": at.line, "side": "RIGHT", "body": body });
            if let Some(end_line) = end_line {
                entry["start_line"] = json!(at.line);
                entry["start_side"] = json!("RIGHT");
                entry["line"] = json!(end_line);
            }
            entries.push(entry);
        }
        self.post_review(head, entries).await
    }

    async fn edit_thread(&self, thread: &Thread, body: &str) -> Result<()> {
        let path = format!("{}/pulls/comments/{}", self.repo_path, thread.first.id);
        self.api.send(Method::PATCH, &path, json!({ "body": body })).await
    }

    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<bool> {
        let Some(id) = self.thread_ids().await?.get(&thread.first.id.to_string()) else {
            return Ok(false);
        };
        let mutation = if resolved { RESOLVE } else { UNRESOLVE };
        let data = self.graphql(mutation, json!({ "threadId": id })).await?;
        Ok(!data.is_null())
    }

    async fn reply(&self, thread: &Thread, _: &CommitId, body: &str) -> Result<()> {
        let path = format!("{}/comments/{}/replies", self.pull_path, thread.first.id);
        self.api.send(Method::POST, &path, json!({ "body": body })).await
    }

    async fn statuses(&self, commit: &CommitId) -> Result<Vec<PostedStatus>> {
        let path = format!("{}/commits/{commit}/statuses", self.repo_path);
        Ok(PostedStatus::ours_in(self.api.list_unless(&path, &[404, 422]).await?))
    }

    async fn set_status(
        &self,
        head: &CommitId,
        state: CommitState,
        description: &str,
    ) -> Result<()> {
        let status = json!({ "state": state, "context": STATUS_NAME, "description": description });
        self.api.send(Method::POST, &format!("{}/statuses/{head}", self.repo_path), status).await
    }
}
