//! What we ask of a forge, and the values that go to it and come back.

use std::cmp::Reverse;

use serde::Serialize;
use serde_json::Value;

use crate::base::{CommitId, Location, Result};
use crate::git::Before;

/// The name of our commit status.
pub const STATUS_NAME: &str = "implement";

pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub description: String,
    pub head: CommitId,
    /// The branch that it goes into.
    pub target: String,
}

#[derive(Clone)]
pub struct Account {
    pub id: u64,
    pub login: String,
}

#[derive(Clone)]
pub struct Comment {
    pub id: u64,
    pub author: Account,
    pub body: String,
}

impl Comment {
    /// GitLab has `author` and `username` where the others have `user` and `login`.
    pub fn from_json(comment: &Value) -> Option<Self> {
        let author = comment.get("user").or(comment.get("author"))?;
        let login = author.get("login").or(author.get("username"))?;
        Some(Self {
            id: comment["id"].as_u64()?,
            author: Account {
                id: author["id"].as_u64().unwrap_or_default(),
                login: text_of(login),
            },
            body: text_of(&comment["body"]),
        })
    }
}

/// A JSON string with Unix line endings. Any other value gives an empty string.
pub fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace("\r\n", "\n")
}

/// A comment on a line, and its replies.
pub struct Thread {
    /// The forge's own id for the thread, where that is not its first comment's.
    pub key: Option<String>,
    /// Its line, where a reply needs that.
    pub at: Option<Location>,
    pub first: Comment,
    pub replies: Vec<Comment>,
}

/// A new comment on a line of the diff.
#[derive(Clone, Serialize)]
pub struct InlineComment {
    #[serde(flatten)]
    pub at: Location,
    #[serde(flatten)]
    pub before: Before,
    /// The last of its lines, if it has a suggestion for several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    pub body: String,
}

/// The state of a commit status.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CommitState {
    Pending,
    Success,
    Failure,
    /// The run did not finish.
    Error,
}

/// A status with our name.
pub struct PostedStatus {
    /// `None` for one that we never set.
    pub state: Option<CommitState>,
    pub description: String,
    /// The login of the account that set it.
    pub author: String,
}

impl PostedStatus {
    /// Those of a commit's statuses that have our name, newest first. Each forge has its own keys.
    pub fn ours_in(mut statuses: Vec<Value>) -> Vec<Self> {
        statuses.retain(|status| status["context"] == STATUS_NAME || status["name"] == STATUS_NAME);
        statuses.sort_by_key(|status| Reverse(status["id"].as_u64()));
        statuses.iter().map(Self::from_json).collect()
    }

    fn from_json(status: &Value) -> Self {
        let state = match status["state"].as_str().or(status["status"].as_str()) {
            Some("pending") => Some(CommitState::Pending),
            Some("success") => Some(CommitState::Success),
            Some("failure" | "failed") => Some(CommitState::Failure),
            Some("error") => Some(CommitState::Error),
            _ => None,
        };
        let author = status.pointer("/creator/login").or(status.pointer("/author/username"));
        Self {
            state,
            description: text_of(&status["description"]),
            author: author.map(text_of).unwrap_or_default(),
        }
    }
}

/// One pull request on one forge.
pub trait Forge {
    /// How many comments [`Self::add_inline`] takes at once.
    const BATCH: usize;

    async fn pull(&self) -> Result<PullRequest>;

    /// The open pull requests. A forge may leave out those whose head is not `head`.
    async fn open_pulls(&self, head: &CommitId) -> Result<Vec<PullRequest>>;

    /// The login of the token's own account.
    async fn own_login(&self) -> Result<String>;

    /// The comments that are on no line.
    async fn comments(&self) -> Result<Vec<Comment>>;

    async fn threads(&self) -> Result<Vec<Thread>>;

    /// Whether `account` can push to the repository; `None` if the forge will not say.
    async fn may_write(&self, account: &Account) -> Result<Option<bool>>;

    /// Adds a comment, or replaces the one with this id.
    async fn put_comment(&self, id: Option<u64>, body: &str) -> Result<()>;

    /// Returns whether the forge took them. It takes none if it refuses the line of one.
    async fn add_inline(&self, head: &CommitId, comments: &[InlineComment]) -> Result<bool>;

    /// Replaces the first comment of a thread.
    async fn edit_thread(&self, thread: &Thread, body: &str) -> Result<()>;

    /// Returns false if this forge or token cannot do that.
    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<bool>;

    /// Adds a comment at the end of a thread.
    async fn reply(&self, thread: &Thread, head: &CommitId, body: &str) -> Result<()>;

    /// Every status with our name that `commit` has had, newest first.
    async fn statuses(&self, commit: &CommitId) -> Result<Vec<PostedStatus>>;

    async fn set_status(
        &self,
        head: &CommitId,
        state: CommitState,
        description: &str,
    ) -> Result<()>;
}
