//! Pull requests on GitHub, GitLab and Gitea, behind one interface. `plan` says what to post, from the
//! record and from what is there already, and touches nothing.

mod address;
mod api;
mod gitea;
mod github;
mod gitlab;
mod marker;
mod plan;
mod publishing;
mod replies;
mod reviewing;

use serde::Serialize;

pub use address::Address;
pub use plan::Action;
pub use publishing::{Published, publish};
pub use reviewing::prepare;

use crate::base::{CommitId, Location, Result};
use crate::git::Before;

/// The name of the commit status.
const STATUS: &str = "implement";

struct Pull {
    number: u64,
    title: String,
    description: String,
    head: CommitId,
    /// The branch that it goes into.
    target: String,
}

#[derive(Clone)]
struct User {
    id: u64,
    login: String,
}

#[derive(Clone)]
struct Note {
    id: u64,
    author: User,
    body: String,
}

/// A comment on a line, and its replies.
struct Thread {
    /// The forge's own name for it, where that is not its first note's id.
    key: Option<String>,
    first: Note,
    replies: Vec<Note>,
}

/// A new comment on a line of the diff.
#[derive(Clone, Serialize)]
pub struct Inline {
    #[serde(flatten)]
    pub at: Location,
    #[serde(flatten)]
    pub before: Before,
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Pending,
    Success,
    Failure,
    /// The run did not finish.
    Error,
}

trait Forge {
    async fn pull(&self) -> Result<Pull>;
    /// Every open pull request whose head is `head`.
    async fn open_pulls_at(&self, head: &CommitId) -> Result<Vec<Pull>>;
    /// The login of the token's own account.
    async fn me(&self) -> Result<String>;
    /// The comments that are on no line.
    async fn notes(&self) -> Result<Vec<Note>>;
    async fn threads(&self) -> Result<Vec<Thread>>;
    /// `None` if the forge will not say.
    async fn may_write(&self, user: &User) -> Result<Option<bool>>;
    /// Adds a comment, or replaces the one with this id.
    async fn put_note(&self, id: Option<u64>, body: &str) -> Result<()>;
    /// Says whether the forge took them. It takes none if it refuses the line of one.
    async fn add_inline(&self, head: &CommitId, comments: &[Inline]) -> Result<bool>;
    /// How many comments [`Self::add_inline`] takes at once.
    const BATCH: usize;
    async fn edit_thread(&self, thread: &Thread, body: &str) -> Result<()>;
    /// Says whether it could.
    async fn set_resolved(&self, thread: &Thread, resolved: bool) -> Result<bool>;
    /// Whether our newest status on `head` is in this state.
    async fn has_status(&self, head: &CommitId, state: State) -> Result<bool>;
    async fn set_status(&self, head: &CommitId, state: State, description: &str) -> Result<()>;
}

/// Evaluates `$work` with `$forge` as the forge that `$api` leads to.
macro_rules! with_forge {
    ($api:expr, |$forge:ident| $work:expr) => {{
        use crate::forge::gitea::Gitea;
        use crate::forge::github::GitHub;
        use crate::forge::gitlab::GitLab;
        use crate::run::ForgeKind;
        match $api.pull.forge {
            ForgeKind::GitHub => {
                let $forge = &GitHub::new($api);
                $work
            }
            ForgeKind::GitLab => {
                let $forge = &GitLab::new($api);
                $work
            }
            ForgeKind::Gitea => {
                let $forge = &Gitea::new($api);
                $work
            }
        }
    }};
}
use with_forge;
