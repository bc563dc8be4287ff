//! GitHub, and what Gitea does in the same way.

use std::cell::OnceCell;
use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Api, odd, words};
use super::{Forge, Inline, Note, Pull, STATUS, State, Thread, User};
use crate::base::{CommitId, Result};

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id comments(first: 1) { nodes { fullDatabaseId } } } } } } }";
const RESOLVE: &str = "mutation($threadId: ID!) { resolveReviewThread(input: {threadId: $threadId}) { thread { id } } }";
const UNRESOLVE: &str = "mutation($threadId: ID!) { unresolveReviewThread(input: {threadId: $threadId}) { thread { id } } }";

pub(super) struct GitHub<'a> {
    pub api: &'a Api<'a>,
    /// The paths of the repository and of the pull request.
    pub repo: String,
    pub pull: String,
    /// GraphQL's id for each thread, by its first comment's.
    thread_ids: OnceCell<HashMap<String, Value>>,
}

impl<'a> GitHub<'a> {
    pub fn new(api: &'a Api<'a>) -> Self {
        let repo = format!("/repos/{}", api.pull.repo);
        Self {
            pull: format!("{repo}/pulls/{}", api.pull.number),
            repo,
            api,
            thread_ids: OnceCell::new(),
        }
    }

    /// The data of the answer; null if the token may not ask this.
    async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let url = format!("{}/graphql", self.api.pull.api.trim_end_matches("/v3"));
        let answer = self
            .api
            .ask(Method::POST, &url, Some(json!({ "query": query, "variables": variables })))
            .await?;
        if matches!(answer.status, 400 | 403..=405 | 422) || answer.body.get("errors").is_some() {
            return Ok(Value::Null);
        }
        Ok(self.api.take(answer)?.get("data").cloned().unwrap_or_default())
    }

    async fn thread_ids(&self) -> Result<&HashMap<String, Value>> {
        if let Some(known) = self.thread_ids.get() {
            return Ok(known);
        }
        let (owner, name) = self.api.pull.repo.split_once('/').unwrap_or_default();
        let (mut ids, mut after) = (HashMap::new(), Value::Null);
        loop {
            let data = self.graphql(THREADS, json!({ "owner": owner, "name": name, "number": self.api.pull.number, "after": after })).await?;
            let (page, before) = (&data["repository"]["pullRequest"]["reviewThreads"], ids.len());
            for node in page["nodes"].as_array().into_iter().flatten() {
                let first = node["comments"]["nodes"][0]["fullDatabaseId"].to_string();
                ids.insert(first.trim_matches('"').to_owned(), node["id"].clone());
            }
            if page["pageInfo"]["hasNextPage"] != true || ids.len() == before {
                return Ok(self.thread_ids.get_or_init(|| ids));
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
    }

    pub async fn post_review(
        &self,
        head: &CommitId,
        comments: impl Iterator<Item = Value>,
    ) -> Result<bool> {
        let body = format!("Findings of `implement` on {}.", head.short());
        let review = json!({ "commit_id": head, "event": "COMMENT", "body": body, "comments": Vec::from_iter(comments) });
        self.api.post_inline(&format!("{}/reviews", self.pull), review).await
    }

    /// Our newest status on `head`; null if there is none.
    pub async fn status(&self, head: &CommitId) -> Result<Value> {
        let path = format!("{}/commits/{head}/statuses", self.repo);
        let all = self.api.list(&path).await?;
        let ours = all.into_iter().filter(|status| status["context"] == STATUS);
        let newest = ours.max_by_key(|status| status["id"].as_u64());
        Ok(newest.unwrap_or_default())
    }

    /// `None` if the token is not told.
    pub async fn permission(&self, user: &User) -> Result<Option<bool>> {
        let answer = self
            .api
            .get_if_shown(&format!("{}/collaborators/{}/permission", self.repo, user.login))
            .await?;
        Ok(answer.map(|it| matches!(it["permission"].as_str(), Some("owner" | "admin" | "write"))))
    }
}

fn pull_in(pull: &Value) -> Result<Pull> {
    Ok(Pull {
        number: pull["number"].as_u64().ok_or_else(|| odd("the number"))?,
        title: words(&pull["title"]),
        description: words(&pull["body"]),
        head: words(&pull["head"]["sha"]).parse().map_err(|_| odd("the head"))?,
        target: words(&pull["base"]["ref"]),
    })
}

impl Forge for GitHub<'_> {
    const BATCH: usize = 40;

    async fn pull(&self) -> Result<Pull> {
        pull_in(&self.api.get(&self.pull).await?)
    }

    /// GitHub's list of a commit's pull requests leaves out those from forks.
    async fn open_pulls_at(&self, head: &CommitId) -> Result<Vec<Pull>> {
        let open = self.api.list(&format!("{}/pulls", self.repo)).await?;
        open.iter().filter(|pull| pull["head"]["sha"] == head.as_str()).map(pull_in).collect()
    }

    /// The token of an app or of a workflow is no user's, and comments under a bot's name.
    async fn me(&self) -> Result<String> {
        if let Some(user) = self.api.get_if_shown("/user").await? {
            return Ok(words(&user["login"]));
        }
        let data = self.graphql("query { viewer { login } }", json!({})).await?;
        let app = data["viewer"]["login"].as_str().unwrap_or("github-actions");
        Ok(format!("{}[bot]", app.trim_end_matches("[bot]")))
    }

    async fn notes(&self) -> Result<Vec<Note>> {
        let all = self
            .api
            .list(&format!("{}/issues/{}/comments", self.repo, self.api.pull.number))
            .await?;
        Ok(all.iter().filter_map(Note::of).collect())
    }

    async fn threads(&self) -> Result<Vec<Thread>> {
        let all = self.api.list(&format!("{}/comments", self.pull)).await?;
        let thread = |first: Note| {
            let replies = all
                .iter()
                .filter(|it| it["in_reply_to_id"] == first.id)
                .filter_map(Note::of)
                .collect();
            Thread { key: None, first, replies }
        };
        Ok(all
            .iter()
            .filter(|it| it["in_reply_to_id"].is_null())
            .filter_map(Note::of)
            .map(thread)
            .collect())
    }

    async fn may_write(&self, user: &User) -> Result<Option<bool>> {
        self.permission(user).await
    }

    async fn put_note(&self, id: Option<u64>, body: &str) -> Result<()> {
        let (method, path) = match id {
            Some(id) => (Method::PATCH, format!("{}/issues/comments/{id}", self.repo)),
            None => {
                (Method::POST, format!("{}/issues/{}/comments", self.repo, self.api.pull.number))
            }
        };
        self.api.send(method, &path, json!({ "body": body })).await
    }

    async fn add_inline(&self, head: &CommitId, comments: &[Inline]) -> Result<bool> {
        let comment = |it: &Inline| json!({ "path": it.at.file, "line": it.at.line, "side": "RIGHT", "body": it.body });
        self.post_review(head, comments.iter().map(comment)).await
    }

    async fn edit_thread(&self, thread: &Thread, body: &str) -> Result<()> {
        let path = format!("{}/pulls/comments/{}", self.repo, thread.first.id);
        self.api.send(Method::PATCH, &path, json!({ "body": body })).await
    }

    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<bool> {
        let Some(id) = self.thread_ids().await?.get(&thread.first.id.to_string()) else {
            return Ok(false);
        };
        Ok(!self
            .graphql(if resolved { RESOLVE } else { UNRESOLVE }, json!({ "threadId": id }))
            .await?
            .is_null())
    }

    async fn has_status(&self, head: &CommitId, state: State) -> Result<bool> {
        Ok(self.status(head).await?["state"] == json!(state))
    }

    async fn set_status(&self, head: &CommitId, state: State, description: &str) -> Result<()> {
        let status = json!({ "state": state, "context": STATUS, "description": description });
        self.api.send(Method::POST, &format!("{}/statuses/{head}", self.repo), status).await
    }
}
