//! A coding agent's stop hook: it has the agent's work reviewed, and hands back what stands.
//!
//! Claude Code, Codex and Gemini CLI send the same event and take the same answer. They hide a hook's stderr,
//! so whatever the user must hear is part of the answer.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::jobs::{Job, run_job};
use super::review::{ReviewJob, status_of_change};
use super::runs::view;
use super::worktrees::workplace;
use crate::base::{ChangeId, Error, Result, RunId, text};
use crate::git::{self, Repo};
use crate::report::{self, RunOutcome, RunReport};
use crate::review::{self, Options, Request, Scope};
use crate::run::Stored;
use crate::run::store::{self, Home};
use crate::verdicts::{ChangeStatus, RunState, RunView};

/// How often in a row an agent is kept from stopping.
const MOST_BLOCKS: u32 = 3;

/// What the agent tells its hook.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StopEvent {
    session_id: String,
    /// Where the agent works now, which need not be where its session began.
    pub cwd: Option<PathBuf>,
    /// Whether it went on only because a hook told it to.
    stop_hook_active: bool,
    permission_mode: Option<String>,
    background_tasks: Option<Vec<BackgroundTask>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BackgroundTask {
    #[serde(rename = "type")]
    kind: String,
}

impl StopEvent {
    /// Whether the agent only plans, or waits for agents that will wake it. A shell in the background does
    /// not count: it may be a server that never ends.
    fn is_a_pause(&self) -> bool {
        let mut tasks = self.background_tasks.iter().flatten();
        self.permission_mode.as_deref() == Some("plan")
            || tasks.any(|task| matches!(task.kind.as_str(), "subagent" | "workflow"))
    }
}

pub enum StopAnswer {
    /// The work has passed, or there is nothing to review yet.
    Silence,
    /// The agent goes on, with these words.
    Block(String),
    /// The agent stops, and the user reads these words.
    Tell(String),
}

impl StopAnswer {
    pub fn not_reviewed(error: &Error) -> Self {
        Self::Tell(format!("this work was not reviewed: {error}; {}", error.hint))
    }
}

/// What is remembered of one session of the agent, in one worktree.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct AgentSession {
    /// How often the agent has been kept since a person last spoke.
    blocks: u32,
    /// Whether it was kept at its last stop.
    was_blocked: bool,
    /// The change that it last stopped with.
    change: Option<ChangeId>,
    /// The run whose findings it was last given.
    handed_back: Option<RunId>,
}

impl AgentSession {
    fn file(home: &Home, repo: &Repo, event: &StopEvent) -> PathBuf {
        let name = text::digest(format!("{}\n{}", repo.root.display(), event.session_id));
        home.dir("stop-hook").join(&name[..32])
    }

    fn load(file: &Path) -> Self {
        let bytes = std::fs::read(file).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}

/// Reviews the work in the event's directory. Only findings that the agent could mend keep it: never a
/// reviewer that is down, or a question. Whatever goes wrong lets it stop.
pub async fn on_stop(context: &Context, event: &StopEvent) -> StopAnswer {
    let is_our_own_agent = std::env::var_os("IMPLEMENT_RUN").is_some();
    if is_our_own_agent || event.is_a_pause() {
        return StopAnswer::Silence;
    }
    let dir = context.dir.join(event.cwd.clone().unwrap_or_default());
    let (context, warnings) = context.logging_warnings_in(dir);
    let answer = answer_and_remember(&context, event).await;
    let mut lines = Vec::new();
    match answer.unwrap_or_else(|error| StopAnswer::not_reviewed(&error)) {
        StopAnswer::Block(reason) => return StopAnswer::Block(reason),
        StopAnswer::Tell(message) => lines.push(message),
        StopAnswer::Silence => {}
    }
    for warning in warnings.take() {
        lines.push(format!("warning: {warning}"));
    }
    if lines.is_empty() {
        return StopAnswer::Silence;
    }
    if let Ok(place) = workplace(&context) {
        lines.push(format!("This is about {place}."));
    }
    StopAnswer::Tell(lines.join("\n"))
}

async fn answer_and_remember(context: &Context, event: &StopEvent) -> Result<StopAnswer> {
    let repo = context.repo()?;
    let Some(options) = work_to_review(&repo)? else {
        return Ok(StopAnswer::Silence);
    };
    let home = Home::locate()?;
    let file = AgentSession::file(&home, &repo, event);
    let mut session = AgentSession::load(&file);
    // Gemini CLI forgets `stop_hook_active` once the agent has used a tool, so our own memory counts too.
    if !event.stop_hook_active && !session.was_blocked {
        session.blocks = 0;
    }
    let answer = review_work(context, options, &mut session).await;
    session.was_blocked = matches!(answer, Ok(StopAnswer::Block(_)));
    if session.was_blocked {
        session.blocks += 1;
    }
    // If this cannot be saved, the agent is let go: blocks that are not counted might never end.
    home.make_private()?;
    store::write_json(&file, &session)?;
    answer
}

/// The whole branch with its uncommitted work, so that committing that needs no new call. `None` if the
/// remote has all of it. It is always a snapshot, which neither resumes nor replaces a person's run.
fn work_to_review(repo: &Repo) -> Result<Option<Options>> {
    let head = &repo.head()?.commit;
    let destination = git::destination(repo, None, head)?;
    let has_uncommitted_work = !repo.uncommitted_paths()?.is_empty();
    let base = if has_uncommitted_work || destination.base != *head {
        destination.branch.revision()
    } else if destination.branch.remote.is_some() {
        return Ok(None);
    } else {
        // The work was committed on the default branch itself, so it begins where a review would.
        let (base, _) = review::range(repo, &Options::default())?;
        base.to_string()
    };
    Ok(Some(Options { scope: Scope::Uncommitted, base: Some(base), ..Options::default() }))
}

async fn review_work(
    context: &Context,
    options: Options,
    session: &mut AgentSession,
) -> Result<StopAnswer> {
    let (change, status) = status_of_change(context, &options)?;
    if let Some(answer) = answer_if_judged(context, status, session)? {
        return Ok(answer);
    }
    if session.blocks >= MOST_BLOCKS {
        return Ok(StopAnswer::Tell(format!(
            "the work has failed {MOST_BLOCKS} reviews in a row, and the agent's last edits were not reviewed. \
             `implement status` shows the findings."
        )));
    }
    if session.change.as_ref() == Some(&change) {
        let message = "this work has still not passed. `implement status` says why, and `implement --uncommitted` asks again.";
        return Ok(StopAnswer::Tell(message.into()));
    }
    let request = Request { options: options.clone(), ..Request::default() };
    let view = run_job(context, &Job::Review(ReviewJob::local(request))).await?;
    session.change = Some(change);
    let (_, status) = status_of_change(context, &options)?;
    if let Some(answer) = answer_if_judged(context, status, session)? {
        return Ok(answer);
    }
    // A proof that still fails ends a round before any reviewer gives a verdict.
    if can_be_mended(&view) {
        return Ok(hand_back(&view, session));
    }
    Ok(StopAnswer::Tell(format!("this work has not passed. {}", RunOutcome::of(&view).line)))
}

/// `None` if the change has no verdict.
fn answer_if_judged(
    context: &Context,
    status: ChangeStatus,
    session: &mut AgentSession,
) -> Result<Option<StopAnswer>> {
    match status {
        ChangeStatus::Unjudged => Ok(None),
        ChangeStatus::Accepted(run) => Ok(Some(let_go(&view(context, Some(&run))?))),
        ChangeStatus::Failed(run) => Ok(Some(hand_back(&view(context, Some(&run))?, session))),
    }
}

/// A pass under any settings lets the agent stop, but the user hears if `implement verify` refuses it.
fn let_go(view: &RunView) -> StopAnswer {
    if view.state != RunState::Partial {
        return StopAnswer::Silence;
    }
    StopAnswer::Tell(format!(
        "this work has passed a review, but not the one that `implement verify` asks for. `implement status --run {}` says why.",
        view.record.id()
    ))
}

/// The agent hears a run's findings once. It was invited to explain why they are wrong, so stopping again
/// with the same files is its answer, and the rest is for a person.
fn hand_back(view: &RunView, session: &mut AgentSession) -> StopAnswer {
    let run = view.record.id();
    let is_news = session.handed_back.as_ref() != Some(run);
    if can_be_mended(view) && is_news && session.blocks < MOST_BLOCKS {
        session.handed_back = Some(run.clone());
        return StopAnswer::Block(report::to_hand_back(&RunReport::of(view)));
    }
    StopAnswer::Tell(format!(
        "these files have not passed their review. `implement status --run {run}` shows the findings, and what you can do next."
    ))
}

/// Whether the run failed on something that the agent could fix in the files that it has.
fn can_be_mended(view: &RunView) -> bool {
    let Stored::Validate(run) = &view.record else {
        return false;
    };
    view.state == RunState::Failed && run.can_be_fixed() && run.head == *run.users_commit()
}
