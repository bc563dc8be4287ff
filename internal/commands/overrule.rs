//! `implement override`: a person accepts a failed run or a partial pass, on the record.

use super::context::Context;
use super::runs::{select_own, view_after};
use crate::base::{Error, Result, RunId, Stage};
use crate::review;
use crate::run::{self, Choice, Status};
use crate::verdicts::RunView;

pub fn overrule(
    context: &Context,
    run: Option<&RunId>,
    base: Option<&str>,
    reason: &str,
) -> Result<RunView> {
    review::ensure_person("override a review")?;
    let reason = reason.trim();
    if reason.is_empty() {
        let hint = "say why with --reason TEXT";
        return Err(Error::refused(Stage::Usage, "an override needs a reason", hint));
    }
    let repo = context.repo()?;
    if run.is_none()
        && let Some(ended) = review::overrule_unread(&repo, base, reason, &context.reporter)?
    {
        return view_after(&repo, ended);
    }
    let mut dir = select_own(&repo, run, Choice::Any)?;
    let latest = run::load_validate(&dir)?;
    // A snapshot is meant only if it failed and its edits are still there.
    if latest.subject.is_snapshot()
        && (latest.status != Status::Failed || repo.uncommitted_paths()?.is_empty())
    {
        dir = select_own(&repo, run, Choice::Branch)?;
    }
    let ended = review::overrule(&repo, &dir, reason, &context.reporter)?;
    view_after(&repo, ended)
}
