//! What we ask of a forge, and the values that go to it and come back.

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

/// One pull request on one forge.
pub trait Forge {
    /// How many comments [`Self::add_inline`] takes at once.
    const BATCH: usize;

    async fn pull(&self) -> Result<PullRequest>;

    /// Every open pull request whose head is `head`.
    async fn open_pulls_at(&self, head: &CommitId) -> Result<Vec<PullRequest>>;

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

    /// Whether our newest status on `head` is in this state.
    async fn has_status(&self, head: &CommitId, state: CommitState) -> Result<bool>;

    async fn set_status(
        &self,
        head: &CommitId,
        state: CommitState,
        description: &str,
    ) -> Result<()>;
}
