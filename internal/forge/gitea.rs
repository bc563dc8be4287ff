//! Gitea and Forgejo, where they differ from GitHub.

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Api, words};
use super::github::GitHub;
use super::{Forge, Inline, Note, Pull, State, Thread, User};
use crate::base::{CommitId, Result};

pub(super) struct Gitea<'a>(GitHub<'a>);

impl<'a> Gitea<'a> {
    pub fn new(api: &'a Api<'a>) -> Self {
        Self(GitHub::new(api))
    }

    /// Gitea says `read` of someone who can push through a team.
    async fn is_in_a_writing_team(&self, user: &User) -> Result<bool> {
        let GitHub { api, repo, .. } = &self.0;
        let teams = api.ask(Method::GET, &format!("{repo}/teams"), None).await?.body;
        let writes = |team: &&Value| {
            matches!(team["units_map"]["repo.code"].as_str(), Some("write" | "admin" | "owner"))
        };
        for id in teams
            .as_array()
            .into_iter()
            .flatten()
            .filter(writes)
            .filter_map(|team| team["id"].as_u64())
        {
            if api.get_if_shown(&format!("/teams/{id}/members/{}", user.login)).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Forge for Gitea<'_> {
    const BATCH: usize = GitHub::BATCH;

    async fn pull(&self) -> Result<Pull> {
        self.0.pull().await
    }

    async fn open_pulls_at(&self, head: &CommitId) -> Result<Vec<Pull>> {
        self.0.open_pulls_at(head).await
    }

    async fn me(&self) -> Result<String> {
        Ok(words(&self.0.api.get("/user").await?["login"]))
    }

    async fn notes(&self) -> Result<Vec<Note>> {
        self.0.notes().await
    }

    /// A reply does not say what it replies to, so each comment has all the later ones on its line.
    async fn threads(&self) -> Result<Vec<Thread>> {
        let GitHub { api, pull, .. } = &self.0;
        let mut all: Vec<Value> = Vec::new();
        for review in api.list(&format!("{pull}/reviews")).await? {
            if let Some(id) = review["id"]
                .as_u64()
                .filter(|_| review["comments_count"] != 0 && review["state"] != "PENDING")
            {
                all.extend(
                    api.get(&format!("{pull}/reviews/{id}/comments"))
                        .await?
                        .as_array()
                        .into_iter()
                        .flatten()
                        .cloned(),
                );
            }
        }
        all.sort_by_key(|it| it["id"].as_u64());
        let thread = |(at, first): (usize, &Value)| {
            let is_beside =
                |it: &&Value| ["path", "position"].iter().all(|key| it[key] == first[key]);
            let replies = all[at + 1..].iter().filter(is_beside).filter_map(Note::of).collect();
            Some(Thread { key: None, first: Note::of(first)?, replies })
        };
        Ok(all.iter().enumerate().filter_map(thread).collect())
    }

    /// Only a repository's admin is told the permissions of others.
    async fn may_write(&self, user: &User) -> Result<Option<bool>> {
        let is_owner = self
            .0
            .api
            .pull
            .repo
            .split('/')
            .next()
            .is_some_and(|it| it.eq_ignore_ascii_case(&user.login));
        let told = if is_owner { Some(true) } else { self.0.permission(user).await? };
        Ok(if told == Some(true) || self.is_in_a_writing_team(user).await? {
            Some(true)
        } else {
            told
        })
    }

    async fn put_note(&self, id: Option<u64>, body: &str) -> Result<()> {
        self.0.put_note(id, body).await
    }

    async fn add_inline(&self, head: &CommitId, comments: &[Inline]) -> Result<bool> {
        let comment = |it: &Inline| json!({ "path": it.at.file, "new_position": it.at.line, "body": it.body });
        self.0.post_review(head, comments.iter().map(comment)).await
    }

    async fn edit_thread(&self, thread: &Thread, body: &str) -> Result<()> {
        self.0.put_note(Some(thread.first.id), body).await
    }

    /// Gitea has this route from 1.26 on, and Forgejo not at all.
    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<bool> {
        let verb = if resolved { "resolve" } else { "unresolve" };
        let path = format!("{}/pulls/comments/{}/{verb}", self.0.repo, thread.first.id);
        Ok(self.0.api.ask(Method::POST, &path, None).await?.is_ok())
    }

    async fn has_status(&self, head: &CommitId, state: State) -> Result<bool> {
        Ok(self.0.status(head).await?["status"] == json!(state))
    }

    async fn set_status(&self, head: &CommitId, state: State, description: &str) -> Result<()> {
        self.0.set_status(head, state, description).await
    }
}
