//! A coding agent's stop hook: it has the agent's work reviewed, and hands back what stands.

use serde::{Deserialize, Serialize};

use super::{Engine, Job, Options, Request, Scope};
use crate::git::Repo;
use crate::record::{Status, Stored};
use crate::report;
use crate::shared::{ChangeId, Result, text};
use crate::store::{self, Home};
use crate::validate;

/// How often in a row an agent is kept from stopping.
const MOST_BLOCKS: u32 = 3;

/// What the agent tells its hook.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Stopping {
    session_id: String,
    /// Whether it went on only because a hook told it to.
    stop_hook_active: bool,
}

/// What is remembered of one session of the agent.
#[derive(Default, Serialize, Deserialize)]
struct Session {
    blocks: u32,
    /// The change that it last stopped with.
    change: Option<ChangeId>,
}

/// The whole branch with its uncommitted work, so that committing that needs no new call. `None` if the
/// remote has all of it. It is always a snapshot, which neither resumes nor replaces a person's run.
fn work(repo: &Repo) -> Result<Option<Options>> {
    let head = &repo.head()?.commit;
    let destination = repo.destination(None, head)?;
    let base = match repo.uncommitted_paths()?[..] {
        [] if destination.base != *head => destination.branch.revision(),
        [] if destination.branch.remote.is_some() => return Ok(None),
        [] => validate::range(repo, &Options::default())?.0.to_string(),
        _ => destination.branch.revision(),
    };
    Ok(Some(Options {
        scope: Scope::Uncommitted,
        base: Some(base),
        ..Options::default()
    }))
}

impl Engine {
    /// Why the agent should go on; `None` lets it stop. Only findings that it could mend keep it: never
    /// a reviewer that is down, or a question.
    pub async fn on_stop(&self, stopping: &Stopping) -> Result<Option<String>> {
        if std::env::var_os("IMPLEMENT_RUN").is_some() {
            return Ok(None);
        }
        let (repo, home) = (self.repo()?, Home::locate()?);
        let name = text::digest(format!("{}\n{}", repo.root.display(), stopping.session_id));
        let file = home.dir("stop-hook").join(&name[..32]);
        let mut session: Session = std::fs::read(&file)
            .ok()
            .and_then(|it| serde_json::from_slice(&it).ok())
            .unwrap_or_default();
        let is_let_go = stopping.stop_hook_active && session.blocks >= MOST_BLOCKS;
        let Some(options) = work(&repo)?.filter(|_| !is_let_go) else {
            return Ok(None);
        };
        let (change, judged) = self.last_word(&options)?;
        let is_new = session.change.as_ref() != Some(&change);
        let run = match judged {
            Some(last) => self.view(Some(&last.run))?,
            None if is_new => {
                self.run(&Job::Review(Request {
                    options,
                    ..Request::default()
                }))
                .await?
            }
            // The reviewers gave no verdict on it last time.
            None => return Ok(None),
        };
        let Stored::Validate(run) = &run.record else {
            return Ok(None);
        };
        // A person has spoken since, and the agent has done new work.
        if is_new && !stopping.stop_hook_active {
            session.blocks = 0;
        }
        let is_about_these_files = run.head == *run.users_commit();
        let blocks = run.status == Status::Failed
            && run.can_be_fixed()
            && is_about_these_files
            && session.blocks < MOST_BLOCKS;
        self.reporter.note(report::outcome(run));
        // A block that could not be counted might never end.
        home.make_private()?;
        store::write_json(
            &file,
            &Session {
                blocks: session.blocks + u32::from(blocks),
                change: Some(change),
            },
        )?;
        Ok(blocks.then(|| report::for_the_agent(run)))
    }
}
