//! GitLab's merge requests.

use std::cell::OnceCell;

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Api, odd, words};
use super::{Forge, Inline, Note, Pull, STATUS, State, Thread, User};
use crate::base::{CommitId, Result};

/// The least access level that can push.
const DEVELOPER: u64 = 30;

pub(super) struct GitLab<'a> {
    api: &'a Api<'a>,
    /// The paths of the project and of the merge request.
    project: String,
    request: String,
    /// The newest version of the diff, when it was first asked for.
    version: OnceCell<Value>,
}

impl<'a> GitLab<'a> {
    pub fn new(api: &'a Api<'a>) -> Self {
        let project = format!("/projects/{}", api.pull.repo.replace('/', "%2F"));
        Self {
            request: format!("{project}/merge_requests/{}", api.pull.number),
            project,
            api,
            version: OnceCell::new(),
        }
    }

    async fn version(&self) -> Result<&Value> {
        if let Some(version) = self.version.get() {
            return Ok(version);
        }
        let versions = self.api.get(&format!("{}/versions", self.request)).await?;
        Ok(self.version.get_or_init(|| versions[0].clone()))
    }

    fn discussion(&self, thread: &Thread) -> String {
        format!("{}/discussions/{}", self.request, thread.key.as_deref().unwrap_or_default())
    }
}

fn notes_in(all: &[Value]) -> impl Iterator<Item = Note> {
    all.iter().filter(|it| it["system"] != true).filter_map(Note::of)
}

fn pull_in(request: &Value, head: CommitId) -> Result<Pull> {
    Ok(Pull {
        number: request["iid"].as_u64().ok_or_else(|| odd("the number"))?,
        title: words(&request["title"]),
        description: words(&request["description"]),
        head,
        target: words(&request["target_branch"]),
    })
}

fn name_of(state: State) -> &'static str {
    match state {
        State::Pending => "pending",
        State::Success => "success",
        State::Failure | State::Error => "failed",
    }
}

impl Forge for GitLab<'_> {
    const BATCH: usize = 1;

    async fn pull(&self) -> Result<Pull> {
        let request = self.api.get(&self.request).await?;
        let head = words(&self.version().await?["head_commit_sha"]);
        pull_in(&request, head.parse().map_err(|_| odd("the head"))?)
    }

    async fn open_pulls_at(&self, head: &CommitId) -> Result<Vec<Pull>> {
        let path = format!("{}/repository/commits/{head}/merge_requests", self.project);
        let all = self.api.list(&path).await?;
        all.iter()
            .filter(|request| request["state"] == "opened" && request["sha"] == head.as_str())
            .map(|request| pull_in(request, head.clone()))
            .collect()
    }

    async fn me(&self) -> Result<String> {
        Ok(words(&self.api.get("/user").await?["username"]))
    }

    async fn notes(&self) -> Result<Vec<Note>> {
        Ok(notes_in(&self.api.list(&format!("{}/notes", self.request)).await?).collect())
    }

    async fn threads(&self) -> Result<Vec<Thread>> {
        let thread = |it: &Value| {
            let mut notes = notes_in(it["notes"].as_array()?);
            Some(Thread {
                key: Some(words(&it["id"])),
                first: notes.next()?,
                replies: notes.collect(),
            })
        };
        Ok(self
            .api
            .list(&format!("{}/discussions", self.request))
            .await?
            .iter()
            .filter_map(thread)
            .collect())
    }

    async fn may_write(&self, user: &User) -> Result<Option<bool>> {
        let member =
            self.api.get_if_shown(&format!("{}/members/all/{}", self.project, user.id)).await?;
        Ok(Some(member.and_then(|it| it["access_level"].as_u64()) >= Some(DEVELOPER)))
    }

    async fn put_note(&self, id: Option<u64>, body: &str) -> Result<()> {
        let (method, path) = match id {
            Some(id) => (Method::PUT, format!("{}/notes/{id}", self.request)),
            None => (Method::POST, format!("{}/notes", self.request)),
        };
        self.api.send(method, &path, json!({ "body": body })).await
    }

    async fn add_inline(&self, head: &CommitId, comments: &[Inline]) -> Result<bool> {
        let (version, mut is_taken) = (self.version().await?, true);
        for Inline { at, before, body } in comments {
            let mut position = json!({
                "position_type": "text", "head_sha": head,
                "base_sha": version["base_commit_sha"], "start_sha": version["start_commit_sha"],
                "old_path": before.old_path, "new_path": at.file, "new_line": at.line,
            });
            // An unchanged line needs both of its numbers.
            if let Some(line) = before.old_line {
                position["old_line"] = line.into();
            }
            let path = format!("{}/discussions", self.request);
            is_taken &=
                self.api.post_inline(&path, json!({ "body": body, "position": position })).await?;
        }
        Ok(is_taken)
    }

    async fn edit_thread(&self, thread: &Thread, body: &str) -> Result<()> {
        let path = format!("{}/notes/{}", self.discussion(thread), thread.first.id);
        self.api.send(Method::PUT, &path, json!({ "body": body })).await
    }

    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<bool> {
        let answer = self
            .api
            .ask(Method::PUT, &self.discussion(thread), Some(json!({ "resolved": resolved })))
            .await?;
        Ok(answer.status != 403 && self.api.take(answer).map(|_| true)?)
    }

    async fn has_status(&self, head: &CommitId, state: State) -> Result<bool> {
        let path = format!("{}/repository/commits/{head}/statuses", self.project);
        let all = self.api.list(&path).await?;
        let ours = all.iter().filter(|status| status["name"] == STATUS);
        let newest = ours.max_by_key(|status| status["id"].as_u64());
        Ok(newest.is_some_and(|status| status["status"] == name_of(state)))
    }

    async fn set_status(&self, head: &CommitId, state: State, description: &str) -> Result<()> {
        let status = json!({ "state": name_of(state), "name": STATUS, "description": description });
        let answer = self
            .api
            .ask(Method::POST, &format!("{}/statuses/{head}", self.project), Some(status))
            .await?;
        // It is pending already.
        if state == State::Pending && answer.complaint().contains("Cannot transition") {
            return Ok(());
        }
        self.api.take(answer).map(drop)
    }
}
