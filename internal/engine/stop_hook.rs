//! A coding agent's stop hook: it has the agent's work reviewed, and hands back what stands.

use serde::{Deserialize, Serialize};

use super::{Engine, Job, Options, Request, Scope};
use crate::record::{Status, Stored};
use crate::report;
use crate::shared::{ChangeId, Result, text};
use crate::store::{self, Home};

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

#[derive(Default, Serialize, Deserialize)]
struct Blocks {
    count: u32,
    /// The change that was last handed back.
    change: Option<ChangeId>,
}

impl Engine {
    /// Why the agent should go on; `None` lets it stop. Only findings that it could mend keep it: never
    /// a reviewer that is down, or a question.
    pub async fn on_stop(&self, stopping: &Stopping) -> Result<Option<String>> {
        if std::env::var_os("IMPLEMENT_RUN").is_some() {
            return Ok(None);
        }
        let (repo, home) = (self.repo()?, Home::locate()?);
        let session = text::digest(format!("{}\n{}", repo.root.display(), stopping.session_id));
        let file = home.dir("stop-hook").join(&session[..32]);
        let mut blocks: Blocks = std::fs::read(&file)
            .ok()
            .and_then(|it| serde_json::from_slice(&it).ok())
            .unwrap_or_default();
        if stopping.stop_hook_active && blocks.count >= MOST_BLOCKS {
            return Ok(None);
        }
        let mut options = Options {
            no_fix: true,
            ..Options::default()
        };
        if !repo.uncommitted_paths()?.is_empty() {
            // The whole branch, so that committing it needs no new call.
            options.base = Some(
                repo.destination(None, &repo.head()?.commit)?
                    .branch
                    .revision(),
            );
            options.scope = Scope::Uncommitted;
        }
        let view = self
            .run(&Job::Review(Request {
                options,
                ..Request::default()
            }))
            .await?;
        let Stored::Validate(run) = &view.record else {
            return Ok(None);
        };
        // A person has spoken since, and the agent has done new work.
        if !stopping.stop_hook_active && blocks.change != run.change {
            blocks.count = 0;
        }
        if run.status != Status::Failed || !run.can_be_fixed() || blocks.count >= MOST_BLOCKS {
            self.reporter.note(report::outcome(run));
            return Ok(None);
        }
        // A block that could not be counted might never end.
        home.make_private()?;
        store::write_json(
            &file,
            &Blocks {
                count: blocks.count + 1,
                change: run.change.clone(),
            },
        )?;
        Ok(Some(report::for_the_agent(run)))
    }
}
